"""A text table in a file: parsed once, and then read by range."""

import gzip
import io
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import IO, cast

import pandas as pd

from heartread.errors import InputError
from heartread.formats import labchart
from heartread.formats.channels import Hints
from heartread.formats.columns import Store
from heartread.formats.table import LONGEST_CELL, Table
from heartread.formats.text import as_text
from heartread.recording import Recording

_HEAD_CHARACTERS = 2_000_000
_VALUES_PER_CHUNK = 1_000_000
_GZIP = b"\x1f\x8b"


def read_table(path: Path, hints: Hints) -> Recording:
    with _open(path) as text:
        head = _Lines(text, str).read(_HEAD_CHARACTERS)
    if head.rstrip("\0").count("\0") > len(head) / 10:  # a few are padding
        raise InputError("this is not text. Save it as CSV UTF-8.")
    if head.startswith(labchart.SIGNATURE):
        with _open(path) as text:
            return labchart.read_labchart(text, hints)
    table = Table(head.replace("\0", "").split("\n"), hints)
    recording = table.columns.recording(_chunks(path, table), Store())
    recording.start, recording.patient = table.layout.start, table.layout.patient
    return recording


def _open(path: Path) -> io.TextIOWrapper:
    with path.open("rb") as file:
        is_packed = file.read(2) == _GZIP
    return as_text(cast(IO[bytes], gzip.open(path)) if is_packed else path.open("rb"))


class _Lines(io.TextIOBase):
    """Gives whole lines at a time, so that they can be mended."""

    def __init__(self, text: IO[str], mend: Callable[[str], str]) -> None:
        self._text, self._mend = text, mend

    def read(self, size: int | None = -1, /) -> str:
        block = self._text.read(size or -1)
        rest = self._text.readline(_HEAD_CHARACTERS)
        if len(rest) == _HEAD_CHARACTERS:
            raise InputError(
                f"a line is past the limit of {_HEAD_CHARACTERS:,} characters. "
                "Samples must run down the rows, with one column for each lead."
            )
        block += rest
        if block.count('"') % 2:  # a quoted cell may go on
            block += self._text.read(LONGEST_CELL) + self._text.readline(_HEAD_CHARACTERS)
        return self._mend(block)


def _chunks(path: Path, table: Table) -> Iterator[pd.DataFrame]:
    layout = table.layout
    try:
        with _open(path) as text:
            for _ in range(layout.first_row):
                text.readline()
            lines = cast(IO[str], _Lines(text, table.mended))
            with table.read(lines, chunksize=_VALUES_PER_CHUNK // len(layout.columns)) as chunks:
                yield from map(table.checked, chunks)
    except InputError:
        raise
    except ValueError as error:
        with _open(path) as text:
            cell = table.bad_cell(islice(enumerate(text, 1), layout.first_row, None))
        cause = "line {} holds {}, which is not a number".format(*cell) if cell else error
        raise InputError(f"{cause}. Mend or remove it.") from error
