"""Turn pixels into outlines: a brush's stroke, or the region that is like a clicked spot."""

import math
from itertools import count
from typing import Any

import contourpy
import cv2
import numpy as np
import shapely

from napari_paintreg.errors import UsageError
from napari_paintreg.geometry.transform import inside
from napari_paintreg.images.channels import for_opencv, holds_data, without_alpha
from napari_paintreg.images.image import Image
from napari_paintreg.images.pixels import grown
from napari_paintreg.progress import Progress, silent
from napari_paintreg.viewing.layers import Aligned

TOLERANCE = 0.1  # of the range from black to white
REACH = 128  # px around the click, at first
MOST_PIXELS = 2**20  # of a window; a region that needs more is traced on a reduced copy
THIN_PX, MOST_IF_THIN = 48, 2**23  # but reducing would widen a region that is narrower than this
NECK_PX = 3  # half the width of a crack or split, along which a region does not spread
MOTTLED = 2.5  # a region that grows more than so many times with the tolerance has crossed a real edge
RIM_PX = 5  # how far a blurred edge reaches
EXACT_PX = 0.15  # how far an outline may be simplified


def outline_of(cover: np.ndarray, corner: tuple[int, int] = (0, 0), step: int = 1) -> Any:
    """Where `cover` is above a half, as a shapely geometry. `corner` is the (x, y) of its first pixel.

    Both are of a picture that was reduced `step` times.
    """
    lines = contourpy.contour_generator(z=np.pad(cover.astype(np.float32), 1), fill_type="OuterOffset")
    polygons = []
    for points, offsets in zip(*lines.filled(0.5, np.inf), strict=True):
        outer, *holes = np.split((points + corner - 0.5) * step - 0.5, offsets[1:-1])
        polygons.append(shapely.Polygon(outer, holes))
    found = shapely.MultiPolygon(polygons).simplify(EXACT_PX * step)
    return shapely.make_valid(found, method="structure", keep_collapsed=False)


