"""Tables of points, as spreadsheets, Fiji and napari save them."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from napari_paintreg.errors import FileError
from napari_paintreg.images.atomic import atomic_file
from napari_paintreg.images.image import Image
from napari_paintreg.registration.landmarks import Landmarks

LARGEST_TABLE = 2**26  # bytes: about three million points
CORNER, CORNER_PX = 0.04, 64  # of an image's sides, and px: nobody sets all landmarks so near its origin
MARGIN = 0.1  # of an image's sides: a landmark so little outside it is a slip, and says nothing of the unit
PLAIN_UNIT = 2  # px: points that fit the image in a unit this long would, as pixels, all lie in one quarter
LANDMARK_COLUMNS = ("reference_x", "reference_y", "moving_x", "moving_y")
_SYNONYMS = {"axis1": "x", "axis0": "y"} | {
    spelling: f"{side}{axis}"
    for side, words in (("reference", ("reference", "ref")), ("moving", ("moving", "mov")))
    for word in words
    for axis in "xy"
    for spelling in (word + axis, axis + word)
}
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(\d+|[1-9]\d{{0,2}}([{group}' \xa0\u202f]\d{{3}})+|(?=[{mark}]\d))([{mark}]\d*)?([eE][+-]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
Row = tuple[int, list[str]]  # line number, cells


def read_points(path: Path) -> np.ndarray:
    """(N, 2) points from the columns x and y."""
    return _read_columns(path, ("x", "y"))


def read_landmarks(path: Path, reference: Image, moving: Image) -> Landmarks:
    """Pairs of points from a table of our columns, or as BigWarp or Butterfly Registrator save them."""
    text = _text(path)
    if text.startswith("Butterfly Registrator"):
        return _butterfly(path, text, reference, moving)
    if found := re.match(r'[\s,;]*[^,;\t\n]*([,;\t])"?(true|false)"?\1"?[-+.\dI]', text, re.IGNORECASE):
        return _bigwarp(path, text, found[1], reference, moving)
    table = _read_columns(path, LANDMARK_COLUMNS)
    return Landmarks(table[:, :2], table[:, 2:])


def _butterfly(path: Path, text: str, reference: Image, moving: Image) -> Landmarks:
    """Its moving points lie on that image as resized to fit within the reference. Pixels' corners are whole."""
    table = _cells(path, text, "|")
    start = next((index for index, (_, row) in enumerate(table) if row == ["x", "y", "x", "y"]), None)
    if start is None or any(len(row) != 4 for _, row in table[start:]):
        raise FileError(path, "its control points are not as Butterfly Registrator saves them")
    points = _values(path, table[start + 1 :], "|").reshape(-1, 4)
    size = np.array(moving.shape[::-1])
    resized = np.floor(size * (np.array(reference.shape[::-1]) / size).min() + 1e-9)
    return Landmarks(points[:, :2] - 0.5, points[:, 2:] * size / resized - 0.5)


def _bigwarp(path: Path, text: str, delimiter: str, reference: Image, moving: Image) -> Landmarks:
    """A name, whether the pair is on, the moving point and the target's; a point not yet set is at infinity."""
    rows = []
    for line, row in _cells(path, text, delimiter):
        while not row[-1]:
            row.pop()
        if len(row) not in (6, 8):
            raise FileError(path, f"line {line} has {len(row)} values, and BigWarp saves 6 or 8")
        target = len(row) // 2 + 1
        if row[1].lower() == "true" and "Infinity" not in row:
            rows.append((line, row[target : target + 2] + row[2:4]))
    points = _values(path, rows, delimiter).reshape(-1, 4)
    return Landmarks(_in_pixels(path, points[:, :2], reference), _in_pixels(path, points[:, 2:], moving))


def _in_pixels(path: Path, points: np.ndarray, image: Image) -> np.ndarray:
    """Fiji measures a file that states its resolution in that file's unit, unless the scale was removed."""
    if not len(points):
        return points
    size = np.array(image.shape[::-1])

    def is_plausible(reading: np.ndarray) -> bool:
        cornered = (reading < np.minimum(CORNER * size, CORNER_PX)).all()
        return bool(not cornered and (abs(reading / size - 0.5) <= 0.5 + MARGIN).all())

    if image.px_per_unit is None or (image.px_per_unit, image.aspect) == (1, 1):
        if is_plausible(points) or (points > CORNER * size).any():
            return points
        cause = "are not in pixels, and that file states no scale"
    else:
        scaled = np.asarray(points * image.px_per_unit / (1, image.aspect))
        if is_plausible(scaled) and (image.px_per_unit >= PLAIN_UNIT or not is_plausible(points)):
            return scaled
        if is_plausible(points) and not is_plausible(scaled):
            return points
        unit = f"that file's unit of {image.px_per_unit:.4g} px"
        cause = f"may be in pixels or in {unit}" if is_plausible(points) else f"fit neither pixels nor {unit}"
    raise FileError(
        path,
        f"its points on {image.name} {cause}. Save them in pixels, "
        f"under the header {', '.join(LANDMARK_COLUMNS)}",
    )


