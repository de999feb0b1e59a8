"""What is made of cracks once they are found: their figures, their lines, a lesson, and one map of several layers."""

import json
import re
from dataclasses import replace
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
import tifffile

from napari_paintreg import (
    Cracks,
    CracksStep,
    Entry,
    HandOff,
    Image,
    Project,
    align,
    combine_cracks,
    learn_from_brush,
    load_project,
    measure_cracks,
    read_image,
    run_project,
    save_cracks,
    save_project,
    segment_cracks,
    write_image,
)
from napari_paintreg.cli import main
from napari_paintreg.craquelure.cracks import Stroke
from napari_paintreg.errors import UsageError
from napari_paintreg.images.image import Modality
from napari_paintreg.images.paint import Paint
from napari_paintreg.images.pyramid import Pyramid
from napari_paintreg.sample.cracks import grow_cracks
from napari_paintreg.sample.textures import smooth_noise
from tests.test_cracks import cracked_paint, f1, near

SHAPE = (520, 600)


def drawn(mask):
    return Cracks(Image(0.5 + 0.1 * smooth_noise(mask.shape, 9, 0)), Pyramid(mask))


def svg_lines(path):
    paths = ElementTree.parse(path).getroot().iter("{http://www.w3.org/2000/svg}path")
    steps = (step for path in paths for step in re.findall("M([^M]+)", path.get("d")))
    return [np.array(step.split(), float).reshape(-1, 2) for step in steps]


def rasterised(lines, shape):
    return cv2.polylines(np.zeros(shape, "u1"), [np.rint(line).astype("i4") for line in lines], False, 1) > 0


def test_tone_and_width_are_judged_from_the_picture():
    paint, truth = cracked_paint((400, 420), 40)
    assert [segment_cracks(one).tone for one in (paint, 1 - paint)] == ["dark", "bright"]
    mixed = segment_cracks(np.hstack([paint, 1.1 - paint]))
    assert mixed.tone == "both" and mixed.widest == 10 and f1(mixed, np.hstack([truth, truth])) > 0.9
    macro, wide = (
        cv2.resize(each, None, fx=7, fy=7, interpolation=cv2.INTER_CUBIC)
        for each in (paint[:200, :200], truth[:200, :200] * 1.0)
    )
    found = segment_cracks(macro)
    assert found.widest > 10 and f1(found, wide > 0.5, 8) > 0.9


def test_a_contour_and_a_ruled_gap_are_no_cracks():
    y, x = np.indices(SHAPE, "f4")
    beyond = np.hypot(x - 200, y - 260) - 150
    paint = (
        0.6
        + 0.2 * np.tanh(beyond / 2)
        - 0.15 * np.exp(-((beyond / 1.5) ** 2))
        - 0.2 * np.exp(-((x - 500) ** 2) / 2)
    )
    assert segment_cracks(paint + 0.01 * smooth_noise(SHAPE, 3, 1)).share() == 0


@pytest.mark.parametrize("degrees", [0, 20, 45, 110])
def test_the_figures_of_a_known_grid(degrees):
    y, x = np.indices((1300, 1150))
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    along, across = x * cos - y * sin, x * sin + y * cos
    pattern = measure_cracks(drawn(((across % 25 < 3) | (along % 100 < 3)) * np.uint8(255)), 0.1)
    assert pattern.length_per_area == pytest.approx(1 / 2.5 + 1 / 10, rel=0.04)
    assert np.nanmean(pattern.density) == pytest.approx(0.5, rel=0.05)
    assert pattern.cell_size == pytest.approx(5, rel=0.03) and pattern.area == pytest.approx(130 * 115)
    assert abs((pattern.direction - degrees + 90) % 180 - 90) < 5
    assert pattern.directedness == pytest.approx(0.6, abs=0.05)


def test_loops_are_traced_and_nothing_is_nothing():
    ring = cv2.circle(np.zeros((300, 300), "u1"), (150, 150), 100, 255, 2)
    assert measure_cracks(drawn(ring)).length == pytest.approx(200 * np.pi, rel=0.03)
    assert measure_cracks(drawn(0 * ring), 0.1).describe() == "No cracks were found."


def two_kinds():
    """Fine cracks, and broader, stronger lines that look like them."""
    fine = grow_cracks(SHAPE, 50, 1)
    broad = 1.3 * cv2.GaussianBlur(grow_cracks(SHAPE, 130, 2), (0, 0), 0.8)
    ground = 0.7 + 0.05 * smooth_noise(SHAPE, 80, 1) + 0.006 * smooth_noise(SHAPE, 3, 2)
    apart = [cv2.dilate((one > 0.1).view("u1"), np.ones((9, 9))) == 0 for one in (broad, fine)]
    return ground, fine, broad, (fine > 0.4) & apart[0], (broad > 0.5) & apart[1]


def strokes(where, stroke, side=230):
    return Paint().painted(np.s_[0:side, 0:side], where[:side, :side] * np.uint8(stroke))


