"""Read TIFF files."""

from pathlib import Path

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, RESUNIT

from napari_paintreg.errors import FileError
from napari_paintreg.images.channels import opaque
from napari_paintreg.images.image import Image
from napari_paintreg.images.limits import MOST_PIXELS, MOST_PIXELS_AT_ONCE, check_size
from napari_paintreg.images.pixels import Pixels, converted, load, oriented
from napari_paintreg.images.pyramid import HELD_BYTES
from napari_paintreg.images.tiff_pixels import TiffPixels

_ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
_SPACES = {PHOTOMETRIC.SEPARATED: "CMYK", PHOTOMETRIC.CIELAB: "Lab", PHOTOMETRIC.CFA: "camera raw"}


def read_tiff(path: Path) -> Image:
    with tifffile.TiffFile(path) as file:
        if not file.pages:
            raise FileError(path, "it is cut short or damaged: no picture was found in it")
        page, *smaller = _pages(path, file)
        orientation = int(page.tags.valueof("Orientation", 1))
        pixels = oriented(_pixels(path, page, page.nbytes <= HELD_BYTES), orientation)
        if page.nbytes <= HELD_BYTES:
            pixels, smaller = load(pixels), []
        levels = tuple(oriented(_pixels(path, level, False), orientation) for level in smaller)
        return Image(
            pixels, ppi=_ppi(page), profile=page.iccprofile, stored_levels=levels, turned=orientation > 1
        )


def _pages(path: Path, file: tifffile.TiffFile) -> list[tifffile.TiffPage]:
    """The picture, then the levels of its pyramid. Thumbnails and masks are passed over."""
    first = file.pages.first
    check_size(path, first.imagelength, first.imagewidth, MOST_PIXELS)
    pages = [page.aspage() for page in (*file.pages, *(first.pages or ()))]
    page = max(pages, key=lambda page: page.imagelength * page.imagewidth)
    ratio = page.imagelength / page.imagewidth
    others = [other for other in pages if other is not page and not (other.is_reduced or other.is_mask)]
    rivals = [
        other
        for other in others
        if other.imagewidth > 0.75 * page.imagewidth or abs(other.imagelength - other.imagewidth * ratio) > 4
    ]
    count = max(1 + len(rivals), page.imagedepth, (file.imagej_metadata or {}).get("images", 1))
    if count > 1:
        raise FileError(path, f"it holds {count} pictures; save the one you need as a file of its own")
    levels = [page]
    for other in sorted(pages, key=lambda page: -page.imagewidth):
        alike = (other.dtype, other.samplesperpixel) == (page.dtype, page.samplesperpixel)
        if alike and abs(other.imagewidth - levels[-1].imagewidth / 2) <= 1:
            levels.append(other)
    return levels


def _pixels(path: Path, page: tifffile.TiffPage, at_once: bool) -> Pixels:
    in_pieces = page.is_final or len(page.dataoffsets) > page.samplesperpixel
    check_size(path, page.imagelength, page.imagewidth, MOST_PIXELS if in_pieces else MOST_PIXELS_AT_ONCE)
    ends = np.add(page.dataoffsets, page.databytecounts)
    if ends.max() > page.parent.filehandle.size:
        raise FileError(path, "it is cut short: part of the picture is missing")
    channels = _channels(path, page)
    bits, photometric, palette = page.bitspersample, page.photometric, page.colormap
    every_sample = channels == list(range(page.samplesperpixel))

    def interpret(samples: np.ndarray) -> np.ndarray:
        block = samples if every_sample else samples[..., channels]
        if palette is not None and photometric == PHOTOMETRIC.PALETTE:
            return np.asarray(
                (palette.T >> 8 * int(palette.max() > 255)).astype(np.uint8)[block[..., 0].astype(np.uint16)]
            )
        if photometric == PHOTOMETRIC.MINISWHITE:
            white = {"u": 2**bits - 1, "i": -1, "b": 1, "f": 1}[block.dtype.kind]
            block = np.dstack([white - block[..., 0], block[..., 1:]]).astype(block.dtype)
        if bits == 1:
            block = block.astype(np.uint8) * np.uint8(opaque(np.uint8))
        return block[..., 0] if block.shape[2] == 1 else block

    if not at_once:
        return converted(TiffPixels(path, page), interpret)
    planes = page.asarray(squeeze=False, maxworkers=4)[:, 0]
    return np.ascontiguousarray(interpret(planes[0] if len(planes) == 1 else np.dstack(list(planes))))


def _channels(path: Path, page: tifffile.TiffPage) -> list[int]:
    """Which samples to keep: colour, then transparency. Photoshop's saved selections are dropped."""
    jpeg_colour = page.photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG
    if page.photometric == PHOTOMETRIC.RGB or jpeg_colour:
        colours = 3
    elif page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.PALETTE):
        colours = 1
        if page.samplesperpixel > 2:
            raise FileError(path, f"it holds {page.samplesperpixel} bands; save each as a file of its own")
    else:
        space = _SPACES.get(PHOTOMETRIC(page.photometric), PHOTOMETRIC(page.photometric).name)
        raise FileError(path, f"its colours are stored as {space}; convert it to RGB or greyscale")
    alphas = [colours + index for index, kind in enumerate(page.extrasamples) if kind in _ALPHAS]
    return [*range(colours), *alphas[:1]]


def _ppi(page: tifffile.TiffPage) -> float | None:
    if "XResolution" not in page.tags or page.resolutionunit == RESUNIT.NONE:
        return None
    if 0 in (*page.tags.valueof("XResolution"), *page.tags.valueof("YResolution", ())):
        return None
    return float(page.get_resolution(RESUNIT.INCH)[0])
