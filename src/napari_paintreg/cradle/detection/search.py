"""Find a cradle's members, and set apart the bars that may be paint."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from napari_paintreg.cradle.detection.bars import Bar, View, find_bars, narrow_bars
from napari_paintreg.cradle.detection.edges import Votes
from napari_paintreg.cradle.detection.evidence import measure, uprightness
from napari_paintreg.cradle.detection.judgement import Family
from napari_paintreg.cradle.detection.overview import Overview, likely_turn, overview_of
from napari_paintreg.cradle.detection.photograph import has_colours, on_overview
from napari_paintreg.cradle.film import Film
from napari_paintreg.cradle.members import MOST_MEMBERS, NARROWEST, Candidate, Cradle, Direction, Member
from napari_paintreg.cradle.turn import LEAST_DEGREES
from napari_paintreg.errors import NotAnXray, UsageError
from napari_paintreg.geometry.transform import Placed
from napari_paintreg.images.image import Image, as_image
from napari_paintreg.progress import Progress, in_parallel, part, silent
from napari_paintreg.threads import one_blas_thread

SLIM = (
    1 / 70
)  # of the panel's longer side: narrower bars are grain or brush strokes, unless they come in a row
RIM = 4.0  # px of the film's overview by which the panel is larger than the part that can be measured
CONCLUSIVE = 3.3  # `Family.support`; gaps that are taken for members reach about 2.5
BRIGHT_BIAS = 0.3  # of `Family.support`: nearly all X-rays are negatives


@one_blas_thread()
def detect_members(
    xray: Image | np.ndarray,
    *,
    vertical: int | None = None,
    horizontal: int | None = None,
    inverted: bool | None = None,
    photograph: Image | np.ndarray | None = None,
    alignment: Placed | None = None,
    progress: Progress = silent,
) -> Cradle:
    """Find the members of a cradle or stretcher; none is a valid answer.

    Bars that may be paint become the cradle's `candidates`, and are not removed. Given a count for a direction,
    the likeliest that many are members, however faint. Unless `inverted` says whether members are dark, their
    crossings and grain do. A `photograph` helps to tell paint from wood: it lies as the X-ray does, or `alignment`
    is that of the X-ray to it. Raises `NotAnXray` for a colour picture, unless a count is given.

    Parameters
    ----------
    xray : Image or (rows, columns) array
    vertical, horizontal : int, optional
        The number of members of that direction.
    inverted : bool, optional
    photograph : Image or array, optional
    alignment : Alignment, optional

    Returns
    -------
    Cradle

    Examples
    --------
    >>> cradle = detect_members(xray, photograph=visible, alignment=align(visible, xray))
    """
    image, counts = as_image(xray, "X-ray"), (vertical, horizontal)
    if min(vertical or 0, horizontal or 0) < 0:
        raise UsageError("A count of members cannot be below zero.")
    picture = None if photograph is None else as_image(photograph, "photograph")
    if picture and not (alignment.transform if alignment else picture.shape == image.shape):
        raise UsageError(f"{image.name} is not aligned to {picture.name}: align it first.")
    if counts == (None, None) and has_colours(image):
        raise NotAnXray(
            f"{image.path or image.name} is in colour, so it is no X-ray. If it is one, give the number of members."
        )
    film = Film(image, False, part(progress, 0, 0.4))
    if not film.shows_panel:
        return Cradle(inverted=bool(inverted))

    def attempt(degrees: float, counts: Sequence[int | None], progress: Progress) -> Cradle:
        overview = overview_of(film, degrees)
        transform = alignment.transform if alignment else None
        painting = None if picture is None else on_overview(picture, transform, overview)
        return _search(overview, counts, inverted, painting, RIM * film.pixel / overview.pixel, progress)

    if abs(degrees := likely_turn(film)) > LEAST_DEGREES:
        turned = attempt(degrees, (None, None), part(progress, 0.4, 0.7))
        if turned.members or turned.candidates:  # else the lean is that of the brushwork
            return turned if counts == (None, None) else attempt(degrees, counts, part(progress, 0.7, 1))
    return attempt(0, counts, part(progress, 0.7, 1))


def _search(
    overview: Overview,
    counts: Sequence[int | None],
    inverted: bool | None,
    painting: np.ndarray | None,
    rim: float,
    progress: Progress,
) -> Cradle:
    planes = overview.picture, overview.usable, overview.blind
    side = max(overview.picture.shape)

    def view_of(direction: Direction) -> View:
        picture, usable, blind = (_along(plane, direction) for plane in planes)
        votes = Votes(picture, usable, blind)
        return View(votes, usable, max(10, min(26, SLIM * side), NARROWEST / overview.pixel), votes.edges())

    views = list(in_parallel(view_of, Direction, part(progress, 0, 0.5), "Finding members"))
    upright = uprightness(overview.picture, overview.blind)

    def family_of(dark: bool) -> Family:
        own = [replace(view, dark=dark) for view in views]
        bars = find_bars(own, counts)
        for index in (0, 1):
            if not bars[index] and counts[index] is None:
                own[index], bars[index] = narrow_bars(own[index], bars[1 - index], NARROWEST / overview.pixel)
        evidence = {
            bar: measure(
                bar,
                own[index],
                bars[index],
                bars[1 - index],
                -upright.T if index else upright,
                None if painting is None else painting.swapaxes(0, index),
            )
            for index in (0, 1)
            for bar in bars[index]
        }
        return Family(bars, evidence, dark)

    progress(0.6, "Telling wood from paint")
    family, lead = family_of(bool(inverted)), np.inf
    if inverted is None and (family.doubt or family.support < CONCLUSIVE):
        progress(0.8, "Telling wood from paint")
        if not (dark := family_of(True)).doubt:
            lead = family.support + BRIGHT_BIAS - dark.support
            family = dark if lead < 0 else family
    members, candidates = [], []
    for direction, view, bars, count in zip(Direction, views, family.bars, counts, strict=True):
        for bar in bars if count or not family.is_chance else ():
            member = _member(bar, family, direction, view, overview, rim)
            if doubt := "" if count else family.doubt_of(bar):
                candidates.append(Candidate(member, doubt))
            else:
                members.append(member)
    if len(members) + len(candidates) > MOST_MEMBERS:  # a weave, or a screen's raster
        return Cradle(inverted=bool(inverted))
    return Cradle(
        tuple(members),
        inverted=family.dark,
        candidates=tuple(candidates),
        sure_of_polarity=bool(abs(lead) > BRIGHT_BIAS),
    )


def _along(plane: np.ndarray, direction: Direction) -> np.ndarray:
    return plane if direction is Direction.VERTICAL else np.ascontiguousarray(plane.T)


def _member(
    bar: Bar, family: Family, direction: Direction, view: View, overview: Overview, rim: float
) -> Member:
    def on_xray(points: np.ndarray) -> np.ndarray:
        return overview.to_xray(direction.along_across(points))

    painted = []
    half = (view.votes.middles[1] - view.votes.middles[0]) / 2
    for side, place in enumerate((bar.start, bar.stop)):
        changes = np.flatnonzero(np.diff(np.r_[0, family.evidence[bar].painted[side] == 1, 0]))
        for first, last in changes.reshape(-1, 2):
            along = view.votes.middles[[first, last - 1]] + (-half, half)
            ends = np.column_stack([along + view.votes.length / 2, place + bar.edges[0].slope * along])
            painted.append(on_xray(ends))
    return Member(
        on_xray(_outline(bar, family.ends_of(bar), view.usable, rim)), direction, painted_edges=tuple(painted)
    )


def _outline(bar: Bar, stops: tuple[float, float], usable: np.ndarray, rim: float) -> np.ndarray:
    """Corners as (along, across): from end to end of the panel, unless it `stops` before."""
    length, side = usable.shape
    slope = bar.edges[0].slope
    along = np.arange(length)
    across = np.linspace(bar.start, bar.stop, 5) + slope * (along[:, None] - length / 2)
    on_panel = np.flatnonzero(usable[along[:, None], across.clip(0, side - 1).astype(int)].any(axis=1))
    ends = np.array([on_panel[0] - rim, on_panel[-1] + rim] if len(on_panel) > 1 else [-0.5, length - 0.5])
    ends = np.where(np.isnan(stops), ends, stops)
    sides = []
    for edge, place, outward in ((bar.rise, bar.start, -1), (bar.fall, bar.stop, 1)):
        beyond = 0 if edge else outward * (abs(slope) * length / 2 + rim)  # so that no wedge is left
        lean = edge.slope if edge else slope
        sides.append(np.column_stack([ends, place + beyond + lean * (ends - (length - 1) / 2)]))
    return np.vstack([sides[0], sides[1][::-1]])
