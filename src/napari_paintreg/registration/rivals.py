"""Make sure that a group of matches can lie nowhere else: ornaments and watermarks match in more than one way."""

import cv2
import numpy as np

from napari_paintreg.geometry.transform import Transform, scaling
from napari_paintreg.registration.blocks import SHARP, Pair, peaks_of
from napari_paintreg.registration.refine import Level
from napari_paintreg.registration.structure import as_pairs, structure

PATCH, WINDOW = 44, 160  # px of a wide search: a patch is sought up to 58 px away
RIVAL = 0.55  # of a wide search's peak: another this high is a repeat
MOST_RIVALS = 10
SURER = 1.12  # times the clarity of every other repeat
PLAIN = 1.6  # clarity of a pooled peak that is no chance


def wide_surfaces(pair: Pair, transform: Transform, centres: np.ndarray, step: float) -> np.ndarray:
    """The correlation of a patch around each of (N, 2) points over a wide window, in pixels of `step` reference px."""
    here, there, usable = pair.blocks(transform, centres, WINDOW, step)
    middle, reach = slice((WINDOW - PATCH) // 2, (WINDOW + PATCH) // 2), WINDOW - PATCH + 1
    surfaces = []
    for patch, window, shown in zip(here[:, middle, middle], there, usable, strict=True):
        template, scene = np.zeros((WINDOW, WINDOW), np.complex64), structure(window, pair.moving.grey_range)
        own = structure(np.ascontiguousarray(patch), pair.reference.grey_range)
        template[:PATCH, :PATCH] = (own - own.mean()) * shown[middle, middle]
        scene -= scene.mean()
        cross = cv2.mulSpectrums(cv2.dft(as_pairs(scene)), cv2.dft(as_pairs(template)), 0, conjB=True)
        surface = np.ascontiguousarray(cv2.idft(cross)[:reach, :reach, 0])
        surfaces.append(cv2.GaussianBlur(surface, (0, 0), 0.7) - cv2.blur(surface, (11, 11)))
    return np.array(surfaces)


def best_repeat(
    pair: Pair, transform: Transform, centres: np.ndarray, level: Level, step: float
) -> np.ndarray | None:
    """The shift, in reference px, to the repeat on which the blocks' fine detail agrees best; None if none does.

    It is zero where nothing repeats. `step` is that of the wide search.
    """
    surface = wide_surfaces(pair, transform, centres[:: max(1, len(centres) // 4)], step).sum(axis=0)
    middle = len(surface) // 2
    own = np.s_[middle - 4 : middle + 5, middle - 4 : middle + 5]
    summits = (surface >= cv2.dilate(surface, np.ones((7, 7)))) & (surface > RIVAL * surface[own].max())
    summits[own] = False
    places = np.argwhere(summits)[np.argsort(-surface[summits])[:MOST_RIVALS], ::-1]
    if not len(places):
        return np.zeros(2)
    shifts, clarities = np.r_[[[0, 0]], places - middle] * step, []
    for shift in shifts:
        through = Transform(transform.matrix @ scaling(1, shift), transform.field)
        found = pair.match(through, centres, level.size, level.step, SHARP)
        near = np.linalg.norm(through.to_reference(found.moving) - centres, axis=1) < 2 * step + level.step
        clarities.append(np.where(near, found.clarity, 1).mean())
    best, second = np.argsort(clarities)[::-1][:2]
    return shifts[best] if clarities[best] > SURER * clarities[second] else None


def also_fits(pair: Pair, other: Transform, own: Transform, centres: np.ndarray, level: Level) -> bool:
    """Whether the blocks, taken together, agree under another transform as well as under their own."""
    apart = (other.to_reference(own.to_moving(centres)) - centres).mean(axis=0) / level.step
    if np.linalg.norm(apart) < 8:  # the two peaks could not be told apart
        return False
    surface = pair.correlate(other, centres, level.size, level.step).sum(axis=0)
    cv2.circle(surface, np.rint(apart + len(surface) // 2).astype(int).tolist(), 4, 0, cv2.FILLED)
    x, y, clarity = peaks_of(surface[None])[0]
    return bool(np.hypot(x, y) < 2 and clarity > PLAIN)
