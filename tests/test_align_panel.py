"""The Align panel in a real window."""

import threading

import dask.array as da
import imagecodecs
import npe2
import numpy as np
import pytest
import tifffile
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QApplication, QPushButton

from napari_paintreg import load_alignment, read_image
from napari_paintreg.errors import FileError
from napari_paintreg.widgets import contributions, controls
from napari_paintreg.widgets.coordinates import look_at, to_world
from napari_paintreg.widgets.internals import canvas_of
from napari_paintreg.widgets.landmark_book import LandmarkBook
from napari_paintreg.widgets.layers import image_of
from tests.conftest import true_error
from tests.window import Mouse, finish, pick, press, settle

pytestmark = pytest.mark.window

CORNERS = np.array([[90, 100], [560, 80], [540, 700], [110, 720.0]])


def start_picking(viewer, panel):
    press(panel.pick_button)
    finish(panel.jobs)
    left, right = panel.picker.marks
    return Mouse(viewer, canvas_of(viewer), left.shown), Mouse(
        right.viewer, panel.picker.second_view.canvas, right.shown
    )


def click_at(mouse, point):
    """Zoom in on a spot, as a user would, and click it."""
    look_at(mouse.viewer, mouse.layer, np.asarray(point) + 9, 4)
    settle()
    mouse.click(point)


def export(panel, folder, monkeypatch):
    monkeypatch.setattr(controls, "ask_folder", lambda *_: folder)
    press(panel.export_button)
    finish(panel.jobs)


def test_four_clicked_pairs_give_the_exported_pixels(window, sample, tmp_path, monkeypatch):
    capture = sample.ultraviolet
    viewer, panels = window([sample.visible, capture.image, sample.infrared.image])
    panel = panels["Align"]
    reference, moving = viewer.layers["sample VIS"], viewer.layers["sample UV"]
    reference.scale, reference.translate, reference.rotate, moving.scale = (0.5, 0.5), (40, -70), 20, (3, 3)
    left, right = start_picking(viewer, panel)
    press(panel.picker.snap)
    for number, (here, there) in enumerate(zip(CORNERS, capture.truth.to_moving(CORNERS), strict=True)):
        assert "sample UV aligned" not in viewer.layers
        click_at(left, here)
        if number == 3:  # the second view has gone to the predicted spot
            assert np.linalg.norm(right.viewer.scene.camera.center[-2:] - there[::-1]) < 25
        click_at(right, there)
    assert "unknown" in panel.verdict.text() and "0.0" not in panel.verdict.text()
    overlay = viewer.layers["sample UV aligned"]
    np.testing.assert_allclose(to_world(overlay, (30, 50)), to_world(reference, (30, 50)))

    def difference():
        return np.abs(overlay.data[0][:, :, :3].astype(int) - exported[..., :3]).max()

    export(panel, tmp_path, monkeypatch)
    exported = tifffile.imread(tmp_path / "sample UV.tif")
    result = load_alignment(tmp_path / "sample UV.json")
    assert true_error(result.accepted, capture.truth, result.reference_shape, result.moving_shape) < 0.3
    assert np.abs(exported[..., :3] - 255 * sample.panel.ultraviolet)[9:-9, 9:-9].mean() < 2.5
    assert difference() <= 1

    # Dragging moves the overlay and not the view; undo and delete take it back.
    last, centre = panel.work.book.point(3, moving), right.viewer.scene.camera.center
    right.drag(last, last + (3, 0), last + (10, 5))
    np.testing.assert_allclose(
        panel.work.results[moving].accepted.to_moving(CORNERS[3])[0], last + (10, 5), atol=0.5
    )
    assert right.viewer.scene.camera.center == centre
    assert difference() > 20
    press(panel.picker.undo_button)
    assert difference() <= 1
    press(panel.picker.delete_button)
    assert overlay not in viewer.layers
    press(panel.picker.undo_button)

    # The next layer needs clicks on its own side only. They snap, and Refine carries on.
    panel.choices.select(viewer.layers["sample IRR"])
    panel.choices.selected.emit()
    finish(panel.jobs)
    press(panel.picker.snap)
    right.layer = panel.picker.marks[1].shown
    for there in sample.infrared.truth.to_moving(CORNERS):
        click_at(right, there + 3)
    snapped = panel.work.book.point(3, viewer.layers["sample IRR"])
    assert np.linalg.norm(snapped - sample.infrared.truth.to_moving(CORNERS[3])) < 0.7
    press(panel.refine_button)
    finish(panel.jobs)
    assert panel.verdict.text().startswith("Good.")

    # Neither a stray click nor closing the panel loses that.
    click_at(left, (300, 300))
    viewer.window.remove_dock_widget(panel)
    settle()
    _, again = viewer.window.add_plugin_dock_widget("napari-paintreg", "Align")
    settle()
    assert again.isVisible() and again.verdict.text().startswith("Good.")


def test_what_another_reader_or_a_duplicate_drops_is_restored(window, tmp_path):
    viewer, _ = window([])
    deep = np.random.default_rng(0).integers(0, 2**16, (80, 90, 3), np.uint16)
    (tmp_path / "deep.png").write_bytes(imagecodecs.png_encode(deep))
    tifffile.imwrite(tmp_path / "turned.tif", deep, iccprofile=b"x" * 200, extratags=[(274, "H", 1, 3)])
    first, second = (viewer.open(tmp_path / name, plugin="napari")[0] for name in ("deep.png", "turned.tif"))
    np.testing.assert_array_equal(image_of(first).pixels, deep)
    assert (image_of(second).profile, image_of(second).upright) == (b"x" * 200, False)
    second.data = deep // 2
    assert image_of(second).profile == b"x" * 200


