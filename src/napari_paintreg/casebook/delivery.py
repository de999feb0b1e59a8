"""Make every output of a project. The Project panel and `paintreg run` both come here."""

import dataclasses
import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from pathlib import Path

from napari_paintreg.casebook.alignments import alignment_files, replace_record
from napari_paintreg.casebook.cradles import held_result, load_verdict, removal_files, save_removal
from napari_paintreg.casebook.craquelure import crack_files, write_cracks
from napari_paintreg.casebook.layered import layered_suffix, write_layered
from napari_paintreg.casebook.mosaics import check_earlier_mosaic, mosaic_outputs, save_mosaic
from napari_paintreg.casebook.outputs import check_outputs, output_files, set_aside
from napari_paintreg.casebook.project import Entry, Form, Project
from napari_paintreg.casebook.records import Record, file_hash, read_record, write_record
from napari_paintreg.casebook.report import write_report
from napari_paintreg.casebook.stacks import on_grid, save_figure, stack_grid, write_layer, write_pyramid
from napari_paintreg.cradle.removal import Removal, remove_cradle
from napari_paintreg.cradle.review import Review, doubts_of
from napari_paintreg.craquelure.cracks import Cracks
from napari_paintreg.craquelure.layers import ALL_LAYERS, combine_cracks
from napari_paintreg.craquelure.pattern import Pattern
from napari_paintreg.errors import FileError, WouldReplace
from napari_paintreg.images.atomic import check_closed
from napari_paintreg.images.image import Image
from napari_paintreg.progress import Progress, in_steps, part, silent
from napari_paintreg.registration.result import Alignment
from napari_paintreg.threads import one_blas_thread
from napari_paintreg.viewing.crack_pictures import crack_layer
from napari_paintreg.viewing.plates import Aligned, Grid, Plate, false_colours, with_bare

Step = Callable[[Progress], object]
_FOLDERS = {Form.TIFF: "layers", Form.IIIF: "iiif"}
_PATTERNS = {Form.PSD: "*.ps[db]", Form.REPORT: "report.html"} | {
    form: f"{name}/*.tif" for form, name in _FOLDERS.items()
}


@dataclass
class _Made:
    """What has been computed from the project so far, by the image's name."""

    removals: dict[str, tuple[Removal, Image]] = field(default_factory=dict)
    cracks: dict[str, tuple[Cracks, Pattern]] = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)


def removal_of(entry: Entry, progress: Progress) -> Removal | None:
    if not (choices := entry.cradle) or choices.grain is None:
        return None
    return remove_cradle(
        entry.image, choices.cradle, grain=choices.grain, seed=choices.seed, progress=progress
    )


def cradle_verdict(entry: Entry, folder: Path) -> tuple[str, str] | None:
    """The verdict on an image's cradle and its reasons, once the project has been run into `folder`."""
    if not entry.cradle:
        return None
    if entry.cradle.grain:
        return load_verdict(removal_files(folder / "decradled", entry.image.name)[-1])
    review = Review(tuple(doubts_of(entry.cradle.cradle)))
    return (str(review.verdict), f"Nothing was removed. {review.describe()}") if review.findings else None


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


@one_blas_thread()
def run_project(
    project: Project, folder: str | PathLike[str], *, replace: bool = False, progress: Progress = silent
) -> list[Path]:
    """Write into `folder` all that the project describes, the same every time, and return the files.

    Results that were made from other images stay, unless `replace` is set.
    """
    folder, made = Path(folder), _Made()
    _claim(project, folder, replace, part(progress, 0, 0.02))
    steps: list[Step] = []
    for entry in project.entries:
        if entry.mosaic:
            steps.append(partial(_mosaic, entry, folder, made))
        if entry.cradle and entry.cradle.grain:
            steps += [partial(_remove_cradle, entry, made), partial(_save_removal, entry, folder, made)]
        if entry.cracks:
            steps.append(partial(_cracks, project, entry, folder, made))
    if _cracked_layers(project):
        steps.append(partial(_all_cracks, project, folder, made))
    share = len(steps) / (len(steps) + len(project.hand_off.forms) + 1)
    in_steps(steps, part(progress, 0.02, max(share, 0.02)))
    in_steps(_hand_off(project, folder, made), part(progress, share, 1))
    for place in {path.parent for path in made.files} & {folder / name for name in _FOLDERS.values()}:
        set_aside(folder, set(place.glob("*.tif")) - set(made.files))
    return made.files


