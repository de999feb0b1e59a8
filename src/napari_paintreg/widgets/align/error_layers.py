"""The layers that show an alignment's local error, and where nothing could be measured."""

from functools import partial

import numpy as np
from napari.layers import Image as ImageLayer
from napari.utils import Colormap

from napari_paintreg.geometry.transform import scaling
from napari_paintreg.registration import error_map
from napari_paintreg.registration.result import Alignment
from napari_paintreg.widgets.viewer.stage import Stage

ERROR_COLOURS = Colormap(list(error_map.ERROR_COLOURS), name="local error")
_UNMEASURED_COLOURS = Colormap(["#00000000", error_map.UNMEASURED_COLOUR], name="not measured")


def draw_errors(stage: Stage, result: Alignment) -> None:
    found = result.error_map
    matrix = scaling(found.cell, found.centres[0, 0] - (found.cell - 1) / 2)

    def unmeasured() -> ImageLayer:
        blank = np.isnan(found.errors) & result.overlaps(found.centres).reshape(found.errors.shape)
        return ImageLayer(
            blank.astype(np.float32), colormap=_UNMEASURED_COLOURS, contrast_limits=(0, 1), opacity=0.55
        )

    errors = partial(
        ImageLayer,
        found.errors,
        colormap=ERROR_COLOURS,
        contrast_limits=(0, result.error_scale),
        opacity=0.55,
    )
    stage.marks("not measured", result, unmeasured, matrix)
    stage.marks("local error (px)", result, errors, matrix)
