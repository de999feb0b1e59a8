"""Draw a condition map: as a transparent layer of any size, and as a figure with its legend."""

from collections.abc import Sequence

import cv2
import numpy as np
import shapely

from napari_paintreg.condition.marks import CLOSED, Kind, Mark
from napari_paintreg.condition.survey import Survey
from napari_paintreg.geometry.transform import project
from napari_paintreg.images.pixels import Computed, window_shape
from napari_paintreg.viewing.comparison import lettering
from napari_paintreg.viewing.layers import Grid

FILL = 100  # the opacity of an area, of 255, so that the paint shows through
TEXT_PX = 13
_SHIFT = 4  # bits of a pixel, for OpenCV


def rgb(colour: str) -> tuple[int, ...]:
    return tuple(bytes.fromhex(colour[1:]))


def overlay(
    survey: Survey, marks: Sequence[Mark], grid: Grid, ink: float = 1, solid: bool = False
) -> Computed:
    """Placed marks as RGBA on a grid of the survey's image. `solid` areas are opaque, and of their exact size."""
    tree, to_grid = shapely.STRtree([mark.shape for mark in marks]), np.linalg.inv(grid.matrix)

    def read(rows: slice, columns: slice) -> np.ndarray:
        sheet, corner = (
            np.zeros((*window_shape((rows, columns)), 4), np.uint8),
            np.array([columns.start, rows.start]),
        )
        reach = 6 * TEXT_PX * ink
        box = project(grid.matrix, np.array([corner - reach, corner + sheet.shape[1::-1] + reach]))
        found = (marks[index] for index in np.sort(tree.query(shapely.box(*box.ravel()))))
        for mark in sorted(found, key=lambda mark: bool(mark.label)):
            moved = shapely.transform(mark.shape, lambda points: project(to_grid, points) - corner)
            if solid and mark.kind is Kind.AREA:
                _fill(sheet, moved, (*rgb(survey.colour(mark)), 255))
            else:
                _draw(sheet, mark, moved, rgb(survey.colour(mark)), ink)
        return sheet

    return Computed((*grid.shape, 4), np.uint8, read)


def _fill(sheet: np.ndarray, area: object, colour: tuple[int, ...]) -> None:
    """The pixels whose centres lie within. OpenCV would take the whole rim too, and make a small loss larger."""
    left, top, right, bottom = np.clip(np.ceil(shapely.bounds(area)), 0, sheet.shape[1::-1] * 2).astype(int)
    rows, columns = np.ogrid[top:bottom, left:right]
    sheet[top:bottom, left:right][shapely.contains_xy(area, columns, rows)] = colour


def _draw(sheet: np.ndarray, mark: Mark, shape: object, colour: tuple[int, ...], ink: float) -> None:
    paths = shapely.get_parts(shapely.boundary(shape) if mark.kind in CLOSED else shape)
    lines = [
        np.rint(shapely.get_coordinates(one).clip(-1e7, 1e7) * 2**_SHIFT).astype(np.int32) for one in paths
    ]
    if mark.kind is Kind.AREA:
        cv2.fillPoly(sheet, lines, (*colour, FILL), shift=_SHIFT)
    width = max(1, round(ink * (2 if mark.kind is Kind.LINE else 1)))
    if len(mark.points) > 1:
        cv2.polylines(sheet, lines, False, (*colour, 255), width, shift=_SHIFT)
    if mark.label:
        x, y = (lines[0][int(mark.kind is Kind.ANGLE)] >> _SHIFT).tolist()
        for radius, tone in ((3.5, 0), (2.2, 255)):
            cv2.circle(sheet, (x, y), round(radius * ink), (tone, tone, tone, 255), -1)
        text = lettering(mark.label, round(TEXT_PX * ink))
        _paste(sheet, np.dstack([text, text, text, np.maximum(text, 210)]), x + round(4 * ink), y - len(text))


def _paste(sheet: np.ndarray, patch: np.ndarray, x: int, y: int) -> None:
    patch = patch[max(0, -y) :, max(0, -x) :]
    target = sheet[max(0, y) :, max(0, x) :][: len(patch), : patch.shape[1]]
    target[:] = patch[: len(target), : target.shape[1]]


def legend(survey: Survey, ink: float = 1) -> np.ndarray:
    """The categories in use with their colours, as (rows, columns, 3) uint8."""
    size = round(TEXT_PX * ink)
    texts = [lettering(one.category[:60], size) for one in survey.totals]
    step, margin = round(1.5 * size), size // 2
    width = max((text.shape[1] for text in texts), default=0) + size + 2 * margin
    sheet = np.full((step * len(texts) + 2 * margin, width, 3), 255, np.uint8)
    for number, (total, text) in enumerate(zip(survey.totals, texts, strict=True)):
        top = margin + number * step
        sheet[top + size // 4 : top + size // 4 + size, margin : margin + size] = rgb(total.colour)
        _paste(sheet, 255 - text[..., None], margin + size, top)
    return sheet


def legend_layer(survey: Survey, shape: tuple[int, int], ink: float) -> Computed:
    """The legend in the top left corner of a transparent picture."""
    colours = cv2.cvtColor(legend(survey, ink), cv2.COLOR_RGB2RGBA)

    def read(rows: slice, columns: slice) -> np.ndarray:
        sheet = np.zeros((*window_shape((rows, columns)), 4), np.uint8)
        _paste(sheet, colours, -columns.start, -rows.start)
        return sheet

    return Computed((*shape, 4), np.uint8, read)


def mapped(survey: Survey, paint: np.ndarray, grid: Grid, ink: float) -> np.ndarray:
    """All marks over a picture of the paint on that grid."""
    sheet = overlay(survey, list(survey.marks.values()), grid, ink)[:, :]
    cover = sheet[..., 3] / np.float32(255)
    return cv2.blendLinear(np.ascontiguousarray(sheet[..., :3]), paint, cover, 1 - cover)
