"""Where the moving image consists of pieces that lie differently, find their borders and fit each on its own."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from napari_paintreg.geometry.fitting import Fit, fit_transform
from napari_paintreg.geometry.transform import Pieces, Transform, outline, scaling
from napari_paintreg.progress import Progress, part
from napari_paintreg.registration.blocks import Matches, Pair, peaks_of
from napari_paintreg.registration.grouping import by_size
from napari_paintreg.registration.groups import FEWEST_MATCHES, LEAST_JUMP, Groups, find_groups
from napari_paintreg.registration.hand import HandWork, joined, split
from napari_paintreg.registration.refine import Evidence, Level, follow, weights_of
from napari_paintreg.registration.rivals import PATCH, wide_surfaces
from napari_paintreg.registration.seams import Seam, Tracer, partition, rough_seams
from napari_paintreg.registration.strays import HEART, SURE_PEAK, WIDE_SIDE

PIECE_BLOCKS = 50  # at least, are laid on a piece


def in_pieces(pair: Pair, evidence: Evidence, hand: HandWork, progress: Progress) -> Evidence:
    """The evidence for one transform a piece; for a single one, if nothing lies differently."""
    groups = find_groups(pair, evidence, hand.corrections, part(progress, 0, 0.3))
    levels = [survey.level for survey in evidence.surveys if survey.level.step <= groups.level.step]
    transform, parts = evidence.fit.transform, None
    while groups.count > 1 and parts is None:
        bordered = _bordered(pair, groups, part(progress, 0.3, 0.5))
        parts = _measured(pair, bordered, levels, part(progress, 0.5, 0.9))
        # A piece that does not match again, within its own borders, was none.
        if failed := [label for label, found in enumerate(parts) if found is None]:
            groups, parts = groups.without(np.isin(groups.labels, failed)), None
        elif flush := _flush(pair, _gathered(bordered, parts, evidence).fit.transform):
            groups, parts = (
                replace(groups, labels=by_size(np.where(groups.labels == flush[1], flush[0], groups.labels))),
                None,
            )
    if parts:
        evidence = _gathered(bordered, parts, evidence)
    elif _strayed(transform, groups) >= FEWEST_MATCHES:  # it bends further than was followed
        transform = _fitted(pair, groups.matches, pair.box(groups.base), None).transform
        if (further := follow(pair, transform, levels, progress)) and len(further.matches) > len(
            evidence.matches
        ):
            evidence = further
    edited = transform = evidence.fit.transform
    for point in hand.joins:
        edited = joined(edited, point, pair.reference.shape)
    for line in hand.seams:
        edited = split(edited, line, pair.shapes)
    if edited is transform:
        return evidence
    edited = _sought(pair, edited, groups.level) if hand.seams else edited
    return _gathered(edited, _measured(pair, edited, levels, part(progress, 0.9, 1)), evidence)


def _sought(pair: Pair, transform: Transform, level: Level) -> Transform:
    """With each piece shifted to where a wide search plainly finds it: a drawn seam may cut off one that was missed."""
    if transform.pieces is None:
        return transform
    step, found = max(pair.side(transform) / WIDE_SIDE, level.step), []
    for own, one in pair.parts(transform):
        centres = np.zeros((0, 2)) if own.moving.blank else own.grid(one, PATCH * step, PATCH * step)
        if len(centres):
            surfaces = wide_surfaces(own, one, centres[:: max(1, len(centres) // HEART)], step)
            x, y, clarity = peaks_of(surfaces.sum(axis=0, keepdims=True))[0]
            if clarity > SURE_PEAK and math.hypot(x, y) > 2:
                one = Transform(one.matrix @ scaling(1, (x * step, y * step)), one.field)
        found.append(one)
    return Transform.of(replace(transform.pieces, transforms=tuple(found)))


def _flush(pair: Pair, transform: Transform) -> tuple[int, int] | None:
    """A piece that turns out to meet all its neighbours without a jump, and one of those."""
    assert transform.pieces is not None
    seams = transform.pieces.seams(pair.box(transform))
    for label in range(len(transform.parts))[::-1]:
        own = [seam for seam in seams if label in seam.pieces]
        if own and max(seam.px for seam in own) < LEAST_JUMP * pair.coarser_pixel(transform):
            return own[0].pieces
    return None


def _strayed(transform: Transform, groups: Groups) -> int:
    """How many of the groups' matches a transform plainly misses."""
    misses = np.linalg.norm(transform.to_reference(groups.matches.moving) - groups.matches.reference, axis=1)
    return int(np.sum(misses > 3 * groups.tolerance))


