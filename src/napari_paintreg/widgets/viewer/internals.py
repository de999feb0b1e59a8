"""Every call into napari that is not public: its window, its canvas, and a second view beside that."""

from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.qt import QtViewer
from qtpy.QtCore import QEvent, QObject, QTimer
from qtpy.QtGui import QAction, QKeySequence
from qtpy.QtWidgets import QDockWidget, QSizePolicy, QWidget


def adapt(
    viewer: Any,
    closing: Callable[[], None],
    may_close: Callable[[], bool | None],
    may_remove: Callable[[set[Any]], bool],
) -> None:
    """Have napari tell us when its window closes, and ask us before that or before it deletes layers.

    `may_close` answers None to leave the question to napari.
    """
    import_module("pandas")  # now, or napari's first Points or Labels layer would hold up the window
    _guard_context(viewer, canvas_of(viewer))
    window, remove_selected = main_window(viewer), viewer.layers.remove_selected
    viewer.layers.remove_selected = lambda: (
        remove_selected() if may_remove(set(viewer.layers.selection)) else None
    )
    window.installEventFilter(_CloseGuard(window, may_close))

    def announced(then: Callable[[], None]) -> None:
        closing()
        then()

    # napari has no event for it. One of these is called first, whether a program or the user closes the window.
    for owner, name in ((viewer._layer_slicer, "shutdown"), (window, "_stop_worker_threads")):
        setattr(owner, name, partial(announced, getattr(owner, name)))


class _CloseGuard(QObject):
    """Puts our question in place of napari's, which offers no saving."""

    def __init__(self, window: Any, may_close: Callable[[], bool | None]) -> None:
        super().__init__(window)
        self._may_close = may_close
        close = window.close
        window.close = lambda quit_app=False, confirm_need=False: (
            close(quit_app, confirm_need)
            if not confirm_need or (answer := may_close()) is None
            else answer and close(quit_app)
        )

    def eventFilter(self, window: Any, event: Any) -> bool:
        if event.type() != QEvent.Close or not event.spontaneous() or (answer := self._may_close()) is None:
            return False
        event.ignore()
        if answer:
            QTimer.singleShot(0, window.close)
        return True


class Shortcuts:
    """Keys that are taken from napari while they are enabled, and then given back."""

    def __init__(self, viewer: Any, keys: Mapping[str, Callable[[], object]]) -> None:
        self._window = main_window(viewer)
        self._taken: dict[QAction, list[QKeySequence]] = {}
        self._actions: list[QAction] = []
        for key, call in keys.items():
            self.add(key, call)

    def add(self, key: str, call: Callable[[], object]) -> None:
        if any(action.shortcut() == QKeySequence(key) for action in self._actions):
            return
        action = QAction(self._window, shortcut=QKeySequence(key), enabled=False)
        action.triggered.connect(lambda: call())
        self._window.addAction(action)
        self._actions.append(action)

    def enable(self, enabled: bool) -> None:
        for action, keys in self._taken.items():
            action.setShortcuts(keys)
        self._taken, ours = {}, [action.shortcut() for action in self._actions]
        for action in self._actions:
            action.setEnabled(enabled)
        menus = [one.menu() for one in self._window.menuBar().actions()] if enabled else []
        for action in (action for menu in menus if menu for action in menu.actions()):
            if any(key in ours for key in action.shortcuts()):
                self._taken[action] = action.shortcuts()
                action.setShortcuts([])


def own_docks(viewer: Any) -> list[QDockWidget]:
    """napari's controls of a layer, and its list of layers."""
    return [viewer.window._qt_viewer.dockLayerControls, viewer.window._qt_viewer.dockLayerList]


def make_plain(dock: Any) -> None:
    """Take a dock's title bar and its buttons away."""
    dock.setFeatures(QDockWidget.NoDockWidgetFeatures)
    dock._update_title_bar = lambda *_: None
    dock.setTitleBarWidget(QWidget(dock))


def take_drops(viewer: Any, open_: Callable[[list[str]], object]) -> None:
    """Have dropped files come to us, and not to napari's choice of readers."""
    viewer.window._qt_viewer._qt_open = lambda names, *_, **__: open_(names)


def canvas_area(viewer: Any) -> QWidget:
    """What holds the canvas. Files that are dropped within it reach `take_drops`."""
    return viewer.window._qt_viewer.widget(0)


def _guard_context(viewer: Any, canvas: Any) -> None:
    """When a layer is removed, napari sends its canvas's pending commands to whichever OpenGL context is
    current. That may be Qt's own or another canvas's, and the next drawing crashes."""
    viewer.layers.events.removing.connect(lambda _: canvas.makeCurrent())


def convert_for_display(layer: Any, convert: Callable[[np.ndarray], np.ndarray]) -> None:
    """Change what an image layer draws, and not its data."""
    layer._raw_to_displayed = convert
    layer.refresh(extent=False)


def main_window(viewer: Any) -> QWidget:
    return viewer.window._qt_window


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
        self.canvas.update()  # vispy asks once, and Qt drops what it is asked while the canvas is hidden
