"""The panel alone, upright and at a size that suits the search, whatever the size and rotation of the X-ray."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from scipy import fft, ndimage

from napari_paintreg.cradle.film import Film
from napari_paintreg.cradle.turn import Turn
from napari_paintreg.images.pixels import Pixels, load

LONGEST, SHORTEST = 2800, 1000  # px: a panel whose longer side is outside these is reduced, or enlarged
MOST_ENLARGED = 3
BLIND = 0.025  # of the grey range from black or white, where a film that is crushed or burnt shows no edge
SPECTRUM_SIDE = 512  # px
ANGLES = 720  # in half a turn


@dataclass(frozen=True, eq=False)
class Overview:
    """`pixel` is the size of its pixels in the X-ray's, and `corner` its (x, y) on the upright X-ray."""

    picture: np.ndarray
    usable: np.ndarray
    turn: Turn
    pixel: float
    corner: np.ndarray

    def to_xray(self, points: np.ndarray) -> np.ndarray:
        """(N, 2) x, y."""
        return np.column_stack(self.turn.back(*((points + 0.5) * self.pixel - 0.5 + self.corner).T))

    @property
    def blind(self) -> np.ndarray:
        return (self.picture < BLIND) | (self.picture > 1 - BLIND)


def overview_of(
    film: Film, degrees: float, level: Callable[[int], Pixels] | None = None, longest: int = LONGEST
) -> Overview:
    """Of the X-ray, or of another picture on its grid, whose `level` k is reduced 2**k times."""
    turn, level = Turn(film.shape, degrees), level or film.image.grey.level
    contours = cv2.findContours(film.panel.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    rim = np.column_stack(turn.upright(*((np.concatenate(contours)[:, 0] + 0.5) * film.pixel - 0.5).T))
    corner = np.maximum(rim.min(axis=0) - film.pixel, 0).astype(int)
    extent = np.minimum(rim.max(axis=0) + 2 * film.pixel, turn.upright_shape[::-1]).astype(int) - corner
    index = max(0, math.ceil(math.log2(extent.max() / longest)))
    pixel = (
        2**index if index else 1 / min(math.ceil(min(SHORTEST, longest / 2) / extent.max()), MOST_ENLARGED)
    )
    size = (extent / pixel).astype(int).tolist()
    axes = np.column_stack(turn.back(*((np.array([[0, 0], [1, 0], [0, 1]]) + 0.5) * pixel - 0.5 + corner).T))

    def drawn(source: np.ndarray, step: int, flags: int, border: int) -> np.ndarray:
        origin, right, down = (axes + 0.5) / step - 0.5
        matrix = np.column_stack([right - origin, down - origin, origin])
        return cv2.warpAffine(source, matrix, size, flags=flags | cv2.WARP_INVERSE_MAP, borderMode=border)

    exact = not degrees and pixel >= 1
    interpolation = cv2.INTER_NEAREST if exact else cv2.INTER_CUBIC
    picture = drawn(film.unit(load(level(index))), 2**index, interpolation, cv2.BORDER_REPLICATE)
    border = cv2.BORDER_CONSTANT if degrees else cv2.BORDER_REPLICATE
    usable = drawn(film.panel.view(np.uint8), film.pixel, cv2.INTER_NEAREST, border) > 0
    return Overview(picture, usable, turn, pixel, corner)


def likely_turn(film: Film) -> float:
    """The degrees, from -45 to 45, by which the panel's long straight edges lean.

    Each such edge is a thin ray in the spectrum, and a cradle has two at right angles.
    """
    factor = min(1, SPECTRUM_SIDE / max(film.overview.shape))
    size = [max(1, round(side * factor)) for side in film.overview.shape[::-1]]
    picture, panel = (
        cv2.resize(values, size, interpolation=cv2.INTER_AREA)
        for values in (film.overview, film.panel.astype(np.float32))
    )
    fading = cv2.erode(panel, None, iterations=8, borderValue=0)
    slopes = [cv2.Sobel(picture, -1, *order) for order in ((1, 0), (0, 1))]
    steepness = cv2.magnitude(*slopes)
    weights = cv2.blur(fading, (13, 13)) / (steepness + cv2.blur(steepness, (15, 15)) + 1e-3)
    power = sum(np.abs(fft.fft2(slope * weights, (2 * SPECTRUM_SIDE,) * 2)) ** 2 for slope in slopes)
    angles = np.arange(ANGLES)[:, None] * np.pi / ANGLES
    radii = np.arange(0.06, 0.5, 0.002) * SPECTRUM_SIDE
    places = ((radii * wave(angles)).astype(np.float32) for wave in (np.cos, np.sin))
    rays = np.log(cv2.remap(power, *places, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP) + 1e-9).mean(axis=1)
    rays -= ndimage.median_filter(rays, ANGLES // 12, mode="wrap")
    both = ndimage.gaussian_filter1d(rays.reshape(2, -1).sum(axis=0), 1.5, mode="wrap")
    return (float(both.argmax()) * 180 / ANGLES + 45) % 90 - 45
