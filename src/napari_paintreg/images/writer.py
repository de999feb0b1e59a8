"""The one writer: TIFF with ZIP compression, in a form that Photoshop, ImageJ and libvips all open."""

import json
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import tifffile

from napari_paintreg.errors import UsageError
from napari_paintreg.images.atomic import atomic_file
from napari_paintreg.images.channels import has_alpha, holds_data, is_colour, opaque
from napari_paintreg.images.credits import ARTIST, COPYRIGHT, XMP, Credits
from napari_paintreg.images.image import Image, as_image
from napari_paintreg.images.pixels import Pixels, Window, in_bands, tiles
from napari_paintreg.progress import Progress, in_parallel, part, silent
from napari_paintreg.threads import one_blas_thread

TILE = 512  # px
STRIP = 32  # rows
SOFTWARE = "napari-paintreg"
CLASSIC_BYTES = 2**32 - 2**26  # what a classic TIFF can hold even if nothing compresses


@one_blas_thread()
def write_image(
    path: str | PathLike[str],
    image: Image | np.ndarray,
    *,
    description: Mapping[str, object] | None = None,
    levels: Sequence[Pixels] | None = None,
    progress: Progress = silent,
) -> None:
    """Save an image as TIFF with its depth, ppi, profile and credits, on all cores, whole or not at all.

    Parameters
    ----------
    path : path
    image : Image or (rows, columns[, channels]) array
    description : dict, optional
        How the image was made; it is stored as JSON in the ImageDescription tag.
    levels : sequence of pixels, optional
        Each half the size of the one before. They make it a tiled pyramid.

    Examples
    --------
    >>> write_image("irr aligned.tif", alignment.apply(infrared))
    """
    path, image = Path(path), Image(image) if isinstance(image, np.ndarray) else as_image(image)
    if image.path and path.exists() and image.path.exists() and path.samefile(image.path):
        raise UsageError(f"{path} is the original, which is never overwritten. Choose another name.")
    pages, stage = [image.pixels, *(levels or ())], f"Writing {path.name}"
    big = sum(page.nbytes for page in pages) > CLASSIC_BYTES
    with atomic_file(path) as file, tifffile.TiffWriter(file, bigtiff=big, byteorder="<") as writer:
        if levels is None and not big:
            _write_strips(writer, image.pixels, tags_of(image, description, 0), progress, stage)
            return
        for index, pixels in enumerate(pages):
            share = part(progress, 1 - 0.25**index, 1 - 0.25 ** (index + 1) * (index + 1 < len(pages)))
            _write_tiles(writer, pixels, tags_of(image, description, index), share, stage)


def is_ours(path: Path) -> bool:
    """Whether a file is a TIFF that `write_image` saved."""
    try:
        with tifffile.TiffFile(path) as file:
            return bool(file.pages.first.software == SOFTWARE)
    except Exception:  # whatever cannot be recognised is somebody's file
        return False


def tags_of(image: Image, description: Mapping[str, object] | None, level: int) -> dict[str, Any]:
    ppi, xmp = image.ppi and image.ppi / 2**level, image.credits.xmp
    texts: list[tuple[Any, ...]] = [(number, "s", 0, text) for number, text in image.credits.tags.items()]
    return {
        "photometric": "rgb" if is_colour(image.pixels) else "minisblack",
        "resolution": (ppi or 1, (ppi or 1) / image.aspect),
        "resolutionunit": "inch" if ppi else "none",
        "iccprofile": image.profile if _profile_fits(image) else None,
        "description": json.dumps(description) if description else None,
        "software": SOFTWARE,
        "subfiletype": int(level > 0),
        "extratags": texts + ([(XMP, "B", len(xmp), xmp)] if xmp else []),
        "metadata": None,
    }


def _layout(shape: tuple[int, ...], dtype: np.dtype) -> dict[str, Any]:
    return {
        "shape": shape,
        "dtype": dtype,
        "planarconfig": "contig" if len(shape) == 3 else None,
        "extrasamples": ["unassalpha"] if shape[2:] in ((2,), (4,)) else None,
    }


def _deflated(block: np.ndarray) -> bytes:
    return bytes(
        imagecodecs.deflate_encode(np.ascontiguousarray(block, block.dtype.newbyteorder("<")), level=1)
    )


