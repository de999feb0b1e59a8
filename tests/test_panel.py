"""The simulated panel shows what its masks say it holds."""

import dataclasses

import cv2
import numpy as np
import pytest

from napari_paintreg.sample.cracks import grow_cracks
from napari_paintreg.sample.panel import Panel, paint_panel
from napari_paintreg.sample.textures import smooth_noise, wood_grain

SHAPE = (600, 480)


@pytest.fixture(scope="module")
def panel() -> Panel:
    return paint_panel(SHAPE, rng=1)


def contrast(image: np.ndarray, mask: np.ndarray, window: int) -> float:
    """Median brightness under the mask, as a fraction above that of its unmasked surroundings."""
    grey = image.mean(axis=2) if image.ndim == 3 else image
    outside = (~mask).astype(np.float32)
    around = cv2.blur(grey * outside, (window, window)) / (cv2.blur(outside, (window, window)) + 1e-6)
    return float(np.median(grey[mask] / (around[mask] + 1e-6))) - 1


def test_the_seed_decides_every_pixel(panel: Panel) -> None:
    again, other = paint_panel(SHAPE, rng=np.random.default_rng(1)), paint_panel(SHAPE, rng=2)
    for field in dataclasses.fields(Panel):
        assert np.array_equal(getattr(panel, field.name), getattr(again, field.name))
        assert not np.array_equal(getattr(panel, field.name), getattr(other, field.name))


@pytest.mark.parametrize("shape", [(300, 300), (301, 1103), (1103, 301)])
def test_every_image_is_on_one_grid(shape: tuple[int, int]) -> None:
    panel = paint_panel(shape)
    assert panel.visible.shape == panel.ultraviolet.shape == (*shape, 3)
    assert panel.infrared.shape == panel.xray.shape == shape
    for image in (panel.visible, panel.infrared, panel.ultraviolet, panel.xray):
        assert image.dtype == np.float32
        assert 0 <= image.min() < image.max() <= 1
    for mask in (panel.cracks, panel.losses, panel.split, panel.underdrawing):
        assert (mask.shape, mask.dtype) == (shape, bool)
    assert 0.09 < panel.xray.min() < panel.xray.max() <= 0.75
    assert panel.split.any(axis=1).all()


def test_a_tiny_panel_is_refused() -> None:
    with pytest.raises(ValueError, match="at least 64 px"):
        paint_panel((20, 400))


@pytest.mark.parametrize("modality", ["visible", "infrared", "ultraviolet", "xray"])
def test_cracks_are_darker_than_their_surroundings(panel: Panel, modality: str) -> None:
    assert contrast(getattr(panel, modality), panel.cracks, 7) < -0.08


def test_underdrawing_shows_in_infrared_only(panel: Panel) -> None:
    assert contrast(panel.infrared, panel.underdrawing, 7) < -0.15
    assert abs(contrast(panel.visible, panel.underdrawing, 7)) < 0.04


def test_retouchings_are_dark_in_ultraviolet_only(panel: Panel) -> None:
    assert contrast(panel.ultraviolet, panel.losses, 41) < -0.5
    assert abs(contrast(panel.visible, panel.losses, 41)) < 0.08


def test_cracks_form_one_network_of_uneven_upright_cells() -> None:
    cracked = (grow_cracks((600, 600), 32, 0) > 0.2).astype(np.uint8)
    pieces = cv2.connectedComponentsWithStats(cracked)[2][1:]
    assert pieces[:, cv2.CC_STAT_AREA].max() > 0.9 * cracked.sum()
    cells = cv2.connectedComponentsWithStats(1 - cracked, connectivity=4)[2][1:]
    cells = cells[cells[:, cv2.CC_STAT_AREA] > 20]
    small, middle, large = np.sqrt(np.percentile(cells[:, cv2.CC_STAT_AREA], [10, 50, 90]))
    assert 20 < middle < 40
    assert large > 1.8 * small
    assert np.median(cells[:, cv2.CC_STAT_HEIGHT] / cells[:, cv2.CC_STAT_WIDTH]) > 1.1


def test_textures_have_unit_variance_and_grain_runs_down_the_rows() -> None:
    rng = np.random.default_rng(0)
    grain = wood_grain((200, 300), 9, rng)
    for texture in (grain, smooth_noise((200, 300), 7.5, rng), smooth_noise((200, 300), (900, 2), rng)):
        assert (texture.shape, texture.dtype) == ((200, 300), np.float32)
        assert texture.std() == pytest.approx(1, abs=1e-3)
    assert np.diff(grain, axis=1).std() > 5 * np.diff(grain, axis=0).std()