def test_erasing_a_few_lines_teaches_and_repeats_exactly(tmp_path):
    ground, fine, broad, only_fine, only_broad = two_kinds()
    write_image(tmp_path / "a.tif", (65535 * ground * (1 - 0.2 * fine) * (1 - 0.6 * broad)).astype("u2"))
    found = segment_cracks(read_image(tmp_path / "a.tif"))
    with pytest.raises(UsageError, match="teach nothing"):
        learn_from_brush(found)
    learnt = learn_from_brush(
        replace(found, paint=strokes(cv2.dilate(only_broad.view("u1"), None), Stroke.SOUND))
    )
    before, after = (one.mask[:, :] > 0 for one in (found, learnt))
    only_broad[:230, :230] = False
    assert (
        before[only_broad].mean() > 0.6
        and after[only_broad].mean() < before[only_broad].mean() / 2
        and after[only_fine].mean() > 0.85
    )
    record = save_cracks(learnt, tmp_path / "out")[-1]
    for more in ([], ["--learn"]):
        assert (
            main(
                [
                    "cracks",
                    str(tmp_path / "a.tif"),
                    "--corrections",
                    str(record),
                    "--out",
                    str(tmp_path / "b"),
                    *more,
                ]
            )
            == 0
        )
        np.testing.assert_array_equal(tifffile.imread(tmp_path / "b/a.cracks.tif") > 0, after)


def test_adding_a_few_missed_lines_teaches():
    ground, fine, *_ = two_kinds()
    image = Image(ground * (1 - 0.12 * fine))
    missed = Cracks(
        image, Pyramid(np.zeros(SHAPE, "u1")), tone="dark", paint=strokes(fine > 0.3, Stroke.CRACK)
    )
    assert f1(learn_from_brush(missed), fine > 0.22) > 0.7


@pytest.fixture(scope="module")
def layers():
    """A photograph whose cracks are faint on the right, and a shifted infrared that also has a crack-like drawing."""
    ground, fine, *_ = two_kinds()
    ground = ground + 0.05 * smooth_noise(SHAPE, 14, 7)
    drawing = grow_cracks(SHAPE, 200, 8)
    visible = ground * (1 - fine * np.where(np.arange(SHAPE[1]) < 300, 0.3, 0.02))
    infrared = (ground * (1 - 0.3 * fine) * (1 - 0.4 * drawing))[10:, 20:]
    images = (
        Image(visible.astype("f4"), "vis", Modality.VISIBLE),
        Image(infrared.astype("f4"), "irr", Modality.INFRARED),
    )
    return (
        *images,
        align(*images),
        fine > 0.3,
        (drawing > 0.3) & (cv2.dilate((fine > 0.1).view("u1"), np.ones((15, 15))) == 0),
    )


def test_what_only_the_infrared_shows_is_drawing(layers):
    visible, infrared, placed, cracks, drawing = layers
    own, other = segment_cracks(visible), segment_cracks(infrared)
    both = combine_cracks(own, [(other, placed)]).mask[:, :] > 0
    assert near(drawing[10:, 20:], other.mask[:, :] > 0) > 0.8 and near(drawing, both) < 0.25
    assert near(cracks, both) > max(0.8, near(cracks, own.mask[:, :] > 0) + 0.1)


def test_the_command_combines_and_writes_on_the_reference(layers, tmp_path):
    visible, infrared, _, cracks, _ = layers
    for image in (visible, infrared):
        write_image(tmp_path / f"{image.name}.tif", image)
    files, out = [str(tmp_path / f"{name}.tif") for name in ("vis", "irr")], tmp_path / "out"
    assert main(["cracks", *files, "--together", "--width-mm", "60", "--out", str(out)]) == 0
    inside = cracks & (np.indices(SHAPE) > 25).all(axis=0)
    for mask in (
        tifffile.imread(out / "irr.cracks.aligned.tif") > 127,
        rasterised(svg_lines(out / "irr.cracks.aligned.svg"), SHAPE),
    ):
        assert near(inside, mask) > 0.95
    record = json.loads((out / "vis all layers.cracks.json").read_text())
    assert record["pattern"]["area"] == pytest.approx(60 * 52) and len(record["layers"]) == 2
    assert ElementTree.parse(out / "vis.cracks.svg").getroot().get("width") == "60mm"
    assert (
        main(["cracks", files[1], "--out", str(out)]) == 0 and not (out / "irr.cracks.aligned.tif").exists()
    )


def test_a_project_hands_the_cracks_on(layers, tmp_path):
    visible, infrared, placed, *_ = layers
    entries = (
        Entry(visible, 0.1),
        Entry(replace(infrared, name="<irr>"), alignments={"vis": placed}),
    )
    save_project(
        Project(
            entries,
            "vis",
            hand_off=HandOff({"psd", "report"}),
            steps=[CracksStep("vis"), CracksStep("<irr>")],
        ),
        tmp_path / "a.paintreg",
    )
    files = run_project(load_project(tmp_path / "a.paintreg"), tmp_path / "out")
    layered = (tmp_path / "out/painting.psd").read_bytes()
    assert all(name.encode("utf-16-be") in layered for name in ("<irr> cracks", "vis all layers cracks"))
    assert "mm of crack to the mm²" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert all(svg_lines(path) for path in files if path.suffix == ".svg")
