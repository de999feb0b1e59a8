"""Simulated pictures of paint on canvas, each with its weave alone."""

import cv2
import numpy as np

from napari_paintreg.canvas.patch import Patch
from napari_paintreg.sample.cracks import grow_cracks
from napari_paintreg.sample.textures import smooth_noise, smoothstep, wood_grain
from napari_paintreg.sample.weave import along_threads, thread_places
from training.lines import lookalikes
from training.photographs import photograph
from training.scenes import SHAPE, SIDE, between, clouds, impasto_scene, paint_scene
from training.stock import any_of, piece, through_camera


def material(seed):
    """(5, SIDE, SIDE) uint8: three pictures of paint, cracks, and lines or specks."""
    rng = np.random.default_rng([11, seed])
    views = paint_scene(seed)
    third = photograph(seed) if seed % 3 == 0 else impasto_scene(seed)[seed % 2]
    zoom = between(rng, 0.7, 2)
    side = int(SIDE / zoom)
    cracks = grow_cracks((side, side), between(rng, 12, 70), rng, elongation=between(rng, 1, 2.5))
    cracks = (255 * cv2.resize(cracks, SHAPE).clip(0, 1)).astype(np.uint8)
    return np.stack([views[4], any_of(rng, views), third, cracks, lookalikes(seed)])


def _lattice(rng):
    """Each pixel's place among the threads of both families, and their wave vectors."""
    finer = between(rng, 2.6, 7) if rng.random() < 0.2 else rng.uniform(6.5, 16)
    periods = rng.permutation([finer, min(finer * (1 + abs(rng.normal(0, 0.35))), 26)])
    tilt = np.radians(rng.normal(0, 2.5) if rng.random() < 0.7 else rng.uniform(-45, 45))
    y, x = np.indices(SHAPE, np.float32)
    places, vectors = [], []
    for period, turn in zip(periods, (tilt, tilt + np.pi / 2 + rng.normal(0, 0.04)), strict=True):
        across, along = x * np.cos(turn) + y * np.sin(turn), y * np.cos(turn) - x * np.sin(turn)
        for cell, slope in (
            (period * between(rng, 12, 40), between(rng, 0.005, 0.04)),
            (3 * period, between(rng, 0.002, 0.03)),
        ):
            across = across + slope * cell * smooth_noise(SHAPE, cell, rng)
        if rng.random() < 0.2:
            scallop = between(rng, 5, 14) * period
            across += (
                rng.uniform(0, 0.25)
                * scallop
                * np.cos(along / scallop + rng.uniform(0, 7))
                * smoothstep(across, across.min(), across.max())
            )
        places.append(thread_places(across, period, between(rng, 0.03, 0.17), rng))
        turn += rng.normal(0, 0.02)
        vectors.append(np.array([np.cos(turn), np.sin(turn)]) / period * rng.normal(1, 0.04))
    return places, np.array(vectors)


def _relief(rng, i, j):
    """The height of threads that go over and under, to be filled by a ground."""
    repeat, crimp, heights = rng.choice([2, 3, 4], p=[0.88, 0.06, 0.06]), rng.uniform(0, 0.7), []
    for sign, own, other in ((1, i, j), (-1, j, i)):
        whole = np.rint(own)
        slubs = along_threads(whole, other, between(rng, 3, 40), rng)
        off = own - whole + between(rng, 0.01, 0.08) * along_threads(whole, other, between(rng, 1, 5), rng)
        over = sign * np.cos(2 * np.pi * (whole + other) / repeat)
        width = rng.uniform(0.28, 0.55) * np.exp(
            between(rng, 0.03, 0.25) * slubs + rng.uniform(-0.05, 0.25) * over
        )
        profile = (1 - (off / np.minimum(width, 0.6)) ** 2).clip(0) ** rng.uniform(0.5, 1.5)
        rough = between(rng, 0.02, 0.3) * along_threads(whole, other, rng.uniform(1, 2), rng)
        heights.append(
            profile * between(rng, 0.6, 1.4) * (1 + crimp * over + between(rng, 0.05, 0.35) * slubs + rough)
        )
    both = rng.uniform(0, 1)
    height = both * sum(heights) + (1 - both) * np.maximum(*heights)
    height += between(rng, 0.01, 0.15) * height * smooth_noise(SHAPE, between(rng, 1.5, 5), rng)
    height = (height - height.mean()) / height.std()
    return np.tanh(between(rng, 0.1, 1.2) * (height + rng.normal(0, 0.7)))


