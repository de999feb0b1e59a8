"""An image at a half, a quarter, ... of its resolution, made when first asked for."""

import math
import threading

import cv2
import numpy as np

from napari_paintreg.images.channels import as_type, for_opencv
from napari_paintreg.images.pixels import BAND_PIXELS, Computed, Pixels, load, tiles, window_shape
from napari_paintreg.progress import Progress, silent

HELD_BYTES = 2**27  # a level up to this size stays in memory; larger ones are averaged window by window


def reduced(pixels: Pixels, factor: int) -> Pixels:
    """Means of `factor` x `factor` squares. Pixel i has its centre at (i + 0.5) * factor - 0.5."""
    if factor == 1:
        return pixels

    def read(rows: slice, columns: slice) -> np.ndarray:
        height, width = window_shape((rows, columns))
        result = np.empty((height, width, *pixels.shape[2:]), pixels.dtype)
        for band, _ in tiles(result.shape, max(1, BAND_PIXELS // (width * factor**2)), width):
            top, bottom = (rows.start + band.start) * factor, (rows.start + band.stop) * factor
            block = pixels[top:bottom, columns.start * factor : columns.stop * factor]
            result[band] = as_type(_means(block, (width, band.stop - band.start)), pixels.dtype)
        return result

    shape = (max(1, pixels.shape[0] // factor), max(1, pixels.shape[1] // factor), *pixels.shape[2:])
    return Computed(shape, pixels.dtype, read)


def _means(block: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Of what is a number; and no number where most is none."""
    means = cv2.resize(for_opencv(block), size, interpolation=cv2.INTER_AREA)
    if block.dtype.kind != "f" or (known := np.isfinite(block)).all():
        return means
    share = cv2.resize(known.astype(np.float32), size, interpolation=cv2.INTER_AREA)
    return means / np.where(share > 0.5, share, np.float32("nan"))


def enlarged(pixels: Pixels, factor: int, shape: tuple[int, ...]) -> Pixels:
    """The reverse of `reduced`, by linear interpolation, for a picture that had `shape`."""
    if factor == 1:
        return pixels

    def read(rows: slice, columns: slice) -> np.ndarray:
        top, left = (
            min(max(0, side.start // factor - 1), most - 1)
            for side, most in zip((rows, columns), pixels.shape, strict=False)
        )
        block = pixels[top : rows.stop // factor + 2, left : columns.stop // factor + 2]
        large = cv2.copyMakeBorder(
            cv2.resize(block, None, fx=factor, fy=factor), 0, factor, 0, factor, cv2.BORDER_REPLICATE
        )
        return large[
            rows.start - top * factor : rows.stop - top * factor,
            columns.start - left * factor : columns.stop - left * factor,
        ]

    return Computed((shape[0], shape[1]), pixels.dtype, read)


class Pyramid:
    """Level k is the image reduced 2**k times. Safe to share between threads."""

    def __init__(self, pixels: Pixels, held_bytes: int | None = None) -> None:
        self.base, self._held_bytes = pixels, HELD_BYTES if held_bytes is None else held_bytes
        self._held: dict[int, np.ndarray] = {0: pixels} if isinstance(pixels, np.ndarray) else {}
        self._lock = threading.RLock()

    def level(self, index: int, progress: Progress = silent) -> Pixels:
        if index in self._held:
            return self._held[index]
        if self.base.nbytes > self._held_bytes * 4**index:
            return reduced(self.base, 2**index)
        with self._lock:
            if index not in self._held:
                finer = self.level(index - 1, progress) if index else None
                source, factor = (finer, 2) if isinstance(finer, np.ndarray) else (self.base, 2**index)
                self._held[index] = load(reduced(source, factor), progress, BAND_PIXELS // factor**2)
            return self._held[index]

    def index_within(self, longest: int) -> int:
        """The first level whose longer side is at most `longest` px."""
        return max(0, math.ceil(math.log2(max(self.base.shape[:2]) / longest)))

    def overview(self, longest: int, progress: Progress = silent) -> np.ndarray:
        return load(self.level(self.index_within(longest), progress))


def thumbnail(pyramid: Pyramid, pixel: float) -> np.ndarray:
    """The picture as float32, smoothly resampled in pixels `pixel` times as large as its own."""
    index = max(0, math.floor(math.log2(pixel / 1.5)))
    factor = 2**index / pixel
    blurred = cv2.GaussianBlur(load(pyramid.level(index)).astype(np.float32), (0, 0), 0.4 / min(factor, 1))
    matrix = np.array([[factor, 0, (factor - 1) / 2], [0, factor, (factor - 1) / 2]])
    size = [max(1, int(side / pixel)) for side in pyramid.base.shape[1::-1]]
    return cv2.warpAffine(blurred, matrix, size, borderMode=cv2.BORDER_REPLICATE)