def like_region(
    image: Image, point: np.ndarray, tolerance: float = TOLERANCE, progress: Progress = silent
) -> Any:
    """The patch of like colour around an (x, y) pixel, as a shapely geometry.

    Its edge lies half-way between its colour and its surroundings', so its area hardly depends on the tolerance.
    """
    if not 0 < tolerance <= 1:
        raise UsageError("The tolerance lies between 0 and 1.")
    if not inside(point, image.shape):
        raise UsageError(f"That spot lies outside {image.name}.")
    low, high = Aligned(image).limits
    spot = np.clip(np.floor(point[::-1] + 0.5), 0, np.subtract(image.shape, 1)).astype(int)
    ends, most = np.array([spot - REACH, spot + REACH + 1]), MOST_PIXELS  # rows and columns of the window
    for number in count():
        progress(number / (number + 3), "Finding the region")
        ends = ends.clip(0, image.shape)
        index = max(0, math.ceil(math.log(math.prod(np.ptp(ends, axis=0).tolist()) / most, 4)))
        level = image.pyramid.level(index)
        y, x = np.minimum(spot >> index, np.subtract(level.shape[:2], 1)).tolist()
        first, last = ends[0] >> index, np.minimum(-(-ends[1] >> index), level.shape[:2])
        rows, columns = map(slice, first.tolist(), last.tolist())
        block, seed = level[rows, columns], (y - rows.start, x - columns.start)
        if not (present := holds_data(block))[seed]:
            raise UsageError(f"{image.name} holds no picture at that spot.")
        colours = np.atleast_3d((for_opencv(without_alpha(block)).astype(np.float32) - low) / (high - low))
        like = _like(colours, seed, tolerance) & present
        core, neck = _core(like, seed)
        if tolerance < TOLERANCE:  # a strict one may stop short of the patch's edge, for mere mottling
            wider = _like(colours, seed, min(2 * tolerance, TOLERANCE)) & present
            if (whole := _core(wider, seed))[0].sum() < MOTTLED * core.sum():
                like, (core, neck) = wider, whole
        left, top, width, height = cv2.boundingRect(core.view(np.uint8))
        gaps = np.array([[top, left], np.subtract(core.shape, (top + height, left + width))])
        if not (cut := (gaps < 2 * RIM_PX) & (ends != [(0, 0), image.shape])).any():
            break
        further = np.maximum(np.array([height, width]) << index, max(REACH, np.ptp(ends, axis=0).max() // 8))
        ends = ends + cut * [-further, further]
        thickness = 2 * cv2.distanceTransform(np.pad(core, 1).view(np.uint8), cv2.DIST_L2, 3).max()
        most = MOST_IF_THIN if thickness * 2**index < THIN_PX else MOST_PIXELS
    box, _ = grown(np.s_[top : top + height, left : left + width], 3 * RIM_PX, core.shape)
    cover = _snapped(colours[box], core[box], (present & ~like)[box], present[box], tolerance)
    body = cv2.morphologyEx((cover > 0.5).view(np.uint8), cv2.MORPH_OPEN, _disc(neck))
    cover = cover * cv2.dilate(body, _disc(1))  # without the stubs of cracks that run into it
    found = outline_of(cover, (columns.start + box[1].start, rows.start + box[0].start), 2**index)
    return max(shapely.get_parts(found), key=shapely.area, default=found)


def _disc(radius: int) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)


def _like(colours: np.ndarray, seed: tuple[int, int], tolerance: float) -> np.ndarray:
    """In the darks, where retouchings lie in ultraviolet, a smaller difference counts."""
    smooth = np.sqrt(np.atleast_3d(cv2.GaussianBlur(colours, (0, 0), 0.8)).clip(0) + 0.03)
    return np.sqrt(np.square(smooth - smooth[seed]).mean(axis=2)) <= tolerance


def _core(like: np.ndarray, seed: tuple[int, int]) -> tuple[np.ndarray, int]:
    """The part that hangs together with the seed by more than a neck, and that neck: less if the part is as thin."""
    near, _ = grown(np.s_[seed[0] : seed[0] + 1, seed[1] : seed[1] + 1], NECK_PX, like.shape)
    depth = cv2.distanceTransform(like.view(np.uint8), cv2.DIST_L2, 3)[near].max()
    for radius in range(int(min(NECK_PX, 0.6 * depth)), -1, -1):
        opened = cv2.morphologyEx(like.view(np.uint8), cv2.MORPH_OPEN, _disc(radius))
        labels = cv2.connectedComponents(opened)[1]
        if label := labels[seed] or labels[near].max() * (radius == NECK_PX):
            break
    return labels == label, radius


def _snapped(
    colours: np.ndarray, core: np.ndarray, unlike: np.ndarray, present: np.ndarray, tolerance: float
) -> np.ndarray:
    """How much of each pixel belongs to the region, by the colours well inside and well outside its edge."""

    def mean_of(where: np.ndarray) -> np.ndarray:
        weights = cv2.GaussianBlur(where.astype(np.float32), (0, 0), RIM_PX) + 1e-4
        sums = np.atleast_3d(cv2.GaussianBlur(colours * where[..., None], (0, 0), RIM_PX))
        return (sums + 1e-4 * colours[where].mean(axis=0)) / weights[..., None]

    def within(px: int) -> np.ndarray:
        return cv2.dilate(core.view(np.uint8), _disc(px)) > 0

    if not (outer := unlike & within(2 * RIM_PX) & ~within(RIM_PX - 1)).any():
        return core
    deep = cv2.erode(core.view(np.uint8), _disc(2)) > 0
    beyond = mean_of(outer)
    step = mean_of(deep if deep.any() else core) - beyond
    share = ((colours - beyond) * step).sum(axis=2) / np.maximum(np.square(step).sum(axis=2), 1e-9)
    clear = np.sqrt(np.square(step).mean(axis=2)) > tolerance / 2
    cover = np.where(deep | ~clear, core, share.clip(0, 1)) * (within(RIM_PX - 2) & present)
    labels = cv2.connectedComponents((cover > 0.5).view(np.uint8))[1]
    return np.where((labels == 0) | np.isin(labels, labels[core]), cover, 0)
