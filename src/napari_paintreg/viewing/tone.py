"""Levels, a curve, local contrast, sharpening and inversion, computed for whatever window is looked at."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

import cv2
import numpy as np

from napari_paintreg.errors import UsageError
from napari_paintreg.images.channels import (
    for_opencv,
    holds_data,
    may_lack_data,
    to_grey,
    with_alpha,
    without_alpha,
)
from napari_paintreg.images.image import Image
from napari_paintreg.images.pixels import Computed, Pixels, grown
from napari_paintreg.images.pyramid import enlarged, reduced
from napari_paintreg.viewing.layers import Aligned

WHITE = 65535
OVERVIEW, SMALLEST_LEVEL = 1024, 256  # px
SURROUNDINGS = 0.03  # of the longer side: local contrast is that against a neighbourhood of this radius
EDGE = 0.1  # of the grey range: a stronger step belongs to the forms, and gets no halo
DETAIL_GAIN, FLATTENING = 3.0, 0.4  # at the full setting of local contrast
Curve = tuple[tuple[float, float], ...]
STRAIGHT: Curve = (0.0, 0.0), (1.0, 1.0)


@dataclass(frozen=True)
class Toning:
    """What is done to a picture, in this order. `black` and `white` are shares of the range that it is shown in."""

    black: float = 0.0
    white: float = 1.0
    midtones: float = 1.0
    local_contrast: float = 0.0
    sharpen: float = 0.0
    radius: float = 1.5
    curve: Curve = STRAIGHT
    invert: bool = False

    def __post_init__(self) -> None:
        if not self.black < self.white:
            raise UsageError("White must lie above black.")
        within = all(0 <= value <= 1 for point in self.curve for value in point)
        if len(self.curve) < 2 or not within or any(a[0] >= b[0] for a, b in pairwise(self.curve)):
            raise UsageError("A curve is two or more (in, out) pairs between 0 and 1, from left to right.")

    def describe(self) -> list[str]:
        """What differs from the picture as it came."""
        plain = Toning()
        said = {
            f"levels from {self.black:.1%} to {self.white:.1%}": (self.black, self.white) != (0, 1),
            f"midtones {self.midtones:.3g}": self.midtones != plain.midtones,
            f"local contrast {self.local_contrast:.0%}": self.local_contrast > 0,
            f"unsharp mask {self.sharpen:.0%} at {self.radius:.3g} px": self.sharpen > 0,
            "a curve through " + ", ".join(f"({x:.2f}, {y:.2f})" for x, y in self.curve): self.curve
            != plain.curve,
            "inverted": self.invert,
        }
        return [words for words, done in said.items() if done]


def curve_values(curve: Curve, count: int) -> np.ndarray:
    """At so many even steps from 0 to 1. It never overshoots its points."""
    steps, (x, y) = np.linspace(0, 1, count), np.transpose(curve)
    if len(curve) == 2:
        return np.interp(steps, x, y)
    from scipy.interpolate import PchipInterpolator

    return PchipInterpolator(x, y)(steps.clip(x[0], x[-1]))


def toned(image: Image, toning: Toning) -> Image:
    """A lazy 16-bit copy, with quick reduced copies. No pixel depends on the window in which it is read."""
    low, high = Aligned(image).limits
    black, span = low + toning.black * (high - low), (toning.white - toning.black) * (high - low)
    values = curve_values(toning.curve, WHITE + 1)
    table = np.rint(WHITE * (1 - values if toning.invert else values)).astype(np.uint16)

    def levelled(block: np.ndarray) -> np.ndarray:
        colours = for_opencv(without_alpha(block))
        colours = cv2.addWeighted(colours, 1 / span, colours, 0, -black / span, dtype=cv2.CV_32F).clip(0, 1)
        return colours if toning.midtones == 1 else cv2.pow(colours, 1 / toning.midtones)

    coarse = image.pyramid.index_within(OVERVIEW)
    overview = image.pyramid.overview(OVERVIEW)
    local = _local_terms(to_grey(levelled(overview)), holds_data(overview), toning.local_contrast)

    def level(index: int) -> Pixels:
        pixels, sigma = image.pyramid.level(index), toning.radius / 2**index
        alpha, margin = may_lack_data(pixels), math.ceil(4 * sigma) + 1 if toning.sharpen else 0
        gain, offset = (
            enlarged(one, 2 ** (coarse - index), pixels.shape)
            if index < coarse
            else reduced(one, 2 ** (index - coarse))
            for one in local
        )

        def read(rows: slice, columns: slice) -> np.ndarray:
            outer, inner = grown((rows, columns), margin, pixels.shape)
            block = pixels[outer]
            colours, present = levelled(block), holds_data(block) if alpha else None
            if toning.local_contrast or toning.sharpen:
                grey = to_grey(colours)
                change = gain[outer] * grey + offset[outer] if toning.local_contrast else np.zeros_like(grey)
                if toning.sharpen:
                    sharp = grey + change
                    change += toning.sharpen * (sharp - _blurred(sharp, present, sigma))
                colours = colours + (change if colours.ndim == 2 else cv2.merge([change] * 3))
            result = cv2.addWeighted(colours, WHITE, colours, 0, 0, dtype=cv2.CV_16U)[inner]
            if toning.invert or toning.curve != STRAIGHT:
                result = table.take(result)
            return result if present is None else with_alpha(result, present[inner])

        channels = without_alpha(overview[:1, :1]).size + alpha
        return Computed(pixels.shape[:2] + (channels,) * (channels > 1), np.uint16, read)

    whole, *levels = map(level, range(image.pyramid.index_within(SMALLEST_LEVEL) + 1))
    return replace(image, pixels=whole, stored_levels=tuple(levels), shown=(0, WHITE), path=None, stamp=None)


def _blurred(grey: np.ndarray, present: np.ndarray | None, sigma: float) -> np.ndarray:
    """Among the pixels that hold data."""
    if present is None or present.all():
        return cv2.GaussianBlur(grey, (0, 0), sigma)
    weights = cv2.GaussianBlur(present.astype(np.float32), (0, 0), sigma)
    return cv2.GaussianBlur(grey * present, (0, 0), sigma) / np.maximum(weights, 1e-6)


def _local_terms(grey: np.ndarray, present: np.ndarray, amount: float) -> tuple[np.ndarray, np.ndarray]:
    """The gain and offset of the change in each pixel's grey. The forms are those of a guided filter (He et al.)."""
    if not amount:
        return np.zeros_like(grey), np.zeros_like(grey)
    side, weights = 2 * max(1, round(SURROUNDINGS * max(grey.shape))) + 1, present.astype(np.float32)
    cover = np.maximum(cv2.blur(weights, (side, side)), 1e-6)

    def mean(values: np.ndarray) -> np.ndarray:
        return cv2.blur(values * weights, (side, side)) / cover

    middle = mean(grey)
    variance = np.maximum(mean(grey * grey) - middle**2, 0)
    follows = variance / (variance + EDGE**2)
    slope, base = mean(follows), mean((1 - follows) * middle)
    pull = DETAIL_GAIN + FLATTENING
    return amount * (DETAIL_GAIN - pull * slope), amount * (FLATTENING * 0.5 - pull * base)
