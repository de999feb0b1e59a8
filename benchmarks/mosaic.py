"""Time `paintreg mosaic` on 30 and on 300 tiles of 1 MP that overlap by a tenth, beside OpenCV's stitcher on 30.

python benchmarks/mosaic.py [COUNT...]
"""

import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
import tifffile
from timing import PAINTREG, measured, yardstick

import napari_paintreg as paintreg
from napari_paintreg.geometry.transform import project
from napari_paintreg.sample.textures import smooth_noise
from napari_paintreg.sample.tiling import cut_tiles

SIDE, STEP = 1000, 890
GRIDS = {30: (5, 6), 300: (15, 20)}


def paint(shape: tuple[int, int]) -> np.ndarray:
    """Texture at every size, which never repeats. The sample painting would take minutes at this size."""
    picture = np.full(shape, 0.5, np.float32)
    for seed, (cell, strength) in enumerate(((5, 0.015), (17, 0.03), (70, 0.04), (600, 0.06))):
        picture += strength * smooth_noise(shape, cell, seed)
    return (picture.clip(0, 1) * 65535).astype(np.uint16)


def main(folder: Path, count: int) -> None:
    shape = tuple(SIDE + 41 + STEP * (cells - 1) for cells in GRIDS[count])
    truths = {}
    for number, (tile, truth) in enumerate(
        cut_tiles(paint(shape), SIDE, 0.1, np.random.default_rng(0), turned=0.1)
    ):
        tifffile.imwrite(path := folder / f"{number}.tif", tile)
        truths[path] = truth
    seconds, gigabytes = measured([*PAINTREG, "mosaic", *truths, "--out", folder / "out"])
    spots = np.random.default_rng(0).uniform(0, SIDE, (20, 2))
    placed = np.vstack(
        [
            paintreg.load_alignment(folder / f"out/{path.stem}.json").accepted.to_reference(spots)
            for path in truths
        ]
    )
    true = np.vstack([project(truth, spots) for truth in truths.values()])
    error = np.linalg.norm(project(cv2.findHomography(placed, true)[0], placed) - true, axis=1).mean()
    print(
        f"{len(truths)} tiles: {seconds:.1f} s ({seconds / count:.3f} each), {gigabytes:.2f} GB, off by {error:.2f} px"
    )
    if count == 30:
        start, stitcher = time.perf_counter(), cv2.Stitcher.create(cv2.Stitcher_SCANS)
        tiles = [cv2.normalize(cv2.imread(str(path)), None, 0, 255, cv2.NORM_MINMAX) for path in truths]
        failed = True
        with suppress(cv2.error):
            failed = stitcher.stitch(tiles)[0]
        print(
            f"OpenCV: {time.perf_counter() - start:.1f} s, {0 if failed else len(stitcher.component())} placed"
        )


if __name__ == "__main__":
    print(yardstick())
    for count in map(int, sys.argv[1:] or GRIDS):
        with tempfile.TemporaryDirectory() as scratch:
            main(Path(scratch), count)
