"""Tone, framing and differences, against known grey levels."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from napari_paintreg import (
    DifferenceStep,
    HandOff,
    Image,
    Look,
    Project,
    Results,
    ToneStep,
    UsageError,
    align,
    load_project,
    run_project,
    save_project,
    write_image,
)
from napari_paintreg.cli import main
from napari_paintreg.geometry.transform import project as through
from napari_paintreg.images.image import Modality
from napari_paintreg.sample.capture import Camera, photograph
from napari_paintreg.viewing.framing import frame, framed, straightening

RAMP = Image(np.tile(np.arange(256, dtype=np.uint8), (40, 1)), "ramp", shown=(0, 255))


def toned(image, **choices):
    step = ToneStep(image.name, **choices)
    return Results().make(Project().with_image(image), step).picture


def test_levels_curve_and_inversion_give_known_greys():
    row = np.asarray(toned(RAMP, black=0.2, white=0.6, midtones=2))[0].astype(int)
    assert row[[0, 51, 102, 153, 255]] == pytest.approx([0, 0, 65535 * 0.5**0.5, 65535, 65535], abs=20)
    row = np.asarray(toned(RAMP, curve=[(0, 0), (0.2, 0.7), (1, 1)], invert=True))[0].astype(int)
    assert row[51] == pytest.approx(0.3 * 65535, abs=2) and (np.diff(row) <= 0).all()
    for wrong in ({"black": 0.7, "white": 0.3}, {"curve": [(0.5, 0), (0.5, 1)]}, {"sharpen": np.nan}):
        with pytest.raises(UsageError):
            ToneStep("ramp", **wrong)


def test_no_window_has_borders_and_missing_data_gets_no_rim(sample):
    pixels = cv2.resize(sample.bare_xray.pixels, None, fx=2, fy=2).astype(np.float32)
    pixels[:200] = np.nan
    image = toned(Image(pixels), local_contrast=1, sharpen=2, radius=4)
    whole = image.pixels[:, :].astype(int)
    assert abs(image.pixels[333:640, 501:777] - whole[333:640, 501:777]).max() <= 1
    flat = np.asarray(toned(Image(0 * pixels + 0.7, shown=(0, 1)), local_contrast=1, sharpen=2, radius=4))
    assert not flat[:200, :, 1].any() and np.ptp(flat[200:, :, 0]) < 66
    plain = np.asarray(toned(Image(pixels)))[200:, :, 0].astype(int)
    assert np.median(abs(np.diff(whole[200:, :, 0]))) > 2 * np.median(abs(np.diff(plain)))


@given(st.floats(-44, 44), st.sampled_from([1, 2]))
def test_straightening_makes_a_line_level(degrees, aspect):
    image = Image(np.zeros((300, 400), np.uint8), aspect=aspect)
    ends = np.array([[0, 0], [100 * np.cos(np.radians(degrees)), 100 * np.sin(np.radians(degrees))]])
    matrix, _ = frame(image, straightening(*ends), None)
    assert np.diff(through(np.linalg.inv(matrix), ends / (1, aspect)), axis=0)[0] == pytest.approx(
        [100, 0], abs=1e-6
    )


def test_the_export_is_as_seen_labelled_and_the_same_from_the_command(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (300, 400, 3), np.uint8)
    assert np.array_equal(np.asarray(framed(Image(pixels), 90, None))[..., :3], np.rot90(pixels))
    write_image(tmp_path / "p.tif", Image(pixels, ppi=200))
    assert (
        main(
            [
                "tone",
                str(tmp_path / "p.tif"),
                "--invert",
                "--crop",
                "10",
                "20",
                "110",
                "70",
                "--out",
                str(tmp_path / "a"),
            ]
        )
        == 0
    )
    assert main(["tone", str(tmp_path / "p.tif"), "--out", str(tmp_path / "a")]) == 1
    assert np.array_equal(
        tifffile.imread(tmp_path / "a/p toned.tif"), 65535 - 257 * pixels[20:70, 10:110].astype(int)
    )
    project = (
        Project().with_image(Image(pixels, "p")).with_step(ToneStep("p", invert=True, crop=(10, 20, 110, 70)))
    )
    save_project(project.with_look("p toned", Look((0, 32767.5))), tmp_path / "job.paintreg")
    run_project(load_project(tmp_path / "job.paintreg"), tmp_path / "b")
    with tifffile.TiffFile(tmp_path / "b/as seen/p toned.tif") as file:
        assert np.array_equal(
            file.asarray(), np.minimum(2 * tifffile.imread(tmp_path / "a/p toned.tif").astype(int), 65535)
        )
        assert (
            "inverted; cropped to (10, 20, 110, 70); then levels"
            in json.loads(file.pages[0].description)["processing"]
        )
    assert project.cleaned("p") == "p"


def second_capture(sample, seed, blur=1.3, gain=1.0):
    """Under another lamp and lens, with a loss 1 mm across. Also the loss's place."""
    rng, paint = np.random.default_rng(seed), sample.panel.visible.copy()
    x, y = (rng.uniform(0.2, 0.8, 2) * paint.shape[1::-1]).astype(int).tolist()
    cv2.circle(paint, (x, y), 3, (paint[y, x] + (0.25 if paint[y, x].mean() < 0.5 else -0.25)).tolist(), -1)
    rows, columns = np.indices(paint.shape[:2], np.float32) / len(paint)
    light = gain * (1.1 - 0.3 * columns - 0.4 * (rows - 0.4) ** 2)
    paint = cv2.GaussianBlur(
        paint.clip(0) ** 0.85 * light[..., None] * np.float32([1, 0.93, 0.85]), (0, 0), blur
    )
    camera = Camera(0.95, rng.uniform(-3, 3), keystone=0.02, bending=0.7, dtype=np.uint8)
    return replace(photograph(paint, camera, Modality.VISIBLE, rng).image, name="later"), (x, y)


