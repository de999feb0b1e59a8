"""Pair edges into bars: a rise and a fall that are straight, parallel and steady between crossings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from napari_paintreg.cradle.detection.edges import Edge, Votes

WIDEST = 0.6  # of the picture: wider is the panel itself
DIVERGENCE = 0.04  # px per px between a member's edges
STEADY = 0.44  # mean vote of a member's weaker edge, between crossings
HINTED = 0.24  # the same before the crossings are known
LIKE_SIBLINGS = 0.3  # and for the second edge of a bar that is as wide as the others
SAME_WIDTH = 1.25  # ratio within which the widths of siblings lie
UNEVEN = 3.0  # ratio between the heights of a member's edges, or of two members: more is something else
SLIMMEST = 0.15  # of the widest member
PARALLEL = 0.02  # px per px from the other members' lean, within which faint edges are sought
BARE = 0.06  # of the grey range: film beside the panel is darker than this
BORDER = 0.05  # of the picture's side, within which the panel's own outline may lie
NARROW_ZOOM = 3
NARROW_STEADY = 0.6  # narrow bars must be plainer, as grain and joins are narrow too
FEWEST = 1 / 8  # of an edge's stretches must be in view


@dataclass(frozen=True, eq=False)
class Bar:
    """A missing edge lies beyond the picture, or on the panel's outline."""

    rise: Edge | None
    fall: Edge | None
    start: float
    stop: float
    strength: float
    steadiness: float  # of the weaker edge

    @property
    def edges(self) -> list[Edge]:
        return [edge for edge in (self.rise, self.fall) if edge]

    @property
    def width(self) -> float:
        return self.stop - self.start

    @property
    def height(self) -> float:
        return float(np.mean([abs(edge.height) for edge in self.edges]))

    @property
    def contrast(self) -> float:
        """Its height, allowing for a film's shallow response near black and white."""
        grey = np.median([edge.sides.mean(axis=0) for edge in self.edges])
        return self.height / float(0.05 + np.clip(min(grey, 1 - grey), 0, 0.25))


@dataclass(frozen=True, eq=False)
class View:
    """The overview, turned so that the members sought run down its rows. `dark` members are sought as bright."""

    votes: Votes
    usable: np.ndarray
    narrowest: float
    first_edges: list[Edge]
    dark: bool = False

    def free(self, crossing: Sequence[Bar], margin: float = 0.3) -> np.ndarray:
        """Which stretches lie clear of the crossing bars, by `margin` of a stretch; under zero it is lenient."""
        middles = self.votes.middles
        along, reach = middles + self.votes.length / 2, margin * (middles[1] - middles[0])
        crossed = [(along > bar.start - reach) & (along < bar.stop + reach) for bar in crossing]
        return ~np.any([np.zeros(len(along), bool), *crossed], axis=0)

    def edges(self, own: Sequence[Bar], crossing: Sequence[Bar]) -> list[Edge]:
        """All edges. Once some bars are known, fainter ones are sought: in line with them, between the crossings."""
        found, free = self.first_edges, self.free(crossing)
        slopes = [
            sign * edge.slope
            for sign, bars in ((1, own), (-1, crossing))
            for bar in bars
            for edge in bar.edges
        ]
        if slopes and free.mean() >= FEWEST:
            found = found + self.votes.edges(float(np.median(slopes)), PARALLEL, free)
        kept: list[Edge] = []
        for edge in sorted(found, key=lambda edge: -steadiness(edge, free)):
            if all(abs(edge.place - other.place) > 4 or edge.height * other.height < 0 for other in kept):
                kept.append(edge)
        return sorted((edge.inverted() if self.dark else edge for edge in kept), key=lambda edge: edge.place)


