"""The part of a film or frame that shows the painting."""

from collections.abc import Callable
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from napari_paintreg.errors import UsageError
from napari_paintreg.images.channels import holds_data, may_lack_data
from napari_paintreg.images.image import Image
from napari_paintreg.images.margins import bay_outlines, filled, label_outlines, picture_outline
from napari_paintreg.images.pixels import converted
from napari_paintreg.images.pyramid import Pyramid
from napari_paintreg.progress import Progress, silent

APART = 0.15  # of the painting's area: a smaller thing that lies beside it is a ruler or a tag
SIDE = 1024  # px: the resolution at which the area is sought


@dataclass(frozen=True, eq=False)
class UsableArea:
    """The part of a film or frame that is picture.

    Parameters
    ----------
    outline : (N, 2) array, optional
        A polygon around it, in the image's (x, y) pixels; None for the whole image.
    labels : tuple of (N, 2) arrays
        Polygons to leave out.

    Examples
    --------
    >>> area = UsableArea(np.array([[20, 20], [980, 20], [980, 780], [20, 780]]))
    """

    outline: np.ndarray | None = None
    labels: tuple[np.ndarray, ...] = ()

    def __post_init__(self) -> None:
        if self.outline is not None:
            object.__setattr__(self, "outline", _polygon(self.outline))
        object.__setattr__(self, "labels", tuple(map(_polygon, self.labels)))

    @property
    def is_whole(self) -> bool:
        return self.outline is None and not self.labels

    def carried(self, carry: Callable[[np.ndarray], np.ndarray]) -> "UsableArea":
        """The same in other coordinates, to which `carry` takes (N, 2) points. Sides may bend on the way."""

        def moved(polygon: np.ndarray) -> np.ndarray:
            sides = np.linspace(polygon, np.roll(polygon, -1, axis=0), 8, endpoint=False, axis=1)
            return carry(sides.reshape(-1, 2))

        return UsableArea(
            None if self.outline is None else moved(self.outline), tuple(map(moved, self.labels))
        )

    def mask(self, shape: tuple[int, ...], pixel: float = 1) -> np.ndarray:
        """True where it is usable, in a copy of the image that has `shape` and is reduced `pixel` times."""

        def within(polygons: list[np.ndarray]) -> np.ndarray:
            return filled([(polygon + 0.5) / pixel - 0.5 for polygon in polygons], shape) > 0

        inside = np.ones(shape[:2], bool) if self.outline is None else within([self.outline])
        return inside & ~within(list(self.labels))


def _polygon(corners: np.ndarray) -> np.ndarray:
    corners = np.asarray(corners, float)
    if corners.ndim != 2 or corners.shape[1] != 2 or len(corners) < 3 or not (np.abs(corners) < 1e7).all():
        raise UsageError("An outline needs three corners or more, each as x and y on the image.")
    return corners


def present(image: Image, index: int, progress: Progress = silent) -> np.ndarray:
    """On a level of the pyramid, true where the image holds data."""
    if not may_lack_data(image.pixels):
        return np.ones(image.grey.level(index).shape, bool)
    known = Pyramid(converted(image.pixels, lambda block: holds_data(block) * np.uint8(255)))
    return np.asarray(known.level(index, progress)[:, :] == 255)


_found: WeakKeyDictionary[Image, UsableArea] = WeakKeyDictionary()


def find_usable_area(image: Image, progress: Progress = silent) -> UsableArea:
    """Find the part of a film that is picture.

    Padding, its rim and rounded corners, bare film beside the painting, and lead labels are left out.

    Parameters
    ----------
    image : Image

    Returns
    -------
    UsableArea

    Examples
    --------
    >>> find_usable_area(read_image("plate 1.tif")).outline
    """
    if image not in _found:
        index = image.grey.index_within(SIDE)
        overview, known = image.grey.overview(SIDE, progress), present(image, index, progress)
        outline = picture_outline(overview, known, APART, any_grey=True)
        inside = UsableArea(outline).mask(overview.shape)
        labels = label_outlines(overview, inside & known) + bay_outlines(overview, inside)

        def enlarged(polygon: np.ndarray) -> np.ndarray:
            return (polygon + 0.5) * 2**index - 0.5

        _found[image] = UsableArea(
            None if outline is None else enlarged(outline), tuple(map(enlarged, labels))
        )
    return _found[image]
