"""The network's answers as bytes: its log odds, which keep the faintest lines apart where a probability is zero."""

import cv2
import numpy as np

LEAST, STEPS = -16, 10  # the log odds of byte 0, and bytes to a unit of them
EVEN = -LEAST * STEPS  # the byte of a probability of a half
LOG_ODDS = np.arange(256, dtype=np.float32) / STEPS + LEAST
PROBABILITY = 1 / (1 + np.exp(-LOG_ODDS))


def as_bytes(log_odds: np.ndarray) -> np.ndarray:
    return cv2.addWeighted(log_odds, STEPS, log_odds, 0, EVEN, dtype=cv2.CV_8U)
