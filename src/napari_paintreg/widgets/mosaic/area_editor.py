"""The tools with which the usable area of one tile is corrected."""

from functools import partial

import cv2
import numpy as np
from qtpy.QtWidgets import QWidget

from napari_paintreg.errors import UsageError
from napari_paintreg.geometry.transform import outline
from napari_paintreg.images.usable_area import UsableArea, find_usable_area
from napari_paintreg.project.tiling import with_tiles
from napari_paintreg.widgets.common import controls
from napari_paintreg.widgets.session import Session
from napari_paintreg.widgets.viewer.props import Outlines
from napari_paintreg.widgets.viewer.stage import Stage

KEPT, LEFT_OUT = "#1fbf75", "#d9534f"
CORNERS = 0.002  # of the tile's side: how far an outline may be simplified, to have few corners to drag
HINT = (
    "What lies outside the green outline, or inside a red shape, is used only where no other tile shows the "
    "painting. Correct them, then press Join."
)


class AreaEditor(QWidget):
    """While one of its tools is in hand, it shows a tile alone: with a green outline, and red shapes around labels."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._number = session, 0
        self.shapes: Outlines | None = None
        self.tools = {
            "direct": session.tool(
                "Outline", "See which part of the selected tile is picture, and drag its corners"
            ),
            "add_rectangle": session.tool("Leave out", "Draw around a label on the selected tile"),
            "select": session.tool("Move", "Move a shape; the Delete key removes it"),
        }
        self.reset_button = controls.button(
            "Reset", "Go back to the area that was found", partial(self._set, None)
        )
        controls.column(
            controls.row("Usable area"), controls.row(*self.tools.values(), self.reset_button), into=self
        )

    @property
    def mode(self) -> str | None:
        return next((mode for mode, tool in self.tools.items() if tool.isChecked()), None)

    def use(self, number: int) -> None:
        self._number = number
        self.reset_button.setEnabled(number in self._session.project.tiles.areas)

    def draw(self, stage: Stage) -> None:
        tiles = self._session.project.tiles
        tile, own = tiles.images[self._number], tiles.areas.get(self._number)
        stage.alone(tile)
        if (
            area := own or self._session.computed("usable area", tile, partial(find_usable_area, tile))
        ) is None:
            return
        polygons = [outline(tile.shape) if area.outline is None else area.outline, *area.labels]
        if not own:
            few = (
                cv2.approxPolyDP(one.astype(np.float32), CORNERS * max(tile.shape), True)[:, 0]
                for one in polygons
            )
            polygons = [
                simple if len(simple) > 2 else whole for simple, whole in zip(few, polygons, strict=True)
            ]
        self.shapes = stage.put(
            "usable area", tile, partial(Outlines, stage.viewer, stage.grid, "usable area", self._edited)
        )
        self.shapes.show(
            polygons, edge_color=[KEPT] + [LEFT_OUT] * len(area.labels), edge_width=max(tile.shape) / 300
        )
        if self.shapes.mode != self.mode:
            self.shapes.layer.selected_data = set()
            self.shapes.layer.current_edge_color, self.shapes.layer.current_edge_width = (
                LEFT_OUT,
                max(tile.shape) / 300,
            )
            self.shapes.mode = self.mode

    def _edited(self, drawn: list[np.ndarray]) -> None:
        """Without its outline, the whole tile is used."""
        assert self.shapes is not None
        self._session.refresh_soon()
        with self._session.jobs.reporting():
            if any(len(polygon) < 3 for polygon in drawn):
                raise UsageError("A line encloses nothing: draw a rectangle.")
            green = [colour[1] > colour[0] for colour in self.shapes.layer.edge_color]
            labels = tuple(polygon for polygon, kept in zip(drawn, green, strict=True) if not kept)
            self._set(UsableArea(drawn[green.index(True)] if any(green) else None, labels))

    def _set(self, area: UsableArea | None) -> None:
        project = self._session.project
        areas = {tile: own for tile, own in project.tiles.areas.items() if tile != self._number}
        self._session.edit(
            with_tiles(project, areas=areas | ({self._number: area} if area else {})), "a tile's usable area"
        )
