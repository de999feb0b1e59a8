"""Pictures of a craquelure: a transparent layer, the rose of its directions, and the map of its density."""

from dataclasses import replace

import cv2
import numpy as np

from napari_paintreg.craquelure.cracks import Cracks
from napari_paintreg.craquelure.pattern import PETALS, Pattern
from napari_paintreg.images.image import Image
from napari_paintreg.images.pixels import Computed

CRACK_COLOUR = (255, 31, 143)
CRACKS = " cracks"  # after the image's name
INK, PAPER, RULE = (40, 40, 40), 255, (200, 200, 200)


def crack_layer(cracks: Cracks) -> Image:
    """RGBA: coloured on the cracks, and transparent elsewhere."""

    def read(rows: slice, columns: slice) -> np.ndarray:
        mask = cracks.mask[rows, columns]
        return cv2.merge([*(np.full_like(mask, level) for level in CRACK_COLOUR), mask])

    pixels = Computed((*cracks.image.shape, 4), np.uint8, read)
    return replace(cracks.image.derived(pixels), name=cracks.image.name + CRACKS)


def rose_picture(pattern: Pattern, side: int = 300) -> np.ndarray:
    """RGB. A petal's area is the share of the length that runs its way; the circle is an even spread."""
    picture, middle = np.full((side, side, 3), PAPER, np.uint8), (side // 2, side // 2)
    scale = 0.42 * side / np.sqrt(max(pattern.rose.max(), 1 / PETALS))
    for petal, share in enumerate(np.tile(pattern.rose, 2)):
        radius, angle = round(scale * np.sqrt(share)), -180 * petal / PETALS
        cv2.ellipse(
            picture, middle, (radius, radius), angle, -75 / PETALS, 75 / PETALS, CRACK_COLOUR, -1, cv2.LINE_AA
        )
    cv2.circle(picture, middle, round(scale / np.sqrt(PETALS)), INK, 1, cv2.LINE_AA)
    for text, place in (("90", (side // 2 - 9, 13)), ("0", (side - 15, side // 2 + 5))):
        cv2.putText(picture, text, place, cv2.FONT_HERSHEY_SIMPLEX, 0.45, INK, 1, cv2.LINE_AA)
    return picture


def density_picture(pattern: Pattern, side: int = 300) -> np.ndarray:
    """RGB, with its scale below; grey beside the painting."""
    known = np.isfinite(pattern.density)
    top = float(np.max(pattern.density, initial=0, where=known)) or 1
    levels = cv2.convertScaleAbs(np.nan_to_num(pattern.density), alpha=255 / top)
    colours = np.where(known[..., None], _coloured(levels), np.array(RULE, np.uint8))
    factor = (side - 40) / max(levels.shape)
    size = [max(1, round(length * factor)) for length in levels.shape[::-1]]
    picture, left = np.full((side, side, 3), PAPER, np.uint8), (side - size[0]) // 2
    picture[4 : 4 + size[1], left : left + size[0]] = cv2.resize(
        colours, size, interpolation=cv2.INTER_NEAREST
    )
    picture[-32:-22, 20:-20] = _coloured(np.linspace(0, 255, side - 40).astype(np.uint8)[None])
    label = f"{top:.2g} {pattern.unit} per sq {pattern.unit}"
    width = cv2.getTextSize(label, cv2.FONT_HERSHEY_SIMPLEX, 0.42, 1)[0][0]
    for text, x in (("0", 17), (label, side - 20 - width)):
        cv2.putText(picture, text, (x, side - 7), cv2.FONT_HERSHEY_SIMPLEX, 0.42, INK, 1, cv2.LINE_AA)
    return picture


def pattern_picture(pattern: Pattern, side: int = 300) -> np.ndarray:
    """The rose, and the density map beside it."""
    return np.hstack([rose_picture(pattern, side), density_picture(pattern, side)])


def _coloured(levels: np.ndarray) -> np.ndarray:
    return cv2.applyColorMap(levels, cv2.COLORMAP_VIRIDIS)[..., ::-1]
