"""Measure what tells wood from paint.

A member runs to the panel's edge, is ruler-straight, has a grain of its own, is slotted where others cross it,
and does not show in the photograph. Painted beams fail several of these.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage

from napari_paintreg.cradle.detection.bars import Bar, View
from napari_paintreg.cradle.detection.edges import Edge
from napari_paintreg.cradle.detection.photograph import painted_stretches

PLAIN_VOTE = 0.6  # of a stretch in which an edge can be placed exactly
USUAL_SIDE = 1400  # px: wobble is measured as on a picture no longer than this
MURKY = 0.12  # of the grey range from black or white, where a film may hide a member
ALONG_PX = 31  # of the overview: averages the paint away, and leaves the fibre
CELL = 4  # px of the overview in which the detail's direction is kept
CLEAR_CELLS = 3  # from any edge, which runs the member's way too
FEWEST_CELLS = 60


@dataclass(frozen=True)
class Evidence:
    """What was measured of one bar. NaN stands for what could not be."""

    wobble: float  # px by which its straighter edge strays from a smooth course
    ends: tuple[float, float]  # where it starts and stops along, if it stops short of the panel's edge
    missing: float  # the share of the length that lies beyond those
    grain: float  # log ratio: how much more the detail runs its way on it than beside it
    slot: float  # share of its edges' height that is lost at crossings; under zero it is gained
    gap: float  # share of its edges' height by which a line along them is darker at crossings than elsewhere
    painted: np.ndarray  # as `painted_stretches` gives it

    @property
    def shown(self) -> float:
        """The share of its less painted edge that the photograph has too."""
        known = [edge[np.isfinite(edge)] for edge in self.painted]
        return min(
            (float(edge.mean()) for edge in known if len(edge) > len(self.painted[0]) / 3), default=np.nan
        )


def measure(
    bar: Bar,
    view: View,
    own: Sequence[Bar],
    crossing: Sequence[Bar],
    lengthwise: np.ndarray,
    photograph: np.ndarray | None,
) -> Evidence:
    """`own` are all bars of its direction, and `lengthwise` is the view's `uprightness`."""
    free = view.free(crossing, 0.6)
    crossed = ~view.free(crossing, -0.4)
    start, stop = _ends(bar, view, view.free(crossing))
    wobbles = [_wobble(edge, free) for edge in bar.edges]
    return Evidence(
        min((wobble for wobble in wobbles if np.isfinite(wobble)), default=np.nan)
        * min(1, USUAL_SIDE / max(view.usable.shape)),
        (start, stop),
        float(np.nansum([start, view.votes.length - stop])) / view.votes.length,
        _grain(bar, view, own, crossing, lengthwise),
        _slot(bar, free, crossed),
        _gap(bar, free, ~view.free(crossing, -0.2)),
        np.full((2, len(free)), np.nan) if photograph is None else painted_stretches(bar, view, photograph),
    )


def _wobble(edge: Edge, free: np.ndarray) -> float:
    """Wood bends slowly, and jumps at the seams between plates. A hand wavers all along."""
    offsets = np.where(free & (edge.votes > PLAIN_VOTE), edge.offsets, np.nan)
    changes = np.abs(np.concatenate([offsets[lag:] - offsets[:-lag] for lag in (1, 2, 3)]))
    changes = changes[np.isfinite(changes)]
    return float(np.median(changes)) if len(changes) >= 12 else np.nan


def _ends(bar: Bar, view: View, free: np.ndarray) -> tuple[float, float]:
    """An end is a run of stretches, up to the panel's edge, in which edges that are plain elsewhere are gone."""
    votes = np.array([edge.votes for edge in bar.edges])
    grey = np.mean([edge.sides for edge in bar.edges], axis=(0, 1))
    beside = bar.edges[0].sides[int(bar.rise is None)][votes[0] > PLAIN_VOTE]
    # On paint that dark its edges are plain elsewhere, unless the film's toe hides them.
    darkest = min(MURKY, np.percentile(beside, 25) / 2) if len(beside) else MURKY
    rows = np.flatnonzero(np.isfinite(votes).any(axis=0) & free & (grey > darkest) & (grey < 1 - MURKY))
    if len(rows) < 12:
        return np.nan, np.nan
    shown = np.nanmax(votes[:, rows], axis=0)
    heights = np.mean([edge.steps[rows] / edge.height for edge in bar.edges], axis=0)
    along = view.votes.middles[rows] + view.votes.length / 2
    ends = []
    for order in (np.s_[:], np.s_[::-1]):
        present = (shown[order] > 0.7) & (heights[order] > 0.3)
        gone = int(ndimage.minimum_filter1d(present, 2, origin=-1, mode="constant").argmax())
        plain = np.mean(present[gone:]) > 0.85
        stops = gone >= 2 and plain and np.mean(heights[order][:gone]) < 0.3
        ends.append(float(along[order][gone - 1 : gone + 1].mean()) if stops else np.nan)
    return ends[0], ends[1]


