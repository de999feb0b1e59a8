"""Write images of one size as the layers of a 16-bit Photoshop file."""

import shutil
import struct
import tempfile
import zlib
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL.Image import Exif
from psd_tools.constants import ColorMode, Compression, Resource, Tag
from psd_tools.psd import PSD, header, image_data, image_resources, layer_and_mask, tagged_blocks

from napari_paintreg.errors import UsageError, legible
from napari_paintreg.images.atomic import atomic_file
from napari_paintreg.images.channels import (
    as_type,
    for_opencv,
    holds_data,
    is_colour,
    opaque,
    without_alpha,
)
from napari_paintreg.images.colour import SRGB, in_colours_of
from napari_paintreg.images.credits import Credits, combined
from napari_paintreg.images.image import Image
from napari_paintreg.images.pixels import Pixels, Window, in_bands, tiles
from napari_paintreg.images.writer import SOFTWARE, TILE
from napari_paintreg.progress import MOST_THREADS, Progress, in_parallel, part

PSD_SIDE, PSB_SIDE = 30_000, 300_000  # px
PSD_BYTES = 2**31
_ZLIB_START, _ZLIB_END = b"\x78\x01", b"\x03\x00"  # around bands that were deflated one by one


def psd_suffix(shape: tuple[int, int], layers: int) -> str:
    """.psb where a .psd might not hold the layers and their merged copy."""
    return ".psb" if max(shape) > PSD_SIDE or shape[0] * shape[1] * 6 * (layers + 1) > PSD_BYTES else ".psd"


class _Spool:
    """The bytes of one channel, which wait on the disk: psd-tools would hold them all in memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.checksum = file, zlib.adler32(b"")

    def __len__(self) -> int:
        return self.file.seek(0, 2)


class _Unspooling:
    """A file that can be given a spool to write."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.tell, self.seek = file, file.tell, file.seek

    def write(self, content: Any) -> None:
        if isinstance(content, _Spool):
            content.file.seek(0)
            shutil.copyfileobj(content.file, self._file)
        else:
            self._file.write(content)


def write_psd(path: Path, images: Sequence[Image], progress: Progress) -> None:
    """The first image is the lowest layer, the only one switched on, and gives the file its profile and ppi."""
    first = images[0]
    height, width = first.shape
    if max(first.shape) > PSB_SIDE:
        raise UsageError(f"Photoshop opens at most {PSB_SIDE:,} px a side. Crop the layers.")
    profile = first.profile if is_colour(first.pixels) and first.profile else SRGB
    info = layer_and_mask.LayerInfoBlock(len(images))
    with atomic_file(path) as file, ExitStack() as scratch:

        def spool() -> Any:
            return _Spool(scratch.enter_context(tempfile.TemporaryFile(dir=path.parent)))

        merged = spool()
        for number, image in enumerate(images):
            channels = [spool() for _ in range(4 if is_colour(image.pixels) else 2)]
            share = part(progress, number / len(images), (number + 1) / len(images))
            _pack(image, profile, channels, None if number else merged, share)
            channels += channels[1:] * (4 - len(channels))  # grey fills red, green and blue
            name = image.name.encode("macroman", "replace")[:255].decode("macroman")
            ids = [layer_and_mask.ChannelInfo(id=channel) for channel in (-1, 0, 1, 2)]
            record = layer_and_mask.LayerRecord(0, 0, height, width, ids, name=name)
            record.flags.visible = not number
            record.tagged_blocks.set_data(Tag.UNICODE_LAYER_NAME, legible(image.name))
            info.layer_records.append(record)
            packed = [
                layer_and_mask.ChannelData(Compression.ZIP_WITH_PREDICTION, channel) for channel in channels
            ]
            info.channel_image_data.append(layer_and_mask.ChannelDataList(packed))
        blocks = tagged_blocks.TaggedBlocks()
        blocks[Tag.LAYER_16] = tagged_blocks.TaggedBlock(key=Tag.LAYER_16, data=info)
        PSD(
            header.FileHeader(b"8BPS", 1 + (path.suffix == ".psb"), 3, height, width, 16, ColorMode.RGB),
            image_resources=_resources(profile, first, combined(image.credits for image in images)),
            layer_and_mask_information=layer_and_mask.LayerAndMaskInformation(
                layer_and_mask.LayerInfo(), layer_and_mask.GlobalLayerMaskInfo(), blocks
            ),
            image_data=image_data.ImageData(Compression.RAW, merged),
        ).write(_Unspooling(file))


