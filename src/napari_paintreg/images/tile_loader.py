"""Open hundreds of images at once: those that would not fit in memory wait in a scratch file."""

import threading
from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_paintreg.images.disk_array import DiskArray, ScratchFile
from napari_paintreg.images.image import Image
from napari_paintreg.images.reader import read_image

IN_MEMORY = 2**29  # bytes of pixels; their reduced and grey copies add as much again
HELD_BYTES = 2**20  # of the reduced copies of an image that did not fit


class TileLoader:
    def __init__(self) -> None:
        self._room, self._lock = IN_MEMORY, threading.Lock()
        self._scratch: ScratchFile | None = None

    def read(self, path: Path) -> Image:
        image = read_image(path)
        pixels = image.pixels
        if not isinstance(pixels, np.ndarray):
            return replace(image, held_bytes=HELD_BYTES)
        with self._lock:
            if pixels.nbytes <= self._room:
                self._room -= pixels.nbytes
                return image
            self._scratch = self._scratch or ScratchFile()
        stored = DiskArray(pixels.shape, pixels.dtype, self._scratch)
        stored[0 : len(pixels), 0 : pixels.shape[1]] = pixels
        return replace(image, pixels=stored, held_bytes=HELD_BYTES)