def _stripes(rng, i, j):
    """Two families of lines of any profile, with marks where they cross."""
    lines = [abs(np.cos(np.pi * one)) ** between(rng, 1.5, 7) for one in (i, j)]
    length, spread = between(rng, 1.5, 25), between(rng, 0.1, 0.5)
    weave = sum(
        between(rng, 0.55, 1.3)
        * line
        * (1 + spread * along_threads(own, other, length * between(rng, 0.6, 1.6), rng))
        for line, own, other in zip(lines, (i, j), (j, i), strict=True)
    )
    shift = rng.choice([0, 0.5], 2, p=[0.7, 0.3])
    checker = np.sin(np.pi * (i + shift[0])) * np.sin(np.pi * (j + shift[1]))
    return weave + rng.uniform(-0.8, 1.2) * lines[0] * lines[1] + rng.uniform(0, 0.7) * checker


def _paint(rng, stock):
    """Around zero, with a range of about one."""
    paint = 0
    for _ in range(rng.integers(1, 3)):
        layer = piece(
            rng,
            any_of(rng, any_of(rng, stock)[:3]),
            int(SIDE / between(rng, 1, 2.2)) if rng.random() < 0.5 else SIDE,
        )
        layer = cv2.resize(layer, SHAPE, interpolation=cv2.INTER_CUBIC)
        paint += (layer - layer.mean()) / (layer.std() + 8) * between(rng, 0.02, 0.2)
    paint += between(rng, 0.005, 0.09) * clouds(rng, between(rng, 1.5, 8), rng.uniform(-0.2, 0.6))
    if rng.random() < 0.4:  # the grain of a film, or of a coarse ground
        paint += between(rng, 0.008, 0.04) * clouds(rng, between(rng, 1, 3), rng.uniform(-0.7, -0.1))
    if rng.random() < 0.3:
        paint += between(rng, 0.005, 0.06) * np.rot90(
            wood_grain(SHAPE, between(rng, 3, 25), rng), rng.integers(2)
        )
    return paint


def _strokes(rng, vectors):
    """The cover of long strokes of the brush that run nearly along the threads, and must not be taken for them."""
    cover = np.zeros(SHAPE, np.float32)
    for _ in range(rng.integers(2, 9)):
        vector, middle = complex(*any_of(rng, vectors)), complex(*rng.uniform(0, SIDE, 2))
        heading = 1j * vector / abs(vector) * np.exp(1j * rng.normal(0, 0.12))
        along = np.linspace(-1, 1, 12)
        spine = middle + heading * between(rng, 25, 200) * (along + 1j * rng.normal(0, 0.07) * along**2)
        half = 1j * heading * between(rng, 0.15, 1.1) / abs(vector) * (1.05 - along**2) ** 0.5
        rim = np.concatenate([spine + half, (spine - half)[::-1]])
        cv2.fillPoly(cover, [np.stack([rim.real, rim.imag], axis=1).astype(np.int32)], rng.uniform(0.4, 1))
    return cv2.GaussianBlur(cover, (0, 0), between(rng, 0.6, 2.5))


