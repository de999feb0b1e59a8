"""The Condition and Tone panels, the difference and the report's form, driven with the mouse."""

from dataclasses import replace

import numpy as np
import pytest
import tifffile
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest

from napari_paintreg import load_project, save_project, survey
from tests.test_condition import IRR, UV, VIS, retouched_spots
from tests.window import click_row, export, finish, go_to, keys, mouse_on, pick, press, settle, unfold, work

pytestmark = pytest.mark.window


@pytest.fixture
def app(window, aligned):
    opened = window()
    opened.session.workspace.start(aligned)
    finish(opened)
    return opened


def test_map_note_and_measure(app, sample, answer, tmp_path):
    panel = go_to(app, "Condition")
    pick(panel.choice, UV)
    click_row(panel.categories.table, "retouching")
    work(panel, panel.tools["Wand"])
    mouse = mouse_on(app)
    for spot in sample.ultraviolet.truth.to_reference(retouched_spots(sample)):
        mouse.click(spot)
        finish(app)
    panel.tolerance.setValue(16)
    finish(app)
    assert panel.survey.totals[0].percent == pytest.approx(100 * sample.panel.retouching.mean(), rel=0.05)
    assert {mark.on for mark in app.session.project.condition.marks} == {UV}

    pick(panel.choice, IRR)
    answer("ask_text", "bloom")
    work(panel, panel.categories.new_button, panel.tools["Outline"])
    mouse.trace((100, 100), (300, 100), (300, 250), (100, 250))
    finish(app)
    assert panel.survey.totals[1].area == pytest.approx(30_000 * (2.54 / 150) ** 2, rel=0.03)
    work(panel, panel.tools["Erase"])
    mouse.drag((200, 60), (200, 170), (200, 290))
    finish(app)
    work(panel, panel.tools["Brush"])
    mouse.drag((400, 600), (500, 620))
    finish(app)
    assert (panel.survey.totals[1].category, panel.survey.totals[1].count) == ("bloom", 3)
    click_row(panel.categories.table, "tear")
    work(panel, panel.tools["Line"])
    mouse.trace((50, 400), (200, 400), (200, 550))
    work(panel, panel.tools["Length"])
    for point in ((100, 700), (400, 700)):
        mouse.click(point)
    work(panel, panel.tools["Note"])
    mouse.click((450, 150))
    QTest.keyClicks(app.window.focusWidget(), "Yellowed 2x")
    finish(app)
    found = panel.survey
    assert found.totals[1].length == pytest.approx(50.8, abs=0.7)
    assert found.numbered[0].text == "Yellowed 2x" and found.measure(found.numbered[1])[0] == pytest.approx(
        50.8, abs=0.4
    )
    app.window.grab().save(str(tmp_path / "condition.png"))

    work(panel, panel.tools["Note"])
    mouse.click((130, 200))
    finish(app)
    work(panel, panel.notes.delete_button)
    assert panel.survey.totals[2].count == 2
    keys(app, "Ctrl+Z")
    save_project(app.session.project, tmp_path / "job.paintreg")
    assert survey(load_project(tmp_path / "job.paintreg")).totals == found.totals


def test_tone_frame_difference_and_report(app, answer, tmp_path):
    panel = go_to(app, "Tone")
    pick(panel.choice, IRR)
    finish(app)
    panel.options.form.local_contrast.value = 0.5
    finish(app)
    QTest.mousePress(panel.curve, Qt.LeftButton, pos=panel.curve.place_of(0.5, 0.3).toPoint())
    QTest.mouseRelease(panel.curve, Qt.LeftButton)
    work(panel, panel.straighten_button)
    for point in ((50, 100), (450, 128)):
        mouse_on(app).click(point)
    finish(app)
    work(panel, panel.crop_button)
    mouse_on(app).drag((100, 150), (200, 200), (400, 350))
    finish(app)
    step = panel.saved_step
    assert step.degrees == pytest.approx(4, abs=0.2) and step.crop == pytest.approx(
        (100, 150, 400, 350), abs=2
    )
    assert step.curve[1] == pytest.approx((0.5, 0.3), abs=0.01)
    seen = app.session.stage.grid.data[0][:, :]
    app.window.grab().save(str(tmp_path / "tone.png"))

    app.session.choose(IRR)
    compare = go_to(app, "Compare")
    work(compare, compare.difference_button, compare.keep_button)
    assert [layer.name for layer in compare.chosen] == [VIS, f"{IRR} less {VIS}"]
    settle(200)
    app.window.grab().save(str(tmp_path / "difference.png"))
    panel = go_to(app, "Export")
    unfold(panel)
    QTest.keyClicks(panel.particulars.lines["artist"], "Unknown")
    QTest.keyClicks(panel.figures.caption, "The drawing")
    press(panel.forms["word"])
    export(app, tmp_path / "out", answer)
    app.window.grab().save(str(tmp_path / "export.png"))
    assert np.array_equal(tifffile.imread(tmp_path / f"out/as seen/{IRR} toned.tif"), seen)
    report = (tmp_path / "out/report.html").read_text("utf-8")
    assert (
        "<td>Unknown</td>" in report
        and "Figure 1. The drawing" in report
        and (tmp_path / "out/report.docx").exists()
    )


def test_gestures_that_are_interrupted_mark_nothing_wrong(app, sample, answer):
    session = app.session
    session.edit(session.project.with_image(replace(sample.visible, name="loose")), "adding an image")
    panel = go_to(app, "Condition")
    pick(panel.choice, UV)
    click_row(panel.categories.table, "retouching")
    work(panel, panel.tools["Wand"])
    mouse_on(app).click(sample.ultraviolet.truth.to_reference(retouched_spots(sample))[0])
    finish(app)
    first = session.project
    click_row(panel.categories.table, "fill")
    panel.tolerance.setValue(14)
    finish(app)
    assert session.project is not first
    assert [mark.category for mark in session.project.condition.marks] == ["retouching"]

    work(panel, panel.tools["Length"])
    mouse_on(app).click((100, 100))
    pick(panel.choice, "loose")
    finish(app)
    for point in ((300, 100), (300, 100), (300, 400)):
        mouse_on(app).click(point)
    finish(app)
    (length,) = panel.survey.numbered
    assert length.on == "loose" and length.points == pytest.approx(np.array([(300, 100), (300, 400)]), abs=2)

    work(panel, panel.tools["Outline"])
    for point in ((100, 100), (300, 100)):
        mouse_on(app).hover(point, 60)
        mouse_on(app).click(point)
    click_row(panel.categories.table, "loss")
    finish(app)
    mouse_on(app).trace((300, 250), (100, 250))
    finish(app)
    outlined = session.project.condition.marks[-1]
    assert outlined.category == "loss" and outlined.shape.area == pytest.approx(30_000, rel=0.03)

    answer("ask_text", "tear")
    press(panel.categories.new_button)
    assert panel.categories.current.name == "tear"


def test_straightening_takes_two_places_on_one_picture(app):
    panel = go_to(app, "Tone")
    pick(panel.choice, IRR)
    finish(app)
    panel.degrees.setValue(10)
    finish(app)
    work(panel, panel.straighten_button)
    for _ in range(2):
        mouse_on(app).click((200, 300))
    panel.flip()
    finish(app)
    assert panel.saved_step.degrees == 10
    for point in ((50, 100), (450, 128)):
        mouse_on(app).click(point)
    finish(app)
    assert panel.saved_step.degrees == pytest.approx(4, abs=0.3)
