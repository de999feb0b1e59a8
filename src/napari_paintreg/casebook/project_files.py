"""Save a project, and open it again. See docs/formats.md."""

from dataclasses import asdict, replace
from functools import partial
from os import PathLike
from pathlib import Path

from napari_paintreg.casebook.alignments import alignment_content, parse_alignment
from napari_paintreg.casebook.cradles import (
    cradle_content,
    format_of,
    member_entry,
    parse_cradle,
    parse_member,
)
from napari_paintreg.casebook.craquelure import choices_content, cracks_format, parse_choices
from napari_paintreg.casebook.links import Linker, Locate, Opener, relative_path
from napari_paintreg.casebook.mosaics import (
    area_entries,
    mosaic_format,
    parse_areas,
    parse_placements,
    parse_solved,
    placement_entries,
    solved_content,
)
from napari_paintreg.casebook.outputs import check_outputs
from napari_paintreg.casebook.project import CradleChoices, Entry, Form, HandOff, Project, Resolution, Tiles
from napari_paintreg.casebook.records import (
    IN_PIECES,
    JUDGED,
    PLAIN,
    Record,
    numbers,
    positive,
    read_record,
    shape_of,
    write_record,
)
from napari_paintreg.cradle.removal import GrainMethod
from napari_paintreg.descriptors.interface import Kind
from napari_paintreg.errors import UsageError
from napari_paintreg.geometry.transform import Model
from napari_paintreg.images.image import Image, Modality
from napari_paintreg.progress import Progress, part, silent
from napari_paintreg.registration.cascade import AUTO, STRUCTURE
from napari_paintreg.registration.keypoints import Matcher
from napari_paintreg.threads import one_blas_thread
from napari_paintreg.viewing.comparison import Mode, View
from napari_paintreg.viewing.plates import Look

KIND, SUFFIX = "project", ".paintreg"


def save_project(project: Project, path: str | PathLike[str], *, progress: Progress = silent) -> None:
    """Images that have no file, such as the sample's, are first saved in a folder beside it."""
    path = Path(path)
    if len({entry.image.name for entry in project.entries}) < len(project.entries):
        raise UsageError("Two of the images have the same name: rename one.")
    if path.suffix != SUFFIX:
        raise UsageError(f"{path}: the name of a project ends in {SUFFIX}.")
    check_outputs([("the project", [path])], project.originals)
    link, tiles = Linker(path, progress).link, project.tiles
    content = {
        "name": project.name,
        "reference": project.reference,
        "settings": {"model": project.model, "method": _method_entry(project.method, path)},
        "hand_off": asdict(project.hand_off) | {"forms": sorted(project.hand_off.forms)},
        "figures": {name: asdict(view) for name, view in project.figures.items()},
        "landmarks": [dict(spot) for spot in project.landmarks],
        "tiles": {
            "files": [link(tile) for tile in tiles.images],
            "placements": placement_entries(tiles.placements, [tile.name for tile in tiles.images]),
            "areas": area_entries(tiles.areas, [tile.name for tile in tiles.images]),
        },
        "images": [
            {"name": entry.image.name, "modality": entry.image.modality}
            | (
                {"mosaic": solved_content(entry.mosaic, link)}
                if entry.mosaic
                else {"file": link(entry.image)}
            )
            | _work_content(entry)
            for entry in project.entries
        ],
    }
    write_record(path, KIND, content, needs=_format(project))


def _format(project: Project) -> int:
    formats = [JUDGED if project.tiles.areas else PLAIN]
    for entry in project.entries:
        formats += [IN_PIECES for result in entry.alignments.values() if result.in_pieces]
        formats += [format_of(entry.cradle.cradle)] if entry.cradle else []
        formats += [cracks_format(entry.cracks)] if entry.cracks else []
        formats += [mosaic_format(entry.mosaic)] if entry.mosaic else []
    return max(formats)


def _method_entry(method: Matcher | str, project: Path) -> Record | str:
    if isinstance(method, Matcher):
        weights = method.weights and relative_path(method.weights, project)
        return {
            "kind": method.kind,
            "on_cracks": method.on_cracks,
            "patch_px": method.patch_px,
            "weights": weights,
        }
    return method


def _work_content(entry: Entry) -> Record:
    cradle = entry.cradle
    return {
        "mm_per_px": entry.mm_per_px,
        "look": asdict(entry.look),
        "masks": list(entry.masks),
        "alignments": {name: alignment_content(result) for name, result in entry.alignments.items()},
        "cracks": entry.cracks and choices_content(entry.cracks),
        "cradle": cradle
        and cradle_content(cradle.cradle)
        | {
            "grain": cradle.grain,
            "seed": cradle.seed,
            "detected": [member_entry(one) for one in cradle.detected],
        },
    }


