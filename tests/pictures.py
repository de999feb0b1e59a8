"""Make the manual's screenshots from the sample: `make pictures`."""

from pathlib import Path

import numpy as np

from napari_paintreg import make_sample
from napari_paintreg.widgets import launch
from tests.test_align_panel import click_at, start_picking
from tests.window import finish, press, settle

FOLDER = Path(__file__).parent.parent / "docs/pictures"


def save(viewer, name):
    settle(500)
    viewer.window._qt_window.grab().save(str(FOLDER / f"{name}.jpg"), quality=85)


def main():
    FOLDER.mkdir(exist_ok=True)
    sample = make_sample()
    viewer, panels = launch.open_viewer(sample.images)
    viewer.window.set_geometry(0, 0, 1366, 768)
    settle(300)
    panel = panels["Align"]
    panel.choices.select(viewer.layers["sample X-ray"])
    left, right = start_picking(viewer, panel)
    spots = np.array([[190, 330], [1000, 280], [1020, 1050], [180, 1290], [760, 700.0]])
    for here, there in zip(spots, sample.xray.truth.to_moving(spots), strict=True):
        click_at(left, here)
        click_at(right, there + 2)
    for mouse in (left, right):
        mouse.viewer.reset_view(layers=[mouse.layer])
    save(viewer, "landmarks")
    press(panel.align_button)
    finish(panel.jobs)
    panel.choices.select(viewer.layers["sample IRR"])
    panel.choices.selected.emit()
    save(viewer, "align")
    panel = panels["Cradle"]
    panel.parentWidget().raise_()
    for button in (panel.detect_button, panel.shadow_button, panel.grain_buttons[1]):
        settle(200)
        press(button)
        finish(panel.jobs)
    save(viewer, "cradle")
    viewer.close()


if __name__ == "__main__":
    main()
