"""Seeded random textures of unit variance."""

import cv2
import numpy as np


def smooth_noise(
    shape: tuple[int, int], cell: float | tuple[float, float], rng: int | np.random.Generator
) -> np.ndarray:
    """Return (H, W) float32 noise of zero mean and unit variance.

    `cell` is the size of a blob in pixels: one number, or (height, width).
    """
    rng = np.random.default_rng(rng)
    tall, wide = (max(size, 1.0) for size in (cell if isinstance(cell, tuple) else (cell, cell)))
    knots = rng.standard_normal((int(shape[0] / tall) + 3, int(shape[1] / wide) + 3), dtype=np.float32)
    # A cell far larger than the picture would otherwise be enlarged only to be cropped.
    tall, wide = min(tall, shape[0]), min(wide, shape[1])
    noise = cv2.resize(knots, None, fx=wide, fy=tall, interpolation=cv2.INTER_CUBIC)
    top, left = int(tall), int(wide)
    return _standardise(noise[top : top + shape[0], left : left + shape[1]])


def wood_grain(shape: tuple[int, int], ring: float, rng: int | np.random.Generator) -> np.ndarray:
    """Return (H, W) float32 grain of unit variance that runs down the rows.

    Growth rings are about `ring` pixels apart and wander gently; fine fibres lie over them.
    """
    rng = np.random.default_rng(rng)
    across = np.arange(shape[1], dtype=np.float32) / np.float32(ring)
    seasons = 0.45 * smooth_noise((1, max(shape[1], 2)), (1, 5 * ring), rng)[:, : shape[1]]
    years = across + seasons + 0.7 * smooth_noise(shape, (70 * ring, 24 * ring), rng)
    year = np.floor(years)
    season = years - year
    # Density climbs through the summer and drops at the next spring's open pores.
    latewood = np.minimum(season / 0.75, (1 - season) / 0.25) - 0.5
    vigour = rng.uniform(0.4, 1.5, 1024).astype(np.float32)[year.astype(np.int32) & 1023]
    fibres = smooth_noise(shape, (max(4 * ring, 24), 1.6), rng)
    bands = smooth_noise(shape, (90 * ring, 3 * ring), rng)
    return _standardise(2.6 * latewood * vigour + 0.45 * fibres + 0.35 * bands)


def smoothstep(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """Ease from 0 at `low` to 1 at `high`; `high` may be the smaller."""
    ramp = np.clip((values - low) / (high - low), 0, 1)
    eased: np.ndarray = ramp * ramp * (3 - 2 * ramp)
    return eased


def _standardise(values: np.ndarray) -> np.ndarray:
    mean, deviation = (moment.item() for moment in cv2.meanStdDev(values))
    scaled: np.ndarray = (values - mean) / max(deviation, 1e-6)
    return scaled.astype(np.float32, copy=False)
