"""Fit a smooth field to scattered displacements: a penalised spline, its stiffness cross-validated."""

from dataclasses import dataclass, replace
from functools import cache, lru_cache

import cv2
import numpy as np

from napari_paintreg.geometry.field import Field

MOST_CELLS = 400  # of the spline: the fit's cost grows with the cube of this
POINTS_PER_CELL = 2.0  # a finer grid than this adds cost, and nothing that the points could support
FADING_CELLS = 4.0  # the field dies away within about this many cells beyond the reach of the last point
STIFFNESS_STEP = 5.0  # ratio between the stiffnesses that are tried
STIFFNESS_STEPS = range(-4, 7)  # as powers of that ratio
STEEPEST = 0.5  # px per px: a field this steep is far from folding, and its inverse converges


@dataclass(frozen=True, eq=False)
class Smoothed:
    field: Field
    held_out: np.ndarray  # (N, 2) leave-one-out residuals
    stiffness: float


def fit_field(
    points: np.ndarray,
    shifts: np.ndarray,
    weights: np.ndarray,
    box: np.ndarray,
    stiffness: float | None = None,
    *,
    settled: bool = False,
) -> Smoothed | None:
    """The field that best predicts each of the (N, 2) `shifts` from the others, or None if all would fold.

    The search starts from `stiffness`, and stays there if that is `settled`.
    """
    size = np.maximum(box[1] - box[0], 1)
    cells = np.clip(len(points) / POINTS_PER_CELL, 9, MOST_CELLS)
    spacing = max(float(np.sqrt(size.prod() / cells)), size.max() / (MOST_CELLS / 5))
    across, down = np.ceil(size / spacing).astype(int)
    blank = Field((float(box[0, 0]), float(box[0, 1])), spacing, np.zeros((down + 3, across + 3, 2)))
    indices, basis = blank.basis(points)
    unknowns = (down + 3) * (across + 3)
    pairs = indices[:, :, None] * unknowns + indices[:, None, :]
    products = weights[:, None, None] * basis[:, :, None] * basis[:, None, :]
    normal = np.bincount(pairs.ravel(), products.ravel(), unknowns**2).reshape(unknowns, unknowns)
    pull = np.column_stack(
        [
            np.bincount(indices.ravel(), (basis * (weights * shift)[:, None]).ravel(), unknowns)
            for shift in shifts.T
        ]
    )
    unsupported = (normal.diagonal() == 0).reshape(down + 3, across + 3)
    beyond = cv2.distanceTransform(unsupported.astype(np.uint8), cv2.DIST_L2, 3).ravel()
    penalty = _bending(down + 3, across + 3) + np.diag((beyond / FADING_CELLS) ** 4 + 1 / unknowns**2)

    @cache
    def attempt(power: int) -> tuple[float, Smoothed | None]:
        inverse = np.linalg.inv(normal + STIFFNESS_STEP**power * penalty)
        field = replace(blank, coefficients=(inverse @ pull).reshape(blank.coefficients.shape))
        if field.steepness > STEEPEST:
            return np.inf, None
        leverage = (inverse.take(pairs) * products).sum(axis=(1, 2))
        held_out = (shifts - field(points)) / np.maximum(1 - leverage, 1e-6)[:, None]
        return float(np.linalg.norm(held_out, axis=1) @ weights), Smoothed(
            field, held_out, STIFFNESS_STEP**power
        )

    power = round(np.log(stiffness or 0.2) / np.log(STIFFNESS_STEP))
    while attempt(power)[1] is None and power + 1 in STIFFNESS_STEPS:
        power += 1
    for direction in () if settled else (1, -1):
        start = power
        while power + direction in STIFFNESS_STEPS and attempt(power + direction)[0] < attempt(power)[0]:
            power += direction
        if power != start:
            break
    return attempt(power)[1]


@lru_cache(4)
def _bending(rows: int, columns: int) -> np.ndarray:
    """The thin-plate energy of a grid of coefficients, as a quadratic form."""

    def energy(side: int, order: int) -> np.ndarray:
        difference = np.diff(np.eye(side), order, axis=0)
        return np.asarray(difference.T @ difference)

    terms = (
        count * np.kron(energy(rows, 2 - order), energy(columns, order))
        for order, count in enumerate((1, 2, 1))
    )
    return np.asarray(sum(terms))
