"""A smooth displacement field: a cubic B-spline on a square grid."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Field:
    """Displacements in px. Beyond its grid the field keeps the value at the border.

    `coefficients` has shape (cells down + 3, cells across + 3, 2); the first cell starts at `origin` (x, y).
    """

    origin: tuple[float, float]
    spacing: float
    coefficients: np.ndarray

    def basis(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For N points, the flat indices (N, 16) of the coefficients that act there, and their weights."""
        rows, columns = self.coefficients.shape[:2]
        cells = np.array([columns - 3, rows - 3])
        place = np.clip(np.nan_to_num((points - self.origin) / self.spacing), 0, cells)
        cell = np.minimum(place.astype(np.intp), cells - 1)
        t = place - cell
        u = 1 - t
        t2, u2 = t * t, u * u
        cubic = np.stack([u2 * u, (3 * t - 6) * t2 + 4, (3 * u - 6) * u2 + 4, t2 * t], axis=-1) / 6
        neighbours = (np.arange(4)[:, None] * columns + np.arange(4)).ravel()
        weights = cubic[:, 1, :, None] * cubic[:, 0, None, :]
        return (cell[:, 1] * columns + cell[:, 0])[:, None] + neighbours, weights.reshape(-1, 16)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        indices, weights = self.basis(points)
        return np.asarray((weights[:, None] @ self.coefficients.reshape(-1, 2).take(indices, axis=0))[:, 0])

    @property
    def steepness(self) -> float:
        """An upper bound on the field's slope, in px per px. Below 1 the field cannot fold."""
        slopes = (np.linalg.norm(np.diff(self.coefficients, axis=axis), axis=2).max() for axis in (0, 1))
        return float(np.hypot(*slopes) / self.spacing)
