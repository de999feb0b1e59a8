"""Make every output of a project. The Project panel and `paintreg run` both come here."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from os import PathLike
from pathlib import Path

from napari_paintreg.casebook.alignments import alignment_files, replace_record
from napari_paintreg.casebook.cradles import held_result, removal_files, save_removal
from napari_paintreg.casebook.craquelure import crack_files, save_cracks
from napari_paintreg.casebook.layered import layered_suffix, write_layered
from napari_paintreg.casebook.mosaics import mosaic_outputs, save_mosaic
from napari_paintreg.casebook.outputs import check_outputs, output_files
from napari_paintreg.casebook.project import Entry, Form, Project
from napari_paintreg.casebook.records import read_record, write_record
from napari_paintreg.casebook.report import write_report
from napari_paintreg.casebook.stacks import on_grid, save_figure, stack_grid, write_layer, write_pyramid
from napari_paintreg.cradle.removal import Removal, remove_cradle
from napari_paintreg.craquelure.cracks import Cracks
from napari_paintreg.errors import FileError
from napari_paintreg.images.image import Image
from napari_paintreg.progress import Progress, in_steps, part, silent
from napari_paintreg.viewing.plates import Aligned, Plate, false_colours, with_bare

Step = Callable[[Progress], object]


@dataclass
class _Made:
    """What has been computed from the project so far, by the image's name."""

    removals: dict[str, tuple[Removal, Image]] = field(default_factory=dict)
    cracks: dict[str, Cracks] = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)


def removal_of(entry: Entry, progress: Progress) -> Removal | None:
    if not (choices := entry.cradle) or choices.grain is None:
        return None
    return remove_cradle(
        entry.image, choices.cradle, grain=choices.grain, seed=choices.seed, progress=progress
    )


def plates_of(project: Project, bare: dict[str, Image]) -> list[Aligned]:
    """The reference, then the aligned images. `bare` has the X-rays without their cradles."""
    if project.reference is None:
        return []
    plates = []
    for entry, transform in [
        (project[project.reference], None),
        *((one, result.transform) for one, result in project.aligned),
    ]:
        plates += with_bare(Aligned(entry.image, transform, entry.look), bare.get(entry.image.name))
    return plates


def run_project(project: Project, folder: str | PathLike[str], *, progress: Progress = silent) -> list[Path]:
    """Write into `folder` all that the project describes, the same every time, and return the files."""
    folder, made = Path(folder), _Made()
    _claim(project, folder, part(progress, 0, 0.02))
    steps: list[Step] = []
    for entry in project.entries:
        steps += [partial(_mosaic, entry, folder, made)] * bool(entry.mosaic)
        steps += [partial(_cradle, entry, folder, made)] * 2 * bool(entry.cradle and entry.cradle.grain)
        steps += [partial(_cracks, entry, folder, made)] * bool(entry.cracks)
    share = len(steps) / (len(steps) + len(project.hand_off.forms) + 1)
    in_steps(steps, part(progress, 0.02, max(share, 0.02)))
    plates = plates_of(project, {name: image for name, (_, image) in made.removals.items()})
    in_steps(_hand_off(project, plates, folder, made), part(progress, share, 1))
    return made.files


def _claim(project: Project, folder: Path, progress: Progress) -> None:
    """Refuse a folder that holds the outputs of another painting, or in which an input would be replaced."""
    outputs = [("the project", [mark := folder / "painting.json"])]
    for entry in project.entries:
        name = entry.image.name
        outputs += [(name, alignment_files(folder / "records", name)[1:])]
        outputs += [(name, removal_files(folder / "decradled", name))] * bool(
            entry.cradle and entry.cradle.grain
        )
        outputs += [(name, crack_files(folder / "cracks", name))] * bool(entry.cracks)
        outputs += mosaic_outputs(_mosaic_folder(folder, entry), entry.mosaic.tiles) if entry.mosaic else []
    check_outputs(outputs, project.originals)
    # By their looks, since an image may be renamed, or be given a file only later.
    overviews = in_steps([partial(entry.image.pyramid.overview, 256) for entry in project.entries], progress)
    images = sorted(hashlib.sha256(overview.tobytes()).hexdigest() for overview in overviews)
    if mark.exists():
        earlier, shared = read_record(
            mark, "outputs", lambda record: (record["name"], set(record["images"]) & set(images))
        )
        if not shared:
            raise FileError(
                folder, f"it holds the outputs of another painting, {earlier}. Choose another folder."
            )
    write_record(mark, "outputs", {"name": project.name, "images": images})


def _mosaic_folder(folder: Path, entry: Entry) -> Path:
    return output_files(folder / "mosaics", entry.image.name, "")[0]


def _mosaic(entry: Entry, folder: Path, made: _Made, progress: Progress) -> None:
    assert entry.mosaic is not None
    made.files += save_mosaic(entry.mosaic, _mosaic_folder(folder, entry), progress=progress)


def _cradle(entry: Entry, folder: Path, made: _Made, progress: Progress) -> None:
    """Called twice: to remove the cradle, then to save."""
    name = entry.image.name
    if name in made.removals:
        removal, bare = made.removals[name]
        made.files += save_removal(removal, folder / "decradled", result=bare.pixels, progress=progress)
    elif fresh := removal_of(entry, part(progress, 0, 0.7)):
        made.removals[name] = fresh, replace(fresh.image, pixels=held_result(fresh, part(progress, 0.7, 1)))


def _cracks(entry: Entry, folder: Path, made: _Made, progress: Progress) -> None:
    assert entry.cracks is not None
    found = made.cracks[entry.image.name] = entry.cracks.find(entry.image, part(progress, 0, 0.8))
    made.files += save_cracks(found, folder / "cracks", progress=part(progress, 0.8, 1))


def _hand_off(project: Project, aligned: list[Aligned], folder: Path, made: _Made) -> list[Step]:
    choices, mm_per_px = project.hand_off, project[project.reference].mm_per_px if project.reference else None
    every: list[Plate] = [*aligned, *false_colours(aligned)]
    steps: list[Step] = []
    outputs: list[tuple[str, list[Path]]] = []

    def add(place: Path, name: str, ending: str, write: Callable[..., object], *inputs: object) -> None:
        outputs.append((name, paths := output_files(place, name, ending)))
        steps.append(partial(write, paths[0], *inputs))

    if project.aligned:
        plates, grid = every if choices.false_colour else [*aligned], stack_grid(aligned, choices)
        ppi = 25.4 / mm_per_px if mm_per_px else aligned[0].image.ppi
        for form, place, write in ((Form.TIFF, "layers", write_layer), (Form.IIIF, "iiif", write_pyramid)):
            for plate in plates if form in choices.forms else ():
                add(folder / place, plate.name, ".tif", write, plate, grid, ppi)
        if Form.PSD in choices.forms:
            images = [on_grid(plate, grid, ppi) for plate in plates]
            add(folder, project.name, layered_suffix(grid.shape, len(images)), write_layered, images)
    for name, view in project.figures.items():
        if set(view.plates) <= {plate.name for plate in every}:
            add(folder / "figures", name, ".png", save_figure, view, every, mm_per_px)
    if Form.REPORT in choices.forms:
        add(folder, "report", ".html", write_report, project, made.removals, made.cracks)
    check_outputs(outputs, project.originals)
    for entry, result in project.aligned:
        record = alignment_files(folder / "records", entry.image.name)[1]
        made.files.append(replace_record(record, result, aligned[0].image, entry.image, mm_per_px))
    made.files += [path for _, paths in outputs for path in paths]
    return steps
