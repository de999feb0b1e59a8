"""Look further afield for the parts of the picture that one smooth fit has left without matches."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from napari_paintreg.geometry.fitting import fit_stiff
from napari_paintreg.geometry.transform import Transform, project
from napari_paintreg.progress import Progress, in_parallel
from napari_paintreg.registration.blocks import SHARP, Matches, Pair, peaks_of
from napari_paintreg.registration.grouping import STRAIN, Affine, by_size, merged, patches
from napari_paintreg.registration.landmarks import Landmarks
from napari_paintreg.registration.refine import FAINTEST, Evidence, Level, distances
from napari_paintreg.registration.structure import as_pairs, structure

WIDE_SIDE = 560  # px of the overlap in the wide search
PATCH, WINDOW = 44, 160  # px there: a patch is sought up to a tenth of the overlap's side away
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
    points, shifts = search.displacements(search.found)
    labels, maps = patches(points, shifts, level.spacing, tolerance)
    scatter = [
        affine.misses(points[labels == label], shifts[labels == label]) for label, affine in enumerate(maps)
    ]
    noise = min(noise, float(np.median(np.concatenate(scatter)))) if maps else noise
    labels = merged(points, shifts, labels, maps, level.spacing, LEAST_JUMP * pixel, noise)
    return Groups(search.found, by_size(labels), search.base, level, tolerance)


class _Search:
    """Fills a level's grid with matches. Displacements are in reference px, beyond what `base` does."""

    def __init__(
        self, pair: Pair, base: Transform, level: Level, tolerance: float, centres: np.ndarray
    ) -> None:
        self._pair, self.base, self._level, self._tolerance = pair, base, level, tolerance
        self._centres = centres
        self.found = Matches(np.zeros((0, 2)), np.zeros((0, 2)), np.zeros(0))

    def displacements(self, matches: Matches) -> tuple[np.ndarray, np.ndarray]:
        points = matches.reference + (self.base.field(matches.reference) if self.base.field else 0)
        return points, project(np.linalg.inv(self.base.matrix), matches.moving) - points

    def take(self, matches: Matches) -> None:
        """In place of whatever these blocks held."""
        self.found = self.found[~_among(self.found.reference, matches.reference)].joined(matches)

    def follows(self, affine: Affine, places: np.ndarray) -> bool:
        """Whether the matches around these places already lie as `affine` says."""
        near = self.found[distances(self.found.reference, places).min(axis=1) < self._level.spacing]
        return bool(len(near) and np.median(affine.misses(*self.displacements(near))) < 4 * self._tolerance)

    def grow(self, affine: Affine, places: np.ndarray, tried: Transform, *, contest: bool = False) -> None:
        """Match open blocks around `places` as `affine` says, ring by ring, unless `tried` said the same.

        In a `contest`, blocks that have a match are tried too, and change sides where the new ones are clearer.
        """
        level, found = self._level, self.found
        left = self._centres if contest else self._centres[~_among(self._centres, found.reference)]
        own = found[:0] if contest else found[_among(found.reference, places)]
        before = len(own)
        while len(places) and len(left):
            through = Transform(self.base.matrix @ affine.matrix, self.base.field)
            ring = distances(left, places).min(axis=1) < RING * level.spacing
            centres, left = left[ring], left[~ring]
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
        step = max(side / WIDE_SIDE, level.step)
        spacing, spots = max(0.8 * PATCH * step, level.spacing), []
        lone = (
            distances(self._centres, self.found.reference).min(axis=1, initial=np.inf) > 1.2 * level.spacing
        )
        for places, cell in ((self._centres[lone], spacing), (self._centres[~lone], side / SPOT_CHECKS)):
            cells, owners = np.unique((places - box[0]) // cell, axis=0, return_inverse=True)
            spots += [places[owners.ravel() == number].mean(axis=0) for number in range(len(cells))]
        batches = np.array_split(centres := np.array(spots), -(-len(spots) // 8))
        found = in_parallel(lambda batch: self._wide(batch, step), batches, progress, "Looking for pieces")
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

    def _wide(self, centres: np.ndarray, step: float) -> np.ndarray:
        """(N, 3): the shift of the best place for a patch of the reference, in steps, and its clarity."""
        here, there, usable = self._pair.blocks(self.base, centres, WINDOW, step)
        middle, reach = slice((WINDOW - PATCH) // 2, (WINDOW + PATCH) // 2), WINDOW - PATCH + 1
        surfaces = []
        for patch, window, shown in zip(here[:, middle, middle], there, usable, strict=True):
            template, scene = (
                np.zeros((WINDOW, WINDOW), np.complex64),
                structure(window, self._pair.moving.grey_range),
            )
            own = structure(np.ascontiguousarray(patch), self._pair.reference.grey_range)
            template[:PATCH, :PATCH] = (own - own.mean()) * shown[middle, middle]
            scene -= scene.mean()
            cross = cv2.mulSpectrums(cv2.dft(as_pairs(scene)), cv2.dft(as_pairs(template)), 0, conjB=True)
            surface = np.ascontiguousarray(cv2.idft(cross)[:reach, :reach, 0])
            surfaces.append(cv2.GaussianBlur(surface, (0, 0), 0.7) - cv2.blur(surface, (11, 11)))
        return peaks_of(np.array(surfaces))


def _among(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.isin(points @ [1, 1j], others @ [1, 1j])
