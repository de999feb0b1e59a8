"""The stoneware jug, the roemer and the pewter plate. Positions and sizes are in scene units."""

import cv2
import numpy as np

from napari_paintreg.sample.easel import TILT, Easel, Patch, Pigment, mix, model, paint_cord
from napari_paintreg.sample.textures import smooth_noise, smoothstep

STONEWARE = Pigment((0.8, 0.77, 0.7), 0.72, 0.7)
SMALT = Pigment((0.2, 0.31, 0.55), 0.68, 0.4)  # as pale as its ground in infrared, so the ornament fades
EARTHENWARE = Pigment((0.56, 0.36, 0.21), 0.62, 0.55)
PEWTER = Pigment((0.66, 0.67, 0.66), 0.45, 0.6)
GREEN_GLASS = Pigment((0.36, 0.41, 0.26), 0.35, 0.25)
WINE = Pigment((0.74, 0.6, 0.22), 0.65, 0.4)

# Profiles: (height above the foot, radius), both as fractions of the vessel's height.
JUG = ((0, 0.17), (0.04, 0.16), (0.08, 0.13), (0.2, 0.22), (0.36, 0.29), (0.5, 0.295), (0.62, 0.24))
JUG_NECK = ((0.72, 0.12), (0.78, 0.1), (0.93, 0.105), (1, 0.125))
ROEMER = ((0, 0.19), (0.05, 0.16), (0.11, 0.105), (0.4, 0.105), (0.47, 0.18), (0.58, 0.25), (0.74, 0.27))
ROEMER_LIP = ((0.88, 0.245), (1, 0.205))


def paint_jug(easel: Easel, x: float, y: float, height: float, side: int, rng: np.random.Generator) -> None:
    """Paint a jug that stands at (x, y), with its handle to the right (`side` 1) or left (-1)."""
    blue = rng.random() > 0.35
    body = STONEWARE if blue else EARTHENWARE
    turn = np.linspace(-2.1, 1.15, 16)
    handle = np.column_stack([side * (0.19 + 0.17 * np.cos(turn)), -0.71 + 0.19 * np.sin(turn)])
    paint_cord(easel, (x, y) + height * handle, 0.026 * height, body)
    patch, level, around, slope, coverage = _turn(easel, x, y, height, JUG + JUG_NECK)
    ridges = np.sin(level * 230) * (smoothstep(level, 0.17, 0.13) + smoothstep(abs(level - 0.85), 0.13, 0.1))
    mottle = smooth_noise(level.shape, 0.012 * easel.unit, rng)
    slope = slope + 0.3 * ridges + 0.025 * mottle
    norm = np.hypot(1, slope)
    light, gleam = model(around / norm, slope / norm, 160)
    light *= 1 + 0.04 * mottle
    longitude = np.arcsin(around) + rng.uniform(0, 1)
    ornament = _ornament(longitude, level, int(rng.integers(5, 9)))
    paint = mix(body.lit(light), (SMALT if blue else STONEWARE).lit(light), ornament * (1 if blue else 0.8))
    easel.lay(patch, coverage, paint, -0.9 * around)
    easel.highlight(patch, 0.9 * gleam * coverage)
    lip = JUG_NECK[-1][1] * height
    mouth = easel.patch(x, y - height, lip, lip)
    inside = easel.cover(TILT * (lip - np.hypot(mouth.x, mouth.y / TILT)))
    easel.lay(mouth, inside, body.lit(0.02 + 0.2 * smoothstep(mouth.x, 0, lip)), 0.0)
    paint_cord(easel, _circle(x, y - height, lip), 0.009 * height, body, shine=0.5)


def paint_roemer(easel: Easel, x: float, y: float, height: float, rng: np.random.Generator) -> None:
    """Paint a green glass of white wine that stands at (x, y)."""
    patch, level, around, slope, coverage = _turn(easel, x, y, height, ROEMER + ROEMER_LIP)
    fill = rng.uniform(0.68, 0.78)
    edge = around**4
    behind = easel.paint[patch.window] * np.array([0.62, 0.7, 0.5, 0.75, 0.8], np.float32)
    glass = mix(behind, GREEN_GLASS.lit(0.45 - 0.38 * around), 0.06 + 0.6 * edge)
    # The bowl is a lens: the wine glows on the side away from the window.
    glow = 0.1 + 0.75 * np.exp(-(((around - 0.4) / 0.42) ** 2) - ((level - 0.55) / 0.1) ** 2)
    wine = smoothstep(level, fill + 0.006, fill - 0.006) * smoothstep(level, 0.42, 0.48)
    glass = mix(glass, WINE.lit(glow), 0.6 * wine)
    threads = 0.3 + 0.25 * np.sin(level * 260) * smoothstep(level, 0.12, 0.09) - 0.22 * around
    glass = mix(glass, GREEN_GLASS.lit(threads), 0.7 * smoothstep(level, 0.45, 0.4))
    easel.lay(patch, coverage, glass, -0.9 * around)
    surface = np.hypot(patch.x, (patch.y + (fill - 0.5) * height) / TILT) / (0.262 * height)
    easel.glaze(patch, 0.4 * smoothstep(surface, 1, 0.95), WINE.lit(0.3 + 0.15 * around))
    easel.highlight(patch, 0.16 * np.exp(-(((surface - 0.98) / 0.03) ** 2)) * coverage)
    for longitude, latitude, size, strength in ((-0.55, 0.86, 1.0, 0.75), (0.55, 0.6, 0.6, 0.4)):
        u, v = abs(around - longitude) / (0.15 * size), abs(level - latitude) / (0.06 * size)
        panes = smoothstep(np.maximum(u, v), 1.05, 0.8) * smoothstep(np.minimum(u, v), 0.04, 0.2)
        easel.highlight(patch, strength * panes)
    easel.highlight(patch, 0.2 * np.exp(-(((around + 0.93) / 0.04) ** 2)) * coverage * (slope < 1))
    rim = np.hypot(patch.x, (patch.y + 0.5 * height) / TILT) / (ROEMER_LIP[-1][1] * height)
    easel.glaze(patch, 0.35 * smoothstep(rim, 1, 0.95), GREEN_GLASS.lit(0.3 + 0.2 * around))
    glint = 0.16 + 0.13 * np.sin(patch.x / height * 22 + 4)
    easel.highlight(patch, glint * np.exp(-(((rim - 1) / 0.035) ** 2)))
    for across, up in ((-0.095, 0.33), (0.01, 0.3), (0.1, 0.33), (-0.055, 0.17), (0.06, 0.17)):
        prunt = easel.patch(x + across * height, y - up * height, 0.06 * height, 0.06 * height)
        u, v = prunt.x / (0.036 * height), prunt.y / (0.04 * height)
        light, gleam = model(0.8 * u + 0.25 * np.sin(8 * u), 0.8 * v + 0.25 * np.sin(8 * v), 45)
        inside = easel.cover(0.036 * height * (1 - np.hypot(u, v)))
        easel.lay(prunt, inside, GREEN_GLASS.lit(0.7 * light), 0.0, lift=0.003)
        easel.highlight(prunt, 0.6 * gleam * inside)


