"""Improve the network's weave by what this canvas itself shows: its repeat, and the spectrum of its unevenness.

The network sees a few threads at a time, and knows only simulated cloth.
"""

import cv2
import numpy as np
import scipy.fft

from napari_paintreg.canvas.blocks import among_neighbours, cut, joined
from napari_paintreg.canvas.patch import Patch
from napari_paintreg.canvas.tracking import blurred

REPEAT = 2.5  # threads, over which the shape of one crossing is averaged
HOP = 3  # threads between the blocks whose spectra are filtered
BOLD = 3.0  # times the paint's usual contrast: what is bolder, such as a crack, must not ring in a filter
PAINT_SHARE = 70  # percentile of a ring of frequencies. Paint is taken to be that strong all round the ring
CAUTION = 2.0  # how much the paint's power outweighs the weave's
NEAR = 0.25  # threads, within which the network must have found some weave
FAINT = 0.35  # of the contrast around: a weave fainter than that is hardly corrected
SMOOTH = 0.9  # threads, over which a picture that holds weave must vary
TRUST = 0.6  # the weight of this estimate, against the network's


def _repeating(patch: Patch, weave: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """The part of `seen` that repeats from thread to thread, in the places where `weave` shows."""
    step = 2 * patch.threads[0].cell

    def mean(values: np.ndarray) -> np.ndarray:
        small = cv2.resize(values, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
        return blurred(small, REPEAT * patch.period / step)

    shows = blurred(abs(weave), 0.6 * patch.period)
    power, weighted, total = mean(shows * shows) / 2 + 1e-12, seen * shows, np.zeros_like(weave)
    across, down = (wave / (abs(wave) + 1e-12) for wave in patch.waves)
    for harmonic in (across, down, across * down, across * down.conj(), across * across, down * down):
        for part in (harmonic.real, harmonic.imag):
            total += part * cv2.resize(mean(weighted * part) / power, weave.shape[::-1])
    return np.asarray(total * shows)


def _usual(power: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the blocks' power spectra; and the strength about each block, against that mean."""
    usual = power.mean(axis=(0, 1))
    return usual, among_neighbours(power.mean(axis=(2, 3), keepdims=True)) / (usual.mean() + 1e-20)


def _all_round(power: np.ndarray) -> np.ndarray:
    """A half spectrum without its peaks: the same in every direction."""
    side = len(power)
    rings = np.rint(side * np.hypot(np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side))).astype(int).ravel()
    sizes = np.bincount(rings)
    ordered = power.ravel()[np.lexsort((power.ravel(), rings))]
    levels = ordered[np.cumsum(sizes) - sizes + (sizes - 1) * PAINT_SHARE // 100]
    return np.asarray(levels[rings].reshape(power.shape))


def _uneven(weave: np.ndarray, paint: np.ndarray, period: float) -> np.ndarray:
    """Share out the sum of two estimates again, by a Wiener filter made from their spectra."""
    hop = scipy.fft.next_fast_len(round(HOP * period), real=True)
    of_weave, of_paint = (scipy.fft.rfft2(cut(one, hop)) for one in (weave, paint))
    wanted = np.multiply(*_usual(np.square(abs(of_weave))))
    usual, strength = _usual(power := np.square(abs(of_paint)))
    unwanted = np.maximum(among_neighbours(power), _all_round(usual) * strength)
    gain = wanted / (wanted + CAUTION * unwanted + 1e-20)
    return joined(scipy.fft.irfft2((of_weave + of_paint) * gain), weave.shape)


def _room(patch: Patch, weave: np.ndarray) -> np.ndarray:
    """The share of a weave that the picture can hold. What is smoother than that over a thread would get a print."""
    square = np.ones((round(SMOOTH * patch.period) | 1,) * 2, np.uint8)
    seen = cv2.morphologyEx(patch.grey, cv2.MORPH_GRADIENT, square)
    ratio = seen / (cv2.dilate(abs(weave), square) + 1e-20)
    return blurred(cv2.erode(np.square(np.minimum(ratio, 1)), square), 0.7)


def refined(patch: Patch, weave: np.ndarray) -> np.ndarray:
    """A better estimate of the patch's weave, from a first one."""
    scale = np.float32(abs(weave).mean() + 1e-20)
    weave, paint = weave / scale, (patch.grey - weave) / scale
    paint -= blurred(paint, patch.period)
    limit = BOLD * blurred(abs(paint), 3 * patch.period)
    paint = paint.clip(-limit, limit)
    repeating = _repeating(patch, weave, weave + paint)
    better = repeating + _uneven(weave - repeating, paint, patch.period)
    # Where the network finds next to nothing, as on a staple or under thick paint, that stands.
    shows = np.square(blurred(abs(weave), NEAR * patch.period))
    floor = FAINT * (limit / BOLD + blurred(abs(weave), 3 * patch.period))
    trust = TRUST * np.square(shows) / (np.square(shows) + np.square(np.square(floor)) + 1e-20)
    weave = scale * (weave + trust * (better - weave))
    return np.asarray(weave * _room(patch, weave))
