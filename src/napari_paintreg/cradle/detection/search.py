"""Find a cradle's members: pairs of straight, parallel edges that are steady along their length."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from napari_paintreg.cradle.detection.edges import Edge, find_edges
from napari_paintreg.cradle.detection.polarity import added_grain
from napari_paintreg.cradle.film import Film
from napari_paintreg.cradle.members import Cradle, Direction, Member
from napari_paintreg.errors import UsageError
from napari_paintreg.images.image import Image, as_image
from napari_paintreg.progress import Progress, in_parallel, part, silent
from napari_paintreg.threads import one_blas_thread

OVERVIEW_SIDE = 2800  # px
SMALLEST_SIDE = 64  # px
NARROWEST = 26  # px of the X-ray: narrower pairs of edges are grain, splits or brush strokes
NARROWEST_SEEN = 10  # px of the overview
WIDEST = 0.6  # of the picture: wider is the panel itself
DIVERGENCE = 0.04  # px per px between a member's edges
STEADY = 0.44  # mean vote of a member's weaker edge, between crossings
HINTED = 0.24  # the same before the crossings are known
UNEVEN = 3.0  # ratio between the heights of a member's edges, or of two members: more is something else
RIM = 3.5  # px of the overview by which the panel is larger than the part that can be measured
PLAIN_GRAIN = 0.2  # `added_grain` that proves members; the gaps between them give about 0 or less
SLIMMEST = 0.15  # of the widest member


@dataclass(frozen=True)
class _Bar:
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


@dataclass(frozen=True)
class _View:
    """The overview, turned so that the members sought run down its rows."""

    edges: list[Edge]
    usable: np.ndarray
    narrowest: float


@one_blas_thread()
def detect_members(
    xray: Image | np.ndarray,
    *,
    vertical: int | None = None,
    horizontal: int | None = None,
    inverted: bool | None = None,
    progress: Progress = silent,
) -> Cradle:
    """The members of a cradle or stretcher; none is a valid answer.

    Given a count for a direction, the likeliest that many are taken, however faint. Unless `inverted` says
    which they are, members are taken to be bright, or dark where their grain plainly shows it.
    """
    image = as_image(xray, "X-ray")
    if min(vertical or 0, horizontal or 0) < 0:
        raise UsageError("A count of members cannot be below zero.")
    if min(image.shape) < SMALLEST_SIDE:
        return Cradle(inverted=bool(inverted))

    def attempt(dark: bool, progress: Progress) -> tuple[Cradle, list[float]]:
        film = Film(image, dark, part(progress, 0, 0.5))
        overview = film.overview(OVERVIEW_SIDE)
        cradle = _detect(film, *overview, vertical, horizontal, progress)
        return cradle, added_grain(*overview, cradle, film.shape) if inverted is None else []

    first, gains = attempt(bool(inverted), part(progress, 0, 0.8))
    if inverted is not None or sum(gains) > 0:
        return first
    dark, dark_gains = attempt(True, part(progress, 0.8, 1))
    # Bright members that lack grain speak for dark ones. Without them, both directions must.
    enough = np.mean(dark_gains or 0) if gains else min(dark_gains) if len(dark_gains) == 2 else 0
    return dark if enough > PLAIN_GRAIN else first


def _detect(
    film: Film,
    picture: np.ndarray,
    pixel: int,
    vertical: int | None,
    horizontal: int | None,
    progress: Progress,
) -> Cradle:
    usable = film.on_panel(
        np.arange(picture.shape[1])[None] * pixel, np.arange(picture.shape[0])[:, None] * pixel
    )
    turned = (picture, usable), (picture.T, usable.T)
    found = in_parallel(lambda arrays: find_edges(*arrays), turned, part(progress, 0.5, 1), "Finding members")
    narrowest = max(NARROWEST / pixel, NARROWEST_SEEN)
    views = [_View(edges, seen, narrowest) for edges, (_, seen) in zip(found, turned, strict=True)]

    # A member's edges fade where others cross it, so each direction is judged between the other's members.
    bars = [_choose(view, _candidates(view, [], HINTED), [], None) for view in views]
    for _ in range(2):
        for index, (view, count) in enumerate(zip(views, (vertical, horizontal), strict=True)):
            others = bars[1 - index]
            bars[index] = _choose(
                view, _candidates(view, others, STEADY if count is None else 0), others, count
            )
    if all(len(bar.edges) == 1 for bar in bars[0] + bars[1]) and len(bars[0] + bars[1]) < 3:
        # A lone edge is a horizon or a tacking margin; a stretcher shows on three sides or four.
        bars = [chosen if count else [] for chosen, count in zip(bars, (vertical, horizontal), strict=True)]
    members = (
        Member((direction.along_across(_outline(bar, view.usable)) + 0.5) * pixel - 0.5, direction)
        for direction, view, chosen in zip(Direction, views, bars, strict=True)
        for bar in chosen
    )
    return Cradle(tuple(members), inverted=film.inverted)


def _steadiness(edge: Edge, length: int, crossing: list[_Bar]) -> float:
    """The mean vote between crossings; an edge that shows along only a part of its length gets less."""
    along = (np.arange(len(edge.votes)) + 0.5) * length / len(edge.votes)
    seen = np.isfinite(edge.votes)
    free = seen & ~np.any([(along > bar.start) & (along < bar.stop) for bar in crossing], axis=0)
    votes = edge.votes[free if free.sum() >= len(free) / 6 else seen]
    if len(votes) < len(free) / 6:
        return 0
    return float(min(votes.mean(), 2 * min(half.mean() for half in np.array_split(votes, 2))))


def _candidates(view: _View, crossing: list[_Bar], least: float) -> list[_Bar]:
    length, side = view.usable.shape
    steadiness = {edge: _steadiness(edge, length, crossing) for edge in view.edges}
    strength = {edge: steadiness[edge] ** 2 * abs(edge.height) for edge in view.edges}
    steady = [edge for edge in view.edges if steadiness[edge] > least]
    rises, falls = ([edge for edge in steady if edge.height * sign > 0] for sign in (1, -1))
    panel = view.usable.mean(axis=0) > 0.5
    first, last = int(panel.argmax()), side - 1 - int(panel[::-1].argmax())
    bars = []
    for rise, fall in product([None, *rises], [*falls, None]):
        start, stop = rise.place if rise else first, fall.place if fall else last
        if not ((rise or fall) and view.narrowest < stop - start < WIDEST * side):
            continue
        weakest = min(strength[edge] for edge in (rise, fall) if edge)
        if rise and fall:
            parting = abs(rise.slope - fall.slope)
            even = 1 / UNEVEN < -rise.height / fall.height < UNEVEN
            if not even or parting > DIVERGENCE or parting * length > stop - start:
                continue
        # A fall, then a rise, is the gap between two members; a T-profile has them the other way round.
        within = [
            edge.height > 0
            for edge in view.edges
            if start < edge.place < stop and steadiness[edge] > STEADY and strength[edge] > 0.3 * weakest
        ]
        if within == sorted(within, reverse=True) and ((rise and fall) or not within):
            least_steady = min(steadiness[edge] for edge in (rise, fall) if edge)
            bars.append(
                _Bar(rise, fall, start, stop, weakest if rise and fall else weakest / 2, least_steady)
            )
    return sorted(bars, key=lambda bar: -bar.strength)


def _choose(view: _View, candidates: list[_Bar], crossing: list[_Bar], count: int | None) -> list[_Bar]:
    """The strongest first, as long as they keep clear of each other and resemble each other."""
    chosen: list[_Bar] = []
    for bar in candidates:
        touched = [other for other in chosen if bar.start < other.stop + 3 and other.start < bar.stop + 3]
        if len(touched) == 1 and _is_flange(bar, touched[0]):
            chosen[chosen.index(touched[0])] = bar
        elif not touched and (_fits(bar, chosen + crossing, view) if count is None else len(chosen) < count):
            chosen.append(bar)
    return sorted(chosen, key=lambda bar: bar.start)


def _is_flange(bar: _Bar, core: _Bar) -> bool:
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


def _fits(bar: _Bar, others: list[_Bar], view: _View) -> bool:
    whole = [other for other in others if len(other.edges) == 2]
    if len(bar.edges) == 1 and bar.width > max(
        [1.3 * other.width for other in whole] or [0.2 * view.usable.shape[1]]
    ):
        return False
    narrow = len(bar.edges) == 2 and any(bar.width < SLIMMEST * other.width for other in whole)
    return not narrow and all(bar.height * UNEVEN > other.height for other in whole)


def _outline(bar: _Bar, usable: np.ndarray) -> np.ndarray:
    """Corners as (along, across), from end to end of the panel."""
    length, side = usable.shape
    slope = bar.edges[0].slope
    along = np.arange(length)
    middle = np.clip((bar.start + bar.stop) / 2 + slope * (along - length / 2), 0, side - 1).astype(int)
    on_panel = np.flatnonzero(usable[along, middle])
    ends = np.array(
        [max(on_panel[0] - RIM, -0.5), min(on_panel[-1] + RIM, length - 0.5)]
        if len(on_panel) > 1
        else [-0.5, length - 0.5]
    )
    sides = []
    for edge, place, outward in ((bar.rise, bar.start, -1), (bar.fall, bar.stop, 1)):
        beyond = 0 if edge else outward * (abs(slope) * length / 2 + RIM)  # so that no wedge is left
        sides.append(
            np.column_stack(
                [ends, place + beyond + (edge.slope if edge else slope) * (ends - (length - 1) / 2)]
            )
        )
    return np.vstack([sides[0], sides[1][::-1]])
