"""Fit the shadow of a cradle to its X-ray (section 2.1.2 of the paper)."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from napari_paintreg.cradle.film import Film
from napari_paintreg.cradle.frame import Frame, frames_of
from napari_paintreg.cradle.members import Cradle, Direction
from napari_paintreg.cradle.shadow.drift import Drift
from napari_paintreg.cradle.shadow.levelling import left_in_crossing, levelled
from napari_paintreg.cradle.shadow.model import Bar, Shadow, Slot
from napari_paintreg.cradle.shadow.patches import fit_patches
from napari_paintreg.cradle.shadow.pooling import pooled, shared_shapes
from napari_paintreg.cradle.shadow.profiles import Profile
from napari_paintreg.cradle.shadow.steps import Box
from napari_paintreg.cradle.shadow.strips import Strip, follow_edges, take_strip
from napari_paintreg.cradle.shadow.tone import fit_tone
from napari_paintreg.progress import Progress, in_parallel, part, silent

FAINTEST = 1e-3  # of the grey range: under this there is no member, and no shape to speak of
EDGE_SEARCH = 0.3  # zones from a followed edge within which its step lies
GAP_BREADTH = 3.0  # a gap beside a sliding member is this much broader than an edge
SLOT_SEARCH = 1.3  # and within which the end of a slot does


def fit_shadow(film: Film, cradle: Cradle, progress: Progress = silent) -> Shadow:
    def strips_of(frames: list[Frame], share: Progress) -> list[Strip]:
        def take(number: int) -> Strip:
            others, painted = frames[:number] + frames[number + 1 :], cradle.members[number].painted_edges
            return take_strip(film, frames[number], others, cradle.paint, painted)

        return list(in_parallel(take, range(len(frames)), share, "Measuring the members"))

    drawn = strips_of(frames_of(cradle, film.shape), part(progress, 0, 0.35))
    strips = strips_of(list(in_parallel(follow_edges, drawn)), part(progress, 0.35, 0.7))
    tone = fit_tone(strips)
    strips = [replace(strip, gain=tone.gain(strip.grey)) for strip in strips]
    depths = [tone.depth(strip.grey) for strip in strips]
    bars = _bars(strips, depths, part(progress, 0.7, 0.85))
    _add_slots(bars, depths, part(progress, 0.85, 1))
    shadow = Shadow(film, cradle, tone, _with_slot_lines(levelled(bars, depths), depths))
    return replace(shadow, patches=fit_patches(shadow))


def _bars(strips: Sequence[Strip], depths: Sequence[np.ndarray], progress: Progress) -> tuple[Bar, ...]:
    profiles = {
        number: Profile(strip, depths[number]) for number, strip in enumerate(strips) if any(strip.seen)
    }
    boxes: dict[int, list[Box]] = {}
    shapes: dict[int, np.ndarray] = {}
    for direction in Direction:
        alike = {
            number: profile
            for number, profile in profiles.items()
            if profile.strip.frame.direction is direction
        }
        outer = pooled([profile.outer_box(1, EDGE_SEARCH) for profile in alike.values()])
        boxes.update({number: [box] for number, box in zip(alike, outer, strict=True)})
        cores = {number: core for number in alike for core in alike[number].inner_box(boxes[number][0])}
        scales = [boxes[number][0][0].height for number in cores]
        for number, core in zip(cores, pooled([*cores.values()], scales), strict=True):
            boxes[number].append(core)
        shapes.update(
            zip(alike, shared_shapes([*alike.values()], [boxes[number] for number in alike]), strict=True)
        )
    plateaus = {number: (outer[0].height + outer[1].height) / 2 for number, (outer, *_) in boxes.items()}

    def fit(number: int) -> tuple[Bar, Drift]:
        profile, plateau = profiles[number], plateaus[number]
        model = profile.of(boxes[number])
        thickness = model + shapes[number] + profile.detail(model + shapes[number], boxes[number])
        bar = replace(_plain_bar(profile.strip, plateau), thickness=thickness, boxes=tuple(boxes[number]))
        if plateau > FAINTEST:
            core = 1 + (profile.of(boxes[number][1:]) / plateau).clip(0, 3)
            bar = replace(bar, cover=(model / plateau).clip(0, 4), core=core)
        return bar, Drift(profile.strip, depths[number] - thickness)

    def drifting(number: int) -> Bar:
        if number not in fitted:  # with neither edge in view, a member is taken to be like the others
            return _plain_bar(strips[number], float(np.median([*plateaus.values()] or [0])))
        bar, drift = fitted[number]
        if bar.strip.is_burnt:  # its edges then show only the paint beside it
            return bar
        usual = np.median(np.hstack([other.excess for _, other in fitted.values()]), axis=1)
        return replace(
            bar,
            thickness=(bar.thickness + drift.table(bar.cover.clip(0, 1), usual)).astype(np.float32),
        )

    fitted = dict(zip(profiles, in_parallel(fit, profiles, progress, "Fitting the members"), strict=True))
    return tuple(in_parallel(drifting, range(len(strips))))


def _plain_bar(strip: Strip, plateau: float) -> Bar:
    cover = (np.minimum(strip.v, strip.frame.width - strip.v) / (2 * strip.frame.pixel) + 0.5).clip(0, 1)
    return Bar(strip, (plateau * cover[None]).astype(np.float32), cover, plateau)


def _add_slots(bars: Sequence[Bar], depths: Sequence[np.ndarray], progress: Progress) -> None:
    """At a crossing one member is slotted, so there is less wood than the two shadows add up to.

    Each crossing is measured across both members, so it does not matter which of them that is.
    """
    profiles: dict[tuple[int, int], Profile] = {}
    upright, lying = ([n for n, bar in enumerate(bars) if bar.frame.direction is way] for way in Direction)
    pairs = list(product(upright, lying))
    for done, pair in enumerate(pairs):
        progress(0.3 * done / len(pairs), "Fitting the crossings")
        both = {
            (own, other): _left_over(bars[own], depths[own], bars[other]) for own, other in (pair, pair[::-1])
        }
        if all(both.values()):
            profiles.update({key: profile for key, profile in both.items() if profile})
    pairs = [pair for pair in pairs if pair in profiles]
    sides = [
        (*profiles[a, b].outer_box(-1, SLOT_SEARCH), *profiles[b, a].outer_box(-1, SLOT_SEARCH))
        for a, b in pairs
    ]
    sides = pooled(sides, [np.sqrt(abs(bars[a].plateau * bars[b].plateau)) for a, b in pairs])
    for keys, boxes in (
        (pairs, [four[:2] for four in sides]),
        ([pair[::-1] for pair in pairs], [four[2:] for four in sides]),
    ):
        alike = [profiles[key] for key in keys]
        cores = [bars[own].core for own, _ in keys]
        shapes = shared_shapes(alike, [[box] for box in boxes], cores)
        for (own, other), profile, box, shape in zip(keys, alike, boxes, shapes, strict=True):
            outline = profile.of([tuple(replace(step, height=1) for step in box)]) * bars[own].core
            level = np.interp(
                np.arange(len(outline)), [step.place for step in box], [step.height for step in box]
            )
            detail = shape + profile.detail(outline * level + shape, [box])
            bars[own].slots[other] = Slot(profile.strip, outline, level, detail, box)


def _with_slot_lines(bars: Sequence[Bar], depths: Sequence[np.ndarray]) -> tuple[Bar, ...]:
    """Take up the lines that are left along the sides of the crossings: no slot is cut quite straight."""

    def lined(number: int) -> Bar:
        slots = {}
        for other, slot in bars[number].slots.items():
            left = left_in_crossing(bars, number, other, depths[number])[1]
            lines = Drift.lines(slot.strip, left, GAP_BREADTH)
            slots[other] = replace(slot, detail=(slot.detail + lines).astype(np.float32))
        return replace(bars[number], slots=slots)

    return tuple(in_parallel(lined, range(len(bars))))


def _left_over(bar: Bar, depth: np.ndarray, other: Bar) -> Profile | None:
    """Across `bar`, what the two shadows leave where `other` crosses it; None if it does not."""
    strip, frame = bar.strip, bar.frame
    middle = frame.outward(strip.u[:, None], np.full((1, 1), frame.width / 2, np.float32))
    crossed = np.flatnonzero(other.frame.covers(*middle))
    if len(crossed) < 2 or not any(strip.seen):
        return None
    rows = slice(crossed[0], crossed[-1] + 1)
    here = strip.u[rows, None], strip.v[None]
    u, v = other.frame.inward(*frame.outward(*here))
    left_over = depth[rows] - strip.at(bar.thickness, *here) - other.strip.at(other.thickness, u, v)
    cover = other.strip.at(other.cover, u, v)
    within = (np.minimum(v, other.frame.width - v) > (other.frame.zone + strip.stretch) / 2) & (cover > 0.3)
    return Profile(strip.piece(rows, within), left_over / cover.clip(0.3), crossing=True)