def _slot(bar: Bar, free: np.ndarray, crossed: np.ndarray) -> float:
    steps = np.array(
        [np.where(np.isfinite(edge.votes), edge.steps * np.sign(edge.height), np.nan) for edge in bar.edges]
    )
    between, within = (steps[:, rows][np.isfinite(steps[:, rows])] for rows in (free, crossed))
    if min(len(between), len(within)) < 2:
        return np.nan
    usual, there = np.median(between), np.median(within)
    return float((usual - there) / (max(usual, there, 0) + 1e-3))


def _gap(bar: Bar, free: np.ndarray, crossed: np.ndarray) -> float:
    """A slot is wider than the member that slides in it, and leaves a dark line on one side or both."""

    def dip(edge: Edge, rows: np.ndarray) -> float:
        profiles = edge.profiles[rows & np.isfinite(edge.votes)]
        if len(profiles) < 2:
            return np.nan
        profile = np.cumsum(np.median(np.diff(profiles, axis=1), axis=0))
        before, after = np.maximum.accumulate(profile), np.maximum.accumulate(profile[::-1])[::-1]
        return float((np.minimum(before, after) - profile)[5:-5].max())

    dips = np.array([dip(edge, crossed) - dip(edge, free) for edge in bar.edges])
    return float(np.nanmean(dips) / bar.height) if np.isfinite(dips).any() else np.nan


def uprightness(picture: np.ndarray, blind: np.ndarray) -> np.ndarray:
    """In cells of CELL px: the log ratio of the fine detail that runs down the rows to that which runs across."""
    smooth = cv2.GaussianBlur(picture, (0, 0), 1)
    rows, columns = (side // CELL for side in picture.shape)

    def energy(across: int, down: int) -> np.ndarray:
        slope = cv2.blur(cv2.Sobel(smooth, -1, across, down), (ALONG_PX**down, ALONG_PX**across))
        squares = slope[: rows * CELL, : columns * CELL] ** 2
        return cv2.blur(cv2.resize(squares, (columns, rows), interpolation=cv2.INTER_AREA), (3, 3))

    down, across = energy(1, 0), energy(0, 1)
    hidden = cv2.resize(
        blind[: rows * CELL, : columns * CELL] * np.uint8(255), (columns, rows), interpolation=cv2.INTER_AREA
    )
    return np.where(cv2.blur(hidden, (5, 5)) < 25, np.log((down + 1e-8) / (across + 1e-8)), np.nan)


def _grain(
    bar: Bar, view: View, own: Sequence[Bar], crossing: Sequence[Bar], lengthwise: np.ndarray
) -> float:
    along, across = (((np.arange(side) + 0.5) * CELL).astype(np.float32) for side in lengthwise.shape)
    clear = CLEAR_CELLS * CELL
    rows = np.flatnonzero(
        np.all(
            [along > 0, *((along < one.start - clear) | (along > one.stop + clear) for one in crossing)],
            axis=0,
        )
    )[::2]
    level = across - (bar.edges[0].slope * (along[rows, None] - view.votes.length / 2)).astype(np.float32)
    values = lengthwise[rows]
    known = view.usable[along[rows].astype(int)][:, across.astype(int)] & np.isfinite(values)
    beside = known & (level > bar.start - 2 * bar.width) & (level < bar.stop + 2 * bar.width)
    for other in own:
        beside &= (level < other.start - clear) | (level > other.stop + clear)
    on = known & (level > bar.start + clear) & (level < bar.stop - clear)
    if min(on.sum(), beside.sum()) < FEWEST_CELLS:
        return np.nan
    return float(np.median(values[on]) - np.median(values[beside]))
