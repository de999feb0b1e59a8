"""Cut an image of any size into twelve overlapping plates, for timing a mosaic."""

from pathlib import Path

import numpy as np

import napari_paintreg as paintreg
from napari_paintreg.images.pixels import cropped

OVERLAP = 0.12


def cut_plates(path: str, folder: Path) -> list[Path]:
    pixels, cuts, files = paintreg.read_image(path).pixels, [], []
    for side, count in zip(pixels.shape, (4, 3), strict=False):
        length = int(side / (count - OVERLAP * (count - 1)))
        cuts.append(
            [
                slice(start, start + length)
                for start in np.linspace(0, side - length, count, dtype=int).tolist()
            ]
        )
    for rows in cuts[0]:
        for columns in cuts[1]:
            files.append(folder / f"plate {len(files)}.tif")
            paintreg.write_image(files[-1], cropped(pixels, (rows, columns)))
    return files
