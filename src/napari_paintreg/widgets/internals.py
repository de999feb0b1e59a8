"""Every call into napari that is not public: a second view, and the viewer behind a plugin's proxy."""

from typing import Any

from napari.components import ViewerModel
from napari.qt import QtViewer
from qtpy.QtWidgets import QSizePolicy, QWidget


def real_viewer(viewer: Any) -> Any:
    """A plugin is handed a proxy, whose layers are proxies too and so cannot be told apart by identity."""
    viewer = getattr(viewer, "__wrapped__", viewer)
    _guard_context(viewer, canvas_of(viewer))
    return viewer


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
