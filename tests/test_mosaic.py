"""Mosaics of tiles whose places and exposures are known."""

import json

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from napari_paintreg import (
    Image,
    Landmarks,
    Placement,
    align,
    join_tiles,
    load_alignment,
    load_placements,
    read_image,
    remove_cradle,
    save_mosaic,
    write_image,
)
from napari_paintreg.cli import main
from napari_paintreg.errors import FileError, UsageError
from napari_paintreg.geometry.field import Field
from napari_paintreg.geometry.transform import Transform, project, scaling
from napari_paintreg.images import tile_loader
from napari_paintreg.sample.cradle import lay_cradle
from napari_paintreg.sample.textures import smooth_noise
from napari_paintreg.sample.tiling import cut_tiles

SPOTS = np.random.default_rng(0).uniform(5, 225, (30, 2))


def cut(picture, side=230, overlap=0.15, seed=0, **options):
    picture = (picture * 60000).astype(np.uint16) if picture.dtype.kind == "f" else picture
    return map(
        list, zip(*cut_tiles(picture, side, overlap, np.random.default_rng(seed), **options), strict=True)
    )


def to_picture(mosaic, truths):
    """The best homography from the mosaic to the picture, and the mean miss that it leaves."""
    placed = np.vstack([transform.to_reference(SPOTS) for transform in mosaic.transforms.values()])
    true = np.vstack([project(truths[tile], SPOTS) for tile in mosaic.transforms])
    matrix = cv2.findHomography(placed, true)[0]
    return matrix, np.linalg.norm(project(matrix, placed) - true, axis=1).mean()


def against(mosaic, matrix, picture):
    """The mosaic over the picture, pixel by pixel; NaN near its rim."""
    pixels = mosaic.image.pixels[:, :].astype(np.float32)
    true = cv2.warpPerspective(
        picture, matrix, pixels.shape[1::-1], flags=cv2.WARP_INVERSE_MAP | cv2.INTER_CUBIC
    )
    whole = cv2.erode(pixels[..., -1], np.ones((15, 15)), borderValue=0) > 0
    return np.where(whole[..., None], pixels[..., :-1] / np.maximum(np.atleast_3d(true), 1e-3), np.nan)


@pytest.mark.parametrize(
    ("layer", "overlap", "seed"), [("infrared", 0.1, 0), ("xray", 0.2, 1), ("visible", 0.15, 2)]
)
def test_shuffled_turned_tiles_give_the_picture_back(sample, layer, overlap, seed):
    picture = getattr(sample.panel, layer)
    tiles, truths = cut(picture, 300, overlap, seed, turned=0.3)
    mosaic = join_tiles(tiles)
    matrix, error = to_picture(mosaic, truths)
    assert not mosaic.unplaced and error < 0.25 and max(seam.error_px for seam in mosaic.seams) < 0.5
    assert mosaic.image.pixels.dtype == np.uint16 and abs(abs(np.linalg.det(matrix[:2, :2])) - 1) < 0.03
    ratio = against(mosaic, matrix, picture)[..., 0]
    smooth = cv2.GaussianBlur(ratio, (15, 15), 3) / np.nanmedian(ratio)
    assert np.nanstd(smooth) < 0.03  # the tiles differ by up to 40 %
    sources = mosaic.sources[:, :]
    for axis in (0, 1):
        step, seam = (
            np.roll(smooth, 10, axis) - np.roll(smooth, -10, axis),
            sources != np.roll(sources, 1, axis),
        )
        assert np.nanmean(np.abs(step[seam])) < 0.01
    for tile, transform in mosaic.transforms.items():
        x, y = transform.to_reference([150, 150])[0].astype(int)
        assert sources[y, x] == tile + 1


def test_without_balance_the_grey_levels_stay(sample):
    tiles, _ = cut(sample.panel.infrared[:460])
    mosaic = join_tiles(tiles, balance=False)
    for tile, transform in mosaic.transforms.items():
        x, y = transform.to_reference([115, 115])[0].round().astype(int)
        assert mosaic.canvas[y - 20 : y + 21, x - 20 : x + 21, 0].mean() == pytest.approx(
            tiles[tile][95:136, 95:136].mean(), rel=0.005
        )


