"""Lay two canvases' stripes of thread density side by side, at the offset where they agree best."""

from dataclasses import dataclass, replace
from itertools import product

import cv2
import numpy as np

from napari_paintreg.canvas.counts import FAMILIES
from napari_paintreg.canvas.weave import Weave
from napari_paintreg.errors import UsageError

STEP_CM = 0.25
LEAST_CM = 8  # of shared threads: shorter stretches agree by chance
APART_CM = 3  # an offset so far from the best is another


@dataclass(frozen=True, eq=False)
class WeaveMatch:
    """The `stripes` are maps of density, turned so that the threads run down them, at `STEP_CM`.

    The second starts `offset` samples to the right of the first. `runner_up` is the best correlation elsewhere.
    """

    names: tuple[str, str]
    families: tuple[int, int]
    stripes: tuple[np.ndarray, np.ndarray]
    mirrored: bool
    offset: int
    shared: int
    correlation: float
    runner_up: float

    def describe(self) -> str:
        first, second = (
            f"the {FAMILIES[family]} threads of {name} ({np.nanmean(stripes):.1f} per cm)"
            for name, family, stripes in zip(self.names, self.families, self.stripes, strict=True)
        )
        return (
            f"The stripes agree best between {first} and {second}{', reversed,' * self.mirrored} at an offset of "
            f"{self.offset * STEP_CM:g} cm: a correlation of {self.correlation:.2f} over {self.shared * STEP_CM:g} cm. "
            f"The best elsewhere is {self.runner_up:.2f}. Any two canvases have a best offset: this is evidence to "
            "weigh, and no verdict."
        )


def _stripes(weave: Weave, family: int) -> np.ndarray:
    """Sheared so that a tilted canvas's threads run straight down."""
    if not (weave.counts and weave.counts.mm_per_px and weave.lattice):
        raise UsageError(f"To compare canvases, {weave.source.name} needs a weave and a scale.")
    counts, (x, y) = weave.counts, weave.lattice.vectors[family] / (1, weave.counts.aspect)
    density, slope = (counts.maps[0][..., 1].T, x / y) if family else (counts.maps[0][..., 0], y / x)
    zoom = counts.map_step[0] / counts.window[0] / STEP_CM
    lean = slope * len(density)
    matrix = zoom * np.array([[1, slope, max(0, -lean)], [0, 1, 0]])
    size = round(zoom * (density.shape[1] + abs(lean))), round(zoom * len(density))
    return cv2.warpAffine(
        density.astype(np.float32), matrix, size, flags=cv2.INTER_NEAREST, borderValue=np.nan
    )


def _profile(stripes: np.ndarray) -> np.ndarray:
    known = np.isfinite(stripes).sum(axis=0)
    return np.where(known > 0.2 * known.max(), np.nansum(stripes, axis=0) / np.maximum(known, 1), np.nan)


def match_weaves(first: Weave, second: Weave) -> WeaveMatch:
    """Find where two canvases' stripes of density agree best, in any direction. It gives no verdict.

    Parameters
    ----------
    first, second : Weave
        Both counted with a scale.

    Returns
    -------
    WeaveMatch
        With `correlation`, `runner_up` and `describe()`.

    Examples
    --------
    >>> print(match_weaves(remove_weave(a, mm_per_px=0.05), remove_weave(b, mm_per_px=0.05)).describe())
    """
    names, found = (first.source.name, second.source.name), []
    for own, other, mirrored in product((0, 1), (0, 1), (False, True)):
        stripes = _stripes(first, own), _stripes(second, other)[:, :: -1 if mirrored else 1]
        a, b = map(_profile, stripes)
        for offset in range(1 - len(b), len(a)):
            start, stop = max(0, offset), min(len(a), offset + len(b))
            pair = np.array([a[start:stop], b[start - offset : stop - offset]])
            pair = pair[:, np.isfinite(pair).all(axis=0)]
            if (shared := pair.shape[1]) * STEP_CM >= LEAST_CM and np.ptp(pair, axis=1).all():
                correlation = float(np.corrcoef(pair)[0, 1])
                match = WeaveMatch(names, (own, other), stripes, mirrored, offset, shared, correlation, 0)
                found.append((np.arctanh(0.99 * correlation) * shared**0.5, match))
    if not found:
        raise UsageError(f"To compare canvases, each needs {LEAST_CM} cm of counted threads.")
    best, *others = (match for _, match in sorted(found, key=lambda each: -each[0]))
    elsewhere = (
        one.correlation
        for one in others
        if (one.families, one.mirrored) != (best.families, best.mirrored)
        or abs(one.offset - best.offset) * STEP_CM > APART_CM
    )
    return replace(best, runner_up=max(elsewhere, default=0))
