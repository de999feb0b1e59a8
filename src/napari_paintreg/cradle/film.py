"""An X-ray as the cradle stages see it: grey, with wood bright, on a scale from about 0 to 1."""

import math
from functools import cached_property

import cv2
import numpy as np

from napari_paintreg.images.channels import display_range, holds_data, may_lack_data
from napari_paintreg.images.image import Image
from napari_paintreg.images.pixels import converted, load
from napari_paintreg.images.pyramid import Pyramid
from napari_paintreg.progress import Progress, silent

PANEL_SIDE = 1024  # px: the resolution at which the panel's outline is kept
BARE_FILM = 0.04  # of the grey range: beside the panel, film is this close to the darkest level
BARE_SIDE = 0.9  # of a side of the image must be bare, since between members the panel may be as dark


class Film:
    def __init__(self, image: Image, inverted: bool = False, progress: Progress = silent) -> None:
        self.image, self.shape, self.inverted = image, image.shape, inverted
        self._index = image.grey.index_within(PANEL_SIDE)
        self._overview = load(image.grey.level(self._index, progress))
        self._present = np.ones(self._overview.shape, bool)
        if may_lack_data(image.pixels):
            present = Pyramid(converted(image.pixels, lambda block: holds_data(block) * np.uint8(255)))
            self._present = load(present.level(self._index, progress)) == 255
        low, high = display_range(self._overview[self._present][None, ::3])
        self.black, self.span = (high, low - high) if inverted else (low, high - low)

    def unit(self, grey: np.ndarray) -> np.ndarray:
        """Grey levels on the working scale, as float32."""
        return (grey.astype(np.float32) - np.float32(self.black)) * np.float32(1 / self.span)

    def overview(self, longest: int) -> tuple[np.ndarray, int]:
        """The whole picture on the working scale, and the size of its pixels."""
        index = self.image.grey.index_within(longest)
        return self.unit(load(self.image.grey.level(index))), 2**index

    @cached_property
    def _panel(self) -> np.ndarray:
        dark = cv2.medianBlur(self.unit(self._overview), 5) < BARE_FILM
        _, regions = cv2.connectedComponents(dark.astype(np.uint8))
        sides = (regions[0], regions[-1], regions[:, 0], regions[:, -1])
        touching = [side[side > 0] for side in sides if (side > 0).mean() > BARE_SIDE]
        bare = np.isin(regions, np.concatenate(touching)) if touching else np.zeros_like(dark)
        return cv2.erode((self._present & ~bare).astype(np.uint8), np.ones((5, 5), np.uint8)) > 0

    def on_panel(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Which places, in arrays that broadcast, show the panel: not bare film, missing data or beyond."""
        within = (x >= 0) & (y >= 0) & (x <= self.shape[1] - 1) & (y <= self.shape[0] - 1)
        if self._panel.all():
            return within
        row, column = (
            (place * math.ldexp(1, -self._index)).astype(np.intp).clip(0, side - 1)
            for place, side in zip((y, x), self._panel.shape, strict=True)
        )
        return within & self._panel[row, column]
