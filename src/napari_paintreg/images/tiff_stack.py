"""Read and write TIFF files of many bands: plain pages, and those of ImageJ, OME and PyMca."""

import json
import math
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from napari_paintreg.errors import FileError
from napari_paintreg.images.atomic import atomic_file
from napari_paintreg.images.disk_array import ScratchFile
from napari_paintreg.images.image import Image
from napari_paintreg.images.limits import MOST_PIXELS, check_size
from napari_paintreg.images.pixels import Pixels, Window, in_bands, oriented, window_shape
from napari_paintreg.images.stack import MOST_BANDS, Stack
from napari_paintreg.images.tiff import about_page, full_pages
from napari_paintreg.images.tiff_pixels import TiffPixels, stamp_of
from napari_paintreg.images.writer import CLASSIC_BYTES, SOFTWARE, TILE, tags_of
from napari_paintreg.progress import Progress, part


def read_tiff_stack(path: Path) -> tuple[Stack, dict[str, Any]]:
    """Also what the file says of its resolution and credits, as fields of an `Image`."""
    with tifffile.TiffFile(path) as file:
        pages = full_pages(file)
        first = pages[0]
        check_size(path, first.imagelength, first.imagewidth, MOST_PIXELS)
        grey = first.photometric == tifffile.PHOTOMETRIC.MINISBLACK or (
            first.photometric == tifffile.PHOTOMETRIC.PALETTE and file.is_imagej
        )
        if (
            not grey
            or first.imagedepth > 1
            or any((one.shaped, one.dtype) != (first.shaped, first.dtype) for one in pages)
        ):
            raise FileError(
                path,
                "its pictures are not grey bands of one size; save the one you need as a file of its own",
            )
        if (file.is_ome or file.is_imagej) and sum(side > 1 for side in file.series[0].shape) > 3:
            raise FileError(
                path, f"its bands vary in more than one way ({file.series[0].axes}); save one series of them"
            )
        if (
            max(end for one in pages for end in np.add(one.dataoffsets, one.databytecounts))
            > file.filehandle.size
        ):
            raise FileError(path, "it is cut short: part of the picture is missing")
        stacked = int((file.imagej_metadata or {}).get("images", 1))
        if (count := max(stacked, len(pages)) * first.samplesperpixel) > MOST_BANDS:
            raise FileError(path, f"it claims {count:,} bands; the limit is {MOST_BANDS:,}")
        scratch = ScratchFile()
        if stacked > len(pages):  # past 4 GB, ImageJ describes only the first page
            if not first.is_final or first.dataoffsets[0] + stacked * first.nbytes > file.filehandle.size:
                raise FileError(path, "it is cut short: some of its bands are missing")
            planes = [TiffPixels(path, first, skip=number * first.nbytes) for number in range(stacked)]
        else:
            planes = [TiffPixels(path, page, scratch) for page in pages]
        turned = [oriented(plane, int(first.tags.valueof("Orientation", 1))) for plane in planes]
        named, about, samples = _named(file, pages, count), about_page(file, first), first.samplesperpixel

    def read(bands: slice, window: Window) -> np.ndarray:
        values = np.empty((bands.stop - bands.start, *window_shape(window)), planes[0].dtype)
        for page in range(bands.start // samples, -(-bands.stop // samples)):
            block = np.moveaxis(turned[page][window], 2, 0)[
                max(0, bands.start - page * samples) : bands.stop - page * samples
            ]
            values[max(0, page * samples - bands.start) :][: len(block)] = block
        return values

    shape = count, turned[0].shape[0], turned[0].shape[1]
    return Stack(shape, planes[0].dtype, read, files={path: stamp_of(path)}, **named), about


def _named(file: tifffile.TiffFile, pages: list[tifffile.TiffPage], count: int) -> dict[str, Any]:
    """The bands' names and wavelengths, wherever the program that wrote them keeps those."""
    if pages[0].software == SOFTWARE:
        with suppress(ValueError, KeyError):
            own = json.loads(pages[0].description)
            named = {key: own[key] for key in ("names", "wavelengths", "unit", "no_data")}
            return named | {"bad": frozenset(own.get("bad", ()))}
    wavelengths, unit = [], ""
    if file.is_ome:
        channels = ElementTree.fromstring(file.ome_metadata or "").findall(".//{*}Channel")
        names = [one.get("Name", "") for one in channels]
        wavelengths = [float(value) for one in channels if (value := one.get("EmissionWavelength"))]
        unit = channels[0].get("EmissionWavelengthUnit", "nm") if wavelengths else ""
    elif labels := (file.imagej_metadata or {}).get("Labels"):
        names = [label.split("\n")[0] for label in labels]
    else:
        titles = (re.search(r"(?m)^Title=(.*)", page.description) for page in pages)  # as PyMca writes them
        names = [
            title[1] if title else str(page.tags.valueof("PageName", ""))
            for title, page in zip(titles, pages, strict=True)
        ]
    return {
        "names": names * (len(names) == count),
        "wavelengths": wavelengths * (len(wavelengths) == count),
        "unit": unit,
    }


def write_bands(
    path: Path,
    stack: Stack,
    bands: Iterable[Pixels],
    like: Image,
    note: Mapping[str, object],
    progress: Progress,
) -> None:
    """A stack's `bands`, on the grid of the image that they are `like`, as pages that ImageJ opens with their names."""
    shape, dtype = (stack.shape[0], *like.shape), stack.dtype.newbyteorder("<")
    size = math.prod(shape) * dtype.itemsize
    own = {
        "shape": shape,
        "names": stack.names,
        "wavelengths": stack.wavelengths,
        "unit": stack.unit,
        "no_data": stack.no_data if math.isfinite(stack.no_data or 0) else None,
        "bad": sorted(stack.bad),
    }
    tags = tags_of(replace(like, pixels=np.zeros((1, 1), np.uint8), profile=None), {**own, **note}, 0)
    tags["extratags"] += tifffile.imagej_metadata_tag({"Labels": list(stack.names)}, "<")

    def strips() -> Iterator[bytes]:
        for number, band in enumerate(bands):
            share = part(progress, number / shape[0], (number + 1) / shape[0])
            with closing(in_bands(band.__getitem__, like.shape, TILE, share, f"Writing {path.name}")) as rows:
                yield from (strip.astype(dtype, copy=False).tobytes() for strip in rows)

    with atomic_file(path) as file:
        if shutil.disk_usage(path.parent).free < size:
            raise FileError(
                path, f"its {shape[0]} bands would take {size / 1e9:.1f} GB, more than the disk has free"
            )
        with tifffile.TiffWriter(file, bigtiff=size > CLASSIC_BYTES, byteorder="<") as writer:
            writer.write(strips(), shape=shape, dtype=dtype, rowsperstrip=TILE, **tags)
