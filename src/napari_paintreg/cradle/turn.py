"""The rotation that sets a cradle upright."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

LEAST_DEGREES = 4.0  # a cradle that leans less is worked on as it lies, which is quicker


@dataclass(frozen=True)
class Turn:
    """From an X-ray of `shape`, whose level members descend to the right by `degrees`, to an upright picture."""

    shape: tuple[int, int]
    degrees: float = 0

    @cached_property
    def _cos_sin(self) -> tuple[float, float]:
        return math.cos(math.radians(self.degrees)), math.sin(math.radians(self.degrees))

    @cached_property
    def upright_shape(self) -> tuple[int, int]:
        """That of the upright picture, which just holds the X-ray."""
        (cos, sin), (height, width) = map(abs, self._cos_sin), self.shape
        return math.ceil(height * cos + width * sin), math.ceil(width * cos + height * sin)

    def upright(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Places on the X-ray, in arrays that broadcast, on the upright picture."""
        return self._turned(x, y, 1, self.shape, self.upright_shape)

    def back(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Places on the upright picture, on the X-ray."""
        return self._turned(x, y, -1, self.upright_shape, self.shape)

    def _turned(
        self, x: np.ndarray, y: np.ndarray, sign: int, start: tuple[int, int], end: tuple[int, int]
    ) -> tuple[np.ndarray, np.ndarray]:
        if not self.degrees:
            return x, y
        cos, sin = self._cos_sin[0], sign * self._cos_sin[1]
        x, y = x - (start[1] - 1) / 2, y - (start[0] - 1) / 2
        return (x * cos + (end[1] - 1) / 2) + y * sin, (y * cos + (end[0] - 1) / 2) - x * sin
