"""A brush for a mask of any size. A Labels layer does not scale, so it covers a window around the view."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import cv2
import numpy as np
from napari.layers import Image as ImageLayer
from napari.layers import Labels
from napari.utils import DirectLabelColormap

from napari_paintreg.geometry.transform import scaling
from napari_paintreg.images.pixels import Window
from napari_paintreg.widgets.coordinates import Follower, to_pixel
from napari_paintreg.widgets.layers import activate, bind_keys, discard, image_of

WINDOW = 3072  # px
SURROUND = 16  # px around a stroke that are handed on with it


class Brush:
    """`read` gives the mask's labels in a window. `write` takes a window, its new labels, and which changed."""

    def __init__(
        self,
        viewer: Any,
        image: ImageLayer,
        colours: Mapping[int, str],
        read: Callable[[Window], np.ndarray],
        write: Callable[[Window, np.ndarray, np.ndarray], None],
        keys: Mapping[str, Callable[[], None]],
        **looks: float,
    ) -> None:
        self._viewer, self._image, self._read, self._write = viewer, image, read, write
        self._shape, self._highest = image_of(image).shape, max(colours)
        named: dict[int | None, str] = {int(label): colour for label, colour in colours.items()}
        colormap = DirectLabelColormap(color_dict=named | {None: "transparent"})
        self.layer = Labels(np.zeros((1, 1), np.uint8), name="brush", colormap=colormap)
        for look, value in looks.items():
            setattr(self.layer, look, value)
        bind_keys(self.layer, keys)
        self._held = False
        self.layer.mouse_drag_callbacks.insert(0, self._hold)
        self.layer.events.paint.connect(self._stroke)
        viewer.scene.camera.events.center.connect(self._view_moved)
        self._follower = Follower(self.layer, image)
        self._centre()

    def take(self, label: int) -> None:
        """Put it in the user's hand; 0 erases."""
        activate(self._viewer, self.layer)
        self.layer.selected_label = int(label) or 1
        self.layer.mode = "paint" if label else "erase"

    def fill(self) -> None:
        """Show the mask as it now is, unless that would wipe a stroke that is being drawn."""
        if self._held:
            return
        self._unbrushed = self._read(self._window)
        if not np.array_equal(self.layer.data, self._unbrushed):
            self.layer.data = self._unbrushed.copy()

    def close(self) -> None:
        self._viewer.scene.camera.events.center.disconnect(self._view_moved)
        discard(self._viewer, self.layer)

    def _hold(self, layer: Labels, event: Any) -> Iterator[None]:
        self._held = layer.mode != "pan_zoom"
        yield
        while event.type == "mouse_move":
            yield
        self._held = False

    def _wanted_window(self) -> Window:
        x, y = to_pixel(self._image, self._viewer.scene.camera.center)
        top, left = (
            int(np.clip(middle - WINDOW / 2, 0, max(0, side - WINDOW)))
            for middle, side in zip((y, x), self._shape, strict=True)
        )
        return np.s_[top : min(top + WINDOW, self._shape[0]), left : min(left + WINDOW, self._shape[1])]

    def _view_moved(self, event: object = None) -> None:
        if self._held:
            return None
        for wanted, now, side in zip(self._wanted_window(), self._window, self._shape, strict=True):
            at_end = wanted != now and (wanted.start == 0 or wanted.stop == side)
            if at_end or abs(wanted.start - now.start) > WINDOW / 5:
                return self._centre()
        return None

    def _centre(self) -> None:
        self._window = self._wanted_window()
        self._follower.place(scaling(1, (self._window[1].start, self._window[0].start)))
        self.fill()

    def _stroke(self, event: object) -> None:
        labels = np.minimum(self.layer.data, np.uint8(self._highest))
        changed = labels != self._unbrushed
        if changed.any():
            left, top, width, height = cv2.boundingRect(changed.view(np.uint8))
            box = np.s_[
                max(0, top - SURROUND) : top + height + SURROUND,
                max(0, left - SURROUND) : left + width + SURROUND,
            ]
            top, left = (a.start + b.start for a, b in zip(self._window, box, strict=True))
            height, width = labels[box].shape
            self._unbrushed = labels
            self._write(np.s_[top : top + height, left : left + width], labels[box], changed[box])
