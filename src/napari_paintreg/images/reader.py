"""The one reader behind napari, the command and the API. A file's content decides its format."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path

from napari_paintreg.errors import FileError, HoldsBands, PaintregError
from napari_paintreg.images import photographs
from napari_paintreg.images.damage import Damaged
from napari_paintreg.images.envi import DATA_SUFFIXES, header_of
from napari_paintreg.images.image import Image, Modality, guess_modality
from napari_paintreg.images.tiff import read_tiff
from napari_paintreg.images.tiff_pixels import stamp_of

SUFFIXES = (
    *(".tif", ".tiff", ".ptif", ".btf", ".png", ".jpg", ".jpeg", ".jp2", ".j2k", ".jpf", ".jpx"),
    *(".bmp", ".webp", ".dcm", ".dicom", ".hdr"),
)
FORMATS = "TIFF, PNG, JPEG, JPEG 2000, BMP, WebP or DICOM"
_DICOM = rb"(?s:.{128})?DICM|\x02\x00[\x00-\x10]\x00(UL|OB|UI)|\x08\x00[\x00-\x20]\x00([A-Z]{2}|(?s:.)\0\0\0)"
"""The mark after the preamble; or, in a file without one, the first element of group 2 or 8."""


def read_image(path: str | PathLike[str]) -> Image:
    """Open a TIFF, PNG, JPEG, JPEG 2000, BMP, WebP or DICOM file at full depth, upright and with white as white.

    Large TIFF files are read window by window, as they are needed. Raises `FileError`.

    Parameters
    ----------
    path : path

    Returns
    -------
    Image

    Examples
    --------
    >>> pixels = np.asarray(read_image("irr.tif"))
    """
    path = Path(path)
    with decoding(path):
        stamp, header = stamp_of(path), header_of(path)
        read = _reader_for(path)
        if header and (read is None or path.suffix):
            raise HoldsBands(path, "it is an ENVI cube")
        if read is None:
            raise FileError(path, f"it is not a {FORMATS} image" if stamp[0] else "it is empty")
        image = read(path.absolute())
    modality = guess_modality(path.stem) if image.modality is Modality.OTHER else image.modality
    return replace(image, name=name_of(path), modality=modality, path=path.absolute(), stamp=stamp)


@contextmanager
def decoding(path: Path) -> Iterator[None]:
    """Whatever goes wrong within becomes a `FileError` that names the file."""
    try:
        yield
    except (PaintregError, MemoryError):
        raise
    except (OSError, Damaged) as error:
        raise FileError(path, error) from error
    except Exception as error:  # each decoder has error types of its own
        raise FileError(path, f"it cannot be decoded ({error})") from error


def name_of(path: Path) -> str:
    """A file's name without its suffix. DICOM files may be named by a number with dots, and have none."""
    if path.suffix.lower() == ".hdr" and Path(path.stem).suffix.lower() in DATA_SUFFIXES[1:]:
        return Path(path.stem).stem
    return path.name if re.fullmatch(r"[\d.]+", path.name) else path.stem


def entries_of(folder: Path) -> list[Path]:
    """What a folder holds, in order, without what the system leaves there, such as the ._ twins of macOS."""
    try:
        listed = sorted(folder.iterdir(), key=lambda path: path.name)
    except OSError as error:
        raise FileError(folder, error) from error
    return [
        path
        for path in listed
        if not path.name.startswith(".") and path.name not in ("Thumbs.db", "desktop.ini")
    ]


def is_image(path: Path) -> bool:
    """Whether a file in a folder is meant as an image. Camera raws, which look like TIFFs, are not."""
    if path.suffix.lower() in SUFFIXES:
        return True
    try:
        read = _reader_for(path)
    except OSError:
        return False
    return path.name != "DICOMDIR" and read is not None and (read is _read_dicom or not path.suffix)


def _read_dicom(path: Path) -> Image:
    from napari_paintreg.images.dicom import read_dicom

    return read_dicom(path)


def _reader_for(path: Path) -> Callable[[Path], Image] | None:
    with path.open("rb") as file:
        start = file.read(132)
    readers = {
        _DICOM: _read_dicom,  # first, since its preamble may be a TIFF header
        rb"II[*+]\0|MM\0[*+]": read_tiff,
        rb"\xff\xd8\xff": photographs.read_jpeg,
        rb"\x89PNG": photographs.read_png,
        rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51": photographs.read_jpeg2000,
        rb"BM(?s:.{13})\0\0\0": photographs.read_bmp,
        rb"RIFF(?s:.{4})WEBP": photographs.read_webp,
    }
    return next((read for signature, read in readers.items() if re.match(signature, start)), None)
