"""What the benchmarks share: timing whole commands, and a yardstick for the machine."""

import subprocess
import sys
import time
import timeit

import numpy as np
from scipy import fft

PAINTREG = [sys.executable, "-m", "napari_paintreg"]


def seconds(command: list, repeats: int = 3) -> float | None:
    """The median wall time of a command, or None if it fails."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        if subprocess.run([str(word) for word in command], stdout=subprocess.DEVNULL).returncode:
            return None
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def measured(command: list) -> tuple[float, float]:
    """The wall time and the peak memory in GB of one run. A small process starts it: peaks are inherited."""
    probe = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6)"
    )
    wall, peak = subprocess.check_output([sys.executable, "-c", probe, *map(str, command)]).split()
    return float(wall), float(peak)


def yardstick() -> str:
    np.ones(
        2**21
    ).sum()  # frees a large block, after which the allocator stops asking the system for each array
    image = np.random.default_rng(0).random((512, 512), np.float32)
    best = min(timeit.repeat(lambda: fft.irfft2(fft.rfft2(image)), number=20, repeat=10)) / 20
    return f"Yardstick: {best * 1e3:.2f} ms for a 512 px FFT there and back, on one thread."