def _claim(project: Project, folder: Path, replace: bool, progress: Progress) -> None:
    """Before anything is written, refuse a folder in which an input, or a result that must stay, is in the way."""
    mark, own = (
        folder / "painting.json",
        {entry.image.name: _files_of(entry, folder) for entry in project.entries},
    )
    mosaics = {_mosaic_folder(folder, entry): entry.mosaic for entry in project.entries if entry.mosaic}
    outputs = [("the project", [mark]), *own.items()]
    outputs += [output for place, mosaic in mosaics.items() for output in mosaic_outputs(place, mosaic.tiles)]
    check_outputs(outputs, project.originals)
    for form in project.hand_off.forms:
        for path in folder.glob(_PATTERNS[form]):
            check_closed(path)
    # By their looks, since an image may be renamed, or be given a file only later.
    overviews = in_steps([partial(entry.image.pyramid.overview, 256) for entry in project.entries], progress)
    looks = {
        name: hashlib.sha256(overview.tobytes()).hexdigest()
        for name, overview in zip(own, overviews, strict=True)
    }
    earlier = read_record(mark, "outputs", _parse_mark) if mark.exists() else None
    if earlier and not replace:
        name, images, named = earlier
        if not named:  # release 0.2 decoded some files otherwise, so that their looks have changed
            images |= {looks[image.name] for image in _recorded(project, folder)}
        if not images & set(looks.values()):
            raise WouldReplace(folder, f"the folder of another painting, {name}")
        for entry in project.entries:
            name = entry.image.name
            same = named[name] == looks[name] if name in named else looks[name] in images
            if not (same or entry.mosaic) and (found := [path for path in own[name] if path.exists()]):
                raise WouldReplace(found[0], f"the result for another image called {name}")
    for entry in project.entries if not replace else ():
        if entry.mosaic:
            check_earlier_mosaic(entry.mosaic, _mosaic_folder(folder, entry))
        elif not earlier and (found := [path for path in own[entry.image.name] if path.exists()]):
            raise WouldReplace(found[0], "the result of another job")
    named = (earlier[2] if earlier else {}) | looks
    write_record(mark, "outputs", {"name": project.name, "images": sorted(looks.values()), "named": named})


def _recorded(project: Project, folder: Path) -> list[Image]:
    """The images whose very files the records in `folder` name as inputs."""

    def inputs(record: Record) -> set[str | None]:
        return {value.get("sha256") for value in record.values() if isinstance(value, dict)}

    hashes: set[str | None] = set()
    for path in (
        path for place in ("records", "decradled", "cracks") for path in folder.glob(f"{place}/*.json")
    ):
        with suppress(FileError):
            hashes |= read_record(path, None, inputs)
    images = (entry.image for entry in project.entries)
    return [image for image in images if image.path and file_hash(image.path) in hashes]


def _parse_mark(record: Record) -> tuple[str, set[str], dict[str, str]]:
    """The painting's name, its images' hashes, and those by name, which release 0.2 did not keep."""
    return record["name"], set(record["images"]), dict(record.get("named", {}))


def _files_of(entry: Entry, folder: Path) -> list[Path]:
    """The outputs that are named after an image."""
    name = entry.image.name
    files = [output_files(folder / place, name, ".tif")[0] for place in _FOLDERS.values()]
    files += alignment_files(folder / "records", name)[-1:]
    if entry.cradle and entry.cradle.grain:
        files += removal_files(folder / "decradled", name)
    return files + (crack_files(folder / "cracks", name) if entry.cracks else [])


def _mosaic_folder(folder: Path, entry: Entry) -> Path:
    return output_files(folder / "mosaics", entry.image.name, "")[0]


def _mosaic(entry: Entry, folder: Path, made: _Made, progress: Progress) -> None:
    assert entry.mosaic is not None
    made.files += save_mosaic(entry.mosaic, _mosaic_folder(folder, entry), replace=True, progress=progress)


def _remove_cradle(entry: Entry, made: _Made, progress: Progress) -> None:
    if removal := removal_of(entry, part(progress, 0, 0.7)):
        bare = dataclasses.replace(removal.image, pixels=held_result(removal, part(progress, 0.7, 1)))
        made.removals[entry.image.name] = removal, bare


def _save_removal(entry: Entry, folder: Path, made: _Made, progress: Progress) -> None:
    removal, bare = made.removals[entry.image.name]
    made.files += save_removal(
        removal, folder / "decradled", result=bare.pixels, replace=True, progress=progress
    )


def _cracks(project: Project, entry: Entry, folder: Path, made: _Made, progress: Progress) -> None:
    assert entry.cracks is not None
    found, placed = entry.cracks.find(entry.image, part(progress, 0, 0.7)), dict(project.aligned).get(entry)
    scale = project[project.reference or ""].mm_per_px if placed else entry.mm_per_px
    _save_cracks(found, placed, scale, folder, made, part(progress, 0.7, 1))


