"""Overlapping square blocks that blend into each other without seams."""

from collections.abc import Callable, Sequence

import numpy as np

from napari_paintreg.images.disk_array import blank
from napari_paintreg.images.pixels import Pixels, Window
from napari_paintreg.progress import Progress, in_parallel

SIDE = 512  # px
OVERLAP = 64  # px
Corner = tuple[int, int]  # top, left; may lie outside the picture


def corners(shape: tuple[int, ...], window: Window | None = None) -> list[Corner]:
    """The blocks that cover a picture, or those of them that reach into a window."""
    window = window or (slice(0, shape[0]), slice(0, shape[1]))
    tops, lefts = (
        [
            start
            for start in range(-OVERLAP, side, SIDE - OVERLAP)
            if part.start - SIDE < start < part.stop and start < side - OVERLAP
        ]
        for side, part in zip(shape, window, strict=True)
    )
    return [(top, left) for top in tops for left in lefts]


def grid_of(corner: Corner) -> tuple[np.ndarray, np.ndarray]:
    """A block's row of x and column of y."""
    steps = np.arange(SIDE, dtype=np.float32)
    return (corner[1] + steps)[None], (corner[0] + steps)[:, None]


def _within(corner: Corner, shape: tuple[int, ...]) -> tuple[Window, Window]:
    rows, columns = (
        slice(max(start, 0), min(start + SIDE, side)) for start, side in zip(corner, shape, strict=True)
    )
    top, left = corner
    return (rows, columns), (
        slice(rows.start - top, rows.stop - top),
        slice(columns.start - left, columns.stop - left),
    )


def block_at(pixels: Pixels, corner: Corner) -> np.ndarray:
    """A float32 block; beyond the picture it is mirrored."""
    window, part = _within(corner, pixels.shape)
    return np.pad(
        pixels[window].astype(np.float32), [(side.start, SIDE - side.stop) for side in part], "symmetric"
    )


def blended(
    work: Callable[[Corner], np.ndarray],
    chosen: Sequence[Corner],
    shape: tuple[int, ...],
    progress: Progress,
    stage: str,
) -> Pixels:
    """The blocks that `work` makes, as one float16 picture: that is precise enough for texture."""
    ramp = np.sin(np.pi / 2 * ((np.arange(SIDE) + 0.5) / OVERLAP).clip(0, 1)) ** 2
    ramp = (ramp * ramp[::-1]).astype(np.float32)
    whole = blank(shape, np.float16)
    for corner, block in zip(chosen, in_parallel(work, chosen, progress, stage), strict=True):
        window, part = _within(corner, shape)
        # The last block has no neighbour to fade into.
        down, across = (
            np.where((np.arange(SIDE) > OVERLAP) & (start + SIDE >= side), 1, ramp)
            for start, side in zip(corner, shape, strict=True)
        )
        whole[window] += (block * np.outer(down, across))[part]
    return whole
