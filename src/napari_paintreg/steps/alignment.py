"""An image's alignment, as a project hands it on: its record, its error map and its part of the report."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from napari_paintreg.geometry.patches import patch_picture
from napari_paintreg.geometry.transform import Model, Transform, scaling
from napari_paintreg.mosaic import assembly
from napari_paintreg.progress import Progress
from napari_paintreg.records.alignments import alignment_files, replace_record
from napari_paintreg.registration.places import places_of
from napari_paintreg.registration.result import Alignment
from napari_paintreg.steps.section import SIDE, Section, whole
from napari_paintreg.steps.step import Gives, Input, Made, Step
from napari_paintreg.viewing.comparison import Mode, View, figure
from napari_paintreg.viewing.error_picture import error_picture
from napari_paintreg.viewing.layers import Aligned

PATCH, PATCHES = 110, 6  # px, and how many: from the best match to the worst
_AGAIN = "The mosaic was resampled a second time to lie on the reference's grid."


@dataclass(frozen=True)
class AlignmentStep(Step[None]):
    """It has nothing to run: a project keeps each alignment as it was measured, for all versions of the image."""

    kind, suffix, folder = "alignment", " aligned", "records"

    @property
    def gives(self) -> Gives:
        return Gives.NOTHING

    def run(self, inputs: Sequence[Input], earlier: Made[None] | None, progress: Progress) -> None:
        return None

    def files(self, folder: Path) -> list[Path]:
        return alignment_files(folder, self.source)[1:]

    def write(self, made: Made[None], source: Input, folder: Path, progress: Progress) -> list[Path]:
        if not (source.placed and source.reference):
            return []
        reference = source.reference
        return replace_record(folder, source.placed, reference.image, source.image, reference.mm_per_px)

    def section(self, made: Made[None], source: Input) -> Section:
        assert source.alignment and source.reference
        result, base, scale = source.alignment, source.reference.layer, source.reference.mm_per_px
        title, names = f"{self.source} on {base.name}", (base.name, self.source)
        if result.transform is None:
            return Section(
                title, result.describe(), f"“{self.source}” could not be aligned.", {}, result.verdict
            )
        grid = whole(base.image.shape)
        size = grid.shape[1], grid.shape[0]
        centre = size[0] * grid.pixel / 2 - 0.5, size[1] * grid.pixel / 2 - 0.5
        view = View(names, Mode.CHECKERBOARD, centre, grid.pixel, size, (0, 0), SIDE // 8, ink=1.5)
        same_width = Transform(scaling(source.image.shape[1] / base.image.shape[1]))
        pictures = {
            "Before: only scaled to the same width": figure(
                view, [base, Aligned(source.image, same_width, source.look)], scale
            ),
            "After": figure(view, [base, source.layer], scale),
            "Local error": error_picture(base.image, result),
        }
        return Section(
            title,
            result.describe(scale),
            _how_aligned(result, *names, scale, source.result is not None),
            pictures,
            result.verdict,
            [f"{place.title}: {place.figure}" for place in places_of(result, scale)],
            _pairs(result, base, source.layer),
        )


def _pairs(result: Alignment, *layers: Aligned) -> list[tuple[str, list[np.ndarray]]]:
    """Some matches as patches of each layer, with their captions."""
    found, side, pairs = result.witnesses, PATCH * result.error_scale / 2, []
    order = np.argsort(found.errors)
    for index in dict.fromkeys(
        order[np.linspace(0, len(order) - 1, PATCHES).astype(int)] if len(order) else ()
    ):
        x, y = place = found.reference[index]
        patches = [
            patch_picture(one.image, one.transform or Transform(np.eye(3)), place, side, 2 * PATCH)
            for one in layers
        ]
        pairs.append((f"{found.errors[index]:.2f} px at {x:.0f}, {y:.0f}", patches))
    return pairs


def _how_aligned(
    result: Alignment, reference: str, moving: str, mm_per_px: float | None, joined: bool
) -> str:
    if result.method != assembly.METHOD and not (len(result.witnesses) or result.hand.landmarks):
        return f"“{moving}” was given the position of another image of the same capture. {result.advice}"
    model = (
        "a homography with a smooth local correction"
        if result.accepted.field
        else f"a {Model.HOMOGRAPHY if result.model is Model.FLEXIBLE else result.model} transform".replace(
            "a affine", "an affine"
        )
    )
    if result.in_pieces:
        model = (
            f"a homography with a smooth local correction for each of its {len(result.accepted.parts)} pieces"
        )
    if result.method == "landmarks":
        source = f"{len(result.hand.landmarks or ())} landmarks placed by hand"
    else:
        source = f"{len(result.witnesses)} automatic matches" + ", with landmarks placed by hand" * bool(
            result.hand.landmarks
        )
    if result.hand.seams or len(result.hand.joins) or result.hand.corrections:
        source += ", with regions corrected by hand"
    error = "Its error could not be measured."
    if result.error_px is not None:
        millimetres = f" ({result.error_px * mm_per_px:.2g} mm)" if mm_per_px else ""
        error = (
            f"Points held out of the fit were missed by {result.error_px:.2f} px{millimetres} on average, "
        )
        error += f"and 95% of them by under {result.error_95_px:.2f} px."
    if result.method == assembly.METHOD:
        return f"The tiles of “{moving}” were anchored to “{reference}” by {source}. {_AGAIN} {error}"
    resampling = f". {_AGAIN}" if joined else ", and resampled once."
    return f"The image “{moving}” was aligned to “{reference}” by {model}, fitted to {source}{resampling} {error}"