def test_one_button_on_foreign_layers_with_a_mask_and_a_ruler(window, sample):
    viewer, panels = window([])
    panel = panels["Align"]
    assert "Open Sample" in panel.verdict.text() and not panel.align_button.isEnabled()
    xray = viewer.add_image(da.from_array(sample.xray.image.pixels, 200), name="plate_xray", rotate=30)
    reference = viewer.add_image(sample.visible.pixels, name="photo_vis", rgb=True, scale=(2, 2))
    mouse = Mouse(viewer, canvas_of(viewer), reference)
    press(panel.mask_buttons[0])
    settle()
    mouse.drag((5, 5), (100, 100), (635, 250))
    press(panel.align_button)
    finish(panel.jobs)
    result = panel.work.results[xray]
    assert result.witnesses.reference[:, 1].min() > 245 and " mm" not in panel.verdict.text()
    np.testing.assert_allclose(
        result.accepted.to_moving(CORNERS[2:]), sample.xray.truth.to_moving(CORNERS[2:]), atol=0.4
    )

    press(panel.errors)
    unmeasured = viewer.layers["not measured"]
    assert [unmeasured.get_value(to_world(reference, (300, y)), world=True) for y in (60, 600)] == [1, 0]

    pick(panel.scale.source, "two clicks on a ruler")
    mouse.click((100, 400))
    mouse.click((500, 400))
    press(panel.scale.set_button)
    assert reference.metadata["paintreg"].mm_per_px == pytest.approx(0.25, rel=0.01)
    assert " mm" in panel.verdict.text()


def test_cancelling_or_deleting_a_layer_during_a_job_does_no_harm(window, sample):
    viewer, panels = window(sample.images)
    panel = panels["Align"]
    press(panel.align_button)
    press(panel.jobs.cancel_button)
    finish(panel.jobs)
    assert panel.jobs.note.text() == "Cancelled." and len(viewer.layers) == 4
    press(panel.align_button)
    viewer.layers.remove("sample IRR")
    viewer.layers["sample UV"].name = "lamp"
    finish(panel.jobs)
    assert {layer.name for layer in viewer.layers[3:]} == {"lamp aligned", "sample X-ray aligned"}
    viewer.layers.clear()
    assert not panel.export_button.isEnabled()


def test_reader_writer_and_sample_are_offered(window, files, tmp_path):
    assert npe2.PluginManifest.from_distribution("napari-paintreg").contributions.widgets
    viewer, _ = window([])
    (layer,) = viewer.open(files["vis"], plugin="napari-paintreg")
    assert layer.multiscale and layer.dtype == np.uint16 and list(layer.contrast_limits) == [0, 65535]
    layer.save(str(tmp_path / "copy.tif"), plugin="napari-paintreg")
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "copy.tif"), tifffile.imread(files["vis"]))
    assert len(viewer.open_sample("napari-paintreg", "panel")) == 4


def test_a_slow_file_opens_behind_a_dialog_that_can_be_cancelled(window, files, monkeypatch):
    viewer, _ = window([])
    arrived = threading.Event()
    monkeypatch.setattr(contributions, "read_image", lambda path: arrived.wait(20) and read_image(path))
    QTimer.singleShot(0, lambda: press(QApplication.activeModalWidget().findChild(QPushButton)))
    with monkeypatch.context() as patch:  # napari's own progress bar would run the timer too soon
        patch.setattr(QApplication, "processEvents", lambda *_: None)
        assert not viewer.open(files["vis"], plugin="napari-paintreg")
    QTimer.singleShot(500, arrived.set)
    assert [layer.name for layer in viewer.open(files["irr"], plugin="napari-paintreg")] == ["irr"]
    with pytest.raises(FileError, match="not a TIFF"):
        contributions.get_reader(__file__)(__file__)


def test_deleting_a_pair_keeps_a_spot_that_another_layer_uses():
    book = LandmarkBook()
    for image, other in (("vis", "irr"), ("irr", "vis"), ("uv", "vis")):
        assert book.click(image, other, np.ones(2)) == 0
    book.delete(0, "vis", "uv")
    assert (book.pairs("vis", "irr")[0], book.pairs("vis", "uv")[0], book.waiting("uv", "vis")) == (
        [0],
        [],
        None,
    )


def test_the_second_view_is_redrawn_and_work_is_not_deleted_unasked(window, sample, monkeypatch):
    viewer, panels = window([sample.visible, sample.infrared.image, sample.ultraviolet.image])
    panel, colourful = panels["Align"], []
    for name in ("sample IRR", "sample UV"):
        panel.choices.select(viewer.layers[name])
        press(panel.pick_button)
        finish(panel.jobs)
        settle(300)
        canvas = panel.picker.second_view.canvas
        middle = canvas.mapTo(canvas.window(), canvas.rect().center())
        on_screen = canvas.screen().grabWindow(canvas.window().winId()).toImage()  # this draws nothing anew
        colourful.append(on_screen.pixelColor(middle).saturation() > 10)
        press(panel.pick_button)
        settle(100)
    assert colourful == [False, True]

    press(panel.align_button)
    finish(panel.jobs)
    for answer in (None, "Delete"):
        assert len(panel.work.results) == 2
        monkeypatch.setattr(controls, "ask_which", lambda *_, answer=answer: answer)
        viewer.layers.selection.active = viewer.layers["sample VIS"]
        viewer.layers.remove_selected()
    assert "sample VIS" not in viewer.layers
