"""Sort matches into groups that each move together, and are parted from their neighbours by a jump.

First they are cut, rather too finely, into patches that each follow one affine map. Then patches are merged
wherever the displacement runs on across their border. Bending therefore stays one group, and a jump does not.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from napari_paintreg.registration.refine import distances

LINKED = 2.3  # spacings between matches that count as neighbours
SMALLEST_PATCH, BROAD = 4, 14  # matches
STRAIN = 0.03  # px per px: by how much neighbours may be expected to move differently, within one piece
PLAIN_STEP, SMALL_GROUP = 6.0, 90.0  # times the noise; and more by this over the size of the smaller group
HIGH, UNFOLLOWED = (
    3.0,
    0.5,
)  # times the least step: one that needs no more proof; and what a smooth fit must leave
DRIFT = 0.008  # px per px: how far bending may carry over a stretch without matches


@dataclass(frozen=True, eq=False)
class Affine:
    """A displacement that is `shift` at `centre`, and changes from there by the 2 x 2 `slope`."""

    centre: np.ndarray
    shift: np.ndarray
    slope: np.ndarray

    @classmethod
    def fitted(cls, points: np.ndarray, shifts: np.ndarray, noise: float) -> "Affine":
        """Where the points say little about the slope, it is small."""
        centre, shift = points.mean(axis=0), shifts.mean(axis=0)
        offsets = points - centre
        normal = offsets.T @ offsets + (noise / STRAIN) ** 2 * np.eye(2)
        return cls(centre, shift, np.linalg.solve(normal, offsets.T @ (shifts - shift)))

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return np.asarray(self.shift + (points - self.centre) @ self.slope)

    @property
    def stretch(self) -> float:
        """The slope, less its turning, in px per px."""
        return float(np.linalg.norm(self.slope + self.slope.T, 2) / 2)

    def misses(self, points: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        return np.asarray(np.linalg.norm(self(points) - shifts, axis=1))

    @property
    def matrix(self) -> np.ndarray:
        """From a point to its displaced place."""
        return np.vstack([np.column_stack([np.eye(2) + self.slope.T, self(np.zeros(2))]), [0, 0, 1]])


def patches(
    points: np.ndarray,
    shifts: np.ndarray,
    spacing: float,
    tolerance: float,
    smallest: int = SMALLEST_PATCH,
    known: Sequence[Affine] = (),
) -> tuple[np.ndarray, list[Affine]]:
    """For each of (N, 2) points its patch, or -1; and the map that each patch's `shifts` follow within `tolerance`.

    Maps that are `known` are tried first; no other is found that turns by more than a few degrees.
    """
    apart = distances(points, points)
    near = apart < LINKED * spacing
    rows, columns = np.nonzero(near)
    differences = np.linalg.norm(shifts[rows] - shifts[columns], axis=1)
    slack = tolerance + STRAIN * apart[rows, columns]
    support = np.bincount(rows, np.maximum(1 - differences / slack, 0), len(points))
    labels, maps, tried = np.full(len(points), -1), list[Affine](), np.zeros(len(points), bool)
    for affine in known:
        if (members := (labels < 0) & (affine.misses(points, shifts) < 2 * tolerance)).sum() >= smallest:
            labels[members] = len(maps)
            maps.append(affine)
    for seed in np.argsort(-support, kind="stable"):
        if labels[seed] >= 0 or tried[seed]:
            continue
        alike = np.linalg.norm(shifts - shifts[seed], axis=1) < tolerance + STRAIN * apart[seed]
        members = (labels < 0) & near[seed] & alike
        for _ in range(60):
            if members.sum() < smallest:
                break
            affine, before = Affine.fitted(points[members], shifts[members], tolerance / 3), members
            members = (labels < 0) & near[members].any(axis=0) & (affine.misses(points, shifts) < tolerance)
            if np.array_equal(members, before):
                break
        # A few matches on both sides of a jump fit a steep stretch, which would bridge it.
        if members.sum() >= smallest and (members.sum() >= BROAD or affine.stretch < STRAIN):
            labels[members] = len(maps)
            maps.append(affine)
        tried |= members
    if maps:  # a match on a border goes to the neighbour that it fits best
        misses = [
            np.where(near[labels == label].any(axis=0), affine.misses(points, shifts), np.inf)
            for label, affine in enumerate(maps)
        ]
        labels = np.where(np.min(misses, axis=0) < tolerance, np.argmin(misses, axis=0), -1)
    return labels, maps


def links(points: np.ndarray) -> np.ndarray:
    """(M, 2) indices of natural neighbours: pairs of points between which no third lies (Gabriel's graph)."""
    places = (points - points.min(axis=0)) * (1000 / max(np.ptp(points, axis=0).max(), 1e-9)) + 1
    mesh = cv2.Subdiv2D((0, 0, 1003, 1003))
    mesh.insert(places.tolist())
    edges = np.reshape(mesh.getEdgeList(), (-1, 2, 2))
    edges = edges[((edges > 0) & (edges < 1003)).all(axis=(1, 2))]
    radii = np.linalg.norm(edges[:, 0] - edges[:, 1], axis=1) / 2
    edges = edges[distances(edges.mean(axis=1), places).min(axis=1) > 0.9 * radii]
    order = np.argsort(keys := places.astype(np.float32) @ [1, 1j])
    return np.asarray(order[np.searchsorted(keys[order], edges @ [1, 1j]).clip(0, len(points) - 1)])


def merged(
    points: np.ndarray,
    shifts: np.ndarray,
    misses: np.ndarray,
    labels: np.ndarray,
    maps: list[Affine],
    spacing: float,
    jump: float,
    noise: float,
) -> np.ndarray:
    """The labels of patches, with one label for all that no step parts. The largest group is 0.

    A step must be `jump` px high, and stand out from the matches' `noise`: the more so, the smaller a group is.
    Unless it is very high, it must also show in the (N, 2) `misses` of a smooth fit.
    """
    used = np.flatnonzero(labels >= 0)
    groups = labels.copy()
    if len(np.unique(labels[used])) > 1:
        ends = used[links(points[used])]
        ends = ends[labels[ends[:, 0]] != labels[ends[:, 1]]]
        middles, lengths = points[ends].mean(axis=1), np.linalg.norm(np.ptp(points[ends], axis=1), axis=1)
        slopes = np.array([affine.slope for affine in maps])[labels[ends]]
        reached = shifts[ends] + np.einsum("nei,neij->nej", middles[:, None] - points[ends], slopes)
        steps = reached[:, 1] - reached[:, 0]
        drifts = DRIFT * np.maximum(lengths - spacing, 0)
        near = distances(middles, middles) < LINKED * spacing

        def height(pair: tuple[int, int]) -> float:
            """Of the step, on its higher stretches, over what it takes. Averaging along the border quiets the noise."""
            border = np.flatnonzero((np.sort(groups[ends], axis=1) == pair).all(axis=1))
            signs = np.where(groups[ends[border, :1]] == pair[0], 1, -1)
            fewest = min(np.count_nonzero(groups == label) for label in pair)
            least = (max(jump, noise * (PLAIN_STEP + SMALL_GROUP / fewest)) + drifts[border])[:, None]
            around = near[np.ix_(border, border)]
            whole, left = (
                float(
                    np.percentile(
                        np.linalg.norm(around @ (values[border] * signs / least), axis=1)
                        / around.sum(axis=1),
                        70,
                    )
                )
                for values in (steps, misses[ends[:, 1]] - misses[ends[:, 0]])
            )
            return whole if whole > HIGH else min(whole, left / UNFOLLOWED)

        heights: dict[tuple[int, int], float] = {}
        while pairs := {
            (one, other) for one, other in np.sort(groups[ends], axis=1).tolist() if one != other
        }:
            heights = {pair: heights[pair] if pair in heights else height(pair) for pair in sorted(pairs)}
            if heights[lowest := min(heights, key=heights.__getitem__)] >= 1:
                break
            groups[groups == lowest[1]] = lowest[0]
            heights = {pair: value for pair, value in heights.items() if not set(pair) & set(lowest)}
    return by_size(groups)


def by_size(labels: np.ndarray, smallest: int = 1) -> np.ndarray:
    """The same groups, numbered from the largest. Those with under `smallest` members become -1."""
    counts = np.bincount(labels[labels >= 0], minlength=1)
    ranks = np.where(counts >= smallest, np.argsort(np.argsort(-counts, kind="stable")), -1)
    return np.where(labels >= 0, ranks[labels], -1)
