"""The pictures that the Cracks panel lays over the painting."""

import cv2
import numpy as np

from napari_paintreg.craquelure.cracks import Cracks
from napari_paintreg.craquelure.pattern import Pattern
from napari_paintreg.geometry.warp import Warped
from napari_paintreg.images.compressed_array import compressed
from napari_paintreg.images.pixels import Computed, Pixels
from napari_paintreg.images.pyramid import Pyramid
from napari_paintreg.progress import Progress, part
from napari_paintreg.registration.result import Alignment
from napari_paintreg.widgets.viewer.layers import SMALLEST_LEVEL
from napari_paintreg.widgets.viewer.live_layer import Picture

MASK, PROBABILITY, LINES, DENSITY, TOGETHER, COMBINED = VIEWS = (
    "cracks",
    "how sure",
    "lines and junctions",
    "density",
    "all aligned layers",
    "one map of all layers",
)
LINE_LEVEL = 150  # of 255; junctions are brighter


def picture_of(cracks: Cracks, view: str, alignment: Alignment | None, progress: Progress) -> Picture:
    """A view of the cracks, on the reference's grid if they have an alignment."""
    pixels = _lines(cracks, part(progress, 0, 0.8)) if view == LINES else cracks.mask
    pyramid = cracks.probability if view == PROBABILITY else Pyramid(pixels)
    pyramid.overview(SMALLEST_LEVEL, part(progress, 0.8, 1))
    if alignment is None:
        return lambda step: pyramid.level(step.bit_length() - 1)
    return lambda step: Warped(pyramid, alignment.accepted, alignment.reference_shape, step=step)


def _lines(cracks: Cracks, progress: Progress) -> Pixels:
    lines = compressed(cracks.centre_lines, part(progress, 0, 0.7), "Thinning")
    junctions = np.rint(cracks.junctions(part(progress, 0.7, 1), lines)).astype(int)

    def read(rows: slice, columns: slice) -> np.ndarray:
        block = np.minimum(lines[rows, columns], LINE_LEVEL)
        points = junctions - (columns.start, rows.start)
        for point in points[((points > -3) & (points < np.add(block.shape[::-1], 3))).all(axis=1)].tolist():
            cv2.circle(block, point, 2, 255, -1)
        return block

    return Computed(lines.shape, np.uint8, read)


def density_of(pattern: Pattern, shape: tuple[int, int]) -> Picture:
    """The density map on the image's grid, as bytes from 1 up to its highest; 0 beside the painting."""
    known = np.isfinite(pattern.density)
    top = float(np.max(pattern.density, initial=0, where=known)) or 1
    levels = np.where(known, 1 + 254 * np.nan_to_num(pattern.density) / top, 0).astype(np.uint8)

    def picture(step: int) -> Pixels:
        def read(*window: slice) -> np.ndarray:
            return levels[
                np.ix_(*(np.arange(side.start, side.stop) * step // pattern.square for side in window))
            ]

        return Computed((max(1, shape[0] // step), max(1, shape[1] // step)), np.uint8, read)

    return picture
