"""Level all members and crossings together, so that no step is left at any edge.

Each was first fitted alone. But members share a timber and a thickness, all slots take the same share of theirs,
and the sides of a crossing measure its members too. So paint along one edge is outvoted.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from napari_paintreg.cradle.members import Direction
from napari_paintreg.cradle.shadow.model import Bar, crossing_depth
from napari_paintreg.cradle.shadow.steps import (
    CROSSING_REACH,
    GRAIN_ERROR,
    Step,
    calm,
    heights_along,
    reach_of,
)
from napari_paintreg.progress import in_parallel

# What is expected, as shares of a member's thickness.
MEMBERS_DIFFER = 0.09
CORES_DIFFER = 0.03  # between T-profiles, in their cores' share
TAPER = 0.03  # from the middle to an end
SLOTS_DIFFER = 0.02
PAINT_ALIKE = 2.0  # reaches along an edge over which paint misleads in the same way
OUTLYING = 2.0  # standard deviations at which a measurement, or a belief, has half its weight
Terms = dict[tuple[object, ...], np.ndarray | float]
"""The share of each unknown, by its name, in a set of equations."""


@dataclass(frozen=True, eq=False)
class Remnant:
    """What the fit leaves of one of a member's steps, stretch by stretch."""

    number: int
    step: Step
    is_core: bool
    crossing: int | None
    rows: np.ndarray
    heights: np.ndarray
    unrest: np.ndarray


def remnants(bars: Sequence[Bar], number: int, depth: np.ndarray) -> Iterator[Remnant]:
    """Those of one member, whose strip has `depth`: between its crossings, and in each."""
    bar = bars[number]
    strip, reach = bar.strip, reach_of(bar.strip)
    left = depth - bar.thickness
    for is_core, box in enumerate(bar.boxes):
        room = 0.15 * strip.frame.width / strip.frame.pixel if len(bar.boxes) > 1 else np.inf
        for step in (step for step in box if is_core or strip.seen[step.side]):
            heights, unrest = heights_along(strip, left, strip.free, step, min(reach, room))
            rows = np.flatnonzero(np.isfinite(unrest))
            yield Remnant(number, step, bool(is_core), None, rows, heights[rows], unrest[rows])
    for other, slot in bar.slots.items():
        first, here = left_in_crossing(bars, number, other, depth)
        for step, end in zip(bar.boxes[0] if bar.boxes else (), slot.box, strict=False):
            if strip.seen[step.side]:
                skipped = (step.place - end.place) * (1 - 2 * step.side)
                heights, unrest = heights_along(
                    slot.strip, here, slot.strip.free, step, CROSSING_REACH * reach, skipped
                )
                rows = np.flatnonzero(np.isfinite(unrest))
                yield Remnant(number, step, False, other, first + rows, heights[rows], unrest[rows])


def left_in_crossing(
    bars: Sequence[Bar], number: int, other: int, depth: np.ndarray
) -> tuple[int, np.ndarray]:
    """Where in a member's strip its crossing with `other` begins, and what the whole fit leaves of `depth` there."""
    bar, slot = bars[number], bars[number].slots[other]
    first = int(np.searchsorted(bar.strip.u, slot.strip.u[0]))
    x, y = bar.frame.outward(slot.strip.u[:, None], slot.strip.v[None])
    rows = slice(first, first + len(slot.strip.u))
    wood = np.broadcast_to(bar.thickness, depth.shape)[rows] + crossing_depth(
        slot, bars[other].slots[number], x, y
    )
    return first, depth[rows] - wood - bars[other].strip.at(
        bars[other].thickness, *bars[other].frame.inward(x, y)
    )


def levelled(bars: Sequence[Bar], depths: Sequence[np.ndarray]) -> tuple[Bar, ...]:
    """The bars with their thickness, its taper and their slots corrected. `depths` are those of their strips."""
    found = in_parallel(lambda number: list(remnants(bars, number, depths[number])), range(len(bars)))
    left = [one for own in found for one in own if len(one.rows)]
    if not left:
        return tuple(bars)
    names: dict[tuple[object, ...], int] = {}
    measured = _matrix([(_terms(bars, one), len(one.rows)) for one in left], names)
    beliefs = list(_beliefs(bars, {name for name in names if name[0] == "grain"}))
    believed = _matrix([(terms, 1) for terms, _, _ in beliefs], names)
    measured.resize((measured.shape[0], len(names)))
    heights, weights = (
        np.concatenate([getattr(one, name) for one in left]) for name in ("heights", "unrest")
    )
    weights = calm(weights)
    alike = np.concatenate(
        [
            np.full(len(one.rows), max(1, PAINT_ALIKE * reach_of(strip) * strip.frame.pixel / strip.stretch))
            for one in left
            for strip in [bars[one.number].strip]
        ]
    )
    wanted, spreads = np.array([belief[1:] for belief in beliefs]).T
    solution = np.zeros(len(names))
    for round_ in range(6):  # reweighted against outliers, among measurements and beliefs alike
        misses = (heights - measured @ solution) * np.sqrt(weights)
        usual = 1.48 * np.median(np.abs(misses)) + 1e-7
        trust = weights / (1 + (misses / (OUTLYING * usual)) ** 2) / (alike * usual**2)
        faith = 1 / (spreads**2 + (round_ > 0) * ((wanted - believed @ solution) / OUTLYING) ** 2)
        normal = (measured.T * trust) @ measured + (believed.T * faith) @ believed
        normal += 1e-3 * sparse.eye_array(len(names))
        solution = spsolve(normal.tocsc(), measured.T @ (trust * heights) + believed.T @ (faith * wanted))
    return tuple(
        _corrected(bars, number, dict(zip(names, solution, strict=True))) for number in range(len(bars))
    )