def test_a_lens_that_bends_every_frame_doubles_no_crack(sample):
    tiles, _ = cut(sample.panel.infrared, 300, 0.25)
    offsets = np.dstack(np.meshgrid(np.arange(300), np.arange(300))).astype(np.float32) - 149.5
    bent = 149.5 + offsets * (1 - 0.012 * (offsets**2).sum(axis=2, keepdims=True) / 150**2)
    mosaic = join_tiles([cv2.remap(tile, bent, None, cv2.INTER_CUBIC) for tile in tiles])
    assert not mosaic.unplaced and np.mean([seam.error_px for seam in mosaic.seams]) < 0.3


def test_a_reference_anchors_the_tiles_and_neighbours_carry_a_hidden_one(sample):
    tiles, truths = cut(sample.panel.infrared)
    small = cv2.resize(sample.panel.visible, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    small[:125, :125] = 0.3
    mosaic = join_tiles(tiles, small)
    for result, truth in zip(mosaic.alignments, truths, strict=True):
        true = project(np.linalg.inv(scaling(2)) @ truth, SPOTS)
        assert np.linalg.norm(result.transform.to_reference(SPOTS) - true, axis=1).mean() < 0.5
    assert mosaic.grid[0, 0] == pytest.approx(0.5, rel=0.01)
    assert np.allclose(
        project(mosaic.grid, mosaic.transforms[0].to_reference(SPOTS)),
        mosaic.alignments[0].transform.to_reference(SPOTS),
    )


def test_tiles_that_do_not_touch_meet_on_the_reference(sample):
    mosaic = join_tiles([sample.panel.infrared[:380], sample.panel.infrared[420:]], sample.visible)
    assert np.allclose(mosaic.alignments[1].transform.to_reference([[300, 100]]), [[300, 520]], atol=0.3)
    assert not mosaic.canvas[400, 100:500].any()


def test_a_tile_of_faint_texture_is_fitted_into_its_gap(sample):
    picture = sample.panel.infrared.copy()
    picture[:260, :260] = 0.5 + 0.002 * smooth_noise((260, 260), 3, 1)
    tiles, truths = cut(picture, overlap=0.25)
    mosaic = join_tiles(tiles)
    assert not mosaic.unplaced and to_picture(mosaic, truths)[1] < 0.4


def test_a_stranger_is_named_and_can_be_placed_by_hand(sample, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(tile_loader, "IN_MEMORY", 250_000)  # most tiles wait on the disk
    tiles, truths = cut(sample.panel.infrared[:460])
    tiles += [
        (30000 + 4000 * smooth_noise((230, 230), 5, 9)).astype(np.uint16),
        np.zeros((230, 230), np.uint16),
    ]
    paths = [tmp_path / f"frame {number}.tif" for number in range(len(tiles))]
    for path, tile in zip(paths, tiles, strict=True):
        write_image(path, Image(tile, ppi=200))
    words, out = ["mosaic", *map(str, paths), "--out"], tmp_path / "out"
    assert main([*words, str(out)]) == 3
    said = capsys.readouterr().out
    assert "Not placed: frame 6, frame 7." in said and "frame 7: It is blank" in said
    assert (
        load_alignment(out / "frame 6.json").verdict == "refused"
        and read_image(out / "mosaic.tif").ppi == 200
    )
    x, y = load_alignment(out / "frame 2.json").transform.to_reference([115, 115])[0].astype(int)
    assert (
        tifffile.imread(out / "mosaic.sources.tif")[y, x]
        == json.loads((out / "mosaic.json").read_text())["tiles"][2]["number"]
    )

    images, corner = (
        [read_image(path) for path in paths],
        int(np.argmax([truth[:2, 2].sum() for truth in truths])),
    )
    marks = np.array([[10, 10], [25, 200], [40, 60.0]])
    by_hand = join_tiles(images, placements={6: Placement(corner, Landmarks(marks + (185, 0), marks))})
    assert by_hand.unplaced == [7] and by_hand.alignments[6].advice == "It rests on landmarks alone."
    assert np.allclose(
        by_hand.transforms[6].to_reference(marks),
        by_hand.transforms[corner].to_reference(marks + (185, 0)),
        atol=1,
    )
    save_mosaic(by_hand, out)
    assert list(load_placements(out / "mosaic.json", images)) == [6]
    assert main([*words, str(tmp_path / "again"), "--placements", str(out / "mosaic.json")]) == 3
    assert np.array_equal(*(tifffile.imread(folder / "mosaic.tif") for folder in (out, tmp_path / "again")))
    assert main(["mosaic", str(paths[0]), str(tmp_path / "mistyped.tif"), "--out", str(out)]) == 1
    assert read_image(out / "mosaic.tif").shape == by_hand.image.shape
    with pytest.raises(FileError, match="result for other tiles"):
        save_mosaic(join_tiles(tiles[:1]), out)


def test_unlike_tiles_are_refused():
    with pytest.raises(UsageError, match="tile 3 is uint8 grey, but the other tiles are uint16 grey"):
        join_tiles([np.zeros((99, 99), kind) for kind in (np.uint16, np.uint16, np.uint8)])


def test_a_cradle_that_jumps_between_plates_is_removed_from_the_mosaic(sample):
    bare, left = sample.bare_xray.pixels / np.float32(65535), {}
    for parallax in (0, 5):
        upper, lower = (
            np.roll(lay_cradle(np.roll(bare, -shift, axis=1), np.random.default_rng(3))[0], shift, axis=1)
            for shift in (0, parallax)
        )
        mosaic = join_tiles([upper[:370], lower[250:]], balance=False)
        meeting = [mosaic.transforms[tile].to_reference([[300, y]]) for tile, y in ((0, 310), (1, 60))]
        assert np.allclose(*meeting, atol=0.5)  # the paint is joined, not the cradle
        removal = remove_cradle(mosaic.image, grain="none")
        assert removal.cradle.describe() == "4 vertical and 3 horizontal members."
        truth = align(mosaic.image, bare, method="structure").apply(bare).pixels[:, :, 0]
        lines = cv2.blur((removal.result()[:, :] - truth)[20:-20, 20:-20], (1, 41))
        left[parallax] = np.percentile(np.abs(lines - cv2.blur(lines, (15, 1))), 99.9)
    assert left[5] < 1.2 * left[0]


@given(st.floats(0.1, 8), st.floats(-500, 500), st.integers(0, 99))
def test_a_transform_on_another_grid_leads_to_the_same_places(factor, shift, seed):
    rng = np.random.default_rng(seed)
    transform = Transform(
        np.eye(3) + rng.normal(0, [0.1, 0.1, 20]) * [[1], [1], [0]],
        Field((3, -7), 60, rng.normal(0, 2, (6, 6, 2))),
    )
    grid, after = scaling(factor, (shift, 1 - shift)), scaling(2, (5, 6))
    moved = transform.regridded(grid, after).to_moving(project(np.linalg.inv(grid), SPOTS))
    assert np.allclose(moved, project(after, transform.to_moving(SPOTS)))


def test_a_flat_field_is_not_joined_by_the_cameras_own_pattern(sample):
    tiles, _ = cut(sample.panel.infrared)
    pattern = 900 * smooth_noise((230, 230), 3, 1)
    frames = [
        (tile + pattern).clip(0, 65535).astype(np.uint16)
        for tile in (np.full((230, 230), 50000), *tiles, tiles[0])
    ]
    assert join_tiles(frames).unplaced == [0]


def test_the_ppi_is_that_of_the_mosaics_own_scale_and_old_records_go(sample, tmp_path):
    first, *others = next(cut(sample.panel.infrared, 300))
    tiles = [Image(cv2.resize(first, None, fx=1.5, fy=1.5), "large", ppi=450)]
    tiles += [Image(tile, f"tile {number}", ppi=300) for number, tile in enumerate(others)]
    save_mosaic(mosaic := join_tiles(tiles), tmp_path)
    assert mosaic.image.ppi == 300 and (tmp_path / "large.json").exists()
    files = save_mosaic(join_tiles(tiles[1:]), tmp_path, replace=True)
    assert set(tmp_path.iterdir()) == set(files)
