"""What the user has placed and drawn for an alignment, and what seams and local landmarks do to its transform."""

from dataclasses import dataclass, field, replace

import numpy as np

from napari_paintreg.errors import LandmarkError, UsageError
from napari_paintreg.geometry.field import Field
from napari_paintreg.geometry.fitting import Shapes
from napari_paintreg.geometry.partition import Partition, cross, distances_to, unit
from napari_paintreg.geometry.transform import Pieces, Transform, inside, outline, project
from napari_paintreg.registration.landmarks import Landmarks
from napari_paintreg.registration.refine import distances
from napari_paintreg.registration.subject import Polygons

NEAR_SEAM = 0.05  # of the reference's longer side: how far from a seam a click may be
CLOSED = 0.1  # of a drawn line's length: if its ends are closer, it is a loop
TOUCHED = 0.15  # of a drawn line must lie on a piece to cut it
SLIP = 2.0  # px of the coarser image by which a click may miss; the matches there know better
APART = 0.15  # of the reference's longer side: landmarks that are closer say nothing of a turn
CELLS = 32  # along a piece's field, to hold a local correction


@dataclass(frozen=True, eq=False)
class HandWork:
    """What the user placed and drew for an alignment; it is saved with it. Places are on the reference.

    `rejected` are matches, `seams` drawn lines, `joins` points on seams that were found but are none, and
    `corrections` landmarks that act only on their own region.
    """

    landmarks: Landmarks | None = None
    exclude_reference: Polygons = ()
    exclude_moving: Polygons = ()
    rejected: np.ndarray = field(default_factory=lambda: np.zeros((0, 2)))
    seams: Polygons = ()
    joins: np.ndarray = field(default_factory=lambda: np.zeros((0, 2)))
    corrections: Landmarks | None = None

    def __post_init__(self) -> None:
        object.__setattr__(
            self, "seams", tuple(np.asarray(line, float).reshape(-1, 2) for line in self.seams)
        )
        object.__setattr__(self, "joins", np.asarray(self.joins, float).reshape(-1, 2))
        if not all(np.isfinite(line).all() and len(np.unique(line, axis=0)) > 1 for line in self.seams):
            raise UsageError("A seam needs at least two different points.")

    def __bool__(self) -> bool:
        drawn = self.exclude_reference, self.exclude_moving, self.rejected, self.seams, self.joins
        return bool(
            self.landmarks
            or self.corrections
            or any(np.size(one) if isinstance(one, np.ndarray) else one for one in drawn)
        )


def with_seam(hand: HandWork, line: np.ndarray) -> HandWork:
    return replace(hand, seams=(*hand.seams, line))


def without_seam(hand: HandWork, point: np.ndarray) -> HandWork:
    """The hand work that does without the seam at a point: less the line that was drawn there, or with a join."""
    for number, line in enumerate(hand.seams):
        if distances_to(_segments(line, 1e6), point[None]).min() < 1:
            return replace(hand, seams=[other for index, other in enumerate(hand.seams) if index != number])
    return replace(hand, joins=np.r_[hand.joins, [point]])


def _segments(line: np.ndarray, far: float) -> np.ndarray:
    """(N, 2, 2) along a drawn line: closed if it is a loop, else running on by `far` at both ends."""
    line = line[np.r_[True, np.diff(line, axis=0).any(axis=1)]]
    segments = np.stack([line[:-1], line[1:]], axis=1)
    if np.linalg.norm(line[0] - line[-1]) < CLOSED * np.linalg.norm(np.diff(line, axis=0), axis=1).sum():
        return np.r_[segments, [[line[-1], line[0]]]] if (line[0] != line[-1]).any() else segments
    segments[0, 0] += far * unit(line[0] - line[1])
    segments[-1, 1] += far * unit(line[-1] - line[-2])
    return segments


def seam_near(transform: Transform, point: np.ndarray, shape: tuple[int, int]) -> np.ndarray | None:
    """The two pieces whose seam passes close to a point of the reference."""
    if transform.pieces is None:
        return None
    segments, pairs = transform.pieces.on_reference.seams(outline(shape))
    apart = distances_to(segments, point[None])[0]
    return pairs[apart.argmin()] if len(apart) and apart.min() < NEAR_SEAM * max(shape) else None


def joined(transform: Transform, point: np.ndarray, shape: tuple[int, int]) -> Transform:
    """Without the seam near a point, if there is one: the smaller piece follows the larger."""
    if (pair := seam_near(transform, point, shape)) is None or (pieces := transform.pieces) is None:
        return transform
    kept, gone = sorted(pair)

    def renumbered(cells: Partition) -> Partition:
        return Partition(
            cells.cells, np.where(cells.labels == gone, kept, cells.labels - (cells.labels > gone))
        )

    transforms = pieces.transforms[:gone] + pieces.transforms[gone + 1 :]
    return Transform.of(Pieces(transforms, renumbered(pieces.on_moving), renumbered(pieces.on_reference)))


