"""What cradle removal takes for wood on awkward films, what it leaves alone, and what it says of its result."""

import csv
import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
import tifffile

from napari_paintreg import Image, detect_members, load_masks, load_project, remove_cradle, write_image
from napari_paintreg.cli import main
from napari_paintreg.errors import UsageError
from napari_paintreg.sample.cradle import lay_cradle
from napari_paintreg.sample.textures import smooth_noise, wood_grain
from tests.test_cradle import counts, errors, under

FORMS = {  # left, top, right, bottom of each stroke, as shares of the picture
    "cross": [(0.45, 0.08, 0.55, 0.9), (0.12, 0.2, 0.88, 0.28)],
    "columns": [(0.1, 0.1, 0.2, 0.85), (0.75, 0.1, 0.85, 0.85)],
    "parapet": [(0, 0.75, 1, 0.86)],
    "window": [(0.45, 0, 0.55, 1), (0, 0.3, 1, 0.38)],
}


def painted(shape, form, waver=1.3):
    strokes, (height, width) = np.zeros(shape, "f4"), shape
    for left, top, right, bottom in FORMS[form]:
        strokes[int(top * height) : int(bottom * height), int(left * width) : int(right * width)] = 1
    y, x = np.indices(shape, "f4")
    x, y = (axis + waver * smooth_noise(shape, 35, seed) for seed, axis in enumerate((x, y)))
    return cv2.GaussianBlur(
        cv2.remap(strokes, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE), (0, 0), 1
    )


def as_bytes(picture):
    return np.rint(255 * picture.clip(0, 1)).astype("u1")


@pytest.mark.parametrize("waver", [0, 1.3])
@pytest.mark.parametrize("form", FORMS)
def test_painted_forms_are_candidates_and_stay(bare, form, waver):
    xray = bare + 0.25 * painted(bare.shape, form, waver)
    removal = remove_cradle(xray)
    np.testing.assert_array_equal(removal.result(), xray)
    assert len(removal.cradle.candidates) == len(FORMS[form]) and removal.verdict == "check"


def test_the_photograph_shows_a_grained_bar_to_be_paint(bare):
    wood = np.zeros(bare.shape, "f4")
    wood[:, 400:520] = 0.4 * (1 + 0.1 * wood_grain((len(bare), 120), 9, np.random.default_rng(0)))
    xray, plain = under(bare, wood), np.dstack([bare, bare**2, 1 - bare])
    assert counts(detect_members(xray, photograph=plain)) == (1, 0)
    found = detect_members(xray, photograph=plain + 0.3 * (wood > 0)[..., None] * np.float32([0, 0, 1]))
    assert found.is_empty and [one.doubt for one in found.candidates] == ["it shows in the photograph"]
    with pytest.raises(UsageError, match="not aligned"):
        detect_members(xray, photograph=plain[1:])


def test_the_photograph_keeps_paint_along_an_edge_out_of_the_thickness(bare):
    smooth = cv2.GaussianBlur(bare, (0, 0), 25)
    wood, stroke = np.zeros((2, *bare.shape), "f4")
    wood[:, 300:420] = 0.4 * (1 + 0.04 * wood_grain((len(bare), 120), 7, np.random.default_rng(0)))
    stroke[: int(0.6 * len(bare)), 300:350] = 0.08
    truth = smooth + cv2.GaussianBlur(stroke, (0, 0), 1.2)
    xray = under(truth, wood)
    without, with_ = (
        errors(
            remove_cradle(xray, detect_members(xray, vertical=1, photograph=seen)).result(), truth, wood > 0
        )[0]
        for seen in (None, truth)
    )
    assert with_ < 2 and with_ < 0.6 * without


def test_a_colour_photograph_is_no_xray_but_a_tinted_scan_is(sample, cradled):
    with pytest.raises(UsageError, match="in colour"):
        detect_members(sample.visible)
    assert counts(detect_members(as_bytes(np.dstack([0.8 * cradled, 0.9 * cradled, cradled**0.8])))) == (4, 3)


