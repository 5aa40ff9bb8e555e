"""A text table with a row for each sample: from its lines to its numbers."""

import io
import re
from collections.abc import Iterable
from typing import IO, Any

import numpy as np
import pandas as pd

from heartread.arrays import Array
from heartread.errors import InputError
from heartread.formats import apple_watch, opensignals
from heartread.formats.channels import JUDGED_ROWS, Hints
from heartread.formats.columns import Columns
from heartread.formats.table_layout import (
    MISSING,
    TYPESET_MINUS,
    WHITESPACE,
    find_layout,
    is_sample,
    split_row,
)

LONGEST_CELL = 4000
"""In characters, for a quoted cell that runs over several lines."""


class Table:
    def __init__(self, head: list[str], hints: Hints) -> None:
        """From its first lines."""
        layout = find_layout(head, None if hints.leads is None else len(hints.leads))
        if head[0].startswith(opensignals.SIGNATURE):
            layout = opensignals.described(layout, head)
        self.layout = apple_watch.described(layout, head[: layout.first_row])
        self._last_number = max(np.flatnonzero(layout.has_numbers), default=0)
        self.columns = Columns(self.layout.columns, self._judged(head), hints, self.layout.fs)

    def read(self, text: IO[str], **options: Any) -> Any:
        """The columns in use, from mended text that begins below the header."""
        types = {at: float if self.layout.has_numbers[at] else str for at in self.columns.used}
        return self._read_csv(text, usecols=self.columns.used, dtype=types, **options)

    def parse(self, lines: list[str]) -> pd.DataFrame:
        try:
            chunk = self.read(io.StringIO(self.mended("\n".join(["", *lines, ""]))))
        except ValueError as error:
            cell = self.bad_cell(enumerate(lines))
            raise InputError(f"{f'{cell[1]} is no number' if cell else error}. Mend it.") from error
        return self.checked(chunk)

    def checked(self, chunk: pd.DataFrame) -> pd.DataFrame:
        _check_ungrouped(chunk[self.columns.wanted].to_numpy())
        return chunk

    def mended(self, text: str) -> str:
        """Whole lines, as pandas must have them. Only a file's last line lacks its end."""
        text = text.replace(TYPESET_MINUS, "-").replace("\0", "")
        if '"' in text:
            text = self._without_stray_quotes(text)
        if len(self.layout.columns) > 1:
            last = text[text.rfind("\n") + 1 :]
            is_cut_off = len(split_row(last, self.layout.separator)) <= self._last_number
            return text.removesuffix(last) if is_cut_off else text
        # In a single column, a blank line or two is spacing, but more are missing samples.
        text = re.sub(r"\n[,;]+(?=\n|$)", "\n", text)
        return re.sub(r"\n{4,}", lambda run: "\n" + "nan\n" * (len(run[0]) - 1), text)

    def bad_cell(self, lines: Iterable[tuple[int, str]]) -> tuple[int, str] | None:
        """Among numbered lines, the first with text where a number belongs, and that text."""
        for number, line in lines:
            for at, cell in enumerate(split_row(line.replace("\0", ""), self.layout.separator)):
                if at in self.columns.used and self.layout.has_numbers[at] and not is_sample(cell):
                    return number, repr(cell[:40])
        return None

    def _without_stray_quotes(self, text: str) -> str:
        """A quotation mark that opens a cell and is not closed would swallow the rows below it.

        A note with a line break is told from that by spanning no more than one row of samples.
        """
        between = " \t" if self.layout.separator == WHITESPACE else re.escape(self.layout.separator)
        quoted = r'"(?:[^"\n]++|"")*+'
        cell = rf'(?: *+{quoted}"|(?! *+"))[^{between}\n]*+[{between}]'
        left_open = re.compile(rf"^(?:{cell})*+ *+(?P<open>{quoted})$", re.MULTILINE)
        closing = re.compile(r'(?:[^"]++|"")*+".*')
        kept, done = [], 0
        while line := left_open.search(text, done):
            rest = closing.match(text, line.end(), line.end() + LONGEST_CELL)
            spanned = (line[0] + rest[0]).replace('"', "").split("\n") if rest else []
            if rest and sum(map(self._is_row, spanned)) <= 1:
                kept.append(text[done : rest.end()])
                done = rest.end()
            else:
                kept += [text[done : line.start("open")], line["open"].replace('"', "")]
                done = line.end()
        return "".join([*kept, text[done:]])

    def _is_row(self, line: str) -> bool:
        cells = split_row(line, self.layout.separator)
        numeric = [at for at, found in enumerate(self.layout.has_numbers) if found]
        return any(cells) and all(at < len(cells) and is_sample(cells[at]) for at in numeric)

    def _judged(self, head: list[str]) -> pd.DataFrame:
        """The first rows. A cell that is no number is left for the full reading to report."""
        lines = head[self.layout.first_row :][: JUDGED_ROWS + 1]
        text = io.StringIO(self.mended("\n".join(["", *lines, ""])))
        numeric = self.layout.has_numbers
        types = {at: str for at, found in enumerate(numeric) if not found}
        rows = self._read_csv(text, usecols=range(len(numeric)), dtype=types, low_memory=False)
        for at in rows:
            if numeric[at] and rows[at].dtype.kind not in "iuf":
                cells = rows[at].astype(str).str.replace(",", ".")
                rows[at] = pd.to_numeric(cells, errors="coerce").astype(float)
        return rows

    def _read_csv(self, text: IO[str], **options: Any) -> Any:
        return pd.read_csv(
            text,
            sep=self.layout.separator,
            decimal=self.layout.decimal,
            names=range(len(self.layout.columns)),
            index_col=False,
            skipinitialspace=True,
            na_values=MISSING,
            **options,
        )


def _check_ungrouped(values: Array) -> None:
    """Whole numbers up to 999, and beside them only ones like 1.166, which mean 1166."""
    sizes = np.abs(values)
    largest = np.fmax.reduce(sizes, initial=0)
    for column in sizes.T[(largest >= 100) & (largest < 1000)]:
        parts = column[np.floor(column) < column]
        if len(parts) and 1 <= parts.min() <= parts.max() < 100 and (parts.round(2) != parts).any():
            raise InputError(
                f"numbers like {parts.max():.3f} seem to have a thousands separator. "
                "Save the table without one."
            )
