"""Choose, among the photographs of a painting, the one that shows all of it."""

from collections.abc import Sequence

import cv2
import numpy as np

from napari_paintreg.geometry.transform import Transform, outline
from napari_paintreg.images.image import Image
from napari_paintreg.progress import Progress, part
from napari_paintreg.registration.alignment import align

WIDER = 1.1  # times the area: a photograph that shows less than this much more is the same view


def overall_view(photographs: Sequence[Image], others: Sequence[Image], progress: Progress) -> Image:
    """The widest of the views that match each other; of equal ones, that with the plainest name.

    Between views that do not match, such as front and back, the `others` and then the other photographs decide.
    """
    views: dict[Image, int] = {}  # the widest of each group, and how many photographs that has
    for number, photograph in enumerate(sorted(photographs, key=lambda image: len(image.name))):
        share = part(progress, 0.7 * number / len(photographs), 0.7 * (number + 1) / len(photographs))
        widest, count = photograph, 1
        for view in list(views):
            if (ratio := _area_ratio(view, widest, share)) is not None:
                widest, count = widest if ratio > WIDER else view, count + views.pop(view)
        views[widest] = count
    if len(views) == 1:
        return next(iter(views))

    def support(view: Image) -> tuple[int, int, int]:
        matched = sum(_area_ratio(view, other, part(progress, 0.7, 1)) is not None for other in others)
        return matched, views[view], -len(view.name)

    return max(views, key=support)


def _area_ratio(view: Image, other: Image, progress: Progress) -> float | None:
    """How much `other` shows, in areas of `view`; None if they do not match."""
    transform = align(view, other, model="homography", progress=progress).transform
    return None if transform is None else shown_area(view, other, transform)


def shown_area(view: Image, other: Image, transform: Transform) -> float:
    """How much `other` shows, in areas of the `view` that it is aligned to."""
    footprint = transform.to_reference(outline(other.shape)).astype(np.float32)
    return float(cv2.contourArea(footprint) / np.prod(view.shape))
