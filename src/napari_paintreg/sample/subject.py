"""A Dutch breakfast piece: jug, roemer and fruit on a draped table, arranged by the seed."""

from dataclasses import dataclass

import cv2
import numpy as np

from napari_paintreg.sample.easel import LEAD_WHITE, TABLE_EDGE, Easel, Pigment, paint_cord
from napari_paintreg.sample.fruit import UMBER, paint_apple, paint_grapes, paint_leaf, paint_lemon
from napari_paintreg.sample.textures import smooth_noise, smoothstep
from napari_paintreg.sample.vessels import PEWTER, paint_jug, paint_plate, paint_roemer

WALL = Pigment((0.52, 0.5, 0.43), 0.58, 0.3)
BONE_BLACK = Pigment((0.16, 0.13, 0.11), 0.08, 0.05)
TABLECLOTHS = (
    Pigment((0.33, 0.42, 0.3), 0.36, 0.3),  # copper green
    Pigment((0.45, 0.21, 0.17), 0.75, 0.28),  # red lake, clear in infrared
    Pigment((0.26, 0.35, 0.43), 0.7, 0.32),  # ultramarine, clear in infrared
)
TABLE_DEPTH = 0.2  # scene units from the front edge to the back, foreshortened
JUG_MOVED = 0.13  # scene units: far enough for the first jug to be read beside the second


@dataclass(frozen=True)
class Subject:
    """The finished picture, and the first idea that it covers (the pentimento)."""

    picture: Easel
    first_idea: Easel


def compose(shape: tuple[int, int], rng: np.random.Generator) -> Subject:
    """Paint the still life smoothly, without brush marks or age, on a grid of `shape` pixels."""
    easel, first_idea = Easel(shape), Easel(shape)
    side = int(rng.choice([-1, 1]))
    spread = side * min(shape[1] / easel.unit, 1.4)
    jug, glass, plate, grapes, apples = (
        spread * (np.array([0.14, -0.26, -0.15, 0.27, 0.08]) + rng.uniform(-0.03, 0.03, 5))
    ).tolist()
    headroom = min(TABLE_EDGE * shape[0] / easel.unit - 0.75, 0.25)
    jug_height = rng.uniform(0.49, 0.55) + 0.4 * headroom
    glass_height = rng.uniform(0.33, 0.39) + 0.15 * headroom

    paint_jug(first_idea, jug - side * JUG_MOVED, -0.14, 1.1 * jug_height, -side, rng)
    _paint_wall(easel, jug, jug_height, rng)
    _paint_table(easel, rng)
    _paint_napkin(easel, plate - side * 0.04, rng)
    easel.ground(jug, -0.135, 0.2 * jug_height, 0.26)
    easel.ground(glass, -0.135, 0.14 * glass_height, 0.1)
    paint_jug(easel, jug, -0.135, jug_height, side, rng)
    paint_roemer(easel, glass, -0.135, glass_height, rng)
    for across, up, size, heading in ((0.07, -0.2, 0.1, -0.9), (0.11, -0.13, 0.085, 0.1)):
        turned = np.pi / 2 + side * (heading + rng.normal(0, 0.2) - np.pi / 2)
        paint_leaf(easel, grapes + side * across, up, size, turned, rng)
    dark = bool(rng.random() < 0.5)
    paint_grapes(easel, grapes + side * 0.02, -0.085, side, dark, rng)
    paint_plate(easel, plate, -0.035, 0.175)
    paint_apple(easel, apples + side * 0.02, -0.06, rng.uniform(0.054, 0.062), rng)
    paint_grapes(easel, grapes + side * 0.03, -0.022, -side, not dark, rng)
    paint_apple(easel, plate + side * 0.07, -0.04, rng.uniform(0.045, 0.052), rng)
    paint_lemon(easel, plate - side * 0.045, -0.018, 0.05, -side, rng)
    knife = np.array(
        [[plate + side * 0.09, -0.026], [plate + side * 0.2, 0.002], [plate + side * 0.29, 0.026]]
    )
    paint_cord(easel, knife[:2], 0.005, PEWTER, shine=0.8, lift=0.006)
    paint_cord(easel, knife[1:], 0.009, BONE_BLACK if dark else UMBER, shine=0.4, lift=0.012)
    return Subject(easel, first_idea)


