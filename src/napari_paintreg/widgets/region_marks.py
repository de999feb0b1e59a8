"""The outlines of an alignment's seams and doubtful regions, and the layer on which a seam is drawn."""

from collections.abc import Callable
from typing import Any

import numpy as np
from napari.layers import Image as ImageLayer
from napari.layers import Shapes, Vectors

from napari_paintreg.registration.error_map import DOUBT_COLOUR, SEAM_COLOUR
from napari_paintreg.registration.result import Alignment
from napari_paintreg.widgets.coordinates import Follower, outlines, screen_pixels, swapped
from napari_paintreg.widgets.layers import activate, bring_to_top, discard

LINE = 1.5  # px on the screen


class RegionMarks:
    def __init__(self, viewer: Any) -> None:
        self._viewer = viewer
        self._lines: Follower | None = None
        self._pen: Follower | None = None
        self._shown: Alignment | None = None
        viewer.scene.camera.events.zoom.connect(self._thin)

    @property
    def layer(self) -> Vectors | None:
        return self._lines and self._lines.layer

    def show(self, reference: ImageLayer | None, result: Alignment | None) -> None:
        """Outline a result on its reference; for None, nothing."""
        seams = [segment for seam in (result.seams if result else ()) for segment in seam.segments]
        rims = [
            edge
            for doubt in (result.doubts if result else ())
            for line in doubt.outlines
            for edge in np.stack([line, np.roll(line, -1, axis=0)], axis=1)
        ]
        if not (seams or rims):
            if self.layer is not None:
                self.layer.visible = False
            return
        if self._lines is None or self._lines.image is not reference or result is not self._shown:
            ends = swapped(seams + rims)
            layer = Vectors(
                np.stack([ends[:, 0], ends[:, 1] - ends[:, 0]], axis=1),
                name="seams and doubts",
                vector_style="line",
                edge_color=[SEAM_COLOUR] * len(seams) + [DOUBT_COLOUR] * len(rims),
                opacity=0.9,
            )
            stale, self._lines, self._shown = self.layer, Follower(layer, reference), result
            discard(self._viewer, stale)
        self._lines.layer.visible = True
        bring_to_top(self._viewer, self._lines.layer)
        self._thin()

    def _thin(self, event: object = None) -> None:
        if self._lines and self._lines.layer.visible:
            width = LINE / screen_pixels(self._viewer, self._lines.image)
            if not 0.7 < self._lines.layer.edge_width / width < 1.4:
                self._lines.layer.edge_width = width

    def take_pen(self, reference: ImageLayer, drawn: Callable[[np.ndarray], object]) -> None:
        """Let the user click along a line. `drawn` gets its (x, y) points once it is finished."""
        self.drop_pen()
        width = LINE / screen_pixels(self._viewer, reference)
        shapes = Shapes(ndim=2, name="new seam", edge_color=SEAM_COLOUR, edge_width=width)
        self._pen = Follower(shapes, reference)

        def changed(event: Any) -> None:
            if event.action == "added" and len(shapes.data):
                drawn(outlines(shapes, reference)[-1])

        shapes.events.data.connect(changed)
        activate(self._viewer, shapes)
        shapes.mode = "add_polyline"

    def drop_pen(self) -> None:
        if pen := self._pen:
            self._pen = None
            pen.layer.events.data.block()
            discard(self._viewer, pen.layer)
