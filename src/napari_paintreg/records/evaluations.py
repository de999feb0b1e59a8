"""Save the descriptor experiment as a table, and as the plots of the paper's figures 4, 6 and 7."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, PercentFormatter, StrMethodFormatter

from napari_paintreg.descriptors.interface import Kind
from napari_paintreg.errors import legible
from napari_paintreg.images.atomic import atomic_file, together
from napari_paintreg.images.image import Image
from napari_paintreg.images.writer import SOFTWARE
from napari_paintreg.records.outputs import check_outputs, check_same_inputs, output_files
from napari_paintreg.records.record import identify, write_record
from napari_paintreg.records.tables import write_table
from napari_paintreg.registration.evaluation import Evaluation

COLUMNS = (
    "reference",
    "image",
    "pictures",
    "descriptor",
    "patch",
    "unit",
    "accuracy",
    "deviation",
    "seeds",
    "keypoints",
)
_ASIDES = {Kind.SUPERPOINT: " (sees 8 patches across)"}
_COLOURS = dict(zip(Kind, ("#7b3294", "#2c7bb6", "#e66101", "#1a9641"), strict=True))


def evaluation_files(folder: Path, reference: Image, others: Sequence[Image], replace: bool) -> list[Path]:
    """The table, figures 4, 6 and 7, and the record. Raises if they would replace what they should not."""
    name = "+".join(image.name for image in others)
    endings = ".accuracy.csv", ".accuracy.png", ".accuracy-cracks.png", ".cracked-area.png", ".accuracy.json"
    files = output_files(folder, name, *endings)
    check_outputs([("the experiment", files)], [image.path for image in (reference, *others)])
    if not replace:
        check_same_inputs(files, _inputs(reference, others))
    return files


def _inputs(reference: Image, others: Sequence[Image]) -> dict[str, Image]:
    return {"reference": reference} | {f"moving_{number}": image for number, image in enumerate(others, 1)}


def save_evaluation(
    evaluation: Evaluation, folder: str | PathLike[str], *, replace: bool = False
) -> list[Path]:
    """Write an experiment's table, its plots and a record of the inputs, named after the images.

    Parameters
    ----------
    evaluation : Evaluation
    folder : path
    replace : bool
        Whether to replace even a result that was made from other images.

    Returns
    -------
    list of Path
        All but the record.

    Examples
    --------
    >>> save_evaluation(evaluate(visible, [(infrared, alignment)]), "descriptors")
    """
    *files, record = evaluation_files(Path(folder), evaluation.reference, evaluation.others, replace)
    files = files if evaluation.cracked else files[:2]
    rows = [
        (
            evaluation.reference.name,
            score.image,
            "crack masks" if score.on_cracks else "originals",
            score.kind,
            score.size,
            evaluation.unit,
            round(score.accuracy, 4),
            round(float(np.std(score.accuracies)), 4),
            len(score.accuracies),
            evaluation.keypoints,
        )
        for score in evaluation.scores
    ]
    figures = [_accuracy(evaluation, False)]
    figures += [_accuracy(evaluation, True), _cracked(evaluation)] if evaluation.cracked else []
    with together([*files, record]) as (table, *pictures, last):
        inputs = _inputs(evaluation.reference, evaluation.others)
        write_record(last, "evaluation", {role: identify(image) for role, image in inputs.items()})
        write_table(table, COLUMNS, rows)
        for path, figure in zip(pictures, figures, strict=True):
            with atomic_file(path) as file:
                figure.savefig(file, format="png", dpi=150, metadata={"Software": SOFTWARE})
    return files


def _accuracy(evaluation: Evaluation, on_cracks: bool) -> Figure:
    figure = Figure((1.2 + 4 * len(evaluation.others), 3.8), layout="constrained")
    figure.suptitle(
        f"{'Crack masks' if on_cracks else 'Originals'}, against {legible(evaluation.reference.name)}",
        parse_math=False,
    )
    all_axes = figure.subplots(1, len(evaluation.others), sharey=True, squeeze=False)[0]
    for axes, image in zip(all_axes, evaluation.others, strict=True):
        for kind, colour in _COLOURS.items():
            key = image.name, on_cracks, kind
            if scores := [
                score for score in evaluation.scores if (score.image, score.on_cracks, score.kind) == key
            ]:
                sizes, runs = (
                    [score.size for score in scores],
                    np.array([score.accuracies for score in scores]),
                )
                mean, spread = runs.mean(axis=1), runs.std(axis=1)
                axes.plot(
                    sizes, mean, "o-", color=colour, markersize=3, label=kind.label + _ASIDES.get(kind, "")
                )
                axes.fill_between(sizes, mean - spread, mean + spread, color=colour, alpha=0.2, linewidth=0)
        axes.set(xscale="log", ylim=(0, 1.02), xlabel=f"patch size ({evaluation.unit})")
        axes.set_title(legible(image.name), parse_math=False)
        axes.xaxis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_formatter=NullFormatter())
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(alpha=0.3)
    all_axes[0].set_ylabel(f"matched rightly, of {evaluation.keypoints}")
    figure.legend(
        *all_axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, fontsize="small"
    )
    return figure


def _cracked(evaluation: Evaluation) -> Figure:
    figure = Figure((2 + 1.3 * len(evaluation.cracked), 3.8), layout="constrained")
    axes, places = figure.subplots(), range(len(evaluation.cracked))
    axes.bar_label(axes.bar(places, list(evaluation.cracked.values()), color="#2c7bb6"), fmt="{:.1%}")
    axes.set_xticks(places, list(map(legible, evaluation.cracked)), parse_math=False)
    axes.set_ylabel("cracked area")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return figure
