"""Numbered landmarks on one image in one view, and the mouse gestures that place and drag them."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, Protocol

import numpy as np
from napari.layers import Image as ImageLayer
from napari.layers import Points

from napari_paintreg.geometry.transform import inside
from napari_paintreg.widgets.coordinates import Follower, screen_pixels, swapped, to_pixel
from napari_paintreg.widgets.layers import activate, bind_keys, discard, image_of

RING = 20  # px on the screen, at any zoom
TREMOR = 4  # px that the mouse may move during a click


class Gestures(Protocol):
    def clicked(self, image: ImageLayer, point: np.ndarray) -> None: ...
    def grabbed(self, index: int) -> None: ...
    def dragged(self, image: ImageLayer, point: np.ndarray, first: bool) -> None: ...
    def hovered(self, image: ImageLayer, point: np.ndarray) -> None: ...


def until_release(event: Any) -> Iterator[None]:
    """For a napari drag callback, whose event is updated in place."""
    yield
    while event.type == "mouse_move":
        yield


def stayed(event: Any, start: Any) -> bool:
    return bool(np.linalg.norm(np.subtract(event.pos, start)) <= TREMOR)


class Marks:
    """A click places a landmark, a drag on one moves it, and a drag elsewhere pans as usual."""

    def __init__(
        self,
        viewer: Any,
        shown: ImageLayer,
        image: ImageLayer,
        gestures: Gestures,
        keys: Mapping[str, Callable[[], None]],
    ) -> None:
        """`shown` is the layer that displays `image` in this viewer."""
        self.viewer, self.shown, self.image, self._gestures = viewer, shown, image, gestures
        self._points: dict[int, np.ndarray] = {}
        self.layer = Points(
            ndim=2, name="landmarks", face_color="transparent", border_width=0.1, canvas_size_limits=(2, RING)
        )
        self._follower = Follower(self.layer, shown)
        bind_keys(self.layer, keys)
        self.activate()
        viewer.scene.camera.events.zoom.connect(self._resize)
        viewer.mouse_drag_callbacks.append(self._press)
        viewer.mouse_move_callbacks.append(self._hover)

    def activate(self) -> None:
        activate(self.viewer, self.layer)

    def _resize(self, event: object = None) -> None:
        self.layer.size = RING / self.viewer.scene.camera.zoom

    def close(self) -> None:
        self.viewer.scene.camera.events.zoom.disconnect(self._resize)
        self.viewer.mouse_drag_callbacks.remove(self._press)
        self.viewer.mouse_move_callbacks.remove(self._hover)
        discard(self.viewer, self.layer)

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
        self.layer.editable = False  # the book holds the landmarks; this only shows them
        self.layer.metadata["drawn"] = labels, colours

    def _hover(self, viewer: Any, event: Any) -> None:
        if not event.is_dragging:
            self._gestures.hovered(self.image, to_pixel(self.shown, event.position))

    def _press(self, viewer: Any, event: Any) -> Iterator[None]:
        tool = getattr(viewer.layers.selection.active, "mode", "pan_zoom")
        if event.button != 1 or tool != "pan_zoom":
            return
        self.activate()  # its keys work only while it is the active layer
        point, start, shape = to_pixel(self.shown, event.position), event.pos, image_of(self.image).shape
        distances = {index: float(np.linalg.norm(place - point)) for index, place in self._points.items()}
        nearest = min(distances, key=distances.__getitem__, default=None)
        if nearest is None or distances[nearest] * screen_pixels(viewer, self.shown) > RING / 2:
            yield from until_release(event)
            if stayed(event, start) and inside(point, shape):
                self._gestures.clicked(self.image, point)
            return
        offset, first = self._points[nearest] - point, True
        viewer.scene.camera.mouse_pan = False
        try:
            self._gestures.grabbed(nearest)
            yield
            while event.type == "mouse_move":
                moved = (to_pixel(self.shown, event.position) + offset).clip(0, np.array(shape[::-1]) - 1)
                self._gestures.dragged(self.image, moved, first)
                first = False
                yield
        finally:
            viewer.scene.camera.mouse_pan = True
