"""The layers that show alignments and their errors, and the masks drawn for them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from napari.layers import Image as ImageLayer
from napari.layers import Shapes
from napari.utils import Colormap

from napari_paintreg.geometry.transform import scaling
from napari_paintreg.geometry.warp import Warped
from napari_paintreg.images.image import Image
from napari_paintreg.registration import error_map
from napari_paintreg.registration.result import Alignment
from napari_paintreg.registration.subject import Polygons
from napari_paintreg.widgets.coordinates import Follower, outlines, swapped
from napari_paintreg.widgets.layers import (
    KEY,
    Shown,
    bring_to_top,
    discard,
    image_of,
    looking_like,
    make_layer,
)

ERROR_COLOURS = Colormap(list(error_map.ERROR_COLOURS), name="local error")
MASK_COLOUR = "#d9534f"
_UNMEASURED_COLOURS = Colormap(["#00000000", error_map.UNMEASURED_COLOUR], name="not measured")


@dataclass(eq=False)
class _Overlay:
    follower: Follower
    levels: list[Warped]
    result: Alignment


class AlignedLayers:
    """One aligned layer for each result, drawn through the same warp as the export."""

    def __init__(self, viewer: Any) -> None:
        self._viewer = viewer
        self._overlays: dict[ImageLayer, _Overlay] = {}
        self._maps: list[Follower] = []
        self._mapped: Alignment | None = None

    def of(self, moving: ImageLayer | None) -> ImageLayer | None:
        return self._overlays[moving].follower.layer if moving in self._overlays else None

    def update(self, reference: ImageLayer, results: dict[ImageLayer, Alignment]) -> None:
        for moving, overlay in list(self._overlays.items()):
            if not (moving in results and results[moving].transform and overlay.follower.image is reference):
                discard(self._viewer, self._overlays.pop(moving).follower.layer)
        for moving, result in results.items():
            if result.transform and moving not in self._overlays:
                self._add(reference, moving, result)
            elif result.transform and (overlay := self._overlays[moving]).result is not result:
                overlay.result, layer = result, overlay.follower.layer
                for level in overlay.levels:
                    level.use(result.transform)
                layer.metadata[KEY].image = result.apply(image_of(moving))
                layer.refresh(extent=False)

    def _add(self, reference: ImageLayer, moving: ImageLayer, result: Alignment) -> None:
        image, shape = image_of(moving), result.reference_shape
        steps = (2**index for index in range(image_of(reference).pyramid.index_within(128) + 1))
        levels = [Warped(image.pyramid, result.accepted, shape, step=step, alpha=True) for step in steps]
        layer = make_layer(
            replace(image, pixels=levels[0], name=f"{moving.name} aligned"), [*levels], derived=True
        )
        layer.metadata[KEY].image = result.apply(image)
        looking_like(layer, moving)
        self._overlays[moving] = _Overlay(Follower(layer, reference), levels, result)
        self._viewer.add_layer(layer).visible = False  # until a panel shows it

    def maps(self, result: Alignment | None) -> bool:
        return result is not None and result is self._mapped

    def error_layers(self, reference: ImageLayer, result: Alignment | None) -> list[ImageLayer]:
        """Show one result's local error, and where nothing could be measured; or, for None, neither."""
        if result is not self._mapped:
            stale, self._maps, self._mapped = self._maps, [], result
            for follower in stale:
                discard(self._viewer, follower.layer)
            if result is not None:
                found = result.error_map
                unmeasured = np.isnan(found.errors) & result.overlaps(found.centres).reshape(
                    found.errors.shape
                )
                for name, values, colours, top in (
                    ("not measured", unmeasured.astype(np.float32), _UNMEASURED_COLOURS, 1),
                    ("local error (px)", found.errors, ERROR_COLOURS, result.error_scale),
                ):
                    layer = ImageLayer(
                        values, name=name, colormap=colours, contrast_limits=(0, top), opacity=0.55
                    )
                    layer.metadata[KEY] = Shown(
                        Image(values), values, image_of(reference).modality, derived=True
                    )
                    self._maps.append(
                        Follower(
                            layer, reference, scaling(found.cell, found.centres[0, 0] - (found.cell - 1) / 2)
                        )
                    )
                    self._viewer.add_layer(layer)
        return [follower.layer for follower in self._maps]


class MaskLayers:
    """For each image, shapes around what the matching must leave out."""

    def __init__(self, viewer: Any) -> None:
        self._viewer = viewer
        self._masks: dict[ImageLayer, Follower] = {}

    def polygons(self, image: ImageLayer) -> list[np.ndarray]:
        drawn = image in self._masks and self._masks[image].layer in self._viewer.layers
        return outlines(self._masks[image].layer, image) if drawn else []

    def restore(self, image: ImageLayer, polygons: Polygons) -> None:
        if len(polygons):
            self.draw_on(image).add_polygons(
                [swapped(polygon) for polygon in polygons], face_color=MASK_COLOUR, edge_width=0
            )
            self.hide()

    def draw_on(self, image: ImageLayer) -> Shapes:
        self.hide()
        if image not in self._masks or self._masks[image].layer not in self._viewer.layers:
            shapes = Shapes(
                ndim=2, name=f"{image.name} mask", face_color=MASK_COLOUR, edge_width=0, opacity=0.45
            )
            self._masks[image] = Follower(shapes, image)
        shapes = self._masks[image].layer
        bring_to_top(self._viewer, shapes)
        self._viewer.layers.selection.active = shapes
        shapes.visible, shapes.mode = True, "add_rectangle"
        return shapes

    def hide(self) -> None:
        for follower in self._masks.values():
            follower.layer.mode, follower.layer.visible = "pan_zoom", False
