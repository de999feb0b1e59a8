"""`paintreg mosaic`."""

from argparse import Namespace
from pathlib import Path

from napari_paintreg.commands import Status, complain, progress_bar, say
from napari_paintreg.errors import FileError, WouldReplace
from napari_paintreg.images.image import Image
from napari_paintreg.images.reader import entries_of, is_image, read_image
from napari_paintreg.images.tile_loader import TileLoader
from napari_paintreg.mosaic.assembly import NothingPlaced, join_tiles
from napari_paintreg.progress import in_parallel, part
from napari_paintreg.records.mosaics import load_areas, load_placements, mosaic_outputs, save_mosaic
from napari_paintreg.records.outputs import check_outputs, is_result


def _tiles_of(source: Path, reference: Path | None, out: Path) -> list[Path]:
    """A file itself; or a folder's images, but for the reference and an earlier mosaic."""
    if not source.is_dir():
        return [source]
    own = {path.resolve() for path in (reference, *mosaic_outputs(out, [])[0][1]) if path}
    *pictures, record = mosaic_outputs(source, [])[0][1]
    if is_result(record):
        own |= {path.resolve() for path in pictures if is_result(path)}
    listed = [path for path in entries_of(source) if path.resolve() not in own]
    tiles = [path for path in listed if path.is_file() and is_image(path)]
    if not tiles:
        raise FileError(source, "it holds no images")
    for path in listed:
        if path not in tiles and not is_result(path):
            say(f"{path}: not used, as it is {'a folder' if path.is_dir() else 'no image that we read'}")
    return tiles


def mosaic(options: Namespace) -> Status:
    paths = [path for source in options.tiles for path in _tiles_of(source, options.reference, options.out)]
    check_outputs(mosaic_outputs(options.out, paths), [options.reference, *paths])
    reference, loader = options.reference and read_image(options.reference), TileLoader()

    def read(path: Path) -> Image | FileError:
        try:
            return loader.read(path)
        except FileError as error:
            return error

    with progress_bar("mosaic") as progress:
        opened = list(in_parallel(read, paths, part(progress, 0, 0.05), "Reading"))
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
                areas=options.placements and load_areas(options.placements, tiles),
                progress=part(progress, 0.05, 0.75),
            )
        except NothingPlaced as refusal:
            say(str(refusal))
            return Status.REFUSED
        try:
            written = save_mosaic(
                joined, options.out, replace=options.replace, progress=part(progress, 0.75, 1)
            )
        except WouldReplace as error:
            say(f"{joined.describe()} The earlier mosaic is kept.")
            status = complain(error)
            return min(failures, default=Status.REFUSED if joined.unplaced else status)
    for tile, result in zip(tiles, joined.alignments, strict=True):
        if result.verdict != "good":
            say(f"{tile.name}: {result.advice}")
    say(f"{joined.describe()} Saved as {written[0]}")
    return min(failures, default=Status.REFUSED if joined.unplaced else Status.DONE)
