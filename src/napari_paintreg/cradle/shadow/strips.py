"""A member and its surroundings, straightened and averaged over short stretches: what the shadow is fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from scipy import ndimage

from napari_paintreg.cradle.film import Film
from napari_paintreg.cradle.frame import Frame
from napari_paintreg.cradle.marks import Mark
from napari_paintreg.cradle.shadow.edge_splits import heal_splits
from napari_paintreg.cradle.shadow.parallax import find_steps
from napari_paintreg.images.paint import Paint

MARGIN = 2.6  # zones of the panel on each side
STRETCHES_PER_WIDTH = 32
CROSSING_ZONES = 1.1  # a crossing disturbs this many of the other member's zones beyond its edges
QUIET = 0.3  # of the median activity: paint quieter than this gains no more weight
BEND = 1.0  # widths over which an edge may bend
STEP_SPAN = 1.0  # widths before and after a place that are compared for a step
JUMP = 8.0  # standard deviations by which an edge must fit better elsewhere before it is moved there
NOISE = 0.003  # of the grey range: about one level of an 8-bit scan
LEAST_LEFT = 0.2  # of a strip must be left to measure, once saturated, split and painted places are taken out
SEEN = 0.15  # share of a side along which the panel must show beside it, or that edge is not measured


@dataclass(frozen=True, eq=False)
class Strip:
    """Arrays are (stretches, places across); their centres are at `u` and `v`."""

    frame: Frame
    u: np.ndarray
    v: np.ndarray
    grey: np.ndarray
    usable: np.ndarray  # on the panel, not painted over, and clear of parallel members
    free: np.ndarray  # and clear of crossing members
    is_burnt: bool = False  # most of the member is saturated
    gain: np.ndarray | float = 1.0  # by which the tone curve stretches its contrast

    @property
    def stretch(self) -> float:
        return float(self.u[1] - self.u[0])

    def at(self, table: np.ndarray, u: np.ndarray, v: np.ndarray) -> np.ndarray:
        """A table over the strip, or across it, at places in the member's frame."""
        return self.frame.look_up(table, (self.u[0], self.stretch, self.v[0]), u, v)

    def piece(self, rows: slice, free: np.ndarray) -> "Strip":
        """Some stretches of the strip, with the part of them that is to be measured."""
        piece = Strip(
            self.frame, self.u[rows], self.v, self.grey[rows], self.usable[rows], self.usable[rows] & free
        )
        vars(piece).update(seen=self.seen, trust=self.trust[rows], noise=self.noise[rows])
        return piece

    @cached_property
    def noise(self) -> np.ndarray:
        """What cannot be known of its depth. That is much where the film is nearly black, or nearly saturated."""
        return np.broadcast_to(np.float32(NOISE) * self.gain, self.grey.shape)

    def between(self, start: float, stop: float) -> slice:
        """The columns from one v to another; at least one."""
        first, last = np.searchsorted(self.v, [start, stop]).clip(0, len(self.v) - 1)
        return slice(first, max(last, first + 1))

    def beside(self, side: int, start: float, stop: float) -> slice:
        """The columns from `start` to `stop` px inside an edge (0 or 1); negative is outside."""
        return (
            self.between(start, stop)
            if side == 0
            else self.between(self.frame.width - stop, self.frame.width - start)
        )

    @cached_property
    def seen(self) -> tuple[bool, ...]:
        """For each edge, whether it lies in the picture with panel on both sides."""
        zone = self.frame.zone
        return tuple(
            bool(self.usable[:, self.beside(side, -zone, zone)].all(axis=1).mean() > SEEN) for side in (0, 1)
        )

    @cached_property
    def trust(self) -> np.ndarray:
        """Weights that favour quiet paint. A member changes nothing along its length, so what does is paint."""
        span = max(3, round(self.frame.zone / self.frame.pixel / 2))
        slope = cv2.Sobel(cv2.blur(self.grey, (3, 1)), -1, 1, 1)
        activity = cv2.blur((slope * self.gain) ** 2, (2 * span + 1, 3)) + self.noise**2
        floor = QUIET * np.median(activity[::2, ::4]) + 1e-7
        return self.usable * (floor / (activity + floor))


