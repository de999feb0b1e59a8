"""A sheet over napari's canvas, on which the comparison is drawn. The mouse passes through to pan and zoom."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
from napari.layers import Image as ImageLayer
from qtpy.QtCore import QEvent, Qt, Signal
from qtpy.QtGui import QImage, QPainter
from qtpy.QtWidgets import QWidget

from napari_paintreg.viewing.comparison import Mode, View, compose
from napari_paintreg.viewing.layers import Grid
from napari_paintreg.widgets.viewer.coordinates import look_at, screen_pixels, to_pixel
from napari_paintreg.widgets.viewer.internals import canvas_of

WHEEL_ZOOM = 1.1  # for one notch, as in napari


class CompareScreen(QWidget):
    """While new pictures are on their way, the last ones are moved along with the view."""

    moved = Signal()  # the view now wants other pictures

    def __init__(self, viewer: Any) -> None:
        self._viewer, self._canvas = viewer, canvas_of(viewer)
        super().__init__(self._canvas)
        for attribute in (Qt.WA_TransparentForMouseEvents, Qt.WA_OpaquePaintEvent):
            self.setAttribute(attribute)
        self.hide()
        self._reference: ImageLayer | None = None
        self.pinned = False  # the curtain or the glass no longer follows the mouse
        self._wanted = View(("",), Mode.CURTAIN, (0, 0), 1, (1, 1), (0, 0))
        self._cursor: tuple[float, float] | None = None
        self._pictures: dict[str, tuple[Grid, np.ndarray]] = {}
        self._mm_per_px: float | None = None
        self._canvas.installEventFilter(self)
        for event in (viewer.scene.camera.events.center, viewer.scene.camera.events.zoom):
            event.connect(self._camera_moved)

    def use(self, reference: ImageLayer, mm_per_px: float | None, **choices: Any) -> None:
        """`choices` are the fields of a `View` that do not follow the camera or the mouse."""
        self._reference, self._mm_per_px, self._wanted = (
            reference,
            mm_per_px,
            replace(self._wanted, **choices),
        )
        self.setGeometry(self._canvas.rect())
        self.show()
        self.update()

    def put_away(self) -> None:
        if self._reference is None:
            return
        self._reference, self._pictures = None, {}
        self.hide()
        self._canvas.update()  # Qt dropped what it was asked to draw while it was covered

    @property
    def view(self) -> View:
        """In the screen's own pixels, which may be finer than Qt's."""
        ratio, (x, y) = (
            self.devicePixelRatioF(),
            to_pixel(self._reference, self._viewer.scene.camera.center).tolist(),
        )
        width, height = max(1, round(self.width() * ratio)), max(1, round(self.height() * ratio))
        across, down = self._cursor or (self.width() / 2, self.height() / 2)
        return replace(
            self._wanted,
            centre=(x, y),
            pixel=1 / screen_pixels(self._viewer, self._reference) / ratio,
            size=(width, height),
            cursor=(round(across * ratio), round(down * ratio)),
            span=round(self._wanted.span * ratio),
            ink=ratio,
        )

    def take(self, names: Sequence[str], grid: Grid, pictures: Sequence[np.ndarray]) -> None:
        self._pictures = {name: (grid, picture) for name, picture in zip(names, pictures, strict=True)}
        self.update()

    def picture(self) -> np.ndarray:
        view = self.view
        return compose(view, [self._on(name, view.grid) for name in view.layers], self._mm_per_px)

    def _on(self, name: str, grid: Grid) -> np.ndarray:
        if name not in self._pictures:
            return np.zeros((*grid.shape, 3), np.uint8)
        old, picture = self._pictures[name]
        if old == grid:
            return picture
        return cv2.warpAffine(
            picture, (np.linalg.inv(grid.matrix) @ old.matrix)[:2], grid.shape[::-1], flags=cv2.INTER_NEAREST
        )

    def paintEvent(self, event: object) -> None:
        if self._reference is not None:
            colours = self.picture()
            height, width = colours.shape[:2]
            with QPainter(self) as painter:
                painter.drawImage(
                    self.rect(), QImage(colours.data, width, height, 3 * width, QImage.Format_RGB888)
                )

    def _camera_moved(self, event: object = None) -> None:
        if self._reference is not None:
            self.update()
            self.moved.emit()

    def eventFilter(self, watched: object, event: Any) -> bool:
        if self._reference is None:
            return False
        if event.type() == QEvent.Resize:
            self.setGeometry(self._canvas.rect())
            self._camera_moved()
        elif event.type() == QEvent.MouseMove and not (self.pinned or event.modifiers() & Qt.ShiftModifier):
            self._cursor = event.position().x(), event.position().y()
            self.update()
        elif event.type() == QEvent.Wheel and self._wanted.mode is Mode.SIDE_BY_SIDE:
            self._zoom_pane(event)
            return True
        return False

    def _zoom_pane(self, event: Any) -> None:
        """Around the spot under the mouse, which napari would look for in the undivided canvas."""
        view, zoom = self.view, WHEEL_ZOOM ** (event.angleDelta().y() / 120)
        pane = np.array(view.grid.shape[::-1])
        offset = (
            np.array([event.position().x(), event.position().y()]) * view.ink % pane - pane / 2
        ) * view.pixel
        look_at(
            self._viewer, self._reference, view.centre + offset * (1 - 1 / zoom), zoom / view.pixel / view.ink
        )