def _fitted(pair: Pair, matches: Matches, box: np.ndarray, near: np.ndarray | None) -> Fit:
    return fit_transform(
        matches.reference, matches.moving, weights=weights_of(matches), box=box, shapes=pair.shapes, near=near
    )


def _bordered(pair: Pair, groups: Groups, progress: Progress) -> Transform:
    """A first fit to each group, with the seams between them."""
    matches, labels, level = groups.matches, groups.labels, groups.level
    transforms, near = [], groups.base.matrix
    for label in range(labels.max() + 1):
        own = matches[labels == label]
        box = np.array([own.reference.min(axis=0) - level.spacing, own.reference.max(axis=0) + level.spacing])
        transforms.append(_fitted(pair, own, box, near).transform)
    scale, pixel = (
        groups.base.scale(matches.reference.mean(axis=0)),
        min(pair.coarser_pixel(groups.base), level.step),
    )
    spacing, jacobian = level.spacing * scale, groups.base.jacobian(matches.reference.mean(axis=0))
    seams = Tracer(pair, transforms).traced(
        rough_seams(matches.moving, labels, spacing, math.atan2(*jacobian[::-1, 0])),
        spacing,
        pixel * scale,
        part(progress, 0, 0.6),
    )
    # Where two pieces land on the same place, the images tell which of them shows the paint.
    plain, overlaps = list[Seam](), list[Seam]()
    reach, mirrored = 0.0, np.linalg.det(jacobian) < 0
    for seam in seams:
        left, right = (
            transforms[label].to_reference(seam.ends)[:: -1 if mirrored else 1]
            for label in (seam.left, seam.right)
        )
        middle = replace(seam, ends=(left + right) / 2)
        overlap = float(((left - right) @ middle.across).max())
        (overlaps if overlap > 3 * pixel else plain).append(middle)
        reach = max(reach, overlap)
    overlaps = Tracer(pair, transforms, on_reference=True).traced(
        overlaps, reach, pixel, part(progress, 0.6, 1)
    )
    on_moving = partition(_around(pair.moving.shape), seams, matches.moving, labels, spacing)
    on_reference = partition(
        _around(pair.reference.shape), plain + overlaps, matches.reference, labels, level.spacing
    )
    return Transform.of(Pieces(tuple(transforms), on_moving, on_reference))


def _around(shape: tuple[int, int]) -> np.ndarray:
    return outline(shape)[::2] + [[-1], [1]]


def _measured(
    pair: Pair, transform: Transform, levels: Sequence[Level], progress: Progress
) -> list[Evidence | None]:
    """Match and fit each piece anew, with blocks that stop at its borders."""
    found, parts = [], pair.parts(transform)
    for label, (own, start) in enumerate(parts):
        share = part(progress, label / len(parts), (label + 1) / len(parts))
        near, densest = start.matrix if transform.pieces else None, own.side(start) / math.sqrt(PIECE_BLOCKS)
        denser = [
            replace(level, spacing=float(np.clip(densest, 0.4 * level.size * level.step, level.spacing)))
            for level in levels
        ]
        found.append(None if own.moving.blank else follow(own, start, denser, share, near=near))
    return found


def _gathered(transform: Transform, parts: Sequence[Evidence | None], before: Evidence) -> Evidence:
    """The evidence of all pieces as one. A piece without any stays where `transform` has it."""
    if not (found := [one for one in parts if one]):
        return before
    fitted = tuple(
        one.fit.transform if one else start for one, start in zip(parts, transform.parts, strict=True)
    )
    whole = Transform.of(replace(transform.pieces, transforms=fitted)) if transform.pieces else fitted[0]
    return Evidence(
        Matches.joined(*(one.matches for one in found)),
        np.concatenate([one.weights for one in found]),
        np.concatenate([one.reach for one in found]),
        Fit(whole, np.concatenate([np.asarray(one.fit.held_out) for one in found])),
        Matches.joined(*(one.rejected for one in found)),
        before.surveys,
    )
