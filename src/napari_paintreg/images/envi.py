"""Read ENVI cubes: a header of text, beside a file of raw values."""

import math
import re
from pathlib import Path

import numpy as np

from napari_paintreg.errors import FileError
from napari_paintreg.images.limits import MOST_PIXELS, check_size
from napari_paintreg.images.pixels import Window, window_shape
from napari_paintreg.images.stack import MOST_BANDS, STRIP_BYTES, Stack
from napari_paintreg.images.tiff_pixels import stamp_of

LARGEST_HEADER = 2**22  # bytes
DATA_SUFFIXES = "", ".raw", ".img", ".dat", ".bil", ".bip", ".bsq", ".bin", ".cube", ".hyspex"
_TYPES = {1: "u1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 12: "u2", 13: "u4", 14: "i8", 15: "u8"}
_ORDERS = {"bsq": (0, 1, 2), "bil": (1, 0, 2), "bip": (1, 2, 0)}  # of band, row and column in the file
_UNITS = {"nanometers": "nm", "nanometer": "nm", "micrometers": "µm", "um": "µm", "unknown": ""}


def header_of(path: Path) -> Path | None:
    """The header that a file is, or that lies beside a cube's values."""
    if path.suffix.lower() == ".hdr":
        return path
    names = (path.with_name(stem + suffix) for stem in (path.name, path.stem) for suffix in (".hdr", ".HDR"))
    return next((one for one in names if path.suffix.lower() in DATA_SUFFIXES and one.is_file()), None)


def _fields(path: Path) -> dict[str, str]:
    if path.stat().st_size > LARGEST_HEADER:
        raise FileError(path, f"it is larger than an ENVI header can be ({LARGEST_HEADER // 2**20} MB)")
    text = path.read_text("utf-8-sig", "replace")
    if not text.lstrip().upper().startswith("ENVI"):
        raise FileError(
            path, "it is no ENVI header, which is plain text (ASCII or UTF-8) and starts with ENVI"
        )
    text, fields = re.sub(r"(?m)^[ \t]*;.*", "", text), dict[str, str]()
    for key, value in re.findall(r"(?m)^([^=\n]{1,200})=(\s{0,9}\{[^{}]*\}|.*)", text):
        key, value = " ".join(key.lower().split()), value.strip()
        if value.startswith("{") and not value.endswith("}") and key in ("wavelength", "band names", "bbl"):
            raise FileError(path, f"the list of {key} is not closed: the header is cut short, or damaged")
        if fields.setdefault(key, value) != value and key in (
            "samples",
            "lines",
            "bands",
            "data type",
            "interleave",
        ):
            raise FileError(path, f"it gives two values for {key}")
    return {key: value.strip("{}").strip() for key, value in fields.items()}


def _data_file(header: Path, size: int) -> Path:
    wanted = [(header.stem + suffix).casefold() for suffix in DATA_SUFFIXES]
    found = [
        one for one in sorted(header.parent.iterdir()) if one.name.casefold() in wanted and one.is_file()
    ]
    fitting = [one for one in found if 0 <= one.stat().st_size - size <= size // 10_000 + 512]
    if not found:
        raise FileError(
            header, f"its values are missing: a file such as {header.stem}.raw must lie beside it"
        )
    if not fitting:
        raise FileError(
            found[0], f"it has {found[0].stat().st_size:,} bytes, but {header.name} describes {size:,}"
        )
    if len(fitting) > 1:
        raise FileError(header, f"its values could be {fitting[0].name} or {fitting[1].name}: move one away")
    return fitting[0]


def read_envi(header: Path) -> Stack:
    fields = _fields(header)

    def number(key: str, default: str | None = None) -> int:
        if not re.fullmatch(r"[0-9]{1,15}", value := fields.get(key, default or "").split(";")[0].strip()):
            raise FileError(header, f"it gives no whole number for {key}")
        return int(value)

    def listed(key: str) -> list[str]:
        items = [item.strip() for item in fields[key].removesuffix(",").split(",")] if fields.get(key) else []
        if items and len(items) != shape[0]:
            raise FileError(header, f"it lists {len(items)} values of {key} for {shape[0]} bands")
        return items

    shape = number("bands"), number("lines"), number("samples")
    check_size(header, *shape[1:], MOST_PIXELS)
    order = _ORDERS.get(fields.get("interleave", "bsq" * (shape[0] == 1)).lower()[:3])
    if not 0 < shape[0] <= MOST_BANDS:
        raise FileError(header, f"it claims {shape[0]:,} bands; the limit is {MOST_BANDS:,}")
    if order is None or number("data type") not in _TYPES:
        raise FileError(
            header, "its interleave must be bsq, bil or bip, and its data type one of real numbers"
        )
    stored = np.dtype("<>"[bool(number("byte order", "0"))] + _TYPES[number("data type")])
    start = number("header offset", "0")
    data = _data_file(header, start + math.prod(shape) * stored.itemsize)
    stamps = {path: stamp_of(path) for path in (header, data)}

    def read(bands: slice, window: Window) -> np.ndarray:
        """A few rows are mapped at a time: mapped pages count as the process's memory."""
        values = np.empty((bands.stop - bands.start, *window_shape(window)), stored.newbyteorder("="))
        rows, step = (
            window[0],
            max(
                1, STRIP_BYTES // ((len(values) if order[0] == 0 else shape[0]) * shape[2] * stored.itemsize)
            ),
        )
        try:
            if stamp_of(data) != stamps[data]:
                raise FileError(data, "it has changed since it was opened; open it again")
            for top in range(rows.start, rows.stop, step):
                cube = np.memmap(data, stored, "r", start, tuple(shape[axis] for axis in order)).transpose(
                    np.argsort(order)
                )
                values[:, top - rows.start :][:, :step] = cube[
                    bands, top : min(top + step, rows.stop), window[1]
                ]
        except OSError as error:
            raise FileError(data, error) from error
        return values

    try:
        wavelengths, good = ([float(one) for one in listed(key)] for key in ("wavelength", "bbl"))
        no_data = float(fields["data ignore value"]) if fields.get("data ignore value") else None
        if not np.isfinite(wavelengths).all():
            raise ValueError("a wavelength is not finite")
    except ValueError as error:
        raise FileError(header, f"a number in it cannot be read ({error})") from error
    if "byte order" not in fields and _looks_swapped(
        read(
            slice(shape[0] // 2, shape[0] // 2 + 1),
            np.s_[shape[1] // 2 : min(shape[1], shape[1] // 2 + 32), 0 : shape[2]],
        )
    ):
        raise FileError(
            header, "it gives no byte order, and its values look big-endian: add the line 'byte order = 1'"
        )
    unit = fields.get("wavelength units", "")
    bad = frozenset(index for index, one in enumerate(good) if not one and any(good))
    return Stack(
        shape,
        stored.newbyteorder("="),
        read,
        listed("band names"),
        wavelengths,
        _UNITS.get(unit.lower(), unit),
        no_data,
        bad,
        stamps,
    )


def _looks_swapped(values: np.ndarray) -> bool:
    """The most significant byte of measurements takes fewer values than the least, unless that one is unused."""
    planes = np.ascontiguousarray(values).reshape(-1).view(np.uint8).reshape(values.size, -1)
    low, high = (len(np.unique(planes[:, index])) for index in (0, -1))
    if values.dtype.kind != "f" and not (planes[:, 0] % 4).any():  # a sensor's 12 or 14 bits, shifted up
        return False
    return bool(planes[:, 0].any()) and low < high / 2
