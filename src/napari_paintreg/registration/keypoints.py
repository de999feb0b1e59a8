"""Guess the pose from descriptors: detect, keep mutual nearest neighbours, and fit a robust homography."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from napari_paintreg.descriptors.interface import Features, Kind, descriptor_for, nearest
from napari_paintreg.errors import UsageError
from napari_paintreg.geometry.fitting import fit_matrix
from napari_paintreg.geometry.transform import Model, Transform, project, scaling
from napari_paintreg.geometry.warp import turned_whole
from napari_paintreg.images.channels import display_range
from napari_paintreg.images.pyramid import Pyramid, thumbnail
from napari_paintreg.progress import Progress, in_parallel
from napari_paintreg.registration.blocks import Pair
from napari_paintreg.registration.pose import MOST_STRETCH
from napari_paintreg.registration.subject import Subject

SPACING_PX = 12  # mean distance between keypoints on a thumbnail, until there are MOST_KEYPOINTS
MOST_KEYPOINTS = 4000
AGREEMENT_PX = 5.0  # of a thumbnail: keypoints of two modalities mark a corner no more exactly
FEWEST_PLACES = 12  # separate patches that must agree; neighbouring keypoints see the same paint
SIDE_LIMITS = 320, 2500  # px of a thumbnail, whatever patch size is asked for
ZOOM_STEP = 1.22  # the descriptors bear half of this
TURNS = 16  # and half of this part of a circle


@dataclass(frozen=True)
class Matcher:
    """The descriptor that finds an alignment's pose, with its settings.

    Parameters
    ----------
    kind : {"sift", "sift-upright", "mfd", "superpoint"}
    on_cracks : bool
        Whether to describe the crack masks instead of the images.
    patch_px : float, optional
        The patch's side in px of the reference; by default chosen to suit.
    weights : Path, optional
        For SuperPoint, instead of our own.

    Examples
    --------
    >>> align(visible, xray, method=Matcher("mfd", on_cracks=True))
    """

    kind: Kind
    on_cracks: bool = False
    patch_px: float | None = None
    weights: Path | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "kind", Kind(self.kind))
        if self.patch_px is not None and not 0 < self.patch_px < math.inf:
            raise UsageError(f"A patch's size must be above zero, not {self.patch_px}.")
        if self.weights:
            object.__setattr__(self, "weights", Path(self.weights).absolute())
            if self.kind is not Kind.SUPERPOINT:
                raise UsageError("Only the method superpoint takes weights.")

    @property
    def name(self) -> str:
        return self.kind + " on cracks" * self.on_cracks


@dataclass(frozen=True, eq=False)
class Proposal:
    """A pose, with all the mutual neighbours (N, 2) among which it was found."""

    transform: Transform
    reference: np.ndarray
    moving: np.ndarray
    patch_px: float


@dataclass(frozen=True)
class _Attempt:
    side: float  # px of the thumbnails, if both show the same
    zoom: float = 1  # the moving image shows so many times as much
    degrees: float = 0
    mirrored: bool = False
    inverted: bool = False


def _attempts(sides: tuple[float, float], invariant: bool, brief: bool) -> list[_Attempt]:
    """The likeliest first: upright, then quarter turns and mirrors, details, and any angle.

    `brief` keeps to whole views that are upright, or turned by quarters.
    """
    coarse = sides[0]
    if invariant:
        flags = (False, True)
        return [
            _Attempt(side, 1, 0, mirror, invert) for side in sides for invert in flags for mirror in flags
        ]

    def zooms(*steps: int) -> list[float]:
        return [ZOOM_STEP**signed for step in steps for signed in sorted({step, -step})]

    def turned(side: float, count: int, steps: list[float]) -> list[_Attempt]:
        turns = [(360 * turn / count, mirrored) for turn in range(count) for mirrored in (False, True)]
        return [_Attempt(side, zoom, *turn) for zoom in steps for turn in turns]

    if brief:
        upright = [_Attempt(coarse, zoom) for zoom in zooms(0, 1)]
        return (
            upright
            + [_Attempt(coarse, 1, degrees) for degrees in (90, 180, 270)]
            + [_Attempt(coarse, mirrored=True)]
        )
    attempts = [_Attempt(side, zoom) for side in sides for zoom in zooms(0, 1)]
    attempts += turned(coarse, 4, zooms(0, 1)) + [_Attempt(coarse, zoom) for zoom in zooms(*range(2, 8))]
    return list(dict.fromkeys(attempts + turned(coarse, TURNS, zooms(0))))


def propose_poses(
    pair: Pair, pictures: tuple[Pyramid, Pyramid], matcher: Matcher, brief: bool, progress: Progress
) -> Iterator[Proposal]:
    """`pictures` show the pair's images or their cracks, at any resolution."""
    descriptor = descriptor_for(matcher.kind, matcher.weights)
    sides = (
        (1100.0, 2000.0) if descriptor.invariant else (640.0, 1280.0) if matcher.on_cracks else (448.0, 900.0)
    )
    if matcher.patch_px:
        sides = (float(np.clip(pair.reference.side * descriptor.span / matcher.patch_px, *SIDE_LIMITS)),) * 2
    views = [
        _viewer(subject, picture, descriptor.detect)
        for subject, picture in zip((pair.reference, pair.moving), pictures, strict=True)
    ]

    def match(attempt: _Attempt) -> Proposal | None:
        # Neither image is enlarged.
        side = min(
            attempt.side, pair.reference.side * attempt.zoom**0.5, pair.moving.side / attempt.zoom**0.5
        )
        here, from_here = views[0](side / attempt.zoom**0.5, 0, False, False)
        there, from_there = views[1](
            side * attempt.zoom**0.5, attempt.degrees, attempt.mirrored, attempt.inverted
        )
        if min(len(here.points), len(there.points)) < FEWEST_PLACES:
            return None
        forth, back = nearest(here.vectors, there.vectors)
        mutual = back[forth] == np.arange(len(forth))
        sources, targets = here.points[mutual], there.points[forth[mutual]]
        matrix = _robust_homography(sources, targets, descriptor.side / (4 if descriptor.invariant else 2))
        if matrix is None:
            return None
        return Proposal(
            Transform(from_there @ matrix @ np.linalg.inv(from_here)),
            project(from_here, sources),
            project(from_there, targets),
            descriptor.side * from_here[0, 0],
        )

    first, *others = _attempts(sides, descriptor.invariant, brief)
    for attempts in ([first], others):  # the first nearly always answers: no other should be under way
        stage = f"Matching with {matcher.kind.label}"
        yield from filter(None, in_parallel(match, attempts, progress, stage))


