"""Save an alignment with its image, and read it back."""

import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict
from os import PathLike
from pathlib import Path

import numpy as np

from napari_paintreg import __version__
from napari_paintreg.errors import FileError, UsageError
from napari_paintreg.geometry.field import Field
from napari_paintreg.geometry.partition import Partition
from napari_paintreg.geometry.stored import numbers
from napari_paintreg.geometry.transform import Model, Pieces, Transform
from napari_paintreg.images.atomic import together
from napari_paintreg.images.image import Image, as_image
from napari_paintreg.images.writer import write_image, write_png
from napari_paintreg.progress import Progress, in_parallel, silent
from napari_paintreg.records.outputs import (
    check_outputs,
    check_same_inputs,
    keep_hand_work,
    output_files,
    set_aside,
)
from napari_paintreg.records.record import (
    IN_PIECES,
    PLAIN,
    Record,
    identify,
    is_same,
    positive,
    read_record,
    shape_of,
    write_record,
)
from napari_paintreg.records.stacks import write_aligned_stack, write_reference_on
from napari_paintreg.registration.audit import Audit, Finding
from napari_paintreg.registration.hand import HandWork
from napari_paintreg.registration.landmarks import Landmarks
from napari_paintreg.registration.result import Alignment, Candidates, Inliers
from napari_paintreg.verdict import Verdict
from napari_paintreg.viewing.error_picture import error_picture

KIND = "alignment"
MOST_CELLS = 5000  # of a partition; a hundred plates make about 500


def alignment_files(folder: Path, name: str, onto_moving: bool = False) -> list[Path]:
    """The image, the error map and the record."""
    return output_files(folder, name, ".reference.tif" if onto_moving else ".tif", ".errors.png", ".json")


def save_alignment(
    alignment: Alignment,
    reference: Image | np.ndarray | Record,
    moving: Image | np.ndarray,
    folder: str | PathLike[str],
    *,
    mm_per_px: float | None = None,
    replace: bool = False,
    onto_moving: bool = False,
    progress: Progress = silent,
) -> list[Path]:
    """Write an aligned image on the reference's grid, with its record and its error map.

    A refusal has only a record, and that never takes the place of an earlier result.

    Parameters
    ----------
    alignment : Alignment
    reference : Image, array or dict
        The image, or its entry in an earlier record. Only an image gives the error map, `<name>.errors.png`.
    moving : Image or array
        If it is not the image that was measured, the files say that the transform is borrowed.
    folder : path
    mm_per_px : float, optional
        The reference's scale.
    replace : bool
        Whether to replace even a result that was made from other images.
    onto_moving : bool
        Whether to write the reference on the moving image's grid instead, as `<name>.reference.tif`.

    Returns
    -------
    list of Path
        `<name>.tif` and `<name>.json`.

    Examples
    --------
    >>> save_alignment(alignment, visible, infrared, "aligned")
    """
    moving = as_image(moving, "moving")
    reference = reference if isinstance(reference, dict) else as_image(reference, "reference")
    image_path, map_path, record_path = files = alignment_files(Path(folder), moving.name, onto_moving)
    check_outputs(
        [(moving.name, files)], [*moving.files, *(() if isinstance(reference, dict) else reference.files)]
    )
    if onto_moving and isinstance(reference, dict):
        raise UsageError("To lay the reference on another grid, give its image and not its record.")
    if mm_per_px is not None and not 0 < mm_per_px < math.inf:
        raise UsageError(f"The scale must be above zero, not {mm_per_px}.")
    if alignment.transform is None and any(
        alignment_files(Path(folder), moving.name, way)[0].exists() for way in (False, True)
    ):
        return []
    base, entry = in_parallel(
        lambda one: one if isinstance(one, dict) else identify(one), (reference, moving)
    )
    if shape_of(base) != alignment.reference_shape:
        raise UsageError(f"This alignment leads to another reference than {base['name']}.")
    if not replace:
        check_same_inputs(files, {"moving": moving, "reference": reference})
    lender = borrowed_from(alignment, moving)
    alignment = alignment.borrowed() if lender else alignment
    content = alignment_content(alignment, mm_per_px, base, entry) | (
        {"borrowed_from": lender} if lender else {}
    )
    keep_hand_work(record_path, {"hand": content["hand"]})
    files = [image_path, record_path] if alignment.transform else [record_path]
    base_image = reference if isinstance(reference, Image) and alignment.error_px is not None else None
    with together([*files, map_path] if base_image else files) as places, ThreadPoolExecutor(1) as pool:
        drawing = pool.submit(error_picture, base_image, alignment) if base_image else None
        if alignment.transform:
            if onto_moving and isinstance(reference, Image):
                write_reference_on(places[0], reference, moving, alignment.transform, progress)
            else:
                _write_aligned(places[0], alignment, moving, alignment.describe(mm_per_px), progress)
        if base_image and drawing:
            write_png(places[-1], drawing.result(), base_image.credits)
        write_record(places[len(files) - 1], KIND, content, needs=IN_PIECES if alignment.in_pieces else PLAIN)
    if not base_image:
        with suppress(OSError):
            map_path.unlink()  # an earlier result's would speak for this one
    set_aside(Path(folder), alignment_files(Path(folder), moving.name, not onto_moving)[:1])
    return files


