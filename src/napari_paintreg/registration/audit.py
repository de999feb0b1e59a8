"""Go over the whole overlap with the finished transform: where is it confirmed, contradicted, or untested?"""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

import cv2
import numpy as np

from napari_paintreg.geometry.fitting import fit_stiff
from napari_paintreg.geometry.transform import Transform, project, scaling
from napari_paintreg.progress import Progress
from napari_paintreg.registration.blocks import Matches, Pair, peaks_of
from napari_paintreg.registration.refine import FEWEST_MATCHES, Level, distances

CONFIRMS = 2.5  # px of the coarser image within which a block bears the transform out
CONTRADICTS = 1.5  # clarity of a peak elsewhere that tells against it
DETAIL = 0.6  # of the contrast that a fifth of the confirmed blocks fall short of: below it, paint is plain
FEWEST_CELLS = 3  # of a region; single blocks fail by chance
FAINTEST_DETAIL, PLAIN_DETAIL = 0.001, 0.004  # of the grey range: never detail, and always
STRETCH = 0.025  # px per px, beyond what perspective and a lens explain
FAR_PEAK = 7  # px of a block
BUSIEST = 80  # per cent of a cell is quieter than its detail; a speck or a watermark does not reach so far
POOLS = (0, 0, 1.5, 2.5)  # cells around one that are tested with it, in turn


class Finding(IntEnum):
    OUTSIDE = 0  # of the overlap, or masked
    PLAIN = 1  # in both images
    ONE_SIDED = 2  # only one image has detail
    CONFIRMED = 3
    UNMATCHED = 4  # though both have detail
    DISAGREES = 5


@dataclass(frozen=True, eq=False)
class Doubt:
    """A region of the reference with detail but no agreement. `share` is of all the detailed area."""

    outlines: list[np.ndarray]
    middle: np.ndarray
    share: float
    disagrees: bool  # its detail was found elsewhere; else it was not found at all


