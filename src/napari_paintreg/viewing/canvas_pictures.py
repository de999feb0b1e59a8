"""Pictures of a canvas: maps of its threads, a counted line, and two canvases' stripes."""

from collections.abc import Sequence

import cv2
import numpy as np

from napari_paintreg.canvas.checking import LineCount
from napari_paintreg.canvas.counts import FAMILIES, Counts
from napari_paintreg.canvas.matching import WeaveMatch
from napari_paintreg.images.image import Image
from napari_paintreg.viewing.comparison import lettering
from napari_paintreg.viewing.layers import Aligned, Grid

BLANK, TICK = 60, (255, 212, 0)
MAPS = {
    f"{kind} of the {name} threads": (index, family)
    for index, kind in enumerate(("Density", "Angle"))
    for family, name in enumerate(FAMILIES)
}
_STOPS = np.array([(33, 70, 170), (120, 175, 225), (247, 247, 240), (240, 150, 100), (170, 20, 40)])


def _coloured(values: np.ndarray, low: float, high: float) -> np.ndarray:
    steps = np.linspace(low, high, len(_STOPS))
    colours = np.stack([np.interp(values, steps, channel) for channel in _STOPS.T], axis=-1)
    return np.nan_to_num(colours, nan=BLANK).astype(np.uint8)


def _with_key(maps: np.ndarray, unit: str, side: int) -> np.ndarray:
    """Blue to red about the median, over a key; dark grey where there is no value."""
    known = maps[np.isfinite(maps)] if np.isfinite(maps).any() else np.zeros(1)
    middle = float(np.median(known))
    reach = max(float(np.percentile(abs(known - middle), 98)), 1 if unit == "°" else 0.02 * middle, 1e-6)
    zoom = side / max(maps.shape[0], maps.shape[1])
    size = max(1, round(maps.shape[1] * zoom)), max(1, round(maps.shape[0] * zoom))
    body = cv2.resize(_coloured(maps, middle - reach, middle + reach), size, interpolation=cv2.INTER_NEAREST)
    width, text = max(size[0], side // 2), max(11, side // 36)
    picture = np.full((size[1] + 3 * text, width, 3), 255, np.uint8)
    picture[: size[1], : size[0]] = body
    picture[size[1] + text // 2 : size[1] + text + text // 4] = _coloured(np.linspace(0, 1, width), 0, 1)
    for value, right in ((middle - reach, 0), (middle + reach, 1)):
        ink = 255 - lettering(f"{value:.3g}{unit}", text)[:, :width, None]
        picture[-len(ink) :, right * (width - ink.shape[1]) :][:, : ink.shape[1]] = ink
    return picture


def thread_map(counts: Counts, title: str, side: int = 900) -> np.ndarray:
    """One of the `MAPS`, as RGB."""
    kind, family = MAPS[title]
    return _with_key(counts.maps[kind][..., family], "°" if kind else f" /{counts.unit}", side)


def side_by_side(pictures: Sequence[np.ndarray]) -> np.ndarray:
    return np.hstack([np.pad(one, ((8, 8), (8, 8), (0, 0)), constant_values=255) for one in pictures])


def match_picture(match: WeaveMatch, side: int = 900) -> np.ndarray:
    """The first canvas above the second, on one scale of colours."""
    lefts = max(0, -match.offset), max(0, match.offset)
    width = max(left + one.shape[1] for left, one in zip(lefts, match.stripes, strict=True))
    placed = [
        np.pad(one, ((0, 1), (left, width - left - one.shape[1])), constant_values=np.nan)
        for left, one in zip(lefts, match.stripes, strict=True)
    ]
    return _with_key(np.vstack(placed)[:-1], " /cm", side)


def ticked(image: Image, line: LineCount, side: int = 900) -> np.ndarray:
    """The picture around a counted line, with its ticks."""
    reach = 4 * np.linalg.norm(line.along)
    corner, size = line.ends.min(axis=0) - reach, np.ptp(line.ends, axis=0) + 2 * reach
    pixel = size.max() / side
    picture = Aligned(image).seen(
        Grid((int(size[1] / pixel), int(size[0] / pixel)), pixel, tuple(corner.tolist()))
    )
    lines = [np.rint(16 * ((one + 0.5 - corner) / pixel - 0.5)).astype(np.int32) for one in line.lines]
    return cv2.polylines(picture, lines, False, TICK, 1, cv2.LINE_AA, 4)
