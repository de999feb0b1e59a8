"""The transform between a reference and a moving image: a smooth field, then a homography."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from napari_paintreg.errors import Choice
from napari_paintreg.geometry.field import Field

INVERSE_TOLERANCE = 1e-5  # px
INVERSE_ROUNDS = 100  # each round shrinks the error by the field's slope, usually a hundredfold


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
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * (np.array([shape[1], shape[0]]) - 1.0)
    steps = np.arange(per_side)[:, None] / per_side
    return np.asarray(corners[:, None] + steps * (np.roll(corners, -1, 0) - corners)[:, None]).reshape(-1, 2)


def inside(points: np.ndarray, shape: tuple[int, ...], margin: float = 0) -> np.ndarray:
    """Which points lie on the image, at least `margin` px from its edge."""
    far = np.array([shape[1], shape[0]]) - 0.5 - margin
    return np.asarray(((points >= margin - 0.5) & (points <= far)).all(axis=-1))


@dataclass(frozen=True, eq=False)
class Transform:
    """`moving = matrix @ (reference + field(reference))`; the last coordinate is positive on the painting."""

    matrix: np.ndarray
    field: Field | None = None

    def to_moving(self, points: ArrayLike) -> np.ndarray:
        """Carry (N, 2) points of the reference to the moving image."""
        points = np.asarray(points, float).reshape(-1, 2)
        return project(self.matrix, points + self.field(points) if self.field else points)

    def to_reference(self, points: ArrayLike) -> np.ndarray:
        """Carry (N, 2) points of the moving image to the reference."""
        target = found = project(np.linalg.inv(self.matrix), np.asarray(points, float).reshape(-1, 2))
        if self.field and len(target):
            for _ in range(INVERSE_ROUNDS):
                previous, found = found, target - self.field(found)
                if np.abs(found - previous).max() < INVERSE_TOLERANCE:
                    break
        return found

    def regridded(self, grid: np.ndarray, after: np.ndarray | None = None) -> "Transform":
        """From another grid on the reference, given by a `scaling`; and on through the matrix `after`."""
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

    def overlap(self, reference_shape: tuple[int, ...], moving_shape: tuple[int, ...]) -> np.ndarray:
        """The top left and bottom right (2, 2) of the box on the reference that the moving image reaches."""
        footprint = self.to_reference(outline(moving_shape, 16))
        return np.clip([footprint.min(axis=0), footprint.max(axis=0)], 0, outline(reference_shape)[2])
