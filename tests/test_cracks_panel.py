"""The Cracks panel in a real window."""

import numpy as np
import pytest
import tifffile
from qtpy.QtCore import Qt, QTimer
from qtpy.QtTest import QTest

from napari_paintreg import Image
from napari_paintreg.widgets.viewer.coordinates import look_at
from tests.test_craquelure import two_kinds
from tests.window import (
    choose,
    export,
    finish,
    go_to,
    keys,
    mouse_on,
    pick,
    work,
)

pytestmark = pytest.mark.window


def test_find_correct_overlay_and_export_cracks(window, sample, tmp_path, answer):
    app = window([sample.visible, sample.infrared.image])
    viewer, aligning = app.viewer, go_to(app, "Align")
    work(aligning, aligning.align_button)
    choose(app, "sample VIS")
    panel = go_to(app, "Cracks")

    def drawn(view=None, name="sample VIS cracks"):
        if view:
            pick(panel.view, view)
        finish(app)
        return viewer.layers[name].data[0][:, :]

    work(panel, panel.find_button)
    before = drawn() > 0
    assert before[sample.panel.cracks].mean() > 0.6 and f"{before.mean():.1%}" in panel.note.text()
    QTest.keyClick(panel.threshold, Qt.Key_End)
    assert (drawn() > 0).sum() < 0.8 * before.sum()
    keys(app, "Ctrl+Z")
    assert np.array_equal(drawn() > 0, before) and panel.threshold.value() == 50

    mouse = mouse_on(app)
    look_at(viewer, mouse.layer, (300, 300), 2)
    work(panel, panel.erase_button)
    mouse.drag((250, 300), (300, 300), (350, 300))
    work(panel, panel.add_button)
    assert not panel.erase_button.isChecked()
    QTimer.singleShot(45, panel.brush.fill)  # as when a redrawing ends in the middle of a stroke
    mouse.drag((250, 340), (300, 340), (350, 340))
    work(panel, panel.add_button, panel.measure_button)
    assert "px of crack" in panel.figures.text() and panel.chart.isVisible()
    assert (density := drawn("density")).max() == 255 and density.min() > 0
    assert set(np.unique(drawn("lines and junctions"))) == {0, 150, 255}
    combined = drawn("one map of all layers", "sample VIS all layers cracks")
    assert not panel.chart.isVisible()
    drawn("all aligned layers", "sample VIS cracks, aligned")
    red, green = (layer.data[0][:, :] > 127 for layer in viewer.layers if layer.visible)
    assert green[red].mean() > 0.6 and "Green: sample IRR" in panel.note.text()

    export(app, tmp_path, answer)
    saved = tifffile.imread(tmp_path / "cracks/sample VIS.cracks.tif") > 0
    assert before[292:308, 255:345].any() and not saved[292:308, 255:345].any() and saved[340, 255:345].all()
    assert np.array_equal(saved[400:], before[400:])
    assert np.array_equal(tifffile.imread(tmp_path / "cracks/sample VIS all layers.cracks.tif"), combined)


def test_a_lesson_is_learnt_and_undone(window):
    ground, fine, broad, _, only_broad = two_kinds()
    app = window([Image(ground * (1 - 0.2 * fine) * (1 - 0.6 * broad), "a")])
    panel = go_to(app, "Cracks")
    work(panel, panel.find_button)
    assert not panel.learn_button.isEnabled()
    panel.sizes[1].set(9)
    work(panel, panel.erase_button)
    for point in np.argwhere(only_broad[:260])[::90, ::-1]:
        mouse_on(app).click(point)
    finish(app)
    marked = [(panel.cracks.mask[300:, :] > 0)[only_broad[300:]].mean()]
    for button in (panel.learn_button, app.bar.history.undo):
        work(panel, button)
        marked.append((panel.cracks.mask[300:, :] > 0)[only_broad[300:]].mean())
    assert marked[1] < 0.6 * marked[0] and marked[2] == marked[0]
