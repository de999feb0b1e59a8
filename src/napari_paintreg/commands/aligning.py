"""`paintreg align`, `apply` and `points`."""

from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from napari_paintreg.commands import Status, for_each, mm_per_px, say
from napari_paintreg.descriptors.interface import Kind
from napari_paintreg.errors import FileError, LandmarkError, UsageError
from napari_paintreg.images.image import Image
from napari_paintreg.images.reader import entries_of, is_image, name_of
from napari_paintreg.images.stack_reader import in_natural_order, read_any, read_stack
from napari_paintreg.progress import Progress, part
from napari_paintreg.records.alignments import (
    alignment_files,
    borrowed_from,
    load_alignment,
    load_reference,
    save_alignment,
)
from napari_paintreg.records.outputs import check_outputs, is_result
from napari_paintreg.records.record import is_same
from napari_paintreg.records.tables import read_landmarks, read_points
from napari_paintreg.registration import alignment
from napari_paintreg.registration.hand import HandWork
from napari_paintreg.registration.keypoints import Matcher
from napari_paintreg.registration.result import Alignment
from napari_paintreg.verdict import Verdict


def align(options: Namespace) -> Status:
    if options.landmarks and len(options.moving) > 1:
        raise UsageError(
            "Landmarks belong to one image: give one MOVING, then use `paintreg apply` for its siblings."
        )
    if (options.on_cracks or options.patch) and options.method in ("auto", "structure"):
        raise UsageError("--on-cracks and --patch need --method sift, sift-upright, mfd or superpoint.")
    if options.weights and options.method != "superpoint":
        raise UsageError("--weights needs --method superpoint.")
    if options.corrections and (options.landmarks or not options.refine or not options.pieces):
        raise UsageError(
            "--corrections holds all the hand work: it takes no --landmarks, --no-refine or --one-piece."
        )
    _check(options.moving, options.out, options.reference)
    with ThreadPoolExecutor(1) as pool:  # decode the first two files side by side
        ahead = {options.moving[0]: pool.submit(_read, options.moving[0])}
        reference = _read(options.reference)
    scale = mm_per_px(options, reference.shape[1])
    method = options.method
    if method in Kind.__members__.values():
        patch_px = options.patch and options.patch / (scale or 1)
        method = Matcher(Kind(method), options.on_cracks, patch_px, options.weights)

    def work(path: Path, progress: Progress) -> tuple[Status, str]:
        moving = ahead.pop(path).result() if path in ahead else _read(path)
        landmarks = read_landmarks(options.landmarks, reference, moving) if options.landmarks else None
        share = part(progress, 0, 0.6)
        try:
            if options.corrections:
                hand = _hand_work(options.corrections, reference, moving)
                result = alignment.align_with(
                    hand, reference, moving, model=options.model, method=method, progress=share
                )
            else:
                result = alignment.align(
                    reference,
                    moving,
                    model=options.model,
                    method=method,
                    landmarks=landmarks,
                    refine=options.refine,
                    pieces=options.pieces,
                    progress=share,
                )
        except LandmarkError as error:
            raise UsageError(f"{options.landmarks or options.corrections}: {error}") from error
        written = save_alignment(
            result,
            reference,
            moving,
            options.out,
            mm_per_px=scale,
            replace=options.replace,
            onto_moving=options.onto_moving,
            progress=part(progress, 0.6, 1),
        )
        if result.verdict is Verdict.REFUSED:
            return Status.REFUSED, result.describe() + ("" if written else " The earlier result is kept.")
        return Status.DONE, f"{result.describe(scale)} Saved as {written[0]}"

    return for_each(options.moving, work)


def _read(path: Path) -> Image:
    """A picture or a stack; or the files in a folder, as the bands of one, less its own earlier result."""
    if not path.is_dir():
        return read_any(path)
    name = name_of(path.resolve())
    own = {one for way in (False, True) for one in alignment_files(path, name, way) if is_result(one)}
    if not (files := in_natural_order([one for one in entries_of(path) if is_image(one) and one not in own])):
        raise FileError(path, "it is a folder, and holds no images")
    return replace(read_stack(files) if len(files) > 1 else read_any(files[0]), name=name)


def _hand_work(record: Path, reference: Image, moving: Image) -> HandWork:
    earlier = load_alignment(record)
    if borrowed_from(earlier, moving) or not is_same(load_reference(record)[0], reference):
        raise FileError(record, f"its hand work was not done on {moving.name} and {reference.name}")
    return earlier.hand if earlier.from_landmarks else replace(earlier.hand, landmarks=None)


def apply(options: Namespace) -> Status:
    result = _accepted(options.record)
    reference, scale = load_reference(options.record)
    _check(options.images, options.out, options.record)

    def work(path: Path, progress: Progress) -> tuple[Status, str]:
        image = _read(path)
        written = save_alignment(
            result, reference, image, options.out, mm_per_px=scale, replace=options.replace, progress=progress
        )
        report = result.borrowed().advice if borrowed_from(result, image) else result.describe(scale)
        return Status.DONE, f"{report} Saved as {written[0]}"

    return for_each(options.images, work)


def points(options: Namespace) -> Status:
    transform = _accepted(options.record).accepted
    carry = transform.to_moving if options.inverse else transform.to_reference
    say("\n".join(["x,y", *(f"{x:.4f},{y:.4f}" for x, y in carry(read_points(options.points)).tolist())]))
    return Status.DONE


def _check(images: list[Path], folder: Path, other_input: Path) -> None:
    check_outputs(
        [(str(path), alignment_files(folder, name_of(path))) for path in images], [other_input, *images]
    )


def _accepted(record: Path) -> Alignment:
    if (result := load_alignment(record)).verdict is Verdict.REFUSED:
        raise FileError(record, "this alignment was refused, so it holds no transform")
    load_reference(record)
    return result
