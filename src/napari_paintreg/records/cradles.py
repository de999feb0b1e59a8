"""Save a cradle's members and masks, with or without the pictures that come of removing it."""

import dataclasses
from os import PathLike
from pathlib import Path

import cv2
import numpy as np

from napari_paintreg import __version__
from napari_paintreg.cradle.marks import Mark, is_member
from napari_paintreg.cradle.members import Candidate, Cradle, Member
from napari_paintreg.cradle.removal import GrainMethod, Removal
from napari_paintreg.errors import FileError, OtherMasks
from napari_paintreg.geometry.stored import numbers
from napari_paintreg.images.atomic import together
from napari_paintreg.images.disk_array import computed
from napari_paintreg.images.image import Image
from napari_paintreg.images.pixels import Pixels, converted
from napari_paintreg.images.writer import write_image
from napari_paintreg.progress import Progress, part, silent
from napari_paintreg.records.outputs import check_outputs, check_same_inputs, keep_hand_work, output_files
from napari_paintreg.records.record import (
    JUDGED,
    PLAIN,
    Record,
    identify,
    is_same,
    read_record,
    shape_of,
    write_record,
)
from napari_paintreg.records.strokes import paint_entries, read_paint

KIND = "cradle"
COPY = 0.92  # of the bits of two likenesses agree if one is a copy; unrelated X-rays share about half
GRAIN_WORDS = {
    GrainMethod.NONE: "its wood grain was left",
    GrainMethod.FIBRE: "its wood grain was removed by a Wiener filter along the fibre",
    GrainMethod.BAYES: "its wood grain was removed by MCA and a Bayesian factor model",
    GrainMethod.BOTH: "its wood grain was removed by a Wiener filter along the fibre, MCA and a Bayesian factor model",
}


def removal_files(folder: Path, name: str) -> list[Path]:
    """The result, the removed part, the mask and the record."""
    return output_files(folder, name, ".tif", ".removed.tif", ".mask.tif", ".json")


def save_removal(
    removal: Removal,
    folder: str | PathLike[str],
    *,
    result: Pixels | None = None,
    replace: bool = False,
    progress: Progress = silent,
) -> list[Path]:
    """Write an X-ray without its cradle, with what was removed, the mask and the record.

    Parameters
    ----------
    removal : Removal
    folder : path
    result : pixels, optional
        The result, if it is already computed.
    replace : bool
        Whether to replace even a result that was made from other images.

    Returns
    -------
    list of Path
        `<name>.tif`, `<name>.removed.tif`, `<name>.mask.tif` and `<name>.json`.

    Examples
    --------
    >>> save_removal(remove_cradle(xray), "decradled")
    """
    xray, cradle = removal.xray, removal.cradle
    *pictures, _ = files = removal_files(Path(folder), xray.name)
    content = _content(cradle, xray)
    _make_way(files, xray, content, replace)
    progress(0, "Looking the result over")
    review = removal.review
    note = (
        f"{cradle.describe()} Nothing was changed."
        if cradle.is_empty
        else f"Processed X-ray. The shadow of a cradle was estimated and subtracted; {GRAIN_WORDS[removal.method]}. "
        f"{cradle.describe()} What was removed is in {pictures[1].name}."
    )
    result = held_result(removal, part(progress, 0, 0.5)) if result is None else result
    mask = converted(removal.mask(), lambda marks: marks * is_member(marks))
    images = (
        dataclasses.replace(xray, pixels=result, stored_levels=()),
        xray.derived(removal.removed(result=result)),
        xray.derived(mask),
    )
    notes = (
        note,
        f"What was removed to make {pictures[0].name}.",
        "1: vertical, 2: horizontal, 3: crossing members.",
    )
    with together(files) as (*places, last):
        for index, (path, image, text) in enumerate(zip(places, images, notes, strict=True)):
            share = part(progress, (3 + index) / 6, (4 + index) / 6)
            write_image(path, image, description={"processing": text, "version": __version__}, progress=share)
        settings = {"grain": removal.method, "seed": removal.seed}
        findings = [{"x": one.place[0], "y": one.place[1], "reason": one.reason} for one in review.findings]
        judged = {
            "summary": note,
            "verdict": review.verdict,
            "advice": review.describe(),
            "findings": findings,
        }
        write_record(last, KIND, judged | {"settings": settings, **content}, needs=format_of(cradle))
    return files


def _make_way(files: list[Path], xray: Image, content: Record, replace: bool) -> None:
    check_outputs([(xray.name, files)], [xray.path])
    if not replace:
        check_same_inputs(files, {"xray": xray})
    keep_hand_work(files[-1], {key: content[key] for key in ("members", "paint")})


def held_result(removal: Removal, progress: Progress) -> Pixels:
    return computed(removal.image.pixels, progress, "Removing the cradle")


