"""Real photographs as a ground for drawn cracks: faces, hair, cloth and contours that no simulation gives.

They come with scikit-image, and are in the public domain or under CC0.
"""

import cv2
import numpy as np
from skimage import data

from training.scenes import SHAPE, between

NAMES = (
    "astronaut",
    "camera",
    "chelsea",
    "coffee",
    "coins",
    "grass",
    "moon",
    "rocket",
    "astronaut",
    "camera",
)


def photograph(seed):
    """(SIDE, SIDE) uint8: one channel of a photograph, turned, and at another size and tone."""
    rng = np.random.default_rng([8, seed])
    picture = np.atleast_3d(getattr(data, NAMES[seed % len(NAMES)])())
    picture = picture[..., rng.integers(picture.shape[2])]
    middle = rng.uniform(0.3, 0.7, 2) * picture.shape[::-1]
    matrix = cv2.getRotationMatrix2D(middle, rng.uniform(0, 360), between(rng, 0.8, 2.5))
    matrix[:, 2] += SHAPE[0] / 2 - middle
    turned = cv2.warpAffine(picture, matrix, SHAPE, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    return (255 * (turned / 255) ** between(rng, 0.5, 1.6)).astype(np.uint8)
