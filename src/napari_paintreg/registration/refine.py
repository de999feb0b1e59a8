"""From a rough pose to sub-pixel matches, coarse to fine. The cost follows the blocks, not the pixels."""

import math
from dataclasses import dataclass

import numpy as np

from napari_paintreg.geometry.fitting import Fit, fit_transform
from napari_paintreg.geometry.transform import Transform
from napari_paintreg.progress import Progress, part
from napari_paintreg.registration.blocks import SHARP, SOFT, Matches, Pair

BLOCKS = (32, 48, 64, 96)  # px; the largest of which enough fit is used
ENOUGH_BLOCKS = 200
MOST_BLOCKS = 1000  # on the finest level
MOST_COARSE_BLOCKS = 350  # on the way there
SPACING = 0.8  # of a block's side: its rim has little weight, so that neighbours still err independently
FAINTEST = 1.25  # clarity below which a peak is as likely noise
FEWEST_MATCHES = 12
NEIGHBOURS = 8
SURVIVAL = 0.2  # a level must keep this share of the best level's rate of matches, or they have died out
SETTLED = 2.0  # px of a level: blocks sampled through a transform that was further off are measured again
MOST_PASSES = 3


@dataclass(frozen=True, eq=False)
class Evidence:
    """The matches that a transform rests on. Lengths are in reference px."""

    matches: Matches
    weights: np.ndarray
    reach: np.ndarray  # per match: the distance to the next block of its level
    fit: Fit
    rate: float  # share of blocks that matched, on the finest level that did
    rejected: Matches  # clear on that level, but at odds with their neighbours


def refine(
    pair: Pair, transform: Transform, step: float, progress: Progress, least_rate: float = 0
) -> Evidence | None:
    """Start with pixels of about `step` reference px. None if under `least_rate` of those blocks match."""
    finest = max(1, 1 / transform.scale(pair.box(transform).mean(axis=0)))
    levels = [finest * 2**level for level in range(max(0, math.floor(math.log2(step / finest))), -1, -1)]
    best, best_rate = None, 0.0
    for number, step in enumerate(levels):
        share = part(progress, number / len(levels), (number + 1) / len(levels))
        found = _level(
            pair, transform, step, MOST_BLOCKS if step < 3 * finest else MOST_COARSE_BLOCKS, best, share
        )
        if found is None or found.rate < (SURVIVAL * best_rate if best else least_rate):
            break
        best, best_rate, transform = found, max(found.rate, best_rate), found.fit.transform
    return best


def _level(
    pair: Pair, transform: Transform, step: float, most: int, coarser: Evidence | None, progress: Progress
) -> Evidence | None:
    box = pair.box(transform)
    side = pair.side(transform) / step
    size = max(
        block for block in BLOCKS if block == BLOCKS[0] or (side / (SPACING * block)) ** 2 >= ENOUGH_BLOCKS
    )
    spacing = max(SPACING * size, side / math.sqrt(most)) * step
    found = None
    for _ in range(MOST_PASSES):
        centres = pair.grid(transform, size * step, spacing)
        clear = pair.match(transform, centres, size, step, SHARP if coarser else SOFT, progress)
        clear = clear[clear.clarity > FAINTEST]
        kept = _agreeing(clear, transform, step)
        if kept.sum() < FEWEST_MATCHES:
            break
        stiffness = coarser.fit.stiffness if coarser else None
        fit = fit_transform(
            clear.reference[kept],
            clear.moving[kept],
            weights=_weights(clear[kept]),
            box=box,
            stiffness=stiffness,
        )
        assert fit.held_out is not None
        typical = float(np.median(fit.held_out))
        kept[kept] = fit.held_out < max(4 * typical, step)
        matches = clear[kept]
        weights, reach = _weights(matches), np.full(len(matches), spacing)
        if coarser:
            # Where nothing is sharp enough for this level, the coarser matches stay.
            alone = _distances(coarser.matches.reference, matches.reference).min(axis=1) > 1.3 * spacing
            matches = matches.joined(coarser.matches[alone])
            weights, reach = np.r_[weights, coarser.weights[alone] / 4], np.r_[reach, coarser.reach[alone]]
        fit = fit_transform(
            matches.reference, matches.moving, weights=weights, box=box, stiffness=fit.stiffness
        )
        found = Evidence(matches, weights, reach, fit, kept.sum() / len(centres), clear[~kept])
        moved = np.linalg.norm(fit.transform.to_reference(transform.to_moving(centres)) - centres, axis=1)
        transform = fit.transform
        if np.percentile(moved, 90) < SETTLED * step:
            break
    return found


def _weights(matches: Matches) -> np.ndarray:
    """A clearer peak lies more exactly, up to where the paint's own differences take over."""
    return np.asarray(np.minimum(matches.clarity - 1, 3))


def _distances(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    these, those = ((points @ [1, 1j]).astype(np.complex64) for points in (these, those))
    return np.asarray(np.abs(these[:, None] - those))


def _agreeing(matches: Matches, transform: Transform, step: float) -> np.ndarray:
    """Which matches ask for about the same correction as their neighbours (the normalised median test)."""
    if len(matches) < FEWEST_MATCHES:
        return np.zeros(len(matches), bool)
    shifts = (transform.to_reference(matches.moving) - matches.reference) / step
    distances = _distances(matches.reference, matches.reference)
    np.fill_diagonal(distances, np.inf)
    around = shifts[np.argpartition(distances, NEIGHBOURS, axis=1)[:, :NEIGHBOURS]]
    median = np.median(around, axis=1)
    spread = np.median(np.linalg.norm(around - median[:, None], axis=2), axis=1)
    return np.asarray(np.linalg.norm(shifts - median, axis=1) < np.minimum(1 + 2 * spread, 3))
