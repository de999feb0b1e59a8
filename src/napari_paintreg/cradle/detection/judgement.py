"""Decide from the evidence which bars are surely wood, and whether the X-ray is inverted."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from napari_paintreg.cradle.detection.bars import SAME_WIDTH, Bar
from napari_paintreg.cradle.detection.evidence import Evidence

# Wobble is in px of a picture 1,400 px long. Members measure 0.1 to 0.7, and a steady hand about 1.
RULED, STRAIGHT, WAVERING = 0.5, 0.75, 0.9
PLAIN_GRAIN = 0.25  # log ratio; the gaps between members give about 0 or less
LONE_GRAIN = 0.6  # for a bar or two: the panel's own grain changes by up to 0.5 from place to place
PLAIN_GAP = 0.3  # of an edge's height: the dark line where a slot is wider than the member in it
SLOTTED = 0.3  # of an edge's height that is lost at a crossing
PLAIN_EDGES = 0.5  # mean vote below which bars that nothing else speaks for are chance
CLEAR_EDGES = 0.85  # mean vote from which their wobble is all their own
LATTICE = 5  # members, two or more each way, that no painted architecture has from edge to edge
MISSING = 0.12  # of the length of one bar among others, before it is taken to stop short
SHOWN, UNSHOWN = 0.5, 0.15  # of a bar's edges that the photograph has too


@dataclass(frozen=True, eq=False)
class Family:
    """All the bars that were found for one polarity, vertical ones and horizontal ones, with their evidence."""

    bars: Sequence[Sequence[Bar]]
    evidence: dict[Bar, Evidence]
    dark: bool

    def _usual(self, name: str, bars: Sequence[Bar] | None = None) -> float:
        values = np.array(
            [getattr(self.evidence[bar], name) for bar in (self.evidence if bars is None else bars)]
        )
        return float(np.median(values[np.isfinite(values)])) if np.isfinite(values).any() else np.nan

    @cached_property
    def steadiness(self) -> float:
        return float(np.median([bar.steadiness for bar in self.evidence] or [0]))

    @cached_property
    def _has_gaps(self) -> bool:
        return any(self._usual("gap", bars) > PLAIN_GAP for bars in self.bars)

    @cached_property
    def stops_short(self) -> bool:
        """Whether most bars end before the panel does."""
        return 2 * sum(evidence.missing > 0 for evidence in self.evidence.values()) > len(self.evidence)

    @cached_property
    def doubt(self) -> str:
        """Why the bars as a whole may be paint; empty if they are surely a cradle or a stretcher."""
        wobble, counts = self._usual("wobble"), [len(bars) for bars in self.bars]
        whole = [sum(len(bar.edges) == 2 for bar in bars) for bars in self.bars]
        crossed = min(counts) > 0
        grained = self._usual("grain") > (PLAIN_GRAIN if crossed or max(counts) > 2 else LONE_GRAIN)
        lattice = min(whole) >= 2 and sum(whole) >= LATTICE
        unshown = self._usual("shown") < UNSHOWN
        if not self.evidence:
            return "nothing was found"
        if self._usual("shown") > SHOWN:
            return "it shows in the photograph"
        if self.stops_short and not self._has_gaps:
            return "it stops short of the panel's edge"
        signs = grained + self._has_gaps + lattice
        # The fainter an edge, the more the paint beside it makes it seem to waver.
        if signs > 1 or (self._has_gaps and not wobble * min(1, self.steadiness / CLEAR_EDGES) > WAVERING):
            return ""
        if not wobble < (STRAIGHT if crossed else RULED):
            return "its edges waver as a hand's do" if wobble > 0 else "its edges are too faint to judge"
        if self.steadiness > PLAIN_EDGES and (signs or (unshown and wobble < RULED)):
            return ""
        return "it has no wood grain, and no slot"

    @property
    def is_chance(self) -> bool:
        return bool(self.doubt) and self.steadiness < PLAIN_EDGES

    def doubt_of(self, bar: Bar) -> str:
        """Why one bar may be paint, though the others be wood; empty if it is sure."""
        if self.doubt:
            return self.doubt
        own = self.evidence[bar]
        (parallel,) = (bars for bars in self.bars if bar in bars)
        siblings = sum(1 / SAME_WIDTH < other.width / bar.width < SAME_WIDTH for other in parallel) - 1
        if own.shown > SHOWN and not (siblings > 1 and own.gap > PLAIN_GAP):
            return "it shows in the photograph"
        if siblings > 1 or own.gap > PLAIN_GAP or (own.grain > LONE_GRAIN and own.wobble < RULED):
            return ""
        if own.missing > MISSING:
            return "it stops short of the panel's edge"
        outermost = len(parallel) > 3 and bar in (
            parallel[0],
            parallel[-1],
        )  # the film's edge cuts it narrower
        wavers = own.wobble > (WAVERING if siblings or own.grain > PLAIN_GRAIN else STRAIGHT)
        if wavers and own.wobble > 2 * self._usual("wobble") and not outermost:
            return "its edges waver as a hand's do"
        return ""

    def ends_of(self, bar: Bar) -> tuple[float, float]:
        """As `Evidence.ends`; but a short gap at the end of one bar alone is put down to the paint."""
        own = self.evidence[bar]
        plain = self.stops_short or (
            own.missing > MISSING and (own.grain > PLAIN_GRAIN or self.doubt_of(bar))
        )
        return own.ends if plain else (np.nan, np.nan)

    @cached_property
    def support(self) -> float:
        """How much speaks for this polarity. Gaps taken for members have no grain, gain height at crossings,
        and have bright lines there.
        """
        slot, grain = np.nan_to_num([self._usual("slot"), self._usual("grain")])
        gaps = np.nansum([self._usual("gap", bars) for bars in self.bars])
        signs = np.sign(slot) * (abs(slot) > SLOTTED) + np.clip(grain, -0.5, 0.5) + np.clip(2 * gaps, -1, 0.5)
        return float(2 * self.steadiness + signs + 0.5 * (not self.doubt)) if self.evidence else 0
