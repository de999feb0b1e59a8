"""The layers that show what comes of a removal."""

from typing import Any

import numpy as np
from napari.layers import Image as ImageLayer

from napari_paintreg.cradle.grain import blocks
from napari_paintreg.cradle.removal import WITHOUT_CRADLE, Removal
from napari_paintreg.images.pixels import Computed, Window
from napari_paintreg.images.pyramid import reduced
from napari_paintreg.progress import Progress, part
from napari_paintreg.widgets.live_layer import HELD_PIXELS, LiveLayer, Picture, held

RESULT, ORIGINAL, REMOVED, CARTOON, TEXTURE = VIEWS = "result", "original", "removed", "cartoon", "texture"
Pictures = dict[str, Picture]


def pictures_for(view: str, removal: Removal, window: Window, progress: Progress) -> Pictures:
    """Compute what a view shows. Cartoon and texture come together, for a large X-ray only in `window`."""
    if view == REMOVED:
        return {REMOVED: held(removal.removed, progress)}
    if view not in (CARTOON, TEXTURE):
        return {RESULT: held(removal.result, progress)}
    from napari_paintreg.cradle.grain.mca import separate_texture

    depth = Removal(removal.shadow).depth
    chosen = blocks.corners(removal.xray.shape, window if depth(1).size > HELD_PIXELS else None)
    texture = separate_texture(depth(1), chosen, part(progress, 0, 0.9))

    def less_texture(base: Picture | None) -> Picture:
        def picture(step: int) -> Computed:
            fine, whole = reduced(texture, step), base and base(step)
            return Computed(
                fine.shape,
                np.float32,
                lambda *window: (
                    fine[window].astype(np.float32) if whole is None else whole[window] - fine[window]
                ),
            )

        return held(picture, part(progress, 0.9, 1))

    return {CARTOON: less_texture(depth), TEXTURE: less_texture(None)}


class RemovalViews:
    """One of VIEWS is on top at a time. A view is out of date when the removal has changed since it was made."""

    def __init__(self, viewer: Any, xray: ImageLayer) -> None:
        looks = {"gamma": xray.gamma, "colormap": xray.colormap}
        self.layers = {
            view: LiveLayer(viewer, xray, f"{xray.name} {view}") for view in (REMOVED, CARTOON, TEXTURE)
        }
        self.layers[RESULT] = LiveLayer(viewer, xray, xray.name + WITHOUT_CRADLE, **looks)
        self._limits = xray.contrast_limits
        self._made_from: dict[str, object] = {}

    @staticmethod
    def _source(view: str, removal: Removal) -> object:
        return removal.shadow.bars if view in (CARTOON, TEXTURE) else removal

    def is_current(self, view: str, removal: Removal) -> bool:
        return view == ORIGINAL or self._made_from.get(view) is self._source(view, removal)

    def take(self, pictures: Pictures, removal: Removal) -> None:
        for view, picture in pictures.items():
            live = self.layers[view]
            first = live.layer is None
            live.set(picture)
            if first and view == RESULT and live.layer:
                # The original's scale, so that flipping compares; widened for what was hidden below it.
                both = [*live.layer.contrast_limits, *self._limits]
                live.layer.contrast_limits = min(both), max(both)
            self._made_from[view] = self._source(view, removal)

    def show(self, view: str) -> list[ImageLayer | None]:
        return [layer.show(name == view) for name, layer in self.layers.items()]

    def close(self) -> None:
        for layer in self.layers.values():
            layer.close()
