"""The reader, writer and sample that `napari.yaml` offers."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import napari
import numpy as np
from napari.layers import Image as ImageLayer
from napari.utils.io import imsave

from napari_paintreg.errors import Cancelled, UsageError
from napari_paintreg.images.image import Image
from napari_paintreg.images.pixels import Pixels
from napari_paintreg.images.stack_reader import read_any
from napari_paintreg.images.writer import is_ours, write_image
from napari_paintreg.progress import Progress, in_steps
from napari_paintreg.sample.canvas import make_canvas_sample
from napari_paintreg.sample.capture import make_sample
from napari_paintreg.widgets.common.jobs import waited_for
from napari_paintreg.widgets.viewer.layers import KEY, Shown, as_pixels, layer_data, levels_of, make_layer

LayerData = tuple[Any, dict[str, Any], str]
NO_LAYERS = (None,)  # napari's word for "read, and nothing to add"


def get_reader(path: str | list[str]) -> Callable[[str | list[str]], list[ImageLayer] | list[tuple[None]]]:
    return _read


def _read(paths: str | list[str]) -> list[ImageLayer] | list[tuple[None]]:
    def opened(path: str, progress: Progress) -> tuple[Image, list[Pixels]]:
        image = read_any(Path(path), progress)
        return image, levels_of(image, progress)

    paths = [paths] if isinstance(paths, str) else paths
    with suppress(Cancelled):
        work = partial(in_steps, [partial(opened, path) for path in paths])
        return [make_layer(*each) for each in waited_for(work, f"Opening {Path(paths[0]).name}")]
    return [NO_LAYERS]


def get_project_reader(path: str) -> Callable[[str], list[tuple[None]]]:
    """A project that is dropped on napari opens with its panel."""

    def read(path: str) -> list[tuple[None]]:
        _, panel = napari.current_viewer().window.add_plugin_dock_widget("napari-paintreg", "Project")
        panel.session.files.open([Path(path)])
        return [NO_LAYERS]

    return read


def write_layer(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    """Save a picture that we opened or made, with all that is known of it. Other layers are left to napari."""
    full, known = data[0] if attributes.get("multiscale") else data, attributes.get("metadata", {}).get(KEY)
    viewer = napari.current_viewer()
    entries = [known, *(layer.metadata.get(KEY) for layer in (viewer.layers if viewer else ()))]
    for original in (entry.image.path for entry in entries if isinstance(entry, Shown)):
        if original and original.exists() and Path(path).exists() and original.samefile(path):
            raise UsageError(f"{path} is an original, which is never overwritten. Choose another name.")
    if not isinstance(known, Shown) or known.plain or known.image.shape != full.shape[:2]:
        imsave(path, np.asarray(full))
        return [path]
    if Path(path).exists() and not is_ours(Path(path)):
        raise UsageError(f"{path} was not saved by Paintreg, and may be an original. Choose another name.")
    write_image(path, known.image if known.data is full else replace(known.image, pixels=as_pixels(full)))
    return [path]


def sample_layers(make: Callable[[], Any] = make_sample) -> list[LayerData]:
    with suppress(Cancelled):
        return list(map(layer_data, waited_for(lambda _: make(), "Painting the sample").images[::-1]))
    return []


def canvas_layers() -> list[LayerData]:
    return sample_layers(make_canvas_sample)
