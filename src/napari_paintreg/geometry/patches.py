"""Cut many small squares out of an image, through a transform."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from napari_paintreg.geometry.transform import Transform
from napari_paintreg.geometry.warp import bounds, on_level
from napari_paintreg.images.channels import revealing, without_alpha
from napari_paintreg.images.image import Image
from napari_paintreg.images.pyramid import Pyramid

POINTS = 5  # along a patch's side, at which the transform is looked up
ENLARGED = 0.6  # px of the image to a px of a patch, below which linear sampling would show the pixels


@dataclass(frozen=True, eq=False)
class Lattice:
    """Where patches lie on an image. Each follows the affine map that best fits the transform there."""

    places: np.ndarray  # (N, POINTS**2, 2)
    fitting: np.ndarray  # takes a patch's places to its affine map
    size: int
    stride: float  # px of the image to a px of a patch

    @classmethod
    def of(cls, transform: Transform, centres: np.ndarray, size: int, step: float) -> "Lattice":
        """Patches of `size` pixels, each `step` reference px, around (N, 2) points of the reference."""
        stride = step * transform.scale(centres.mean(axis=0))
        return cls.through(transform.to_moving, centres, size, step * np.eye(2), stride)

    @classmethod
    def through(
        cls,
        carry: Callable[[np.ndarray], np.ndarray],
        centres: np.ndarray,
        size: int,
        axes: np.ndarray,
        stride: float,
    ) -> "Lattice":
        """Patches whose columns and rows step by the two rows of `axes`, carried to the image by a function."""
        points = np.dstack(np.meshgrid(*[np.linspace(0, size - 1, POINTS)] * 2)).reshape(-1, 2)
        places = carry(centres[:, None] + (points - (size - 1) / 2) @ axes)
        fitting = np.linalg.pinv(np.column_stack([points, np.ones(len(points))]))
        return cls(places.reshape(len(centres), -1, 2).clip(-1e7, 1e7), fitting, size, stride)

    def sample(self, pyramid: Pyramid, border: int = cv2.BORDER_REPLICATE) -> np.ndarray:
        """(N, size, size) float32, followed by the image's channels if it has any."""
        index = max(0, math.floor(math.log2(self.stride) + 0.5))
        level, within = pyramid.level(index), on_level(self.places, index)
        starts, stops = bounds(within, level.shape, 3)
        matrices = (self.fitting @ (within - starts[:, None])).swapaxes(1, 2)
        patches = np.empty((len(within), self.size, self.size, *level.shape[2:]), np.float32)
        flags = cv2.WARP_INVERSE_MAP | (cv2.INTER_CUBIC if self.stride < ENLARGED else cv2.INTER_LINEAR)
        for patch, matrix, (left, top), (right, bottom) in zip(patches, matrices, starts, stops, strict=True):
            window = level[top:bottom, left:right].astype(np.float32)
            cv2.warpAffine(window, matrix, (self.size, self.size), patch, flags, border)
        return patches


def patch_picture(
    image: Image, transform: Transform, centre: np.ndarray, size: float, side: int
) -> np.ndarray:
    """The square of `size` reference px around a point of the reference, to look at: (side, side, 3) uint8."""
    transform = transform.parts[max(0, int(transform.piece_at(centre)))]
    patch = Lattice.of(transform, centre[None], side, size / side).sample(image.pyramid)[0]
    return revealing(without_alpha(patch))
