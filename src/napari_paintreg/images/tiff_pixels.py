"""Windows of a large TIFF page. The file is open only during a read, so it is never locked."""

import mmap
import threading
from itertools import product
from pathlib import Path
from typing import IO

import numpy as np
import tifffile

from napari_paintreg.errors import FileError
from napari_paintreg.images.damage import check_jpeg, check_jpeg2000
from napari_paintreg.images.disk_array import ScratchFile
from napari_paintreg.images.pixels import LazyPixels, window_shape

MAPPED_BYTES = 2**25  # of a file mapped at once: mapped pages count as the process's memory
CHECKS = {tifffile.COMPRESSION.JPEG.value: check_jpeg} | dict.fromkeys(
    (33003, 33004, 33005, 34712), check_jpeg2000
)  # for damage, by the compression's number


def stamp_of(path: Path) -> tuple[int, int]:
    """Changes when the file does."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns


class TiffPixels(LazyPixels):
    """A page as (rows, columns, samples).

    An uncompressed page is read in place. Other strips and tiles are decoded once, when first needed, into
    a nameless scratch file, so that reading in any order costs no more than reading from the top. Either
    way the pixels lie in "stacks": the raw rows of one plane and one column of segments, top to bottom.
    """

    def __init__(
        self, path: Path, page: tifffile.TiffPage, scratch: ScratchFile | None = None, skip: int = 0
    ) -> None:
        """Many pages may share a `scratch` file. `skip` bytes lead to a later page that is stored like this one."""
        self._planes, _, height, width, self._samples = page.shaped
        dtype = np.dtype(np.uint8 if page.dtype == bool else page.dtype)
        super().__init__((height, width, self._planes * self._samples), dtype)
        self._path, self._stamp = path, stamp_of(path)
        self._offsets, self._counts = page.dataoffsets, page.databytecounts
        self._decode, self._tables = page.decode, page.jpegtables
        self._check = CHECKS.get(page.compression)
        self._height = page.tilelength if page.is_tiled else min(page.rowsperstrip, height)
        self._width = page.tilewidth if page.is_tiled else width
        self._down, self._across = -(-height // self._height), -(-width // self._width)
        self._row_bytes = self._width * self._samples * dtype.itemsize
        self._decoded: set[int] = set()
        self._scratch = None if page.is_final else scratch or ScratchFile()
        self._lock = self._scratch.lock if self._scratch else threading.Lock()
        if self._scratch is None:
            self._start, self._stored_type = (
                self._offsets[0] + skip,
                dtype.newbyteorder(page.parent.byteorder),
            )
        else:
            self._start = self._scratch.reserve(self._planes * self._across * height * self._row_bytes)
            self._stored_type = dtype

    def read(self, rows: slice, columns: slice) -> np.ndarray:
        out = np.empty(window_shape((rows, columns)) + self.shape[2:], self.dtype)
        across = range(columns.start // self._width, (columns.stop - 1) // self._width + 1)
        try:
            if stamp_of(self._path) != self._stamp:
                raise ValueError("it has changed since it was opened; open it again")
            with self._path.open("rb") as file:
                for plane, column in product(range(self._planes), across):
                    if self._scratch:
                        self._decode_missing(file, self._scratch.file, plane, column, rows)
                    edge = column * self._width
                    left, right = max(columns.start, edge), min(columns.stop, edge + self._width)
                    target = out[
                        :, left - columns.start : right - columns.start, plane : plane + self._samples
                    ]
                    self._copy(
                        self._scratch.file if self._scratch else file,
                        self._place(plane, column, rows.start),
                        left - edge,
                        target,
                    )
        except Exception as error:  # each codec has an error type of its own
            raise FileError(self._path, error) from error
        return out

    def _place(self, plane: int, column: int, row: int) -> int:
        return self._start + ((plane * self._across + column) * self.shape[0] + row) * self._row_bytes

    def _decode_missing(
        self, file: IO[bytes], scratch: IO[bytes], plane: int, column: int, rows: slice
    ) -> None:
        for down in range(rows.start // self._height, (rows.stop - 1) // self._height + 1):
            index = (plane * self._down + down) * self._across + column
            if index in self._decoded:
                continue
            top = down * self._height
            raw = np.zeros((min(self._height, self.shape[0] - top), self._width, self._samples), self.dtype)
            file.seek(self._offsets[index])
            coded = file.read(self._counts[index])
            if coded and self._check:
                self._check(self._tables[:-2] + coded[2:] if self._tables else coded)
            segment = self._decode(coded or None, index, jpegtables=self._tables)[0]
            if segment is not None:  # a sparse file leaves blank segments out
                raw[:, : segment.shape[2]] = segment[0, : len(raw)]
            with self._lock:
                scratch.seek(self._place(plane, column, top))
                scratch.write(raw.data)
                scratch.flush()
                self._decoded.add(index)

    def _copy(self, file: IO[bytes], offset: int, left: int, out: np.ndarray) -> None:
        """Fill `out` from raw rows that start at `offset`, mapping few of them at a time."""
        strides = self._row_bytes, self._samples * self.dtype.itemsize, self.dtype.itemsize
        band = max(1, MAPPED_BYTES // self._row_bytes)
        for top in range(0, len(out), band):
            target = out[top : top + band]
            start = offset + top * self._row_bytes
            skip = start % mmap.ALLOCATIONGRANULARITY
            length = skip + len(target) * self._row_bytes
            with self._lock:  # on Windows, mapping rewinds the file under whoever is writing to it
                mapped = mmap.mmap(file.fileno(), length, access=mmap.ACCESS_READ, offset=start - skip)
            with mapped:
                target[...] = np.ndarray(
                    target.shape, self._stored_type, mapped, skip + left * strides[1], strides
                )
