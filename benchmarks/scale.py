"""Time and memory of every job, through the command and through Python, on your own files.

python benchmarks/scale.py REFERENCE MOVING XRAY [JOB...]

The jobs are align, decradle, cracks, mosaic (of the moving image, cut up),
and the hand-off's forms: tiff, psd, iiif and report.
"""

import shutil
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from plates import cut_plates
from timing import PAINTREG, measured, yardstick

import napari_paintreg as paintreg
from napari_paintreg.project.hand_off import Form


def main(folder: Path, reference: str, moving: str, xray: str, wanted: list[str]) -> None:
    read, out = paintreg.read_image, folder / "out"

    def align() -> None:
        pair = read(reference), read(moving)
        paintreg.save_alignment(paintreg.align(*pair), *pair, out)

    jobs = {
        "align": (["align", reference, moving], align),
        "decradle": (
            ["decradle", xray],
            lambda: paintreg.save_removal(paintreg.remove_cradle(read(xray)), out),
        ),
        "cracks": (["cracks", xray], lambda: paintreg.save_cracks(paintreg.segment_cracks(read(xray)), out)),
    }
    plates = cut_plates(moving, folder)
    jobs["mosaic"] = (
        ["mosaic", *plates],
        lambda: paintreg.save_mosaic(paintreg.join_tiles([*map(read, plates)]), out),
    )
    first, second = read(reference), read(moving)
    entries = (
        paintreg.Entry(first),
        paintreg.Entry(second, alignments={first.name: paintreg.align(first, second)}),
    )
    for form in Form:
        project = paintreg.Project(entries, first.name, hand_off=paintreg.HandOff(frozenset({form})))
        paintreg.save_project(project, path := folder / f"{form}.paintreg")
        jobs[form] = (
            ["run", path],
            partial(lambda path: paintreg.run_project(paintreg.load_project(path), out), path),
        )
    for name in wanted or jobs:
        words, call = jobs[name]
        height, width = read(xray if xray in words else reference).shape
        seconds, gigabytes = measured([*PAINTREG, *words, "--out", out])
        shutil.rmtree(out)
        start = time.perf_counter()
        call()
        called = time.perf_counter() - start
        shutil.rmtree(out)
        print(
            f"{name:<10}{height * width / 1e6:5.0f} MP",
            f"command {seconds:6.1f} s {gigabytes:5.2f} GB",
            f"Python {called:6.1f} s",
            flush=True,
        )


if __name__ == "__main__":
    print(yardstick())
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), *sys.argv[1:4], sys.argv[4:])
