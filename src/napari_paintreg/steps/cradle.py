"""The step that removes a cradle from an X-ray."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Self

import cv2
import numpy as np

from napari_paintreg.cradle.detection.search import detect_members
from napari_paintreg.cradle.members import Cradle, Member
from napari_paintreg.cradle.removal import WITHOUT_CRADLE, GrainMethod, Removal, remove_grain, remove_shadow
from napari_paintreg.cradle.review import Finding, Review, doubts_of
from napari_paintreg.geometry.stored import Stored
from napari_paintreg.images.image import Image, Modality
from napari_paintreg.progress import Progress, part
from napari_paintreg.records.cradles import (
    GRAIN_WORDS,
    cradle_content,
    member_entry,
    parse_cradle,
    parse_member,
    removal_files,
    save_removal,
)
from napari_paintreg.steps.section import SIDE, Section, overview, whole
from napari_paintreg.steps.step import Gives, Input, Made, Step, option
from napari_paintreg.verdict import Verdict
from napari_paintreg.viewing.layers import Aligned

_Member = Annotated[Member, Stored(member_entry, lambda entry, shape: parse_member(entry, max(shape)))]
SMALLEST_LEVEL = 256  # px, down to which a lazy result has quick reduced copies


def find_members(
    xray: Input,
    progress: Progress,
    vertical: int | None = None,
    horizontal: int | None = None,
    inverted: bool | None = None,
) -> Cradle:
    """Detect the members, with the help of the reference if that is a photograph to which the X-ray is aligned."""
    photograph = xray.reference.image if xray.placed and xray.reference else None
    if photograph and photograph.modality is Modality.XRAY:
        photograph = None
    return detect_members(
        xray.image,
        vertical=vertical,
        horizontal=horizontal,
        inverted=inverted,
        photograph=photograph,
        alignment=xray.placed if photograph else None,
        progress=progress,
    )


@dataclass(frozen=True)
class CradleStep(Step[Removal | None]):
    """Remove the cradle from an X-ray, to make "<source> without cradle".

    Parameters
    ----------
    source : str
        The name of the X-ray.
    cradle : Cradle, optional
        The members and strokes. By default they are detected when the step runs.
    grain : {"fibre", "bayes", "both", "none"}
        How the wood's grain is removed.
    seed : int
        For the sampler of "bayes" and "both".
    remove : bool
        If false, the members are only kept, and no image is made.
    detected : tuple of Member
        The members as they were found, so that detecting again keeps what was changed by hand.

    Examples
    --------
    >>> project = project.with_step(CradleStep("xray", grain="both"))
    """

    cradle: Annotated[Cradle, Stored(cradle_content, parse_cradle)] | None = None
    grain: GrainMethod = option(
        GrainMethod.FIBRE,
        "Wood grain",
        "Fibre, a filter along the grain, is the fastest and usually the best. Bayes is the published method.",
    )
    seed: int = option(0, "Seed", "For the sampler of the Bayes method", ge=0, le=2**31 - 1)
    remove: bool = True
    detected: tuple[_Member, ...] = field(default=(), compare=False)

    kind, suffix, folder = "cradle", WITHOUT_CRADLE, "decradled"

    @property
    def gives(self) -> Gives:
        return Gives.VERSION if self.remove else Gives.NOTHING

    def rests_on(self, inputs: Sequence[Input]) -> tuple[object, ...]:
        return inputs[0].image, None if self.cradle else inputs[0].placed

    def draft(self, earlier: Made[Removal | None] | None) -> Self | None:
        fitted = earlier and earlier.result and self.cradle and earlier.result.fits(self.cradle)
        return None if fitted or self.grain is GrainMethod.NONE else replace(self, grain=GrainMethod.NONE)

    def run(
        self, inputs: Sequence[Input], earlier: Made[Removal | None] | None, progress: Progress
    ) -> Removal | None:
        if not self.remove:
            return None
        cradle = self.cradle or find_members(inputs[0], part(progress, 0, 0.15))
        if (removal := earlier and earlier.result) and removal.fits(cradle):
            removal = removal.named(self.source)
            removal = replace(removal, shadow=replace(removal.shadow, cradle=cradle))
        else:
            removal = remove_shadow(inputs[0].image, cradle, part(progress, 0.15, 0.4))
        if (removal.method, removal.seed) != (self.grain, self.seed):
            removal = remove_grain(removal, self.grain, seed=self.seed, progress=part(progress, 0.4, 1))
        return removal

    def image(self, result: Removal | None) -> Image:
        assert result is not None
        levels = range(1, result.xray.pyramid.index_within(SMALLEST_LEVEL) + 1)
        plain = result.image.pixels.ndim == 2
        return replace(
            result.image, stored_levels=tuple(result.result(2**index) for index in levels if plain)
        )

    def review(self, result: Removal | None) -> Review:
        """Of the result; or, if nothing was removed, of the members alone."""
        return result.review if result else Review(tuple(doubts_of(self.cradle or Cradle())))

    def verdict(self, result: Removal | None) -> tuple[str, str] | None:
        review = self.review(result)
        if result:
            return review.verdict, review.describe()
        return (review.verdict, f"Nothing was removed. {review.describe()}") if review.findings else None

    def files(self, folder: Path) -> list[Path]:
        return removal_files(folder, self.source) if self.remove else []

    def write(
        self, made: Made[Removal | None], source: Input, folder: Path, progress: Progress
    ) -> list[Path]:
        if made.result is None:
            return []
        return save_removal(made.result, folder, result=made.picture.pixels, replace=True, progress=progress)

    def section(self, made: Made[Removal | None], source: Input) -> Section | None:
        findings, xray = self.review(made.result).findings, source.image
        places = [f"{number}. {one}" for number, one in enumerate(findings, 1)]
        if (removal := made.result) is None:
            if not findings:
                return None
            pictures = {"The places to check": _numbered(overview(xray), findings, xray.shape)}
            method = f"No cradle was removed from “{self.source}”."
            return Section(
                f"Bars in {self.source}", "Nothing was removed.", method, pictures, Verdict.CHECK, places
            )
        bare, index = made.picture, xray.pyramid.index_within(2 * SIDE)
        both = (*Aligned(xray).limits, *Aligned(bare).limits)
        pictures = {
            "Before": overview(xray, (min(both), max(both))),
            "After": overview(bare, (min(both), max(both))),
            "What was removed, with its contrast raised": overview(
                Image(removal.removed(2**index, bare.pyramid.level(index))[:, :])
            ),
        }
        if findings:
            pictures["The places to check"] = _numbered(pictures["After"], findings, xray.shape)
        method = (
            f"In “{self.source}”, the cradle was located{' and corrected by hand' * removal.cradle.by_hand}, "
            f"and its shadow was estimated and subtracted; {GRAIN_WORDS[removal.method]}. "
            "The result is an interpretation, and what was removed is kept with it."
        )
        return Section(self.name, removal.cradle.describe(), method, pictures, removal.verdict, places)


def _numbered(picture: np.ndarray, findings: Sequence[Finding], shape: tuple[int, int]) -> np.ndarray:
    marked, colour = picture.copy(), (255, 79, 216)
    for number, finding in enumerate(findings, 1):
        x, y = np.rint(np.divide(finding.place, whole(shape).pixel)).astype(int).tolist()
        cv2.circle(marked, (x, y), 16, colour, 2, cv2.LINE_AA)
        cv2.putText(marked, str(number), (x - 5 * len(str(number)), y + 5), 0, 0.5, colour, 1, cv2.LINE_AA)
    return marked
