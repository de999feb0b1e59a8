"""Patches of paint without cracks, from smooth glazes to heavy impasto, each seen in every modality."""

import cv2
import numpy as np

from napari_paintreg.sample.panel import paint_panel
from napari_paintreg.sample.textures import smooth_noise, smoothstep, wood_grain

SIDE = 384
SHAPE = (SIDE, SIDE)
MOST_STROKES = 450


def between(rng, low, high):
    """A number whose logarithm is uniform."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def clouds(rng, finest, slope, shape=SHAPE):
    """Noise of unit variance at all sizes from `finest` up; `slope` 0 gives every octave the same share."""
    cells = finest * 2.3 ** np.arange(int(np.log(shape[0] / finest) / np.log(2.3)) + 1)
    noise = sum(np.float32(cell**slope) * smooth_noise(shape, float(cell), rng) for cell in cells)
    return noise / noise.std()


def paint_scene(seed):
    """(5, SIDE, SIDE) uint8: visible under two lights, infrared, ultraviolet, X-ray."""
    rng = np.random.default_rng([0, seed])
    palette = _palette(rng)
    paint, regions = _lay_in(rng, palette)
    height = np.zeros(SHAPE, np.float32)
    lead = paint[..., 3] * np.float32(rng.uniform(0.1, 1))
    if rng.random() < 0.85:
        _brush(rng, palette, regions, paint, height, lead)
    support = (
        _weave(rng, between(rng, 3.5, 28))
        if rng.random() < 0.6
        else _turned(rng, wood_grain((2 * SIDE,) * 2, between(rng, 3, 25), rng))
    )
    height += np.float32(between(rng, 0.01, 0.25)) * support * np.exp(-np.abs(height))
    height += np.float32(between(rng, 0.01, 0.15)) * smooth_noise(SHAPE, between(rng, 1.5, 5), rng)
    varnish = 0.35 + between(rng, 0.01, 0.12) * clouds(rng, 12, 0.5)
    varnish *= 1 - 0.7 * smoothstep(clouds(rng, 4, 0.5), 1.9, 2.3)
    lead = lead / (lead.mean() + 1e-3)
    lead *= np.maximum(1 + between(rng, 0.02, 0.4) * support, 0)
    lead += between(rng, 0.01, 0.3) * support + between(rng, 0.02, 0.4) * clouds(rng, 6, 0.6)
    views = [
        _lit(rng, paint[..., 0], height),
        _lit(rng, paint[..., 0] ** rng.uniform(0.6, 1.4) * 0.6 + 0.4 * paint[..., 2], height),
        _lit(rng, paint[..., 1], height * np.float32(rng.uniform(0.1, 0.8))),
        varnish * (0.4 + paint[..., 2]) * (1 + 0.1 * np.tanh(height - cv2.blur(height, (9, 9)))),
        np.tanh(between(rng, 0.15, 0.7) * np.maximum(lead + 0.3, 0)) ** rng.uniform(0.8, 2.2),
    ]
    return _bytes(views)


def impasto_scene(seed):
    """(2, SIDE, SIDE) uint8: heavy paint in visible light, and on a hard film that shows mostly its thickness."""
    rng = np.random.default_rng([10, seed])
    palette = _palette(rng)
    palette[:, 0] = palette[:, 0].mean() + (palette[:, 0] - palette[:, 0].mean()) * between(rng, 0.25, 1)
    paint, regions = _lay_in(rng, palette)
    height, lead = np.zeros(SHAPE, np.float32), paint[..., 3] * np.float32(rng.uniform(0.1, 1))
    _brush(rng, palette, regions, paint, height, lead, between(rng, 2.5, 16))
    weave = _weave(rng, between(rng, 2.5, 10))
    relief = height / (height.std() + 1e-3) * between(rng, 0.4, 2.5)
    relief += between(rng, 0.02, 0.2) * (weave * np.exp(-np.abs(relief)) + smooth_noise(SHAPE, 2.5, rng))
    mass = lead / (lead.std() + 1e-3) + between(rng, 0.1, 2) * height / (height.std() + 1e-3)
    mass = (mass - mass.mean()) / mass.std()
    mass += between(rng, 0.03, 0.3) * weave + between(rng, 0.1, 0.7) * clouds(rng, between(rng, 4, 20), 0.5)
    film = 0.5 + 0.45 * np.tanh(between(rng, 0.4, 1.6) * (mass + rng.normal(0, 0.4)))
    return _bytes([_lit(rng, paint[..., 0], relief), film])


def still_life(seed):
    """The sample painting, small, as `paint_scene` gives it. This one has cracks of its own."""
    rng = np.random.default_rng([1, seed])
    panel = paint_panel((int(rng.uniform(1, 1.8) * SIDE),) * 2, rng=rng)
    views = (
        panel.visible[..., 1],
        panel.visible[..., 0],
        panel.infrared,
        panel.ultraviolet[..., 1],
        panel.xray,
    )
    return _bytes([cv2.resize(view, SHAPE, interpolation=cv2.INTER_AREA) for view in views])


def cracked_panel(seed):
    """(5, SIDE, SIDE) uint8: a piece of the sample painting in each modality, then its cracks."""
    rng = np.random.default_rng([5, seed])
    side = int(rng.uniform(1.4, 3.4) * SIDE)
    panel = paint_panel((side, side), rng=rng)
    top, left = ((side - SIDE) * rng.uniform([0.5, 0.15], [0.85, 0.85])).astype(int)
    views = (
        panel.infrared,
        panel.visible[..., 1],
        panel.ultraviolet[..., 1],
        panel.xray,
        panel.cracks | panel.split,
    )
    return _bytes([view[top : top + SIDE, left : left + SIDE] for view in views])


def fabric(seed):
    """(SIDE, SIDE) float16 of unit variance: weave, wood or bristle marks, broken up by paint."""
    rng = np.random.default_rng([4, seed])
    large, kind = (2 * SIDE,) * 2, rng.random()
    if kind < 0.55:
        texture = _weave(rng, between(rng, 4, 20))
    elif kind < 0.65:
        texture = _turned(rng, wood_grain(large, between(rng, 3, 20), rng))
    else:
        furrow = between(rng, 1.5, 5)
        streaks = smooth_noise(large, (furrow * between(rng, 3, 20), furrow), rng)
        streaks += rng.uniform(0, 1) * smooth_noise(large, (furrow * between(rng, 8, 40), 2.5 * furrow), rng)
        texture = _turned(rng, streaks)
    sway, run = between(rng, 0.2, 1.5) if kind < 0.65 else between(rng, 1, 15), between(rng, 25, 90)
    rows, columns = (
        axis + sway * smooth_noise(SHAPE, run, rng) + rng.uniform(0, 0.6) * smooth_noise(SHAPE, 6, rng)
        for axis in np.indices(SHAPE, np.float32)
    )
    texture = cv2.remap(texture, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    texture += rng.uniform(0, 0.9) * clouds(rng, between(rng, 2, 5), -0.3)
    # Lead fills the hollows and leaves the crowns bare, which narrows one or the other to lines.
    texture = np.logaddexp(0, between(rng, 0.3, 2) * (texture + rng.uniform(0, 1) * clouds(rng, 8, 0.2)))
    texture *= np.exp(rng.uniform(0, 0.6) * clouds(rng, 10, 0.3))
    return ((texture - texture.mean()) / texture.std()).astype(np.float16)


def _bytes(views):
    return (np.clip(views, 0, 1) * 255).round().astype(np.uint8)


def _palette(rng):
    """Rows of visible, infrared and ultraviolet brightness, and lead. They are related, but loosely."""
    count = rng.integers(3, 12)
    visible = np.clip(rng.uniform(0.2, 0.75) + between(rng, 0.05, 0.4) * rng.normal(size=count), 0.03, 0.95)
    infrared = np.where(rng.random(count) < 0.7, visible ** rng.uniform(0.15, 1, count), rng.random(count))
    ultraviolet = np.clip(visible * rng.uniform(0.3, 1.2, count) + rng.normal(0, 0.1, count), 0.02, 1)
    lead = (0.1 + visible) ** rng.uniform(0, 2) * np.exp(rng.normal(0, rng.uniform(0.3, 1), count))
    return np.column_stack([visible, infrared, ultraviolet, lead]).astype(np.float32)


def _lay_in(rng, palette):
    """Shaded areas of colour with hard or soft outlines."""
    size, finest = between(rng, 40, 400), between(rng, 4, 40)
    shares = [
        smooth_noise(SHAPE, (size * between(rng, 0.5, 2), size), rng)
        + 0.15 * smooth_noise(SHAPE, finest, rng)
        for _ in palette
    ]
    regions = np.argmax(shares, axis=0)
    soft = smoothstep(smooth_noise(SHAPE, 100, rng), -0.5, 1)[..., None]
    paint = palette[regions]
    paint = cv2.GaussianBlur(paint, (0, 0), 0.8) * (1 - soft) + soft * cv2.blur(
        paint, (rng.integers(3, 25),) * 2
    )
    shade = np.exp(between(rng, 0.02, 0.3) * clouds(rng, between(rng, 2, 30), rng.uniform(0.2, 1)))
    paint *= shade[..., None] ** rng.uniform(0.2, 1.2, 4).astype(np.float32)
    return paint, regions


def _brush(rng, palette, regions, paint, height, lead, brush=None):
    """Lay strokes in place. The lead of a covered stroke stays, as it does in an X-ray."""
    brush, impasto = brush or between(rng, 3.5, 35), between(rng, 0.3, 5)
    opacity, disorder, stray = between(rng, 0.15, 2), between(rng, 0.1, 2), rng.uniform(0, 0.6)
    flow = rng.uniform(0, np.pi) + rng.uniform(0, 1) * smooth_noise(SHAPE, 120, rng)
    rows, columns = np.indices(SHAPE, np.float32)
    for axis in (rows, columns):
        axis += between(rng, 0.03, 0.35) * brush * smooth_noise(SHAPE, 2 * brush + 6, rng)
        axis += between(rng, 0.1, 0.7) * smooth_noise(SHAPE, 5, rng)
    furrow = between(rng, 2, 7)
    hairs = smooth_noise((512, 512), (furrow, furrow * between(rng, 4, 25)), rng)
    hairs = 0.8 * hairs + 0.6 * smooth_noise((512, 512), (3 * furrow, 90), rng)
    for _ in range(min(int(between(rng, 1, 6) * SIDE**2 / (9 * brush**2)) + 2, MOST_STROKES)):
        half = brush * between(rng, 0.35, 1.6)
        reach = half * between(rng, 1.3, 7)
        y, x = rng.integers(0, SIDE, 2).tolist()
        box = int(reach + half) + 3
        window = np.s_[max(y - box, 0) : y + box, max(x - box, 0) : x + box]
        angle = float(flow[y, x] + disorder * rng.normal())
        cos, sin = float(np.cos(angle)), float(np.sin(angle))
        dx, dy = columns[window] - x, rows[window] - y
        along = dx * cos + dy * sin
        across = dy * cos - dx * sin - float(rng.normal(0, 0.3)) / reach * along**2
        bristles = cv2.remap(hairs, along + x, across + y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
        inside = (
            1 - np.hypot(across / half, (along / reach) ** 2) + between(rng, 0.02, 0.25) * bristles
        ) * half
        cover = np.clip(inside / between(rng, 0.8, 3), 0, 1)
        rim = np.exp(-(((inside - 1.5) / between(rng, 1, 2 + half / 4)) ** 2))
        load = between(rng, 0.3, 2)
        thickness = 0.6 + rng.uniform(0, 1.2) * rim * (1 + np.tanh(across * float(rng.normal()) / half))
        thickness = load * cover * np.maximum(thickness + rng.uniform(0.1, 0.6) * bristles, 0)
        first, second = palette[rng.integers(len(palette), size=2)]
        if rng.random() > stray:
            first = palette[regions[y, x]] * np.float32(np.exp(rng.normal(0, 0.15)))
        streaks = np.clip(0.1 + between(rng, 0.02, 0.4) * bristles, 0, 1)[..., None]
        hiding = (cover * min(opacity * rng.uniform(0.5, 1.5), 1))[..., None]
        paint[window] += (first + (second - first) * streaks - paint[window]) * hiding
        height[window] += impasto * thickness - 0.7 * cover * height[window]
        lead[window] += thickness * first[3] - rng.uniform(0, 0.6) * cover * lead[window]


def _weave(rng, pitch):
    """Canvas of unit variance: uneven threads, over and under."""
    shape = (2 * SIDE,) * 2
    rows, columns = np.indices(shape, np.float32)
    wobble = rng.uniform(0.05, 0.3)
    weft = rows / pitch + wobble * smooth_noise(shape, (2 * pitch, 8 * pitch), rng)
    warp = columns / pitch / between(rng, 0.75, 1.3) + wobble * smooth_noise(
        shape, (8 * pitch, 2 * pitch), rng
    )
    over = rng.uniform(0, 0.8) * np.sin(np.pi * weft) * np.sin(np.pi * warp)
    sharp = between(rng, 0.5, 3)
    threads = [
        np.abs(np.sin(np.pi * phase)) ** sharp * (1 + sign * over + 0.3 * smooth_noise(shape, slub, rng))
        for phase, sign, slub in ((weft, 1, (pitch, 9 * pitch)), (warp, -1, (9 * pitch, pitch)))
    ]
    cloth = np.maximum(*threads) if rng.random() < 0.5 else threads[0] + between(rng, 0.3, 3) * threads[1]
    return _turned(rng, (cloth - cloth.mean()) / cloth.std() * rng.choice([-1, 1]))


def _turned(rng, large):
    """The middle of a texture of twice the side, mostly upright."""
    degrees = rng.normal(0, 2) + 90 * rng.integers(4) if rng.random() < 0.7 else rng.uniform(0, 360)
    matrix = cv2.getRotationMatrix2D((SIDE, SIDE), degrees, 1)
    matrix[:, 2] -= SIDE / 2
    return cv2.warpAffine(large.astype(np.float32), matrix, SHAPE)


def _lit(rng, colour, height):
    """Raking shade, dirt in the hollows and glints on the ridges."""
    height = cv2.GaussianBlur(height.astype(np.float32), (0, 0), 0.7)
    angle = rng.uniform(0, 2 * np.pi)
    down, right = np.gradient(height)
    slope = float(np.cos(angle)) * right + float(np.sin(angle)) * down
    hollow = np.maximum(cv2.GaussianBlur(height, (0, 0), between(rng, 1.5, 5)) - height, 0)
    shade = (1 + between(rng, 0.1, 0.7) * np.tanh(slope)) * np.exp(-between(rng, 0.03, 0.5) * hollow)
    glint = np.exp(-(((slope - rng.uniform(0.3, 1)) / 0.2) ** 2)) * smoothstep(
        smooth_noise(SHAPE, 6, rng), -0.5, 2
    )
    return colour * shade + between(rng, 0.02, 0.5) * glint
