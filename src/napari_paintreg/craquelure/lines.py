"""Every thin line in a picture, marked as a crack or not, with the features from which the brush's lesson is learnt."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from napari_paintreg.craquelure.cracks import SIGNS, WIDEST_PX, Cracks
from napari_paintreg.craquelure.odds import LOG_ODDS
from napari_paintreg.images.channels import display_range
from napari_paintreg.images.pixels import Window

FEATURES = 9
WIDTHS = (0.8, 1.6, 3.2)  # px, on the level on which the cracks were found
ECHO = 0.65  # of the strongest line close by: what is weaker is only its flank
WAYS = 8  # directions in which lines are sought
FLOOR = 0.0005  # of the grey range: a fainter line is noise


@dataclass(frozen=True, eq=False)
class Lines:
    """The pixels `at` which the lines in a window of `shape` have their middles. The arrays have a row for each."""

    shape: tuple[int, ...]
    at: tuple[np.ndarray, ...]
    marked: np.ndarray
    depth: np.ndarray
    features: np.ndarray


def lines_in(cracks: Cracks, window: Window) -> Lines:
    low, high = display_range(cracks.image.grey.overview(256))
    grey = (cracks.image.grey.level(0)[window].astype(np.float32) - low) / (high - low)
    probability, zoom = cracks.probability.level(0)[window], max(1, cracks.widest / WIDEST_PX)
    fine, middle, coarse = (cv2.GaussianBlur(grey, (0, 0), zoom * width) for width in WIDTHS)
    around = cv2.blur(grey, (int(17 * zoom) | 1,) * 2)
    darkness, ways = _line_filter(cv2.GaussianBlur(grey, (0, 0), 0.5 * zoom), SIGNS[cracks.tone], round(zoom))
    strength = np.abs(darkness)
    busy, marked = cv2.blur(strength, (int(41 * zoom) | 1,) * 2) + FLOOR, probability >= 128
    rows, columns = np.nonzero((strength > busy) | (marked & (strength > 0)))
    # A line's middle is its strongest pixel across it.
    angles = np.pi * ways[rows, columns] / WAYS
    down, right = np.rint([np.sin(angles), np.cos(angles)]).astype(int)
    padded = np.pad(strength, 1)
    flanks = np.maximum(*(padded[rows + 1 + side * down, columns + 1 + side * right] for side in (1, -1)))
    strongest = cv2.dilate(strength, np.ones((int(7 * zoom) | 1,) * 2, np.uint8))[rows, columns]
    crest = strength[rows, columns] >= np.maximum(flanks, ECHO * strongest)
    at = rows[crest], columns[crest]
    depth, sign = strength[at] + FLOOR, np.sign(darkness[at])
    slopes = np.hypot(*(cv2.Sobel(coarse, -1, *order)[at] for order in ((1, 0), (0, 1)))) * zoom
    hints = np.zeros(grey.shape, np.uint8) if cracks.hints is None else cracks.hints[window]
    shape = [
        sign * (wider - narrower)[at] / depth for narrower, wider in pairwise((fine, middle, coarse, around))
    ]
    features = [
        sign,
        np.log(depth),
        np.log(depth / busy[at]),
        *np.arcsinh(shape),  # how much of its depth is core, side and flank
        np.arcsinh(slopes / depth),
        LOG_ODDS[cv2.blur(hints, (3, 3))[at]],
        LOG_ODDS[cv2.blur(cv2.dilate(hints, None, iterations=3), (25, 25))[at]],
    ]
    return Lines(grey.shape, at, marked[at], depth, np.column_stack(features).astype(np.float32))


def _line_filter(grey: np.ndarray, signs: Sequence[int], zoom: int) -> tuple[np.ndarray, np.ndarray]:
    """How much darker than its sides a short line is at each pixel, in its best direction; and the number of that."""
    y, x = np.mgrid[-5 * zoom : 5 * zoom + 1, -5 * zoom : 5 * zoom + 1].astype(np.float32) / zoom
    best, ways = np.zeros_like(grey), np.zeros(grey.shape, np.uint8)
    for way in range(WAYS):
        cos, sin = math.cos(math.pi * way / WAYS), math.sin(math.pi * way / WAYS)
        across, along = (x * cos + y * sin) / 1.3, (y * cos - x * sin) / 3.5
        bell = np.exp(-(across**2 + along**2) / 2)
        kernel = (across**2 - np.average(across**2, weights=bell)) * bell
        depth = cv2.filter2D(grey, -1, kernel / kernel.clip(0).sum())
        deeper = (np.abs(depth) if len(signs) > 1 else signs[0] * depth) > np.abs(best)
        np.copyto(ways, way, where=deeper)
        np.copyto(best, depth, where=deeper)
    return best, ways
