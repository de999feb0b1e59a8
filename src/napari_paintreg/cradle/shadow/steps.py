"""A step in thickness across a member, and its height in each stretch along it."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, special

from napari_paintreg.cradle.shadow.strips import Strip

GAP = 0.6  # zones: the most that is left out on each side of a step
REACH = 1.3  # zones inside a step over which its height is taken; half as many outside
RINGS = 22  # px: a shorter reach would measure single growth rings
CROSSING_REACH = 0.6  # of the usual: scatter rounds a crossing's shadow, so short reaches agree best
RESTLESS, CALM_POWER = (
    0.2,
    2.5,
)  # a stretch's weight falls with this power of its unrest, plus this share of the usual
GRAIN_ERROR = 0.025  # of a step's height: what the grain beside it adds, however long the edge


@dataclass(frozen=True)
class Step:
    """Where the wood begins (side 0) or ends (side 1), in columns. `height` is what the inside has more."""

    side: int
    place: float
    blur: float
    height: float
    variance: float

    def inside(self, columns: np.ndarray) -> np.ndarray:
        return special.expit((columns - self.place) * (1 - 2 * self.side) * 1.7 / self.blur)


Box = tuple[Step, ...]  # the two of a member, or the four of a crossing


def reach_of(strip: Strip) -> float:
    """In columns. A short reach suffers from grain, which lies inside, and a long one from paint."""
    zone = strip.frame.zone / strip.frame.pixel
    return min(max(REACH * zone, RINGS), 2.6 * zone)


def heights_along(
    strip: Strip, depth: np.ndarray, free: np.ndarray, step: Step, reach: float, skipped: float = 0
) -> tuple[np.ndarray, np.ndarray]:
    """A step's height in each stretch, and the unrest of the paint around it: infinite where that is not `free`.

    `skipped` columns are passed over outside the step, or inside if it is under zero.
    """
    columns = np.arange(depth.shape[1])
    gap = min(1.7 * step.blur + 0.5, GAP * strip.frame.zone / strip.frame.pixel)
    inward = (columns - step.place) * (1 - 2 * step.side)
    near, far = (
        (beyond > 0) * (1 - beyond / max(span, 2)).clip(0)
        for beyond, span in (
            (inward - gap + min(skipped, 0), reach),
            (-inward - gap - max(skipped, 0), reach / 2),
        )
    )
    if not (near.any() and far.any()):
        return np.zeros(len(depth)), np.full(len(depth), np.inf)
    window = slice(*np.flatnonzero(near + far)[[0, -1]] + (0, 1))
    kernel, unit = (near / near.sum() - far / far.sum())[window], step.inside(columns)[window]
    depth, known = depth[:, window], free[:, window].all(axis=1)
    heights = depth @ kernel / (unit @ kernel)
    if not known.any():
        return heights, np.full(len(depth), np.inf)
    paint = depth - np.outer(heights, unit)
    paint -= paint.mean(axis=1, keepdims=True)
    unrest = ndimage.uniform_filter1d(np.mean((paint - paint[known].mean(axis=0)) ** 2, axis=1), 3)
    return heights, np.where(known, unrest + strip.noise[:, window].mean(axis=1) ** 2, np.inf)


def calm(unrest: np.ndarray) -> np.ndarray:
    """Weights that favour the stretches in which the paint is calm."""
    known = unrest[np.isfinite(unrest)]
    floor = RESTLESS * np.median(known) + 1e-12 if len(known) else 1
    return (floor / (unrest + floor)) ** CALM_POWER


def robust_mean(values: np.ndarray, weights: np.ndarray, alike: float) -> tuple[float, float]:
    """The weighted mean without outliers, and its variance if runs of `alike` values share their errors."""
    if not weights.any():
        return 0.0, 1.0
    values, weights = values[weights > 0], weights[weights > 0]
    mean, trust = np.average(values, weights=weights), weights
    for _ in range(3):
        misses = (values - mean) * np.sqrt(weights)
        trust = weights / (1 + (misses / (3 * np.median(np.abs(misses)) + 1e-9)) ** 2)
        mean = np.average(values, weights=trust)
    pulls, shares = (
        ndimage.gaussian_filter1d(part / trust.sum(), alike / 2, mode="constant")
        for part in (trust * (values - mean), trust)
    )
    merged = 1.8 * alike  # values, by such a blur
    return float(mean), float(merged * (pulls @ pulls) / max(1 - merged * (shares @ shares), 0.2)) + 1e-12
