"""Follow one family of threads through a picture: their phase tells where each thread lies."""

from dataclasses import dataclass

import cv2
import numpy as np
import scipy.fft

from napari_paintreg.canvas.blocks import among_neighbours, cut, joined

HOP = 12  # cells between blocks, each of twice that: about twelve threads
# These four are shares of the threads' frequency.
DRIFT = 0.2  # how far from the usual the local frequency and direction are sought
ACROSS, ALONG = 0.3, 0.075  # the filter's widths: wide enough for uneven threads, and long along them
STEADY = 0.3  # a phase that runs further off the local frequency has slipped


def blurred(values: np.ndarray, sigma: float) -> np.ndarray:
    """As by a Gaussian, at a cost that does not grow with it."""
    if sigma < 3:
        return cv2.GaussianBlur(values, (0, 0), sigma)
    side = 2 * round(((4 * sigma**2 + 1) ** 0.5 - 1) / 2) + 1
    return cv2.blur(cv2.blur(cv2.blur(values, (side, side)), (side, side)), (side, side))


def evened(grey: np.ndarray, present: np.ndarray, period: float) -> np.ndarray:
    """The fine detail, at the same contrast everywhere, so that bold paint does not outweigh the weave."""
    detail = (grey - blurred(grey, period / 2)) * present
    strength = blurred(abs(detail), period)
    return detail / (strength + 0.1 * strength.mean() + 1e-12)


def _pairs(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values, np.complex64).view(np.float32).reshape(*values.shape, 2)


def _complex(pairs: np.ndarray) -> np.ndarray:
    return pairs.view(np.complex64)[..., 0]


@dataclass(frozen=True, eq=False)
class Threads:
    """`signal` has a value for each `cell` px, whose angle is the phase less that of the wave `vector`."""

    vector: np.ndarray
    cell: int
    signal: np.ndarray

    @classmethod
    def tracked(cls, detail: np.ndarray, vector: np.ndarray, cell: int) -> "Threads":
        """`detail` is `evened`, and its sides are whole cells. `vector` is (x, y) in threads a px."""
        mixed = cv2.blur(_pairs(detail * _wave(-vector, detail.shape)), (cell | 1,) * 2)
        small = _complex(cv2.resize(mixed, None, fx=1 / cell, fy=1 / cell, interpolation=cv2.INTER_AREA))
        spectra = scipy.fft.fft2(cut(small, HOP))
        steps = np.fft.fftfreq(2 * HOP, cell).astype(np.float32)
        places = 1 + (steps + 1j * steps[:, None]) / complex(*vector)  # the usual frequency is at 1
        power = among_neighbours(np.square(abs(spectra))) * (
            abs(places) * np.exp(-0.5 * abs((places - 1) / DRIFT) ** 2)
        )
        weights = np.square(np.square(power / (power.max(axis=(2, 3), keepdims=True) + 1e-20))) + 1e-9 * (
            places == 1
        )
        peaks = ((weights * places).sum(axis=(2, 3)) / weights.sum(axis=(2, 3))).astype(np.complex64)
        off = places.astype(np.complex64) / peaks[..., None, None] - 1
        spectra *= np.exp(-0.5 * (np.square(off.real / ACROSS) + np.square(off.imag / ALONG)))
        return cls(vector, cell, joined(scipy.fft.ifft2(spectra), small.shape))

    def wave(self) -> np.ndarray:
        """At each px. Its angle is zero on the lighter lines, be they the threads or the gaps between them."""
        large = cv2.resize(
            _pairs(self.signal), None, fx=self.cell, fy=self.cell, interpolation=cv2.INTER_CUBIC
        )
        return _complex(large) * _wave(self.vector, large.shape[:2])

    def frequencies(self) -> tuple[np.ndarray, np.ndarray]:
        """For each cell: the wave vector as x + iy in threads a px, and whether the phase runs steadily there."""
        rows, columns = (
            np.pad(self.signal, ((1, 1), (0, 0)), "edge"),
            np.pad(self.signal, ((0, 0), (1, 1)), "edge"),
        )
        across, down = (
            np.angle(columns[:, 1:] * columns[:, :-1].conj()),
            np.angle(rows[1:] * rows[:-1].conj()),
        )
        turns = (across[:, 1:] + across[:, :-1] + 1j * (down[1:] + down[:-1])) / (4 * np.pi * self.cell)
        off = abs(turns - _complex(blurred(_pairs(turns), HOP / 2)))
        return turns + complex(*self.vector), (off < STEADY * np.linalg.norm(self.vector)) & (
            abs(self.signal) > 1e-3
        )


def _wave(vector: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    rows, columns = (
        np.exp(2j * np.pi * speed * np.arange(side)).astype(np.complex64)
        for speed, side in zip(vector[::-1], shape, strict=True)
    )
    return np.outer(rows, columns)
