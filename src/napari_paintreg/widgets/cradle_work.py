"""What the user is doing with one X-ray in the Cradle panel: the members, the brush and the removal. No Qt."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from napari_paintreg.casebook.cradles import removal_files, save_removal
from napari_paintreg.casebook.outputs import check_outputs, check_same_inputs
from napari_paintreg.casebook.project import CradleChoices
from napari_paintreg.cradle.frame import Frame
from napari_paintreg.cradle.marks import Mark, is_member
from napari_paintreg.cradle.mask import cradle_mask
from napari_paintreg.cradle.members import Cradle, Member
from napari_paintreg.cradle.removal import GrainMethod, Removal, remove_grain, remove_shadow
from napari_paintreg.cradle.turn import Turn
from napari_paintreg.errors import UsageError
from napari_paintreg.images.image import Image
from napari_paintreg.images.paint import Paint
from napari_paintreg.images.pixels import Window
from napari_paintreg.progress import Progress, part
from napari_paintreg.widgets.history import History

FRINGE = 12  # px beside an erased part of a member over which its soft edge is left alone too


@dataclass(frozen=True)
class _State:
    cradle: Cradle
    detected: tuple[Member, ...] = ()  # as they were found: any that the cradle lacks, the user has changed


class CradleWork:
    def __init__(self, shape: tuple[int, int]) -> None:
        self.shape = shape
        self.history = History(_State(Cradle()))
        self.removal: Removal | None = None
        self.method = GrainMethod.NONE  # what the user last asked for; an edit takes it out of the removal
        self.whole = True  # whether the removal's grain, if any, is that of the whole X-ray

    @classmethod
    def of(cls, shape: tuple[int, int], choices: CradleChoices, removal: Removal | None) -> "CradleWork":
        work = cls(shape)
        work.history.do(_State(choices.cradle, choices.detected))
        work.removal, work.method = removal, choices.grain or GrainMethod.NONE
        return work

    @property
    def choices(self) -> CradleChoices | None:
        """What a project keeps of this; None before there is anything."""
        if not self.history.past:
            return None
        grain, seed = (self.method, self.removal.seed) if self.removal else (None, 0)
        return CradleChoices(self.cradle, grain, seed, self.history.state.detected)

    @property
    def cradle(self) -> Cradle:
        return self.history.state.cradle

    @property
    def polarity(self) -> bool | None:
        """Whether the members are dark; None leaves it to detection."""
        return self.cradle.inverted if self.history.past and self.cradle.sure_of_polarity else None

    def _become(self, cradle: Cradle) -> None:
        self.history.do(replace(self.history.state, cradle=cradle))

    def _edit(self, **changes: Any) -> None:
        self._become(replace(self.cradle, by_hand=True, **changes))

    def take_detected(self, found: Cradle) -> int:
        """Replace the members that were detected before. Those edited, drawn or deleted stay so; returns how many.

        Deleting every member starts afresh.
        """
        members, detected = self.cradle.members, self.history.state.detected
        own = [member for member in members if member not in detected]
        gone = [member for member in detected if members and member not in members]
        fresh = [
            member
            for member in found.members
            if not any(self._overlap(member, other) for other in own + gone)
        ]
        waiting = [
            one for one in found.candidates if not any(self._overlap(one.member, other) for other in own)
        ]
        cradle = replace(
            found,
            members=(*own, *fresh),
            candidates=tuple(waiting),
            paint=self.cradle.paint,
            by_hand=self.cradle.by_hand,
        )
        self.history.do(_State(cradle, (*fresh, *gone)))
        return len(own) + sum(not any(self._overlap(member, other) for other in own) for member in gone)

    def _overlap(self, one: Member, other: Member) -> bool:
        first, second = (
            Frame.of(member, Turn(self.shape, one.degrees)).edges.mean(axis=1) for member in (one, other)
        )
        return one.direction is other.direction and bool(first[0] < second[1] and second[0] < first[1])

    def accept(self, number: int | None) -> None:
        """Make a candidate a member, or all of them."""
        self._become(replace(self.cradle.accepted(None if number is None else [number]), by_hand=True))

    def load(self, cradle: Cradle) -> None:
        self.history.do(_State(replace(cradle, by_hand=True)))

    def set_inverted(self, inverted: bool) -> None:
        if inverted != self.cradle.inverted:
            self._become(replace(self.cradle, inverted=inverted, sure_of_polarity=True))

    def set_outlines(self, outlines: Sequence[np.ndarray]) -> None:
        """Take the shapes as they now are. Raises `UsageError` for one that is no member."""
        before, members = self.cradle.members, []
        for index, outline in enumerate(outlines):
            same = [
                old
                for old in before
                if old.outline.shape == outline.shape and np.allclose(old.outline, outline, atol=0.02)
            ]
            if (outline.max(axis=0) < 0).any() or (outline.min(axis=0) > self.shape[::-1]).any():
                raise UsageError("A member must lie on the X-ray.")
            if same:
                members.append(same[0])
            elif len(outlines) == len(before):
                members.append(before[index].reshaped(outline))
            else:
                members.append(Member.drawn(outline))
        if tuple(members) != before:
            self._edit(members=tuple(members))

    def set_strength(self, number: int, segment: int | None, strength: float) -> None:
        """`segment` counts the stretches and crossings of the present removal, which must fit."""
        assert self.removal is not None
        members = list(self.cradle.members)
        if segment is None:
            members[number] = replace(members[number], strength=strength)
        else:
            start, stop = self.removal.shadow.segments(number)[0][segment : segment + 2].tolist()
            others = {
                place: old for place, old in members[number].segments.items() if not start <= place < stop
            }
            members[number] = replace(members[number], segments=others | {(start + stop) / 2: strength})
        self._edit(members=tuple(members))

    def brush(self, window: Window, marks: np.ndarray, changed: np.ndarray) -> None:
        """The user wants `marks` in a window, where `changed`."""
        under = cradle_mask(replace(self.cradle, paint=Paint()), self.shape)[window]
        as_drawn = (marks == under) | (is_member(marks) & is_member(under))
        before = cradle_mask(self.cradle, self.shape)[window]
        as_drawn |= (marks == Mark.NONE) & (before == Mark.PROTECTED)  # the eraser first takes off the green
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

    def separating(
        self, xray: Image, method: GrainMethod, window: Window | None
    ) -> Callable[[Progress], Removal]:
        """A job that goes on to the grain."""
        removing = self.removing(xray)
        return lambda progress: remove_grain(
            removing(part(progress, 0, 0.1)), method, window=window, progress=part(progress, 0.1, 1)
        )

    def exporting(
        self, xray: Image, folder: Path, originals: Sequence[Path | None]
    ) -> Callable[[bool, Progress], list[Path]]:
        """Grain that was only tried on the visible area, or before an edit, is first separated on the whole."""
        done = self.whole and self.fits() and self.removal is not None and self.removal.method is self.method
        removing = self.removing(xray) if done else self.separating(xray, self.method, None)

        def export(overwrite: bool, progress: Progress) -> list[Path]:
            check_outputs([(xray.name, removal_files(folder, xray.name))], originals)
            if not overwrite:
                check_same_inputs(removal_files(folder, xray.name), {"xray": xray})
            removal = removing(part(progress, 0, 0.5)).named(xray.name)
            return save_removal(removal, folder, replace=overwrite, progress=part(progress, 0.5, 1))

        return export
