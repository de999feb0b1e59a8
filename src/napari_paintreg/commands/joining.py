"""`paintreg mosaic`."""

from argparse import Namespace
from pathlib import Path

from napari_paintreg.casebook.mosaics import load_placements, mosaic_outputs, placed_before, save_mosaic
from napari_paintreg.casebook.outputs import check_outputs
from napari_paintreg.commands import Status, complain, progress_bar, say
from napari_paintreg.errors import FileError
from napari_paintreg.images.image import Image
from napari_paintreg.images.reader import read_image
from napari_paintreg.images.shelf import Shelf
from napari_paintreg.mosaic.assembly import NothingPlaced, join_tiles
from napari_paintreg.progress import in_parallel, part


def mosaic(options: Namespace) -> Status:
    outputs = mosaic_outputs(options.out, options.tiles)
    check_outputs(outputs, [options.reference, *options.tiles])
    reference, shelf = options.reference and read_image(options.reference), Shelf()

    def read(path: Path) -> Image | FileError:
        try:
            return shelf.read(path)
        except FileError as error:
            return error

    with progress_bar("mosaic") as progress:
        opened = list(in_parallel(read, options.tiles, part(progress, 0, 0.05), "Reading"))
        failures = [complain(error) for error in opened if isinstance(error, FileError)]
        if not (tiles := [tile for tile in opened if isinstance(tile, Image)]):
            return Status.FILE
        placements = options.placements and load_placements(options.placements, tiles)
        try:
            joined = join_tiles(
                tiles,
                reference,
                balance=options.balance,
                placements=placements,
                progress=part(progress, 0.05, 0.75),
            )
        except NothingPlaced as refusal:
            say(str(refusal))
            return Status.REFUSED
        if (failures or joined.unplaced) and len(joined.transforms) < placed_before(options.out):
            say(f"{joined.describe()} The earlier mosaic has more tiles, and is kept.")
            return min(failures, default=Status.REFUSED)
        written = save_mosaic(joined, options.out, progress=part(progress, 0.75, 1))
    for tile, result in zip(tiles, joined.alignments, strict=True):
        if result.verdict != "good":
            say(f"{tile.name}: {result.advice}")
    say(f"{joined.describe()} Saved as {written[0]}")
    return min(failures, default=Status.REFUSED if joined.unplaced else Status.DONE)
