"""Measure, block by block and to a fraction of a pixel, where a transform is still off."""

from collections.abc import Callable
from dataclasses import astuple, dataclass
from functools import cache

import cv2
import numpy as np

from napari_paintreg.geometry.fitting import Shapes
from napari_paintreg.geometry.patches import Lattice
from napari_paintreg.geometry.transform import Transform, outline
from napari_paintreg.progress import Progress, in_parallel, silent
from napari_paintreg.registration.structure import as_pairs, structure
from napari_paintreg.registration.subject import Subject

BATCH_PIXELS = 2**18  # px of blocks handled at once: large enough for NumPy, small enough for the cache
REACH = 0.25  # of a block's side: the largest shift that leaves enough of it in common
PEAK_RADIUS = 3  # px around a peak that belong to it
SHARP, SOFT = 0.5, 1.0  # px of blur on a correlation: the first locates better, the second bears more noise


@dataclass(frozen=True, eq=False)
class Matches:
    """Pairs of (N, 2) points. `clarity` is the correlation peak over its best rival: 1 is no evidence."""

    reference: np.ndarray
    moving: np.ndarray
    clarity: np.ndarray

    def __len__(self) -> int:
        return len(self.clarity)

    def __getitem__(self, chosen: np.ndarray | slice) -> "Matches":
        return Matches(self.reference[chosen], self.moving[chosen], self.clarity[chosen])

    def joined(self, *others: "Matches") -> "Matches":
        return Matches(*map(np.concatenate, zip(*map(astuple, (self, *others)), strict=True)))


