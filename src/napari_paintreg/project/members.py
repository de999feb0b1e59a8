"""Edits of a cradle's step: detecting again, reshaping members, their strengths, and the brush."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from napari_paintreg.cradle.frame import Frame
from napari_paintreg.cradle.marks import Mark, is_member
from napari_paintreg.cradle.mask import cradle_mask
from napari_paintreg.cradle.members import Cradle, Direction, Member
from napari_paintreg.cradle.shadow.model import Shadow
from napari_paintreg.cradle.turn import Turn
from napari_paintreg.errors import UsageError
from napari_paintreg.images.paint import Paint
from napari_paintreg.images.pixels import Window
from napari_paintreg.steps.cradle import CradleStep

FRINGE = 12  # px beside an erased part of a member over which its soft edge is left alone too
Shape = tuple[int, int]


def cradle_of(step: CradleStep | None) -> Cradle:
    return step.cradle if step and step.cradle else Cradle()


def by_hand(step: CradleStep, **changes: Any) -> CradleStep:
    """With some fields of its cradle changed by the user."""
    return replace(step, cradle=replace(cradle_of(step), by_hand=True, **changes))


def _among(member: Member, others: Sequence[Member]) -> bool:
    return any(
        np.array_equal(member.outline, other.outline)
        and (member.strength, dict(member.segments)) == (other.strength, dict(other.segments))
        for other in others
    )


def with_detected(step: CradleStep, found: Cradle, shape: Shape) -> tuple[CradleStep, int]:
    """With `found` in place of the members that were detected before; and how many changes by hand were kept.

    Members that were edited, drawn or deleted stay so. Deleting every member starts afresh.
    """

    def meets(one: Member, others: Sequence[Member]) -> bool:
        spans = [Frame.of(member, Turn(shape, one.degrees)).edges.mean(axis=1) for member in (one, *others)]
        return any(
            one.direction is other.direction and spans[0][0] < span[1] and span[0] < spans[0][1]
            for other, span in zip(others, spans[1:], strict=True)
        )

    before = cradle_of(step)
    own = [member for member in before.members if not _among(member, step.detected)]
    gone = [member for member in step.detected if before.members and not _among(member, before.members)]
    fresh = [member for member in found.members if not meets(member, own + gone)]
    waiting = tuple(one for one in found.candidates if not meets(one.member, own))
    cradle = replace(
        found, members=(*own, *fresh), candidates=waiting, paint=before.paint, by_hand=before.by_hand
    )
    kept = len(own) + sum(not meets(member, own) for member in gone)
    return replace(step, cradle=cradle, detected=(*fresh, *gone)), kept


def with_outlines(step: CradleStep, outlines: Sequence[np.ndarray], shape: Shape) -> CradleStep:
    """With the members as their shapes now are. Raises `UsageError` for one that is no member."""
    before, members = cradle_of(step).members, []
    for index, outline in enumerate(outlines):
        if (outline.max(axis=0) < 0).any() or (outline.min(axis=0) > shape[::-1]).any():
            raise UsageError("A member must lie on the X-ray.")
        if same := [old for old in before if same_outline(old.outline, outline)]:
            members.append(same[0])
        else:
            members.append(
                before[index].reshaped(outline) if len(outlines) == len(before) else Member.drawn(outline)
            )
    return step if tuple(members) == before else by_hand(step, members=tuple(members))


def same_outline(one: np.ndarray, other: np.ndarray) -> bool:
    """As far as napari, which keeps single precision, can tell."""
    return one.shape == other.shape and np.allclose(one, other, atol=0.02)


def segment_at(shadow: Shadow, point: np.ndarray) -> tuple[int, int] | None:
    """The member at an (x, y) point, and which of its stretches and crossings, counted in turn, lies there."""
    for number, member in enumerate(shadow.cradle.members):
        if cv2.pointPolygonTest(member.outline.astype(np.float32), point.tolist(), False) >= 0:
            along = point[int(member.direction is Direction.VERTICAL)]
            return number, int(np.searchsorted(shadow.segments(number)[0][1:-1], along))
    return None


def segment_outline(shadow: Shadow, number: int, segment: int) -> np.ndarray:
    """The four corners of one stretch or crossing of a member."""
    member, ends = shadow.cradle.members[number], shadow.segments(number)[0][segment : segment + 2]
    near, far = (np.column_stack([ends, np.interp(ends, *side.T)]) for side in member.sides())
    return member.direction.along_across(np.vstack([near, far[::-1]]))


def with_strength(
    step: CradleStep, shadow: Shadow, number: int, segment: int | None, strength: float
) -> CradleStep:
    """With the strength of a member, or of one segment of it in a `shadow` that was fitted to these members."""
    members = list(cradle_of(step).members)
    if segment is None:
        members[number] = replace(members[number], strength=strength)
    else:
        start, stop = shadow.segments(number)[0][segment : segment + 2].tolist()
        others = {place: old for place, old in members[number].segments.items() if not start <= place < stop}
        members[number] = replace(members[number], segments=others | {(start + stop) / 2: strength})
    return by_hand(step, members=tuple(members))


def with_stroke(
    step: CradleStep, shape: Shape, window: Window, marks: np.ndarray, changed: np.ndarray
) -> CradleStep:
    """With `marks` in a window of the mask, where they are `changed`."""
    cradle = cradle_of(step)
    under, before = (cradle_mask(one, shape)[window] for one in (replace(cradle, paint=Paint()), cradle))
    as_drawn = (marks == under) | (is_member(marks) & is_member(under))
    as_drawn |= (marks == Mark.NONE) & (before == Mark.PROTECTED)  # the eraser first takes off the green
    paint = np.where(as_drawn, Mark.NONE, np.where(marks == Mark.NONE, Mark.ERASED, marks))
    erased = (changed & (paint == Mark.ERASED)).astype(np.uint8)
    fringe = (cv2.dilate(erased, np.ones((2 * FRINGE + 1,) * 2, np.uint8)) > 0) & (marks == 0) & (under == 0)
    return by_hand(
        step, paint=cradle.paint.painted(window, np.where(fringe, Mark.ERASED, paint), changed | fringe)
    )
