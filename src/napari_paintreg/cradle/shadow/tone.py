"""The film's tone curve: the grey scale on which a member's shadow simply adds.

By equation 3 of the paper a unit of wood raises the grey level I by C - I, so the shadow adds in
-log(C - I). Real films bend that line, so here the rise is a gentle curve, fitted to the steps at all edges
at once. A flat curve is the additive model of equation 4; where the edges say little, the fit tends to a falling line.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from napari_paintreg.cradle.frame import look_up
from napari_paintreg.cradle.shadow.strips import Strip

GREYS = np.linspace(-1, 2, 3073)  # the working scale, with room for what removal pushes beyond it
TOE = 0.3  # of the grey range
KNOTS = np.array([0, 0.05, 0.12, 0.25, 0.42, 0.6, 0.8, 1])  # closer in the toe of the film
# Of the greatest rise. Among the highlights this limits how far contrast is raised; in the toe it is only lowered.
LEAST_RISE = np.interp(KNOTS, [0, TOE], [0.04, 0.12])
FLOOR_RISE = 0.1  # of the greatest rise
USUAL_TILT, TILT_PRIOR = (
    -0.7,
    1.0,
)  # the curve's overall slope, relative to its mean, and how far it may differ
BEND_PRIOR = 0.18  # expected change of its slope from knot to knot; a toe may be far sharper
PAIRS_PER_EDGE = 150
WITNESSES_PER_WIDTH = 6  # independent steps along one width of an edge: paint is alike over shorter stretches


@dataclass(frozen=True, eq=False)
class Tone:
    """`rises` are the grey levels that a unit of wood adds at each of KNOTS, with a mean of about 1."""

    rises: np.ndarray

    def rise(self, grey: np.ndarray) -> np.ndarray:
        return np.interp(grey, KNOTS, np.maximum(self.rises, LEAST_RISE * self.rises.max()))

    @cached_property
    def depths(self) -> np.ndarray:
        """At each of GREYS."""
        return np.cumsum(1 / self.rise(GREYS)) * (GREYS[1] - GREYS[0])

    @cached_property
    def _tables(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each direction as what it adds, which stays constant beyond the table."""
        even = np.linspace(self.depths[0], self.depths[-1], 4 * len(GREYS))
        back = np.interp(even, self.depths, GREYS) - even
        return (self.depths - GREYS).astype(np.float32)[None], back.astype(np.float32)[None], even

    @property
    def has_toe(self) -> bool:
        """Whether the film's darkest level is its floor, which no less wood could make darker."""
        return bool(self.rises[0] < FLOOR_RISE * self.rises.max())

    def gain(self, grey: np.ndarray) -> np.ndarray:
        """By how much `depth` stretches the contrast of a 2D array."""
        return _along((1 / self.rise(GREYS)).astype(np.float32)[None], GREYS, grey)

    def depth(self, grey: np.ndarray) -> np.ndarray:
        """From a 2D array on the working grey scale to the scale on which wood adds."""
        return grey + _along(self._tables[0], GREYS, grey)

    def grey(self, depth: np.ndarray) -> np.ndarray:
        return depth + _along(self._tables[1], self._tables[2], depth)


def _along(table: np.ndarray, places: np.ndarray, values: np.ndarray) -> np.ndarray:
    index = (values - np.float32(places[0])) * np.float32(1 / (places[1] - places[0]))
    return look_up(table, index, np.zeros((1, 1), np.float32))


def fit_tone(strips: Sequence[Strip]) -> Tone:
    """The curve under which each edge's step is most nearly the same on dark and on bright paint."""
    edges = [pairs for strip in strips for side in (0, 1) if (pairs := _pairs(strip, side)) is not None]
    if not edges:
        return Tone(np.ones(len(KNOTS)))
    inside, outside, weights = np.concatenate(edges, axis=1)
    edge = np.repeat(np.arange(len(edges)), [pairs.shape[1] for pairs in edges])
    tilts = np.diff(np.eye(len(KNOTS)), axis=0) / np.diff(KNOTS)[:, None]
    bends, tilt = np.diff(tilts, axis=0) / BEND_PRIOR, np.diff(KNOTS) @ tilts / TILT_PRIOR
    level = np.ones((1, len(KNOTS))) * 100  # fixes the unit of wood, which is arbitrary

    def misses(rises: np.ndarray, trust: np.ndarray) -> np.ndarray:
        """In grey levels, so that no curve can gain by squeezing the scale."""
        tone = Tone(rises)
        steps = np.interp(inside, GREYS, tone.depths) - np.interp(outside, GREYS, tone.depths)
        slope = np.sqrt(tone.rise(inside) * tone.rise(outside))
        usual = np.bincount(edge, steps * trust * slope**2) / np.bincount(edge, trust * slope**2)
        return (steps - usual[edge]) * slope

    rises, trust = np.ones(len(KNOTS)), weights
    for _ in range(14):  # Gauss-Newton, reweighted against outliers
        now = misses(rises, trust)
        spread = 1.5 * np.median(np.abs(now)) + 1e-4
        trust = weights / (1 + (now / (2.5 * spread)) ** 2)
        now, root = misses(rises, trust), np.sqrt(trust) / spread
        slopes = np.column_stack(
            [(misses(rises + 1e-3 * unit, trust) - now) / 1e-3 for unit in np.eye(len(KNOTS))]
        )
        prior = np.vstack(
            [bends / np.sqrt(1 + (KNOTS[1:-1] < TOE) * (bends @ rises / 2) ** 2)[:, None], tilt]
        )
        terms = np.vstack([slopes * root[:, None], prior, level])
        off = prior @ rises
        off[-1] -= USUAL_TILT / TILT_PRIOR
        step = np.linalg.lstsq(terms, -np.r_[now * root, off, level @ (rises - 1)])[0]
        rises = rises + step / max(1, np.abs(step).max() / 0.3)
        rises = np.maximum(rises, 1.02 * LEAST_RISE * rises.max())
    return Tone(rises)


def _pairs(strip: Strip, side: int) -> np.ndarray | None:
    """(3, N): grey levels just inside and just outside an edge, and their weights (figure 6 of the paper)."""
    zone = strip.frame.zone
    inside, outside = strip.beside(side, 0.3 * zone, 0.8 * zone), strip.beside(side, -0.8 * zone, -0.3 * zone)
    across = strip.beside(side, -zone, zone)
    rows = np.flatnonzero(strip.free[:, across].all(axis=1))
    if len(rows) < 4:
        return None
    witnesses = len(rows) * strip.stretch / strip.frame.width * WITNESSES_PER_WIDTH
    rows = rows[:: -(-len(rows) // PAIRS_PER_EDGE)]
    weights = strip.trust[rows, across].mean(axis=1) + 1e-6
    greys = (strip.grey[rows, band].mean(axis=1) for band in (inside, outside))
    return np.array([*greys, weights * witnesses / weights.sum()])
