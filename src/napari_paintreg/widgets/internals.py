"""Every call into napari that is not public: the canvas, and a second view beside it."""

from typing import Any, TypeVar

import napari
from napari.components import ViewerModel
from napari.qt import QtViewer
from qtpy.QtWidgets import QSizePolicy, QWidget

Kind = TypeVar("Kind", bound=QWidget)


def kept_panel(kind: type[Kind], viewer: Any = None) -> Kind:
    """A viewer's one panel of a kind. It outlives its dock, so that closing that loses no work."""
    viewer = viewer or napari.current_viewer()
    canvas = canvas_of(viewer)
    if not hasattr(canvas, "paintreg_panels"):
        canvas.paintreg_panels = {}
        _guard_context(viewer, canvas)
    if kind not in canvas.paintreg_panels:
        canvas.paintreg_panels[kind] = kind(viewer)
    return canvas.paintreg_panels[kind]


def panels_of(viewer: Any) -> list[Any]:
    return list(canvas_of(viewer).paintreg_panels.values())


def _guard_context(viewer: Any, canvas: Any) -> None:
    """When a layer is removed, napari sends its canvas's pending commands to whichever OpenGL context is
    current. That may be Qt's own or another canvas's, and the next drawing crashes."""
    viewer.layers.events.removing.connect(lambda _: canvas.makeCurrent())


def canvas_of(viewer: Any) -> QWidget:
    return viewer.window._qt_viewer.canvas.native


class SecondView:
    """A canvas with its own camera and layers, beside the main one."""

    def __init__(self, main: Any) -> None:
        self.viewer = ViewerModel()
        self.viewer.theme = main.theme
        self._widget = QtViewer(self.viewer)
        self._widget.setAcceptDrops(False)
        self.canvas = self._widget.canvas.native
        _guard_context(self.viewer, self.canvas)
        self._layout = main.window._qt_window.centralWidget().layout()
        self._layout.addWidget(self._widget)
        for index in range(self._layout.count()):
            self._layout.setStretch(index, 1)
            self._layout.itemAt(index).widget().setSizePolicy(QSizePolicy.Ignored, QSizePolicy.Expanding)

    def set_visible(self, visible: bool) -> None:
        self._widget.setVisible(visible)
        self._layout.activate()