def strength(image):
    pixels = np.asarray(image).astype(np.float32)
    return abs(pixels[..., :-1] / 32768 - 1).mean(axis=2) * (pixels[..., -1] > 0)


@pytest.mark.parametrize(("seed", "blur", "gain"), [(0, 1.3, 1), (1, 0.2, 1), (2, 0.8, 1.5)])
def test_the_difference_shows_a_planted_loss_and_nothing_else_of_its_strength(sample, seed, blur, gain):
    later, (x, y) = second_capture(sample, seed, blur, gain)
    project = Project().with_image(sample.visible).with_image(later)
    project = project.with_alignment("later", align(sample.visible, later))
    step = DifferenceStep(sample.visible.name, "later", sample.visible.name)
    found = strength(Results().image(project.with_step(step), step.name))
    loss = found[y - 3 : y + 4, x - 3 : x + 4].max()
    found[y - 8 : y + 9, x - 8 : x + 9] = 0
    assert loss > 0.12 and found.max() < loss / 2


def test_infrared_less_the_photograph_shows_the_underdrawing_and_outlives_the_reference(
    sample, aligned, tmp_path
):
    step = DifferenceStep("sample VIS", "sample IRR", "sample VIS")
    project = replace(aligned.with_step(step), hand_off=HandOff({"report"}))
    left = np.asarray(Results().image(project, step.name))[..., 0] / 32768 - 1
    drawn = sample.panel.underdrawing
    assert np.median(left[drawn]) < -0.08 and abs(np.median(left[~drawn])) < 0.01
    save_project(project.with_reference("sample UV").renamed("sample IRR", "irr"), tmp_path / "job.paintreg")
    run_project(load_project(tmp_path / "job.paintreg"), tmp_path / "out")
    assert np.array_equal(
        tifffile.imread(tmp_path / "out/differences/irr less sample VIS.tif") / 32768 - 1, left
    )
    with pytest.raises(UsageError, match="needs sample IRR aligned"):
        Results().image(project.with_alignment("sample IRR", None), step.name)


def test_a_change_of_hue_shows_though_the_later_state_has_no_kind():
    before = np.random.default_rng(0).integers(60, 200, (200, 300, 3), np.uint8)
    after = before.copy()
    after[90:100, 140:150] = before[90:100, 140:150] + np.array([30, -15, 0])  # as light as it was
    vis, later = Image(before, "vis", "VIS"), Image(after, "later")
    project = Project().with_image(vis).with_image(later).with_same_position("later", "vis")
    found = np.asarray(Results().make(project, DifferenceStep("vis", "later", "vis")).picture) / 32768 - 1
    assert found[93:97, 143:147, :3].mean(axis=(0, 1)) == pytest.approx([30 / 255, -15 / 255, 0], abs=0.025)


def test_pictures_that_are_burnt_out_have_no_difference():
    white = Image(np.full((90, 120), 255, np.uint8), "white")
    with pytest.raises(UsageError, match="burnt out"):
        Results().make(Project().with_image(white), DifferenceStep("white", "white", "white"))


def test_two_differences_do_not_replace_each_other(tmp_path, capsys):
    paths = [tmp_path / name for name in ("before.tif", "may/after.tif", "june/after.tif")]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        tifffile.imwrite(path, RAMP.pixels)
    assert main(["difference", *map(str, paths), "--out", str(tmp_path / "out"), "--replace"]) == 2
    assert "would both be saved as after less before.tif" in capsys.readouterr().err
