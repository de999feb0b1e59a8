"""Every call into napari that is not public: the canvas, and a second view beside it."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any, TypeVar

import napari
import numpy as np
from napari.components import ViewerModel
from napari.qt import QtViewer
from qtpy.QtWidgets import QSizePolicy, QWidget

from napari_paintreg.widgets import controls

Kind = TypeVar("Kind", bound=QWidget)


def kept_panel(kind: type[Kind], viewer: Any = None) -> Kind:
    """A viewer's one panel of a kind. It outlives its dock, so that closing that loses no work."""
    viewer = viewer or napari.current_viewer()
    canvas = canvas_of(viewer)
    if not hasattr(canvas, "paintreg_panels"):
        canvas.paintreg_panels = {}
        import_module("pandas")  # now, or napari's first Points or Labels layer would hold up the window
        _guard_context(viewer, canvas)
        _announce_closing(viewer, canvas.paintreg_panels)
        _guard_removal(getattr(viewer, "__wrapped__", viewer).layers, canvas)
    if kind not in canvas.paintreg_panels:
        canvas.paintreg_panels[kind] = kind(viewer)
    return canvas.paintreg_panels[kind]


def _guard_removal(layers: Any, canvas: Any) -> None:
    """Ask before work is deleted. An image takes its helper layers along: napari trips if they were selected too."""
    remove_selected = layers.remove_selected

    def tolerant() -> None:
        chosen, panels = set(layers.selection), canvas.paintreg_panels.values()
        used = [layer.name for layer in chosen if any(panel.uses(layer) for panel in panels)]
        question = f"The alignments, landmarks and masks that rest on {', '.join(sorted(used))} will be lost."
        if used and not controls.ask_which(canvas, question, ["Delete"]):
            return None
        for _ in chosen:
            with suppress(ValueError):
                return remove_selected()
            layers.selection = chosen & set(layers)
        return None

    layers.remove_selected = tolerant


def _announce_closing(viewer: Any, panels: dict[type, Any]) -> None:
    """napari has no event for it. One of these is called first, whether a program or the user closes the window."""
    viewer = getattr(viewer, "__wrapped__", viewer)

    def announced(then: Callable[[], None]) -> None:
        for panel in list(panels.values()):
            panel.closing()
        then()

    for owner, name in ((viewer._layer_slicer, "shutdown"), (main_window(viewer), "_stop_worker_threads")):
        setattr(owner, name, partial(announced, getattr(owner, name)))


def panels_of(viewer: Any) -> list[Any]:
    return list(canvas_of(viewer).paintreg_panels.values())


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
