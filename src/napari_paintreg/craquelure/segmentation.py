"""Run the crack network over an image of any size, tile by tile."""

import cv2
import numpy as np

from napari_paintreg.craquelure.context import REACH, in_context
from napari_paintreg.craquelure.cracks import SIGNS, THRESHOLD, WIDEST_PX, Cracks, Tone, check_threshold
from napari_paintreg.craquelure.odds import EVEN, PROBABILITY, as_bytes
from napari_paintreg.craquelure.survey import level_for, survey
from napari_paintreg.errors import UsageError
from napari_paintreg.images.channels import display_range, holds_data, may_lack_data
from napari_paintreg.images.compressed_array import CompressedArray, compressed
from napari_paintreg.images.image import Image, as_image
from napari_paintreg.images.pixels import Computed, Pixels, Window, grown, tiles, window_shape, within
from napari_paintreg.images.pyramid import Pyramid, enlarged, reduced
from napari_paintreg.networks.contrast import CONTRAST_REACH_PX, local_contrast
from napari_paintreg.progress import Progress, in_parallel, part, silent

TILE = 1024  # px that are prepared at once
PIECE = 512  # px that the network takes at once: more no longer fit the cache
MARGIN = 48  # px of context around a tile; a multiple of the network's stride, so that tiles agree
SOFT_POWER = (
    2  # to which the coarser level's probabilities are raised: its lines are twice as wide, and less sure
)
SPARSE_PX, SPARSE = 97, 0.05  # that level counts where less than this share of such a square is marked
HINTED = EVEN - 14  # and where the first gave at least this byte, a probability of 0.2
JUNCTION_WINDOW = 96  # px around a click that are searched
JUNCTION_REACH = 12  # px that a click may be off


def segment_cracks(
    image: Image | np.ndarray,
    *,
    threshold: float = THRESHOLD,
    tone: Tone | str = Tone.AUTO,
    widest: int | None = None,
    progress: Progress = silent,
) -> Cracks:
    """Find the craquelure in an image of any modality.

    Parameters
    ----------
    image : Image or (rows, columns[, channels]) array
    threshold : float
        Between 0 and 1. Lower finds fainter cracks, and more false ones.
    tone : {"auto", "both", "dark", "bright"}
        Of the cracks; "auto" judges it from the picture.
    widest : int, optional
        The width of the widest crack in px; by default judged from the picture.

    Returns
    -------
    Cracks

    Examples
    --------
    >>> mask = segment_cracks(infrared, threshold=0.4).mask[:, :]
    """
    image, tone = as_image(image), Tone(tone)
    if widest is not None and widest < 1:
        raise UsageError(f"The widest cracks must be at least 1 px wide, not {widest}.")
    check_threshold(threshold)
    progress(0, "Loading the network")
    network = _Network(image, part(progress, 0, 0.03))
    tone, widest = survey(image, network.at, tone, widest)
    index = level_for(widest, image)
    # Soft cracks are plainer at half the size, and fine ones at the full.
    fine = network.on_level(index, tone, part(progress, 0.05, 0.7))
    soft = None
    if min(fine.shape) >= 2 * MARGIN:
        soft = enlarged(network.on_level(index + 1, tone, part(progress, 0.7, 0.87)), 2, fine.shape)

    def both(rows: slice, columns: slice) -> np.ndarray:
        return fine[rows, columns] if soft is None else np.maximum(fine[rows, columns], soft[rows, columns])

    def judged(rows: slice, columns: slice) -> np.ndarray:
        outer, inner = grown((rows, columns), REACH, fine.shape)
        likely = PROBABILITY.take(fine[outer])
        if soft is not None:
            nearest = cv2.dilate(fine[outer], np.ones((5, 5), np.uint8))
            missed = (nearest < EVEN) & (nearest > HINTED)
            # Among plain cracks, what shows only at half the size is more likely drawing.
            missed &= cv2.blur((fine[outer] > EVEN) * np.uint8(255), (SPARSE_PX,) * 2) < 255 * SPARSE
            likely = np.maximum(likely, (PROBABILITY**SOFT_POWER).take(soft[outer]) * missed)
        return cv2.convertScaleAbs(in_context(likely, network.grey(index, outer)[0])[inner], alpha=255)

    found = compressed(
        Computed(fine.shape, np.uint8, judged), part(progress, 0.87, 1), "Following the cracks"
    )
    probability, hints = (
        enlarged(pixels, 2**index, image.shape) for pixels in (found, Computed(fine.shape, np.uint8, both))
    )
    return Cracks(image, Pyramid(probability), threshold, tone=tone, widest=widest, hints=hints)


