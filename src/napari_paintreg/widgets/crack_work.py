"""What the user is doing with one image in the Cracks panel, and the pictures that show it. No Qt."""

from dataclasses import replace

import cv2
import numpy as np

from napari_paintreg.casebook.craquelure import CrackChoices
from napari_paintreg.craquelure.cracks import Cracks, Stroke
from napari_paintreg.geometry.warp import Warped
from napari_paintreg.images.image import Image
from napari_paintreg.images.packed import packed
from napari_paintreg.images.pixels import Computed, Pixels, Window
from napari_paintreg.images.pyramid import Pyramid
from napari_paintreg.progress import Progress, part
from napari_paintreg.registration.result import Alignment
from napari_paintreg.widgets.history import History
from napari_paintreg.widgets.layers import SMALLEST_LEVEL
from napari_paintreg.widgets.live_layer import Picture

MASK, PROBABILITY, LINES, TOGETHER = VIEWS = (
    "mask",
    "probability",
    "lines and junctions",
    "all aligned layers",
)
LINE_LEVEL = 150  # of 255; junctions are brighter


class CrackWork:
    def __init__(self, choices: CrackChoices | None = None) -> None:
        self.history = History(choices or CrackChoices())
        self.wanted = choices is not None  # found before, or saved in a project
        self._found: Cracks | None = None
        self._current: tuple[CrackChoices, Cracks] | None = None

    @property
    def choices(self) -> CrackChoices:
        return self.history.state

    @property
    def cracks(self) -> Cracks | None:
        """With the present threshold and strokes; None until they are found with the present settings."""
        found, choices = self._found, self.choices
        if found is None or (found.tone, found.widest) != (choices.tone, choices.widest):
            return None
        if self._current is None or self._current[0] is not choices:
            self._current = choices, replace(found, threshold=choices.threshold, paint=choices.paint)
        return self._current[1]

    def take(self, found: Cracks) -> None:
        self._found, self._current, self.wanted = found, None, True

    def brush(self, window: Window, labels: np.ndarray, changed: np.ndarray) -> None:
        """Erasing also takes a rim with it, so that a lower threshold brings no outline back."""
        erased = cv2.dilate((changed & (labels == 0)).view(np.uint8), np.ones((5, 5))) > 0
        strokes = np.where(labels > 0, Stroke.CRACK, Stroke.SOUND)
        paint = self.choices.paint.painted(window, strokes, changed | (erased & (labels == 0)))
        self.history.do(replace(self.choices, paint=paint))


def picture_of(cracks: Cracks, view: str, alignment: Alignment | None, progress: Progress) -> Picture:
    """A view of the cracks, on the reference's grid if they have an alignment."""
    pixels = _lines(cracks, part(progress, 0, 0.8)) if view == LINES else cracks.mask
    pyramid = cracks.probability if view == PROBABILITY else Pyramid(pixels)
    pyramid.overview(SMALLEST_LEVEL, part(progress, 0.8, 1))
    if alignment is None:
        return lambda step: pyramid.level(step.bit_length() - 1)
    return lambda step: Warped(pyramid, alignment.accepted, alignment.reference_shape, step=step)


def _lines(cracks: Cracks, progress: Progress) -> Pixels:
    lines = packed(cracks.centre_lines, part(progress, 0, 0.7), "Thinning")
    junctions = np.rint(cracks.junctions(part(progress, 0.7, 1), lines)).astype(int)

    def read(rows: slice, columns: slice) -> np.ndarray:
        block = np.minimum(lines[rows, columns], LINE_LEVEL)
        points = junctions - (columns.start, rows.start)
        for point in points[((points > -3) & (points < np.add(block.shape[::-1], 3))).all(axis=1)].tolist():
            cv2.circle(block, point, 2, 255, -1)
        return block

    return Computed(lines.shape, np.uint8, read)


def found_for(work: CrackWork, image: Image, progress: Progress) -> Cracks:
    return work.cracks or work.choices.find(image, progress)
