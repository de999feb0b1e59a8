"""Give each member to the along-fibre filter, and lay the grain that it finds back on the X-ray."""

from dataclasses import dataclass

import cv2
import numpy as np

from napari_paintreg.cradle.frame import Frame
from napari_paintreg.cradle.grain import fibre
from napari_paintreg.cradle.grain.splits import ROWS
from napari_paintreg.cradle.marks import Mark
from napari_paintreg.cradle.shadow.model import Shadow
from napari_paintreg.images.pixels import Pixels, Window

LEAD = fibre.PATCH[0] * ROWS  # px beyond a part of the X-ray that still bear on the grain in it


@dataclass(frozen=True, eq=False)
class Grain:
    """A member's grain, as a table in its frame."""

    frame: Frame
    grid: tuple[float, float, float]
    table: np.ndarray

    def at(self, u: np.ndarray, v: np.ndarray) -> np.ndarray:
        return self.frame.look_up(self.table, self.grid, u, v, cubic=True)


def member_grain(shadow: Shadow, number: int, depth: Pixels, window: Window | None = None) -> Grain | None:
    """`depth` is the X-ray without the shadow, in pixels of the member's size. `window` limits the work."""
    bar = shadow.bars[number]
    frame, pixel = bar.frame, bar.frame.pixel
    first, last = frame.along[[0, -1]]
    if window:
        rows, columns = (np.array([side.start, side.stop], np.float32) for side in window)
        along, across = frame.inward(columns[None], rows[:, None])
        if across.max() < 0 or across.min() > frame.width:
            return None
        first, last = max(first, along.min() - LEAD * pixel), min(last, along.max() + LEAD * pixel)
    count = -(-int((last - first) / pixel + 1) // ROWS)
    if count < 2:
        return None
    every_u = ((first // pixel + 0.5 + np.arange(count * ROWS)) * pixel - 0.5).astype(np.float32)
    own = round(-bar.strip.v[0] / pixel)
    margin = max(own, round(min(fibre.PANEL * frame.width / pixel, 2 * fibre.PATCH[1])))
    v = (np.arange(-margin, len(bar.strip.v) - 2 * own + margin) * pixel).astype(np.float32)
    u = every_u.reshape(-1, ROWS).mean(axis=1)
    values = cv2.resize(frame.straightened(depth, every_u, v), (len(v), len(u)), interpolation=cv2.INTER_AREA)

    x, y = frame.outward(u[:, None], v[None])
    usable = shadow.film.on_panel(x, y)
    if (marks := shadow.cradle.paint.at(x, y)) is not None:
        usable &= marks == Mark.NONE
    on_panel, crossed = usable.copy(), np.zeros(usable.shape, bool)
    for other in shadow.bars:
        if other.frame.direction is frame.direction:
            on_panel &= ~other.frame.covers(x, y, other.frame.zone / 2)
    for slot in shadow.bars[number].slots:
        crossed |= shadow.bars[slot].frame.covers(x, y)
    on_member = usable & frame.covers(x, y)
    table = fibre.fibre_grain(fibre.Sheet(frame, u, v, values, on_member, on_panel, crossed))
    table = table[:, margin - own :][:, : len(bar.strip.v)] * bar.cover.clip(0, 1).astype(np.float32)
    return Grain(frame, (u[0], ROWS * pixel, bar.strip.v[0]), table)