def _write_strips(
    writer: tifffile.TiffWriter, pixels: Pixels, tags: Mapping[str, Any], progress: Progress, stage: str
) -> None:
    """ImageJ reads no tiles, no predictor with ZIP, no grey with alpha, and deep colour with alpha only raw.

    So a grey picture's "no data" goes on a second page, as TIFF's transparency mask.
    """
    masked = has_alpha(pixels) and not is_colour(pixels) and not _has_soft_alpha(pixels)
    raw = has_alpha(pixels) and is_colour(pixels) and pixels.dtype.itemsize > 1
    mask: list[bytes] = []

    def encode(strip: np.ndarray) -> tuple[bytes, bytes]:
        if masked:
            return _deflated(strip[..., 0]), _deflated(np.packbits(holds_data(strip), axis=1))
        return strip.astype(strip.dtype.newbyteorder("<"), copy=False).tobytes() if raw else _deflated(
            strip
        ), b""

    def strips() -> Generator[bytes, None, None]:
        for band in in_bands(pixels.__getitem__, pixels.shape, TILE, progress, stage):
            for picture, present in in_parallel(encode, np.split(band, range(STRIP, len(band), STRIP))):
                mask.append(present)
                yield picture

    layout = _layout(pixels.shape[:2] if masked else pixels.shape, pixels.dtype)
    with closing(strips()) as encoded:
        writer.write(
            encoded, rowsperstrip=STRIP, compression=None if raw else "adobe_deflate", **layout, **tags
        )
    if masked:
        writer.write(
            iter(mask),
            shape=pixels.shape[:2],
            dtype=bool,
            rowsperstrip=STRIP,
            compression="adobe_deflate",
            photometric="mask",
            subfiletype=tifffile.FILETYPE.MASK,
            metadata=None,
        )


def _has_soft_alpha(pixels: Pixels) -> bool:
    """Results, which are lazy, never have."""
    if not isinstance(pixels, np.ndarray):
        return False
    return bool(((pixels[..., -1] != 0) & (pixels[..., -1] != opaque(pixels.dtype))).any())


def _write_tiles(
    writer: tifffile.TiffWriter, pixels: Pixels, tags: Mapping[str, Any], progress: Progress, stage: str
) -> None:
    predictor = pixels.dtype.kind != "f" and pixels.dtype.itemsize <= 4
    encode = partial(_encode_tile, pixels, predictor)
    with closing(in_parallel(encode, tiles(pixels.shape, TILE), progress, stage)) as encoded:
        writer.write(
            encoded,
            tile=(TILE, TILE),
            compression="adobe_deflate",
            predictor=2 if predictor else None,
            **_layout(pixels.shape, pixels.dtype),
            **tags,
        )


def _encode_tile(pixels: Pixels, predictor: bool, window: Window) -> bytes:
    block = pixels[window]
    tile = np.zeros((TILE, TILE, *block.shape[2:]), block.dtype)
    height, width = block.shape[:2]
    if predictor:
        tile[:height, 0] = block[:, 0]
        np.subtract(block[:, 1:], block[:, :-1], out=tile[:height, 1:width])
    else:
        tile[:height, :width] = block
    return _deflated(tile)


def write_png(path: Path, colours: np.ndarray, credits: Credits, ppi: float | None = None) -> None:
    """A figure, from (rows, columns, 3) uint8 in sRGB."""
    from PIL import Image as Drawing
    from PIL import PngImagePlugin

    notes = PngImagePlugin.PngInfo()
    notes.add_text("Software", SOFTWARE)
    notes.add(b"sRGB", b"\x01")
    for word, number in (("Author", ARTIST), ("Copyright", COPYRIGHT)):
        if text := credits.text(number):
            notes.add_text(word, text)
    with atomic_file(path) as file:
        Drawing.fromarray(colours).save(file, "png", pnginfo=notes, compress_level=1, dpi=ppi and (ppi, ppi))


def _profile_fits(image: Image) -> bool:
    """An RGB profile does not describe an X-ray that is now grey. The colour space is at byte 16."""
    return image.profile is not None and (is_colour(image.pixels) or image.profile[16:20] != b"RGB ")