@pytest.mark.parametrize("degrees", [9, -27, 44])
def test_a_turned_film_in_padding(bare, cradled, degrees):
    def turned(picture):
        wide = np.pad(picture, 200)
        matrix = cv2.getRotationMatrix2D(np.divide(wide.shape[::-1], 2), degrees, 1)
        return cv2.warpAffine(wide, matrix, wide.shape[::-1], flags=cv2.INTER_CUBIC)

    xray, truth = turned(cradled), turned(bare)
    removal = remove_cradle(xray)
    result, film = removal.result()[:, :], turned(np.ones_like(bare))
    assert counts(removal.cradle) == (4, 3) and removal.cradle.degrees == pytest.approx(-degrees, abs=1)
    np.testing.assert_array_equal(result[film == 0], 0)
    assert errors(result, truth, cv2.erode(film, np.ones((15, 15))) > 0.99)[0] < 1.5


@pytest.mark.parametrize("factor", [0.45, 0.17])
def test_small_copies_lose_no_member(cradled, factor):
    found = detect_members(cv2.resize(cradled, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA))
    assert counts(found) == (4, 3) and not found.inverted


def test_many_members_of_8_px(bare):
    y, x = np.indices(bare.shape)
    upright, level = (x + 40) % 80 < 8, (y + 50) % 100 < 8
    removal = remove_cradle(under(bare, 0.4 * upright * (1 - 0.7 * level) + 0.3 * level))
    assert counts(removal.cradle) == (len(np.unique(x[upright])) // 8, len(np.unique(y[level])) // 8)
    assert np.abs(removal.result()[:, :] - bare)[upright | level].mean() < 0.03


def test_an_overexposed_film_is_not_inverted_and_says_so(cradled):
    removal = remove_cradle(as_bytes(cradled / np.median(cradled)))
    assert counts(removal.cradle) == (4, 3) and not removal.cradle.inverted
    assert "saturated" in removal.describe() and removal.verdict == "check"


@pytest.mark.parametrize("padding", [0, 128, 255])
def test_padding_rim_corners_and_labels_keep_their_pixels(bare, cradled, padding):
    film = np.pad(as_bytes(0.1 + 0.8 * cradled), 25, constant_values=12)
    x = int(detect_members(cradled).members[0].outline[:, 0].mean())
    film[60:80, x + 10 : x + 40] = 255
    film[:12, :12] = film[-12:, -12:] = 255
    xray = np.pad(film, [(70, 70), (0, 0)], constant_values=padding)
    removal = remove_cradle(xray)
    result, picture = removal.result()[:, :], np.pad(np.ones(bare.shape, bool), [(95, 95), (25, 25)])
    assert counts(removal.cradle) == (4, 3)
    np.testing.assert_array_equal(result[~picture], xray[~picture])
    assert (result[130:150, x + 10 : x + 40] == 255).all()
    assert np.abs(result[picture] / 255 - 0.1 - 0.8 * bare.ravel()).mean() < 0.012


def test_the_toe_of_an_underexposed_film_is_followed(bare):
    def film(picture):
        return as_bytes(0.1 + np.logaddexp(0, 25 * (picture - np.percentile(bare, 70))) / 25)

    xray, members = lay_cradle(bare, np.random.default_rng(3))
    removal = remove_cradle(film(xray))
    assert np.abs(removal.result()[:, :].astype(int) - film(bare))[members].mean() < 5
    assert "underexposed" in removal.describe()


@pytest.mark.parametrize(("offset", "kept"), [(-4, 0.8), (4, 0.8), (0, 0.6)])
def test_a_split_beside_an_edge_survives(cradled, cradle, offset, kept):
    """Where it lies on the very edge, it looks in part like a bend in that."""
    start, stop = cradle.members[1].sides()[0][:, ::-1]
    path = np.linspace(start + 0.1 * (stop - start), start + 0.6 * (stop - start), 200)
    path[:, 0] += offset + 2 * smooth_noise((2, 200), 40, 1)[0]
    line = cv2.polylines(np.zeros(cradled.shape, "u1"), [np.rint(path).astype("i4")], False, 1, 2)
    split = 0.15 * cv2.GaussianBlur(line.astype("f4"), (0, 0), 0.8)
    sound, broken = (remove_cradle(xray).result()[:, :] for xray in (cradled, cradled - split))
    assert ((sound - broken) * split).sum() > kept * (split**2).sum()


def test_the_verdict_names_what_is_wrong_and_where(cradled, cradle):
    assert remove_cradle(cradled, cradle).verdict == "good"
    first, second, *others = cradle.members
    for members, words in (
        ((first, *others), "member is missing"),
        ((first, replace(second, strength=0.5), *others), "too bright"),
        ((first, replace(second, strength=1.5), *others), "too dark"),
    ):
        findings = remove_cradle(cradled, replace(cradle, members=members)).review.findings
        place = next(finding.place for finding in findings if words in finding.reason)
        assert place[0] == pytest.approx(second.outline[:, 0].mean(), abs=15)
    assert "straight vertical edge" in remove_cradle(cradled, replace(cradle, members=())).describe()


def test_the_command_names_candidates_and_accepts_them(bare, tmp_path, capsys):
    xray = as_bytes(bare + 0.25 * painted(bare.shape, "window"))
    write_image(tmp_path / "x.tif", xray)
    words = ["decradle", str(tmp_path / "x.tif"), "--out", str(tmp_path / "out")]
    assert main(words) == 0 and "candidate 2" in capsys.readouterr().out
    record = json.loads((tmp_path / "out/x.json").read_text())
    assert (record["verdict"], record["members"], len(record["candidates"])) == ("check", [], 2)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "out/x.tif"), xray)
    assert main([*words, "--accept", "3"]) == 2 and main([*words, "--accept", "2"]) == 0
    saved = load_masks(tmp_path / "out/x.json", Image(xray))
    assert counts(saved) == (0, 1) and len(saved.candidates) == 1


