"""What every descriptor does, and the way to each by name."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np

from napari_paintreg.errors import Choice
from napari_paintreg.geometry.patches import Lattice
from napari_paintreg.geometry.transform import Transform
from napari_paintreg.images.channels import display_range
from napari_paintreg.images.image import Image, as_image
from napari_paintreg.threads import one_blas_thread

BATCH = 128  # patches described at once


class Kind(Choice):
    SIFT = "sift"
    UPRIGHT_SIFT = "sift-upright"
    MFD = "mfd"
    SUPERPOINT = "superpoint"

    @property
    def label(self) -> str:
        return {"sift": "SIFT", "sift-upright": "upright SIFT", "mfd": "MFD", "superpoint": "SuperPoint"}[
            self
        ]


@dataclass(frozen=True, eq=False)
class Features:
    points: np.ndarray  # (N, 2) x, y
    vectors: np.ndarray  # (N, D) float32, of unit length or, where there is nothing to describe, zero


class Descriptor(Protocol):
    """Pictures are float32 grey levels of 0 to 1, scaled so that a patch is `span` px across."""

    span: int
    side: int  # px that it looks at, around the middle of the patch
    invariant: bool  # to rotation and scale, so that neither need be searched

    def describe(self, patches: np.ndarray) -> np.ndarray:
        """(N, side, side) to (N, D)."""

    def detect(self, picture: np.ndarray, most: int) -> Features:
        """The most distinct points of a picture, described."""


def descriptor_for(kind: Kind | str, weights: Path | None = None) -> Descriptor:
    """`weights` is a file for SuperPoint to use instead of the shipped one."""
    if (kind := Kind(kind)) is Kind.SUPERPOINT:
        from napari_paintreg.descriptors.superpoint import SuperPoint

        return SuperPoint(weights)
    if kind is Kind.MFD:
        from napari_paintreg.descriptors.mfd import Mfd

        return Mfd()
    from napari_paintreg.descriptors.sift import Sift

    return Sift(oriented=kind is Kind.SIFT)


@one_blas_thread()
def describe(
    image: Image | np.ndarray,
    points: np.ndarray,
    descriptor: Descriptor | Kind | str,
    patch: float,
    *,
    mm_per_px: float | None = None,
    through: Transform | None = None,
) -> np.ndarray:
    """Compute a descriptor of the square patch around each point.

    SuperPoint, as in the paper, also sees the surroundings: a square fourteen times as wide.

    Parameters
    ----------
    image : Image or (rows, columns[, channels]) array
    points : (N, 2) array
        In (x, y) pixels.
    descriptor : {"sift", "sift-upright", "mfd", "superpoint"} or Descriptor
    patch : float
        The squares' side: in mm given `mm_per_px`, else in px.
    mm_per_px : float, optional
    through : Transform, optional
        Points and sizes are then those of a reference to which the image is aligned.

    Returns
    -------
    (N, D) array

    Examples
    --------
    >>> vectors = describe(infrared, np.array([[200.0, 300.0]]), "mfd", 64)
    """
    grey = as_image(image).grey
    descriptor = descriptor_for(descriptor) if isinstance(descriptor, str) else descriptor
    low, high = display_range(grey.overview(256))
    points, step = np.asarray(points, float).reshape(-1, 2), patch / (mm_per_px or 1) / descriptor.span
    vectors = []
    for start in range(0, len(points), BATCH):
        lattice = Lattice.of(
            through or Transform(np.eye(3)), points[start : start + BATCH], descriptor.side, step
        )
        vectors.append(descriptor.describe((lattice.sample(grey, cv2.BORDER_REFLECT) - low) / (high - low)))
    return np.concatenate(vectors) if vectors else np.zeros((0, 0), np.float32)


def unit(vectors: np.ndarray) -> np.ndarray:
    return (vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)).astype(np.float32)


def nearest(these: np.ndarray, those: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of `these` unit vectors the index of the nearest of `those`, and the other way round.

    It goes by the angle: by distance, the zero vector of an empty patch would be nearer than most.
    """
    closeness = these @ those.T
    return closeness.argmax(axis=1), closeness.argmax(axis=0)
