"""The Cradle panel in a real window."""

import numpy as np
import pytest
import tifffile
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest

from napari_paintreg import Image, write_image
from napari_paintreg.cli import main
from tests.test_wood_or_paint import painted
from tests.window import (
    export,
    finish,
    go_to,
    keys,
    mouse_on,
    pick,
    unfold,
    work,
)

pytestmark = pytest.mark.window


def test_detect_correct_remove_and_export(window, sample, tmp_path, answer):
    xray, truth = sample.xray.image, sample.bare_xray.pixels.astype(float)
    app = window([sample.visible, xray])
    viewer, panel = app.viewer, go_to(app, "Cradle")
    work(panel, panel.detect_button)
    assert panel.note.text().startswith("4 vertical and 3 horizontal members.")
    mouse, found, tools = mouse_on(app), panel.step.cradle, panel.editor.tools
    outline = found.members[0].outline
    spot, nail, low = (np.array([outline[:, 0].mean(), y]) for y in (40, 290, 820))
    mouse.drag(nail, nail + (20, 0), nail + (40, 0))  # this pans
    assert panel.step.cradle is found
    work(panel, app.bar.fit_button, panel.remove_button)

    def result():
        finish(app)
        return viewer.layers["sample X-ray without cradle"].data[0]

    def error(point):
        near = np.s_[int(point[1]) - 5 : int(point[1]) + 5, int(point[0]) - 9 : int(point[0]) + 9]
        return (result()[near] - truth[near]).mean() / 65535

    assert abs(error(spot)) < 0.025 and panel.removal.method == "fibre"

    # Deleting a member brings its shadow back, a new detection respects that, and drawing it removes it again.
    work(panel, tools["Move"])
    mouse.click(spot)
    QTest.keyClick(mouse.canvas, Qt.Key_Delete)
    assert error(spot) > 0.1
    work(panel, panel.detect_button)
    assert panel.note.text().startswith("3 vertical") and "kept" in panel.job_bar.note.text()
    work(panel, tools["Add"])
    mouse.drag((outline[[0, 1], 0].mean() + 2, -3), (90, 300), (outline[[2, 3], 0].mean(), xray.shape[0] + 3))
    assert abs(error(spot)) < 0.025 and panel.note.text().startswith("4 vertical")

    # A protected spot keeps its pixels, until that is undone.
    work(panel, tools["Protect"])
    mouse.drag(nail - (8, 0), nail, nail + (8, 0))
    x, y = nail.astype(int)
    assert result()[y, x] == xray.pixels[y, x]
    keys(app, "Ctrl+Z")
    assert result()[y, x] < xray.pixels[y, x] and panel.editor.brush.layer.data[y, x] == 1
    keys(app, "Ctrl+Shift+Z")

    work(panel, tools["Protect"])
    mouse.click(spot)
    panel.strength.slider.setValue(0)
    assert error(spot) > 0.1 and abs(error(low)) < 0.03
    shown = result()[:, :]
    keys(app, "Y")
    assert viewer.layers["sample X-ray"].visible and not viewer.layers["sample X-ray without cradle"].visible
    for view in ("what was removed", "fine texture only", "broad forms only"):
        pick(panel.view, view)
        finish(app)
        assert viewer.layers[f"sample X-ray: {view}"].visible

    # The export is what was shown, and the command makes the same from the saved masks.
    answer("ask_to_save", tmp_path / "masks.json")
    unfold(panel)
    work(panel, panel.save_button)
    export(app, tmp_path / "panel", answer)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "panel/decradled/sample X-ray.tif"), shown)
    write_image(source := tmp_path / "xray.tif", xray)
    assert (
        main(
            ["decradle", str(source), "--masks", str(tmp_path / "masks.json"), "--out", str(tmp_path / "cli")]
        )
        == 0
    )
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "cli/xray.tif"), shown)


def test_a_candidate_is_removed_after_one_click(window, sample):
    bare = sample.bare_xray.pixels / np.float32(65535)
    app = window([Image(bare + 0.25 * painted(bare.shape, "window"), "xray", "X-ray")])
    panel = go_to(app, "Cradle")
    work(panel, panel.detect_button)
    assert panel.findings.table.rowCount() == 2 and not panel.remove_button.isEnabled()
    work(panel, panel.findings.table.cellWidget(1, 1))
    assert app.viewer.layers["may be paint"].nshapes == 1
    work(panel, panel.remove_button)
    removed = panel.removal.removed()
    assert removed[int(0.34 * len(bare)), 50] > 0.2 and removed[50, bare.shape[1] // 2] == 0
    assert "Check" in panel.note.text()
    work(panel, app.bar.history.undo, app.bar.history.undo)
    assert [panel.findings.table.cellWidget(row, 1).text() for row in (0, 1)] == ["Is wood"] * 2
