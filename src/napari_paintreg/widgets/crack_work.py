"""What the user is doing with one image in the Cracks panel. No Qt."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from napari_paintreg.casebook.craquelure import CrackChoices
from napari_paintreg.craquelure.cracks import Cracks, Stroke
from napari_paintreg.craquelure.lesson import taught
from napari_paintreg.images.image import Image
from napari_paintreg.images.pixels import Window
from napari_paintreg.progress import Progress
from napari_paintreg.widgets.history import History


class CrackWork:
    def __init__(self, choices: CrackChoices | None = None) -> None:
        self.history = History(choices or CrackChoices())
        self.wanted = choices is not None  # found before, or saved in a project
        self._found: dict[tuple[object, ...], Cracks] = {}  # by tone, width and lesson
        self._current: tuple[CrackChoices, Cracks] | None = None

    @property
    def choices(self) -> CrackChoices:
        return self.history.state

    @property
    def cracks(self) -> Cracks | None:
        """With the present threshold and strokes; None until they are found with the present settings."""
        choices = self.choices
        if (found := self._found.get(_key(choices))) is None:
            return None
        if self._current is None or self._current[0] is not choices:
            self._current = choices, replace(found, threshold=choices.threshold, paint=choices.paint)
        return self._current[1]

    def finding(self, image: Image) -> Callable[[Progress], tuple[CrackChoices, Cracks]]:
        """A job whose result is for `take`. Another lesson alone does not run the network again."""
        choices, known = self.choices, self.cracks
        plain = self._found.get(_key(replace(choices, lesson=None)))
        return lambda progress: (
            choices,
            known or (taught(plain, choices.lesson, progress) if plain else choices.find(image, progress)),
        )

    def take(self, choices: CrackChoices, found: Cracks) -> None:
        """The cracks without the lesson are kept too, for Undo."""
        self._found = {_key(replace(choices, lesson=None)): taught(found, None), _key(choices): found}
        self._current, self.wanted = None, True

    def take_lesson(self, found: Cracks) -> None:
        self.history.do(replace(self.choices, lesson=found.lesson))
        self.take(self.choices, found)

    def brush(self, window: Window, labels: np.ndarray, changed: np.ndarray) -> None:
        """Erasing also takes a rim with it, so that a lower threshold brings no outline back."""
        erased = cv2.dilate((changed & (labels == 0)).view(np.uint8), np.ones((5, 5))) > 0
        strokes = np.where(labels > 0, Stroke.CRACK, Stroke.SOUND)
        paint = self.choices.paint.painted(window, strokes, changed | (erased & (labels == 0)))
        self.history.do(replace(self.choices, paint=paint))


def _key(choices: CrackChoices) -> tuple[object, ...]:
    return choices.tone, choices.widest, choices.lesson
