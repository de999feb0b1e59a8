"""Edits of a project that concern its tiles: the list, those placed by hand, and their mosaic."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from napari_paintreg.errors import LandmarkError
from napari_paintreg.geometry.transform import Model
from napari_paintreg.geometry.transform import project as through
from napari_paintreg.images.image import Image
from napari_paintreg.mosaic.assembly import join_tiles, named_apart
from napari_paintreg.mosaic.result import Mosaic, Placement
from napari_paintreg.progress import Progress
from napari_paintreg.project.model import Entry, Project
from napari_paintreg.registration.landmarks import Landmarks


def with_tiles(project: Project, **changes: Any) -> Project:
    return replace(project, tiles=replace(project.tiles, **changes))


def with_more_tiles(project: Project, images: Sequence[Image]) -> Project:
    known = project.tiles.images
    new = [
        one
        for one in images
        if not any(one.pixels is tile.pixels or (one.path and one.path == tile.path) for tile in known)
    ]
    return with_tiles(project, images=named_apart([*known, *new])) if new else project


def without_tile(project: Project, number: int) -> Project:
    """Placements that rest on other tiles stay."""

    def shifted(other: int) -> int:
        return other - (other > number)

    tiles = project.tiles
    return with_tiles(
        project,
        images=tiles.images[:number] + tiles.images[number + 1 :],
        areas={shifted(tile): area for tile, area in tiles.areas.items() if tile != number},
        placements={
            shifted(tile): replace(place, on=place.on and shifted(place.on))
            for tile, place in tiles.placements.items()
            if number not in (tile, place.on)
        },
    )


def with_anchor(project: Project, name: str | None) -> Project:
    """Landmarks that were clicked on another photograph, or on none, no longer hold."""
    kept = {tile: place for tile, place in project.tiles.placements.items() if place.on is not None}
    return project if name == project.tiles.anchor else with_tiles(project, anchor=name, placements=kept)


def last_joined(project: Project) -> Entry | None:
    """The latest mosaic that holds any of the listed tiles."""
    listed = {id(tile.pixels) for tile in project.tiles.images}
    entries = (
        one
        for one in project.entries[::-1]
        if one.mosaic and listed & {id(tile.pixels) for tile in one.mosaic.tiles}
    )
    return next(entries, None)


def is_of_these_tiles(mosaic: Mosaic, project: Project) -> bool:
    return [id(tile.pixels) for tile in mosaic.tiles] == [id(tile.pixels) for tile in project.tiles.images]


def is_stale(mosaic: Mosaic, project: Project) -> bool:
    """Whether joining would now give another."""

    def hand_work(placements: Any, areas: Any) -> object:
        outlines = {
            tile: [np.asarray(one).tolist() for one in (area.outline, *area.labels)]
            for tile, area in areas.items()
        }
        return outlines, {tile: (one.on, one.landmarks.moving.tolist()) for tile, one in placements.items()}

    tiles = project.tiles
    return (
        not is_of_these_tiles(mosaic, project)
        or (mosaic.balanced, mosaic.reference is None) != (tiles.balance, tiles.anchor is None)
        or hand_work(mosaic.placements, mosaic.hand_areas) != hand_work(tiles.placements, tiles.areas)
    )


def join(project: Project, progress: Progress) -> Mosaic:
    tiles = project.tiles
    anchor = project[tiles.anchor].image if tiles.anchor else None
    placements = {tile: place for tile, place in tiles.placements.items() if anchor or place.on is not None}
    return join_tiles(
        tiles.images,
        anchor,
        balance=tiles.balance,
        placements=placements,
        areas=tiles.areas,
        progress=progress,
    )


def with_mosaic(project: Project, mosaic: Mosaic) -> Project:
    """As the last entry, in place of the earlier mosaic of these tiles unless work rests on that."""
    image, reference = mosaic.image, project.reference
    if (earlier := last_joined(project)) and not project.rests_on(earlier.name):
        project, image = project.without(earlier.name), replace(image, name=earlier.name)
    project = replace(project.with_image(image, mosaic), picks=())
    if earlier and earlier.name == reference and project.entries[-1].name == reference:
        project = project.with_reference(reference)
    if anchor := project.entry_of(mosaic.reference):
        return project.with_alignment(project.entries[-1].name, mosaic.on_reference, anchor.name)
    return project


def with_placement(project: Project, mosaic: Mosaic, tile: int, landmarks: Landmarks) -> Project:
    """With a tile put where landmarks say: from the anchor if there is one, else from the mosaic to a neighbour."""
    landmarks.check(Model.SIMILARITY, (mosaic.reference or mosaic.image).shape, mosaic.tiles[tile].shape)
    placements, on = project.tiles.placements, None
    if not mosaic.reference:
        carried = {other for other, place in placements.items() if place.on == tile}
        if not (others := [other for other in mosaic.transforms if other != tile and other not in carried]):
            raise LandmarkError("No other tile is placed, so there is nothing to place this one on.")
        middle = landmarks.reference.mean(axis=0)
        on = min(others, key=lambda other: float(np.linalg.norm(mosaic.outline(other).mean(axis=0) - middle)))
        landmarks = Landmarks(through(mosaic.transforms[on].matrix, landmarks.reference), landmarks.moving)
    return with_tiles(project, placements={**placements, tile: Placement(on, landmarks)})
