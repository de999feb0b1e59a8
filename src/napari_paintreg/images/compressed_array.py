"""A sparse picture that is held compressed, tile by tile."""

import imagecodecs
import numpy as np
from numpy.typing import DTypeLike

from napari_paintreg.images.pixels import LazyPixels, Pixels, Window, pieces, tiles, window_shape
from napari_paintreg.progress import Progress, in_parallel

TILE = 1024  # px


class CompressedArray(LazyPixels):
    """Zero until its tiles, the windows of `tiles(shape, side)`, are put in."""

    def __init__(self, shape: tuple[int, int], dtype: DTypeLike, side: int) -> None:
        super().__init__(shape, dtype)
        self._side = side
        self._tiles: dict[tuple[int, int], tuple[bytes, tuple[int, ...]]] = {}

    def put(self, window: Window, block: np.ndarray) -> None:
        content = imagecodecs.zstd_encode(np.ascontiguousarray(block, self.dtype), level=1)
        self._tiles[window[0].start // self._side, window[1].start // self._side] = content, block.shape

    def read(self, rows: slice, columns: slice) -> np.ndarray:
        whole = np.zeros(window_shape((rows, columns)), self.dtype)
        for key, in_tile, in_window in pieces((rows, columns), self._side):
            if key in self._tiles:
                content, shape = self._tiles[key]
                whole[in_window] = np.frombuffer(imagecodecs.zstd_decode(content), self.dtype).reshape(shape)[
                    in_tile
                ]
        return whole


def compressed(pixels: Pixels, progress: Progress, stage: str) -> CompressedArray:
    """A grey picture, computed now on all cores."""
    held = CompressedArray((pixels.shape[0], pixels.shape[1]), pixels.dtype, TILE)
    list(
        in_parallel(
            lambda window: held.put(window, pixels[window]), tiles(pixels.shape, TILE), progress, stage
        )
    )
    return held
