"""Seams and doubtful regions in a real window."""

import numpy as np
import pytest
from qtpy.QtCore import QEvent, Qt
from qtpy.QtTest import QTest

from napari_paintreg import Image, load_project, save_project
from napari_paintreg.widgets.coordinates import fit_view, to_pixel
from napari_paintreg.widgets.internals import canvas_of
from tests.test_align_panel import click_at
from tests.test_pieces import boards
from tests.window import Mouse, bring_up, finish, press, settle

pytestmark = pytest.mark.window


def click_row(table, start):
    item = next(
        table.item(row, 0) for row in range(table.rowCount()) if table.item(row, 0).text().startswith(start)
    )
    table.scrollToItem(item)
    QTest.mouseClick(table.viewport(), Qt.LeftButton, pos=table.visualItemRect(item).center())
    settle()


def draw_seam(viewer, tools, layer, start, end):
    fit_view(viewer, layer)
    press(tools.seam_button)
    mouse = Mouse(viewer, canvas_of(viewer), layer)
    for point in (start, end):
        mouse.hover(point, 60)
        mouse.click(point)
    for kind in (QEvent.MouseButtonDblClick, QEvent.MouseButtonRelease):
        mouse.send(kind, mouse.on_screen(end))
    settle(100)


def test_seams_are_listed_removed_drawn_corrected_and_kept(window, sample, tmp_path):
    moving = boards(sample)
    moving[:120] = 0.5
    viewer, panels = window([sample.visible, Image(moving, "irr")])
    panel, reference, layer = panels["Align"], viewer.layers["sample VIS"], viewer.layers["irr"]
    tools = panel.regions

    def after(button):
        press(button)
        finish(panel.jobs)
        return panel.work.results[layer]

    found = after(panel.align_button)
    assert "2 pieces" in panel.verdict.text() and viewer.layers["seams and doubts"].visible
    click_row(tools.table, "Seam")
    assert to_pixel(reference, viewer.scene.camera.center)[0] == pytest.approx(402, abs=3)
    assert not after(tools.remove_button).in_pieces and "Check by eye" in panel.verdict.text()
    assert after(tools.undo_button) is found

    draw_seam(viewer, tools, reference, (60, 110), (330, 110))
    finish(panel.jobs)
    assert "3 pieces" in panel.verdict.text() and "new seam" not in viewer.layers
    after(tools.correct_button)
    left, right = tools.picker.marks
    press(tools.picker.snap)
    click_at(Mouse(viewer, canvas_of(viewer), left.shown), (200, 50))
    click_at(Mouse(right.viewer, tools.picker.second_view.canvas, right.shown), (215, 56))
    points, expected = [[100, 40], [100, 300], [500, 300]], [[115, 46], [100, 300], [496, 282]]
    for button in (tools.apply_button, panel.align_button):  # aligning again keeps the hand work
        np.testing.assert_allclose(after(button).accepted.to_moving(points), expected, atol=0.8)

    save_project(panels["Project"].project, tmp_path / "job.paintreg")
    hand = load_project(tmp_path / "job.paintreg")["irr"].alignments["sample VIS"].hand
    assert (len(hand.seams), len(hand.corrections)) == (1, 1)
    bring_up(panels["Cracks"])
    assert not viewer.layers["seams and doubts"].visible
