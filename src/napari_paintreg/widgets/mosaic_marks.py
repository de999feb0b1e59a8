"""The outlines of a mosaic's tiles, and the error of each join."""

from typing import Any

import numpy as np
from napari.layers import Image as ImageLayer
from napari.layers import Points, Vectors

from napari_paintreg.mosaic.result import Mosaic
from napari_paintreg.registration.result import GOOD_ERROR
from napari_paintreg.widgets.align_layers import ERROR_COLOURS
from napari_paintreg.widgets.coordinates import Follower, swapped
from napari_paintreg.widgets.layers import discard, stack

LABELLED = 120  # joins at most, the worst: more figures would hide the picture
DOT = 12  # px on the screen


class MosaicMarks:
    def __init__(self, viewer: Any, image: ImageLayer, mosaic: Mosaic) -> None:
        self._viewer, self._image, self._numbers = viewer, image, list(mosaic.transforms)
        corners = swapped([mosaic.outline(tile) for tile in self._numbers])
        sides = np.stack([corners, np.roll(corners, -1, axis=1) - corners], axis=2).reshape(-1, 2, 2)
        self.outlines = Vectors(sides, name="tiles", vector_style="line", edge_color="cyan", opacity=0.8)
        seams = sorted(mosaic.seams, key=lambda seam: -seam.error_px)
        errors = np.array([seam.error_px for seam in seams])
        self.joins = Points(ndim=2, name="joins (px)", border_width=0, canvas_size_limits=(4, DOT))
        if seams:
            self.joins.data = swapped([seam.middle for seam in seams])
            self.joins.size = max(mosaic.image.shape) / 80
            self.joins.face_color = ERROR_COLOURS.map((errors / GOOD_ERROR).clip(0, 1))
            apart, middles = (
                min(mosaic.tiles[0].shape) / 5,
                np.array([seam.middle for seam in seams[:LABELLED]]),
            )
            labels = [""] * len(seams)
            for rank, middle in enumerate(middles):  # where two joins cross, the worse one speaks
                if np.linalg.norm(middles[:rank] - middle, axis=1).min(initial=np.inf) > apart:
                    labels[rank] = f" {errors[rank]:.2f}"
            self.joins.text = {"string": labels, "color": "#ff5000", "size": 7, "anchor": "lower_left"}
        self.joins.editable = False
        self._followers = [Follower(layer, image) for layer in (self.outlines, self.joins)]
        viewer.scene.camera.events.zoom.connect(self._thin)

    def show(self, visible: bool, selected: int | None = None) -> None:
        if visible:
            stack(self._viewer, self._image, self.outlines, self.joins)
            self.outlines.edge_color = [
                "yellow" if tile == selected else "#00ffff70" for tile in self._numbers for _ in range(4)
            ]
            self._thin()
        self.outlines.visible = self.joins.visible = visible

    def _thin(self, event: object = None) -> None:
        width = 1.5 / self._viewer.scene.camera.zoom
        if not 0.7 < self.outlines.edge_width / width < 1.4:
            self.outlines.edge_width = width

    def close(self) -> None:
        self._viewer.scene.camera.events.zoom.disconnect(self._thin)
        for layer in (self.outlines, self.joins):
            discard(self._viewer, layer)
