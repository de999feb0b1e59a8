"""The dual-tree complex wavelet transform (Kingsbury, doi:10.1006/acha.2000.0343), six levels.

The filter tables come from the `dtcwt` package, whose own transform is slow and needs NumPy 1.
"""

import numpy as np
from dtcwt import coeffs
from scipy import sparse

from napari_paintreg.cradle.transforms.arrays import HOST, Array, Host, Operator

LEVELS = 6
_HALF = 0.5**0.5


class Wavelets:
    """The first band is the low-pass; then come complex arrays (6 directions, rows, columns), fine to coarse."""

    def __init__(self, side: int, arrays: Host = HOST) -> None:
        self._arrays, self._xp = arrays, arrays.xp
        low, low_back, high, high_back = (taps.astype(np.float32) for taps in coeffs.biort("near_sym_a"))
        self._first, self._first_back = (
            [
                arrays.filter(*taps, side)
                for taps in ((smooth, smooth), (smooth, sharp), (sharp, sharp), (sharp, smooth))
            ]
            for smooth, sharp in ((low, high), (low_back, high_back))
        )
        low_a, low_b, _, _, high_a, high_b, _, _ = (taps.ravel() for taps in coeffs.qshift("qshift_a"))
        later = [
            sparse.vstack(
                [_trees(side >> level, low_b, low_a), _trees(side >> level, high_b, high_a)], "csr", "f4"
            )
            for level in range(LEVELS - 1)
        ]
        self._later = [arrays.product(matrix) for matrix in later]
        self._later_back = [
            arrays.product(matrix.T.tocsr()) for matrix in later
        ]  # these levels are orthonormal

    def forward(self, block: Array) -> list[Array]:
        low, *high = (filtered(block) for filtered in self._first)
        bands = [self._paired(high)]
        for product in self._later:
            both, half = self._on_both_axes(product, low), len(low) // 2
            low = both[:half, :half]
            bands.append(self._paired([both[half:, :half], both[half:, half:], both[:half, half:]]))
        return [low[None], *bands]

    def inverse(self, bands: list[Array]) -> Array:
        low, xp = bands[0][0], self._xp
        for product, band in zip(self._later_back[::-1], bands[:1:-1], strict=True):
            below, diagonal, right = self._unpaired(band)
            low = self._on_both_axes(
                product, xp.vstack([xp.hstack([low, right]), xp.hstack([below, diagonal])])
            )
        parts = zip(self._first_back, [low, *self._unpaired(bands[1])], strict=True)
        return sum(filtered(part) for filtered, part in parts)

    def _on_both_axes(self, product: Operator, block: Array) -> Array:
        return self._arrays.transposed(product(self._arrays.transposed(product(block))))

    def _complex(self, *shape: int) -> Array:
        return self._xp.empty(shape, dtype=self._xp.complex64, device=self._arrays.device)

    def _paired(self, parts: list[Array]) -> Array:
        """Each 2 x 2 square of a real band holds the four trees: they make two complex bands, of opposite slopes."""
        bands, xp = self._complex(6, len(parts[0]) // 2, len(parts[0]) // 2), self._xp
        for index, part in enumerate(parts):
            upper, lower = part[::2].view(xp.complex64) * _HALF, part[1::2].view(xp.complex64) * (1j * _HALF)
            xp.add(upper, lower, out=bands[index])
            xp.subtract(upper, lower, out=bands[5 - index])
        return bands

    def _unpaired(self, bands: Array) -> Array:
        parts = self._complex(3, 2 * bands.shape[1], bands.shape[2])
        for index in range(3):
            parts[index, ::2] = (bands[index] + bands[5 - index]) * _HALF
            parts[index, 1::2] = (bands[index] - bands[5 - index]) * (-1j * _HALF)
        return parts.view(self._xp.float32)


def _trees(length: int, first: np.ndarray, second: np.ndarray) -> sparse.csr_array:
    """Filter the even and the odd samples by one tree each, keep every second, and interleave them again."""
    output, tap = np.meshgrid(np.arange(length // 4), np.arange(len(first)), indexing="ij")
    rows, columns = [], []
    for tree in (0, 1):
        place = (4 * output + len(first) + tree - 2 * tap) % (2 * length)
        columns.append(np.minimum(place, 2 * length - 1 - place))  # mirrored at both ends
        rows.append(2 * output + (tree if first @ second > 0 else 1 - tree))
    weights = [np.broadcast_to(taps, output.shape) for taps in (first, second)]
    return sparse.csr_array((np.ravel(weights), (np.ravel(rows), np.ravel(columns))), (length // 2, length))
