"""Open napari with our panels."""

import gc
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import napari
from qtpy.QtWidgets import QApplication

from napari_paintreg.images.image import Image
from napari_paintreg.widgets.layers import make_layer

PANELS = ("Align", "Matches", "Cracks", "Mosaic", "Cradle", "Compare", "Project")


def open_viewer(images: Iterable[Image], project: Path | None = None) -> tuple[Any, dict[str, Any]]:
    """A viewer that shows the images, the first on top, or a project; and its panels by name."""
    viewer = napari.Viewer(title="Paintreg")
    gc.freeze()  # napari collects garbage whenever a layer is removed; this spares it the modules and the window
    for image in reversed(list(images)):
        viewer.add_layer(make_layer(image))
    docks = {name: viewer.window.add_plugin_dock_widget("napari-paintreg", name) for name in PANELS}
    QApplication.processEvents()  # the tabs must exist before one can be raised
    docks["Project" if project or docks["Project"][1].left_behind else PANELS[0]][0].raise_()
    if project:
        docks["Project"][1].open(project)
    viewer.reset_view()
    return viewer, {name: panel for name, (_, panel) in docks.items()}


def run() -> None:
    napari.run()
