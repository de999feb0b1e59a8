"""Apples, grapes, vine leaves and a peeled lemon. Positions and sizes are in scene units."""

import numpy as np

from napari_paintreg.sample.easel import Easel, Pigment, mix, model, paint_cord
from napari_paintreg.sample.textures import smooth_noise, smoothstep

LEAD_TIN_YELLOW = Pigment((0.95, 0.78, 0.24), 0.85, 0.95)
APPLE_GREEN = Pigment((0.8, 0.7, 0.33), 0.78, 0.6)
VERMILION = Pigment((0.7, 0.24, 0.15), 0.85, 0.7)
RED_LAKE = Pigment((0.4, 0.16, 0.24), 0.75, 0.15)  # dark to the eye, clear in infrared
GRAPE_GREEN = Pigment((0.72, 0.7, 0.36), 0.6, 0.5)
COPPER_GREEN = Pigment((0.33, 0.43, 0.22), 0.16, 0.35)  # absorbs infrared
UMBER = Pigment((0.42, 0.29, 0.15), 0.35, 0.1)
PITH = Pigment((0.93, 0.88, 0.7), 0.86, 0.95)


def paint_apple(easel: Easel, x: float, y: float, radius: float, rng: np.random.Generator) -> None:
    """Paint a streaked apple that rests at (x, y)."""
    easel.ground(x, y - 0.1 * radius, 0.8 * radius, 1.3 * radius)
    y -= 0.88 * radius
    patch = easel.patch(x, y, 1.7 * radius, 1.7 * radius)
    angle = np.arctan2(patch.y, patch.x)
    girth = radius * (1 + 0.025 * np.sin(3 * angle + rng.uniform(0, 6)) + 0.012 * np.sin(5 * angle))
    u, v = patch.x / girth, patch.y / (0.92 * girth)
    eye = rng.uniform(-0.3, 0.3)
    dimple = np.exp(-(((u - eye) / 0.26) ** 2) - ((v + 0.6) / 0.15) ** 2)
    light, gleam = model(u - 5 * dimple * (u - eye), v - 7 * dimple * (v + 0.6), 70)
    light *= 1 - 0.7 * dimple
    meridian = np.arctan2(v + 0.6, u - eye)
    streaks = np.interp(meridian, np.linspace(-np.pi, np.pi, 90), rng.standard_normal(90))
    blush = 0.5 * smooth_noise(u.shape, radius * easel.unit, rng) + 0.3 * streaks + rng.uniform(-1, 1) * u
    paint = mix(APPLE_GREEN.lit(light), VERMILION.lit(light), smoothstep(blush - 2 * dimple, -1.3, 0.6))
    coverage = easel.cover(radius * (1 - np.hypot(u, v)))
    easel.lay(patch, coverage, paint, meridian, lift=0.15 * radius)
    easel.highlight(patch, 0.4 * gleam * coverage * (1 - dimple))
    stalk = np.array([[eye, -0.55], [eye + 0.04, -0.8], [eye + 0.18, -1.02]])
    paint_cord(easel, (x, y) + radius * stalk, 0.04 * radius, UMBER, shine=0.1)


def paint_grapes(easel: Easel, x: float, y: float, side: int, dark: bool, rng: np.random.Generator) -> None:
    """Paint a bunch that lies at (x, y) and tapers towards `side`."""
    easel.ground(x, y - 0.005, 0.09, 0.06)
    berries: list[tuple[float, float]] = []
    for along, up in rng.random((260, 2)).tolist():
        place = x + side * (0.2 * along - 0.08), y - 0.012 + 0.03 * along - up * 0.115 * (1.1 - along)
        if all(np.hypot(place[0] - bx, place[1] - by) > 0.021 for bx, by in berries):
            berries.append(place)
    pigment = RED_LAKE if dark else GRAPE_GREEN
    for rank, (bx, by) in enumerate(berries[::-1]):
        radius = rng.uniform(0.0155, 0.0185)
        patch = easel.patch(bx, by, 2 * radius, 2 * radius)
        u, v = patch.x / radius, patch.y / (1.1 * radius)
        light, gleam = model(u, v, 70)
        light = 0.7 * light + 0.3 * np.exp(-((u - 0.4) ** 2 + (v - 0.45) ** 2) / 0.16)
        nearness = 0.3 + 0.8 * rank / len(berries)
        coverage = easel.cover(radius * (1 - np.hypot(u, v)))
        easel.lay(patch, coverage, pigment.lit(nearness * light), np.arctan2(u, -v), lift=0.005)
        easel.highlight(patch, 0.7 * nearness * gleam * coverage)


