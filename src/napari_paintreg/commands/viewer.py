"""`paintreg`, `paintreg view` and `paintreg demo`."""

import os
import sys
from argparse import Namespace
from importlib.util import find_spec

import numpy as np

from napari_paintreg.commands import Status, say
from napari_paintreg.cradle.removal import remove_cradle
from napari_paintreg.errors import UsageError
from napari_paintreg.images.stack_reader import read_any
from napari_paintreg.images.writer import write_image
from napari_paintreg.records.alignments import save_alignment
from napari_paintreg.records.cradles import save_removal
from napari_paintreg.records.outputs import check_outputs
from napari_paintreg.registration.alignment import align
from napari_paintreg.sample.capture import PPI, make_sample


def _why_no_window() -> str | None:
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        return "There is no display to open napari on."
    if not any(find_spec(binding) for binding in ("PySide6", "PyQt6", "PyQt5")):
        return "napari needs Qt: install napari-paintreg with its [all] extra."
    return None


def view(options: Namespace) -> Status:
    if reason := _why_no_window():
        raise UsageError(f"{reason} `paintreg --help` lists the commands that need no window.")
    from napari_paintreg.widgets.application.window import Application

    Application().run(options.images)
    return Status.DONE


def demo(options: Namespace) -> Status:
    sample = make_sample()
    paths = [options.out / "originals" / f"{image.name}.tif" for image in sample.images]
    check_outputs([("the sample", paths)], [])
    stale = all(
        path.exists() for path in paths
    )  # an earlier demo, perhaps of a release that wrote other bytes
    for image, path in zip(sample.images, paths, strict=True):
        write_image(path, image, description={"processing": "A simulation, not a real painting."})
    reference, *others = [read_any(path) for path in paths]
    results = {}
    for moving, capture in zip(others, (sample.infrared, sample.ultraviolet, sample.xray), strict=True):
        result = results[moving.name] = align(reference, moving)
        save_alignment(
            result, reference, moving, options.out / "aligned", mm_per_px=25.4 / PPI, replace=stale
        )
        points = result.witnesses.reference
        truth = np.linalg.norm(result.accepted.to_reference(capture.truth.to_moving(points)) - points, axis=1)
        say(f"{moving.name}: {result.describe(25.4 / PPI)} The true error is {truth.mean():.2f} px.")
    removal = remove_cradle(others[-1])
    save_removal(removal, options.out / "decradled", replace=stale)
    say(f"{others[-1].name}: {removal.cradle.describe()} They are removed. {removal.review.describe()}")
    say(f"The files are in {options.out.resolve()}")
    if options.window and (reason := _why_no_window()):
        say(reason)
    elif options.window:
        from napari_paintreg.project.model import Entry, Project
        from napari_paintreg.steps.cradle import CradleStep
        from napari_paintreg.widgets.application.window import Application

        entries = [Entry(one, alignments={reference.name: results[one.name]}) for one in others]
        step = CradleStep(others[-1].name, removal.cradle, detected=removal.cradle.members)
        application = Application()
        application.session.workspace.start(
            Project((Entry(reference, 25.4 / PPI), *entries), reference.name, steps=(step,))
        )
        application.session.choose(others[0].name)
        application.run()
    return Status.DONE