def _write_aligned(path: Path, alignment: Alignment, moving: Image, words: str, progress: Progress) -> None:
    aligned = alignment.apply(moving)
    note = f"Aligned and resampled once ({'linear' if moving.bands else 'cubic'}), version {__version__}. {words}"
    if moving.bands:
        write_aligned_stack(path, moving, alignment.accepted, aligned, note, progress)
    else:
        write_image(path, aligned, description={"processing": note}, progress=progress)


def borrowed_from(alignment: Alignment, image: Image) -> Record | None:
    """The entry of the image on which an alignment was measured, if that is another."""
    origin = alignment.measured_on
    return dict(origin) if alignment.transform and origin and not is_same(origin, image) else None


def replace_record(
    folder: Path, alignment: Alignment, reference: Image, moving: Image, mm_per_px: float | None
) -> list[Path]:
    """Write the error map and the record alone, in a folder that is known to be this painting's."""
    _, picture, record = alignment_files(folder, moving.name)
    content = alignment_content(alignment, mm_per_px, *in_parallel(identify, (reference, moving)))
    keep_hand_work(record, {"hand": content["hand"]})
    write_record(record, KIND, content, needs=IN_PIECES if alignment.in_pieces else PLAIN)
    if alignment.error_px is None:
        picture.unlink(missing_ok=True)  # an earlier result's would speak for this one
        return [record]
    recorded = parse_alignment(content)  # its rounded figures, so that a reopened project draws the same
    write_png(picture, error_picture(reference, recorded), reference.credits)
    return [picture, record]


def alignment_content(
    alignment: Alignment,
    mm_per_px: float | None = None,
    reference: Record | None = None,
    moving: Record | None = None,
) -> Record:
    """Without the images' entries, only their sizes are given."""
    sizes = [
        dict(zip(("height", "width"), shape, strict=True))
        for shape in (alignment.reference_shape, alignment.moving_shape)
    ]
    error, hand = alignment.error_px, alignment.hand
    return {
        "verdict": alignment.verdict,
        "error_px": error,
        "error_mm": error * mm_per_px if error is not None and mm_per_px else None,
        "error_95_px": alignment.error_95_px,
        "pieces": alignment.transform and len(alignment.transform.parts),
        "largest_jump_px": alignment.seams[0].px if alignment.seams else None,
        "mm_per_px": mm_per_px,
        "coverage": alignment.coverage,
        "advice": alignment.advice,
        "reference": reference
        or sizes[0] | {"ppi": alignment.reference_ppi, "aspect": alignment.reference_aspect},
        "moving": moving or sizes[1] | dict(alignment.measured_on or {}),
        "settings": {"model": alignment.model, "method": alignment.method},
        "by_hand": bool(hand),
        "hand": asdict(hand),
        "transform": alignment.transform and asdict(alignment.transform),
        "audit": alignment.audit and asdict(alignment.audit),
        "matches": _rounded(alignment.witnesses),
        "rejected": _rounded(alignment.rejected),
        "keypoints": _rounded(alignment.keypoints),
    }


def _rounded(pairs: Inliers | Candidates) -> Record:
    return {name: np.round(values, 4) for name, values in asdict(pairs).items()}


def load_alignment(path: str | PathLike[str]) -> Alignment:
    """Read the alignment in a saved record, with its landmarks and masks. Raises `FileError`.

    Parameters
    ----------
    path : path

    Returns
    -------
    Alignment

    Examples
    --------
    >>> load_alignment("aligned/irr.json").apply(other_band)
    """
    return read_record(Path(path), KIND, parse_alignment)


def load_reference(path: Path) -> tuple[Record, float | None]:
    """The reference's entry in a saved record, and its confirmed scale in mm per px.

    Raises `FileError` unless the record's coordinates are those of the files, which is what commands assume.
    """

    def parse(record: Record) -> tuple[Record, float | None]:
        for entry in (record["reference"], record["moving"]):
            if not entry["upright"]:
                raise FileError(
                    path,
                    f"{entry['name']} was aligned as another reader showed it, without its orientation "
                    "tag; open it with Paintreg's reader and align it again",
                )
        return record["reference"], _optional(record["mm_per_px"])

    return read_record(path, KIND, parse)


