"""A smooth displacement field: a cubic B-spline on a square grid."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


def _cubic(t: np.ndarray) -> np.ndarray:
    """The weights of four neighbouring coefficients, at a share `t` of the way between the middle two."""
    u = 1 - t
    t2, u2 = t * t, u * u
    return np.stack([u2 * u, (3 * t - 6) * t2 + 4, (3 * u - 6) * u2 + 4, t2 * t], axis=-1) / 6


@dataclass(frozen=True, eq=False)
class Field:
    """Displacements in px. Beyond its grid the field keeps the value at the border.

    `coefficients` has shape (cells down + 3, cells across + 3, 2); the first cell starts at `origin` (x, y).
    """

    origin: tuple[float, float]
    spacing: float
    coefficients: np.ndarray

    @classmethod
    def through(
        cls,
        shifts: Callable[[np.ndarray], np.ndarray],
        box: np.ndarray,
        widest: float,
        like: "Field | None" = None,
    ) -> "Field":
        """The field over a box that best follows a function of (N, 2) points, with cells at most `widest` px.

        Its grid is a finer one of `like`, so that it can hold that field exactly.
        """
        spacing = like.spacing / math.ceil(like.spacing / widest) if like else widest
        anchor = np.array(like.origin) if like else box[0]
        origin = anchor + np.floor((box[0] - anchor) / spacing) * spacing
        places, solvers = [], []
        for start, cells in zip(
            origin, np.maximum(np.ceil((box[1] - origin) / spacing), 1).astype(int), strict=True
        ):
            steps = np.linspace(0, cells, 3 * cells + 1)
            cell = np.minimum(steps.astype(int), cells - 1)
            basis = np.zeros((len(steps), cells + 3))
            np.put_along_axis(basis, cell[:, None] + np.arange(4), _cubic(steps - cell), axis=1)
            places.append(start + steps * spacing)
            solvers.append(np.linalg.pinv(basis))
        lattice = np.dstack(np.meshgrid(*places))
        values = np.moveaxis(shifts(lattice.reshape(-1, 2)).reshape(lattice.shape), 2, 0)
        return cls(
            (float(origin[0]), float(origin[1])), spacing, np.dstack(solvers[1] @ values @ solvers[0].T)
        )

    def basis(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For N points, the flat indices (N, 16) of the coefficients that act there, and their weights."""
        rows, columns = self.coefficients.shape[:2]
        cells = np.array([columns - 3, rows - 3])
        place = np.clip(np.nan_to_num((points - self.origin) / self.spacing), 0, cells)
        cell = np.minimum(place.astype(np.intp), cells - 1)
        cubic = _cubic(place - cell)
        neighbours = (np.arange(4)[:, None] * columns + np.arange(4)).ravel()
        weights = cubic[:, 1, :, None] * cubic[:, 0, None, :]
        return (cell[:, 1] * columns + cell[:, 0])[:, None] + neighbours, weights.reshape(-1, 16)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        indices, weights = self.basis(points)
        return np.asarray((weights[:, None] @ self.coefficients.reshape(-1, 2).take(indices, axis=0))[:, 0])

    @property
    def steepness(self) -> float:
        """The largest slope in any direction, in px per px, going by the coefficients. Below 1 it cannot fold."""
        across, down = np.diff(self.coefficients, axis=1), np.diff(self.coefficients, axis=0)
        slopes = []
        for x, y in ((x, y) for x in (across[:-1], across[1:]) for y in (down[:, :-1], down[:, 1:])):
            turn = np.hypot(x[..., 0] + y[..., 1], x[..., 1] - y[..., 0])
            shear = np.hypot(x[..., 0] - y[..., 1], x[..., 1] + y[..., 0])
            slopes.append((turn + shear).max() / 2)  # the larger singular value of a 2 x 2 matrix
        return float(max(slopes) / self.spacing)
