"""Lay a cradle over a simulated X-ray: glued uprights, and crossbars that slide in slots through them."""

import cv2
import numpy as np

from napari_paintreg.sample.textures import wood_grain

SATURATION = 1.08  # the grey level of a beam that is wholly absorbed
GRAIN = 0.06  # of a member's thickness
BRIDGE = 0.25  # of an upright's thickness that is left above a slot
GAP = 3.0  # px between a crossbar and each end of its slot


def lay_cradle(
    xray: np.ndarray, rng: np.random.Generator, counts: tuple[int, int] = (4, 3), degrees: float = 0.4
) -> tuple[np.ndarray, np.ndarray]:
    """The X-ray (float, 0 to 1) with vertical and horizontal members, and a mask of them. `degrees` tilts it."""
    y, x = np.mgrid[: xray.shape[0], : xray.shape[1]].astype(np.float32)
    lean = np.tan(np.radians(degrees))
    depths, slots, mask = [], np.zeros_like(x), np.zeros(xray.shape, bool)
    for count, along, across, sign, thickness in ((counts[0], y, x, 1, 0.4), (counts[1], x, y, -1, 0.3)):
        depth, slots = np.zeros_like(x), np.zeros_like(x)
        for index in range(count):
            pitch = across.max() / count
            half = min(pitch, across.max() / 4) * rng.uniform(0.17, 0.22)
            middle = pitch * (index + rng.uniform(0.45, 0.55))
            offset = (
                across
                - middle
                - np.float32(sign * lean + rng.uniform(-0.003, 0.003)) * (along - along.mean())
            )
            rings = wood_grain((int(along.max()) + 1, int(2 * half) + 20), rng.uniform(9, 16), rng)
            grain = cv2.remap(rings, (offset + half + 10).astype(np.float32), along, cv2.INTER_LINEAR)
            inside = half - np.abs(offset)
            depth += (
                thickness * rng.uniform(0.9, 1.1) * (1 + GRAIN * grain) * (0.5 + 0.5 * np.tanh(inside / 2))
            )
            slots += 0.5 + 0.5 * np.tanh((inside + GAP) / 1.5)
            mask |= inside > 0
        depths.append(depth)
    wood = depths[0] * (1 - (1 - BRIDGE) * slots) + depths[1]
    return SATURATION - (SATURATION - xray) * np.exp(-wood), mask
