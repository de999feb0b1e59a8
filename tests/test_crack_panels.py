"""The Cracks and Matches panels in a real window."""

from functools import partial

import numpy as np
import pytest
import tifffile
from qtpy.QtCore import Qt, QTimer
from qtpy.QtTest import QTest

from napari_paintreg import Image
from napari_paintreg.registration import evaluation
from napari_paintreg.widgets import controls
from napari_paintreg.widgets.coordinates import look_at, to_pixel
from napari_paintreg.widgets.internals import canvas_of
from tests.test_craquelure import two_kinds
from tests.window import Mouse, bring_up, finish, pick, press, settle, unfold, until

pytestmark = pytest.mark.window


def test_find_correct_overlay_and_export_cracks(window, sample, tmp_path, monkeypatch):
    viewer, panels = window([sample.visible, sample.infrared.image])
    press(panels["Align"].align_button)
    finish(panels["Align"].jobs)
    panel = bring_up(panels["Cracks"])
    press(panel.find_button)
    finish(panel.jobs)
    drawn = viewer.layers["sample VIS cracks"].data[0]
    before = drawn[:, :] > 0
    assert before[sample.panel.cracks].mean() > 0.6 and f"{before.mean():.1%}" in panel.note.text()
    QTest.keyClick(panel.threshold, Qt.Key_End)
    finish(panel.jobs)
    assert (drawn[:, :] > 0).sum() < 0.8 * before.sum()
    press(panel.undo_button)
    finish(panel.jobs)
    assert np.array_equal(drawn[:, :] > 0, before) and panel.threshold.value() == 50

    mouse = Mouse(viewer, canvas_of(viewer), viewer.layers["sample VIS"])
    look_at(viewer, mouse.layer, (300, 300), 2)
    press(panel.erase_button)
    mouse.drag((250, 300), (300, 300), (350, 300))
    press(panel.add_button)
    QTimer.singleShot(45, panel.brush.fill)  # as when a redrawing ends in the middle of a stroke
    mouse.drag((250, 340), (300, 340), (350, 340))
    finish(panel.jobs)
    monkeypatch.setattr(controls, "ask_folder", lambda *_: tmp_path)
    press(panel.export_button)
    finish(panel.jobs)
    saved = tifffile.imread(tmp_path / "sample VIS.cracks.tif") > 0
    assert before[292:308, 255:345].any() and not saved[292:308, 255:345].any() and saved[340, 255:345].all()
    assert np.array_equal(saved[400:], before[400:])

    press(panel.measure_button)
    finish(panel.jobs)
    assert "px of crack" in panel.figures.text() and panel.chart.isVisible()
    pick(panel.view, "density")
    finish(panel.jobs)
    assert drawn[:, :].max() == 255 and drawn[:, :].min() > 0
    pick(panel.view, "one map of all layers")
    finish(panel.jobs)
    press(panel.export_button)
    finish(panel.jobs)
    assert np.array_equal(tifffile.imread(tmp_path / "sample VIS all layers.cracks.tif"), drawn[:, :])
    assert not panel.chart.isVisible()

    pick(panel.view, "all aligned layers")
    finish(panel.jobs)
    red, green = (layer.data[0][:, :] > 127 for layer in viewer.layers if layer.visible)
    assert green[red].mean() > 0.6 and "Green: sample IRR" in panel.note.text()
    pick(panel.view, "lines and junctions")
    finish(panel.jobs)
    assert set(np.unique(drawn[:, :])) == {0, 150, 255}
    viewer.layers.remove("sample VIS")
    finish(panel.jobs)
    assert not any(layer.name.startswith("sample VIS") for layer in viewer.layers)


def test_a_lesson_is_learnt_and_undone(window):
    ground, fine, broad, _, only_broad = two_kinds()
    viewer, panels = window([Image(ground * (1 - 0.2 * fine) * (1 - 0.6 * broad), "a")])
    panel = bring_up(panels["Cracks"])
    press(panel.find_button)
    finish(panel.jobs)
    assert not panel.learn_button.isEnabled()
    press(panel.erase_button)
    panel.brush.layer.brush_size = 9
    mouse = Mouse(viewer, canvas_of(viewer), viewer.layers["a"])
    for point in np.argwhere(only_broad[:260])[::90, ::-1]:
        mouse.click(point)
    finish(panel.jobs)
    marked = [(panel.work.cracks.mask[300:, :] > 0)[only_broad[300:]].mean()]
    for button in (panel.learn_button, panel.undo_button):
        press(button)
        finish(panel.jobs)
        marked.append((panel.work.cracks.mask[300:, :] > 0)[only_broad[300:]].mean())
    assert marked[1] < 0.6 * marked[0] and marked[2] == marked[0]


def test_inspect_reject_keep_and_compare(window, sample, tmp_path, monkeypatch):
    viewer, panels = window([sample.visible, sample.infrared.image, sample.ultraviolet.image])
    aligning = panels["Align"]
    unfold(aligning)
    pick(aligning.method.method, "SuperPoint")
    press(aligning.align_button)
    finish(aligning.jobs)
    assert "Found by SuperPoint" in aligning.verdict.text()
    panel = bring_up(panels["Matches"])
    until(lambda: panel.found)
    layer, gallery, reference = panel.layer, panel.gallery, viewer.layers["sample VIS"]
    first = aligning.work.results[layer]
    assert gallery.model().columnCount() == 5 and len(panel.points.layers[1].data) == len(panel.found)

    QTest.mouseClick(
        gallery.viewport(), Qt.LeftButton, pos=gallery.visualRect(gallery.model().index(0, 1)).center()
    )
    worst = first.witnesses.reference[first.witnesses.errors.argmax()]
    assert np.allclose(to_pixel(reference, viewer.scene.camera.center), worst, atol=0.01)
    press(panel.reject_button)
    finish(panel.jobs)
    assert len(aligning.work.results[layer].witnesses) == len(first.witnesses) - 1
    assert aligning.work.results[layer].error_px < first.error_px

    point = first.witnesses.reference[40]
    look_at(viewer, reference, point + 10, 2)
    Mouse(viewer, canvas_of(viewer), reference).click(point)
    press(panel.keep_button)
    finish(panel.jobs)
    assert np.array_equal(aligning.work.book.pairs(reference, layer)[1].reference, [point])
    for _ in range(2):
        press(panel.undo_button)
    assert aligning.work.results[layer] is first and not aligning.work.book.spots

    pick(panel.source, "descriptor matches")
    pick(panel.order, "rejected first")
    true, wrong = (gallery.model().index(0, column).data(Qt.DecorationRole).toImage() for column in (2, 3))
    assert true != wrong and len(panel.found) == len(first.keypoints)

    monkeypatch.setattr(controls, "ask_folder", lambda *_: tmp_path)
    monkeypatch.setattr(
        evaluation, "evaluate", partial(evaluation.evaluate, seeds=1, sizes=[40], keypoints=20)
    )
    press(panel.evaluate_button)
    finish(panel.jobs)
    assert panel.plots.isVisible() and len(list(tmp_path.glob("*.*"))) == 5
    panel.plots.close()
    bring_up(aligning)
    settle()
    assert "matches" not in viewer.layers and not panel.second_view.canvas.isVisible()