class _Network:
    """The crack network, on the levels of one image."""

    def __init__(self, image: Image, progress: Progress) -> None:
        from napari_paintreg.networks.cracks import dark_cracks

        self._image, self._dark_cracks = image, dark_cracks
        self._low, self._high = display_range(image.grey.overview(512, progress))

    def grey(self, index: int, window: Window) -> tuple[np.ndarray, np.ndarray | None]:
        """From 0 to 1; and where data is missing, if any is."""
        grey = (self._image.grey.level(index)[window].astype(np.float32) - self._low) / (
            self._high - self._low
        )
        pixels = self._image.pixels
        if not may_lack_data(pixels) or (known := holds_data(reduced(pixels, 2**index)[window])).all():
            return grey, None
        grey[~known] = grey[known].mean() if known.any() else 0
        return grey, cv2.dilate((~known).view(np.uint8), np.ones((7, 7))) > 0

    def _prepared(self, index: int, window: Window) -> tuple[np.ndarray, np.ndarray | None]:
        wide, own = grown(window, CONTRAST_REACH_PX, self._image.grey.level(index).shape)
        grey, gaps = self.grey(index, wide)
        return local_contrast(grey)[own], None if gaps is None else gaps[own]

    def _found(self, contrast: np.ndarray, gaps: np.ndarray | None, sign: int) -> np.ndarray:
        odds = as_bytes(self._dark_cracks(sign * contrast))
        return odds if gaps is None else odds * ~gaps

    def at(self, index: int, window: Window, sign: int) -> np.ndarray:
        """The probability of dark (1) or bright (-1) cracks in a small window."""
        return PROBABILITY.take(self._found(*self._prepared(index, window), sign))

    def on_level(self, index: int, tone: Tone, progress: Progress) -> Pixels:
        """The log odds, as bytes."""
        shape = self._image.grey.level(index).shape
        found = CompressedArray((shape[0], shape[1]), np.uint8, TILE)

        def fill(window: Window) -> None:
            outer, inner = grown(window, MARGIN, shape)
            (contrast, gaps), block = self._prepared(index, outer), np.empty(window_shape(window), np.uint8)
            for piece in tiles(block.shape, PIECE):
                around, own = grown(within(inner, piece), MARGIN, contrast.shape)
                missing = None if gaps is None else gaps[around]
                block[piece] = np.max(
                    [self._found(contrast[around], missing, sign)[own] for sign in SIGNS[tone]], axis=0
                )
            found.put(window, block)

        list(in_parallel(fill, tiles(shape, TILE), progress, "Finding cracks"))
        return found


def nearest_junction(image: Image, point: np.ndarray) -> np.ndarray | None:
    """The junction of cracks that a click at (x, y) was meant for, if there is one close by."""
    x, y = np.clip(np.rint(point).astype(int), 0, np.array(image.shape[::-1]) - 1).tolist()
    window, _ = grown((slice(y, y + 1), slice(x, x + 1)), JUNCTION_WINDOW, image.shape)
    junctions = segment_cracks(image.pixels[window], widest=WIDEST_PX).junctions() + (
        window[1].start,
        window[0].start,
    )
    distances = np.linalg.norm(junctions - point, axis=1)
    return junctions[distances.argmin()] if len(junctions) and distances.min() <= JUNCTION_REACH else None
