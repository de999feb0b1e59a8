"""Open napari with our panels."""

from collections.abc import Iterable
from typing import Any

import napari
from qtpy.QtWidgets import QApplication

from napari_paintreg.images.image import Image
from napari_paintreg.widgets.layers import make_layer

PANELS = ("Align", "Matches", "Cracks", "Mosaic", "Cradle")


def open_viewer(images: Iterable[Image]) -> tuple[Any, dict[str, Any]]:
    """A viewer that shows the images, the first on top, and its panels by name."""
    viewer = napari.Viewer(title="Paintreg")
    for image in reversed(list(images)):
        viewer.add_layer(make_layer(image))
    docks = {
        name: viewer.window.add_plugin_dock_widget("napari-paintreg", name, tabify=True) for name in PANELS
    }
    for name, (dock, _) in docks.items():
        dock.setWindowTitle(name)  # without the plugin's name, so that all the tabs can be read
    QApplication.processEvents()  # the tabs must exist before one can be raised
    docks[PANELS[0]][0].raise_()
    viewer.reset_view()
    return viewer, {name: panel for name, (_, panel) in docks.items()}


def run() -> None:
    napari.run()
