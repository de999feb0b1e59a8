"""An image as the matching sees it: grey, at any scale, with the parts that it must leave out."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from napari_paintreg.geometry.patches import Lattice
from napari_paintreg.geometry.transform import Transform
from napari_paintreg.geometry.warp import on_level
from napari_paintreg.images.channels import display_range, holds_data, may_lack_data
from napari_paintreg.images.image import Image
from napari_paintreg.images.pixels import converted, load
from napari_paintreg.images.pyramid import Pyramid, thumbnail
from napari_paintreg.progress import Progress, silent

MASK_SIDE = 2048  # px: the resolution at which masks and missing data are kept
Polygons = Sequence[np.ndarray]
"""Outlines, each (N, 2) in the (x, y) pixels of its image."""


class Subject:
    def __init__(self, image: Image, exclude: Polygons = (), progress: Progress = silent) -> None:
        self.shape, self.ppi, self._grey = image.shape, image.ppi, image.grey
        self.side = math.sqrt(self.shape[0] * self.shape[1])
        overview = self._grey.overview(256, progress)
        low, high = display_range(overview)
        self.grey_range = high - low
        self._mask_level = self._grey.index_within(MASK_SIDE)
        mask = np.full(self._grey.level(self._mask_level).shape, 255, np.uint8)
        if may_lack_data(image.pixels):
            present = Pyramid(converted(image.pixels, lambda block: holds_data(block) * np.uint8(255)))
            mask[load(present.level(self._mask_level, progress)) < 255] = 0
        for polygon in exclude:
            cv2.fillPoly(mask, [np.rint(on_level(np.asarray(polygon), self._mask_level)).astype(np.int32)], 0)
        self._mask = cv2.erode(mask, None)
        self.blank = bool(overview.min() == overview.max() or not self._mask.any())

    def usable(self, points: np.ndarray) -> np.ndarray:
        """Which (..., 2) points lie on the image, hold data and are not masked."""
        x, y = np.moveaxis((points + 0.5) / 2**self._mask_level, -1, 0)
        height, width = self._mask.shape
        column, row = x.clip(0, width - 1).astype(np.intp), y.clip(0, height - 1).astype(np.intp)
        return np.asarray((x >= 0) & (y >= 0) & (x < width) & (y < height) & (self._mask[row, column] > 0))

    def thumbnail(self, pixel: float) -> tuple[np.ndarray, np.ndarray]:
        """The picture, and its usable share (0 to 1), in pixels `pixel` times as large as its own."""
        grey = thumbnail(self._grey, pixel)
        if self._mask.all():
            return grey, np.ones_like(grey)
        return grey, cv2.resize(self._mask, grey.shape[::-1], interpolation=cv2.INTER_AREA) / np.float32(255)

    def blocks(
        self, transform: Transform, centres: np.ndarray, size: int, step: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Square blocks (N, size, size) around points of the reference, and where each is usable."""
        lattice = Lattice.of(transform, centres, size, step)
        blocks = lattice.sample(self._grey)
        usable = np.ones(blocks.shape, bool)
        for number in np.flatnonzero(~self.usable(lattice.places).all(axis=1)):
            matrix = (lattice.fitting @ on_level(lattice.places[number], self._mask_level)).T
            usable[number] = cv2.warpAffine(
                self._mask, matrix, (size, size), flags=cv2.WARP_INVERSE_MAP | cv2.INTER_NEAREST
            )
        return blocks, usable
