"""Morphological component analysis: cartoon in wavelets, texture in curvelets (algorithm 2 of the paper)."""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise

import numpy as np

from napari_paintreg.cradle import blocks
from napari_paintreg.cradle.frames.curvelets import Curvelets
from napari_paintreg.cradle.frames.wavelets import Wavelets
from napari_paintreg.images.pixels import Pixels
from napari_paintreg.progress import Progress, silent

ROUNDS = 6  # the threshold falls to the noise in this many; more change the texture little
NOISE_THRESHOLD = 2.0  # standard deviations of the noise at which the threshold stops
COARSE_BANDS = (
    2  # curvelet levels left to the cartoon: the low-pass, and an octave far broader than any grain
)


class _Dictionary:
    """A frame whose sub-bands are scaled by their response to a Dirac pulse, so that thresholds compare."""

    def __init__(self, frame: Curvelets | Wavelets) -> None:
        self.frame = frame
        pulse = np.zeros((blocks.SIDE, blocks.SIDE), np.float32)
        pulse[blocks.SIDE // 2, blocks.SIDE // 2] = blocks.SIDE
        self.norms = [
            np.sqrt(np.mean(np.abs(band) ** 2, axis=(1, 2), keepdims=True)) for band in frame.forward(pulse)
        ]

    def largest(self, bands: list[np.ndarray]) -> float:
        return max(
            float((np.abs(band) / norm).max()) for band, norm in zip(bands[1:], self.norms[1:], strict=True)
        )

    def kept(self, bands: list[np.ndarray], threshold: float) -> np.ndarray:
        """The picture made of the low-pass and the coefficients above the threshold (equations 9 and 10)."""
        for band, norm in zip(bands[1:], self.norms[1:], strict=True):
            band *= np.abs(band) > threshold * norm
        return self.frame.inverse(bands)


@cache
def _dictionaries() -> tuple[_Dictionary, _Dictionary]:
    return _Dictionary(Curvelets(blocks.SIDE)), _Dictionary(Wavelets(blocks.SIDE))


def block_texture(block: np.ndarray) -> np.ndarray:
    """All of a block but its cartoon; what is left at the noise level counts as texture."""
    curvelets, wavelets = _dictionaries()

    def fine_curvelets(picture: np.ndarray) -> list[np.ndarray]:
        bands = curvelets.frame.forward(picture)
        for band in bands[:COARSE_BANDS]:
            band[:] = 0
        return bands

    bands = wavelets.frame.forward(block)
    noise = 1.2 * float(
        np.median(np.abs(bands[1][1, ::2, ::2]) / wavelets.norms[1][1])
    )  # 1.2: Rayleigh's median
    first = min(wavelets.largest(bands), curvelets.largest(fine_curvelets(block)))
    last = max(NOISE_THRESHOLD * noise, 1e-3 * first)
    if first <= last:
        return block - wavelets.kept(bands, np.inf)
    thresholds = np.geomspace(first, last, ROUNDS + 1)[1:].astype(np.float32)
    # In such large steps, whichever goes first gains: let that be the cartoon, which is never touched.
    cartoon = wavelets.kept(bands, thresholds[0])
    for threshold, following in pairwise(thresholds):
        texture = curvelets.kept(fine_curvelets(block - cartoon), threshold)
        cartoon = wavelets.kept(wavelets.frame.forward(block - texture), following)
    return block - cartoon


def separate_texture(
    picture: Pixels, chosen: Sequence[blocks.Corner] | None = None, progress: Progress = silent
) -> np.ndarray:
    """The texture of a picture, or of some of its blocks. The cartoon is the picture less this."""
    _dictionaries()
    return blocks.blended(
        lambda corner: block_texture(blocks.block_at(picture, corner)),
        blocks.corners(picture.shape) if chosen is None else chosen,
        picture.shape,
        progress,
        "Separating cartoon and texture",
    )
