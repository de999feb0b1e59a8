"""What is known of a cradle before anything is removed: its members, and the user's corrections."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property

import numpy as np

from napari_paintreg.cradle.marks import is_member
from napari_paintreg.errors import UsageError
from napari_paintreg.images.paint import Paint

NARROWEST = 8  # px: less leaves no inside between the two edges
MOST_MEMBERS = 200  # the largest cradles have about sixty


class Direction(StrEnum):
    VERTICAL = "vertical"
    HORIZONTAL = "horizontal"

    def along_across(self, points: np.ndarray) -> np.ndarray:
        """(x, y) as (along, across) such a member, and back."""
        return points[..., ::-1] if self is Direction.VERTICAL else points


@dataclass(frozen=True, eq=False)
class Member:
    """A bar of the cradle, as an (N, 2) outline in (x, y) pixels.

    `strength` scales what is removed. `segments` does so for a single crossing, or a stretch between
    crossings: it maps any place in one (y for a vertical member, x for a horizontal one) to its strength.
    """

    outline: np.ndarray
    direction: Direction
    strength: float = 1.0
    segments: Mapping[float, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "outline", np.asarray(self.outline, float))
        object.__setattr__(self, "direction", Direction(self.direction))
        first, second = self.sides()
        if min(len(first), len(second)) < 2 or second[:, 1].mean() - first[:, 1].mean() < NARROWEST:
            raise UsageError(f"A member needs two {self.direction} sides, at least {NARROWEST} px apart.")

    @classmethod
    def drawn(cls, outline: np.ndarray) -> "Member":
        """A member whose direction is that of its outline's longer extent."""
        width, height = np.ptp(outline, axis=0)
        return cls(outline, Direction.VERTICAL if height >= width else Direction.HORIZONTAL)

    def reshaped(self, outline: np.ndarray) -> "Member":
        """With another outline; it changes direction only if it was turned a quarter."""
        turned = np.ptp(outline, axis=0).argmax() != np.ptp(self.outline, axis=0).argmax()
        return replace(
            self, outline=outline, direction=Member.drawn(outline).direction if turned else self.direction
        )

    def sides(self) -> list[np.ndarray]:
        """The corners of the two long sides as (along, across), in order along; the nearer side first."""
        points = self.direction.along_across(self.outline)
        following = np.roll(points, -1, axis=0)
        along, across = (following - points).T
        sides = []
        for lengthwise in (along > np.abs(across), -along > np.abs(across)):
            corners = np.vstack([points[lengthwise], following[lengthwise]])
            sides.append(corners[np.unique(corners[:, 0], return_index=True)[1]])
        return sorted(sides, key=lambda side: side[:, 1].sum() / max(len(side), 1))


@dataclass(frozen=True, eq=False)
class Cradle:
    """`inverted` says that the members are darker than the panel, as on a positive print."""

    members: tuple[Member, ...] = ()
    paint: Paint = field(default_factory=Paint)
    inverted: bool = False
    by_hand: bool = False  # changed since it was detected

    def __post_init__(self) -> None:
        if len(self.members) > MOST_MEMBERS:
            raise UsageError(f"{len(self.members)} members are more than the limit of {MOST_MEMBERS}.")

    def count(self, direction: Direction) -> int:
        return sum(member.direction is direction for member in self.members)

    @cached_property
    def is_empty(self) -> bool:
        return not (self.members or any(is_member(tile).any() for tile in self.paint.tiles.values()))

    def describe(self) -> str:
        if self.is_empty:
            return "No cradle was found."
        return "{} vertical and {} horizontal members{}.".format(
            *map(self.count, Direction), ", dark as on a positive" * self.inverted
        )
