"""A layer is anything that can be laid on the reference: an aligned image, or a false colour made of two."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import cv2
import numpy as np

from napari_paintreg.errors import UsageError
from napari_paintreg.geometry.transform import Transform, scaling
from napari_paintreg.geometry.warp import Warped
from napari_paintreg.images.channels import (
    as_type,
    holds_data,
    is_colour,
    may_lack_data,
    opaque,
    shown_range,
    stretched,
    to_grey,
    with_alpha,
)
from napari_paintreg.images.colour import SRGB, in_colours_of
from napari_paintreg.images.credits import Credits, combined
from napari_paintreg.images.image import Image, Modality
from napari_paintreg.images.pixels import Computed, cropped
from napari_paintreg.progress import Progress

FALSE_COLOUR = " false colour (uncalibrated)"  # after the name of the invisible band
OVERVIEW = 512  # px of the copy from which a picture's grey range is taken


@dataclass(frozen=True)
class Grid:
    """`shape` pixels, each `pixel` reference px large, from the corner of the reference's pixel `origin`."""

    shape: tuple[int, int]
    pixel: float = 1.0
    origin: tuple[float, float] = (0.0, 0.0)

    @property
    def matrix(self) -> np.ndarray:
        return scaling(self.pixel, self.origin)


@dataclass(frozen=True)
class Look:
    """The contrast in which an image is shown. Its pixels do not change.

    Parameters
    ----------
    limits : (float, float), optional
        The grey levels of black and white; by default the image's own.
    gamma : float

    Examples
    --------
    >>> project = project.with_look("irr", Look((2000, 48000), gamma=0.8))
    """

    limits: tuple[float, float] | None = None
    gamma: float = 1.0

    def __post_init__(self) -> None:
        if (self.limits and not self.limits[0] < self.limits[1]) or not 0 < self.gamma <= 100:
            raise UsageError("White must lie above black, and the gamma above zero.")


class Layer(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def credits(self) -> Credits: ...

    def prepare(self, progress: Progress) -> None:
        """Do now what the first look at the whole would take long to do."""

    def on(self, grid: Grid) -> Image:
        """The measured values, resampled once. Lazy."""

    def seen(self, grid: Grid) -> np.ndarray:
        """As sRGB for the screen, (rows, columns, 3) uint8; black where there is no data."""


@dataclass(frozen=True)
class Aligned:
    """The reference itself has no `transform`."""

    image: Image
    transform: Transform | None = None
    look: Look = Look()

    @property
    def name(self) -> str:
        return self.image.name

    @property
    def credits(self) -> Credits:
        return self.image.credits

    @property
    def limits(self) -> tuple[float, float]:
        return self.look.limits or self.image.shown or shown_range(self.image.pyramid.overview(OVERVIEW))

    def prepare(self, progress: Progress) -> None:
        self.image.pyramid.overview(OVERVIEW, progress)

    def through(self, grid: Grid) -> Transform:
        return (self.transform or Transform(np.eye(3))).regridded(grid.matrix)

    def on(self, grid: Grid) -> Image:
        image, transform = self.image, self.through(grid)
        covered = transform.covers(grid.shape, image.shape)
        left, top = map(int, grid.origin)
        if self.transform is None and covered and (grid.pixel, grid.origin) == (1, (left, top)):
            pixels = cropped(image.pixels, np.s_[top : top + grid.shape[0], left : left + grid.shape[1]])
        else:
            pixels = Warped(
                image.pyramid, transform, grid.shape, alpha=not covered or may_lack_data(image.pixels)
            )
        return replace(image, pixels=pixels, stored_levels=())

    def quickly(self, grid: Grid) -> np.ndarray:
        """With alpha, from the level of the pyramid that is just fine enough."""
        double = Grid((2 * grid.shape[0], 2 * grid.shape[1]), grid.pixel / 2, grid.origin)
        return Warped(self.image.pyramid, self.through(double), double.shape, step=2, alpha=True)[:, :]

    def seen(self, grid: Grid) -> np.ndarray:
        return self.displayed(self.quickly(grid))

    def displayed(self, block: np.ndarray) -> np.ndarray:
        colours = stretched(in_colours_of(block, self.image.profile), self.limits, self.look.gamma)
        return cv2.copyTo(colours, holds_data(block).view(np.uint8), np.zeros_like(colours))


@dataclass(frozen=True)
class FalseColour:
    """Infrared, red and green as red, green and blue; or green, blue and reflected ultraviolet.

    The invisible band is stretched to the photograph's range, as no grey chart is known: hence uncalibrated.
    """

    visible: Aligned
    other: Aligned

    def __post_init__(self) -> None:
        if not is_colour(self.visible.image.pixels):
            raise UsageError(f"False colour needs a colour photograph, and {self.visible.name} is grey.")
        if self.other.image.modality not in (Modality.INFRARED, Modality.REFLECTED_UV):
            raise UsageError(
                f"False colour needs an infrared or a reflected ultraviolet image, and {self.other.name} is "
                f"marked as {self.other.image.modality}. Fluorescence is visible light, and will not do."
            )

    @property
    def name(self) -> str:
        return self.other.name + FALSE_COLOUR

    @property
    def credits(self) -> Credits:
        return combined([self.visible.credits, self.other.credits])

    def prepare(self, progress: Progress) -> None:
        self.visible.prepare(progress)
        self.other.prepare(progress)

    def _mixed(self, colour: np.ndarray, band: np.ndarray, dtype: type) -> np.ndarray:
        red, green, blue, extra = (
            as_type((channel.astype(np.float32) - low) * (opaque(dtype) / (high - low)), dtype)
            for channels, (low, high) in (
                (cv2.split(in_colours_of(colour, self.visible.image.profile))[:3], self.visible.limits),
                ([to_grey(band)], self.other.limits),
            )
            for channel in channels
        )
        infrared = self.other.image.modality is Modality.INFRARED
        present = holds_data(colour) & holds_data(band)
        return with_alpha(
            np.dstack([extra, red, green] if infrared else [green, blue, extra]) * present[..., None], present
        )

    def on(self, grid: Grid) -> Image:
        colour, band = self.visible.on(grid).pixels, self.other.on(grid).pixels
        pixels = Computed(
            (*grid.shape, 4), np.uint16, lambda *window: self._mixed(colour[window], band[window], np.uint16)
        )
        return Image(pixels, self.name, profile=SRGB, credits=self.credits)

    def seen(self, grid: Grid) -> np.ndarray:
        return np.ascontiguousarray(
            self._mixed(self.visible.quickly(grid), self.other.quickly(grid), np.uint8)[..., :3]
        )


def false_colours(layers: Sequence[Aligned]) -> list[FalseColour]:
    """All that these layers allow, with the first colour photograph among them."""
    photographs = [
        one for one in layers if one.image.modality is Modality.VISIBLE and is_colour(one.image.pixels)
    ]
    bands = [one for one in layers if one.image.modality in (Modality.INFRARED, Modality.REFLECTED_UV)]
    return [FalseColour(photographs[0], band) for band in bands] if photographs else []
