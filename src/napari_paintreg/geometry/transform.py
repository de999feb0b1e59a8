"""The transform between a reference and a moving image: a smooth field, then a homography, whole or in pieces."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from napari_paintreg.errors import Choice
from napari_paintreg.geometry.field import Field
from napari_paintreg.geometry.partition import Partition, corners

INVERSE_TOLERANCE = 1e-5  # px
INVERSE_ROUNDS = 200  # each round shrinks the error by the field's slope, usually a hundredfold


class Model(Choice):
    SIMILARITY = "similarity"
    AFFINE = "affine"
    HOMOGRAPHY = "homography"
    FLEXIBLE = "flexible"


def project(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Apply a homography to (N, 2) points. Those beyond its horizon go far outside any image."""
    mapped = points @ matrix[:, :2].T + matrix[:, 2]
    return np.asarray(mapped[:, :2] / np.maximum(mapped[:, 2:], 1e-9))


def scaling(factor: float, origin: ArrayLike = (0, 0)) -> np.ndarray:
    """From a grid of pixels `factor` times as large, whose corner is that of pixel `origin`, to the image."""
    x, y = np.asarray(origin, float) + (factor - 1) / 2
    return np.array([[factor, 0, x], [0, factor, y], [0, 0, 1]])


def outline(shape: tuple[int, ...], per_side: int = 1) -> np.ndarray:
    """Points around the centres of an image's outermost pixels, clockwise from the top left."""
    ends = corners(np.array([[0, 0], [shape[1] - 1, shape[0] - 1]]))
    steps = np.arange(per_side)[:, None] / per_side
    return np.asarray(ends[:, None] + steps * (np.roll(ends, -1, 0) - ends)[:, None]).reshape(-1, 2)


def inside(points: np.ndarray, shape: tuple[int, ...], margin: float = 0) -> np.ndarray:
    """Which points lie on the image, at least `margin` px from its edge."""
    far = np.array([shape[1], shape[0]]) - 0.5 - margin
    return np.asarray(((points >= margin - 0.5) & (points <= far)).all(axis=-1))


@dataclass(frozen=True, eq=False)
class Jump:
    """Where two `pieces` meet: (N, 2, 2) `segments` on the reference, a point on them, and the mean jump in px."""

    pieces: tuple[int, int]
    segments: np.ndarray
    middle: np.ndarray
    px: float


