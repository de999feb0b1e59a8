"""The thickness of wood across a member: sharp steps, and whatever else all its length agrees on.

The slope across the member is averaged along it and integrated. Paint averages out; edges, the steps of a
T-profile and gaps do not. This takes the place of equation 5 and of the watershed in the paper.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace

import cv2
import numpy as np
from scipy import ndimage

from napari_paintreg.cradle.shadow.steps import (
    CROSSING_REACH,
    GRAIN_ERROR,
    Box,
    Step,
    calm,
    heights_along,
    reach_of,
    robust_mean,
)
from napari_paintreg.cradle.shadow.strips import Strip

GROUPS = 12  # of stretches, whose disagreement measures what is paint
ALIKE = 2  # independent stretches of paint along one width
CALM = 1.5  # of the median unrest: paint calmer than this gains little more weight
SIGNIFICANT = 2.5  # standard errors below which a feature of the profile is paint
BROAD = 1 / 30  # of the width: narrower features inside a member are grain or splits, not its shape
LEAST_INNER_STEP = 0.35  # of the outer step: a T-profile's; grain makes steps of up to 0.3
INNER_SIGNIFICANT = 4.0  # standard errors, for a step that is sought anywhere


class Profile:
    """The mean of `depth` along a strip, by groups of stretches, and the boxes of wood that show in it."""

    def __init__(self, strip: Strip, depth: np.ndarray, crossing: bool = False) -> None:
        weights = strip.trust * strip.free
        self.strip, self.depth, self._zone = strip, depth, strip.frame.zone / strip.frame.pixel
        self._columns = np.arange(len(strip.v))
        self._reach = reach_of(strip) * (CROSSING_REACH if crossing else 1)
        self._edges = (np.array([0, strip.frame.width]) - strip.v[0]) / strip.frame.pixel
        slopes, weights = np.diff(depth, axis=1), np.minimum(weights[:, 1:], weights[:, :-1])
        if not crossing:
            weights = weights * _calm(slopes, weights, self._zone)
        rows = np.flatnonzero(weights.any(axis=1))
        groups = np.array_split(rows, max(2, min(GROUPS, len(rows))))
        totals = np.array([weights[rows].sum(axis=0) for rows in groups]) + 1e-9
        self._slopes = np.array([(slopes[rows] * weights[rows]).sum(axis=0) for rows in groups]) / totals
        self._shares = totals / totals.sum(axis=0)
        self._measured = np.r_[True, weights.any(axis=0)]
        self._slope = (self._shares * self._slopes).sum(axis=0)
        self._mean = np.r_[0, np.cumsum(self._slope)]
        # What each group adds to the error of that mean: their squares sum to its variance.
        self._errors = np.cumsum(
            np.pad(self._shares * (self._slopes - self._slope), ((0, 0), (1, 0))), axis=1
        )

    def outer_box(self, sign: int, search: float) -> Box:
        """The steps within `search` zones of the edges. An edge out of view is taken to be like the other."""
        steps = [
            self._step(side, self._sharpest(side, sign, edge, search))
            for side, edge in enumerate(self._edges)
        ]
        for side in np.flatnonzero(np.logical_not(self.strip.seen)).tolist():
            steps[side] = replace(steps[1 - side], side=side, place=self._edges[side], blur=0.5)
        return steps[0], steps[1]

    def inner_box(self, outer: Box) -> list[Box]:
        """The thick core of a T-profile, if there is one: two steps, about equally far from the edges."""
        width = self._edges[1] - self._edges[0]
        rest = copy(self)
        rest._mean = self._mean - self.of([outer])
        rest._slope = np.diff(rest._mean)
        rest.depth = self.depth - self.of([outer])
        near, far = (_rises(rest._mean, _step_kernel(1.5, share * width)) for share in (0.04, 0.12))
        rises, falls = np.minimum(near, 1.3 * far), -np.maximum(near, 1.3 * far)
        insets = np.arange(0.12 * width, 0.42 * width)
        up, down = (
            np.interp(self._edges[0] + insets, self._columns, rises),
            np.interp(self._edges[1] - insets, self._columns, falls),
        )
        both = np.where(np.abs(insets[:, None] - insets) < 0.08 * width, up[:, None] + down, -np.inf)
        best = insets[list(np.unravel_index(both.argmax(), both.shape))]
        places = self._edges + best * (1, -1)
        first, second = (
            rest._step(side, rest._sharpest(side, 1, place, 0.2), 0.15 * width)
            for side, place in enumerate(places)
        )
        height, error = (first.height + second.height) / 2, np.sqrt(first.variance + second.variance) / 2
        least = LEAST_INNER_STEP * (outer[0].height + outer[1].height) / 2
        plain = (
            height > max(least, INNER_SIGNIFICANT * error) and min(first.height, second.height) > height / 2
        )
        return [(first, second)] if plain else []

    def _sharpest(self, side: int, sign: int, near: float, search: float) -> tuple[float, float]:
        """The place and the blur of the steepest slope inwards, times `sign`, near a column."""
        sigma = max(0.7, self._zone / 24)
        slope = ndimage.gaussian_filter1d(self._slope, sigma) * (1 - 2 * side)
        offsets = self._columns[:-1] + 0.5 - near
        within = np.abs(offsets) <= max(1, search * self._zone)
        slope *= sign
        top = np.flatnonzero(within)[slope[within].argmax()]
        if slope[top] <= 0:
            return near, 1.0
        peaks = ndimage.label(slope > slope[top] / 2)[0]
        peak = (peaks == peaks[top]) & (np.abs(offsets - offsets[top]) < self._zone / 2)
        blur = np.sqrt(
            max((slope[peak].sum() / slope[top] / 1.67) ** 2 - sigma**2, 0.3)
        )  # as in `Step.inside`
        return near + float(np.average(offsets[peak], weights=slope[peak] - slope[top] / 2)), float(blur)

    def _step(self, side: int, shape: tuple[float, float], room: float = np.inf) -> Step:
        """The step's height, from each stretch's own. Only `room` columns beside it are free of other steps."""
        step, strip, reach = Step(side, *shape, 1, 0), self.strip, min(self._reach, room)
        heights, unrest = heights_along(strip, self.depth, strip.free, step, reach)
        height, variance = robust_mean(
            heights, calm(unrest), max(1, reach * strip.frame.pixel / strip.stretch)
        )
        return replace(step, height=height, variance=variance + (GRAIN_ERROR * height) ** 2)

    def of(self, boxes: Sequence[Box]) -> np.ndarray:
        """The thickness that boxes add up to; each changes evenly from one of its steps to the other."""
        total = np.zeros(len(self._columns))
        for first, second in boxes:
            height = np.interp(self._columns, [first.place, second.place], [first.height, second.height])
            total += height * first.inside(self._columns) * second.inside(self._columns)
        return total * self._fading(boxes[0]) if boxes else total

    def _left_over(self, model: np.ndarray) -> np.ndarray:
        """The mean less a model in the first row, and the groups' errors below it."""
        rest = np.r_[0, np.cumsum((self._slope - np.diff(model)) * self._measured[1:])]
        return np.vstack([rest, self._errors])

    def _fading(self, box: Box) -> np.ndarray:
        """1 on the member, and 0 from one zone outside it, or at once outside an edge that is not in view."""
        before, after = min(box[0].place, self._edges[0]), max(box[1].place, self._edges[1])
        outside = np.maximum(before - self._columns, self._columns - after)
        unseen = np.where(self._columns < self._edges.mean(), *np.logical_not(self.strip.seen))
        return (2 - 2 * outside / np.where(unseen, 1, self._zone * 0.95)).clip(0, 1)

    def broad(self, model: np.ndarray, outer: Box) -> np.ndarray:
        """The broad shape that a model leaves, above the panel on both sides; then the groups' errors of it.

        Members are often rounded, and scattered radiation rounds their shadows further.
        """
        width = self._edges[1] - self._edges[0]
        rows = ndimage.gaussian_filter1d(self._left_over(model), BROAD * width, axis=1, mode="nearest")
        bands = [
            self.strip.beside(side, -1.5 * self.strip.frame.zone, -0.5 * self.strip.frame.zone)
            for side in (0, 1)
        ]
        if not all(self.strip.seen):
            bands = [bands[self.strip.seen.index(True)]] * 2
        first, second = (rows[:, band].mean(axis=1, keepdims=True) for band in bands)
        share = np.interp(self._columns, self._edges + (-self._zone, self._zone), [0, 1])
        # Paint is alike over about half a width, so a short, wide member has fewer independent groups.
        length = self.strip.free.any(axis=1).sum() * self.strip.stretch / self.strip.frame.width
        rows = rows - first - (second - first) * share
        rows[1:] *= np.sqrt(max(1, GROUPS / (ALIKE * length + 1)))
        return rows * self._fading(outer)

    def detail(self, model: np.ndarray, boxes: Sequence[Box]) -> np.ndarray:
        """What the groups agree on beyond `model` near the steps, scale by scale: bevels, halos and gaps."""
        places = [step.place for box in boxes for step in box if self.strip.seen[step.side]]
        places += [edge for edge, seen in zip(self._edges, self.strip.seen, strict=True) if seen]
        away = np.abs(self._columns[:, None] - places).min(axis=1)
        blur = max(step.blur for step in boxes[0])
        finer, total, sigma = self._left_over(model), np.zeros(len(model)), 1.0
        while sigma < max(self._zone / 2, 3):
            coarser = ndimage.gaussian_filter1d(finer, sigma, axis=1, mode="nearest")
            band = finer - coarser
            power = ndimage.gaussian_filter1d(band**2, sigma, axis=1)
            kept = (1 - SIGNIFICANT**2 * power[1:].sum(axis=0) / (power[0] + 1e-18)).clip(0)
            total += band[0] * kept * (2 - away / min(2 * blur + 1.5 * sigma, self._zone)).clip(0, 1)
            finer, sigma = coarser, 2 * sigma
        return total * self._fading(boxes[0])


def _calm(slopes: np.ndarray, weights: np.ndarray, zone: float) -> np.ndarray:
    """Weights against strokes that run along the member for a while, and so look quiet along it."""
    own = slopes - (slopes * weights).sum(axis=0) / (weights.sum(axis=0) + 1e-9)
    own = cv2.blur(own.astype(np.float32), (int(0.8 * zone) | 1, 3))
    unrest = cv2.blur(own**2, (int(2 * zone) | 1, 1))
    floor = CALM * np.median(unrest[weights > 0][::7]) + 1e-14 if weights.any() else 1
    calm = (floor / (unrest + floor)) ** 3 * (weights > 0)
    return calm / (calm.max(axis=0) + 1e-30)


def _step_kernel(gap: float, reach: float) -> np.ndarray:
    """Beyond `gap`, the mean over about `reach` columns on the right, less that on the left."""
    beyond = np.arange(1, int(gap + 1.5 * reach) + 3) - gap
    half = np.minimum(np.maximum(beyond, 0), 1) * np.maximum(1 - beyond / (1.5 * reach + 1), 0)
    return np.concatenate([-half[::-1], [0], half]) / half.sum()


def _rises(profile: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    return ndimage.correlate1d(profile, kernel, mode="nearest")
