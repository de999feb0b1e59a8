"""The Align and Matches panels in a real window."""

from functools import partial

import numpy as np
import pytest
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest

from napari_paintreg import Image, load_alignment, load_project, read_image, save_project
from napari_paintreg.registration import evaluation
from napari_paintreg.widgets.viewer.coordinates import look_at, to_pixel, to_world
from tests.conftest import true_error
from tests.test_pieces import boards
from tests.window import (
    choose,
    click_at,
    click_row,
    export,
    finish,
    go_to,
    keys,
    mouse_beside,
    mouse_on,
    pick,
    press,
    settle,
    unfold,
    until,
    work,
)

pytestmark = pytest.mark.window

CORNERS = np.array([[90, 100], [560, 80], [540, 700], [110, 720.0]])


def test_four_clicked_pairs_give_the_exported_pixels(window, sample, tmp_path, answer):
    capture = sample.ultraviolet
    app = window([sample.visible, capture.image, sample.infrared.image])
    viewer, panel, session = app.viewer, go_to(app, "Align"), app.session
    reference, moving = viewer.layers["sample VIS"], viewer.layers["sample UV"]
    reference.scale, reference.translate, reference.rotate, moving.scale = (0.5, 0.5), (40, -70), 20, (3, 3)
    work(panel, panel.pick_button, panel.picker.snap)
    left, right = mouse_on(app), mouse_beside(app)
    for number, (here, there) in enumerate(zip(CORNERS, capture.truth.to_moving(CORNERS), strict=True)):
        assert "sample UV aligned" not in viewer.layers
        click_at(left, here)
        if number == 3:  # the second view has gone to the predicted spot
            assert np.linalg.norm(right.viewer.scene.camera.center[-2:] - there[::-1]) < 25
        click_at(right, there)
    finish(app)
    assert (
        "unknown" in panel.note.text()
        and "0.0" not in panel.note.text()
        and panel.picker.table.isColumnHidden(1)
    )
    overlay = viewer.layers["sample UV aligned"]
    np.testing.assert_allclose(to_world(overlay, (30, 50)), to_world(reference, (30, 50)))
    overlay.mode = "transform"
    assert overlay.mode == "pan_zoom"

    def difference():
        finish(app)
        return np.abs(
            viewer.layers["sample UV aligned"].data[0][:, :, :3].astype(int) - exported[..., :3]
        ).max()

    export(app, tmp_path, answer)
    exported, result = (
        np.asarray(read_image(tmp_path / "layers/sample UV.tif")),
        load_alignment(tmp_path / "records/sample UV.json"),
    )
    assert true_error(result.accepted, capture.truth, result.reference_shape, result.moving_shape) < 0.3
    assert np.abs(exported[..., :3] - 255 * sample.panel.ultraviolet)[9:-9, 9:-9].mean() < 2.5
    work(go_to(app, "Align"), panel.pick_button)
    assert difference() <= 1

    # Dragging moves the overlay and not the view; undo and delete take it back.
    right, last = mouse_beside(app), session.project.landmarks[3]["sample UV"]
    look_at(right.viewer, right.layer, last, 4)
    centre = right.viewer.scene.camera.center
    right.drag(last, last + (3, 0), last + (10, 5))
    np.testing.assert_allclose(
        session.project.placed("sample UV").accepted.to_moving(CORNERS[3])[0], last + (10, 5), atol=0.5
    )
    assert right.viewer.scene.camera.center == centre and difference() > 20
    keys(app, "Ctrl+Z")
    assert difference() <= 1
    work(panel, panel.picker.delete_button)
    assert not any(layer.visible and layer.name == "sample UV aligned" for layer in viewer.layers)
    work(panel, app.bar.history.undo)

    # The next layer needs clicks on its own side only. They snap, and Refine carries on.
    click_row(panel.table, "sample IRR")
    work(panel, panel.picker.snap)
    for there in sample.infrared.truth.to_moving(CORNERS):
        click_at(mouse_beside(app), there + 3)
    snapped = session.project.landmarks[3]["sample IRR"]
    assert np.linalg.norm(snapped - sample.infrared.truth.to_moving(CORNERS[3])) < 0.7
    work(panel, panel.refine_button)
    click_at(left, (300, 300))  # a stray click does not lose that
    assert panel.note.text().startswith("Good.") and "held out" not in panel.note.text()


def test_the_second_view_is_redrawn_and_work_is_not_deleted_unasked(window, sample, answer):
    app, colourful = window([sample.visible, sample.infrared.image, sample.ultraviolet.image]), []
    panel = go_to(app, "Align")
    for name in ("sample IRR", "sample UV"):
        click_row(panel.table, name)
        work(panel, panel.pick_button)
        settle(300)
        canvas = app.session.stage.second_view.canvas
        middle = canvas.mapTo(canvas.window(), canvas.rect().center())
        on_screen = canvas.screen().grabWindow(canvas.window().winId()).toImage()  # this draws nothing anew
        colourful.append(on_screen.pixelColor(middle).saturation() > 10)
        work(panel, panel.pick_button)
    assert colourful == [False, True]

    press(panel.align_button)
    work(panel, panel.job_bar.cancel_button)
    assert panel.job_bar.note.text() == "Cancelled." and not app.session.project.aligned
    work(panel, panel.align_button)
    choose(app, "sample VIS")
    for reply in (None, "Remove"):
        assert len(app.session.project.aligned) == 2
        answer("ask_which", reply)
        work(panel, app.images.remove_button)
    assert "sample VIS" not in app.viewer.layers
    keys(app, "Ctrl+Z")
    assert "sample VIS" in app.viewer.layers and len(app.session.project.aligned) == 2


