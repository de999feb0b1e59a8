"""Members of one cradle are alike, and so are its crossings: let them steady each other's measurements."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from napari_paintreg.cradle.shadow.profiles import Profile
from napari_paintreg.cradle.shadow.steps import Box

ALIKE = 0.06  # of their thickness: members of one timber differ by this much at least
EXPECTED = 0.015  # of a member's thickness: how far its inside usually differs from its edges
CHANCE = 10.0  # times the power that paint alone would give a broad shape: only the excess is wood
PLACES = np.linspace(-0.2, 1.2, 71)  # across a member, in widths


def pooled(groups: Sequence[Box], scales: Sequence[float] | None = None) -> list[Box]:
    """Draw each group's heights together, and the groups towards each other, as far as noise explains their scatter.

    Groups are compared relative to their `scales`. The real scatter is estimated from all of them.
    """
    if not groups:
        return []
    heights = np.array([[step.height for step in group] for group in groups])
    means, errors, real = _shrunk(heights, np.array([[step.variance for step in group] for group in groups]))
    if len(groups[0]) == 2:  # a bar is as thick at one edge as at the other; what differs is drift
        real = np.zeros_like(real)
    scale = np.maximum(scales or np.ones(len(groups)), 1e-3)
    least = (ALIKE * np.median(means / scale)) ** 2
    usual, _, own = _shrunk((means / scale)[None], (errors / scale**2)[None], least * (0.2 if scales else 1))
    drawn = (usual * scale + own[0] * (means - usual * scale))[:, None]
    return [
        tuple(replace(step, height=height) for step, height in zip(group, new, strict=True))
        for group, new in zip(groups, drawn + real * (heights - drawn), strict=True)
    ]


def _shrunk(
    values: np.ndarray, variances: np.ndarray, least: float = 0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For rows of values: their means, those means' variances, and how much of each deviation is real.

    The real variance within a row is at `least` this.
    """
    count = values.shape[1]
    squares = (values - np.median(values, axis=1, keepdims=True)) ** 2
    scatter = min(squares.mean(), 3 * np.median(squares)) * count / max(count - 1, 1)
    real = max(scatter - np.median(variances), 0.1 * np.median(variances), least)
    if count > 3:  # a value far from its fellows was misled by the paint
        variances = np.maximum(variances, squares / 4 - 2 * real)
    weights = 1 / (variances + real)
    return np.average(values, axis=1, weights=weights), 1 / weights.sum(axis=1), real * weights


def shared_shapes(
    profiles: Sequence[Profile],
    boxes: Sequence[Sequence[Box]],
    cores: Sequence[np.ndarray | float] | None = None,
) -> list[np.ndarray]:
    """Of the broad shape that its boxes leave of each profile, what is not paint: that of all, then its own."""
    if not profiles:
        return []
    shapes = [
        profile.broad(profile.of(own) * core, own[0])
        for profile, own, core in zip(profiles, boxes, cores or [1.0] * len(boxes), strict=True)
    ]
    places = [profile.strip.v / profile.strip.frame.width for profile in profiles]
    errors = np.array([np.mean(shape[1:] ** 2, axis=1).sum() + 1e-14 for shape in shapes])
    alike = np.array(
        [np.interp(PLACES, place, shape[0]) for place, shape in zip(places, shapes, strict=True)]
    )
    common = np.average(alike, axis=0, weights=1 / (errors + np.median(errors)))
    scatter = np.mean((alike - common) ** 2) if len(shapes) > 2 else 0
    common = _kept((common + common[::-1]) / 2, max(np.median(errors), scatter) / len(shapes))
    usual = [
        np.interp(place, PLACES, common) * (shape[0] != 0)
        for place, shape in zip(places, shapes, strict=True)
    ]
    expected = [(EXPECTED * sum(box[0].height for box in own)) ** 2 for own in boxes]
    if cores:  # a crossing is too short for its paint to average out
        return [shape / 2 for shape in usual]  # and it is measured twice, once across each member
    own = [(shape[0] + shape[0][::-1]) / 2 * (shape[0] != 0) for shape in shapes]  # what is lopsided is paint
    return [
        mean + _kept(shape - mean, error, prior)
        for mean, shape, error, prior in zip(usual, own, errors, expected, strict=True)
    ]


def _kept(shape: np.ndarray, error: float, expected: float = 0) -> np.ndarray:
    """A Wiener filter for a shape of the expected power, or of its own if that is plainly more than paint's."""
    return shape * max(expected / (expected + error), 1 - CHANCE * error / (np.mean(shape**2) + 1e-18))
