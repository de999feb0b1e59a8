"""Craquelure, grown one crack at a time as it forms in paint.

A crack opens inside a cell, across the cell's longer side, and runs both ways until it meets an older crack.
That order gives T-junctions, cells of uneven size, and old cracks that are longer and wider than young ones.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from napari_paintreg.sample.textures import smooth_noise

# Per generation: clearance from older cracks (cells), longest run each way (cells), pen, depth.
# Pens 2 and 3 leave lines about 1.5 and 2.5 px wide once the double-size drawing is reduced.
GENERATIONS = (
    (3.0, 7.0, 3, 0.9),
    (1.4, 6.0, 2, 1.0),
    (0.7, 5.0, 2, 0.9),
    (0.42, 4.0, 2, 0.75),
    (0.28, 3.0, 2, 0.6),
)
SEEDS_PER_CLEARANCE = 0.7  # tries per squared clearance: leaves a few large cells unbroken
JAG_PX = 3  # length of the straight run between kinks
SUBPIXEL_BITS = 3  # OpenCV's fixed point, so that lines do not snap to the grid


@dataclass(frozen=True)
class Habit:
    """How a paint cracks. The defaults are those of a panel."""

    elongation: float = 1.3  # height of a cell over its width
    wander: float = 0.15  # radians: slow change of heading; cracks across the grain wander half as much again
    jag: float = 0.3  # radians: kinks around pigment particles
    scatter: float = 1.0  # of a crack's first heading, against that on a panel


def grow_cracks(
    shape: tuple[int, int],
    cell: float = 32.0,
    rng: int | np.random.Generator = 0,
    *,
    elongation: float = 1.3,
) -> np.ndarray:
    """Return (H, W) float32 crack depth: 0 in sound paint, 1 in a fully open crack.

    Cracks are 1 to 2.5 px wide. Cells are about `cell` px across and `elongation` times as tall as wide:
    1 for canvas, more for a panel whose grain runs down the rows.
    """
    if cell < 4:
        raise ValueError(f"cell must be at least 4 px, not {cell}")
    rng = np.random.default_rng(rng)
    height, width = shape
    fine = np.zeros((2 * height, 2 * width), np.uint8)
    for generation, path in crack_paths(shape, cell, rng, Habit(elongation)):
        pen, darkness = GENERATIONS[generation][2:]
        draw_path(fine, 2 * path + 0.5, int(darkness * rng.uniform(200, 255)), pen, cv2.LINE_8)
    depth = cv2.resize(fine, (width, height), interpolation=cv2.INTER_AREA).astype(np.float32) / 255
    # Raising a soft profile to a varying power narrows and widens the crack along its length.
    pinch = np.exp(0.3 * smooth_noise(shape, 0.3 * cell, rng))
    opening = np.clip(0.85 + 0.15 * smooth_noise(shape, 1.2 * cell, rng), 0.55, 1)
    cracked = depth > 0
    depth[cracked] = depth[cracked] ** pinch[cracked] * opening[cracked]
    return depth


def crack_paths(
    shape: tuple[int, int], cell: float, rng: np.random.Generator, habit: Habit
) -> Iterator[tuple[int, np.ndarray]]:
    """Yield the generation and the (N, 2) x, y corners of each crack, oldest first."""
    taken = np.zeros(shape, np.uint8)
    coarseness = np.exp(0.22 * smooth_noise(shape, 7 * cell, rng))
    lean = 0.08 * smooth_noise(shape, 5 * cell, rng)
    for generation, (clearance, run, _, _) in enumerate(GENERATIONS):
        count = int(SEEDS_PER_CLEARANCE * taken.size / (clearance * cell) ** 2) + 1
        for row, column in rng.integers(0, shape, (count, 2)).tolist():
            gap = int(clearance * cell * coarseness[row, column]) + 1
            if taken[max(row - gap, 0) : row + gap + 1, max(column - gap, 0) : column + gap + 1].any():
                continue
            reach = int(run * cell)
            wide, tall = _free_run(taken[row], column, reach), _free_run(taken[:, column], row, reach)
            along = habit.elongation * wide > tall * rng.uniform(0.6, 1.5)
            mean, spread, wander = (np.pi / 2, 0.1, 1.0) if along else (0, 0.22, 1.5)
            heading = lean[row, column] + rng.normal(mean, spread * habit.scatter)
            forth, back = (
                _run(taken, (column, row), heading + turn, wander * habit.wander, habit.jag, reach, rng)
                for turn in (0, np.pi)
            )
            path = np.concatenate([back[::-1], forth])
            # An anti-aliased line is too wide for a later crack to slip through diagonally.
            draw_path(taken, path, 255, 1, cv2.LINE_AA)
            yield generation, path


def _free_run(line: np.ndarray, index: int, reach: int) -> int:
    """Length in pixels of the uncracked stretch of `line` around `index`, up to `reach` each way."""
    sides = line[index : index + reach], line[index::-1][:reach]
    return sum(int(side.argmax()) or reach for side in sides)


def _run(
    taken: np.ndarray,
    start: tuple[int, int],
    heading: float,
    wander: float,
    jag: float,
    reach: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return the (N, 2) x, y corners of a crack from `start` to an older crack, the edge or `reach` px."""
    kinks = reach // JAG_PX + 2
    turns, jags = rng.standard_normal((2, kinks))
    drift = np.interp(np.arange(kinks) / 6, np.arange(kinks), turns)
    steps = np.repeat(np.exp(1j * (heading + wander * drift + jag * jags)), JAG_PX)
    points = complex(*start) + np.cumsum(steps) - steps[0]
    columns, rows = np.rint(points.real).astype(int), np.rint(points.imag).astype(int)
    stop = (rows < 0) | (rows >= taken.shape[0]) | (columns < 0) | (columns >= taken.shape[1])
    stop |= taken.take(rows * taken.shape[1] + columns, mode="clip") > 0
    stop[-1] = True
    end = int(stop.argmax())
    # One more pixel carries the tip from the older crack's flank to its middle.
    corners = np.append(points[:end:JAG_PX], points[end] + 0.7 * steps[end])
    return np.column_stack([corners.real, corners.imag])


def draw_path(image: np.ndarray, path: np.ndarray, value: int, pen: int, line_type: int) -> None:
    fixed = np.rint(path * 2**SUBPIXEL_BITS).astype(np.int32)
    cv2.polylines(image, [fixed], False, (value,), pen, line_type, SUBPIXEL_BITS)
