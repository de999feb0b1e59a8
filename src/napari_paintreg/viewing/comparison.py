"""One picture of several layers: a curtain, a spyglass, blinking, a checkerboard, or side by side.

The Compare panel and an exported figure are both drawn here.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
from PIL import Image as Drawing
from PIL import ImageDraw, ImageFont

from napari_paintreg.errors import Choice, UsageError
from napari_paintreg.viewing.layers import Grid, Layer

MOST_LAYERS = 4
LARGEST_SIDE = 16_000  # px of a figure
PRINT_PPI, NARROWEST_MM, WIDEST_MM = 300, 30, 600
PRINTED_TEXT_MM = 2.8  # 8 points
TEXT_PX, MARGIN_PX = 13, 8
Box = tuple[int, int, int, int]  # left, top, right, bottom


class Mode(Choice):
    CURTAIN = "curtain"
    SPYGLASS = "spyglass"
    BLINK = "blink"
    CHECKERBOARD = "checkerboard"
    SIDE_BY_SIDE = "side by side"


@dataclass(frozen=True)
class View:
    """A comparison of aligned layers, as it is shown on the screen or kept as a figure.

    Parameters
    ----------
    layers : tuple of str
        Their names.
    mode : {"curtain", "spyglass", "blink", "checkerboard", "side by side"}
    centre : (x, y)
        The point of the reference in the middle of the picture.
    pixel : float
        The size of the picture's pixels, in px of the reference.
    size : (width, height)
        Of the picture, in px.
    cursor : (x, y)
        On the picture.
    span : int
        The side of a square or the spyglass's radius, in px.
    turn : int
        The layer that blinking or the spyglass has come to.
    ink : float
        Lines and letters are this many times their size on an ordinary screen.
    on : str, optional
        The reference that it was made on, if that is no longer the project's.
    caption : str
    width_mm : float, optional
        Its width in print, for which it is drawn at 300 ppi.

    Examples
    --------
    >>> view = View(("vis", "irr"), "curtain", (600, 750), 1.0, (1200, 900), (600, 450))
    """

    layers: tuple[str, ...]
    mode: Mode
    centre: tuple[float, float]
    pixel: float
    size: tuple[int, int]
    cursor: tuple[int, int]
    span: int = 100
    turn: int = 0
    ink: float = 1.0
    on: str | None = None
    caption: str = ""
    width_mm: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "mode", Mode(self.mode))
        object.__setattr__(self, "layers", tuple(self.layers))
        if not (1e-4 < self.pixel < 1e6 and 0.1 <= self.ink <= 32 and 0 < self.span <= 2 * LARGEST_SIDE):
            raise UsageError("A figure's pixel, ink or span is impossible.")
        if self.width_mm is not None and not NARROWEST_MM <= self.width_mm <= WIDEST_MM:
            raise UsageError(f"A figure is printed {NARROWEST_MM} to {WIDEST_MM} mm wide.")
        if (
            not 0 < len(self.layers) <= MOST_LAYERS
            or not 0 < min(self.size) <= max(self.size) <= LARGEST_SIDE
        ):
            raise UsageError(
                f"A figure shows 1 to {MOST_LAYERS} layers, on at most {LARGEST_SIDE:,} px a side."
            )

    def enlarged(self, factor: float) -> "View":
        """The same picture, on so many times more pixels a side."""
        return replace(
            self,
            pixel=self.pixel / factor,
            size=(max(1, int(self.size[0] * factor)), max(1, int(self.size[1] * factor))),
            cursor=(int(self.cursor[0] * factor), int(self.cursor[1] * factor)),
            span=max(1, round(self.span * factor)),
            ink=self.ink * factor,
        )

    @property
    def for_print(self) -> "View":
        """At the resolution that its printed width needs, with letters that can be read there."""
        if self.width_mm is None:
            return self
        wanted = self.width_mm / 25.4 * PRINT_PPI
        view = self.enlarged(min(wanted / self.size[0], LARGEST_SIDE / max(self.size)))
        return replace(view, ink=PRINTED_TEXT_MM * view.size[0] / self.width_mm / TEXT_PX)

    @property
    def panes(self) -> list[Box]:
        """Where each layer is drawn whole."""
        (width, height), count = self.size, len(self.layers)
        if self.mode is not Mode.SIDE_BY_SIDE:
            return [(0, 0, width, height)] * count
        across, down = (2, 2) if count == MOST_LAYERS else (count, 1)
        width, height = max(1, width // across), max(1, height // down)
        return [
            (x * width, y * height, (x + 1) * width, (y + 1) * height)
            for y in range(down)
            for x in range(across)
        ]

    @property
    def grid(self) -> Grid:
        """That of every pane."""
        _, _, width, height = self.panes[0]
        x, y = np.add(self.centre, 0.5) - np.array([width, height]) / 2 * self.pixel
        return Grid((height, width), self.pixel, (float(x), float(y)))


def figure(
    view: View, layers: Sequence[Layer], mm_per_px: float | None = None, aspect: float = 1
) -> np.ndarray:
    """(height, width, 3) sRGB, with labels and a scale bar. `aspect` is that of the reference's pixels."""
    by_name = {layer.name: layer for layer in layers}
    return in_true_shape(view, [by_name[name].seen(view.grid) for name in view.layers], mm_per_px, aspect)


