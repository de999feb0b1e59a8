"""What has happened to the panel: a split along the grain, and paint losses that were retouched."""

from dataclasses import dataclass

import cv2
import numpy as np

from napari_paintreg.sample.textures import smooth_noise

LOSS_RADIUS = (0.004, 0.014)  # fractions of the panel's mean side: flakes, not missing passages
LOSS_COUNT = 12  # half of them along the split, where the paint has been flexed
SPLIT_HALF_WIDTH_PX = 1.5  # wider than any crack in the paint
OVERLAP_PX = 7  # a restorer's brush strays this wide a band around the fill


@dataclass(frozen=True)
class Damage:
    """(H, W) float32 coverage, 0 to 1."""

    split: np.ndarray
    losses: np.ndarray
    lead_fills: np.ndarray  # the losses filled with lead putty; the others hold chalk
    retouching: np.ndarray


def damage_panel(shape: tuple[int, int], rng: np.random.Generator) -> Damage:
    """Split a panel from top to bottom and knock flakes out of its paint."""
    height, width = shape
    course = width * (0.5 + rng.choice([-1, 1]) * rng.uniform(0.08, 0.3))
    course = course + sum(
        size * smooth_noise((height, 1), (run, 1), rng) for size, run in ((4, 500), (0.6, 25))
    )
    gape = SPLIT_HALF_WIDTH_PX * np.exp(0.25 * smooth_noise((height, 1), (90, 1), rng))
    split = np.clip(gape + 0.5 - abs(np.arange(width) - course), 0, 1).astype(np.float32)

    losses, lead_fills = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
    for index in range(LOSS_COUNT):
        radius = max(rng.uniform(*LOSS_RADIUS) * np.sqrt(height * width), 3)
        row = int(rng.uniform(0.04, 0.96) * height)
        column = int(course[row, 0] if index % 2 else rng.uniform(0.04, 0.96) * width)
        reach = int(4 * radius)
        window = np.s_[
            max(row - reach, 0) : min(row + reach, height),
            max(column - reach, 0) : min(column + reach, width),
        ]
        rows, columns = np.mgrid[window]
        distance = np.hypot((rows - row) / rng.uniform(1, 1.9), (columns - column) / 0.8) / radius
        ragged = 0.25 * smooth_noise(rows.shape, 0.8 * radius, rng) + 0.07 * smooth_noise(rows.shape, 4, rng)
        flake = np.clip((1 + ragged - distance) * radius + 0.5, 0, 1)
        losses[window] = np.maximum(losses[window], flake)
        if index % 3 == 0:
            lead_fills[window] = np.maximum(lead_fills[window], flake)
    brush = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (OVERLAP_PX, OVERLAP_PX))
    retouching = cv2.GaussianBlur(cv2.dilate(losses, brush), (0, 0), 1.2)
    return Damage(split, losses, lead_fills, retouching)
