"""Shapes, points and labels that the user has drawn with napari's own tools."""

import base64
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Literal

import numpy as np

from napari_paintreg.geometry.stored import Points, Stored, array_of
from napari_paintreg.images.limits import LONGEST_SIDE
from napari_paintreg.images.pixels import tiles
from napari_paintreg.records.record import Record

TILE = 512  # px
MOST_LABEL_BYTES = 2**33
_FEWEST_CORNERS = {"rectangle": 4, "ellipse": 4, "line": 2, "path": 2, "polygon": 2}
_Colours = Annotated[np.ndarray, array_of(-1, 4)]


@dataclass(frozen=True, eq=False)
class LabelTiles:
    """A picture of labels, of which only the tiles that hold any are kept, compressed, by their top and left."""

    shape: tuple[int, int]
    dtype: np.dtype
    tiles: Mapping[tuple[int, int], bytes]

    @classmethod
    def of(cls, labels: np.ndarray) -> "LabelTiles":
        dtype = labels.dtype.newbyteorder("<")
        kept = {
            (rows.start, columns.start): zlib.compress(np.ascontiguousarray(block, dtype).data, 1)
            for rows, columns in tiles(labels.shape, TILE)
            if (block := np.asarray(labels[rows, columns])).any()
        }
        return cls((labels.shape[0], labels.shape[1]), dtype, kept)

    def array(self) -> np.ndarray:
        labels = np.zeros(self.shape, self.dtype)
        for (top, left), content in self.tiles.items():
            block = labels[top : top + TILE, left : left + TILE]
            raw = zlib.decompressobj().decompress(content, block.nbytes + 1)
            block[:] = np.frombuffer(raw, self.dtype).reshape(block.shape)
        return labels


def _labels_content(labels: LabelTiles) -> Record:
    listed = [[*corner, base64.b64encode(content).decode()] for corner, content in labels.tiles.items()]
    return {"height": labels.shape[0], "width": labels.shape[1], "type": labels.dtype.str, "tiles": listed}


def _parse_labels(entry: Record, _: object) -> LabelTiles:
    height, width, dtype = int(entry["height"]), int(entry["width"]), np.dtype(str(entry["type"]))
    possible = 0 < min(height, width) <= max(height, width) <= LONGEST_SIDE and dtype.kind in "bui"
    if not possible or height * width * dtype.itemsize > MOST_LABEL_BYTES:
        raise ValueError("a layer of labels is impossible")
    kept = {(int(top), int(left)): base64.b64decode(text) for top, left, text in entry["tiles"]}
    labels = LabelTiles((height, width), dtype, kept)
    try:
        labels.array()
    except zlib.error as error:
        raise ValueError(error) from error
    return labels


@dataclass(frozen=True, eq=False)
class Drawing:
    """One of napari's layers. `matrix` takes its (x, y) to those of the image that it lies `on`.

    Each of the `items` is a shape's corners, or one point. For each there is a `form` (the kind of shape, or the
    symbol), a `size` (of the line, or of the point), two colours, and a value of each of the `features`.
    """

    name: str
    kind: Literal["shapes", "points", "labels"]
    on: str | None
    matrix: Annotated[np.ndarray, array_of(3, 3)]
    opacity: float = 1.0
    items: tuple[Points, ...] = ()
    forms: tuple[str, ...] = ()
    sizes: tuple[float, ...] = ()
    edge_colours: _Colours = field(default_factory=lambda: np.zeros((0, 4)))
    face_colours: _Colours = field(default_factory=lambda: np.zeros((0, 4)))
    texts: tuple[str, ...] = ()
    features: Mapping[str, list[bool | int | float | str | None]] = field(default_factory=dict)
    labels: Annotated[LabelTiles, Stored(_labels_content, _parse_labels)] | None = None

    def __post_init__(self) -> None:
        columns = (
            self.forms,
            self.sizes,
            self.edge_colours,
            self.face_colours,
            self.texts,
            *self.features.values(),
        )
        if (
            any(len(column) != len(self.items) for column in columns)
            or (self.kind == "labels") != (self.labels is not None)
            or not abs(np.linalg.det(self.matrix)) > 0
        ):
            raise ValueError(f"the drawing {self.name} contradicts itself")
        for item, form in zip(self.items, self.forms, strict=True):
            if len(item) < (_FEWEST_CORNERS[form] if self.kind == "shapes" else 1):
                raise ValueError(f"a {form} in {self.name} has too few corners")
