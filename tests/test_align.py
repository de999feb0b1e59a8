from dataclasses import replace

import cv2
import numpy as np
import pytest

from napari_paintreg import Image, Landmarks, align
from napari_paintreg.errors import Cancelled, LandmarkError
from napari_paintreg.geometry.transform import Transform, scaling
from napari_paintreg.images.image import Modality
from napari_paintreg.registration.blocks import Pair
from napari_paintreg.registration.landmarks import snap
from napari_paintreg.registration.subject import Subject
from napari_paintreg.sample.capture import Camera, photograph
from napari_paintreg.sample.panel import paint_panel
from tests.conftest import true_error

CORNERS = np.array([[90, 100], [560, 80], [540, 700], [110, 720.0]])


def error_of(result, truth):
    return true_error(result.accepted, truth, result.reference_shape, result.moving_shape)


@pytest.mark.parametrize("modality", ["infrared", "ultraviolet", "xray"])
def test_each_modality_is_aligned_and_its_error_is_honest(sample, modality):
    capture = getattr(sample, modality)
    result = align(sample.visible, capture.image)
    error = error_of(result, capture.truth)
    assert result.verdict == "good" and result.coverage > 0.9
    assert error < 0.25 and error / 2 < result.error_px < 0.3


@pytest.mark.parametrize(
    "camera",
    [Camera(1.2, 137), Camera(0.9, 90, mirrored=True), Camera(0.7, 251, mirrored=True), Camera(2.5, margin=-0.37),
     Camera(0.3), Camera(1, 3, keystone=0.15, bending=3)],
    ids=["turned", "mirrored", "both", "detail", "coarse", "warped"],
)  # fmt: skip
def test_any_pose_of_an_inverted_xray_is_found_both_ways(sample, camera):
    capture = photograph(1 - sample.panel.xray, camera, Modality.XRAY, np.random.default_rng(0))
    assert error_of(align(sample.visible, capture.image), capture.truth) * min(1, camera.scale) < 0.3
    back = align(capture.image, sample.visible).accepted
    middle = np.array([[320, 400.0]])
    assert (
        np.linalg.norm(back.to_moving(capture.truth.to_moving(middle)) - middle) * min(1, camera.scale) < 0.3
    )


def test_a_scale_ratio_of_twenty(sample):
    macro = cv2.resize(
        sample.panel.infrared[300:400, 330:440], None, fx=20, fy=20, interpolation=cv2.INTER_CUBIC
    )
    truth = Transform(np.linalg.inv(scaling(1 / 20, (330, 300))))
    assert error_of(align(sample.visible, macro), truth) < 0.3


def test_a_stiff_model_owns_up_to_its_misfit(sample):
    capture = photograph(
        sample.panel.infrared, Camera(keystone=0.1), Modality.INFRARED, np.random.default_rng(0)
    )
    result = align(sample.visible, capture.image, model="similarity")
    assert result.verdict == "check" and "flexible" in result.advice
    assert result.error_px == pytest.approx(error_of(result, capture.truth), rel=0.35)


def test_an_unrelated_picture_is_refused_with_a_next_step(sample):
    noise = cv2.GaussianBlur(np.random.default_rng(0).random((500, 500), "f4"), (0, 0), 2)
    result = align(sample.visible, noise)
    assert (result.verdict, result.transform, result.error_px) == ("refused", None, None)
    assert "landmarks" in result.describe()


@pytest.mark.parametrize(("pixels", "cause"), [(np.ones((200, 200)), "blank"), (np.eye(20), "too small")])
def test_nothing_to_match(sample, pixels, cause):
    result = align(sample.visible, pixels)
    assert result.verdict == "refused" and cause in result.advice


def test_a_mask_keeps_a_chart_out(sample):
    chart = paint_panel((800, 900), rng=9).infrared
    reference, moving = (
        np.hstack([picture, chart]) for picture in (sample.panel.infrared, sample.panel.xray)
    )
    moving[:, :640] = np.roll(moving[:, :640], 30, axis=0)  # the painting moved, the chart did not
    result = align(
        reference, moving, exclude_reference=[np.array([[630, 0], [1540, 0], [1540, 800], [630, 800]])]
    )
    assert result.witnesses.reference[:, 0].max() < 640
    np.testing.assert_allclose(result.accepted.to_moving([300, 400]), [[300, 430]], atol=0.2)


def test_where_nothing_matches_the_error_map_says_so(sample):
    covered = sample.panel.infrared.copy()
    covered[:, 320:] = 0.5
    result = align(sample.visible, covered)
    found = result.error_map
    assert np.isnan(found.errors[found.centres[..., 0] > 480]).all()
    assert np.isfinite(found.errors[found.centres[..., 0] < 250]).mean() > 0.95
    assert 0.45 < result.coverage < 0.7


def test_four_landmarks_claim_no_accuracy_and_refining_mends_their_slips(sample):
    capture = sample.xray
    landmarks = Landmarks(
        CORNERS, capture.truth.to_moving(CORNERS) + np.random.default_rng(0).normal(0, 3, (4, 2))
    )
    by_hand = align(sample.visible, capture.image, landmarks=landmarks, refine=False)
    assert (by_hand.verdict, by_hand.error_px) == ("check", None) and "unknown" in by_hand.describe()
    np.testing.assert_allclose(by_hand.accepted.to_moving(CORNERS), landmarks.moving, atol=1e-6)
    refined = align(sample.visible, capture.image, landmarks=landmarks)
    assert refined.verdict == "good" and error_of(refined, capture.truth) < 0.15


def test_landmarks_on_unrelated_pictures_are_not_dressed_up_as_matches(sample):
    noise = np.random.default_rng(0).random((800, 640), "f4")
    result = align(sample.visible, noise, landmarks=Landmarks(CORNERS, CORNERS))
    assert (result.verdict, result.error_px) == ("check", None) and "no common detail" in result.advice


@pytest.mark.parametrize(
    ("moving", "cause"),
    [(CORNERS[[0, 1, 3, 2]], "crossed"), ([[0, 0], [99, 99], [300, 302], [20, 500]], "1, 2 and 3 lie on one line"),
     (CORNERS * 9, "outside"), (CORNERS[[0, 1, 2, 0]], "1 and 4 are the same spot")],
)  # fmt: skip
def test_impossible_landmarks_are_explained(sample, moving, cause):
    with pytest.raises(LandmarkError, match=cause):
        align(sample.visible, sample.visible, landmarks=Landmarks(CORNERS, moving))


def test_clustered_landmarks_are_explained_and_mirrored_ones_are_fine(sample):
    for landmarks, clustered in (
        (Landmarks(CORNERS / 9, CORNERS / 9), True),
        (Landmarks(CORNERS, CORNERS[::-1]), False),
    ):
        result = align(sample.visible, sample.visible, landmarks=landmarks, refine=False)
        assert ("clustered" in result.advice) == clustered


def test_a_click_snaps_to_the_match_but_not_on_blank_paint(sample):
    capture, point = sample.infrared, CORNERS[0]
    exact = capture.truth.to_moving(point)[0]
    pair = Pair(Subject(sample.visible), Subject(capture.image))
    assert np.linalg.norm(snap(pair, capture.truth, point, exact + (7, -5)) - exact) < 0.4
    blank = replace(pair, moving=Subject(Image(np.zeros(capture.image.shape, "u1"))))
    assert snap(blank, capture.truth, point, exact) is None


def test_progress_can_cancel(sample):
    def cancel(share, stage):
        if stage == "Matching":
            raise Cancelled

    with pytest.raises(Cancelled):
        align(sample.visible, sample.xray.image, progress=cancel)
