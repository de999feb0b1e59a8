"""The fitted shadow of a cradle: how much wood the beam met at each place.

A grid is given by a row of x and a column of y, in px of the X-ray.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from napari_paintreg.cradle.film import Film
from napari_paintreg.cradle.frame import Frame
from napari_paintreg.cradle.marks import Mark, is_member
from napari_paintreg.cradle.members import Cradle, Direction
from napari_paintreg.cradle.shadow.steps import Box
from napari_paintreg.cradle.shadow.strips import Strip
from napari_paintreg.cradle.shadow.tone import Tone
from napari_paintreg.images.paint import Paint
from napari_paintreg.images.pixels import Window

REACH = 2.4  # zones beyond its edges within which a member, or a crossing, changes anything


@dataclass(frozen=True, eq=False)
class Slot:
    """What a crossing adds to the two members' shadows, in tables over a piece of one's strip."""

    strip: Strip
    outline: np.ndarray
    level: np.ndarray
    detail: np.ndarray
    box: Box


@dataclass(frozen=True, eq=False)
class Bar:
    """A member's shadow, in tables over its strip.

    `cover` is its profile over `plateau`, its thickness at the edges. `core` is the same without the edges:
    above 1 in a T-profile. `slots` go by the numbers of the members that cross it.
    """

    strip: Strip
    thickness: np.ndarray
    cover: np.ndarray
    plateau: float
    core: np.ndarray | float = 1.0
    slots: dict[int, Slot] = field(default_factory=dict)
    boxes: tuple[Box, ...] = ()  # its outline, then a T-profile's core

    @property
    def frame(self) -> Frame:
        return self.strip.frame


@dataclass(frozen=True, eq=False)
class Patch:
    """Wood that the user painted in, and its thickness."""

    paint: Paint
    thickness: float


@dataclass(frozen=True, eq=False)
class Shadow:
    """`bars` go with the cradle's members. Strengths are read from `cradle`, so changing them needs no new fit."""

    film: Film
    cradle: Cradle
    tone: Tone
    bars: tuple[Bar, ...]
    patches: tuple[Patch, ...] = ()

    def crossings(self, number: int) -> list[int]:
        """The members that cross one, in order along it."""
        return sorted(self.bars[number].slots, key=lambda other: self.bars[other].frame.edges.mean())

    def segments(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """The places along a member that bound its stretches and crossings, in turn, and the strength of each."""
        frame = self.bars[number].frame
        bounds = [0.0]
        for other in (self.bars[other].frame for other in self.crossings(number)):
            bounds += [np.interp(frame.edges.mean(), other.along, edge) for edge in other.edges]
        places = np.maximum.accumulate([*bounds, frame.along[-1] + 1])
        if frame.turn.degrees:  # they are given on the X-ray as it lies
            x, y = frame.outward(places, np.full(1, frame.width / 2))
            places = y if frame.direction is Direction.VERTICAL else x
        strengths = np.ones(len(places) - 1)
        for place, strength in self.cradle.members[number].segments.items():
            strengths[np.searchsorted(places[1:-1], place)] = strength
        return places, strengths

    def near(self, x: np.ndarray, y: np.ndarray) -> Iterator[tuple[int, Window, np.ndarray, np.ndarray]]:
        """For each member that reaches a grid: its number, that part of the grid, and the u and v there."""
        for number, bar in enumerate(self.bars):
            if window := bar.frame.reach(x, y, REACH * bar.frame.zone):
                yield number, window, *bar.frame.inward(x[:, window[1]], y[window[0]])

    def of_members(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The depth of wood on a grid, before strengths and the brush."""
        total, windows = np.zeros((y.size, x.size), np.float32), {}
        for number, window, u, v in self.near(x, y):
            bar, windows[number] = self.bars[number], window
            total[window] += bar.strip.at(bar.thickness, u, v)
            for other in bar.slots.keys() & windows.keys():
                rows, columns = (
                    slice(max(a.start, b.start), min(a.stop, b.stop))
                    for a, b in zip(window, windows[other], strict=True)
                )
                if rows.start < rows.stop and columns.start < columns.stop:
                    total[rows, columns] += crossing_depth(
                        bar.slots[other], self.bars[other].slots[number], x[:, columns], y[rows]
                    )
        return total

    def wood(self, x: np.ndarray, y: np.ndarray, grain: np.ndarray | None = None) -> np.ndarray:
        """The depth of wood to remove on a grid, with `grain` on top, as strengths and the brush want it."""
        total = self.of_members(x, y)
        if grain is not None:
            total += grain
        if any(member.strength != 1 or member.segments for member in self.cradle.members):
            total *= self._strengths(x, y)
        if (marks := self.cradle.paint.at(x, y)) is not None:
            total[marks != Mark.NONE] = 0
            for patch in self.patches if is_member(marks).any() else ():
                if (own := patch.paint.at(x, y)) is not None:
                    total[own > 0] = patch.thickness
        return total

    def _strengths(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """A pixel takes the strengths of the members that it lies on; beside them, of those that it is near."""
        on, beside = np.ones((2, y.size, x.size), np.float32)
        covered = np.zeros(on.shape, bool)
        for number, (rows, columns), _, v in self.near(x, y):
            member, frame = self.cradle.members[number], self.bars[number].frame
            segment = np.zeros(v.shape, np.intp)
            for other in self.crossings(number) if member.segments else ():
                across = self.bars[other].frame.inward(x[:, columns], y[rows])[1]
                segment += (across > 0).astype(np.intp) + (across > self.bars[other].frame.width)
            table = self.segments(number)[1]
            strength, away = member.strength * table[segment], np.abs(v - frame.width / 2) - frame.width / 2
            on[rows, columns] *= np.where(away < 0, strength, 1)
            beside[rows, columns] *= np.where(away < frame.zone, strength, 1)
            covered[rows, columns] |= away < 0
        return np.where(covered, on, beside)


def crossing_depth(one: Slot, other: Slot, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The level measured at each side of a crossing counts most near that side, as in equation 6."""

    def across(slot: Slot) -> list[np.ndarray]:
        u, v = slot.strip.frame.inward(x, y)
        tables = (
            slot.strip.at(slot.outline, u, v),
            slot.strip.at(slot.level, u, v),
            slot.strip.at(slot.detail, u, v),
        )
        return [*tables, np.minimum(v, slot.strip.frame.width - v)]

    outlines, levels, details, insides = zip(across(one), across(other), strict=True)
    distances = [np.maximum(inside, 0) + 1 for inside in insides]
    # Where a slot is wider than its member, the corner beside both holds no wood.
    on_wood = np.maximum(insides[0] / one.strip.frame.zone, insides[1] / other.strip.frame.zone)
    level = (levels[0] * distances[1] + levels[1] * distances[0]) / (distances[0] + distances[1])
    total = outlines[0] * (outlines[1] * level + details[1]) + outlines[1] * details[0]
    return total * (2 + 2.5 * on_wood).clip(0, 1)
