"""Open hundreds of images at once: those that would not fit in memory wait in a scratch file."""

import mmap
import tempfile
import threading
import weakref
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np

from napari_paintreg.errors import FileError
from napari_paintreg.images.image import Image
from napari_paintreg.images.pixels import Computed
from napari_paintreg.images.reader import read_image

IN_MEMORY = 2**29  # bytes of pixels; their reduced and grey copies add as much again
HELD_BYTES = 2**20  # of the reduced copies of an image that did not fit


class Shelf:
    def __init__(self) -> None:
        self._room, self._lock = IN_MEMORY, threading.Lock()
        self._scratch: IO[bytes] | None = None

    def read(self, path: Path) -> Image:
        image = read_image(path)
        with self._lock:
            if isinstance(image.pixels, np.ndarray) and image.pixels.nbytes <= self._room:
                self._room -= image.pixels.nbytes
                return image
            try:
                pixels = self._stored(image.pixels) if isinstance(image.pixels, np.ndarray) else image.pixels
            except OSError as error:
                raise FileError(
                    tempfile.gettempdir(), f"the tiles do not fit there ({error.strerror})"
                ) from error
        return replace(image, pixels=pixels, held_bytes=HELD_BYTES)

    def _stored(self, pixels: np.ndarray) -> Computed:
        if self._scratch is None:
            self._scratch = tempfile.TemporaryFile()  # noqa: SIM115 (lives as long as the shelf)
            weakref.finalize(self, self._scratch.close)
        end = self._scratch.seek(0, 2)
        start = self._scratch.seek(end + -end % mmap.ALLOCATIONGRANULARITY)
        self._scratch.write(np.ascontiguousarray(pixels).data)
        self._scratch.flush()
        shape, dtype, length = pixels.shape, pixels.dtype, pixels.nbytes

        def read(rows: slice, columns: slice) -> np.ndarray:
            assert self._scratch is not None
            with mmap.mmap(self._scratch.fileno(), length, access=mmap.ACCESS_READ, offset=start) as mapped:
                return np.ndarray(shape, dtype, mapped)[rows, columns].copy()

        return Computed(shape, dtype, read)
