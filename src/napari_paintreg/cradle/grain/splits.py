"""Splits and joins run along a member's fibres, yet are no grain: find them, so that they stay.

Arrays run along the member down their rows, each of which is the mean of ROWS px.
"""

import cv2
import numpy as np

ROWS = 4  # px: grain changes far more slowly
NEIGHBOURS = (91, 25)  # columns, rows
NARROW = 4.0  # px: the scale of a split
# Standard deviations of the grain beyond which a dark or a bright line is a split or a join, and stays.
# Late wood is itself bright.
SPLIT = (-3.7, 5.0)


def finer_than(depth: np.ndarray, usable: np.ndarray, sigma: float) -> np.ndarray:
    """What is finer than `sigma` across the member, from usable pixels alone."""
    weights = usable.astype(np.float32)
    total, weight = (
        cv2.GaussianBlur(values, (0, 0), sigma, sigmaY=0.01) for values in (depth * weights, weights)
    )
    return (depth - total / (weight + 1e-6)) * weights


def find_splits(depth: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """Narrow lines far stronger than the grain, followed for as long as they stay half as strong."""
    if not usable.any():
        return usable
    lines = cv2.blur(finer_than(depth, usable, NARROW), (1, 9))
    # Against its neighbours: a strong ring has others beside it, and a split stands alone.
    weights = usable.astype(np.float32)
    sizes = np.abs(lines)
    for _ in range(2):
        usual = cv2.blur(sizes * weights, NEIGHBOURS) / (cv2.blur(weights, NEIGHBOURS) + 1e-6)
        sizes = np.minimum(sizes, 2.5 * usual)
    lines /= 1.35 * np.maximum(usual, np.median(np.abs(lines[usable][::5]))) + 1e-12
    found = np.zeros(lines.shape, bool)
    for limit in SPLIT:
        count, labels = cv2.connectedComponents((lines / limit > 0.55).astype(np.uint8))
        plain = np.zeros(count, bool)
        plain[labels[cv2.blur(lines, (1, 9)) / limit > 1]] = True
        found |= plain[labels] & (labels > 0)
    return cv2.dilate(found.astype(np.uint8), np.ones((5, 5), np.uint8)) > 0
