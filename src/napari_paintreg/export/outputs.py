"""The files that a project hands on, besides each step's own."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from napari_paintreg.condition.drawing import legend_layer, overlay
from napari_paintreg.condition.survey import Survey
from napari_paintreg.export.document import Part
from napari_paintreg.export.layers import (
    figure_layers,
    on_grid,
    save_figure,
    stack_grid,
    write_layer,
    write_pyramid,
)
from napari_paintreg.export.pages import write_page
from napari_paintreg.export.report import report_parts
from napari_paintreg.export.viewer import Subject, write_viewer
from napari_paintreg.images.colour import SRGB
from napari_paintreg.images.image import Image
from napari_paintreg.progress import Progress
from napari_paintreg.project.hand_off import Form, Resolution
from napari_paintreg.project.marking import survey
from napari_paintreg.project.model import Project
from napari_paintreg.project.results import Results
from napari_paintreg.records.condition import write_annotations, write_marks, write_svg, write_totals
from napari_paintreg.records.outputs import is_result, output_files
from napari_paintreg.steps.step import Gives, Input, Made
from napari_paintreg.steps.tone import ToneStep
from napari_paintreg.viewing.layers import Aligned, Grid, Layer, false_colours

Output = tuple[str, Path, Callable[[Progress], object]]
"""What it is of, its file, and how that is written."""
FOLDERS = {Form.TIFF: "layers", Form.IIIF: "iiif"}
Done = Sequence[tuple[Made[Any], Input]]
"""Each step's result, and its source."""
_CONDITION = {
    "table.csv": write_totals,
    "marks.csv": write_marks,
    "map.svg": write_svg,
    "annotations.jsonld": write_annotations,
}


def planned_outputs(project: Project, results: Results, done: Done, folder: Path) -> Iterator[Output]:
    """Nothing is written until each one's function is called."""
    yield from _layers(project, results, done, folder)
    for step in project.steps:
        if isinstance(step, ToneStep):
            made = results.ready(project, step.name)
            image = _true_to_scale(project, made.image)
            yield _output(folder / step.folder, step.name, ".tif", step.write_as_seen, image, made.look)
    for name, *drawn in figure_layers(project, results):
        yield _output(folder / "figures", name, ".png", save_figure, *drawn)
    if project.condition.marks:
        found = survey(project)
        for name, write in _CONDITION.items():
            yield _output(folder / "condition", name, "", lambda path, write, _: write(path, found), write)
    if Form.VIEWER in project.hand_off.forms and project.reference:
        yield _output(folder / "viewer", project.name, ".html", write_viewer, _subject(project, results))
    yield from _reports(project, results, done, folder)


def _output(place: Path, name: str, ending: str, write: Callable[..., object], *inputs: object) -> Output:
    (path,) = output_files(place, name, ending)
    return name, path, partial(write, path, *inputs)


def _true_to_scale(project: Project, image: Image) -> Image:
    return dataclasses.replace(image, ppi=25.4 / scale) if (scale := project.scale(image.name)) else image


def _stacks(project: Project, results: Results) -> dict[str, list[Aligned]]:
    """The pictures that share a grid, by the name of their Photoshop file.

    The reference's come first. A mosaic, or an image with versions, that is not aligned has a grid of its own.
    """
    marked = project.reference and survey(project).marks
    stacks = [results.layers(project)] if project.aligned or marked else []
    placed = {layer.name for stack in stacks for layer in stack}
    apart = [
        entry
        for entry in project.entries
        if entry.name not in placed and (entry.mosaic or len(project.versions(entry.name)) > 1)
    ]
    others = [entry for entry in project.entries if entry.name not in placed and not project.aligned]
    for entry in apart or others:
        stacks.append([results.ready(project, name).layer for name in project.versions(entry.name)])
    return {
        f"{project.name} {stack[0].name}" if number else project.name: stack
        for number, stack in enumerate(stacks)
    }


