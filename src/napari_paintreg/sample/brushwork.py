"""Brush strokes that follow the forms of a smoothly painted picture."""

from dataclasses import dataclass

import cv2
import numpy as np

from napari_paintreg.sample.easel import Easel
from napari_paintreg.sample.textures import smooth_noise

BROAD_BRUSH = 0.016  # scene units: a hog brush for the wall and the tablecloth
SMALL_BRUSH = 0.0055  # scene units: a soft brush for the objects
STROKE_LENGTH = 5.0  # brush widths before the brush runs dry
COATS = 2.5  # strokes over an average pixel, so that few gaps are left
BRISTLE_PX = 2.2  # the finest furrow that survives resampling
BRISTLE_TILE_PX = 512  # large enough that no two neighbouring strokes look alike
DRAG = 0.1  # fraction of the way to its middle from which a stroke takes its colour


@dataclass(frozen=True)
class Brushwork:
    """Brushed `paint` (H, W, 5; see `Pigment.lit`) and its `relief` (H, W; about unit variance)."""

    paint: np.ndarray
    relief: np.ndarray


def brush(easel: Easel, shape: tuple[int, int], rng: np.random.Generator) -> Brushwork:
    """Repaint the easel's picture stroke by stroke, on a grid of `shape` pixels."""
    zoom = shape[1] / easel.shape[1]
    size = shape[::-1]
    detailed = cv2.resize(easel.detailed.astype(np.uint8), size, interpolation=cv2.INTER_NEAREST) > 0
    direction = cv2.resize(easel.direction, size, interpolation=cv2.INTER_NEAREST)
    broad_px, small_px = (max(width * easel.unit * zoom, 3.0) for width in (BROAD_BRUSH, SMALL_BRUSH))
    broad_owner, broad = _lay_strokes(~detailed, direction, broad_px, rng)
    small_owner, small = _lay_strokes(detailed, direction, small_px, rng)
    owner = np.where(detailed, small_owner + broad.shape[1], broad_owner)
    x, y, cos, sin, bend, load = (row.take(owner) for row in np.concatenate([broad, small], axis=1))

    columns, rows = np.meshgrid(*(np.arange(side, dtype=np.float32) for side in size))
    dx, dy = columns - x, rows - y
    along = dx * cos + dy * sin
    across = dy * cos - dx * sin - bend * along**2
    tile = smooth_noise((BRISTLE_TILE_PX, BRISTLE_TILE_PX), (BRISTLE_PX, 14 * BRISTLE_PX), rng)
    tile = 0.75 * tile + 0.6 * smooth_noise(tile.shape, (3 * BRISTLE_PX, 25 * BRISTLE_PX), rng)
    bristles = cv2.remap(tile, along + x, across + y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    relief = cv2.GaussianBlur(0.8 * bristles + 0.75 * load, (0, 0), 0.6)

    # Wet paint is pulled along by each bristle, but a broad brush must not drag an object into the wall.
    pull = np.clip(DRAG * along + 0.07 * small_px * bristles, -0.22 * small_px, 0.22 * small_px)
    source_x = (columns - pull * cos + 0.5) / np.float32(zoom) - 0.5
    source_y = (rows - pull * sin + 0.5) * np.float32(easel.shape[0] / shape[0]) - 0.5
    channels = [
        cv2.remap(channel, source_x, source_y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        for channel in cv2.split(easel.paint)
    ]
    return Brushwork(np.stack(channels, axis=-1), relief)


def _lay_strokes(
    region: np.ndarray, direction: np.ndarray, width: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the top stroke at each pixel, and (6, N) x, y, cosine, sine, bend and load of the strokes.

    Stroke 0 is the lay-in, which shows through the gaps.
    """
    count = int(COATS * region.size / (STROKE_LENGTH * width**2)) + 1
    rows, columns = rng.integers(0, region.shape, (count, 2)).T
    rows, columns = (np.append(0, index[region[rows, columns]]) for index in (rows, columns))
    count = len(rows)
    angle = direction[rows, columns] + rng.normal(0, 0.16, count)
    bend, load = rng.normal(0, 0.025 / width, count), rng.normal(0, 1, count)
    bend[0] = load[0] = 0
    along = np.outer(STROKE_LENGTH * width * rng.uniform(0.3, 0.9, count), [-1, -0.85, -0.3, 0.4, 1])
    half = np.outer(width * rng.uniform(0.35, 0.7, count), [0.4, 0.9, 1, 0.85, 0.35])
    spine = along + 1j * bend[:, None] * along**2
    outline = np.concatenate([spine + 1j * half, (spine - 1j * half)[:, ::-1]], axis=1)
    outline = outline * np.exp(1j * angle)[:, None] + (columns + 1j * rows)[:, None]
    polygons = np.rint(np.stack([outline.real, outline.imag], axis=-1)).astype(np.int32)
    owner = np.zeros(region.shape, np.int32)
    for index in range(1, count):
        cv2.fillConvexPoly(owner, polygons[index], (index,))
    return owner, np.array([columns, rows, np.cos(angle), np.sin(angle), bend, load], np.float32)
