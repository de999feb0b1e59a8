"""An unexpected error is told plainly, keeps the work, and gives a log without pixels."""

import sys

import numpy as np
import pytest

from napari_paintreg import load_project
from napari_paintreg.cli import main
from napari_paintreg.trouble import log_of

PIXELS = np.full((4, 4), 54321, np.uint16)


def broken(*_, **__):
    try:
        raise KeyError(PIXELS.tobytes())
    except KeyError as error:
        raise ValueError(f"/home/someone/Private owner/xray.tif is odd: {PIXELS!r}") from error


def test_the_command_gives_a_log_without_pixels_or_folders(files, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("napari_paintreg.registration.alignment.align", broken)
    assert main(["align", str(files["vis"]), str(files["irr"]), "--out", str(tmp_path)]) == 4
    said = capsys.readouterr().err
    assert "fault of the program" in said and "in broken" in said and "ValueError: xray.tif is odd" in said
    assert "54321" not in said and "xd4" not in said and "Private owner" not in said.splitlines()[-1]
    assert "numpy" in log_of(ValueError())


@pytest.mark.window
@pytest.mark.qt_no_exception_capture
def test_the_window_keeps_the_work_and_offers_the_log(window, aligned, monkeypatch, tmp_path):
    from qtpy.QtWidgets import QApplication

    from tests.window import finish, go_to, press, until

    app = window()
    app.session.workspace.start(aligned, saved=False)
    monkeypatch.setattr(sys, "excepthook", app.trouble.report)
    monkeypatch.setattr("napari_paintreg.project.aligning.align_with", broken)
    finish(app)
    press(go_to(app, "Align").align_button)
    until(app.trouble.isVisible, 10)
    press(app.trouble.copy_button)
    app.trouble.grab().save(str(tmp_path / "trouble.png"))
    assert "in broken" in QApplication.clipboard().text() and "54321" not in QApplication.clipboard().text()
    assert app.session.project is aligned and "fault of the program" in app.session.jobs.message[0]
    app.session.files.recovery.last.result()
    (copy,) = (tmp_path / "state").rglob("*.paintreg")
    assert load_project(copy).verdicts == aligned.verdicts
