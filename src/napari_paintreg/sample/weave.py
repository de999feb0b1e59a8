"""Where the threads of a simulated canvas lie."""

import cv2
import numpy as np

from napari_paintreg.sample.textures import smooth_noise


def thread_places(
    across: np.ndarray, period: float, unevenness: float, rng: np.random.Generator
) -> np.ndarray:
    """Each pixel's place counted in threads, from its place `across` them in px. A thread's middle is whole."""
    count = int(2 * np.ptp(across) / period) + 8
    gaps = 1 + unevenness * (
        rng.standard_normal(count) + rng.uniform(0, 1.2) * smooth_noise((1, count), (1, 9), rng)[0]
    )
    ends = across.min() + period * (np.cumsum(gaps.clip(0.55, 1.8)) - 2)
    return np.interp(across, ends, np.arange(count)).astype(np.float32)


def along_threads(own: np.ndarray, other: np.ndarray, length: float, rng: np.random.Generator) -> np.ndarray:
    """Noise of unit variance that is each thread's own, and changes along it over `length` crossings."""
    knots = smooth_noise((int(own.max()) + 2, int(other.max()) + 2), (1, length), rng)
    return cv2.remap(knots, other, own, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