def in_true_shape(
    view: View, pictures: Sequence[np.ndarray], mm_per_px: float | None, aspect: float
) -> np.ndarray:
    """As `compose`, but with square pixels: the height changes, and the letters keep their shape."""
    if aspect != 1:
        (width, height), (x, y) = view.size, view.cursor
        view = replace(view, size=(width, max(1, round(height * aspect))), cursor=(x, round(y * aspect)))
        pictures = [cv2.resize(one, view.grid.shape[::-1]) for one in pictures]
    return compose(view, pictures, mm_per_px)


def compose(view: View, pictures: Sequence[np.ndarray], mm_per_px: float | None) -> np.ndarray:
    """`pictures` are the view's layers, as seen on its grid."""
    (width, height), count = view.size, len(pictures)
    x, y = np.clip(view.cursor, 0, view.size).tolist()
    line, labels = max(1, round(view.ink)), []
    canvas = np.zeros((height, width, 3), np.uint8)
    if view.mode in (Mode.CURTAIN, Mode.SIDE_BY_SIDE):
        boxes = _curtains(x, y, width, height)[count - 1] if view.mode is Mode.CURTAIN else view.panes
        for name, picture, box in zip(view.layers, pictures, boxes, strict=True):
            left, top, right, bottom = box
            window = np.s_[top:bottom, left:right]
            canvas[window] = picture[window] if view.mode is Mode.CURTAIN else picture
            canvas[top : top + line * bool(top), left:right] = canvas[
                top:bottom, left : left + line * bool(left)
            ] = 255
            labels.append((name, box))
    elif view.mode is Mode.CHECKERBOARD:
        rows, columns = ((np.arange(side) - at) // view.span for side, at in ((height, y), (width, x)))
        shown = (
            (rows[:, None] * (1 + (count == MOST_LAYERS)) % count).astype(np.uint8)
            + (columns % count).astype(np.uint8)
        ) % count
        for number, picture in enumerate(pictures):
            cv2.copyTo(picture, (shown == number).view(np.uint8), canvas)
        labels.append((" / ".join(view.layers), view.panes[0]))
    else:
        behind = view.turn % count if view.mode is Mode.BLINK else 0
        canvas[:] = pictures[behind]
        labels.append((view.layers[behind], view.panes[0]))
        if view.mode is Mode.SPYGLASS and count > 1:
            within = 1 + view.turn % (count - 1)
            cv2.copyTo(
                pictures[within],
                cv2.circle(np.zeros((height, width), np.uint8), (x, y), view.span, 1, -1),
                canvas,
            )
            cv2.circle(canvas, (x, y), view.span, (255, 255, 255), line, cv2.LINE_AA)
            labels.append((view.layers[within], (max(0, x - view.span), y + view.span, width, height)))
    for text, (left, top, right, bottom) in labels:
        margin, size = round(MARGIN_PX * view.ink), round(TEXT_PX * view.ink)
        room = (view.panes[0][2] - 2 * margin) / lettering(text, size).shape[1]
        _stamp(
            canvas[top + margin : bottom, left + margin : right],
            lettering(text, int(size * np.clip(room, 0.5, 1)) or 1),
        )
    _scale_bar(canvas, view, mm_per_px)
    return canvas


def _curtains(x: int, y: int, width: int, height: int) -> list[list[Box]]:
    """For one to four layers."""
    upper = [(0, 0, x, y), (x, 0, width, y)]
    return [
        [(0, 0, width, height)],
        [(0, 0, x, height), (x, 0, width, height)],
        [*upper, (0, y, width, height)],
        [*upper, (0, y, x, height), (x, y, width, height)],
    ]


def bar_length(most: float) -> float:
    """The longest of 1, 2 and 5 times a power of ten that is at most `most`."""
    power = 10 ** math.floor(math.log10(most))
    return max(step * power for step in (1, 2, 5) if step * power <= most * 1.000001)


def _scale_bar(canvas: np.ndarray, view: View, mm_per_px: float | None) -> None:
    """In px of the reference until its scale is known."""
    per_px = view.pixel * (mm_per_px or 1)
    length = bar_length(view.panes[0][2] / 4 * per_px)
    text = lettering(f"{length:g} {'mm' if mm_per_px else 'px'}", round(TEXT_PX * view.ink))
    edge, long = round(4 * view.ink), round(length / per_px)
    plaque = np.zeros((len(text) + 2 * edge, max(long + 2 * edge, text.shape[1])), np.uint8)
    plaque[: len(text), : text.shape[1]], plaque[-2 * edge : -edge, edge : edge + long] = text, 255
    margin = round(MARGIN_PX * view.ink)
    _stamp(canvas[max(0, len(canvas) - margin - len(plaque)) :, margin:], plaque)


def _stamp(corner: np.ndarray, ink: np.ndarray) -> None:
    """White on darkened paint, as far as there is room."""
    target = corner[: len(ink), : ink.shape[1]]
    np.maximum(target // 4, ink[: len(target), : target.shape[1], None], out=target)


@lru_cache(1024)
def lettering(text: str, size: int) -> np.ndarray:
    """A line of white text on black, as uint8 grey."""
    spec = find_spec("matplotlib")  # for its font, which has most alphabets; importing it takes long
    assert spec is not None and spec.origin is not None
    font = ImageFont.truetype(Path(spec.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", size)
    text = " ".join(text.split())
    sheet = Drawing.new("L", (round(font.getlength(text) + 0.7 * size), round(1.5 * size)))
    ImageDraw.Draw(sheet).text((size / 3, size / 6), text, 255, font)
    return np.asarray(sheet)
