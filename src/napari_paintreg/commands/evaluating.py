"""`paintreg evaluate` and `paintreg weights`."""

from argparse import Namespace

from napari_paintreg.commands import Status, mm_per_px, progress_bar, say
from napari_paintreg.errors import FileError, UsageError
from napari_paintreg.images.reader import read_image
from napari_paintreg.records.alignments import borrowed_from, load_alignment
from napari_paintreg.records.evaluations import evaluation_files, save_evaluation
from napari_paintreg.registration import evaluation
from napari_paintreg.registration.alignment import align


def evaluate(options: Namespace) -> Status:
    if options.record and len(options.record) != len(options.moving):
        raise UsageError("Give one --record for each MOVING image, in the same order.")
    reference, others, aligned = read_image(options.reference), [*map(read_image, options.moving)], []
    evaluation_files(options.out, reference, others, options.replace)  # refused now, and not after minutes
    scale = mm_per_px(options, reference.shape[1])
    for index, moving in enumerate(others):
        with progress_bar(moving.name) as progress:
            result = (
                load_alignment(options.record[index])
                if options.record
                else align(reference, moving, progress=progress)
            )
        if (result.reference_shape, result.moving_shape) != (reference.shape, moving.shape) or borrowed_from(
            result, moving
        ):
            raise FileError(options.record[index], f"it does not align {moving.name} to {reference.name}")
        say(f"{moving.name}: {result.describe(scale)}")
        if result.transform is None:
            return Status.REFUSED
        aligned.append((moving, result))
    with progress_bar(reference.name) as progress:
        found = evaluation.evaluate(
            reference,
            aligned,
            mm_per_px=scale,
            sizes=options.sizes,
            keypoints=options.keypoints,
            seeds=options.seeds,
            on_cracks=options.on_cracks,
            weights=options.weights,
            progress=progress,
        )
    table = save_evaluation(found, options.out, replace=options.replace)[0]
    say(f"{found.describe()}\nSaved as {table}, with its plots.")
    return Status.DONE


def weights(options: Namespace) -> Status:
    from napari_paintreg.networks.published import download

    say(f"Saved as {download(options.out)}. Name it with --weights to use it.")
    return Status.DONE
