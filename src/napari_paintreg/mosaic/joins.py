"""Measure a join: match blocks all over the overlap of two tiles."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from napari_paintreg.geometry.transform import Transform, project
from napari_paintreg.registration.blocks import SHARP, SOFT, Matches, Pair
from napari_paintreg.registration.refine import FAINTEST, against_neighbours
from napari_paintreg.registration.subject import Subject

ROUGH_SIDE = 560  # px of a tile when a join is first checked
ROUGH_BLOCKS, FINE_BLOCKS = 40, 70  # at most, along one join
THINNEST_PX = 20  # of an overlap, at the level on which it is measured
FEWEST_VOTES, LEAST_SHARE = 5, 0.3  # of the blocks must agree; by chance about 2 % do
DISTORTION = 0.006  # of a tile's side: how far a lens may put a true match from the others' similarity


@dataclass(frozen=True, eq=False)
class Join:
    """`matches.reference` lie on the first tile, and `matches.moving` on the second; `matrix` leads there."""

    first: int
    second: int
    matrix: np.ndarray
    matches: Matches
    step: float  # px of the tiles in which it was measured
    share: float  # of its blocks that agreed; 0 if it rests on landmarks, or on the overlap as a whole
    by_hand: bool = False

    @property
    def pair(self) -> frozenset[int]:
        return frozenset((self.first, self.second))


def measure_join(
    tiles: Sequence[Subject],
    first: int,
    second: int,
    matrix: np.ndarray,
    *,
    fine: bool,
    least: float = LEAST_SHARE,
) -> Join | None:
    """None if the tiles do not show the same thing where `matrix` says. A rough look bears a rough matrix."""
    pair, transform = Pair(tiles[first], tiles[second]), Transform(matrix / abs(matrix[2, 2]))
    extent = np.ptp(pair.box(transform), axis=0)
    step = 1.0 if fine else max(1.0, min(tiles[first].side / ROUGH_SIDE, extent.min() / 40))
    if extent.min() < THINNEST_PX * step:
        return None
    size = int(np.clip(extent.min() / 2 // 16 * 16, 32, 64)) if fine else 32
    spacing = max(0.6 * size * step, math.sqrt(extent.prod() / (FINE_BLOCKS if fine else ROUGH_BLOCKS)))
    centres = pair.grid(transform, size * step, spacing)
    matches = pair.match(transform, centres, size, step, SHARP if fine else SOFT)
    if len(matches := matches[matches.clarity > FAINTEST]) < FEWEST_VOTES:
        return None
    slack = max(1.5 * step, DISTORTION * tiles[first].side)
    there = transform.to_reference(matches.moving)
    correction, agree = cv2.estimateAffinePartial2D(
        matches.reference, there, ransacReprojThreshold=slack, maxIters=200
    )
    if correction is None:
        return None
    corrected = transform.matrix @ np.vstack([correction, [0, 0, 1]])
    matches = matches[agree.ravel() > 0]
    matches = matches[_like_neighbours(matches, corrected, step)] if len(matches) >= FEWEST_VOTES else matches
    if len(matches) < max(FEWEST_VOTES, least * len(centres)):
        return None
    return Join(first, second, corrected, matches, step, len(matches) / len(centres))


def assume_join(tiles: Sequence[Subject], first: int, second: int, matrix: np.ndarray) -> Join:
    """A join that holds the tiles where `matrix` says, though no single block confirms it."""
    (left, top), (right, bottom) = Pair(tiles[first], tiles[second]).box(Transform(matrix))
    corners = np.array([[left, top], [right, top], [right, bottom], [left, bottom]])
    return Join(first, second, matrix, Matches(corners, project(matrix, corners), np.full(4, 3.0)), 1, 0)


def _like_neighbours(matches: Matches, matrix: np.ndarray, step: float) -> np.ndarray:
    misses = project(matrix, matches.reference) - matches.moving
    odd, _ = against_neighbours(matches.reference, misses, FEWEST_VOTES - 1)
    return odd < max(0.7 * step, 4 * np.median(odd))
