"""Thin lines: networks of cracks, and the hair, underdrawing and specks that look like them."""

from itertools import pairwise

import cv2
import numpy as np

from napari_paintreg.sample.cracks import Habit, crack_paths, draw_path
from napari_paintreg.sample.textures import smooth_noise, smoothstep
from training.scenes import SHAPE, SIDE, between

LEVELS = 250  # strengths of a crack are drawn as whole numbers up to this


def crack_network(seed):
    """(3, SIDE, SIDE) float16: px to the nearest crack, that crack's strength (0 to 1), and the cell size."""
    rng = np.random.default_rng([2, seed])
    cell = between(rng, 10, 260)
    panel = rng.random() < 0.45
    habit = Habit(
        between(rng, 1, 8) if panel else between(rng, 0.8, 1.5),
        rng.uniform(0.04, 0.22),
        between(rng, 0.06, 0.45),
        rng.uniform(0.4, 1.5) if panel else rng.uniform(2, 8),
    )
    zoom = between(rng, 1, 1 + cell / 50)  # a closer look shows longer straight runs
    side = int(1.5 * SIDE / zoom)
    fineness = 1 if rng.random() < 0.25 else 2
    turn = np.exp(1j * (rng.normal(0, 0.05) if panel and rng.random() < 0.6 else rng.uniform(0, np.pi)))
    swirl = 0 if panel else rng.uniform(0, 0.25) * min(cell, 100)
    bends = [smooth_noise((side, side), 3.5 * min(cell, 100) / zoom, rng) for _ in range(2)]
    fading, broken = rng.uniform(0.72, 1), rng.random() < 0.2
    strength = np.zeros((fineness * SIDE,) * 2, np.uint8)
    for generation, path in crack_paths((side, side), cell / zoom, rng, habit):
        if broken and len(path) > 12:
            start = rng.integers(len(path) - 10)
            path = path[start : start + rng.integers(10, 45)]
        at = tuple(np.clip(path.T[::-1], 0, side - 1).astype(int))
        # Bending by interpolated noise keeps junctions closed.
        points = (path @ [1, 1j] - side / 2 * (1 + 1j)) * zoom + swirl * (bends[0][at] + 1j * bends[1][at])
        points = (points * turn + SIDE / 2 * (1 + 1j)) * fineness
        level = int(LEVELS * fading**generation * rng.uniform(0.75, 1))
        draw_path(strength, np.column_stack([points.real, points.imag]), level, 1, cv2.LINE_8)
    return _as_network(strength, fineness, cell)


def fine_network(seed):
    """As `crack_network`, for a panel seen from afar: close, wavering cracks along the grain, and rungs between."""
    rng = np.random.default_rng([9, seed])
    gap, fine = between(rng, 7, 32), 2
    side = int(1.5 * SIDE)
    strength = np.zeros((fine * SIDE,) * 2, np.uint8)
    turn = np.exp(1j * (rng.normal(0, 0.06) if rng.random() < 0.7 else rng.uniform(0, np.pi)))

    def draw(points, level):
        points = ((points - side / 2 * (1 + 1j)) * turn + SIDE / 2 * (1 + 1j)) * fine
        draw_path(strength, np.column_stack([points.real, points.imag]), int(LEVELS * level), 1, cv2.LINE_8)

    starts = np.cumsum(gap * np.exp(rng.normal(0, 0.25, int(side / gap))))
    wander, rough = rng.uniform(0.1, 0.33) * gap, rng.uniform(0.3, 0.5 + gap / 14)
    lines = starts[:, None] + np.array(
        [
            wander * smooth_noise((2, side), gap * between(rng, 1.5, 6), rng)[0]
            + rough * smooth_noise((2, side), between(rng, 4, 9) + gap / 4, rng)[0]
            for _ in starts
        ]
    )
    along, run, rung = np.arange(side), gap * between(rng, 3, 30), gap * between(rng, 0.8, 7)
    faint = rng.uniform(0.45, 1)
    for line, neighbour in pairwise(lines):
        start = 0
        while start < side - 2:
            stop = start + 12 + int(rng.exponential(run))
            draw((line + 1j * along)[start:stop], rng.uniform(0.5, 1))
            start = stop - 1 + int(rng.exponential(gap) * (rng.random() < 0.5))
        for y in np.cumsum(rung * np.exp(rng.normal(0, 0.45, int(side / rung)))):
            ends = np.clip([y, y + rng.normal(0, 0.25 * gap)], 0, side - 1).astype(int)
            points = np.linspace(line[ends[0]] + 1j * ends[0], neighbour[ends[1]] + 1j * ends[1], 4)
            points[1:3] += 1j * rng.normal(0, 0.05 * gap, 2)
            draw(points[: 3 if rng.random() < 0.15 else 4], faint * rng.uniform(0.6, 1))
    return _as_network(strength, fine, gap)


