"""Read JPEG, PNG, JPEG 2000, BMP and WebP files. Of the first three, Pillow reads the headers only: it would
cut 48-bit colour to 24, and pass over damage."""

import io
import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
from PIL import (
    BmpImagePlugin,
    ExifTags,
    ImageFile,
    Jpeg2KImagePlugin,
    JpegImagePlugin,
    PngImagePlugin,
    WebPImagePlugin,
)
from PIL.Image import Exif
from PIL.Image import Image as PillowImage

from napari_paintreg.errors import FileError
from napari_paintreg.images import credits
from napari_paintreg.images.channels import has_alpha, opaque
from napari_paintreg.images.damage import checked_jpeg, checked_jpeg2000
from napari_paintreg.images.image import Image, Resolution
from napari_paintreg.images.limits import check_size
from napari_paintreg.images.pixels import load, oriented

_XMP_BOX = bytes.fromhex("be7acfcb97a942e89c71999491e3afac")
_EXIF_BOX = b"JpgTiffExif->JP2"
_IPTC_RESOURCE = 1028  # among Photoshop's
_PNG_WORDS = {credits.ARTIST: "Author", credits.COPYRIGHT: "Copyright", credits.MODEL: "Source"}


def read_jpeg(path: Path) -> Image:
    def decode(header: ImageFile.ImageFile) -> np.ndarray:
        data, grey = path.read_bytes(), header.mode == "L"
        if (pixels := checked_jpeg(data, "gray" if grey else "rgb")) is not None:
            return pixels[..., 0] if grey else pixels
        colours = cv2.IMREAD_GRAYSCALE if grey else cv2.IMREAD_COLOR_RGB
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), colours | cv2.IMREAD_IGNORE_ORIENTATION)
        if pixels is None:
            raise FileError(path, "it is cut short or damaged")
        return pixels

    return _read(path, JpegImagePlugin.JpegImageFile, decode)


def read_png(path: Path) -> Image:
    def decode(header: ImageFile.ImageFile) -> np.ndarray:
        data = path.read_bytes()
        header.info.update(_png_metadata(data))
        return np.asarray(imagecodecs.png_decode(data))

    return _read(path, PngImagePlugin.PngImageFile, decode)


def _png_metadata(data: bytes) -> dict[str, object]:
    """Texts and EXIF, also from behind the pixels, and the profiles that ImageMagick spells out in hexadecimal."""
    file = io.BytesIO(data)
    file.seek(8)
    stream, kind = PngImagePlugin.PngStream(file), b""
    with suppress(OSError, SyntaxError, ValueError, struct.error):  # the pixels may be sound all the same
        while kind != b"IEND":
            kind, start, length = stream.read()
            if kind in (b"eXIf", b"tEXt", b"zTXt", b"iTXt"):
                stream.call(kind, start, length)
            file.seek(start + length + 4)
    found: dict[str, object] = {str(key): value for key, value in stream.im_info.items()}
    for name in ("exif", "xmp", "iptc"):
        with suppress(KeyError, IndexError, ValueError):
            digits = str(found[f"Raw profile type {name}"]).split(maxsplit=2)[2]  # after a name and a length
            found.setdefault(name, bytes.fromhex(digits))
    return found


def read_jpeg2000(path: Path) -> Image:
    def decode(header: ImageFile.ImageFile) -> np.ndarray:
        data = path.read_bytes()
        for kind, content in _jp2_boxes(memoryview(data)):
            if kind == b"colr" and content[0] in (2, 3):  # ISO 15444-1, I.5.3.3
                header.info.setdefault("icc_profile", bytes(content[3:]))
            elif kind == b"uuid" and content[:16] == _XMP_BOX:
                header.info["xmp"] = bytes(content[16:])
            elif kind == b"uuid" and content[:16] == _EXIF_BOX:
                header.info["exif"] = bytes(content[16:])
        pixels = checked_jpeg2000(data)
        if has_alpha(pixels) and 0 < (most := int(pixels[..., -1].max())) < opaque(pixels.dtype):
            pixels[..., -1] *= int(opaque(pixels.dtype)) // most  # its depth may be less than its type's
        return pixels

    return _read(path, Jpeg2KImagePlugin.Jpeg2KImageFile, decode)


def read_bmp(path: Path) -> Image:
    return _read(path, BmpImagePlugin.BmpImageFile, _by_pillow)


def read_webp(path: Path) -> Image:
    return _read(path, WebPImagePlugin.WebPImageFile, _by_pillow)


def _by_pillow(header: ImageFile.ImageFile) -> np.ndarray:
    modes = {"1": "L", "P": "RGB"}
    return np.array(header.convert(modes[header.mode]) if header.mode in modes else header)


def _read(
    path: Path, kind: type[ImageFile.ImageFile], decode: Callable[[ImageFile.ImageFile], np.ndarray]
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
        pixels = decode(header)
    resolution = _resolution(header, tags).oriented(orientation)
    return Image(
        load(oriented(pixels, orientation)),
        ppi=resolution.ppi,
        aspect=resolution.aspect,
        profile=header.info.get("icc_profile"),
        turned=orientation in range(2, 9),
        credits=_credits(header),
    )


def _resolution(header: ImageFile.ImageFile, tags: Exif) -> Resolution:
    across, down = map(float, header.info.get("dpi", (0, 0)))
    if header.format == "JPEG" and not header.info.get(
        "jfif_unit"
    ):  # then Pillow makes up 72, or gives one side
        per_inch = {2: 1, 3: 2.54}.get(tags.get(ExifTags.Base.ResolutionUnit, 2), 0)
        across = float(tags.get(ExifTags.Base.XResolution, 0)) * per_inch
        down = float(tags.get(ExifTags.Base.YResolution, 0)) * per_inch
    if header.format in ("PNG", "BMP"):  # they count whole pixels per metre, so 300 comes back as 299.9994
        across, down = (round(ppi) if abs(ppi - round(ppi)) < 0.0254 / 2 else ppi for ppi in (across, down))
    if across > 0:
        return Resolution(across, down)
    across, down = header.info.get("aspect", header.info.get("jfif_density", (1, 1)))
    return Resolution(across, down, None)


def _credits(header: ImageFile.ImageFile) -> credits.Credits:
    texts, tags = {number: header.info.get(word) for number, word in _PNG_WORDS.items()}, Exif()
    with suppress(OSError, SyntaxError, TypeError, ValueError, struct.error):  # broken EXIF harms no pixel
        tags.load(header.info.get("exif", b""))
        for number, value in (*tags.items(), *tags.get_ifd(credits.EXIF).items()):
            if isinstance(value, str):
                texts[number] = value.encode("latin-1", "replace")  # as Pillow decoded it
    iptc = header.info.get("iptc") or header.info.get("photoshop", {}).get(_IPTC_RESOURCE)
    return credits.Credits.of(texts, header.info.get("xmp"), iptc)


def _jp2_boxes(boxes: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    """The kind and content of each box, and of those within the header's."""
    while len(boxes) > 8:
        length, kind = struct.unpack_from(">I4s", boxes)
        if length < 8:
            return
        yield from _jp2_boxes(boxes[8:length]) if kind == b"jp2h" else [(kind, boxes[8:length])]
        boxes = boxes[length:]
