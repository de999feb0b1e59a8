"""Read JPEG, PNG and JPEG 2000 files. Pillow reads the headers only: it would cut 48-bit colour to 24."""

import struct
from collections.abc import Callable
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
from PIL import ExifTags, ImageFile, Jpeg2KImagePlugin, JpegImagePlugin, PngImagePlugin
from PIL.Image import Image as PillowImage

from napari_paintreg.errors import FileError
from napari_paintreg.images.channels import has_alpha, opaque
from napari_paintreg.images.image import Image
from napari_paintreg.images.limits import check_size
from napari_paintreg.images.pixels import load, oriented


def read_jpeg(path: Path) -> Image:
    def decode(data: bytes, header: ImageFile.ImageFile) -> np.ndarray:
        # OpenCV notices a file that is cut short; imagecodecs fills the rest with grey.
        colours = cv2.IMREAD_GRAYSCALE if header.mode == "L" else cv2.IMREAD_COLOR_RGB
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), colours | cv2.IMREAD_IGNORE_ORIENTATION)
        if pixels is None:
            raise FileError(path, "it is cut short or damaged")
        return pixels

    return _read(path, JpegImagePlugin.JpegImageFile, decode)


def read_png(path: Path) -> Image:
    return _read(path, PngImagePlugin.PngImageFile, lambda data, _: imagecodecs.png_decode(data))


def read_jpeg2000(path: Path) -> Image:
    def decode(data: bytes, header: ImageFile.ImageFile) -> np.ndarray:
        header.info.setdefault("icc_profile", _jp2_profile(memoryview(data)))
        pixels = np.asarray(imagecodecs.jpeg2k_decode(data, numthreads=4))
        if has_alpha(pixels) and 0 < (most := int(pixels[..., -1].max())) < opaque(pixels.dtype):
            pixels[..., -1] *= int(opaque(pixels.dtype)) // most  # its depth may be less than its type's
        return pixels

    return _read(path, Jpeg2KImagePlugin.Jpeg2KImageFile, decode)


def _read(
    path: Path, kind: type[ImageFile.ImageFile], decode: Callable[[bytes, ImageFile.ImageFile], np.ndarray]
) -> Image:
    with kind(path) as header:
        check_size(path, header.height, header.width)
        if header.mode == "CMYK":
            raise FileError(path, "its colours are stored as CMYK; convert it to RGB or greyscale")
        if (count := getattr(header, "n_frames", 1)) > 1:
            raise FileError(path, f"it holds {count} pictures; save the one you need as a file of its own")
        # The base class's method: that of PNG would decode all the pixels a second time.
        tags = PillowImage.getexif(header)
        orientation = tags.get(ExifTags.Base.Orientation, 1)
        pixels = decode(path.read_bytes(), header)
    ppi = float(header.info.get("dpi", (0,))[0])
    if kind is JpegImagePlugin.JpegImageFile and not (
        header.info.get("jfif_unit") or ExifTags.Base.XResolution in tags
    ):
        ppi = 0  # not Pillow's stand-in of 72
    if kind is PngImagePlugin.PngImageFile and abs(ppi - round(ppi)) < 0.0254 / 2:
        ppi = round(ppi)  # PNG counts whole pixels per metre, so 300 comes back as 299.9994
    return Image(
        load(oriented(pixels, orientation)),
        ppi=ppi if ppi > 0 else None,
        profile=header.info.get("icc_profile"),
        turned=orientation in range(2, 9),
    )


def _jp2_profile(boxes: memoryview) -> bytes | None:
    """The ICC profile in a JP2 file's colour specification box (ISO 15444-1, I.5.3.3)."""
    while len(boxes) > 8:
        length, kind = struct.unpack_from(">I4s", boxes)
        if kind == b"jp2h":
            return _jp2_profile(boxes[8:length])
        if kind == b"colr" and boxes[8] in (2, 3):
            return bytes(boxes[11:length])
        if length < 8:
            break
        boxes = boxes[length:]
    return None
