"""Make a project of a folder that holds the images of one painting."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from napari_paintreg.casebook.project import CradleChoices, Entry, Project
from napari_paintreg.cradle.detection import detect_members
from napari_paintreg.cradle.removal import GrainMethod
from napari_paintreg.errors import FileError
from napari_paintreg.images.image import Image, Modality, guess_modality
from napari_paintreg.images.reader import SUFFIXES, read_image
from napari_paintreg.images.shelf import Shelf
from napari_paintreg.mosaic.assembly import join_tiles
from napari_paintreg.progress import Progress, in_parallel, in_steps, part
from napari_paintreg.registration.alignment import align

TILE_WORDS = ("tiles", "plates", "frames")


def images_in(folder: Path) -> list[Path]:
    """Without hidden files, such as the ._ twins that macOS leaves on shared disks."""
    found = (path for path in folder.iterdir() if path.suffix.lower() in SUFFIXES and path.is_file())
    return sorted(path for path in found if not path.name.startswith("."))


def sources_in(folder: Path) -> dict[str, list[Path]]:
    """By name: an image alone, or the tiles in a folder whose name ends in one of TILE_WORDS."""
    try:
        found = [(path.stem, [path]) for path in images_in(folder)]
        inner = sorted(
            path for path in folder.iterdir() if path.is_dir() and path.name.lower().endswith(TILE_WORDS)
        )
        found += [(path.name, tiles) for path in inner if (tiles := images_in(path))]
    except OSError as error:
        raise FileError(folder, error) from error
    names = [name.casefold() for name, _ in found]
    if twice := next((name for name, _ in found if names.count(name.casefold()) > 1), None):
        raise FileError(folder, f"two of its images are called {twice}; keep one there")
    if not found:
        raise FileError(folder, "it holds no images")
    return dict(found)


def extend_project(project: Project, folder: Path, seen: set[Path], progress: Progress) -> Project:
    """Add the folder's new files: join tiles, align all to the photograph, find cradles. Those `seen` are not new."""
    sources = sources_in(folder)
    reference = project.reference or _reference(folder, list(sources))
    entries = {entry.image.name: entry for entry in project.entries}
    held, new = {path.resolve() for path in (*project.originals, *seen) if path}, []
    for name, paths in sources.items():
        added = [path for path in paths if path.resolve() not in held]
        if added and name in entries and not _may_redo(project, entries[name]):
            raise FileError(
                added[0],
                f"it is new, but {name} has been worked on. Add it in the project, or delete that to start afresh.",
            )
        new += [name] * bool(added)

    def add(name: str, share: Progress) -> None:
        base = None if name == reference else entries[reference].image
        entries[name] = _entry(name, sources[name], sources[name][0].parent != folder, base, share)

    in_steps([partial(add, name) for name in sorted(new, key=lambda name: name != reference)], progress)
    return replace(project, entries=tuple(entries.values()), reference=reference) if new else project


def _may_redo(project: Project, entry: Entry) -> bool:
    """Whether it is a mosaic on whose pixels no hand work, and no other image, depends."""
    name = entry.image.name
    return entry.mosaic is not None and not (
        entry.mosaic.placements
        or len(entry.masks)
        or entry.cracks
        or entry.mm_per_px
        or (entry.cradle and entry.cradle.cradle.by_hand)
        or any(result.hand for result in entry.alignments.values())
        or any(name in spot for spot in project.landmarks)
        or any(name in other.alignments for other in project.entries)
    )


def _reference(folder: Path, names: Sequence[str]) -> str:
    """Of several photographs, the plainest name is the overall view: "vis" and not "vis detail"."""
    photographs = [name for name in names if guess_modality(name) is Modality.VISIBLE]
    if not photographs and len(names) > 1:
        raise FileError(
            folder, "no image is named as the visible photograph; put 'vis' in the name of the reference"
        )
    return min(photographs or names, key=len)


def _entry(
    name: str, paths: Sequence[Path], tiled: bool, reference: Image | None, progress: Progress
) -> Entry:
    if tiled:
        mosaic = join_tiles(list(in_parallel(Shelf().read, paths)), progress=part(progress, 0, 0.5))
        modality = mosaic.image.modality if guess_modality(name) is Modality.OTHER else guess_modality(name)
        entry = Entry(replace(mosaic.image, name=name, modality=modality), mosaic=mosaic)
    else:
        entry = Entry(read_image(paths[0]))
    if reference:
        entry = replace(
            entry,
            alignments={reference.name: align(reference, entry.image, progress=part(progress, 0.5, 0.9))},
        )
    if entry.image.modality is Modality.XRAY:
        cradle = detect_members(entry.image, progress=part(progress, 0.9, 1))
        if not cradle.is_empty:
            entry = replace(entry, cradle=CradleChoices(cradle, GrainMethod.FIBRE, 0, cradle.members))
    return entry
