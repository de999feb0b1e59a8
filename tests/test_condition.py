"""The condition map: its areas, its measurements, where its marks lie, and its exports."""

import csv
import json
from dataclasses import replace
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from psd_tools import PSDImage

from napari_paintreg import (
    Category,
    Entry,
    HandOff,
    Image,
    Mark,
    Project,
    ToneStep,
    UsageError,
    add_mark,
    align,
    load_project,
    mark_region,
    run_project,
    save_project,
    survey,
)
from napari_paintreg.cli import main
from napari_paintreg.condition.regions import like_region, outline_of
from napari_paintreg.project.marking import changed, erased

VIS, IRR, UV = "sample VIS", "sample IRR", "sample UV"
HOSTILE = '=SUM(A1)</script><script>document.title="x"</script> & "\x07\u00e9\n{{ 7*7 }}'


def square(left, top, side):
    return np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * side + (left, top)


def plain(mm_per_px=0.5, **about):
    return Project([Entry(Image(np.zeros((200, 400), np.uint8), "p", **about), mm_per_px)], "p")


def retouched_spots(sample):
    """The middle of each retouching, on the ultraviolet image."""
    count, labels = cv2.connectedComponents(sample.panel.retouching.view(np.uint8))
    depth = cv2.distanceTransform(sample.panel.retouching.view(np.uint8), cv2.DIST_L2, 3)
    spots = [
        np.unravel_index((depth * (labels == one)).argmax(), labels.shape)[::-1] for one in range(1, count)
    ]
    return sample.ultraviolet.truth.to_moving(spots)


@pytest.mark.parametrize("tolerance", [0.05, 0.1, 0.15])
def test_clicks_in_the_ultraviolet_map_the_retouchings(sample, aligned, tolerance):
    project, spots = aligned, retouched_spots(sample)
    for spot in spots:
        project = mark_region(project, UV, spot, "retouching", tolerance=tolerance)
    (total,) = survey(project).totals
    assert total.count == len(spots) or tolerance > 0.1  # two of them nearly touch
    assert total.area == pytest.approx(sample.panel.retouching.sum() * (2.54 / 150) ** 2, rel=0.05)
    assert total.percent == pytest.approx(100 * sample.panel.retouching.mean(), rel=0.05)


def test_the_wand_follows_a_thin_line_and_a_region_larger_than_its_window_and_refuses_no_data():
    pixels = np.full((1500, 3000), 200, np.float32)
    pixels[20:22, 30:130], pixels[300:1300, 200:2700], pixels[700:800, 900:1000], pixels[:9, :9] = (
        40,
        40,
        200,
        np.nan,
    )
    image = Image(pixels)
    assert like_region(image, np.array([80, 20.5])).area == pytest.approx(200, rel=0.15)
    assert like_region(image, np.array([250, 350])).area == pytest.approx(2_490_000, rel=0.003)
    for spot, words in (((3, 3), "no picture"), ((-5, 3), "outside")):
        with pytest.raises(UsageError, match=words):
            like_region(image, np.array(spot))


@pytest.mark.parametrize(("width", "grey"), [(3, 40), (3, 140), (14, 40)])
def test_a_long_split_is_mapped_at_its_true_width(width, grey):
    pixels = np.full((1200, 3000), 200, np.uint8)
    pixels[601 : 601 + width, 100:2900] = grey
    for image, spot in ((pixels, [120.0, 602]), (pixels.T, [602.0, 2000])):
        found = like_region(Image(image, shown=(0, 255)), np.array(spot))
        assert found.area == pytest.approx(2800 * width, rel=0.02)


@given(st.integers(0, 10**6))
def test_an_outline_holds_exactly_the_pixels_of_its_mask(seed):
    mask = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(40, 50)), (0, 0), 1.5) > 0.05
    rows, columns = np.indices(mask.shape)
    assert np.array_equal(shapely.contains_xy(outline_of(mask, (7, 9)), columns + 7, rows + 9), mask)


