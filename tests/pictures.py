"""Make the manual's screenshots from the sample: `make pictures`."""

import tempfile
from pathlib import Path

import numpy as np
from PIL import Image as Picture
from PIL import ImageDraw, ImageFont, ImageOps
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest

from napari_paintreg import Image, make_canvas_sample, make_sample, remove_cradle, remove_weave
from napari_paintreg.images.channels import to_grey
from napari_paintreg.images.image import Modality
from napari_paintreg.project import recovery
from napari_paintreg.sample.capture import PPI
from napari_paintreg.sample.tiling import cut_tiles
from napari_paintreg.widgets.common import dialogs
from napari_paintreg.widgets.viewer.coordinates import look_at
from tests.hard_pairs import hard_pair
from tests.test_condition import retouched_spots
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
    pick,
    settle,
    work,
)

FOLDER = Path(__file__).parent.parent / "docs/pictures"
MOST_BYTES = 200_000


def write(picture, name):
    """Of a Qt or a Pillow picture, as good as its size allows."""
    for quality in range(82, 40, -4):
        picture.save(str(path := FOLDER / f"{name}.jpg"), quality=quality)
        if path.stat().st_size <= MOST_BYTES:
            break


def save(app, name):
    finish(app)
    settle(500)
    write(app.window.grab(), name)


def before_and_after(sample, canvas):
    """The README's picture. Both halves of a pair have the same contrast."""
    size, detail = (344, 430), np.s_[190:665, 540:920]
    pairs = {
        ("A panel's X-ray", "without its cradle"): (sample.xray.image, remove_cradle(sample.xray.image)),
        ("A canvas's X-ray, detail", "without its weave"): [
            np.asarray(one)[detail] for one in (canvas.xray, remove_weave(canvas.xray))
        ],
    }
    sheet = Picture.new("RGB", (4 * size[0] + 36, size[1] + 36), "white")
    for pair, (labels, images) in enumerate(pairs.items()):
        limits = np.percentile(np.concatenate([np.ravel(one) for one in images]), (0.3, 99.7))
        for half, (label, image) in enumerate(zip(labels, images, strict=True)):
            left = pair * (2 * size[0] + 30) + half * (size[0] + 6)
            grey = Picture.fromarray(np.interp(np.asarray(image), limits, (0, 255)).astype(np.uint8))
            sheet.paste(ImageOps.fit(grey, size, Picture.LANCZOS), (left, 0))
            ImageDraw.Draw(sheet).text((left + 2, size[1] + 5), label, "black", ImageFont.load_default(22))
    write(sheet, "before-and-after")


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
    condition(app, sample)
    tone(app)
    app.viewer.close()


def condition(app, sample):
    panel = go_to(app, "Condition")
    pick(panel.choice, "sample UV")
    click_row(panel.categories.table, "retouching")
    work(panel, app.bar.fit_button, panel.tools["Wand"])
    for spot in sample.ultraviolet.truth.to_reference(retouched_spots(sample)):
        click_at(mouse_on(app), spot)
        finish(app)
    work(panel, app.bar.fit_button, panel.tools["Length"])
    for point in ((150, 1380), (1050, 1380)):
        mouse_on(app).click(point)
    work(panel, panel.tools["Note"])
    mouse_on(app).click((300, 250))
    QTest.keyClicks(app.window.focusWidget(), "The old varnish fluoresces evenly here.")
    save(app, "condition")


def tone(app):
    panel = go_to(app, "Tone")
    pick(panel.choice, "sample IRR")
    finish(app)
    panel.options.form.local_contrast.value = 0.5
    finish(app)
    QTest.mouseClick(panel.curve, Qt.LeftButton, pos=panel.curve.place_of(0.4, 0.48).toPoint())
    finish(app)
    work(panel, app.bar.fit_button)
    save(app, "tone")


def canvas_painting(canvas):
    app = open_application(canvas.images)
    panel = go_to(app, "Canvas")
    pick(panel.choice, "canvas X-ray")
    finish(app)
    pick(panel.scale.source, "resolution")
    finish(app)
    work(panel, panel.scale.set_button, panel.run_button, panel.check_button)
    look_at(app.viewer, app.session.stage.grid, (600, 500), 1)
    for point in ((450, 450), (750, 450)):
        mouse_on(app).click(point)
    finish(app)
    save(app, "canvas")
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
        before_and_after(sample := make_sample(), canvas := make_canvas_sample())
        canvas_painting(canvas)
        panel_painting(sample)
        frames(sample, Path(scratch))
        plates(sample)
