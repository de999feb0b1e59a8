"""Hot and dead pixels, which would pass for the sharpest detail in a picture."""

import cv2
import numpy as np

from napari_paintreg.images.pixels import Computed, Pixels, grown

SAMPLE = 512  # px of the windows in which hot pixels are sought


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