def _optional(value: float | None) -> float | None:
    return None if value is None else positive(value)


def parse_alignment(record: Record) -> Alignment:
    verdict = Verdict(record["verdict"])
    return Alignment(
        verdict,
        None if verdict is Verdict.REFUSED else parse_transform(record["transform"]),
        shape_of(record["reference"]),
        shape_of(record["moving"]),
        Model(record["settings"]["model"]),
        str(record["settings"]["method"]),
        str(record["advice"]),
        float(numbers(record["coverage"])),
        _witnesses(record["matches"]),
        _optional(record["reference"]["ppi"]),
        parse_hand_work(record["hand"]),
        **{name: _candidates(record[name]) for name in ("rejected", "keypoints") if name in record},
        audit=_audit(record["audit"]) if record.get("audit") else None,
        measured_on=_origin(record.get("borrowed_from") or record["moving"]),
        reference_aspect=positive(record["reference"].get("aspect", 1)),
    )


def _audit(entry: Record) -> Audit:
    findings = numbers(entry["findings"], -1, -1)
    if not findings.size or not np.isin(findings, list(Finding)).all():
        raise ValueError("its audit holds unknown findings")
    return Audit(
        findings.astype(np.uint8),
        numbers(entry["origin"], 2),
        positive(entry["cell"]),
        float(numbers(entry["rate"])),
    )


def _origin(entry: Record) -> dict[str, str] | None:
    known = {key: str(entry[key]) for key in ("name", "sha256", "fingerprint") if entry.get(key)}
    return known if "name" in known else None


def _witnesses(entry: Record) -> Inliers:
    count = len(entry["errors"])
    reference, moving = (numbers(entry[side], -1, 2).reshape(count, 2) for side in ("reference", "moving"))
    errors, reach = (numbers(entry[name], count) for name in ("errors", "reach"))
    return Inliers(
        reference, moving, errors, reach, numbers(entry.get("weights", np.ones(count)), count).clip(1e-3)
    )


def parse_landmarks(entry: Record) -> Landmarks:
    return Landmarks(
        numbers(entry["reference"], -1, 2), numbers(entry["moving"], -1, 2), tuple(map(int, entry["numbers"]))
    )


def parse_hand_work(entry: Record) -> HandWork:
    landmarks = entry["landmarks"] and parse_landmarks(entry["landmarks"])
    on_reference, on_moving = (
        [numbers(polygon, -1, 2) for polygon in entry[side]]
        for side in ("exclude_reference", "exclude_moving")
    )
    rejected, joins = (numbers(entry.get(name, []), -1, 2) for name in ("rejected", "joins"))
    seams = [numbers(line, -1, 2) for line in entry.get("seams", [])]
    corrections = parse_landmarks(entry["corrections"]) if entry.get("corrections") else None
    return HandWork(landmarks, on_reference, on_moving, rejected, seams, joins, corrections)


def _candidates(entry: Record) -> Candidates:
    reference = numbers(entry["reference"], -1, 2)
    return Candidates(
        reference, numbers(entry["moving"], -1, 2).reshape(reference.shape), float(numbers(entry["size"]))
    )


def _partition(entry: Record, pieces: int) -> Partition:
    cells = tuple(numbers(cell, -1, 2) for cell in entry["cells"])
    labels = numbers(entry["labels"], len(cells)).astype(int)
    if (
        not 0 < len(cells) <= MOST_CELLS
        or min(map(len, cells)) < 3
        or not 0 <= labels.min() <= labels.max() < pieces
    ):
        raise ValueError("its pieces are impossible")
    return Partition(cells, labels)


def parse_transform(entry: Record) -> Transform:
    if not (pieces := entry.get("pieces")):
        return _smooth_transform(entry)
    transforms = tuple(map(_smooth_transform, pieces["transforms"]))
    sides = (_partition(pieces[side], len(transforms)) for side in ("on_moving", "on_reference"))
    return Transform.of(Pieces(transforms, *sides))


def _smooth_transform(entry: Record) -> Transform:
    matrix, field = numbers(entry["matrix"], 3, 3), entry["field"]
    if not abs(np.linalg.det(matrix)) > 1e-12:
        raise ValueError("its matrix has no inverse")
    if field is None:
        return Transform(matrix)
    x, y = numbers(field["origin"], 2)
    smooth = Field((x, y), positive(field["spacing"]), numbers(field["coefficients"], -1, -1, 2))
    if min(smooth.coefficients.shape[:2]) < 4 or smooth.steepness >= 1:
        raise ValueError("its field is too small, or folds")
    return Transform(matrix, smooth)
