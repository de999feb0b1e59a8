"""The one reader behind napari, the command and the API. A file's content decides its format."""

from collections.abc import Callable
from dataclasses import replace
from os import PathLike
from pathlib import Path

from napari_paintreg.errors import FileError
from napari_paintreg.images import photographs
from napari_paintreg.images.image import Image, Modality, guess_modality
from napari_paintreg.images.tiff import read_tiff
from napari_paintreg.images.tiff_pixels import stamp_of

SUFFIXES = (
    ".tif",
    ".tiff",
    ".ptif",
    ".btf",
    ".png",
    ".jpg",
    ".jpeg",
    ".jp2",
    ".j2k",
    ".jpf",
    ".jpx",
    ".dcm",
    ".dicom",
)
"""By which images are picked out of a folder."""


def read_image(path: str | PathLike[str]) -> Image:
    """Open a TIFF, PNG, JPEG, JPEG 2000 or DICOM file at full depth, upright and with white as white.

    Large TIFF files are read window by window, as they are needed. Raises `FileError`.
    """
    path = Path(path)
    try:
        stamp = stamp_of(path)
        image = _reader_for(path)(path.absolute())
    except FileError:
        raise
    except OSError as error:
        raise FileError(path, error) from error
    except Exception as error:  # each decoder has error types of its own
        raise FileError(path, f"it cannot be decoded ({error})") from error
    modality = guess_modality(path.stem) if image.modality is Modality.OTHER else image.modality
    return replace(image, name=path.stem, modality=modality, path=path.absolute(), stamp=stamp)


def _reader_for(path: Path) -> Callable[[Path], Image]:
    with path.open("rb") as file:
        start = file.read(132)
    if start[128:] == b"DICM":  # first, since a DICOM preamble may be a TIFF header
        from napari_paintreg.images.dicom import read_dicom

        return read_dicom
    if start.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
        return read_tiff
    if start.startswith(b"\xff\xd8\xff"):
        return photographs.read_jpeg
    if start.startswith(b"\x89PNG"):
        return photographs.read_png
    if start.startswith((b"\0\0\0\x0cjP  ", b"\xff\x4f\xff\x51")):
        return photographs.read_jpeg2000
    raise FileError(path, "it is not a TIFF, PNG, JPEG, JPEG 2000 or DICOM image" if start else "it is empty")
