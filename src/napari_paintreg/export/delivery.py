"""Make every output of a project. The window, `paintreg run` and `paintreg batch` all come here."""

from collections.abc import Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from napari_paintreg.export.claim import MARK, claim
from napari_paintreg.export.outputs import FOLDERS, planned_outputs
from napari_paintreg.geometry.transform import inside
from napari_paintreg.images.atomic import check_closed
from napari_paintreg.progress import Progress, in_steps, part, silent
from napari_paintreg.project.hand_off import Form
from napari_paintreg.project.marking import survey
from napari_paintreg.project.model import Project
from napari_paintreg.project.results import Results, all_cracks
from napari_paintreg.records.outputs import check_outputs, output_files, set_aside
from napari_paintreg.steps.alignment import AlignmentStep
from napari_paintreg.steps.difference import DifferenceStep
from napari_paintreg.steps.mosaic import MosaicStep
from napari_paintreg.steps.stack import StackStep
from napari_paintreg.steps.step import Gives, Input, Made, Step
from napari_paintreg.threads import one_blas_thread

_PATTERNS = {
    Form.PSD: "*.ps[db]",
    Form.REPORT: "report.html",
    Form.TIFF: "layers/*.tif",
    Form.IIIF: "iiif/*.tif",
}
_REDRAWN = (
    "condition/*",
    "as seen/*",
    "figures/*",
    "report*",
    "viewer/*.html",
)  # an earlier one would look current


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
    outputs = list(planned_outputs(project, results, done, folder))
    check_outputs([(name, [path]) for name, path, _ in outputs], project.originals)
    in_steps([write for _, _, write in outputs], part(progress, split, 1))
    files += [path for _, path, _ in outputs]
    places = [name for form, name in FOLDERS.items() if form in project.hand_off.forms]
    for place in places + [DifferenceStep.folder] * project.hand_off.results:
        set_aside(folder, set(folder.glob(f"{place}/*.tif")) - set(files))
    set_aside(folder, {path for pattern in _REDRAWN for path in folder.glob(pattern)} - set(files))
    return files


def all_steps(project: Project) -> list[Step[Any]]:
    """A project's own steps, and those that its mosaics, alignments and cracks imply, in the order of the report."""
    combined = all_cracks(project)
    return [
        *(MosaicStep(entry.name, entry.mosaic) for entry in project.entries if entry.mosaic),
        *(AlignmentStep(entry.name) for entry in project.entries if project.alignment(entry.name)),
        *(
            StackStep(entry.name, _spots(project, entry.name), project.hand_off.stacks_on_reference)
            for entry in project.entries
            if entry.image.bands
        ),
        *project.steps,
        *([combined] if combined else []),
    ]


def _spots(project: Project, name: str) -> tuple[tuple[str, float, float], ...]:
    """The notes and sample sites that lie on an image."""
    marks = (mark for mark in survey(project, name).marks.values() if len(mark.points) == 1)
    return tuple(
        (mark.label, float(mark.points[0, 0]), float(mark.points[0, 1]))
        for mark in marks
        if inside(mark.points[0], project[name].image.shape, 0.01)
    )


def _make_way(
    project: Project, steps: Sequence[Step[Any]], folder: Path, replace: bool, progress: Progress
) -> None:
    own = {
        entry.name: [
            output_files(folder / place, name, ".tif")[0]
            for place in FOLDERS.values()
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