def _as_network(strength, fineness, cell):
    distance, nearest = cv2.distanceTransformWithLabels(
        (strength == 0).astype(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    spread = np.append(0, strength[strength > 0])[nearest] / LEVELS
    layers = np.minimum(distance / fineness, 99), spread, np.full(strength.shape, cell)
    return np.array([layer[::fineness, ::fineness] for layer in layers], np.float16)


def lookalikes(seed):
    """(SIDE, SIDE) uint8 cover of lines that a hand made, or of specks."""
    rng = np.random.default_rng([3, seed])
    sheet = np.zeros((2 * SIDE, 2 * SIDE), np.uint8)
    kind = rng.choice(["hair", "lashes", "drawing", "specks"], p=[0.3, 0.2, 0.3, 0.2])
    if kind == "specks":
        size = between(rng, 1, 7)
        for centre in rng.integers(0, 2 * SIDE, (int(between(rng, 30, 3000 / size)), 2)).tolist():
            axes = [int(size * between(rng, 0.5, most)) + 1 for most in (3, 1.5)]
            cv2.ellipse(sheet, centre, axes, rng.uniform(0, 180), 0, 360, (rng.uniform(60, 255),), -1)
    else:
        for _ in range(rng.integers(2, 9)):
            _bundle(rng, sheet, kind)
    cover = cv2.resize(sheet, SHAPE, interpolation=cv2.INTER_AREA).astype(np.float32)
    grainy = rng.uniform(0.1, 0.6) if kind == "drawing" else rng.uniform(0, 0.25)
    cover *= np.clip(0.85 + grainy * smooth_noise(SHAPE, between(rng, 1.5, 6), rng), 0, 1)
    return cv2.GaussianBlur(cover, (0, 0), between(rng, 0.4, 2.2 if kind == "drawing" else 1.2)).astype(
        np.uint8
    )


def sketch(seed):
    """(SIDE, SIDE) uint8 cover of an underdrawing: rounded outlines, and even hatching in the shadows."""
    rng = np.random.default_rng([6, seed])
    forms = smooth_noise(SHAPE, between(rng, 35, 160), rng)
    pen = between(rng, 1, 4)
    cover = np.exp(-((forms / (np.hypot(*np.gradient(forms)) + 1e-3) / pen) ** 2)) * (rng.random() < 0.75)
    for _ in range(rng.integers(1, 3)):
        angle, gap = rng.uniform(0, np.pi), max(pen * between(rng, 2.5, 7), 5)
        across = np.tensordot([np.cos(angle), np.sin(angle)], np.indices(SHAPE), 1)
        across += rng.uniform(0, 6) * smooth_noise(SHAPE, 130, rng) + rng.uniform(0, 0.5) * smooth_noise(
            SHAPE, 30, rng
        )
        strokes = np.exp(-(((across % gap - gap / 2) / (pen * rng.uniform(0.7, 1))) ** 2))
        shadow = smoothstep(smooth_noise(SHAPE, 90, rng) - rng.uniform(0, 1), 0, 0.4)
        cover = np.maximum(cover, rng.uniform(0.5, 1) * strokes * shadow)
    cover *= np.clip(0.8 + rng.uniform(0.1, 0.35) * smooth_noise(SHAPE, between(rng, 3, 30), rng), 0, 1)
    return (255 * cover).astype(np.uint8)


def _bundle(rng, sheet, kind):
    """Strokes side by side: smooth, swelling in the middle, and heedless of one another."""
    pen = between(rng, 1.5, 12) * (1.5 if kind == "drawing" else 1)
    length = pen * between(rng, 8, 30) if kind == "lashes" else between(rng, 90, 700)
    count = rng.integers(1, 9) if kind == "drawing" else rng.integers(4, 22)
    gap = pen * between(rng, 1.3, 5)
    start, heading = complex(*rng.uniform(0, 2 * SIDE, 2)), rng.uniform(0, 2 * np.pi)
    curl, wave, fan = (
        rng.normal(0, 1.1),
        rng.normal(0, 0.4),
        rng.normal(0, 0.08 if kind == "lashes" else 0.02),
    )
    if count < 3:  # a lone line is told from a crack only by its breadth
        pen = max(pen, 7)
    along = np.linspace(0, 1, 40)
    for index in range(count):
        angles = heading + fan * index + rng.normal(0, 0.06) + curl * rng.normal(1, 0.15) * along
        angles += wave * np.sin(7 * along + rng.normal(0, 0.3))
        root = start + np.exp(1j * heading) * (
            1j * gap * rng.normal(index, 0.3) + rng.normal(0, 0.08 * length)
        )
        spine = root + np.cumsum(np.exp(1j * angles)) * length * rng.uniform(0.6, 1.1) / len(along)
        half = pen / 2 * rng.uniform(0.6, 1.2) * np.sin(np.pi * along ** rng.uniform(0.4, 1)).clip(0) ** 0.6
        side = 1j * np.exp(1j * angles) * half
        outline = np.concatenate([spine + side, (spine - side)[::-1]])
        fixed = np.rint(8 * np.column_stack([outline.real, outline.imag])).astype(np.int32)
        cv2.fillPoly(sheet, [fixed], (rng.uniform(120, 255),), cv2.LINE_8, 3)
