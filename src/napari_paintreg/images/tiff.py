"""Read TIFF files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, RESUNIT

from napari_paintreg.errors import FileError, HoldsBands
from napari_paintreg.images.channels import as_type, has_alpha, is_mask, opaque, with_alpha
from napari_paintreg.images.credits import DATE_TAKEN, EXIF, IPTC, TAGS, XMP, Credits, combined
from napari_paintreg.images.image import Image, Resolution
from napari_paintreg.images.limits import MOST_PIXELS, MOST_PIXELS_AT_ONCE, check_size
from napari_paintreg.images.pixels import Computed, Pixels, converted, load, oriented
from napari_paintreg.images.pyramid import HELD_BYTES
from napari_paintreg.images.tiff_pixels import CHECKS, TiffPixels

_ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
_SPACES = {PHOTOMETRIC.SEPARATED: "CMYK", PHOTOMETRIC.CIELAB: "Lab", PHOTOMETRIC.CFA: "camera raw"}
_PHOTOSHOP = 34377  # the tag of its resources
_IMAGEJ_MM = {
    "m": 1e3,
    "meter": 1e3,
    "inch": 25.4,
    "inches": 25.4,
    "cm": 10,
    "mm": 1,
    "nm": 1e-6,
} | dict.fromkeys(("micron", "microns", "um", "\N{MICRO SIGN}m", r"\u00b5m"), 1e-3)
THUMBNAIL_SIDE = (
    512  # px: an unflagged page up to this size, with under a quarter of the pixels, is a thumbnail
)


def read_tiff(path: Path) -> Image:
    with tifffile.TiffFile(path) as file:
        if not file.pages:
            raise FileError(path, "it is cut short or damaged: no picture was found in it")
        first = file.pages.first
        check_size(path, first.imagelength, first.imagewidth, MOST_PIXELS)
        page, *smaller = _levels(path, file)
        orientation, at_once = int(page.tags.valueof("Orientation", 1)), page.nbytes <= HELD_BYTES
        pixels = _pixels(path, page, at_once)
        masks = [
            one
            for one in _pages(file)
            if one.is_mask and one.offset != page.offset and one.shape == pixels.shape[:2]
        ]
        if masks and not has_alpha(pixels):
            pixels, smaller = _masked(pixels, _pixels(path, masks[0], at_once)), []
        pixels = oriented(pixels, orientation)
        if at_once:
            pixels, smaller = load(pixels), []
        return Image(
            pixels,
            profile=page.iccprofile,
            stored_levels=tuple(oriented(_pixels(path, level, False), orientation) for level in smaller),
            **about_page(file, page),
        )


def about_page(file: tifffile.TiffFile, page: tifffile.TiffPage) -> dict[str, Any]:
    """Its resolution and credits, as fields of an `Image`."""
    orientation = int(page.tags.valueof("Orientation", 1))
    resolution = _resolution(page, file.imagej_metadata or {}).oriented(orientation)
    return {
        "ppi": resolution.ppi,
        "aspect": resolution.aspect,
        "px_per_unit": None if _is_uncalibrated(resolution, file) else resolution.across,
        "turned": orientation > 1,
        "credits": combined(map(_credits, (page, file.pages.first))),
    }


def _pages(file: tifffile.TiffFile) -> list[tifffile.TiffPage]:
    return [page.aspage() for page in (*file.pages, *(file.pages.first.pages or ()))]


def full_pages(file: tifffile.TiffFile) -> list[tifffile.TiffPage]:
    """The pictures in a file, without their masks, thumbnails and reduced copies."""
    pages = _pages(file)
    pages = [page for page in pages if not page.is_mask] or pages
    page = max(pages, key=lambda page: page.imagelength * page.imagewidth)

    def is_rival(other: tifffile.TiffPage) -> bool:
        height, width = other.imagelength, other.imagewidth
        thumbnail = (
            max(height, width) <= THUMBNAIL_SIDE and 4 * height * width < page.imagelength * page.imagewidth
        )
        level = (
            width <= 0.75 * page.imagewidth and abs(height - width * page.imagelength / page.imagewidth) <= 4
        )
        return not (other.is_reduced or thumbnail or level)

    return [other for other in pages if other is page or is_rival(other)]


def _levels(path: Path, file: tifffile.TiffFile) -> list[tifffile.TiffPage]:
    """The picture, then the levels of its pyramid."""
    page, *others = full_pages(file)
    if (count := max(1 + len(others), page.imagedepth, (file.imagej_metadata or {}).get("images", 1))) > 1:
        raise HoldsBands(path, f"it holds {count} pictures")
    levels = [page]
    for other in sorted(_pages(file), key=lambda page: -page.imagewidth):
        alike = (other.dtype, other.samplesperpixel) == (page.dtype, page.samplesperpixel)
        halved = np.subtract(levels[-1].shaped[2:4], np.multiply(other.shaped[2:4], 2))
        if alike and np.abs(halved).max() <= 2:
            levels.append(other)
    return levels


def _masked(pixels: Pixels, mask: Pixels) -> Computed:
    """A page of transparency, as an alpha channel."""
    shape = (*mask.shape, 4 if pixels.ndim == 3 else 2)
    return Computed(shape, pixels.dtype, lambda *window: with_alpha(pixels[window], mask[window] > 0))


def _pixels(path: Path, page: tifffile.TiffPage, at_once: bool) -> Pixels:
    in_pieces = page.is_final or len(page.dataoffsets) > page.samplesperpixel
    check_size(path, page.imagelength, page.imagewidth, MOST_PIXELS if in_pieces else MOST_PIXELS_AT_ONCE)
    ends = np.add(page.dataoffsets, page.databytecounts)
    if ends.max() > page.parent.filehandle.size:
        raise FileError(path, "it is cut short: part of the picture is missing")
    channels = _channels(path, page)
    bits, photometric, palette = page.bitspersample, page.photometric, page.colormap
    every_sample = channels == list(range(page.samplesperpixel))

    premultiplied = len(channels) in (2, 4) and EXTRASAMPLE.ASSOCALPHA in page.extrasamples

    def interpret(samples: np.ndarray) -> np.ndarray:
        block = samples if every_sample else samples[..., channels]
        if premultiplied:
            block = _without_premultiplying(block)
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

    if not at_once or page.compression in CHECKS:  # only this way is it checked for damage
        return converted(TiffPixels(path, page), interpret)
    planes = page.asarray(squeeze=False, maxworkers=4)[:, 0]
    return np.ascontiguousarray(interpret(planes[0] if len(planes) == 1 else np.dstack(list(planes))))


def _without_premultiplying(block: np.ndarray) -> np.ndarray:
    """Associated alpha has darkened the colours where they are partly transparent."""
    alpha = block[..., -1:]
    gain = opaque(block.dtype) / np.where(alpha > 0, alpha, np.inf)
    return np.dstack([as_type(block[..., :-1] * gain, block.dtype), alpha])


def _holds_selections(path: Path, page: tifffile.TiffPage) -> bool:
    """Whether the further samples of a grey page are saved selections or transparency, and not bands."""
    if _PHOTOSHOP in page.tags or "Photoshop" in page.software:
        return True
    rows = slice(page.imagelength // 2, min(page.imagelength // 2 + 256, page.imagelength))
    extras = np.moveaxis(TiffPixels(path, page)[rows, :, 1:], 2, 0)
    return all(is_mask(band) or not band.any() for band in extras)


def _channels(path: Path, page: tifffile.TiffPage) -> list[int]:
    """Which samples to keep: colour, then transparency. Photoshop's saved selections are dropped."""
    jpeg_colour = page.photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG
    if page.photometric == PHOTOMETRIC.RGB or jpeg_colour:
        colours = 3
    elif page.photometric in (
        PHOTOMETRIC.MINISBLACK,
        PHOTOMETRIC.MINISWHITE,
        PHOTOMETRIC.PALETTE,
        PHOTOMETRIC.MASK,
    ):
        colours = 1
        if page.samplesperpixel > 2 and not _holds_selections(path, page):
            raise HoldsBands(path, f"it holds {page.samplesperpixel} bands")
    else:
        space = _SPACES.get(PHOTOMETRIC(page.photometric), PHOTOMETRIC(page.photometric).name)
        raise FileError(path, f"its colours are stored as {space}; convert it to RGB or greyscale")
    alphas = [colours + index for index, kind in enumerate(page.extrasamples) if kind in _ALPHAS]
    return [*range(colours), *alphas[:1]]


