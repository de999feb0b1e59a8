"""Straighten and crop a picture."""

import math
from dataclasses import replace

import cv2
import numpy as np

from napari_paintreg.errors import UsageError
from napari_paintreg.geometry.transform import Transform, outline, project, scaling
from napari_paintreg.geometry.warp import Warped
from napari_paintreg.images.channels import may_lack_data
from napari_paintreg.images.image import Image
from napari_paintreg.images.pixels import Pixels, cropped
from napari_paintreg.images.pyramid import Pyramid

Crop = tuple[int, int, int, int]  # left, top, right, bottom; the last two exclusive


def frame(image: Image, degrees: float, crop: Crop | None) -> tuple[np.ndarray, tuple[int, int]]:
    """The matrix from the (x, y) of the picture, turned anticlockwise and cropped, to the image's; and its shape."""
    turn = np.eye(3)
    turn[:2] = cv2.getRotationMatrix2D((0, 0), degrees, 1).round(12)
    turn = turn @ np.diag([1, image.aspect if degrees else 1, 1])
    corners = project(turn, outline(image.shape))
    low, size = corners.min(axis=0), np.ceil(np.ptp(corners, axis=0) + 1 - 1e-6).astype(int)
    left, top, right, bottom = np.clip(crop or (0, 0, *size), 0, [*size, *size]).tolist()
    if left >= right or top >= bottom:
        raise UsageError(f"The crop lies outside {image.name}.")
    return np.linalg.inv(turn) @ scaling(1, low + (left, top)), (bottom - top, right - left)


def framed(image: Image, degrees: float, crop: Crop | None) -> Image:
    """Lazy, as are its reduced copies if the image has any. A crop alone resamples nothing."""
    matrix, shape = frame(image, degrees, crop)
    alpha = may_lack_data(image.pixels) or not Transform(matrix).covers(shape, image.shape)

    def level(index: int, pixels: Pixels) -> Pixels:
        height, width = (max(1, side >> index) for side in shape)
        if not degrees:
            left, top = np.minimum(
                matrix[:2, 2].round().astype(int) >> index, np.subtract(pixels.shape[1::-1], (width, height))
            )
            return cropped(pixels, np.s_[top : top + height, left : left + width])
        smaller = scaling(2**index)
        return Warped(
            Pyramid(pixels, 0),
            Transform(np.linalg.inv(smaller) @ matrix @ smaller),
            (height, width),
            alpha=alpha,
        )

    whole, *levels = (level(*each) for each in enumerate((image.pixels, *image.stored_levels)))
    levels = levels[: Pyramid(whole).index_within(256)]
    return replace(image, pixels=whole, stored_levels=tuple(levels), aspect=1 if degrees else image.aspect)


def squared(colours: np.ndarray, aspect: float) -> np.ndarray:
    """A small picture with square pixels, and as many across."""
    return cv2.resize(colours, (colours.shape[1], max(1, round(len(colours) * aspect))))


def straightening(start: np.ndarray, end: np.ndarray) -> float:
    """The degrees that make a line level or plumb, whichever is nearer."""
    across, down = end - start
    return (math.degrees(math.atan2(down, across)) + 45) % 90 - 45
