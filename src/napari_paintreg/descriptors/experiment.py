"""The paper's experiment (sections 5 and 6): how often is a patch's nearest neighbour the same place?"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from napari_paintreg.descriptors.interface import Kind, describe, descriptor_for, nearest
from napari_paintreg.errors import UsageError
from napari_paintreg.geometry.transform import Transform, inside, scaling
from napari_paintreg.images.channels import holds_data
from napari_paintreg.images.image import Image
from napari_paintreg.images.pixels import cropped
from napari_paintreg.progress import Progress, in_parallel, silent

KEYPOINTS, SEEDS = 100, 10
SIZES_MM = tuple(np.geomspace(0.5, 40, 12).round(2).tolist())
SIZES_PX = tuple(np.geomspace(4, 320, 12).round().tolist())  # the same, at 0.125 mm a pixel
KINDS = (Kind.UPRIGHT_SIFT, Kind.MFD, Kind.SUPERPOINT)
CROP = 0.04  # of each side
MOST_CELLS = 200_000  # of the grid; an overlap that needs more is nearly all gaps


@dataclass(frozen=True)
class Score:
    """`accuracies` has the share of keypoints matched rightly, for each seed."""

    image: str
    on_cracks: bool
    kind: Kind
    size: float
    accuracies: tuple[float, ...]

    @property
    def accuracy(self) -> float:
        return float(np.mean(self.accuracies))


@dataclass(frozen=True, eq=False)
class Trial:
    """Two images, their crack masks if those are to be tried too, and the transform between them."""

    reference: Image
    moving: Image
    transform: Transform
    masks: tuple[Image, Image] | None = None

    def cropped(self) -> "Trial":
        """Each image without a strip on two sides, opposite to the other's, so that no edge gives a place away."""
        right_below = (
            np.linalg.inv(self.transform.jacobian(np.array(self.reference.shape[::-1]) / 2)).sum(axis=0) > 0
        )
        windows = []
        for image, at_end in ((self.reference, (False, False)), (self.moving, right_below[::-1])):
            rows, columns = (
                slice(0, side - int(CROP * side)) if end else slice(int(CROP * side), side)
                for side, end in zip(image.shape, at_end, strict=True)
            )
            windows.append((rows, columns))

        def cut(*images: Image) -> tuple[Image, Image]:
            one, other = (
                Image(cropped(each.pixels, window), each.name)
                for each, window in zip(images, windows, strict=True)
            )
            return one, other

        here, there = (scaling(1, (columns.start, rows.start)) for rows, columns in windows)
        transform = self.transform.regridded(here, np.linalg.inv(there))
        return Trial(*cut(self.reference, self.moving), transform, self.masks and cut(*self.masks))


def place_keypoints(trial: Trial, size: float, count: int, rng: np.random.Generator) -> np.ndarray | None:
    """Random (count, 2) centres of squares of `size` px that both images show whole, and that do not overlap.

    Each lies anywhere in its own cell of a randomly shifted grid, as coarse as still gives enough cells.
    None if they do not fit.
    """
    box = trial.transform.overlap(trial.reference.shape, trial.moving.shape)
    extent = np.ptp(box, axis=0)
    pitch = max(math.sqrt(extent.prod() / (2 * count)), size)
    while True:
        cells = np.floor(extent / pitch).astype(int)
        if cells.prod() > MOST_CELLS:
            return None
        start = box[0] + rng.random(2) * (extent - cells * pitch) + size / 2
        centres = start + np.indices(tuple(cells)).reshape(2, -1).T * pitch
        centres += rng.random(centres.shape) * (pitch - size)
        corners = (centres[:, None] + size / 2 * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])).reshape(
            -1, 2
        )
        shown = _shown(trial.reference, corners) & _shown(trial.moving, trial.transform.to_moving(corners))
        if len(centres := centres[shown.reshape(-1, 4).all(axis=1)]) >= count:
            return rng.permutation(centres)[:count]
        if pitch == size:
            return None
        pitch = max(0.8 * pitch, size)


def _shown(image: Image, points: np.ndarray) -> np.ndarray:
    known = cv2.erode(holds_data(image.pyramid.overview(512)).view(np.uint8), None)
    x, y = ((points + 0.5) * known.shape[1] / image.shape[1]).astype(int).T
    return inside(points, image.shape) & (known[y.clip(0, len(known) - 1), x.clip(0, known.shape[1] - 1)] > 0)


def run_trial(
    trial: Trial,
    sizes: Sequence[float],
    *,
    mm_per_px: float | None = None,
    kinds: Sequence[Kind] = KINDS,
    keypoints: int = KEYPOINTS,
    seeds: int = SEEDS,
    weights: Path | None = None,
    progress: Progress = silent,
) -> tuple[list[Score], list[float]]:
    """The scores, and the sizes that were skipped. Every descriptor is given the same keypoints."""
    if keypoints < 2 or seeds < 1:
        raise UsageError("The experiment needs at least two keypoints and one seed.")
    trial, places = trial.cropped(), {}
    for size in sizes:
        drawn = [
            place_keypoints(trial, size / (mm_per_px or 1), keypoints, np.random.default_rng(seed))
            for seed in range(seeds)
        ]
        if len(fitting := [points for points in drawn if points is not None]) == seeds:
            places[size] = fitting
    pairs = {False: (trial.reference, trial.moving)} | ({True: trial.masks} if trial.masks else {})
    descriptors = {kind: descriptor_for(kind, weights) for kind in kinds}
    cases = [(on_cracks, kind, size) for on_cracks in pairs for kind in kinds for size in places]

    def accuracy(run: tuple[bool, Kind, float, int]) -> float:
        on_cracks, kind, size, seed = run
        here, there = (
            describe(image, places[size][seed], descriptors[kind], size, mm_per_px=mm_per_px, through=through)
            for image, through in zip(pairs[on_cracks], (None, trial.transform), strict=True)
        )
        return float((nearest(here, there)[0] == np.arange(keypoints)).mean())

    runs = [(*case, seed) for case in cases for seed in range(seeds)]
    results = np.reshape(list(in_parallel(accuracy, runs, progress, "Comparing descriptors")), (-1, seeds))
    scores = [
        Score(trial.moving.name, *case, tuple(row.tolist())) for case, row in zip(cases, results, strict=True)
    ]
    return scores, [size for size in sizes if size not in places]
