"""Learn from the brush: do to the whole picture what a few strokes of Add and Erase did to a part.

Each kind of stroke gives a logistic model of how its lines differ from the picture's others, by their profile and
their surroundings. Nothing is random, and the weights are saved, so a lesson repeats exactly.
"""

from dataclasses import replace

import cv2
import numpy as np

from napari_paintreg.craquelure.context import without_specks
from napari_paintreg.craquelure.cracks import WIDEST_PX, Cracks, Lesson, Rule, Stroke
from napari_paintreg.craquelure.lines import FEATURES, Lines, lines_in
from napari_paintreg.craquelure.survey import places_on
from napari_paintreg.errors import UsageError
from napari_paintreg.images.compressed_array import compressed
from napari_paintreg.images.paint import TILE
from napari_paintreg.images.pixels import Computed, Window, grown
from napari_paintreg.images.pyramid import Pyramid
from napari_paintreg.progress import Progress, in_parallel, part, silent

FEWEST = 25  # px of line under one kind of stroke
MOST_TILES = 60  # of strokes that are learnt from
STIFFNESS = 0.02  # against weights that fit the few strokes and nothing else
DISTINCT = 0.4  # log odds: lines that are no more like the strokes' than this are left as they were
FOLLOWED = 0.5  # log odds under a rule's limit, down to which a line that it adds is followed
SHORTEST = 12  # px, of a line that is added
ADDED_SHARE, ERASED_SHARE = 0.7, 0.97  # of the lines under the strokes that a rule must take in
BESIDE_PX = 8  # lines this close to a stroke of Add were seen, and passed over
_BESIDE = 3
ALONG_PX = 13  # over which a line's score is averaged
ADDED = 220  # the probability, of 255, that is given to what a lesson adds
MARGIN = 48  # px around a tile


def learn_from_brush(cracks: Cracks, progress: Progress = silent) -> Cracks:
    """Apply what the brush strokes teach to the whole picture. Any earlier lesson is replaced.

    Parameters
    ----------
    cracks : Cracks
        With strokes in its `paint`.

    Returns
    -------
    Cracks

    Examples
    --------
    >>> cracks = learn_from_brush(cracks)
    """
    return taught(cracks, lesson_of(cracks, part(progress, 0, 0.2)), part(progress, 0.2, 1))


