"""Solve for all tiles together, so that errors do not add up; then bend each a little to close its joins."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from napari_paintreg.geometry.smoothing import fit_field
from napari_paintreg.geometry.transform import Transform, outline, project
from napari_paintreg.mosaic.joins import Join
from napari_paintreg.progress import Progress, in_parallel

Poses = dict[int, np.ndarray]
"""By tile, the homography from its pixels to the mosaic's."""
Shapes = Sequence[tuple[int, int]]

ROUNDS = 6
MATCH_ERROR = 0.3  # px of the level on which a match was measured
HAND_ERROR = 2.0  # px
TILT = 0.005  # stretch, shear or perspective that a tile is expected to have, as a share of its size
DAMPING = 100.0  # holds the mosaic's place, turn and size, which no join fixes
CLOSED_PX = 0.12  # joins that are closer than this on average are left as they are
GAIN = 0.85  # a field must bring the held-out gaps down to this share


def _unit_frame(shape: tuple[int, int]) -> np.ndarray:
    """From about -1 to 1 across a tile, to its pixels."""
    half = np.sqrt(shape[0] * shape[1]) / 2
    return np.array([[half, 0, (shape[1] - 1) / 2], [0, half, (shape[0] - 1) / 2], [0, 0, 1]])


def _motions(points: np.ndarray) -> np.ndarray:
    """(N, 2, 8): how points move with each of the eight entries that are added to the identity."""
    x, y = points.T
    one, zero = np.ones_like(x), np.zeros_like(x)
    rows = [x, y, one, zero, zero, zero, -x * x, -x * y], [zero, zero, zero, x, y, one, -x * y, -y * y]
    return np.array(rows).transpose(2, 0, 1)


def _nudged(poses: np.ndarray, changes: np.ndarray) -> np.ndarray:
    return poses @ (np.eye(3) + np.insert(changes, 8, 0, axis=-1).reshape(*changes.shape[:-1], 3, 3))


def _tilts(poses: np.ndarray) -> np.ndarray:
    """(N, 4): how each homography departs from a similarity, mirrored or not."""
    poses = poses / poses[:, 2:, 2:]
    linear = poses[:, :2, :2] - poses[:, :2, 2:] * poses[:, 2:, :2]
    metric = linear.swapaxes(1, 2) @ linear
    size = metric[:, 0, 0] + metric[:, 1, 1]
    return np.column_stack(
        [(metric[:, 0, 0] - metric[:, 1, 1]) / size, 2 * metric[:, 0, 1] / size, poses[:, 2, :2]]
    )


def adjust(poses: Poses, joins: Sequence[Join], shapes: Shapes) -> Poses:
    """Gauss-Newton on all joins, with misses measured on the tiles, so that shrinking gains nothing."""
    if not joins:
        return poses
    place = {tile: index for index, tile in enumerate(poses)}
    frames = np.array([_unit_frame(shapes[tile]) for tile in poses])
    inverses, now = np.linalg.inv(frames), np.array(list(poses.values())) @ frames
    ends = np.array([(place[join.first], place[join.second]) for join in joins])
    unknowns = (8 * ends[:, :, None] + np.arange(8)).reshape(-1, 16)
    rows, columns = np.repeat(unknowns, 16, axis=1).ravel(), np.tile(unknowns, 16).ravel()
    for round_ in range(ROUNDS):
        blocks, pulls = [], np.zeros(8 * len(now))
        for join, (one, other), own in zip(joins, ends, unknowns, strict=True):
            between = np.linalg.inv(now[other]) @ now[one]
            here = project(inverses[one], join.matches.reference)
            there = project(between, here)
            misses = there - project(inverses[other], join.matches.moving)
            pixel, lengths = 1 / frames[other, 0, 0], np.linalg.norm(misses, axis=1)
            # Once the drift of the first guess is gone, each join shows how exact it is, and its outliers.
            settled = round_ > 1 and join.share
            error = pixel * (MATCH_ERROR * join.step if join.share else HAND_ERROR)
            error = np.hypot(error / 3, np.median(lengths)) if settled else error
            misses /= error
            depth = here @ between[2, :2] + between[2, 2]
            slope = (between[:2, :2] - there[:, :, None] * between[2, :2]) / depth[:, None, None]
            moves = np.concatenate([slope @ _motions(here), -_motions(there)], axis=2).reshape(-1, 16) / error
            trust = 1 / np.hypot(1, lengths / error / 2) if settled else 1
            weighed = moves.T * np.repeat(trust * np.minimum(join.matches.clarity - 1, 2) / 2, 2)
            blocks.append(weighed @ moves)
            pulls[own] -= weighed @ misses.ravel()
        tilts = _tilts(now) / TILT
        slopes = np.stack(
            [(_tilts(_nudged(now, 1e-6 * each)) / TILT - tilts) / 1e-6 for each in np.eye(8)], axis=1
        )
        priors = slopes @ slopes.swapaxes(1, 2) + DAMPING * np.eye(8)
        normal = sparse.csc_array((np.ravel(blocks), (rows, columns)), (len(pulls),) * 2) + sparse.block_diag(
            priors
        )
        changes = spsolve(normal.tocsc(), pulls - (slopes @ tilts[:, :, None]).ravel())
        now = _nudged(now, changes.reshape(-1, 8))
    return dict(zip(poses, now @ inverses, strict=True))


