"""Decide, before any work, that the outputs harm nothing."""

import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

import tifffile

from napari_paintreg.casebook.records import read_record
from napari_paintreg.errors import UsageError
from napari_paintreg.images.writer import SOFTWARE


def output_files(folder: Path, name: str, *endings: str) -> list[Path]:
    """Files named after an image. A layer's name may hold characters that a file's may not."""
    forbidden = r'[<>:"/\\|?*\x00-\x1f]' if os.name == "nt" else r"[/\x00]"
    return [folder / (re.sub(forbidden, "_", name) + ending) for ending in endings]


def check_outputs(outputs: Sequence[tuple[str, Sequence[Path]]], inputs: Iterable[Path | None]) -> None:
    """Raise `UsageError` if two (source, files) share a name, or a file would replace anything but a result."""
    originals = [path for path in inputs if path and path.exists()]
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
            if not path.exists():
                continue
            if any(path.samefile(original) for original in originals):
                raise UsageError(
                    f"{path} is an input, and the result would replace it. Choose another folder."
                )
            if not _is_result(path):
                raise UsageError(
                    f"{path} exists and is not an earlier result, so it is not replaced. Choose another folder."
                )


def _is_result(path: Path) -> bool:
    try:
        if path.suffix == ".json":
            return read_record(path, None, lambda record: True)
        with tifffile.TiffFile(path) as file:
            return bool(file.pages.first.software == SOFTWARE)
    except Exception:  # whatever cannot be recognised is somebody's file
        return False
