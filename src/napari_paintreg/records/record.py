"""What every record shares: a format number, the inputs' hashes and the version. See docs/formats.md."""

import hashlib
import json
from collections.abc import Callable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from napari_paintreg import __version__
from napari_paintreg.errors import FileError, UsageError
from napari_paintreg.geometry.stored import numbers
from napari_paintreg.images.atomic import atomic_file
from napari_paintreg.images.image import Image
from napari_paintreg.images.limits import LONGEST_SIDE
from napari_paintreg.images.tiff_pixels import stamp_of
from napari_paintreg.images.writer import SOFTWARE

# A record takes the lowest format that no older release would misread.
PLAIN = 1
IN_PIECES = 2  # a transform in pieces: an older release would take one for all
JUDGED = 3  # a project with steps; a tile's usable area; a turned cradle, or very narrow members; cracks with a lesson
EXAMINED = 4  # a project with marks, particulars, stacks, or steps for tone, differences and canvas
FORMAT = EXAMINED  # the highest that is read
LARGEST_RECORD = 2**28  # bytes
Record = dict[str, Any]
Parsed = TypeVar("Parsed")


def file_hash(path: Path) -> str:
    try:
        return _hash(path.absolute(), stamp_of(path))
    except OSError as error:
        raise FileError(path, error) from error


@lru_cache(4096)
def _hash(path: Path, stamp: tuple[int, int]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def identify(image: Image) -> Record:
    """An input's name and hash. Its folder is left out, since records get passed on."""
    digest, *others = [file_hash(path) for path in image.files] or [""]
    digest = hashlib.sha256("".join([digest, *others]).encode()).hexdigest() if others else digest
    name = (
        image.path.name if image.path and (not others or image.path.suffix.lower() == ".hdr") else image.name
    )
    height, width = image.shape
    return {
        "name": name,
        "sha256": digest or None,
        "width": width,
        "height": height,
        "ppi": image.ppi,
        "aspect": image.aspect,
        "modality": image.modality,
        "upright": image.upright,
        **({"bands": image.bands.names} if image.bands else {}),
        **({} if digest else {"fingerprint": image.fingerprint}),
    }


def is_same(entry: Mapping[str, Any], image: Image | Record) -> bool:
    """Whether an entry made by `identify` is that of an image, or of another entry, whatever they are called."""
    other = image if isinstance(image, dict) else identify(image)
    if entry.get("sha256") and other["sha256"]:
        return bool(entry["sha256"] == other["sha256"])
    if "fingerprint" in entry:
        fingerprint = image.get("fingerprint") if isinstance(image, dict) else image.fingerprint
        return bool(entry["fingerprint"] == fingerprint)
    # Release 0.2 kept only the name of an image that had no file. A project may have given it one since.
    return not entry.get("sha256") and entry["name"].removesuffix(".tif") == other["name"].removesuffix(
        ".tif"
    )


def _plain(value: Any) -> Any:
    return sorted(value) if isinstance(value, frozenset | set) else value.tolist()


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False, default=_plain)


def write_record(path: Path, kind: str, content: Record, *, needs: int = PLAIN) -> None:
    """One top-level key a line, so that the figures can be read without wading through the arrays."""
    record = {
        "format": needs,
        "kind": kind,
        "software": SOFTWARE,
        "version": __version__,
        **content,
    }
    lines = (f' "{key}": {as_json(value)}' for key, value in record.items())
    with atomic_file(path) as file:
        file.write(("{\n" + ",\n".join(lines) + "\n}\n").encode(errors="backslashreplace"))


def read_record(path: Path, kind: str | None, parse: Callable[[Record], Parsed]) -> Parsed:
    """Read a record of the given kind (or any); whatever `parse` trips over is reported as damage."""
    try:
        if path.stat().st_size > LARGEST_RECORD:
            raise FileError(path, f"it is larger than a record can be ({LARGEST_RECORD // 2**20} MB)")
        record = json.loads(path.read_bytes())
        if not isinstance(record, dict) or record.get("software") != SOFTWARE:
            raise FileError(path, f"it is not a record of {SOFTWARE}")
        if record["format"] > FORMAT:
            raise FileError(path, f"it was saved by a newer version of {SOFTWARE}; upgrade to open it")
        if kind and record["kind"] != kind:
            raise FileError(path, f"it is a record of the kind '{record['kind']}', not '{kind}'")
        return parse(record)
    except OSError as error:
        raise FileError(path, error) from error
    except KeyError as error:
        raise FileError(path, f"the record is damaged: {error} is missing") from error
    except (
        ValueError,
        TypeError,
        AttributeError,
        IndexError,
        OverflowError,
        RecursionError,
        UsageError,
    ) as error:
        raise FileError(path, f"it is damaged, or not a record ({error})") from error


def positive(value: Any) -> float:
    if (number := float(numbers(value))) <= 0:
        raise ValueError(f"{number} is not above zero")
    return number


def shape_of(entry: Record) -> tuple[int, int]:
    """Rows and columns of an entry made by `identify`."""
    if not all(
        isinstance(entry[side], int) and 0 < entry[side] <= LONGEST_SIDE for side in ("height", "width")
    ):
        raise ValueError("an image's size is impossible")
    return entry["height"], entry["width"]
