"""Even out exposure and vignetting, from what neighbouring tiles show of the same paint.

A grey level v becomes `exp(contrast * log(v) + shading)`. The shading is the tile's exposure, the vignetting
that all tiles share, and a smooth rest that makes neighbours agree along their join.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from napari_paintreg.images.channels import opaque
from napari_paintreg.mosaic.thumbnails import Thumbnail, overlaps

POWERS = ((1, 0), (0, 1), (2, 0), (0, 2), (1, 1), (4, 0), (0, 4), (2, 2))  # of x and y in the vignetting
# What is expected, as standard deviations of logarithms. A ramp across all tiles is as likely the painting's.
EXPOSURE, CONTRAST, VIGNETTING = 0.3, 0.02, (0.03, 0.03, 0.3, 0.3, 0.05, 0.1, 0.1, 0.1)
AGREEMENT = 0.02  # of a sample with its neighbour's, in bright paint
SAMPLES = 100  # at most, from one overlap
DARK = 0.02  # of the grey range: added before logarithms, so that noise in black paint does not count
LOWEST_KNEE = 0.85  # of white: darker paint is never pressed together
REST_CELLS = 5  # blur of the rest along a join
FADING_CELLS = 20  # over which the rest dies away into a tile


@dataclass(frozen=True, eq=False)
class Exposure:
    black: float
    contrast: float
    shading: np.ndarray  # on the tile's thumbnail, for each channel
    white: float = np.inf  # the end of the grey scale
    brightest: float = 0  # what the mosaic's brightest paint would come to

    def applied(self, colours: np.ndarray, shading: np.ndarray) -> np.ndarray:
        """To float32 `colours`, with the `shading` at their places."""
        logarithm = cv2.log(np.maximum(colours - self.black, 1e-20))
        even = cv2.exp(cv2.scaleAdd(logarithm, self.contrast, shading)).reshape(colours.shape) + self.black
        if self.brightest <= self.white:
            return even
        # Highlights that would leave the scale are pressed into its top instead, so that they keep their detail.
        knee = max(2 * self.white - self.brightest, LOWEST_KNEE * self.white)
        above = np.maximum(even - knee, 0)
        return even - above + above / (1 + above * (1 / (self.white - knee) - 1 / (self.brightest - knee)))


def balance(thumbnails: Sequence[Thumbnail], dtype: np.dtype) -> Sequence[Exposure | None]:
    values = np.concatenate([one.colours[one.depth > 0][::7].ravel() for one in thumbnails])
    if not len(values):
        return [None] * len(thumbnails)
    low, high = min(float(values.min()), 0), float(np.percentile(values, 99.9))
    black = low - DARK * (high - low) - 1e-9
    white = np.inf if dtype.kind == "f" else opaque(dtype)
    middle = float(np.log(np.median(values) - black))
    logs = [np.log(np.maximum(one.colours - black, 1e-9)) - middle for one in thumbnails]
    # Beyond the end of the scale, or of the tile, nothing can be compared.
    known = [(one.depth > 1) & (one.colours.max(axis=2) < 0.985 * white) for one in thumbnails]
    shared = [
        (one, other, here, there, known[one][here] & known[other][there])
        for one, other, here, there in overlaps(thumbnails)
    ]
    shared = [each for each in shared if each[4].sum() > 8]
    contrasts, shadings = _fit(thumbnails, logs, shared)
    evened = [
        contrast * log + shading for contrast, log, shading in zip(contrasts, logs, shadings, strict=True)
    ]
    for shading, rest in zip(shadings, _rests(evened, shared), strict=True):
        shading += rest
    # The tiles keep their mean level.
    before, after = (
        sum(float(np.exp(log[one.depth > 0]).sum()) for log, one in zip(pictures, thumbnails, strict=True))
        for pictures in (logs, evened)
    )
    level = middle + np.log(before / after)
    top = max(np.max(even[mask], initial=-np.inf) for even, mask in zip(evened, known, strict=True))
    brightest = float(np.exp(top + level) + black)
    return [
        Exposure(black, contrast, (shading + level - contrast * middle).astype(np.float32), white, brightest)
        for contrast, shading in zip(contrasts.tolist(), shadings, strict=True)
    ]


Shared = Sequence[tuple[int, int, tuple[slice, slice], tuple[slice, slice], np.ndarray]]


def _terms(places: np.ndarray) -> np.ndarray:
    """Each is about zero on average over a tile, so that the mosaic keeps the tiles' mean brightness."""
    x, y = places[..., 0], places[..., 1]
    means = [(across % 2 == down % 2 == 0) / (across + 1) / (down + 1) for across, down in POWERS]
    return np.stack([x**across * y**down for across, down in POWERS], axis=-1) - np.array(means, np.float32)