def _cells(path: Path, text: str, delimiter: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter)
    try:
        return [(reader.line_num, [cell.strip() for cell in row]) for row in reader if "".join(row).strip()]
    except csv.Error as error:
        raise FileError(path, error) from error


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """CSV for spreadsheets, which would take a name that starts with =, +, - or @ for a formula."""

    def cell(value: object) -> object:
        return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value

    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows(map(cell, row) for row in rows)
    with atomic_file(path) as file:
        file.write(text.getvalue().encode("utf-8-sig", "backslashreplace"))


def _text(path: Path) -> str:
    try:
        if path.stat().st_size > LARGEST_TABLE:
            raise FileError(path, f"it is larger than a table of points may be ({LARGEST_TABLE // 2**20} MB)")
        text = path.read_text(encoding="utf-8-sig", errors="replace")  # labels in other columns are not used
    except OSError as error:
        raise FileError(path, error) from error
    if "\0" in text:
        raise FileError(
            path, "it is saved as UTF-16 (Unicode text), or is no text at all; save it as CSV (UTF-8)"
        )
    return text


def _read_columns(path: Path, names: Sequence[str]) -> np.ndarray:
    text = _text(path)
    try:
        for delimiter in ",;\t":
            if (rows := _rows(path, text, delimiter, names)) is not None:
                return _values(path, rows, delimiter).reshape(-1, len(names))
    except csv.Error as error:
        raise FileError(path, error) from error
    raise FileError(
        path, f"no header row names the columns {', '.join(names)}; save it with one, as CSV (UTF-8)"
    )


def _rows(path: Path, text: str, delimiter: str, names: Sequence[str]) -> list[Row] | None:
    """The wanted cells of each row below the header, or None if this delimiter gives no header."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    wanted = [_key(name) for name in names]
    header = next((keys for row in reader if set(wanted) <= set(keys := [_key(cell) for cell in row])), None)
    if header is None:
        return None
    for name, key in zip(names, wanted, strict=True):
        if header.count(key) > 1:
            raise FileError(path, f"two columns are named {name}")
    columns, rows = [header.index(key) for key in wanted], []
    for row in reader:
        cells = [cell.strip() for cell in row]
        if not any(cells) or (cells[0].startswith("# ")):
            continue
        if any(cells[len(header) :]):
            raise FileError(path, f"line {reader.line_num} has more values than the header has names")
        rows.append((reader.line_num, [cells[column] if column < len(cells) else "" for column in columns]))
    return rows


def _key(name: str) -> str:
    key = re.sub(r"[^a-z0-9]|px|pixels?", "", name.lower())
    return _SYNONYMS.get(key, key)


def _values(path: Path, rows: list[Row], delimiter: str) -> np.ndarray:
    """The numbers, under the one decimal mark that suits them all."""
    cells = [(line, cell.replace("\N{MINUS SIGN}", "-")) for line, row in rows for cell in row]
    readings, misfits = {}, []
    for mark, pattern in _NUMBER.items():
        misfit = next(((line, cell) for line, cell in cells if not pattern.fullmatch(cell)), None)
        if misfit:
            misfits.append(misfit)
        else:
            digits = (re.sub(rf"[^\deE+\-{mark}]", "", cell).replace(mark, ".") for _, cell in cells)
            readings[mark] = np.array([float(number) for number in digits])
    if not readings:
        line, cell = max(misfits, key=cells.index)
        raise FileError(
            path, f"line {line}: " + (f"'{cell}' is not a number" if cell else "a value is missing")
        )
    values, *other = readings.values()
    for index in np.flatnonzero(values != other[0]) if other else ():
        line, cell = cells[index]
        if "," in cell or delimiter == ";":  # between commas or tabs, 1.234 is plainly a decimal
            raise FileError(
                path, f"line {line}: '{cell}' may be a decimal or thousands; save it with 2 or 4 decimals"
            )
    if not np.isfinite(values).all():
        raise FileError(path, f"line {cells[np.isfinite(values).argmin()][0]}: the number is too large")
    return values