@dataclass(frozen=True, eq=False)
class Pieces:
    """Parts of the moving image that lie differently, each with a transform of its own; the largest comes first.

    Where two of them land on the same place, `on_reference` says which is shown. Where none does, there is a gap.
    """

    transforms: tuple["Transform", ...]
    on_moving: Partition
    on_reference: Partition

    def carry(self, points: np.ndarray, labels: np.ndarray, *, back: bool = False) -> np.ndarray:
        """Each of (N, 2) points through the piece that its label names: to the moving image, or `back`."""
        places = np.empty_like(points, float)
        for label in np.unique(labels):
            one, chosen = self.transforms[label], labels == label
            places[chosen] = one.to_reference(points[chosen]) if back else one.to_moving(points[chosen])
        return places

    def seams(self, box: np.ndarray) -> list[Jump]:
        """Those within a box on the reference, the largest jump first."""
        segments, pairs = self.on_reference.seams(corners(box))
        found = []
        for one, other in np.unique(pairs := np.sort(pairs, axis=1), axis=0).tolist():
            own = segments[(pairs == (one, other)).all(axis=1)]
            points, lengths = own.reshape(-1, 2), np.linalg.norm(own[:, 1] - own[:, 0], axis=1) + 1e-9
            landed = self.transforms[other].to_reference(self.transforms[one].to_moving(points))
            jump = np.average(
                np.linalg.norm(landed - points, axis=1).reshape(-1, 2).mean(axis=1), weights=lengths
            )
            found.append(Jump((one, other), own, own[lengths.argmax()].mean(axis=0), float(jump)))
        return sorted(found, key=lambda seam: -seam.px)

    def locate(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For (N, 2) points of the reference, their places on the moving image and their pieces: -1 in a gap."""
        labels = self.on_reference.at(points)
        places = self.carry(points, labels)
        labels[self.on_moving.at(places) != labels] = -1
        for label, one in enumerate(self.transforms):
            if len(open_ := np.flatnonzero(labels < 0)):
                own = self.on_moving.at(there := one.to_moving(points[open_])) == label
                places[open_[own]], labels[open_[own]] = there[own], label
        return places, labels


@dataclass(frozen=True, eq=False)
class Transform:
    """`moving = matrix @ (reference + field(reference))`; the last coordinate is positive on the painting.

    If there are `pieces`, each point follows its own, and `matrix` and `field` are only those of the largest.
    """

    matrix: np.ndarray
    field: Field | None = None
    pieces: Pieces | None = None

    @classmethod
    def of(cls, pieces: Pieces) -> "Transform":
        first = pieces.transforms[0]
        return cls(first.matrix, first.field, pieces if len(pieces.transforms) > 1 else None)

    @property
    def parts(self) -> tuple["Transform", ...]:
        """The transform of each piece."""
        return self.pieces.transforms if self.pieces else (self,)

    def piece_at(self, points: np.ndarray) -> np.ndarray:
        """The piece that is shown at each of (..., 2) points of the reference; -1 in a gap between pieces."""
        if self.pieces is None:
            return np.zeros(points.shape[:-1], int)
        return self.pieces.locate(points.reshape(-1, 2))[1].reshape(points.shape[:-1])

    def to_moving(self, points: ArrayLike) -> np.ndarray:
        """Carry (N, 2) points of the reference to the moving image."""
        points = np.asarray(points, float).reshape(-1, 2)
        if self.pieces:
            return self.pieces.locate(points)[0]
        return project(self.matrix, points + self.field(points) if self.field else points)

    def to_reference(self, points: ArrayLike) -> np.ndarray:
        """Carry (N, 2) points of the moving image to the reference."""
        points = np.asarray(points, float).reshape(-1, 2)
        if self.pieces:
            return self.pieces.carry(points, self.pieces.on_moving.at(points), back=True)
        target = found = project(np.linalg.inv(self.matrix), points)
        if self.field and len(target):
            for _ in range(INVERSE_ROUNDS):
                previous, found = found, target - self.field(found)
                if np.abs(found - previous).max() < INVERSE_TOLERANCE:
                    break
        return found

    def regridded(self, grid: np.ndarray, after: np.ndarray | None = None) -> "Transform":
        """From another grid on the reference, given by a `scaling`; and on through the matrix `after`."""
        if pieces := self.pieces:
            transforms = tuple(one.regridded(grid, after) for one in pieces.transforms)
            on_moving = pieces.on_moving if after is None else pieces.on_moving.scaled(after)
            return Transform.of(
                Pieces(transforms, on_moving, pieces.on_reference.scaled(np.linalg.inv(grid)))
            )
        factor, field = grid[0, 0], self.field
        if field:
            x, y = (field.origin - grid[:2, 2]) / factor
            field = Field((x, y), field.spacing / factor, field.coefficients / factor)
        return Transform((self.matrix if after is None else after @ self.matrix) @ grid, field)

    def jacobian(self, point: ArrayLike) -> np.ndarray:
        """The 2 x 2 matrix that takes small steps at a point of the reference to the moving image."""
        here, right, below = project(self.matrix, np.asarray(point) + np.array([[0, 0], [1, 0], [0, 1]]))
        return np.column_stack([right - here, below - here])

    def scale(self, point: ArrayLike) -> float:
        """Moving px per reference px, at a point of the reference."""
        return float(np.sqrt(abs(np.linalg.det(self.jacobian(point)))))

    def covers(self, reference_shape: tuple[int, ...], moving_shape: tuple[int, ...]) -> bool:
        """Whether the moving image is sure to have a pixel for every one of the reference."""
        return not self.pieces and bool(
            inside(self.to_moving(outline(reference_shape, 256)), moving_shape).all()
        )

    def overlap(self, reference_shape: tuple[int, ...], moving_shape: tuple[int, ...]) -> np.ndarray:
        """The top left and bottom right (2, 2) of the box on the reference that the moving image reaches."""
        footprint = self.to_reference(outline(moving_shape, 16))
        return np.clip([footprint.min(axis=0), footprint.max(axis=0)], 0, outline(reference_shape)[2])


@dataclass(frozen=True, eq=False)
class Reversed(Transform):
    """A transform taken the other way, to resample a reference onto a moving image's grid."""

    forward: Transform | None = None

    @classmethod
    def from_(cls, forward: Transform) -> "Reversed":
        return cls(np.linalg.inv(forward.matrix), forward=forward)

    def to_moving(self, points: ArrayLike) -> np.ndarray:
        assert self.forward is not None
        return self.forward.to_reference(points)

    def to_reference(self, points: ArrayLike) -> np.ndarray:
        assert self.forward is not None
        return self.forward.to_moving(points)


class Placed(Protocol):
    """An alignment, as the packages that lie below `registration` know it."""

    @property
    def transform(self) -> Transform | None: ...
