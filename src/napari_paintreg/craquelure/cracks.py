"""The cracks of one image, and all that follows from their probability."""

from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property

import cv2
import numpy as np

from napari_paintreg.errors import Choice, UsageError
from napari_paintreg.images.channels import holds_data, may_lack_data
from napari_paintreg.images.image import Image
from napari_paintreg.images.paint import Paint
from napari_paintreg.images.pixels import Computed, Pixels, Window, grown, tiles
from napari_paintreg.images.pyramid import Pyramid
from napari_paintreg.progress import Progress, in_parallel, silent

THRESHOLD = 0.5
WIDEST_PX = 10  # of a crack that the network knows; wider ones are found in a reduced copy
PIECE = 1024  # px a side that are thinned or counted at once
THINNING_REACH = 4  # crack widths beyond a piece that can change its centre lines
_RING = ((0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0))


class Tone(Choice):
    """Whether cracks are darker or brighter than the paint beside them."""

    BOTH = "both"
    DARK = "dark"
    BRIGHT = "bright"


class Stroke(IntEnum):
    """The values of the brush strokes on a crack mask."""

    NONE = 0
    CRACK = 1
    SOUND = 2


@dataclass(frozen=True, eq=False)
class Cracks:
    """`probability` is uint8, 255 for certain. The mask is where it reaches `threshold`, corrected by `paint`.

    Change either with `dataclasses.replace`: nothing is found again.
    """

    image: Image
    probability: Pyramid
    threshold: float = THRESHOLD
    paint: Paint = field(default_factory=Paint)
    tone: Tone = Tone.BOTH
    widest: int = WIDEST_PX

    def __post_init__(self) -> None:
        if not 0 < self.threshold < 1:
            raise UsageError(f"The threshold must lie between 0 and 1, not at {self.threshold}.")

    def corrected(self, window: Window) -> np.ndarray:
        """The probability in a window, certain where the brush has been."""
        block, strokes = self.probability.level(0)[window], self.paint.window(window)
        if strokes is None:
            return block
        return np.where(strokes == Stroke.NONE, block, (strokes == Stroke.CRACK) * np.uint8(255))

    @cached_property
    def mask(self) -> Pixels:
        """uint8, 255 on cracks. Lazy, like `centre_lines`."""
        level = 255 * self.threshold
        return Computed(
            self.image.shape, np.uint8, lambda *window: (self.corrected(window) >= level) * np.uint8(255)
        )

    @cached_property
    def centre_lines(self) -> Pixels:
        """uint8, 255 on lines one pixel wide."""
        from skimage.morphology import skeletonize

        def read(rows: slice, columns: slice) -> np.ndarray:
            outer, inner = grown((rows, columns), THINNING_REACH * self.widest, self.image.shape)
            return skeletonize(self.mask[outer] > 0)[inner] * np.uint8(255)

        return Computed(self.image.shape, np.uint8, read)

    def junctions(self, progress: Progress = silent, lines: Pixels | None = None) -> np.ndarray:
        """(N, 2) x, y where three or more cracks meet. `lines` are the centre lines, if those are at hand."""
        thin = self.centre_lines if lines is None else lines

        def find(window: Window) -> np.ndarray:
            outer, inner = grown(window, self.widest, self.image.shape)
            points = _forks(thin[outer] > 0)
            low, high = [inner[1].start, inner[0].start], [inner[1].stop, inner[0].stop]
            own = ((points + 0.5 >= low) & (points + 0.5 < high)).all(axis=1)
            return points[own] + (outer[1].start, outer[0].start)

        return np.concatenate(
            list(in_parallel(find, tiles(self.image.shape, PIECE), progress, "Finding junctions"))
        )

    def share(self, progress: Progress = silent) -> float:
        """The cracked part (0 to 1) of the area that holds data: the paper's figure 7."""
        pixels = self.image.pixels

        def count(window: Window) -> tuple[int, int]:
            mask = self.mask[window]
            return cv2.countNonZero(mask), holds_data(pixels[window]).sum() if may_lack_data(
                pixels
            ) else mask.size

        cracked, area = np.sum(
            list(in_parallel(count, tiles(pixels.shape, PIECE), progress, "Measuring")), axis=0
        )
        return float(cracked / max(area, 1))


def _forks(lines: np.ndarray) -> np.ndarray:
    """The middles of the places around which the centre lines are met three times or more."""
    rows, columns = np.nonzero(lines)
    padded = np.pad(lines, 1)
    ring = np.array([padded[rows + down, columns + right] for down, right in _RING])
    # Where four lines cross in a square of pixels, none of those sees three separate arms.
    forked = ((ring & ~np.roll(ring, 1, axis=0)).sum(axis=0) >= 3) | (ring[3:6].all(axis=0))
    marked = np.zeros(lines.shape, np.uint8)
    marked[rows[forked], columns[forked]] = 1
    return cv2.connectedComponentsWithStats(cv2.dilate(marked, None))[3][1:]
