"""Decide, before any work, that the outputs harm nothing."""

import json
import os
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from pathlib import Path

import tifffile

from napari_paintreg.errors import FileError, UsageError, WouldReplace
from napari_paintreg.images.atomic import atomic_file, check_closed
from napari_paintreg.images.image import Image
from napari_paintreg.images.writer import SOFTWARE
from napari_paintreg.records.record import Record, as_json, identify, is_same, read_record

_SIGNATURES = {  # near the start of our other files
    ".csv": rb"\A\xef\xbb\xbf(junction,x,y|painting,image,verdict,error_px,note|reference,image,pictures,.+ts"
    rb"|category,colour,count,.+|mark,kind,category,drawn_on,.+|band,wavelength,.+)\r\n|\Ax,y,vertical_per_(cm|px),horizontal_per_",
    ".jsonld": b'"generator": {"type": "Software", "name": "%s"' % SOFTWARE.encode(),
    ".html": b'<meta name="generator" content="%s">' % SOFTWARE.encode(),
    ".psd": SOFTWARE.encode("utf-16-be"),  # Photoshop puts its own name there when it saves
    ".psb": SOFTWARE.encode("utf-16-be"),
    ".svg": b"<desc>%s</desc>" % SOFTWARE.encode(),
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
    check_closed(path)
    if not is_result(path):
        raise UsageError(f"{path} exists and is not an earlier result, so it stays. Choose another folder.")


def is_result(path: Path) -> bool:
    """A file that we only saved, and did not compute, may be somebody's only copy."""
    try:
        if path.suffix in (".json", ".paintreg"):
            return read_record(path, None, lambda record: True)
        if path.suffix == ".docx":  # a word processor drops the comment when it saves
            with zipfile.ZipFile(path) as parts:
                return parts.comment == SOFTWARE.encode()
        if path.suffix in _SIGNATURES:
            with path.open("rb") as start:
                return re.search(_SIGNATURES[path.suffix], start.read(4096)) is not None
        with tifffile.TiffFile(path) as file:
            page = file.pages.first
            return page.software == SOFTWARE and "processing" in json.loads(page.description)
    except Exception:  # whatever cannot be recognised is somebody's file
        return False


def check_same_inputs(files: Sequence[Path], inputs: Mapping[str, Image | Record]) -> None:
    """Raise `WouldReplace` unless a result's files, of which the record is last, are new or of these inputs."""
    *others, record = files
    if not record.exists():
        if orphan := next((path for path in others if path.exists()), None):
            raise WouldReplace(orphan, "an earlier result whose record is gone")
        return

    def check(earlier: Record) -> None:
        for role, image in inputs.items() if earlier.get("verdict") != "refused" else ():
            if role not in earlier:
                raise WouldReplace(record, "the result of another kind of job")
            if not is_same(earlier[role], image):
                name = earlier[role]["name"]
                namesake = name == (image if isinstance(image, dict) else identify(image))["name"]
                raise WouldReplace(record, f"the result for {'another ' if namesake else ''}{name}")

    read_record(record, None, check)


def keep_hand_work(path: Path, hand_work: Record) -> None:
    """Before a record is replaced, keep a copy of it if it holds other hand work than this."""

    def loses_hand_work(earlier: Record) -> bool:
        return bool(earlier.get("by_hand")) and any(
            as_json(earlier.get(key, [])) != as_json(new) for key, new in hand_work.items()
        )

    if path.exists() and read_record(path, None, loses_hand_work):
        content = path.read_bytes()
        with atomic_file(path.with_suffix(f".earlier-{zlib.crc32(content):08x}.json")) as copy:
            copy.write(content)


def set_aside(folder: Path, stale: Iterable[Path]) -> None:
    """Move results that no longer belong with the others in `folder` into its `earlier` folder."""
    for path in [path for path in stale if is_result(path)]:
        place = folder / "earlier" / path.relative_to(folder)
        names = (place.with_stem(f"{place.stem} ({number})") if number > 1 else place for number in count(1))
        try:
            place.parent.mkdir(parents=True, exist_ok=True)
            path.rename(next(name for name in names if not name.exists()))
        except OSError as error:
            raise FileError(path, error) from error
