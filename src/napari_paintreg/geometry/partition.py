"""A picture cut by straight lines into convex cells, each of which belongs to a numbered piece."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

TOUCH = 1e-3  # px: points closer than this to a line lie on it


def cross(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Positive where `second` points clockwise of `first`, as seen on the screen."""
    return np.asarray(first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0])


def unit(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12))


def corners(box: np.ndarray) -> np.ndarray:
    """Of a box given by its top left and bottom right, clockwise."""
    (left, top), (right, bottom) = box
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]], float)


def distances_to(segments: np.ndarray, points: np.ndarray) -> np.ndarray:
    """From (N, 2) points to (M, 2, 2) segments, as (N, M)."""
    along, offsets = segments[:, 1] - segments[:, 0], points[:, None] - segments[:, 0]
    share = ((offsets * along).sum(axis=2) / np.maximum((along**2).sum(axis=1), 1e-12)).clip(0, 1)
    return np.asarray(np.linalg.norm(offsets - share[..., None] * along, axis=2))


def clipped(segment: np.ndarray, cell: np.ndarray) -> np.ndarray | None:
    """The part of a (2, 2) segment that lies within a convex, clockwise cell."""
    edges = unit(np.roll(cell, -1, axis=0) - cell)
    start, end = (cross(edges, point - cell) for point in segment)
    if ((start < 0) & (end < 0)).any():
        return None
    meets = start / np.where(start == end, 1, start - end)
    low, high = meets[start < 0].max(initial=0), meets[end < 0].min(initial=1)
    return segment[0] + np.array([[low], [high]]) * (segment[1] - segment[0]) if low < high else None


def cut(cell: np.ndarray, segment: np.ndarray) -> list[np.ndarray]:
    """The two parts into which the line through a segment cuts a cell; the cell alone if the segment misses it."""
    sides = cross(unit(segment[1] - segment[0]), cell - segment[0])
    sides[np.abs(sides) < TOUCH] = 0
    if sides.min() >= 0 or sides.max() <= 0 or clipped(segment, cell) is None:
        return [cell]
    halves: tuple[list[np.ndarray], list[np.ndarray]] = [], []
    for point, following, side, next_side in zip(
        cell, np.roll(cell, -1, 0), sides, np.roll(sides, -1), strict=True
    ):
        for half, belongs in zip(halves, (side >= 0, side <= 0), strict=True):
            if belongs:
                half.append(point)
            if side * next_side < 0:
                half.append(point + (following - point) * side / (side - next_side))
    return [np.array(half) for half in halves]


@dataclass(frozen=True, eq=False)
class Borders:
    """The (N, 2, 2) `segments` along which two cells touch, and the (N, 2) numbers of those `cells`."""

    segments: np.ndarray
    cells: np.ndarray


@dataclass(frozen=True, eq=False)
class Partition:
    """Convex, clockwise `cells` that fill a box, and the piece of each in `labels`. The outer cells run on for ever."""

    cells: tuple[np.ndarray, ...]
    labels: np.ndarray

    @classmethod
    def of(cls, box: np.ndarray, segments: Sequence[np.ndarray] = ()) -> "Partition":
        """A box, all of piece 0, cut by each segment in turn."""
        return cls((corners(box),), np.zeros(1, int)).cut_by(segments)

    def cut_by(self, segments: Sequence[np.ndarray]) -> "Partition":
        labelled = list(zip(self.cells, self.labels, strict=True))
        for segment in segments:
            low, high = segment.min(axis=0), segment.max(axis=0)
            labelled = [
                (half, label)
                for cell, label in labelled
                for half in (
                    cut(cell, segment)
                    if (cell.min(0) <= high).all() and (cell.max(0) >= low).all()
                    else [cell]
                )
            ]
        return Partition(tuple(cell for cell, _ in labelled), np.array([label for _, label in labelled]))

    @cached_property
    def _edges(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The starts and ends of all cells' edges, and their cells."""
        ends = np.concatenate([np.roll(cell, -1, axis=0) for cell in self.cells])
        return np.concatenate(self.cells), ends, np.repeat(range(len(self.cells)), [*map(len, self.cells)])

    def cell_at(self, points: np.ndarray) -> np.ndarray:
        """The number of the cell in which each of (..., 2) points lies."""
        starts, ends, owners = self._edges
        found = np.zeros(points.shape[:-1], int)
        if not found.size:
            return found
        low, high = starts.min(axis=0), starts.max(axis=0)
        x, y = (np.nan_to_num(points[..., axis]).clip(low[axis], high[axis]) for axis in (0, 1))
        along = unit(ends - starts)
        # Cells that lie beside all the points, and edges that lie beyond them all, need no closer look.
        depths = cross(along, corners(np.array([[x.min(), y.min()], [x.max(), y.max()]]))[:, None] - starts)
        for cell in np.setdiff1d(owners, owners[depths.max(axis=0) < -TOUCH]):
            within = np.ones(found.shape, bool)
            for edge in np.flatnonzero((owners == cell) & (depths.min(axis=0) < -TOUCH)):
                within &= along[edge, 0] * y - along[edge, 1] * x >= cross(along[edge], starts[edge]) - TOUCH
            found[within] = cell
        return found

    def at(self, points: np.ndarray) -> np.ndarray:
        """The piece to which each of (..., 2) points belongs."""
        return np.asarray(self.labels[self.cell_at(points)])

    @cached_property
    def borders(self) -> Borders:
        starts, ends, owners = self._edges
        along, lengths = unit(ends - starts), np.linalg.norm(ends - starts, axis=1)
        normals = along[:, ::-1] * [-1, 1]
        levels = (normals * starts).sum(axis=1)[:, None]
        in_line = (np.abs(normals @ starts.T - levels) < TOUCH) & (np.abs(normals @ ends.T - levels) < TOUCH)
        first, second = np.nonzero(in_line & (along @ along.T < 0) & (owners[:, None] < owners))
        low, high = (
            ((points[second] - starts[first]) * along[first]).sum(axis=1) for points in (ends, starts)
        )
        spans = np.column_stack([np.maximum(low, 0), np.minimum(high, lengths[first])])
        kept = spans[:, 1] - spans[:, 0] > TOUCH
        segments = starts[first, None] + spans[..., None] * along[first, None]
        return Borders(segments[kept], np.column_stack([owners[first], owners[second]])[kept])

    def seams(self, outline: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The (N, 2, 2) borders between pieces within a convex, clockwise outline, and the (N, 2) pieces of each."""
        pieces = self.labels[self.borders.cells]
        found = [
            (part, pair)
            for segment, pair in zip(self.borders.segments, pieces, strict=True)
            if pair[0] != pair[1] and (part := clipped(segment, outline)) is not None
        ]
        segments = np.reshape([part for part, _ in found], (-1, 2, 2))
        return segments, np.array([pair for _, pair in found], int).reshape(-1, 2)

    def scaled(self, matrix: np.ndarray) -> "Partition":
        """On another grid, given by a matrix that only scales and shifts."""
        return Partition(tuple(cell @ matrix[:2, :2].T + matrix[:2, 2] for cell in self.cells), self.labels)
