"""The dual-tree complex wavelet transform (Kingsbury, doi:10.1006/acha.2000.0343), six levels.

The filter tables come from the `dtcwt` package, whose own transform is slow and needs NumPy 1.
"""

import cv2
import numpy as np
from dtcwt import coeffs
from scipy import sparse

LEVELS = 6
_HALF = np.float32(0.5**0.5)


class Wavelets:
    """The first band is the low-pass; then come complex arrays (6 directions, rows, columns), fine to coarse."""

    def __init__(self, side: int) -> None:
        low, low_back, high, high_back = (taps.astype(np.float32) for taps in coeffs.biort("near_sym_a"))
        self._first = [(low, low), (low, high), (high, high), (high, low)]  # along x, along y
        self._first_back = [
            (low_back, low_back),
            (low_back, high_back),
            (high_back, high_back),
            (high_back, low_back),
        ]
        low_a, low_b, _, _, high_a, high_b, _, _ = (taps.ravel() for taps in coeffs.qshift("qshift_a"))
        self._later = [
            sparse.vstack(
                [_trees(side >> level, low_b, low_a), _trees(side >> level, high_b, high_a)], "csr", "f4"
            )
            for level in range(LEVELS - 1)
        ]
        self._later_back = [matrix.T.tocsr() for matrix in self._later]  # these levels are orthonormal

    def forward(self, block: np.ndarray) -> list[np.ndarray]:
        low, *high = (
            cv2.sepFilter2D(block, -1, *taps, borderType=cv2.BORDER_REFLECT) for taps in self._first
        )
        bands = [_paired(high)]
        for matrix in self._later:
            both, half = _on_both_axes(matrix, low), len(low) // 2
            low = np.ascontiguousarray(both[:half, :half])
            bands.append(_paired([both[half:, :half], both[half:, half:], both[:half, half:]]))
        return [low[None], *bands]

    def inverse(self, bands: list[np.ndarray]) -> np.ndarray:
        low = bands[0][0]
        for matrix, band in zip(self._later_back[::-1], bands[:1:-1], strict=True):
            below, diagonal, right = _unpaired(band)
            low = _on_both_axes(matrix, np.block([[low, right], [below, diagonal]]))
        parts = zip([low, *_unpaired(bands[1])], self._first_back, strict=True)
        return np.sum(
            [cv2.sepFilter2D(part, -1, *taps, borderType=cv2.BORDER_REFLECT) for part, taps in parts], axis=0
        )


def _on_both_axes(matrix: sparse.csr_array, block: np.ndarray) -> np.ndarray:
    return cv2.transpose(matrix @ cv2.transpose(matrix @ block))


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


def _paired(parts: list[np.ndarray]) -> np.ndarray:
    """Each 2 x 2 square of a real band holds the four trees: they make two complex bands, of opposite slopes."""
    bands = np.empty((6, len(parts[0]) // 2, len(parts[0]) // 2), np.complex64)
    for index, part in enumerate(parts):
        upper, lower = part[::2].view(np.complex64) * _HALF, part[1::2].view(np.complex64) * (1j * _HALF)
        np.add(upper, lower, out=bands[index])
        np.subtract(upper, lower, out=bands[5 - index])
    return bands


def _unpaired(bands: np.ndarray) -> np.ndarray:
    parts = np.empty((3, 2 * bands.shape[1], bands.shape[2]), np.complex64)
    parts[:, ::2] = (bands[:3] + bands[:2:-1]) * _HALF
    parts[:, 1::2] = (bands[:3] - bands[:2:-1]) * (-1j * _HALF)
    return parts.view(np.float32)
