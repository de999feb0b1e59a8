"""Morphological component analysis: cartoon in wavelets, texture in curvelets (algorithm 2 of the paper)."""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise

import numpy as np

from napari_paintreg.cradle.grain import blocks
from napari_paintreg.cradle.transforms.arrays import HOST, Array, Device, Host
from napari_paintreg.cradle.transforms.curvelets import Curvelets
from napari_paintreg.cradle.transforms.wavelets import Wavelets
from napari_paintreg.images.pixels import Pixels
from napari_paintreg.networks.device import device
from napari_paintreg.progress import Progress, silent
from napari_paintreg.threads import one_blas_thread

ROUNDS = 6  # the threshold falls to the noise in this many; more change the texture little
NOISE_THRESHOLD = 2.0  # standard deviations of the noise at which the threshold stops
COARSE_BANDS = (
    2  # curvelet levels left to the cartoon: the low-pass, and an octave far broader than any grain
)


class _Dictionary:
    """A frame whose sub-bands are scaled by their response to a Dirac pulse, so that thresholds compare."""

    def __init__(self, frame: Curvelets | Wavelets, arrays: Host) -> None:
        self.frame = frame
        pulse = np.zeros((blocks.SIDE, blocks.SIDE), np.float32)
        pulse[blocks.SIDE // 2, blocks.SIDE // 2] = blocks.SIDE
        self.norms = [
            (abs(band) ** 2).mean((1, 2))[:, None, None] ** 0.5 for band in frame.forward(arrays.put(pulse))
        ]

    def largest(self, bands: list[Array]) -> float:
        return max(
            float((abs(band) / norm).max()) for band, norm in zip(bands[1:], self.norms[1:], strict=True)
        )

    def kept(self, bands: list[Array], threshold: float) -> Array:
        """The picture made of the low-pass and the coefficients above the threshold (equations 9 and 10)."""
        for band, norm in zip(bands[1:], self.norms[1:], strict=True):
            band *= abs(band) > threshold * norm
        return self.frame.inverse(bands)


@cache
def _dictionaries(arrays: Host) -> tuple[_Dictionary, _Dictionary]:
    return _Dictionary(Curvelets(blocks.SIDE, arrays), arrays), _Dictionary(
        Wavelets(blocks.SIDE, arrays), arrays
    )


@cache
def _best_arrays() -> Host:
    arrays = HOST if device() == "cpu" else Device(device())
    _dictionaries(arrays)  # now, and not on each thread
    return arrays


def block_texture(picture: np.ndarray, arrays: Host = HOST) -> np.ndarray:
    """All of a block but its cartoon; what is left at the noise level counts as texture."""
    (curvelets, wavelets), block = _dictionaries(arrays), arrays.put(picture)

    def fine_curvelets(picture: Array) -> list[Array]:
        bands = curvelets.frame.forward(picture)
        for band in bands[:COARSE_BANDS]:
            band[:] = 0
        return bands

    bands = wavelets.frame.forward(block)
    finest = arrays.get(abs(bands[1][1, ::2, ::2]) / wavelets.norms[1][1])
    noise = 1.2 * float(np.median(finest))  # 1.2: Rayleigh's median
    first = min(wavelets.largest(bands), curvelets.largest(fine_curvelets(block)))
    last = max(NOISE_THRESHOLD * noise, 1e-3 * first)
    if first <= last:
        return arrays.get(block - wavelets.kept(bands, np.inf))
    thresholds = np.geomspace(first, last, ROUNDS + 1)[1:].tolist()
    # In such large steps, whichever goes first gains: let that be the cartoon, which is never touched.
    cartoon = wavelets.kept(bands, thresholds[0])
    for threshold, following in pairwise(thresholds):
        texture = curvelets.kept(fine_curvelets(block - cartoon), threshold)
        cartoon = wavelets.kept(wavelets.frame.forward(block - texture), following)
    return arrays.get(block - cartoon)


@one_blas_thread()
def separate_texture(
    picture: Pixels, chosen: Sequence[blocks.Corner] | None = None, progress: Progress = silent
) -> Pixels:
    """Part the fine texture of a picture from its broad forms (the "cartoon"), which are the picture less this.

    Parameters
    ----------
    picture : (rows, columns) array
    chosen : sequence of block corners, optional
        Work only on these blocks.

    Returns
    -------
    (rows, columns) array
        Over 512 MB it waits on disk, and is sliced like an array.

    Examples
    --------
    >>> forms = picture - separate_texture(picture)
    """
    arrays = _best_arrays()
    return blocks.blended(
        lambda corner: block_texture(blocks.block_at(picture, corner), arrays),
        blocks.corners(picture.shape) if chosen is None else chosen,
        picture.shape,
        progress,
        "Separating cartoon and texture",
    )
