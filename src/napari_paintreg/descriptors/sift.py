"""SIFT (Lowe 2004, doi:10.1023/B:VISI.0000029664.99615.94), upright as in the paper, or oriented."""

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
        sift, levels = (
            cv2.SIFT_create(most, contrastThreshold=FAINTEST),
            cv2.convertScaleAbs(picture.clip(0), alpha=255),
        )
        if self.invariant:
            points, vectors = sift.detectAndCompute(levels, None)
        else:
            upright = list({point.pt: point for point in sift.detect(levels)}.values())
            for point in upright:
                point.angle = 0
            points, vectors = sift.compute(levels, upright)
        if not len(points):
            return Features(np.zeros((0, 2)), np.zeros((0, 128), np.float32))
        return Features(np.array([point.pt for point in points]), unit(vectors))
