"""Make a project of a folder that holds the images of one painting."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from napari_paintreg.batch.overall_view import WIDER, overall_view, shown_area
from napari_paintreg.cradle.detection.photograph import has_colours
from napari_paintreg.errors import FileError
from napari_paintreg.images.channels import is_colour
from napari_paintreg.images.envi import header_of
from napari_paintreg.images.image import Image, Modality, guess_modality
from napari_paintreg.images.reader import entries_of, is_image, name_of
from napari_paintreg.images.stack_reader import read_any
from napari_paintreg.images.tile_loader import TileLoader
from napari_paintreg.mosaic.assembly import join_tiles
from napari_paintreg.progress import Progress, in_parallel, in_steps, part
from napari_paintreg.project.model import Entry, Project
from napari_paintreg.project.results import Results
from napari_paintreg.records.outputs import is_result
from napari_paintreg.registration.alignment import align
from napari_paintreg.steps.cradle import CradleStep, find_members
from napari_paintreg.steps.step import Step

TILE_WORDS = ("tiles", "plates", "frames")
FAR_WIDER = (
    1.5  # times the area: an unnamed colour image may be UV, and wins only over what is plainly a detail
)


@dataclass(frozen=True)
class Source:
    """An image, or a folder of tiles. `modality` is what its own name, or else a folder's, suggests."""

    path: Path
    files: Sequence[Path]
    modality: Modality


@dataclass
class Contents:
    """What a painting's folder holds: its images by name, and why each other file is not used."""

    sources: dict[str, Source] = field(default_factory=dict)
    unused: dict[Path, str] = field(default_factory=dict)


def contents_of(folder: Path, out: Path) -> Contents:
    """With its subfolders. One whose last word is among TILE_WORDS holds tiles; `out` is passed over."""
    found: list[Source] = []
    unused: dict[Path, str] = {}
    visited = {out.resolve(), out.parent.resolve()}

    def walk(place: Path, modality: Modality) -> None:
        visited.add(place.resolve())
        tiles = []
        for path in entries_of(place):
            own = guess_modality(name_of(path) if path.is_file() else path.name)
            own = modality if own is Modality.OTHER else own
            if path.is_dir():
                if path.resolve() not in visited:
                    walk(path, own)
            elif not is_image(path):
                if not header_of(path):  # a cube's values are read through its header
                    unused[path] = "it is no image that we read"
            elif place != folder and is_result(path) and _has_record(place):
                unused[path] = "it is an earlier result"
            elif place != folder and _names_tiles(place.name):
                tiles.append(path)
            else:
                found.append(Source(path, [path], own))
        if tiles:
            found.append(Source(place, tiles, modality))

    walk(folder, Modality.OTHER)
    if not found:
        raise FileError(folder, "it holds no images")
    return Contents(dict(zip(_names(found, folder), found, strict=True)), unused)


def _names_tiles(name: str) -> bool:
    """Such as "IR frames", "OsirisFrames" and "xrayplates", but not "Templates" or "textiles"."""
    word = re.split(r"[\W\d_]|(?=[A-Z][a-z])", name)[-1].lower()
    heads = (word.removesuffix(ending) for ending in TILE_WORDS if word.endswith(ending))
    return any(not head or guess_modality(head) is not Modality.OTHER for head in heads)


def _has_record(place: Path) -> bool:
    """Whether a folder is one that results were saved in, and not one that a result was copied to for more work."""
    return any(map(is_result, [*place.glob("*.json"), place.parent / "painting.json"]))


def _names(sources: Sequence[Source], folder: Path) -> list[str]:
    """Each file's own name; with its folders, and then its suffix, where that is needed to tell two apart."""
    names = [name_of(source.path) if source.path.is_file() else source.path.name for source in sources]
    parents = [source.path.parent.relative_to(folder).parts for source in sources]
    for longer in (
        [" ".join([*parts, name]) for parts, name in zip(parents, names, strict=True)],
        [" ".join([*parts, source.path.name]) for parts, source in zip(parents, sources, strict=True)],
        [f"{name} {number}" for number, name in enumerate(names, 1)],
    ):
        counts = Counter(name.casefold() for name in names)
        names = [
            new if counts[name.casefold()] > 1 else name for name, new in zip(names, longer, strict=True)
        ]
    return names


def extend_project(
    project: Project, folder: Path, sources: Mapping[str, Source], seen: set[Path], progress: Progress
) -> tuple[Project, dict[str, FileError]]:
    """Add the folder's new files: join tiles, align all to the photograph, find cradles. Those `seen` are not new.

    Also returns why sources could not be read, by name. Without any photograph, though, the whole painting fails.
    """
    entries = {entry.image.name: entry for entry in project.entries}
    held = {path.resolve() for path in (*project.originals, *seen) if path}
    failures: dict[str, FileError] = {}
    new = {
        name: source
        for name, source in sources.items()
        if any(path.resolve() not in held for path in source.files)
    }
    for name, source in new.items():
        if name in entries and not _may_redo(project, entries[name]):
            raise FileError(
                next(path for path in source.files if path.resolve() not in held),
                f"it is new, but {name} has been worked on. Add it in the project, or delete that to start afresh.",
            )

    new = {project.free_name(name) if project.step(name) else name: source for name, source in new.items()}

    def open_(name: str, share: Progress) -> None:
        try:
            entries[name] = _opened(name, new[name], share)
        except FileError as error:
            failures[name] = error
            del new[name]

    in_steps([partial(open_, name) for name in new], part(progress, 0, 0.3))
    if not project.reference and not any(one.image.modality is Modality.VISIBLE for one in entries.values()):
        for name, error in failures.items():
            if not entries or sources[name].modality is Modality.VISIBLE:
                raise error
    if not new:
        return _on_overall_view(project, part(progress, 0.3, 1)), failures
    reference = project.reference or _reference(
        folder, [one.image for one in entries.values()], part(progress, 0.3, 0.4)
    )
    ordered = sorted(
        entries.values(), key=lambda entry: not project.entries and entry.image.name != reference
    )
    for name in new:  # a mosaic that is joined anew has another grid
        for step in [step for step in project.steps if step.source == name]:
            project = project.without(step.name)
    project = replace(project, entries=tuple(ordered), reference=reference)
    for number, name in enumerate(new):
        project = _worked(
            project, name, part(progress, 0.4 + 0.5 * number / len(new), 0.4 + 0.5 * (number + 1) / len(new))
        )
    return _on_overall_view(project, part(progress, 0.9, 1)), failures


