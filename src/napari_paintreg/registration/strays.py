"""Look further afield for the parts of the picture that one smooth fit has left without matches."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from napari_paintreg.geometry.fitting import fit_stiff
from napari_paintreg.geometry.transform import Transform, project
from napari_paintreg.progress import Progress, in_parallel
from napari_paintreg.registration.audit import contrasts_of
from napari_paintreg.registration.blocks import SHARP, Matches, Pair, peaks_of
from napari_paintreg.registration.grouping import STRAIN, Affine, by_size, links, merged, patches
from napari_paintreg.registration.landmarks import Landmarks
from napari_paintreg.registration.refine import FAINTEST, Evidence, Level, distances
from napari_paintreg.registration.rivals import PATCH, also_fits, best_repeat, wide_surfaces

WIDE_SIDE = 560  # px of the overlap in the wide search, which then reaches a tenth of the way across
FEWEST_MATCHES = 8  # of a piece; chance gives up to 6 on noisy maps
FEWEST_SPARSE = 20  # of one in which most blocks do not match
COMPACT = 0.45  # of a piece's links to neighbours stay within it
ISLAND = 0.1  # of all matches: a smaller group within one other is rather a form that the painter moved
SPARSE, FAINT = 0.45, 0.7  # of the densest group's density and contrast: a group below both rests on specks
HEART = 16  # blocks that stand for a group
PLAIN_PEAK = 1.03  # clarity of a wide search's peak that is worth a closer look, if a neighbour agrees
SURE_PEAK = 1.6  # and of one that is worth it alone
SPOT_CHECKS = 5  # along a side of the overlap
CLEARER = 1.1  # times the clarity of the matches that it replaces
SEEDS = 12  # at most, that are followed up
LEAST_JUMP = 2.0  # px of the coarser image; a field follows a smaller one closely enough
NEWS = 0.08  # of a block's side: a block that was laid closer than this to its match would have found it
RING = 2.3  # spacings around a growing patch in which blocks are tried next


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
    search = _Search(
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
    groups = search.grouped(transform, LEAST_JUMP * pixel, noise)
    if groups.count > 1:
        for label in range(groups.count):
            affine, heart = search.local(groups.matches[groups.labels == label])
            if (
                shift := best_repeat(pair, search.through(affine), heart, level, search.wide_step)
            ) is not None and shift.any():
                search.grow(replace(affine, shift=affine.shift + shift), heart, None, contest=True)
        groups = _unrivalled(pair, search, search.grouped(transform, LEAST_JUMP * pixel, noise))
    return groups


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


def _unrivalled(pair: Pair, search: "_Search", groups: Groups) -> Groups:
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


class _Search:
    """Fills a level's grid with matches. Displacements are in reference px, beyond what `base` does."""

    def __init__(
        self, pair: Pair, base: Transform, level: Level, tolerance: float, centres: np.ndarray
    ) -> None:
        self._pair, self.base, self._level, self._tolerance = pair, base, level, tolerance
        self._centres, self.wide_step = centres, max(pair.side(base) / WIDE_SIDE, level.step)
        self.found = Matches(np.zeros((0, 2)), np.zeros((0, 2)), np.zeros(0))

    def displacements(self, matches: Matches) -> tuple[np.ndarray, np.ndarray]:
        points = matches.reference + (self.base.field(matches.reference) if self.base.field else 0)
        return points, project(np.linalg.inv(self.base.matrix), matches.moving) - points

    def grouped(self, fit: Transform, jump: float, noise: float) -> Groups:
        """What is found so far. `noise` is at most that of the matches; the patches may show it to be less."""
        (points, shifts), spacing = self.displacements(self.found), self._level.spacing
        labels, maps = patches(points, shifts, spacing, self._tolerance)
        scatter = [
            affine.misses(points[labels == label], shifts[labels == label])
            for label, affine in enumerate(maps)
        ]
        noise = min(noise, float(np.median(np.concatenate(scatter)))) if maps else noise
        labels = merged(
            points,
            shifts,
            fit.to_reference(self.found.moving) - self.found.reference,
            labels,
            maps,
            spacing,
            jump,
            noise,
        )
        return _plausible(self._pair, Groups(self.found, labels, self.base, self._level, self._tolerance))

    def take(self, matches: Matches) -> None:
        """In place of whatever these blocks held."""
        self.found = self.found[~_among(self.found.reference, matches.reference)].joined(matches)

    def follows(self, affine: Affine, places: np.ndarray) -> bool:
        """Whether the matches around these places already lie as `affine` says."""
        near = self.found[distances(self.found.reference, places).min(axis=1) < self._level.spacing]
        return bool(len(near) and np.median(affine.misses(*self.displacements(near))) < 4 * self._tolerance)

    def grow(
        self, affine: Affine, places: np.ndarray, tried: Transform | None, *, contest: bool = False
    ) -> None:
        """Match open blocks around `places` as `affine` says, ring by ring, unless `tried` said the same.

        In a `contest`, blocks that have a match are tried too, and change sides where the new ones are clearer.
        """
        level, found = self._level, self.found
        left = self._centres if contest else self._centres[~_among(self._centres, found.reference)]
        own = found[:0] if contest else found[_among(found.reference, places)]
        before = len(own)
        while len(places) and len(left):
            through = self.through(affine)
            ring = distances(left, places).min(axis=1) < RING * level.spacing
            centres, left = left[ring], left[~ring]
            if tried:
                news = np.linalg.norm(through.to_moving(centres) - tried.to_moving(centres), axis=1)
                centres = centres[news > NEWS * level.size * level.step * through.scale(places[0])]
            matches = self._pair.match(through, centres, level.size, level.step, SHARP)
            matches = matches[matches.clarity > FAINTEST]
            points, shifts = self.displacements(matches)
            if len(own):
                matches = matches[affine.misses(points, shifts) < 2.5 * self._tolerance]
            elif len(matches):  # a seed is only roughly right, so its first matches must vouch for each other
                matches = matches[by_size(patches(points, shifts, level.spacing, self._tolerance, 3)[0]) == 0]
            if contest and len(matches):
                apart = distances(matches.reference, matches.reference) < 1.5 * level.spacing
                rivals = (distances(matches.reference, found.reference) == 0) @ found.clarity
                matches = matches[apart @ matches.clarity > CLEARER * (apart @ rivals)]
            if len(matches):
                own = own.joined(matches)
                affine = Affine.fitted(*self.displacements(own), self._tolerance / 3)
            places = matches.reference
        self.take(own[before:])

    def wide_seeds(self, fit: Transform, progress: Progress) -> list[tuple[Affine, np.ndarray]]:
        """Displacements other than the fit's that a coarse search over a wide window suggests.

        It looks wherever no block has matched, and here and there where they have: an ornament matches one repeat off.
        """
        pair, level = self._pair, self._level
        box, side = pair.box(self.base), pair.side(self.base)
        step = self.wide_step
        spacing, spots = max(0.8 * PATCH * step, level.spacing), []
        lone = (
            distances(self._centres, self.found.reference).min(axis=1, initial=np.inf) > 1.2 * level.spacing
        )
        for places, cell in ((self._centres[lone], spacing), (self._centres[~lone], side / SPOT_CHECKS)):
            cells, owners = np.unique((places - box[0]) // cell, axis=0, return_inverse=True)
            spots += [places[owners.ravel() == number].mean(axis=0) for number in range(len(cells))]
        batches = np.array_split(centres := np.array(spots), -(-len(spots) // 8))
        found = in_parallel(
            lambda batch: peaks_of(wide_surfaces(pair, self.base, batch, step)),
            batches,
            progress,
            "Looking for pieces",
        )
        peaks = np.concatenate(list(found))
        matches = Matches(centres, self.base.to_moving(centres + peaks[:, :2] * step), peaks[:, 2])
        news = np.linalg.norm(fit.to_reference(matches.moving) - centres, axis=1) > 3 * step
        matches = matches[
            np.argsort(-matches.clarity * news)[: np.sum(news & (matches.clarity > PLAIN_PEAK))]
        ]
        points, shifts = self.displacements(matches)
        apart = distances(points, points)
        alike = (distances(shifts, shifts) < 2 * step + STRAIN * apart / 2) & (apart < 0.4 * side)
        seeds, left = [], np.ones(len(matches), bool)
        for index in np.argsort(-alike.sum(axis=1), kind="stable"):
            if left[index] and (alike[index].sum() > 1 or matches.clarity[index] > SURE_PEAK):
                own = alike[index]
                seeds.append((Affine.fitted(points[own], shifts[own], step), matches.reference[own][:3]))
                left &= ~own
        return seeds[:SEEDS]

    def local(self, matches: Matches) -> tuple[Affine, np.ndarray]:
        """The blocks in the heart of a group, and how those are displaced."""
        depth = -distances(matches.reference, matches.reference).mean(axis=1)
        heart = matches[
            np.argsort(distances(matches.reference, matches.reference[[depth.argmax()]])[:, 0])[:HEART]
        ]
        return Affine.fitted(*self.displacements(heart), self._tolerance / 3), heart.reference

    def through(self, affine: Affine) -> Transform:
        return Transform(self.base.matrix @ affine.matrix, self.base.field)


def _among(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.isin(points @ [1, 1j], others @ [1, 1j])
