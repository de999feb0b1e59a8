"""Seams, lenses, surroundings and small details: aligned rightly everywhere, or said not to be."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given

import napari_paintreg as paintreg
from napari_paintreg import Entry, Image, Landmarks, Project, align, load_alignment, read_image, write_image
from napari_paintreg.errors import LandmarkError
from napari_paintreg.geometry.fitting import fit_transform
from napari_paintreg.geometry.partition import Partition, corners
from napari_paintreg.geometry.transform import Pieces, Transform, scaling
from napari_paintreg.geometry.warp import warp_image
from napari_paintreg.images.channels import to_grey
from tests.conftest import true_error
from tests.hard_pairs import FAR, hard_pair, places
from tests.test_command import run
from tests.test_geometry import generators, random_transform

BOX = np.array([[0, 0], [1000, 800.0]])


@pytest.fixture(scope="module")
def pictures(sample):
    other = paintreg.make_sample((640, 800), rng=4).panel.infrared
    return to_grey(sample.panel.visible), sample.panel.infrared, other


def boards(sample, shift=(4, 18), seam=400):
    """The infrared, with all that lies right of `seam` taken from further right and down."""
    moving = sample.panel.infrared.copy()
    moving[:, seam:] = np.roll(moving, np.negative(shift), axis=(1, 0))[:, seam:]
    return moving


@given(generators)
def test_cells_fill_their_box_and_know_their_points_and_borders(rng):
    cells = Partition.of(BOX, rng.uniform(-200, 1200, (6, 2, 2)))
    assert sum(cv2.contourArea(np.float32(cell)) for cell in cells.cells) == pytest.approx(8e5, rel=1e-5)
    points = rng.uniform(0, 800, (50, 2))
    for point, cell in zip(points, cells.cell_at(points), strict=True):
        assert cv2.pointPolygonTest(np.float32(cells.cells[cell]), point, True) > -0.01
    rims = sum(cv2.arcLength(np.float32(cell), True) for cell in cells.cells)
    shared = np.linalg.norm(np.ptp(cells.borders.segments, axis=1), axis=1).sum()
    assert rims == pytest.approx(3600 + 2 * shared, rel=1e-4)


@given(generators)
def test_a_transform_in_pieces_goes_both_ways_on_any_grid(rng):
    first, line = random_transform(rng), np.array([[[300, -9], [500, 900.0]]])
    halves = replace(Partition.of(BOX, line), labels=np.arange(2))
    second = Transform(scaling(1, rng.uniform(-30, 30, 2)) @ first.matrix, first.field)
    whole, points = Transform.of(Pieces((first, second), halves, halves)), rng.uniform(0, 800, (80, 2))
    points = points[whole.piece_at(points) >= 0]
    np.testing.assert_allclose(whole.to_reference(whole.to_moving(points)), points, atol=1e-3)
    on_grid = whole.regridded(scaling(2.5, (40, 70)))
    np.testing.assert_allclose(
        on_grid.to_moving((points - (40.75, 70.75)) / 2.5), whole.to_moving(points), atol=1e-6
    )


@pytest.mark.parametrize("shift", [12, -12])
def test_a_warp_neither_blends_nor_doubles_across_a_seam(shift):
    halves = replace(Partition.of(BOX, [np.array([[499.5, -1], [499.5, 801]])]), labels=np.arange(2))
    parts = Transform(np.eye(3)), Transform(scaling(1, (-shift, 0)))
    columns = places((800, 1000))[..., 0].copy()
    row = warp_image(Image(columns), Transform.of(Pieces(parts, halves, halves)), (800, 1000)).pixels[
        400, 480:520
    ]
    expected = np.r_[480:500, 500 - shift : 520 - shift]
    present = np.r_[np.ones(20), expected[20:] >= 500]
    np.testing.assert_allclose(row, np.column_stack([expected * present, present]), atol=1e-3)


@pytest.mark.parametrize("strength", [-0.15, 0.15])
def test_a_lens_is_followed_beyond_its_matches(strength):
    def undistorted(points):
        offsets = points - (499.5, 399.5)
        return points + strength * offsets * (offsets**2).sum(axis=1, keepdims=True) / (499.5**2 + 399.5**2)

    middle, rim = (
        np.random.default_rng(0).uniform((150, 120), (850, 680), (300, 2)),
        corners(BOX) * 0.8 + (100, 80),
    )
    fit = fit_transform(undistorted(middle), middle, box=BOX, shapes=((800, 1000),) * 2)
    np.testing.assert_allclose(fit.transform.to_reference(rim), undistorted(rim), atol=0.3)


@pytest.mark.parametrize("kind", ["clean", "plates", "boards", "split", "lens", "easel", "blanks", "repeats"])
def test_hard_pairs_are_right_all_over(pictures, kind):
    pair = hard_pair(kind, *pictures, np.random.default_rng(1))
    result = align(pair.reference, pair.moving)
    misses = pair.misses(result.accepted)[1]
    assert result.verdict == "good" and np.mean(misses > FAR) < 0.02 and np.median(misses) < 0.3
    assert result.in_pieces == (kind not in ("clean", "lens"))


@pytest.mark.parametrize("kind", ["swapped", "copy"])
def test_another_painting_is_not_good_nor_blue(pictures, kind):
    pair = hard_pair(kind, *pictures, np.random.default_rng(1))
    result = align(pair.reference, pair.moving, method="structure")
    assert result.verdict != "good"
    if kind == "swapped":
        found = result.error_map
        middle = (np.abs(found.centres - (320, 400)) < 90).all(axis=2)
        assert "look at the middle" in result.advice and not (found.errors[middle] < 1).any()


def test_a_seam_is_placed_measured_saved_and_reported(sample, files, tmp_path, capsys):
    write_image(moving := tmp_path / "boards.tif", boards(sample))
    assert run("align", files["vis"], moving, "--out", tmp_path / "out", "--mm-per-px", 0.1) == 0
    assert "2 pieces; the largest jump is 1.8 mm" in capsys.readouterr().out
    record, result = (
        json.loads((tmp_path / "out/boards.json").read_text()),
        load_alignment(tmp_path / "out/boards.json"),
    )
    assert (record["format"], record["pieces"]) == (2, 2) and record["error_px"] < record["error_95_px"] < 1
    np.testing.assert_allclose(
        result.accepted.to_reference([[397, 50], [402, 700]]), [[397, 50], [406, 718]], atol=0.4
    )
    pixels = read_image(tmp_path / "out/boards.tif").pixels
    np.testing.assert_allclose(pixels, result.apply(read_image(moving)).pixels, atol=1e-4)
    red, _, blue = read_image(tmp_path / "out/boards.errors.png").pixels[150:700, 50:350].mean(axis=(0, 1))
    assert blue > 1.3 * red
    assert set((pixels[40:760, 380:420, 1] == 0).sum(axis=1)) <= {3, 4, 5}  # the strip that was lost
    assert np.abs((pixels[..., 0] - sample.panel.infrared) * pixels[..., 1])[40:760, 380:420].mean() < 0.004

    entries = Entry(read_image(files["vis"])), Entry(read_image(moving), alignments={"vis": result})
    paintreg.save_project(Project(entries, "vis"), project := tmp_path / "job.paintreg")
    assert json.loads(project.read_text())["format"] >= 2 and run("run", project) == 0
    assert np.array_equal(read_image(tmp_path / "job outputs/layers/boards.tif").pixels, pixels)
    assert "jumps 18." in (tmp_path / "job outputs/report.html").read_text("utf-8")
    fewer = paintreg.reject_matches(result, result.witnesses.reference[:5])
    assert fewer.verdict == "good" and fewer.seams[0].px == pytest.approx(18.4, abs=0.3)


def test_one_piece_or_a_stiff_model_owns_up_to_the_jump(sample):
    for options in ({"pieces": False}, {"model": "homography"}, {"joins": [[402, 300]]}):
        result = align(sample.visible, boards(sample), **options)
        assert result.verdict == "check" and not result.in_pieces


def test_a_drawn_seam_and_a_landmark_move_only_their_piece(sample, files, tmp_path):
    moving = sample.panel.infrared.copy()
    moving[:, 500:] = 0.5
    marks, line = Landmarks([[560, 400]], [[566, 420]]), [[500, 300], [500, 500]]
    write_image(tmp_path / "blank.tif", moving)
    images = read_image(files["vis"]), read_image(tmp_path / "blank.tif")
    record = paintreg.save_alignment(
        align(*images, seams=[line], corrections=marks), *images, tmp_path / "first"
    )[1]
    assert (
        run(
            "align",
            files["vis"],
            tmp_path / "blank.tif",
            "--corrections",
            record,
            "--out",
            tmp_path / "again",
        )
        == 0
    )
    for result in map(load_alignment, (record, tmp_path / "again/blank.json")):
        np.testing.assert_allclose(
            result.accepted.to_moving([[490, 400], [600, 100]]), [[490, 400], [606, 120]], atol=0.5
        )
    assert run("align", files["vis"], files["uv"], "--corrections", record, "--out", tmp_path / "again") == 1

    bent = align(*images, corrections=marks).accepted
    np.testing.assert_allclose(
        bent.to_moving([[560, 400], [300, 400], [560, 100]]), [[566, 420], [300, 400], [560, 100]], atol=0.5
    )


def test_a_small_detail_in_a_padded_file(sample):
    small = cv2.resize(to_grey(sample.panel.visible), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    detail = cv2.resize(
        sample.panel.infrared[330:440, 330:410], None, fx=3.5, fy=3.5, interpolation=cv2.INTER_CUBIC
    )
    result = align(np.pad(small, ((0, 0), (40, 40))), np.pad(detail, ((0, 0), (50, 50))))
    np.testing.assert_allclose(result.accepted.to_reference([[189.5, 192]]), [[224.5, 192]], atol=0.3)


def test_a_cradled_plate_a_raking_strip_and_a_map_with_hot_pixels(sample):
    rng, panel = np.random.default_rng(0), sample.panel
    relief = cv2.GaussianBlur(panel.xray, (0, 0), 1)
    raking = to_grey(panel.visible) ** 0.3 * (1 + 12 * np.gradient(relief, axis=0))
    counts = rng.poisson(
        200 * cv2.resize(panel.xray, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    ).astype("u2")
    counts[rng.random(counts.shape) < 0.001] = 65535
    plate = Transform(scaling(1, (-60, -400)) @ sample.xray.truth.matrix, sample.xray.truth.field)
    for moving, truth, limit in (
        (np.pad(sample.xray.image.pixels[420:820, 80:400], 20), plate, 0.7),
        (raking[480:570], Transform(scaling(1, (0, -480))), 2),  # a slope lies beside its crack
        (counts, Transform(np.linalg.inv(scaling(2))), 0.7),
    ):
        result = align(sample.visible, moving, method="structure")
        assert true_error(result.accepted, truth, sample.visible.shape, moving.shape) < limit


def test_a_small_picture_can_be_good(sample):
    small = [
        cv2.resize(image.pixels, None, fx=0.35, fy=0.35, interpolation=cv2.INTER_AREA)
        for image in (sample.visible, sample.xray.image)
    ]
    assert align(*small).verdict == "good"


@pytest.mark.parametrize(("degrees", "shift"), [(8, (20, 10)), (0, (190, -120))])
def test_a_painting_that_was_set_down_quite_otherwise_is_found(pictures, degrees, shift):
    visible, infrared, other = pictures
    room = cv2.resize(other, (1300, 1300))
    turn = cv2.getRotationMatrix2D((320, 400), degrees, 1)
    turn[:, 2] += np.add(shift, (330, 250))
    moving = cv2.warpAffine(infrared, turn, (1300, 1300), room.copy(), borderMode=cv2.BORDER_TRANSPARENT)
    room[250:1050, 330:970] = visible
    result, points = align(room, moving), np.array([[60, 60], [580, 700], [320, 400.0]])
    np.testing.assert_allclose(
        result.accepted.to_reference(points @ turn[:, :2].T + turn[:, 2]), points + (330, 250), atol=0.7
    )


@pytest.mark.parametrize(("side", "shift"), [(240, 14), (240, 10), (440, 10)])
def test_a_slip_in_a_small_picture_is_followed_or_owned_up_to(sample, side, shift):
    window = np.s_[200 : 200 + side, 320 - side // 2 : 320 + side // 2]
    result = align(sample.visible.pixels[window], boards(sample, (0, shift), 320)[window])
    points = places((side - 30, side))[::4, ::4].reshape(-1, 2)
    truth = points + (points[:, :1] >= side // 2) * [0, shift]
    assert (
        result.verdict != "good"
        or np.mean(np.linalg.norm(result.accepted.to_reference(points) - truth, axis=1) > FAR) < 0.03
    )


def test_a_drawn_seam_finds_its_piece(sample):
    result = align(sample.visible, boards(sample), joins=[[402, 300]], seams=[[[402, 100], [402, 700]]])
    np.testing.assert_allclose(
        result.accepted.to_reference([[200, 400], [550, 400]]), [[200, 400], [554, 418]], atol=0.3
    )


def test_landmarks_turn_a_piece_only_if_they_can_tell_and_may_not_contradict(sample):
    moving, line = sample.panel.infrared.copy(), [[500, 300], [500, 500]]
    moving[:, 500:] = 0.5

    def far_end(here, there):
        result = align(sample.visible, moving, seams=[line], corrections=Landmarks(here, there))
        assert result.verdict == "check"
        return result.accepted.to_moving([[560, 700]])[0]

    np.testing.assert_allclose(
        far_end([[560, 100], [560, 400]], [[570, 100], [580, 400]]), [590, 700], atol=1
    )
    np.testing.assert_allclose(
        far_end([[560, 100], [570, 100], [560, 110]], [[571, 100], [580, 101], [569, 110]]),
        [570, 700],
        atol=1,
    )
    np.testing.assert_allclose(far_end([[560, 100]] * 3, [[570, 100]] * 3), [570, 700], atol=1)
    with pytest.raises(LandmarkError, match="contradict"):
        far_end([[560, 100]] * 2, [[570, 100], [570, 150]])


@pytest.mark.parametrize("seed", range(3))
def test_a_map_with_next_to_no_signal_is_right_or_not_good(sample, seed):
    lead = cv2.resize(sample.panel.xray, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    rates = 3000 * (lead - np.percentile(lead, 98)).clip(0) + 0.05
    result = align(
        sample.visible, np.random.default_rng(seed).poisson(rates).astype("u2"), method="structure"
    )
    points = places(sample.visible.shape)[::20, ::20].reshape(-1, 2)
    assert result.verdict != "good" or (
        np.mean(np.linalg.norm(result.transform.to_moving(points) - (points - 0.5) / 2, axis=1) > FAR) < 0.03
    )
