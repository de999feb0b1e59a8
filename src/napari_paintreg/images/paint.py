"""Brush strokes on a mask, kept as sparse tiles so that they cost nothing where there are none."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from napari_paintreg.images.pixels import Window, pieces, window_shape

TILE = 256  # px


@dataclass(frozen=True, eq=False)
class Paint:
    """`tiles` maps (tile row, tile column) to TILE x TILE marks. Never changed, so that undo can share them."""

    tiles: Mapping[tuple[int, int], np.ndarray] = field(default_factory=dict)

    def window(self, window: Window) -> np.ndarray | None:
        """The marks in a window; None if no stroke comes near."""
        near = [piece for piece in pieces(window, TILE) if piece[0] in self.tiles] if self.tiles else []
        marks = np.zeros(window_shape(window), np.uint8) if near else None
        for key, in_tile, in_window in near:
            marks[in_window] = self.tiles[key][in_tile]  # type: ignore[index]
        return marks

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
        """This paint with `marks` laid over a window: `where` that is true, by default where they are not 0."""
        where = marks != 0 if where is None else where
        tiles = dict(self.tiles)
        for key, in_tile, in_window in pieces(window, TILE):
            if where[in_window].any():
                tile = tiles.pop(key, np.zeros((TILE, TILE), np.uint8)).copy()
                np.copyto(tile[in_tile], marks[in_window], casting="unsafe", where=where[in_window])
                if tile.any():
                    tiles[key] = tile
        return Paint(tiles)
