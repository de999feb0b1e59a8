"""A step's part of the report, and the pictures that such parts have in common."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from napari_paintreg.images.image import Image
from napari_paintreg.viewing.layers import Aligned, Grid, Look

SIDE = 900  # px of a picture


@dataclass(frozen=True, eq=False)
class Section:
    """`method` joins the paragraph on methods. Pictures are sRGB, by their captions; `pairs` are of two patches."""

    title: str
    summary: str
    method: str
    pictures: Mapping[str, np.ndarray] = field(default_factory=dict)
    verdict: str = ""
    places: Sequence[str] = ()
    pairs: Sequence[tuple[str, Sequence[np.ndarray]]] = ()


def whole(shape: tuple[int, int], side: int = SIDE) -> Grid:
    """A grid of at most `side` px that covers an image."""
    pixel = max(1.0, max(shape) / side)
    return Grid((max(1, int(shape[0] / pixel)), max(1, int(shape[1] / pixel))), pixel)


def middle(shape: tuple[int, int], side: int = SIDE) -> Grid:
    """A grid on the middle of an image, pixel for pixel."""
    height, width = shape
    return Grid(
        (min(height, side), min(width, side)), 1, (max(0, width - side) // 2, max(0, height - side) // 2)
    )


def overview(image: Image, limits: tuple[float, float] | None = None) -> np.ndarray:
    """The whole of an image, as sRGB."""
    return Aligned(image, look=Look(limits)).seen(whole(image.shape))
