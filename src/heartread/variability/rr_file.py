"""Text files of RR intervals, as apps and spreadsheets save them."""

import csv
import re
from pathlib import Path

import numpy as np

from heartread.arrays import Array
from heartread.errors import InputError
from heartread.formats.text import read_text

_MOST_BYTES = 200_000_000  # two months of beats, with a time stamp for each
_NAMES_INTERVALS = re.compile(r"(?<![a-z])(r-?ri?|nni?|ibi|ppi?)(?![a-z])|interval", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"\d+,\d+")
_THOUSANDS = re.compile(r"\s*[1-9][.,]\d{3}\s*")
_UNKNOWN = {"", "na", "n/a", "null"}
_LONGEST_IN_SECONDS = 10


def read_intervals(path: Path) -> Array:
    """In milliseconds. No heart's intervals can be read in both units, so the values tell which."""
    if not path.is_file():
        raise InputError("there is no such file. Check the path.")
    if path.stat().st_size > _MOST_BYTES:
        raise InputError(f"the file is past the limit of {_MOST_BYTES // 10**6} MB. Split it.")
    lines = {
        number: line
        for number, line in enumerate(read_text(path).splitlines(), 1)
        if line.strip(' \t,;"') and not line.lstrip().startswith("#")
    }
    if not lines:
        raise InputError("the file holds no intervals. Export it again.")
    delimiter = _delimiter(list(lines.values()))
    rows = [
        (
            number,
            line.split() if delimiter == " " else next(csv.reader([line], delimiter=delimiter)),
        )
        for number, line in lines.items()
    ]
    cells = _interval_cells(rows)
    values = np.array([_value(number, cell) for number, cell in cells])
    if not len(known := values[~np.isnan(values)]):
        raise InputError("the file holds no intervals. Export it again.")
    if np.median(known) < _LONGEST_IN_SECONDS:
        return np.asarray(values * 1000)
    # Among milliseconds, 1,007 and 1.007 have a mark for the thousands.
    return np.where([bool(_THOUSANDS.fullmatch(cell)) for _, cell in cells], 1000 * values, values)


def _delimiter(lines: list[str]) -> str:
    first, last = lines[0].strip(), lines[-1].strip()
    if found := next((mark for mark in ";\t" if mark in lines[0] or mark in last), None):
        return found
    is_one_number = _DECIMAL_COMMA.fullmatch(last) and not re.search(r"\w,\s*[^\d\s,]", first)
    if "," in last and not is_one_number:
        return ","
    return " " if " " in last else ";"


def _interval_cells(rows: list[tuple[int, list[str]]]) -> list[tuple[int, str]]:
    n_titles = next((at for at, (_, cells) in enumerate(rows) if any(map(_is_value, cells))), 0)
    titles, rows = [cells for _, cells in rows[:n_titles]], rows[n_titles:]
    if len(rows) == 1 and not titles:
        return [(rows[0][0], cell) for cell in rows[0][1] if cell.strip()]
    names = next((row for row in titles[::-1] if any(map(_NAMES_INTERVALS.search, row))), [])
    columns = [at for at, name in enumerate(names) if _NAMES_INTERVALS.search(name)]
    if len(columns) != 1:
        filled = {at for _, cells in rows for at, cell in enumerate(cells) if cell.strip()}
        if len(columns := list(filled)) != 1:
            raise InputError(
                "it is not clear which column holds the intervals. Name that one, and no other, RR."
            )
    return [(number, "".join(cells[columns[0] :][:1])) for number, cells in rows]


def _value(line_number: int, cell: str) -> float:
    if not _is_number(cell):
        raise InputError(
            f"line {line_number} has {cell[:30]!r} for an interval. Mend or remove it."
        )
    return _as_float(cell)


def _as_float(cell: str) -> float:
    return np.nan if cell.strip().lower() in _UNKNOWN else float(cell.replace(",", "."))


def _is_value(cell: str) -> bool:
    return bool(cell.strip()) and _is_number(cell)


def _is_number(cell: str) -> bool:
    try:
        _as_float(cell)
    except ValueError:
        return False
    return True
