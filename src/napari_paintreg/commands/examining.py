"""`paintreg tone` and `paintreg difference`."""

from argparse import Namespace
from dataclasses import fields
from pathlib import Path

from napari_paintreg.commands import Status, for_each
from napari_paintreg.errors import WouldReplace
from napari_paintreg.images.reader import name_of, read_image
from napari_paintreg.progress import Progress, part
from napari_paintreg.project.model import Project
from napari_paintreg.project.results import Results
from napari_paintreg.records.outputs import check_outputs, output_files
from napari_paintreg.registration.alignment import align
from napari_paintreg.steps.difference import DifferenceStep
from napari_paintreg.steps.tone import ToneStep
from napari_paintreg.viewing.layers import Look


def _make_way(path: Path, inputs: list[Path], options: Namespace) -> None:
    """These pictures have no record to tell whose they are, so none is replaced unasked."""
    check_outputs([("the result", [path])], inputs)
    if path.exists() and not options.replace:
        raise WouldReplace(path, "an earlier result")


def tone(options: Namespace) -> Status:
    given = {
        one.name: value for one in fields(ToneStep) if (value := getattr(options, one.name, None)) is not None
    }
    if options.curve:
        given["curve"] = sorted(({0.0: 0.0, 1.0: 1.0} | dict(options.curve)).items())
    targets = {
        path: output_files(options.out, name_of(path) + ToneStep.suffix, ".tif") for path in options.images
    }
    check_outputs([(str(path), files) for path, files in targets.items()], options.images)

    def work(path: Path, progress: Progress) -> tuple[Status, str]:
        _make_way(target := targets[path][0], options.images, options)
        image = read_image(path)
        step = ToneStep(image.name, **given)
        made = Results().make(Project().with_image(image), step, part(progress, 0, 0.2))
        step.write_as_seen(target, made.picture, Look(), part(progress, 0.2, 1))
        return Status.DONE, f"{step.describe()}. Saved as {target}"

    return for_each(options.images, work)


def difference(options: Namespace) -> Status:
    reference = read_image(options.reference)
    steps = ((path, DifferenceStep(reference.name, name_of(path), reference.name)) for path in options.images)
    check_outputs([(str(path), step.files(options.out)) for path, step in steps], [])

    def work(path: Path, progress: Progress) -> tuple[Status, str]:
        project = Project().with_image(reference).with_image(read_image(path)).with_reference(reference.name)
        other = project.entries[-1].image
        step = DifferenceStep(reference.name, other.name, reference.name)
        _make_way(target := step.files(options.out)[0], [options.reference, *options.images], options)
        placed = align(reference, other, progress=part(progress, 0, 0.4))
        if placed.transform is None:
            return Status.REFUSED, placed.describe()
        project, results = project.with_alignment(other.name, placed), Results()
        made = results.make(project, step, part(progress, 0.4, 0.8))
        step.write(made, results.ready(project, step.source), options.out, part(progress, 0.8, 1))
        return Status.DONE, f"{placed.describe()} {step.describe(made.result)} Saved as {target}"

    return for_each(options.images, work)
