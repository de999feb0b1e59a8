"""Save the cracks of an image: mask, probability, centre lines, junctions and a record."""

import dataclasses
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

from napari_paintreg import __version__
from napari_paintreg.casebook.outputs import (
    check_outputs,
    check_same_inputs,
    keep_hand_work,
    output_files,
    set_aside,
)
from napari_paintreg.casebook.records import (
    JUDGED,
    PLAIN,
    Record,
    identify,
    is_same,
    numbers,
    positive,
    read_record,
    shape_of,
    write_record,
)
from napari_paintreg.casebook.strokes import paint_entries, read_paint
from napari_paintreg.casebook.svg import carried, write_lines
from napari_paintreg.casebook.tables import write_table
from napari_paintreg.craquelure.cracks import THRESHOLD, Cracks, Lesson, Rule, Stroke, Tone
from napari_paintreg.craquelure.lesson import taught
from napari_paintreg.craquelure.lines import FEATURES
from napari_paintreg.craquelure.pattern import Pattern, measure_cracks
from napari_paintreg.craquelure.segmentation import segment_cracks
from napari_paintreg.errors import FileError, UsageError
from napari_paintreg.geometry.warp import Warped
from napari_paintreg.images.atomic import together
from napari_paintreg.images.image import Image
from napari_paintreg.images.packed import packed
from napari_paintreg.images.paint import Paint
from napari_paintreg.images.pyramid import Pyramid
from napari_paintreg.images.writer import write_image, write_png
from napari_paintreg.progress import Progress, part, silent
from napari_paintreg.registration.result import Alignment
from napari_paintreg.viewing.crack_pictures import CRACK_COLOUR, CRACKS, pattern_picture

KIND = "cracks"


@dataclass(frozen=True)
class CrackChoices:
    """All that the user decides about an image's cracks, from which they can be found again."""

    threshold: float = THRESHOLD
    tone: Tone = Tone.AUTO
    widest: int | None = None
    paint: Paint = field(default_factory=Paint)
    lesson: Lesson | None = None

    def find(self, image: Image, progress: Progress = silent) -> Cracks:
        finding = part(progress, 0, 0.7 if self.lesson else 1)
        found = segment_cracks(
            image, threshold=self.threshold, tone=self.tone, widest=self.widest, progress=finding
        )
        return taught(dataclasses.replace(found, paint=self.paint), self.lesson, part(progress, 0.7, 1))


def cracks_format(choices: Cracks | CrackChoices) -> int:
    """Releases that know no later format than 2 have no automatic settings, and would pass over a lesson."""
    return JUDGED if choices.lesson or choices.tone == Tone.AUTO or choices.widest is None else PLAIN


def choices_content(choices: Cracks | CrackChoices) -> Record:
    return {
        "settings": {"threshold": choices.threshold, "tone": choices.tone, "widest": choices.widest},
        "by_hand": bool(choices.paint.tiles),
        "paint": paint_entries(choices.paint),
        "lesson": choices.lesson and dataclasses.asdict(choices.lesson),
    }


def parse_choices(record: Record, shape: tuple[int, int]) -> CrackChoices:
    settings = record["settings"]
    if (threshold := positive(settings["threshold"])) >= 1:
        raise ValueError("its threshold is not below 1")
    paint = read_paint(record["paint"], shape, max(Stroke))
    widest = None if settings["widest"] is None else max(1, int(positive(settings["widest"])))
    lesson = record.get("lesson") and Lesson(*(_rule(record["lesson"][kind]) for kind in ("add", "erase")))
    return CrackChoices(threshold, Tone(settings["tone"]), widest, paint, lesson)


def _rule(entry: Record | None) -> Rule | None:
    if entry is None:
        return None
    return Rule(tuple(numbers(entry["weights"], FEATURES).tolist()), float(numbers(entry["bias"])))


def load_choices(path: Path, image: Image) -> CrackChoices:
    """The settings and brush strokes in a saved record, which must be that of this image."""

    def parse(record: Record) -> CrackChoices:
        if shape_of(record["image"]) != image.shape or not is_same(record["image"], image):
            raise FileError(path, f"these corrections are for another file, {record['image']['name']}")
        if record.get("layers"):
            raise FileError(path, "it is the record of several layers together. Give that of one image.")
        return parse_choices(record, image.shape)

    return read_record(path, KIND, parse)


def crack_files(folder: Path, name: str) -> list[Path]:
    """Those that are always written; the record is the last."""
    endings = (
        "tif",
        "probability.tif",
        "lines.tif",
        "junctions.csv",
        "svg",
        "density.tif",
        "pattern.png",
        "json",
    )
    return output_files(folder, name, *(f".cracks.{ending}" for ending in endings))


def aligned_crack_files(folder: Path, name: str) -> list[Path]:
    return output_files(folder, name, ".cracks.aligned.tif", ".cracks.aligned.svg")


