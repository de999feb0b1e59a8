"""Run the crack network over an image of any size, tile by tile."""

import math

import cv2
import numpy as np

from napari_paintreg.craquelure.cracks import THRESHOLD, WIDEST_PX, Cracks, Tone
from napari_paintreg.errors import UsageError
from napari_paintreg.images.channels import display_range, holds_data, may_lack_data
from napari_paintreg.images.image import Image, as_image
from napari_paintreg.images.packed import Packed
from napari_paintreg.images.pixels import Window, grown, tiles
from napari_paintreg.images.pyramid import Pyramid, reduced
from napari_paintreg.networks.contrast import CONTRAST_REACH_PX, local_contrast
from napari_paintreg.progress import Progress, in_parallel, part, silent

TILE = 704  # px
MARGIN = 48  # px of context around a tile; a multiple of the network's stride, so that tiles agree
FAINT = 0.2  # probability above which pixels count as one piece of crack
SHORTEST_PX = 18  # a piece that fits in a smaller box is a speck
SIGNS = {Tone.DARK: (1,), Tone.BRIGHT: (-1,), Tone.BOTH: (1, -1)}
JUNCTION_WINDOW = 96  # px around a click that are searched
JUNCTION_REACH = 12  # px that a click may be off


def segment_cracks(
    image: Image | np.ndarray,
    *,
    threshold: float = THRESHOLD,
    tone: Tone | str = Tone.BOTH,
    widest: int = WIDEST_PX,
    progress: Progress = silent,
) -> Cracks:
    """Find the craquelure in an image of any modality. `widest` is the width of its widest cracks, in px."""
    image, tone = as_image(image), Tone(tone)
    if widest < 1:
        raise UsageError(f"The widest cracks must be at least 1 px wide, not {widest}.")
    index = min(max(0, math.ceil(math.log2(widest / WIDEST_PX))), int(math.log2(min(image.shape))))
    found = Packed(image.shape, np.uint8, TILE << index)
    cracks = Cracks(image, Pyramid(found), threshold, tone=tone, widest=widest)
    progress(0, "Loading the network")
    from napari_paintreg.networks.unet import dark_cracks

    low, high = display_range(image.grey.overview(512, part(progress, 0, 0.03)))
    level = image.grey.level(index)

    def prepare(window: Window) -> tuple[np.ndarray, Window, np.ndarray | None]:
        outer, inner = grown(window, MARGIN, level.shape)
        wide, within = grown(outer, CONTRAST_REACH_PX, level.shape)
        grey, gaps = (level[wide].astype(np.float32) - low) / (high - low), None
        if (
            may_lack_data(image.pixels)
            and not (known := holds_data(reduced(image.pixels, 2**index)[wide])).all()
        ):
            grey[~known] = grey[known].mean() if known.any() else 0
            gaps = cv2.dilate((~known).view(np.uint8), np.ones((7, 7)))[within] > 0
        return local_contrast(grey)[within], inner, gaps

    windows = tiles(level.shape, TILE)
    prepared = in_parallel(prepare, windows, part(progress, 0.03, 1), "Finding cracks")
    for window, (contrast, inner, gaps) in zip(windows, prepared, strict=True):
        likely = np.max([_without_specks(dark_cracks(sign * contrast)) for sign in SIGNS[tone]], axis=0)
        if gaps is not None:
            likely[gaps] = 0
        _put(found, window, likely, inner, index)
    return cracks


def _without_specks(probability: np.ndarray) -> np.ndarray:
    """As uint8, and zero away from pieces of some length."""
    _, labels, boxes, _ = cv2.connectedComponentsWithStats((probability > FAINT).view(np.uint8))
    long = np.hypot(boxes[:, cv2.CC_STAT_WIDTH], boxes[:, cv2.CC_STAT_HEIGHT]) >= SHORTEST_PX
    long[0] = False
    return cv2.convertScaleAbs(probability, alpha=255) * cv2.dilate(long.view(np.uint8).take(labels), None)


def _put(found: Packed, window: Window, likely: np.ndarray, inner: Window, index: int) -> None:
    """Store a tile of a pyramid level at the full resolution."""
    factor = 2**index
    if index:
        likely = cv2.resize(likely, None, fx=factor, fy=factor)
    window, inner = (
        (slice(rows.start * factor, rows.stop * factor), slice(columns.start * factor, columns.stop * factor))
        for rows, columns in (window, inner)
    )
    # The last rows and columns, which no level has, stay empty.
    spare = [
        side - cut.stop if side - cut.stop < factor else 0
        for side, cut in zip(found.shape, window, strict=True)
    ]
    found.put(window, np.pad(likely[inner], [(0, extra) for extra in spare]))


def nearest_junction(image: Image, point: np.ndarray) -> np.ndarray | None:
    """The junction of cracks that a click at (x, y) was meant for, if there is one close by."""
    x, y = np.clip(np.rint(point).astype(int), 0, np.array(image.shape[::-1]) - 1).tolist()
    window, _ = grown((slice(y, y + 1), slice(x, x + 1)), JUNCTION_WINDOW, image.shape)
    junctions = segment_cracks(image.pixels[window]).junctions() + (window[1].start, window[0].start)
    distances = np.linalg.norm(junctions - point, axis=1)
    return junctions[distances.argmin()] if len(junctions) and distances.min() <= JUNCTION_REACH else None
