"""What colour and an aligned photograph say: whether this is an X-ray at all, and which edges are painted."""

import math

import cv2
import numpy as np

from napari_paintreg.cradle.detection.bars import Bar, View
from napari_paintreg.cradle.detection.overview import Overview
from napari_paintreg.geometry.transform import Transform
from napari_paintreg.images.channels import (
    display_range,
    for_opencv,
    holds_data,
    is_colour,
    shown_range,
    without_alpha,
)
from napari_paintreg.images.image import Image
from napari_paintreg.images.pixels import load

TINT = 0.011  # of white: the hue of a tinted film strays no further from what its grey level gives
COARSE = 16  # px of the overview between the places that are carried to the photograph exactly
NEAR, FAR = 3, 10  # px of the overview: the two sides of an edge are compared between these
PAINTED = 3.0  # times the usual step beside it: an edge that is this plain in the photograph is painted
FAINTEST = 0.015  # of the photograph's range


def has_colours(image: Image) -> bool:
    """Whether it has hues of its own. Those of a tinted scan follow from its grey level, or change only slowly."""
    if not is_colour(image.pixels):
        return False
    block = image.pyramid.overview(400)
    colours, known = for_opencv(without_alpha(block)).astype(np.float32), holds_data(block)
    low, high = display_range(block)
    grey = colours.mean(axis=2)
    levels = ((grey - low) / (high - low) * 32).clip(0, 31).astype(int)
    known &= (levels > 0) & (levels < 31)
    if known.sum() < 100:
        return False
    hues = colours - grey[..., None]
    for channel in np.moveaxis(hues, 2, 0):
        usual = np.bincount(levels[known], channel[known], 32) / np.maximum(
            np.bincount(levels[known], None, 32), 1
        )
        channel -= usual[levels]
    hues *= known[..., None]
    hues -= cv2.blur(hues, (max(grey.shape) // 4 | 1,) * 2)
    return bool(np.percentile(np.abs(hues).max(axis=2)[known], 75) > TINT * shown_range(block)[1])


def on_overview(photograph: Image, transform: Transform | None, overview: Overview) -> np.ndarray:
    """(rows, columns, channels) from 0 to 1, and NaN where it shows nothing.

    Without `transform` the photograph lies as the X-ray does.
    """
    rows, columns = (-(-side // COARSE) + 2 for side in overview.picture.shape)
    knots = (np.dstack(np.meshgrid(np.arange(columns), np.arange(rows))) - 0.5) * COARSE - 0.5
    places = overview.to_xray(knots.reshape(-1, 2))
    places = (transform.to_reference(places) if transform else places).reshape(rows, columns, 2)
    pixel = np.nanmedian(np.linalg.norm(np.diff(places, axis=0), axis=2)) / COARSE
    index = max(math.floor(math.log2(max(pixel, 1))), photograph.pyramid.index_within(8000))
    block = load(photograph.pyramid.level(index))
    dense = cv2.resize(((places + 0.5) / 2**index - 0.5).astype(np.float32), None, fx=COARSE, fy=COARSE)
    dense = dense[COARSE:, COARSE:][: overview.picture.shape[0], : overview.picture.shape[1]]
    low, high = display_range(photograph.pyramid.overview(256))
    seen = cv2.remap(
        for_opencv(without_alpha(block)), dense, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
    known = cv2.remap(holds_data(block).view(np.uint8), dense, None, cv2.INTER_NEAREST) > 0
    return np.where(known[..., None], (np.atleast_3d(seen).astype(np.float32) - low) / (high - low), np.nan)


def painted_stretches(bar: Bar, view: View, photograph: np.ndarray) -> np.ndarray:
    """(2, stretches) for the bar's two edges: 1 where the photograph has that edge too, 0 where not, else NaN."""
    count, length = len(view.votes.middles), view.votes.length
    found = np.full((2, count), np.nan)
    offsets = np.arange(-6 * FAR, 6 * FAR + 1)
    kernel = (np.sign(offsets) * (np.abs(offsets) >= NEAR))[np.abs(offsets) <= FAR]
    for side, edge in enumerate((bar.rise, bar.fall)):
        if edge is None:
            continue
        along = np.arange(length)[:, None]
        columns = np.rint(edge.place + edge.slope * (along - length / 2) + offsets).astype(int)
        strip = photograph[along, columns.clip(0, photograph.shape[1] - 1)]
        means = np.atleast_3d(cv2.resize(strip, (len(offsets), count), interpolation=cv2.INTER_AREA))
        steps = np.atleast_3d(cv2.filter2D(np.nan_to_num(means), -1, kernel[None] / kernel.clip(0).sum()))
        sizes = np.abs(steps).max(axis=2)
        there = sizes[:, np.abs(offsets) <= NEAR].max(axis=1)
        usual = np.median(sizes[:, np.abs(offsets) > FAR], axis=1)
        known = np.isfinite(means[:, np.abs(offsets) <= FAR + NEAR]).all(axis=(1, 2))
        found[side, known] = (there > PAINTED * usual + FAINTEST)[known]
    return found
