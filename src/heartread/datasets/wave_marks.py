"""The boundaries of P, QRS and T that cardiologists marked in LUDB and the QT Database."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from heartread.arrays import Array
from heartread.beats.vocabulary import KINDS_OF_SYMBOL
from heartread.datasets.annotated import read_annotations
from heartread.formats import read
from heartread.recording import Recording
from heartread.waves.windows import MARKS, P_OFF, P_ON, QRS_OFF, QRS_ON, T_PEAK

_MARGIN_S = 5
_FARTHEST_S = 0.7


@dataclass(frozen=True)
class MarkedLead:
    """The marked beats of one lead, in seconds."""

    peaks: Array
    """Of each QRS."""
    marks: Array
    """`(beats, MARKS)`; NaN where there is none."""
    waves: Array
    """`(beats, 2)`: whether each has a P wave and a T wave; -1 where the marking does not say."""


@dataclass(frozen=True)
class MarkedEcg:
    header: Path
    recording: Recording
    leads: list[MarkedLead]


def read_marked(header: Path, database: str) -> MarkedEcg:
    """A record of `ludb`, or the marked part of one of `qtdb`."""
    recording = read(header)
    if database == "ludb":
        leads = [
            _read_marks(header.with_suffix(f".{lead.lower()}"), recording.fs)
            for lead in recording.leads
        ]
        for lead in leads:  # the marking begins and ends with a QRS
            lead.waves[:1, 0] = np.where(lead.waves[:1, 0], 1, -1)
            lead.waves[-1:, 1] = np.where(lead.waves[-1:, 1], 1, -1)
        return MarkedEcg(header, _in_true_scale(recording, header), leads)
    both = _read_marks(header.with_suffix(".q1c"), recording.fs)
    start = max(int(both.peaks[0]) - _MARGIN_S, 0)
    both = MarkedLead(both.peaks - start, both.marks - start, both.waves)
    part = recording.crop(start, start + both.peaks[-1] + _MARGIN_S)
    return MarkedEcg(header, part, [both] * len(part.leads))


def _in_true_scale(recording: Recording, header: Path) -> Recording:
    """LUDB's gains squeeze each lead to a range of 1 mV. Its counts are microvolts."""
    lines = header.read_text().splitlines()[1 : 1 + len(recording.leads)]
    gains = [float(line.split()[2].partition("(")[0]) for line in lines]
    return Recording(recording.read() * gains, recording.fs, recording.leads, "uV")


def _read_marks(file: Path, fs: float) -> MarkedLead:
    annotations = read_annotations(file)
    times, symbols = np.pad(annotations.sample / fs, 1), np.array(["", *annotations.symbol, ""])
    onsets = np.where(np.roll(symbols, 1) == "(", np.roll(times, 1), np.nan)
    ends = np.where(np.roll(symbols, -1) == ")", np.roll(times, -1), np.nan)
    beats = np.flatnonzero(np.isin(symbols, list(KINDS_OF_SYMBOL)))
    marks = np.full((len(beats), len(MARKS)), np.nan)
    marks[:, QRS_ON], marks[:, QRS_OFF] = onsets[beats], ends[beats]
    for at in np.flatnonzero(symbols == "p"):
        row = np.searchsorted(beats, at)
        if row < len(beats) and times[beats[row]] - times[at] < _FARTHEST_S:
            marks[row, P_ON : P_OFF + 1] = onsets[at], times[at], ends[at]
    for at in np.flatnonzero(symbols == "t"):
        row = np.searchsorted(beats, at) - 1
        if row >= 0 and times[at] - times[beats[row]] < _FARTHEST_S:
            marks[row, T_PEAK:] = times[at], ends[at]
    return MarkedLead(times[beats], marks, np.isfinite(marks[:, [P_ON + 1, T_PEAK]]).astype(int))
