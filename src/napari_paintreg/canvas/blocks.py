"""Filter a picture by the spectra of overlapping blocks."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def _taper(hop: int) -> np.ndarray:
    """Applied once on cutting and once on joining, the blocks then add up to one."""
    wave = np.sin(np.pi * (np.arange(2 * hop, dtype=np.float32) + 0.5) / (2 * hop))
    return np.outer(wave, wave)


def cut(picture: np.ndarray, hop: int) -> np.ndarray:
    """(rows, columns, 2 hop, 2 hop) tapered blocks. The first is centred on the corner; beyond the picture is zero."""
    padded = np.pad(picture, [(hop, hop + -side % hop) for side in picture.shape])
    return sliding_window_view(padded, (2 * hop, 2 * hop))[::hop, ::hop] * _taper(hop)


def joined(blocks: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The reverse of `cut`."""
    hop = blocks.shape[-1] // 2
    blocks = blocks * _taper(hop)
    sums = blocks[:-1, :-1, hop:, hop:] + blocks[1:, :-1, :hop, hop:]
    sums += blocks[:-1, 1:, hop:, :hop] + blocks[1:, 1:, :hop, :hop]
    return sums.swapaxes(1, 2).reshape(len(sums) * hop, -1)[: shape[0], : shape[1]]


def among_neighbours(values: np.ndarray) -> np.ndarray:
    """Each block's values, averaged with those of the blocks around it."""
    for _ in range(2):
        padded = np.concatenate([values[:1], values, values[-1:]])
        values = (0.5 * values + 0.25 * (padded[:-2] + padded[2:])).swapaxes(0, 1)
    return values
