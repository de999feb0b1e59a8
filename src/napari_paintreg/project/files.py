"""Save a project, and open it again. See docs/formats.md."""

from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path

from napari_paintreg.errors import UsageError
from napari_paintreg.progress import Progress, part, silent
from napari_paintreg.project import schema
from napari_paintreg.project.links import Linker, Locate, Opener, relative_path
from napari_paintreg.project.migrations import up_to_date
from napari_paintreg.project.model import Entry, Project, Tiles
from napari_paintreg.records.mosaics import (
    area_entries,
    parse_areas,
    parse_placements,
    parse_solved,
    placement_entries,
    solved_content,
)
from napari_paintreg.records.outputs import check_outputs
from napari_paintreg.records.record import FORMAT, Record, read_record, shape_of, write_record
from napari_paintreg.registration.keypoints import Matcher
from napari_paintreg.threads import one_blas_thread

KIND, SUFFIX = "project", ".paintreg"


def save_project(project: Project, path: str | PathLike[str], *, progress: Progress = silent) -> None:
    """Write a project's file, which names its images by relative paths.

    Parameters
    ----------
    project : Project
        Images that have no file, such as the sample's, are first saved in a folder beside it.
    path : path
        It ends in ".paintreg", and takes the place of nothing but an earlier project.

    Examples
    --------
    >>> save_project(project, "portrait.paintreg")
    """
    path = Path(path)
    project.check()
    if path.suffix != SUFFIX:
        raise UsageError(f"{path}: the name of a project ends in {SUFFIX}.")
    check_outputs([("the project", [path])], project.originals)
    link, tiles, method = Linker(path, progress).link, project.tiles, project.method
    names = [tile.name for tile in tiles.images]
    weights = method.weights if isinstance(method, Matcher) else None
    content = schema.ProjectFile.model_construct(
        **{name: getattr(project, name) for name in schema.AS_THEY_ARE},
        method=replace(method, weights=None) if isinstance(method, Matcher) else method,
        weights=weights and relative_path(weights, path),
        tiles=schema.TilesItem(
            files=[link(tile) for tile in tiles.images],
            placements=placement_entries(tiles.placements, names),
            areas=area_entries(tiles.areas, names),
            balance=tiles.balance,
            anchor=tiles.anchor,
        ),
        images=[
            schema.ImageItem.model_construct(
                name=entry.name,
                modality=entry.image.modality,
                file=None if entry.mosaic else link(entry.image),
                mosaic=entry.mosaic and solved_content(entry.mosaic, link),
                **{name: getattr(entry, name) for name in schema.OF_AN_ENTRY},
            )
            for entry in project.entries
        ],
        steps=list(map(schema.step_content, project.steps)),
    )
    write_record(path, KIND, content.model_dump(warnings=False), needs=FORMAT)


@one_blas_thread()
def load_project(
    path: str | PathLike[str], *, locate: Locate | None = None, progress: Progress = silent
) -> Project:
    """Open a project of any release, and its images.

    Parameters
    ----------
    path : path
    locate : callable, optional
        Asked about an image that is missing or has changed. It answers with a path, or None to leave it out.

    Raises
    ------
    FileError
        If the file is damaged, or such an image is not located.

    Examples
    --------
    >>> load_project("portrait.paintreg")["irr"].alignments["vis"].describe()
    """
    path = Path(path)
    return read_record(path, KIND, lambda record: _project(record, path, Opener(path, locate), progress))


def _project(record: Record, path: Path, opener: Opener, progress: Progress) -> Project:
    stored, entries, left_out = schema.parsed(schema.ProjectFile, up_to_date(record)), [], []
    for number, item in enumerate(stored.images):
        share = part(progress, number / len(stored.images), (number + 1) / len(stored.images))
        share(0, f"Opening {item.name}")
        mosaic = parse_solved(item.mosaic, partial(opener.open, tile=True), share) if item.mosaic else None
        image = opener.open(item.file) if item.file else mosaic and mosaic.image
        if not image:
            left_out.append(item.name)
            image = schema.stand_in(shape_of(item.file or item.mosaic or {}))
        image = replace(image, name=item.name, modality=item.modality)
        entries.append(
            Entry(image, mosaic=mosaic, **{name: getattr(item, name) for name in schema.OF_AN_ENTRY})
        )
    tiles = tuple(filter(None, map(partial(opener.open, tile=True), stored.tiles.files)))
    names, method = [tile.name for tile in tiles], stored.method
    if stored.weights and isinstance(method, Matcher):
        method = replace(method, weights=(path.parent / stored.weights).resolve())
    project = Project(
        tuple(entries),
        method=method,
        tiles=Tiles(
            tiles,
            parse_placements(stored.tiles.placements, names),
            parse_areas(stored.tiles.areas, names),
            stored.tiles.balance,
            stored.tiles.anchor,
        ),
        **{name: getattr(stored, name) for name in schema.AS_THEY_ARE},
    )
    project.check()
    for entry in entries:
        for other, result in entry.alignments.items():
            if (result.reference_shape, result.moving_shape) != (
                project[other].image.shape,
                entry.image.shape,
            ):
                raise ValueError(f"an alignment of {entry.name} is for images of other sizes")
    for content in stored.steps:
        project = project.with_step(schema.parse_step(content, project[content["source"]].image.shape))
    for name in left_out:
        project = project.without(name)
    return project
