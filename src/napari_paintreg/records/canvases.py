"""The files of a canvas: the picture without its weave, what was removed, the counts and their maps."""

import csv
import io
from os import PathLike
from pathlib import Path

from napari_paintreg import __version__
from napari_paintreg.canvas.counts import FAMILIES
from napari_paintreg.canvas.weave import Weave
from napari_paintreg.images.atomic import atomic_file, together
from napari_paintreg.images.writer import write_image, write_png
from napari_paintreg.progress import Progress, part, silent
from napari_paintreg.records.outputs import check_outputs, check_same_inputs, output_files
from napari_paintreg.records.record import Record, identify, write_record
from napari_paintreg.viewing.canvas_pictures import MAPS, side_by_side, thread_map

KIND = "canvas"


def weave_files(folder: Path, name: str) -> list[Path]:
    return output_files(folder, name, ".tif", ".removed.tif", ".threads.csv", ".threads.png", ".json")


def save_weave(
    weave: Weave, folder: str | PathLike[str], *, replace: bool = False, progress: Progress = silent
) -> list[Path]:
    """Write a picture without its weave, what was removed, the thread counts and their maps.

    Parameters
    ----------
    weave : Weave
    folder : path
    replace : bool
        Whether to replace even a result that was made from another image.

    Returns
    -------
    list of Path
        The picture first, and the record last.

    Examples
    --------
    >>> save_weave(remove_weave(xray, mm_per_px=25.4 / 600), "canvas")
    """
    source, counts, files = weave.source, weave.counts, weave_files(Path(folder), weave.source.name)
    check_outputs([(source.name, files)], [source.path])
    if not replace:
        check_same_inputs(files, {"image": source})
    stale = [] if counts else [files.pop(3)]
    done = (
        f"The weave was removed from {source.name}, at {weave.strength:.0%}." if counts else weave.describe()
    )
    with together(files) as (bare, removed, table, *maps, record):
        for path, image, note, share in (
            (bare, weave.image, done, part(progress, 0, 0.5)),
            (
                removed,
                weave.removed,
                f"What was removed from {source.name}, around mid-grey.",
                part(progress, 0.5, 1),
            ),
        ):
            write_image(path, image, description={"processing": note, "version": __version__}, progress=share)
        _write_table(table, weave)
        if counts:
            write_png(
                maps[0], side_by_side([thread_map(counts, title, 600) for title in MAPS]), source.credits
            )
        write_record(record, KIND, _content(weave))
    for path in stale:
        path.unlink(missing_ok=True)  # an earlier result's would speak for this one
    return files


def _write_table(path: Path, weave: Weave) -> None:
    """Plain ASCII, which NumPy reads as well as spreadsheets do."""
    unit, text = weave.counts.unit if weave.counts else "cm", io.StringIO()
    writer = csv.writer(text)
    writer.writerow(
        ["x", "y", *(f"{name}_{what}" for what in (f"per_{unit}", "degrees") for name in FAMILIES)]
    )
    writer.writerows(
        [f"{value:.6g}" for value in row] for row in (weave.counts.table() if weave.counts else ())
    )
    with atomic_file(path) as file:
        file.write(text.getvalue().encode())


def _content(weave: Weave) -> Record:
    counts = weave.counts
    content: Record = {"summary": weave.describe(), "vertical_per_cm": None, "horizontal_per_cm": None}
    for family, name in enumerate(FAMILIES):
        if counts and (found := counts.figures(family)):
            content |= dict(
                zip((f"{name}_per_{counts.unit}", f"{name}_spread", f"{name}_counted"), found, strict=True)
            )
    return content | {
        "mm_per_px": counts and counts.mm_per_px,
        "image": identify(weave.source),
        "settings": {"strength": weave.strength, "protected": bool(weave.protected.tiles)},
    }
