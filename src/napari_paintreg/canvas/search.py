"""Find the two families of threads, as a pair of peaks in the spectra of windows all over a picture."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
import scipy.fft

from napari_paintreg.images.channels import for_opencv, holds_data, to_grey
from napari_paintreg.images.image import Image
from napari_paintreg.progress import Progress, in_parallel, silent

WINDOW, MOST_WINDOWS = 128, 240  # px, and how many of them at each level of the pyramid
LONGEST_PERIOD = 200  # px: 4 threads/cm at 2,000 ppi
PERIODS = 2.3, 22  # px that a window can judge
FEWEST_THREADS = 14  # across a picture: a cradle has fewer members
WORKING_PERIOD = 7.5  # px at least, and under twice that: enough for the overtones of the threads
PROMINENT = 2.4  # times the power around it, for the weaker of the two peaks
MOST_SKEW, MOST_RATIO = 15, 2.3  # degrees off square, and of the two counts
_BINS = np.stack(np.meshgrid(*[np.arange(WINDOW) - WINDOW // 2] * 2), axis=-1)
_RADII = np.hypot(*np.moveaxis(_BINS, -1, 0))


@dataclass(frozen=True)
class Lattice:
    """Of the vertical and of the horizontal threads: the (x, y) of their wave vector, in threads a px."""

    vertical: tuple[float, float]
    horizontal: tuple[float, float]

    @property
    def vectors(self) -> np.ndarray:
        return np.array([self.vertical, self.horizontal])

    @property
    def level(self) -> int:
        """That of the pyramid on which it is worked."""
        return max(0, math.floor(math.log2(self.periods.min() / WORKING_PERIOD)))

    @property
    def periods(self) -> np.ndarray:
        return 1 / np.linalg.norm(self.vectors, axis=1)


@dataclass(frozen=True, eq=False)
class _Peak:
    vector: np.ndarray  # threads a px of the whole picture
    prominence: float
    power: float  # its share of the windows' fine detail


def candidates(image: Image, progress: Progress = silent) -> list[Lattice]:
    """The likeliest first. Any picture gives some; only tracking tells whether they are threads."""
    found: list[tuple[float, Lattice]] = []
    lowest = max(1 / LONGEST_PERIOD, FEWEST_THREADS / min(image.shape))
    levels = [index for index in range(5) if lowest * 2**index < (0.12 if index else 0.4)]
    spectra = in_parallel(lambda index: _spectrum(image, index), levels, progress, "Looking for the weave")
    for index, power in zip(levels, spectra, strict=True):
        found += sorted(_pairs(_peaks(power, index), lowest), key=lambda each: -each[0])[:2]
    return [lattice for _, lattice in sorted(found, key=lambda each: -each[0])]


def _spectrum(image: Image, index: int) -> np.ndarray:
    """The mean power of windows of one level, each weighing the same. The lowest frequency is in the middle."""
    level = image.pyramid.level(index)
    height, width = (min(side, WINDOW) for side in level.shape[:2])
    step = max(WINDOW // 3, math.sqrt(level.shape[0] * level.shape[1] / MOST_WINDOWS))
    tops, lefts = (
        np.linspace(0, side - own, 1 + int((side - own) / step)).astype(int).tolist()
        for side, own in zip(level.shape, (height, width), strict=False)
    )
    taper, power = (
        np.outer(np.hanning(height), np.hanning(width)).astype(np.float32),
        np.full((WINDOW, WINDOW), 1e-12),
    )
    for block in (level[top : top + height, left : left + width] for top in tops for left in lefts):
        grey = for_opencv(to_grey(block)).astype(np.float32)
        if holds_data(block).all() and np.ptp(grey):
            grey = (grey - grey.min()) / np.ptp(grey)
            detail = grey - cv2.GaussianBlur(grey, (0, 0), 5)
            own = np.square(abs(scipy.fft.fft2(detail * taper, (WINDOW, WINDOW))))
            power += own / (own.sum() + 1e-12)
    return np.fft.fftshift(power / power.sum())


def _peaks(power: np.ndarray, index: int) -> list[_Peak]:
    """Those that stand out both from their ring and along their own ray, as wood grain and brush marks do not."""
    blocks = (_BINS + 1) % max(1, WINDOW * 2**index // 8) <= 2  # where JPEG's squares have their own peaks
    if index < 3:
        power = np.where(
            blocks.all(axis=-1), np.minimum(power, cv2.medianBlur(power.astype(np.float32), 5)), power
        )
    power = cv2.GaussianBlur(power, (0, 0), 0.8)
    rings = _RADII.round().astype(int)
    floor = np.array([np.median(power[rings == radius]) for radius in range(rings.max() + 1)])
    ratio = power / np.interp(_RADII, np.arange(len(floor)), floor)
    tops = (ratio == cv2.dilate(ratio, np.ones((3, 3)))) & (ratio > PROMINENT) & (_BINS.sum(axis=-1) >= 0)
    peaks = []
    for row, column in np.argwhere(tops & (WINDOW / PERIODS[1] < _RADII) & (WINDOW / PERIODS[0] > _RADII)):
        near = np.s_[row - 1 : row + 2, column - 1 : column + 2]
        weights = ratio[near] - ratio[near].min() + 1e-9
        place = np.tensordot(weights, _BINS[near], 2) / weights.sum()
        ray = (
            np.rint(np.linspace(0.55, 1.45, 19)[:, None] * place + WINDOW // 2)
            .astype(int)
            .clip(0, WINDOW - 1)
        )
        along = ratio[ray[:, 1], ray[:, 0]]
        prominence = min(
            ratio[row, column], 1.5 * ratio[row, column] / max(along[:9].min(), along[10:].min())
        )
        if prominence > PROMINENT:
            excess = power[row, column] * (1 - 1 / prominence)
            peaks.append(_Peak(place / WINDOW / 2**index, prominence, excess))
    return sorted(peaks, key=lambda peak: -peak.power)[:24]


def _pairs(peaks: list[_Peak], lowest: float) -> list[tuple[float, Lattice]]:
    """Each pair that could be the threads, with its merit. Diagonals and overtones of the weave make pairs too."""

    def is_overtone(peak: _Peak) -> bool:
        size = np.linalg.norm(peak.vector)
        return any(
            np.linalg.norm(peak.vector - times * other.vector) < 0.08 * size
            and other.power > 0.4 * peak.power
            for other in peaks
            for times in (2, 3)
        )

    usable = [one for one in peaks if lowest <= np.linalg.norm(one.vector) and not is_overtone(one)]
    found = []
    for first in (one for one in usable if abs(one.vector[0]) >= abs(one.vector[1])):
        for second in usable:
            across, down = complex(*first.vector), complex(*second.vector)
            skew, tilt = abs(np.angle(down / across, deg=True)) - 90, np.angle(across)
            if abs(skew) < MOST_SKEW and 1 / MOST_RATIO < abs(down / across) < MOST_RATIO:
                merit = math.sqrt(first.power * second.power) * min(first.prominence, second.prominence, 10)
                lattice = Lattice(
                    (across.real, across.imag), tuple((second.vector * np.sign(down.imag)).tolist())
                )
                found.append((merit * (0.03 + math.cos(2 * tilt) ** 2), lattice))
    return found
