"""Resample the moving image on the reference's grid. Preview and export both go through here."""

import math
from dataclasses import replace

import cv2
import numpy as np

from napari_paintreg.errors import Choice, UsageError
from napari_paintreg.geometry.transform import Transform, inside, outline
from napari_paintreg.images.channels import (
    as_type,
    for_opencv,
    holds_data,
    may_lack_data,
    with_alpha,
    without_alpha,
)
from napari_paintreg.images.image import Image
from napari_paintreg.images.pixels import LazyPixels, load, tiles, window_shape
from napari_paintreg.images.pyramid import Pyramid
from napari_paintreg.progress import in_parallel

NODE_SPACING = 16  # px between the places where the transform is evaluated; it is linear in between
LARGEST_TILE = 1024  # px: the largest square resampled at once, which bounds memory and suits `cv2.remap`
SHARP_RATIO = 1.35  # source px per output px up to which cubic sampling needs no low-pass first


class Interpolation(Choice):
    NEAREST = "nearest"
    LINEAR = "linear"
    CUBIC = "cubic"


_FLAGS = dict(zip(Interpolation, (cv2.INTER_NEAREST, cv2.INTER_LINEAR, cv2.INTER_CUBIC), strict=True))


def _nodes(corner: np.ndarray, shape: tuple[int, int], step: float) -> np.ndarray:
    """A sparse lattice over a grid, on the reference: (rows, columns, 2).

    The grid has `shape` pixels of `step` reference px; `corner` is the centre of its first pixel.
    """
    down, across = (
        (np.arange(-1, -(-side // NODE_SPACING) + 1) + 0.5) * NODE_SPACING - 0.5 for side in shape
    )
    return np.asarray(corner + np.dstack(np.meshgrid(across, down)) * step)


def _between(lattice: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """The (rows, columns, 2) places of every pixel of a grid, from its lattice of nodes."""
    size = lattice.shape[1] * NODE_SPACING, lattice.shape[0] * NODE_SPACING
    places = cv2.resize(lattice.astype(np.float32), size, interpolation=cv2.INTER_LINEAR)
    return places[NODE_SPACING : NODE_SPACING + shape[0], NODE_SPACING : NODE_SPACING + shape[1]]


def on_level(points: np.ndarray, index: int) -> np.ndarray:
    """Points of an image, in the pixels of a level of its pyramid."""
    return np.asarray((points + 0.5) / 2**index - 0.5)


def bounds(points: np.ndarray, shape: tuple[int, ...], margin: int) -> tuple[np.ndarray, np.ndarray]:
    """Start and stop (x, y) of the window of an image, never empty, around each set of (..., N, 2) points."""
    size = np.array(shape[1::-1])
    starts = np.clip(points.min(axis=-2) - margin, 0, size - 1).astype(int)
    return starts, np.clip(points.max(axis=-2) + margin + 1, starts + 1, size).astype(int)


def turned_whole(
    picture: np.ndarray, degrees: float, mirrored: bool, fill: float
) -> tuple[np.ndarray, np.ndarray]:
    """A small picture, turned on a grid that just holds it, and the matrix that leads there."""
    linear = cv2.getRotationMatrix2D((0, 0), degrees, 1)[:, :2] * [-1 if mirrored else 1, 1]
    middle = (np.array(picture.shape[1::-1]) - 1) / 2
    size = np.rint(np.abs(linear) @ (2 * middle) + 1).astype(int)
    matrix = np.vstack([np.column_stack([linear, (size - 1) / 2 - linear @ middle]), [0, 0, 1]])
    return cv2.warpAffine(picture, matrix[:2], size, borderValue=fill), matrix


class Warped(LazyPixels):
    """The moving image on the reference's grid, reduced `step` times. Zero, and transparent, without data."""

    def __init__(
        self,
        source: Pyramid,
        transform: Transform,
        shape: tuple[int, int],
        *,
        step: int = 1,
        alpha: bool = False,
        interpolation: Interpolation = Interpolation.CUBIC,
    ) -> None:
        colours = without_alpha(np.empty((1, 1, *source.base.shape[2:]))).size
        channels = (colours + alpha,) if colours + alpha > 1 else ()
        super().__init__((max(1, shape[0] // step), max(1, shape[1] // step), *channels), source.base.dtype)
        self._source, self._step, self._alpha = source, step, alpha
        self._interpolation = interpolation
        box = transform.overlap(shape, source.base.shape)
        ratio = transform.scale(box.mean(axis=0)) * self._step
        ratio = 1 if interpolation is Interpolation.NEAREST else ratio  # which averages nothing
        # A pyramid's square means let canvas weave alias: for the full resolution, start a level finer.
        index = max(0, math.floor(math.log2(max(ratio, 1) * 1.02)) - (self._step == 1))
        # Widen a source pixel's blur, taken as half a pixel, to that of an output pixel.
        left = ratio / 2**index
        self._state = transform, box, index, 0.4 * math.sqrt(left**2 - 1) if left > SHARP_RATIO else 0.0

    def read(self, rows: slice, columns: slice) -> np.ndarray:
        shape = window_shape((rows, columns))
        if max(shape) <= LARGEST_TILE:
            return self._tile(rows.start, columns.start, shape)
        whole = np.empty(shape + self.shape[2:], self.dtype)

        def fill(tile: tuple[slice, slice]) -> None:
            top, left = rows.start + tile[0].start, columns.start + tile[1].start
            whole[tile] = self._tile(top, left, window_shape(tile))

        list(in_parallel(fill, tiles(shape, LARGEST_TILE // 2)))
        return whole

    def _tile(self, top: int, left: int, shape: tuple[int, int]) -> np.ndarray:
        transform, box, index, blur = self._state
        corner = (np.array([left, top]) + 0.5) * self._step - 0.5
        reach = corner + np.array([[0, 0], shape[::-1]]) * self._step
        slack = 0.02 * np.ptp(box, axis=0) + 2 * self._step
        if (reach[0] > box[1] + slack).any() or (reach[1] < box[0] - slack).any():
            return np.zeros(shape + self.shape[2:], self.dtype)
        nodes = _nodes(corner, shape, self._step)

        def sample(one: Transform) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
            lattice = one.to_moving(nodes).reshape(nodes.shape).clip(-1e7, 1e7)
            return *self._sampled(lattice, shape, index, blur), lattice

        pieces, labels = transform.pieces, np.unique(transform.piece_at(nodes)) if transform.pieces else [0]
        if pieces is None or (len(labels) == 1 and labels[0] >= 0):
            result, present, _ = sample(transform.parts[labels[0]])
        else:
            # Each pixel comes from one piece alone, so that nothing is blended across a seam.
            preferred, present, result = (
                pieces.on_reference.at(_between(nodes, shape)),
                np.zeros(shape, bool),
                None,
            )
            for label in np.union1d(labels, pieces.on_reference.at(nodes)):
                if label >= 0:
                    own, known, lattice = sample(pieces.transforms[label])
                    taken = (pieces.on_moving.at(_between(lattice, shape)) == label) & (
                        ~present | (preferred == label)
                    )
                    taken &= True if known is None else known
                    result = cv2.copyTo(
                        own, taken.view(np.uint8), np.zeros_like(own) if result is None else result
                    )
                    present |= taken
        result = as_type(np.asarray(result), self.dtype)
        if self._alpha:
            return with_alpha(result, np.ones(shape, bool) if present is None else present)
        return result

    def _sampled(
        self, lattice: np.ndarray, shape: tuple[int, int], index: int, blur: float
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """The colours between a lattice of places, from a level of the source; and which hold data, if not all."""
        level = self._source.level(index)
        start, stop = bounds(on_level(lattice, index).reshape(-1, 2), level.shape, 3 + math.ceil(3 * blur))
        block = level[start[1] : stop[1], start[0] : stop[0]]
        places = _between(on_level(lattice, index) - start, shape)
        colour = for_opencv(without_alpha(block))
        present = None
        if not inside(lattice, self._source.base.shape).all():
            low, high = on_level(outline(self._source.base.shape)[::2] + [[-0.5], [0.5]], index) - start
            present = cv2.inRange(places, tuple(low - 1e-3), tuple(high + 1e-3)) > 0
        if may_lack_data(block) and not (known := holds_data(block)).all():
            # Cubic sampling reaches two pixels out: none of those may be missing.
            safe = cv2.erode(known.view(np.uint8), np.ones((5, 5), np.uint8))
            sampled = cv2.remap(safe, places, None, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE) > 0
            present = sampled if present is None else present & sampled
        if blur:
            colour = cv2.GaussianBlur(colour, (0, 0), blur)
        result = cv2.remap(colour, places, None, _FLAGS[self._interpolation], borderMode=cv2.BORDER_REPLICATE)
        if present is not None:
            result = cv2.copyTo(result, present.view(np.uint8), np.zeros_like(result))
        return result, present


def warp_image(
    moving: Image, transform: Transform, shape: tuple[int, int], ppi: float | None = None
) -> Image:
    """`moving` on a reference grid of `shape` (rows, columns), resampled once and only when it is read.

    An alpha channel marks "no data", unless the moving image covers the whole grid.
    """
    alpha = not transform.covers(shape, moving.shape) or may_lack_data(moving.pixels)
    return replace(
        moving, pixels=Warped(moving.pyramid, transform, shape, alpha=alpha), ppi=ppi, stored_levels=()
    )


def warp_array(
    array: np.ndarray,
    transform: Transform,
    shape: tuple[int, int],
    interpolation: Interpolation | str | None = None,
    fill: float = 0,
) -> np.ndarray:
    """A (rows, columns, ...) array on a reference grid of `shape`, in its own type, and `fill` where it has no data."""
    if array.dtype.kind not in "buif":
        raise UsageError(f"An array of {array.dtype} cannot be warped: it must hold numbers.")
    usual = Interpolation.CUBIC if array.dtype.kind == "f" else Interpolation.NEAREST
    way = Interpolation(interpolation or usual)
    warped = np.empty(shape + array.shape[2:], array.dtype)

    def carried(band: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        pixels = load(
            Warped(Pyramid(np.ascontiguousarray(band)), transform, shape, alpha=True, interpolation=way)
        )
        return pixels[..., 0], pixels[..., 1] == 0

    if way is Interpolation.NEAREST:  # by the places, so that values of any type come through exactly
        rows, columns = (carried(np.asarray(side)) for side in np.indices(array.shape[:2], np.float32))
        warped[:] = array[rows[0].astype(np.intp), columns[0].astype(np.intp)]
        warped[rows[1]] = fill
        return warped
    for index in np.ndindex(array.shape[2:]):
        band, target = array[:, :, *index], warped[:, :, *index]
        values, missing = carried(band.astype(np.float32) if band.dtype == bool else band)
        target[:] = values > 0.5 if band.dtype == bool else values
        target[missing] = fill
    return warped