def _viewer(
    subject: Subject, picture: Pyramid, detect: Callable[[np.ndarray, int], Features]
) -> Callable[[float, float, bool, bool], tuple[Features, np.ndarray]]:
    """Gives the features of a turned thumbnail, and the matrix from that to the subject's pixels."""
    low, high = display_range(picture.overview(512))
    reduction = round(subject.shape[1] / picture.base.shape[1])

    @cache
    def upright(side: float) -> np.ndarray:
        return (thumbnail(picture, subject.side / side / reduction) - low) / (high - low)

    @cache
    def view(side: float, degrees: float, mirrored: bool, inverted: bool) -> tuple[Features, np.ndarray]:
        grey = 1 - upright(side) if inverted else upright(side)
        turned, turn = turned_whole(grey, degrees, mirrored, float(grey.mean()))
        found = detect(turned, min(math.ceil(turned.size / SPACING_PX**2), MOST_KEYPOINTS))
        to_subject = scaling(subject.side / side) @ np.linalg.inv(turn)
        usable = subject.usable(project(to_subject, found.points)) & found.vectors.any(axis=1)
        return Features(found.points[usable], found.vectors[usable]), to_subject

    return view


def _robust_homography(sources: np.ndarray, targets: np.ndarray, cell: float) -> np.ndarray | None:
    """A similarity first, which two right pairs give; then whatever more pairs agree with."""
    if len(sources) < FEWEST_PLACES:
        return None
    rough, _ = cv2.estimateAffinePartial2D(
        sources, targets, ransacReprojThreshold=2 * AGREEMENT_PX, maxIters=3000
    )
    if rough is None:
        return None
    matrix = np.vstack([rough, [0, 0, 1]])
    for slack, model in ((3, Model.AFFINE), (2, Model.AFFINE), (2, Model.HOMOGRAPHY), (1, Model.HOMOGRAPHY)):
        agree = np.linalg.norm(project(matrix, sources) - targets, axis=1) < slack * AGREEMENT_PX
        if (
            min(len(np.unique(points[agree] // cell, axis=0)) for points in (sources, targets))
            < FEWEST_PLACES
        ):
            return None
        matrix = fit_matrix(sources[agree], targets[agree], model)
    return (
        matrix
        if np.linalg.cond(Transform(matrix).jacobian(sources[agree].mean(axis=0))) < MOST_STRETCH
        else None
    )
