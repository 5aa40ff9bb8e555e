"""LabChart's text export: blocks, each with `Key=` lines above its rows and a start of its own."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby, islice
from typing import IO

import numpy as np
import pandas as pd

from heartread.arrays import Array
from heartread.errors import InputError
from heartread.formats.channels import Channel, Hints, Selection, select_ecg
from heartread.formats.columns import Store
from heartread.formats.gaps import with_gaps
from heartread.formats.time_column import seconds_per
from heartread.recording import Recording

SIGNATURE = "Interval="
_EXCEL_EPOCH = datetime(1899, 12, 30)
_ROWS_PER_CHUNK, _LONGEST_LINE = 100_000, 100_000
_UNKNOWN_BREAK_S = 1


@dataclass(frozen=True)
class _Block:
    fs: float
    channels: list[Channel]
    start: datetime | None
    counts_from_start: bool
    """Whether the time column holds seconds since `start`."""


def read_labchart(text: IO[str], hints: Hints) -> Recording:
    store, bounds, starts = Store(), [0], []
    first: tuple[Selection, float] | None = None
    for block, lines in _blocks(text):
        chosen = select_ecg(block.channels, hints)
        first = first or (chosen, block.fs)
        if (chosen.leads, block.fs) != (first[0].leads, first[1]):
            raise InputError("its blocks differ in rate or channels. Export them one at a time.")
        fs, start = hints.rate(block.fs), block.start
        while rows := list(islice(lines, _ROWS_PER_CHUNK)):
            cells = rows[0].partition("\t#")[0].rstrip().split("\t")  # a comment ends the row
            n_before = max(len(cells) - len(block.channels), 0)  # time and date are optional
            if start and n_before and block.counts_from_start and store.n_rows == bounds[-1]:
                start += timedelta(seconds=_number(cells[n_before - 1]))
            columns = [n_before + index for index in chosen.indices]
            store.append(_samples(rows, columns) * chosen.to_millivolts, fs)
        bounds.append(store.n_rows)
        starts.append(start)
    if first is None:
        raise InputError("no rows of samples follow the header. Export the file again.")
    onsets = _onsets(starts, np.diff(bounds), fs)
    recording = with_gaps(first[0], store.read, np.array(bounds), onsets, fs)
    recording.start = starts[0]
    if len(starts) > 1 and None in starts:
        recording.warnings += (
            "The file does not say when its blocks began. Each follows a gap of 1 s.",
        )
    return recording


def _blocks(text: IO[str]) -> Iterator[tuple[_Block, Iterator[str]]]:
    def is_setting(line: str) -> bool:
        return line[0].isalpha() and line.partition("\t")[0].rstrip().endswith("=")

    lines = filter(str.strip, iter(lambda: text.readline(_LONGEST_LINE), ""))
    settings: dict[str, list[str]] = {}
    for are_settings, run in groupby(lines, is_setting):
        if are_settings:
            pairs = (line.rstrip("\n").partition("=") for line in run)
            settings = {key: values.split("\t")[1:] for key, _, values in pairs}
        else:
            yield _block(settings), run


def _block(settings: dict[str, list[str]]) -> _Block:
    if not settings.get("Interval") or not settings.get("ChannelTitle"):
        raise InputError("its header lacks Interval or ChannelTitle. Export it with the header.")
    interval, _, unit = settings["Interval"][0].partition(" ")
    fs = 1 / (_number(interval) * (seconds_per(unit) or 1))
    titles = [title.strip() for title in settings["ChannelTitle"]]
    ranges = dict(enumerate(cell.strip().rpartition(" ")[2] for cell in settings.get("Range", [])))
    named = {at: cell for at, cell in enumerate(settings.get("UnitName", [])) if cell.strip("* ")}
    days = next(iter(settings.get("ExcelDateTime", [])), "").strip()
    return _Block(
        round(fs) if abs(round(fs) / fs - 1) < 1e-4 else fs,
        [Channel(title, (ranges | named).get(at, "")) for at, title in enumerate(titles) if title],
        _EXCEL_EPOCH + timedelta(seconds=round(_number(days) * 86400, 4)) if days else None,
        settings.get("TimeFormat", [""])[:1] == ["StartOfBlock"],
    )


def _number(cell: str) -> float:
    return float(cell.replace(",", "."))


def _samples(rows: list[str], columns: list[int]) -> Array:
    text = io.StringIO("".join(rows).replace(",", "."))
    frame = pd.read_csv(
        text,
        sep="\t",
        names=range(max(columns) + 1),
        usecols=columns,
        index_col=False,
        dtype=float,
        quoting=csv.QUOTE_NONE,
    )
    return np.asarray(frame[columns])


def _onsets(starts: list[datetime | None], lengths: Array, fs: float) -> Array:
    """Each block at its own time, but never before the end of the last."""
    onsets = [0.0]
    for start, length in zip(starts[1:], lengths, strict=False):
        end = onsets[-1] + length
        due = (start - starts[0]).total_seconds() * fs if start and starts[0] else -np.inf
        onsets.append(max(due, end) if due > end - 1 else end + _UNKNOWN_BREAK_S * fs)
    return np.array(onsets)