@dataclass(frozen=True, eq=False)
class Audit:
    """A `Finding` for each square of side `cell` on the reference; the first has its centre at `origin`."""

    findings: np.ndarray
    origin: np.ndarray
    cell: float
    rate: float = 1.0  # share of the confirmed cells that have a match of their own: how alike the images are

    def count(self, *kinds: Finding) -> int:
        return int(np.isin(self.findings, kinds).sum())

    @property
    def widened(self) -> "Audit":
        """With the cells around each doubtful region in doubt too: a block there may rest on its other half."""
        wanting = (np.isin(self.findings, (Finding.ONE_SIDED, Finding.UNMATCHED, Finding.DISAGREES))).view(
            np.uint8
        )
        regions = cv2.morphologyEx(wanting, cv2.MORPH_OPEN, np.ones((3, 3)))
        rim = (cv2.dilate(regions, None) > 0) & (self.findings == Finding.CONFIRMED)
        return replace(self, findings=np.where(rim, Finding.UNMATCHED, self.findings))

    def at(self, points: np.ndarray) -> np.ndarray:
        """The finding at (..., 2) points of the reference."""
        last = np.array(self.findings.shape[::-1]) - 1
        column, row = np.moveaxis(
            np.rint((points - self.origin) / self.cell).clip(0, last).astype(int), -1, 0
        )
        return np.asarray(self.findings[row, column])

    @cached_property
    def doubts(self) -> list[Doubt]:
        """The largest first."""
        detailed = self.count(Finding.CONFIRMED, Finding.UNMATCHED, Finding.DISAGREES)
        count, regions = cv2.connectedComponents(
            (self.findings >= Finding.UNMATCHED).view(np.uint8), connectivity=4
        )
        fine = 8  # px to a cell, so that an outline runs along the cells' edges
        to_reference = scaling(self.cell / fine, self.origin - (self.cell - 1) / 2)
        doubts = []
        for region in (regions == number for number in range(1, count)):
            if region.sum() >= FEWEST_CELLS or (self.findings[region] == Finding.DISAGREES).sum() > 1:
                filled = cv2.morphologyEx(
                    np.pad(region.view(np.uint8), 1), cv2.MORPH_CLOSE, np.ones((3, 3)), borderValue=0
                )
                drawn = np.kron(filled[1:-1, 1:-1] | region, np.ones((fine, fine))).astype(np.uint8)
                contours = cv2.findContours(drawn, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
                deepest = cv2.distanceTransform(np.pad(drawn, 1), cv2.DIST_L2, 3)[1:-1, 1:-1]
                doubts.append(
                    Doubt(
                        [project(to_reference, contour.reshape(-1, 2)) for contour in contours],
                        project(to_reference, np.array([cv2.minMaxLoc(deepest)[3]]))[0],
                        float(region.sum() / detailed),
                        bool((self.findings[region] == Finding.DISAGREES).mean() > 0.3),
                    )
                )
        return sorted(doubts, key=lambda doubt: -doubt.share)


def audit(
    pair: Pair,
    transform: Transform,
    level: Level,
    sound: np.ndarray,
    clear: Matches,
    noise: float,
    progress: Progress,
) -> Audit:
    """Test the overlap in cells of a level's spacing. The (N, 2) `sound` matches confirm their own.

    Steps between the `clear` matches, kept or not, betray a jump that the transform has smoothed over.
    `noise` is the matches' usual miss, in reference px: a block's own error adds to the transform's.
    """
    box, limit = pair.box(transform), CONFIRMS * pair.coarser_pixel(transform) + noise / 2
    counts = np.maximum(np.rint(np.ptp(box, axis=0) / level.spacing), 1).astype(int)
    origin = box.mean(axis=0) - (counts - 1) / 2 * level.spacing
    centres = (origin + np.dstack(np.meshgrid(*map(np.arange, counts))) * level.spacing).reshape(-1, 2)
    findings = np.where(pair.usable(transform, centres), Finding.UNMATCHED, Finding.OUTSIDE).astype(np.uint8)
    labels, owners = transform.piece_at(centres), transform.piece_at(sound)
    findings[labels < 0] = Finding.OUTSIDE
    near = (distances(centres, sound) < 0.72 * level.spacing) & (labels[:, None] == owners)
    findings[(findings == Finding.UNMATCHED) & near.any(axis=1)] = Finding.CONFIRMED
    usual = np.flatnonzero(findings == Finding.CONFIRMED)
    matched, usual = len(usual), usual[:: max(1, len(usual) // 50)]
    contrasts, stretched = np.zeros((len(centres), 2)), np.zeros(len(centres), bool)
    for label, (own, through) in enumerate(pair.parts(transform)):
        progress(label / len(transform.parts), "Checking")
        for step in (level.step, 2 * level.step):
            if len(open_ := np.flatnonzero((findings == Finding.UNMATCHED) & (labels == label))):
                surfaces = own.correlate(through, centres[open_], level.size, step)
                findings[open_] = _tested(
                    surfaces, centres[open_] / level.spacing, limit / step, step == level.step
                )
        if len(held := sound[owners == label]) >= FEWEST_MATCHES:
            stiff = fit_stiff(held, through.to_moving(held), own.box(through), pair.shapes)
            # A field that stretches across a band without matches has bridged a jump.
            if through.field and len(
                open_ := np.flatnonzero((findings == Finding.UNMATCHED) & (labels == label))
            ):
                around = centres[open_, None] + level.spacing / 2 * np.array(
                    [[-1, 0], [1, 0], [0, -1], [0, 1]]
                )
                shifts = stiff.to_reference(through.to_moving(around)).reshape(around.shape) - around
                strains = np.linalg.norm(shifts[:, ::2] - shifts[:, 1::2], axis=2).max(axis=1)
                stretched[open_] = strains > max(limit, STRETCH * level.spacing)
            steps = _steps(clear[transform.piece_at(clear.reference) == label], stiff, level, limit)
            stepped = np.unique(distances(steps, centres).argmin(axis=1))
            findings[stepped[(findings[stepped] != Finding.OUTSIDE) & (labels[stepped] == label)]] = (
                Finding.DISAGREES
            )
        chosen = np.union1d(np.flatnonzero(findings >= Finding.UNMATCHED), usual)
        chosen = chosen[labels[chosen] == label]
        contrasts[chosen] = contrasts_of(own, through, centres[chosen], level)
    floor = np.clip(
        DETAIL * np.percentile(contrasts[usual], 20, axis=0) if len(usual) else 0,
        FAINTEST_DETAIL,
        PLAIN_DETAIL,
    )
    detailed = (contrasts > floor).sum(axis=1)
    for sides, finding in enumerate((Finding.PLAIN, Finding.ONE_SIDED)):
        findings[(findings >= Finding.UNMATCHED) & (detailed == sides)] = finding
    findings[(findings == Finding.UNMATCHED) & stretched] = Finding.DISAGREES
    rate = matched / max(int(np.sum(findings == Finding.CONFIRMED)), 1)
    return Audit(findings.reshape(counts[::-1]), origin, level.spacing, rate)


def _steps(matches: Matches, stiff: Transform, level: Level, limit: float) -> np.ndarray:
    """The (N, 2) places between neighbouring matches that lie over twice `limit` apart, each with a like neighbour."""
    shifts = stiff.to_reference(matches.moving) - matches.reference
    apart = distances(matches.reference, matches.reference)
    first, second = np.nonzero((apart > 0) & (apart < 2.1 * level.spacing))
    if not len(first):
        return np.zeros((0, 2))
    steps = np.linalg.norm(shifts[first] - shifts[second], axis=1)
    usual = float(np.median(steps))
    backed = np.bincount(first, steps < max(limit / 2, usual), len(matches)) >= 3
    high = (
        backed[first]
        & backed[second]
        & (steps > np.maximum(max(2 * limit, 4 * usual), 2 * STRETCH * apart[first, second]))
    )
    # Only the shortest such link from each match, so that the place is on the jump.
    shortest = np.full(len(matches), np.inf)
    np.minimum.at(shortest, first[high], apart[first, second][high])
    high &= apart[first, second] <= np.minimum(shortest[first], shortest[second])
    return np.asarray((matches.reference[first[high]] + matches.reference[second[high]]) / 2)


def _tested(surfaces: np.ndarray, places: np.ndarray, limit: float, fine: bool) -> np.ndarray:
    """The findings for cells at (N, 2) places of a grid, from their correlations. `limit` is in their pixels.

    With the place known, the highest peak is enough. Cells that stay in doubt then pool their evidence with each
    other, but never with a confirmed cell, which would vouch for a neighbour that lies otherwise.
    """
    findings = np.full(len(places), Finding.UNMATCHED, np.uint8)
    scores = surfaces / (surfaces.std(axis=(1, 2), keepdims=True) + 1e-12)
    against = np.zeros(len(places), bool)
    for reach in POOLS:
        if not len(open_ := np.flatnonzero(findings == Finding.UNMATCHED)):
            break
        together = (distances(places[open_], places[open_]) <= reach).astype(np.float32)
        peaks = peaks_of(np.tensordot(together, scores[open_], 1))
        misses = np.linalg.norm(peaks[:, :2], axis=1)
        findings[open_[(misses < limit) & (peaks[:, 2] > 1.05)]] = Finding.CONFIRMED
        elsewhere = (misses > 1.3 * limit) & (peaks[:, 2] > CONTRADICTS + 0.2 * reach) & fine
        against[open_[elsewhere]] = True
        # A peak close by is the paint's own. One far off may be a watermark's, under which the paint agrees.
        findings[open_[elsewhere & (misses < FAR_PEAK)]] = Finding.DISAGREES
        for cell, peak in zip(open_[elsewhere], peaks[elsewhere, :2], strict=True):
            cv2.circle(
                scores[cell], np.rint(peak + scores.shape[1] // 2).astype(int).tolist(), 4, 0, cv2.FILLED
            )
    findings[against & (findings == Finding.UNMATCHED)] = Finding.DISAGREES
    return findings


def contrasts_of(pair: Pair, transform: Transform, centres: np.ndarray, level: Level) -> np.ndarray:
    """(N, 2): how much detail each image has in a cell, above the scale of its noise, in grey ranges."""
    found, size = np.zeros((len(centres), 2)), 40
    if len(centres):
        *pictures, usable = pair.blocks(transform, centres, size, max(level.step, level.spacing / size))
        inner = cv2.erode(usable.reshape(-1, size).view(np.uint8), np.ones((7, 7))).reshape(usable.shape)[
            :, 4:-4, 4:-4
        ]
        for side, (blocks, subject) in enumerate(zip(pictures, (pair.reference, pair.moving), strict=True)):
            tall = blocks.reshape(-1, size)
            band = (cv2.GaussianBlur(tall, (0, 0), 0.8) - cv2.GaussianBlur(tall, (0, 0), 2)).reshape(
                blocks.shape
            )
            strengths = (np.abs(band[:, 4:-4, 4:-4]) * inner).reshape(len(centres), -1)
            found[:, side] = np.percentile(strengths, BUSIEST, axis=1) / subject.grey_range
    return found
