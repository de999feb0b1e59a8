"""A member's own coordinates: u runs along it, and v across from its first edge (0) to its second (`width`)."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from napari_paintreg.cradle.members import Cradle, Direction, Member
from napari_paintreg.cradle.turn import Turn
from napari_paintreg.images.pixels import Pixels

WIDEST_SEEN = 768  # px: a wider member is measured on a coarser level, where its edges are still soft
ZONE = 0.09  # of the width: on each side of an edge, blur, bevels and scatter reach this far
LEAST_ZONE = 5  # px, unless that would leave a narrow member no inside
KNOTS = 1024  # along a side: enough to follow any outline, any bend, and a step at a seam
CELLS = 16  # a side, in which a grid is tested for a turned member
PIECE = 1024  # px of a strip that are resampled at once


@dataclass(frozen=True, eq=False)
class Frame:
    """Lengths are in px of the X-ray. `edges` (2, KNOTS) are the sides' places across, at `along`.

    Both lie on the X-ray as `turn` sets it upright, which is the same for all members of a cradle.
    """

    direction: Direction
    along: np.ndarray
    edges: np.ndarray
    ends: np.ndarray  # (2, 2): where each side starts and stops; beyond the picture if the member runs on
    width: float
    turn: Turn

    @classmethod
    def of(cls, member: Member, turn: Turn) -> "Frame":
        length = turn.upright_shape[member.direction is Direction.HORIZONTAL]
        sides = [
            member.direction.along_across(
                np.column_stack(turn.upright(*member.direction.along_across(side).T))
            )
            for side in member.sides()
        ]
        ends = np.array([side[[0, -1], 0] for side in sides])
        first = min(max(ends.min(), 0), length - 2)
        along = np.linspace(first, max(min(ends.max(), length - 1), first + 1), KNOTS)
        edges = np.array([_continued(side, along) for side in sides])
        edges[1] = np.maximum(edges[1], edges[0] + 2)
        near = 2 + 0.002 * length  # px from the border within which an end is taken to be the picture's
        ends = np.where(ends < near, -length, np.where(ends > length - 1 - near, 2 * length, ends))
        return cls(member.direction, along, edges, ends, float(np.mean(edges[1] - edges[0])), turn)

    @cached_property
    def pixel(self) -> int:
        """The size of the pixels in which this member is measured."""
        return 2 ** max(0, math.ceil(math.log2(self.width / WIDEST_SEEN)))

    @property
    def zone(self) -> float:
        return max(min(LEAST_ZONE, 0.3 * self.width), ZONE * self.width)

    def inward(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """u and v of places in arrays that broadcast."""
        x, y = self.turn.upright(x, y)
        u, across = (y, x) if self.direction is Direction.VERTICAL else (x, y)
        first, stretch = self._at(u)
        return u, (across - first) / stretch

    def outward(self, u: np.ndarray, v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """x and y."""
        first, stretch = self._at(u)
        across = first + v * stretch
        return self.turn.back(*((across, u) if self.direction is Direction.VERTICAL else (u, across)))

    def _at(self, u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        first, second = (np.interp(u, self.along, edge).astype(np.float32) for edge in self.edges)
        return first, (second - first) / np.float32(self.width)

    def lengthwise(self, u: np.ndarray, v: np.ndarray) -> np.ndarray:
        """1 between the member's two ends, and 0 beyond them."""
        if self.ends[:, 0].max() < u.min() - 1 and self.ends[:, 1].min() > u.max() + 1:
            return np.ones((1, 1), np.float32)
        share = v / np.float32(self.width)
        start, stop = (
            np.float32(first) + np.float32(second - first) * share for first, second in self.ends.T
        )
        return (np.minimum(u - start, stop - u) / np.float32(2 * self.pixel) + 0.5).clip(0, 1)

    def covers(self, x: np.ndarray, y: np.ndarray, margin: float = 0) -> np.ndarray:
        u, v = self.inward(x, y)
        return (np.abs(v - self.width / 2) < self.width / 2 + margin) & (self.lengthwise(u, v) > 0.5)

    def reach(self, x: np.ndarray, y: np.ndarray, margin: float) -> tuple[slice, slice] | None:
        """The part of a grid, given by a row of x and a column of y, within `margin` of the member; or None."""
        if self.turn.degrees:
            return self._turned_reach(x, y, margin)
        u, across = (y.ravel(), x.ravel()) if self.direction is Direction.VERTICAL else (x.ravel(), y.ravel())
        first, stretch = self._at(u[:: max(1, len(u) // 16)])
        slack = margin * stretch.max() + 0.1 * (u[-1] - u[0]) / 16 + 2
        sideways = np.searchsorted(
            across, [first.min() - slack, (first + self.width * stretch).max() + slack]
        )
        onward = np.searchsorted(u, [self.ends.min() - 2 * self.pixel, self.ends.max() + 2 * self.pixel])
        if sideways[0] == sideways[1] or onward[0] == onward[1]:
            return None
        window = slice(*onward), slice(*sideways)
        return window if self.direction is Direction.VERTICAL else window[::-1]

    def _turned_reach(self, x: np.ndarray, y: np.ndarray, margin: float) -> tuple[slice, slice] | None:
        """As `reach`, from the corners of coarse cells."""
        rows, columns = (np.linspace(0, places.size - 1, CELLS + 1).astype(int) for places in (y, x))
        _, v = self.inward(x[:, columns], y[rows])
        slack = math.hypot(np.ptp(x), np.ptp(y)) / CELLS + 2
        down, across = np.nonzero(np.abs(v - self.width / 2) < self.width / 2 + margin + slack)
        if not len(down):
            return None
        return np.s_[
            rows[down.min()] : rows[down.max()] + 1, columns[across.min()] : columns[across.max()] + 1
        ]

    def look_up(
        self,
        table: np.ndarray,
        grid: tuple[float, float, float],
        u: np.ndarray,
        v: np.ndarray,
        cubic: bool = False,
    ) -> np.ndarray:
        """A table at places in this frame; 0 beyond the ends. `grid` is its first u, its step in u and its first v."""
        first_u, step, first_v = map(np.float32, grid)
        table = np.atleast_2d(table).astype(np.float32, copy=False)
        values = look_up(
            table,
            (v - first_v) / self.pixel,
            (u - first_u) / step,
            cv2.INTER_CUBIC if cubic else cv2.INTER_LINEAR,
        )
        within = self.lengthwise(u, v)
        return values if within.size == 1 and within.all() else values * within

    def straightened(self, level: Pixels, u: np.ndarray, v: np.ndarray) -> np.ndarray:
        """The strip (len(u), len(v)) of an image whose pixels have the size `self.pixel`, as float32."""
        strip = np.empty((len(u), len(v)), np.float32)
        for start in range(0, len(u), PIECE):
            places = [
                (place + 0.5) / self.pixel - 0.5
                for place in self.outward(u[start : start + PIECE, None], v[None])
            ]
            left, top = (
                int(np.clip(place.min() - 2, 0, side - 1))
                for place, side in zip(places, level.shape[::-1], strict=True)
            )
            block = level[
                top : max(int(places[1].max()) + 4, top + 1), left : max(int(places[0].max()) + 4, left + 1)
            ]
            strip[start : start + PIECE] = look_up(
                block.astype(np.float32), places[0] - left, places[1] - top, cv2.INTER_CUBIC
            )
        return strip


def look_up(
    table: np.ndarray, column: np.ndarray, row: np.ndarray, interpolation: int = cv2.INTER_LINEAR
) -> np.ndarray:
    """A float32 table at 2D arrays of places that broadcast; its border goes on for ever."""
    places = (np.ascontiguousarray(place, np.float32) for place in np.broadcast_arrays(column, row))
    return cv2.remap(table, *places, interpolation, borderMode=cv2.BORDER_REPLICATE)


def frames_of(cradle: Cradle, shape: tuple[int, int]) -> list[Frame]:
    turn = Turn(shape, cradle.degrees)
    return [Frame.of(member, turn) for member in cradle.members]


def _continued(side: np.ndarray, along: np.ndarray) -> np.ndarray:
    """A side's place across, carried straight on past its corners."""
    slope = (side[-1, 1] - side[0, 1]) / (side[-1, 0] - side[0, 0])
    return np.interp(along, *side.T) + slope * (along - along.clip(side[0, 0], side[-1, 0]))
