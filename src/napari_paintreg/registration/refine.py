"""From a rough pose to sub-pixel matches, coarse to fine. The cost follows the blocks, not the pixels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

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
MOST_PASSES = 4
SMALLEST_OVERLAP = 200  # px a side of a level, to hold enough blocks
WEAK, STRONG = (
    0.6,
    0.85,
)  # shares of blocks that match: below, larger blocks help; above, the largest are not needed
TELLING = 0.6  # of the best level's rate of matches


@dataclass(frozen=True)
class Level:
    """Blocks of `size` pixels, each `step` reference px, laid `spacing` reference px apart."""

    step: float
    size: int
    spacing: float

    @property
    def overlapping(self) -> bool:
        """Whether neighbouring blocks see much the same paint, and so are no independent witnesses."""
        return self.spacing < 0.5 * self.size * self.step


@dataclass(frozen=True, eq=False)
class Survey:
    """What one level saw: the `centres` of its blocks, the `clear` matches among them, and which were `kept`."""

    level: Level
    centres: np.ndarray
    clear: Matches
    kept: np.ndarray

    @property
    def rate(self) -> float:
        """The share of blocks that matched."""
        return float(self.kept.sum() / len(self.centres))


@dataclass(frozen=True, eq=False)
class Evidence:
    """The matches that a transform rests on. Lengths are in reference px."""

    matches: Matches
    weights: np.ndarray
    reach: np.ndarray  # per match: the distance to the next block of its level
    fit: Fit
    rejected: Matches  # clear on the finest level, but at odds with their neighbours
    surveys: tuple[Survey, ...] = ()  # from coarse to fine

    @property
    def telling(self) -> Survey:
        """The finest level on which nearly as many blocks match as on any."""
        surveys = [survey for survey in self.surveys if not survey.level.overlapping] or self.surveys
        best = max(survey.rate for survey in surveys)
        return [survey for survey in surveys if survey.rate >= TELLING * best][-1]


def refine(
    pair: Pair, transform: Transform, step: float, progress: Progress, least_rate: float = 0
) -> Evidence | None:
    """Start with pixels of about `step` reference px. None if under `least_rate` of those blocks match."""
    found = follow(pair, transform, levels_from(pair, transform, step), progress, least_rate=least_rate)
    if found and (last := found.surveys[-1]).level.size == BLOCKS[0] and last.rate < WEAK:
        # A small picture has room only for small blocks, which see little of a faint likeness. Let larger ones overlap.
        level = replace(last.level, size=2 * BLOCKS[0])
        return _level(pair, found.fit.transform, level, found, None, part(progress, 1, 1)) or found
    return found


def levels_from(pair: Pair, transform: Transform, step: float) -> list[Level]:
    """From pixels of about `step` down to those of the coarser image; a small overlap is enlarged beyond them."""
    side = pair.side(transform)
    finest = min(pair.coarser_pixel(transform), side / SMALLEST_OVERLAP)
    if not finest > 0:
        return []
    levels = []
    for power in range(max(0, math.floor(math.log2(step / finest))), -1, -1):
        step, most = finest * 2**power, MOST_BLOCKS if power < 2 else MOST_COARSE_BLOCKS
        fitting = (block for block in BLOCKS if (side / step / (SPACING * block)) ** 2 >= ENOUGH_BLOCKS)
        size = max(fitting, default=BLOCKS[0])
        levels.append(Level(step, size, max(SPACING * size * step, side / math.sqrt(most))))
    return levels


def follow(
    pair: Pair,
    transform: Transform,
    levels: Sequence[Level],
    progress: Progress,
    *,
    least_rate: float = 0,
    near: np.ndarray | None = None,
) -> Evidence | None:
    """Match level by level, until the matches die out. A piece's fit keeps `near` a matrix: see `fit_transform`."""
    best: Evidence | None = None
    for number, level in enumerate(levels):
        share = part(progress, number / len(levels), (number + 1) / len(levels))
        if best and best.surveys[-1].rate > STRONG:
            level = replace(level, size=min(level.size, BLOCKS[2]))
        found = _level(pair, transform, level, best, near, share)
        least = SURVIVAL * max(survey.rate for survey in best.surveys) if best else least_rate
        if found is None or found.surveys[-1].rate < least:
            break
        best, transform = found, found.fit.transform
    return best


