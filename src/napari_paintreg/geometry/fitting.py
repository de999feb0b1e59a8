"""Fit a transform to pairs of points, and measure it on pairs that were held out."""

from dataclasses import dataclass

import numpy as np

from napari_paintreg.geometry.smoothing import fit_field
from napari_paintreg.geometry.transform import Model, Transform, project

FEWEST_PAIRS = {Model.SIMILARITY: 3, Model.AFFINE: 3, Model.HOMOGRAPHY: 4, Model.FLEXIBLE: 4}
"""Two pairs would fix a similarity, but not whether it mirrors."""

FOLDS = 8  # groups that are held out in turn; with fewer than three times as many pairs, each pair is
FRAIL = 0.15  # width over length of three points: thinner, they magnify a slip of the hand manyfold
FIELD_PAIRS = 10  # with fewer pairs, cross-validation cannot tell bending from a slip of the hand


@dataclass(frozen=True, eq=False)
class Fit:
    """`held_out` (N,) is each pair's miss in reference px when fitted without it; None if none can be spared."""

    transform: Transform
    held_out: np.ndarray | None
    stiffness: float | None = None


def fit_matrix(
    reference: np.ndarray, moving: np.ndarray, model: Model, weights: np.ndarray | None = None
) -> np.ndarray:
    """The least-squares 3 x 3 matrix from reference to moving points, mirrored if that fits better."""
    root = np.sqrt(np.ones(len(reference)) if weights is None else weights)[:, None]
    from_reference, from_moving = _normalising(reference), _normalising(moving)
    source, target = project(from_reference, reference), project(from_moving, moving)
    rows = np.column_stack([source, np.ones(len(source))]) * root
    matrix = np.eye(3)
    if model is Model.SIMILARITY:
        centres = [np.average(points, axis=0, weights=root[:, 0] ** 2) for points in (source, target)]
        source, target = (source - centres[0]) * root, (target - centres[1]) * root
        left, singular, right = np.linalg.svd(target.T @ source)
        matrix[:2, :2] = left @ right * singular.sum() / max((source**2).sum(), 1e-12)
        matrix[:2, 2] = centres[1] - matrix[:2, :2] @ centres[0]
    elif model is Model.AFFINE:
        matrix[:2] = np.linalg.lstsq(rows, target * root)[0].T
    else:
        zeros = np.zeros_like(rows)
        terms = np.block(
            [[rows, zeros, -target[:, :1] * rows[:, :2]], [zeros, rows, -target[:, 1:] * rows[:, :2]]]
        )
        matrix.flat[:8] = np.linalg.lstsq(terms, (target * root).T.ravel())[0]
    return np.asarray(np.linalg.inv(from_moving) @ matrix @ from_reference)


def _normalising(points: np.ndarray) -> np.ndarray:
    centre = points.mean(axis=0)
    spread = max(float(np.sqrt(((points - centre) ** 2).mean())), 1e-9)
    return np.array([[1 / spread, 0, -centre[0] / spread], [0, 1 / spread, -centre[1] / spread], [0, 0, 1]])


def in_line(points: np.ndarray, thinness: float) -> bool:
    """Whether the points' width is at most `thinness` times their length."""
    length, width = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    return bool(width <= thinness * length)


def in_line_but_one(points: np.ndarray, thinness: float) -> list[int]:
    """The indices of all points but one, if those are in line; a homography needs better."""
    subsets = ([index for index in range(len(points)) if index != out] for out in range(len(points)))
    return next((chosen for chosen in subsets if in_line(points[chosen], thinness)), [])


def fit_transform(
    reference: np.ndarray,
    moving: np.ndarray,
    model: Model = Model.FLEXIBLE,
    *,
    weights: np.ndarray | None = None,
    box: np.ndarray | None = None,
    stiffness: float | None = None,
) -> Fit:
    """Fit `model` to (N, 2) pairs of points.

    A flexible model's field spans `box` (top left and bottom right on the reference; by default the points'
    own). Its stiffness is chosen by cross-validation, starting from `stiffness`, and may be no field at all.
    """
    count = len(reference)
    weights = np.ones(count) if weights is None else weights / weights.mean()
    matrix = fit_matrix(reference, moving, model, weights)
    if count <= FEWEST_PAIRS[model]:
        return Fit(Transform(matrix), None)

    def miss(matrix: np.ndarray, chosen: np.ndarray | slice) -> np.ndarray:
        return np.asarray(project(np.linalg.pinv(matrix), moving[chosen]) - reference[chosen])

    held_out = np.empty((count, 2))
    fold = np.arange(count) % (FOLDS if count >= 3 * FOLDS else count)
    for out in fold == np.unique(fold)[:, None]:
        # Four corners and the middle, less one corner, leave three in line: they fix no perspective.
        simpler = FEWEST_PAIRS[model] == 4 and count < FIELD_PAIRS and in_line_but_one(reference[~out], FRAIL)
        fitted = fit_matrix(reference[~out], moving[~out], Model.AFFINE if simpler else model, weights[~out])
        held_out[out] = miss(fitted, out)
    rigid = Fit(Transform(matrix), np.linalg.norm(held_out, axis=1))
    if model is not Model.FLEXIBLE or count < FIELD_PAIRS:
        return rigid
    residuals = miss(matrix, slice(None))
    box = np.array([reference.min(axis=0), reference.max(axis=0)]) if box is None else box
    smooth = fit_field(reference, residuals, weights, box, stiffness)
    if smooth is None:
        return rigid
    # The homography saw every pair too: add what holding each out cost it.
    bent = np.linalg.norm(smooth.held_out + held_out - residuals, axis=1)
    if bent @ weights >= np.linalg.norm(held_out, axis=1) @ weights:
        return rigid
    return Fit(Transform(matrix, smooth.field), bent, smooth.stiffness)
