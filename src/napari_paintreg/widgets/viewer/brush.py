"""A brush for a mask of any size. A Labels layer does not scale, so it covers a window around the view."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import cv2
import numpy as np
from napari.layers import Image as ImageLayer
from napari.layers import Labels
from napari.utils import DirectLabelColormap
from qtpy.QtWidgets import QLabel, QWidget

from napari_paintreg.geometry.transform import scaling
from napari_paintreg.images.pixels import Window
from napari_paintreg.widgets.common import controls
from napari_paintreg.widgets.viewer.coordinates import to_pixel
from napari_paintreg.widgets.viewer.layers import KEY
from napari_paintreg.widgets.viewer.props import Prop, until_release

WINDOW = 3072  # px
SURROUND = 16  # px around a stroke that are handed on with it


class Brush(Prop):
    """`read` gives the mask's labels in a window. `write` takes a window, its new labels, and which changed.

    The mask's pixels are `step` of the image's.
    """

    def __init__(
        self,
        viewer: Any,
        image: ImageLayer,
        colours: Mapping[int, str],
        read: Callable[[Window], np.ndarray],
        write: Callable[[Window, np.ndarray, np.ndarray], None],
        opacity: float,
        step: int = 1,
    ) -> None:
        named: dict[int | None, str] = {int(label): colour for label, colour in colours.items()}
        colormap = DirectLabelColormap(color_dict=named | {None: "transparent"})
        super().__init__(
            viewer,
            image,
            Labels(np.zeros((1, 1), np.uint8), name="brush", colormap=colormap, opacity=opacity),
        )
        self._read, self._write, self._held, self._shown = read, write, False, object()
        self._shape = [-(-side // step) for side in image.metadata[KEY].image.shape]
        self._highest, self._step = max(colours), step
        self.layer.mouse_drag_callbacks.insert(0, self._hold)
        self.listen(self.layer.events.paint, self._stroke)
        self.listen(viewer.scene.camera.events.center, self._view_moved)
        self._centre()

    def use(self, label: int, size: int, token: object) -> None:
        """Paint with a label, of which 0 erases, on the mask that `token` stands for."""
        self.mode = "paint" if label else "erase"
        self.layer.selected_label, self.layer.brush_size = int(label) or 1, max(1, round(size / self._step))
        if token is not self._shown and not self._held:
            self._shown = token
            self.fill()

    def fill(self) -> None:
        """Show the mask as it now is, unless that would wipe a stroke that is being drawn."""
        if self._held:
            return
        self._unbrushed = self._read(self._window)
        if not np.array_equal(self.layer.data, self._unbrushed):
            self.layer.data = self._unbrushed.copy()

    def _hold(self, layer: Labels, event: Any) -> Iterator[None]:
        self._held = layer.mode != "pan_zoom"
        yield from until_release(event)
        self._held = False

    def _wanted_window(self) -> Window:
        x, y = to_pixel(self.image, self.viewer.scene.camera.center) / self._step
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
        self.place(scaling(self._step) @ scaling(1, (self._window[1].start, self._window[0].start)))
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


class BrushSize(QWidget):
    """A slider from 1 to 512 px, in even ratios."""

    def __init__(self, px: int, changed: Callable[[], object]) -> None:
        super().__init__()
        self._figure = QLabel()
        self.slider = controls.slider(
            0, 72, 0, "The width of the brush, in px of the image", lambda _: self._show()
        )
        self.slider.valueChanged.connect(lambda: changed())
        controls.column(row := controls.row("Size", self.slider), into=self)
        row.layout().addWidget(self._figure)
        self.set(px)

    @property
    def px(self) -> int:
        return round(2 ** (self.slider.value() / 8))

    def set(self, px: int) -> None:
        self.slider.setValue(round(8 * np.log2(px)))
        self._show()

    def _show(self) -> None:
        self._figure.setText(f"{self.px} px")
