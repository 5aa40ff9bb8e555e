"""Excel workbooks. A sheet is laid out as freely as a text table, so it is read as one."""

import csv
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

from python_calamine import CalamineSheet, CalamineWorkbook

from heartread.errors import InputError
from heartread.formats.channels import MOST_LOADED_BYTES, Hints
from heartread.formats.columns import MAX_COLUMNS
from heartread.formats.table_file import read_table
from heartread.recording import MIN_FS, Recording


def read_workbook(path: Path, hints: Hints) -> Recording:
    with ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MOST_LOADED_BYTES:
            raise InputError("unpacked, the workbook is past the limit of 1 GB. Save it as CSV.")
    with path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    failed, errors, sheets = [], [], _candidates(book)
    for sheet in sheets:
        try:
            recording = _read_sheet(sheet, hints)
        except InputError as error:
            failed.append(sheet.name)
            errors.append(f"sheet {sheet.name}: {error}")
            continue
        if others := ", ".join(failed + [other.name for other in sheets]):
            recording.warnings += (f"Only the sheet {sheet.name} is read, and not {others}.",)
        return recording
    raise InputError(" ".join(errors[:3]))


def _candidates(book: CalamineWorkbook) -> Iterator[CalamineSheet]:
    """The sheets with room for a second of signal, unlike one of notes; or else the first."""
    load, any_long = partial(book.get_sheet_by_name, load_merged_cells=False), False
    for sheet in map(load, book.sheet_names):
        if sheet.total_height >= MIN_FS:
            any_long = True
            yield sheet
    if not any_long:
        yield load(book.sheet_names[0])


def _read_sheet(sheet: CalamineSheet, hints: Hints) -> Recording:
    # A row's place is its time, so an empty one must not be an empty line.
    filling = [""] * max(2 - sheet.width, 0)
    rows = ([*map(_text, row[: MAX_COLUMNS + 1]), *filling] for row in sheet.iter_rows())
    with TemporaryDirectory() as folder:
        copy = Path(folder, "sheet.csv")
        with copy.open("w", encoding="utf-8-sig", newline="") as text:
            csv.writer(text, delimiter=";", lineterminator="\n").writerows(rows)
        return read_table(copy, hints)


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, timedelta):
        return f"{cell.total_seconds():.6f}"
    if type(cell) is date:  # as a time stamp at midnight is given
        cell = datetime.combine(cell, time())
    if isinstance(cell, datetime | time):
        return cell.isoformat(timespec="milliseconds")
    return " ".join(str(cell).split())
