"""What the text of a WFDB header tells at a glance."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_NUMBER = r"\d+(?:\.\d*)?"
# Challenge 2020 adds the day on which the file was made, in a form that is not WFDB's.
_PLAIN_RECORD = re.compile(
    rf"[\w.-]+ (\d+) ({_NUMBER}) ([1-9]\d*)(?: \d\d-[A-Za-z]{{3}}-\d{{4}} [\d:]{{8}})?", re.ASCII
)
_PLAIN_SIGNAL = re.compile(
    rf"([\w.-]+) 16(?:x1)?(?:\+(\d+))? ({_NUMBER})(?:\((-?\d+)\))?(?:/(\w+))? "
    r"\d+ (-?\d+) -?\d+ -?\d+ 0 ([!-~][ -~]*)",
    re.ASCII,
)


class PlainSignal(NamedTuple):
    file_name: str
    byte_offset: int
    adc_gain: float
    baseline: int
    units: str
    name: str
    format: str = "16"
    samples_per_frame: int = 1
    skew: int = 0


class PlainHeader(NamedTuple):
    """With the names that wfdb's own headers have."""

    n_signals: int
    fs: float
    n_frames: int
    signals: tuple[PlainSignal, ...]
    comments: tuple[str, ...]
    base_time: None = None
    base_datetime: None = None


def plain_header(text: str) -> PlainHeader | None:
    """The header of one file of 16-bit rows, as twelve-lead databases have; None for any other.

    Importing wfdb, and its parsing, take longer than analysing such a record.
    """
    lines = [line for line in map(str.strip, text.split("\n")) if line]
    fields = [line for line in lines if line[0] != "#"]
    if not fields or not (record := _PLAIN_RECORD.fullmatch(fields[0])):
        return None
    signals = []
    for line in fields[1:]:
        if not (signal := _PLAIN_SIGNAL.fullmatch(line)):
            return None
        file, offset, gain, baseline, units, zero, name = signal.groups()
        scale = float(gain), int(baseline or zero), units or "mV"
        signals.append(PlainSignal(file, int(offset or 0), *scale, name))
    if len({signal.file_name for signal in signals}) != 1:
        return None
    comments = tuple(line[1:] for line in lines if line[0] == "#")
    return PlainHeader(int(record[1]), float(record[2]), int(record[3]), tuple(signals), comments)


def is_challenge_2020(path: Path) -> bool:
    """That Challenge's headers name the record `NAME.mat` and give a date that is not WFDB's."""
    return "".join(record_line(path)[:1]).endswith(".mat")


def record_line(path: Path) -> list[str]:
    return next(_lines(path), [])


def part_names(path: Path) -> set[str]:
    """The files that belong to this record: its signal files, or its segments' headers."""
    lines = _lines(path)
    suffix = ".hea" if "/" in "".join(next(lines, [])[:1]) else ""
    return {fields[0] + suffix for fields in lines}


def _lines(path: Path) -> Iterator[list[str]]:
    lines = (line.split(None, 4) for line in path.read_bytes().decode("latin-1").splitlines())
    return (fields for fields in lines if fields and not fields[0].startswith("#"))