def upright(poses: Poses, shapes: Shapes) -> Poses:
    """Turned, mirrored and scaled so that most tiles lie as they were taken. A tie goes to the first."""
    linear = np.array(
        [Transform(poses[tile]).jacobian(outline(shapes[tile]).mean(axis=0)) for tile in sorted(poses)]
    )
    scales = np.sqrt(np.abs(np.linalg.det(linear)))
    turns = linear / scales[:, None, None]
    alike = np.einsum("aij,bij->ab", turns, turns) > 1.9  # within 18 degrees
    left, _, right = np.linalg.svd(turns[alike[alike.sum(axis=1).argmax()]].mean(axis=0))
    matrix = np.eye(3)
    matrix[:2, :2] = (left @ right).T / np.median(scales)
    return {tile: matrix @ pose for tile, pose in sorted(poses.items())}


def gaps(join: Join, transforms: Mapping[int, Transform]) -> tuple[np.ndarray, np.ndarray]:
    """Where the first tile puts each match on the mosaic, and how far from that the second does."""
    here = transforms[join.first].to_reference(join.matches.reference)
    return here, transforms[join.second].to_reference(join.matches.moving) - here


def close_joins(
    poses: Poses, joins: Sequence[Join], shapes: Shapes, progress: Progress
) -> tuple[dict[int, Transform], list[np.ndarray]]:
    """Each tile goes half the way to its neighbours, as far as cross-validation bears that out.

    Returns the transforms from the mosaic to the tiles, and for each join its matches' gaps in px. Where
    a tile was bent, those are the gaps with the match held out of the bending.
    """
    rigid = {tile: Transform(np.linalg.inv(pose)) for tile, pose in poses.items()}
    measured = [gaps(join, rigid) for join in joins]
    sides: dict[int, list[tuple[int, int]]] = {tile: [] for tile in poses}
    for number, join in enumerate(joins):
        if join.share:
            sides[join.first].append((number, -1))
            sides[join.second].append((number, 1))

    def bend(tile: int) -> tuple[Transform, np.ndarray | None]:
        if not sides[tile]:
            return rigid[tile], None
        middles = np.concatenate([measured[number][0] + measured[number][1] / 2 for number, _ in sides[tile]])
        shifts = np.concatenate([sign * measured[number][1] / 2 for number, sign in sides[tile]])
        before = np.linalg.norm(shifts, axis=1).mean()
        if 2 * before < CLOSED_PX:
            return rigid[tile], None
        corners = project(poses[tile], outline(shapes[tile]))
        box = np.array([corners.min(axis=0), corners.max(axis=0)])
        smooth = fit_field(middles, shifts, np.ones(len(shifts)), box)
        if smooth is None or np.linalg.norm(smooth.held_out, axis=1).mean() > GAIN * before:
            return rigid[tile], None
        return Transform(rigid[tile].matrix, smooth.field), shifts - smooth.held_out

    transforms, left = {}, [gap.copy() for _, gap in measured]
    for tile, (transform, moved) in zip(
        poses, in_parallel(bend, poses, progress, "Closing the joins"), strict=True
    ):
        transforms[tile], start = transform, 0
        for number, sign in sides[tile] if moved is not None else ():
            left[number] -= sign * moved[start : (start := start + len(left[number]))]  # type: ignore[index]
    return transforms, [np.linalg.norm(gap, axis=1) for gap in left]
