"""Thread counts and angles, in windows of 1 cm."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

FAMILIES = "vertical", "horizontal"
# Noise, put through the tracker, is steady in 0.85 of its cells and has a strength of 0.05.
STEADY, STRONG = 0.905, 0.09
THREADS_A_WINDOW = 14  # without a scale
MOST_SAMPLES = 1000  # along the side of a map


def readings(sums: np.ndarray) -> np.ndarray:
    """The wave vector as x + iy, from (..., 5) means of a patch's evidence; NaN where it cannot be counted."""
    across, down, steady, strength, known = np.moveaxis(sums, -1, 0)
    countable = (known > 0.6) & (steady > STEADY * known) & (strength > STRONG * known)
    return np.where(countable, (across + 1j * down) / np.maximum(steady, 1e-6), np.nan)


@dataclass(frozen=True, eq=False)
class Counts:
    """The threads of a picture of `shape`. `evidence` is that of its patches, for each square of `block` px.

    Counts are in threads/cm, or in threads/px if `mm_per_px` is None.
    """

    evidence: np.ndarray
    block: int
    shape: tuple[int, int]
    period: float
    mm_per_px: float | None
    aspect: float

    @property
    def unit(self) -> str:
        return "cm" if self.mm_per_px else "px"

    @property
    def window(self) -> np.ndarray:
        """Its width and height in px."""
        return np.array([1, 1 / self.aspect]) * (
            10 / self.mm_per_px if self.mm_per_px else THREADS_A_WINDOW * self.period
        )

    def _places(self, steps: np.ndarray) -> list[np.ndarray]:
        """The x and the y of windows so many px apart, centred on the picture."""
        counts = np.maximum(1, np.floor(np.array(self.shape[::-1]) / steps + 1e-6))
        return [
            (side - 1) / 2 + step * (np.arange(count) - (count - 1) / 2)
            for side, step, count in zip(self.shape[::-1], steps, counts, strict=True)
        ]

    def _at(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Counts and angles (rows, columns, family) in the windows around some places."""
        sums = self.evidence
        for places, side in ((y, self.window[1]), (x, self.window[0])):
            edges = np.arange(len(sums) + 1) * self.block - 0.5
            shares = np.diff(np.clip(edges, places[:, None] - side / 2, places[:, None] + side / 2)).astype(
                np.float32
            )
            sums = np.tensordot(shares / (shares.sum(axis=1, keepdims=True) + 1e-9), sums, 1).swapaxes(0, 1)
        vectors = readings(sums)
        vectors = vectors.real + 1j * vectors.imag / self.aspect
        return abs(vectors) * (10 / self.mm_per_px if self.mm_per_px else 1), -np.angle(
            vectors * (1, -1j), deg=True
        )

    def table(self) -> np.ndarray:
        """A row for each window: x, y, the two counts, and the two angles."""
        x, y = self._places(self.window)
        return np.dstack([*np.meshgrid(x, y), *self._at(x, y)]).reshape(-1, 6)

    @cached_property
    def map_step(self) -> np.ndarray:
        """The px across and down between the samples of the maps, whose windows overlap."""
        return self.window * max(0.25, (np.array(self.shape[::-1]) / self.window).max() / MOST_SAMPLES)

    @cached_property
    def maps(self) -> tuple[np.ndarray, np.ndarray]:
        """Counts, and angles in degrees anticlockwise: each (rows, columns, family), NaN where nothing is counted."""
        return self._at(*self._places(self.map_step))

    def figures(self, family: int) -> tuple[float, float, float] | None:
        """The mean count, its standard deviation between windows, and the share of the picture that was counted."""
        counts = self.maps[0][..., family]
        known = counts[np.isfinite(counts)]
        return (float(known.mean()), float(known.std()), known.size / counts.size) if known.size else None

    def describe(self) -> str:
        decimals = 1 if self.mm_per_px else 4
        words = [
            f"{name.capitalize()} threads: {found[0]:.{decimals}f} ± {found[1]:.{decimals}f} per {self.unit}, "
            f"counted in {found[2]:.0%} of the picture."
            if (found := self.figures(family))
            else f"The {name} threads could not be counted."
            for family, name in enumerate(FAMILIES)
        ]
        return " ".join(words + ["No scale is set, so these are per pixel."] * (not self.mm_per_px))
