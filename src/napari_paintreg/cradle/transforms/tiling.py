"""Cut the frequency plane into wedges, by scale and by slope. Curvelets and shearlets share this."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Wedge:
    """A window, as flat indices into a side x side spectrum and the weights there.

    With their mirror images through the origin, the squares of all windows sum to 1. Scale 0 is the
    low-pass. Direction 0 lies on the x frequency axis, and so holds vertical lines.
    """

    scale: int
    direction: int
    indices: np.ndarray
    weights: np.ndarray


def _falling(t: np.ndarray) -> np.ndarray:
    """From 1 at t <= 0 to 0 at t >= 1, such that f(t)**2 + f(1 - t)**2 = 1."""
    t = t.clip(0, 1)
    return np.sin(np.pi / 2 * (1 - t * t * (3 - 2 * t)))


def frequencies(indices: np.ndarray, side: int) -> np.ndarray:
    """The signed frequencies at indices of an FFT. Nyquist counts as positive, where the wedges lie."""
    return np.where(indices > side // 2, indices - side, indices)


def tile_plane(side: int, directions: Sequence[int]) -> list[Wedge]:
    """The low-pass, then `directions[j]` wedges over half a turn at each octave, from coarse to fine."""
    y, x = (
        axis.ravel() for axis in np.meshgrid(*[frequencies(np.arange(side), side) / side] * 2, indexing="ij")
    )
    radius = np.maximum(np.abs(x), np.abs(y)) + 1e-12
    # The way round a square, from 0 to 8: even steps in it are even steps in shear.
    turn = np.where(
        np.abs(x) >= np.abs(y),
        np.where(x > 0, y / radius, 4 - y / radius),
        np.where(y > 0, 2 - x / radius, 6 + x / radius),
    )
    octave = np.minimum(np.log2(3 * radius), 0) + len(directions)
    found = []
    for scale, count in enumerate((1, *directions)):
        radial = _falling(np.abs(np.maximum(octave, 0) - scale))
        ring = np.flatnonzero(radial > 1e-6)
        for direction in range(count):
            away = np.abs((turn[ring] - 4 * direction / count + 4) % 8 - 4) * count / 4
            near = away < 1 if scale else np.ones(len(ring), bool)
            angular = _falling(away[near]) if scale else 0.5**0.5
            found.append(Wedge(scale, direction, ring[near], radial[ring[near]] * angular))
    # On the Nyquist row and column, which are their own mirror images, the sum needs this correction.
    total = np.zeros(side * side)
    for wedge in found:
        total[wedge.indices] += wedge.weights**2
    total += mirrored(total.reshape(side, side)).ravel()
    return [
        Wedge(
            wedge.scale,
            wedge.direction,
            wedge.indices,
            (wedge.weights / np.sqrt(total[wedge.indices])).astype("f4"),
        )
        for wedge in found
    ]


def mirrored(spectrum: np.ndarray) -> np.ndarray:
    """The value at -k, for every k."""
    return np.roll(spectrum[::-1, ::-1], 1, axis=(0, 1))
