"""Pictures that are too large to hold, and too costly to compute twice, wait in a nameless scratch file."""

import errno
import mmap
import shutil
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import DTypeLike

from napari_paintreg.errors import FileError
from napari_paintreg.images.pixels import BAND_PIXELS, LazyPixels, Pixels, Window, tiles
from napari_paintreg.progress import Progress, in_parallel
from napari_paintreg.threads import one_blas_thread

HELD_BYTES = 2**29  # a picture up to this size stays in memory


class ScratchFile:
    """Room for any number of pictures. The system deletes it even if the process is killed."""

    def __init__(self) -> None:
        self.file, self.lock = tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115 (lives as long as this)
        weakref.finalize(self, self.file.close)
        self._reserved = 0

    def mapped(self, offset: int, length: int) -> mmap.mmap:
        with self.lock:  # on Windows, mapping rewinds the file under whoever is claiming room in it
            return mmap.mmap(self.file.fileno(), length, offset=offset)

    def reserve(self, length: int) -> int:
        """The offset of so many bytes, to be written before they are read. A file is either reserved or claimed."""
        self._reserved += length
        return self._reserved - length

    def claim(self, length: int) -> int:
        """The offset of so many zero bytes. They are written now, as a full disk would crash a later mapping."""
        try:
            if shutil.disk_usage(tempfile.gettempdir()).free < length:
                raise OSError(errno.ENOSPC, "the disk is full")
            with self.lock:
                end = self.file.seek(0, 2)
                start = self.file.seek(end + -end % mmap.ALLOCATIONGRANULARITY)
                for done in range(0, length, 2**22):
                    self.file.write(bytes(min(2**22, length - done)))
                self.file.flush()
                return start
        except OSError as error:
            raise FileError(
                tempfile.gettempdir(), f"{length // 10**6} MB of scratch do not fit ({error.strerror})"
            ) from error


class DiskArray(LazyPixels):
    """Zero until it is written to, by windows."""

    def __init__(self, shape: tuple[int, ...], dtype: DTypeLike, scratch: ScratchFile | None = None) -> None:
        super().__init__(shape, dtype)
        self._scratch = scratch or ScratchFile()
        self._start = self._scratch.claim(self.nbytes)

    @contextmanager
    def _mapped(self, rows: slice) -> Iterator[tuple[tuple[int, ...], np.dtype, mmap.mmap, int]]:
        """Only while in use: mapped pages count as the process's memory."""
        row_bytes, height = self.nbytes // self.shape[0], rows.stop - rows.start
        start = self._start + rows.start * row_bytes
        skip = start % mmap.ALLOCATIONGRANULARITY
        with self._scratch.mapped(start - skip, skip + height * row_bytes) as mapped:
            yield (height, *self.shape[1:]), self.dtype, mapped, skip

    def read(self, rows: slice, columns: slice) -> np.ndarray:
        with self._mapped(rows) as layout:
            return np.ndarray(*layout)[:, columns].copy()

    def __setitem__(self, window: Window, block: np.ndarray) -> None:
        with self._mapped(window[0]) as layout:
            np.ndarray(*layout)[:, window[1]] = block


def blank(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray | DiskArray:
    return (
        np.zeros(shape, dtype)
        if np.prod(shape) * np.dtype(dtype).itemsize <= HELD_BYTES
        else DiskArray(shape, dtype)
    )


@one_blas_thread()
def computed(pixels: Pixels, progress: Progress, stage: str) -> Pixels:
    """The same picture, computed now and kept."""
    whole = blank(pixels.shape, pixels.dtype)

    def fill(window: Window) -> None:
        whole[window] = pixels[window]

    list(in_parallel(fill, tiles(pixels.shape, 512, BAND_PIXELS // 512), progress, stage))
    return whole
