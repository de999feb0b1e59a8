"""Save the cracks of an image: mask, probability, centre lines, junctions and a record."""

import dataclasses
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

from napari_paintreg import __version__
from napari_paintreg.casebook.outputs import check_outputs, check_same_inputs, keep_hand_work, output_files
from napari_paintreg.casebook.records import (
    Record,
    identify,
    is_same,
    positive,
    read_record,
    shape_of,
    write_record,
)
from napari_paintreg.casebook.strokes import paint_entries, read_paint
from napari_paintreg.casebook.tables import write_table
from napari_paintreg.craquelure.cracks import THRESHOLD, WIDEST_PX, Cracks, Stroke, Tone
from napari_paintreg.craquelure.segmentation import segment_cracks
from napari_paintreg.errors import FileError
from napari_paintreg.images.atomic import together
from napari_paintreg.images.image import Image
from napari_paintreg.images.packed import packed
from napari_paintreg.images.paint import Paint
from napari_paintreg.images.writer import write_image
from napari_paintreg.progress import Progress, part, silent

KIND = "cracks"


@dataclass(frozen=True)
class CrackChoices:
    """All that the user decides about an image's cracks, from which they can be found again."""

    threshold: float = THRESHOLD
    tone: Tone = Tone.BOTH
    widest: int = WIDEST_PX
    paint: Paint = field(default_factory=Paint)

    def find(self, image: Image, progress: Progress = silent) -> Cracks:
        found = segment_cracks(
            image, threshold=self.threshold, tone=self.tone, widest=self.widest, progress=progress
        )
        return dataclasses.replace(found, paint=self.paint)


def choices_content(choices: Cracks | CrackChoices) -> Record:
    return {
        "settings": {"threshold": choices.threshold, "tone": choices.tone, "widest": choices.widest},
        "by_hand": bool(choices.paint.tiles),
        "paint": paint_entries(choices.paint),
    }


def parse_choices(record: Record, shape: tuple[int, int]) -> CrackChoices:
    settings = record["settings"]
    if (threshold := positive(settings["threshold"])) >= 1:
        raise ValueError("its threshold is not below 1")
    paint = read_paint(record["paint"], shape, max(Stroke))
    return CrackChoices(threshold, Tone(settings["tone"]), max(1, int(positive(settings["widest"]))), paint)


def load_choices(path: Path, image: Image) -> CrackChoices:
    """The settings and brush strokes in a saved record, which must be that of this image."""

    def parse(record: Record) -> CrackChoices:
        if shape_of(record["image"]) != image.shape or not is_same(record["image"], image):
            raise FileError(path, f"these corrections are for another file, {record['image']['name']}")
        return parse_choices(record, image.shape)

    return read_record(path, KIND, parse)


def crack_files(folder: Path, name: str) -> list[Path]:
    endings = (
        ".cracks.tif",
        ".cracks.probability.tif",
        ".cracks.lines.tif",
        ".cracks.junctions.csv",
        ".cracks.json",
    )
    return output_files(folder, name, *endings)


def save_cracks(
    cracks: Cracks, folder: str | PathLike[str], *, replace: bool = False, progress: Progress = silent
) -> list[Path]:
    """Write `<name>.cracks.tif`, which is 255 on cracks, and the files that go with it, into `folder`.

    The result for another image stays, unless `replace` is set.
    """
    image = cracks.image
    files = crack_files(Path(folder), image.name)
    check_outputs([(image.name, files)], [image.path])
    content = {"image": identify(image), **choices_content(cracks)}
    if not replace:
        check_same_inputs(files, {"image": image})
    keep_hand_work(files[-1], {"paint": content["paint"]})
    lines = packed(cracks.centre_lines, part(progress, 0, 0.4), "Thinning")
    junctions, share = (
        cracks.junctions(part(progress, 0.4, 0.55), lines),
        cracks.share(part(progress, 0.55, 0.6)),
    )
    pictures = (
        (cracks.mask, "Cracks found by a neural network"),
        (cracks.probability.level(0), "The network's probability of a crack, 255 for certain"),
        (lines, "The centre lines of the cracks"),
    )
    with together(files) as (*places, table, record):
        for index, (path, (pixels, text)) in enumerate(zip(places, pictures, strict=True)):
            note = {"processing": f"{text}, in {content['image']['name']}.", "version": __version__}
            writing = part(progress, 0.6 + 0.13 * index, 0.73 + 0.13 * index)
            write_image(path, image.derived(pixels), description=note, progress=writing)
        write_table(
            table,
            ("junction", "x", "y"),
            ((n, *point) for n, point in enumerate(junctions.round(1).tolist(), 1)),
        )
        write_record(record, KIND, {"cracked_share": share, "junctions": len(junctions), **content})
    return files
