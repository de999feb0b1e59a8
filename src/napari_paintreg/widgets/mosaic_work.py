"""What the user is doing in the Mosaic panel: the tiles, those placed by hand, and the result. No Qt."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_paintreg.errors import LandmarkError
from napari_paintreg.geometry.transform import Model, project
from napari_paintreg.images.image import Image
from napari_paintreg.images.shelf import Shelf
from napari_paintreg.images.usable_area import UsableArea
from napari_paintreg.mosaic.assembly import join_tiles
from napari_paintreg.mosaic.result import Mosaic, Placement
from napari_paintreg.progress import Progress, in_parallel, part
from napari_paintreg.registration.landmarks import Landmarks
from napari_paintreg.widgets.history import History
from napari_paintreg.widgets.layers import SMALLEST_LEVEL


class MosaicWork:
    def __init__(self) -> None:
        self.tiles: list[Image] = []
        self.history: History[dict[int, Placement]] = History({})
        self.areas: dict[int, UsableArea] = {}  # as the user corrected them; replaced, never changed
        self.mosaic: Mosaic | None = None
        self.anchor: Image | None = None  # the photograph last anchored to
        self._shelf = Shelf()

    def reading(self, paths: Sequence[Path]) -> Callable[[Progress], list[Image]]:
        known = {tile.path for tile in self.tiles}
        new = [path for path in paths if path.absolute() not in known]
        return lambda progress: list(in_parallel(self._shelf.read, new, progress, "Reading"))

    def remove(self, number: int) -> None:
        """Placements that rest on other tiles stay."""

        def shifted(other: int) -> int:
            return other - (other > number)

        del self.tiles[number]
        self.areas = {shifted(tile): area for tile, area in self.areas.items() if tile != number}
        self.mosaic = None
        self.history = History(
            {
                shifted(tile): replace(place, on=place.on and shifted(place.on))
                for tile, place in self.history.state.items()
                if number not in (tile, place.on)
            }
        )

    def joining(self, reference: Image | None, balance: bool) -> Callable[[Progress], Mosaic]:
        tiles, areas = list(self.tiles), self.areas
        if (
            reference and self.anchor and reference.pixels is not self.anchor.pixels
        ):  # those clicks were on another
            self.history = History(
                {tile: place for tile, place in self.history.state.items() if place.on is not None}
            )
        self.anchor = reference or self.anchor
        placements = {
            tile: place for tile, place in self.history.state.items() if reference or place.on is not None
        }

        def join(progress: Progress) -> Mosaic:
            mosaic = join_tiles(
                tiles,
                reference,
                balance=balance,
                placements=placements,
                areas=areas,
                progress=part(progress, 0, 0.8),
            )
            mosaic.image.pyramid.overview(
                SMALLEST_LEVEL, lambda share, _: progress(0.8 + 0.2 * share, "Drawing")
            )
            return mosaic

        return join

    def set_area(self, tile: int, area: UsableArea | None) -> None:
        """None leaves it to be found."""
        others = {other: own for other, own in self.areas.items() if other != tile}
        self.areas = others | ({tile: area} if area else {})

    def place(self, tile: int, landmarks: Landmarks, on_reference: bool) -> None:
        """Landmarks from the reference, or from the mosaic, to a tile. The mosaic's become a neighbour's."""
        mosaic = self.mosaic
        assert mosaic is not None
        target = mosaic.reference if on_reference and mosaic.reference else mosaic.image
        landmarks.check(Model.SIMILARITY, target.shape, self.tiles[tile].shape)
        on = None
        if not on_reference:
            middle = landmarks.reference.mean(axis=0)
            others = [other for other in mosaic.transforms if other != tile and self._rests_on(other) != tile]
            if not others:
                raise LandmarkError("No other tile is placed, so there is nothing to place this one on.")
            on = min(
                others, key=lambda other: float(np.linalg.norm(mosaic.outline(other).mean(axis=0) - middle))
            )
            landmarks = Landmarks(
                project(mosaic.transforms[on].matrix, landmarks.reference), landmarks.moving
            )
        self.history.do(self.history.state | {tile: Placement(on, landmarks)})

    def _rests_on(self, tile: int) -> int | None:
        return self.history.state[tile].on if tile in self.history.state else None
