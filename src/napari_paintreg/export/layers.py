"""Hand on the aligned layers: as TIFFs that stack exactly, for IIIF servers, or as a figure."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_paintreg import __version__
from napari_paintreg.errors import UsageError
from napari_paintreg.images.colour import SRGB
from napari_paintreg.images.credits import combined
from napari_paintreg.images.image import Image
from napari_paintreg.images.limits import LONGEST_SIDE, MOST_PIXELS
from napari_paintreg.images.pixels import Computed, window_shape
from napari_paintreg.images.writer import TILE, write_image, write_png
from napari_paintreg.progress import Progress
from napari_paintreg.project.hand_off import HandOff, Resolution
from napari_paintreg.project.model import Project
from napari_paintreg.project.results import Results
from napari_paintreg.records.outputs import check_outputs
from napari_paintreg.viewing.comparison import View, figure
from napari_paintreg.viewing.layers import Aligned, Grid, Layer, false_colours


def stack_grid(layers: Sequence[Aligned], choices: HandOff) -> Grid:
    """The first layer is the reference."""
    height, width = layers[0].image.shape
    left, top, right, bottom = np.clip(choices.crop or (0, 0, width, height), 0, (width, height) * 2).tolist()
    if left >= right or top >= bottom:
        raise UsageError(f"The crop lies outside {layers[0].name}.")
    finest = 1.0
    for layer in layers if choices.resolution is Resolution.FINEST else ():
        if layer.transform:
            box = layer.transform.overlap((height, width), layer.image.shape)
            if (box[0] < (right, bottom)).all() and (box[1] > (left, top)).all():
                finest = max(finest, round(layer.transform.scale(box.mean(axis=0)), 3))
    shape = math.floor((bottom - top) * finest), math.floor((right - left) * finest)
    if max(shape) > LONGEST_SIDE or shape[0] * shape[1] > MOST_PIXELS:
        raise UsageError(
            f"The layers would be {shape[1]:,} x {shape[0]:,} px, which is past the limit. Crop them."
        )
    return Grid(shape, 1 / finest, (left, top))


def on_grid(layer: Layer, grid: Grid, reference: Image) -> Image:
    """A layer's pixels on a grid, with the resolution that the reference has there."""
    return replace(layer.on(grid), ppi=reference.ppi and reference.ppi / grid.pixel, aspect=reference.aspect)


def write_layer(path: Path, layer: Layer, grid: Grid, reference: Image, progress: Progress) -> None:
    note = (
        f"{layer.name}, laid on the reference's grid: {grid.pixel:.6g} of its px a pixel, from {grid.origin}."
    )
    write_image(
        path,
        on_grid(layer, grid, reference),
        description={"processing": note, "version": __version__},
        progress=progress,
    )


def write_pyramid(path: Path, layer: Layer, grid: Grid, reference: Image, progress: Progress) -> None:
    """8-bit sRGB as the layer is shown, with each level a page of half the size, down to one tile."""

    def level(index: int) -> Computed:
        pixel = grid.pixel * 2**index

        def read(rows: slice, columns: slice) -> np.ndarray:
            origin = grid.origin[0] + columns.start * pixel, grid.origin[1] + rows.start * pixel
            return layer.seen(Grid(window_shape((rows, columns)), pixel, origin))

        return Computed((*(max(1, side >> index) for side in grid.shape), 3), np.uint8, read)

    layer.prepare(progress)
    whole, *levels = map(level, range(max(0, math.ceil(math.log2(max(grid.shape) / TILE))) + 1))
    note = {"processing": f"{layer.name}, aligned, as shown on the screen.", "version": __version__}
    write_image(
        path,
        replace(on_grid(layer, grid, reference), pixels=whole, profile=SRGB),
        description=note,
        levels=levels,
        progress=progress,
    )


def figure_layers(
    project: Project, results: Results
) -> Iterator[tuple[str, View, list[Layer], float | None, float]]:
    """Each figure whose layers are there: its name, view and layers, and its reference's scale and aspect."""
    for name, view in project.figures.items():
        then = replace(project, reference=view.on or project.reference)
        every: list[Layer] = [*(aligned := results.layers(then)), *false_colours(aligned)]
        if then.reference and set(view.layers) <= {layer.name for layer in every}:
            yield name, view, every, project.scale(then.reference), project[then.reference].image.aspect


def save_figure(
    path: Path,
    view: View,
    layers: Sequence[Layer],
    mm_per_px: float | None,
    aspect: float,
    progress: Progress,
) -> None:
    """A PNG with labels and a scale bar."""
    progress(0, f"Drawing {path.name}")
    check_outputs(
        [("the figure", [path])], [layer.image.path for layer in layers if isinstance(layer, Aligned)]
    )
    credits = combined(layer.credits for layer in layers if layer.name in view.layers)
    view = view.for_print
    write_png(
        path,
        figure(view, layers, mm_per_px, aspect),
        credits,
        view.width_mm and view.size[0] * 25.4 / view.width_mm,
    )
