"""An image as the matching sees it: grey, at any scale, with the parts that it must leave out."""

import copy
import math
from collections.abc import Sequence

import cv2
import numpy as np

from napari_paintreg.geometry.patches import Lattice
from napari_paintreg.geometry.transform import outline, project, scaling
from napari_paintreg.geometry.warp import on_level
from napari_paintreg.images.channels import display_range
from napari_paintreg.images.hot_pixels import without_hot_pixels
from napari_paintreg.images.image import Image
from napari_paintreg.images.margins import filled, picture_outline
from napari_paintreg.images.pyramid import Pyramid, thumbnail
from napari_paintreg.images.usable_area import UsableArea, present
from napari_paintreg.progress import Progress, silent

MASK_SIDE = 2048  # px: the resolution at which masks and missing data are kept
OUTLINE_SIDE = 600  # px: that at which padding is sought
Polygons = Sequence[np.ndarray]
"""Outlines, each (N, 2) in the (x, y) pixels of its image."""


class Subject:
    """`extent` is the top left and bottom right of the picture.

    With `tidy`, padding and hot pixels are left out; so is whatever lies beyond a given `area`.
    """

    def __init__(
        self,
        image: Image,
        exclude: Polygons = (),
        progress: Progress = silent,
        *,
        tidy: bool = False,
        area: UsableArea | None = None,
    ) -> None:
        self.shape, self.ppi, self._grey = image.shape, image.ppi, image.grey
        overview = self._grey.overview(256, progress)
        if tidy and (clean := without_hot_pixels(self._grey.level(0))) is not self._grey.level(0):
            self._grey = Pyramid(clean, image.held_bytes)
            overview = self._grey.overview(256, progress)
        low, high = display_range(overview)
        self.grey_range = high - low
        self.extent = outline(self.shape)[::2]
        self._mask_level = self._grey.index_within(MASK_SIDE)
        mask = np.full(self._grey.level(self._mask_level).shape, 255, np.uint8)
        if tidy and (picture := picture_outline(self._grey.overview(OUTLINE_SIDE))) is not None:
            picture = project(scaling(2 ** self._grey.index_within(OUTLINE_SIDE)), picture)
            mask, self.extent = self._filled([picture]), np.array([picture.min(axis=0), picture.max(axis=0)])
        mask *= present(image, self._mask_level, progress)
        if area:
            mask *= area.mask(mask.shape, 2**self._mask_level)
        if len(exclude):
            mask &= ~self._filled(exclude)
        self._mask = cv2.erode(mask, None)
        self.blank = bool(overview.min() == overview.max() or not self._mask.any())

    @property
    def side(self) -> float:
        """Of a square with the picture's area."""
        return math.sqrt((np.ptp(self.extent, axis=0) + 1).prod())

    def _filled(self, polygons: Polygons) -> np.ndarray:
        outlines = [on_level(np.asarray(polygon), self._mask_level) for polygon in polygons]
        return filled(outlines, self._grey.level(self._mask_level).shape)

    def within(self, polygons: Polygons) -> "Subject":
        """The same image, of which only what lies within the polygons can be used."""
        part = copy.copy(self)
        part._mask = self._mask & self._filled(polygons)
        left, top, width, height = cv2.boundingRect(part._mask)
        box = np.array([[left, top], [left + width - 1, top + height - 1]], float)
        part.extent, part.blank = project(scaling(2**self._mask_level), box), not width
        return part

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

    def blocks(self, lattice: Lattice) -> tuple[np.ndarray, np.ndarray]:
        """The square blocks (N, size, size) that a lattice lays on this image, and where each is usable."""
        blocks = lattice.sample(self._grey)
        usable = np.ones(blocks.shape, bool)
        for number in np.flatnonzero(~self.usable(lattice.places).all(axis=1)):
            matrix = (lattice.fitting @ on_level(lattice.places[number], self._mask_level)).T
            usable[number] = cv2.warpAffine(
                self._mask, matrix, blocks.shape[1:], flags=cv2.WARP_INVERSE_MAP | cv2.INTER_NEAREST
            )
        return blocks, usable
