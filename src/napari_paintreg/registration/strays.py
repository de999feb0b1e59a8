"""Look further afield for the parts of the picture that one smooth fit has left without matches."""

from dataclasses import dataclass

import cv2
import numpy as np

from napari_paintreg.geometry.fitting import fit_matrix, lens_field, lens_shifts
from napari_paintreg.geometry.transform import Model, Transform, project
from napari_paintreg.progress import Progress, in_parallel
from napari_paintreg.registration.blocks import SHARP, Matches, Pair, peaks_of
from napari_paintreg.registration.grouping import Affine, by_size, merged, patches
from napari_paintreg.registration.landmarks import Landmarks
from napari_paintreg.registration.refine import FAINTEST, Evidence, Level, distances
from napari_paintreg.registration.structure import as_pairs, structure

WIDE_SIDE = 560  # px of the overlap in the wide search
PATCH, WINDOW = 44, 160  # px there: a patch is sought up to a tenth of the overlap's side away
PLAIN_PEAK = 1.15  # clarity of a wide search's peak that is worth a closer look, if a neighbour agrees
SURE_PEAK = 1.6  # and of one that is worth it alone
SEEDS = 12  # at most, that are followed up
LEAST_JUMP = 2.0  # px of the coarser image; a field follows a smaller one closely enough
RING = 2.3  # spacings around a growing patch in which blocks are tried next


@dataclass(frozen=True, eq=False)
class Groups:
    """Matches, and for each the group that it moves with: 0 is the largest, and -1 none."""

    matches: Matches
    labels: np.ndarray
    base: Transform  # a stiff fit to the whole
    level: Level
    gained: int  # matches that the smooth fit did not have


def find_groups(pair: Pair, evidence: Evidence, hints: Landmarks | None, progress: Progress) -> Groups:
    """Sort the matches of the most telling level into groups, with those that a wider search adds.

    Each of the `hints` that the fit misses is taken for a place where the paint lies otherwise.
    """
    survey, transform = evidence.telling, evidence.fit.transform
    level, pixel = survey.level, pair.coarser_pixel(transform)
    own = survey.clear[survey.kept]
    noise = float(np.median(np.linalg.norm(transform.to_reference(own.moving) - own.reference, axis=1)))
    tolerance = max(pixel, 0.5 * level.step, 3 * noise)
    search = _Search(pair, _stiff_fit(pair, own, transform), level, tolerance, survey.centres)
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
    for affine, places in search.wide_seeds(progress):
        search.grow(affine, places, transform)
    points, shifts = search.displacements(search.found)
    labels, maps = patches(points, shifts, level.spacing, tolerance)
    labels = merged(points, shifts, labels, maps, level.spacing, LEAST_JUMP * pixel, noise)
    far = (
        np.linalg.norm(transform.to_reference(search.found.moving) - search.found.reference, axis=1)
        > 2 * tolerance
    )
    return Groups(search.found, by_size(labels), search.base, level, int((far & (labels >= 0)).sum()))


def _stiff_fit(pair: Pair, matches: Matches, transform: Transform) -> Transform:
    """A homography, with a lens if there is one, that suits most of the matches."""
    matrix = fit_matrix(matches.reference, matches.moving, Model.HOMOGRAPHY)
    lens = lens_shifts(matches.reference, matches.moving, matrix, np.ones(len(matches)), pair.shapes)
    if lens and (field := lens_field(lens, None, pair.box(transform), pair.shapes)):
        return Transform(matrix, field)
    weights = np.ones(len(matches))
    for _ in range(4):
        misses = np.linalg.norm(project(matrix, matches.reference) - matches.moving, axis=1)
        weights = 1 / (1 + (misses / (np.median(misses) + 1e-6)) ** 2)
        matrix = fit_matrix(matches.reference, matches.moving, Model.HOMOGRAPHY, weights)
    return Transform(matrix)


