"""A table of any origin, with a row for each sample: what its columns hold, and its recording."""

import weakref
from collections.abc import Iterable, Sequence
from tempfile import SpooledTemporaryFile
from threading import Lock

import numpy as np
import pandas as pd

from heartread.arrays import Array
from heartread.errors import InputError
from heartread.formats.channels import Channel, Hints, counts, select_ecg
from heartread.formats.gaps import with_gaps
from heartread.formats.time_column import (
    CLOCK,
    TimeColumn,
    clock_seconds,
    epoch_seconds,
    looks_like_time,
    names_time,
)
from heartread.leads import is_known_lead, names_ecg
from heartread.recording import MAX_FS, Recording, check_length

MAX_COLUMNS = 512


def check_columns(n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise InputError(
            f"{n_columns} columns is past the limit of {MAX_COLUMNS}. "
            "Samples must run down the rows, with one column for each lead."
        )


class Columns:
    """Judged by their headings and by `head`, the first rows. Frames label them 0, 1, 2..."""

    def __init__(
        self, headings: Sequence[Channel], head: pd.DataFrame, hints: Hints, fs: float | None
    ) -> None:
        self._headings, self._hints, self._stated_fs = headings, hints, fs
        numbers = {at: _floats(head[at]) for at in head if head[at].dtype.kind in "iuf"}
        self.time_at = self._time_column(head, numbers)
        self._is_clock = self.time_at not in numbers
        signals = [at for at in numbers if at != self.time_at]
        self.chosen = select_ecg(
            [headings[at] for at in signals], hints, [numbers[at] for at in signals]
        )
        self.wanted = [signals[index] for index in self.chosen.indices]
        self.used = self.wanted + ([] if self.time_at is None else [self.time_at])

    def samples(self, chunk: pd.DataFrame) -> Array:
        scales = [(self._headings[at].gain, self._headings[at].offset) for at in self.wanted]
        gains, offsets = self.chosen.to_millivolts * np.transpose(scales)
        return np.asarray(_floats(chunk[self.wanted]) * gains + offsets)

    def timed(self, chunk: pd.DataFrame) -> tuple[Array, Array]:
        """The times and the samples, without rows that are empty."""
        times, samples = _seconds(chunk[self.time_at]), self.samples(chunk)
        if (is_timed := np.isfinite(times)).all():
            return times, samples
        if (untimed := ~is_timed & ~np.isnan(samples).all(axis=1)).any():
            row = chunk.index[untimed][0] + 1
            raise InputError(f"sample {row} has no time. Fill the time column, or remove it.")
        return times[is_timed], samples[is_timed]

    def new_clock(self) -> TimeColumn:
        assert self.time_at is not None
        return TimeColumn(self._headings[self.time_at], self._is_clock)

    def recording(self, chunks: Iterable[pd.DataFrame], store: Store) -> Recording:
        if self.time_at is None:
            fs = self._hints.rate(self._stated_fs)  # before the long part of the work
            for chunk in chunks:
                store.append(self.samples(chunk), fs)
            return self.chosen.recording(store.read, store.n_samples, fs)
        clock = self.new_clock()
        for times, samples in map(self.timed, chunks):
            clock.add(times)
            store.append(samples, clock.rate() or self._hints.fs or MAX_FS)
        fs = clock.agreed_rate(self._hints, self._stated_fs)
        if pieces := clock.pieces():
            return with_gaps(self.chosen, store.read, *pieces, fs)
        return self.chosen.recording(store.read, store.n_samples, fs)

    def _time_column(self, head: pd.DataFrame, numbers: dict[int, Array]) -> int | None:
        """Of several, the one with the finest stamps."""

        def is_named(at: int) -> bool:
            heading = self._headings[at]
            if names_time(heading) and names_ecg(heading.name):  # `ecg_time`, or `realtime ECG`
                return at in numbers and counts(numbers[at])
            return names_time(heading)

        named = [at for at in range(len(self._headings)) if is_named(at)]
        firsts = {
            at: str(next(iter(head[at].dropna()), ""))[:60] for at in head if at not in numbers
        }
        clocks = [
            at for at, cell in firsts.items() if head[at].dtype.kind in "mM" or CLOCK.search(cell)
        ]
        found: list[int] = [at for at in named if at in numbers] + clocks
        found = found or [
            at
            for at, values in numbers.items()
            if len(numbers) > 1
            and not is_known_lead(self._headings[at].name)
            and looks_like_time(values)
        ]
        if named and not found and not (self._hints.fs or self._stated_fs):
            raise InputError(
                f"the time column holds {firsts[named[0]]!r}, which is no time. "
                "Mend it, or pass `fs=`."
            )
        if len(found) < 2:
            return next(iter(found), None)
        return max(found, key=lambda at: self._fineness(at, head[at], at not in numbers))

    def _fineness(self, at: int, cells: pd.Series, is_clock: bool) -> tuple[bool, bool]:
        clock, times = TimeColumn(self._headings[at], is_clock), _seconds(cells)
        times = times[np.isfinite(times)]
        if not counts(times):
            return False, False
        try:
            clock.add(times)
        except InputError:  # it wraps around
            return False, False
        return clock.rate() is not None, True


def _floats(cells: pd.Series | pd.DataFrame) -> Array:
    return np.asarray(cells.to_numpy(float, na_value=np.nan))


def _seconds(cells: pd.Series) -> Array:
    match cells.dtype.kind:
        case "i" | "u" | "f":
            return _floats(cells)
        case "M":
            return epoch_seconds(cells)
        case "m":
            return _floats(cells.dt.total_seconds())
    return clock_seconds(cells.astype("string"))


class Store:
    """Parsed rows, kept in a nameless temporary file once they outgrow memory."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(64_000_000)  # noqa: SIM115 - lives with the recording
        weakref.finalize(self, self._file.close)
        self._lock = Lock()
        self._n_leads = self.n_rows = 0
        self.n_samples = 0
        """Up to the last row that is not empty."""

    def append(self, rows: Array, fs: float) -> None:
        check_length(self.n_rows + len(rows), fs)
        self._file.write(rows.astype(float, copy=False).tobytes())
        filled = np.flatnonzero(~np.isnan(rows).all(axis=1))
        if len(filled):
            self.n_samples = self.n_rows + int(filled[-1]) + 1
        self.n_rows, self._n_leads = self.n_rows + len(rows), rows.shape[1]

    def read(self, start: int, stop: int) -> Array:
        rows = np.empty((stop - start, self._n_leads))
        with self._lock:
            self._file.seek(start * rows.strides[0])
            self._file.readinto(rows.data)
        return rows