def paint_plate(easel: Easel, x: float, y: float, radius: float) -> None:
    """Paint a pewter plate centred on (x, y)."""
    patch = easel.patch(x, y, radius + 0.06, TILT * radius + 0.07)
    u, v = patch.x / radius, patch.y / (1.15 * TILT * radius)
    out, angle = np.hypot(u, v), np.arctan2(v, u)
    well = np.hypot(u, v - 0.08)
    light = 0.24 + 0.17 * np.cos(2 * angle - 4.6) + 0.06 * np.cos(7 * angle)
    light = light * (1 - 0.45 * smoothstep(well, 0.72, 0.66))
    light += np.exp(-(((well - 0.68) / 0.05) ** 2)) * (0.22 * np.cos(angle + 0.5))
    direction = np.arctan2(TILT * u, -v)
    thickness = easel.cover(TILT * radius * (1 - np.hypot(u, v - 0.09)))
    easel.lay(patch, thickness, PEWTER.lit(0.3 * light), direction, lift=0.016)
    easel.lay(patch, easel.cover(TILT * radius * (1 - out)), PEWTER.lit(light), direction)
    easel.highlight(patch, np.exp(-(((out - 0.98) / 0.017) ** 2)) * (0.3 + 0.25 * np.cos(angle - 2.2)))


def _turn(
    easel: Easel, x: float, y: float, height: float, profile: tuple[tuple[float, float], ...]
) -> tuple[Patch, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Project a turned form: its patch, level (0 to 1), place across (-1 to 1), wall slope and coverage."""
    levels = np.linspace(0, 1, 200)
    knots = np.array(profile)
    radii = cv2.GaussianBlur(np.interp(levels, knots[:, 0], knots[:, 1])[None], (0, 0), 5)[0]
    patch = easel.patch(x, y - height / 2, 0.32 * height, 0.58 * height)
    across, flat = patch.x / height, 0.5 - patch.y / height
    radius = np.interp(flat, levels, radii).astype(np.float32)
    level = flat + TILT * np.sqrt(np.maximum(radius**2 - across**2, 0))
    inside = np.minimum(radius - abs(across), np.minimum(level, 1 - level))
    slope = np.interp((level + flat) / 2, levels, np.gradient(radii, levels)).astype(np.float32)
    return patch, level, np.clip(across / radius, -1, 1), slope, easel.cover(inside * height)


def _ornament(longitude: np.ndarray, level: np.ndarray, petals: int) -> np.ndarray:
    """Coverage of a frieze of rosettes between bands."""
    u, v = 0.29 * ((longitude % 1.0) - 0.5), level - 0.45
    out, angle = np.hypot(u, v), np.arctan2(v, u)
    flower = smoothstep(out - 0.055 - 0.04 * abs(np.cos(petals * angle / 2)), 0.004, -0.004)
    flower *= smoothstep(abs(out - 0.026), 0.004, 0.009)
    wreath = smoothstep(abs(out - 0.122 - 0.004 * np.sin(24 * angle)), 0.01, 0.005)
    bands = sum(smoothstep(abs(level - at), 0.014, 0.008) for at in (0.2, 0.28, 0.62, 0.8, 0.92))
    leaves = smoothstep(abs(level - 0.675) - 0.028 * np.sin(longitude * 17), 0.004, -0.004)
    ornament: np.ndarray = 0.95 * np.clip(flower + wreath + bands + leaves, 0, 1)
    return ornament


def _circle(x: float, y: float, radius: float) -> np.ndarray:
    turn = np.linspace(0, 2 * np.pi, 28)
    return np.column_stack([x + radius * np.cos(turn), y + TILT * radius * np.sin(turn)])