def paint_leaf(
    easel: Easel, x: float, y: float, size: float, heading: float, rng: np.random.Generator
) -> None:
    """Paint a vine leaf whose veins meet at (x, y); `heading` is in radians from the x axis."""
    patch = easel.patch(x, y, 1.5 * size, 1.5 * size)
    buckle = smooth_noise(patch.x.shape, 0.5 * size * easel.unit, rng)
    place = (patch.x + 1.15j * patch.y) * np.exp(-1j * heading) / size
    out, angle = abs(place), np.angle(place) + 0.05 * buckle
    lobe = (angle + 0.5) % 1.0 - 0.5
    edge = (0.76 + 0.26 * np.cos(angle)) * (1 - 0.62 * abs(lobe)) + 0.03 * np.sin(44 * angle)
    edge *= smoothstep(abs(angle), 3.14, 2.6)
    veins = np.exp(-((lobe * out / 0.014) ** 2))
    veins += 0.5 * smoothstep(np.sin(34 * out * (1 - 1.1 * abs(lobe))), 0.8, 1)
    light = np.clip(0.5 + 0.15 * buckle + 0.55 * lobe - 0.2 * patch.x / size, 0.08, 1)
    paint = mix(
        COPPER_GREEN.lit(light), UMBER.lit(1.5 * light), smoothstep(out - edge + 0.1 * buckle, -0.15, 0.1)
    )
    paint = mix(paint, GRAPE_GREEN.lit(light), 0.35 * np.minimum(veins, 1))
    easel.lay(patch, easel.cover(size * (edge - out)), paint, angle + heading, lift=0.1 * size)


def paint_lemon(easel: Easel, x: float, y: float, radius: float, side: int, rng: np.random.Generator) -> None:
    """Paint a cut lemon that rests at (x, y), its face towards `side` and its peel over the table's edge."""
    easel.ground(x, y - 0.1 * radius, radius, radius)
    patch = easel.patch(x, y - 0.9 * radius, 2 * radius, 1.6 * radius)
    u, v = side * patch.x / (1.25 * radius), patch.y / radius
    pores = 0.06 * smooth_noise(u.shape, 0.004 * easel.unit, rng)
    light, gleam = model(side * u * 0.9 + pores, 0.95 * v + pores, 35)
    nipple = 0.2 * np.exp(-((v / 0.2) ** 2)) * (u < 0)
    coverage = easel.cover(radius * np.minimum(1 + nipple - np.hypot(u, v), 0.55 - u))
    peeled = smoothstep(u + 0.3 * np.sqrt(np.clip(1 - v**2, 0, 1)), 0.26, 0.32)
    paint = mix(LEAD_TIN_YELLOW.lit(light + 0.06), PITH.lit(light + 0.1), peeled)
    easel.lay(patch, coverage, paint, np.arctan2(side * u, -v), lift=0.15 * radius)
    easel.highlight(patch, 0.3 * gleam * coverage)
    out, angle = np.hypot((u - 0.52) / 0.43, v / 0.85), np.arctan2(v / 0.85, (u - 0.52) / 0.43)
    pulp = smoothstep(out, 0.86, 0.8) * smoothstep(abs(np.sin(4.5 * angle)) * out, 0.04, 0.16)
    face = mix(PITH.lit(0.75 + pores), APPLE_GREEN.lit(0.55 + 2 * pores), pulp)
    easel.lay(patch, easel.cover(0.6 * radius * (1 - out)), face, angle)
    _paint_peel(easel, x + 0.15 * side * radius, y - 0.2 * radius, rng)


def _paint_peel(easel: Easel, x: float, y: float, rng: np.random.Generator) -> None:
    """A helix of peel: the far turns show their pith, and the near turns their rind."""
    length, pitch = rng.uniform(0.17, 0.21), rng.uniform(0.066, 0.08)
    patch = easel.patch(x, y + length / 2, 0.08, length / 2 + 0.07)
    down = patch.y + length / 2
    across = (patch.x - 0.008 * np.sin(down * 22)) / (0.026 - 0.04 * down)
    turn = np.arcsin(np.clip(across, -1, 1))
    pores = smooth_noise(down.shape, 0.004 * easel.unit, rng)
    for phase, pigment, facing in ((np.pi - turn, PITH, -1), (turn, LEAD_TIN_YELLOW, 1)):
        offset = (down - pitch * phase / (2 * np.pi) + pitch / 2) % pitch - pitch / 2
        middle = down - offset
        inside = np.minimum(0.0115 + 0.0005 * pores - abs(offset), 0.022 * (1 - abs(across)))
        coverage = easel.cover(np.minimum(inside, np.minimum(middle + 0.008, length - middle)))
        light = (0.52 + 0.14 * facing - 0.36 * facing * np.sin(turn)) * (1 + 0.08 * pores)
        paint = mix(pigment.lit(light), PITH.lit(light), smoothstep(offset, -0.006, -0.009))
        easel.lay(patch, coverage, paint, 0.5 * facing, lift=0.008)