def _fit(
    thumbnails: Sequence[Thumbnail], logs: Sequence[np.ndarray], shared: Shared
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The unknowns are each tile's exposures, each tile's contrast, then the vignetting."""
    count, channels = len(thumbnails), logs[0].shape[2]
    expected = np.r_[np.full(count * channels, EXPOSURE), np.full(count, CONTRAST), VIGNETTING]
    entries, columns, differences, brightness = [], [], [], []
    for one, other, here, there, both in shared:
        every = int(both.sum()) // SAMPLES + 1
        first, second = (
            cv2.blur(log, (3, 3)).reshape(log.shape)[both][::every]
            for log in (logs[one][here], logs[other][there])
        )
        terms = _terms(thumbnails[one].places[here][both][::every]) - _terms(
            thumbnails[other].places[there][both][::every]
        )
        for channel in range(channels):
            # The contrast is judged against the mean of the two: against either, noise would flatten both.
            mean, ones = (first[:, channel] + second[:, channel]) / 2, np.ones(len(first))
            entries.append(np.column_stack([ones, -ones, mean, -mean, terms]))
            own = [
                one * channels + channel,
                other * channels + channel,
                count * channels + one,
                count * channels + other,
            ]
            columns.append(
                np.tile([*own, *range(len(expected) - len(POWERS), len(expected))], (len(first), 1))
            )
            differences.append(second[:, channel] - first[:, channel])
            brightness.append(np.exp(np.minimum(mean, 0)))
    solution = np.zeros(len(expected))
    if shared:
        table, wanted = np.concatenate(entries), np.concatenate(differences)
        starts = np.arange(len(table) + 1) * table.shape[1]
        design = sparse.csr_array(
            (table.ravel(), np.concatenate(columns).ravel(), starts), (len(table), len(expected))
        )
        weights = sureness = (np.concatenate(brightness) / AGREEMENT) ** 2
        for _ in range(3):
            weighed = design.T * weights
            solution = spsolve(
                (weighed @ design + sparse.diags_array(expected**-2)).tocsc(), weighed @ wanted
            )
            weights = sureness / (1 + sureness * (design @ solution - wanted) ** 2)
    exposures, contrasts, vignetting = np.split(
        solution.astype(np.float32), [count * channels, count * (channels + 1)]
    )
    shadings = [
        (_terms(one.places) @ vignetting)[..., None] + exposure
        for one, exposure in zip(thumbnails, exposures.reshape(count, channels), strict=True)
    ]
    return 1 + contrasts, shadings


def _rests(evened: Sequence[np.ndarray], shared: Shared) -> list[np.ndarray]:
    """For each tile, the smooth way from it to the mean of the tiles that show each place."""
    totals = [np.zeros_like(even) for even in evened]
    counts = [np.zeros((*even.shape[:2], 1), np.float32) for even in evened]
    for one, other, here, there, both in shared:
        difference = (evened[other][there] - evened[one][here]).clip(-0.4, 0.4) * both[..., None]
        for tile, window, sign in ((one, here, 1), (other, there, -1)):
            totals[tile][window] += sign * difference
            counts[tile][window] += both[..., None]
    rests = []
    for total, count in zip(totals, counts, strict=True):
        both = np.dstack([total / (count + 1), np.minimum(count, 1)])
        near, far = (cv2.stackBlur(both, (4 * cells + 1,) * 2) for cells in (REST_CELLS, FADING_CELLS))
        mixed = near + 0.05 * far
        rests.append(mixed[..., :-1] / (mixed[..., -1:] + 0.005))
    return rests
