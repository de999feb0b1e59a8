"""The layers on which the usable area of one tile is corrected."""

from typing import Any

import cv2
import numpy as np
from napari.layers import Shapes

from napari_paintreg.errors import UsageError
from napari_paintreg.geometry.transform import outline
from napari_paintreg.images.image import Image
from napari_paintreg.images.usable_area import UsableArea
from napari_paintreg.widgets.coordinates import fit_view, outlines, swapped
from napari_paintreg.widgets.layers import activate, discard, make_layer, show_only

KEPT, LEFT_OUT = "#1fbf75", "#d9534f"
CORNERS = 0.002  # of the tile's side: how far an outline may be simplified, to have few corners to drag


class AreaEditor:
    """Shows a tile alone, with a green outline and red shapes around its labels."""

    def __init__(self, viewer: Any, number: int, tile: Image, area: UsableArea) -> None:
        self._viewer, self.number, side = viewer, number, max(tile.shape)
        self.tile = make_layer(tile, derived=True)
        polygons = [outline(tile.shape) if area.outline is None else area.outline, *area.labels]
        simple = [
            cv2.approxPolyDP(polygon.astype(np.float32), CORNERS * side, True)[:, 0] for polygon in polygons
        ]
        self.shapes = Shapes(
            [swapped(few if len(few) > 2 else all_) for few, all_ in zip(simple, polygons, strict=True)],
            shape_type="polygon",
            name="usable area",
            face_color="transparent",
            edge_color=[KEPT] + [LEFT_OUT] * len(area.labels),
            edge_width=side / 300,
        )
        viewer.add_layer(self.tile)
        show_only(viewer, self.tile)
        viewer.add_layer(self.shapes)
        fit_view(viewer, self.tile)
        self._at_first = outlines(self.shapes, self.tile)
        self.use("direct")

    def use(self, mode: str) -> None:
        """Take up one of napari's tools. What is drawn is left out."""
        activate(self._viewer, self.shapes)
        self.shapes.selected_data = set()
        self.shapes.current_edge_color = LEFT_OUT
        self.shapes.mode = mode
        if mode == "direct" and self.shapes.nshapes:
            self.shapes.selected_data = {0}

    def corrected(self) -> UsableArea | None:
        """The area as it now is; None if nothing was changed. Without its outline the whole tile is used."""
        drawn = outlines(self.shapes, self.tile)
        if len(drawn) == len(self._at_first) and all(map(np.array_equal, drawn, self._at_first)):
            return None
        if any(len(polygon) < 3 for polygon in drawn):
            raise UsageError("A line encloses nothing: delete it, and draw a rectangle.")
        green = [colour[1] > colour[0] for colour in self.shapes.edge_color]
        labels = tuple(polygon for polygon, kept in zip(drawn, green, strict=True) if not kept)
        return UsableArea(drawn[green.index(True)] if any(green) else None, labels)

    def close(self) -> None:
        for layer in (self.shapes, self.tile):
            discard(self._viewer, layer)
