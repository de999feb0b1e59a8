"""Show an engine image as a napari layer, and take any image layer as an engine image."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Image as ImageLayer
from napari.layers import Layer

from napari_paintreg.errors import FileError
from napari_paintreg.images.channels import for_opencv, has_alpha, holds_data, is_colour, shown_range
from napari_paintreg.images.colour import differs, in_colours_of
from napari_paintreg.images.image import Image, guess_modality
from napari_paintreg.images.pixels import Computed, Pixels, converted, load
from napari_paintreg.images.pyramid import Pyramid
from napari_paintreg.images.reader import read_image
from napari_paintreg.progress import Progress, silent
from napari_paintreg.viewing.layers import Look
from napari_paintreg.widgets.viewer.internals import convert_for_display

KEY, HELPER = "paintreg", "paintreg helper"  # in a layer's metadata
COMPARED = 1024  # px of a corner by which two readings of a file are compared
SMALLEST_LEVEL = 256  # px: napari redraws its thumbnail from the last level at every refresh


@dataclass(eq=False)
class Shown:
    """The image of a layer, as long as its data is still `data`, and the contrast `limits` that it came with."""

    image: Image
    data: object
    limits: tuple[float, float]
    plain: bool = False  # it came from no file, and we know no more of it than napari does

    def __deepcopy__(self, memo: object) -> "Shown":  # napari copies the metadata of a duplicated layer
        return replace(self)


def levels_of(image: Image, progress: Progress = silent) -> list[Pixels]:
    """The file's own pyramid if it has one, carried on down to a thumbnail."""
    levels = [image.pixels, *image.stored_levels]
    pyramid = Pyramid(levels[-1]) if image.stored_levels else image.pyramid
    return levels + [
        pyramid.level(index + 1, progress) for index in range(pyramid.index_within(SMALLEST_LEVEL))
    ]


def limits_of(levels: Sequence[Pixels]) -> tuple[float, float]:
    """Black and white, unless the user says otherwise."""
    return shown_range(load(levels[max(0, len(levels) - 2)]))


def layer_data(
    image: Image, levels: list[Pixels] | None = None, limits: tuple[float, float] | None = None
) -> tuple[Any, dict[str, Any], str]:
    """The data and options of a layer that shows `image`."""
    levels = levels or levels_of(image)
    limits = limits or image.shown or limits_of(levels)
    if has_alpha(levels[0]) and not is_colour(
        levels[0]
    ):  # napari has no such thing, but leaves NaN transparent
        levels = [converted(level, _missing_as_nan) for level in levels]
    options = {
        "name": image.name,
        "rgb": is_colour(levels[0]),
        "multiscale": len(levels) > 1,
        "contrast_limits": limits,
        "scale": (image.aspect, 1),
        "metadata": {KEY: Shown(image, levels[0], limits)},
    }
    return levels if len(levels) > 1 else levels[0], options, "image"


def make_layer(
    image: Image, levels: list[Pixels] | None = None, limits: tuple[float, float] | None = None
) -> ImageLayer:
    data, options, _ = layer_data(image, levels, limits)
    layer = ImageLayer(data, **options)
    _manage_colours(layer, image.profile)
    return layer


def _manage_colours(layer: ImageLayer, profile: bytes | None) -> None:
    if layer.rgb and differs(profile):
        convert_for_display(layer, lambda block: in_colours_of(block, profile))


def _depth(layer: ImageLayer) -> int:
    """A file that another reader reduced to 8 bits is worked on at its full depth: the ratio of the two scales."""
    return 257 if layer.dtype == np.uint8 and layer.metadata[KEY].image.pixels.dtype == np.uint16 else 1


def look_of(layer: ImageLayer) -> Look:
    low, high = (float(limit) * _depth(layer) for limit in layer.contrast_limits)
    return Look((low, high), float(layer.gamma))


def own_limits(layer: ImageLayer) -> tuple[float, float]:
    low, high = layer.metadata[KEY].limits
    return low * _depth(layer), high * _depth(layer)


def show_in(layer: ImageLayer, look: Look) -> None:
    """Give one of our layers a look."""
    limits = np.divide(look.limits, _depth(layer)) if look.limits else layer.metadata[KEY].limits
    if not np.array_equal(limits, layer.contrast_limits):
        layer.contrast_limits = tuple(limits)
    if layer.gamma != look.gamma:
        layer.gamma = look.gamma


def _missing_as_nan(block: np.ndarray) -> np.ndarray:
    return np.where(holds_data(block), for_opencv(block[..., 0]), np.float32("nan"))


def is_helper(layer: Layer) -> bool:
    """Whether a panel has made it, to look at or to draw on. A copy that the user makes of one is none."""
    return layer.metadata.get(HELPER) == id(layer)


def is_picture(layer: Layer) -> bool:
    """Whether it is a single 2D image of the user's."""
    return isinstance(layer, ImageLayer) and layer.ndim == 2 and not is_helper(layer)


def image_of(layer: ImageLayer) -> Image:
    """A layer's image, made now if another reader opened it, or its data was copied or replaced."""
    data, known = layer.data[0] if layer.multiscale else layer.data, layer.metadata.get(KEY)
    limits = layer.contrast_limits[0], layer.contrast_limits[1]
    if not isinstance(known, Shown) or known.image.shape != data.shape[:2]:
        path = Path(layer.source.path) if layer.source.path and Path(layer.source.path).is_file() else None
        image = Image(as_pixels(data), layer.name, guess_modality(layer.name), path=path)
        known = Shown(_completed(image) if path else image, data, limits, plain=not path)
        _manage_colours(layer, known.image.profile)
    elif known.data is not data:
        image = replace(known.image, pixels=as_pixels(data), stored_levels=(), stamp=None)
        known = Shown(image, data, limits, known.plain)
    layer.metadata[KEY] = known
    return known.image if known.image.name == layer.name else replace(known.image, name=layer.name)


def _completed(image: Image) -> Image:
    """Restore what another reader dropped of an image's file: its profile, its ppi and its full depth."""
    assert image.path is not None
    try:
        ours = read_image(image.path)
    except FileError:  # a format that only the other reader knows
        return image
    same = False
    if ours.pixels.shape == image.pixels.shape:
        corner = np.s_[: COMPARED // 2, :COMPARED]
        full, theirs = (one.pixels[corner].astype(np.float32) for one in (ours, image))
        reduced = ours.pixels.dtype == np.uint16 and image.pixels.dtype == np.uint8
        same = bool(np.allclose(full / 257 if reduced else full, theirs, atol=2, equal_nan=True))
        image = replace(image, pixels=ours.pixels) if same and reduced else image
    return replace(
        image,
        ppi=ours.ppi,
        aspect=ours.aspect if same else 1,
        credits=ours.credits,
        profile=ours.profile,
        upright=same or not ours.turned,
        stamp=ours.stamp if same else None,
    )


def as_pixels(data: Any) -> Pixels:
    """NumPy, Dask or Zarr data, as the engine reads it."""
    native = np.dtype(np.uint8) if data.dtype == bool else np.dtype(data.dtype).newbyteorder("=")
    if isinstance(data, np.ndarray):
        return np.ascontiguousarray(data, native)
    return Computed(
        data.shape, native, lambda rows, columns: np.ascontiguousarray(data[rows, columns], native)
    )


def discard(viewer: Any, layer: Layer | None) -> None:
    if layer is not None and layer in viewer.layers:
        viewer.layers.remove(layer)