def _resolution(page: tifffile.TiffPage, imagej: Mapping[str, object]) -> Resolution:
    """ImageJ names its unit in the description, since TIFF has only the inch and the centimetre."""
    ratios = [page.tags.valueof(name, (0, 0)) for name in ("XResolution", "YResolution")]
    across, down = (ratio[0] / ratio[1] if ratio[1] else 0 for ratio in ratios)
    millimetres = {
        RESUNIT.INCH: 25.4,
        RESUNIT.CENTIMETER: 10,
        RESUNIT.MILLIMETER: 1,
        RESUNIT.MICROMETER: 1e-3,
    }
    unit = _IMAGEJ_MM.get(str(imagej.get("unit")).lower()) or millimetres.get(RESUNIT(page.resolutionunit))
    if unit and (unit_down := _IMAGEJ_MM.get(str(imagej.get("yunit")).lower())):
        down *= unit / unit_down
    return Resolution(across, down, unit and unit / 25.4)


def _is_uncalibrated(resolution: Resolution, file: tifffile.TiffFile) -> bool:
    """Whether Fiji measures it in pixels: it takes 72 to the inch for a program's default."""
    default = (resolution.across, resolution.inches) == (72, 1) and not file.is_imagej
    return default or not resolution.ppi


def _credits(page: tifffile.TiffPage) -> Credits:
    tags = {number: page.tags.valueof(number) for number in TAGS}
    if isinstance(exif := page.tags.valueof(EXIF), dict):
        tags[DATE_TAKEN] = exif.get("DateTimeOriginal")
    return Credits.of(tags, page.tags.valueof(XMP), page.tags.valueof(IPTC))
