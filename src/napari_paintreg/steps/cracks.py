"""The steps that find the craquelure of one image, and that make one map of several."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np

from napari_paintreg.craquelure.cracks import THRESHOLD, Cracks, Lesson, Stroke, Tone, check_threshold
from napari_paintreg.craquelure.layers import ALL_LAYERS, combine_cracks
from napari_paintreg.craquelure.lesson import taught
from napari_paintreg.craquelure.pattern import measure_cracks
from napari_paintreg.craquelure.segmentation import segment_cracks
from napari_paintreg.errors import FileError
from napari_paintreg.geometry.stored import Shape, Stored
from napari_paintreg.images.image import Image
from napari_paintreg.images.paint import Paint
from napari_paintreg.images.pixels import Window
from napari_paintreg.progress import Progress, part
from napari_paintreg.records.craquelure import (
    KIND,
    aligned_crack_files,
    crack_files,
    parse_lesson,
    write_cracks,
)
from napari_paintreg.records.record import Record, is_same, positive, read_record, shape_of
from napari_paintreg.records.strokes import paint_entries, read_paint
from napari_paintreg.steps.section import SIDE, Section, middle, whole
from napari_paintreg.steps.step import Gives, Input, Made, Step, option
from napari_paintreg.viewing.crack_pictures import CRACK_COLOUR, CRACKS, crack_layer, pattern_picture
from napari_paintreg.viewing.layers import Aligned, Look


def _strokes(entries: list[Record], shape: Shape) -> Paint:
    return read_paint(entries, shape, max(Stroke))


@dataclass(frozen=True)
class _Craquelure(Step[Cracks]):
    """What follows from cracks, however they were found."""

    folder = "cracks"

    @property
    def gives(self) -> Gives:
        return Gives.OVERLAY

    def image(self, result: Cracks) -> Image:
        return crack_layer(result)

    def files(self, folder: Path) -> list[Path]:
        name = self.name.removesuffix(CRACKS)
        return aligned_crack_files(folder, name) + crack_files(folder, name)

    def write(self, made: Made[Cracks], source: Input, folder: Path, progress: Progress) -> list[Path]:
        placed = source.placed
        scale = source.reference.mm_per_px if placed and source.reference else source.mm_per_px
        files, made.figures = write_cracks(made.result, folder, placed, scale, True, progress)
        return files

    def section(self, made: Made[Cracks], source: Input) -> Section:
        cracks, pattern = made.result, made.figures or measure_cracks(made.result, source.own_scale)
        mask, name, pictures = Image(cracks.mask), cracks.image.name, {}
        for caption, grid in (
            ("The whole", whole(mask.shape)),
            ("The middle, pixel for pixel", middle(mask.shape)),
        ):
            paint = Aligned(cracks.image, look=source.look).seen(grid).astype(np.float32)
            cover = Aligned(mask, look=Look((0, 255))).seen(grid) / 255
            pictures[caption] = (paint + (CRACK_COLOUR - paint) * cover).astype(np.uint8)
        pictures["The directions of the cracks, and their density"] = pattern_picture(pattern, SIDE // 2)
        summary = f"{cracks.share():.1%} of the area is cracked"
        if cracks.layers:
            names = ", ".join(f"“{layer.name}”" for layer in cracks.layers)
            method = f"The cracks of {names} were combined, leaving out lines that only the infrared shows"
        else:
            summary += f", at a threshold of {cracks.threshold:g}"
            method = f"The craquelure of “{name}” was marked by a neural network trained on simulated cracks"
            if cracks.paint.tiles:
                method += ", and corrected by hand"
            if cracks.lesson:
                method += ", with those corrections carried to like lines elsewhere"
        return Section(f"Cracks in {name}", f"{summary}. {pattern.describe()}", f"{method}.", pictures)


@dataclass(frozen=True)
class CracksStep(_Craquelure):
    """Find the craquelure of an image, to make "<source> cracks".

    Parameters
    ----------
    source : str
        The name of the image, or of a step's result.
    threshold : float
        Between 0 and 1. Lower finds fainter cracks.
    tone : {"auto", "both", "dark", "bright"}
        Of the cracks.
    widest : int
        Of the cracks, in px; 0 judges it from the picture.
    paint, lesson
        The brush strokes, and what was learnt from them.

    Examples
    --------
    >>> project = project.with_step(CracksStep("xray without cradle", threshold=0.4))
    """

    threshold: float = THRESHOLD
    tone: Tone = option(Tone.AUTO, "Cracks are", "Darker or brighter than the paint")
    widest: int = option(
        0, "Widest, in px", "0 judges it from the picture. A macro is searched reduced.", ge=0, le=1000
    )
    paint: Annotated[Paint, Stored(paint_entries, _strokes)] = Paint()
    lesson: Annotated[Lesson, Stored(asdict, lambda entry, _: parse_lesson(entry))] | None = None

    kind, suffix = "cracks", CRACKS

    def __post_init__(self) -> None:
        super().__post_init__()
        check_threshold(self.threshold)

    @classmethod
    def recorded(cls, path: Path, image: Image) -> "CracksStep":
        """The settings, strokes and lesson in a saved record, which must be that of this image."""

        def parse(record: Record) -> CracksStep:
            if shape_of(record["image"]) != image.shape or not is_same(record["image"], image):
                raise FileError(path, f"these corrections are for another file, {record['image']['name']}")
            if record.get("layers"):
                raise FileError(path, "it is the record of several layers together. Give that of one image.")
            settings, lesson = record["settings"], record.get("lesson")
            return cls(
                image.name,
                positive(settings["threshold"]),
                settings["tone"],
                int(positive(settings["widest"])),
                _strokes(record["paint"], image.shape),
                parse_lesson(lesson) if lesson else None,
            )

        return read_record(path, KIND, parse)

    def with_stroke(self, window: Window, labels: np.ndarray, changed: np.ndarray) -> "CracksStep":
        """With `labels` in a window of the mask. Erasing takes a rim too, lest a lower threshold show it."""
        erased = cv2.dilate((changed & (labels == 0)).view(np.uint8), np.ones((5, 5))) > 0
        strokes = np.where(labels > 0, Stroke.CRACK, Stroke.SOUND)
        return replace(self, paint=self.paint.painted(window, strokes, changed | (erased & (labels == 0))))

    def searches_like(self, other: object) -> bool:
        """Whether the network's answer for the other step holds for this one."""
        return isinstance(other, CracksStep) and (other.tone, other.widest) == (self.tone, self.widest)

    def run(self, inputs: Sequence[Input], earlier: Made[Cracks] | None, progress: Progress) -> Cracks:
        image = inputs[0].image
        if earlier and self.searches_like(earlier.step):
            found = earlier.result
        else:
            share = part(progress, 0, 0.7 if self.lesson else 1)
            found = segment_cracks(image, tone=self.tone, widest=self.widest or None, progress=share)
        found = replace(found, image=image, threshold=self.threshold, paint=self.paint)
        return found if found.lesson == self.lesson else taught(found, self.lesson, part(progress, 0.7, 1))


@dataclass(frozen=True)
class AllCracksStep(_Craquelure):
    """One map on the reference, its `source`, from its own cracks and those of aligned images: the `maps`."""

    maps: tuple[str, ...]

    kind, suffix = "all cracks", ALL_LAYERS + CRACKS

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.source, *self.maps

    def rests_on(self, inputs: Sequence[Input]) -> tuple[object, ...]:
        return tuple((one.image, one.placed) for one in inputs)

    def run(self, inputs: Sequence[Input], earlier: Made[Cracks] | None, progress: Progress) -> Cracks:
        source, own, *others = inputs
        layers = [(one.result, one.placed) for one in others if one.placed]
        found = combine_cracks(own.result, layers, progress)
        return replace(found, image=replace(source.image, name=self.source + ALL_LAYERS))