def _pack(
    image: Image, profile: bytes, channels: Sequence[_Spool], merged: _Spool | None, progress: Progress
) -> None:
    """Fill `channels` with alpha and colour, as differences along each row, deflated."""
    pixels, (height, width) = image.pixels, image.shape
    low, high = (
        (0, opaque(pixels.dtype)) if pixels.dtype in (np.uint8, np.uint16) else _extremes(pixels, progress)
    )

    def planes(window: Window) -> np.ndarray:
        block = pixels[window]
        levels = as_type(
            (for_opencv(without_alpha(block)).astype(np.float32) - low) * (65535 / (high - low)), np.uint16
        )
        colours = in_colours_of(levels, image.profile, profile)
        return np.dstack([holds_data(block) * np.uint16(65535), colours])

    def encode(rows: np.ndarray) -> tuple[bytes, bytes]:
        raw = np.diff(rows, prepend=np.uint16(0)).astype(">u2").tobytes()
        packer = zlib.compressobj(
            1, wbits=-15, strategy=zlib.Z_RLE
        )  # noise holds no longer repeats to look for
        return raw, packer.compress(raw) + packer.flush(zlib.Z_SYNC_FLUSH)

    for channel in channels:
        channel.file.write(_ZLIB_START)
    # In the TIFF writer's own tiles, so that both files hold the very same values.
    bands = in_bands(planes, image.shape, TILE, progress, f"Layer {image.name}")
    for top, rows in zip(range(0, height, TILE), bands, strict=True):
        band = rows.transpose(2, 0, 1)
        for channel, plane in zip(channels, band, strict=True):
            for raw, packed in in_parallel(encode, np.array_split(plane, MOST_THREADS)):
                channel.checksum = zlib.adler32(raw, channel.checksum)
                channel.file.write(packed)
        if merged is not None:
            for number in range(3):
                merged.file.seek(2 * width * (number * height + top))
                merged.file.write(band[min(1 + number, len(band) - 1)].astype(">u2", "C").data)
    for channel in channels:
        channel.file.write(_ZLIB_END + channel.checksum.to_bytes(4))


def _extremes(pixels: Pixels, progress: Progress) -> tuple[float, float]:
    """Black and white for what Photoshop's 16 bits cannot hold as it is. No peak is clipped."""

    def ends(window: Window) -> list[float]:
        values = without_alpha(block := pixels[window])[holds_data(block)]
        return [float(values.min()), float(values.max())] if values.size else []

    pieces = in_parallel(ends, tiles(pixels.shape, TILE), part(progress, 0, 0), "Measuring")
    found = [*chain.from_iterable(pieces), *(0, 1) * is_colour(pixels)] or [0]
    return min(found), max(found) if max(found) > min(found) else min(found) + 1


def _resources(profile: bytes, first: Image, credits: Credits) -> Any:
    ppi = first.ppi
    entries = {Resource.VERSION_INFO: image_resources.VersionInfo(1, True, SOFTWARE, SOFTWARE, 1)}
    if ppi and ppi < 2**15:  # fixed point, in pixels an inch
        entries[Resource.RESOLUTION_INFO] = image_resources.ResoulutionInfo(*(round(ppi * 2**16), 1, 2) * 2)
    if first.aspect != 1:
        entries[Resource.PIXEL_ASPECT_RATIO] = struct.pack(
            ">Id", 2, 1 / first.aspect
        )  # version, width over height
    entries[Resource.ICC_PROFILE] = profile
    if credits.tags:
        exif = Exif()
        exif.update(credits.tags)
        entries[Resource.EXIF_DATA_1] = exif.tobytes().removeprefix(b"Exif\0\0")
    if credits.xmp:
        entries[Resource.XMP_METADATA] = credits.xmp
    return image_resources.ImageResources(
        [(key, image_resources.ImageResource(key=key, data=data)) for key, data in entries.items()]
    )
