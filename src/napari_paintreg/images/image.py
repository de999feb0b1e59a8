"""An image of a painting: its pixels and what is known about them."""

import re
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from napari_paintreg.errors import UsageError
from napari_paintreg.images.channels import for_opencv, to_grey
from napari_paintreg.images.pixels import LazyPixels, Pixels, converted
from napari_paintreg.images.pyramid import HELD_BYTES, Pyramid


class Modality(StrEnum):
    VISIBLE = "VIS"
    INFRARED = "IRR"
    ULTRAVIOLET = "UV"  # fluorescence
    REFLECTED_UV = "UV reflected"
    XRAY = "X-ray"
    XRF = "XRF"
    OTHER = "other"


_WORDS = {
    Modality.XRF: "xrf|maxrf",
    Modality.XRAY: "xr|xrr|x ?rays?|rx|rtg|radiogra[a-z]*|r(?:ö|oe|o)ntgen[a-z]*",
    Modality.REFLECTED_UV: "uvr|ruv|(uv|ultraviolet) refl[a-z]*|reflected (uv|ultraviolet)",
    Modality.ULTRAVIOLET: "uv|uvf|uvl|ultraviolett?",
    Modality.INFRARED: "ir|irr|irp|nir|swir|infrared|infrarot|reflectogra[a-z]*",
    Modality.VISIBLE: "vis|visible|rgb|colou?r|normal",
}


def guess_modality(name: str) -> Modality:
    """The modality that a file or layer name suggests."""
    words = re.sub(r"[\W\d_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)).lower()
    return next(
        (kind for kind, found in _WORDS.items() if re.search(rf"\b({found})\b", words)), Modality.OTHER
    )


@dataclass(frozen=True, eq=False)
class Image:
    """Upright pixels, bright where the picture is bright.

    `pixels` has shape (rows, columns) or (rows, columns, channels): grey or RGB, then an optional alpha.
    `ppi` is only what the file claims. `stored_levels` are the reduced copies that a pyramidal file holds.
    """

    pixels: Pixels
    name: str = "image"
    modality: Modality = Modality.OTHER
    ppi: float | None = None
    profile: bytes | None = None
    path: Path | None = None
    stored_levels: tuple[Pixels, ...] = ()
    upright: bool = (
        True  # False if another program read the file, and it lies otherwise than we would read it
    )
    turned: bool = False  # by the file's orientation tag
    stamp: tuple[int, int] | None = (
        None  # of the file when it was read; None if the pixels are not the file's
    )
    held_bytes: int = HELD_BYTES  # the largest reduced copy that is kept in memory

    def __post_init__(self) -> None:
        shape = self.pixels.shape
        if not (len(shape) == 2 or (len(shape) == 3 and shape[2] in (2, 3, 4))) or not all(shape):
            raise UsageError(f"{self.name} has shape {shape}: it must be a single grey or RGB picture.")
        if self.pixels.dtype.kind not in "uif":
            raise UsageError(f"{self.name} holds {self.pixels.dtype} values, not grey levels.")

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        return self.pixels.shape[0], self.pixels.shape[1]

    @cached_property
    def pyramid(self) -> Pyramid:
        return Pyramid(self.pixels, self.held_bytes)

    @cached_property
    def grey(self) -> Pyramid:
        """The luminance, for measuring."""
        if self.pixels.ndim == 2 and self.pixels.dtype in (np.uint8, np.uint16):
            return self.pyramid
        return Pyramid(converted(self.pixels, lambda block: for_opencv(to_grey(block))), self.held_bytes)


def as_image(image: Image | LazyPixels | ArrayLike, name: str = "image") -> Image:
    """Let engine functions take a plain array too."""
    if isinstance(image, Image):
        return image
    if isinstance(image, str | Path):
        raise UsageError(f"{image} is a file's name: open it with read_image first.")
    return Image(image if isinstance(image, LazyPixels) else np.asarray(image), name)
