"""What a conservator marks on a painting: areas and lines by category, notes, sample sites and measurements."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import shapely

from napari_paintreg.errors import Choice, UsageError
from napari_paintreg.geometry.stored import Points

BEND_PX = 24  # a longer side is carried in pieces, as an alignment may bend it
FARTHEST = 1e7  # px: no image reaches so far


class Kind(Choice):
    AREA = "area"
    LINE = "line"
    NOTE = "note"
    SAMPLE = "sample"
    LENGTH = "length"
    ANGLE = "angle"
    SURFACE = "measured area"
    EDGE = "edge"  # of the painting, within a picture that shows more


MAPPED = Kind.AREA, Kind.LINE
CLOSED = Kind.AREA, Kind.SURFACE, Kind.EDGE
MEASURED = Kind.LENGTH, Kind.ANGLE, Kind.SURFACE
_PREFIXES = {Kind.NOTE: "", Kind.SAMPLE: "S", **dict.fromkeys(MEASURED, "M")}
POINT_COUNTS = {Kind.NOTE: 1, Kind.SAMPLE: 1, Kind.LENGTH: 2, Kind.ANGLE: 3}


@dataclass(frozen=True)
class Category:
    """A kind of damage or treatment, and its colour on the map.

    Parameters
    ----------
    name : str
    colour : str
        As "#rrggbb".

    Examples
    --------
    >>> condition = condition.with_category(Category("bloom", "#80d0ff"))
    """

    name: str
    colour: str

    def __post_init__(self) -> None:
        if not self.name.strip() or not re.fullmatch("#[0-9a-fA-F]{6}", self.colour):
            raise UsageError("A category needs a name, and a colour such as #ff8000.")


USUAL = (
    Category("loss", "#ff3030"),
    Category("retouching", "#ffd400"),
    Category("fill", "#00d0ff"),
    Category("flaking", "#ff60e0"),
    Category("tear", "#40e040"),
    Category("overpaint", "#8070ff"),
)


@dataclass(frozen=True, eq=False)
class Mark:
    """One thing that is marked. It is kept in the pixels of the image that it was drawn on, so it stays on the paint.

    Parameters
    ----------
    kind : {"area", "line", "note", "sample", "length", "angle", "measured area", "edge"}
    on : str
        The name of that image.
    points : (N, 2) array
        Its corners as (x, y). An angle's vertex is the second of three.
    category : str, optional
        Of an area or a line.
    text : str
    holes : tuple of (N, 2) arrays
        In an area.
    number : int
        Of a note, sample or measurement. It is given once, and stays when others are deleted.

    Examples
    --------
    >>> project = add_mark(project, Mark("note", "irr", [(410, 220)], text="The hand was moved."))
    """

    kind: Kind
    on: str
    points: Points
    category: str | None = None
    text: str = ""
    holes: tuple[Points, ...] = ()
    number: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "kind", Kind(self.kind))
        points, *holes = rings = [np.asarray(one, float) for one in (self.points, *self.holes)]
        object.__setattr__(self, "points", points)
        object.__setattr__(self, "holes", tuple(holes))
        if not all(one.shape[1:] == (2,) and (abs(one) < FARTHEST).all() for one in rings):
            raise UsageError("A mark's points are rows of x and y, in pixels.")
        fewest = POINT_COUNTS.get(self.kind, 3 if self.kind in CLOSED else 2)
        if min(map(len, rings)) < fewest or len(points) > POINT_COUNTS.get(self.kind, len(points)):
            raise UsageError(f"A mark of the kind '{self.kind}' needs {fewest} points, not {len(points)}.")
        if (self.category is None) == (self.kind in MAPPED):
            raise UsageError("Areas and lines have a category, and other marks have none.")

    @property
    def label(self) -> str:
        """As it is numbered on the map: 3, S1 or M2."""
        return f"{_PREFIXES[self.kind]}{self.number}" if self.kind in _PREFIXES else ""

    @cached_property
    def shape(self) -> Any:
        """As a valid shapely geometry. An outline that crosses itself holds all that it goes round."""
        if self.kind in CLOSED:
            polygon = shapely.Polygon(self.points, self.holes)
            return shapely.make_valid(polygon, method="structure", keep_collapsed=False)
        return shapely.LineString(self.points) if len(self.points) > 1 else shapely.Point(self.points[0])

    def carried(self, on: str, carry: Callable[[np.ndarray], np.ndarray]) -> "Mark":
        """On another image, to which `carry` takes (N, 2) points."""
        rings = [self.points, *self.holes]
        if self.kind not in POINT_COUNTS:
            path = shapely.LinearRing if self.kind in CLOSED else shapely.LineString
            rings = [_in_pieces(path(one)) for one in rings]
        moved = carry(np.concatenate(rings))
        points, *holes = np.split(moved, np.cumsum([len(one) for one in rings])[:-1])
        return replace(self, on=on, points=points, holes=tuple(holes))

    def reshaped(self, shape: Any) -> list["Mark"]:
        """A copy for each part of an area or a line."""
        parts = [one for one in shapely.get_parts(shape) if not one.is_empty]
        if self.kind not in CLOSED:
            return [replace(self, points=np.array(one.coords)) for one in parts if one.length]
        return [
            replace(
                self,
                points=np.array(one.exterior.coords)[:-1],
                holes=tuple(np.array(hole.coords)[:-1] for hole in one.interiors),
            )
            for one in parts
            if one.area
        ]


def _in_pieces(path: Any) -> np.ndarray:
    return np.array((path.segmentize(BEND_PX) if path.length else path).coords)


@dataclass(frozen=True, eq=False)
class Condition:
    """A painting's categories and marks.

    Parameters
    ----------
    categories : tuple of Category
    marks : tuple of Mark

    Examples
    --------
    >>> notes = [mark.text for mark in project.condition.marks if mark.kind == "note"]
    """

    categories: tuple[Category, ...] = USUAL
    marks: tuple[Mark, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "categories", tuple(self.categories))
        object.__setattr__(self, "marks", tuple(self.marks))
        if len(self.colours) < len(self.categories):
            raise UsageError("Two categories have the same name.")
        if unknown := {mark.category for mark in self.marks} - {None, *self.colours}:
            raise UsageError(f"There is no category called {unknown.pop()}: add it first.")

    @property
    def colours(self) -> dict[str, str]:
        return {one.name: one.colour for one in self.categories}

    def with_category(self, category: Category, instead_of: str | None = None) -> "Condition":
        """With a further category; or with one renamed or recoloured, and its marks with it."""
        if instead_of is None:
            return replace(self, categories=(*self.categories, category))
        return Condition(
            tuple(category if one.name == instead_of else one for one in self.categories),
            tuple(
                replace(one, category=category.name) if one.category == instead_of else one
                for one in self.marks
            ),
        )

    def without_category(self, name: str) -> "Condition":
        return Condition(
            tuple(one for one in self.categories if one.name != name),
            tuple(one for one in self.marks if one.category != name),
        )

    def next_number(self, kind: Kind) -> int:
        if kind not in _PREFIXES:
            return 0
        return 1 + max(
            (one.number for one in self.marks if _PREFIXES.get(one.kind) == _PREFIXES[kind]), default=0
        )
