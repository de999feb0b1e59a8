"""Pixels that are not square. The matching sees the moving image stretched to the shape of the reference's."""

from dataclasses import replace

import numpy as np

from napari_paintreg.geometry.transform import Transform, project
from napari_paintreg.geometry.warp import Warped
from napari_paintreg.images.channels import may_lack_data
from napari_paintreg.images.image import SQUARE, Image
from napari_paintreg.registration.result import Alignment


def stretches(reference: Image, moving: Image) -> list[float]:
    """Ratios by which to heighten `moving`: as the files state, upright or turned; then as if they lied."""
    stated = moving.aspect / reference.aspect, moving.aspect * reference.aspect, 1
    return list(dict.fromkeys(ratio if max(ratio, 1 / ratio) > SQUARE else 1 for ratio in stated))


def stretched(image: Image, ratio: float) -> tuple[Image, np.ndarray]:
    """The image enlarged along one axis, lazily, and the matrix from it back to the original."""
    if ratio == 1:
        return image, np.eye(3)
    across, down = min(ratio, 1), min(1 / ratio, 1)
    back = np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]])
    shape = int(image.shape[0] / down), int(image.shape[1] / across)
    pixels = Warped(image.pyramid, Transform(back), shape, alpha=may_lack_data(image.pixels))
    return Image(pixels, image.name, ppi=image.ppi and image.ppi / across), back


def unstretched(result: Alignment, back: np.ndarray, original: Alignment) -> Alignment:
    """An alignment of the stretched image, as one of the original."""
    witnesses, rejected, keypoints = result.witnesses, result.rejected, result.keypoints
    return replace(
        result,
        transform=result.transform and result.transform.regridded(np.eye(3), back),
        moving_shape=original.moving_shape,
        hand=original.hand,
        witnesses=replace(witnesses, moving=project(back, witnesses.moving)),
        rejected=replace(rejected, moving=project(back, rejected.moving)),
        keypoints=replace(keypoints, moving=project(back, keypoints.moving)),
    )
