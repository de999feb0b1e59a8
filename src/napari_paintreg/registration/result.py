"""An alignment with its evidence, and the verdict on it in plain words."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property

import cv2
import numpy as np

from napari_paintreg.descriptors.interface import Kind
from napari_paintreg.errors import UsageError
from napari_paintreg.geometry.transform import Model, Transform, inside
from napari_paintreg.geometry.warp import warp_image
from napari_paintreg.images.channels import without_alpha
from napari_paintreg.images.image import Image, as_image, holds_bands
from napari_paintreg.registration.landmarks import Landmarks
from napari_paintreg.registration.subject import Polygons

GOOD_ERROR = 2.0  # px of the coarser image: beyond this, cracks look doubled
GOOD_COVERAGE = 0.5
GOOD_MATCHES = 60  # fewer could all sit on a chart or a frame
MAP_SIDE = 160  # cells of the error map along the overlap: several to each match
ERROR_COLOURS, UNMEASURED_COLOUR = ("#2c7bb6", "#ffffbf", "#d7191c"), "#b040c0"  # safe for colour blindness
VOUCHES = 1.5  # a match speaks for the paint up to this many block spacings away


class Verdict(StrEnum):
    GOOD = "good"
    CHECK = "check"
    REFUSED = "refused"


@dataclass(frozen=True, eq=False)
class Witnesses:
    """The (N, 2) pairs of points behind a fit. `errors` (held out) and `reach` are (N,), in reference px."""

    reference: np.ndarray = field(default_factory=lambda: np.zeros((0, 2)))
    moving: np.ndarray = field(default_factory=lambda: np.zeros((0, 2)))
    errors: np.ndarray = field(default_factory=lambda: np.zeros(0))
    reach: np.ndarray = field(default_factory=lambda: np.zeros(0))
    weights: np.ndarray = field(default_factory=lambda: np.zeros(0))

    def __len__(self) -> int:
        return len(self.errors)


@dataclass(frozen=True, eq=False)
class Candidates:
    """(N, 2) pairs of points that the fit does not rest on, from patches of `size` reference px."""

    reference: np.ndarray = field(default_factory=lambda: np.zeros((0, 2)))
    moving: np.ndarray = field(default_factory=lambda: np.zeros((0, 2)))
    size: float = 0.0

    def __len__(self) -> int:
        return len(self.reference)


@dataclass(frozen=True, eq=False)
class HandWork:
    """What the user placed and drew for an alignment; it is saved with it."""

    landmarks: Landmarks | None = None
    exclude_reference: Polygons = ()
    exclude_moving: Polygons = ()
    rejected: np.ndarray = field(
        default_factory=lambda: np.zeros((0, 2))
    )  # matches, by their place on the reference

    def __bool__(self) -> bool:
        return bool(
            self.landmarks or len(self.exclude_reference) or len(self.exclude_moving) or len(self.rejected)
        )


@dataclass(frozen=True, eq=False)
class ErrorMap:
    """Local held-out error in reference px, NaN where nothing was measured, on square cells of side `cell`."""

    errors: np.ndarray
    centres: np.ndarray  # (rows, columns, 2) on the reference
    cell: float

    @classmethod
    def of(cls, witnesses: Witnesses, box: np.ndarray) -> "ErrorMap":
        cell = max(float(np.ptp(box, axis=0).max()) / MAP_SIDE, 1.0)
        centres = np.dstack(
            np.meshgrid(*(np.arange(low, high + 1, cell) + (cell - 1) / 2 for low, high in box.T))
        )
        total, weight = np.zeros((2, *centres.shape[:2]), np.float32)
        for point, error, reach in zip(witnesses.reference, witnesses.errors, witnesses.reach, strict=True):
            radius = max(1, round(VOUCHES * reach / cell))
            x, y = np.rint((point - centres[0, 0]) / cell).astype(int)
            near = np.s_[
                max(0, y - radius) : max(0, y + radius + 1), max(0, x - radius) : max(0, x + radius + 1)
            ]
            tent = (1 - np.linalg.norm(centres[near] - point, axis=2) / (radius * cell)).clip(0)
            total[near] += tent * error
            weight[near] += tent
        return cls(np.where(weight > 0, cv2.divide(total, weight), np.nan), centres, cell)


@dataclass(frozen=True, eq=False)
class Alignment:
    """Where a moving image lies on a reference, and how well that is known.

    `error_px` is the mean miss, in reference px, of matches held out of the fit; None if none could be.
    `coverage` is the share of the overlap that lies near a match. A refusal has no `transform`.
    """

    verdict: Verdict
    transform: Transform | None
    reference_shape: tuple[int, int]
    moving_shape: tuple[int, int]
    model: Model
    method: str
    advice: str = ""
    coverage: float = 0.0
    witnesses: Witnesses = field(default_factory=Witnesses)
    reference_ppi: float | None = None
    hand: HandWork = field(default_factory=HandWork)
    rejected: Candidates = field(default_factory=Candidates)
    keypoints: Candidates = field(
        default_factory=Candidates
    )  # the descriptor matches, if those gave the pose
    measured_on: Mapping[str, str] | None = None  # the moving image's name, and a hash of it
    reference_aspect: float = 1.0

    @property
    def error_px(self) -> float | None:
        return float(self.witnesses.errors.mean()) if len(self.witnesses) else None

    @property
    def accepted(self) -> Transform:
        """The transform; an error if the alignment was refused."""
        if self.transform is None:
            raise UsageError(f"This alignment was refused, so it has no transform. {self.advice}")
        return self.transform

    @cached_property
    def error_map(self) -> ErrorMap:
        return ErrorMap.of(self.witnesses, self.accepted.overlap(self.reference_shape, self.moving_shape))

    @property
    def error_scale(self) -> float:
        """The error that is drawn red, in reference px: where cracks begin to look doubled."""
        return GOOD_ERROR * max(1, 1 / self.accepted.scale(self.error_map.centres.mean(axis=(0, 1))))

    def overlaps(self, points: np.ndarray) -> np.ndarray:
        """Which of the reference's points, flattened to (N, 2), the moving image shows."""
        return inside(self.accepted.to_moving(points), self.moving_shape)

    def apply(self, image: Image | np.ndarray) -> Image:
        """The moving image, or a sibling on the same grid, on the reference's grid.

        An array of 2 or 4 bands keeps them all, and is zero where there is no data. Anything else is lazy.
        """
        if holds_bands(image):
            bands = (self.apply(np.ascontiguousarray(band)).pixels[:, :] for band in np.moveaxis(image, 2, 0))
            return Image(np.dstack([without_alpha(band) for band in bands]), ppi=self.reference_ppi)
        image = as_image(image)
        if image.shape != self.moving_shape:
            sizes = (f"{shape[1]} x {shape[0]} px" for shape in (image.shape, self.moving_shape))
            raise UsageError(
                "{} is {}, but this alignment is for an image of {}. Align it on its own.".format(
                    image.path or image.name, *sizes
                )
            )
        warped = warp_image(image, self.accepted, self.reference_shape, self.reference_ppi)
        return replace(warped, aspect=self.reference_aspect)

    def borrowed(self) -> "Alignment":
        """The transform alone, for another image of the same capture: the evidence is not that image's."""
        assert self.measured_on is not None
        figure = "" if self.error_px is None else f" (verdict: {self.verdict}, {self.error_px:.2f} px)"
        return replace(
            self,
            verdict=Verdict.CHECK,
            advice=f"The transform is borrowed from {self.measured_on['name']}{figure}. "
            "Nothing was measured on this image.",
            coverage=0.0,
            witnesses=Witnesses(),
            rejected=Candidates(),
            keypoints=Candidates(),
            hand=HandWork(),
        )

    def describe(self, mm_per_px: float | None = None) -> str:
        """The verdict for a conservator. Millimetres appear only with a confirmed scale."""
        opening = {Verdict.GOOD: "Good.", Verdict.CHECK: "Check by eye.", Verdict.REFUSED: "Not aligned."}
        figures = ""
        if self.error_px is not None:
            millimetres = f" ({self.error_px * mm_per_px:.2g} mm)" if mm_per_px else ""
            masked = len(self.hand.exclude_reference) or len(self.hand.exclude_moving)
            area = "unmasked overlap" if masked else "overlap"
            kind = "landmarks" if self.method == "landmarks" else "matches"
            figures = (
                f"Off by {self.error_px:.2f} px{millimetres} on average, at {len(self.witnesses)} {kind} "
                f"each held out of the fit; they cover {self.coverage:.0%} of the {area}."
            )
        kind, *on_cracks = self.method.partition(" on cracks")
        source = (
            f"Found by {Kind(kind).label}{on_cracks[0]}." if self.transform and kind in list(Kind) else ""
        )
        return " ".join(filter(None, [opening[self.verdict], source, figures, self.advice]))


def doubts(alignment: Alignment) -> str:
    """What keeps an alignment that rests on matches from being good, or nothing."""
    found, matches, model = [], alignment.witnesses, alignment.model
    coarser = min(1, alignment.accepted.scale(matches.reference.mean(axis=0)))
    if matches.errors.mean() * coarser > GOOD_ERROR:
        found.append(
            "Fine detail may look doubled."
            if model is Model.FLEXIBLE
            else f"The {model} model does not fit closely: try the flexible one."
        )
    if alignment.coverage < GOOD_COVERAGE or len(matches) < GOOD_MATCHES:
        found.append(
            "The images share little detail. Make sure that the matches lie on the painting, "
            "and not only on a chart, a ruler or the frame."
        )
    return " ".join(found)
