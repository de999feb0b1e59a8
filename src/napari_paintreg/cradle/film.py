"""An X-ray as the cradle stages see it: grey, with wood bright, on a scale from about 0 to 1."""

import math
from functools import cached_property

import cv2
import numpy as np

from napari_paintreg.images.channels import display_range
from napari_paintreg.images.image import Image
from napari_paintreg.images.margins import EXTREME
from napari_paintreg.images.usable_area import SIDE, find_usable_area, present
from napari_paintreg.progress import Progress, silent

SMALLEST_SIDE = 64  # px
RIM = 2  # px of the overview on each side of the panel's outline, which is no more exact than that
BURNT = 0.99  # of the grey range: from here on a film that is saturated shows nothing
SATURATED = 0.01  # of the panel lies at the very top of the range, if the film is saturated


class Film:
    """`panel` is true where `overview`, which is reduced `pixel` times, shows the panel."""

    def __init__(self, image: Image, inverted: bool = False, progress: Progress = silent) -> None:
        self.image, self.shape, self.inverted = image, image.shape, inverted
        index = image.grey.index_within(SIDE)
        self.pixel, grey = 2**index, image.grey.overview(SIDE, progress)
        self._area = find_usable_area(image, progress).mask(grey.shape, self.pixel)
        shown = (self._area & present(image, index, progress)).view(np.uint8)
        self.panel = cv2.erode(shown, None, iterations=RIM) > 0
        low, high = display_range(grey[self.panel][None, ::3])
        self.black, self.span = (high, low - high) if inverted else (low, high - low)
        self.overview = self.unit(grey)
        self._is_whole = bool(self.panel.all())

    def unit(self, grey: np.ndarray) -> np.ndarray:
        """Grey levels on the working scale, as float32."""
        return (grey.astype(np.float32) - np.float32(self.black)) * np.float32(1 / self.span)

    @property
    def shows_panel(self) -> bool:
        """Whether there is enough of it to seek members in."""
        return (
            min(self.shape) >= SMALLEST_SIDE and int(self.panel.sum()) * self.pixel**2 >= SMALLEST_SIDE**2 / 2
        )

    @cached_property
    def ceiling(self) -> float:
        """The level on the working scale from which the film is saturated; infinite if it is not."""
        top = self.overview[self.panel] > 0.998
        return BURNT if top.sum() > SATURATED * len(top) else math.inf

    def _at(self, table: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        row, column = (
            (place / self.pixel).astype(np.intp).clip(0, side - 1)
            for place, side in zip((y, x), table.shape, strict=True)
        )
        return table[row, column]

    def on_panel(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Which places, in arrays that broadcast, show the panel: no margin, label or missing data."""
        within = (x >= 0) & (y >= 0) & (x <= self.shape[1] - 1) & (y <= self.shape[0] - 1)
        return within if self._is_whole else within & self._at(self.panel, x, y)

    @cached_property
    def _zones(self) -> tuple[np.ndarray, float]:
        """On the overview: 0 in the picture, 1 near its outline or a label, and 2 beyond. Then the grey beyond."""
        area = self._area.view(np.uint8)
        zones = 2 - cv2.erode(area, None, iterations=RIM) - cv2.dilate(area, None, iterations=RIM)
        return zones, float(np.median(self.overview[~self._area])) if zones.any() else 0

    def is_margin(self, x: np.ndarray, y: np.ndarray, grey: np.ndarray) -> np.ndarray | bool:
        """Which pixels are padding, rim or label. Near an outline their `grey`, on the working scale, decides."""
        zones, beyond = self._zones
        if self._is_whole or not (zone := self._at(zones, x, y)).any():
            return False
        even = (grey < EXTREME) | (grey > 1 - EXTREME) | (np.abs(grey - beyond) < EXTREME / 4)
        return (zone == 2) | ((zone == 1) & even)
