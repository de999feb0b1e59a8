"""Drive every panel on your own files, and give each step's time and the longest that the window stood still.

python -m benchmarks.window REFERENCE XRAY [STEP...]      (steps: align, compare, cradle, cracks, mosaic, export)
"""

import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from qtpy.QtCore import QTimer

from benchmarks.plates import cut_plates
from napari_paintreg.cradle.members import Cradle, Member
from napari_paintreg.project import recovery
from napari_paintreg.steps.cradle import CradleStep
from napari_paintreg.widgets.common import controls, dialogs
from napari_paintreg.widgets.viewer.coordinates import look_at
from tests.window import choose, finish, go_to, mouse_on, open_application, press, settle

PATIENCE = 3600  # s


@contextmanager
def watched(step: str) -> Iterator[None]:
    ticks, timer = [time.perf_counter()], QTimer(interval=5)
    timer.timeout.connect(lambda: ticks.append(time.perf_counter()))
    timer.start()
    yield
    settle(20)
    timer.stop()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(
        f"{step:<34}{ticks[-1] - ticks[0]:8.2f} s{1e3 * np.diff(ticks).max():8.0f} ms{peak:7.2f} GB",
        flush=True,
    )


def size_of(app) -> np.ndarray:
    return np.array(app.session.stage.grid.level_shapes[0][1::-1])


def wander(step: str, app) -> None:
    """Zoom from the whole to 100 %, moving sideways."""
    size = size_of(app)
    with watched(f"pan and zoom, {step}"):
        for share, zoom in zip(np.linspace(0.3, 0.6, 14), np.geomspace(700 / size.max(), 1, 14), strict=True):
            look_at(app.viewer, app.session.stage.grid, size * share, zoom)
            settle(60)
        finish(app, PATIENCE)


def run(step: str, panel, button) -> None:
    with watched(step):
        press(button)
        finish(panel, PATIENCE)
    text, colour = panel.session.jobs.message
    assert not text or colour != controls.BAD, text


def cancel(step: str, panel, button) -> None:
    press(button)
    settle(1500)
    if panel.job_bar.cancel_button.isVisible():
        run(f"cancel: {step}", panel, panel.job_bar.cancel_button)
    finish(panel, PATIENCE)


def align(app, xray: str, folder: Path) -> None:
    panel = go_to(app, "Align")
    cancel("align", panel, panel.align_button)
    run("align", panel, panel.align_button)
    wander("aligned", app)
    with watched("matches"):
        go_to(app, "Matches").gallery.selectRow(1)
        finish(app, PATIENCE)


def compare(app, xray: str, folder: Path) -> None:
    with watched("compare"):
        go_to(app, "Compare")
    wander("compared", app)
    with watched("30 moves of the curtain"):
        for x in range(30):
            mouse_on(app).hover(size_of(app) * 0.6 + (5 * x, 0), 1)


def cradle(app, xray: str, folder: Path) -> None:
    choose(app, xray)
    panel = go_to(app, "Cradle")
    run("detect members", panel, panel.detect_button)
    if panel.saved_step.cradle.is_empty:
        bar = Member.drawn(np.array([[0.55, 0], [0.63, 0], [0.63, 1], [0.55, 1]]) * size_of(app))
        app.session.set_step(CradleStep(xray, Cradle((bar,)), remove=False), "a member")
        finish(app)
    run("remove shadow and grain", panel, panel.remove_button)
    wander("without cradle", app)
    run("take the brush", panel, panel.editor.tools["Protect"])
    spot = size_of(app) * 0.6
    with watched("a stroke, and its result"):
        mouse_on(app).drag(spot - 30, spot, spot + 30)
        finish(app, PATIENCE)


def cracks(app, xray: str, folder: Path) -> None:
    choose(app, xray)
    panel = go_to(app, "Cracks")
    run("find cracks", panel, panel.find_button)
    with watched("another threshold"):
        panel.threshold.setValue(70)
        finish(app, PATIENCE)
    wander("cracks", app)


def mosaic(app, xray: str, folder: Path) -> None:
    plates, panel = cut_plates(app.session.project[xray].image.path, folder), go_to(app, "Mosaic")
    dialogs.ask_images = lambda *_: plates
    run("add 12 plates", panel, panel.add_button)
    cancel("join", panel, panel.join_button)
    run("join", panel, panel.join_button)
    wander("mosaic", app)


def export(app, xray: str, folder: Path) -> None:
    dialogs.ask_to_save, dialogs.ask_folder = lambda *_: folder / "work.paintreg", lambda *_: folder / "out"
    with watched("save"):
        app.session.files.save()
        finish(app, PATIENCE)
    panel = go_to(app, "Export")
    cancel("export", panel, panel.export_button)
    run("export all", panel, panel.export_button)
    with watched("open the project"):
        app.session.files.open([folder / "work.paintreg"])
        finish(app, PATIENCE)


STEPS = {step.__name__: step for step in (align, compare, cradle, cracks, mosaic, export)}


def main(folder: Path, paths: list[str], steps: list[str]) -> None:
    app = open_application([])
    print(f"{'':<34}{'takes':>10}{'stands':>11}{'peak':>10}")
    for path in map(Path, paths):
        with watched(f"open {path.name}"):
            app.session.files.open([path])
            finish(app, PATIENCE)
    xray = app.session.project.entries[-1].name
    wander("as captured", app)
    for step in steps:
        STEPS[step](app, xray, folder)
    app.viewer.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        recovery.state_folder = lambda: Path(scratch, "state")
        main(Path(scratch), sys.argv[1:3], sys.argv[3:] or list(STEPS))
