"""Tables whose columns have types: pandas DataFrames, and Parquet files."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from heartread.arrays import Array
from heartread.errors import InputError, check_extra
from heartread.formats.channels import JUDGED_ROWS, Channel, Hints
from heartread.formats.columns import Columns, Store, check_columns
from heartread.formats.table_layout import channel_of, start_in
from heartread.leads import names_ecg, usual_spelling
from heartread.recording import Recording, check_rate

_VALUES_PER_CHUNK = 1_000_000


def read_frame(frame: Any, fs: float | None, leads: list[str] | None, units: str) -> Recording:
    if fs is not None:
        check_rate(fs)
    frame = pd.DataFrame(frame)
    check_columns(frame.shape[1])
    own = {usual_spelling(_heading(name).name).casefold() for name in frame.columns}
    asked = {usual_spelling(name).casefold() for name in leads or ()}
    if leads and len(leads) == frame.shape[1] and not asked <= own:  # a new name for every column
        headings = [replace(_heading(name), name="") for name in frame.columns]
    else:
        headings = [_heading(name) for name in frame.columns]
    return _read([frame], headings, Hints(fs, units, leads), _Whole())


def read_parquet(path: Path, hints: Hints) -> Recording:
    check_extra("formats", "pyarrow")
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        check_columns(width := len(file.schema_arrow))
        batches = file.iter_batches(max(_VALUES_PER_CHUNK // max(width, 1), JUDGED_ROWS))
        frames = (batch.to_pandas() for batch in batches)
        first = next(frames, pd.DataFrame())
        return _read(chain([first], frames), list(map(_heading, first.columns)), hints, Store())


def _read(frames: Iterable[Any], headings: list[Channel], hints: Hints, store: Store) -> Recording:
    frames = iter(frames)
    first = next(frames)
    if first.empty:
        raise InputError("the table holds no samples. Check how it was made.")
    # An index of whole numbers without a name only numbers the rows.
    has_index = first.index.nlevels == 1 and (
        first.index.dtype.kind not in "iu" or first.index.name
    )
    headings = [*headings, _heading(first.index.name or "time")] if has_index else headings

    def numbered(frame: Any) -> Any:
        chunk = frame.set_axis(range(frame.shape[1]), axis=1).reset_index(drop=True)
        if has_index:
            chunk[frame.shape[1]] = frame.index
        return chunk.infer_objects()

    first = numbered(first)
    for at, heading in enumerate(headings):
        if (
            first[at].dtype.kind not in "iufmMb"
            and names_ecg(heading.name)
            and _holds_numbers(first[at])
        ):
            raise InputError(
                f"the column {heading.name} holds text. Make it numbers, as with pandas.to_numeric."
            )
    columns = Columns(headings, first.head(JUDGED_ROWS), hints, None)
    recording = columns.recording(chain([first], map(numbered, frames)), store)
    if columns.time_at is not None:
        recording.start = start_in([str(first[columns.time_at].iloc[0])])
    return recording


def _holds_numbers(cells: Any) -> bool:
    return bool(
        pd.to_numeric(cells.head(1000).astype(object), errors="coerce").notna().mean() > 0.5
    )


def _heading(label: object) -> Channel:
    text = " ".join(map(str, label)) if isinstance(label, tuple) else str(label)
    return channel_of("" if text.isdigit() or text.startswith("Unnamed: ") else text, "")


class _Whole(Store):
    """A frame is in memory already, and its recording must pickle."""

    def __init__(self) -> None:
        self._rows, self.n_samples = np.empty((0, 0)), 0

    def append(self, rows: Array, fs: float) -> None:
        self._rows, self.n_samples = rows, len(rows)

    def read(self, start: int, stop: int) -> Array:
        return self._rows[start:stop].copy()
