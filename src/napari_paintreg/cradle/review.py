"""Look at a removal for what remains, or was lost, and say where."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from operator import itemgetter

import cv2
import numpy as np

from napari_paintreg.cradle.detection.bars import BORDER, steadiness
from napari_paintreg.cradle.detection.edges import Votes
from napari_paintreg.cradle.detection.overview import Overview
from napari_paintreg.cradle.members import Cradle, Direction
from napari_paintreg.cradle.shadow.levelling import remnants
from napari_paintreg.cradle.shadow.model import Shadow
from napari_paintreg.cradle.shadow.steps import calm, reach_of, robust_mean
from napari_paintreg.images.channels import opaque
from napari_paintreg.progress import in_parallel
from napari_paintreg.verdict import Verdict

STEP = 0.2  # of a member's thickness that is left at an edge, or taken too much, before that is reported
VISIBLE = 0.03  # of the grey range: a smaller step is hardly seen
SIGNIFICANT = 3.5  # standard errors
STRAIGHT = 0.55  # mean vote of an edge that is still plain in the result
SKIPPED = 1.7  # times the usual distance between members: there is room for another
BURNT, CRUSHED = 0.02, 0.1  # of the members' area that may be saturated, or lose its contrast
FLATTENED = 0.4  # of the contrast that the X-ray has under a member
MOST_TOLD = 3  # findings in a summary


@dataclass(frozen=True)
class Finding:
    """A `reason` to look at the (x, y) `place`. `candidate` is its number from 0, if it is about one."""

    place: tuple[float, float]
    reason: str
    candidate: int | None = None

    def __str__(self) -> str:
        return f"At {self.place[0]:.0f}, {self.place[1]:.0f}: {self.reason}"


@dataclass(frozen=True)
class Review:
    """The verdict is `check` if there are any findings."""

    findings: tuple[Finding, ...] = ()

    @property
    def verdict(self) -> Verdict:
        return Verdict.given(self.findings)

    def describe(self, most: int = MOST_TOLD) -> str:
        if not self.findings:
            return "Good: nothing doubtful was found in the result."
        more = [f"And {len(self.findings) - most} more."] if len(self.findings) > most else []
        return " ".join(["Check by eye.", *map(str, self.findings[:most]), *more])


def doubts_of(cradle: Cradle) -> list[Finding]:
    """What detection left open."""
    findings = [
        Finding(
            _middle(one.member.outline),
            f"candidate {number + 1}, a {one.member.direction} bar, may be paint and was left: {one.doubt}.",
            number,
        )
        for number, one in enumerate(cradle.candidates)
    ]
    if cradle.members and not cradle.sure_of_polarity:
        reason = "these may be the gaps between the members, if the X-ray is the other way round."
        findings.insert(0, Finding(_middle(cradle.members[0].outline), reason))
    return findings


def review(
    shadow: Shadow, before: np.ndarray, after: np.ndarray, pixel: int, upright: Overview | None
) -> Review:
    """`before` and `after` are on the working scale, and reduced `pixel` times. `upright` shows the result."""
    findings = doubts_of(shadow.cradle)
    findings += _gaps_in_the_rows(shadow)
    findings += _lost(shadow, before, after, pixel)
    findings += _steps(shadow)
    findings += _straight_edges(shadow, upright) if upright else ()
    return Review(tuple(findings))


def _middle(points: np.ndarray) -> tuple[float, float]:
    x, y = np.reshape(points, (-1, 2)).mean(axis=0).round().tolist()
    return x, y


def _gaps_in_the_rows(shadow: Shadow) -> Iterator[Finding]:
    for direction in Direction:
        frames = sorted(
            (bar.frame for bar in shadow.bars if bar.frame.direction is direction),
            key=lambda one: one.edges.mean(),
        )
        pitches = np.diff([frame.edges.mean() for frame in frames])
        for pitch, (first, second) in zip(pitches, pairwise(frames), strict=True):
            if len(pitches) > 1 and pitch > SKIPPED * np.percentile(pitches, 40, method="lower"):
                ends = [
                    np.column_stack(one.outward(one.along, np.full(1, one.width / 2)))
                    for one in (first, second)
                ]
                yield Finding(
                    _middle(np.array(ends)), f"going by their spacing, a {direction} member is missing."
                )


def _lost(shadow: Shadow, before: np.ndarray, after: np.ndarray, pixel: int) -> Iterator[Finding]:
    film, changed = shadow.film, np.abs(before - after) > 0.002
    burnt = changed & (before > film.ceiling)
    squeezed = shadow.tone.gain(before) < FLATTENED * shadow.tone.gain(after)
    if film.image.pixels.dtype.kind == "u":
        level = after * film.span + film.black
        squeezed |= (level < 0.5) | (level > opaque(film.image.pixels.dtype) - 0.5)
    for where, most, reason in (
        (
            burnt,
            BURNT,
            "the film is saturated under {:.0%} of the cradle, and the grey put there is no picture.",
        ),
        (
            changed & squeezed & ~burnt,
            CRUSHED,
            "the film is underexposed, so under {:.0%} of the cradle the original shows more contrast than the result.",
        ),
    ):
        if (share := where.sum() / max(changed.sum(), 1)) > most:
            x, y = cv2.minMaxLoc(cv2.distanceTransform(np.pad(where, 1).view(np.uint8), cv2.DIST_L2, 3))[3]
            yield Finding((float((x - 1) * pixel), float((y - 1) * pixel)), reason.format(share))


def _steps(shadow: Shadow) -> list[Finding]:
    """The worst step that is left along each member, the greatest first."""
    found = in_parallel(partial(_steps_along, shadow), range(len(shadow.bars)))
    worst = [max(steps, key=itemgetter(0)) for steps in found if steps]
    return [finding for _, finding in sorted(worst, key=itemgetter(0), reverse=True)]


def _steps_along(shadow: Shadow, number: int) -> list[tuple[float, Finding]]:
    """A stretch or crossing that has the wrong level shows a step at both its edges; paint does so at one."""
    bar = shadow.bars[number]
    strip, frame = bar.strip, bar.frame
    if strip.is_burnt:
        return []
    bounds, strengths = shadow.segments(number)
    places = np.column_stack(frame.outward(strip.u, np.full(1, frame.width / 2)))
    segments = np.searchsorted(bounds[1:-1], frame.direction.along_across(places)[:, 0])
    alike = max(1, reach_of(strip) * frame.pixel / strip.stretch)
    measured = defaultdict(list)
    for one in remnants(shadow.bars, number, shadow.tone.depth(strip.grey)):
        for segment in () if one.is_core else np.unique(segments[one.rows]):
            if (own := segments[one.rows] == segment).sum() > 2 * alike:
                measured[segment].append((one.heights[own], calm(one.unrest[own])))
    steps = []
    for segment, edges in measured.items():
        unremoved = bar.plateau * (1 - shadow.cradle.members[number].strength * strengths[segment])
        if any(
            abs(np.average(edge, weights=weights) + unremoved) < STEP * bar.plateau / 2
            for edge, weights in edges
        ):
            continue
        heights, variances = np.array(
            [robust_mean(edge + unremoved, weights, alike) for edge, weights in edges]
        ).T
        rows, least = segments == segment, np.abs(heights).min()
        grey = least / float(np.median(np.broadcast_to(strip.gain, strip.grey.shape)[rows]))
        agreed = len(edges) >= sum(strip.seen) and abs(np.sign(heights).sum()) == len(edges)
        error = np.sqrt(variances.mean() / len(edges))
        if (
            agreed
            and grey > VISIBLE
            and least > max(STEP * bar.plateau * 2 / len(edges), SIGNIFICANT * error)
        ):
            where = "a crossing" if segment % 2 else f"a {frame.direction} member"
            what = "too bright" if (heights[0] > 0) != shadow.cradle.inverted else "too dark"
            steps.append(
                (grey, Finding(_middle(places[rows]), f"{where} is {what}, by {grey:.0%} of the grey range."))
            )
    return steps


def _straight_edges(shadow: Shadow, overview: Overview) -> Iterator[Finding]:
    """Long straight edges that the result still has, other than those of the candidates."""
    for direction in Direction:
        picture, usable, blind = (
            plane if direction is Direction.VERTICAL else np.ascontiguousarray(plane.T)
            for plane in (overview.picture, overview.usable, overview.blind)
        )
        votes = Votes(picture, usable, blind)
        everywhere = np.ones(len(votes.middles), bool)
        for edge in votes.edges():
            inside = BORDER < edge.place / picture.shape[1] < 1 - BORDER
            if inside and abs(edge.height) > VISIBLE and steadiness(edge, everywhere) > STRAIGHT:
                place = overview.to_xray(direction.along_across(np.array([[len(picture) / 2, edge.place]])))
                near = (
                    cv2.pointPolygonTest(one.member.outline.astype(np.float32), _middle(place), True)
                    for one in shadow.cradle.candidates
                    if one.member.direction is direction
                )
                if all(distance < -10 * overview.pixel for distance in near):
                    reason = (
                        f"a straight {direction} edge is left: of a member, a seam between plates, or paint."
                    )
                    yield Finding(_middle(place), reason)
