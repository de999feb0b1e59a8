"""A prop is a helper layer that lies on an image's pixels for as long as a panel names it."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from napari.layers import Image as ImageLayer
from napari.layers import Layer, Shapes, Vectors
from qtpy.QtCore import QTimer

from napari_paintreg.widgets.viewer.coordinates import PLACEMENT, lay_on, outlines, screen_pixels, swapped
from napari_paintreg.widgets.viewer.layers import HELPER, discard

TREMOR = 4  # px that the mouse may move during a click
LINE = 1.5  # px on the screen


class Prop:
    """Follows its image, however that is scaled, moved or turned, and cannot be moved on its own.

    `matrix` takes the layer's (x, y) to the image's. A prop with a `mode` is the tool in the user's hand.
    """

    def __init__(
        self, viewer: Any, image: Layer | None, layer: Layer, matrix: np.ndarray | None = None
    ) -> None:
        self.viewer, self.image, self.layer = viewer, image, layer
        self.mode: str | None = None
        self._undo: list[Callable[[], object]] = []
        layer.metadata[HELPER], layer.scale = id(layer), (1, 1)
        self.place(np.eye(3) if matrix is None else matrix)
        for name in PLACEMENT if image is not None else ():
            self.listen(getattr(image.events, name), self._follow)  # type: ignore[union-attr]
        self.listen(layer.events.mode, self._lock)

    def listen(self, event: Any, call: Callable[..., object]) -> None:
        """Have an event of napari's call something, until the prop is closed."""
        event.connect(call)
        self._undo.append(lambda: event.disconnect(call))

    def on_mouse(self, callbacks: list[Any], call: Callable[..., object]) -> None:
        callbacks.append(call)
        self._undo.append(lambda: callbacks.remove(call))

    def place(self, matrix: np.ndarray) -> None:
        self.matrix = matrix
        self._follow()

    def close(self) -> None:
        for undo in self._undo:
            undo()
        discard(self.viewer, self.layer)

    def _follow(self, event: object = None) -> None:
        lay_on(self.layer, self.image, self.matrix)

    def _lock(self, event: Any) -> None:
        """Moving it would show an alignment that is not the one which is judged and exported."""
        if str(event.mode) == "transform":
            self.layer.mode = "pan_zoom"


class Lines(Prop):
    """Polylines in (x, y), each with its colour, that stay thin at any zoom."""

    def __init__(
        self, viewer: Any, image: Layer, name: str, lines: Sequence[np.ndarray], colours: Sequence[str]
    ) -> None:
        ends = swapped(np.concatenate([np.stack([line[:-1], line[1:]], axis=1) for line in lines]))
        each = [colour for line, colour in zip(lines, colours, strict=True) for _ in line[1:]]
        vectors = np.stack([ends[:, 0], ends[:, 1] - ends[:, 0]], axis=1)
        super().__init__(
            viewer, image, Vectors(vectors, name=name, vector_style="line", edge_color=each, opacity=0.9)
        )
        self.listen(viewer.scene.camera.events.zoom, self._thin)
        self._thin()

    def _thin(self, event: object = None) -> None:
        width = LINE / screen_pixels(self.viewer, self.layer)
        if not 0.7 < self.layer.edge_width / width < 1.4:
            self.layer.edge_width = width


class Outlines(Prop):
    """Shapes that the user draws and edits with napari's tools. `edited` gets them all, as (x, y) corners."""

    def __init__(
        self,
        viewer: Any,
        image: ImageLayer,
        name: str,
        edited: Callable[[list[np.ndarray]], object],
        **looks: Any,
    ) -> None:
        super().__init__(viewer, image, Shapes(ndim=2, name=name, **({"face_color": "transparent"} | looks)))
        self.layer.current_edge_width = LINE / screen_pixels(viewer, image)
        self._edited, self._showing, self._held = edited, False, False
        self.listen(self.layer.events.data, self._changed)
        self.layer.mouse_drag_callbacks.insert(0, self._hold)

    @property
    def drawn(self) -> list[np.ndarray]:
        return outlines(self.layer, self.image)

    def show(self, polygons: Sequence[np.ndarray], **looks: Any) -> None:
        """Bring the shapes up to date, unless the user is in the middle of one."""
        drawn = self.drawn
        same = len(drawn) == len(polygons) and all(
            one.shape == other.shape and np.allclose(one, other, atol=0.02)
            for one, other in zip(drawn, polygons, strict=True)
        )
        if not (same or self._held):
            self._showing = True
            self.layer.data = []
            if len(polygons):
                self.layer.add_polygons([swapped(polygon) for polygon in polygons], **looks)
            self._showing = False

    def _hold(self, layer: Shapes, event: Any) -> Iterator[None]:
        self._held = True
        yield from until_release(event)
        self._held = str(layer.mode) in ("add_polygon", "add_polyline")  # which go on until a double-click

    def _changed(self, event: Any) -> None:
        if not self._showing and str(event.action) in ("added", "removed", "changed"):
            self._held = False
            self._edited(self.drawn)


def closed(polygon: np.ndarray) -> np.ndarray:
    return np.vstack([polygon, polygon[:1]])


def until_release(event: Any) -> Iterator[None]:
    """For a napari drag callback, whose event is updated in place."""
    yield
    while event.type == "mouse_move":
        yield


def stayed(event: Any, start: Any) -> bool:
    return bool(np.linalg.norm(np.subtract(event.pos, start)) <= TREMOR)


class Sketch(Prop):
    """One of napari's drawing tools. Each shape is handed to `drawn` as (x, y) corners, and then wiped."""

    def __init__(
        self, viewer: Any, image: ImageLayer, mode: str, colour: str, drawn: Callable[[np.ndarray], object]
    ) -> None:
        super().__init__(
            viewer, image, Shapes(ndim=2, name="drawing", face_color="transparent", edge_color=colour)
        )
        self.mode, self._drawn = mode, drawn
        self.listen(self.layer.events.data, self._changed)
        self.listen(viewer.scene.camera.events.zoom, self._thin)
        self._thin()

    def _thin(self, event: object = None) -> None:
        self.layer.current_edge_width = LINE / screen_pixels(self.viewer, self.layer)

    def _changed(self, event: Any) -> None:
        if str(event.action) == "added":
            QTimer.singleShot(0, self._hand_on)  # napari is not yet done with the shape

    def _hand_on(self) -> None:
        if self.layer in self.viewer.layers:
            shapes, self.layer.data = outlines(self.layer, self.image), []
            for corners in shapes:
                self._drawn(corners)