def take_strip(
    film: Film, frame: Frame, others: Sequence[Frame], paint: Paint, painted: Sequence[np.ndarray]
) -> Strip:
    """`paint` holds the brush strokes, and `painted` the member's `painted_edges`."""
    pixel = frame.pixel
    margin = np.ceil(MARGIN * frame.zone / pixel)
    v = (np.arange(-margin, frame.width / pixel + margin + 1) * pixel).astype(np.float32)
    first, last = frame.along[[0, -1]] // pixel
    rows = max(1, min(round(frame.width / pixel / STRETCHES_PER_WIDTH), int(last - first) // 8))
    every_u = ((first + 0.5 + np.arange(max(2, (last - first + 1) // rows) * rows)) * pixel - 0.5).astype(
        np.float32
    )
    whole = frame.straightened(film.image.grey.level(pixel.bit_length() - 1), every_u, v)
    u = every_u.reshape(-1, rows).mean(axis=1)
    grey = film.unit(cv2.resize(whole, (len(v), len(u)), interpolation=cv2.INTER_AREA))

    x, y = frame.outward(u[:, None], v[None])
    usable = film.on_panel(x, y) & (frame.lengthwise(u[:, None], v[None]) == 1)
    if (marks := paint.at(x, y)) is not None:
        usable &= cv2.erode((marks == Mark.NONE).astype(np.uint8), None) > 0
    crossed = np.zeros(len(u), bool)
    sides = frame.outward(u[:, None], np.array([[0, frame.width]], np.float32))
    for other in others:
        if other.direction is not frame.direction:
            crossed |= other.covers(*sides, CROSSING_ZONES * other.zone + rows * pixel / 2).any(axis=1)
        elif (
            other.edges[0].min() < frame.edges[1].max() - v[0]
            and other.edges[1].max() > frame.edges[0].min() + v[0]
        ):
            usable &= ~other.covers(x, y, other.zone / 2) | ((v > 0) & (v < frame.width))
    free = usable & ~crossed[:, None]
    free = free if free.any(axis=1).sum() >= 4 else usable
    grey, splits = heal_splits(grey, free, rows * pixel)
    beside_splits = np.zeros(grey.shape, bool)
    for edge in (0, frame.width):
        away = np.abs(v - edge)
        on_edge = cv2.dilate(splits[:, away < frame.zone / 2].any(axis=1).view(np.uint8), np.ones(5)) > 0
        beside_splits[np.ix_(on_edge.ravel(), away <= 2 * frame.zone + pixel)] = True
    for hidden in (grey > film.ceiling, beside_splits, _along_painted_edges(frame, u, v, painted)):
        if (free & ~hidden).sum() > LEAST_LEFT * free.sum():
            free = free & ~hidden
    burnt = np.mean(grey[:, (v > 0) & (v < frame.width)] > film.ceiling) > 0.5
    return Strip(frame, u, v, grey, usable, free, bool(burnt))


def _along_painted_edges(
    frame: Frame, u: np.ndarray, v: np.ndarray, painted: Sequence[np.ndarray]
) -> np.ndarray:
    """Where the photograph shows a painted edge on the member's, whose height it would add to or take from."""
    hidden = np.zeros((len(u), len(v)), bool)
    for ends in painted:
        along, across = frame.inward(*ends.T)
        near = np.abs(v - frame.width * (across.mean() > frame.width / 2)) < frame.zone
        hidden[np.ix_((u > along.min()) & (u < along.max()), near)] = True
    return hidden


def follow_edges(strip: Strip) -> Frame:
    """The frame, moved onto the edges as they really run: hand-drawn lines are rough, and wood bends."""
    frame, pixel = strip.frame, strip.frame.pixel
    slope = np.gradient(
        cv2.GaussianBlur(strip.grey, (0, 0), max(1, frame.zone / pixel / 16), sigmaY=0.01), axis=1
    )
    edges = frame.edges.copy()
    nears = [strip.beside(side, -2 * frame.zone, 2 * frame.zone) for side in (0, 1)]
    rises = [slope[:, near] * sign for near, sign in zip(nears, (1, -1), strict=True)]
    trusts = [(strip.trust * strip.free)[:, near].mean(axis=1) for near in nears]
    span = max(3, round(STEP_SPAN * frame.width / strip.stretch))
    steps = pixel * find_steps(rises, trusts, span) if all(strip.seen) else np.zeros((2, len(strip.u)))
    for side in np.flatnonzero(strip.seen).tolist():
        offsets, rise, weights = strip.v[nears[side]] - side * frame.width, rises[side], trusts[side]
        if weights.sum() < 1e-6:
            continue
        straight = _shifted(rise, steps[side] / pixel) * weights[:, None]
        shift = steps[side] + _best_line(straight, strip.u, offsets, frame.zone)
        shift += _jumps(_shifted(rise, shift / pixel), weights, offsets, strip)
        for _ in range(2):
            shift += _bend(_shifted(rise, shift / pixel), weights, offsets, strip, frame.zone)
        edges[side] += np.interp(frame.along, strip.u, shift.clip(-2 * frame.zone, 2 * frame.zone))
    return replace(frame, edges=edges, width=float(np.mean(edges[1] - edges[0])))


def _shifted(rows: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    count, width = rows.shape
    columns = (np.arange(width) + shifts[:, None]).astype(np.float32)
    return cv2.remap(
        rows, columns, np.repeat(np.arange(count, dtype=np.float32)[:, None], width, 1), cv2.INTER_LINEAR
    )


def _best_line(rise: np.ndarray, u: np.ndarray, offsets: np.ndarray, zone: float) -> np.ndarray:
    """Per stretch, the offset of the straight line along which the grey rises most."""
    pixel, ramp = offsets[1] - offsets[0], np.linspace(-1, 1, len(u))
    tilts = np.linspace(-0.8 * zone, 0.8 * zone, int(min(zone / pixel, 8)) * 2 + 1)
    sums = np.array([_shifted(rise, tilt * ramp / pixel).sum(axis=0) for tilt in tilts])
    sums *= np.abs(offsets) < 0.8 * zone
    tilt, column = np.unravel_index(sums.argmax(), sums.shape)
    return offsets[column] + tilts[tilt] * ramp if sums.max() > 0 else np.zeros(len(u))


def _jumps(rise: np.ndarray, weights: np.ndarray, offsets: np.ndarray, strip: Strip) -> np.ndarray:
    """Per stretch, the offset of an edge that has plainly left its line on its own, as at a notch."""
    length = max(3, round(strip.frame.width / strip.stretch / 2)) | 1
    seen = weights > 0
    local = cv2.blur(rise * seen[:, None], (1, length)) / (
        cv2.blur(seen[:, None].astype(np.float32), (1, length)) + 1e-6
    )
    middle = np.abs(offsets).argmin()
    shape = np.median(local[seen], axis=0).clip(0) * (np.abs(offsets) < strip.frame.zone)
    local = cv2.filter2D(local, -1, shape[None], anchor=(int(middle), 0), borderType=cv2.BORDER_CONSTANT)
    on_line, best = local[:, middle], local.max(axis=1)
    chance = 1.48 * np.median(np.abs(local[seen] - np.median(local[seen], axis=0)))
    usual = np.median(on_line[seen])
    away = (best > 0.5 * usual) & (on_line < 0.4 * np.minimum(best, usual))
    plainly = away & (best < 1.5 * usual) & (best - on_line > JUMP * chance)
    moved = ndimage.binary_propagation(plainly, mask=away)
    found = ndimage.median_filter(
        np.where(moved, offsets[local.argmax(axis=1)], 0)[seen], length, mode="nearest"
    )
    return np.interp(strip.u, strip.u[seen], found)


def _bend(
    rise: np.ndarray, weights: np.ndarray, offsets: np.ndarray, strip: Strip, zone: float
) -> np.ndarray:
    """Per stretch, how far the edge lies from its mean course, smoothed along it."""
    mean = weights @ rise / weights.sum()
    core = np.exp(-0.5 * (offsets / (0.3 * zone)) ** 2)
    shape = mean.clip(0) * core
    change = np.gradient(shape, offsets)
    if not change.any():
        return np.zeros(len(rise))
    gain = (rise @ shape / (shape @ shape)).clip(0.2, 2)
    shifts = (-(rise * core) @ change / (change @ change) / gain).clip(-zone / 4, zone / 4)
    weights = weights * gain**2
    reach = BEND * min(strip.frame.width, np.ptp(strip.u) / 8) / strip.stretch / 2
    total, weight = (ndimage.gaussian_filter1d(values, reach) for values in (weights * shifts, weights))
    return total / (weight + 0.05 * weights.mean())
