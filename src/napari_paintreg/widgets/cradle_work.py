"""What the user is doing with one X-ray in the Cradle panel: the members, the brush and the removal. No Qt."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import cv2
import numpy as np

from napari_paintreg.cradle.frame import Frame
from napari_paintreg.cradle.mask import cradle_mask
from napari_paintreg.cradle.members import Cradle, Member
from napari_paintreg.cradle.paint import Mark, Paint, is_member
from napari_paintreg.cradle.removal import Removal, remove_shadow
from napari_paintreg.images.image import Image
from napari_paintreg.images.pixels import Window
from napari_paintreg.progress import Progress
from napari_paintreg.widgets.history import History

FRINGE = 12  # px beside an erased part of a member over which its soft edge is left alone too


class CradleWork:
    def __init__(self, shape: tuple[int, int]) -> None:
        self.shape = shape
        self.history = History(Cradle())
        self.removal: Removal | None = None
        self.whole = True  # whether the removal's grain, if any, is that of the whole X-ray
        self._detected: list[Member] = []

    @property
    def cradle(self) -> Cradle:
        return self.history.state

    def _edit(self, **changes: object) -> None:
        self.history.do(replace(self.cradle, by_hand=True, **changes))  # type: ignore[arg-type]

    def take_detected(self, found: Cradle) -> int:
        """Replace the members that were detected before. Those edited, drawn or deleted stay so; returns how many."""
        own = [member for member in self.cradle.members if member not in self._detected]
        gone = (
            [member for member in self._detected if member not in self.cradle.members]
            if self.cradle.by_hand
            else []
        )
        fresh = [
            member
            for member in found.members
            if not any(self._overlap(member, other) for other in own + gone)
        ]
        self._detected += fresh
        self._detected = [member for member in self._detected if member in fresh + gone]
        self.history.do(replace(self.cradle, members=(*own, *fresh), inverted=found.inverted))
        return len(own) + sum(not any(self._overlap(member, other) for other in own) for member in gone)

    def _overlap(self, one: Member, other: Member) -> bool:
        first, second = (Frame.of(member, self.shape).edges.mean(axis=1) for member in (one, other))
        return one.direction is other.direction and bool(first[0] < second[1] and second[0] < first[1])

    def load(self, cradle: Cradle) -> None:
        self.history.do(replace(cradle, by_hand=True))

    def set_inverted(self, inverted: bool) -> None:
        if inverted != self.cradle.inverted:
            self.history.do(replace(self.cradle, inverted=inverted))

    def set_outlines(self, outlines: Sequence[np.ndarray]) -> None:
        """Take the shapes as they now are. Raises `UsageError` for one that is no member."""
        before, members = self.cradle.members, []
        for index, outline in enumerate(outlines):
            same = [
                old
                for old in before
                if old.outline.shape == outline.shape and np.allclose(old.outline, outline, atol=0.02)
            ]
            if same:
                members.append(same[0])
            elif len(outlines) == len(before):
                members.append(before[index].reshaped(outline))
            else:
                members.append(Member.drawn(outline))
        if tuple(members) != before:
            self._edit(members=tuple(members))

    def set_strength(self, number: int, segment: int | None, strength: float) -> None:
        members = list(self.cradle.members)
        if segment is None:
            members[number] = replace(members[number], strength=strength)
        else:
            members[number] = replace(
                members[number], segments={**members[number].segments, segment: strength}
            )
        self._edit(members=tuple(members))

    def brush(self, window: Window, marks: np.ndarray, changed: np.ndarray) -> None:
        """The user wants `marks` in a window, where `changed`."""
        under = cradle_mask(replace(self.cradle, paint=Paint()), self.shape)[window]
        as_drawn = (marks == under) | (is_member(marks) & is_member(under))
        paint = np.where(as_drawn, Mark.NONE, np.where(marks == Mark.NONE, Mark.ERASED, marks))
        erased = (changed & (paint == Mark.ERASED)).astype(np.uint8)
        fringe = (
            (cv2.dilate(erased, np.ones((2 * FRINGE + 1,) * 2, np.uint8)) > 0) & (marks == 0) & (under == 0)
        )
        self._edit(
            paint=self.cradle.paint.painted(window, np.where(fringe, Mark.ERASED, paint), changed | fringe)
        )

    def fits(self) -> bool:
        """Whether the removal was fitted to the cradle as it now is, strengths aside."""
        if self.removal is None:
            return False
        then, now = self.removal.cradle, self.cradle
        outlines = [[id(member.outline) for member in cradle.members] for cradle in (then, now)]
        return then.paint is now.paint and then.inverted == now.inverted and outlines[0] == outlines[1]

    def removing(self, xray: Image) -> Callable[[Progress], Removal]:
        """A job that brings the removal up to date. A change of strength alone keeps the fit and the grain."""
        cradle, removal = self.cradle, self.removal if self.fits() else None
        if removal is None:
            return lambda progress: remove_shadow(xray, cradle, progress)
        return lambda progress: replace(removal, shadow=replace(removal.shadow, cradle=cradle))
