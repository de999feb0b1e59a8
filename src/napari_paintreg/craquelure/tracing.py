"""Turn centre lines into polylines, each from a junction or an end to the next."""

import cv2
import numpy as np

from napari_paintreg.images.pixels import Pixels, Window, tiles
from napari_paintreg.progress import Progress, in_parallel, silent

PIECE = 1024  # px a side that are traced at once
TOLERANCE = 0.9  # px from the pixels of a line: just enough to leave out their stairs
_RING = ((0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0))


def forks(lines: np.ndarray) -> np.ndarray:
    """uint8: 1 on and beside the pixels around which the boolean centre lines are met three times or more."""
    rows, columns = np.nonzero(lines)
    padded = np.pad(lines, 1)
    ring = np.array([padded[rows + down, columns + right] for down, right in _RING])
    # Where four lines cross in a square of pixels, none of those sees three separate arms.
    forked = ((ring & ~np.roll(ring, 1, axis=0)).sum(axis=0) >= 3) | (ring[3:6].all(axis=0))
    marked = np.zeros(lines.shape, np.uint8)
    marked[rows[forked], columns[forked]] = 1
    return cv2.dilate(marked, None)


def trace(lines: Pixels, progress: Progress = silent) -> list[np.ndarray]:
    """Polylines (N, 2) in (x, y), from a picture of centre lines."""

    def within(window: Window) -> list[np.ndarray]:
        rows, columns = window  # with one more of each, so that lines meet across pieces
        block = lines[rows.start : rows.stop + 1, columns.start : columns.stop + 1] > 0
        return [line + (columns.start, rows.start) for line in _polylines(block)]

    return [
        line
        for found in in_parallel(within, tiles(lines.shape, PIECE), progress, "Tracing")
        for line in found
    ]


def _polylines(lines: np.ndarray) -> list[np.ndarray]:
    junctions = forks(lines)
    _, numbers, _, middles = cv2.connectedComponentsWithStats(junctions)
    beside = cv2.dilate(numbers.astype(np.float32), None).astype(int)
    contours, nesting = cv2.findContours(
        (lines & (junctions == 0)).view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE
    )
    found = []
    for contour, (_, _, hole, outer) in zip(contours, nesting[0] if contours else (), strict=True):
        if outer >= 0:
            continue
        path = contour[:, 0]
        if hole >= 0:  # a closed loop
            path = np.vstack([path, path[:1]])
        elif len(path) > 2:  # the outline of a thin line runs out to its end and back
            turns = np.flatnonzero((np.roll(path, 1, axis=0) == np.roll(path, -1, axis=0)).all(axis=1))
            path = np.roll(path, -turns[0] if len(turns) else 0, axis=0)[: len(path) // 2 + 1]
        first, last = (beside[y, x] for x, y in path[[0, -1]])
        ends = [
            middles[[number]] if number else np.zeros((0, 2)) for number in (first, last * (len(path) > 1))
        ]
        points = np.concatenate([ends[0], path, ends[1]], dtype=np.float32)
        if len(points) > 1:
            halves = [points[: len(points) // 2 + 1], points[len(points) // 2 :]] if hole >= 0 else [points]
            found += [cv2.approxPolyDP(half, TOLERANCE, False)[:, 0] for half in halves]
    return found
