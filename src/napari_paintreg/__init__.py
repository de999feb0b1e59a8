"""Align and clean technical images of paintings. Each name is imported when it is first used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from napari_paintreg.casebook.alignments import load_alignment as load_alignment
    from napari_paintreg.casebook.alignments import save_alignment as save_alignment
    from napari_paintreg.errors import PaintregError as PaintregError
    from napari_paintreg.images.image import Image as Image
    from napari_paintreg.images.reader import read_image as read_image
    from napari_paintreg.images.writer import write_image as write_image
    from napari_paintreg.registration.alignment import align as align
    from napari_paintreg.registration.landmarks import Landmarks as Landmarks
    from napari_paintreg.registration.result import Alignment as Alignment
    from napari_paintreg.sample.capture import make_sample as make_sample

_HOMES = {
    "Alignment": "registration.result",
    "Image": "images.image",
    "Landmarks": "registration.landmarks",
    "PaintregError": "errors",
    "align": "registration.alignment",
    "load_alignment": "casebook.alignments",
    "make_sample": "sample.capture",
    "read_image": "images.reader",
    "save_alignment": "casebook.alignments",
    "write_image": "images.writer",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
