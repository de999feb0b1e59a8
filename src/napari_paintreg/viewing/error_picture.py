"""An alignment's local error, seams and doubtful regions, drawn over the reference."""

import cv2
import numpy as np

from napari_paintreg.geometry.transform import project, scaling
from napari_paintreg.images.channels import stretched
from napari_paintreg.images.image import Image
from napari_paintreg.registration.error_map import DOUBT_COLOUR, ERROR_COLOURS, SEAM_COLOUR, UNMEASURED_COLOUR
from napari_paintreg.registration.result import Alignment

SIDE = 800  # px
COVER = 0.55  # of the colours over the picture
KEY_HEIGHT, KEY_WIDTH = 26, 560  # px


def _rgb(colour: str) -> list[int]:
    return list(bytes.fromhex(colour[1:]))


def error_picture(reference: Image, alignment: Alignment) -> np.ndarray:
    """(rows, columns, 3) uint8, with a key below it."""
    pixel, found = max(reference.shape) / SIDE, alignment.error_map
    size = np.maximum(np.rint(np.array(reference.shape[::-1]) / pixel), 1).astype(int)
    grey = stretched(cv2.resize(reference.grey.overview(2 * SIDE), size))
    stops, level = np.array([*map(_rgb, ERROR_COLOURS)]), np.nan_to_num(found.errors) / alignment.error_scale
    colours = np.dstack([np.interp(level, (0, 0.5, 1), channel) for channel in stops.T])
    colours[np.isnan(found.errors)] = _rgb(UNMEASURED_COLOUR)
    to_picture = np.linalg.inv(scaling(pixel))
    matrix = to_picture @ scaling(found.cell, found.centres[0, 0] - (found.cell - 1) / 2)
    laid, covered = (
        cv2.warpAffine(cells.astype(np.uint8), matrix[:2], size, flags=cv2.INTER_NEAREST)
        for cells in (colours, alignment.overlaps(found.centres).reshape(level.shape))
    )
    picture = cv2.copyTo(cv2.addWeighted(laid, COVER, grey, 1 - COVER, 0), covered, grey)
    for lines, colour in (
        ([segment for seam in alignment.seams for segment in seam.segments], SEAM_COLOUR),
        ([line for doubt in alignment.doubts for line in doubt.outlines], DOUBT_COLOUR),
    ):
        drawn = [np.rint(project(to_picture, line)).astype(np.int32) for line in lines]
        cv2.polylines(picture, drawn, True, _rgb(colour), 1, cv2.LINE_AA)
    picture = np.pad(picture, ((0, KEY_HEIGHT), (0, max(0, KEY_WIDTH - size[0])), (0, 0)))
    entries = {"exact": ERROR_COLOURS[0], f"{alignment.error_scale:.2g} px or more": ERROR_COLOURS[-1]}
    left, bottom = 6, len(picture) - 8
    for text, colour in (
        entries | {"not measured": UNMEASURED_COLOUR, "seam": SEAM_COLOUR, "doubtful": DOUBT_COLOUR}
    ).items():
        cv2.rectangle(picture, (left, bottom - 11), (left + 11, bottom), _rgb(colour), cv2.FILLED)
        cv2.putText(picture, text, (left + 16, bottom), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255, 255, 255))
        left += 30 + cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.5, 1)[0][0]
    return picture
