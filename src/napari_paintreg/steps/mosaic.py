"""A mosaic, as a project hands it on: its files and its part of the report."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from napari_paintreg.mosaic.result import Mosaic
from napari_paintreg.progress import Progress
from napari_paintreg.records.mosaics import mosaic_outputs, save_mosaic
from napari_paintreg.records.outputs import output_files
from napari_paintreg.steps.section import Section, overview, whole
from napari_paintreg.steps.step import Gives, Input, Made, Step


@dataclass(frozen=True)
class MosaicStep(Step[None]):
    """It has nothing to run: a project keeps each mosaic as it was joined, since other work lies on its grid."""

    mosaic: Mosaic

    kind, suffix, folder = "mosaic", " joined", "mosaics"

    @property
    def gives(self) -> Gives:
        return Gives.NOTHING

    def run(self, inputs: Sequence[Input], earlier: Made[None] | None, progress: Progress) -> None:
        return None

    def own_folder(self, folder: Path) -> Path:
        return output_files(folder, self.source, "")[0]

    def files(self, folder: Path) -> list[Path]:
        return [
            path for _, paths in mosaic_outputs(self.own_folder(folder), self.mosaic.tiles) for path in paths
        ]

    def write(self, made: Made[None], source: Input, folder: Path, progress: Progress) -> list[Path]:
        return save_mosaic(self.mosaic, self.own_folder(folder), replace=True, progress=progress)

    def section(self, made: Made[None], source: Input) -> Section:
        mosaic, picture, pixel = self.mosaic, overview(source.image), whole(source.image.shape).pixel
        outlines = [np.rint(mosaic.outline(tile) / pixel).astype(np.int32) for tile in mosaic.transforms]
        pictures = {
            "The mosaic": picture,
            "Its tiles": cv2.polylines(picture.copy(), outlines, True, (0, 220, 255), 1, cv2.LINE_AA),
        }
        method = f"The image “{self.source}” was joined from {len(mosaic.transforms)} overlapping tiles"
        if mosaic.reference:
            method += f", anchored to “{mosaic.reference.name}”"
        if mosaic.balanced:
            method += ", with their exposure and vignetting balanced"
        if any(not area.is_whole for area in mosaic.areas):
            method += "; rims and labels were used only where no other tile shows the painting"
        return Section(self.source, mosaic.describe(), f"{method}.", pictures)
