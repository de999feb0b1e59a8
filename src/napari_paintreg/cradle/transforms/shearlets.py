"""A band-limited shearlet frame of 1 + 4 + 8 + 16 + 32 = 61 Fourier windows."""

import numpy as np
from scipy import fft

from napari_paintreg.cradle.members import Direction
from napari_paintreg.cradle.transforms.tiling import mirrored, tile_plane

DIRECTIONS = (4, 8, 16, 32)


class Shearlets:
    """A tight frame without decimation. `windows` (61, side, side // 2 + 1) act on a real block's spectrum."""

    def __init__(self, side: int) -> None:
        self._shape, self._wedges = (side, side), tile_plane(side, DIRECTIONS)
        self.windows = np.empty((len(self._wedges), side, side // 2 + 1), np.float32)
        for window, wedge in zip(self.windows, self._wedges, strict=True):
            squares = np.zeros(self._shape, np.float32)
            squares.flat[wedge.indices] = wedge.weights**2
            window[:] = np.sqrt((squares + mirrored(squares))[:, : side // 2 + 1])

    def features(self, direction: Direction) -> list[int]:
        """The 1 + 3 + 7 + 15 = 26 bands in the cone of lines that run in a direction."""
        chosen = []
        for band, wedge in enumerate(self._wedges[1:], 1):
            count = DIRECTIONS[wedge.scale - 1]
            axis = 0 if direction is Direction.VERTICAL else count // 2
            if abs((wedge.direction - axis + count // 2) % count - count // 2) < count // 4:
                chosen.append(band)
        return chosen

    def forward(
        self, block: np.ndarray, bands: list[int] | slice = slice(None), every: int = 1
    ) -> np.ndarray:
        """The coefficients; of only every so many rows, which folds the spectrum and saves as much time."""
        spectrum, rows = fft.rfft2(block) / every, self._shape[0] // every
        folded = [(window * spectrum).reshape(every, rows, -1).sum(axis=0) for window in self._chosen(bands)]
        return fft.irfft2(np.array(folded), (rows, self._shape[1]), overwrite_x=True)

    def _chosen(self, bands: list[int] | slice) -> list[np.ndarray]:
        return [self.windows[band] for band in np.arange(len(self.windows))[bands]]

    def inverse(self, coefficients: np.ndarray, bands: list[int] | slice = slice(None)) -> np.ndarray:
        return fft.irfft2((self.windows[bands] * fft.rfft2(coefficients)).sum(axis=0), self._shape)

    def response(self, matrix: np.ndarray, bands: list[int]) -> np.ndarray:
        """The one filter that does `forward`, a matrix on each pixel's coefficients, and `inverse`."""
        windows = self.windows[bands]
        return np.einsum("ijk,ijk->jk", np.tensordot(matrix.astype(np.float32), windows, 1), windows)
