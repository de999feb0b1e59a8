"""The curvelet transform by wrapping (Candès, Demanet, Donoho and Ying, doi:10.1137/05064182X), seven levels."""

import math
from itertools import accumulate, groupby, pairwise

import numpy as np
from scipy import fft, sparse

from napari_paintreg.cradle.transforms.arrays import HOST, Array, Host
from napari_paintreg.cradle.transforms.tiling import Wedge, frequencies, tile_plane

DIRECTIONS = (4, 8, 8, 16, 16, 32)


class Curvelets:
    """A tight frame. The bands are complex arrays (wedges, rows, columns); the first is the low-pass."""

    def __init__(self, side: int, arrays: Host = HOST) -> None:
        self._side, self._arrays, self._shapes = side, arrays, []
        rows, columns, weights, start = [], [], [], 0
        for _, group in groupby(tile_plane(side, DIRECTIONS), lambda wedge: wedge.scale):
            wedges = list(group)
            places = [self._upright(wedge) for wedge in wedges]
            # Each wedge is wrapped around a rectangle so small that it only just does not overlap itself.
            length = fft.next_fast_len(max(int(np.ptp(along)) + 1 for along, _ in places))
            breadth = fft.next_fast_len(max(_breadth(along, across) for along, across in places))
            for wedge, (along, across) in zip(wedges, places, strict=True):
                rows.append(start + along % length * breadth + across % breadth)
                columns.append(wedge.indices)
                weights.append(wedge.weights)
                start += length * breadth
            self._shapes.append((len(wedges), length, breadth))
        entries = np.concatenate(weights), (np.concatenate(rows), np.concatenate(columns))
        wrap = sparse.csr_array(entries, (start, side * side)).astype(np.complex64)
        self._wrap, self._unwrap = arrays.product(wrap), arrays.product(wrap.T.tocsr())

    def _upright(self, wedge: Wedge) -> tuple[np.ndarray, np.ndarray]:
        """A wedge's frequencies, as along the axis that is nearer to it, and across that."""
        places = [frequencies(place, self._side) for place in np.divmod(wedge.indices, self._side)]
        along, across = sorted(places, key=lambda place: -np.abs(place).sum())
        return along, across

    def forward(self, block: Array) -> list[Array]:
        fourier = self._arrays.fft
        wrapped = self._wrap(fourier.fft2(block, norm="ortho").ravel())
        ends = pairwise(accumulate(map(math.prod, self._shapes), initial=0))
        return [
            fourier.ifft2(wrapped[start:stop].reshape(shape), norm="ortho")
            for (start, stop), shape in zip(ends, self._shapes, strict=True)
        ]

    def inverse(self, bands: list[Array]) -> Array:
        fourier, xp = self._arrays.fft, self._arrays.xp
        wrapped = xp.concat(
            [(fourier.fft2(band, norm="ortho") if band.any() else band).ravel() for band in bands]
        )
        return 2 * fourier.ifft2(self._unwrap(wrapped).reshape(self._side, self._side), norm="ortho").real


def _breadth(along: np.ndarray, across: np.ndarray) -> int:
    """The widest that a wedge is across, at any one place along."""
    order = np.lexsort((across, along))
    starts = np.flatnonzero(np.diff(along[order], prepend=along.min() - 1))
    return int((np.maximum.reduceat(across[order], starts) - across[order][starts]).max()) + 1