def _metal(rng):
    """The cover of a few staples and tacks."""
    cover = np.zeros(SHAPE, np.uint8)
    for _ in range(rng.integers(1, 5)):
        corners = rng.uniform(0, SIDE, 2) + np.cumsum(rng.normal(0, between(rng, 10, 90), (3, 2)), axis=0)
        cv2.polylines(cover, [corners.astype(np.int32)], False, 255, int(between(rng, 4, 45)), cv2.LINE_AA)
    return cv2.GaussianBlur(cover / np.float32(255), (0, 0), between(rng, 0.4, 1.5) * rng.choice([1, 4]))


def example(seed, stock):
    """(6, SIDE, SIDE) float16: the network's input, then the answer that it should give."""
    rng = np.random.default_rng([12, seed])
    places, vectors = _lattice(rng)
    weave = (_relief if rng.random() < 0.6 else _stripes)(rng, *places).astype(np.float32)
    if rng.random() < 0.12:  # in a photograph, lit from one side
        weave = sum(
            rng.normal() * cv2.Sobel(cv2.GaussianBlur(weave, (0, 0), 1), -1, *way) for way in ((1, 0), (0, 1))
        )
    weave = rng.choice([-1, 1]) * (weave - weave.mean()) / weave.std()
    paint = _paint(rng, stock)
    shows = between(rng, 0.015, 0.17) * np.exp(
        rng.uniform(0.05, 0.4) * smooth_noise(SHAPE, between(rng, 40, 300), rng)
    )
    shows *= np.exp(rng.normal(0, 1.5) * cv2.GaussianBlur(paint, (0, 0), between(rng, 1, 4)))
    if rng.random() < 0.5:
        strokes = _strokes(rng, vectors)
        paint += strokes * between(rng, 1.2, 5) * shows.mean() * rng.choice([-1, 1], p=[0.2, 0.8])
        shows *= 1 - rng.uniform(0, 1) * strokes
    if rng.random() < 0.25:
        shows *= smoothstep(
            clouds(rng, between(rng, 20, 100), 0.7), rng.uniform(-1.3, 0) - between(rng, 0.05, 1), 0
        )
    shows *= rng.random() > 0.03
    hardness, middle = (between(rng, 1, 7), rng.normal(0, 0.08)) if rng.random() < 0.5 else (0.1, 0)
    *_, cracks, marks = piece(rng, any_of(rng, stock), SIDE) / 255
    depth, ink = (
        (rng.random() < 0.55) * between(rng, 0.04, 0.35) * rng.choice([-1, 1], p=[0.85, 0.15]),
        (rng.random() < 0.3) * rng.normal(0, 0.15),
    )
    paint += depth * cracks + ink * marks

    def film(values):
        return np.tanh(hardness * (values + middle)) / hardness

    clean = (film(paint + shows) + film(paint - shows)) / 2
    weave = film(paint + shows * weave) - clean
    if rng.random() < 0.3:
        cover = _metal(rng)
        level = rng.choice([-1, 1], p=[0.2, 0.8]) * rng.uniform(1, 3.5) * (clean + weave).std()
        clean, weave = clean + cover * (level + rng.uniform(0, 0.3) * clean - clean), weave * (1 - cover)
    soft = between(rng, 0.3, 0.4 + 0.1 / np.linalg.norm(vectors, axis=1).max())
    clean, weave = (cv2.GaussianBlur(one.astype(np.float32), (0, 0), soft) for one in (clean, weave))
    picture = 0.5 + clean + weave
    if rng.random() < 0.2:
        picture = through_camera(rng, picture, 0)
    noise = cv2.GaussianBlur(rng.standard_normal(SHAPE, np.float32), (0, 0), between(rng, 0.3, 1))
    planes, unit = Patch.of(
        picture + between(rng, 0.002, 0.03) * noise, np.ones(SHAPE, bool), vectors
    ).planes()
    weave = np.pad(weave, [(0, len(unit) - SIDE)] * 2) / unit
    return np.vstack([planes, weave[None].clip(-20, 20)])[:, :SIDE, :SIDE].astype(np.float16)
