"""Pairs on which a plausible, wrong alignment is easy, each with the true place of every moving pixel."""

from dataclasses import dataclass

import cv2
import numpy as np

KINDS = (
    "clean",
    "plates",
    "boards",
    "split",
    "lens",
    "easel",
    "swapped",
    "blanks",
    "repeats",
    "copy",
    "unrelated",
)
FAR = 3  # px of the coarser image


@dataclass
class HardPair:
    """`truth` (rows, columns, 2) leads from the moving image to the reference. It is NaN where there is nothing
    to align, and far off the reference where the moving image shows another painting."""

    reference: np.ndarray
    moving: np.ndarray
    truth: np.ndarray
    pieces: np.ndarray
    scale: float = 1

    def misses(self, transform, every=5):
        """Moving points on detailed paint, and how far each is off, in px of the coarser image."""
        points = places(self.moving.shape)[2::every, 2::every].reshape(-1, 2).astype(float)
        truth, found = self.truth[2::every, 2::every].reshape(-1, 2), transform.to_reference(points)
        size = np.array(self.reference.shape[::-1])
        where = np.where(truth < -1000, found, truth)
        on = ((where >= 0) & (where <= size - 1)).all(axis=1)
        band = cv2.GaussianBlur(self.reference, (0, 0), 1) - cv2.GaussianBlur(self.reference, (0, 0), 3)
        detailed = np.sqrt(cv2.blur(band**2, (25, 25)).clip(0)) > 0.002
        on[on] = detailed[tuple(where[on].astype(int).T[::-1])]
        return points[on], np.linalg.norm(found - truth, axis=1)[on] * min(1, self.scale)


def places(shape):
    return np.dstack(np.meshgrid(np.arange(shape[1]), np.arange(shape[0]))).astype(np.float32)


def wavy(rng, shape, cells):
    """Noise of about unit size that varies over a share of the picture."""
    return cv2.resize(
        rng.standard_normal((cells + 1, cells + 1), np.float32), shape[::-1], interpolation=cv2.INTER_CUBIC
    )


def moved(rng, grid, pieces, reach, degrees):
    """Each piece but the first is shifted by up to `reach` px, and turned about its middle."""
    truth = grid.copy()
    for piece in np.unique(pieces)[1:]:
        own = grid[pieces == piece]
        turn = cv2.getRotationMatrix2D(own.mean(axis=0).tolist(), rng.uniform(-degrees, degrees), 1)
        truth[pieces == piece] = own @ turn[:, :2].T + turn[:, 2] + rng.uniform(-reach, reach, 2)
    return truth


