"""Place a tile that has no features: correlate its faint texture with the rim of every gap in the mosaic."""

import threading
from collections.abc import Sequence
from contextlib import nullcontext

import cv2
import numpy as np

from napari_paintreg.geometry.transform import outline, project, scaling
from napari_paintreg.geometry.warp import turned_whole
from napari_paintreg.mosaic.adjustment import Poses
from napari_paintreg.progress import Progress
from napari_paintreg.registration.subject import Subject

SIDE = 320  # px of a tile
SHARED_PIXELS = 6e6  # of the scene, up to which several tiles are sought at once: each takes 24 bytes a pixel
MOST_PIXELS = 36e6  # of the scene; a larger mosaic is searched more coarsely
LOUD = 2.5  # times a tile's usual contrast: such marks were the features' chance, and may repeat
RUN = 31  # px: upright and level lines as long as this, a cradle's above all, fit in many places and are left out
OVERLAP = 0.04, 0.7  # of the tile must lie on the mosaic
CERTAIN = 7.0  # standard deviations; chance gives up to about 5.5
STANDS_OUT = 1.3  # times the best peak elsewhere
TURNS = (
    [(degrees, False) for degrees in (0, -0.7, 0.7, -1.4, 1.4)],
    [(degrees, mirrored) for degrees in (0, 90, 180, 270) for mirrored in (False, True)][1:],
)


def _texture(tile: Subject, pixel: float) -> np.ndarray:
    grey, usable = tile.thumbnail(pixel)
    detail = cv2.GaussianBlur(grey, (0, 0), 0.8) - cv2.GaussianBlur(grey, (0, 0), 4)
    level = cv2.GaussianBlur(np.abs(detail), (0, 0), 3)
    usual = float(np.median(level)) + 1e-5 * tile.grey_range
    texture = usable * detail / (level + usual) / (1 + (level / (LOUD * usual)) ** 2)
    for run in ((1, RUN), (RUN, 1)):
        texture -= usable * cv2.blur(texture, run) / (cv2.blur(usable, run) + 1e-3)
    return texture


class GapSearch:
    """`poses` are those of the placed tiles, at about their own scale."""

    def __init__(self, tiles: Sequence[Subject], poses: Poses) -> None:
        side = float(np.median([tiles[number].side for number in poses]))
        rims = {number: project(pose, outline(tiles[number].shape)) for number, pose in poses.items()}
        corners = np.concatenate(list(rims.values()))
        area = float((np.ptp(corners, axis=0) + 3 * side).prod())
        self._pixel = pixel = max(1.0, side / SIDE, (area / MOST_PIXELS) ** 0.5)
        self._turn = threading.Lock() if area / pixel**2 > SHARED_PIXELS else nullcontext()
        self._to_mosaic = scaling(pixel, corners.min(axis=0) - 1.5 * side)
        back = np.linalg.inv(self._to_mosaic)
        size = [cv2.getOptimalDFTSize(int((length + 3 * side) / pixel)) for length in np.ptp(corners, axis=0)]
        scene, self._covered = np.zeros(size[::-1], np.float32), np.zeros(size[::-1], np.uint8)
        for number, pose in poses.items():
            rim = np.rint(project(back, rims[number])).astype(np.int32)
            left, top, width, height = cv2.boundingRect(rim)
            matrix = scaling(1, (-left, -top)) @ back @ pose @ scaling(pixel)
            target = scene[top : top + height, left : left + width]
            laid = cv2.warpPerspective(_texture(tiles[number], pixel), matrix, (width, height))
            np.copyto(target, laid, where=target == 0)
            cv2.fillConvexPoly(self._covered, rim, 1)
        self._spectrum = cv2.dft(scene)

    def find(self, tile: Subject, progress: Progress) -> np.ndarray | None:
        """The tile's pose, if one place plainly suits it better than all others."""
        texture = _texture(tile, self._pixel)

        def tried(turn: tuple[float, bool]) -> tuple[float, float, np.ndarray]:
            with self._turn:
                progress(0, "Filling gaps")
                return self._best(texture, *turn)

        for turns in TURNS:
            score, rival, pose = max(map(tried, turns), key=lambda found: found[0])
            if score > max(CERTAIN, STANDS_OUT * rival):
                return pose
        return None

    def _best(self, texture: np.ndarray, degrees: float, mirrored: bool) -> tuple[float, float, np.ndarray]:
        turned, matrix = turned_whole(texture, degrees, mirrored, 0)
        height, width = turned.shape
        if height >= self._covered.shape[0] or width >= self._covered.shape[1]:
            return 0, 0, matrix
        padded = np.zeros(self._covered.shape, np.float32)
        padded[:height, :width] = turned
        cross = cv2.mulSpectrums(self._spectrum, cv2.dft(padded, nonzeroRows=height), 0, conjB=True)
        sums = cv2.idft(cross, flags=cv2.DFT_REAL_OUTPUT)
        shared = cv2.boxFilter(
            self._covered, cv2.CV_32F, (width, height), anchor=(0, 0), borderType=cv2.BORDER_CONSTANT
        )
        allowed = cv2.inRange(shared, *OVERLAP)
        scores = cv2.divide(sums, cv2.sqrt(shared + 1e-6))
        spread = cv2.meanStdDev(scores, mask=allowed)[1].item() + 1e-30
        _, score, _, corner = cv2.minMaxLoc(scores, allowed)
        cv2.circle(allowed, corner, 10, 0, -1)
        pose = self._to_mosaic @ scaling(1, corner) @ matrix @ np.linalg.inv(scaling(self._pixel))
        return score / spread, cv2.minMaxLoc(scores, allowed)[1] / spread, pose
