"""The Mosaic panel in a real window."""

import numpy as np
import pytest

from napari_paintreg import read_image, write_image
from napari_paintreg.sample.textures import smooth_noise
from napari_paintreg.widgets import controls
from napari_paintreg.widgets.internals import canvas_of
from tests.test_align_panel import click_at
from tests.test_film_mosaics import films, misses
from tests.test_mosaic import cut
from tests.window import Mouse, bring_up, finish, press

pytestmark = pytest.mark.window


def test_join_place_by_hand_align_and_export(window, sample, tmp_path, monkeypatch):
    tiles, _ = cut(sample.panel.infrared)
    tiles.append((30000 + 4000 * smooth_noise((230, 230), 5, 9)).astype(np.uint16))
    paths = [tmp_path / f"irr {number}.tif" for number in range(len(tiles))]
    for path, tile in zip(paths, tiles, strict=True):
        write_image(path, tile)
    monkeypatch.setattr(controls, "ask_images", lambda *_: paths)
    monkeypatch.setattr(controls, "ask_folder", lambda *_: tmp_path / "out")
    viewer, panels = window([sample.visible])
    panel = bring_up(panels["Mosaic"])
    for button in (panel.add_button, panel.join_button):
        press(button)
        finish(panel.jobs)
    stranger = len(tiles) - 1
    assert f"Not placed: irr {stranger}." in panel.note.text() and panel.table.currentRow() == stranger
    assert len(panel.marks.outlines.data) == 4 * stranger and len(panel.marks.joins.data) == len(
        panel.work.mosaic.seams
    )

    press(panel.pick_button)
    finish(panel.jobs)
    left, right = panel.picker.marks
    marks = np.array([[10, 10], [25, 200], [60, 60.0]])
    for mark in marks:
        click_at(Mouse(viewer, canvas_of(viewer), left.shown), mark + (540, 100))
        click_at(Mouse(right.viewer, panel.picker.second_view.canvas, right.shown), mark)
    press(panel.place_button)
    finish(panel.jobs)
    assert np.allclose(panel.work.mosaic.outline(stranger)[0], (540, 100), atol=4)
    assert [layer.name for layer in viewer.layers] == ["sample VIS", "mosaic", "tiles", "joins (px)"]
    press(panel.undo_button)
    finish(panel.jobs)
    assert panel.work.mosaic.unplaced == [stranger]

    press(panel.anchor)
    for button in (panel.join_button, panel.export_button):
        press(button)
        finish(panel.jobs)
    assert np.array_equal(read_image(tmp_path / "out/mosaic.tif").pixels, panel.work.mosaic.canvas[:, :])
    aligning = bring_up(panels["Align"])
    anchored, spots = aligning.work.results[panel.layer], [[100, 100], [500, 700]]
    press(aligning.align_button)
    finish(aligning.jobs)
    assert np.allclose(
        *(one.transform.to_moving(spots) for one in (anchored, aligning.work.results[panel.layer])), atol=0.3
    )

    aligning.choices.reference.choose(first := panel.layer)
    press(bring_up(panel).join_button)
    finish(panel.jobs)
    assert first in viewer.layers and panel.work.mosaic.reference.name == "sample VIS"


def test_correct_a_usable_area(window, sample, tmp_path, monkeypatch):
    truth = np.rint(30 + sample.bare_xray.pixels * (170 / 65535)).astype("u1")
    tiles = films(truth, 0)
    tiles[0][360:390, 200:330] = 60
    paths = [tmp_path / f"film {number}.tif" for number in (1, 2)]
    for path, tile in zip(paths, tiles, strict=True):
        write_image(path, tile)
    monkeypatch.setattr(controls, "ask_images", lambda *_: paths)
    viewer, panels = window([])
    panel = bring_up(panels["Mosaic"])
    for button in (panel.add_button, panel.join_button, panel.area_button):
        press(button)
        finish(panel.jobs)
    press(panel.area_tools["Leave out"])
    Mouse(viewer, canvas_of(viewer), panel.area_editor.tile).drag((190, 350), (260, 380), (340, 400))

    press(panel.area_button)
    assert "Press Join" in panel.note.text() and not panel.export_button.isEnabled()
    press(panel.join_button)
    finish(panel.jobs)
    assert misses(panel.work.mosaic, truth).max() < 6 and panel.table.item(0, 0).text() == "film 1 (by hand)"
    assert [layer.name for layer in viewer.layers] == ["mosaic", "tiles", "joins (px)"]
    for button in (panel.area_button, panel.reset_button):
        press(button)
        finish(panel.jobs)
    assert not panel.work.areas and panel.area_editor.shapes.nshapes == 1
