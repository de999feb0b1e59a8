"""Underdrawing as a brush or pen makes it: contours and their echoes, folds, ornament, washes and hatching."""

import cv2
import numpy as np

from napari_paintreg.sample.textures import smooth_noise, smoothstep
from training.scenes import SHAPE, SIDE, between

FINE = 2  # the sheet is drawn this many times larger


def drawing(seed):
    """(SIDE, SIDE) uint8 cover of ink."""
    rng = np.random.default_rng([7, seed])
    pen = between(rng, 2.2, 8)
    clear = np.ones(SHAPE, np.float32)
    for _ in range(rng.integers(2, 7)):
        sheet = np.zeros((FINE * SIDE,) * 2, np.uint8)
        hand = rng.choice([_contours, _hatching, _ornament], p=[0.45, 0.4, 0.15])
        region = hand(rng, sheet, pen * between(rng, 0.75, 1.3))
        ink = cv2.resize(sheet, SHAPE, interpolation=cv2.INTER_AREA) / np.float32(255)
        ink *= np.clip(0.75 + rng.uniform(0.05, 0.3) * smooth_noise(SHAPE, between(rng, 6, 50), rng), 0, 1)
        ink *= np.clip(1 + rng.uniform(0, 0.25) * smooth_noise(SHAPE, between(rng, 2, 6), rng), 0, 1.3)
        clear *= 1 - np.clip(
            region * (ink * rng.uniform(0.5, 1) + rng.uniform(0, 0.25) * np.ndim(region) / 2), 0, 1
        )
    return (255 * cv2.GaussianBlur(1 - clear, (0, 0), pen * between(rng, 0.12, 0.35))).astype(np.uint8)


def _spine(rng, length, bend):
    """A smooth curve from the origin, as complex numbers, and its unit normals."""
    along = np.linspace(0, 1, 60)
    angles = rng.uniform(0, 2 * np.pi) + bend * sum(
        rng.normal(0, 1 / wave**1.3) * np.sin(np.pi * wave * along + rng.uniform(0, 7))
        for wave in (1, 2, 3, 5)
    )
    if rng.random() < 0.25:  # a hook, as at the end of a fold
        angles += rng.normal(0, 2.5) * along**8
    return np.cumsum(np.exp(1j * angles)) * length / len(along), 1j * np.exp(1j * angles)


def _stroke(rng, sheet, spine, normals, pen):
    along = np.linspace(0, 1, len(spine))
    swell = np.sin(np.pi * along ** rng.uniform(0.5, 1.5)).clip(0) ** rng.uniform(0.1, 0.7)
    half = pen / 2 * swell * (1 + 0.2 * np.sin(rng.uniform(3, 25) * along + rng.uniform(0, 7)))
    outline = np.concatenate([spine + normals * half, (spine - normals * half)[::-1]])
    fixed = np.rint(8 * FINE * np.column_stack([outline.real, outline.imag])).astype(np.int32)
    cv2.fillPoly(sheet, [fixed], (rng.uniform(140, 255),), cv2.LINE_8, 3)


def _anywhere(rng):
    return complex(*rng.uniform(0, SIDE, 2))


def _contours(rng, sheet, pen):
    for _ in range(rng.integers(3, 14)):
        spine, normals = _spine(rng, between(rng, 50, 500), between(rng, 0.15, 1.3))
        spine += _anywhere(rng) - spine.mean()
        gap, fan = pen * between(rng, 1.5, 4), np.linspace(1, between(rng, 0.3, 2.5), len(spine))
        for echo in range(int(between(rng, 1, 9))):
            part = slice(rng.integers(15), len(spine) - rng.integers(15))
            beside = spine + normals * fan * gap * rng.normal(echo, 0.15)
            _stroke(rng, sheet, beside[part], normals[part], pen * between(rng, 0.6, 1.5))
    return 1


def _hatching(rng, sheet, pen):
    """Strokes side by side, often crossed by a second and third set. Returns where the shadow lies."""
    middle, gap, turn = _anywhere(rng), pen * between(rng, 1.8, 4), np.exp(1j * rng.uniform(0, 7))
    for _ in range(rng.choice([1, 2, 3], p=[0.35, 0.55, 0.1])):
        layer = np.zeros_like(sheet)
        spine, normals = _spine(rng, between(rng, 70, 420), between(rng, 0.08, 0.5))
        turn *= np.exp(1j * rng.uniform(0.6, 1.7))
        onto = turn * abs(spine[-1] - spine[0]) / (spine[-1] - spine[0])
        spine, normals = (spine - spine.mean()) * onto, normals * onto
        count, fan = int(rng.uniform(60, 200) / gap), rng.normal(0, 0.015)
        for index in range(-count, count):
            lean = np.exp(1j * (fan * index + rng.normal(0, 0.02)))
            root = middle + turn * (1j * gap * rng.normal(index, 0.13) + rng.normal(0, 6))
            _stroke(rng, layer, root + spine * lean, normals * lean, pen * between(rng, 0.75, 1.25))
        sheet[:] = 255 - (255 - sheet) * (1 - 0.8 * layer / 255)
    return smoothstep(
        smooth_noise(SHAPE, between(rng, 70, 200), rng) + rng.uniform(0, 1), 0, between(rng, 0.05, 0.6)
    )


def _ornament(rng, sheet, pen):
    middle, spread = _anywhere(rng), between(rng, 25, 110)
    for _ in range(int(between(rng, 0.2, 1) * (spread / pen) ** 2 / 2) + 5):
        spine, normals = _spine(rng, pen * between(rng, 3, 12), between(rng, 0.5, 2.2))
        _stroke(rng, sheet, spine + middle + spread * complex(*rng.normal(size=2)), normals, pen)
    return 1
