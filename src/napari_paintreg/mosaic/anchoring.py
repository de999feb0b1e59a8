"""Put groups of tiles on a grid of their own, or on a reference."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from napari_paintreg.geometry.fitting import fit_transform
from napari_paintreg.geometry.transform import Model, Transform, outline, project, scaling
from napari_paintreg.images.image import Image
from napari_paintreg.images.pixels import load
from napari_paintreg.images.pyramid import reduced
from napari_paintreg.images.usable_area import UsableArea
from napari_paintreg.mosaic.canvas import Canvas
from napari_paintreg.progress import Progress, part
from napari_paintreg.registration.alignment import align
from napari_paintreg.registration.landmarks import Landmarks
from napari_paintreg.registration.result import Alignment

DRAFT_PIXELS = 60_000_000  # at most, of the mosaic that is aligned to the reference
SAMPLES = 14  # points a side at which a chain of transforms is turned into one


def frame(
    transforms: Mapping[int, Transform], images: Sequence[Image], pixel: float = 1
) -> tuple[np.ndarray, tuple[int, int]]:
    """The `scaling` from a grid of pixels `pixel` large that just holds the tiles, and that grid's shape."""
    rims = np.concatenate(
        [transform.to_reference(outline(images[tile].shape, 8)) for tile, transform in transforms.items()]
    )
    corner = np.floor(rims.min(axis=0) + 0.01)
    width, height = np.ceil((rims.max(axis=0) - corner + 0.99) / pixel).astype(int).tolist()
    return scaling(pixel, corner), (height, width)


@dataclass(frozen=True, eq=False)
class Anchored:
    """A group's alignment with the reference, and from that the transform to each of its tiles."""

    alignment: Alignment
    transforms: dict[int, Transform]


def anchor(
    reference: Image,
    images: Sequence[Image],
    areas: Sequence[UsableArea],
    transforms: Mapping[int, Transform],
    landmarks: Landmarks | None,
    progress: Progress,
) -> Anchored:
    """The group is aligned as a whole, so tiles that show little are carried by the others.

    `landmarks` lead from the reference to the only tile of a group of one.
    """
    if len(transforms) == 1:
        (tile,) = transforms
        model = Model.FLEXIBLE if landmarks is None or len(landmarks) > 3 else Model.SIMILARITY
        result = align(
            reference, images[tile], model=model, landmarks=landmarks, pieces=False, progress=progress
        )
        return Anchored(result, {tile: result.transform} if result.transform else {})
    grid, shape = frame(transforms, images)
    transforms = {tile: transform.regridded(grid) for tile, transform in transforms.items()}
    factor = math.ceil(math.sqrt(shape[0] * shape[1] / DRAFT_PIXELS))
    canvas = Canvas(images, areas, dict(transforms), shape, True, part(progress, 0, 0.1))
    draft = Image(
        load(reduced(canvas, factor), part(progress, 0.1, 0.5)),
        "the mosaic",
        aspect=images[min(transforms)].aspect,
    )
    result = align(reference, draft, pieces=False, progress=part(progress, 0.5, 1))
    if result.transform is None:
        return Anchored(result, {})
    chained = {}
    for tile, transform in transforms.items():
        steps = (np.linspace(0, side - 1, SAMPLES) for side in images[tile].shape[::-1])
        points = np.dstack(np.meshgrid(*steps)).reshape(-1, 2)
        places = result.transform.to_reference(
            project(np.linalg.inv(scaling(factor)), transform.to_reference(points))
        )
        chained[tile] = fit_transform(places, points, stiffness=0.01).transform
    return Anchored(result, chained)
