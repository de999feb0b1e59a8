"""Pixels that are computed window by window, and sliced like an array."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from napari_paintreg.progress import Progress, in_parallel, silent

Window = tuple[slice, slice]
"""Rows and columns, with explicit starts and stops inside the image."""

BAND_PIXELS = 2**21  # px handled at once when streaming: small enough to stay near the cache


class LazyPixels(ABC):
    """An image of shape (rows, columns) or (rows, columns, channels) that is never held whole."""

    def __init__(self, shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self.shape, self.dtype = tuple(map(int, shape)), np.dtype(dtype)
        self.ndim, self.size = len(shape), math.prod(self.shape)
        self.nbytes = self.size * self.dtype.itemsize

    @abstractmethod
    def read(self, rows: slice, columns: slice) -> np.ndarray:
        """The pixels of a window that is not empty."""

    def __getitem__(self, key: Any) -> np.ndarray:
        key = key if isinstance(key, tuple) else (key,)
        if (gap := next((i for i, index in enumerate(key) if index is Ellipsis), None)) is not None:
            key = key[:gap] + (slice(None),) * (self.ndim - len(key) + 1) + key[gap + 1 :]
        key += (slice(None),) * (2 - len(key))
        window, steps = [], []
        for index, side in zip(key, self.shape[:2], strict=False):
            chosen = range(side)[index]
            if isinstance(chosen, int):
                chosen = range(chosen, chosen + 1)
            ends = (chosen[0], chosen[-1]) if chosen else (0, -1)
            window.append(slice(min(ends), max(ends) + 1) if chosen else slice(0, 0))
            steps.append(slice(None, None, chosen.step) if isinstance(index, slice) else 0)
        shape = window_shape((window[0], window[1])) + self.shape[2:]
        block = self.read(*window) if all(shape) else np.empty(shape, self.dtype)
        return np.asarray(block[(*steps, *key[2:])])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(load(self), dtype)


Pixels = np.ndarray | LazyPixels


class Computed(LazyPixels):
    """Pixels given by a function of the window."""

    def __init__(
        self, shape: tuple[int, ...], dtype: DTypeLike, compute: Callable[[slice, slice], np.ndarray]
    ) -> None:
        super().__init__(shape, dtype)
        self._compute = compute

    def read(self, rows: slice, columns: slice) -> np.ndarray:
        return self._compute(rows, columns)


def converted(pixels: Pixels, convert: Callable[[np.ndarray], np.ndarray]) -> Computed:
    """`convert`, which treats each pixel on its own, applied when a window is read."""
    probe = convert(np.zeros((1, 1, *pixels.shape[2:]), pixels.dtype))
    shape = pixels.shape[:2] + probe.shape[2:]
    return Computed(shape, probe.dtype, lambda rows, columns: convert(pixels[rows, columns]))


def cropped(pixels: Pixels, window: Window) -> Pixels:
    if isinstance(pixels, np.ndarray):
        return pixels[window]
    shape = window_shape(window) + pixels.shape[2:]
    return Computed(shape, pixels.dtype, lambda *inner: pixels[within(window, inner)])


def within(outer: Window, inner: Sequence[slice]) -> Window:
    """A window of a window, on the whole image."""
    rows, columns = (slice(a.start + b.start, a.start + b.stop) for a, b in zip(outer, inner, strict=True))
    return rows, columns


def oriented(pixels: Pixels, orientation: int) -> Pixels:
    """The image as displayed, given its TIFF or EXIF orientation tag (1 to 8)."""
    if orientation not in range(2, 9):
        return pixels
    flip_rows, flip_columns = orientation in (3, 4, 6, 7), orientation in (2, 3, 7, 8)
    height, width = pixels.shape[:2]

    def read(rows: slice, columns: slice) -> np.ndarray:
        if orientation > 4:
            rows, columns = columns, rows
        if flip_rows:
            rows = slice(height - rows.stop, height - rows.start)
        if flip_columns:
            columns = slice(width - columns.stop, width - columns.start)
        block = pixels[rows, columns][:: -1 if flip_rows else 1, :: -1 if flip_columns else 1]
        return np.ascontiguousarray(block.swapaxes(0, 1) if orientation > 4 else block)

    shape = (width, height) if orientation > 4 else (height, width)
    return Computed(shape + pixels.shape[2:], pixels.dtype, read)


def window_shape(window: Window) -> tuple[int, int]:
    return window[0].stop - window[0].start, window[1].stop - window[1].start


def tiles(shape: tuple[int, ...], height: int, width: int | None = None) -> list[Window]:
    """Windows that cover an image row by row; those at the far edges are cut short."""
    width = width or height
    return [
        (slice(top, min(top + height, shape[0])), slice(left, min(left + width, shape[1])))
        for top in range(0, shape[0], height)
        for left in range(0, shape[1], width)
    ]


def pieces(window: Window, side: int) -> Iterator[tuple[tuple[int, int], Window, Window]]:
    """Cut a window along a grid of square tiles: each tile's row and column, the part of it, and of the window."""

    def cuts(start: int, length: int) -> Iterator[tuple[int, slice, slice]]:
        for index in range(start // side, (start + length - 1) // side + 1):
            low, high = max(start, index * side), min(start + length, (index + 1) * side)
            yield index, slice(low - index * side, high - index * side), slice(low - start, high - start)

    height, width = window_shape(window)
    for row, tile_rows, rows in cuts(window[0].start, height):
        for column, tile_columns, columns in cuts(window[1].start, width):
            yield (row, column), (tile_rows, tile_columns), (rows, columns)


def grown(window: Window, margin: int, shape: tuple[int, ...]) -> tuple[Window, Window]:
    """The window with a margin, as far as the image allows, and the place of the window within that."""
    rows, columns = window
    top, left = max(rows.start - margin, 0), max(columns.start - margin, 0)
    outer = slice(top, min(rows.stop + margin, shape[0])), slice(left, min(columns.stop + margin, shape[1]))
    return outer, (slice(rows.start - top, rows.stop - top), slice(columns.start - left, columns.stop - left))


def in_bands(
    compute: Callable[[Window], np.ndarray], shape: tuple[int, ...], side: int, progress: Progress, stage: str
) -> Generator[np.ndarray, None, None]:
    """An image from the top, `side` rows at a time, each band computed in square tiles on all cores."""
    with closing(in_parallel(compute, tiles(shape, side), progress, stage)) as computed:
        for _ in range(0, shape[0], side):
            yield np.concatenate(list(islice(computed, -(-shape[1] // side))), axis=1)


def load(pixels: Pixels, progress: Progress = silent, band_pixels: int = BAND_PIXELS) -> np.ndarray:
    """All the pixels as an array, read in bands on all cores."""
    if isinstance(pixels, np.ndarray):
        return pixels
    whole = np.empty(pixels.shape, pixels.dtype)

    def fill(window: Window) -> None:
        whole[window] = pixels[window]

    bands = tiles(pixels.shape, max(1, band_pixels // pixels.shape[1]), pixels.shape[1])
    list(in_parallel(fill, bands, progress, "Reading"))
    return whole
