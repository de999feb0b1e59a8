"""A feature that survives the change of modality: the direction of edges, without polarity or contrast."""

import cv2
import numpy as np

CONTRAST_WINDOW = 9  # px over which contrast is evened out
FLAT_GRADIENT = 0.001  # of the grey range per px: fainter than this is rounding, not paint


def structure(grey: np.ndarray, grey_range: float) -> np.ndarray:
    """`g**2 / (|g|**2 + local mean of |g|**2 + eps)` for the gradient `g`, as complex64."""
    gradient = cv2.merge(
        [cv2.Sobel(grey, cv2.CV_32F, *axis, scale=1 / (8 * grey_range)) for axis in ((1, 0), (0, 1))]
    )
    squared = as_complex(gradient)
    squared *= squared
    energy = np.abs(squared)
    energy += cv2.blur(energy, (CONTRAST_WINDOW, CONTRAST_WINDOW))
    energy += FLAT_GRADIENT**2
    squared *= np.reciprocal(energy, out=energy)
    return squared


def as_complex(pairs: np.ndarray) -> np.ndarray:
    """OpenCV's two channels as NumPy's complex numbers, without a copy."""
    return pairs.view(np.complex64)[..., 0]


def as_pairs(numbers: np.ndarray) -> np.ndarray:
    """The reverse of `as_complex`."""
    return numbers[..., None].view(np.float32)
