"""Confirm or measure the reference's scale. Until then no millimetres are shown: a file's ppi is a hint."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from napari.layers import Image as ImageLayer
from napari.layers import Points
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QDoubleSpinBox, QWidget

from napari_paintreg.widgets import controls
from napari_paintreg.widgets.coordinates import Follower, swapped, to_pixel
from napari_paintreg.widgets.landmark_marks import RING, stayed, until_release
from napari_paintreg.widgets.layers import discard, image_of, shown

UNKNOWN, PPI, WIDTH, RULER = "not known", "resolution", "painting's width", "two clicks on a ruler"
_HINTS = {
    PPI: "Files often claim a resolution that is not the painting's. Check it, then press Set.",
    WIDTH: "Right only if the reference is cropped to the painting; else click its two sides as a ruler.",
    RULER: "Click two marks on the reference, enter the distance between them, and press Set.",
}


class ScaleControl(QWidget):
    changed = Signal()
    measuring = Signal()  # clicks on the reference are wanted

    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self._viewer = viewer
        self._reference: ImageLayer | None = None
        self._ruler: Follower | None = None
        self.source = controls.choice(
            [UNKNOWN, PPI, WIDTH, RULER], "How to turn pixels into millimetres", self._chosen
        )
        self.value = QDoubleSpinBox(
            minimum=0.1, maximum=100_000, decimals=1, toolTip="The known resolution or length"
        )
        self.set_button = controls.button("Set", "Use this scale", self._set)
        self._entry, self.note = controls.row(self.value, self.set_button), controls.Note()
        controls.column(controls.row("Scale", self.source), self._entry, self.note, into=self)
        self._show(False)

    def use(self, reference: ImageLayer | None) -> None:
        if reference is not self._reference:
            self._reference = reference
            self.source.setCurrentText(UNKNOWN)
            self.stop_measuring()
            self._show(False)

    def _show(self, asking: bool) -> None:
        self._entry.setVisible(asking)
        known = self._reference is not None and shown(self._reference).mm_per_px
        self.note.say(
            _HINTS[self.source.currentText()] if asking else f"{known:.4g} mm a pixel." if known else ""
        )

    def _chosen(self) -> None:
        self.stop_measuring()
        if self._reference is None:
            return
        source = self.source.currentText()
        self.value.setSuffix(" ppi" if source == PPI else " mm")
        self.value.setValue(image_of(self._reference).ppi or 300 if source == PPI else 100)
        if source == UNKNOWN:
            shown(self._reference).mm_per_px = None
            self.changed.emit()
        if source == RULER:
            self.measuring.emit()
            marks = Points(
                ndim=2, name="ruler", symbol="cross", face_color="yellow", canvas_size_limits=(RING, RING)
            )
            self._ruler = Follower(self._viewer.add_layer(marks), self._reference)
            self._viewer.mouse_drag_callbacks.append(self._press)
        self.set_button.setEnabled(source != RULER)
        self._show(source != UNKNOWN)

    def _press(self, viewer: Any, event: Any) -> Iterator[None]:
        start, point = event.pos, to_pixel(self._reference, event.position)
        yield from until_release(event)
        if self._ruler and stayed(event, start):
            marks = self._ruler.layer
            marks.data = np.vstack([marks.data[-1:], swapped(point)])
            self.set_button.setEnabled(bool(self._ruler_length()))

    def _ruler_length(self) -> float:
        return float(np.linalg.norm(np.diff(self._ruler.layer.data[-2:], axis=0))) if self._ruler else 0

    def _set(self) -> None:
        value, width = self.value.value(), image_of(self._reference).shape[1]
        source = self.source.currentText()
        pixels = {PPI: value, WIDTH: width, RULER: self._ruler_length()}[source]
        if pixels:
            shown(self._reference).mm_per_px = (25.4 if source == PPI else value) / pixels
            self.stop_measuring()
            self._show(False)
            self.changed.emit()

    def stop_measuring(self) -> None:
        if ruler := self._ruler:
            self._ruler = None
            self._viewer.mouse_drag_callbacks.remove(self._press)
            discard(self._viewer, ruler.layer)