def test_overlaps_count_once_and_per_cents_are_of_the_drawn_edge():
    project = plain()
    for left in (10, 20, 100, 389.5):
        project = add_mark(project, Mark("area", "p", square(left, 10, 20), "loss"))
    project = add_mark(project, Mark("line", "p", [(0, 100), (30, 140)], "tear"))
    loss, tear = survey(project).totals
    assert (loss.count, loss.area, loss.percent) == pytest.approx((3, 3.0, 1.5))
    assert (tear.count, tear.length) == (1, 25)
    for side in (50, 200):
        project = add_mark(project, Mark("edge", "p", square(0, 0, side)))
    assert (
        survey(project).totals[0].percent == pytest.approx(2.5)
        and "drawn edge (100 cm²)" in survey(project).basis()
    )
    assert "beyond that, of 1 of the marks" in survey(project).basis()
    project = erased(project, shapely.box(105, 15, 115, 25), "p", "loss")
    assert survey(project).totals[0].area == pytest.approx(2.25)
    assert survey(project.with_entry("p", mm_per_px=None)).rows()[0][2] == "px²"


def test_measurements_on_oblong_pixels_and_numbers_that_stay():
    project = plain(aspect=2)
    for kind, points in (
        ("length", [(0, 0), (60, 40)]),
        ("angle", [(10, 0), (0, 0), (20, 10)]),
        ("measured area", [(0, 0), (20, 20), (20, 0), (0, 20)]),
        *[("sample", [(5, 5)])] * 3,
    ):
        project = add_mark(project, Mark(kind, "p", points))
    project = changed(project, project.condition.marks[3], None)
    found = survey(project)
    assert [(mark.label, found.figure(mark)) for mark in found.numbered] == [
        ("S2", ""),
        ("S3", ""),
        ("M1", "50 mm"),
        ("M2", "45.0°"),
        ("M3", "100 mm²"),
    ]
    for kind, points in (
        ("angle", [(0, 0), (1, 1)]),
        ("note", [(np.nan, 0)]),
        ("edge", [(0, 0), (1, 1), (2, 2)]),
    ):
        with pytest.raises(UsageError):
            add_mark(project, Mark(kind, "p", points))


def test_marks_stay_on_the_paint(sample, aligned):
    spot = np.array([[300.0, 400]])
    project = add_mark(aligned, Mark("note", UV, sample.ultraviolet.truth.to_moving(spot)))
    project = add_mark(project, Mark("area", VIS, square(100, 100, 300), "fill"))

    def note(project, on=None):
        return next(mark.points for mark in survey(project, on).marks.values() if mark.label)

    area, on_infrared = survey(project).totals[0].area, sample.infrared.truth.to_moving(spot)
    assert note(project) == pytest.approx(spot, abs=0.5)
    other = project.with_reference(IRR)
    assert note(other) == pytest.approx(on_infrared, abs=0.7)
    assert survey(other).totals[0].area == pytest.approx(area, rel=0.03)
    again = other.with_alignment(UV, align(sample.infrared.image, sample.ultraviolet.image))
    assert note(again) == pytest.approx(on_infrared, abs=0.7)
    assert note(project.renamed(UV, "lamp").without("lamp")) == pytest.approx(spot, abs=0.5)
    loose = survey(project.with_alignment(UV, None))
    assert len(loose.unplaced) == 1 and f"Left out: 1 of the marks, on {UV}" in loose.basis()


