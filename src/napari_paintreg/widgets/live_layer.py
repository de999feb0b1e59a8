"""A layer on an image's grid whose pixels are replaced as the work goes on, keeping its contrast and place."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from napari.layers import Image as ImageLayer

from napari_paintreg.images.pixels import Computed, Pixels, load
from napari_paintreg.images.pyramid import Pyramid
from napari_paintreg.progress import Progress
from napari_paintreg.widgets.coordinates import Follower
from napari_paintreg.widgets.layers import SMALLEST_LEVEL, discard, image_of, make_layer

HELD_PIXELS = 60_000_000  # up to this a picture is computed whole, so that panning costs nothing
Picture = Callable[[int], Pixels]
"""Gives the picture reduced so many times."""


def held(picture: Picture, progress: Progress) -> Picture:
    """The same picture, computed now if it is not too large."""
    if picture(1).size > HELD_PIXELS:
        return picture
    pyramid = Pyramid(load(picture(1), progress, 2**19))
    pyramid.overview(SMALLEST_LEVEL)
    return lambda step: pyramid.level(step.bit_length() - 1)


class LiveLayer:
    def __init__(self, viewer: Any, image: ImageLayer, name: str, **looks: Any) -> None:
        self._viewer, self._image, self._name, self._looks = viewer, image, name, looks
        self._levels: list[Pixels] = []
        self._follower: Follower | None = None

    @property
    def layer(self) -> ImageLayer | None:
        return self._follower.layer if self._follower else None

    def set(self, picture: Picture) -> None:
        source = image_of(self._image)
        self._levels[:] = [
            picture(2**index) for index in range(source.pyramid.index_within(SMALLEST_LEVEL) + 1)
        ]
        if self.layer is not None:
            self.layer.refresh(extent=False)
            return
        now = self._levels
        levels: list[Pixels] = [
            Computed(level.shape, level.dtype, lambda rows, columns, index=index: now[index][rows, columns])  # type: ignore[misc]
            for index, level in enumerate(now)
        ]
        layer = make_layer(
            replace(source, pixels=levels[0], name=self._name, stored_levels=()), levels, derived=True
        )
        for look, value in self._looks.items():
            setattr(layer, look, value)
        self._follower = Follower(layer, self._image)

    def show(self, visible: bool) -> ImageLayer | None:
        """Returns the layer if it is to be seen."""
        if self.layer is not None and self.layer.visible != visible:
            self.layer.visible = visible
        return self.layer if visible else None

    def close(self) -> None:
        discard(self._viewer, self.layer)
        self._follower = None