def _layers(project: Project, results: Results, done: Done, folder: Path) -> Iterator[Output]:
    choices = project.hand_off
    for title, stack in _stacks(project, results).items():
        base = _true_to_scale(project, stack[0].image)
        on_reference = base.name == project.reference
        grid = stack_grid(stack, choices) if on_reference else Grid(base.shape)
        layers: list[Layer] = [*stack, *(false_colours(stack) if choices.false_colour else ())]
        for layer in layers:
            # Pictures that are not aligned would not stack, and their TIFFs are among the steps' own files.
            if Form.TIFF in choices.forms and (on_reference or not choices.results):
                yield _output(folder / FOLDERS[Form.TIFF], layer.name, ".tif", write_layer, layer, grid, base)
            if Form.IIIF in choices.forms:
                yield _output(
                    folder / FOLDERS[Form.IIIF], layer.name, ".tif", write_pyramid, layer, grid, base
                )
        if Form.PSD in choices.forms:
            places = {layer.name: layer.transform for layer in stack}
            layers += [
                Aligned(made.picture, places[made.step.source])
                for made, _ in done
                if made.step.gives is Gives.OVERLAY and made.step.source in places
            ]
            images = [on_grid(layer, grid, base) for layer in layers]
            images += _condition_layers(survey(project, base.name), grid)
            from napari_paintreg.export.psd import psd_suffix, write_psd  # psd-tools is slow to import

            yield _output(folder, title, psd_suffix(grid.shape, len(images)), write_psd, images)


def _condition_layers(found: Survey, grid: Grid) -> Iterator[Image]:
    """One for each category, one for the other marks, and the legend."""
    ink = max(1, max(grid.shape) / 1200)
    for name in [*(one.category for one in found.totals), None]:
        if marks := found.of_category(name):
            pixels = overlay(found, marks, grid, ink, solid=True)
            yield Image(pixels, f"condition: {name or 'notes and measurements'}", profile=SRGB)
    if found.totals:
        yield Image(legend_layer(found, grid.shape, ink), "condition: legend", profile=SRGB)


def _subject(project: Project, results: Results) -> Subject:
    stack, choices = results.layers(project), project.hand_off
    grid = stack_grid(stack, dataclasses.replace(choices, resolution=Resolution.REFERENCE))
    left, top = map(int, grid.origin)
    mixed = false_colours(stack) if choices.false_colour else []
    made_of = {layer.name: [layer.name] for layer in stack}
    made_of |= {layer.name: [layer.visible.name, layer.other.name] for layer in mixed}
    remarks = {name: _remark(project, names) for name, names in made_of.items()}
    layers = sorted(stack, key=lambda layer: project.step(layer.name) is not None)
    return Subject(
        project.examination.title or project.name,
        project.examination,
        [*layers, *mixed],
        remarks,
        (left, top, left + grid.shape[1], top + grid.shape[0]),
        survey(project),
    )


def _remark(project: Project, names: Sequence[str]) -> str:
    """What a reader should know of a layer that is made of these images."""
    steps = [step for name in names if (step := project.step(name))]
    words = "Processed. " if all(step.faithful for step in steps) else "Processed as an aid to the eye. "
    doubtful = any(_in_doubt(project, name) for name in names)
    return words * bool(steps) + "Its alignment is in doubt." * doubtful


def _in_doubt(project: Project, name: str) -> bool:
    """Whether an image, or any that went into it, is doubtfully aligned to the grid that it was laid on."""
    if project.verdicts.get(project[name].name, "good") != "good":
        return True
    if (step := project.step(name)) is None:
        return False
    then = dataclasses.replace(project, reference=project[step.source].name)
    return any(_in_doubt(then, one) for one in step.inputs)


def _reports(project: Project, results: Results, done: Done, folder: Path) -> Iterator[Output]:
    parts: list[Part] = []

    def write(path: Path, progress: Progress) -> None:
        parts[:] = parts or report_parts(project, results, done, progress)
        if path.suffix == ".html":
            return write_page(path, "report.html", parts=parts)
        from napari_paintreg.export.word import write_word  # python-docx is slow to import

        return write_word(path, parts, project.examination.examiner)

    for form, ending in ((Form.REPORT, ".html"), (Form.WORD, ".docx")):
        if form in project.hand_off.forms:
            names = (f"report ({number})" if number > 1 else "report" for number in count(1))
            free = (
                name for name in names if not (path := folder / (name + ending)).exists() or is_result(path)
            )
            yield _output(
                folder, next(free) if form is Form.WORD else "report", ending, write
            )  # an edited one stays
