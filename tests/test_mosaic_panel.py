"""The Mosaic panel in a real window."""

import numpy as np
import pytest

from napari_paintreg import read_image, write_image
from napari_paintreg.sample.textures import smooth_noise
from tests.test_film_mosaics import films, misses
from tests.test_mosaic import cut
from tests.window import (
    click_at,
    export,
    finish,
    go_to,
    keys,
    mouse_beside,
    mouse_on,
    pick,
    work,
)

pytestmark = pytest.mark.window


def saved(tiles, folder, name):
    paths = [folder / f"{name} {number}.tif" for number in range(len(tiles))]
    for path, tile in zip(paths, tiles, strict=True):
        write_image(path, tile)
    return paths


def test_join_place_by_hand_align_and_export(window, sample, tmp_path, answer):
    tiles, _ = cut(sample.panel.infrared)
    tiles.append((30000 + 4000 * smooth_noise((230, 230), 5, 9)).astype(np.uint16))
    answer("ask_images", saved(tiles, tmp_path, "irr"))
    app = window([sample.visible])
    viewer, panel, session, stranger = app.viewer, go_to(app, "Mosaic"), app.session, len(tiles) - 1
    work(panel, panel.add_button, panel.join_button)
    assert f"Not placed: irr {stranger}." in panel.note.text() and panel.table.currentRow() == stranger
    assert (len(viewer.layers["tiles"].data), len(viewer.layers["joins (px)"].data)) == (
        4 * stranger,
        len(panel.mosaic.seams),
    )

    work(panel, panel.pick_button)
    for mark in np.array([[10, 10], [25, 200], [60, 60.0]]):
        click_at(mouse_on(app), mark + (540, 100))
        click_at(mouse_beside(app), mark)
    work(panel, panel.place_button)
    assert np.allclose(panel.mosaic.outline(stranger)[0], (540, 100), atol=4)
    assert {layer.name for layer in viewer.layers} == {"sample VIS", "mosaic", "tiles", "joins (px)"}
    keys(app, "Ctrl+Z")
    assert panel.mosaic.unplaced == [stranger] and not session.project.tiles.placements

    pick(panel.anchor, "sample VIS")
    finish(app)
    assert "Press Join" in panel.note.text()
    work(panel, panel.join_button)
    export(app, tmp_path / "out", answer)
    assert np.array_equal(read_image(tmp_path / "out/mosaics/mosaic/mosaic.tif"), panel.mosaic)
    anchored, spots, aligning = (
        session.project.placed("mosaic"),
        [[100, 100], [500, 700]],
        go_to(app, "Align"),
    )
    work(aligning, aligning.align_button)
    assert np.allclose(
        *(one.transform.to_moving(spots) for one in (anchored, session.project.placed("mosaic"))), atol=0.3
    )

    first = panel.entry
    work(go_to(app, "Mosaic"), panel.join_button)
    assert (
        first in session.project.entries
        and panel.entry.name == "mosaic (2)"
        and "stays" in panel.job_bar.note.text()
    )


def test_correct_a_usable_area(window, sample, tmp_path, answer):
    truth = np.rint(30 + sample.bare_xray.pixels * (170 / 65535)).astype("u1")
    tiles = films(truth, 0)
    tiles[0][360:390, 200:330] = 60
    answer("ask_images", saved(tiles, tmp_path, "film"))
    app = window()
    work(app, app.start_page.join_button)
    panel = app.panel("Mosaic")
    editor = panel.area_editor
    work(panel, panel.join_button, editor.tools["add_rectangle"])
    mouse_on(app).drag((190, 350), (260, 380), (340, 400))
    work(panel, editor.tools["add_rectangle"])
    assert "Press Join" in panel.note.text()
    work(panel, panel.join_button)
    assert misses(panel.mosaic, truth).max() < 6 and panel.table.item(0, 0).text() == "film 0 (by hand)"
    assert {layer.name for layer in app.viewer.layers} == {"mosaic", "tiles", "joins (px)"}
    work(panel, editor.tools["direct"], editor.reset_button)
    assert not app.session.project.tiles.areas and editor.shapes.layer.nshapes == 1
