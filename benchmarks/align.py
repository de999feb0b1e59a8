"""Time `paintreg align` beside SIFT, whole command against whole command.

python benchmarks/align.py [REFERENCE MOVING...]      (by default, the sample)
"""

import sys
import tempfile
import time
from pathlib import Path

from timing import PAINTREG, seconds, yardstick

import napari_paintreg as paintreg


def main(folder: Path, paths: list[Path]) -> None:
    if not paths:
        for image in paintreg.make_sample((3000, 2400)).images:
            paths.append(folder / f"{image.name}.tif")
            paintreg.write_image(paths[-1], image)
    reference, *others = paths
    print(yardstick(), f"`paintreg --help`: {seconds([*PAINTREG, '--help']):.2f} s.")
    print(f"{'moving':<28}{'SIFT':>9}{'paintreg':>10}{'of which align()':>18}")
    for moving in others:
        sift = seconds(
            [
                sys.executable,
                Path(__file__).with_name("sift_baseline.py"),
                reference,
                moving,
                folder / "s.tif",
            ]
        )
        ours = seconds([*PAINTREG, "align", reference, moving, "--out", folder / "out"])
        images = paintreg.read_image(reference), paintreg.read_image(moving)
        start = time.perf_counter()
        paintreg.align(*images)
        cells = [
            f"{value:.2f} s" if value else "refused" for value in (sift, ours, time.perf_counter() - start)
        ]
        print(f"{moving.name:<28}{cells[0]:>9}{cells[1]:>10}{cells[2]:>18}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), [Path(word) for word in sys.argv[1:]])
