"""Tables of points, as spreadsheets, Fiji and napari save them."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from napari_paintreg.errors import FileError
from napari_paintreg.images.atomic import atomic_file
from napari_paintreg.registration.landmarks import Landmarks

LARGEST_TABLE = 2**26  # bytes: about three million points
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


def read_landmarks(path: Path) -> Landmarks:
    table = _read_columns(path, LANDMARK_COLUMNS)
    return Landmarks(table[:, :2], table[:, 2:])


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


def _read_columns(path: Path, names: Sequence[str]) -> np.ndarray:
    try:
        if path.stat().st_size > LARGEST_TABLE:
            raise FileError(path, f"it is larger than a table of points may be ({LARGEST_TABLE // 2**20} MB)")
        text = path.read_text(encoding="utf-8-sig", errors="replace")  # labels in other columns are not used
        for delimiter in ",;\t":
            if (rows := _rows(path, text, delimiter, names)) is not None:
                return _values(path, rows, delimiter).reshape(-1, len(names))
    except (OSError, csv.Error) as error:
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
