"""Thread counts and weave removal, against a simulated canvas whose threads are known."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
import tifffile

from napari_paintreg import (
    CanvasStep,
    Entry,
    Image,
    Project,
    Results,
    UsageError,
    count_along,
    load_project,
    make_canvas_sample,
    match_weaves,
    remove_weave,
    run_project,
    save_project,
    write_image,
)
from napari_paintreg.cli import main
from napari_paintreg.images.paint import Paint
from napari_paintreg.sample.weave import thread_places


@pytest.fixture(scope="module")
def canvas():
    return make_canvas_sample((1200, 600), rng=5)


@pytest.fixture(scope="module")
def weave(canvas):
    return remove_weave(canvas.xray, mm_per_px=0.1)


def left(result, canvas):
    bare = canvas.bare_xray.pixels.astype(float)
    return np.sqrt(np.mean((result - bare) ** 2) / np.mean((canvas.xray.pixels - bare) ** 2))


def test_counts_and_angles_are_true_window_by_window(canvas, weave):
    table = weave.counts.table()
    at = table[:, 1].astype(int), table[:, 0].astype(int)
    for family, places in enumerate(canvas.places):
        down, across = (cv2.blur(one, (100, 100))[at] for one in np.gradient(places))
        assert np.mean(abs(table[:, 2 + family] - 100 * np.hypot(across, down)) < 0.3) > 0.97
        assert (
            np.nanmean(abs(table[:, 4 + family] + np.angle((across + 1j * down) * (-1j) ** family, deg=True)))
            < 0.5
        )


def test_the_weave_goes_and_tacks_get_none(canvas, weave):
    result = np.asarray(weave)
    assert left(result, canvas) < 0.3
    assert np.array_equal(np.asarray(weave.removed).astype(int) - 32768 + result, canvas.xray.pixels)
    metal, taken = (
        cv2.erode(canvas.tacks.view(np.uint8), np.ones((5, 5))) > 0,
        result - canvas.xray.pixels.astype(float),
    )
    assert abs(taken[metal]).mean() < 0.15 * abs(taken).mean()


@pytest.mark.parametrize(("zoom", "degrees"), [(0.45, 0), (3.1, 0), (1, 20), (1.4, -33)])
def test_no_size_or_tilt_halves_or_doubles_the_count(canvas, weave, zoom, degrees):
    pixels = cv2.warpAffine(canvas.xray.pixels, cv2.getRotationMatrix2D((300, 600), degrees, 1), (600, 1200))[
        400:800, 100:500
    ]
    pixels = cv2.resize(
        pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    )
    counts = remove_weave(pixels).counts
    assert "per pixel" in counts.describe()
    for family in (0, 1):
        assert 100 * zoom * counts.figures(family)[0] == pytest.approx(
            weave.counts.figures(family)[0], rel=0.06
        )


def test_pictures_without_a_weave_come_back_unchanged(sample, canvas):
    rows = np.sin(np.arange(800) / 1.5)[:, None]
    squares = cv2.imdecode(
        cv2.imencode(".jpg", (sample.bare_xray.pixels >> 8).astype(np.uint8), [1, 12])[1], 0
    )
    ruled = (sample.panel.xray + 0.05 * rows).astype(np.float32)
    for pixels in (
        sample.xray.image.pixels,
        canvas.bare_xray.pixels,
        squares,
        ruled,
        np.zeros((300, 300)),
        np.ones((2, 900), np.uint8),
    ):
        found = remove_weave(pixels)
        assert found.counts is None and np.array_equal(np.asarray(found), pixels)
    wrong_scale = remove_weave(canvas.xray, mm_per_px=25.4 / 30)
    assert wrong_scale.counts is None and "Check the scale" in wrong_scale.describe()


def test_what_has_no_weave_is_blank_and_untouched(canvas):
    pixels = canvas.xray.pixels[:700] / np.float32(65535)
    pixels[:, 400:], pixels[:100, :200] = canvas.bare_xray.pixels[:700, 400:] / 65535, np.nan
    found = remove_weave(pixels, mm_per_px=0.1)
    x, y, vertical, horizontal = found.counts.table().T[:4]
    blank = (x > 420) | ((x < 200) & (y < 100))
    assert (
        np.isnan(vertical[blank]).all()
        and np.isnan(horizontal[blank]).mean() > 0.8
        and np.isfinite(vertical[~blank]).mean() > 0.9
    )
    taken = abs(np.asarray(found) - pixels)
    assert np.isnan(taken).sum() == 20_000 and taken[:, 420:].mean() < 0.05 * taken[100:, :400].mean()


@pytest.mark.parametrize(
    ("where", "value"), [(np.s_[100, 100], 1e6), (np.s_[:, :90], -9999), (np.s_[:90], -3e38)]
)
def test_wild_values_spoil_nothing_around_them(canvas, where, value):
    pixels = canvas.xray.pixels[:400, :400] / np.float32(65535)
    pixels[where] = np.nan
    without = np.asarray(remove_weave(pixels))
    pixels[where] = value
    assert np.nanmean(abs(np.asarray(remove_weave(pixels)) - without)) < 0.0005


def test_a_photograph_loses_its_weave_and_keeps_its_hue(canvas):
    before = canvas.visible.pixels[:600].astype(float)
    after = np.asarray(remove_weave(canvas.visible.pixels[:600])).astype(float)
    wave = np.cos(2 * np.pi * canvas.places[0][:600])
    assert abs((after[..., 0] * wave).mean()) < 0.25 * (before[..., 0] * wave).mean()
    assert np.median(abs(after[..., 0] / after[..., 1] - before[..., 0] / before[..., 1])) < 0.002


def test_a_line_ticks_the_true_threads(canvas, weave):
    line = count_along(weave, (100, 300), (480, 340))
    true = np.array([canvas.places[0][round(y), round(x)] for x, y in line.ticks])
    assert (np.diff(np.rint(true)) == 1).all() and abs(true - np.rint(true)).max() < 0.2 and line.sure
    assert line.count == pytest.approx(
        (canvas.places[0][300, 480] - canvas.places[0][300, 100]) / 3.8, abs=0.1
    )
    assert count_along(weave, (300, 900), (300, 700)).family == 1
    with pytest.raises(UsageError, match="across 3"):
        count_along(weave, (5, 5), (9, 5))


def test_two_pieces_of_one_bolt_agree_at_their_true_offset():
    rng = np.random.default_rng(2)
    warp = np.cos(2 * np.pi * thread_places(np.arange(1400.0), 4.2, 0.08, rng))

    def piece(start, width):
        weft = np.cos(2 * np.pi * thread_places(np.arange(300.0), 3.8, 0.08, rng))
        return (warp[start : start + width] + weft[:, None] + rng.normal(0, 0.3, (300, width))).astype(
            np.float32
        )

    first, second = (remove_weave(one, mm_per_px=0.2) for one in (piece(0, 1100), np.rot90(piece(350, 1000))))
    match = match_weaves(first, second)
    assert (match.families, match.mirrored) == ((0, 1), True) and match.offset == pytest.approx(28, abs=1)
    assert match.correlation > 0.9 > match.runner_up and "no verdict" in match.describe()


def test_the_command_and_a_project_agree_and_protect_protects(canvas, weave, tmp_path):
    write_image(tmp_path / "xray.tif", canvas.xray)
    words = [
        "canvas",
        str(tmp_path / "xray.tif"),
        "--ppi",
        "254",
        "--check",
        "100",
        "300",
        "400",
        "300",
        "--out",
        str(tmp_path / "a"),
    ]
    assert main(words) == main(words) == 0
    assert np.array_equal(tifffile.imread(tmp_path / "a/xray.tif"), np.asarray(weave))
    assert json.loads((tmp_path / "a/xray.json").read_text())["vertical_per_cm"] == pytest.approx(
        weave.counts.figures(0)[0]
    )
    protected = Paint().painted(np.s_[200:300, 200:300], np.ones((100, 100), np.uint8))
    step = CanvasStep("xray", 0.5, protected, ((100, 300, 400, 300),))
    project = Project([Entry(replace(canvas.xray, name="xray"), 0.1)], "xray").with_step(step)
    save_project(project, tmp_path / "job.paintreg")
    run_project(load_project(tmp_path / "job.paintreg"), tmp_path / "b")
    result, original = tifffile.imread(tmp_path / "b/canvas/xray.tif"), canvas.xray.pixels
    assert np.array_equal(result[200:300, 200:300], original[200:300, 200:300])
    assert abs(result - (original / 2 + np.asarray(weave) / 2))[400:].max() <= 1
    assert "Check 1. The line crosses" in (tmp_path / "b/report.html").read_text("utf-8")
    oblong = Image(cv2.resize(original, None, fx=1, fy=1.5), "xray", aspect=1 / 1.5)
    counts = Results().make(project.with_entry("xray", image=oblong), CanvasStep("xray")).result.counts
    assert counts.figures(1)[0] == pytest.approx(weave.counts.figures(1)[0], abs=0.1)


def test_a_clipped_margin_gets_no_weave(canvas):
    pixels = np.pad(canvas.xray.pixels[400:800, 100:500], 60, constant_values=65535)
    weave = remove_weave(pixels)
    assert weave.counts and (np.asarray(weave)[:60] == 65535).all()
