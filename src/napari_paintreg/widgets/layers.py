"""Show an engine image as a napari layer, and take any image layer as an engine image."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Image as ImageLayer
from napari.layers import Layer

from napari_paintreg.errors import FileError
from napari_paintreg.images.channels import for_opencv, has_alpha, holds_data, is_colour, shown_range
from napari_paintreg.images.colour import differs, in_colours_of
from napari_paintreg.images.image import Image, Modality, guess_modality
from napari_paintreg.images.pixels import Computed, Pixels, converted, load
from napari_paintreg.images.pyramid import Pyramid
from napari_paintreg.images.reader import read_image
from napari_paintreg.mosaic.result import Mosaic
from napari_paintreg.progress import Progress, silent
from napari_paintreg.viewing.plates import Look
from napari_paintreg.widgets.internals import convert_for_display

KEY = "paintreg"  # in a layer's metadata
COMPARED = 1024  # px of a corner by which two readings of a file are compared
SMALLEST_LEVEL = 256  # px: napari redraws its thumbnail from the last level at every refresh


@dataclass(eq=False)
class Shown:
    """What the panels know of an image layer, as long as its data is still `data`."""

    image: Image
    data: object
    modality: Modality
    mm_per_px: float | None = None  # only once the user has confirmed it
    derived: bool = False  # made by a panel to look at, not to work on
    mosaic: Mosaic | None = None  # if it is one
    foreign: bool = False  # opened by another reader, and not yet compared with its file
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


def layer_data(
    image: Image, levels: list[Pixels] | None = None, *, derived: bool = False
) -> tuple[Any, dict[str, Any], str]:
    """The data and options of a layer that shows `image`."""
    levels = levels or levels_of(image)
    low, high = shown_range(load(levels[max(0, len(levels) - 2)]))
    if has_alpha(image.pixels) and not is_colour(
        image.pixels
    ):  # napari has no grey with alpha, but leaves NaN transparent
        levels = [converted(level, _missing_as_nan) for level in levels]
    options = {
        "name": image.name,
        "rgb": is_colour(image.pixels),
        "multiscale": len(levels) > 1,
        "contrast_limits": (low, high),
        "scale": (1 if derived else image.aspect, 1),  # a derived layer follows its image
        "metadata": {KEY: Shown(image, levels[0], image.modality, derived=derived)},
    }
    return levels if len(levels) > 1 else levels[0], options, "image"


def make_layer(image: Image, levels: list[Pixels] | None = None, *, derived: bool = False) -> ImageLayer:
    data, options, _ = layer_data(image, levels, derived=derived)
    layer = ImageLayer(data, **options)
    _manage_colours(layer, image.profile)
    return layer


def _manage_colours(layer: ImageLayer, profile: bytes | None) -> None:
    if layer.rgb and differs(profile):
        convert_for_display(layer, lambda block: in_colours_of(block, profile))


def looking_like(layer: ImageLayer, model: ImageLayer) -> ImageLayer:
    layer.contrast_limits, layer.gamma, layer.colormap = model.contrast_limits, model.gamma, model.colormap
    return layer


def look_of(layer: ImageLayer) -> Look:
    low, high = map(float, layer.contrast_limits)
    # A file that another reader reduced to 8 bits is worked on at its full depth.
    deeper = 257 if layer.dtype == np.uint8 and image_of(layer).pixels.dtype == np.uint16 else 1
    return Look((low * deeper, high * deeper), float(layer.gamma))


def twin_of(layer: ImageLayer) -> ImageLayer:
    """The same picture, for another view."""
    return looking_like(make_layer(image_of(layer)), layer)


def _missing_as_nan(block: np.ndarray) -> np.ndarray:
    return np.where(holds_data(block), for_opencv(block[..., 0]), np.float32("nan"))


def is_picture(layer: Layer) -> bool:
    """Whether the panels can work on a layer: a single 2D image that is not one of their displays."""
    known = layer.metadata.get(KEY)
    return (
        isinstance(layer, ImageLayer) and layer.ndim == 2 and not (isinstance(known, Shown) and known.derived)
    )


def shown(layer: ImageLayer) -> Shown:
    """The layer's entry, made now if another reader opened it, or its data was copied or replaced."""
    data = layer.data[0] if layer.multiscale else layer.data
    known = layer.metadata.get(KEY)
    if isinstance(known, Shown) and known.data is data:
        return known
    if isinstance(known, Shown) and known.image.pixels.shape[:2] == data.shape[:2]:
        entry = replace(
            known,
            image=replace(known.image, pixels=as_pixels(data), stored_levels=(), stamp=None),
            data=data,
            mosaic=None,
        )
    else:
        path = Path(layer.source.path) if layer.source.path else None
        image = Image(as_pixels(data), layer.name, path=path if path and path.is_file() else None)
        entry = Shown(image, data, guess_modality(layer.name), foreign=bool(image.path), plain=not image.path)
    layer.metadata[KEY] = entry
    return entry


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


def image_of(layer: ImageLayer) -> Image:
    """The layer's image, under the name and modality that the user has given it."""
    known = shown(layer)
    if known.foreign:
        known.image, known.foreign = _completed(known.image), False
        _manage_colours(layer, known.image.profile)
    if (known.image.name, known.image.modality) != (layer.name, known.modality):
        known.image = replace(known.image, name=layer.name, modality=known.modality)
    return known.image


def show_only(viewer: Any, *layers: Layer | None) -> None:
    """Hide the images that would cover the given layers, or lie beside them."""
    for layer in viewer.layers:
        if (isinstance(layer, ImageLayer) or layer in layers) and layer.visible != (layer in layers):
            layer.visible = layer in layers


def bring_to_top(viewer: Any, layer: Layer) -> None:
    if layer not in viewer.layers:
        viewer.layers.append(layer)
    elif viewer.layers[-1] is not layer:
        viewer.layers.move(viewer.layers.index(layer), len(viewer.layers))


def activate(viewer: Any, layer: Layer) -> None:
    bring_to_top(viewer, layer)
    layer.visible = True
    viewer.layers.selection.active = layer


def bind_keys(layer: Layer, keys: Mapping[str, Callable[[], None]]) -> None:
    for key, action in keys.items():
        layer.bind_key(key, lambda layer, action=action: action(), overwrite=True)


def stack(viewer: Any, *layers: Layer | None) -> None:
    """Have layers in the viewer, each above the one before, without taking the user's tool out of their hand."""
    wanted = [layer for layer in layers if layer is not None]
    if [layer for layer in viewer.layers if layer in wanted] != wanted:
        active = viewer.layers.selection.active
        mode = getattr(active, "mode", None)
        for layer in wanted[1:]:
            bring_to_top(viewer, layer)
        if active in wanted:
            viewer.layers.selection.active, active.mode = active, mode


def discard(viewer: Any, layer: Layer | None) -> None:
    if layer is not None and layer in viewer.layers:
        viewer.layers.remove(layer)
