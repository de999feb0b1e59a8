"""Decide, before any work, that the outputs harm nothing."""

import json
import os
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import tifffile

from napari_paintreg.casebook.records import Record, read_record
from napari_paintreg.errors import FileError, UsageError
from napari_paintreg.images.writer import SOFTWARE


def output_files(folder: Path, name: str, *endings: str) -> list[Path]:
    """Files named after an image. A layer's name may hold characters that a file's may not."""
    forbidden = r'[<>:"/\\|?*\x00-\x1f]' if os.name == "nt" else r"[/\x00]"
    return [folder / (re.sub(forbidden, "_", name) + ending) for ending in endings]


def check_outputs(outputs: Sequence[tuple[str, Sequence[Path]]], inputs: Iterable[Path | None]) -> None:
    """Raise `UsageError` if two (source, files) share a name, or a file would replace anything but a result."""
    originals = [path for path in inputs if path]
    taken: dict[str, str] = {}
    for source, paths in outputs:
        for path in paths:
            # Windows and macOS take names that differ only in case or accents' encoding for one file.
            key = unicodedata.normalize("NFC", str(path)).casefold()
            if key in taken:
                raise UsageError(
                    f"{taken[key]} and {source} would both be saved as {path.name}. "
                    "Rename one, or save them to different folders."
                )
            taken[key] = source
            try:
                _check_replaceable(path, originals)
            except OSError as error:
                raise FileError(path, error) from error


def _check_replaceable(path: Path, originals: Sequence[Path]) -> None:
    if not path.exists():
        return
    if any(original.exists() and path.samefile(original) for original in originals):
        raise UsageError(f"{path} is an input, and the result would replace it. Choose another folder.")
    if not _is_result(path):
        raise UsageError(f"{path} exists and is not an earlier result, so it stays. Choose another folder.")


def _is_result(path: Path) -> bool:
    """A file that we only saved, and did not compute, may be somebody's only copy."""
    try:
        if path.suffix == ".json":
            return read_record(path, None, lambda record: True)
        with tifffile.TiffFile(path) as file:
            page = file.pages.first
            return page.software == SOFTWARE and "processing" in json.loads(page.description)
    except Exception:  # whatever cannot be recognised is somebody's file
        return False


def check_succession(path: Path, inputs: Mapping[str, Record], by_hand: bool) -> None:
    """Raise `UsageError` if a new record would replace one of other inputs, or lose one's hand work."""

    def compare(earlier: Record) -> str:
        hand_work = earlier["by_hand"]
        for role, entry in inputs.items():
            other = earlier.get(role, {"name": "another job", "sha256": None})
            if other["name"] != entry["name"] or (hand_work and other["sha256"] != entry["sha256"]):
                return f"is the result for {other['name']}" + " as that was then" * (
                    other["name"] == entry["name"]
                )
        return "holds work done by hand" if hand_work and not by_hand else ""

    if path.exists() and (reason := read_record(path, None, compare)):
        raise UsageError(f"{path} {reason}, so it stays. Delete it, or choose another folder.")
