"""Many bands on one grid: XRF maps, or a spectral cube. They are read as they are needed."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from napari_paintreg.errors import UsageError
from napari_paintreg.images.pixels import Computed, Pixels, Window, tiles, window_shape
from napari_paintreg.progress import Progress, in_parallel

MOST_BANDS = 16_384  # four times the channels of an XRF detector
GROUP_BYTES = 2**29  # of bands that are held at once
STRIP_BYTES = 2**25
Read = Callable[[slice, Window], np.ndarray]
"""From a range of bands and a window to their (bands, rows, columns) values."""


@dataclass(eq=False)
class Stack:
    """The bands behind an image, which is their mean.

    Attributes
    ----------
    shape : (bands, rows, columns)
    names : tuple of str
    wavelengths : tuple of float
        In the `unit`; empty if the file gives none.

    Examples
    --------
    >>> stack = read_stack("scan.hdr").bands
    >>> iron, spectrum = np.asarray(stack.band("Fe K")), stack.spectrum(120, 80)
    """

    shape: tuple[int, int, int]
    dtype: np.dtype
    read: Read
    names: Sequence[str] = ()
    wavelengths: Sequence[float] = ()
    unit: str = ""
    no_data: float | None = None  # the value that marks it
    bad: frozenset[int] = frozenset()  # bands that the instrument marks as such
    files: dict[Path, tuple[int, int]] = field(
        default_factory=dict
    )  # with their stamps when they were opened
    mean: Pixels | None = None

    def __post_init__(self) -> None:
        if self.no_data is not None and self.dtype.kind != "f":
            limits = np.iinfo(self.dtype.name)  # headers keep such values as -9999 whatever the type
            held = limits.min <= self.no_data <= limits.max and self.no_data % 1 == 0
            self.no_data = int(self.no_data) if held else None
        plain = [f"{one:g} {self.unit}".strip() for one in self.wavelengths]
        plain = plain or [f"band {number + 1}" for number in range(self.shape[0])]
        names = [
            " ".join(name.split()) or other for name, other in zip(self.names or plain, plain, strict=True)
        ]
        repeated = len({name.casefold() for name in names}) < len(names)
        self.names = tuple(f"{name} ({number})" if repeated else name for number, name in enumerate(names, 1))

    def index(self, band: int | str) -> int:
        """From a band's name, or its number from 0."""
        if band in self.names or band in range(self.shape[0]):
            return self.names.index(band) if isinstance(band, str) else band
        raise UsageError(f"There is no band {band!r}: they run from {self.names[0]} to {self.names[-1]}.")

    def measured(self, values: np.ndarray) -> np.ndarray:
        """As float32, with NaN where there is no data."""
        with np.errstate(over="ignore"):  # doubles may mark it with their lowest value
            floats = values.astype(np.float32)
            if self.no_data is not None:
                floats[floats == np.float32(self.no_data)] = np.nan
        return floats

    def band(self, band: int | str) -> Pixels:
        """One band in its own type, lazily."""
        number = self.index(band)
        return Computed(
            self.shape[1:], self.dtype, lambda *window: self.read(slice(number, number + 1), window)[0]
        )

    def spectrum(self, x: float, y: float, radius: int = 0) -> np.ndarray:
        """Every band's value at a pixel, or its mean within so many px."""
        column, row = math.floor(x + 0.5), math.floor(y + 0.5)
        if not (0 <= row < self.shape[1] and 0 <= column < self.shape[2]):
            raise UsageError("That spot lies outside the scan.")
        rows, columns = (
            slice(max(0, at - radius), min(side, at + radius + 1))
            for at, side in zip((row, column), self.shape[1:], strict=True)
        )
        return self.measured(self.read(slice(0, self.shape[0]), (rows, columns))).mean(axis=(1, 2))

    def each(self) -> Iterator[Pixels]:
        """All bands in order. They are read in groups, since a cube may keep each pixel's bands together."""
        count, height, width = self.shape
        group = GROUP_BYTES // (height * width * self.dtype.itemsize)
        for first in range(0, count, group or 1):
            if group:
                held = self.read(slice(first, min(first + group, count)), np.s_[0:height, 0:width])
                yield from (band.copy() for band in held)
                del held
            else:
                yield self.band(first)

    def fill_with_mean(self, mean: Pixels, progress: Progress) -> None:
        """Of the bands that are good, and hold data there."""
        count, _, width = self.shape
        group = max(1, STRIP_BYTES // (4 * width))

        def fill(window: Window) -> None:
            sums, counts = np.zeros((2, *window_shape(window)), np.float32)
            for first in range(0, count, group):
                values = self.measured(self.read(slice(first, min(first + group, count)), window))
                if self.bad:
                    values = values[[first + index not in self.bad for index in range(len(values))]]
                known = np.isfinite(values)
                whole = known.all()
                sums += values.sum(axis=0, where=True if whole else known)
                counts += len(values) if whole else known.sum(axis=0)
            mean[window] = sums / np.where(counts > 0, counts, np.nan)  # type: ignore[index]

        list(
            in_parallel(
                fill, tiles(self.shape[1:], max(1, group // count), width), progress, "Reading the bands"
            )
        )
