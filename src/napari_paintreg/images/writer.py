"""The one writer: tiled TIFF with ZIP compression, which Photoshop, Fiji and libvips all open."""

import json
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import partial
from os import PathLike
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile

from napari_paintreg.errors import UsageError
from napari_paintreg.images.atomic import atomic_file
from napari_paintreg.images.channels import has_alpha, is_colour
from napari_paintreg.images.image import Image, as_image
from napari_paintreg.images.pixels import Pixels, Window, tiles
from napari_paintreg.progress import Progress, in_parallel, part, silent

TILE = 512  # px
SOFTWARE = "napari-paintreg"
CLASSIC_BYTES = 2**32 - 2**26  # what a classic TIFF can hold even if nothing compresses


def write_image(
    path: str | PathLike[str],
    image: Image | np.ndarray,
    *,
    description: Mapping[str, object] | None = None,
    levels: Sequence[Pixels] = (),
    progress: Progress = silent,
) -> None:
    """Save an image with its depth, ppi and profile, tile by tile on all cores, whole or not at all.

    `description` says how the image was made; it is stored as JSON in the ImageDescription tag.
    `levels`, each half the size of the one before, make it a pyramid.
    """
    image = as_image(image)
    path, pages = Path(path), [image.pixels, *levels]
    if image.path and path.exists() and image.path.exists() and path.samefile(image.path):
        raise UsageError(f"{path} is the original, which is never overwritten. Choose another name.")
    with (
        atomic_file(path) as file,
        tifffile.TiffWriter(
            file, bigtiff=sum(page.nbytes for page in pages) > CLASSIC_BYTES, byteorder="<"
        ) as writer,
    ):
        for index, pixels in enumerate(pages):
            share = part(progress, 1 - 0.25**index, 1 - 0.25 ** (index + 1) * (index < len(levels)))
            predictor = pixels.dtype.kind != "f" and pixels.dtype.itemsize <= 4
            encode, ppi = partial(_encode, pixels, predictor), image.ppi and image.ppi / 2**index
            with closing(
                in_parallel(encode, tiles(pixels.shape, TILE), share, f"Writing {path.name}")
            ) as encoded:
                writer.write(
                    encoded,
                    shape=pixels.shape,
                    dtype=pixels.dtype,
                    tile=(TILE, TILE),
                    compression="adobe_deflate",
                    predictor=2 if predictor else None,
                    photometric="rgb" if is_colour(pixels) else "minisblack",
                    planarconfig="contig" if pixels.ndim == 3 else None,
                    extrasamples=["unassalpha"] if has_alpha(pixels) else None,
                    resolution=(ppi, ppi) if ppi else None,
                    resolutionunit="inch" if ppi else None,
                    iccprofile=image.profile if _profile_fits(image) else None,
                    description=json.dumps(description) if description else None,
                    software=SOFTWARE,
                    subfiletype=int(index > 0),
                    metadata=None,
                )


def _encode(pixels: Pixels, predictor: bool, window: Window) -> bytes:
    block = pixels[window]
    tile = np.zeros((TILE, TILE, *block.shape[2:]), block.dtype.newbyteorder("<"))
    height, width = block.shape[:2]
    if predictor:
        tile[:height, 0] = block[:, 0]
        np.subtract(block[:, 1:], block[:, :-1], out=tile[:height, 1:width])
    else:
        tile[:height, :width] = block
    return bytes(imagecodecs.deflate_encode(tile, level=1))


def write_png(path: Path, colours: np.ndarray) -> None:
    """A figure, from (rows, columns, 3) uint8 in sRGB."""
    from PIL import Image as Drawing
    from PIL import PngImagePlugin

    notes = PngImagePlugin.PngInfo()
    notes.add_text("Software", SOFTWARE)
    notes.add(b"sRGB", b"\x01")
    with atomic_file(path) as file:
        Drawing.fromarray(colours).save(file, "png", pnginfo=notes, compress_level=3)


def _profile_fits(image: Image) -> bool:
    """An RGB profile does not describe an X-ray that is now grey. The colour space is at byte 16."""
    return image.profile is not None and (is_colour(image.pixels) or image.profile[16:20] != b"RGB ")
