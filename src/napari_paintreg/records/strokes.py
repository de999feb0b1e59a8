"""Brush strokes as records hold them."""

import base64
import zlib

import numpy as np

from napari_paintreg.images.paint import TILE, Paint
from napari_paintreg.records.record import Record


def paint_entries(paint: Paint) -> list[Record]:
    return [
        {
            "row": int(row),
            "column": int(column),
            "marks": base64.b64encode(zlib.compress(tile.tobytes())).decode(),
        }
        for (row, column), tile in sorted(paint.tiles.items())
    ]


def read_paint(entries: list[Record], shape: tuple[int, int], highest: int) -> Paint:
    """Raises `ValueError` for a stroke outside `shape`, or with a mark above `highest`."""
    tiles = {}
    for entry in entries:
        try:
            marks = zlib.decompressobj().decompress(base64.b64decode(entry["marks"]), TILE**2)
        except zlib.error as error:
            raise ValueError(error) from error
        key = int(entry["row"]), int(entry["column"])
        tile = tiles[key] = np.frombuffer(marks, np.uint8).reshape(TILE, TILE)
        if tile.max() > highest or not all(
            0 <= index * TILE < side for index, side in zip(key, shape, strict=True)
        ):
            raise ValueError("a brush stroke is impossible")
    return Paint(tiles)
