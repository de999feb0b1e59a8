"""Drive every panel on your own files, and give each step's time and the longest that the window stood still.

python -m benchmarks.window REFERENCE XRAY [STEP...]      (steps: align, compare, cradle, cracks, mosaic, project)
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
from napari_paintreg.widgets.common import controls, launch, recovery
from napari_paintreg.widgets.viewer.coordinates import look_at
from napari_paintreg.widgets.viewer.internals import canvas_of
from tests.window import Mouse, bring_up, finish, press, settle, until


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


def wander(viewer, layer, jobs) -> None:
    """Zoom from the whole to 100 %, moving sideways."""
    size = np.array(layer.level_shapes[0][1::-1])
    for share, zoom in zip(np.linspace(0.3, 0.6, 14), np.geomspace(700 / size.max(), 1, 14), strict=True):
        look_at(viewer, layer, size * share, zoom)
        settle(60)
    finish(jobs)


def run(step: str, panel, button) -> None:
    with watched(step):
        press(button)
        finish(panel.jobs, 3600)
    assert controls.BAD not in panel.jobs.note.styleSheet() or not panel.jobs.note.text(), (
        panel.jobs.note.text()
    )


def cancel(step: str, panel, button) -> None:
    press(button)
    settle(1500)
    if panel.jobs.busy:
        run(f"cancel: {step}", panel, panel.jobs.cancel_button)


def main(folder: Path, paths: list[str], steps: list[str]) -> None:
    viewer, panels = launch.open_viewer([])
    viewer.window.set_geometry(0, 0, 1366, 768)
    settle(500)
    print(f"{'':<34}{'takes':>10}{'stands':>11}{'peak':>10}")
    for path in paths:
        with watched(f"open {Path(path).name}"):
            viewer.open(path, plugin="napari-paintreg")
    reference, xray = viewer.layers
    panel, mouse = panels["Align"], Mouse(viewer, canvas_of(viewer), xray)
    with watched("pan and zoom"):
        wander(viewer, xray, panel.jobs)
    if "align" in steps:
        cancel("align", panel, panel.align_button)
        run("align", panel, panel.align_button)
        with watched("pan and zoom, aligned"):
            wander(viewer, reference, panel.jobs)
        with watched("matches"):
            panel = bring_up(panels["Matches"])
            until(lambda: panel.found)
            panel.gallery.selectRow(1)
    if "compare" in steps:
        with watched("compare"):
            finish((panel := bring_up(panels["Compare"])).jobs)
        with watched("pan and zoom, compared"):
            wander(viewer, reference, panel.jobs)
        with watched("30 moves of the curtain"):
            for x in range(30):
                mouse.hover(np.array(xray.level_shapes[0][1::-1]) * 0.6 + (5 * x, 0), 1)
    if "cradle" in steps:
        panel = bring_up(panels["Cradle"])
        panel.choice.choose(xray)
        run("detect members", panel, panel.detect_button)
        height, width = xray.level_shapes[0][:2]
        if panel.work.cradle.is_empty:
            panel.work.load(
                Cradle(
                    (Member.drawn(np.array([[0.55, 0], [0.63, 0], [0.63, 1], [0.55, 1]]) * (width, height)),)
                )
            )
            press(panel.tools["Move"])
        run("remove the shadow", panel, panel.shadow_button)
        with watched("pan and zoom, without cradle"):
            wander(viewer, xray, panel.jobs)
        cancel("grain", panel, panel.grain_buttons[1])
        run("take the brush", panel, panel.tools["Protect"])
        spot = np.array([width, height]) * 0.6
        with watched("a stroke, and its preview"):
            mouse.drag(spot - 30, spot, spot + 30)
            finish(panel.jobs)
        assert panel.work.cradle.paint.at(spot[:1], spot[1:]) == [4], (
            "the stroke did not land where it was drawn"
        )
    if "cracks" in steps:
        panel = bring_up(panels["Cracks"])
        panel.choice.choose(xray)
        cancel("cracks", panel, panel.find_button)
        run("find cracks", panel, panel.find_button)
        with watched("another threshold"):
            panel.threshold.setValue(70)
            finish(panel.jobs)
        with watched("pan and zoom, cracks"):
            wander(viewer, xray, panel.jobs)
    if "mosaic" in steps:
        plates, panel = cut_plates(paths[1], folder), bring_up(panels["Mosaic"])
        controls.ask_images = lambda *_: plates
        run("add 12 plates", panel, panel.add_button)
        cancel("join", panel, panel.join_button)
        run("join", panel, panel.join_button)
        with watched("pan and zoom, mosaic"):
            wander(viewer, panel.layer, panel.jobs)
    if "project" in steps:
        panel = bring_up(panels["Project"])
        controls.ask_file, controls.ask_folder = (
            lambda *_: folder / "work.paintreg",
            lambda *_: folder / "out",
        )
        run("save", panel, panel.save_button)
        cancel("export", panel, panel.export_button)
        run("export all", panel, panel.export_button)
        run("open the project", panel, panel.open_button)
    viewer.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        recovery._home = lambda: Path(scratch, "recovery")
        main(
            Path(scratch),
            sys.argv[1:3],
            sys.argv[3:] or ["align", "compare", "cradle", "cracks", "mosaic", "project"],
        )
