"""Mosaics of films that have rims, rounded corners and lead labels."""

import json

import cv2
import numpy as np
import pytest

from napari_paintreg import (
    Entry,
    Project,
    UsableArea,
    find_usable_area,
    join_tiles,
    load_areas,
    load_project,
    save_mosaic,
    save_project,
)
from napari_paintreg.images.image import Image

RIM = 14
WINDOWS = np.s_[:460, :], np.s_[330:, :]


@pytest.fixture(scope="module")
def truth(sample):
    return np.rint(30 + sample.bare_xray.pixels * (170 / 65535)).astype("u1")


def films(truth, level, gains=(1, 1)):
    rng = np.random.default_rng(0)
    padded = (
        np.pad(truth[window] * gain, RIM, constant_values=level)
        for window, gain in zip(WINDOWS, gains, strict=True)
    )
    return [(film + rng.normal(0, 1, film.shape)).clip(0, 255).round().astype("u1") for film in padded]


def misses(mosaic, truth):
    left, top = np.rint(mosaic.transforms[0].to_reference(np.array([[RIM, RIM]]))[0]).astype(int)
    joined = mosaic.canvas[top : top + truth.shape[0], left : left + truth.shape[1]][..., 0]
    return np.abs(cv2.blur(joined.astype("f4") - truth, (5, 5)))[8:-8, 8:-8]


@pytest.mark.parametrize("level", [0, 255])
def test_rims_corners_and_labels_stay_out(truth, level):
    tiles = films(truth, level)
    cv2.putText(tiles[0], "L3", (300, 385), cv2.FONT_HERSHEY_SIMPLEX, 1.2, 255, 6)
    area = find_usable_area(Image(tiles[0]))
    np.testing.assert_allclose(area.outline.min(axis=0), RIM, atol=1)
    assert area.labels and misses(join_tiles(tiles), truth).max() < 6


def test_balancing_keeps_the_level_and_the_highlights(truth):
    bright = truth.astype("f4")
    bright[600:640, 300:360] = np.linspace(235, 300, 60)
    mosaic = join_tiles(films(bright, 0, (1.2, 0.8)))
    joined = mosaic.canvas[RIM + 10 : -RIM - 10, RIM + 10 : -RIM - 10][..., 0]
    assert joined.mean() == pytest.approx(truth.mean(), rel=0.04)
    assert np.diff(joined[600:620, 295:345].mean(axis=0)[::7]).min() > 0


def test_what_only_one_tile_shows_is_never_dropped(truth):
    dark = truth.copy()
    dark[:80] = 3
    assert misses(join_tiles(films(dark, 0), balance=False), dark).max() < 6


def test_an_area_given_by_hand_is_used_and_saved(truth, tmp_path):
    tiles = films(truth, 0)
    tiles[0][360:390, 200:330] = 60
    label = np.array([[195, 355], [335, 355], [335, 395], [195, 395]])
    area = UsableArea(find_usable_area(Image(tiles[0])).outline, (label,))
    mosaic = join_tiles(tiles, areas={0: area})
    assert misses(mosaic, truth).max() < 6
    record = save_mosaic(mosaic, tmp_path)[2]
    np.testing.assert_array_equal(load_areas(record, mosaic.tiles)[0].labels[0], label)
    save_project(Project((Entry(mosaic.image, mosaic=mosaic),)), tmp_path / "a.paintreg")
    assert json.loads((tmp_path / "a.paintreg").read_text())["format"] == 4
    again = load_project(tmp_path / "a.paintreg")["mosaic"].mosaic
    np.testing.assert_array_equal(again.canvas[:, :], mosaic.canvas[:, :])
    assert again.corrected == {0}
