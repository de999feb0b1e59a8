"""A viewer for any browser: one page, with its tiles inside it or, for large images, in a folder beside it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely

from napari_paintreg.condition.marks import Kind
from napari_paintreg.condition.survey import Survey
from napari_paintreg.errors import UsageError
from napari_paintreg.export.document import as_jpeg
from napari_paintreg.export.pages import embedded, write_page
from napari_paintreg.images.atomic import scratch_folder
from napari_paintreg.images.credits import ARTIST, COPYRIGHT
from napari_paintreg.images.pixels import Window, tiles, window_shape
from napari_paintreg.progress import Progress, in_parallel, in_steps, part
from napari_paintreg.project.hand_off import Examination
from napari_paintreg.records.condition import outline_data
from napari_paintreg.records.outputs import is_result, set_aside
from napari_paintreg.records.record import Record
from napari_paintreg.viewing.layers import Aligned, Grid, Layer

TILE = 512  # px
ONE_FILE_PIXELS = 30_000_000  # of all layers: about 10 MB, which can be mailed
TILES = "tiles"


@dataclass(frozen=True)
class Subject:
    """What a viewer shows: `layers` within a `box` of the reference, and what it says of each in `remarks`."""

    title: str
    about: Examination
    layers: Sequence[Layer]
    remarks: dict[str, str]
    box: tuple[int, int, int, int]
    survey: Survey


def _grid(layer: Layer, box: tuple[int, int, int, int], shape: tuple[int, int]) -> Grid | None:
    """As fine as the layer is, over the part of the box that it shows."""
    corners, fineness = np.reshape(box, (2, 2)), 1.0
    if isinstance(layer, Aligned) and layer.transform:
        reach = layer.transform.overlap(shape, layer.image.shape)
        fineness = max(1.0, layer.transform.scale(reach.mean(axis=0)))
        corners = np.clip([np.floor(reach[0]), np.ceil(reach[1]) + 1], *corners)
    width, height = (np.ptp(corners, axis=0) * fineness).astype(int).tolist()
    return Grid((height, width), 1 / fineness, tuple(corners[0].tolist())) if width and height else None


def write_viewer(path: Path, subject: Subject, progress: Progress) -> None:
    """Earlier tiles beside `path` are replaced, and earlier pages set aside."""
    folder, shape = path.parent, subject.survey.image.shape
    if (folder / TILES).exists() and not any(map(is_result, folder.glob("*.html"))):
        raise UsageError(f"{folder / TILES} is not an earlier result, so it stays. Choose another folder.")
    shown = [(layer, grid) for layer in subject.layers if (grid := _grid(layer, subject.box, shape))]
    depths = [max(0, math.ceil(math.log2(max(grid.shape) / TILE))) for _, grid in shown]
    inside = sum(math.prod(grid.shape) for _, grid in shown) <= ONE_FILE_PIXELS
    wanted = [
        (number, level, window)
        for number, ((_, grid), depth) in enumerate(zip(shown, depths, strict=True))
        for level in range(depth + 1)
        for window in tiles(tuple(-(-side // 2**level) for side in grid.shape), TILE)
    ]
    in_steps([layer.prepare for layer, _ in shown], part(progress, 0, 0.1))
    with scratch_folder(folder) as scratch:

        def make(tile: tuple[int, int, Window]) -> tuple[str, str]:
            number, level, (rows, columns) = tile
            layer, grid = shown[number]
            pixel, name = (
                grid.pixel * 2**level,
                f"{number}/{level}/{columns.start // TILE}_{rows.start // TILE}",
            )
            origin = grid.origin[0] + columns.start * pixel, grid.origin[1] + rows.start * pixel
            jpeg = as_jpeg(layer.seen(Grid(window_shape((rows, columns)), pixel, origin)))
            if inside:
                return name, embedded(jpeg)
            (place := scratch / TILES / f"{name}.jpg").parent.mkdir(parents=True, exist_ok=True)
            place.write_bytes(jpeg)
            return name, ""

        made = dict(in_parallel(make, wanted, part(progress, 0.1, 1), "Making the viewer"))
        content = {
            "tile": TILE,
            "box": subject.box,
            "aspect": subject.survey.image.aspect,
            "mmPerPx": subject.survey.mm_per_px,
            "layers": [_entry(subject, *each, depth) for each, depth in zip(shown, depths, strict=True)],
            "marks": _marks(subject),
            "tiles": made if inside else None,
        }
        write_page(scratch / path.name, "viewer.html", subject=subject, content=content)
        if (folder / TILES).exists():
            (folder / TILES).rename(scratch / "earlier")
        if not inside:
            (scratch / TILES).rename(folder / TILES)
        (scratch / path.name).replace(path)
    set_aside(folder.parent, [page for page in folder.glob("*.html") if not page.samefile(path)])


def _entry(subject: Subject, layer: Layer, grid: Grid, depth: int) -> Record:
    words = [subject.remarks.get(layer.name), *map(layer.credits.text, (ARTIST, COPYRIGHT))]
    return {
        "name": layer.name,
        "remark": " ".join(filter(None, words)),
        "origin": grid.origin,
        "pixel": grid.pixel,
        "size": grid.shape[::-1],
        "depth": depth,
    }


def _marks(subject: Subject) -> list[Record]:
    """Those that reach into the box, counted from the corner of the reference."""
    survey, box = subject.survey, shapely.box(*np.subtract(subject.box, 0.5))
    return [
        {
            "label": mark.label,
            "words": ": ".join(filter(None, (survey.figure(kept) if mark.label else "", mark.text))),
            "colour": survey.colour(mark),
            "filled": mark.kind is Kind.AREA,
            "at": (mark.points[0] + 0.5).round(1).tolist(),
            "path": outline_data(mark, 0.5) if len(mark.points) > 1 else "",
        }
        for kept in [*(one for one in survey.marks if one.category), *survey.numbered]
        if (mark := survey.marks.get(kept)) and mark.shape.intersects(box)
    ]
