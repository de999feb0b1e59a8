"""Before a project's outputs are written, make sure that their folder holds nothing that must stay."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from napari_paintreg.errors import FileError, WouldReplace
from napari_paintreg.images.image import Image
from napari_paintreg.progress import Progress, in_steps
from napari_paintreg.project.model import Project
from napari_paintreg.records.mosaics import check_earlier_mosaic
from napari_paintreg.records.record import Record, file_hash, read_record, write_record
from napari_paintreg.steps.mosaic import MosaicStep
from napari_paintreg.steps.step import Step

MARK = "painting.json"


def claim(
    project: Project,
    steps: Sequence[Step[Any]],
    own: Mapping[str, Sequence[Path]],
    folder: Path,
    replace: bool,
    progress: Progress,
) -> None:
    """Raise `WouldReplace` if results of other images are in the way, and else mark the folder as this painting's.

    `own` has the files that are named after each source image.
    """
    # By their looks, since an image may be renamed, or be given a file only later.
    overviews = in_steps([partial(entry.image.pyramid.overview, 256) for entry in project.entries], progress)
    looks = {
        entry.name: hashlib.sha256(overview.tobytes()).hexdigest()
        for entry, overview in zip(project.entries, overviews, strict=True)
    }
    mark = folder / MARK
    painting, images, named = (
        read_record(mark, "outputs", _parse_mark) if mark.exists() else (None, set(), {})
    )
    if not replace:
        if (
            painting is not None and not named
        ):  # release 0.2 decoded some files otherwise, so their looks have changed
            images |= {looks[image.name] for image in _recorded(project, folder)}
        if painting is not None and not images & set(looks.values()):
            raise WouldReplace(folder, f"the folder of another painting, {painting}")
        for name, look in looks.items():
            same = named[name] == look if name in named else look in images
            if not (same or project[name].mosaic) and (
                found := [path for path in own[name] if path.exists()]
            ):
                whose = "of another job" if painting is None else f"for another image called {name}"
                raise WouldReplace(found[0], f"the result {whose}")
        for step in steps:
            if isinstance(step, MosaicStep):
                check_earlier_mosaic(step.mosaic, step.own_folder(folder / step.folder))
    write_record(
        mark, "outputs", {"name": project.name, "images": sorted(looks.values()), "named": named | looks}
    )


def _recorded(project: Project, folder: Path) -> list[Image]:
    """The images whose very files the records in `folder` name as inputs."""

    def inputs(record: Record) -> set[str | None]:
        return {value.get("sha256") for value in record.values() if isinstance(value, dict)}

    hashes: set[str | None] = set()
    for path in (
        path for place in ("records", "decradled", "cracks") for path in folder.glob(f"{place}/*.json")
    ):
        with suppress(FileError):
            hashes |= read_record(path, None, inputs)
    images = (entry.image for entry in project.entries)
    return [image for image in images if image.path and file_hash(image.path) in hashes]


def _parse_mark(record: Record) -> tuple[str, set[str], dict[str, str]]:
    """The painting's name, its images' hashes, and those by name, which release 0.2 did not keep."""
    return record["name"], set(record["images"]), dict(record.get("named", {}))