def find_bars(views: Sequence[View], counts: Sequence[int | None]) -> list[list[Bar]]:
    """The vertical bars and the horizontal ones. Given a count, the likeliest that many, however faint."""
    bars = [_choose(view, _pairs(view, view.edges([], []), [], [], HINTED), [], None) for view in views]
    # A member's edges fade where others cross it, so each direction is judged between the other's members.
    order = sorted((0, 1), key=lambda index: sum(bar.steadiness**2 for bar in bars[index]))
    bars[order[0]] = []
    for index in [order[1], *order, *order]:
        view, count, others = views[index], counts[index], bars[1 - index]
        own = [bar for bar in bars[index] if bar.steadiness > STEADY]
        least = 0 if count is not None else STEADY
        found = _choose(view, _pairs(view, view.edges(own, others), own, others, least), others, count)
        # Before there are any crossings to go by, a hint must do.
        bars[index] = found if found or others or index == order[0] else bars[index]
    bars = [
        own if count or any(bar.steadiness > STEADY for bar in own) else []
        for own, count in zip(bars, counts, strict=True)
    ]
    if all(len(bar.edges) == 1 for bar in bars[0] + bars[1]) and len(bars[0] + bars[1]) < 3:
        # A lone edge is a horizon or a tacking margin; a stretcher shows on three sides or four.
        bars = [chosen if count else [] for chosen, count in zip(bars, counts, strict=True)]
    return bars


def narrow_bars(view: View, crossing: Sequence[Bar], narrowest: float) -> tuple[View, list[Bar]]:
    """Bars too narrow for `find_bars`, and the view in which they show. They must be alike and evenly spaced."""
    if sum(steadiness(edge, view.free(crossing)) > STEADY for edge in view.first_edges) < 4:
        return view, []
    votes = view.votes.enlarged(NARROW_ZOOM)
    fine = replace(
        view, votes=votes, narrowest=max(narrowest, 4), first_edges=[] if crossing else votes.edges()
    )
    pairs = _pairs(fine, fine.edges([], crossing), [], crossing, NARROW_STEADY)
    slim = [bar for bar in pairs if len(bar.edges) == 2 and bar.width < 1.5 * view.narrowest]
    bars = _choose(fine, slim, [], None)
    usual = np.median([bar.width for bar in bars] or [1])
    bars = [bar for bar in bars if 1 / SAME_WIDTH**2 < bar.width / usual < SAME_WIDTH**2]
    pitches = np.diff([bar.start for bar in bars])
    return (
        (fine, bars)
        if len(bars) > 2 - bool(crossing) and pitches.std() < 0.3 * pitches.mean()
        else (view, [])
    )


def steadiness(edge: Edge, free: np.ndarray) -> float:
    """The mean vote between crossings; an edge that shows along only a part of its length gets less."""
    seen = np.isfinite(edge.votes)
    votes = edge.votes[seen & free if (seen & free).mean() >= FEWEST else seen]
    if len(votes) < max(2, FEWEST * len(seen)):
        return 0
    half = len(votes) // 2
    return float(min(votes.mean(), 2 * votes[:half].mean(), 2 * votes[half:].mean()))


