"""Save a mosaic: its picture, the map of its sources, and a record for itself and for each tile."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from os import PathLike
from pathlib import Path

import numpy as np

from napari_paintreg import __version__
from napari_paintreg.errors import FileError, WouldReplace
from napari_paintreg.geometry.stored import numbers
from napari_paintreg.images.atomic import together
from napari_paintreg.images.compressed_array import CompressedArray
from napari_paintreg.images.image import Image
from napari_paintreg.images.pixels import Computed
from napari_paintreg.images.reader import name_of
from napari_paintreg.images.usable_area import UsableArea, find_usable_area
from napari_paintreg.images.writer import TILE, write_image
from napari_paintreg.mosaic.assembly import check_tiles
from napari_paintreg.mosaic.canvas import Canvas
from napari_paintreg.mosaic.result import NAME, Mosaic, Placement, Seam
from napari_paintreg.progress import Progress, in_parallel, part, silent
from napari_paintreg.records import alignments
from napari_paintreg.records.outputs import check_outputs, check_same_inputs, keep_hand_work, output_files
from napari_paintreg.records.record import (
    JUDGED,
    PLAIN,
    Record,
    identify,
    is_same,
    read_record,
    shape_of,
    write_record,
)
from napari_paintreg.registration.result import Inliers

KIND = "mosaic"


def mosaic_outputs(folder: Path, tiles: Sequence[Image | Path]) -> list[tuple[str, list[Path]]]:
    """For `check_outputs`."""
    named = (
        (str(tile), name_of(tile)) if isinstance(tile, Path) else (str(tile.path or tile.name), tile.name)
        for tile in tiles
    )
    own = output_files(folder, NAME, ".tif", ".sources.tif", ".json")
    return [("the mosaic", own), *((source, output_files(folder, name, ".json")) for source, name in named)]


def save_mosaic(
    mosaic: Mosaic, folder: str | PathLike[str], *, replace: bool = False, progress: Progress = silent
) -> list[Path]:
    """Write `mosaic.tif`, `mosaic.sources.tif`, `mosaic.json` and each tile's `<name>.json`.

    Parameters
    ----------
    mosaic : Mosaic
    folder : path
    replace : bool
        Whether to replace even a mosaic with a tile or an anchor that this one lacks.

    Returns
    -------
    list of Path

    Examples
    --------
    >>> save_mosaic(join_tiles(tiles), "joined")
    """
    tiles, reference = mosaic.tiles, mosaic.reference
    outputs = mosaic_outputs(Path(folder), tiles)
    check_outputs(outputs, [image.path for image in (reference, *tiles) if image])
    files = [path for _, paths in outputs for path in paths]
    entries = list(in_parallel(identify, tiles, part(progress, 0, 0.03), "Reading"))
    content = _content(mosaic, entries)
    if not replace:
        check_earlier_mosaic(mosaic, Path(folder))
    keep_hand_work(files[2], {key: content[key] for key in ("placements", "areas")})
    sources = CompressedArray(mosaic.image.shape, np.uint16, TILE)

    def pixels(rows: slice, columns: slice) -> np.ndarray:
        block, numbers = mosaic.canvas.render((rows, columns))
        sources.put((rows, columns), numbers)
        return block

    how = (
        "Each was resampled once (cubic)"
        + ", and its exposure and vignetting were balanced" * mosaic.balanced
    )
    with together(files) as (picture, origins, record, *records):
        image = dataclasses.replace(
            mosaic.image, pixels=Computed(mosaic.canvas.shape, mosaic.canvas.dtype, pixels)
        )
        note = {"processing": f"{mosaic.describe()} {how}.", "version": __version__}
        write_image(picture, image, description=note, progress=part(progress, 0.03, 0.9))
        note["processing"] = (
            f"Which tile gave each pixel of {picture.name}: see the numbers in {record.name}."
        )
        write_image(origins, image.derived(sources), description=note, progress=part(progress, 0.9, 1))
        base = content["reference"] or identify(dataclasses.replace(image, path=picture))
        for path, entry, alignment in zip(records, entries, mosaic.alignments, strict=True):
            write_record(path, alignments.KIND, alignments.alignment_content(alignment, None, base, entry))
        write_record(record, KIND, content, needs=JUDGED if mosaic.corrected else PLAIN)
    for path in set(files[0].parent.glob("*.json")) - set(files):
        with suppress(FileError, OSError):
            if read_record(path, alignments.KIND, _leads_to_mosaic):
                path.unlink()  # of a tile that is no longer in it: its points would land in the wrong place
    return files


def _leads_to_mosaic(record: Record) -> bool:
    return bool(record["settings"]["method"] == KIND and record["reference"]["name"] == f"{NAME}.tif")


def check_earlier_mosaic(mosaic: Mosaic, folder: Path) -> None:
    """Raise `WouldReplace` unless what is in `folder` is this mosaic, or a part of it."""
    (_, own), *of_tiles = mosaic_outputs(folder, mosaic.tiles)
    check_same_inputs(own, {})

    def check(record: Record) -> None:
        by_hash = {tile["sha256"] or tile.get("fingerprint") for tile in record.get("tiles", ())}
        by_name = {Path(tile["name"]).stem: tile for tile in record.get("tiles", ())}
        known = [
            (entry["sha256"] or entry["fingerprint"]) in by_hash
            or (tile.name in by_name and is_same(by_name[tile.name], tile))
            for tile, entry in zip(mosaic.tiles, map(identify, mosaic.tiles), strict=True)
        ]
        if not any(known):
            raise WouldReplace(own[2], "the result for other tiles")
        for tile, same in zip(mosaic.tiles, known, strict=True):
            if not same and tile.name in by_name:
                raise WouldReplace(own[2], f"the result for another {by_name[tile.name]['name']}")
        if mosaic.reference and record["reference"] and not is_same(record["reference"], mosaic.reference):
            raise WouldReplace(own[2], f"anchored to another photograph, {record['reference']['name']}")
        placed = [tile for tile in record["tiles"] if tile["verdict"] != "refused"]
        if len(placed) > len(mosaic.transforms):
            raise WouldReplace(
                own[2], f"a fuller mosaic, of {len(placed)} tiles against {len(mosaic.transforms)}"
            )
        now = [mosaic.tiles[number] for number in mosaic.transforms]
        hashes = {identify(tile)["sha256"] for tile in now} - {None}
        for earlier in placed:
            if earlier["sha256"] not in hashes and not any(is_same(earlier, tile) for tile in now):
                raise WouldReplace(own[2], f"a mosaic with {earlier['name']}, which this one lacks")
        if record["reference"] and not mosaic.reference:
            raise WouldReplace(own[2], f"anchored to {record['reference']['name']}, and this mosaic is not")

    if own[2].exists():
        read_record(own[2], None, check)
    for _, (path,) in of_tiles:
        if (
            path.exists()
            and read_record(path, None, lambda record: record.get("settings", {}).get("method")) != KIND
        ):
            raise WouldReplace(path, "the result of another kind of job")


def _content(mosaic: Mosaic, entries: Sequence[Record]) -> Record:
    return {
        "summary": mosaic.describe(),
        "settings": {"balance": mosaic.balanced},
        "reference": mosaic.reference and identify(mosaic.reference),
        "to_reference": mosaic.reference and mosaic.grid,
        "tiles": [
            {
                "number": number,
                **entry,
                "verdict": result.verdict,
                "advice": result.advice,
                "usable": asdict(area),
            }
            for number, (entry, result, area) in enumerate(
                zip(entries, mosaic.alignments, mosaic.areas, strict=True), 1
            )
        ],
        "joins": [
            {
                "tiles": [seam.first + 1, seam.second + 1],
                "error_px": round(seam.error_px, 4),
                "matches": seam.matches,
            }
            for seam in mosaic.seams
        ],
        "by_hand": bool(mosaic.placements or mosaic.corrected),
        "areas": area_entries(mosaic.hand_areas, [tile.name for tile in mosaic.tiles]),
        "placements": placement_entries(mosaic.placements, [tile.name for tile in mosaic.tiles]),
    }


def solved_content(mosaic: Mosaic, link: Callable[[Image], Record]) -> Record:
    """All that a project needs to draw the same mosaic again, without joining anew."""
    return {
        "tiles": [link(tile) for tile in mosaic.tiles],
        "reference": mosaic.reference and link(mosaic.reference),
        "height": mosaic.canvas.shape[0],
        "width": mosaic.canvas.shape[1],
        "grid": mosaic.grid,
        "balance": mosaic.balanced,
        "placements": placement_entries(mosaic.placements, [tile.name for tile in mosaic.tiles]),
        "usable": [asdict(area) for area in mosaic.areas],
        "corrected": sorted(mosaic.corrected),
        "joins": [asdict(seam) for seam in mosaic.seams],
        "alignments": [alignments.alignment_content(result) for result in mosaic.alignments],
    }


def parse_solved(entry: Record, open_: Callable[[Record], Image | None], progress: Progress) -> Mosaic | None:
    """A tile that was left out leaves a gap. None if no placed tile remains."""
    opened, shape, grid = list(map(open_, entry["tiles"])), shape_of(entry), numbers(entry["grid"], 3, 3)
    reference = entry["reference"] and open_(entry["reference"])
    kept = [number for number, tile in enumerate(opened) if tile]
    tiles = tuple(filter(None, opened))
    results = tuple(alignments.parse_alignment(entry["alignments"][number]) for number in kept)
    transforms = {
        number: result.transform.regridded(grid) if entry["reference"] else result.transform
        for number, result in enumerate(results)
        if result.transform
    }
    if not transforms:
        return None
    if entry["reference"] and not reference:
        results = tuple(
            dataclasses.replace(
                result, transform=transforms.get(number), reference_shape=shape, witnesses=Inliers()
            )
            for number, result in enumerate(results)
        )
    check_tiles(tiles)
    seams = tuple(
        Seam(
            kept.index(join["first"]),
            kept.index(join["second"]),
            numbers(join["middle"], 2),
            float(join["error_px"]),
            int(join["matches"]),
        )
        for join in entry["joins"]
        if join["first"] in kept and join["second"] in kept
    )
    balanced, placements = (
        bool(entry["balance"]),
        parse_placements(entry["placements"], [tile.name for tile in tiles]),
    )
    areas = tuple(
        _area(entry["usable"][number]) if "usable" in entry else find_usable_area(tile)
        for number, tile in zip(kept, tiles, strict=True)
    )
    corrected = frozenset(kept.index(number) for number in entry.get("corrected", ()) if number in kept)
    canvas = Canvas(tiles, areas, transforms, shape, balanced, progress)
    return Mosaic(
        tiles, canvas, transforms, results, seams, placements, balanced, reference, grid, areas, corrected
    )


def area_entries(areas: Mapping[int, UsableArea], names: Sequence[str]) -> list[Record]:
    return [{"tile": names[tile], **asdict(area)} for tile, area in areas.items()]


def parse_areas(entries: Sequence[Record], names: Sequence[str]) -> dict[int, UsableArea]:
    """Those whose tiles are among `names`."""
    return {names.index(entry["tile"]): _area(entry) for entry in entries if entry["tile"] in names}


def _area(entry: Record) -> UsableArea:
    outline = None if entry["outline"] is None else numbers(entry["outline"], -1, 2)
    return UsableArea(outline, tuple(numbers(label, -1, 2) for label in entry["labels"]))


def load_areas(path: str | PathLike[str], tiles: Sequence[Image]) -> dict[int, UsableArea]:
    """Read the usable areas that were corrected by hand in a saved mosaic.

    Parameters
    ----------
    path : path
        Its `mosaic.json`.
    tiles : sequence of Image

    Returns
    -------
    dict of int to UsableArea
        By the number in `tiles`, from 0.

    Examples
    --------
    >>> join_tiles(tiles, areas=load_areas("joined/mosaic.json", tiles))
    """
    names = [tile.name for tile in tiles]
    return read_record(Path(path), KIND, lambda record: parse_areas(record.get("areas", []), names))


def placement_entries(placements: Mapping[int, Placement], names: Sequence[str]) -> list[Record]:
    return [
        {"tile": names[tile], "on": None if place.on is None else names[place.on], **asdict(place.landmarks)}
        for tile, place in placements.items()
    ]


def parse_placements(entries: Sequence[Record], names: Sequence[str]) -> dict[int, Placement]:
    """Those whose tiles are among `names`."""
    return {
        names.index(entry["tile"]): Placement(
            None if entry["on"] is None else names.index(entry["on"]), alignments.parse_landmarks(entry)
        )
        for entry in entries
        if entry["tile"] in names and entry["on"] in (None, *names)
    }


def load_placements(path: str | PathLike[str], tiles: Sequence[Image]) -> dict[int, Placement]:
    """Read the places of the tiles that were placed by hand in a saved mosaic.

    Parameters
    ----------
    path : path
        Its `mosaic.json`.
    tiles : sequence of Image

    Returns
    -------
    dict of int to Placement
        By the number in `tiles`, from 0.

    Examples
    --------
    >>> join_tiles(tiles, placements=load_placements("joined/mosaic.json", tiles))
    """
    return read_record(
        Path(path), KIND, lambda record: parse_placements(record["placements"], [tile.name for tile in tiles])
    )