def _level(
    pair: Pair,
    transform: Transform,
    level: Level,
    coarser: Evidence | None,
    near: np.ndarray | None,
    progress: Progress,
) -> Evidence | None:
    step, found = level.step, None
    for _ in range(MOST_PASSES):
        fitted = partial(fit_transform, box=pair.box(transform), shapes=pair.shapes, near=near)
        centres = pair.grid(transform, level.size * step, level.spacing)
        clear = pair.match(transform, centres, level.size, step, SHARP if coarser else SOFT, progress)
        clear = clear[clear.clarity > FAINTEST]
        kept = _agreeing(clear, transform, step)
        if kept.sum() < FEWEST_MATCHES:
            break
        stiffness = coarser.fit.stiffness if coarser else None
        fit = fitted(
            clear.reference[kept], clear.moving[kept], weights=weights_of(clear[kept]), stiffness=stiffness
        )
        assert fit.held_out is not None
        typical = float(np.median(fit.held_out))
        kept[kept] = fit.held_out < max(4 * typical, step)
        matches = clear[kept]
        weights, reach = weights_of(matches), np.full(len(matches), level.spacing)
        if coarser:
            # Where nothing is sharp enough for this level, the coarser matches stay.
            alone = distances(coarser.matches.reference, matches.reference).min(axis=1) > 1.3 * level.spacing
            matches = matches.joined(coarser.matches[alone])
            weights, reach = np.r_[weights, coarser.weights[alone] / 4], np.r_[reach, coarser.reach[alone]]
        fit = fitted(
            matches.reference,
            matches.moving,
            weights=weights,
            stiffness=fit.stiffness,
            settled=bool(fit.stiffness),
        )
        surveys = (*(coarser.surveys if coarser else ()), Survey(level, centres, clear, kept))
        found = Evidence(matches, weights, reach, fit, clear[~kept], surveys)
        moved = np.linalg.norm(fit.transform.to_reference(transform.to_moving(centres)) - centres, axis=1)
        transform = fit.transform
        if np.percentile(moved, 90) < SETTLED * step:
            break
    return found


def weights_of(matches: Matches) -> np.ndarray:
    """A clearer peak lies more exactly, up to where the paint's own differences take over."""
    return np.asarray(np.minimum(matches.clarity - 1, 3))


def distances(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """Between (N, 2) and (M, 2) points, as (N, M)."""
    these, those = ((points @ [1, 1j]).astype(np.complex64) for points in (these, those))
    return np.asarray(np.abs(these[:, None] - those))


def _agreeing(matches: Matches, transform: Transform, step: float) -> np.ndarray:
    """Which matches ask for about the same correction as their neighbours (the normalised median test)."""
    if len(matches) < FEWEST_MATCHES:
        return np.zeros(len(matches), bool)
    shifts = (transform.to_reference(matches.moving) - matches.reference) / step
    odd, spread = against_neighbours(matches.reference, shifts, NEIGHBOURS)
    return np.asarray(odd < np.minimum(1 + 2 * spread, 3))


def against_neighbours(points: np.ndarray, shifts: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """How far each of (N, 2) shifts is from the median of its `count` neighbours', and how far theirs usually are."""
    apart = distances(points, points)
    np.fill_diagonal(apart, np.inf)
    around = shifts[np.argpartition(apart, count, axis=1)[:, :count]]
    median = np.median(around, axis=1)
    spread = np.median(np.linalg.norm(around - median[:, None], axis=2), axis=1)
    return np.linalg.norm(shifts - median, axis=1), spread
