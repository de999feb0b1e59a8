"""An alignment with its evidence, and the verdict on it in plain words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from napari_paintreg.descriptors.interface import Kind
from napari_paintreg.errors import UsageError
from napari_paintreg.geometry.transform import Jump, Model, Transform, inside
from napari_paintreg.geometry.warp import Interpolation, warp_array, warp_image
from napari_paintreg.images.channels import without_alpha
from napari_paintreg.images.image import Image, as_image, holds_bands
from napari_paintreg.registration.audit import Audit, Doubt, Finding
from napari_paintreg.registration.error_map import ErrorMap
from napari_paintreg.registration.hand import HandWork
from napari_paintreg.verdict import Verdict

GOOD_ERROR = 2.0  # px of the coarser image: beyond this, cracks look doubled
WORST = 1.6  # times that may 5 in 100 matches be off, their own noise included
GOOD_MATCHES = 20  # fewer could be chance, or all sit on one ornament
GOOD_COVERAGE = 0.5  # of the area in which either image has detail must be confirmed
FULL_COVERAGE, FAR_MATCHES = 0.8, 60  # with less of it confirmed, this many matches are needed
DOUBTFUL = 0.02  # of the area in which both have detail may lie in doubtful regions
UNLIKE = 0.3  # of that area may be one region without a match, between images that are barely alike

SAME_POSITION = "same position"  # in place of a method


@dataclass(frozen=True, eq=False)
class Inliers:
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


def length_in_words(px: float, mm_per_px: float | None) -> str:
    return f"{px * mm_per_px:.{1 if px * mm_per_px >= 1 else 2}f} mm" if mm_per_px else f"{px:.1f} px"


@dataclass(frozen=True, eq=False)
class Alignment:
    """Where a moving image lies on a reference, and how well that is known.

    Attributes
    ----------
    verdict : {"good", "check", "refused"}
    transform : Transform or None
        Its `to_reference` and `to_moving` carry (N, 2) points. A refusal has none.
    error_px : float or None
        The mean miss, in reference px, of matches held out of the fit; None if none could be.
    coverage : float
        The share of the overlap that lies near a match.

    Examples
    --------
    >>> aligned = np.asarray(alignment.apply(infrared))
    >>> losses_on_reference = alignment.warp(losses > 0)
    """

    verdict: Verdict
    transform: Transform | None
    reference_shape: tuple[int, int]
    moving_shape: tuple[int, int]
    model: Model
    method: str
    advice: str = ""
    coverage: float = 0.0
    witnesses: Inliers = field(default_factory=Inliers)
    reference_ppi: float | None = None
    hand: HandWork = field(default_factory=HandWork)
    rejected: Candidates = field(default_factory=Candidates)
    keypoints: Candidates = field(
        default_factory=Candidates
    )  # the descriptor matches, if those gave the pose
    measured_on: Mapping[str, str] | None = None  # the moving image's name, and a hash of it
    reference_aspect: float = 1.0
    audit: Audit | None = None

    @property
    def error_px(self) -> float | None:
        return float(self.witnesses.errors.mean()) if len(self.witnesses) else None

    @property
    def error_95_px(self) -> float | None:
        """The miss that 95 in 100 of the held-out matches stay within."""
        return float(np.percentile(self.witnesses.errors, 95)) if len(self.witnesses) else None

    @property
    def from_landmarks(self) -> bool:
        """Whether landmarks gave the pose. Otherwise any that it has are matches that were kept."""
        return self.method.startswith("landmarks")

    @property
    def in_pieces(self) -> bool:
        return self.transform is not None and self.transform.pieces is not None

    @property
    def doubts(self) -> list[Doubt]:
        """The regions in which both images have detail that does not agree, the largest first."""
        return self.audit.doubts if self.audit else []

    @cached_property
    def seams(self) -> list[Jump]:
        """Where each two pieces meet, the largest jump first."""
        if self.transform is None or (pieces := self.transform.pieces) is None:
            return []
        return pieces.seams(self.transform.overlap(self.reference_shape, self.moving_shape))

    def place(self, point: np.ndarray) -> str:
        """Where a point lies on the reference, in words."""
        column, row = np.clip(3 * point / self.reference_shape[::-1], 0, 2).astype(int)
        words = ("upper", "", "lower")[row], ("left", "", "right")[column]
        return " ".join(words) if all(words) else words[1] or ("top", "middle", "bottom")[row]

    @property
    def accepted(self) -> Transform:
        """The transform; an error if the alignment was refused."""
        if self.transform is None:
            raise UsageError(f"This alignment was refused, so it has no transform. {self.advice}")
        return self.transform

    @cached_property
    def error_map(self) -> ErrorMap:
        matches, box = self.witnesses, self.accepted.overlap(self.reference_shape, self.moving_shape)
        found = ErrorMap.of(matches.reference, matches.errors, matches.reach, self.accepted, box)
        return found.audited(self.audit, self.error_scale) if self.audit else found

    @property
    def error_scale(self) -> float:
        """The error that is drawn red, in reference px: where cracks begin to look doubled."""
        middle = self.accepted.overlap(self.reference_shape, self.moving_shape).mean(axis=0)
        return GOOD_ERROR * max(1, 1 / self.accepted.scale(middle))

    def moving_scale(self, mm_per_px: float) -> float:
        """The size in mm of the moving image's pixels, from that of the reference's."""
        middle = self.accepted.overlap(self.reference_shape, self.moving_shape).mean(axis=0)
        return mm_per_px / self.accepted.scale(middle)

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
        self._check_shape(image.shape, image.path or image.name)
        warped = warp_image(image, self.accepted, self.reference_shape, self.reference_ppi)
        return replace(warped, aspect=self.reference_aspect)

    def warp(
        self, array: ArrayLike, interpolation: Interpolation | str | None = None, *, fill: float = 0
    ) -> np.ndarray:
        """Carry a mask, labels or any number of bands from the moving image's grid to the reference's.

        Parameters
        ----------
        array : (rows, columns, ...) array
            On the grid of the moving image. No band is taken for transparency.
        interpolation : {"nearest", "linear", "cubic"}, optional
            By default floats are cubic and all else is nearest, so that no label is made up.
        fill : scalar
            The value where the moving image has no data.

        Returns
        -------
        array
            Of the same type and bands, with the reference's rows and columns.

        Examples
        --------
        >>> losses_on_reference = alignment.warp(losses > 0)
        """
        array = np.asarray(array)
        self._check_shape(array.shape[:2], "The array")
        return warp_array(array, self.accepted, self.reference_shape, interpolation, fill)

    def _check_shape(self, shape: tuple[int, ...], name: object) -> None:
        if shape != self.moving_shape:
            own, wanted = (" x ".join(map(str, sides[::-1])) for sides in (shape, self.moving_shape))
            raise UsageError(
                f"{name} is {own} px, but this alignment is for an image of {wanted} px. Align it on its own."
            )

    def doubted(self, doubts: Sequence[str], remarks: Sequence[str] = ()) -> "Alignment":
        """With the verdict that follows from the doubts, and with them and any remarks as its advice."""
        return replace(self, verdict=Verdict.given(doubts), advice=" ".join([*doubts, *remarks]))

    @classmethod
    def coinciding(cls, reference: Image, moving: Image) -> "Alignment":
        """Of two images that the user says are of one capture."""
        return cls(
            transform=Transform(np.eye(3)),
            verdict=Verdict.CHECK,
            reference_shape=reference.shape,
            moving_shape=moving.shape,
            model=Model.SIMILARITY,
            method=SAME_POSITION,
            advice=f"It is taken to lie exactly where {reference.name} does. Nothing was measured.",
            reference_ppi=reference.ppi,
            reference_aspect=reference.aspect,
        )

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
            witnesses=Inliers(),
            rejected=Candidates(),
            keypoints=Candidates(),
            hand=HandWork(),
            audit=None,
        )

    def pieces_in_words(self, mm_per_px: float | None = None) -> str:
        """Nothing for an image in one piece."""
        if not self.seams:
            return ""
        jump = length_in_words(self.seams[0].px, mm_per_px)
        return f"It lies in {len(self.accepted.parts)} pieces; the largest jump is {jump}."

    def describe(self, mm_per_px: float | None = None, *, plain: bool = False) -> str:
        """The verdict for a conservator, in millimetres too if the scale is given. `plain` leaves out the method."""
        opening = {Verdict.GOOD: "Good.", Verdict.CHECK: "Check by eye.", Verdict.REFUSED: "Not aligned."}
        figures = ""
        if self.error_px is not None:
            millimetres = f" ({self.error_px * mm_per_px:.2g} mm)" if mm_per_px else ""
            masked = len(self.hand.exclude_reference) or len(self.hand.exclude_moving)
            area = "unmasked overlap" if masked else "overlap"
            kind = "landmarks" if self.method == "landmarks" else "matches"
            figures = (
                f"Off by {self.error_px:.2f} px{millimetres} on average, and by under {self.error_95_px:.2f} px "
                f"at 95% of {len(self.witnesses)} {kind}{'' if plain else ', each held out of the fit'}; "
                f"they cover {self.coverage:.0%} of the {area}."
            )
        kind, *on_cracks = self.method.partition(" on cracks")
        source = (
            f"Found by {Kind(kind).label}{on_cracks[0]}."
            if self.transform and kind in list(Kind) and not plain
            else ""
        )
        return " ".join(
            filter(
                None, [opening[self.verdict], source, figures, self.pieces_in_words(mm_per_px), self.advice]
            )
        )


def judged(alignment: Alignment) -> Alignment:
    """An alignment that rests on matches, with its verdict, and as advice whatever keeps it from being good."""
    found, matches, audit = [], alignment.witnesses, alignment.audit
    if (
        matches.errors.mean() > alignment.error_scale
        or np.percentile(matches.errors, 95) > WORST * alignment.error_scale
    ):
        found.append(
            "Fine detail may look doubled."
            if alignment.model is Model.FLEXIBLE
            else f"The {alignment.model} model does not fit closely: try the flexible one."
        )
    share = sum(doubt.share for doubt in alignment.doubts)
    # Between very different modalities, some regions have no match however well they lie.
    unlike = UNLIKE * (1 - audit.rate) ** 2 if audit else 0
    if (
        sum(doubt.share for doubt in alignment.doubts if doubt.disagrees or doubt.share > unlike) > DOUBTFUL
        or share > DOUBTFUL + 2 * unlike
    ):
        named = [doubt for doubt in alignment.doubts[:3] if doubt.share > share / 10] or alignment.doubts[:1]
        places = " and ".join([*dict.fromkeys(f"the {alignment.place(doubt.middle)}" for doubt in named)][:2])
        what = "disagrees" if named[0].disagrees else "has no match"
        found.append(f"Detail {what} on {share:.0%} of the detailed area: look at {places}.")
    pieces = alignment.accepted.pieces
    if pieces and len(np.unique(pieces.on_moving.at(matches.moving))) < len(pieces.transforms):
        found.append("A piece has no matches: it lies as its neighbour does, or as your landmarks say.")
    coverage = alignment.coverage
    if audit:
        detailed = audit.count(Finding.ONE_SIDED, Finding.CONFIRMED, Finding.UNMATCHED, Finding.DISAGREES)
        coverage = audit.count(Finding.CONFIRMED) / max(detailed, 1)
    # Few matches fix the fit where they lie, but do not carry it far over paint that one image lacks.
    fewest = GOOD_MATCHES if coverage >= FULL_COVERAGE else FAR_MATCHES
    if coverage < GOOD_COVERAGE or len(matches) < fewest:
        found.append(
            "The images share little detail. Make sure that the matches lie on the painting, "
            "and not only on a chart, a ruler or the frame."
        )
    return alignment.doubted(found)
