"""The parts of a report, which the web page and the Word file both lay out."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

PAGE_MM = 170, 215  # the room for a picture and its caption, on A4 and on Letter


@dataclass(frozen=True)
class Heading:
    text: str
    level: int
    new_page: bool = False


@dataclass(frozen=True)
class Paragraph:
    text: str
    verdict: str = ""
    small: bool = False


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Table:
    """`widths` are the columns' shares. Each row may have one of the `colours` as a swatch before it."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    widths: Sequence[float]
    colours: Sequence[str] = ()


@dataclass(frozen=True)
class Picture:
    """A JPEG, and its size in print."""

    caption: str
    jpeg: bytes
    width_mm: float

    @classmethod
    def of(cls, caption: str, colours: np.ndarray, room: tuple[float, float] = PAGE_MM) -> "Picture":
        """From sRGB, as large as the room allows."""
        height, width = colours.shape[:2]
        return cls(caption, as_jpeg(colours), min(room[0], room[1] * width / height))


@dataclass(frozen=True)
class Pictures:
    """So many `across` the page."""

    pictures: Sequence[Picture]
    across: int = 1


Part = Heading | Paragraph | Bullets | Table | Pictures


def as_jpeg(colours: np.ndarray) -> bytes:
    return cv2.imencode(".jpg", cv2.cvtColor(colours, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 88])[
        1
    ].tobytes()
