"""Describe a craquelure in figures: how much of it there is, how large its cells are, and which way it runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from napari_paintreg.craquelure.cracks import Cracks
from napari_paintreg.craquelure.tracing import trace
from napari_paintreg.errors import UsageError
from napari_paintreg.images.compressed_array import compressed
from napari_paintreg.images.pixels import Pixels, Window, grown, tiles
from napari_paintreg.images.usable_area import find_usable_area, present
from napari_paintreg.progress import Progress, in_parallel, part, silent

PETALS = 18  # of the rose, over half a turn
SQUARES = 48  # of the density map, along the longer side
SMALLEST_SQUARE = 32  # px
PIECE, REACH = 1536, 256  # px: cells are counted in pieces, and none that reaches further beyond one
SMALLEST_CELL = 16  # px²: less is a gap within one wide crack
FEWEST_CELLS = 10


@dataclass(frozen=True, eq=False)
class Pattern:
    """Lengths are in `unit`, "mm" or "px".

    `cell_size` is the median side of squares as large as the closed cells; None if there are too few. `rose` is the
    share of the length in each direction, anticlockwise from level, with the first petal centred on level. `direction`
    is the mean, in degrees, and `directedness` runs from 0, for cracks that run every way, to 1, for parallel ones.
    `density` is
    the length per area in squares of `square` px, and NaN beside the painting. `lines` are the polylines, in px.
    """

    unit: str
    length: float
    area: float
    cell_size: float | None
    cells: int
    rose: np.ndarray
    direction: float
    directedness: float
    density: np.ndarray
    square: int
    lines: Sequence[np.ndarray]

    @property
    def length_per_area(self) -> float:
        return self.length / self.area if self.area else 0

    def describe(self) -> str:
        if not self.length:
            return "No cracks were found."
        unit = self.unit
        words = [f"There is {self.length_per_area:.3g} {unit} of crack to the {unit}²."]
        if self.cell_size:
            words.append(f"The {self.cells:,} closed cells are about {self.cell_size:.3g} {unit} across.")
        if self.directedness < 0.15:
            return " ".join([*words, "The cracks favour no single direction."])
        return " ".join([*words, f"The cracks run mostly at {self.direction:.0f}°, where 90° is upright."])


def measure_cracks(
    cracks: Cracks,
    mm_per_px: float | None = None,
    *,
    lines: Pixels | None = None,
    progress: Progress = silent,
) -> Pattern:
    """Measure a craquelure's length, cell size, directions and density, leaving out margins and missing data.

    Parameters
    ----------
    cracks : Cracks
    mm_per_px : float, optional
        The size of its image's pixels.
    lines : (rows, columns) pixels, optional
        The centre lines, if those are at hand.

    Returns
    -------
    Pattern
        In mm given `mm_per_px`, else in px.

    Examples
    --------
    >>> measure_cracks(cracks, mm_per_px=0.05).cell_size
    """
    if mm_per_px is not None and not 0 < mm_per_px < math.inf:
        raise UsageError(f"The size of a pixel must be above zero, not {mm_per_px}.")
    image, size = cracks.image, mm_per_px or 1
    thin = compressed(cracks.centre_lines, part(progress, 0, 0.4), "Thinning") if lines is None else lines
    polylines = trace(thin, part(progress, 0.4, 0.8))
    starts, stops = (
        np.concatenate([np.zeros((0, 2)), *(line[cut] for line in polylines)])
        for cut in (np.s_[:-1], np.s_[1:])
    )
    steps = (stops - starts) * (1, -image.aspect)
    lengths = np.hypot(*steps.T) * size
    angles = np.arctan2(steps[:, 1], steps[:, 0])
    petals = np.rint(angles / np.pi * PETALS).astype(int) % PETALS
    resultant = lengths @ np.exp(2j * angles) / max(lengths.sum(), 1e-12)
    square = max(SMALLEST_SQUARE, -(-max(image.shape) // SQUARES))
    areas = _areas(cracks, square) * size**2 * image.aspect
    samples = (
        np.ceil(np.hypot(*(stops - starts).T) / 8).astype(int).clip(1)
    )  # a long line crosses several squares
    each = np.repeat(np.arange(len(samples)), samples)
    along = (np.arange(len(each)) - (np.cumsum(samples) - samples)[each] + 0.5) / samples[each]
    columns, rows = ((starts[each] + (stops - starts)[each] * along[:, None]) // square).astype(int).T
    squares = np.ravel_multi_index((rows, columns), areas.shape, mode="clip")
    within = np.bincount(squares, (lengths / samples)[each], areas.size).reshape(areas.shape)
    cells = np.concatenate(
        list(
            in_parallel(
                lambda window: _cells(thin, window),
                tiles(thin.shape, PIECE),
                part(progress, 0.8, 1),
                "Measuring",
            )
        )
    )
    return Pattern(
        "mm" if mm_per_px else "px",
        float(lengths.sum()),
        float(areas.sum()),
        float(np.sqrt(np.median(cells) * image.aspect) * size) if len(cells) >= FEWEST_CELLS else None,
        len(cells),
        np.bincount(petals, lengths, PETALS) / max(lengths.sum(), 1e-12),
        math.degrees(np.angle(resultant)) / 2 % 180,
        float(abs(resultant)),
        np.where(areas > 0.25 * areas.max(), within / np.maximum(areas, 1e-12), np.nan).astype(np.float32),
        square,
        polylines,
    )


def _areas(cracks: Cracks, square: int) -> np.ndarray:
    """The px² of painting in each square."""
    image = cracks.image
    index = image.grey.index_within(1024)
    known = present(image, index)
    known &= find_usable_area(image).mask(known.shape, 2**index)
    totals = cv2.integral(known.view(np.uint8), sdepth=cv2.CV_64F)
    for side, count in zip(image.shape, known.shape, strict=True):
        bounds = np.minimum(np.arange(-(-side // square) + 1) * square, side) * count / side
        totals = (
            np.array([np.interp(bounds, np.arange(count + 1), column) for column in totals.T]) * side / count
        )
    return np.diff(np.diff(totals, axis=0), axis=1)


def _cells(lines: Pixels, window: Window) -> np.ndarray:
    """The areas in px² of the closed cells whose middles lie in a window, each with half of its outline."""
    outer, inner = grown(window, REACH, lines.shape)
    block = lines[outer] == 0
    _, _, boxes, middles = cv2.connectedComponentsWithStats(block.view(np.uint8), connectivity=4)
    left, top, width, height, areas = boxes.T
    closed = (left > 0) & (top > 0) & (left + width < block.shape[1]) & (top + height < block.shape[0])
    own = ((middles >= (inner[1].start, inner[0].start)) & (middles < (inner[1].stop, inner[0].stop))).all(
        axis=1
    )
    return np.asarray(
        (areas + width + height)[closed & own & (areas >= SMALLEST_CELL) & (np.arange(len(areas)) > 0)]
    )
