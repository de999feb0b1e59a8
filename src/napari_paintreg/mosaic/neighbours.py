"""Guess which tiles are neighbours: SIFT features of all tiles meet in one index, so no pair is tried for nothing."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from napari_paintreg.descriptors.interface import unit
from napari_paintreg.descriptors.sift import sift_features
from napari_paintreg.networks.contrast import local_contrast
from napari_paintreg.progress import Progress, in_parallel
from napari_paintreg.registration.subject import Subject

CELLS = 10  # a side; each keeps its own strongest features, so that dim paint has some too
PER_CELL = (22, 12, 7, 3, 3)  # by rings from the outside in: overlaps lie at the rim
DIMENSIONS = 48  # principal components that are searched
NEAREST = 5  # a place is shown by four tiles at most: the fifth is a stranger, and gives the yardstick
DISTINCT = 0.55  # of the stranger's squared distance; a watermark or a camera's own marks never pass this
FEWEST = 3  # features that agree on a pose
MOST_PER_TILE = 10  # guesses; eight tiles surround one
SLACK = 0.008  # of a tile's side, between features that agree
TURN_SLACK_RAD, ZOOM_LIMIT = 0.3, 2.2
_MIRRORED = np.arange(128).reshape(4, 4, 8)[::-1][:, :, -np.arange(8)].ravel()  # the bins of a mirrored patch


@dataclass(frozen=True, eq=False)
class Guess:
    first: int
    second: int
    matrix: np.ndarray  # from the first tile to the second
    votes: int


def _features(tile: Subject, side: float) -> tuple[np.ndarray, np.ndarray]:
    """Rows of x, y and angle, in the tile's pixels; and their descriptors as bytes."""
    pixel = max(1.0, tile.side / side)
    grey, usable = tile.thumbnail(pixel)
    even = cv2.convertScaleAbs(local_contrast(grey / tile.grey_range).clip(-3, 3), alpha=42, beta=128)

    def evenly(found: Sequence[cv2.KeyPoint]) -> list[cv2.KeyPoint]:
        rings = np.minimum(np.arange(CELLS), np.arange(CELLS)[::-1])
        room = np.take(PER_CELL, np.minimum.outer(rings, rings)).tolist()
        kept, across, down = [], CELLS / even.shape[1], CELLS / even.shape[0]
        for point in sorted(found, key=lambda point: -point.response):
            row, column = room[int(point.pt[1] * down)], int(point.pt[0] * across)
            if row[column]:
                row[column] -= 1
                kept.append(point)
        return kept

    places, vectors = sift_features(
        even, evenly, (usable > 0.99).view(np.uint8), contrastThreshold=0.02, enable_precise_upscale=True
    )
    places[:, :2] = (places[:, :2] + 0.5) * pixel - 0.5
    return places, vectors.astype(np.uint8)


class FeatureIndex:
    """The features of the `wanted` tiles, taken on thumbnails of `side` px."""

    def __init__(
        self, tiles: Sequence[Subject], wanted: Sequence[int], side: float, progress: Progress
    ) -> None:
        found = list(
            in_parallel(lambda number: _features(tiles[number], side), wanted, progress, "Reading the tiles")
        )
        self._tiles, self._found = tiles, dict(zip(wanted, found, strict=True))
        self._owners = np.repeat(wanted, [len(places) for places, _ in found])
        if len(self._owners) > DIMENSIONS:
            self._places = np.concatenate([places for places, _ in found])
            sample = np.concatenate([vectors[:: len(found) // 8 + 1] for _, vectors in found])
            sample = unit(np.sqrt(np.r_[sample, sample[:, _MIRRORED]], dtype=np.float32))
            self._axes = np.linalg.eigh(np.cov(sample.T))[1][:, -DIMENSIONS:].astype(np.float32)
            self._vectors = np.concatenate([self._reduced(vectors) for _, vectors in found])
            cv2.setRNGSeed(0)
            self._index = cv2.flann_Index(self._vectors, {"algorithm": 1, "trees": 4})

    def _reduced(self, vectors: np.ndarray) -> np.ndarray:
        return unit(np.sqrt(vectors, dtype=np.float32)) @ self._axes

    def guesses(self, asked: Sequence[int], mirrored: bool, progress: Progress) -> list[Guess]:
        """The likely neighbours of some tiles: one guess for each pair."""
        asked = [number for number in asked if len(self._found[number][0]) and len(self._owners) > DIMENSIONS]
        searches = in_parallel(
            lambda number: self._look_up(number, mirrored), asked, progress, "Finding neighbours"
        )
        guesses = sorted((guess for guesses in searches for guess in guesses), key=lambda guess: guess.votes)
        return list({frozenset((guess.first, guess.second)): guess for guess in guesses}.values())

    def _look_up(self, number: int, mirrored: bool) -> list[Guess]:
        (own, vectors), owners, guesses = self._found[number], self._owners, []
        asked = self._reduced(vectors[:, _MIRRORED] if mirrored else vectors)
        # Unless it is mirrored, each feature first finds itself.
        hits, distances = self._index.knnSearch(asked, NEAREST - mirrored, params={"checks": 48})
        mine, rank = np.nonzero((distances < DISTINCT * distances[:, -1:]) & (owners[hits] != number))
        theirs = hits[mine, rank]
        others, counts = np.unique(owners[theirs], return_counts=True)
        for other in others[counts >= FEWEST].tolist():
            chosen, slack = owners[theirs] == other, SLACK * self._tiles[other].side
            if pose := _pose(own[mine[chosen]], self._places[theirs[chosen]], mirrored, slack):
                guesses.append(Guess(number, other, *pose))
        return sorted(guesses, key=lambda guess: -guess.votes)[:MOST_PER_TILE]


def _pose(here: np.ndarray, there: np.ndarray, mirrored: bool, slack: float) -> tuple[np.ndarray, int] | None:
    """The similarity that most features agree on, in place and in angle, and at how many places they do."""
    flip = np.diag([-1.0 if mirrored else 1.0, 1, 1])
    sources, angles = here[:, :2] @ flip[:2, :2], np.pi - here[:, 2] if mirrored else here[:, 2]
    matrix, agree = cv2.estimateAffinePartial2D(
        sources, there[:, :2].copy(), ransacReprojThreshold=slack, maxIters=300
    )
    if matrix is None or not 1 / ZOOM_LIMIT < abs(turn := complex(*matrix[:, 0])) < ZOOM_LIMIT:
        return None
    agree = (agree.ravel() > 0) & (
        np.abs(np.angle(np.exp(1j * (there[:, 2] - angles)) / turn)) < TURN_SLACK_RAD
    )
    votes = len(np.unique(sources[agree] // slack, axis=0))
    return (np.vstack([matrix, [0, 0, 1]]) @ flip, votes) if votes >= FEWEST else None
