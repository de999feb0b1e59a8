"""Make every output of a project. The window, `paintreg run` and `paintreg batch` all come here."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from napari_paintreg.export.claim import MARK, claim
from napari_paintreg.export.layers import on_grid, save_figure, stack_grid, write_layer, write_pyramid
from napari_paintreg.export.psd import psd_suffix, write_psd
from napari_paintreg.export.report import write_report
from napari_paintreg.images.atomic import check_closed
from napari_paintreg.progress import Progress, in_steps, part, silent
from napari_paintreg.project.model import Form, Project
from napari_paintreg.project.results import Results, all_cracks
from napari_paintreg.records.outputs import check_outputs, output_files, set_aside
from napari_paintreg.steps.alignment import AlignmentStep
from napari_paintreg.steps.mosaic import MosaicStep
from napari_paintreg.steps.step import Gives, Input, Made, Step
from napari_paintreg.threads import one_blas_thread
from napari_paintreg.viewing.layers import Aligned, Grid, Layer, false_colours

Output = tuple[str, Path, Callable[[Progress], object]]
"""What it is of, its file, and how that is written."""
_FOLDERS = {Form.TIFF: "layers", Form.IIIF: "iiif"}
_PATTERNS = {
    Form.PSD: "*.ps[db]",
    Form.REPORT: "report.html",
    Form.TIFF: "layers/*.tif",
    Form.IIIF: "iiif/*.tif",
}


@one_blas_thread()
def run_project(
    project: Project,
    folder: str | PathLike[str],
    *,
    replace: bool = False,
    results: Results | None = None,
    progress: Progress = silent,
) -> list[Path]:
    """Write all that a project describes, the same every time.

    Parameters
    ----------
    project : Project
        Its `hand_off` says in which forms.
    folder : path
    replace : bool
        Whether to replace even results that were made from other images.
    results : Results, optional
        What has been computed of it already.

    Returns
    -------
    list of Path
        The files.

    Examples
    --------
    >>> run_project(load_project("portrait.paintreg"), "outputs")
    """
    project.check()
    folder, results, steps, files = Path(folder), results or Results(), all_steps(project), []
    written = steps if project.hand_off.results else []
    _make_way(project, written, folder, replace, part(progress, 0, 0.02))
    done: list[tuple[Made[Any], Input]] = []

    def make(step: Step[Any], share: Progress) -> None:
        made = results.make(project, step, part(share, 0, 0.5))
        if step.gives is Gives.VERSION:
            results.image(project, step.name, part(share, 0.5, 0.7))
        done.append((made, source := results.ready(project, step.source)))
        if written:
            files.extend(step.write(made, source, folder / step.folder, part(share, 0.7, 1)))

    long = [step for step in steps if not isinstance(step, AlignmentStep)]
    split = max(0.03, len(long) / (len(long) + len(project.hand_off.forms) + 1))
    in_steps([partial(make, step) for step in steps], part(progress, 0.02, split))
    outputs = list(_outputs(project, results, done, folder))
    check_outputs([(name, [path]) for name, path, _ in outputs], project.originals)
    in_steps([write for _, _, write in outputs], part(progress, split, 1))
    files += [path for _, path, _ in outputs]
    for place in {path.parent for path in files} & {folder / name for name in _FOLDERS.values()}:
        set_aside(folder, set(place.glob("*.tif")) - set(files))
    return files


def all_steps(project: Project) -> list[Step[Any]]:
    """A project's own steps, and those that its mosaics, alignments and cracks imply, in the order of the report."""
    combined = all_cracks(project)
    return [
        *(MosaicStep(entry.name, entry.mosaic) for entry in project.entries if entry.mosaic),
        *(AlignmentStep(entry.name) for entry in project.entries if project.alignment(entry.name)),
        *project.steps,
        *([combined] if combined else []),
    ]


def _make_way(
    project: Project, steps: Sequence[Step[Any]], folder: Path, replace: bool, progress: Progress
) -> None:
    own = {
        entry.name: [
            output_files(folder / place, name, ".tif")[0]
            for place in _FOLDERS.values()
            for name in project.versions(entry.name)
        ]
        for entry in project.entries
    }
    for step in steps:
        own[project[step.source].name] += step.files(folder / step.folder)
    check_outputs([("the project", [folder / MARK]), *own.items()], project.originals)
    for form in project.hand_off.forms & set(_PATTERNS):
        for path in folder.glob(_PATTERNS[form]):
            check_closed(path)
    claim(project, steps, own, folder, replace, progress)


def _stacks(project: Project, results: Results) -> dict[str, list[Aligned]]:
    """The pictures that share a grid, by the name of their Photoshop file.

    The reference's come first. A mosaic, or an image with versions, that is not aligned has a grid of its own.
    """
    stacks = [results.layers(project)] if project.aligned else []
    placed = {layer.name for stack in stacks for layer in stack}
    apart = [
        entry
        for entry in project.entries
        if entry.name not in placed and (entry.mosaic or len(project.versions(entry.name)) > 1)
    ]
    for entry in apart or ([] if stacks else project.entries):
        stacks.append([results.ready(project, name).layer for name in project.versions(entry.name)])
    return {
        f"{project.name} {stack[0].name}" if number else project.name: stack
        for number, stack in enumerate(stacks)
    }


def _outputs(
    project: Project, results: Results, done: Sequence[tuple[Made[Any], Input]], folder: Path
) -> Iterator[Output]:
    """The forms in which the layers are handed on, the figures and the report."""
    choices = project.hand_off

    def output(place: Path, name: str, ending: str, write: Callable[..., object], *inputs: object) -> Output:
        (path,) = output_files(place, name, ending)
        return name, path, partial(write, path, *inputs)

    for title, stack in _stacks(project, results).items():
        base, scale = stack[0].image, project[stack[0].name].mm_per_px
        base = dataclasses.replace(base, ppi=25.4 / scale) if scale else base
        on_reference = base.name == project.reference
        grid = stack_grid(stack, choices) if on_reference else Grid(base.shape)
        layers: list[Layer] = [*stack, *(false_colours(stack) if choices.false_colour else ())]
        for layer in layers:
            # Pictures that are not aligned would not stack, and their TIFFs are among the steps' own files.
            if Form.TIFF in choices.forms and (on_reference or not choices.results):
                yield output(folder / _FOLDERS[Form.TIFF], layer.name, ".tif", write_layer, layer, grid, base)
            if Form.IIIF in choices.forms:
                yield output(
                    folder / _FOLDERS[Form.IIIF], layer.name, ".tif", write_pyramid, layer, grid, base
                )
        if Form.PSD in choices.forms:
            places = {layer.name: layer.transform for layer in stack}
            layers += [
                Aligned(made.picture, places[made.step.source])
                for made, _ in done
                if made.step.gives is Gives.OVERLAY and made.step.source in places
            ]
            images = [on_grid(layer, grid, base) for layer in layers]
            yield output(folder, title, psd_suffix(grid.shape, len(images)), write_psd, images)
    for name, view in project.figures.items():
        then = dataclasses.replace(project, reference=view.on or project.reference)
        every: list[Layer] = [*(aligned := results.layers(then)), *false_colours(aligned)]
        if set(view.layers) <= {layer.name for layer in every}:
            yield output(folder / "figures", name, ".png", save_figure, view, every, then.mm_per_px)
    if Form.REPORT in choices.forms:
        yield output(folder, "report", ".html", write_report, project, done)
