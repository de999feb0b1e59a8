"""Hand on the aligned layers: as TIFFs that stack exactly, for IIIF servers, or as a figure."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_paintreg import __version__
from napari_paintreg.casebook.outputs import check_outputs
from napari_paintreg.casebook.project import HandOff, Resolution
from napari_paintreg.errors import UsageError
from napari_paintreg.images.colour import SRGB
from napari_paintreg.images.credits import combined
from napari_paintreg.images.image import Image
from napari_paintreg.images.limits import LONGEST_SIDE, MOST_PIXELS
from napari_paintreg.images.pixels import Computed, window_shape
from napari_paintreg.images.writer import TILE, write_image, write_png
from napari_paintreg.progress import Progress
from napari_paintreg.viewing.comparison import View, figure
from napari_paintreg.viewing.plates import Aligned, Grid, Plate


def stack_grid(plates: Sequence[Aligned], choices: HandOff) -> Grid:
    """The first plate is the reference."""
    height, width = plates[0].image.shape
    left, top, right, bottom = np.clip(choices.crop or (0, 0, width, height), 0, (width, height) * 2).tolist()
    if left >= right or top >= bottom:
        raise UsageError(f"The crop lies outside {plates[0].name}.")
    finest = 1.0
    for plate in plates if choices.resolution is Resolution.FINEST else ():
        if plate.transform:
            box = plate.transform.overlap((height, width), plate.image.shape)
            if (box[0] < (right, bottom)).all() and (box[1] > (left, top)).all():
                finest = max(finest, round(plate.transform.scale(box.mean(axis=0)), 3))
    shape = math.floor((bottom - top) * finest), math.floor((right - left) * finest)
    if max(shape) > LONGEST_SIDE or shape[0] * shape[1] > MOST_PIXELS:
        raise UsageError(
            f"The layers would be {shape[1]:,} x {shape[0]:,} px, which is past the limit. Crop them."
        )
    return Grid(shape, 1 / finest, (left, top))


def on_grid(plate: Plate, grid: Grid, reference: Image) -> Image:
    """A plate's pixels on a grid, with the resolution that the reference has there."""
    return replace(plate.on(grid), ppi=reference.ppi and reference.ppi / grid.pixel, aspect=reference.aspect)


def write_layer(path: Path, plate: Plate, grid: Grid, reference: Image, progress: Progress) -> None:
    note = (
        f"{plate.name}, laid on the reference's grid: {grid.pixel:.6g} of its px a pixel, from {grid.origin}."
    )
    write_image(
        path,
        on_grid(plate, grid, reference),
        description={"processing": note, "version": __version__},
        progress=progress,
    )


def write_pyramid(path: Path, plate: Plate, grid: Grid, reference: Image, progress: Progress) -> None:
    """8-bit sRGB as the plate is shown, with each level a page of half the size, down to one tile."""

    def level(index: int) -> Computed:
        pixel = grid.pixel * 2**index

        def read(rows: slice, columns: slice) -> np.ndarray:
            origin = grid.origin[0] + columns.start * pixel, grid.origin[1] + rows.start * pixel
            return plate.seen(Grid(window_shape((rows, columns)), pixel, origin))

        return Computed((*(max(1, side >> index) for side in grid.shape), 3), np.uint8, read)

    plate.prepare(progress)
    whole, *levels = map(level, range(max(0, math.ceil(math.log2(max(grid.shape) / TILE))) + 1))
    note = {"processing": f"{plate.name}, aligned, as shown on the screen.", "version": __version__}
    write_image(
        path,
        replace(on_grid(plate, grid, reference), pixels=whole, profile=SRGB),
        description=note,
        levels=levels,
        progress=progress,
    )


def save_figure(
    path: Path, view: View, plates: Sequence[Plate], mm_per_px: float | None, progress: Progress
) -> None:
    """A PNG with labels and a scale bar."""
    progress(0, f"Drawing {path.name}")
    check_outputs(
        [("the figure", [path])], [plate.image.path for plate in plates if isinstance(plate, Aligned)]
    )
    credits = combined(plate.credits for plate in plates if plate.name in view.plates)
    write_png(path, figure(view, plates, mm_per_px), credits)
