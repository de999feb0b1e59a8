"""Look further afield for the parts of the picture that one smooth fit has left without matches."""

import numpy as np

from napari_paintreg.geometry.partition import corners
from napari_paintreg.geometry.transform import Transform, project
from napari_paintreg.progress import Progress, in_parallel, silent
from napari_paintreg.registration.blocks import SHARP, Matches, Pair, peaks_of
from napari_paintreg.registration.grouping import STRAIN, Affine, by_size, patches
from napari_paintreg.registration.pose import PROOF_VOTES, confirm
from napari_paintreg.registration.refine import FAINTEST, WEAK, Level, distances, refine
from napari_paintreg.registration.rivals import PATCH, wide_surfaces
from napari_paintreg.registration.search import Round, Search

WIDE_SIDE = 560  # px of the overlap in the wide search, which then reaches a tenth of the way across
HEART = 16  # blocks that stand for a group
PLAIN_PEAK = 1.03  # clarity of a wide search's peak that is worth a closer look, if a neighbour agrees
SURE_PEAK = 1.6  # and of one that is worth it alone
SPOT_CHECKS = 5  # along a side of the overlap
CLEARER = 1.1  # times the clarity of the matches that it replaces
SEEDS = 12  # at most, that are followed up
NEWS = 0.08  # of a block's side: a block that was laid closer than this to its match would have found it
AFAR = 0.12  # of the blocks must be without a match for a search over the whole image
RING = 2.3  # spacings around a growing patch in which blocks are tried next


class StraySearch:
    """Fills a level's grid with matches. Displacements are in reference px, beyond what `base` does."""

    def __init__(
        self, pair: Pair, base: Transform, level: Level, tolerance: float, centres: np.ndarray
    ) -> None:
        self._pair, self.base, self.level, self.tolerance = pair, base, level, tolerance
        self._centres, self.wide_step = centres, max(pair.side(base) / WIDE_SIDE, level.step)
        self.found = Matches(np.zeros((0, 2)), np.zeros((0, 2)), np.zeros(0))
        self.turned: list[Affine] = []  # what `seek_afar` has found

    def displacements(self, matches: Matches) -> tuple[np.ndarray, np.ndarray]:
        points = matches.reference + (self.base.field(matches.reference) if self.base.field else 0)
        return points, project(np.linalg.inv(self.base.matrix), matches.moving) - points

    def take(self, matches: Matches) -> None:
        """In place of whatever these blocks held."""
        self.found = self.found[~_among(self.found.reference, matches.reference)].joined(matches)

    def follows(self, affine: Affine, places: np.ndarray) -> bool:
        """Whether the matches around these places already lie as `affine` says."""
        near = self.found[distances(self.found.reference, places).min(axis=1) < self.level.spacing]
        return bool(len(near) and np.median(affine.misses(*self.displacements(near))) < 4 * self.tolerance)

    def grow(
        self, affine: Affine, places: np.ndarray, tried: Transform | None, *, contest: bool = False
    ) -> None:
        """Match open blocks around `places` as `affine` says, ring by ring, unless `tried` said the same.

        In a `contest`, blocks that have a match are tried too, and change sides where the new ones are clearer.
        """
        level, found = self.level, self.found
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
                matches = matches[affine.misses(points, shifts) < 2.5 * self.tolerance]
            elif len(matches):  # a seed is only roughly right, so its first matches must vouch for each other
                matches = matches[
                    by_size(patches(points, shifts - affine(points), level.spacing, self.tolerance, 3)[0])
                    == 0
                ]
            if contest and len(matches):
                apart = distances(matches.reference, matches.reference) < 1.5 * level.spacing
                rivals = (distances(matches.reference, found.reference) == 0) @ found.clarity
                matches = matches[apart @ matches.clarity > CLEARER * (apart @ rivals)]
            if len(matches):
                own = own.joined(matches)
                affine = Affine.fitted(*self.displacements(own), self.tolerance / 3)
            places = matches.reference
        self.take(own[before:])

    def _lone(self) -> np.ndarray:
        """Which blocks have no match beside them."""
        return (
            distances(self._centres, self.found.reference).min(axis=1, initial=np.inf)
            > 1.2 * self.level.spacing
        )

    def seek_afar(self, progress: Progress) -> None:
        """If much is still open while the rest matches well, seek that part as a picture of its own, at any turn."""
        lone, level = self._lone(), self.level
        if lone.mean() < AFAR or len(self.found) < WEAK * (~lone).sum():
            return
        square = corners(np.array([[-0.6, -0.6], [0.6, 0.6]])) * level.spacing
        part = Pair(self._pair.reference.within(list(self._centres[lone, None] + square)), self._pair.moving)
        if part.reference.blank:
            return
        # It is about as large as the stiff fit says.
        zoom = part.moving.side / self.base.scale(self._centres[lone].mean(axis=0)) / part.reference.side
        zooms = max(zoom / 1.1, 1), max(zoom * 1.1, 1)
        for guess in Search(part).guesses(Round(56, zooms, "any", 1), progress)[:2]:
            pose = confirm(part, guess.transform)
            if (
                pose
                and pose.votes >= PROOF_VOTES
                and (found := refine(part, pose.transform, pose.step, silent))
            ):
                affine = Affine.fitted(*self.displacements(found.matches), self.tolerance / 3)
                if np.linalg.det(np.eye(2) + affine.slope) < 0:
                    continue  # No piece of a painting is mirrored against the rest.
                before = len(self.found)
                self.grow(affine, found.matches.reference, None, contest=True)
                self.turned += [affine] if len(self.found) > before else []
                return

    def wide_seeds(self, fit: Transform, progress: Progress) -> list[tuple[Affine, np.ndarray]]:
        """Displacements other than the fit's that a coarse search over a wide window suggests.

        It looks wherever no block has matched, and here and there where they have: an ornament matches one repeat off.
        """
        pair, level = self._pair, self.level
        box, side = pair.box(self.base), pair.side(self.base)
        step = self.wide_step
        spacing, spots = max(0.8 * PATCH * step, level.spacing), []
        lone = self._lone()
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
        return Affine.fitted(*self.displacements(heart), self.tolerance / 3), heart.reference

    def through(self, affine: Affine) -> Transform:
        return Transform(self.base.matrix @ affine.matrix, self.base.field)


def _among(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.isin(points @ [1, 1j], others @ [1, 1j])