def test_seams_are_listed_removed_drawn_corrected_and_kept(window, sample, tmp_path):
    moving = boards(sample)
    moving[:120] = 0.5
    app = window([sample.visible, Image(moving, "irr")])
    viewer, panel = app.viewer, go_to(app, "Align")
    tools = panel.regions

    def after(button):
        work(panel, button)
        return app.session.project.placed("irr")

    found = after(panel.align_button)
    assert "2 pieces" in panel.note.text() and viewer.layers["seams and doubts"].visible
    click_row(tools.table, "Seam")
    assert to_pixel(viewer.layers["sample VIS"], viewer.scene.camera.center)[0] == pytest.approx(402, abs=3)
    assert not after(tools.remove_button).in_pieces and "Check by eye" in panel.note.text()
    assert after(app.bar.history.undo) is found

    work(panel, app.bar.fit_button, tools.seam_button)
    mouse_on(app).trace((60, 110), (330, 110))
    finish(app)
    assert "3 pieces" in panel.note.text() and "new seam" not in viewer.layers
    work(panel, tools.correct_button, tools.picker.snap)
    click_at(mouse_on(app), (200, 50))
    click_at(mouse_beside(app), (215, 56))
    points, expected = [[100, 40], [100, 300], [500, 300]], [[115, 46], [100, 300], [496, 282]]
    for button in (tools.apply_button, panel.align_button):  # aligning again keeps the hand work
        np.testing.assert_allclose(after(button).accepted.to_moving(points), expected, atol=0.8)

    save_project(app.session.project, tmp_path / "job.paintreg")
    hand = load_project(tmp_path / "job.paintreg")["irr"].alignments["sample VIS"].hand
    assert (len(hand.seams), len(hand.corrections)) == (1, 1)
    go_to(app, "Cracks")
    assert "seams and doubts" not in viewer.layers


def test_inspect_reject_keep_and_compare(window, sample, tmp_path, monkeypatch, answer):
    app = window([sample.visible, sample.infrared.image, sample.ultraviolet.image])
    viewer, aligning, session = app.viewer, go_to(app, "Align"), app.session
    unfold(aligning)
    pick(aligning.method.method, "SuperPoint")
    finish(app)
    work(aligning, aligning.align_button)
    assert "Found by SuperPoint" in aligning.note.toolTip()
    panel = go_to(app, "Matches")
    name, gallery, reference = panel.moving, panel.gallery, viewer.layers["sample VIS"]
    first = session.project.placed(name)
    assert gallery.model().columnCount() == 5 and len(panel.dots[1].layer.data) == len(panel.found)

    QTest.mouseClick(
        gallery.viewport(), Qt.LeftButton, pos=gallery.visualRect(gallery.model().index(0, 1)).center()
    )
    finish(app)
    worst = first.witnesses.reference[first.witnesses.errors.argmax()]
    assert np.allclose(to_pixel(reference, viewer.scene.camera.center), worst, atol=0.01)
    shown = panel.blink.pixmap().toImage()
    until(lambda: panel.blink.pixmap().toImage() != shown, 5)
    work(panel, panel.reject_button)
    assert len(session.project.placed(name).witnesses) == len(first.witnesses) - 1
    assert session.project.placed(name).error_px < first.error_px

    point = first.witnesses.reference[40]
    look_at(viewer, reference, point + 10, 2)
    mouse_on(app).click(point)
    work(panel, panel.keep_button)
    assert np.array_equal([spot["sample VIS"] for spot in session.project.landmarks], [point])
    work(panel, app.bar.history.undo, app.bar.history.undo)
    assert session.project.placed(name) is first and not session.project.landmarks

    unfold(panel)
    pick(panel.source, "first, rough matches")
    pick(panel.order, "rejected first")
    finish(app)
    true, wrong = (gallery.model().index(0, column).data(Qt.DecorationRole).toImage() for column in (2, 3))
    assert true != wrong and len(panel.found) == len(first.keypoints) and not gallery.isColumnHidden(3)

    answer("ask_folder", tmp_path / "plots")
    monkeypatch.setattr(
        evaluation, "evaluate", partial(evaluation.evaluate, seeds=1, sizes=[40], keypoints=20)
    )
    work(panel, panel.evaluate_button)
    assert panel.plots.isVisible() and len(list(tmp_path.glob("plots/*.*"))) == 5
    panel.plots.close()
    go_to(app, "Align")
    assert "matches" not in viewer.layers and not session.stage.second_view.canvas.isVisible()

    answer("ask_to_open", tmp_path / "other.pth", tmp_path / "job.paintreg")
    answer("ask_to_save", tmp_path / "job.paintreg")
    work(aligning, aligning.method.weights_button)
    keys(app, "Ctrl+S")
    session.files.ask_for_project()
    finish(app)
    assert (
        session.project.method.weights == tmp_path / "other.pth"
        and aligning.method.weights_button.text() == "other.pth"
    )
