"""Seconds for canvas, tone, difference, stacks, the condition map and the reports: by command, Python and window.

python -m benchmarks.examining MEGAPIXELS [JOB...]

The inputs are the canvas sample, repeated or enlarged to that size, as 16-bit grey TIFFs; the stack has that many
values, in 8 bands. The command and Python read and write the files. The window is timed until it shows the result.
"""

import os
import shutil
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

import napari_paintreg as paintreg
from benchmarks.timing import PAINTREG, measured, yardstick
from napari_paintreg.project import recovery
from napari_paintreg.widgets.common import dialogs
from tests.window import finish, go_to, mouse_on, open_application, pick, press

PATIENCE = 3600  # s


def make_inputs(folder, megapixels):
    sample, side = paintreg.make_canvas_sample((1000, 1000)), round(1000 * megapixels**0.5)
    paintreg.write_image(folder / "xray.tif", np.pad(sample.xray.pixels, (0, side - 1000), "symmetric"))
    large = cv2.resize(sample.bare_xray.pixels, (side, side))
    paintreg.write_image(folder / "before.tif", large)
    paintreg.write_image(folder / "after.tif", large[9:, 20:] // 4 * 3)
    band = cv2.resize(large, None, fx=8**-0.5, fy=8**-0.5, interpolation=cv2.INTER_AREA)
    paintreg.write_image(folder / "small.tif", band[5:, 7:])
    np.stack([band // number for number in range(1, 9)], axis=1).tofile(folder / "scan.raw")
    sizes = f"samples = {len(band)}\nlines = {len(band)}\nbands = 8"
    (folder / "scan.hdr").write_text(f"ENVI\n{sizes}\ndata type = 12\ninterleave = bil\nbyte order = 0\n")
    before, after = (paintreg.read_image(folder / f"{name}.tif") for name in ("before", "after"))
    project = (
        paintreg.Project()
        .with_image(before)
        .with_image(after)
        .with_alignment("after", paintreg.align(before, after))
    )
    for share in np.linspace(0.1, 0.9, 20):
        project = paintreg.mark_region(project, "after", (share * side, 0.3 * side), "loss", tolerance=0.03)
    for name, forms in {"condition": (), "reports": ("report", "word"), "viewer": ("viewer",)}.items():
        paintreg.save_project(
            replace(project, hand_off=paintreg.HandOff(forms, results=False)), folder / f"{name}.paintreg"
        )


def in_python(job, out):
    read = paintreg.read_image
    if job == "canvas":
        return paintreg.save_weave(paintreg.remove_weave(read("xray.tif"), mm_per_px=0.1), out)
    if job == "stack":
        pair = read("small.tif"), paintreg.read_stack("scan.hdr")
        return paintreg.save_alignment(paintreg.align(*pair), *pair, out)
    if job not in ("tone", "difference"):
        return paintreg.run_project(paintreg.load_project(f"{job}.paintreg"), out)
    project = paintreg.Project().with_image(read("before.tif"))
    step = paintreg.ToneStep("before", local_contrast=0.5, sharpen=1)
    if job == "difference":
        project, step = (
            project.with_image(read("after.tif")),
            paintreg.DifferenceStep("before", "after", "before"),
        )
        project = project.with_alignment("after", paintreg.align(*project.images))
    return paintreg.write_image(
        out / "result.tif", paintreg.Results().make(project.with_step(step), step).picture
    )


def in_window(app, job):
    """Make ready, and return what the user then does."""
    app.session.workspace.start(paintreg.Project())
    name = {
        "canvas": "xray.tif",
        "stack": "scan.hdr",
        "reports": "reports.paintreg",
        "viewer": "viewer.paintreg",
    }
    app.session.files.open([Path(name.get(job, "condition.paintreg"))])
    finish(app, PATIENCE)
    step = {
        "canvas": "Canvas",
        "tone": "Tone",
        "difference": "Compare",
        "stack": "Bands",
        "condition": "Condition",
    }
    panel = go_to(app, step.get(job, "Export"))
    if job == "condition":
        pick(panel.choice, "before")
        press(panel.tools["Wand"])
        finish(app, PATIENCE)
    return {
        "canvas": lambda: press(panel.run_button),
        "tone": lambda: setattr(panel.options.form.local_contrast, "value", 0.5),
        "difference": lambda: press(panel.difference_button),
        "stack": lambda: panel.slider.setValue(3),
        "condition": lambda: mouse_on(app).click(np.divide(app.session.project["before"].image.shape, 1.5)),
    }.get(job, lambda: press(panel.export_button))


def main(megapixels, wanted):
    out = Path("out").absolute()
    recovery.state_folder, dialogs.ask_folder = lambda: out.with_name("state"), lambda *_: out
    make_inputs(Path.cwd(), megapixels)
    commands = {
        "canvas": ["canvas", "xray.tif", "--ppi", 254],
        "tone": ["tone", "before.tif", "--local-contrast", 0.5, "--sharpen", 1],
        "difference": ["difference", "before.tif", "after.tif"],
        "stack": ["align", "small.tif", "scan.hdr"],
        **{name: ["run", f"{name}.paintreg"] for name in ("condition", "reports", "viewer")},
    }
    app = open_application([])
    for job in wanted or commands:
        seconds, gigabytes = measured([*PAINTREG, *commands[job], "--out", out])
        shutil.rmtree(out)
        start = time.perf_counter()
        in_python(job, out)
        called = time.perf_counter() - start
        shutil.rmtree(out)
        act = in_window(app, job)
        start = time.perf_counter()
        act()
        finish(app, PATIENCE)
        shown = time.perf_counter() - start
        shutil.rmtree(out, ignore_errors=True)
        print(
            f"{job:<11}command {seconds:6.1f} s {gigabytes:5.2f} GB   Python {called:6.1f} s   window {shown:6.1f} s",
            flush=True,
        )
    app.session.workspace.start(paintreg.Project())
    app.viewer.close()


if __name__ == "__main__":
    print(yardstick())
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main(float(sys.argv[1]), sys.argv[2:])