def wider_photograph(project: Project) -> Image | None:
    """The aligned photograph that shows most, if the reference shows only a part of that."""
    areas = {}
    for entry, result in project.aligned:
        image, reference = entry.image, project[project.reference or ""].image
        if image.modality is Modality.VISIBLE or _is_unnamed_colour(image):
            outranked = reference.modality is Modality.VISIBLE and image.modality is Modality.OTHER
            if (area := shown_area(reference, image, result.accepted)) > (FAR_WIDER if outranked else WIDER):
                areas[image] = area
    return max(areas, key=lambda image: areas[image], default=None)


def _on_overall_view(project: Project, progress: Progress) -> Project:
    """Align everything anew to a wider photograph, if there is one and no hand work depends on the reference."""
    if (wider := wider_photograph(project)) is None or _keeps_reference(project):
        return project

    def realigned(entry: Entry, share: Progress) -> Entry:
        if entry.image is wider:
            return replace(entry, alignments={})
        return replace(entry, alignments={wider.name: align(wider, entry.image, progress=share)})

    ordered = sorted(project.entries, key=lambda entry: entry.image is not wider)
    entries = in_steps([partial(realigned, entry) for entry in ordered], progress)
    return replace(project, entries=tuple(entries), reference=wider.name)


def _keeps_reference(project: Project) -> bool:
    """Whether the reference was chosen by hand, which leaves alignments to another, or has been worked on."""
    return bool(
        project.landmarks
        or project.figures
        or project.hand_off.crop
        or project[project.reference or ""].mm_per_px
        or any(len(entry.masks) for entry in project.entries)
        or any(
            name != project.reference or result.hand
            for entry in project.entries
            for name, result in entry.alignments.items()
        )
    )


def _is_unnamed_colour(image: Image) -> bool:
    return image.modality is Modality.OTHER and is_colour(image.pixels)


def _may_redo(project: Project, entry: Entry) -> bool:
    """Whether it is a mosaic on whose pixels no hand work, and no other image, depends."""
    name = entry.image.name
    return entry.mosaic is not None and not (
        entry.mosaic.placements
        or len(entry.masks)
        or entry.mm_per_px
        or any(name in step.inputs and not _is_automatic(step) for step in project.steps)
        or any(project[step.name] is entry and step.source != name for step in project.steps)
        or any(one.on == name for one in project.drawings)
        or any(result.hand for result in entry.alignments.values())
        or any(name in spot for spot in project.landmarks)
        or any(name in other.alignments for other in project.entries)
    )


def _is_automatic(step: Step[Any]) -> bool:
    return isinstance(step, CradleStep) and not (step.cradle and step.cradle.by_hand)


def _reference(folder: Path, images: Sequence[Image], progress: Progress) -> str:
    """Among the photographs: those named so, or else the colour images that are not named as anything else."""
    photographs = [image for image in images if image.modality is Modality.VISIBLE] or [
        image for image in images if _is_unnamed_colour(image)
    ]
    if not photographs and len(images) > 1:
        raise FileError(
            folder, "no image is named as the visible photograph; put 'vis' in the name of the reference"
        )
    others = [image for image in images if image not in photographs]
    return overall_view(photographs or images, others, progress).name


def _opened(name: str, source: Source, progress: Progress) -> Entry:
    progress(0, f"Opening {name}")
    mosaic = None
    if source.path.is_dir():
        mosaic = join_tiles(list(in_parallel(TileLoader().read, source.files)), progress=progress)
    image = mosaic.image if mosaic else read_any(source.path)
    named = source.modality is not Modality.OTHER and (mosaic or image.modality is Modality.OTHER)
    return Entry(
        replace(image, name=name, modality=source.modality if named else image.modality), mosaic=mosaic
    )


def _worked(project: Project, name: str, progress: Progress) -> Project:
    """With an image aligned to the reference and, if it is an X-ray, freed of its cradle."""
    image, reference = project[name].image, project[project.reference or ""].image
    if image is not reference:
        project = project.with_alignment(name, align(reference, image, progress=part(progress, 0, 0.8)))
    if image.modality is Modality.XRAY and not has_colours(image):
        cradle = find_members(Results().ready(project, name), part(progress, 0.8, 1))
        if cradle.members or cradle.candidates:
            return project.with_step(
                CradleStep(name, cradle, remove=bool(cradle.members), detected=cradle.members)
            )
    return project
