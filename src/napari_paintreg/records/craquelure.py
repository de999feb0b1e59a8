"""Save the cracks of an image: mask, probability, centre lines, junctions and a record."""

import dataclasses
from os import PathLike
from pathlib import Path

from napari_paintreg import __version__
from napari_paintreg.craquelure.cracks import Cracks, Lesson, Rule
from napari_paintreg.craquelure.lines import FEATURES
from napari_paintreg.craquelure.pattern import Pattern, measure_cracks
from napari_paintreg.errors import UsageError
from napari_paintreg.geometry.stored import numbers
from napari_paintreg.geometry.warp import Warped
from napari_paintreg.images.atomic import together
from napari_paintreg.images.compressed_array import compressed
from napari_paintreg.images.image import Image
from napari_paintreg.images.pyramid import Pyramid
from napari_paintreg.images.writer import write_image, write_png
from napari_paintreg.progress import Progress, part, silent
from napari_paintreg.records.outputs import (
    check_outputs,
    check_same_inputs,
    keep_hand_work,
    output_files,
    set_aside,
)
from napari_paintreg.records.record import JUDGED, PLAIN, Record, identify, write_record
from napari_paintreg.records.strokes import paint_entries
from napari_paintreg.records.svg import carried, write_lines
from napari_paintreg.records.tables import write_table
from napari_paintreg.registration.result import Alignment
from napari_paintreg.viewing.crack_pictures import CRACK_COLOUR, CRACKS, pattern_picture

KIND = "cracks"


def cracks_format(cracks: Cracks) -> int:
    """Releases that know no later format than 2 would pass over a lesson."""
    return JUDGED if cracks.lesson else PLAIN


def _choices_content(cracks: Cracks) -> Record:
    return {
        "settings": {"threshold": cracks.threshold, "tone": cracks.tone, "widest": cracks.widest},
        "by_hand": bool(cracks.paint.tiles),
        "paint": paint_entries(cracks.paint),
        "lesson": cracks.lesson and dataclasses.asdict(cracks.lesson),
    }


def parse_lesson(entry: Record) -> Lesson:
    return Lesson(*(_rule(entry[kind]) for kind in ("add", "erase")))


def _rule(entry: Record | None) -> Rule | None:
    if entry is None:
        return None
    return Rule(tuple(numbers(entry["weights"], FEATURES).tolist()), float(numbers(entry["bias"])))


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


def save_cracks(
    cracks: Cracks,
    folder: str | PathLike[str],
    *,
    alignment: Alignment | None = None,
    mm_per_px: float | None = None,
    replace: bool = False,
    progress: Progress = silent,
) -> list[Path]:
    """Write `<name>.cracks.tif`, which is 255 on cracks, and the files that go with it.

    Parameters
    ----------
    cracks : Cracks
    folder : path
    alignment : Alignment, optional
        The image's. The cracks are then written on the reference's grid too.
    mm_per_px : float, optional
        The image's scale; with an alignment, the reference's.
    replace : bool
        Whether to replace even a result that was made from other images.

    Returns
    -------
    list of Path
        The mask first, and the record last.

    Examples
    --------
    >>> save_cracks(segment_cracks(infrared), "cracks", alignment=alignment)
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
    image = cracks.image
    if alignment and (alignment.transform is None or alignment.moving_shape != image.shape):
        raise UsageError(f"The alignment that was given does not place {image.name}.")
    scale = alignment.moving_scale(mm_per_px) if alignment and mm_per_px else mm_per_px
    *files, record = crack_files(folder, image.name)
    aligned = aligned_crack_files(folder, image.name)
    files = [*files, *(aligned if alignment else ()), record]
    check_outputs([(image.name, files)], [one.path for one in (image, *cracks.layers)])
    content = {
        "image": identify(image),
        "layers": [identify(one) for one in cracks.layers],
        **_choices_content(cracks),
    }
    if not replace:
        check_same_inputs(files, {"image": image})
    keep_hand_work(record, {"paint": content["paint"]})
    lines = compressed(cracks.centre_lines, part(progress, 0, 0.3), "Thinning")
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
