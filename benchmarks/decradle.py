"""Time cradle removal stage by stage, and as a whole command.

python benchmarks/decradle.py [XRAY...]      (by default, the sample)

The baseline is Platypus, the paper's C++ program: 56 s/MP on two cores of a machine whose yardstick is 0.8 ms.
"""

import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from timing import PAINTREG, seconds, yardstick

import napari_paintreg as paintreg


def measure(path: Path, folder: Path) -> Counter:
    """Seconds by stage, and the megapixels."""
    times = Counter()

    def timed(name, work, *inputs):
        start = time.perf_counter()
        result = work(*inputs)
        times[name] = time.perf_counter() - start
        return result

    xray = timed("read", paintreg.read_image, path)
    shadow = timed("shadow", paintreg.remove_shadow, xray, timed("members", paintreg.detect_members, xray))
    removal = timed("fibre", paintreg.remove_grain, shadow, "fibre")
    timed("MCA", paintreg.separate_texture, shadow.depth())
    timed("MCA+Bayes", paintreg.remove_grain, shadow, "bayes")
    timed("write", paintreg.save_removal, removal, folder)
    for grain in ("fibre", "both"):
        times[f"--grain {grain}"] = seconds(
            [*PAINTREG, "decradle", path, "--out", folder, "--grain", grain], 1
        )
    times["MP"] = xray.shape[0] * xray.shape[1] / 1e6
    return times


def main(folder: Path, paths: list[Path]) -> None:
    if not paths:
        paths = [folder / "sample.tif"]
        paintreg.write_image(paths[0], paintreg.make_sample().xray.image)
    print(yardstick())
    rows = {path.name: measure(path, folder / "out") for path in paths}
    total = sum(rows.values(), Counter())
    rows["together, per MP"] = {name: value / total["MP"] for name, value in total.items()}
    print(f"{'seconds':<22}" + "".join(f"{name:>{len(name) + 3}}" for name in total))
    for label, times in rows.items():
        print(f"{label:<22}" + "".join(f"{times[name]:>{len(name) + 3}.2f}" for name in total))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), [Path(word) for word in sys.argv[1:]])