def _pairs(
    view: View, edges: list[Edge], own: Sequence[Bar], crossing: Sequence[Bar], least: float
) -> list[Bar]:
    """Every bar that the edges allow, the strongest first. `own` are those of this direction so far."""
    (length, side), free = view.usable.shape, view.free(crossing)
    panel = view.usable[:: max(1, length // 64)].mean(axis=0)
    first, last = np.flatnonzero(panel >= panel.max() / 4)[[0, -1]].tolist()
    for edge in edges:  # the panel's own outline is no edge of a member
        outside = np.median(edge.sides[int(edge.height < 0)])
        if outside < BARE and steadiness(edge, free) > STEADY:
            if edge.height > 0 and edge.place < BORDER * side:
                first = max(first, int(edge.place))
            elif edge.height < 0 and edge.place > (1 - BORDER) * side:
                last = min(last, int(edge.place) + 1)
    edges = [edge for edge in edges if first + 1 < edge.place < last - 1]
    steady = {edge: steadiness(edge, free) for edge in edges}
    strength = {edge: steady[edge] ** 2 * abs(edge.height) for edge in edges}
    whole = [bar for bar in own if len(bar.edges) == 2]
    likely = [edge for edge in edges if steady[edge] > min(least, LIKE_SIBLINGS)]
    plain = [edge for edge in likely if steady[edge] > STEADY]
    rises, falls = ([edge for edge in likely if edge.height * sign > 0] for sign in (1, -1))
    bars = []
    for rise, fall in product([None, *rises], [*falls, None]):
        start, stop = rise.place if rise else first, fall.place if fall else last
        if not ((rise or fall) and view.narrowest < stop - start < WIDEST * side):
            continue
        ends = [edge for edge in (rise, fall) if edge]
        weakest, votes = min(strength[edge] for edge in ends), sorted(steady[edge] for edge in ends)
        alike = False
        if rise and fall:
            parting = abs(rise.slope - fall.slope)
            even = 1 / UNEVEN < -rise.height / fall.height < UNEVEN
            if not even or parting > DIVERGENCE or parting * length > stop - start:
                continue
            alike = parting < PARALLEL and any(
                1 / SAME_WIDTH < (stop - start) / other.width < SAME_WIDTH
                and (stop < other.start or start > other.stop)
                for other in whole
            )
        if votes[0] <= least and not (alike and votes[1] > least):
            continue
        # A fall, then a rise, is the gap between two members; a T-profile has them the other way round.
        inner = [edge for edge in plain if start < edge.place < stop and strength[edge] > 0.3 * weakest]
        within = [edge.height > 0 for edge in inner]
        if len(set(within)) == 1 and max(strength[edge] for edge in inner) > 2 * UNEVEN * weakest:
            continue  # the far plainer edge within is the true one
        if within == sorted(within, reverse=True) and ((rise and fall) or not within):
            share = 2 if alike else 1 if rise and fall else 0.5
            bars.append(Bar(rise, fall, start, stop, share * weakest, votes[0]))
    return sorted(bars, key=lambda bar: -bar.strength)


def _choose(view: View, pairs: list[Bar], crossing: list[Bar], count: int | None) -> list[Bar]:
    """The strongest first, as long as they keep clear of each other and resemble each other."""
    chosen: list[Bar] = []
    for bar in pairs:
        touched = [other for other in chosen if bar.start < other.stop + 3 and other.start < bar.stop + 3]
        if len(touched) == 1 and _is_flange(bar, touched[0]):
            chosen[chosen.index(touched[0])] = bar
        elif not touched and (_fits(bar, chosen + crossing, view) if count is None else len(chosen) < count):
            chosen.append(bar)
    return sorted(chosen, key=lambda bar: bar.start)


def _is_flange(bar: Bar, core: Bar) -> bool:
    """Whether `bar` is the wider, thinner part of a T-profile around `core`."""
    left, right = core.start - bar.start, bar.stop - core.stop
    around = len(bar.edges) == 2 and min(left, right) >= 0 and bar.width < 3 * core.width
    lopsided = abs(left - right) / bar.width
    return (
        around
        and bar.steadiness > STEADY
        and bar.height * UNEVEN > core.height
        and lopsided < (0.1 if min(left, right) else 0.3)
    )


def _fits(bar: Bar, others: list[Bar], view: View) -> bool:
    whole = [other for other in others if len(other.edges) == 2]
    if len(bar.edges) == 1 and bar.width > max(
        [1.3 * other.width for other in whole] or [0.2 * view.usable.shape[1]]
    ):
        return False
    narrow = len(bar.edges) == 2 and any(bar.width < SLIMMEST * other.width for other in whole)
    return not narrow and all(
        bar.height * UNEVEN > other.height or bar.contrast * UNEVEN > other.contrast for other in whole
    )
