import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_paintreg import Image
from napari_paintreg.geometry.field import Field
from napari_paintreg.geometry.fitting import fit_transform
from napari_paintreg.geometry.transform import Model, Transform, inside, scaling
from napari_paintreg.geometry.warp import Warped, warp_image

generators = st.integers(0, 10**6).map(np.random.default_rng)


def random_transform(rng, model=Model.FLEXIBLE):
    angle, scale = rng.uniform(0, 7), np.exp(rng.uniform(-1, 1))
    matrix = np.eye(3)
    matrix[:2, :2] = scale * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    matrix[:, 0] *= rng.choice([-1, 1])
    if model is not Model.SIMILARITY:
        matrix[:2, :2] += scale * rng.uniform(-0.1, 0.1, (2, 2))
    if model in (Model.HOMOGRAPHY, Model.FLEXIBLE):
        matrix[2, :2] = rng.uniform(-1e-4, 1e-4, 2)
    field = Field((0, 0), 330, rng.normal(0, 6, (6, 6, 2))) if model is Model.FLEXIBLE else None
    return Transform(scaling(1, (400, 400)) @ matrix @ scaling(1, (-500, -500)), field)


@given(generators)
def test_the_two_directions_undo_each_other(rng):
    transform, points = random_transform(rng), rng.uniform(-200, 1200, (50, 2))
    np.testing.assert_allclose(transform.to_reference(transform.to_moving(points)), points, atol=1e-3)


@given(generators, st.sampled_from([Model.SIMILARITY, Model.AFFINE, Model.HOMOGRAPHY]))
def test_exact_points_give_the_exact_matrix(rng, model):
    truth, (points, others) = random_transform(rng, model), rng.uniform(0, 1000, (2, 12, 2))
    fit = fit_transform(points, truth.to_moving(points), model)
    np.testing.assert_allclose(fit.transform.to_moving(others), truth.to_moving(others), atol=1e-6)
    assert fit.held_out.max() < 1e-6


@pytest.mark.parametrize("seed", range(4))
def test_a_flexible_fit_finds_the_bending_and_reports_its_noise(seed):
    rng = np.random.default_rng(seed)
    truth, points, others = (
        random_transform(rng),
        rng.uniform(0, 1000, (500, 2)),
        rng.uniform(50, 950, (99, 2)),
    )
    fit = fit_transform(points, truth.to_moving(points + rng.normal(0, 0.3, points.shape)))
    assert np.linalg.norm(fit.transform.to_reference(truth.to_moving(others)) - others, axis=1).mean() < 0.2
    assert fit.held_out.mean() == pytest.approx(0.3 * np.sqrt(np.pi / 2), rel=0.2)


def test_the_field_fades_away_from_its_points():
    points = np.random.default_rng(0).uniform(0, 400, (300, 2))
    moved = points + 3 * np.sin(points[:, ::-1] / 40)
    field = fit_transform(points, moved, box=np.array([[0, 0], [2000, 2000]])).transform.field
    assert np.abs(field(np.array([[2000, 2000]]))).max() < 0.2 * np.abs(field(points)).max()


def test_a_field_never_folds_even_if_the_points_do():
    points = np.random.default_rng(0).uniform(0, 400, (300, 2))
    field = fit_transform(points, points + 60 * np.sin(points / 25)).transform.field
    assert field is None or field.steepness <= 0.5


def test_four_pairs_have_no_error_to_report_and_a_fifth_in_the_middle_gives_a_sane_one():
    points = np.array([[0, 0], [1000, 0], [1000, 1000], [0, 1000], [500, 501.0]])
    clicked = points + np.random.default_rng(0).normal(0, 1, points.shape)
    assert fit_transform(points[:4], clicked[:4]).held_out is None
    assert 0.3 < fit_transform(points, clicked).held_out.mean() < 4


@given(generators, st.sampled_from([1, 2, 8]))
def test_warped_pixels_lie_where_the_transform_says(rng, step):
    transform = random_transform(rng)
    ramps = np.dstack([*np.meshgrid(np.arange(800.0), np.arange(800.0)), np.zeros((800, 800))]).astype("f4")
    warped = Warped(Image(ramps).pyramid, transform, (1100, 1000), step=step, alpha=True)[::5, ::5]
    centres = np.dstack(
        np.meshgrid(*((np.arange(side) * 5 + 0.5) * step - 0.5 for side in warped.shape[1::-1]))
    )
    expected = transform.to_moving(centres).reshape(centres.shape)
    error = np.linalg.norm(warped[..., :2] - expected, axis=2) / max(1, step * transform.scale((500, 500)))
    assert (
        error[inside(expected, (800, 800), 120)].mean() < 0.08
    )  # cubic sampling alone shifts a ramp by up to 0.07
    assert (warped[inside(expected, (800, 800), 40), 3] == 1).all()
    assert not warped[~inside(expected, (800, 800), -1)].any()


def test_the_identity_changes_nothing_even_beyond_32767_px():
    pixels = np.random.default_rng(0).integers(0, 2**16, (40, 33_000), np.uint16)
    np.testing.assert_array_equal(
        warp_image(Image(pixels), Transform(np.eye(3)), pixels.shape).pixels, pixels
    )


def test_reducing_does_not_alias_canvas_weave():
    weave = np.tile(np.array([0, 0, 200, 200, 100], "u1"), (500, 100))
    small = warp_image(Image(weave), Transform(scaling(5.3)), (80, 80)).pixels[:, :]
    assert np.abs(small[3:-3, 3:-3].astype(int) - 100).max() < 20


def test_missing_data_stays_missing_and_does_not_bleed():
    pixels = np.full((100, 100), 5, "f4")
    pixels[40:50, 40:50] = np.nan
    warped = warp_image(Image(pixels), Transform(scaling(1, (0.5, 0.5))), (90, 90)).pixels[:, :]
    assert not warped[40:49, 40:49, 1].any() and warped[:35, :, 1].all()
    np.testing.assert_allclose(warped[warped[..., 1] > 0, 0], 5, atol=1e-4)
