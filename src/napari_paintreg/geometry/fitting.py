"""Fit a transform to pairs of points, and measure it on pairs that were held out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from napari_paintreg.geometry.field import Field
from napari_paintreg.geometry.lens import fit_lens
from napari_paintreg.geometry.smoothing import fit_field
from napari_paintreg.geometry.transform import Model, Transform, project

FEWEST_PAIRS = {Model.SIMILARITY: 3, Model.AFFINE: 3, Model.HOMOGRAPHY: 4, Model.FLEXIBLE: 4}
"""Two pairs would fix a similarity, but not whether it mirrors."""

FOLDS = 8  # groups that are held out in turn; with fewer than three times as many pairs, each pair is
FRAIL = 0.15  # width over length of three points: thinner, they magnify a slip of the hand manyfold
FIELD_PAIRS = 10  # with fewer pairs, cross-validation cannot tell bending from a slip of the hand
LENS_PAIRS = 25
LENS_GAIN = 0.75  # of the homography's miss may be left by a lens that is real
STEEPEST_LENS = 0.85  # px per px
LENS_MARGIN, LENS_CELLS = 0.1, 16  # of the box, and along it, of the field that holds a lens

Shapes = tuple[tuple[int, int], tuple[int, int]]
"""Rows and columns of the reference, and of the moving image."""
Shifts = Callable[[np.ndarray], np.ndarray]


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
    settled: bool = False,
    shapes: Shapes | None = None,
    near: np.ndarray | None = None,
) -> Fit:
    """Fit `model` to (N, 2) pairs of points.

    A flexible model's field spans `box` (top left and bottom right on the reference; by default the points'
    own). Its stiffness is chosen by cross-validation, starting from `stiffness` unless that is `settled`,
    and may be no field at all.
    Given the images' `shapes`, it follows a lens beyond the points. Given a matrix that it is `near`, it
    departs from that one only in the ways that the points can measure.
    """
    count = len(reference)
    weights = np.ones(count) if weights is None else weights / weights.mean()
    box = np.array([reference.min(axis=0), reference.max(axis=0)]) if box is None else box
    freedom = model if near is None else _measurable(reference, box)
    near = np.eye(3) if near is None else near
    target = project(np.linalg.inv(near), moving)
    matrix = near @ fit_matrix(reference, target, freedom, weights)
    if count <= FEWEST_PAIRS[freedom]:
        return Fit(Transform(matrix), None)

    held_out = np.empty((count, 2))
    fold = np.arange(count) % (FOLDS if count >= 3 * FOLDS else count)
    for out in fold == np.unique(fold)[:, None]:
        # Four corners and the middle, less one corner, leave three in line: they fix no perspective.
        simpler = (
            FEWEST_PAIRS[freedom] == 4 and count < FIELD_PAIRS and in_line_but_one(reference[~out], FRAIL)
        )
        fitted = fit_matrix(
            reference[~out], target[~out], Model.AFFINE if simpler else freedom, weights[~out]
        )
        held_out[out] = project(np.linalg.pinv(fitted), target[out]) - reference[out]
    rigid = Fit(Transform(matrix), np.linalg.norm(held_out, axis=1))
    if model is not Model.FLEXIBLE or count < FIELD_PAIRS:
        return rigid
    residuals = project(np.linalg.pinv(matrix), moving) - reference
    lens = shapes and lens_shifts(reference, moving, matrix, weights, shapes)
    left = residuals - lens(reference) if lens else residuals
    smooth = fit_field(reference, left, weights, box, stiffness, settled=settled)
    # The homography saw every pair too: add what holding each out cost it. With a lens, pairs are many.
    cost = 0 if lens else held_out - residuals
    plain = np.linalg.norm(left + cost, axis=1)
    bent = np.linalg.norm(smooth.held_out + cost, axis=1) if smooth else plain
    if smooth and bent @ weights < plain @ weights:
        fit = Fit(Transform(matrix, smooth.field), bent, smooth.stiffness)
    else:
        fit = Fit(Transform(matrix), plain)
    if not (lens and shapes):
        return fit
    if (transform := with_lens(fit.transform, lens, box, shapes)) is None:
        return fit_transform(reference, moving, weights=weights, box=box, stiffness=stiffness)
    return Fit(transform, fit.held_out, fit.stiffness)


def fit_stiff(reference: np.ndarray, moving: np.ndarray, box: np.ndarray, shapes: Shapes) -> Transform:
    """A homography, with a lens if there is one, that suits most of the (N, 2) pairs of points."""
    matrix = fit_matrix(reference, moving, Model.HOMOGRAPHY)
    lens = lens_shifts(reference, moving, matrix, np.ones(len(reference)), shapes)
    if lens and (found := with_lens(Transform(matrix), lens, box, shapes)):
        return found
    for _ in range(4):
        misses = np.linalg.norm(project(matrix, reference) - moving, axis=1)
        weights = 1 / (1 + (misses / (np.median(misses) + 1e-6)) ** 2)
        matrix = fit_matrix(reference, moving, Model.HOMOGRAPHY, weights)
    return Transform(matrix)


def _measurable(points: np.ndarray, box: np.ndarray) -> Model:
    """The freest model that these points fix over the whole of a box."""
    spread = np.linalg.svd(
        (points - points.mean(axis=0)) / np.maximum(np.ptp(box, axis=0), 1), compute_uv=False
    )
    share = spread.min() * np.sqrt(12 / len(points))  # 1 if they fill the box evenly
    if len(points) >= 4 * FIELD_PAIRS and share > 0.6:
        return Model.HOMOGRAPHY
    return Model.AFFINE if len(points) >= FIELD_PAIRS and share > 0.35 else Model.SIMILARITY


def lens_shifts(
    reference: np.ndarray, moving: np.ndarray, matrix: np.ndarray, weights: np.ndarray, shapes: Shapes
) -> Shifts | None:
    """How either image's lens shifts points of the reference before `matrix`; None unless that explains much."""
    if len(reference) < LENS_PAIRS:
        return None
    back = np.linalg.pinv(matrix)
    carriers = (
        fit_lens(reference, moving, shapes[0], matrix, weights).to_other,
        fit_lens(moving, reference, shapes[1], back, weights).from_other,
    )

    def miss(places: np.ndarray) -> float:
        return float(np.average(np.linalg.norm(project(back, places) - target, axis=1), weights=weights))

    target = project(back, moving)
    carry = min(carriers, key=lambda carry: miss(carry(reference)))
    if miss(carry(reference)) > LENS_GAIN * miss(project(matrix, reference)):
        return None
    return lambda points: project(back, carry(points)) - points


def with_lens(transform: Transform, lens: Shifts, box: np.ndarray, shapes: Shapes) -> Transform | None:
    """The transform with a lens added to its field, which then reaches beyond the box. None if it might fold."""
    margin, bending = LENS_MARGIN * np.ptp(box, axis=0), transform.field
    box = np.clip([box[0] - margin, box[1] + margin], -1, shapes[0][::-1])
    middle, widest = box.mean(axis=0), float(np.ptp(box, axis=0).max()) / LENS_CELLS

    def shifts(gain: float, points: np.ndarray) -> np.ndarray:
        return (points + lens(points) + (bending(points) if bending else 0) - middle) / gain + middle - points

    for gain in (
        1,
        1.15,
        1.3,
    ):  # a strong lens stretches the corners so much that the matrix must take a share
        if (field := Field.through(partial(shifts, gain), box, widest, bending)).steepness < STEEPEST_LENS:
            return Transform(
                transform.matrix @ np.vstack([np.c_[gain * np.eye(2), (1 - gain) * middle], [0, 0, 1]]), field
            )
    return None