def save_masks(cradle: Cradle, xray: Image, path: str | PathLike[str], *, replace: bool = False) -> None:
    """Write the members and brush strokes alone, for `load_masks` and `paintreg decradle --masks`.

    Parameters
    ----------
    cradle : Cradle
    xray : Image
        The X-ray that they lie on.
    path : path
    replace : bool
        Whether to replace even a result that was made from other images.

    Examples
    --------
    >>> save_masks(detect_members(xray), xray, "xray.masks.json")
    """
    path, content = Path(path), _content(dataclasses.replace(cradle, by_hand=True), xray)
    _make_way([path], xray, content, replace)
    write_record(path, KIND, content, needs=format_of(cradle))


def format_of(cradle: Cradle) -> int:
    """Releases that know no later format than 2 take members for upright, and refuse those under 8 px."""
    return JUDGED if cradle.degrees or any(member.width < 8 for member in cradle.members) else PLAIN


def _content(cradle: Cradle, xray: Image) -> Record:
    likeness = np.packbits(_likeness(xray)).tobytes().hex()
    return {"xray": identify(xray) | {"likeness": likeness}, **cradle_content(cradle)}


def _likeness(xray: Image) -> np.ndarray:
    """Which cells of a coarse grid are brighter than their neighbours. Retouching and curves change few."""
    cells = cv2.resize(xray.grey.overview(256).astype(np.float32), (33, 33), interpolation=cv2.INTER_AREA)
    return np.ravel([cells[1:, 1:] > cells[:-1, 1:], cells[1:, 1:] > cells[1:, :-1]])


def _shows(entry: Record, xray: Image) -> bool:
    """Whether a record's entry is that of this X-ray, or of a copy."""
    if is_same(entry, xray):
        return True
    bits = np.unpackbits(np.frombuffer(bytes.fromhex(entry.get("likeness", "")), np.uint8))
    return bool(len(bits) and np.mean(bits == _likeness(xray)) >= COPY)


def cradle_content(cradle: Cradle) -> Record:
    return {
        "by_hand": cradle.by_hand,
        "inverted": cradle.inverted,
        "members": [member_entry(member) for member in cradle.members],
        "candidates": [member_entry(one.member) | {"doubt": one.doubt} for one in cradle.candidates],
        "sure_of_polarity": cradle.sure_of_polarity,
        "paint": paint_entries(cradle.paint),
    }


def member_entry(member: Member) -> Record:
    segments = [*member.segments.items()]
    return {
        "direction": member.direction,
        "outline": member.outline,
        "strength": member.strength,
        "segments": segments,
        "painted_edges": member.painted_edges,
    }


def parse_cradle(record: Record, shape: tuple[int, int]) -> Cradle:
    members = tuple(parse_member(entry, max(shape)) for entry in record["members"])
    paint = read_paint(record["paint"], shape, max(Mark))
    candidates = tuple(
        Candidate(parse_member(entry, max(shape)), str(entry["doubt"]))
        for entry in record.get("candidates", ())
    )
    sure = bool(record.get("sure_of_polarity", True))
    return Cradle(members, paint, bool(record["inverted"]), bool(record["by_hand"]), candidates, sure)


def load_masks(path: str | PathLike[str], xray: Image, *, borrow: bool = False) -> Cradle:
    """Read the members and brush strokes in a cradle's record.

    Parameters
    ----------
    path : path
    xray : Image
        The record must be this X-ray's, or a copy's.
    borrow : bool
        Whether it may be that of any X-ray of the same size.

    Returns
    -------
    Cradle

    Examples
    --------
    >>> removal = remove_cradle(xray, load_masks("xray.masks.json", xray))
    """
    path = Path(path)

    def parse(record: Record) -> Cradle:
        height, width = shape = shape_of(record["xray"])
        if shape != xray.shape or record["xray"]["upright"] != xray.upright:
            raise FileError(
                path, f"these masks are for {record['xray']['name']} ({width} x {height} px), not {xray.name}"
            )
        if not (borrow or _shows(record["xray"], xray)):
            raise OtherMasks(
                path,
                f"these masks were made on another X-ray, {record['xray']['name']}. "
                f"Borrow them only if the cradle lies in just the same place in {xray.name}.",
            )
        return parse_cradle(record, shape)

    return read_record(path, KIND, parse)


def parse_member(entry: Record, side: int) -> Member:
    outline = numbers(entry["outline"], -1, 2)
    if np.abs(outline).max() > 10 * side:
        raise ValueError("a member lies far outside the X-ray")
    segments = dict(numbers(entry["segments"], -1, 2).tolist())
    painted = tuple(numbers(entry.get("painted_edges", []), -1, 2, 2))
    return Member(outline, entry["direction"], float(numbers(entry["strength"])), segments, painted)
