"""Tell members from the gaps between them, which an inverted X-ray shows bright: members add grain along themselves."""

import cv2
import numpy as np

from napari_paintreg.cradle.marks import Mark
from napari_paintreg.cradle.mask import cradle_mask
from napari_paintreg.cradle.members import Cradle

ALONG_PX = 31  # of the overview: averages the paint away, and leaves the fibre
CELL = 4  # px of the overview in which the detail's direction is kept
CLEAR_CELLS = 5  # a side, that must all lie on a member or all beside: an edge runs its way too
FEWEST_CELLS = 100


def added_grain(picture: np.ndarray, pixel: int, cradle: Cradle, shape: tuple[int, int]) -> list[float]:
    """For each direction that shows: how much more the detail runs that way on its members than on the bare panel.

    These are log ratios. `picture` is the X-ray, of `shape`, reduced `pixel` times.
    """
    if cradle.is_empty:
        return []
    marks, smooth = cradle_mask(cradle, shape, pixel * CELL)[:, :], cv2.GaussianBlur(picture, (0, 0), 1)

    def energy(across: int, down: int) -> np.ndarray:
        slope = cv2.blur(cv2.Sobel(smooth, -1, across, down), (ALONG_PX**down, ALONG_PX**across))
        rows, columns = np.multiply(marks.shape, CELL)
        cells = cv2.resize(slope[:rows, :columns] ** 2, marks.shape[::-1], interpolation=cv2.INTER_AREA)
        return cv2.blur(cells, (3, 3)) + 1e-8

    uprightness = np.log(energy(1, 0) / energy(0, 1))
    bare, vertical, horizontal = (
        uprightness[cv2.erode((marks == mark).view(np.uint8), np.ones((CLEAR_CELLS,) * 2)) > 0]
        for mark in (Mark.NONE, Mark.VERTICAL, Mark.HORIZONTAL)
    )
    return [
        sign * float(np.median(own) - np.median(bare))
        for own, sign in ((vertical, 1), (horizontal, -1))
        if min(len(own), len(bare)) >= FEWEST_CELLS
    ]
