"""The cells of a table of labels, as text, whether it is a text file, a workbook or a DataFrame."""

import csv
import io
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from heartread.errors import InputError
from heartread.formats.text import read_text

type LabelSource = str | os.PathLike[str] | pd.DataFrame
_Row = tuple[int, list[str]]
_LARGEST_BYTES = 200_000_000
_MOST_ROWS_ABOVE = 50
_HEADINGS = {
    "record": r"(record|recording|file|ecg)(name|id|path)?|path",
    "patient": r"(patient|subject)(id)?",
    "labels": r"labels?|class(es)?|diagnos[ie]s|dx",
    "split": r"split|(sub)?set|partition",
    "age": r"(patient)?age(y|yrs|years|inyears)?",
    "sex": r"(patient)?(sex|gender)",
}
_MISSING_HEADER = (
    "row 1: a header with the columns `record`, `patient` and `labels` is needed; `split`, `age` "
    "and `sex` are optional. Columns of 0 and 1 can take the place of `labels`, and an array "
    "needs no `record`. If every record is of another patient, number them in `patient`."
)


@dataclass(frozen=True)
class Table:
    numbers: list[int]
    """Of each row, for messages."""
    columns: dict[str, list[str]]
    """By heading, as it is written."""
    roles: dict[str, str]
    """The heading of the column for `record`, `patient`, `labels`, `split`, `age` and `sex`."""

    def role(self, name: str) -> list[str] | None:
        return self.columns[self.roles[name]] if name in self.roles else None

    def heading(self, name: str) -> str | None:
        """The column that a user means by `name`."""
        alike = (heading for heading in self.columns if heading.casefold() == name.casefold())
        return name if name in self.columns else next(alike, self.roles.get(name.casefold()))


def source_name(source: LabelSource) -> str | os.PathLike[str]:
    return source if isinstance(source, str | os.PathLike) else "the table of labels"


def read_table(source: LabelSource) -> Table:
    """Title rows above the header, and empty rows, are passed over."""
    if isinstance(source, pd.DataFrame):
        frame = source.reset_index() if _is_own_index(source) else source
        return _table(iter([(0, list(map(str, frame.columns))), *_frame_rows(frame, 0)]))
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"it must be a file or a DataFrame; got {type(source).__name__}.")
    path = Path(source)
    if not path.is_file():
        raise InputError("there is no such file. Check the path.")
    if path.stat().st_size > _LARGEST_BYTES:
        raise InputError(f"is past the limit of {_LARGEST_BYTES // 10**6} MB. Split it.")
    if path.suffix.lower() == ".xlsx":
        sheet = pd.read_excel(
            path, header=None, dtype=object, keep_default_na=False, engine="calamine"
        )
        return _table(_frame_rows(sheet, 1))
    return _table(_text_rows(io.StringIO(read_text(path), newline="").readlines()))


def _is_own_index(frame: pd.DataFrame) -> bool:
    return all(name is not None and name not in frame.columns for name in frame.index.names)


def _frame_rows(frame: pd.DataFrame, first: int) -> Iterator[_Row]:
    def text(cell: Any) -> str:
        if pd.api.types.is_list_like(cell):
            return ";".join(map(str, cell))
        return "" if pd.isna(cell) else re.sub(r"^(\d+)\.0$", r"\1", str(cell).strip())

    rows = frame.itertuples(index=False, name=None)
    return ((number, list(map(text, row))) for number, row in enumerate(rows, first))


def _text_rows(lines: Sequence[str]) -> Iterator[_Row]:
    for above, line in enumerate(lines[:_MOST_ROWS_ABOVE]):
        for separator in ",;\t|":
            if _is_header(next(csv.reader([line], delimiter=separator), [])):
                reader = csv.reader(
                    lines[above:], delimiter=separator, skipinitialspace=True, strict=True
                )
                return ((above + reader.line_num, [c.strip() for c in row]) for row in reader)
    raise InputError(_MISSING_HEADER)


def _places(headings: Sequence[str]) -> dict[str, list[int]]:
    plain = [re.sub(r"[\W_]", "", heading).lower() for heading in headings]
    places = {
        name: [at for at, heading in enumerate(plain) if re.fullmatch(pattern, heading)]
        for name, pattern in _HEADINGS.items()
    }
    return {name: found for name, found in places.items() if found}


def _is_header(cells: Sequence[str]) -> bool:
    return "patient" in _places(cells) and sum(map(bool, cells)) > 1


def _table(rows: Iterator[_Row]) -> Table:
    header = next((row for row in islice(rows, _MOST_ROWS_ABOVE) if _is_header(row[1])), None)
    if header is None:
        raise InputError(_MISSING_HEADER)
    line, headings = header
    places = _places(headings)
    twice = [name for name, at in places.items() if len(at) > 1 and name not in ("age", "sex")]
    repeated = {heading for heading in headings if headings.count(heading) > 1} - {""}
    if "labels" not in places:
        twice += sorted(repeated)
    # Beside `labels`, a repeated heading does no harm unless it is asked for.
    headings = [f"{h} ({at + 1})" if h in repeated else h for at, h in enumerate(headings)]
    if twice:
        raise InputError(f"row {line}: two columns could be `{twice[0]}`. Rename one of them.")
    numbers: list[int] = []
    columns: dict[str, list[str]] = {heading: [] for heading in headings if heading}
    for number, cells in rows:
        if any(cells[len(headings) :]):
            raise InputError(
                f"row {number}: has more cells than the header. Put quotes around a list of labels."
            )
        if any(cells):
            numbers.append(number)
            for heading, cell in zip(headings, cells + [""] * len(headings), strict=False):
                if heading:
                    columns[heading].append(cell)
    if not numbers:
        raise InputError("it has no rows under its header. Add one for each record.")
    return Table(numbers, columns, {name: headings[at[0]] for name, at in places.items()})
