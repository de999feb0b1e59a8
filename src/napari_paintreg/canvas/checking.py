"""Check a count by eye: the threads that were found along a line."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike

from napari_paintreg.canvas.counts import FAMILIES, readings
from napari_paintreg.canvas.patch import Patch
from napari_paintreg.canvas.weave import Weave
from napari_paintreg.errors import UsageError
from napari_paintreg.geometry.transform import inside
from napari_paintreg.images.pixels import grown

FEWEST_THREADS, MOST_THREADS = 3, 150


@dataclass(frozen=True, eq=False)
class LineCount:
    """`ticks` are the (x, y) of each darker line that is crossed; `along` is a tick's half, along the threads."""

    ends: np.ndarray
    ticks: np.ndarray
    along: np.ndarray
    family: int
    count: float  # a cm or a px, square to the threads
    unit: str
    sure: bool

    def describe(self) -> str:
        figure = f"{self.count:.{1 if self.unit == 'cm' else 4}f} per {self.unit}"
        doubt = " The weave is faint here: judge the ticks by eye." * (not self.sure)
        return f"The line crosses {len(self.ticks)} {FAMILIES[self.family]} threads: {figure}.{doubt}"

    @property
    def lines(self) -> list[np.ndarray]:
        """The line itself and its ticks, to be drawn."""
        return [self.ends, *(np.array([tick - self.along, tick + self.along]) for tick in self.ticks)]


def count_along(weave: Weave, start: ArrayLike, end: ArrayLike) -> LineCount:
    """Tick the threads along a line.

    Parameters
    ----------
    weave : Weave
    start, end : (x, y)

    Returns
    -------
    LineCount
        With `ticks`, `count` and `describe()`.

    Examples
    --------
    >>> print(count_along(weave, (100, 200), (400, 200)).describe())
    """
    ends, lattice, counts = np.array([start, end], float), weave.lattice, weave.counts
    if lattice is None or counts is None:
        raise UsageError("There is no weave to count.")
    crossed = abs(lattice.vectors @ (ends[1] - ends[0]))
    if not (inside(ends, weave.source.shape).all() and FEWEST_THREADS <= crossed.max() <= MOST_THREADS):
        raise UsageError(
            f"Draw the line within the picture, across {FEWEST_THREADS} to {MOST_THREADS} threads."
        )
    family, factor = int(crossed.argmax()), 2**lattice.level
    (left, top), (right, bottom) = (np.sort(ends, axis=0).clip(0) // factor).astype(int).tolist()
    shape = weave.source.pyramid.level(lattice.level).shape
    window, _ = grown(np.s_[top : bottom + 1, left : right + 1], round(10 * counts.period / factor), shape)
    patch = Patch.at(weave.source, lattice, window)
    shares = np.linspace(0, 1, round(16 * crossed.max()))
    places = (
        (ends[0] + shares[:, None] * (ends[1] - ends[0]) + 0.5) / factor
        - 0.5
        - (window[1].start, window[0].start)
    ).clip(0)
    wave = patch.threads[family].wave()
    real, imaginary = (
        cv2.remap(
            np.ascontiguousarray(one),
            places[None].astype(np.float32),
            None,
            cv2.INTER_LINEAR,
            borderMode=cv2.BORDER_REPLICATE,
        )[0]
        for one in (wave.real, wave.imag)
    )
    turns = np.unwrap(np.arctan2(imaginary, real)) / (2 * np.pi) + 0.5
    turns = np.maximum.accumulate(turns * np.sign(turns[-1] - turns[0]))
    at = np.interp(np.arange(np.ceil(turns[0]), turns[-1]), turns, shares)
    evidence = patch.evidence()
    columns, rows = (
        np.minimum(places // patch.threads[family].cell, np.array(evidence.shape[1::-1]) - 1).astype(int).T
    )
    sums = evidence[rows, columns, family].mean(axis=0)
    vector = sums[:2] if sums[2] else lattice.vectors[family]
    square = abs(vector @ (ends[1] - ends[0])) / np.linalg.norm(vector / (1, counts.aspect))
    count = (turns[-1] - turns[0]) / square * (10 / counts.mm_per_px if counts.mm_per_px else 1)
    along = np.array([-vector[1], vector[0]]) / np.linalg.norm(vector) * counts.period
    ticks = ends[0] + at[:, None] * (ends[1] - ends[0])
    return LineCount(ends, ticks, along, family, float(count), counts.unit, bool(np.isfinite(readings(sums))))
