"""Make the manual's screenshots from the sample: `make pictures`."""

import tempfile
from pathlib import Path

import numpy as np
from qtpy.QtCore import Qt

from napari_paintreg import Image, make_sample
from napari_paintreg.images.channels import to_grey
from napari_paintreg.images.image import Modality
from napari_paintreg.project import recovery
from napari_paintreg.sample.capture import PPI
from napari_paintreg.sample.tiling import cut_tiles
from napari_paintreg.widgets.common import dialogs
from napari_paintreg.widgets.viewer.coordinates import look_at
from tests.hard_pairs import hard_pair
from tests.test_mosaic_panel import saved
from tests.window import (
    choose,
    click_at,
    click_row,
    finish,
    go_to,
    mouse_beside,
    mouse_on,
    open_application,
    settle,
    work,
)

FOLDER = Path(__file__).parent.parent / "docs/pictures"


def save(app, name):
    finish(app)
    settle(500)
    app.window.grab().save(str(FOLDER / f"{name}.jpg"), quality=82)


def panel_painting(sample):
    app = open_application(sample.images)
    session = app.session
    session.edit(session.project.with_entry("sample VIS", mm_per_px=25.4 / PPI), "the scale")
    panel = go_to(app, "Align")
    click_row(panel.table, "sample X-ray")
    work(panel, panel.pick_button)
    left, right = mouse_on(app), mouse_beside(app)
    spots = np.array([[190, 330], [1000, 280], [1020, 1050], [180, 1290], [760, 700.0]])
    for here, there in zip(spots, sample.xray.truth.to_moving(spots), strict=True):
        click_at(left, here)
        click_at(right, there + 2)
    for mouse in (left, right):
        mouse.viewer.reset_view(layers=[mouse.layer])
    save(app, "landmarks")
    work(panel, panel.align_button)
    click_row(panel.table, "sample IRR")
    work(panel, app.bar.fit_button)
    save(app, "align")
    go_to(app, "Matches").gallery.selectRow(1)
    save(app, "matches")
    panel = go_to(app, "Cradle")
    work(panel, panel.detect_button, panel.remove_button, app.bar.fit_button)
    save(app, "cradle")
    choose(app, "sample IRR")
    panel = go_to(app, "Cracks")
    work(panel, panel.find_button)
    look_at(app.viewer, session.stage.grid, (520, 750), 1)
    save(app, "cracks")
    panel = go_to(app, "Compare")
    for name in ("sample UV", "sample X-ray without cradle"):
        panel.layers.findItems(name, Qt.MatchExactly)[0].setCheckState(Qt.Checked)
        finish(app)
    look_at(app.viewer, session.stage.grid, (600, 900), 0.7)
    save(app, "compare")
    work(go_to(app, "Export"), app.bar.fit_button)
    save(app, "project")
    app.viewer.close()


def frames(sample, folder):
    app = open_application([])
    tiles = cut_tiles(sample.panel.infrared, 420, 0.15, np.random.default_rng(0))
    dialogs.ask_images = lambda *_: saved([frame for frame, _ in tiles], folder, "frame")
    panel = go_to(app, "Mosaic")
    work(panel, panel.add_button, panel.join_button)
    save(app, "mosaic")
    app.viewer.close()


def plates(sample):
    layers = to_grey(sample.panel.visible), sample.panel.xray, sample.panel.infrared
    moving = hard_pair("plates", *layers, np.random.default_rng(0)).moving
    moving[1050:1400, 100:500] = moving[1050:1400, 100:500][::-1].copy()
    app = open_application([sample.visible, Image(moving, "X-ray plates", Modality.XRAY)])
    panel = go_to(app, "Align")
    work(panel, panel.align_button)
    save(app, "seams")
    app.viewer.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        recovery.state_folder = lambda: Path(scratch)
        panel_painting(sample := make_sample())
        frames(sample, Path(scratch))
        plates(sample)
