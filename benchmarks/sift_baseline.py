"""The usual recipe, as a whole command: SIFT, ratio test, MAGSAC, one homography, an uncompressed TIFF.

python benchmarks/sift_baseline.py REFERENCE MOVING OUT.tif
"""

import sys

import cv2
import numpy as np

LONGEST = 2500  # px at which features are detected


def features(path: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    image = cv2.imread(path, cv2.IMREAD_ANYCOLOR)
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if image.ndim == 3 else image
    ratio = max(1.0, max(grey.shape) / LONGEST)
    grey = cv2.resize(grey, None, fx=1 / ratio, fy=1 / ratio, interpolation=cv2.INTER_AREA)
    found, descriptors = cv2.SIFT_create(12_000).detectAndCompute(cv2.createCLAHE(2).apply(grey), None)
    return image, (np.array([point.pt for point in found]) + 0.5) * ratio - 0.5, descriptors


def main(reference_path: str, moving_path: str, out: str) -> int:
    reference, here, known = features(reference_path)
    moving, there, sought = features(moving_path)
    candidates = cv2.BFMatcher().knnMatch(sought, known, 2)
    pairs = np.array([(a.queryIdx, a.trainIdx) for a, b in candidates if a.distance < 0.85 * b.distance])
    if len(pairs) < 15:
        return 3
    matrix, agree = cv2.findHomography(
        there[pairs[:, 0]], here[pairs[:, 1]], cv2.USAC_MAGSAC, 4, maxIters=50_000
    )
    if matrix is None or agree.sum() < 15:
        return 3
    warped = cv2.warpPerspective(moving, matrix, reference.shape[1::-1], flags=cv2.INTER_CUBIC)
    cv2.imwrite(out, warped, [cv2.IMWRITE_TIFF_COMPRESSION, 1])
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
