"""The multispectral feature descriptor (Nunes and Pádua 2017): which Log-Gabor orientation answers most."""

import math
from functools import lru_cache

import cv2
import numpy as np

from napari_paintreg.descriptors.interface import Features, unit

ORIENTATIONS, CELLS = 5, 4  # with two scales and 4 x 4 cells: 160 values
WAVELENGTHS_PX = (4.0, 8.0)
BANDWIDTH = 0.65  # a filter's width over its frequency: about 1.5 octaves
SPREAD = 0.75  # of the angle between two orientations
SILENT = 1e-4  # of the grey range: a fainter answer has no orientation
CENTRING = 0.9  # of the patch's mean is taken from each cell
BORDER_PX = 8  # reflected around a picture, so that its far side does not show through


class Mfd:
    span = side = 64
    invariant = False

    def describe(self, patches: np.ndarray) -> np.ndarray:
        cell = self.side // CELLS
        rows, columns = np.indices((self.side, self.side)) // cell
        first = ((np.arange(len(WAVELENGTHS_PX))[:, None, None] * CELLS + rows) * CELLS + columns) * (
            ORIENTATIONS + 1
        )
        counts = np.array(
            [
                np.bincount((first + _maximum_index(patch)).ravel(), minlength=first.max() + ORIENTATIONS + 1)
                for patch in patches
            ]
        )
        return _vectors(counts.reshape(len(patches), -1, ORIENTATIONS + 1)[..., 1:])

    def detect(self, picture: np.ndarray, most: int) -> Features:
        """Corners of the picture with its contrast evened out, as the modalities agree on none of that."""
        detail = picture - cv2.GaussianBlur(picture, (0, 0), 4)
        even = detail / (cv2.blur(np.abs(detail), (31, 31)) + 0.005)
        corners = cv2.goodFeaturesToTrack(cv2.GaussianBlur(even, (0, 0), 1), most, 0.001, 5, blockSize=5)
        points = np.zeros((0, 2), int) if corners is None else corners.reshape(-1, 2).astype(int)
        cell = self.side // CELLS
        offsets = self.side // 2 + cell * np.arange(CELLS) - (self.side - cell) // 2
        rows, columns = points[:, 1, None, None] + offsets[:, None], points[:, 0, None, None] + offsets
        counts = np.empty((len(points), len(WAVELENGTHS_PX), CELLS, CELLS, ORIENTATIONS), np.float32)
        for scale, index in enumerate(_maximum_index(picture)):
            padded = np.pad(index, self.side // 2)
            for orientation in range(ORIENTATIONS):
                share = cv2.blur(cv2.compare(padded, orientation + 1, cv2.CMP_EQ), (cell, cell))
                counts[:, scale, :, :, orientation] = share[rows, columns]
        return Features(points.astype(float), _vectors(counts))


def _vectors(counts: np.ndarray) -> np.ndarray:
    """How each cell differs from its patch. On a panel all cracks run one way, which tells no two patches apart."""
    roots = np.sqrt(
        counts.reshape(len(counts), len(WAVELENGTHS_PX), CELLS**2, ORIENTATIONS), dtype=np.float32
    )
    roots -= CENTRING * roots.mean(axis=2, keepdims=True)
    return unit(roots.reshape(len(counts), len(WAVELENGTHS_PX) * CELLS**2 * ORIENTATIONS))


def _maximum_index(picture: np.ndarray) -> np.ndarray:
    """(scales, H, W) uint8: the orientation, from 1, of the strongest filter; 0 where all are silent."""
    height, width = picture.shape
    shape = [cv2.getOptimalDFTSize(side + 2 * BORDER_PX) for side in picture.shape]
    ends = BORDER_PX, shape[0] - height - BORDER_PX, BORDER_PX, shape[1] - width - BORDER_PX
    spectrum = cv2.dft(cv2.copyMakeBorder(picture, *ends, cv2.BORDER_REFLECT), flags=cv2.DFT_COMPLEX_OUTPUT)
    index = np.zeros((len(WAVELENGTHS_PX), height, width), np.uint8)
    rings, wedges = _log_gabor(*shape)
    for ring, winners in zip(rings, index, strict=True):
        best, band = np.full(picture.shape, SILENT, np.float32), spectrum * cv2.merge([ring, ring])
        for orientation, wedge in enumerate(wedges):
            answer = cv2.idft(band * cv2.merge([wedge, wedge])).view(np.complex64)[BORDER_PX:, BORDER_PX:, 0]
            strength = np.abs(answer[:height, :width])
            np.maximum(winners, (strength > best) * np.uint8(orientation + 1), out=winners)
            np.maximum(best, strength, out=best)
    return index


@lru_cache(2)
def _log_gabor(height: int, width: int) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Each filter is a ring times a wedge on one side of the spectrum. The rings hold the inverse FFT's factor."""
    across, down = np.meshgrid(*(np.fft.fftfreq(side).astype(np.float32) for side in (width, height)))
    octave, angle = np.log(np.maximum(cv2.magnitude(across, down), 1e-9)), np.arctan2(down, across)
    rings = [
        np.exp(((octave + math.log(length)) / math.log(BANDWIDTH)) ** 2 / -2) / (height * width)
        for length in WAVELENGTHS_PX
    ]
    between = math.pi / ORIENTATIONS
    aside = (np.abs(angle - between * orientation) for orientation in range(ORIENTATIONS))
    return rings, [
        np.exp((np.minimum(off, 2 * math.pi - off) / (SPREAD * between)) ** 2 / -2) for off in aside
    ]
