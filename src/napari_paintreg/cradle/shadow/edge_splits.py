"""Panels split beside their glued members. Keep such a split out of the fit, or it would go with the edge."""

import cv2
import numpy as np

WIDEST = 9  # columns
PLAIN, FOLLOWED = (
    2.8,
    1.4,
)  # times the usual depth of dark lines: where a split is found, and as far as it is followed
FAINTEST = 0.04  # of the grey range
ALONG = 16  # px over which lines are averaged: a split keeps its course, and craquelure does not
SHORTEST = 60  # px, and at least four stretches


def heal_splits(grey: np.ndarray, free: np.ndarray, stretch: float) -> tuple[np.ndarray, np.ndarray]:
    """A strip with its long, dark, narrow lines filled in, and where those were.

    An edge only rises or falls, and the gap in a slot is no longer than its crossing: neither is taken for one.
    """
    closed = cv2.morphologyEx(grey, cv2.MORPH_CLOSE, np.ones((1, WIDEST), np.uint8))
    depth = cv2.blur(closed - grey, (1, int(ALONG / stretch) | 1))
    if not free.any():
        return grey, free
    usual = max(float(np.percentile(depth[free][::3], 90)), FAINTEST / PLAIN)
    count, lines = cv2.connectedComponents(cv2.dilate((depth > FOLLOWED * usual).view(np.uint8), None))
    rows, columns = np.nonzero((depth > PLAIN * usual) & free)
    lengths = np.bincount(np.unique(lines[rows, columns] * len(grey) + rows) // len(grey), minlength=count)
    splits = (lengths >= max(4, SHORTEST / stretch))[lines]
    splits = cv2.dilate(splits.view(np.uint8), None) > 0
    return np.where(splits, closed, grey), splits