def test_the_exports_agree_survive_a_run_and_keep_text_as_text(aligned, tmp_path):
    project = replace(aligned, hand_off=HandOff({"psd"}, results=False))
    project = replace(project, condition=project.condition.with_category(Category(HOSTILE, "#102030")))
    project = add_mark(
        project, Mark("area", VIS, square(99.5, 99.5, 50), HOSTILE, holes=[square(109.5, 109.5, 10)])
    )
    project = add_mark(project, Mark("note", UV, [(200, 300)], text=HOSTILE))
    save_project(project, tmp_path / "job.paintreg")
    assert survey(load_project(tmp_path / "job.paintreg")).totals == survey(project).totals
    out = tmp_path / "out"
    for _ in range(2):
        assert main(["run", str(tmp_path / "job.paintreg"), "--out", str(out)]) == 0

    def table(name):
        with (out / "condition" / name).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    (total,) = table("table.csv")
    assert total["category"] == table("marks.csv")[1]["text"] == f"'{HOSTILE}"
    assert float(total["area_cm2"]) == pytest.approx(2400 * (2.54 / 150) ** 2, rel=1e-4)
    drawing = ElementTree.parse(out / "condition/map.svg").getroot()
    assert not drawing.findall(".//{*}script")
    assert drawing.find("{*}g[@id='legend']/{*}text").text == HOSTILE.replace("\x07", "")
    area, note = json.loads((out / "condition/annotations.jsonld").read_text())["items"]
    assert "100.0 100.0" in area["target"]["selector"]["value"]
    assert note["body"][-1] == {
        "type": "TextualBody",
        "value": HOSTILE,
        "format": "text/plain",
        "purpose": "commenting",
    }
    layers = {layer.name: layer for layer in PSDImage.open(out / "painting.psd")}
    assert layers[f"condition: {HOSTILE}"].numpy()[..., 3].sum() == 2400 and "condition: legend" in layers
    run_project(replace(load_project(tmp_path / "job.paintreg"), condition=aligned.condition), out)
    assert not list((out / "condition").iterdir()) and (out / "earlier/condition/map.svg").exists()


def test_the_map_is_in_the_photoshop_file_though_nothing_is_aligned(tmp_path):
    project = plain().with_image(Image(np.eye(50, dtype=np.uint8), "xray")).with_step(ToneStep("xray"))
    project = add_mark(project, Mark("area", "p", square(9.5, 9.5, 20), "loss"))
    assert "beyond" not in survey(project).basis()
    run_project(replace(project, hand_off=HandOff({"psd"})), tmp_path)
    layers = {layer.name: layer for layer in PSDImage.open(tmp_path / "painting.psd")}
    assert layers["condition: loss"].numpy()[..., 3].sum() == 400
    assert [layer.name for layer in PSDImage.open(tmp_path / "painting xray.psd")] == ["xray", "xray toned"]


def test_a_line_that_crosses_itself_is_cut_only_where_it_is_erased():
    loop = [(0, 50), (100, 50), (100, 50), (100, 100), (50, 100), (50, 0)]
    project = erased(
        add_mark(plain(), Mark("line", "p", loop, "tear")), shapely.box(-5, 45, 10, 55), "p", "tear"
    )
    (total,) = survey(project).totals
    assert (total.count, total.length) == (1, pytest.approx(145))
    project = erased(project, shapely.box(90, 70, 110, 80), "p", "tear")
    assert survey(project).totals[0].count == 2
    assert not erased(project, shapely.box(-5, -5, 200, 200), "p", "tear").condition.marks


def test_a_seam_down_the_middle_does_not_change_the_scale(sample):
    pixels = sample.visible.pixels.copy()
    pixels[:, 321:] = np.roll(pixels[:, 321:], 9, axis=0)
    project = Project([Entry(sample.visible, 0.2), Entry(Image(pixels, "boards"))], sample.visible.name)
    project = project.with_alignment("boards", result := align(*project.images))
    assert result.transform.pieces and project.scale("boards") == pytest.approx(0.2, rel=0.005)


def test_the_wand_works_on_dim_float_colours():
    pixels = np.full((200, 200, 3), 0.02, np.float32)
    pixels[50:90, 60:110] = 0.008
    assert like_region(Image(pixels), np.array([80, 70])).area == pytest.approx(2000, rel=0.02)
