"""Numbered landmarks on one image in one view, and the mouse gestures that place and drag them."""

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
from napari.layers import Image as ImageLayer
from napari.layers import Points

from napari_paintreg.geometry.transform import inside
from napari_paintreg.widgets.viewer.coordinates import screen_pixels, swapped, to_pixel
from napari_paintreg.widgets.viewer.layers import KEY
from napari_paintreg.widgets.viewer.props import Prop, stayed, until_release

RING = 20  # px on the screen, at any zoom


class Gestures(Protocol):
    """`side` is 0 for the left view, and 1 for the right."""

    def clicked(self, side: int, point: np.ndarray) -> None: ...
    def grabbed(self, index: int) -> None: ...
    def dragged(self, side: int, point: np.ndarray) -> None: ...
    def hovered(self, side: int, point: np.ndarray) -> None: ...
    def delete(self) -> None: ...


class Marks(Prop):
    """A click places a landmark, a drag on one moves it, and a drag elsewhere pans as usual."""

    def __init__(self, viewer: Any, image: ImageLayer, side: int, gestures: Gestures) -> None:
        rings = Points(
            ndim=2, name="landmarks", face_color="transparent", border_width=0.1, canvas_size_limits=(2, RING)
        )
        super().__init__(viewer, image, rings)
        self.mode, self._side, self._gestures = "pan_zoom", side, gestures
        self._points: dict[int, np.ndarray] = {}
        self._shape = image.metadata[KEY].image.shape
        for key in ("Delete", "Backspace"):
            rings.bind_key(key, lambda _: gestures.delete(), overwrite=True)
        self.listen(viewer.scene.camera.events.zoom, self._resize)
        self.on_mouse(viewer.mouse_drag_callbacks, self._press)
        self.on_mouse(viewer.mouse_move_callbacks, self._hover)

    def _resize(self, event: object = None) -> None:
        self.layer.size = RING / self.viewer.scene.camera.zoom

    def draw(self, points: dict[int, np.ndarray], current: int, predicted: np.ndarray | None) -> None:
        places = np.array([*points.values(), *([] if predicted is None else [predicted])]).reshape(-1, 2)
        labels = [f"  {index + 1}" for index in points] + ["  ?"] * (predicted is not None)
        colours = ["yellow" if index == current else "cyan" for index in points] + ["white"] * (
            predicted is not None
        )
        self._points = points
        if not np.array_equal(swapped(places), self.layer.data):
            self.layer.data = swapped(places)
        if labels and (labels, colours) != self.layer.metadata.get("drawn"):
            self.layer.selected_data = set()
            self._resize()
            self.layer.border_color = colours
            self.layer.text = {"string": labels, "color": colours, "anchor": "lower_left", "size": 11}
        self.layer.editable = False  # the project holds the landmarks; this only shows them
        self.layer.metadata["drawn"] = labels, colours

    def _hover(self, viewer: Any, event: Any) -> None:
        if not event.is_dragging:
            self._gestures.hovered(self._side, to_pixel(self.image, event.position))

    def _press(self, viewer: Any, event: Any) -> Iterator[None]:
        tool = getattr(viewer.layers.selection.active, "mode", "pan_zoom")
        if event.button != 1 or tool != "pan_zoom":
            return
        point, start, shape = to_pixel(self.image, event.position), event.pos, self._shape
        distances = {index: float(np.linalg.norm(place - point)) for index, place in self._points.items()}
        nearest = min(distances, key=distances.__getitem__, default=None)
        if nearest is None or distances[nearest] * screen_pixels(viewer, self.image) > RING / 2:
            yield from until_release(event)
            if stayed(event, start) and inside(point, shape):
                self._gestures.clicked(self._side, point)
            return
        offset = self._points[nearest] - point
        viewer.scene.camera.mouse_pan = False
        try:
            self._gestures.grabbed(nearest)
            yield
            while event.type == "mouse_move":
                moved = (to_pixel(self.image, event.position) + offset).clip(0, np.array(shape[::-1]) - 1)
                self._gestures.dragged(self._side, moved)
                yield
        finally:
            viewer.scene.camera.mouse_pan = True
