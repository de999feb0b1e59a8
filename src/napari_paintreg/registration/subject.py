"""An image as the matching sees it: grey, at any scale, with the parts that it must leave out."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from napari_paintreg.geometry.transform import Transform
from napari_paintreg.geometry.warp import bounds, on_level
from napari_paintreg.images.channels import display_range, holds_data, may_lack_data
from napari_paintreg.images.image import Image
from napari_paintreg.images.pixels import converted, load
from napari_paintreg.images.pyramid import Pyramid
from napari_paintreg.progress import Progress, silent

MASK_SIDE = 2048  # px: the resolution at which masks and missing data are kept
LATTICE = 5  # points along a block's side at which the transform and the mask are looked up
_BACKWARD = cv2.WARP_INVERSE_MAP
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
        index = max(0, math.floor(math.log2(pixel / 1.5)))

        def resized(level: np.ndarray, level_index: int) -> np.ndarray:
            factor = 2**level_index / pixel
            blurred = cv2.GaussianBlur(level.astype(np.float32), (0, 0), 0.4 / min(factor, 1))
            matrix = np.array([[factor, 0, (factor - 1) / 2], [0, factor, (factor - 1) / 2]])
            size = max(1, int(self.shape[1] / pixel)), max(1, int(self.shape[0] / pixel))
            return cv2.warpAffine(blurred, matrix, size, borderMode=cv2.BORDER_REPLICATE)

        grey = resized(load(self._grey.level(index)), index)
        if self._mask.all():
            return grey, np.ones_like(grey)
        return grey, cv2.resize(self._mask, grey.shape[::-1], interpolation=cv2.INTER_AREA) / np.float32(255)

    def blocks(
        self, transform: Transform, centres: np.ndarray, size: int, step: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Square blocks (N, size, size) around points of the reference, and where each is usable.

        Their pixels are `step` reference px. Each follows the affine map that best fits `transform` there.
        """
        lattice = np.dstack(np.meshgrid(*[np.linspace(0, size - 1, LATTICE)] * 2)).reshape(-1, 2)
        places = transform.to_moving(centres[:, None] + (lattice - (size - 1) / 2) * step)
        places = places.reshape(len(centres), -1, 2).clip(-1e7, 1e7)
        fitting = np.linalg.pinv(np.column_stack([lattice, np.ones(len(lattice))]))
        index = max(0, math.floor(math.log2(step * transform.scale(centres.mean(axis=0))) + 0.5))
        level, within = self._grey.level(index), on_level(places, index)
        starts, stops = bounds(within, level.shape, 3)
        matrices = (fitting @ (within - starts[:, None])).swapaxes(1, 2)
        blocks = np.empty((len(centres), size, size), np.float32)
        for block, matrix, (left, top), (right, bottom) in zip(blocks, matrices, starts, stops, strict=True):
            window = level[top:bottom, left:right].astype(np.float32)
            cv2.warpAffine(
                window, matrix, (size, size), block, _BACKWARD | cv2.INTER_LINEAR, cv2.BORDER_REPLICATE
            )
        usable = np.ones(blocks.shape, bool)
        for number in np.flatnonzero(~self.usable(places).all(axis=1)):
            matrix = (fitting @ on_level(places[number], self._mask_level)).T
            usable[number] = cv2.warpAffine(
                self._mask, matrix, (size, size), flags=_BACKWARD | cv2.INTER_NEAREST
            )
        return blocks, usable