def _along(bar: Bar, u: np.ndarray | float) -> np.ndarray:
    """From -1 at one end of a member to 1 at the other."""
    return np.asarray(np.interp(u, bar.strip.u[[0, -1]], [-1, 1]))


def _terms(bars: Sequence[Bar], one: Remnant) -> Terms:
    bar, number = bars[one.number], one.number
    u, share = bar.strip.u[one.rows], one.step.height / max(bar.plateau, 1e-3) if one.is_core else 1
    terms: Terms = {
        ("core" if one.is_core else "thickness", number): 1,
        ("taper", number): share * _along(bar, u),
    }
    terms["grain", number, one.step.side, one.is_core] = 1
    if one.crossing is not None:
        other = bars[one.crossing]
        edge = np.full(1, one.step.side * bar.frame.width, np.float32)
        places = other.frame.inward(*bar.frame.outward(u[:, None], edge[None]))
        terms[("slot", *sorted((number, one.crossing)))] = other.strip.at(
            other.slots[number].outline, *places
        )[:, 0]
    return terms


def _beliefs(bars: Sequence[Bar], grains: set[tuple[object, ...]]) -> Iterator[tuple[Terms, float, float]]:
    """What is expected of the unknowns: equations as their terms, their value, and how far they may be off."""
    scales = [max(bar.plateau, 0.01) for bar in bars]
    for name in sorted(grains):
        yield {name: 1}, 0, GRAIN_ERROR * scales[int(str(name[1]))]
    for number, bar in enumerate(bars):
        way = bar.frame.direction
        usual = float(
            np.median([scale for scale, one in zip(scales, bars, strict=True) if one.frame.direction is way])
        )
        yield {("thickness", number): 1, ("timber", way): -1}, -bar.plateau, MEMBERS_DIFFER * usual
        yield {("taper", number): 1}, 0, TAPER * scales[number]
        if len(bar.boxes) > 1:
            core = (bar.boxes[1][0].height + bar.boxes[1][1].height) / 2
            terms: Terms = {("core", number): 1, ("thickness", number): -core / scales[number]}
            yield terms | {("core share", way): -scales[number]}, -core, CORES_DIFFER * scales[number]
    way = slotted_direction(bars)
    for number, bar in enumerate(bars):
        for other, slot in bar.slots.items() if bar.frame.direction is way else ():
            level = float(np.mean([step.height for step in (*slot.box, *bars[other].slots[number].box)]))
            share, along = level / scales[number], float(_along(bar, slot.strip.u.mean()))
            terms = {("slot", *sorted((number, other))): 1, ("slot share",): -scales[number]}
            terms |= {("thickness", number): -share, ("taper", number): -share * along}
            yield terms, -level, SLOTS_DIFFER * scales[number]


def slotted_direction(bars: Sequence[Bar]) -> Direction:
    """A slot is wider than the member that slides in it, and no wider than the one that it is cut from."""

    def play(way: Direction) -> float:
        own = [bar for bar in bars if bar.frame.direction is way and bar.boxes]
        wider = [
            (bar.boxes[0][0].place - slot.box[0].place + slot.box[1].place - bar.boxes[0][1].place)
            * bar.frame.pixel
            for bar in own
            for slot in bar.slots.values()
        ]
        return float(np.median(wider or [0]))

    return min(Direction, key=play)


def _matrix(blocks: Sequence[tuple[Terms, int]], names: dict[tuple[object, ...], int]) -> sparse.csr_array:
    """Rows for so many equations of each block. New unknowns are added to `names`, which gives their columns."""
    rows, columns, values, first = [], [], [], 0
    for terms, count in blocks:
        for name, share in terms.items():
            rows.append(first + np.arange(count))
            columns.append(np.full(count, names.setdefault(name, len(names))))
            values.append(np.broadcast_to(share, count))
        first += count
    places = np.concatenate(rows), np.concatenate(columns)
    return sparse.csr_array((np.concatenate(values, dtype=float), places), (first, len(names)))


def _corrected(bars: Sequence[Bar], number: int, solution: dict[tuple[object, ...], float]) -> Bar:
    bar = bars[number]
    more = solution["thickness", number]
    change = more * bar.cover.clip(0, 1) + solution["taper", number] * np.outer(
        _along(bar, bar.strip.u), bar.cover
    )
    if len(bar.boxes) > 1:
        core = np.asarray(bar.core) - 1
        change += solution.get(("core", number), 0) * core / max(core.max(), 1e-3)
    slots = {
        other: replace(slot, level=slot.level + solution.get(("slot", *sorted((number, other))), 0))
        for other, slot in bar.slots.items()
    }
    return replace(
        bar, thickness=(bar.thickness + change).astype(np.float32), plateau=bar.plateau + more, slots=slots
    )
