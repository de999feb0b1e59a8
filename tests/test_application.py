"""The whole tool in a real window: steps that chain, saving, recovering, comparing and handing on."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from qtpy.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from qtpy.QtGui import QDragEnterEvent, QDropEvent
from qtpy.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QHeaderView,
    QLabel,
    QSlider,
)

from napari_paintreg import Entry, Project, align, read_image, run_project, write_image
from napari_paintreg.cli import main
from napari_paintreg.widgets.common import controls
from napari_paintreg.widgets.viewer.coordinates import look_at, screen_pixels
from tests.test_mosaic_panel import saved
from tests.window import (
    choose,
    export,
    finish,
    go_to,
    keys,
    mouse_on,
    pick,
    press,
    settle,
    until,
    work,
)

pytestmark = pytest.mark.window


def pictures_in(folder):
    found = [path for pattern in ("*.tif", "*.png") for path in folder.rglob(pattern)]
    return {path.relative_to(folder).as_posix(): np.asarray(read_image(path)) for path in found}


def drop(app, *paths):
    files, target = QMimeData(), app.start_page if app.start_page.isVisible() else mouse_on(app).canvas
    files.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
    for kind, place in ((QDragEnterEvent, QPoint(9, 9)), (QDropEvent, QPointF(9, 9))):
        QApplication.sendEvent(target, kind(place, Qt.CopyAction, files, Qt.LeftButton, Qt.NoModifier))
    settle(300)
    finish(app)


def test_plates_to_cracks_to_a_moved_project_and_the_same_pixels(window, sample, tmp_path, answer):
    desk, xray = tmp_path / "desk", sample.xray.image.pixels
    write_image(desk / "vis.tif", sample.visible)
    answer("ask_images", saved([xray[:520], xray[400:]], desk, "xray"))
    app = window()
    assert app.start_page.isVisible() and app.window.windowTitle() == "Paintreg"
    assert app.start_page.height() > 600
    drop(app, desk / "vis.tif")
    assert screen_pixels(app.viewer, app.session.stage.grid) > 0.7  # it fills the window
    panel = go_to(app, "Mosaic")
    work(panel, panel.add_button, panel.join_button)
    panel = go_to(app, "Cradle")
    work(panel, panel.detect_button, panel.remove_button)
    panel = go_to(app, "Align")
    assert panel.version.currentText() == "mosaic without cradle"
    work(panel, panel.align_button)
    assert app.session.project.placed("mosaic").measured_on["name"] == "mosaic without cradle"
    panel = go_to(app, "Cracks")
    work(panel, panel.find_button)
    choose(app, "mosaic", "without cradle")
    app.images.contrast.midtones.setValue(300)
    panel = go_to(app, "Compare")
    assert [layer.look.gamma < 0.9 for layer in panel.chosen] == [False, True]
    work(panel, panel.keep_button)

    choose(app, "vis")
    go_to(app, "Export")
    shapes = app.viewer.add_shapes(name="loss", face_color="red")
    shapes.mode = "add_rectangle"
    finish(app)
    mouse_on(app).drag((100, 100), (150, 150), (200, 300))
    app.viewer.add_points([[40, 50]], name="samples", features={"site": ["=A1"]}, text="site")
    app.viewer.add_labels(np.zeros((800, 640), np.uint16), name="fills").paint((400, 300), 700)
    finish(app)
    assert app.window.windowTitle() == "Untitled * - Paintreg"
    asked = answer("ask_to_save", desk / "job.paintreg")
    keys(app, "Ctrl+S")
    assert asked[0][1].parent == desk and app.window.windowTitle() == "job - Paintreg"
    panel, opened = export(app, tmp_path / "first", answer), answer("show_in_system", None)
    work(panel, panel.open_button, panel.folder_button)
    assert opened == [(tmp_path / "first/report.html",), (tmp_path / "first",)]
    app.viewer.close()

    shutil.move(desk, tmp_path / "archive")
    app = window()
    assert not app.session.files.left_behind
    drop(app, tmp_path / "archive/job.paintreg")
    layers = app.viewer.layers
    assert np.allclose(np.sort(layers["loss"].data[0], axis=0)[::3], [[100, 100], [300, 200]], atol=2)
    assert layers["loss"].face_color.tolist() == [[1, 0, 0, 1]] and layers["fills"].data[400, 300] == 700
    assert (layers["samples"].data.tolist(), list(layers["samples"].text.values)) == ([[40, 50]], ["=A1"])
    choose(app, "mosaic", "without cradle")
    assert layers["mosaic without cradle aligned"].gamma < 0.9 and app.images.images.topLevelItemCount() == 2
    export(app, tmp_path / "second", answer)
    app.session.drawings.collect()
    assert not app.session.workspace.unsaved and main(["run", str(tmp_path / "archive/job.paintreg")]) == 0
    first = pictures_in(tmp_path / "first")
    assert {
        "layers/mosaic without cradle.tif",
        "decradled/mosaic.removed.tif",
        "cracks/mosaic without cradle.cracks.aligned.tif",
        "figures/Figure 1.png",
    } < set(first)
    for folder in (tmp_path / "second", tmp_path / "archive/job outputs"):
        again = pictures_in(folder)
        assert (
            set(again) == set(first)
            and [name for name in first if not np.array_equal(again[name], first[name])] == []
        )


def test_unsaved_work_is_offered_for_saving_and_recovered(window, sample, tmp_path, answer):
    write_image(source := tmp_path / "irr.tif", sample.infrared.image)
    app = window([sample.visible, read_image(source)])
    panel, files = go_to(app, "Align"), app.session.files
    work(panel, panel.align_button)
    answer("ask_to_save", tmp_path / "job.paintreg")
    asked = answer("ask_which", None, "Save")
    for _ in range(2):
        assert app.session.project.aligned
        keys(app, "Ctrl+N")
    assert (
        len(asked) == 2
        and app.start_page.isVisible()
        and not app.viewer.layers
        and app.session.jobs.message[0] == ""
    )
    work(app, app.start_page.recent.findChildren(QAbstractButton)[-1])
    work(panel, panel.mask_buttons[0])
    mouse_on(app).drag((100, 100), (150, 150), (200, 300))
    answer("ask_which", None)
    app.window.close(confirm_need=True)
    assert app.window.isVisible()
    files.keep_copy()
    files.recovery.last.result()
    shutil.copytree(
        files.recovery.file.parent, crashed := tmp_path / "state/recovery/1-0-crashed"
    )  # as a dead process leaves it
    moved = source.rename(tmp_path / "moved.tif")

    app = window()
    asked = answer("ask_which", "Find it…")
    answer("ask_images", [moved])
    assert "Work on job from" in app.start_page.offer.note.text()
    work(app, app.start_page.offer.recover_button)
    project = app.session.project
    assert asked[0][0] == f"{source} is missing." and app.window.windowTitle() == "job * - Paintreg"
    assert project.placed("irr").verdict == "good" and np.allclose(
        project["sample VIS"].masks[0].max(axis=0), (200, 300), atol=2
    )
    keys(app, "Ctrl+S")
    assert not crashed.exists() and main(["run", str(tmp_path / "job.paintreg")]) == 0

    # With all its images gone, this is another painting, and must not take that file.
    before, asked = (
        (tmp_path / "job.paintreg").read_bytes(),
        answer("ask_to_save", tmp_path / "other.paintreg"),
    )
    app.viewer.layers.clear()
    app.viewer.add_image(np.eye(80))
    app.viewer.add_vectors(np.ones((1, 2, 2)), name="arrows")
    keys(app, "Ctrl+S")
    assert (
        len(asked) == 1
        and (tmp_path / "job.paintreg").read_bytes() == before
        and "arrows" in app.session.jobs.message[0]
    )


def test_the_curtain_the_zoom_and_a_result_that_is_in_the_way(window, sample, tmp_path, answer):
    app = window([sample.visible, sample.infrared.image])
    viewer, aligning = app.viewer, go_to(app, "Align")
    work(aligning, aligning.align_button, app.bar.actual_button)
    assert app.bar.zoom.text() == "100 %" and screen_pixels(viewer, app.session.stage.grid) == pytest.approx(
        1
    )
    panel = go_to(app, "Compare")
    mouse = mouse_on(app)
    look_at(viewer, mouse.layer, (300, 400), 2)
    finish(app)

    def shown(point):
        place = mouse.canvas.mapTo(app.window, mouse.on_screen(point).toPoint())
        return np.array(app.window.grab().toImage().pixelColor(place).getRgb()[:3])

    for curtain, grey in ((250, True), (350, False)):
        mouse.hover((curtain, 400))
        assert (np.ptp(shown((300, 450))) == 0) == grey
    mouse.click((350, 400))
    mouse.hover((250, 400))
    assert np.allclose(shown((300, 450)), sample.visible.pixels[450, 300] / 257, atol=12)
    assert panel.layers.item(2).text() == "sample IRR false colour (uncalibrated)"
    pick(panel.mode, "blink")
    until(lambda: panel.sheet.view.turn > 0, 5)
    go_to(app, "Align")
    assert not panel.sheet.isVisible() and viewer.layers["sample VIS"].visible

    other = replace(sample.infrared.image, pixels=sample.infrared.image.pixels // 2)
    run_project(
        Project(
            [Entry(sample.visible), Entry(other, alignments={"sample VIS": align(sample.visible, other)})],
            "sample VIS",
        ),
        tmp_path / "out",
    )
    picture, panel = tmp_path / "out/layers/sample IRR.tif", go_to(app, "Export")
    before = picture.read_bytes()
    answer("ask_folder", tmp_path / "out")
    for reply in (None, "Replace it"):
        answer("ask_which", reply)
        press(panel.export_button)
        finish(app)
        assert (
            (picture.read_bytes() == before) == (reply is None) == ("it stays" in panel.job_bar.note.text())
        )


@pytest.mark.parametrize("empty", [True, False])
def test_every_panel_fits_explains_itself_and_uses_plain_words(window, sample, empty):
    app = window([] if empty else sample.images[:2])
    for name in app.bar.steps:
        panel = go_to(app, name)
        kinds = QAbstractButton, QComboBox, QSlider, QAbstractSpinBox, QAbstractItemView
        found = [
            one for kind in kinds for one in panel.findChildren(kind) if not isinstance(one, QHeaderView)
        ]
        explained = [one for one in panel.findChildren(controls.QWidget) if one.toolTip()]
        bare = [
            one
            for one in found
            if one.window() is app.window
            and not any(other is one or other.isAncestorOf(one) for other in explained)
        ]
        assert bare == [] and (app.window.width(), app.window.height()) == (1366, 768), name
        assert panel.width() < 400 and [
            step for step, button in app.bar.steps.items() if button.isChecked()
        ] == [name]
        assert not empty or any(
            note.isVisible() and note.text() for note in panel.findChildren(controls.Note)
        ), name
        words = " ".join(label.text() for label in panel.findChildren(QLabel) if label.isVisible())
        assert not any(word in words for word in ("held out", "residual", "MFD", "cartoon")), name
        app.help()
        assert (
            app.manual.pages.source().fileName() == f"{name.lower()}.md"
            and len(app.manual.pages.toPlainText()) > 500
        )
        app.manual.close()
