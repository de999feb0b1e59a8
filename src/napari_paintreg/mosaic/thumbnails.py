"""Small copies of the tiles where they lie on the mosaic. Exposure and seams are worked out on these."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import cv2
import numpy as np

from napari_paintreg.geometry.transform import Transform, outline, scaling
from napari_paintreg.geometry.warp import Warped
from napari_paintreg.images.channels import for_opencv, holds_data, without_alpha
from napari_paintreg.images.image import Image
from napari_paintreg.images.pixels import Window
from napari_paintreg.images.usable_area import UsableArea

SIDE = 128  # px of a tile's thumbnail, roughly


@dataclass(frozen=True, eq=False)
class Thumbnail:
    """`window` is its place on the mosaic, counted in cells of `cell` px. It reaches beyond the tile."""

    window: Window
    cell: int
    colours: np.ndarray  # (rows, columns, channels) float32
    depth: np.ndarray  # cells from the edge of the tile's usable area; 0 outside
    places: np.ndarray  # (rows, columns, 2): on the tile, from -1 to 1 across each side


def cell_size(tiles: Sequence[Image]) -> int:
    side = np.median([math.sqrt(tile.shape[0] * tile.shape[1]) for tile in tiles])
    return 2 ** max(0, round(math.log2(side / SIDE)))


def thumbnail_of(
    tile: Image, area: UsableArea, transform: Transform, cell: int, shape: tuple[int, int]
) -> Thumbnail:
    corners = (transform.to_reference(outline(tile.shape, 8)) + 0.5) / cell
    limit = [-(-side // cell) for side in shape[::-1]]
    (left, top), (right, bottom) = (
        np.clip([corners.min(axis=0) - 3, corners.max(axis=0) + 4], 0, limit).astype(int).tolist()
    )
    own = transform.regridded(scaling(1, (left * cell, top * cell)))
    block = Warped(tile.pyramid, own, ((bottom - top) * cell, (right - left) * cell), step=cell, alpha=True)[
        :, :
    ]
    usable = holds_data(block)
    if not area.is_whole:
        outlines = area.carried(lambda points: (own.to_reference(points) + 0.5) / cell - 0.5)
        usable &= cv2.erode(outlines.mask(usable.shape).view(np.uint8), None) > 0
    depth = cv2.distanceTransform(np.pad(usable, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    centres = (np.dstack(np.meshgrid(np.arange(right - left), np.arange(bottom - top))) + 0.5) * cell - 0.5
    places = Transform(own.matrix).to_moving(centres).reshape(centres.shape) * 2 / tile.shape[::-1] - 1
    colours = np.atleast_3d(for_opencv(without_alpha(block))).astype(np.float32)
    return Thumbnail(
        np.s_[top:bottom, left:right], cell, colours, depth, places.clip(-1.1, 1.1).astype(np.float32)
    )


def common(one: Window, other: Window) -> tuple[Window, Window] | None:
    """The part that two windows share, within each of them."""
    ends = [(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(one, other, strict=True)]
    (top, bottom), (left, right) = ends
    if top >= bottom or left >= right:
        return None
    first, second = (
        np.s_[top - rows.start : bottom - rows.start, left - columns.start : right - columns.start]
        for rows, columns in (one, other)
    )
    return first, second


def overlaps(thumbnails: Sequence[Thumbnail]) -> Iterator[tuple[int, int, Window, Window]]:
    for (one, first), (other, second) in combinations(enumerate(thumbnails), 2):
        if shared := common(first.window, second.window):
            yield one, other, *shared