@dataclass(frozen=True)
class Pair:
    reference: Subject
    moving: Subject

    def box(self, transform: Transform) -> np.ndarray:
        """The top left and bottom right (2, 2) of the box on the reference that both pictures reach."""
        start, size = self.moving.extent[0], np.ptp(self.moving.extent, axis=0) + 1
        footprint = transform.to_reference(start + outline((size[1], size[0]), 16))
        return np.clip([footprint.min(axis=0), footprint.max(axis=0)], *self.reference.extent)

    @property
    def shapes(self) -> Shapes:
        return self.reference.shape, self.moving.shape

    def coarser_pixel(self, transform: Transform) -> float:
        """The size of the coarser image's pixels, in reference px."""
        return max(1, 1 / transform.scale(self.box(transform).mean(axis=0)))

    def parts(self, transform: Transform) -> list[tuple["Pair", Transform]]:
        """For each piece, this pair with only that piece of the moving image, and its transform."""
        if transform.pieces is None:
            return [(self, transform)]
        partition = transform.pieces.on_moving
        cells = [
            [cell for cell, own in zip(partition.cells, partition.labels == label, strict=True) if own]
            for label in range(len(transform.parts))
        ]
        return [
            (Pair(self.reference, self.moving.within(own)), one)
            for own, one in zip(cells, transform.parts, strict=True)
        ]

    def blocks(
        self, transform: Transform, centres: np.ndarray, size: int, step: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Blocks (N, size, size) of both images around points of the reference, and where both are usable."""
        here, seen = self.reference.blocks(Lattice.of(Transform(np.eye(3)), centres, size, step))
        there, shown = self.moving.blocks(Lattice.of(transform, centres, size, step))
        return here, there, seen & shown

    def side(self, transform: Transform) -> float:
        """Of the overlap, in reference px."""
        return float(np.sqrt(np.ptp(self.box(transform), axis=0).prod()))

    def usable(self, transform: Transform, points: np.ndarray) -> np.ndarray:
        """Which points of the reference can be seen in both images."""
        return np.asarray(self.reference.usable(points) & self.moving.usable(transform.to_moving(points)))

    def grid(self, transform: Transform, block: float, spacing: float) -> np.ndarray:
        """Centres, about `spacing` apart, for blocks of side `block` over the overlap; all in reference px."""
        box = self.box(transform)
        inset = np.minimum(0.4 * block, (box[1] - box[0]) / 2)
        axes = (
            np.linspace(low, high, round((high - low) / spacing) + 1)
            for low, high in zip(box[0] + inset, box[1] - inset, strict=True)
        )
        centres = np.dstack(np.meshgrid(*axes)).reshape(-1, 2)
        return np.asarray(centres[self.usable(transform, centres)])

    def match(
        self,
        transform: Transform,
        centres: np.ndarray,
        size: int,
        step: float,
        blur: float = SOFT,
        progress: Progress = silent,
    ) -> Matches:
        """Correlate blocks of `size` pixels, each `step` reference px, sampled through `transform`."""
        if not len(centres):
            return Matches(centres, centres, np.zeros(0))
        peaks = self.correlate(transform, centres, size, step, blur, progress, peaks_of)
        return Matches(centres, transform.to_moving(centres + peaks[:, :2] * step), peaks[:, 2])

    def correlate(
        self,
        transform: Transform,
        centres: np.ndarray,
        size: int,
        step: float,
        blur: float = SOFT,
        progress: Progress = silent,
        digest: Callable[[np.ndarray], np.ndarray] = np.asarray,
    ) -> np.ndarray:
        """Each block's correlation over the shifts within reach, with none in the middle; or a `digest` of those."""

        def measure(batch: slice) -> np.ndarray:
            here, there, usable = self.blocks(transform, centres[batch], size, step)
            window = _window(size, usable)
            reference = _spectra(here, window, self.reference.grey_range)
            return digest(_correlate(reference, _spectra(there, window, self.moving.grey_range), blur))

        count = max(1, min(BATCH_PIXELS // size**2, max(-(-len(centres) // 2), BATCH_PIXELS // 8 // size**2)))
        batches = [slice(start, start + count) for start in range(0, len(centres), count)]
        return np.concatenate(list(in_parallel(measure, batches, progress, "Matching")))


@cache
def _taper(size: int) -> np.ndarray:
    ramp = np.sin(
        np.pi / 2 * np.clip((np.minimum(np.arange(size), np.arange(size)[::-1]) - 0.5) / (size / 5), 0, 1)
    )
    return np.outer(ramp**2, ramp**2).astype(np.float32)


def _window(size: int, usable: np.ndarray) -> np.ndarray:
    """Weights that fade towards each block's border, and towards what cannot be used."""
    if not len(partly := np.flatnonzero(~usable.all(axis=(1, 2)))):
        return _taper(size)[None]
    windows = np.repeat(_taper(size)[None], len(usable), axis=0)
    shrunk = cv2.erode(usable[partly].reshape(-1, size).view(np.uint8), np.ones((7, 7), np.uint8))
    windows[partly] *= cv2.boxFilter(shrunk, cv2.CV_32F, (5, 5)).reshape(-1, size, size)
    return windows


def _spectra(blocks: np.ndarray, window: np.ndarray, grey_range: float) -> np.ndarray:
    # Stacked into one tall picture; the window hides the rows where blocks touch.
    fields = structure(blocks.reshape(-1, blocks.shape[2]), grey_range).reshape(blocks.shape)
    fields *= window
    means = fields.sum(axis=(1, 2)) / (window.sum(axis=(1, 2)) + 1e-6)
    fields -= window * means[:, None, None]
    for field in as_pairs(fields):
        cv2.dft(field, field)
    return fields


@cache
def _peak_filter(size: int, blur: float) -> np.ndarray:
    """Blurs the correlation, and moves zero shift to the middle."""
    frequencies = np.fft.fftfreq(size)
    along = np.exp(-2 * (np.pi * blur * frequencies) ** 2) * (-1) ** np.arange(size)
    return np.outer(along, along).astype(np.float32)


def _correlate(reference: np.ndarray, moving: np.ndarray, blur: float) -> np.ndarray:
    """Half-whitened correlations, cut to the shifts within reach."""
    size = reference.shape[1]
    moving *= np.conjugate(reference, out=reference)
    moving *= _peak_filter(size, blur) / np.sqrt(np.abs(moving) + np.float32(1e-9))
    for cross in as_pairs(moving):
        cv2.idft(cross, cross)
    near = slice(size // 2 - int(REACH * size), size // 2 + int(REACH * size) + 1)
    return np.ascontiguousarray(moving[:, near, near].real)


def peaks_of(surfaces: np.ndarray) -> np.ndarray:
    """(N, 3): the shift x, y of each surface's peak, and its clarity."""
    count, side, _ = surfaces.shape
    row, column = np.divmod(surfaces.reshape(count, -1).argmax(axis=1), side)
    on_border = (np.minimum(row, column) == 0) | (np.maximum(row, column) == side - 1)
    row, column, each = row.clip(1, side - 2), column.clip(1, side - 2), np.arange(count)
    peak = surfaces[each, row, column]

    def at(down: int, right: int) -> np.ndarray:  # logarithms, since the peak is close to a Gaussian
        return np.asarray(
            np.log(np.maximum(surfaces[each, row + down, column + right], 0.05 * np.abs(peak) + 1e-9))
        )

    slope_x, slope_y = (at(0, 1) - at(0, -1)) / 2, (at(1, 0) - at(-1, 0)) / 2
    xx, yy = 2 * at(0, 0) - at(0, 1) - at(0, -1), 2 * at(0, 0) - at(1, 0) - at(-1, 0)
    xy = (at(1, -1) + at(-1, 1) - at(1, 1) - at(-1, -1)) / 4
    determinant = np.maximum(xx * yy - xy**2, 0.2 * xx * yy + 1e-9)
    x = column + ((yy * slope_x - xy * slope_y) / determinant).clip(-1, 1)
    y = row + ((xx * slope_y - xy * slope_x) / determinant).clip(-1, 1)
    # A rival is another summit, or the peak's own ridge if that runs on, as it does along a straight edge.
    stacked = surfaces.reshape(-1, side)
    summits = (stacked >= cv2.dilate(stacked, None)).reshape(surfaces.shape)
    summits[each, row, column] = False
    far_rows, far_columns = (abs(np.arange(side) - place[:, None]) > PEAK_RADIUS for place in (row, column))
    rival = (surfaces * (summits | far_rows[:, :, None] | far_columns[:, None])).max(axis=(1, 2))
    clarity = np.where(on_border, 0, peak / np.maximum(rival, 0.05 * np.abs(peak) + 1e-9))
    return np.column_stack([x - side // 2, y - side // 2, clarity])
