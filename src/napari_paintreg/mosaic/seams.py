"""Choose where one tile gives way to the next: near the middle of their overlap, where they agree best."""

from collections.abc import Sequence

import cv2
import numpy as np
from skimage.segmentation import watershed

from napari_paintreg.images.pixels import grown
from napari_paintreg.mosaic.thumbnails import Thumbnail

FREEDOM = 0.3  # a seam may go where the second tile's edge is at least this share as far as the first's
CLEAR_CELLS = 2.5  # and at least this far, so that the blend has room
BEYOND_CELLS = 3  # a tile keeps this much of the empty space beside it


def choose_sources(thumbnails: Sequence[Thumbnail], greys: Sequence[np.ndarray]) -> list[np.ndarray]:
    """On each thumbnail, true where that tile is to be shown. `greys` are the thumbnails as they will look."""
    shape = [max(one.window[axis].stop for one in thumbnails) for axis in (0, 1)]
    owner, rival = np.zeros((2, *shape), np.int32)
    deepest, next_deepest, shown, hidden = np.zeros((4, *shape), np.float32)
    for number, (one, grey) in enumerate(zip(thumbnails, greys, strict=True), 1):
        first, second = one.depth > deepest[one.window], one.depth > next_deepest[one.window]
        for best, runner_up, new in (
            (owner, rival, number),
            (deepest, next_deepest, one.depth),
            (shown, hidden, grey),
        ):
            np.copyto(runner_up[one.window], np.where(first, best[one.window], new), where=second)
            np.copyto(best[one.window], new, where=first)
    free = (next_deepest > FREEDOM * deepest) & (next_deepest > CLEAR_CELLS)
    mismatch = cv2.GaussianBlur(np.abs(shown - hidden) * free, (0, 0), 1.5)
    if free.any():
        # Floods that start from the places of most mismatch meet where there is least. Noise alone moves no seam.
        off_middle = 1 - next_deepest / np.maximum(deepest, 1)
        height = -(mismatch / (np.median(mismatch[free]) + 1e-9) + 4 * off_middle)
        shore = cv2.dilate(free.view(np.uint8), None) > 0
        flooded = watershed(height, owner * ~free, mask=shore)
        np.copyto(owner, rival, where=free & (flooded == rival))
    sources = []
    for number, one in enumerate(thumbnails, 1):
        outer, inner = grown(one.window, 1, owner.shape)
        own, empty = owner[outer] == number, owner[outer] == 0
        beside = cv2.dilate(own.view(np.uint8), None, iterations=BEYOND_CELLS) > 0
        sources.append((own | (beside & empty))[inner])
    return sources