def split(transform: Transform, line: np.ndarray, shapes: Shapes) -> Transform:
    """With each piece that a drawn line runs through cut in two. Unless it is a loop, the line runs on at its ends."""
    whole = (Partition.of(outline(shape)[::2] + [[-1], [1]]) for shape in shapes[::-1])
    pieces = transform.pieces or Pieces((transform,), *whole)
    lengths = np.r_[0, np.linalg.norm(np.diff(line, axis=0), axis=1).cumsum()]
    samples = np.column_stack([np.interp(np.linspace(0, lengths[-1], 100), lengths, axis) for axis in line.T])
    for label in np.flatnonzero(
        np.bincount(pieces.on_reference.at(samples)) >= TOUCHED * len(samples)
    ).tolist():
        own, new = pieces.transforms[label], len(pieces.transforms)
        mirrored = np.linalg.det(own.jacobian(line[0])) < 0
        on_reference = _cut(pieces.on_reference, line, label, new)
        on_moving = _cut(pieces.on_moving, own.to_moving(line)[:: -1 if mirrored else 1], label, new)
        if all({label, new} <= set(cells.labels) for cells in (on_reference, on_moving)):
            pieces = Pieces((*pieces.transforms, own), on_moving, on_reference)
    return Transform.of(pieces)


def _cut(cells: Partition, line: np.ndarray, label: int, new: int) -> Partition:
    """The cells of one piece that lie clockwise of a line get a new label."""
    segments = _segments(line, 2 * np.ptp(np.concatenate(cells.cells), axis=0).max())
    cells = cells.cut_by(list(segments))
    middles = np.array([cell.mean(axis=0) for cell in cells.cells])
    sides = cross(unit(segments[:, 1] - segments[:, 0]), middles[:, None] - segments[:, 0])
    # Beyond a corner two segments are equally near, and the one that faces the point tells its side.
    nearest = (distances_to(segments, middles) - 1e-6 * np.abs(sides)).argmin(axis=1)
    right = sides[np.arange(len(middles)), nearest] > 0
    return Partition(cells.cells, np.where(right & (cells.labels == label), new, cells.labels))


def corrected(
    transform: Transform, marks: Landmarks | None, matched: np.ndarray, shapes: Shapes
) -> Transform:
    """Bring each piece to the landmarks on it that it misses, and leave the rest as it is.

    A piece without any of the `matched` points of the reference moves as a whole. Another only bends around them.
    """
    if not marks:
        return transform
    for points, shape, name in zip(
        (marks.reference, marks.moving), shapes, ("reference", "other image"), strict=True
    ):
        if not (within := inside(points, shape, -1)).all():
            raise LandmarkError(f"Landmark {marks.numbers[within.argmin()]} lies outside the {name}.")
    parts, pieces = list(transform.parts), transform.pieces
    labels, held = (
        pieces.on_reference.at(points) if pieces else np.zeros(len(points), int)
        for points in (marks.reference, matched)
    )
    for label in np.unique(labels):
        one, here, there = parts[label], marks.reference[labels == label], marks.moving[labels == label]
        if not (held == label).any():
            one = _moved(one, here, there, shapes[0])
        parts[label] = _bent(one, here, there, matched[held == label], shapes[0])
    return Transform.of(replace(pieces, transforms=tuple(parts))) if pieces else parts[0]


def _moved(transform: Transform, here: np.ndarray, there: np.ndarray, shape: tuple[int, int]) -> Transform:
    """Shifted to the landmarks; turned and scaled too, if they lie far enough apart to tell."""
    now, wanted = transform.to_moving(here) @ [1, 1j], there @ [1, 1j]
    turn = 1 + 0j
    if np.ptp(here, axis=0).max() > APART * max(shape):
        offsets = now - now.mean()
        turn = np.vdot(offsets, wanted - wanted.mean()) / np.vdot(offsets, offsets)
    if not 0.5 < abs(turn) < 2:
        raise LandmarkError(
            "These landmarks contradict each other. Make sure that each marks the same spot on both."
        )
    shift = wanted.mean() - turn * now.mean()
    change = np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag], [0, 0, 1]])
    return Transform(change @ transform.matrix, transform.field)


def _bent(
    transform: Transform, here: np.ndarray, there: np.ndarray, matched: np.ndarray, shape: tuple[int, int]
) -> Transform:
    """Add a bump that takes `here` to `there`. It reaches to the nearest match, and far enough not to fold."""
    old = transform.field or (lambda points: np.zeros_like(points))
    misses = project(np.linalg.inv(transform.matrix), there) - here - old(here)
    slip = SLIP * max(1, 1 / transform.scale(here[0]))
    if (largest := np.linalg.norm(misses, axis=1).max()) < slip:
        return transform
    spacing = max(shape) / CELLS
    radius = max(
        4 * spacing, 5 * largest, min(float(distances(here, matched).min(initial=np.inf)), max(shape) / 3)
    )

    def bumps(points: np.ndarray) -> np.ndarray:
        apart = np.minimum(distances(points, here).astype(float) / radius, 1)
        return np.asarray((1 - apart) ** 4 * (4 * apart + 1))  # Wendland's function, which ends at its radius

    heights = np.linalg.solve(bumps(here) + 1e-3 * np.eye(len(here)), misses)
    bent = Field.through(
        lambda points: old(points) + bumps(points) @ heights, outline(shape)[::2], spacing, transform.field
    )
    if bent.steepness >= 0.95 or np.linalg.norm(bumps(here) @ heights - misses, axis=1).max() > slip:
        raise LandmarkError("These landmarks contradict each other. Delete one, or draw a seam between them.")
    return Transform(transform.matrix, bent)
