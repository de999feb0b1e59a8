"""A piece of a picture with its threads tracked, from which the weave is counted and removed."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from napari_paintreg.canvas.search import Lattice
from napari_paintreg.canvas.tracking import Threads, blurred, evened
from napari_paintreg.images.channels import for_opencv, holds_data, to_grey
from napari_paintreg.images.image import Image
from napari_paintreg.images.pixels import Window

WILD = 30  # times the usual range: a value so far off, such as a flat field leaves at a dead pixel, is no picture


def cell_for(vectors: np.ndarray) -> int:
    """The px between the samples of a thread's phase: about two to the closer threads."""
    return max(1, int(0.5 / np.linalg.norm(vectors, axis=1).max()))


def _is_picture(grey: np.ndarray, present: np.ndarray, period: float) -> np.ndarray:
    """Without what is of one grey over a thread or more, such as padding or a clipped margin, and wild values."""
    square = np.ones((round(period) | 1,) * 2, np.uint8)
    even = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, square) == 0
    present = present & (cv2.dilate(even.view(np.uint8), square) == 0)
    if (known := grey[::4, ::4][present[::4, ::4]]).size:
        low, high = np.percentile(known, [5, 95]).tolist()
        reach = WILD * (high - low) or np.inf
        present &= (grey >= low - reach) & (grey <= high + reach)
    return np.asarray(present)


@dataclass(frozen=True, eq=False)
class Patch:
    """`grey` has whole cells, and is filled in smoothly where nothing is `present`. `period` is the longer, in px."""

    grey: np.ndarray
    present: np.ndarray
    period: float
    threads: tuple[Threads, ...]  # vertical, horizontal

    @classmethod
    def of(cls, grey: np.ndarray, present: np.ndarray, vectors: np.ndarray) -> "Patch":
        cell, period = cell_for(vectors), float(1 / np.linalg.norm(vectors, axis=1).min())
        beyond = [(0, -side % cell) for side in grey.shape]
        grey = grey.astype(np.float32) - (np.float32(grey[present].mean()) if present.any() else 0)
        if not present.all():
            grey = np.where(present, grey, np.float32(0))
            near = blurred(grey, period) / (blurred(present.astype(np.float32), period) + np.float32(1e-3))
            grey = np.where(present, grey, near)
        grey, present = np.pad(grey, beyond, "symmetric"), np.pad(present, beyond)
        detail = evened(grey, present, period)
        return cls(grey, present, period, tuple(Threads.tracked(detail, vector, cell) for vector in vectors))

    @classmethod
    def at(cls, image: Image, lattice: Lattice, window: Window) -> "Patch":
        """A window of the image's level on which that lattice is worked."""
        block = image.pyramid.level(lattice.level)[window]
        grey, period = for_opencv(to_grey(block)), lattice.periods.max() / 2**lattice.level
        present = _is_picture(grey, holds_data(block), period)
        if not present.all():  # the rim of a reduced picture is part black
            present = cv2.erode(present.view(np.uint8), None) > 0
        return cls.of(grey, present, lattice.vectors * 2**lattice.level)

    @cached_property
    def waves(self) -> list[np.ndarray]:
        """Of the vertical threads and the horizontal, at each px."""
        return [one.wave() for one in self.threads]

    def evidence(self) -> np.ndarray:
        """(rows, columns, family, 5) for each cell, to be averaged and then read by `counts.readings`."""
        cell, families = self.threads[0].cell, []
        known = self.present[cell // 2 :: cell, cell // 2 :: cell]
        for threads in self.threads:
            vectors, steady = threads.frequencies()
            steady &= known
            families.append(
                np.dstack(
                    [vectors.real * steady, vectors.imag * steady, steady, abs(threads.signal) * known, known]
                )
            )
        return np.stack(families, axis=2, dtype=np.float32)

    def planes(self) -> tuple[np.ndarray, np.ndarray]:
        """What the network is given, (5, H, W); and the grey levels in one unit of its answer, (H, W)."""
        unit = blurred(abs(self.grey - blurred(self.grey, self.period / 2)), 4 * self.period)
        unit += 0.02 * unit.mean() + 1e-20
        picture = 2 * np.arcsinh((self.grey - blurred(self.grey, 2 * self.period)) / (5 * unit))
        return np.stack(
            [picture, *(3 * part for wave in self.waves for part in (wave.real, wave.imag))]
        ), unit
