"""Where the moving image consists of pieces that lie differently, find their borders and fit each on its own."""

import math
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from napari_paintreg.geometry.fitting import Fit, fit_transform
from napari_paintreg.geometry.transform import Pieces, Transform, outline
from napari_paintreg.progress import Progress, part
from napari_paintreg.registration.blocks import Matches, Pair
from napari_paintreg.registration.grouping import by_size, links
from napari_paintreg.registration.hand import HandWork, joined, split
from napari_paintreg.registration.refine import Evidence, Level, follow, weights_of
from napari_paintreg.registration.seams import Seam, Tracer, partition, rough_seams
from napari_paintreg.registration.strays import FEWEST_MATCHES, Groups, find_groups

FEWEST_SPARSE = 20  # of one in which most blocks do not match
COMPACT = 0.45  # of a piece's links to neighbours stay within it
ISLAND = 0.1  # of all matches: a smaller group within one other is rather a form that the painter moved
PIECE_BLOCKS = 50  # at least, are laid on a piece


def in_pieces(pair: Pair, evidence: Evidence, hand: HandWork, progress: Progress) -> Evidence:
    """The evidence for one transform a piece; for a single one, if nothing lies differently."""
    groups = find_groups(pair, evidence, hand.corrections, part(progress, 0, 0.3))
    groups = _plausible(pair, groups)
    levels = [survey.level for survey in evidence.surveys if survey.level.step <= groups.level.step]
    transform, parts = evidence.fit.transform, None
    while groups.labels.max(initial=0) > 0 and parts is None:
        bordered = _bordered(pair, groups, part(progress, 0.3, 0.5))
        parts = _measured(pair, bordered, levels, part(progress, 0.5, 0.9))
        # A piece that does not match again, within its own borders, was none.
        if failed := [label for label, found in enumerate(parts) if found is None]:
            groups, parts = groups.without(np.isin(groups.labels, failed)), None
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
    return _gathered(edited, _measured(pair, edited, levels, part(progress, 0.9, 1)), evidence)


def _strayed(transform: Transform, groups: Groups) -> int:
    """How many of the groups' matches a transform plainly misses."""
    misses = np.linalg.norm(transform.to_reference(groups.matches.moving) - groups.matches.reference, axis=1)
    return int(np.sum(misses > 3 * groups.tolerance))


def _plausible(pair: Pair, groups: Groups) -> Groups:
    """Only the matches of those groups that can be a plate, a board or a painting.

    A watermark's matches are strewn among the paint's; a form that the painter moved lies within one piece.
    """
    groups = groups.without(by_size(groups.labels, FEWEST_MATCHES) < 0)
    matches, labels = groups.matches, groups.labels.copy()
    if labels.max(initial=0) > 0:
        box, touching = pair.box(groups.base), labels[links(matches.reference)]
        at_edge = (np.abs(matches.reference[:, None] - box) < 2 * groups.level.spacing).any(axis=(1, 2))
        for label in range(1, labels.max() + 1):
            own, reached = labels == label, touching[(touching == label).any(axis=1)]
            strewn = not len(reached) or (reached == label).all(axis=1).mean() < COMPACT
            hull = cv2.contourArea(cv2.convexHull(matches.reference[own].astype(np.float32)))
            sparse = own.sum() < FEWEST_SPARSE and own.sum() * groups.level.spacing**2 < COMPACT * hull
            if (
                strewn
                or sparse
                or (own.mean() < ISLAND and len(np.unique(reached)) <= 2 and not at_edge[own].any())
            ):
                labels[own] = -1
    return groups.without(labels < 0)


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
