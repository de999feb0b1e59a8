"""An image layer whose pixels are replaced as the work goes on, keeping its contrast and its place."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from napari.layers import Layer

from napari_paintreg.images.image import Image
from napari_paintreg.images.pixels import Computed, Pixels, load
from napari_paintreg.images.pyramid import Pyramid
from napari_paintreg.progress import Progress
from napari_paintreg.project.results import HELD_PIXELS
from napari_paintreg.widgets.viewer.layers import KEY, SMALLEST_LEVEL, make_layer
from napari_paintreg.widgets.viewer.props import Prop

Picture = Callable[[int], Pixels]
"""Gives the picture reduced so many times."""


def held(picture: Picture, progress: Progress) -> Picture:
    """The same picture, computed now if it is not too large."""
    if picture(1).size > HELD_PIXELS:
        return picture
    pyramid = Pyramid(load(picture(1), progress, 2**19))
    pyramid.overview(SMALLEST_LEVEL)
    return lambda step: pyramid.level(step.bit_length() - 1)


def levels_for(picture: Picture) -> list[Pixels]:
    """From the whole down to a thumbnail."""
    return [picture(2**index) for index in range(Pyramid(picture(1)).index_within(SMALLEST_LEVEL) + 1)]


def layout_of(levels: Sequence[Pixels]) -> object:
    """Equal for levels that can take each other's place."""
    return [(level.shape, level.dtype) for level in levels]


class LiveLayer(Prop):
    """`image` is what saving the layer writes. `token` says what it shows."""

    def __init__(
        self,
        viewer: Any,
        grid: Layer | None,
        image: Image,
        levels: Sequence[Pixels],
        limits: tuple[float, float] | None,
    ) -> None:
        self.token: object = None
        now = self._levels = list(levels)
        proxies: list[Pixels] = [
            Computed(level.shape, level.dtype, lambda rows, columns, index=index: now[index][rows, columns])  # type: ignore[misc]
            for index, level in enumerate(now)
        ]
        super().__init__(viewer, grid, make_layer(image, proxies, limits))

    def set(self, image: Image, levels: Sequence[Pixels], limits: tuple[float, float] | None = None) -> None:
        self._levels[:], known = levels, self.layer.metadata[KEY]
        self.layer.metadata[KEY] = replace(known, image=image, limits=limits or known.limits)
        self.layer.refresh(extent=False)