def hard_pair(kind, reference, layer, stranger, rng):
    """From grey pictures (0 to 1): a reference, another modality on its grid, and another painting."""
    shape, side = reference.shape, max(reference.shape)
    truth = grid = places(shape)
    (across, down), pieces = np.moveaxis(grid / np.float32(shape[::-1]), 2, 0), np.zeros(shape, np.uint8)
    stranger = cv2.resize(stranger, shape[::-1], interpolation=cv2.INTER_AREA)
    if kind == "plates":
        rows, columns = rng.integers(2, 4, 2)
        row = (down * rows + rng.uniform(-0.1, 0.1)).clip(0, rows - 1).astype(int)
        column = (across * columns + rng.uniform(-0.15, 0.15, rows)[row]).clip(0, columns - 1).astype(int)
        pieces = (row * columns + column).astype(np.uint8)
        truth = moved(rng, grid, pieces, rng.uniform(0.004, 0.015) * side, 0.4)
    elif kind in ("boards", "split", "blanks"):
        along = across + rng.uniform(-0.03, 0.03) * down if rng.random() < 0.7 else down
        along = along + 0.012 * wavy(rng, shape, 5) * (kind == "split")
        pieces = np.digitize(along, [[rng.uniform(0.15, 0.85)], [0.3, 0.7]][int(rng.random() < 0.3)]).astype(
            np.uint8
        )
        truth = moved(rng, grid, pieces, rng.uniform(0.005, 0.04) * side, 1)
    elif kind == "lens":
        centred = grid - np.float32(shape[::-1]) / 2
        squares = (centred**2).sum(axis=2, keepdims=True) * 4 / np.dot(shape, shape)
        truth = grid + rng.choice([-1, 1]) * rng.uniform(0.08, 0.15) * centred * squares
    elif kind == "copy":  # freehand, so that each form lies a little otherwise
        truth = grid + rng.uniform(2, 6) * np.dstack([wavy(rng, shape, rng.integers(8, 25)) for _ in "xy"])
        layer = cv2.GaussianBlur(layer, (0, 0), 2) + stranger - cv2.GaussianBlur(stranger, (0, 0), 2)
    elif kind == "repeats":  # a stencilled ornament under the paint's own cracks, with a displaced board
        period, start = int(side * rng.uniform(0.03, 0.07)), int(shape[1] * rng.uniform(0.4, 0.6))
        motif = tuple(np.moveaxis(grid.astype(int) % period + np.array(shape[::-1]) // 3, 2, 0)[::-1])
        reference, layer = (
            np.where(grid[..., 0] < start, one, one + cv2.GaussianBlur(one[motif] - one, (0, 0), 1.5))
            for one in (reference, layer)
        )
        pieces = (grid[..., 0] > start + 2 * period).astype(np.uint8)
        truth = moved(rng, grid, pieces, 1.2 * period, 0)
    elif kind in ("easel", "swapped"):
        half, middle = rng.uniform(0.22, 0.4, 2), rng.uniform(0.46, 0.54, 2)
        inner = (np.abs(across - middle[0]) < half[0]) & (np.abs(down - middle[1]) < half[1])
        turn = cv2.getRotationMatrix2D((shape[1] / 2, shape[0] / 2), rng.uniform(-1.5, 1.5), 1)
        turn[:, 2] += rng.uniform(-0.03, 0.03, 2) * side
        there = cv2.transform(grid, turn)
        pieces = cv2.remap(inner.view(np.uint8), there, None, cv2.INTER_NEAREST)
        painting = cv2.remap(layer if kind == "easel" else layer[::-1].copy(), there, None, cv2.INTER_CUBIC)
        truth = np.where(
            pieces[..., None], there if kind == "easel" else -1e4, np.where(inner[..., None], np.nan, grid)
        )
        reference, moving = (
            np.where(inner, reference, stranger),
            np.where(pieces, painting, stranger.clip(0) ** 0.8),
        )
    elif kind == "unrelated":
        moving, truth = stranger[::-1], np.full_like(grid, -1e4)
    truth = truth.astype(np.float32)
    if kind not in ("easel", "swapped", "unrelated"):
        moving = cv2.remap(layer, truth, None, cv2.INTER_CUBIC)
        moving *= rng.uniform(0.9, 1, 256).astype(np.float32)[pieces] if kind == "plates" else 1
    if kind == "blanks":
        blank = wavy(rng, shape, 3) > rng.uniform(0, 0.8)
        moving[blank], truth[blank] = moving.mean(), np.nan
    scale = rng.uniform(0.8, 1.15)
    turn = cv2.getRotationMatrix2D((shape[1] / 2, shape[0] / 2), rng.uniform(-2, 2), scale)
    turn[:, 2] += (scale - 1) * np.array(shape[::-1]) / 2
    size = (np.array(shape[::-1]) * scale).astype(int)
    moving = cv2.warpAffine(np.float32(moving), turn, size, flags=cv2.INTER_CUBIC)
    moving += rng.uniform(0.002, 0.015) * rng.standard_normal(moving.shape, np.float32)
    # Between two pieces a blend of their places is no place, so the nearest is taken, less its rounding.
    source = cv2.transform(places(moving.shape), cv2.invertAffineTransform(turn))
    nearest = np.rint(source)
    truth = cv2.remap(truth, nearest, None, cv2.INTER_NEAREST, borderValue=(np.nan,) * 2) + source - nearest
    return HardPair(
        np.float32(reference), moving, truth, cv2.remap(pieces, nearest, None, cv2.INTER_NEAREST), scale
    )
