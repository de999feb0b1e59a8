"""The whole tool in a real window: compare, save, recover, hand on, and survive interruptions."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from qtpy.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSpinBox,
    QComboBox,
    QHeaderView,
    QSlider,
)

from napari_paintreg import Image, align, read_image, save_alignment, write_image
from napari_paintreg.cli import main
from napari_paintreg.errors import UsageError
from napari_paintreg.widgets import controls
from napari_paintreg.widgets.coordinates import look_at
from napari_paintreg.widgets.internals import canvas_of, main_window
from tests.test_viewing import ADOBE
from tests.window import Mouse, bring_up, finish, pick, press, settle, unfold, until

pytestmark = pytest.mark.window


def work(panel, *buttons):
    bring_up(panel)
    for button in buttons:
        press(button)
        finish(panel.jobs)
    assert "#d9534f" not in panel.jobs.note.styleSheet() or not panel.jobs.note.text(), panel.jobs.note.text()


def pictures_in(folder):
    found = [path for pattern in ("*.tif", "*.png") for path in folder.rglob(pattern)]
    return {str(path.relative_to(folder)): read_image(path).pixels for path in found}


def test_from_the_sample_to_a_moved_project_and_the_same_pixels(window, sample, tmp_path, monkeypatch):
    viewer, panels = window(sample.images)
    work(panels["Align"], panels["Align"].align_button)
    cradle = panels["Cradle"]
    work(cradle, cradle.detect_button, cradle.tools["Move"])
    before = cradle.work.cradle.members[0].outline
    spot = np.array([before[:, 0].mean(), 60])
    Mouse(viewer, canvas_of(viewer), viewer.layers["sample X-ray"]).drag(spot, spot + (8, 0), spot + (3, 0))
    assert cradle.work.cradle.by_hand
    work(cradle, cradle.shadow_button, cradle.grain_buttons[1])

    monkeypatch.setattr(controls, "ask_file", lambda _, title, name, suffix: tmp_path / f"desk/job.{suffix}")
    work(panels["Compare"], panels["Compare"].export_button)
    panel = panels["Project"]
    monkeypatch.setattr(controls, "ask_folder", lambda *_: tmp_path / "first")
    assert panel.unsaved
    work(panel, panel.save_button, panel.export_button)
    assert not panel.unsaved and "is saved" in panel.note.text()
    edited = cradle.work.cradle.members[0].outline
    viewer.close()

    shutil.move(tmp_path / "desk", tmp_path / "archive")
    viewer, panels = window([sample.infrared.image])
    panel = panels["Project"]
    monkeypatch.setattr(controls, "ask_file", lambda *_: tmp_path / "archive/job.paintreg")
    monkeypatch.setattr(controls, "ask_folder", lambda *_: tmp_path / "second")
    assert not panel.left_behind
    work(panel, panel.open_button, panel.export_button)
    assert not panel.unsaved and np.array_equal(panels["Cradle"].work.cradle.members[0].outline, edited)
    work(panels["Cradle"])
    finish(panels["Cradle"].jobs)
    assert viewer.layers["sample X-ray without cradle"].visible and not panel.unsaved
    assert main(["run", str(tmp_path / "archive/job.paintreg")]) == 0
    first = pictures_in(tmp_path / "first")
    assert {
        "layers/sample X-ray without cradle.tif",
        "decradled/sample X-ray.removed.tif",
        "figures/job.png",
    } < set(first)
    assert np.array_equal(first["figures/job.png"], read_image(tmp_path / "archive/job.png").pixels)
    for folder in (tmp_path / "second", tmp_path / "archive/job outputs"):
        again = pictures_in(folder)
        assert set(again) == set(first) and all(np.array_equal(again[name], first[name]) for name in first)


def test_unsaved_work_is_recovered_and_a_missing_image_is_asked_for(window, sample, tmp_path, monkeypatch):
    write_image(source := tmp_path / "irr.tif", sample.infrared.image)
    viewer, panels = window([sample.visible, read_image(source)])
    work(panels["Align"], panels["Align"].align_button, panels["Align"].mask_buttons[0])
    Mouse(viewer, canvas_of(viewer), viewer.layers["sample VIS"]).drag((100, 100), (150, 150), (200, 300))
    panels["Project"].keep_copy()
    panels["Project"].recovery.last.result()
    shutil.copytree(
        panels["Project"].recovery.file.parent, tmp_path / "recovery/1-0-crashed"
    )  # as a dead process leaves it
    moved = source.rename(tmp_path / "moved.tif")

    viewer, panels = window([])
    panel, questions = panels["Project"], []
    assert panel.in_front and len(panel.left_behind) == 1
    monkeypatch.setattr(
        controls, "ask_which", lambda _, question, options: questions.append(question) or options[0]
    )
    monkeypatch.setattr(controls, "ask_images", lambda *_: [moved])
    work(panel, panel.recover_button)
    assert questions == [f"{source} is missing."] and panel.unsaved
    assert panels["Align"].work.results[viewer.layers["irr"]].verdict == "good"
    assert np.allclose(panel.project["sample VIS"].masks[0].max(axis=0), (200, 300), atol=2)
    monkeypatch.setattr(controls, "ask_file", lambda *_: tmp_path / "kept/job.paintreg")
    work(panel, panel.save_button)
    assert (
        not (tmp_path / "recovery/1-0-crashed").exists()
        and main(["run", str(tmp_path / "kept/job.paintreg")]) == 0
    )


def test_the_curtain_follows_the_mouse_and_the_camera(window, sample):
    viewer, panels = window([sample.visible, sample.infrared.image])
    work(panels["Align"], panels["Align"].align_button)
    panel = bring_up(panels["Compare"])
    mouse = Mouse(viewer, canvas_of(viewer), viewer.layers["sample VIS"])
    look_at(viewer, mouse.layer, (300, 400), 2)
    finish(panel.jobs)

    def shown(point):
        return np.array(
            main_window(viewer)
            .grab()
            .toImage()
            .pixelColor(mouse.canvas.mapTo(main_window(viewer), mouse.on_screen(point).toPoint()))
            .getRgb()[:3]
        )

    for curtain, grey in ((250, True), (350, False)):
        mouse.hover((curtain, 400))
        assert (np.ptp(shown((300, 450))) == 0) == grey
    assert np.allclose(shown((300, 450)), sample.visible.pixels[450, 300] / 257, atol=12)
    assert panel.layers.item(2).text() == "sample IRR false colour (uncalibrated)"
    pick(panel.mode, "blink")
    first = panel.sheet.view.turn
    settle(900)
    assert panel.sheet.view.turn > first
    viewer.layers.remove("sample IRR")
    finish(panel.jobs)
    assert "Align some layers" in panel.note.text()
    bring_up(panels["Align"])
    assert not panel.sheet.isVisible() and viewer.layers["sample VIS"].visible


def test_a_dropped_file_is_drawn_in_its_profile_and_keeps_its_data(window, tmp_path):
    write_image(
        path := tmp_path / "vis.tif", Image(np.full((300, 300, 3), (100, 150, 60), np.uint8), profile=ADOBE)
    )
    viewer, _ = window([])
    (layer,) = viewer.open(path, plugin="napari-paintreg")
    screen = viewer.screenshot(flash=False)
    assert np.allclose(screen[len(screen) // 2, screen.shape[1] // 2, :3], (66, 151, 48), atol=2)
    assert layer.data[0][5, 5].tolist() == [100, 150, 60]


def test_every_panel_fits_explains_itself_and_says_what_to_do(window):
    viewer, panels = window([])
    for theme in ("light", "dark"):
        viewer.theme = theme
        settle()
        assert main_window(viewer).width() == 1366 and main_window(viewer).height() == 768
    for name, panel in panels.items():
        bring_up(panel)
        kinds = QAbstractButton, QComboBox, QSlider, QAbstractSpinBox, QAbstractItemView
        found = [
            one for kind in kinds for one in panel.findChildren(kind) if not isinstance(one, QHeaderView)
        ]
        inner = [
            one
            for one in found
            if any(other.isAncestorOf(one) for other in found if other is not one)
            or one.window() is not panel.window()
        ]
        assert [one for one in found if not one.toolTip() and one not in inner] == [], name
        assert any(note.isVisible() and note.text() for note in panel.findChildren(controls.Note)), name


def test_removing_renaming_and_closing_in_the_middle_of_a_job(window, sample):
    viewer, panels = window(sample.images)
    for name, button, layer in (
        ("Align", "align_button", "sample UV"),
        ("Cradle", "detect_button", "sample X-ray"),
        ("Cracks", "find_button", "sample VIS"),
    ):
        panel = bring_up(panels[name])
        press(getattr(panel, button))
        assert panel.jobs.busy
        viewer.layers["sample IRR" if name == "Align" else "renamed"].name = "renamed"
        viewer.layers.remove(layer)
        finish(panel.jobs)
        assert not any(one.name.startswith(layer) for one in viewer.layers)
    assert [entry.image.name for entry in panels["Project"].project.entries] == ["renamed"]
    press(panel.find_button)
    viewer.close()
    settle(1000)


def test_hand_work_outlasts_tidying_up(window, sample, tmp_path, monkeypatch):
    viewer, panels = window([sample.visible, sample.infrared.image])
    aligning, panel, asked = panels["Align"], panels["Project"], []
    work(aligning, aligning.align_button)
    matches = bring_up(panels["Matches"])
    until(lambda: matches.found)
    matches.gallery.selectRow(0)
    work(panels["Matches"], panels["Matches"].reject_button)
    monkeypatch.setattr(
        controls,
        "ask_file",
        lambda _, title, name, suffix: asked.append(name) or tmp_path / f"{len(asked)}.{suffix}",
    )
    work(panels["Compare"], panels["Compare"].export_button)
    layer = viewer.layers["sample IRR"]
    layer.name = "irr"
    viewer.layers.remove("irr aligned")
    assert panel.project.figures["1"].plates == ("sample VIS", "irr") and len(panel.project.aligned) == 1
    work(aligning, aligning.forget_button, aligning.align_button)
    assert len(aligning.work.results[layer].hand.rejected) == 1

    work(panel, panel.save_button, panel.save_button)
    saved = (tmp_path / "2.paintreg").read_bytes()
    viewer.layers.select_all()
    monkeypatch.setattr(controls, "ask_which", lambda *_: "Delete")
    viewer.layers.remove_selected()
    assert not viewer.layers
    viewer.add_image(np.eye(80))
    panel.save()
    finish(panel.jobs)
    assert len(asked) == 3 and (tmp_path / "2.paintreg").read_bytes() == saved


def test_the_result_for_another_image_is_replaced_only_if_the_user_agrees(
    window, sample, tmp_path, monkeypatch
):
    other = replace(sample.infrared.image, pixels=sample.infrared.image.pixels // 2)
    picture, _ = save_alignment(align(sample.visible, other), sample.visible, other, tmp_path)
    before, panel = picture.read_bytes(), window([sample.visible, sample.infrared.image])[1]["Align"]
    monkeypatch.setattr(controls, "ask_folder", lambda *_: tmp_path)
    work(panel, panel.align_button)
    for answer in (None, "Replace it"):
        monkeypatch.setattr(controls, "ask_which", lambda *_, answer=answer: answer)
        press(panel.export_button)
        finish(panel.jobs)
        assert (picture.read_bytes() == before) == (answer is None) == ("it stays" in panel.jobs.note.text())


def test_other_layers_are_saved_as_napari_would_and_originals_never(window, files, tmp_path):
    viewer, _ = window([read_image(files["irr"])])
    layers = [viewer.add_image(np.random.default_rng(0).random(shape)) for shape in ((5, 40, 50), (40, 50))]
    for layer in (viewer.layers["irr"], *layers):
        for _ in range(2):
            layer.save(path := str(tmp_path / f"{layer.name}.tif"), plugin="napari-paintreg")
        assert np.array_equal(tifffile.imread(path), layer.data[0] if layer.multiscale else layer.data)
        with pytest.raises(UsageError, match="original"):
            layer.save(str(files["irr"]), plugin="napari-paintreg")


def test_chosen_weights_are_saved_and_come_back(window, sample, tmp_path, monkeypatch):
    _, panels = window([sample.visible, sample.infrared.image])
    method, panel = panels["Align"].method, panels["Project"]
    unfold(panels["Align"])
    pick(method.method, "SuperPoint")
    monkeypatch.setattr(controls, "ask_file", lambda *_, **__: tmp_path / "other.pth")
    press(method.weights_button)
    monkeypatch.setattr(controls, "ask_file", lambda *_: tmp_path / "job.paintreg")
    work(panel, panel.save_button, panel.new_button, panel.open_button)
    assert method.chosen.weights == tmp_path / "other.pth" and method.weights_button.text() == "other.pth"
