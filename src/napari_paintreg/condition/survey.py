"""All marks on one image's grid, with their lengths and areas."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import shapely

from napari_paintreg.condition.marks import Condition, Kind, Mark
from napari_paintreg.images.image import Image

NUMBERED_COLOUR = "#ffffff"
SLIP = 0.05  # of a mark may lie off the painting without a word


@dataclass(frozen=True)
class Total:
    """Of one category. `area` is in cm² and `length`, of its lines, in mm; without a scale, in px² and px."""

    category: str
    colour: str
    count: int
    area: float
    percent: float
    length: float


@dataclass(frozen=True, eq=False)
class Survey:
    """A condition map on the grid of an `image`.

    Attributes
    ----------
    marks : dict of Mark to Mark
        Each mark that has a place there, and the same in that image's pixels.
    totals : list of Total
        For each category in use: `count`, `area`, `percent` of the painting, and the `length` of its lines.
    unplaced : list of Mark
        Those on images that are not aligned. They are in no total.

    Examples
    --------
    >>> for total in survey(project).totals:
    ...     print(total.category, total.count, total.area, total.percent)
    """

    condition: Condition
    image: Image
    mm_per_px: float | None
    marks: dict[Mark, Mark]

    @property
    def unplaced(self) -> list[Mark]:
        return [mark for mark in self.condition.marks if mark not in self.marks]

    @property
    def units(self) -> tuple[str, str]:
        """Of a category's area, and of length."""
        return ("cm²", "mm") if self.mm_per_px else ("px²", "px")

    @property
    def numbered(self) -> list[Mark]:
        """Notes, then samples, then measurements, placed or not, as they are kept."""
        found = [mark for mark in self.condition.marks if mark.label]
        return sorted(found, key=lambda mark: ("SM".find(mark.label[0]), mark.number))

    def colour(self, mark: Mark) -> str:
        return self.condition.colours[mark.category] if mark.category else NUMBERED_COLOUR

    @cached_property
    def painting(self) -> Any:
        """Within its edge if that is drawn, or else the whole image."""
        height, width = self.image.shape
        edges = [mark.shape for mark in self.marks.values() if mark.kind is Kind.EDGE]
        return shapely.union_all(edges) if edges else shapely.box(-0.5, -0.5, width - 0.5, height - 0.5)

    def _true(self, shape: Any) -> Any:
        """In mm, or in square px."""
        return shapely.transform(
            shape, lambda points: points * (1, self.image.aspect) * (self.mm_per_px or 1)
        )

    def _area(self, shape: Any) -> float:
        return self._true(shape).area / (100 if self.mm_per_px else 1)

    @cached_property
    def totals(self) -> list[Total]:
        """What overlaps within a category counts once, and what lies off the painting does not count."""
        totals = []
        for category in self.condition.categories:
            own = [mark for mark in self.marks.values() if mark.category == category.name]
            area = shapely.union_all([mark.shape for mark in own if mark.kind is Kind.AREA]) & self.painting
            lines = [mark.shape & self.painting for mark in own if mark.kind is Kind.LINE]
            count = np.count_nonzero(shapely.area(shapely.get_parts(area))) + sum(
                one.length > 0 for one in lines
            )
            if own:
                length = sum(self._true(line).length for line in lines)
                percent = 100 * area.area / self.painting.area
                totals.append(
                    Total(category.name, category.colour, int(count), self._area(area), percent, length)
                )
        return totals

    def measure(self, mark: Mark) -> tuple[float, str] | None:
        """The size of one of the condition's marks, and its unit; None if it has none, or no place."""
        if (placed := self.marks.get(mark)) is None or mark.kind in (Kind.NOTE, Kind.SAMPLE):
            return None
        shape, unit = self._true(placed.shape), self.units[1]
        if mark.kind is Kind.ANGLE:
            first, vertex, last = np.array(shape.coords) @ (1, 1j)
            return float(abs(np.angle((last - vertex) * np.conj(first - vertex), deg=True))), "°"
        return (shape.length, unit) if mark.kind in (Kind.LINE, Kind.LENGTH) else (shape.area, f"{unit}²")

    def figure(self, mark: Mark) -> str:
        """The same in words."""
        value, unit = self.measure(mark) or (0, "")
        return f"{value:.1f}°" if unit == "°" else f"{rounded(value)} {unit}" if unit else ""

    def rows(self) -> list[list[str]]:
        """The table for reading: its headings, then a row for each category."""
        return [["Category", "Count", self.units[0], "%", f"Lines, {self.units[1]}"]] + [
            [
                one.category,
                str(one.count),
                *(rounded(value) if value else "" for value in (one.area, one.percent, one.length)),
            ]
            for one in self.totals
        ]

    @cached_property
    def _beyond(self) -> int:
        """How many areas and lines lie off the painting, by more than a slip of the hand."""
        count = 0
        for mark in self.marks.values():
            if mark.category and not self.painting.covers(mark.shape):
                size = shapely.area if mark.kind is Kind.AREA else shapely.length
                count += int(size(mark.shape - self.painting) > SLIP * size(mark.shape))
        return count

    def basis(self) -> str:
        """What the figures rest on."""
        size = f"{rounded(self._area(self.painting))} {self.units[0]}"
        if any(mark.kind is Kind.EDGE for mark in self.marks):
            words = f"Per cent of the painting within its drawn edge ({size})."
        else:
            words = (
                f"Per cent of all that {self.image.name} shows ({size}), as the painting's edge is not drawn."
            )
        if not self.mm_per_px:
            words += " No scale is set."
        if beyond := self._beyond:
            words += f" Not counted: what lies beyond that, of {beyond} of the marks."
        if lost := self.unplaced:
            names = ", ".join(dict.fromkeys(mark.on for mark in lost))
            words += f" Left out: {len(lost)} of the marks, on {names}, not aligned with {self.image.name}."
        return words

    def of_category(self, name: str | None) -> list[Mark]:
        """The placed areas and lines of a category; for None, all other marks."""
        return [mark for mark in self.marks.values() if mark.category == name]


def rounded(value: float) -> str:
    """To three figures, or to a whole number."""
    return f"{value:.0f}" if value >= 100 else np.format_float_positional(value, 3, False, False, "-")