def _paint_wall(easel: Easel, jug: float, jug_height: float, rng: np.random.Generator) -> None:
    """A slanting shaft of light, with the jug's shadow in it."""
    patch = easel.patch(0, 0, np.inf, np.inf)
    clouds = smooth_noise(easel.shape, 0.22 * easel.unit, rng)
    beam = patch.y + rng.uniform(0.5, 0.62) - 0.55 * patch.x + 0.02 * clouds
    light = 0.05 + 0.66 * np.exp(-((beam / 0.33) ** 2)) * smoothstep(patch.x, -0.95, 0.45)
    shadow = np.hypot((patch.x - jug - 0.2) / 0.17, (patch.y + 0.2 + 0.2 * jug_height) / (0.42 * jug_height))
    light *= (1 - 0.6 * smoothstep(shadow, 1.3, 0.6)) * (1 + 0.06 * clouds)
    easel.paint[:] = WALL.lit(light)
    easel.direction[:] = -0.9 + 0.4 * clouds


def _paint_table(easel: Easel, rng: np.random.Generator) -> None:
    """A heavy cloth, level on top and hanging in shallow folds."""
    patch = easel.patch(0, 1 - TABLE_DEPTH, np.inf, 1.02)
    y = patch.y + 1 - TABLE_DEPTH
    folds = smooth_noise(y.shape, (0.7 * easel.unit, 0.05 * easel.unit), rng)
    hanging = 0.2 * np.exp(0.55 * folds * smoothstep(y, -0.02, 0.2) - 3.5 * np.maximum(y, 0))
    top = 0.25 + 0.6 * smoothstep(y, -1.2 * TABLE_DEPTH, 0)
    front = smoothstep(y, -0.004, 0.014)
    light = (top + (hanging - top) * front) * (1 - 0.35 * np.tanh(patch.x))
    cloth = TABLECLOTHS[rng.integers(len(TABLECLOTHS))]
    coverage = easel.cover(y + TABLE_DEPTH, 0.006)
    easel.lay(patch, coverage, cloth.lit(light), front * np.pi / 2, detailed=False)


def _paint_napkin(easel: Easel, x: float, rng: np.random.Generator) -> None:
    """White linen that falls over the table's edge in folds, shaded from its own relief."""
    patch = easel.patch(x, 0.05, 0.36, 0.27)
    y = patch.y + 0.05
    fall = smoothstep(y, -0.02, 0.16)
    crumple = smooth_noise(y.shape, (0.16 * easel.unit, 0.07 * easel.unit), rng)
    # Folds fan out from a point above the table, and run back into the picture on its top.
    fan = (patch.x - 0.3 * x * np.minimum(y, 0)) / (1 + 0.5 * y + 1.3 * np.minimum(y, 0)) + 0.005 * crumple
    phase = rng.uniform(0, 2 * np.pi, 3).tolist()
    folds = np.sin(52 * fan + phase[0] + 1.2 * np.sin(21 * fan + phase[1])) + 0.35 * np.sin(
        117 * fan + phase[2]
    )
    relief = (0.005 + 0.014 * fall) * folds + 0.002 * crumple
    slope = cv2.Sobel(relief, cv2.CV_32F, 1, 0, scale=easel.unit / 8)
    facing = (0.62 + 0.62 * slope) / np.hypot(1, slope)
    front = smoothstep(y + 0.003 * folds, -0.008, 0.014)
    light = (0.16 + 0.72 * np.clip(facing, 0, 1)) * (1 + 0.22 * fall * folds)
    light *= 1.35 - 0.5 * front - 0.6 * np.maximum(y, 0) - 0.55 * smoothstep(y, -0.03, -0.16)
    crease = (y - 0.075 - 0.5 * relief) / 0.004
    light *= 1 + 0.3 * crease * np.exp(-(crease**2))
    hem = 0.215 - rng.uniform(0.3, 0.5) * abs(fan - rng.uniform(-0.12, 0.12)) + 0.9 * relief - y
    light *= 1 - 0.25 * np.exp(-(((hem - 0.012) / 0.002) ** 2))
    inside = np.minimum(np.minimum(hem, 0.205 - abs(fan)), y + 0.105 + 0.003 * folds)
    direction = front * (np.pi / 2 - 0.7 * fan)
    easel.lay(patch, easel.cover(inside), LEAD_WHITE.lit(1.0 * light), direction, lift=0.016)
