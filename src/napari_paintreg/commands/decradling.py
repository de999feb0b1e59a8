"""`paintreg decradle`."""

from argparse import Namespace
from pathlib import Path

from napari_paintreg.commands import Status, for_each
from napari_paintreg.cradle.members import Direction
from napari_paintreg.cradle.review import MOST_TOLD
from napari_paintreg.errors import UsageError
from napari_paintreg.images.image import Image
from napari_paintreg.images.reader import name_of, read_image
from napari_paintreg.progress import Progress, part
from napari_paintreg.records.cradles import load_masks, removal_files, save_removal
from napari_paintreg.records.outputs import check_outputs, check_same_inputs
from napari_paintreg.registration.alignment import align
from napari_paintreg.steps.cradle import CradleStep, find_members
from napari_paintreg.steps.step import Input


def decradle(options: Namespace) -> Status:
    counts = options.vertical, options.horizontal
    if options.masks and (options.inverted is not None or options.photograph or counts != (None, None)):
        raise UsageError("--masks already says where the members are, and whether they are dark.")
    check_outputs(
        [(str(path), removal_files(options.out, name_of(path))) for path in options.xrays],
        [*options.xrays, options.photograph],
    )

    photograph = options.photograph and read_image(options.photograph)

    def work(path: Path, progress: Progress) -> tuple[Status, str]:
        xray, remarks = read_image(path), []
        if not options.replace:
            check_same_inputs(removal_files(options.out, xray.name), {"xray": xray})
        if options.masks:
            cradle = load_masks(options.masks, xray, borrow=options.borrow_masks)
        else:
            source = _aligned(photograph, xray, part(progress, 0, 0.1)) if photograph else Input(xray)
            if photograph and not source.placed:
                remarks.append(f"It could not be aligned to {photograph.name}, which was not used.")
            cradle = find_members(source, part(progress, 0.1, 0.2), *counts, options.inverted)
        if options.accept is not None:
            cradle = cradle.accepted([number - 1 for number in options.accept] or None)
        step = CradleStep(xray.name, cradle, options.grain, options.seed)
        removal = step.run([Input(xray)], None, part(progress, 0.2, 0.7))
        assert removal is not None
        written = save_removal(removal, options.out, replace=options.replace, progress=part(progress, 0.7, 1))
        if cradle.is_empty:
            remarks.append("The X-ray is unchanged.")
        if any(count not in (None, cradle.count(way)) for count, way in zip(counts, Direction, strict=True)):
            remarks.append("That is fewer than were asked for: draw the others in the Cradle panel.")
        remarks.append(removal.review.describe(max(MOST_TOLD, len(cradle.candidates))))
        if cradle.candidates:
            remarks.append("If candidates are wood, add --accept with their numbers.")
        return Status.DONE, " ".join([cradle.describe(), *remarks, f"Saved as {written[0]}"])

    return for_each(options.xrays, work)


def _aligned(photograph: Image, xray: Image, progress: Progress) -> Input:
    return Input(xray, alignment=align(photograph, xray, progress=progress), reference=Input(photograph))
