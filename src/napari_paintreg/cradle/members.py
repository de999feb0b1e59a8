"""What is known of a cradle before anything is removed: its members, and the user's corrections."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from napari_paintreg.cradle.marks import is_member
from napari_paintreg.cradle.turn import LEAST_DEGREES
from napari_paintreg.errors import Choice, UsageError
from napari_paintreg.images.paint import Paint

NARROWEST = 6  # px: less leaves no inside between the two edges
STEEPEST = 50  # degrees from its direction: a cradle that is turned by 45 has members that lean a little more
MOST_MEMBERS = 200  # the largest cradles have about sixty


class Direction(Choice):
    VERTICAL = "vertical"
    HORIZONTAL = "horizontal"

    def along_across(self, points: np.ndarray) -> np.ndarray:
        """(x, y) as (along, across) such a member, and back."""
        return points[..., ::-1] if self is Direction.VERTICAL else points


@dataclass(frozen=True, eq=False)
class Member:
    """A bar of the cradle.

    Parameters
    ----------
    outline : (N, 2) array
        Its corners, in (x, y) pixels.
    direction : Direction
        Vertical or horizontal.
    strength : float
        Scales what is removed.
    segments : dict of float to float
        The strength of a single crossing, or of a stretch between crossings, by any place in it: y for a
        vertical member, x for a horizontal one.
    painted_edges : tuple of (2, 2) arrays
        The ends of the lengths of its edges along which a photograph shows a painted edge too.

    Examples
    --------
    >>> weaker = dataclasses.replace(cradle.members[0], strength=0.8)
    """

    outline: np.ndarray
    direction: Direction
    strength: float = 1.0
    segments: Mapping[float, float] = field(default_factory=dict)
    painted_edges: tuple[np.ndarray, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "outline", np.asarray(self.outline, float))
        object.__setattr__(self, "direction", Direction(self.direction))
        first, second = self.sides()
        if min(len(first), len(second)) < 2 or self.width < NARROWEST:
            raise UsageError(f"A member needs two {self.direction} sides, at least {NARROWEST} px apart.")

    @classmethod
    def drawn(cls, outline: np.ndarray) -> "Member":
        """A member whose direction is that of its outline's longer extent."""
        width, height = np.ptp(outline, axis=0)
        return cls(outline, Direction.VERTICAL if height >= width else Direction.HORIZONTAL)

    def reshaped(self, outline: np.ndarray) -> "Member":
        """With another outline; it changes direction only if it was turned a quarter."""
        turned = np.ptp(outline, axis=0).argmax() != np.ptp(self.outline, axis=0).argmax()
        direction = Member.drawn(outline).direction if turned else self.direction
        return replace(self, outline=outline, direction=direction)

    @property
    def width(self) -> float:
        """In px, at right angles to it."""
        lean = np.radians(-self.degrees if self.direction is Direction.VERTICAL else self.degrees)
        first, second = (np.mean(side @ [-np.sin(lean), np.cos(lean)]) for side in self.sides())
        return float(second - first)

    @property
    def degrees(self) -> float:
        """How far its longest side is turned from its direction, clockwise on the screen; 0 if it lies across."""
        points = self.direction.along_across(self.outline)
        steps = np.roll(points, -1, axis=0) - points
        along, across = steps[np.hypot(*steps.T).argmax()]
        lean = (np.degrees(np.arctan2(across, along)) + 90) % 180 - 90
        return 0 if abs(lean) > STEEPEST else float(-lean if self.direction is Direction.VERTICAL else lean)

    def sides(self) -> list[np.ndarray]:
        """The corners of the two long sides as (along, across), in order along; the nearer side first."""
        points = self.direction.along_across(self.outline)
        following = np.roll(points, -1, axis=0)
        lean = np.radians(-self.degrees if self.direction is Direction.VERTICAL else self.degrees)
        steps = (following - points) @ [1, 1j] * np.exp(-1j * lean)
        sides = []
        for lengthwise in (steps.real > np.abs(steps.imag), -steps.real > np.abs(steps.imag)):
            corners = np.vstack([points[lengthwise], following[lengthwise]])
            sides.append(corners[np.unique(corners[:, 0], return_index=True)[1]])
        return sorted(
            sides, key=lambda side: (side @ [-np.sin(lean), np.cos(lean)]).sum() / max(len(side), 1)
        )


@dataclass(frozen=True, eq=False)
class Candidate:
    """A bar that may be a member or may be paint, and the `doubt` in words. It is not removed."""

    member: Member
    doubt: str


@dataclass(frozen=True, eq=False)
class Cradle:
    """The members of a cradle, and the brush strokes that correct its mask.

    Parameters
    ----------
    members : tuple of Member
        Only these are removed.
    paint : Paint
        The brush strokes.
    inverted : bool
        Whether the members are darker than the panel, as on a positive print.
    candidates : tuple of Candidate
        Bars that may be paint. `accepted` makes members of them.

    Examples
    --------
    >>> removal = remove_cradle(xray, detect_members(xray).accepted([0]))
    """

    members: tuple[Member, ...] = ()
    paint: Paint = field(default_factory=Paint)
    inverted: bool = False
    by_hand: bool = False  # changed since it was detected
    candidates: tuple[Candidate, ...] = ()
    sure_of_polarity: bool = True

    def __post_init__(self) -> None:
        if len(self.members) + len(self.candidates) > MOST_MEMBERS:
            raise UsageError(
                f"{len(self.members) + len(self.candidates)} members are more than the limit of {MOST_MEMBERS}."
            )

    def count(self, direction: Direction) -> int:
        return sum(member.direction is direction for member in self.members)

    @cached_property
    def degrees(self) -> float:
        """How far the whole is turned, clockwise on the screen; 0 if that is little."""
        usual = float(np.median([member.degrees for member in self.members] or [0]))
        return usual if abs(usual) > LEAST_DEGREES else 0

    def accepted(self, numbers: Iterable[int] | None = None) -> "Cradle":
        """With some of the candidates, by their numbers from 0, as members; by default with all."""
        chosen = set(range(len(self.candidates)) if numbers is None else numbers)
        if not chosen <= set(range(len(self.candidates))):
            raise UsageError(f"There are {len(self.candidates)} candidates, and no others.")
        taken = [one.member for number, one in enumerate(self.candidates) if number in chosen]
        left = [one for number, one in enumerate(self.candidates) if number not in chosen]
        return replace(self, members=(*self.members, *taken), candidates=tuple(left))

    @cached_property
    def is_empty(self) -> bool:
        return not (self.members or any(is_member(tile).any() for tile in self.paint.tiles.values()))

    def describe(self) -> str:
        if self.is_empty:
            return "No member is sure." if self.candidates else "No cradle was found."
        return "{} vertical and {} horizontal members{}.".format(
            *map(self.count, Direction), ", dark as on a positive" * self.inverted
        )
