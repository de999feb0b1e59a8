"""Write a stack on the reference's grid, or the reference on the stack's."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_paintreg import __version__
from napari_paintreg.geometry.transform import Reversed, Transform
from napari_paintreg.geometry.warp import Interpolation, Warped, warp_image
from napari_paintreg.images.channels import as_type
from napari_paintreg.images.image import Image
from napari_paintreg.images.pixels import Computed, Pixels, converted
from napari_paintreg.images.pyramid import Pyramid
from napari_paintreg.images.tiff_stack import write_bands
from napari_paintreg.images.writer import write_image
from napari_paintreg.progress import Progress

# Added before rounding, which would otherwise wipe out counts that are sparse.
_DITHER = np.random.default_rng(0).uniform(-0.5, 0.5, (127, 127))


def write_aligned_stack(
    path: Path, scan: Image, transform: Transform, like: Image, note: str, progress: Progress
) -> None:
    """Every band in its own type, on the grid of `like`. Linear sampling makes up no value beyond those measured."""
    stack = scan.bands
    assert stack is not None
    nothing = stack.dtype.type(np.nan if stack.dtype.kind == "f" else stack.no_data or 0)

    def weighted(block: np.ndarray) -> np.ndarray:
        known = np.isfinite(values := stack.measured(block))
        return np.dstack([np.where(known, values, 0), known, known]).astype(np.float32)

    def carried(band: Pixels) -> Pixels:
        """Where data is missing, weights are sampled beside the values, so that a hole does not grow."""
        whole = isinstance(band, np.ndarray) and np.isfinite(stack.measured(band)).all()
        source = Pyramid(converted(band, stack.measured if whole else weighted))
        warped = Warped(source, transform, like.shape, alpha=True, interpolation=Interpolation.LINEAR)

        def read(rows: slice, columns: slice) -> np.ndarray:
            block = warped[rows, columns]
            values = block[..., 0] if whole else block[..., 0] / np.maximum(block[..., 1], 0.5)
            if stack.dtype.kind != "f":
                dither = _DITHER[np.ix_(*(np.r_[side] % len(_DITHER) for side in (rows, columns)))]
                values = values + dither * ~np.isclose(values, np.rint(values), rtol=1e-6)
            return np.where(block[..., 1] >= 0.5, as_type(values, stack.dtype), nothing)

        return Computed(like.shape, stack.dtype, read)

    words = {"processing": f"{note} No data is {nothing}.", "version": __version__}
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
