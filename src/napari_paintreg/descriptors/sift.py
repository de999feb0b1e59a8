"""SIFT (Lowe 2004, doi:10.1023/B:VISI.0000029664.99615.94), upright as in the paper, or oriented."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from napari_paintreg.descriptors.interface import Features, unit

WINDOW = (
    7.5  # keypoint sizes that OpenCV's 4 x 4 cells span, with the half cell around them that they draw on
)
ORIENTATIONS = 36
FAINTEST = 0.01  # OpenCV's contrast threshold; its default of 0.04 finds little in an infrared image


class Sift:
    span = side = 48

    def __init__(self, *, oriented: bool) -> None:
        self.invariant = oriented

    def describe(self, patches: np.ndarray) -> np.ndarray:
        if self.invariant:
            patches = np.array([self._turned(patch) for patch in patches])
        # OpenCV takes 8 bits: give each patch all of them. The patches are stacked into one tall picture.
        low, high = (end(patches, axis=(1, 2), keepdims=True) for end in (np.min, np.max))
        stack = cv2.convertScaleAbs(((patches - low) / (high - low + 1e-6)).reshape(-1, self.side), alpha=255)
        middle = (self.side - 1) / 2
        points = [
            cv2.KeyPoint(middle, middle + index * self.side, self.side / WINDOW, 0)
            for index in range(len(patches))
        ]
        return unit(cv2.SIFT_create(nOctaveLayers=1).compute(stack, points)[1])

    def _turned(self, patch: np.ndarray) -> np.ndarray:
        """With its commonest gradient pointing right."""
        smooth = cv2.GaussianBlur(patch, (0, 0), 1.6)
        strength, angle = cv2.cartToPolar(
            *(cv2.Sobel(smooth, cv2.CV_32F, *axis) for axis in ((1, 0), (0, 1)))
        )
        bell = cv2.getGaussianKernel(self.side, self.side / 6)
        bins = np.rint(angle * (ORIENTATIONS / 2 / np.pi)).astype(int) % ORIENTATIONS
        counts = np.bincount(bins.ravel(), (strength * bell * bell.T).ravel(), ORIENTATIONS)
        degrees = (2 * counts + np.roll(counts, 1) + np.roll(counts, -1)).argmax() * 360 / ORIENTATIONS
        matrix = cv2.getRotationMatrix2D(((self.side - 1) / 2,) * 2, degrees, 1)
        return cv2.warpAffine(patch, matrix, patch.shape, borderMode=cv2.BORDER_REFLECT)

    def detect(self, picture: np.ndarray, most: int) -> Features:
        levels = cv2.convertScaleAbs(picture.clip(0), alpha=255)
        choose = None if self.invariant else _upright
        places, vectors = sift_features(levels, choose, nfeatures=most, contrastThreshold=FAINTEST)
        return Features(places[:, :2], unit(vectors))


def sift_features(
    levels: np.ndarray,
    choose: Callable[[Sequence[cv2.KeyPoint]], list[cv2.KeyPoint]] | None,
    mask: np.ndarray | None = None,
    **settings: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The keypoints of a uint8 picture as rows of x, y and angle in radians, and their (N, 128) vectors.

    `choose` picks those to describe. `settings` are OpenCV's.
    """
    sift = cv2.SIFT_create(**settings)
    if choose is None:
        points, vectors = sift.detectAndCompute(levels, mask)
    else:
        points = choose(sift.detect(levels, mask))
        points, vectors = sift.compute(levels, points) if points else ((), None)
    if not len(points):
        return np.zeros((0, 3)), np.zeros((0, 128), np.float32)
    return np.array([(*point.pt, np.radians(point.angle)) for point in points]), vectors


def _upright(found: Sequence[cv2.KeyPoint]) -> list[cv2.KeyPoint]:
    points = list({point.pt: point for point in found}.values())
    for point in points:
        point.angle = 0
    return points