def own_scale(mm_per_px: float | None, alignment: Alignment | None) -> float | None:
    """The size in mm of an aligned image's pixels, from that of the reference's."""
    if not (mm_per_px and alignment):
        return mm_per_px
    if alignment.transform is None:
        return None
    middle = alignment.transform.overlap(alignment.reference_shape, alignment.moving_shape).mean(axis=0)
    return mm_per_px / alignment.transform.scale(middle)


def save_cracks(
    cracks: Cracks,
    folder: str | PathLike[str],
    *,
    alignment: Alignment | None = None,
    mm_per_px: float | None = None,
    replace: bool = False,
    progress: Progress = silent,
) -> list[Path]:
    """Write `<name>.cracks.tif`, which is 255 on cracks, and the files that go with it, into `folder`.

    With the image's `alignment` the cracks are written on the reference's grid too, and `mm_per_px` is then the
    reference's. The result for another image stays, unless `replace` is set.
    """
    return write_cracks(cracks, Path(folder), alignment, mm_per_px, replace, progress)[0]


def write_cracks(
    cracks: Cracks,
    folder: Path,
    alignment: Alignment | None,
    mm_per_px: float | None,
    replace: bool,
    progress: Progress,
) -> tuple[list[Path], Pattern]:
    """As `save_cracks`; also returns the figures."""
    image, scale = cracks.image, own_scale(mm_per_px, alignment)
    if alignment and (alignment.transform is None or alignment.moving_shape != image.shape):
        raise UsageError(f"The alignment that was given does not place {image.name}.")
    *files, record = crack_files(folder, image.name)
    aligned = aligned_crack_files(folder, image.name)
    files = [*files, *(aligned if alignment else ()), record]
    check_outputs([(image.name, files)], [one.path for one in (image, *cracks.layers)])
    content = {
        "image": identify(image),
        "layers": [identify(one) for one in cracks.layers],
        **choices_content(cracks),
    }
    if not replace:
        check_same_inputs(files, {"image": image})
    keep_hand_work(record, {"paint": content["paint"]})
    lines = packed(cracks.centre_lines, part(progress, 0, 0.3), "Thinning")
    junctions, share = (
        cracks.junctions(part(progress, 0.3, 0.4), lines),
        cracks.share(part(progress, 0.4, 0.45)),
    )
    pattern = measure_cracks(cracks, scale, lines=lines, progress=part(progress, 0.45, 0.6))
    source = ", ".join(layer["name"] for layer in content["layers"] or [content["image"]])

    def write(path: Path, picture: Image, text: str, start: float, end: float) -> None:
        note = {"processing": f"{text}, in {source}.", "version": __version__}
        write_image(path, picture, description=note, progress=part(progress, start, end))

    with together(files) as (mask, probability, thin, table, drawing, density, chart, *on_reference, last):
        write(mask, image.derived(cracks.mask), "Cracks found by a neural network", 0.6, 0.7)
        write(
            probability,
            image.derived(cracks.probability.level(0)),
            "The probability of a crack, 255 for certain",
            0.7,
            0.8,
        )
        write(thin, image.derived(lines), "The centre lines of the cracks", 0.8, 0.9)
        squares = f"{pattern.unit} of crack per square {pattern.unit}, for squares of {pattern.square} px"
        write(density, Image(pattern.density, credits=image.credits), squares, 0.9, 0.9)
        write_png(chart, pattern_picture(pattern, 600), image.credits)
        write_table(
            table,
            ("junction", "x", "y"),
            ((n, *point) for n, point in enumerate(junctions.round(1).tolist(), 1)),
        )
        write_lines(
            drawing, pattern.lines, image.shape, image.name + CRACKS, CRACK_COLOUR, scale, image.aspect
        )
        if alignment:
            shape, transform = alignment.reference_shape, alignment.accepted
            warped = Image(
                Warped(Pyramid(cracks.mask), transform, shape),
                ppi=alignment.reference_ppi,
                credits=image.credits,
            )
            write(on_reference[0], warped, "Cracks on the reference's grid", 0.9, 1)
            moved = carried(pattern.lines, transform.to_reference)
            write_lines(
                on_reference[1],
                moved,
                shape,
                image.name + CRACKS,
                CRACK_COLOUR,
                mm_per_px,
                alignment.reference_aspect,
            )
        figures = {
            "cracked_share": share,
            "junctions": len(junctions),
            "pattern": _pattern_entry(pattern, scale),
        }
        write_record(last, KIND, figures | content, needs=cracks_format(cracks))
    set_aside(folder, [path for path in aligned if path.exists() and not alignment])
    return files, pattern


def _pattern_entry(pattern: Pattern, mm_per_px: float | None) -> Record:
    names = (
        "unit",
        "length",
        "area",
        "length_per_area",
        "cell_size",
        "cells",
        "direction",
        "directedness",
        "square",
    )
    return {name: getattr(pattern, name) for name in names} | {
        "rose": pattern.rose.round(4),
        "mm_per_px": mm_per_px,
    }
