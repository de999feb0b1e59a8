"""What is in a file but is not the picture: padding and film margins around it, and hot pixels within it."""

import cv2
import numpy as np

from napari_paintreg.images.pixels import Computed, Pixels, grown

EXTREME = 0.04  # of the grey range from black or white: padding, and unexposed or burnt film
FLAT = 0.012  # of the grey range: padding varies no more from pixel to pixel
ALONG = 0.9  # of one of the file's edges is taken up by a margin
LEAST_PICTURE = 0.1  # of the file's area; what is smaller is rather a sparse map
SAMPLE = 512  # px of the windows in which hot pixels are sought


def picture_outline(overview: np.ndarray) -> np.ndarray | None:
    """The convex (N, 2) outline of what is not padding or margin, or None if that is the whole.

    Convex, so that a black background is only left out where no paint lies beyond it.
    """
    grey = overview.astype(np.float32)
    low, high = np.percentile(grey[::2, ::2], [0.5, 99.5])
    if min(grey.shape) < 16 or high <= low:
        return None
    flat = np.abs(grey - cv2.medianBlur(grey, 3)) <= FLAT * (high - low)
    margins = np.zeros(grey.shape, bool)
    for extreme in (grey <= low + EXTREME * (high - low), grey >= high - EXTREME * (high - low)):
        if max(edge.mean() for edge in _edges(extreme & flat)) <= ALONG:
            continue
        _, parts = cv2.connectedComponents((extreme & flat).view(np.uint8), connectivity=4)
        outer = np.concatenate([edge[edge > 0] for edge in _edges(parts) if np.mean(edge > 0) > ALONG])
        margins |= np.isin(parts, np.unique(outer))
    picture = cv2.morphologyEx((~margins).view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    if not margins.any() or picture.mean() < LEAST_PICTURE:
        return None
    return np.asarray(cv2.convexHull(cv2.findNonZero(picture)), float).reshape(-1, 2)


def _edges(picture: np.ndarray) -> list[np.ndarray]:
    return [picture[0], picture[-1], picture[:, 0], picture[:, -1]]


def without_hot_pixels(grey: Pixels) -> Pixels:
    """The same pixels if none is hot; else, lazily, with the median of its neighbours in place of each.

    A hot or dead pixel differs from its neighbours by more than the whole picture's range.
    """
    height, width = grey.shape[:2]
    places = {
        (max(0, int(height * y) - SAMPLE // 2), max(0, int(width * x) - SAMPLE // 2))
        for y, x in ((0.3, 0.3), (0.5, 0.7), (0.7, 0.4))
    }
    samples = [
        np.ascontiguousarray(grey[top : top + SAMPLE, left : left + SAMPLE]) for top, left in sorted(places)
    ]
    medians = [cv2.medianBlur(sample, 3) for sample in samples]
    limit = max(float(median.max()) for median in medians) - min(float(median.min()) for median in medians)
    hot = sum(np.count_nonzero(cv2.absdiff(*pair) > limit) for pair in zip(samples, medians, strict=True))
    if not limit or not 1e-4 < hot / sum(sample.size for sample in samples) < 0.02:
        return grey

    def read(rows: slice, columns: slice) -> np.ndarray:
        outer, inner = grown((rows, columns), 1, grey.shape)
        block = np.ascontiguousarray(grey[outer])
        median = cv2.medianBlur(block, 3)
        return np.asarray(np.where(cv2.absdiff(block, median) > limit / 2, median, block)[inner])

    return Computed(grey.shape, grey.dtype, read)