@one_blas_thread()
def load_project(
    path: str | PathLike[str], *, locate: Locate | None = None, progress: Progress = silent
) -> Project:
    """Open a project and its images. Raises `FileError`, and `ImageWanted` for one that is missing or changed.

    `locate` is asked about such an image instead, if it is given: see `ImageWanted`.
    """
    path = Path(path)
    return read_record(path, KIND, lambda record: _project(record, path, Opener(path, locate), progress))


def _project(record: Record, path: Path, opener: Opener, progress: Progress) -> Project:
    listed, entries = record["images"], {}
    for number, item in enumerate(listed):
        share = part(progress, number / len(listed), (number + 1) / len(listed))
        share(0, f"Opening {item['name']}")
        mosaic = (
            parse_solved(item["mosaic"], partial(opener.open, tile=True), share) if "mosaic" in item else None
        )
        if image := opener.open(item["file"]) if "file" in item else mosaic and mosaic.image:
            image = replace(image, name=_text(item["name"]), modality=Modality(item["modality"]))
            entries[image.name] = replace(_entry(item, image), mosaic=mosaic)
    for name, entry in entries.items():
        kept = {other: result for other, result in entry.alignments.items() if other in entries}
        if any(
            (one.reference_shape, one.moving_shape) != (entries[other].image.shape, entry.image.shape)
            for other, one in kept.items()
        ):
            raise ValueError(f"an alignment of {name} is for images of other sizes")
        entries[name] = replace(entry, alignments=kept)
    tiles = tuple(filter(None, map(partial(opener.open, tile=True), record["tiles"]["files"])))
    names = [tile.name for tile in tiles]
    spots = (
        {
            name: None if point is None else numbers(point, 2)
            for name, point in spot.items()
            if name in entries
        }
        for spot in record["landmarks"]
    )
    return Project(
        tuple(entries.values()),
        record["reference"] if record["reference"] in entries else None,
        tuple(spots),
        Model(record["settings"]["model"]),
        _method(record["settings"]["method"], path),
        Tiles(
            tiles,
            parse_placements(record["tiles"]["placements"], names),
            parse_areas(record["tiles"].get("areas", []), names),
        ),
        _hand_off(record["hand_off"]),
        {name: _view(view) for name, view in record["figures"].items()},
        _text(record["name"]),
    )


def _text(value: object) -> str:
    if not isinstance(value, str) or not value:
        raise ValueError("a name is not text")
    return value


def _entry(item: Record, image: Image) -> Entry:
    limits = item["look"]["limits"]
    low, high = (0, 1) if limits is None else numbers(limits, 2).tolist()
    if low >= high:
        raise ValueError("a contrast range is empty")
    return Entry(
        image,
        item["mm_per_px"] and positive(item["mm_per_px"]),
        Look(limits and (low, high), positive(item["look"]["gamma"])),
        [numbers(polygon, -1, 2) for polygon in item["masks"]],
        {name: parse_alignment(result) for name, result in item["alignments"].items()},
        None if item["cradle"] is None else _cradle(item["cradle"], image.shape),
        None if item["cracks"] is None else parse_choices(item["cracks"], image.shape),
    )


def _cradle(entry: Record, shape: tuple[int, int]) -> CradleChoices:
    cradle = parse_cradle(entry, shape)
    # A detected member that was left alone is the cradle's own.
    unchanged = [
        None if one not in entry["members"] else cradle.members[entry["members"].index(one)]
        for one in entry["detected"]
    ]
    detected = (
        same or parse_member(one, max(shape)) for same, one in zip(unchanged, entry["detected"], strict=True)
    )
    grain = None if entry["grain"] is None else GrainMethod(entry["grain"])
    return CradleChoices(cradle, grain, abs(int(entry["seed"])), tuple(detected))


def _method(entry: Record | str, project: Path) -> Matcher | str:
    if isinstance(entry, str):
        return entry if entry in (AUTO, STRUCTURE) else Matcher(Kind(entry))
    return Matcher(
        Kind(entry["kind"]),
        bool(entry["on_cracks"]),
        None if entry["patch_px"] is None else positive(entry["patch_px"]),
        (project.parent / entry["weights"]).resolve() if entry.get("weights") else None,
    )


def _hand_off(entry: Record) -> HandOff:
    crop = None
    if entry["crop"] is not None:
        left, top, right, bottom = map(int, numbers(entry["crop"], 4))
        shape_of({"width": right - left, "height": bottom - top})
        crop = left, top, right, bottom
    return HandOff(
        frozenset(map(Form, entry["forms"])),
        Resolution(entry["resolution"]),
        crop,
        bool(entry["false_colour"]),
    )


def _view(entry: Record) -> View:
    (x, y), (width, height), (across, down) = (
        numbers(entry[key], 2).tolist() for key in ("centre", "size", "cursor")
    )
    return View(
        tuple(map(_text, entry["plates"])),
        Mode(entry["mode"]),
        (x, y),
        positive(entry["pixel"]),
        (int(width), int(height)),
        (int(across), int(down)),
        max(1, min(int(entry["span"]), int(width + height))),
        int(entry["turn"]),
        min(max(positive(entry["ink"]), 0.5), 16),
    )
