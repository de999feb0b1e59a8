"""The panels, the reader and the writer in napari as it comes."""

import threading

import dask.array as da
import imagecodecs
import numpy as np
import pytest
import tifffile
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QApplication, QPushButton

from napari_paintreg import Image, read_image, write_image
from napari_paintreg.errors import FileError, UsageError
from napari_paintreg.widgets import contributions
from napari_paintreg.widgets.viewer.coordinates import to_world
from napari_paintreg.widgets.viewer.layers import image_of
from tests.test_align_panel import CORNERS
from tests.test_viewing import ADOBE
from tests.window import (
    finish,
    mouse_on,
    pick,
    press,
    settle,
    until,
    work,
)

pytestmark = pytest.mark.window


def dock(viewer, name):
    shown, panel = viewer.window.add_plugin_dock_widget("napari-paintreg", name)
    settle(100)
    shown.raise_()
    finish(panel)
    return panel


def test_one_button_on_foreign_layers_with_a_mask_and_a_ruler(window, sample):
    viewer = window(plain=True)
    viewer.window.set_geometry(0, 0, 1366, 768)
    viewer.add_image(da.from_array(sample.xray.image.pixels, 200), name="plate_xray", rotate=30)
    panel = dock(viewer, "Align")
    assert "two or more images" in panel.note.text() and not panel.align_button.isEnabled()
    reference = viewer.add_image(sample.visible.pixels, name="photo_vis", rgb=True, scale=(2, 2))
    finish(panel)
    work(panel, panel.mask_buttons[0])
    mouse_on(panel).drag((5, 5), (100, 100), (635, 250))
    work(panel, panel.align_button)
    result = panel.project.placed("plate_xray")
    assert result.witnesses.reference[:, 1].min() > 245 and " mm" not in panel.note.text()
    np.testing.assert_allclose(
        result.accepted.to_moving(CORNERS[2:]), sample.xray.truth.to_moving(CORNERS[2:]), atol=0.4
    )

    work(panel, panel.errors)
    unmeasured = viewer.layers["not measured"]
    assert [unmeasured.get_value(to_world(reference, (300, y)), world=True) for y in (60, 600)] == [1, 0]
    pick(panel.scale.source, "two clicks on a ruler")
    finish(panel)
    for point in ((100, 400), (500, 400)):
        mouse_on(panel).click(point)
    work(panel, panel.scale.set_button)
    assert panel.project.mm_per_px == pytest.approx(0.25, rel=0.01) and " mm" in panel.note.text()

    # Closing the panel loses nothing, and takes its layers away.
    viewer.window.remove_dock_widget(panel)
    finish(panel)
    assert [layer.name for layer in viewer.layers] == ["plate_xray", "photo_vis"]
    assert dock(viewer, "Align").note.text().startswith("Good.")


def test_removing_renaming_and_closing_in_the_middle_of_a_job(window, sample):
    viewer = window(plain=True)
    viewer.open_sample("napari-paintreg", "panel")
    dock(viewer, "Project")
    for name, button, layer, renamed in (
        ("Align", "align_button", "sample UV", "sample IRR"),
        ("Cradle", "detect_button", "sample X-ray", "Align"),
        ("Cracks", "find_button", "sample VIS", "Cradle"),
    ):
        panel = dock(viewer, name)
        press(getattr(panel, button))
        until(lambda panel=panel: not panel.jobs.idle)
        viewer.layers[renamed].name = name
        viewer.layers.remove(layer)
        finish(panel)
        assert not any(one.name.startswith(layer) for one in viewer.layers)
        assert name != "Align" or [entry.name for entry, _ in panel.project.aligned] == [
            "sample X-ray",
            "Align",
        ]
    assert [entry.name for entry in panel.project.entries] == ["Cracks"]
    press(panel.find_button)
    settle(50)
    viewer.close()
    settle(500)


def test_reading_and_writing(window, files, tmp_path, monkeypatch):
    viewer = window(plain=True)
    write_image(
        path := tmp_path / "vis.tif", Image(np.full((300, 300, 3), (100, 150, 60), np.uint8), profile=ADOBE)
    )
    (layer,) = viewer.open(path, plugin="napari-paintreg")
    screen = viewer.screenshot(flash=False)
    assert np.allclose(screen[len(screen) // 2, screen.shape[1] // 2, :3], (66, 151, 48), atol=2)
    assert layer.data[0][5, 5].tolist() == [100, 150, 60]

    # What another reader drops is restored.
    deep = np.random.default_rng(0).integers(0, 2**16, (80, 90, 3), np.uint16)
    (tmp_path / "deep.png").write_bytes(imagecodecs.png_encode(deep))
    tifffile.imwrite(tmp_path / "turned.tif", deep, iccprofile=b"x" * 200, extratags=[(274, "H", 1, 3)])
    first, second = (viewer.open(tmp_path / name, plugin="napari")[0] for name in ("deep.png", "turned.tif"))
    np.testing.assert_array_equal(image_of(first).pixels, deep)
    assert (image_of(second).profile, image_of(second).upright) == (b"x" * 200, False)
    second.data = deep // 2
    assert image_of(second).profile == b"x" * 200

    # Other layers are saved as napari would, and originals never.
    (ours,) = viewer.open(files["vis"], plugin="napari-paintreg")
    assert ours.multiscale and ours.dtype == np.uint16 and list(ours.contrast_limits) == [0, 65535]
    others = [viewer.add_image(np.random.default_rng(0).random(shape)) for shape in ((5, 40, 50), (40, 50))]
    for number, layer in enumerate((ours, *others)):
        for _ in range(2):
            layer.save(path := str(tmp_path / f"{number}.tif"), plugin="napari-paintreg")
        assert np.array_equal(tifffile.imread(path), layer.data[0] if layer.multiscale else layer.data)
        with pytest.raises(UsageError, match="original"):
            layer.save(str(files["vis"]), plugin="napari-paintreg")

    # A slow file opens behind a dialog that can be cancelled.
    arrived = threading.Event()
    monkeypatch.setattr(contributions, "read_any", lambda path, _: arrived.wait(20) and read_image(path))
    QTimer.singleShot(0, lambda: press(QApplication.activeModalWidget().findChild(QPushButton)))
    with monkeypatch.context() as patch:  # napari's own progress bar would run the timer too soon
        patch.setattr(QApplication, "processEvents", lambda *_: None)
        assert not viewer.open(files["uv"], plugin="napari-paintreg")
    QTimer.singleShot(500, arrived.set)
    assert [layer.name for layer in viewer.open(files["irr"], plugin="napari-paintreg")] == ["irr"]
    with pytest.raises(FileError, match="not a TIFF"):
        contributions.get_reader(__file__)(__file__)
