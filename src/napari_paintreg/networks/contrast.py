"""What both shipped networks are given: detail, in units of the contrast around it."""

import cv2
import numpy as np

SHADE_PX = 25  # box that holds the shading: well over the widest crack
SURROUND_PX = 49  # box in which contrast is measured; both boxes are applied twice
CONTRAST_FLOOR = 0.006  # of the grey range: flatter paint than this is not amplified further
CONTRAST_REACH_PX = SHADE_PX + SURROUND_PX


def local_contrast(grey: np.ndarray) -> np.ndarray:
    """(H, W) float32 of about unit variance, from float32 grey levels of 0 to 1. Inverting negates it."""
    detail = grey - _smooth(grey, SHADE_PX)
    return np.arcsinh(detail / (_smooth(np.abs(detail), SURROUND_PX) + CONTRAST_FLOOR))


def _smooth(values: np.ndarray, box: int) -> np.ndarray:
    return cv2.blur(cv2.blur(values, (box, box)), (box, box))
