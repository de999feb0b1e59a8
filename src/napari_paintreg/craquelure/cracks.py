"""The cracks of one image, and all that follows from their probability."""

from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import DTypeLike

from napari_paintreg.craquelure.tracing import forks
from napari_paintreg.errors import Choice, UsageError
from napari_paintreg.images.channels import holds_data, may_lack_data
from napari_paintreg.images.image import Image
from napari_paintreg.images.paint import Paint
from napari_paintreg.images.pixels import Computed, Pixels, Window, grown, tiles
from napari_paintreg.images.pyramid import Pyramid
from napari_paintreg.progress import Progress, in_parallel, silent

THRESHOLD = 0.5
WIDEST_PX = 10  # of a crack that the network knows; wider ones are found in a reduced copy
LIKELIEST = (
    0.8  # times the usual change of the log odds from pixel to pixel: about a fifth of the area is marked
)
PIECE = 1024  # px a side that are thinned or counted at once
THINNING_REACH = 4  # crack widths beyond a piece that can change its centre lines


class Tone(Choice):
    """Whether cracks are darker or brighter than the paint beside them."""

    AUTO = "auto"
    BOTH = "both"
    DARK = "dark"
    BRIGHT = "bright"


SIGNS = {Tone.DARK: (1,), Tone.BRIGHT: (-1,), Tone.BOTH: (1, -1), Tone.AUTO: (1, -1)}


class Stroke(IntEnum):
    """The values of the brush strokes on a crack mask."""

    NONE = 0
    CRACK = 1
    SOUND = 2


@dataclass(frozen=True)
class Rule:
    """A line is like those that were brushed if its features, times `weights`, plus `bias`, are above zero."""

    weights: tuple[float, ...]
    bias: float

    def scores(self, features: np.ndarray) -> np.ndarray:
        return features @ np.array(self.weights, np.float32) + self.bias


@dataclass(frozen=True)
class Lesson:
    """Which lines to add to the cracks, and which to take from them."""

    add: Rule | None
    erase: Rule | None


def check_threshold(threshold: float) -> None:
    if not 0 < threshold < 1:
        raise UsageError(f"The threshold must lie between 0 and 1, not at {threshold}.")


@dataclass(frozen=True, eq=False)
class Cracks:
    """The craquelure of an image. Its `mask` is where `probability` reaches `threshold`, corrected by `paint`.

    Change either of those two with `dataclasses.replace`: nothing is found again.

    Attributes
    ----------
    probability : Pyramid
        uint8 on the image's grid, 255 for certain.
    threshold : float
        Between 0 and 1.
    paint : Paint
        The brush strokes.
    hints : (rows, columns) pixels, optional
        All that the network answered, however faintly: its log odds, as bytes.
    lesson, untaught : optional
        What the brush taught, and the probability before that.
    layers : tuple of Image
        The images of a combined craquelure.

    Examples
    --------
    >>> fainter = dataclasses.replace(segment_cracks(infrared), threshold=0.3)
    """

    image: Image
    probability: Pyramid
    threshold: float = THRESHOLD
    paint: Paint = field(default_factory=Paint)
    tone: Tone = Tone.BOTH
    widest: int = WIDEST_PX
    hints: Pixels | None = None
    lesson: Lesson | None = None
    untaught: Pyramid | None = None
    layers: tuple[Image, ...] = ()

    def __post_init__(self) -> None:
        check_threshold(self.threshold)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.mask, dtype)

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

    @cached_property
    def for_matching(self) -> Pixels:
        """uint8, 255 on the likeliest lines of every neighbourhood, however unsure.

        Few cracks are sure in two modalities at once, so `mask` leaves most patches with nothing to match.
        """
        if (hints := self.hints) is None:
            return self.mask

        def read(rows: slice, columns: slice) -> np.ndarray:
            outer, inner = grown((rows, columns), 25 + self.widest, self.image.shape)
            odds = hints[outer].astype(np.float32)
            detail = odds - cv2.blur(odds, (self.widest + 3 | 1,) * 2)
            return (detail > LIKELIEST * cv2.blur(np.abs(detail), (49, 49)) + 0.5)[inner] * np.uint8(255)

        return Computed(self.image.shape, np.uint8, read)

    def junctions(self, progress: Progress = silent, lines: Pixels | None = None) -> np.ndarray:
        """(N, 2) x, y where three or more cracks meet. `lines` are the centre lines, if those are at hand."""
        thin = self.centre_lines if lines is None else lines

        def find(window: Window) -> np.ndarray:
            outer, inner = grown(window, self.widest, self.image.shape)
            points = cv2.connectedComponentsWithStats(forks(thin[outer] > 0))[3][1:]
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