class _Search:
    """Fills a level's grid with matches. Displacements are in reference px, beyond what `base` does."""

    def __init__(
        self, pair: Pair, base: Transform, level: Level, tolerance: float, centres: np.ndarray
    ) -> None:
        self._pair, self.base, self._level, self._tolerance = pair, base, level, tolerance
        self._open = centres
        self.found = Matches(np.zeros((0, 2)), np.zeros((0, 2)), np.zeros(0))

    def displacements(self, matches: Matches) -> tuple[np.ndarray, np.ndarray]:
        points = matches.reference + (self.base.field(matches.reference) if self.base.field else 0)
        return points, project(np.linalg.inv(self.base.matrix), matches.moving) - points

    def take(self, matches: Matches) -> None:
        self.found = self.found.joined(matches)
        self._open = self._open[~np.isin(self._open @ [1, 1j], matches.reference @ [1, 1j])]

    def grow(self, affine: Affine, places: np.ndarray, tried: Transform) -> None:
        """Match open blocks around `places` as `affine` says, ring by ring, unless `tried` said the same."""
        level, left, own = (
            self._level,
            self._open,
            self.found[np.isin(self.found.reference @ [1, 1j], places @ [1, 1j])],
        )
        before = len(own)
        while len(places) and len(left):
            through = Transform(self.base.matrix @ affine.matrix, self.base.field)
            ring = distances(left, places).min(axis=1) < RING * level.spacing
            centres, left = left[ring], left[~ring]
            news = np.linalg.norm(through.to_moving(centres) - tried.to_moving(centres), axis=1)
            centres = centres[news > 2 * level.step * through.scale(places[0])]
            matches = self._pair.match(through, centres, level.size, level.step, SHARP)
            matches = matches[matches.clarity > FAINTEST]
            points, shifts = self.displacements(matches)
            if len(own):
                matches = matches[affine.misses(points, shifts) < 2.5 * self._tolerance]
            elif len(matches):  # a seed is only roughly right, so its first matches must vouch for each other
                matches = matches[by_size(patches(points, shifts, level.spacing, self._tolerance, 3)[0]) == 0]
            if len(matches):
                own = own.joined(matches)
                affine = Affine.fitted(*self.displacements(own), self._tolerance / 3)
            places = matches.reference
        self.take(own[np.arange(before, len(own))])

    def wide_seeds(self, progress: Progress) -> list[tuple[Affine, np.ndarray]]:
        """Displacements that a coarse search over a wide window suggests, where no block has matched."""
        pair, level = self._pair, self._level
        box, step = pair.box(self.base), max(pair.side(self.base) / WIDE_SIDE, level.step)
        spacing = max(0.8 * PATCH * step, level.spacing)
        lone = self._open[
            distances(self._open, self.found.reference).min(axis=1, initial=np.inf) > 1.2 * level.spacing
        ]
        if not len(lone):
            return []
        cells, owners = np.unique((lone - box[0]) // spacing, axis=0, return_inverse=True)
        centres = np.array([lone[owners.ravel() == cell].mean(axis=0) for cell in range(len(cells))])
        batches = np.array_split(centres, -(-len(centres) // 8))
        peaks = np.concatenate(
            list(in_parallel(lambda batch: self._wide(batch, step), batches, progress, "Looking for pieces"))
        )
        centres, peaks = centres[peaks[:, 2] > PLAIN_PEAK], peaks[peaks[:, 2] > PLAIN_PEAK]
        points, shifts = self.displacements(
            Matches(centres, self.base.to_moving(centres + peaks[:, :2] * step), peaks[:, 2])
        )
        labels, maps = (
            patches(points, shifts, spacing, 2 * step, 2) if len(points) else (np.zeros(0, int), [])
        )
        seeds = [(affine, centres[labels == label]) for label, affine in enumerate(maps)]
        seeds += [
            (Affine(points[index], shifts[index], np.zeros((2, 2))), centres[[index]])
            for index in np.argsort(-peaks[:, 2])
            if labels[index] < 0 and peaks[index, 2] > SURE_PEAK
        ]
        return [seed for seed in seeds if len(seed[1])][:SEEDS]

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
