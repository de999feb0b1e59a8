"""Sort all the matches that can be found into groups, and keep those groups that can be pieces."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from napari_paintreg.geometry.fitting import fit_stiff
from napari_paintreg.geometry.transform import Transform
from napari_paintreg.progress import Progress, in_parallel
from napari_paintreg.registration.audit import contrasts_of
from napari_paintreg.registration.blocks import Matches, Pair
from napari_paintreg.registration.grouping import Affine, by_size, links, merged, patches
from napari_paintreg.registration.landmarks import Landmarks
from napari_paintreg.registration.refine import Evidence, Level, distances
from napari_paintreg.registration.rivals import also_fits, best_repeat
from napari_paintreg.registration.strays import HEART, StraySearch

FEWEST_MATCHES = 8  # of a piece; chance gives up to 6 on noisy maps
FEWEST_SPARSE = 20  # of one in which most blocks do not match
COMPACT = 0.45  # of a piece's links to neighbours stay within it
ISLAND = 0.1  # of all matches: a smaller group within one other is rather a form that the painter moved
SPARSE, FAINT = 0.45, 0.7  # of the densest group's density and contrast: a group below both rests on specks
LEAST_JUMP = 2.0  # px of the coarser image; a field follows a smaller one closely enough


@dataclass(frozen=True, eq=False)
class Groups:
    """Matches, and for each the group that it moves with: 0 is the largest, and -1 none."""

    matches: Matches
    labels: np.ndarray
    base: Transform  # a stiff fit to the whole
    level: Level
    tolerance: float  # reference px within which the matches of a patch agree

    @property
    def count(self) -> int:
        return int(self.labels.max(initial=-1)) + 1

    def without(self, dropped: np.ndarray) -> "Groups":
        """Less the matches that are `dropped`, and numbered anew."""
        return replace(self, matches=self.matches[~dropped], labels=by_size(self.labels[~dropped]))


def find_groups(pair: Pair, evidence: Evidence, hints: Landmarks | None, progress: Progress) -> Groups:
    """Sort the matches of the most telling level into groups, with those that a wider search adds.

    Each of the `hints` that the fit misses is taken for a place where the paint lies otherwise.
    """
    survey, transform = evidence.telling, evidence.fit.transform
    level, pixel = survey.level, pair.coarser_pixel(transform)
    own = survey.clear[survey.kept]
    noise = float(np.median(np.linalg.norm(transform.to_reference(own.moving) - own.reference, axis=1)))
    tolerance = max(pixel, 0.5 * level.step, 3 * noise)
    search = StraySearch(
        pair,
        fit_stiff(own.reference, own.moving, pair.box(transform), pair.shapes),
        level,
        tolerance,
        survey.centres,
    )
    labels, maps = patches(*search.displacements(survey.clear), level.spacing, tolerance)
    search.take(survey.clear[labels >= 0])
    seeds = [(affine, survey.clear.reference[labels == label]) for label, affine in enumerate(maps)]
    if hints:
        points, shifts = search.displacements(Matches(hints.reference, hints.moving, np.ones(len(hints))))
        seeds += [
            (Affine(point, shift, np.zeros((2, 2))), point[None])
            for point, shift in zip(points, shifts, strict=True)
        ]
    for affine, places in seeds:
        progress(0, "Looking for pieces")
        search.grow(affine, places, transform)
    for affine, places in search.wide_seeds(transform, progress):
        if not search.follows(affine, places):
            search.grow(affine, places, transform, contest=True)
    search.seek_afar(progress)
    groups = _grouped(pair, search, transform, LEAST_JUMP * pixel, noise)
    if groups.count > 1:
        for label in range(groups.count):
            affine, heart = search.local(groups.matches[groups.labels == label])
            if (
                shift := best_repeat(pair, search.through(affine), heart, level, search.wide_step)
            ) is not None and shift.any():
                search.grow(replace(affine, shift=affine.shift + shift), heart, None, contest=True)
        groups = _unrivalled(pair, search, _grouped(pair, search, transform, LEAST_JUMP * pixel, noise))
    return groups


def _grouped(pair: Pair, search: StraySearch, fit: Transform, jump: float, noise: float) -> Groups:
    """What the search has found so far. `noise` is at most that of the matches; the patches may show it to be less."""
    found, spacing = search.found, search.level.spacing
    points, shifts = search.displacements(found)
    labels, maps = patches(points, shifts, spacing, search.tolerance, known=search.turned)
    scatter = [
        affine.misses(points[labels == label], shifts[labels == label]) for label, affine in enumerate(maps)
    ]
    noise = min(noise, float(np.median(np.concatenate(scatter)))) if maps else noise
    misses = fit.to_reference(found.moving) - found.reference
    labels = merged(points, shifts, misses, labels, maps, spacing, jump, noise)
    return _plausible(pair, Groups(found, labels, search.base, search.level, search.tolerance))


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


def _unrivalled(pair: Pair, search: StraySearch, groups: Groups) -> Groups:
    """Without the groups that could as well lie a repeat further on, or with a larger group, or that rest on specks."""
    hearts = [search.local(groups.matches[groups.labels == label]) for label in range(groups.count)]
    transforms = [search.through(affine) for affine, _ in hearts]

    fills = [
        len(heart) / (cv2.contourArea(cv2.convexHull(heart.astype(np.float32))) + 1) for _, heart in hearts
    ]

    def contrast(label: int) -> np.ndarray:
        return np.asarray(
            np.median(contrasts_of(pair, transforms[label], hearts[label][1], groups.level), axis=0)
        )

    def rivalled(label: int) -> bool:
        own, heart = transforms[label], hearts[label][1]
        if (
            fills[label] < SPARSE * max(fills)
            and (contrast(label) < FAINT * contrast(int(np.argmax(fills)))).all()
        ):
            return True  # specks on plain paint
        for step in (search.wide_step, 2 * search.wide_step):  # a watermark's repeats lie far apart
            if (shift := best_repeat(pair, own, heart, groups.level, step)) is None or shift.any():
                return True
        larger = groups.matches[(groups.labels >= 0) & (groups.labels < label)]
        if not len(larger):
            return False
        beside = search.local(larger[np.argsort(distances(larger.reference, heart).min(axis=1))[:HEART]])[0]
        return also_fits(pair, search.through(beside), own, heart, groups.level)

    return groups.without(
        np.isin(groups.labels, np.flatnonzero(list(in_parallel(rivalled, range(len(hearts))))))
    )
