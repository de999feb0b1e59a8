"""The Cradle panel in a real window."""

import numpy as np
import pytest
import tifffile
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest

from napari_paintreg import detect_members, write_image
from napari_paintreg.cli import main
from napari_paintreg.images.image import Image, Modality
from napari_paintreg.widgets import controls
from napari_paintreg.widgets.coordinates import look_at
from napari_paintreg.widgets.cradle_work import CradleWork
from napari_paintreg.widgets.internals import canvas_of
from tests.test_wood_or_paint import painted
from tests.window import Mouse, bring_up, finish, pick, press, settle

pytestmark = pytest.mark.window


def detected(window, image):
    viewer, panels = window([image])
    panel = panels["Cradle"]
    panel.parentWidget().raise_()
    settle()
    press(panel.detect_button)
    finish(panel.jobs)
    return viewer, panel, Mouse(viewer, canvas_of(viewer), viewer.layers[image.name])


def on_first_member(panel, y):
    return np.array([panel.work.cradle.members[0].outline[:, 0].mean(), y])


def test_detect_correct_remove_and_export(window, sample, tmp_path, monkeypatch):
    xray, truth = sample.xray.image, sample.bare_xray.pixels.astype(float)
    viewer, panel, mouse = detected(window, xray)
    assert panel.note.text() == "4 vertical and 3 horizontal members."
    press(panel.shadow_button)
    finish(panel.jobs)
    result = viewer.layers["sample X-ray without cradle"]

    def error(point):
        near = np.s_[int(point[1]) - 5 : int(point[1]) + 5, int(point[0]) - 9 : int(point[0]) + 9]
        return (result.data[0][near] - truth[near]).mean() / 65535

    spot, nail = on_first_member(panel, 40), on_first_member(panel, 290)
    assert abs(error(spot)) < 0.025

    # Deleting a member brings its shadow back, a new detection respects that, and drawing it removes it again.
    outline = panel.work.cradle.members[0].outline
    press(panel.tools["Move"])
    mouse.click(spot)
    QTest.keyClick(mouse.canvas, Qt.Key_Delete)
    finish(panel.jobs)
    assert error(spot) > 0.1
    press(panel.detect_button)
    finish(panel.jobs)
    assert panel.note.text().startswith("3 vertical") and "kept" in panel.jobs.note.text()
    press(panel.tools["Add"])
    mouse.drag((outline[[0, 1], 0].mean() + 2, -3), (90, 300), (outline[[2, 3], 0].mean(), xray.shape[0] + 3))
    finish(panel.jobs)
    assert panel.note.text().startswith("4 vertical") and abs(error(spot)) < 0.025

    # A protected spot keeps its pixels, until that is undone.
    press(panel.tools["Protect"])
    mouse.drag(nail - (8, 0), nail, nail + (8, 0))
    finish(panel.jobs)
    x, y = nail.astype(int)
    assert result.data[0][y, x] == xray.pixels[y, x]
    press(panel.undo_button)
    finish(panel.jobs)
    assert result.data[0][y, x] < xray.pixels[y, x] and panel.editor.brush.data[y, x] == 1
    mouse.drag(nail - (8, 0), nail, nail + (8, 0))
    finish(panel.jobs)

    pick(panel.strength.member, "vertical 1")
    pick(panel.strength.segment, "stretch 1")
    panel.strength.slider.setValue(0)
    finish(panel.jobs)
    assert error(spot) > 0.1 and abs(error(on_first_member(panel, 820))) < 0.03
    press(panel.grain_buttons[1])
    finish(panel.jobs)
    QTest.keyClick(mouse.canvas, Qt.Key_Y)
    assert not result.visible

    # The export is what was shown, and the command makes the same from the saved masks.
    monkeypatch.setattr(controls, "ask_folder", lambda *_: tmp_path / "panel")
    monkeypatch.setattr(controls, "ask_file", lambda *_: tmp_path / "masks.json")
    for button in (panel.export_button, panel.save_button):
        press(button)
        finish(panel.jobs)
    exported = tifffile.imread(tmp_path / "panel/sample X-ray.tif")
    assert np.abs(exported.astype(int) - result.data[0][:, :]).max() <= 1
    write_image(tmp_path / "xray.tif", xray)
    assert (
        main(
            [
                "decradle",
                str(tmp_path / "xray.tif"),
                "--masks",
                str(tmp_path / "masks.json"),
                "--out",
                str(tmp_path / "cli"),
            ]
        )
        == 0
    )
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "cli/xray.tif"), exported)


def test_a_trial_on_the_visible_area_other_views_and_a_deleted_layer(window, sample):
    viewer, panel, mouse = detected(window, sample.xray.image)
    look_at(viewer, mouse.layer, on_first_member(panel, 40), 10)
    settle()
    press(panel.grain_buttons[0])
    finish(panel.jobs)
    assert list(panel.work.removal.fibres) == [0] and not panel.work.whole
    for view in ("removed", "texture", "cartoon"):
        pick(panel.view, view)
        finish(panel.jobs)
        assert viewer.layers[f"sample X-ray {view}"].visible
    press(panel.grain_buttons[1])
    viewer.layers.remove(mouse.layer)
    finish(panel.jobs)
    assert not len(viewer.layers) and not panel.export_button.isEnabled()


def test_detecting_again_after_undo_and_erasing_a_protection(sample):
    work, found = CradleWork(sample.xray.image.shape), detect_members(sample.xray.image)
    work.take_detected(found)
    work.history.undo()
    x = int(found.members[0].outline[:, 0].mean())
    spot, everywhere = np.s_[10:20, x : x + 5], np.ones((10, 5), bool)
    work.brush(spot, everywhere * np.uint8(4), everywhere)
    assert work.take_detected(found) == 0 and len(work.cradle.members) == 7
    work.brush(spot, everywhere * np.uint8(0), everywhere)
    assert not work.cradle.paint.tiles


def test_a_candidate_is_removed_after_one_click(window, sample):
    bare = sample.bare_xray.pixels / np.float32(65535)
    viewer, panels = window([Image(bare + 0.25 * painted(bare.shape, "window"), "xray", Modality.XRAY)])
    panel = bring_up(panels["Cradle"])
    press(panel.detect_button)
    finish(panel.jobs)
    assert panel.findings.table.rowCount() == 2 and not panel.shadow_button.isEnabled()
    press(panel.findings.table.cellWidget(1, 1))
    settle(100)
    press(panel.shadow_button)
    finish(panel.jobs)

    removed = panel.work.removal.removed()
    assert removed[int(0.34 * len(bare)), 50] > 0.2 and removed[50, bare.shape[1] // 2] == 0
    assert "Check" in panel.note.text() and viewer.layers["may be paint"].nshapes == 1
    press(panel.undo_button)
    finish(panel.jobs)
    assert [panel.findings.table.cellWidget(row, 1).text() for row in (0, 1)] == ["Is wood"] * 2
