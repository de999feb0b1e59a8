"""`paintreg cracks`."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from napari_paintreg.commands import Status, for_each, mm_per_px, progress_bar, say
from napari_paintreg.craquelure.cracks import Cracks
from napari_paintreg.craquelure.layers import combine_cracks
from napari_paintreg.craquelure.lesson import learn_from_brush
from napari_paintreg.errors import FileError, UsageError
from napari_paintreg.images.image import Image
from napari_paintreg.images.reader import name_of, read_image
from napari_paintreg.progress import Progress, part
from napari_paintreg.records.alignments import borrowed_from, load_alignment, load_reference
from napari_paintreg.records.craquelure import crack_files, write_cracks
from napari_paintreg.records.outputs import check_outputs, check_same_inputs
from napari_paintreg.registration.alignment import align
from napari_paintreg.registration.result import Alignment
from napari_paintreg.steps.cracks import CracksStep
from napari_paintreg.steps.step import Input


def cracks(options: Namespace) -> Status:
    check_outputs(
        [(str(path), crack_files(options.out, name_of(path))) for path in options.images], options.images
    )
    if options.learn and not options.corrections:
        raise UsageError("--learn needs brush strokes: name their record with --corrections.")
    if options.together and (len(options.images) < 2 or options.record or options.corrections):
        raise UsageError("--together takes a reference and other images, without --record or --corrections.")
    reference: list[Cracks] = []
    layers: list[tuple[Cracks, Alignment]] = []

    def work(path: Path, progress: Progress) -> tuple[Status, str]:
        image, status, remark = read_image(path), Status.DONE, ""
        if not options.replace:
            check_same_inputs(crack_files(options.out, image.name), {"image": image})
        placed = _recorded(options.record, image) if options.record else None
        if reference:
            placed = align(reference[0].image, image, progress=part(progress, 0, 0.2))
            if placed.verdict != "good":
                remark = f"Its alignment: {placed.describe()} "
            if placed.transform is None:
                placed, status = None, Status.REFUSED
        found = _found(options, image, part(progress, 0.2, 0.75))
        scale = mm_per_px(options, placed.reference_shape[1] if placed else image.shape[1])
        if options.record:
            scale = scale or load_reference(options.record)[1]
        elif options.together and path != options.images[0] and not placed:
            scale = None  # it is the reference's
        report = _save(found, placed, scale, options, part(progress, 0.75, 1))
        if options.together and path == options.images[0]:
            reference.append(found)
        elif placed:
            layers.append((found, placed))
        return status, remark + report

    status = for_each(options.images, work)
    if reference and layers:
        with progress_bar("all layers") as progress:
            found = combine_cracks(reference[0], layers, part(progress, 0, 0.5))
            report = _save(
                found, None, mm_per_px(options, found.image.shape[1]), options, part(progress, 0.5, 1)
            )
        say(f"All layers: {report}")
    return status


def _recorded(record: Path, image: Image) -> Alignment:
    placed = load_alignment(record)
    if placed.transform is None or placed.moving_shape != image.shape or borrowed_from(placed, image):
        raise FileError(record, f"it does not align {image.name}")
    return placed


def _found(options: Namespace, image: Image, progress: Progress) -> Cracks:
    given = {name: value for name in ("threshold", "tone", "widest") if (value := getattr(options, name))}
    step = CracksStep.recorded(options.corrections, image) if options.corrections else CracksStep(image.name)
    step = replace(step, **given)
    if not options.learn:
        return step.run([Input(image)], None, progress)
    found = replace(step, lesson=None).run([Input(image)], None, part(progress, 0, 0.7))
    return learn_from_brush(found, part(progress, 0.7, 1))


def _save(
    found: Cracks, placed: Alignment | None, scale: float | None, options: Namespace, progress: Progress
) -> str:
    written, pattern = write_cracks(found, options.out, placed, scale, options.replace, progress)
    return f"{found.share():.1%} of the area is cracked. {pattern.describe()} Saved as {written[0]}"
