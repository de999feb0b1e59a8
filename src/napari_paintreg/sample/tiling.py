"""Cut a picture into overlapping frames, as a camera on a rail takes them."""

from collections.abc import Iterator

import cv2
import numpy as np

from napari_paintreg.geometry.transform import outline
from napari_paintreg.images.channels import as_type

SHAKE, TILT = 0.01, 0.002  # of a frame's side: how far it strays as a whole, and at each corner
NOISE = 0.004  # of the brightest level


def cut_tiles(
    picture: np.ndarray,
    side: int,
    overlap: float,
    rng: np.random.Generator,
    *,
    vignetting: float = 0.3,
    turned: float = 0,
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Square frames of uneven exposure in random order, each with the matrix from it to the picture.

    They overlap by at least about `overlap`. A share `turned` of them is turned or mirrored.
    """
    margin, step = round(2 * SHAKE * side), round((1 - overlap - SHAKE) * side)
    corners = [
        (x, y)
        for y in range(margin, picture.shape[0] - side - margin + 1, step)
        for x in range(margin, picture.shape[1] - side - margin + 1, step)
    ]
    square, white = outline((side, side)), float(picture.max())
    ramp = np.linspace(-0.5, 0.5, side, dtype=np.float32) ** 2
    light = (1 - vignetting * (ramp + ramp[:, None])).reshape(side, side, *(1,) * (picture.ndim - 2))
    for corner in rng.permutation(corners):
        seen = square + corner + side * (rng.uniform(-SHAKE, SHAKE, 2) / 2 + rng.normal(0, TILT, (4, 2)))
        if rng.random() < turned:
            seen = np.roll(seen[:: rng.choice([-1, 1])], rng.integers(1, 4), axis=0)
        matrix = cv2.getPerspectiveTransform(square.astype(np.float32), seen.astype(np.float32))
        frame = cv2.warpPerspective(
            picture, matrix, (side, side), flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        )
        frame = frame * light * np.float32(rng.uniform(0.7, 1))
        yield (
            as_type(frame + NOISE * white * rng.standard_normal(frame.shape, np.float32), picture.dtype),
            matrix,
        )
