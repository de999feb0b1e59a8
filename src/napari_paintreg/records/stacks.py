"""Write a stack on the reference's grid, or the reference on the stack's."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_paintreg import __version__
from napari_paintreg.geometry.transform import Reversed, Transform
from napari_paintreg.geometry.warp import Interpolation, Warped, warp_image
from napari_paintreg.images.image import Image
from napari_paintreg.images.pixels import Pixels, converted
from napari_paintreg.images.pyramid import Pyramid
from napari_paintreg.images.tiff_stack import write_bands
from napari_paintreg.images.writer import write_image
from napari_paintreg.progress import Progress


def write_aligned_stack(
    path: Path, scan: Image, transform: Transform, like: Image, note: str, progress: Progress
) -> None:
    """Every band in its own type, on the grid of `like`. Linear sampling makes up no value beyond those measured."""
    stack = scan.bands
    assert stack is not None
    nothing = np.nan if stack.dtype.kind == "f" else stack.no_data or 0

    def filled(block: np.ndarray) -> np.ndarray:
        values = np.rint(block[..., 0]) if block.dtype.kind == "f" != stack.dtype.kind else block[..., 0]
        return np.where(block[..., 1] > 0, values, nothing).astype(stack.dtype)

    def carried(band: Pixels) -> Pixels:
        band = band if stack.no_data is None else converted(band, stack.measured)
        return converted(
            Warped(Pyramid(band), transform, like.shape, alpha=True, interpolation=Interpolation.LINEAR),
            filled,
        )

    words = {"processing": f"{note} No data is {nothing:g}.", "version": __version__}
    write_bands(path, stack, map(carried, stack.each()), replace(like, credits=scan.credits), words, progress)


def write_reference_on(
    path: Path, reference: Image, moving: Image, transform: Transform, progress: Progress
) -> None:
    """The reference, on the grid of an image that is aligned to it."""
    image = replace(
        warp_image(reference, Reversed.from_(transform), moving.shape, moving.ppi), aspect=moving.aspect
    )
    words = {
        "processing": f"{reference.name}, resampled once onto the grid of {moving.name}.",
        "version": __version__,
    }
    write_image(path, image, description=words, progress=progress)
