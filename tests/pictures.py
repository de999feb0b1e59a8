"""Make the manual's screenshots from the sample: `make pictures`."""

import tempfile
from pathlib import Path

import numpy as np
from qtpy.QtCore import Qt

from napari_paintreg import Image, make_sample
from napari_paintreg.images.channels import to_grey
from napari_paintreg.images.image import Modality
from napari_paintreg.sample.capture import PPI
from napari_paintreg.sample.tiling import cut_tiles
from napari_paintreg.widgets import launch, recovery
from napari_paintreg.widgets.viewer.coordinates import look_at
from napari_paintreg.widgets.viewer.layers import shown
from tests.hard_pairs import hard_pair
from tests.test_align_panel import click_at, start_picking
from tests.window import bring_up, finish, pick, press, settle, until

FOLDER = Path(__file__).parent.parent / "docs/pictures"


def save(viewer, name):
    settle(500)
    viewer.window._qt_window.grab().save(str(FOLDER / f"{name}.jpg"), quality=85)


def run(panel, *buttons):
    for button in buttons:
        press(button)
        finish(panel.jobs)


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
    matches = bring_up(panels["Matches"])
    until(lambda: matches.found)
    matches.gallery.selectRow(1)
    save(viewer, "matches")
    panel = bring_up(panels["Cracks"])
    run(panel, panel.find_button)
    look_at(viewer, panel.choice.layer, (520, 750), 1)
    save(viewer, "cracks")
    panel = bring_up(panels["Cradle"])
    run(panel, panel.detect_button, panel.shadow_button, panel.grain_buttons[1])
    save(viewer, "cradle")
    panel = bring_up(panels["Compare"])
    for row in (2, 4):
        panel.layers.item(row).setCheckState(Qt.Checked)
    shown(reference := viewer.layers["sample VIS"]).mm_per_px = 25.4 / PPI
    look_at(viewer, reference, (600, 900), 0.7)
    pick(panel.mode, "curtain")
    finish(panel.jobs)
    save(viewer, "compare")
    bring_up(panels["Project"])
    save(viewer, "project")
    panel = bring_up(panels["Mosaic"])
    frames = cut_tiles(sample.panel.infrared, 420, 0.15, np.random.default_rng(0))
    panel.work.tiles = [Image(frame, f"frame {number}") for number, (frame, _) in enumerate(frames, 1)]
    panel.list_tiles()
    run(panel, panel.join_button)
    save(viewer, "mosaic")
    viewer.close()
    plates = hard_pair(
        "plates",
        to_grey(sample.panel.visible),
        sample.panel.xray,
        sample.panel.infrared,
        np.random.default_rng(0),
    )
    plates.moving[1050:1400, 100:500] = plates.moving[1050:1400, 100:500][::-1].copy()
    viewer, panels = launch.open_viewer([sample.visible, Image(plates.moving, "X-ray plates", Modality.XRAY)])
    viewer.window.set_geometry(0, 0, 1366, 768)
    settle(300)
    run(bring_up(panels["Align"]), panels["Align"].align_button)
    save(viewer, "seams")
    viewer.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        recovery._home = lambda: Path(scratch)
        main()
