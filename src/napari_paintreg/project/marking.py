"""Edit a project's condition map, and lay its marks on any image."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import shapely
from numpy.typing import ArrayLike

from napari_paintreg.condition.marks import CLOSED, MAPPED, Kind, Mark
from napari_paintreg.condition.regions import TOLERANCE, like_region
from napari_paintreg.condition.survey import Survey
from napari_paintreg.errors import UsageError
from napari_paintreg.project.model import Project
from napari_paintreg.project.results import Results
from napari_paintreg.project.routes import Route


@lru_cache(2**14)
def _carried(mark: Mark, route: Route) -> Mark:
    return mark.carried(route.target, route.carry) if route.legs else mark


def survey(project: Project, on: str | None = None) -> Survey:
    """Lay the condition map on an image, and measure it.

    Parameters
    ----------
    project : Project
    on : str, optional
        The name of the image; by default the reference.

    Examples
    --------
    >>> losses = survey(project).totals[0]
    """
    entry, marks = project[on or project.reference or project.entries[0].name], project.condition.marks
    routes = {name: project.route(name, entry.name) for name in {mark.on for mark in marks}}
    placed = {mark: _carried(mark, route) for mark in marks if (route := routes[mark.on])}
    return Survey(project.condition, entry.image, project.scale(entry.name), placed)


def _with_marks(project: Project, marks: Iterable[Mark]) -> Project:
    return replace(project, condition=replace(project.condition, marks=tuple(marks)))


def add_mark(project: Project, mark: Mark) -> Project:
    """Put a mark on the condition map.

    Parameters
    ----------
    project : Project
    mark : Mark
        An area merges with those of its category that it touches on the same image. A note, sample or
        measurement gets the next number. An edge takes the place of the earlier one.

    Examples
    --------
    >>> project = add_mark(project, Mark("line", "xray", [(10, 40), (90, 55)], "tear"))
    """
    if mark.on not in project:
        raise UsageError(f"There is no image called {mark.on} to mark.")
    if mark.kind in CLOSED and not mark.shape.area:
        raise UsageError("That outline holds no area.")
    mark = replace(
        mark, on=project[mark.on].name, number=mark.number or project.condition.next_number(mark.kind)
    )
    marks = project.condition.marks
    if mark.kind is not Kind.AREA:
        return _with_marks(project, [*(one for one in marks if not one.kind is mark.kind is Kind.EDGE), mark])
    like = (one for one in marks if (one.kind, one.on, one.category) == (mark.kind, mark.on, mark.category))
    touched = [one for one in like if one.shape.intersects(mark.shape)] + [mark]
    merged = replace(mark, text=" ".join(dict.fromkeys(one.text for one in touched if one.text)))
    parts = merged.reshaped(shapely.union_all([one.shape for one in touched]))
    return _with_marks(project, [*(one for one in marks if one not in touched), *parts])


def _areas(shape: Any, on: str, category: str) -> list[Mark]:
    return Mark(Kind.AREA, on, np.zeros((3, 2)), category).reshaped(shape)


def add_area(project: Project, shape: Any, drawn_on: str, on: str, category: str) -> Project:
    """With a shapely geometry, in the pixels of `drawn_on`, as areas that are kept `on` an image aligned to that."""
    for mark in _areas(shape, drawn_on, category):
        project = add_mark(project, moved(project, mark, on))
    return project


def moved(project: Project, mark: Mark, on: str) -> Mark:
    """A mark in the pixels of another image, if the two are aligned."""
    return _carried(mark, route) if (route := project.route(mark.on, on)) else mark


def mark_region(
    project: Project,
    on: str,
    point: ArrayLike,
    category: str,
    *,
    tolerance: float = TOLERANCE,
    results: Results | None = None,
) -> Project:
    """Map the region that is like a spot, such as a dark retouching in ultraviolet.

    Parameters
    ----------
    project : Project
    on : str
        The name of the image, or of a step's result.
    point : (x, y)
        In its pixels.
    category : str
    tolerance : float
        How unlike the spot the region may be, as a share of the range from black to white.
    results : Results, optional
        What has been computed of the project already.

    Examples
    --------
    >>> project = mark_region(project, "uv", (512, 730), "retouching")
    """
    region = like_region((results or Results()).image(project, on), np.asarray(point, float), tolerance)
    return add_area(project, region, on, on, category)


def erased(project: Project, shape: Any, drawn_on: str, category: str) -> Project:
    """Without what a geometry covers of a category's areas and lines, whichever images they were drawn on."""
    marks, rubber = [], _areas(shape, drawn_on, category)
    on_each = {
        name: shapely.union_all([_carried(one, route).shape for one in rubber])
        for name in {mark.on for mark in project.condition.marks}
        if (route := project.route(drawn_on, name))
    }
    for mark in project.condition.marks:
        gone = on_each.get(mark.on) if mark.category == category and mark.kind in MAPPED else None
        marks += mark.reshaped(_less(mark, gone)) if gone and gone.intersects(mark.shape) else [mark]
    return _with_marks(project, marks)


def _less(mark: Mark, gone: Any) -> Any:
    """A line is cut side by side, or it would fall apart wherever it crosses itself."""
    if mark.kind is Kind.AREA:
        return mark.shape - gone
    sides = shapely.linestrings(np.stack([mark.points[:-1], mark.points[1:]], axis=1))
    return shapely.line_merge(shapely.multilinestrings(shapely.get_parts(shapely.difference(sides, gone))))


def changed(project: Project, old: Mark, new: Mark | None) -> Project:
    """With one mark in place of another; for None, without it."""
    return _with_marks(project, filter(None, (new if one is old else one for one in project.condition.marks)))


def mark_at(found: Survey, point: np.ndarray, reach: float) -> Mark | None:
    """The mark that a click on the survey's image means: the smallest within so many px."""
    spot = shapely.Point(point)
    near = [
        (placed.shape.area, distance, number, mark)
        for number, (mark, placed) in enumerate(found.marks.items())
        if (distance := spot.distance(placed.shape.boundary if mark.kind is Kind.EDGE else placed.shape))
        <= reach
    ]
    return min(near)[-1] if near else None
