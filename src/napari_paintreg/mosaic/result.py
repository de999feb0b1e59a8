"""A mosaic with its evidence."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass, replace
from functools import cached_property

import numpy as np

from napari_paintreg.geometry.transform import Transform, outline
from napari_paintreg.images.credits import combined
from napari_paintreg.images.image import HasImage, Image
from napari_paintreg.images.pixels import Computed
from napari_paintreg.images.usable_area import UsableArea
from napari_paintreg.mosaic.canvas import Canvas
from napari_paintreg.registration.hand import HandWork
from napari_paintreg.registration.landmarks import Landmarks
from napari_paintreg.registration.result import Alignment, Inliers
from napari_paintreg.verdict import Verdict

NAME = "mosaic"


@dataclass(frozen=True, eq=False)
class Placement:
    """Where a tile lies, as given by hand.

    Parameters
    ----------
    on : int or None
        Another tile, by its number from 0; None for the reference.
    landmarks : Landmarks
        From that image to the tile.

    Examples
    --------
    >>> join_tiles(tiles, placements={3: Placement(0, Landmarks(on_tile_0, on_tile_3))})
    """

    on: int | None
    landmarks: Landmarks


@dataclass(frozen=True, eq=False)
class Seam:
    """Two tiles that overlap, the middle of their matches on the mosaic, and the mean gap there in px."""

    first: int
    second: int
    middle: np.ndarray
    error_px: float
    matches: int


@dataclass(frozen=True, eq=False)
class Mosaic(HasImage):
    """Tiles joined into one image, whose pixels `np.asarray` gives.

    Attributes
    ----------
    image : Image
    transforms : dict of int to Transform
        From the mosaic to each placed tile, by its number from 0.
    alignments : tuple of Alignment
        One for every tile: onto the reference if there is one, else onto the mosaic.
    grid : (3, 3) array
        From the mosaic's pixels to the reference's, if there is one.
    areas : tuple of UsableArea
        What is usable of each tile; those of the `corrected` tiles were given by hand.

    Examples
    --------
    >>> removal = remove_cradle(join_tiles(plates).image)
    """

    tiles: tuple[Image, ...]
    canvas: Canvas
    transforms: dict[int, Transform]
    alignments: tuple[Alignment, ...]
    seams: tuple[Seam, ...]
    placements: Mapping[int, Placement]
    balanced: bool
    reference: Image | None
    grid: np.ndarray
    areas: tuple[UsableArea, ...]
    corrected: frozenset[int] = frozenset()

    @property
    def hand_areas(self) -> dict[int, UsableArea]:
        return {tile: self.areas[tile] for tile in sorted(self.corrected)}

    @cached_property
    def image(self) -> Image:
        """An ordinary image, computed when it is read."""
        first = self.tiles[min(self.transforms)]
        scales = {tile: one.scale(self.outline(tile).mean(axis=0)) for tile, one in self.transforms.items()}
        unscaled = self.tiles[min(scales, key=lambda tile: abs(np.log(scales[tile])))]
        return Image(
            self.canvas,
            NAME,
            first.modality,
            unscaled.ppi,
            first.profile,
            aspect=(self.reference or unscaled).aspect,
            credits=combined(self.tiles[tile].credits for tile in self.transforms),
        )

    @property
    def sources(self) -> Computed:
        """uint16: which tile gave most to each pixel, counted from 1; 0 where there is none."""
        return Computed(self.image.shape, np.uint16, lambda *window: self.canvas.render(window)[1])

    @property
    def unplaced(self) -> list[int]:
        return [number for number in range(len(self.tiles)) if number not in self.transforms]

    @cached_property
    def on_reference(self) -> Alignment | None:
        """The alignment that an anchored mosaic has by its making."""
        if self.reference is None:
            return None
        placed, transform = (
            [self.alignments[tile] for tile in self.transforms],
            Transform(np.linalg.inv(self.grid)),
        )
        every = Inliers(*map(np.concatenate, zip(*(astuple(one.witnesses) for one in placed), strict=True)))
        once = np.unique(every.reference, axis=0, return_index=True)[
            1
        ]  # overlapping tiles share their matches
        witnesses = Inliers(*(values[once] for values in astuple(every)))
        return replace(
            max(placed, key=lambda one: one.verdict is Verdict.CHECK),
            transform=transform,
            moving_shape=self.image.shape,
            witnesses=replace(witnesses, moving=transform.to_moving(witnesses.reference)),
            hand=HandWork(),
        )

    def outline(self, tile: int) -> np.ndarray:
        """Its four corners on the mosaic."""
        return self.transforms[tile].to_reference(outline(self.tiles[tile].shape))

    def describe(self) -> str:
        height, width = self.image.shape
        words = [f"{len(self.transforms)} of {len(self.tiles)} tiles are joined, into {width} x {height} px."]
        if self.seams:
            worst = max(self.seams, key=lambda seam: seam.error_px)
            pair = f"{self.tiles[worst.first].name} and {self.tiles[worst.second].name}"
            mean = np.mean([seam.error_px for seam in self.seams])
            words.append(f"The joins are open by {mean:.2f} px on average.")
            words.append(f"The worst, between {pair}, is open by {worst.error_px:.2f} px.")
        errors = [result.error_px for result in self.alignments if result.error_px is not None]
        if self.reference and errors:
            words.append(f"The tiles are off the reference by {np.mean(errors):.2f} of its px.")
        for verdict, opening in ((Verdict.CHECK, "Check by eye"), (Verdict.REFUSED, "Not placed")):
            if names := [
                tile.name
                for tile, result in zip(self.tiles, self.alignments, strict=True)
                if result.verdict is verdict
            ]:
                words.append(f"{opening}: {', '.join(names)}.")
        return " ".join(words)
