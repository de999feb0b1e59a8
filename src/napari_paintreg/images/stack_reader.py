"""Open a stack, from one file or from the files of one scan."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from napari_paintreg.errors import FileError, HoldsBands, UsageError
from napari_paintreg.images.channels import holds_data, to_grey
from napari_paintreg.images.disk_array import blank, computed
from napari_paintreg.images.envi import header_of, read_envi
from napari_paintreg.images.hot_pixels import without_hot_pixels
from napari_paintreg.images.image import Image, guess_modality
from napari_paintreg.images.pixels import Window
from napari_paintreg.images.reader import decoding, name_of, read_image
from napari_paintreg.images.stack import Stack
from napari_paintreg.images.tiff_pixels import stamp_of
from napari_paintreg.images.tile_loader import TileLoader
from napari_paintreg.progress import Progress, part, silent


def read_any(path: Path, progress: Progress = silent) -> Image:
    """A single picture, or a stack."""
    try:
        return read_image(path)
    except HoldsBands:
        return read_stack(path, progress=progress)


def read_stack(
    source: str | PathLike[str] | Sequence[str | PathLike[str]], *, progress: Progress = silent
) -> Image:
    """Open XRF maps or a spectral cube. Its bands are read as they are needed. Raises `FileError`.

    Parameters
    ----------
    source : path, or sequence of paths
        A multi-page, ImageJ, OME or PyMca TIFF; an ENVI header; or the files of one scan, each a band.

    Returns
    -------
    Image
        The mean of the bands, by which they are all aligned. Its `bands` are the `Stack`.

    Examples
    --------
    >>> scan = read_stack("scan.hdr")
    >>> save_alignment(align(visible, scan), visible, scan, "aligned")
    """
    paths = [Path(one).absolute() for one in ([source] if isinstance(source, str | PathLike) else source)]
    if not paths:
        raise UsageError("A stack needs at least one file.")
    with decoding(paths[0]):
        about: dict[str, Any]
        if len(paths) > 1:
            stack, about = _of_files(paths, part(progress, 0, 0.5))
        elif header := header_of(paths[0]):
            stack, about = read_envi(header), {"name": name_of(header), "path": header}
        else:
            from napari_paintreg.images.tiff_stack import read_tiff_stack

            stack, about = read_tiff_stack(paths[0])
            about |= {"name": name_of(paths[0]), "path": paths[0]}
        stack.fill_with_mean(
            mean := blank(stack.shape[1:], np.float32), part(progress, 0.5 * (len(paths) > 1), 1)
        )
        cleaned = without_hot_pixels(mean)
        stack.mean = mean if cleaned is mean else computed(cleaned, part(progress, 1, 1), "Reading the bands")
    return Image(
        stack.mean,
        modality=guess_modality(about["name"]),
        stamp=stack.files[about["path"]],
        stack=stack,
        **about,
    )


def in_natural_order(paths: Sequence[Path]) -> list[Path]:
    """So that 950 nm comes before 1000 nm."""
    return sorted(
        paths, key=lambda path: re.sub(r"[0-9]+", lambda digits: digits[0].zfill(12), path.name.casefold())
    )


def _of_files(paths: Sequence[Path], progress: Progress) -> tuple[Stack, dict[str, Any]]:
    """What the files' names have in common names the stack, and the rest of each names its band."""
    loader, images = TileLoader(), list[Image]()
    for path in paths:
        progress(len(images) / len(paths), f"Opening {path.name}")
        images.append(image := loader.read(path))
        if image.shape != images[0].shape:
            raise FileError(path, f"it is not of the size of {paths[0].name}, so the two are not of one scan")
    dtype = np.result_type(*(image.pixels.dtype for image in images))

    def grey(block: np.ndarray) -> np.ndarray:
        return np.where(holds_data(block), to_grey(block), np.nan if dtype.kind == "f" else 0).astype(dtype)

    def read(bands: slice, window: Window) -> np.ndarray:
        return np.stack([grey(image.pixels[window]) for image in images[bands]])

    common = os.path.commonprefix([image.name for image in images])  # noqa: RUF071 (these are names)
    if all(image.name[len(common.rstrip("0123456789")) :][:1].isdigit() for image in images):
        common = re.sub(r"(?<=[0-9])\.[0-9]*$", "", common)  # a decimal point divides nothing
    common = re.sub(r"[^\W_]*$", "", common)
    names = [image.name.removeprefix(common) for image in images]
    found = [re.search(r"([0-9]+(?:\.[0-9]+)?)[ _]?nm(?![a-z])", name.lower()) for name in names]
    wavelengths = [float(one[1]) for one in found if one] * all(found)
    stack = Stack((len(images), *images[0].shape), dtype, read, names, wavelengths, "nm" * all(found))
    first, name = images[0], common.strip(" _-.") or paths[0].parent.name or "stack"
    about = {
        "name": name,
        "path": paths[0],
        "ppi": first.ppi,
        "aspect": first.aspect,
        "credits": first.credits,
    }
    return replace(stack, files={path: stamp_of(path) for path in paths}), about
