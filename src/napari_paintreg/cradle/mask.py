"""The mask of a cradle: its members' outlines, with the brush on top."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import DTypeLike

from napari_paintreg.cradle.frame import Frame, frames_of
from napari_paintreg.cradle.marks import Mark
from napari_paintreg.cradle.members import Cradle, Direction
from napari_paintreg.images.pixels import Computed, Window, tiles, window_shape, within
from napari_paintreg.progress import in_parallel

PIECE = 512  # px: small enough for the cache


def marks_on(cradle: Cradle, frames: Sequence[Frame], x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The `Mark` at each place of a grid, given by a row of x and a column of y."""
    marks = np.zeros((y.size, x.size), np.uint8)
    for frame in frames:
        if window := frame.reach(x, y, 0):
            mark = Mark.VERTICAL if frame.direction is Direction.VERTICAL else Mark.HORIZONTAL
            marks[window] |= frame.covers(x[:, window[1]], y[window[0]]) * np.uint8(mark)
    if (painted := cradle.paint.at(x, y)) is not None:
        marks = np.where(painted == Mark.NONE, marks, painted * (painted != Mark.ERASED))
    return marks


def on_grids(
    shape: tuple[int, int],
    step: int,
    dtype: DTypeLike,
    compute: Callable[[Window, np.ndarray, np.ndarray], np.ndarray],
) -> Computed:
    """A lazy picture, reduced `step` times, made piece by piece from a window and its x and y in the X-ray."""

    def read(rows: slice, columns: slice) -> np.ndarray:
        whole = np.empty(window_shape((rows, columns)), dtype)

        def fill(piece: Window) -> None:
            down, across = within((rows, columns), piece)
            y, x = (
                (np.arange(side.start, side.stop, dtype=np.float32) + 0.5) * step - 0.5
                for side in (down, across)
            )
            whole[piece] = compute((down, across), x[None], y[:, None])

        list(in_parallel(fill, tiles(whole.shape, PIECE)))
        return whole

    return Computed((max(1, shape[0] // step), max(1, shape[1] // step)), dtype, read)


def cradle_mask(cradle: Cradle, shape: tuple[int, int], step: int = 1) -> Computed:
    frames = frames_of(cradle, shape)
    return on_grids(shape, step, np.uint8, lambda _, x, y: marks_on(cradle, frames, x, y))