def lesson_of(cracks: Cracks, progress: Progress = silent) -> Lesson:
    """What the strokes teach. Raises `UsageError` if that is nothing."""
    cracks = taught(cracks, None)
    height, width = cracks.image.shape
    stroked = [
        np.s_[row * TILE : min((row + 1) * TILE, height), column * TILE : min((column + 1) * TILE, width)]
        for row, column in sorted(cracks.paint.tiles)
    ]
    stroked = stroked[:: len(stroked) // MOST_TILES + 1]
    windows = stroked + places_on(cracks.image.shape, TILE, 30)
    samples = list(in_parallel(lambda window: _sample(cracks, window), windows, progress, "Learning"))
    features, marked, strokes = (np.concatenate(parts) for parts in zip(*samples, strict=True))
    untouched, passed_over = (
        features[~marked & (strokes == Stroke.NONE)],
        features[~marked & (strokes == _BESIDE)],
    )
    if len(passed_over):  # they count for half, or the lesson would be of the place and not of the line
        untouched = np.vstack(
            [untouched, np.resize(passed_over, (max(len(untouched), len(passed_over)), FEATURES))]
        )
    lesson = Lesson(
        _rule(features[~marked & (strokes == Stroke.CRACK)], untouched, ADDED_SHARE),
        _rule(
            features[marked & (strokes == Stroke.SOUND)],
            features[marked & (strokes != Stroke.SOUND)],
            ERASED_SHARE,
        ),
    )
    if not (lesson.add or lesson.erase):
        raise UsageError("The strokes teach nothing yet. Add more missed cracks, or erase more false ones.")
    return lesson


def _sample(cracks: Cracks, window: Window) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The features of the lines in a window, whether each is marked, and the stroke on it."""
    outer, inner = grown(window, MARGIN, cracks.image.shape)
    lines = lines_in(cracks, outer)
    strokes = cracks.paint.window(outer)
    strokes = np.zeros(lines.shape, np.uint8) if strokes is None else strokes
    # A hand is a pixel or two off; and of the lines under its stroke it meant the plainest.
    added = (cv2.dilate((strokes == Stroke.CRACK).view(np.uint8), None) > 0)[lines.at]
    beside = cv2.dilate((strokes == Stroke.CRACK).view(np.uint8), None, iterations=BESIDE_PX)[lines.at] > 0
    own = np.select([added, strokes[lines.at] == Stroke.SOUND, beside], [Stroke.CRACK, Stroke.SOUND, _BESIDE])
    inside = np.zeros(lines.shape, bool)
    inside[inner] = True
    kept = inside[lines.at]
    if added.any():
        kept &= ~added | (lines.depth >= np.percentile(lines.depth[added], 10))
    return lines.features[kept], lines.marked[kept], own[kept]


def _rule(brushed: np.ndarray, others: np.ndarray, share: float) -> Rule | None:
    """What sets the `brushed` lines apart from the `others`, among which there are more of their kind.

    The rule is wide enough to take in this `share` of the brushed.
    """
    if min(len(brushed), len(others)) < FEWEST:
        return None
    both = np.vstack([brushed, others]).astype(float)
    mean, spread = both.mean(axis=0), both.std(axis=0) + 1e-3
    terms = np.column_stack([(both - mean) / spread, np.ones(len(both))])
    wanted = np.arange(len(both)) < len(brushed)
    shares, weights = np.where(wanted, 1 / len(brushed), 1 / len(others)), np.zeros(FEATURES + 1)
    stiffness = STIFFNESS * np.diag(np.r_[np.ones(FEATURES), 0.01])
    for _ in range(12):  # Newton's method
        likely = 1 / (1 + np.exp(-terms @ weights))
        slope = terms.T @ (shares * (likely - wanted)) + stiffness @ weights
        weights -= np.linalg.solve((terms.T * (shares * likely * (1 - likely))) @ terms + stiffness, slope)
    scores = terms[wanted] @ weights
    if np.median(scores) < DISTINCT:
        return None
    least = max(float(np.quantile(scores, 1 - share)), DISTINCT / 2)
    scaled = weights[:-1] / spread
    return Rule(tuple(scaled.round(6).tolist()), round(float(weights[-1] - scaled @ mean - least), 6))


def taught(cracks: Cracks, lesson: Lesson | None, progress: Progress = silent) -> Cracks:
    """The cracks as they were found, with a lesson applied, or with none."""
    found = replace(cracks, probability=cracks.untaught or cracks.probability, untaught=None, lesson=None)
    if lesson is None:
        return found

    def read(rows: slice, columns: slice) -> np.ndarray:
        outer, inner = grown((rows, columns), MARGIN * max(1, found.widest // WIDEST_PX), found.image.shape)
        lines, block = lines_in(found, outer), found.probability.level(0)[outer].copy()
        if lesson.erase:
            block[_along(lines, lesson.erase, lines.marked) > 0] = 0
            block = (without_specks(block / np.float32(255)) > 0) * block
        if lesson.add:
            added = np.zeros(lines.shape, np.uint8)
            scores = lesson.add.scores(lines.features)
            added[lines.at] = (scores > -FOLLOWED) & ~lines.marked
            added = cv2.dilate(added, np.ones((2, 2), np.uint8))
            count, pieces, boxes, _ = cv2.connectedComponentsWithStats(added)
            alike = np.bincount(pieces[lines.at], (scores > 0) - 0.5, count) > 0
            kept = alike & (np.hypot(*boxes[:, 2:4].T) >= SHORTEST * max(1, found.widest / WIDEST_PX))
            block = np.maximum(block, added * kept[pieces] * np.uint8(ADDED))
        return block[inner]

    pixels = compressed(Computed(found.image.shape, np.uint8, read), progress, "Applying the lesson")
    return replace(found, probability=Pyramid(pixels), untaught=found.probability, lesson=lesson)


def _along(lines: Lines, rule: Rule, among: np.ndarray) -> np.ndarray:
    """A picture whose sign is that of the mean score of the lines nearby."""
    scores = np.zeros(lines.shape, np.float32)
    scores[lines.at] = among * rule.scores(lines.features).clip(-1.5, 3)
    return cv2.blur(scores, (ALONG_PX, ALONG_PX)) - 1e-6
