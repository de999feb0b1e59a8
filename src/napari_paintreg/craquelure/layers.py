"""One craquelure from several aligned layers. A line that only the infrared shows is drawing, and is left out."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from napari_paintreg.craquelure.context import nearby, normals, without_specks
from napari_paintreg.craquelure.cracks import Cracks, Stroke, Tone
from napari_paintreg.errors import UsageError
from napari_paintreg.geometry.transform import Placed, Transform
from napari_paintreg.geometry.warp import Warped
from napari_paintreg.images.channels import holds_data, to_grey
from napari_paintreg.images.compressed_array import compressed
from napari_paintreg.images.image import Modality
from napari_paintreg.images.pixels import Computed, Pixels, Window, grown
from napari_paintreg.images.pyramid import Pyramid
from napari_paintreg.progress import Progress, silent

ALL_LAYERS = " all layers"  # after the reference's name
ALONG_PX = (81, 29)  # of a line over which another layer's trace of it is summed
WAYS = 4  # directions that are summed apart
FEW_PX = 40  # of line: fewer show a trace by chance
TRACE = 0.22  # of the usual fine detail there: a line is so much darker or brighter on average, if that layer shows it
SAME_PX = 2  # lines of two layers that lie this close are one crack
FOUND, BRUSHED = 150, 200  # of 255: a crack that the network found, and above that one that was brushed in
MARGIN = 64  # px


def combine_cracks(
    reference: Cracks, aligned: Sequence[tuple[Cracks, Placed]], progress: Progress = silent
) -> Cracks:
    """Make one craquelure from the cracks of a reference and of images aligned to it.

    Each image's threshold and strokes count. A line of an infrared image is kept if it was added by hand, if
    another kind of image shows a trace of it, or if there is no other at that place.

    Parameters
    ----------
    reference : Cracks
    aligned : sequence of (Cracks, Alignment)

    Returns
    -------
    Cracks
        On the reference's grid.

    Examples
    --------
    >>> both = combine_cracks(segment_cracks(visible), [(segment_cracks(infrared), alignment)])
    """
    shape, layers = reference.image.shape, [(reference, Transform(np.eye(3)))]
    for cracks, alignment in aligned:
        if alignment.transform is None:
            raise UsageError(f"{cracks.image.name} is not aligned to {reference.image.name}.")
        layers.append((cracks, alignment.transform))
    layers.sort(key=lambda layer: layer[0].image.modality is Modality.INFRARED)
    verdicts = [_on_grid(Pyramid(_verdicts(cracks)), transform, shape) for cracks, transform in layers]
    others = [
        (Warped(cracks.image.pyramid, transform, shape, alpha=True), cracks.tone)
        for cracks, transform in layers
        if cracks.image.modality is not Modality.INFRARED
    ]

    def read(rows: slice, columns: slice) -> np.ndarray:
        outer, inner = grown((rows, columns), MARGIN, shape)
        total = np.zeros([side.stop - side.start for side in outer], np.uint8)
        for number, verdict in enumerate(verdicts):
            levels = verdict[outer]
            own = cv2.convertScaleAbs(levels, alpha=255 / FOUND)
            # A crack that is already there is not drawn again beside itself.
            drawn = cv2.dilate(total, None, iterations=SAME_PX) >= 128
            new = (own >= 128) & ~drawn
            if number >= len(others) and new.any():
                new &= _has_trace(new, others, outer) | (levels > BRUSHED)
            beyond = cv2.dilate(new.view(np.uint8), None, iterations=SAME_PX) > 0
            total = np.maximum(total, own * beyond)
        return total[inner]

    image = replace(reference.image, name=reference.image.name + ALL_LAYERS)
    found = compressed(Computed(shape, np.uint8, read), progress, "Combining the layers")
    return Cracks(
        image,
        Pyramid(found),
        tone=reference.tone,
        widest=reference.widest,
        layers=tuple(cracks.image for cracks, _ in layers),
    )


def _verdicts(cracks: Cracks) -> Pixels:
    def read(*window: slice) -> np.ndarray:
        block, strokes = (
            np.minimum(cracks.mask[window[0], window[1]], FOUND),
            cracks.paint.window((window[0], window[1])),
        )
        return block if strokes is None else np.where(strokes == Stroke.CRACK, np.uint8(255), block)

    return Computed(cracks.image.shape, np.uint8, read)


def _on_grid(pyramid: Pyramid, transform: Transform, shape: tuple[int, int]) -> Pixels:
    """The cracks of a finer image would fade as it is reduced, so they are strengthened by as much."""
    warped = Warped(pyramid, transform, shape)
    finer = max(1.0, transform.scale(np.array(shape[::-1]) / 2) / 1.5)
    if finer == 1:
        return warped
    return Computed(
        shape, np.uint8, lambda *window: np.minimum(cv2.convertScaleAbs(warped[window], alpha=finer), FOUND)
    )


def _has_trace(lines: np.ndarray, others: Sequence[tuple[Pixels, Tone]], window: Window) -> np.ndarray:
    """Where another image has a faint line of its cracks' tone along the lines, or there is no other image.

    That is summed over the lines nearby that run the same way, so that a crack vouches for none that it crosses.
    """
    at = np.nonzero(lines)
    ways = (
        np.cos(2 * (normals(lines.astype(np.float32), *at) - np.pi * np.arange(WAYS)[:, None] / WAYS)).clip(0)
        ** 2
    )

    def mean_along(values: np.ndarray) -> np.ndarray:
        """Where a line is too short to tell, it takes after those around it."""
        mean = np.zeros(len(values))
        for side in ALONG_PX:
            total, count = (
                sum(way * nearby(way * each, at[0], at[1], lines.shape, side) for way in ways) * side**2
                for each in (values, np.ones(len(values)))
            )
            mean = (total + FEW_PX * mean) / (count + FEW_PX)
        return mean

    shown, covered = np.zeros((2, len(at[0])), bool)
    for other, tone in others:
        block = other[window]
        grey = np.nan_to_num(to_grey(block).astype(np.float32))
        fine, middle, coarse = (cv2.GaussianBlur(grey, (0, 0), sigma) for sigma in (0.8, 1.6, 2.6))
        detail = (middle - fine) - 0.45 * (coarse - middle)  # blind to the curve of broader shading
        darker = (detail[at] / (cv2.blur(np.abs(detail), (41, 41))[at] + 1e-9)).clip(-1.5, 1.5)
        known = cv2.erode(holds_data(block).view(np.uint8), None, iterations=6)[at] > 0
        mean = mean_along(darker)
        shown |= known & ({Tone.DARK: mean, Tone.BRIGHT: -mean}.get(tone, np.abs(mean)) > TRACE)
        covered |= known
    kept = np.zeros(lines.shape, np.float32)
    kept[at] = shown | ~covered
    return without_specks(kept) > 0
