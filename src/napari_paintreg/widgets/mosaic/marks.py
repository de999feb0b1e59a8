"""The outlines of a mosaic's tiles, and the gap at each join."""

from functools import partial

import numpy as np
from napari.layers import Points

from napari_paintreg.mosaic.result import Mosaic
from napari_paintreg.registration.result import GOOD_ERROR
from napari_paintreg.widgets.align.error_layers import ERROR_COLOURS
from napari_paintreg.widgets.viewer.coordinates import swapped
from napari_paintreg.widgets.viewer.props import closed
from napari_paintreg.widgets.viewer.stage import Stage

LABELLED = 120  # joins at most, the worst: more figures would hide the picture
DOT = 12  # px on the screen


def draw_joins(stage: Stage, mosaic: Mosaic, selected: int) -> None:
    colours = ["yellow" if tile == selected else "#00ffff70" for tile in mosaic.transforms]
    stage.lines("tiles", [closed(mosaic.outline(tile)) for tile in mosaic.transforms], colours)
    if mosaic.seams:
        stage.marks("joins (px)", mosaic, partial(_gaps, mosaic))


def _gaps(mosaic: Mosaic) -> Points:
    seams = sorted(mosaic.seams, key=lambda seam: -seam.error_px)
    errors, middles = np.array([seam.error_px for seam in seams]), np.array([seam.middle for seam in seams])
    apart, labels = min(mosaic.tiles[0].shape) / 5, [""] * len(seams)
    for rank, middle in enumerate(middles[:LABELLED]):  # where two joins cross, the worse one speaks
        if np.linalg.norm(middles[:rank] - middle, axis=1).min(initial=np.inf) > apart:
            labels[rank] = f" {errors[rank]:.2f}"
    return Points(
        swapped(middles),
        size=max(mosaic.image.shape) / 80,
        face_color=ERROR_COLOURS.map((errors / GOOD_ERROR).clip(0, 1)),
        border_width=0,
        canvas_size_limits=(4, DOT),
        text={"string": labels, "color": "#ff5000", "size": 7, "anchor": "lower_left"},
    )
