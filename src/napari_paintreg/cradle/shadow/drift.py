"""How a member's shadow changes along its length: wood tapers, and the beam meets it at changing angles.

What the mean profile leaves of an edge is a step and a line. Both are measured all across the strip. Away
from the edges they are paint, so each scale along the member is kept only as far as it is stronger at the
edge than there.
"""

import cv2
import numpy as np
from scipy import ndimage

from napari_paintreg.cradle.shadow.strips import Strip

SCALES = (2.5, 0.6, 0.15)  # widths along the member
CHANCE = 4.0  # times the power found where there is no edge: only the excess is the member's
LINE_CHANCE = 2.0  # the same for lines, which each member judges alone


class Drift:
    def __init__(self, strip: Strip, left_over: np.ndarray) -> None:
        self._strip, self._left_over = strip, left_over.astype(np.float32)
        self._zone = strip.frame.zone / strip.frame.pixel
        offsets = np.arange(-int(0.7 * self._zone), int(0.7 * self._zone) + 1)
        kernel = np.sign(offsets) * (np.abs(offsets) > 0.15 * self._zone)
        steps = cv2.filter2D(self._left_over, -1, kernel[None] / kernel.clip(0).sum())
        weights = cv2.erode(
            (strip.trust * strip.free).astype(np.float32), np.ones((1, len(offsets)), np.uint8)
        )
        columns = np.searchsorted(strip.v, [0, strip.frame.width])
        bands, excess = _bands(strip, steps, weights, 0.5)
        self._steps, self._excess = bands[:, :, columns] * (1, -1), excess[:, columns]

    @property
    def excess(self) -> np.ndarray:
        """(scales, edges in view): the power of each edge's step over that of paint."""
        return self._excess[:, list(self._strip.seen)]

    def table(self, cover: np.ndarray, usual_excess: np.ndarray) -> np.ndarray:
        """The change over the strip. One edge that runs along a brush stroke is outvoted by `usual_excess`."""
        strip, frame = self._strip, self._strip.frame
        excess = np.minimum(self._excess * usual_excess[:, None], 2 * usual_excess[:, None] ** 2) ** 0.5
        gains = (1 - CHANCE / (excess + 1e-9)).clip(0)
        found = (self._steps * gains[:, None]).sum(axis=0) * strip.seen
        if not all(strip.seen):
            found[:] = found.sum(axis=1, keepdims=True)
        share = (strip.v / frame.width).clip(0, 1)
        thickness = ((found[:, :1] * (1 - share) + found[:, 1:] * share) * cover).astype(np.float32)
        return thickness + self.lines(strip, self._left_over - thickness)

    @staticmethod
    def lines(strip: Strip, left_over: np.ndarray, breadth: float = 1.0) -> np.ndarray:
        """The lines alone, over the strip; `breadth` times as broad as an edge leaves."""
        frame, zone, rest = strip.frame, strip.frame.zone / strip.frame.pixel, left_over.astype(np.float32)
        lines = rest - cv2.GaussianBlur(rest, (0, 0), breadth * zone / 3, sigmaY=0.01)
        bands, excess = _bands(
            strip, lines, (strip.trust * strip.free).astype(np.float32), zone / 10, by_side=True
        )
        away = np.min([np.abs(strip.v - side * frame.width) for side in np.flatnonzero(strip.seen)], axis=0)
        gains = (1 - LINE_CHANCE / (excess + 1e-9)).clip(0) * (2 - 3 * away / frame.zone / breadth**0.5).clip(
            0, 1
        )
        return (bands * gains[:, None].astype(np.float32)).sum(axis=0)


def _bands(
    strip: Strip, values: np.ndarray, weights: np.ndarray, pooled: float, by_side: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Each column split into SCALES along the member, and its power at each over the usual column's."""
    bands, excess = (
        np.zeros((len(SCALES), *values.shape), np.float32),
        np.zeros((len(SCALES), values.shape[1])),
    )
    totals, inside = weights.sum(axis=0), (strip.v > 0) & (strip.v < strip.frame.width) | (not by_side)
    for index, scale in enumerate(SCALES if totals.any() else ()):
        length = int(2 * scale * min(strip.frame.width, np.ptp(strip.u) / 6) / strip.stretch) | 1
        rest = weights * (values - bands.sum(axis=0))
        total, weight = (cv2.blur(cv2.blur(array, (1, length)), (1, length)) for array in (rest, weights))
        bands[index] = total / (weight + 0.1 * totals / len(weights) + 1e-9)
        power = ndimage.gaussian_filter1d((weights * bands[index] ** 2).sum(axis=0) / (totals + 1e-9), pooled)
        for part in (inside, ~inside):  # the member's grain makes lines of its own, but not beside it
            usual = power[part & (totals > 0)] if (part & (totals > 0)).sum() > 20 else power[totals > 0]
            excess[index, part] = power[part] / (np.median(usual) + 1e-14)
    return bands, excess
