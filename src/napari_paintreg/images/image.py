"""An image of a painting: its pixels and what is known about them."""

import hashlib
import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypeGuard

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from napari_paintreg.errors import Choice, UsageError
from napari_paintreg.images.channels import for_opencv, has_alpha, is_mask, to_grey
from napari_paintreg.images.credits import Credits
from napari_paintreg.images.pixels import LazyPixels, Pixels, converted, load
from napari_paintreg.images.pyramid import Pyramid
from napari_paintreg.images.stack import Stack

SQUARE, MOST_ASPECT = 1.01, 20  # a pixel's longer side over its shorter
SHOWN_SHARE = (
    0.25  # of a picture: a last band that would hide the rest of it is a sparse map, as of an element
)


class Modality(Choice):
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


@dataclass(frozen=True)
class Resolution:
    """Pixels to a file's unit of length, across and down. That unit has so many `inches`, if it is known."""

    across: float = 0
    down: float = 0
    inches: float | None = 1

    @property
    def ppi(self) -> float | None:
        return self.across / self.inches if self.inches and self.across > 0 else None

    @property
    def aspect(self) -> float:
        """A pixel's height over its width. What is nearly square, or absurd, counts as square."""
        ratio = self.across / self.down if self.across > 0 and self.down > 0 else 1
        return ratio if SQUARE < max(ratio, 1 / ratio) <= MOST_ASPECT else 1

    def oriented(self, orientation: int) -> "Resolution":
        """As displayed, given the TIFF or EXIF orientation tag."""
        return Resolution(self.down or self.across, self.across, self.inches) if orientation > 4 else self


@dataclass(frozen=True, eq=False)
class Image:
    """A picture and what is known of it: upright pixels, bright where the picture is bright.

    `np.asarray` gives the pixels as an array.

    Parameters
    ----------
    pixels : (rows, columns[, channels]) array, or pixels that are sliced like one
        Grey or RGB, then an optional alpha.
    name : str
        What projects and outputs call it.
    modality : {"VIS", "IRR", "UV", "UV reflected", "X-ray", "XRF", "other"}
    ppi, aspect : float
        The resolution across, and a pixel's height over its width: only what the file claims.
    profile : bytes, optional
        The ICC profile.
    stored_levels : tuple of pixels
        The reduced copies that a pyramidal file holds.

    Examples
    --------
    >>> xray = Image(array, name="xray", modality="X-ray")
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
    held_bytes: int | None = None  # the largest reduced copy that is kept in memory, if not the usual
    aspect: float = 1.0
    credits: Credits = field(default_factory=Credits)
    px_per_unit: float | None = None  # across, in the unit of length in which Fiji measures this file
    shown: tuple[float, float] | None = None  # black and white on the screen, if not judged from the pixels
    stack: Stack | None = None  # see `bands`

    def __post_init__(self) -> None:
        object.__setattr__(self, "modality", Modality(self.modality))
        shape = self.pixels.shape
        if not (len(shape) == 2 or (len(shape) == 3 and shape[2] in (2, 3, 4))) or not all(shape):
            raise UsageError(f"{self.name} has shape {shape}: it must be a single grey or RGB picture.")
        if self.pixels.dtype.kind not in "uif":
            raise UsageError(f"{self.name} holds {self.pixels.dtype} values, not grey levels.")

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(load(self.pixels), dtype, copy=copy or None)

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        return self.pixels.shape[0], self.pixels.shape[1]

    @property
    def bands(self) -> Stack | None:
        """The stack of which this is the mean. A picture that is made from that mean has none."""
        return self.stack if self.stack and self.stack.mean is self.pixels else None

    @property
    def files(self) -> list[Path]:
        """All that it was read from."""
        return list(self.bands.files) if self.bands else [self.path] if self.path else []

    def derived(self, pixels: Pixels) -> "Image":
        """Another picture on the same grid, such as a mask, with this one's resolution and credits."""
        return Image(pixels, ppi=self.ppi, aspect=self.aspect, credits=self.credits)

    @cached_property
    def pyramid(self) -> Pyramid:
        return Pyramid(self.pixels, self.held_bytes)

    @cached_property
    def grey(self) -> Pyramid:
        """The luminance, for measuring."""
        if self.pixels.ndim == 2 and self.pixels.dtype in (np.uint8, np.uint16):
            return self.pyramid
        return Pyramid(converted(self.pixels, lambda block: for_opencv(to_grey(block))), self.held_bytes)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of how it looks, which does not depend on a file or a name."""
        return hashlib.sha256(repr(self.shape).encode() + self.grey.overview(256).tobytes()).hexdigest()


class HasImage:
    """A result whose `image` is what `np.asarray` gives, and what engine functions take it for."""

    @cached_property
    def image(self) -> Image:
        raise NotImplementedError

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return self.image.__array__(dtype, copy)


def holds_bands(image: object) -> TypeGuard[np.ndarray]:
    """Whether it is a plain array of 2 or 4 bands, the last of which is a picture and not transparency."""
    if not isinstance(image, np.ndarray) or not has_alpha(image):
        return False
    if not is_mask(last := image[..., -1]):
        return True
    if np.count_nonzero(last) >= SHOWN_SHARE * last.size:
        return False
    hidden = np.nan_to_num(image[last == 0, :-1])
    return bool((hidden != hidden[0]).any())


def as_image(image: Image | LazyPixels | ArrayLike, name: str = "image") -> Image:
    """Let engine functions take a plain array too."""
    if isinstance(image, Image):
        return image
    if isinstance(image, HasImage):
        return image.image
    if isinstance(image, str | Path):
        raise UsageError(f"{image} is a file's name: open it with read_image first.")
    if holds_bands(image):
        raise UsageError(
            f"The last band of {name} is no transparency. Pass one band, or their mean; "
            "`Alignment.apply` then carries all of them."
        )
    return Image(image if isinstance(image, LazyPixels) else np.asarray(image), name)
