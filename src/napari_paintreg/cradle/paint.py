"""Brush strokes on the mask, kept as sparse tiles so that they cost nothing where there are none."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property

import numpy as np

from napari_paintreg.images.pixels import Window, window_shape

TILE = 256  # px


class Mark(IntEnum):
    """The values of a mask. In `Paint`, NONE leaves the members' own outlines in force."""

    NONE = 0
    VERTICAL = 1
    HORIZONTAL = 2
    CROSSING = 3
    PROTECTED = 4
    ERASED = 5


def is_member(marks: np.ndarray) -> np.ndarray:
    return (marks >= Mark.VERTICAL) & (marks <= Mark.CROSSING)


@dataclass(frozen=True, eq=False)
class Paint:
    """`tiles` maps (tile row, tile column) to TILE x TILE marks. Never changed, so that undo can share them."""

    tiles: Mapping[tuple[int, int], np.ndarray] = field(default_factory=dict)

    @cached_property
    def adds(self) -> bool:
        return any(is_member(tile).any() for tile in self.tiles.values())

    def at(self, x: np.ndarray, y: np.ndarray) -> np.ndarray | None:
        """The marks at arrays of places, which broadcast; None if no stroke comes near."""
        columns, rows = np.rint(x).astype(np.intp), np.rint(y).astype(np.intp)
        top, bottom, left, right = (
            int(end) // TILE for end in (rows.min(), rows.max(), columns.min(), columns.max())
        )
        near = [key for key in self.tiles if top <= key[0] <= bottom and left <= key[1] <= right]
        if not near:
            return None
        numbers = np.zeros((bottom - top + 1, right - left + 1), np.intp)
        numbers[tuple((np.array(near) - (top, left)).T)] = np.arange(1, len(near) + 1)
        stack = np.stack([np.zeros((TILE, TILE), np.uint8), *(self.tiles[key] for key in near)])
        return stack[numbers[rows // TILE - top, columns // TILE - left], rows % TILE, columns % TILE]

    def painted(self, window: Window, marks: np.ndarray, where: np.ndarray | None = None) -> "Paint":
        """This paint with `marks` laid over a window: `where` that is true, by default where they are not NONE."""
        where = marks != Mark.NONE if where is None else where
        tiles = dict(self.tiles)
        for key, in_tile, in_window in _pieces(window):
            if where[in_window].any():
                tile = tiles.pop(key, np.zeros((TILE, TILE), np.uint8)).copy()
                np.copyto(tile[in_tile], marks[in_window], casting="unsafe", where=where[in_window])
                if tile.any():
                    tiles[key] = tile
        return Paint(tiles)


def _pieces(window: Window) -> Iterator[tuple[tuple[int, int], Window, Window]]:
    def cuts(start: int, length: int) -> Iterator[tuple[int, slice, slice]]:
        for index in range(start // TILE, (start + length - 1) // TILE + 1):
            low, high = max(start, index * TILE), min(start + length, (index + 1) * TILE)
            yield index, slice(low - index * TILE, high - index * TILE), slice(low - start, high - start)

    height, width = window_shape(window)
    for row, tile_rows, rows in cuts(window[0].start, height):
        for column, tile_columns, columns in cuts(window[1].start, width):
            yield (row, column), (tile_rows, tile_columns), (rows, columns)
