"""Decide, before any work, that the outputs harm nothing."""

import json
import os
import re
import unicodedata
import zlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import tifffile

from napari_paintreg.casebook.records import Record, as_json, read_record
from napari_paintreg.errors import FileError, UsageError
from napari_paintreg.images.atomic import atomic_file
from napari_paintreg.images.writer import SOFTWARE

_SIGNATURES = {  # near the start of our other files
    ".csv": rb"\A\xef\xbb\xbf(junction,x,y|painting,image,verdict,error_px,note|reference,image,pictures,.+ts)\r\n",
    ".html": b'<meta name="generator" content="%s">' % SOFTWARE.encode(),
    ".psd": SOFTWARE.encode("utf-16-be"),  # Photoshop puts its own name there when it saves
    ".psb": SOFTWARE.encode("utf-16-be"),
    ".png": b"Software\0" + SOFTWARE.encode(),
}


def output_files(folder: Path, name: str, *endings: str) -> list[Path]:
    """Files named after an image. A layer's name may hold characters that a file's may not."""
    forbidden = r'[<>:"/\\|?*\x00-\x1f]' if os.name == "nt" else r"[/\x00]"
    return [folder / (re.sub(forbidden, "_", name) + ending) for ending in endings]


def check_outputs(outputs: Sequence[tuple[str, Sequence[Path]]], inputs: Iterable[Path | None]) -> None:
    """Raise `UsageError` if two (source, files) share a name, or a file would replace anything but a result."""
    originals = {_identity(path) for path in inputs if path and path.exists()}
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


def _identity(path: Path) -> tuple[int, int]:
    """What `samefile` compares."""
    status = path.stat()
    return status.st_dev, status.st_ino


def _check_replaceable(path: Path, originals: set[tuple[int, int]]) -> None:
    if not path.exists():
        return
    if _identity(path) in originals:
        raise UsageError(f"{path} is an input, and the result would replace it. Choose another folder.")
    if not _is_result(path):
        raise UsageError(f"{path} exists and is not an earlier result, so it stays. Choose another folder.")


def _is_result(path: Path) -> bool:
    """A file that we only saved, and did not compute, may be somebody's only copy."""
    try:
        if path.suffix in (".json", ".paintreg"):
            return read_record(path, None, lambda record: True)
        if path.suffix in _SIGNATURES:
            with path.open("rb") as start:
                return re.search(_SIGNATURES[path.suffix], start.read(4096)) is not None
        with tifffile.TiffFile(path) as file:
            page = file.pages.first
            return page.software == SOFTWARE and "processing" in json.loads(page.description)
    except Exception:  # whatever cannot be recognised is somebody's file
        return False


def make_way(path: Path, inputs: Mapping[str, Record], hand_work: Record) -> None:
    """Before a record is replaced: refuse if it is of other inputs, and keep a copy if hand work would go."""
    if not path.exists():
        return

    def loses_hand_work(earlier: Record) -> bool:
        for role, entry in inputs.items():
            old = earlier.get(role, {"name": "another job", "sha256": None})
            renamed = entry["sha256"] and entry["sha256"] == old["sha256"]
            # A project may have given the image a file.
            if not renamed and old["name"].removesuffix(".tif") != entry["name"].removesuffix(".tif"):
                raise FileError(
                    path, f"it is the result for {old['name']}, so it stays. Choose another folder."
                )
        hashes = [(earlier[role]["sha256"], entry["sha256"]) for role, entry in inputs.items()]
        if len(hashes) > 1 and all(old and new and old != new for old, new in hashes):
            raise FileError(
                path,
                "it is the result for other files of the same names, so it stays. Choose another folder.",
            )
        return bool(earlier["by_hand"]) and any(
            as_json(earlier[key]) != as_json(new) for key, new in hand_work.items()
        )

    if read_record(path, None, loses_hand_work):
        content = path.read_bytes()
        with atomic_file(path.with_suffix(f".earlier-{zlib.crc32(content):08x}.json")) as copy:
            copy.write(content)
