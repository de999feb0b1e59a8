"""Cradle removal on the sample, whose X-ray is also known without its cradle. Errors are in % of white."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
import tifffile

from napari_paintreg import (
    Cradle,
    Image,
    Member,
    detect_members,
    load_masks,
    remove_cradle,
    save_masks,
    save_removal,
    write_image,
)
from napari_paintreg.cli import main
from napari_paintreg.cradle.marks import Mark, is_member
from napari_paintreg.cradle.members import Direction
from napari_paintreg.errors import Cancelled, FileError, UsageError
from napari_paintreg.images.paint import Paint
from napari_paintreg.sample.cradle import SATURATION, lay_cradle
from napari_paintreg.sample.textures import wood_grain


def under(xray, wood):
    return (
        SATURATION - (SATURATION - xray) * np.exp(-cv2.GaussianBlur(wood.astype("f4"), (0, 0), 1.2))
    ).astype("f4")


def errors(result, truth, where):
    """The shadow and the grain that are left."""
    error = 100 * (np.asarray(result, "f4") - truth)
    coarse = cv2.GaussianBlur(error, (0, 0), 12)
    return tuple(np.sqrt(np.mean(part[where] ** 2)) for part in (coarse, error - coarse))


def with_candidates(xray, **options):
    """Bars without grain or slots are only candidates: remove them all the same."""
    return remove_cradle(xray, detect_members(xray).accepted(), **options)


def counts(cradle):
    return tuple(cradle.count(way) for way in Direction)


def box(left, right, top, bottom):
    return np.array([[left, top], [left, bottom], [right, bottom], [right, top]], float)


@pytest.mark.parametrize("degrees", [0, -2.5, 4.8])
@pytest.mark.parametrize("inverted", [False, True])
def test_members_are_found_and_removed_at_any_tilt_and_polarity(bare, degrees, inverted):
    xray, members = lay_cradle(bare, np.random.default_rng(1), (3, 4), degrees)
    xray, truth = (1 - xray, 1 - bare) if inverted else (xray, bare)
    removal = remove_cradle(xray)
    assert (
        removal.cradle.inverted == inverted
        and detect_members(xray, inverted=not inverted).inverted != inverted
    )
    found, result = is_member(removal.mask()[:, :]), removal.result()[:, :]
    assert counts(removal.cradle) == (3, 4) and (found & members).sum() / (found | members).sum() > 0.97
    shadow, grain = errors(result, truth, members)
    assert shadow < 1.5 and grain < 1.8
    far = cv2.distanceTransform((~members).astype("u1"), cv2.DIST_L2, 3) > 20
    np.testing.assert_array_equal(result[far], xray[far])


@pytest.mark.parametrize(("width", "size"), [(30, 1), (2000, 9)])
def test_narrow_and_wide_members(bare, width, size):
    truth = cv2.resize(bare, None, fx=size, fy=min(size, 6), interpolation=cv2.INTER_CUBIC)
    members = np.zeros(truth.shape, bool)
    members[:, 330 * size : 330 * size + width] = True
    removal = with_candidates(under(truth, 0.4 * members))
    assert counts(removal.cradle) == (1, 0) and errors(removal.result(), truth, members)[0] < 3.5


def test_a_t_profile_and_a_member_on_the_border(bare):
    wood = np.zeros(bare.shape)
    wood[:, :70], wood[:, 330:490], wood[:, 370:450] = 0.3, 0.25, 0.5
    removal = with_candidates(under(bare, wood))
    assert counts(removal.cradle) == (2, 0)
    assert max(errors(removal.result(), bare, wood == depth)[0] for depth in (0.3, 0.25, 0.5)) < 3.5


def test_a_stretcher_is_removed_and_the_bare_film_around_it_is_left(bare):
    wood = np.pad(np.zeros(np.subtract(bare.shape, 140)), 70, constant_values=0.35)
    xray = np.pad(under(bare, wood), 40, constant_values=0.01)
    removal = with_candidates(xray)
    result = removal.result()[:, :]
    assert counts(removal.cradle) == (2, 2)
    assert errors(result[50:-50, 50:-50], bare[10:-10, 10:-10], wood[10:-10, 10:-10] > 0)[0] < 2.5
    np.testing.assert_array_equal(result[:30], xray[:30])


def test_no_cradle_is_a_valid_answer(bare):
    horizon = bare + 0.25 * (np.arange(len(bare)) > 300)[:, None].astype("f4")
    for xray in (bare, horizon, np.pad(bare, 60), np.zeros((200, 200), "u1"), np.ones((3, 3))):
        removal = remove_cradle(xray)
        assert removal.cradle.describe() == "No cradle was found."
        np.testing.assert_array_equal(removal.result(), xray)


def test_given_counts_take_the_likeliest(cradled):
    assert counts(detect_members(cradled, vertical=2, horizontal=0)) == (2, 0)


@pytest.mark.parametrize("method", ["fibre", "bayes", "both"])
def test_each_grain_method_lowers_the_grain_left(bare, method):
    uncracked = cv2.medianBlur(cv2.medianBlur(bare, 5), 5)
    xray, members = lay_cradle(uncracked, np.random.default_rng(0), (2, 2))
    before, after = (
        errors(remove_cradle(xray, grain=one).result(), uncracked, members)[1] for one in ("none", method)
    )
    assert after < 0.8 * before


@pytest.mark.parametrize("method", ["fibre", "both"])
def test_damage_and_the_panels_own_grain_survive_under_a_member(sample, bare, method):
    """Each is what it adds to the X-ray; the result must hold most of that, under the members."""
    rng = np.random.default_rng(2)
    members = lay_cradle(bare, np.random.default_rng(5))[1]
    middle = int(np.flatnonzero(members[5] & ~members[5].all())[30])
    split, join, losses = np.zeros((3, *bare.shape), "f4")
    split[:, middle : middle + 3], join[:, middle + 342 : middle + 346] = -0.16, 0.16
    for x, y in rng.integers(30, 640, (40, 2)).tolist():
        cv2.circle(losses, (x, y), 7, -0.1, -1)
    cracks = -0.08 * np.rot90(cv2.resize(sample.panel.cracks.astype("f4"), bare.shape)).copy()
    features = {
        "split": split,
        "join": join,
        "losses": losses,
        "cracks": cracks,
        "grain": 0.015 * wood_grain(bare.shape, 6, rng),
    }
    assert all(np.abs(feature[members]).sum() > 0.3 * np.abs(feature).sum() for feature in features.values())
    xray = lay_cradle(bare + sum(features.values()), np.random.default_rng(5))[0]
    result = remove_cradle(xray, grain=method).result()[:, :]
    terms = np.column_stack([*(feature[members] for feature in features.values()), np.ones(members.sum())])
    kept = dict(zip(features, np.linalg.lstsq(terms, (result - bare)[members])[0], strict=False))
    assert min(kept["split"], kept["join"], kept["losses"], kept["cracks"]) > 0.8 and kept["grain"] > 0.65, (
        kept
    )


def test_a_roughly_drawn_member_with_ends(bare):
    wood = np.zeros(bare.shape)
    wood[150:700, 380:500] = 0.4
    drawn = Cradle((Member.drawn(box(376, 503, 149.5, 699.5) + [[3, 0], [0, 0], [-5, 0], [0, 0]]),))
    xray = under(bare, wood)
    result = remove_cradle(xray, drawn).result()[:, :]
    assert max(errors(result, bare, wood > 0)) < 1.3
    np.testing.assert_array_equal(result[:147], xray[:147])


def test_removal_follows_the_brush(bare):
    wood, marks = np.zeros(bare.shape, "f4"), np.zeros(bare.shape, "u1")
    wood[:, 380:500] = 0.4
    for picture, button, notch, nail in (
        (wood, 0.6, 0, 2),
        (marks, Mark.VERTICAL, Mark.ERASED, Mark.PROTECTED),
    ):
        cv2.circle(picture, (120, 130), 45, float(button), -1)
        cv2.circle(picture, (380, 700), 40, float(notch), -1)
        cv2.circle(picture, (495, 100), 14, float(nail), -1)
    paint = Paint().painted(np.s_[0 : len(bare), 0 : bare.shape[1]], marks)
    xray = under(bare, wood)
    result = remove_cradle(xray, Cradle((Member.drawn(box(379.5, 499.5, -1, 999)),), paint)).result()[:, :]
    np.testing.assert_array_equal(result[marks >= Mark.PROTECTED], xray[marks >= Mark.PROTECTED])
    for depth in (0.4, 0.6):
        assert abs(np.median((result - bare)[wood == np.float32(depth)])) < 0.015


def test_strengths_scale_a_member_or_one_segment(cradled, cradle):
    full = remove_cradle(cradled, cradle, grain="none")
    first = cradle.members[0]
    x = int(first.outline[:, 0].mean())
    changed = replace(cradle, members=(replace(first, strength=0.5, segments={20: 0}), *cradle.members[1:]))
    removed = remove_cradle(cradled, changed, grain="none").removed()
    assert removed[20, x] == 0 and removed[-20, x] / full.removed()[-20, x] == pytest.approx(0.47, abs=0.07)
    assert removed[20, x + 170] == full.removed()[20, x + 170]


@pytest.mark.parametrize(
    "outline",
    [
        box(-300, -200, 0, 800),
        box(600, 900, -50, 2000),
        box(100, 112, 100, 113),
        box(-5, 700, -5, 900),
        box(50, 150, 845, 999),
    ],
)
def test_odd_outlines_do_no_harm(cradled, cradle, outline):
    result = remove_cradle(
        cradled, replace(cradle, members=(*cradle.members, Member.drawn(outline)))
    ).result()[:, :]
    assert np.isfinite(result).all()


def test_a_sliver_is_no_member():
    with pytest.raises(UsageError, match="two vertical sides"):
        Member.drawn(box(5, 7, 0, 500))


def test_missing_data_stays_missing(cradled):
    xray = cradled.copy()
    xray[300:340, 60:140] = np.nan
    np.testing.assert_array_equal(np.isnan(remove_cradle(xray).result()), np.isnan(xray))


def test_progress_can_cancel(cradled, cradle):
    def cancel(share, stage):
        if stage == "Learning the grain":
            raise Cancelled

    with pytest.raises(Cancelled):
        remove_cradle(cradled, cradle, grain="bayes", progress=cancel)


def test_the_command_writes_parts_that_add_up_at_full_depth(sample, tmp_path):
    original = sample.xray.image.pixels
    write_image(
        tmp_path / "x.tif", Image(np.dstack([original] * 3 + [np.full_like(original, 65535)]), ppi=500)
    )
    assert main(["decradle", str(tmp_path / "x.tif"), "--out", str(tmp_path / "out")]) == 0
    result, removed, mask = (
        tifffile.imread(tmp_path / f"out/x{ending}.tif") for ending in ("", ".removed", ".mask")
    )
    assert (result.dtype, removed.dtype, set(np.unique(mask))) == (np.uint16, np.float32, {0, 1, 2, 3})
    np.testing.assert_array_equal(result + removed, original)
    with tifffile.TiffFile(tmp_path / "out/x.tif") as file:
        assert "Processed" in file.pages.first.description and file.pages.first.resolution == (500, 500)
    record = json.loads((tmp_path / "out/x.json").read_text())
    assert [member["direction"] for member in record["members"]] == ["vertical"] * 4 + ["horizontal"] * 3


def test_masks_of_format_1_still_open_and_fit_one_size_only(request, tmp_path):
    xray, saved = Image(np.zeros((300, 400), "u1"), "plate"), request.path.parent / "records/cradle-1.json"
    save_masks(load_masks(saved, xray), xray, tmp_path / "again.json")
    for cradle in (load_masks(saved, xray), load_masks(tmp_path / "again.json", xray)):
        (member,) = cradle.members
        assert (member.direction, member.strength, member.segments, cradle.inverted) == (
            "vertical",
            0.9,
            {200: 1.1},
            True,
        )
        np.testing.assert_array_equal(member.outline, box(100, 160, 0, 299))
        assert cradle.paint.at(np.array([[299, 300]]), np.array([[20]])).tolist() == [
            [Mark.NONE, Mark.PROTECTED]
        ]
    with pytest.raises(FileError, match="400 x 300"):
        load_masks(saved, Image(np.zeros((30, 40))))


def test_a_narrow_plain_member_is_not_taken_for_a_t_profile(bare):
    wood = np.zeros(bare.shape)
    wood[:, 100:138], wood[200:240] = 0.5, 0.5
    bars = with_candidates(under(cv2.GaussianBlur(bare, (0, 0), 9), wood), grain="none").shadow.bars
    assert [bar.cover.max() for bar in bars] == pytest.approx([1, 1], abs=0.01)


def test_a_cancelled_export_leaves_the_earlier_files_together(cradled, cradle, tmp_path):
    def cancel(share, stage):
        if "mask" in stage:
            raise Cancelled

    before = {path: path.read_bytes() for path in save_removal(remove_cradle(cradled, cradle), tmp_path)}
    with pytest.raises(Cancelled):
        save_removal(remove_cradle(cradled, cradle, grain="none"), tmp_path, progress=cancel)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
