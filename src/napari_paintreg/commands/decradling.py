"""`paintreg decradle`."""

from argparse import Namespace
from pathlib import Path

from napari_paintreg.casebook.cradles import load_masks, removal_files, save_removal
from napari_paintreg.casebook.outputs import check_outputs, check_same_inputs
from napari_paintreg.commands import Status, for_each
from napari_paintreg.cradle.detection.search import detect_members
from napari_paintreg.cradle.members import Direction
from napari_paintreg.cradle.removal import remove_cradle
from napari_paintreg.errors import UsageError
from napari_paintreg.images.reader import name_of, read_image
from napari_paintreg.progress import Progress, part


def decradle(options: Namespace) -> Status:
    counts = options.vertical, options.horizontal
    if options.masks and (options.inverted is not None or counts != (None, None)):
        raise UsageError("--masks already says where the members are, and whether they are dark.")
    check_outputs(
        [(str(path), removal_files(options.out, name_of(path))) for path in options.xrays], options.xrays
    )

    def work(path: Path, progress: Progress) -> tuple[Status, str]:
        xray = read_image(path)
        if not options.replace:
            check_same_inputs(removal_files(options.out, xray.name), {"xray": xray})
        if options.masks:
            cradle = load_masks(options.masks, xray, borrow=options.borrow_masks)
        else:
            cradle = detect_members(
                xray,
                vertical=counts[0],
                horizontal=counts[1],
                inverted=options.inverted,
                progress=part(progress, 0, 0.1),
            )
        removal = remove_cradle(
            xray, cradle, grain=options.grain, seed=options.seed, progress=part(progress, 0.1, 0.7)
        )
        written = save_removal(removal, options.out, replace=options.replace, progress=part(progress, 0.7, 1))
        report = (
            cradle.describe()
            + " The X-ray is unchanged. If its members are dark, add --inverted." * cradle.is_empty
        )
        if any(count not in (None, cradle.count(way)) for count, way in zip(counts, Direction, strict=True)):
            report += " That is fewer than were asked for: draw the others in the Cradle panel."
        return Status.DONE, f"{report} Saved as {written[0]}"

    return for_each(options.xrays, work)