def test_a_batch_leaves_a_painted_cross_and_says_so(sample, bare, tmp_path):
    cross = painted(bare.shape, "cross")
    (tmp_path / "panel").mkdir()
    write_image(tmp_path / "panel/vis.tif", as_bytes(bare**0.7 + 0.3 * cross))
    write_image(tmp_path / "panel/xray.tif", as_bytes(bare + 0.25 * cross))
    assert main(["batch", str(tmp_path / "panel"), "--out", str(tmp_path / "out")]) == 0
    with (tmp_path / "out/verdicts.csv").open(encoding="utf-8-sig") as file:
        (row,) = (row for row in csv.DictReader(file) if row["image"] == "xray without cradle")
    assert row["verdict"] == "check" and "shows in the photograph" in row["note"]
    assert not (tmp_path / "out/panel/decradled").exists()
    assert len(load_project(tmp_path / "out/panel/panel.paintreg").steps[0].cradle.candidates) == 2
    assert "may be paint" in (tmp_path / "out/panel/report.html").read_text(encoding="utf-8")


def test_a_ruler_and_the_bare_film_beside_a_shaped_panel_keep_their_pixels(cradled):
    xray = np.pad(as_bytes(0.1 + 0.8 * cradled), [(30, 130), (30, 30)], constant_values=5)
    xray[:330, :260] = 5
    xray[-80:-40, 60:-60] = 90
    removal = remove_cradle(xray)
    result = removal.result()[:, :]
    assert counts(removal.cradle) == (4, 3)
    for beside in (np.s_[:330, :260], np.s_[-128:]):
        np.testing.assert_array_equal(result[beside], xray[beside])