def _cracked_layers(project: Project) -> list[tuple[str, Alignment]]:
    """The aligned images whose cracks join the reference's in one craquelure."""
    if project.reference is None or not project[project.reference].cracks:
        return []
    return [(entry.image.name, result) for entry, result in project.aligned if entry.cracks]


def _all_cracks(project: Project, folder: Path, made: _Made, progress: Progress) -> None:
    reference = project[project.reference or ""]
    layers = [(made.cracks[name][0], result) for name, result in _cracked_layers(project)]
    found = combine_cracks(made.cracks[reference.image.name][0], layers, part(progress, 0, 0.5))
    _save_cracks(found, None, reference.mm_per_px, folder, made, part(progress, 0.5, 1))


def _save_cracks(
    cracks: Cracks,
    placed: Alignment | None,
    mm_per_px: float | None,
    folder: Path,
    made: _Made,
    progress: Progress,
) -> None:
    files, pattern = write_cracks(cracks, folder / "cracks", placed, mm_per_px, True, progress)
    made.files += files
    made.cracks[cracks.image.name] = cracks, pattern


def _crack_plates(project: Project, stack: list[Aligned], made: _Made) -> list[Aligned]:
    """The cracks of the pictures in a stack, as transparent layers."""
    places = {plate.name: plate.transform for plate in stack}
    if stack[0].name == project.reference:
        places[stack[0].name + ALL_LAYERS] = None
    return [
        Aligned(crack_layer(made.cracks[name][0]), transform)
        for name, transform in places.items()
        if name in made.cracks
    ]


def _stacks(project: Project, aligned: list[Aligned], bare: dict[str, Image]) -> dict[str, list[Aligned]]:
    """The pictures that share a grid, by the name of their Photoshop file.

    The reference's come first. A mosaic or a de-cradled X-ray that is not aligned has a grid of its own.
    """
    names = {plate.name for plate in aligned} if project.aligned else set()
    apart = [
        entry
        for entry in project.entries
        if entry.image.name not in names and (entry.mosaic or entry.image.name in bare)
    ]
    stacks = [aligned] if project.aligned else []
    stacks += [
        with_bare(Aligned(entry.image, look=entry.look), bare.get(entry.image.name))
        for entry in apart or ([] if stacks else project.entries)
    ]
    return {
        f"{project.name} {stack[0].name}" if number else project.name: stack
        for number, stack in enumerate(stacks)
    }


def _hand_off(project: Project, folder: Path, made: _Made) -> list[Step]:
    choices, mm_per_px = project.hand_off, project[project.reference].mm_per_px if project.reference else None
    bare = {name: image for name, (_, image) in made.removals.items()}
    aligned = plates_of(project, bare)
    steps: list[Step] = []
    outputs: list[tuple[str, list[Path]]] = []

    def add(place: Path, name: str, ending: str, write: Callable[..., object], *inputs: object) -> None:
        outputs.append((name, paths := output_files(place, name, ending)))
        steps.append(partial(write, paths[0], *inputs))

    for title, stack in _stacks(project, aligned, bare).items():
        base, scale = stack[0].image, project[stack[0].name].mm_per_px
        base = dataclasses.replace(base, ppi=25.4 / scale) if scale else base
        grid = stack_grid(stack, choices) if base.name == project.reference else Grid(base.shape)
        plates: list[Plate] = [*stack, *(false_colours(stack) if choices.false_colour else ())]
        for plate in plates:
            # Pictures that are not aligned would not stack, and their TIFFs are among the other outputs.
            if Form.TIFF in choices.forms and stack is aligned:
                add(folder / _FOLDERS[Form.TIFF], plate.name, ".tif", write_layer, plate, grid, base)
            if Form.IIIF in choices.forms:
                add(folder / _FOLDERS[Form.IIIF], plate.name, ".tif", write_pyramid, plate, grid, base)
        if Form.PSD in choices.forms:
            images = [on_grid(plate, grid, base) for plate in (*plates, *_crack_plates(project, stack, made))]
            add(folder, title, layered_suffix(grid.shape, len(images)), write_layered, images)
    every: list[Plate] = [*aligned, *false_colours(aligned)]
    for name, view in project.figures.items():
        if set(view.plates) <= {plate.name for plate in every}:
            add(folder / "figures", name, ".png", save_figure, view, every, mm_per_px)
    if Form.REPORT in choices.forms:
        add(folder, "report", ".html", write_report, project, made.removals, made.cracks)
    check_outputs(outputs, project.originals)
    for entry, result in project.aligned:
        record = alignment_files(folder / "records", entry.image.name)[-1]
        made.files.append(replace_record(record, result, aligned[0].image, entry.image, mm_per_px))
    made.files += [path for _, paths in outputs for path in paths]
    return steps
