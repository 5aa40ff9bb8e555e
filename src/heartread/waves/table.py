"""The boundaries of every beat of a recording, as a table."""

from functools import partial

import numpy as np
import pandas as pd

from heartread.arrays import Array, spread, within
from heartread.beats.reading import DECIMALS, Reading
from heartread.beats.stretches import spans_of
from heartread.models import Model
from heartread.recording import Recording
from heartread.signal.conditioning import condition
from heartread.threads import side_by_side
from heartread.waves.boundaries import Boundaries, LeadMarks, across_leads, in_each_lead
from heartread.waves.windows import (
    MARKS,
    NEIGHBOURS,
    P_ON,
    P_PEAK,
    QRS_OFF,
    QRS_ON,
    T_OFF,
    T_PEAK,
    cut,
    neighbours_mean,
)

ALL_LEADS_UP_TO_S = 120
"""A longer recording is read in its clearest lead, and in the next two only where that fails."""
_MOST_LEADS, _N_PROBES, _BEATS_IN_PROBE = 3, 8, 4
_BLOCK_S, _MARGIN_S, _FARTHEST_NEIGHBOUR_S = 300, 2, 10
_CLEAR_QRS_S, _CLEAR_T_S = 0.015, 0.04
_PACED_REACH, _SAME_DELAY_S = 2, 0.02
_EDGES = [P_ON, QRS_ON, QRS_OFF, T_OFF]


def wave_table(
    recording: Recording,
    reading: Reading,
    model: Model,
    start_s: float = 0,
    end_s: float | None = None,
) -> pd.DataFrame:
    """The boundaries and intervals of each beat; NaN where a wave is absent or cannot be seen.

    Args:
        recording: The ECG.
        reading: Its beats, whose row numbers are the table's index.
        model: A model of the task `waves`.
        start_s: Only beats from this time on.
        end_s: Only beats before this time.

    Example:
        >>> wave_table(recording, analysis.reading, shipped("waves"), 60, 70)  # doctest: +SKIP
    """
    times = reading.times
    first, stop = np.searchsorted(times, [start_s, np.inf if end_s is None else end_s]).tolist()
    rows = np.arange(max(first - _PACED_REACH, 0), min(stop + _PACED_REACH, len(times)))
    marks = np.empty((0, len(MARKS)))
    if len(rows):
        sparing = recording.duration_s > ALL_LEADS_UP_TO_S and len(recording.leads) > 1
        leads = np.arange(len(recording.leads))
        if sparing:
            leads = _clearest_leads(recording, times, model)
        parts = np.split(rows, np.flatnonzero(np.diff(times[rows] // _BLOCK_S)) + 1)
        blocks = (_Block(recording, times, part, leads) for part in parts)
        marks = np.concatenate(list(side_by_side(partial(_marks, model, sparing), blocks)))
    found = Boundaries(*_without_impossible(marks, reading, rows).round(DECIMALS).T)
    columns = {f"{name}_s": getattr(found, name) for name in MARKS}
    columns |= {name: getattr(found, name).round(1) for name in ("pr_ms", "qrs_ms", "qt_ms")}
    return pd.DataFrame(columns, index=rows).reindex(pd.RangeIndex(first, stop))


class _Block:
    """Some beats in a row, cut from the signal with their neighbours."""

    def __init__(self, recording: Recording, times: Array, rows: Array, leads: Array) -> None:
        around = times[max(rows[0] - NEIGHBOURS, 0) : rows[-1] + NEIGHBOURS + 1]
        first, last = times[rows[[0, -1]]]
        around = around[around.clip(first, last) - around < _FARTHEST_NEIGHBOUR_S]
        around = around[around < last + _FARTHEST_NEIGHBOUR_S]
        # Whole seconds put any part of a recording on the same grid.
        start = round(max(int(around[0]) - _MARGIN_S, 0) * recording.fs)
        samples = recording.read(start, round((around[-1] + _MARGIN_S) * recording.fs))
        self._signal, self._fs = condition(samples[:, leads], recording.fs)
        start_s = start / recording.fs
        centres = np.round((around - start_s) * self._fs).astype(int)
        self._centres = centres.clip(0, len(self._signal) - 1)
        self._own = np.searchsorted(around, first) + np.arange(len(rows))
        self.centres_s = start_s + self._centres[self._own] / self._fs

    def read(self, model: Model, leads: slice, beats: Array | slice = np.s_[:]) -> LeadMarks:
        windows, own = cut(self._signal[:, leads], self._centres), self._own[beats]
        pairs = np.stack([windows[own], neighbours_mean(windows)[own]], axis=2)
        return in_each_lead(pairs, self._fs, model)


def _clearest_leads(recording: Recording, times: Array, model: Model) -> Array:
    """By the errors that the delineator expects in a few places, the best first."""
    leads, spreads = np.arange(len(recording.leads)), []
    for first in spread(np.arange(len(times)), _N_PROBES + 2)[1:-1] if len(times) > 2 else [0]:
        rows = np.arange(first, min(first + _BEATS_IN_PROBE, len(times)))
        rows = rows[times[rows] < times[first] + _FARTHEST_NEIGHBOUR_S]
        spreads.append(_Block(recording, times, rows, leads).read(model, np.s_[:]).spread)
    logs = np.log(np.concatenate(spreads)[..., _EDGES].clip(max=0.1))
    return np.asarray(logs.mean(axis=(0, 2)).argsort(kind="stable")[:_MOST_LEADS])


def _marks(model: Model, sparing: bool, block: _Block) -> Array:
    found = block.read(model, np.s_[:1] if sparing else np.s_[:])
    marks = across_leads(found, model)
    errors = found.spread[:, 0]
    unclear = (errors[:, QRS_ON] > _CLEAR_QRS_S) | (errors[:, T_OFF] > _CLEAR_T_S)
    if sparing and unclear.any():
        others = block.read(model, np.s_[1:], unclear)
        joined = (np.concatenate([a[unclear], b], 1) for a, b in zip(found, others, strict=True))
        marks[unclear] = across_leads(LeadMarks(*joined), model)
    return np.asarray(marks + block.centres_s[:, None])


def _without_impossible(marks: Array, reading: Reading, rows: Array) -> Array:
    """Less the waves that the rhythm rules out, or that reach into another beat or a gap."""
    neighbours = np.concatenate([[0], reading.times, [reading.duration_s]])
    lost = (marks < neighbours[rows, None]) | (marks > neighbours[rows + 2, None])
    lost |= within(marks, spans_of(reading.stretches))
    no_p = lost[:, :QRS_ON].any(axis=1) | reading.beats["af"][rows] | (reading.labels[rows] == "V")
    # A pacemaker that follows the atria keeps one delay. Other P waves are there by chance.
    delays = np.pad(marks[:, QRS_ON] - marks[:, P_PEAK], _PACED_REACH, constant_values=np.nan)
    alike = sum(
        np.abs(delays[shift:][: len(rows)] - delays[_PACED_REACH:][: len(rows)]) < _SAME_DELAY_S
        for shift in range(2 * _PACED_REACH + 1)
    )
    no_p |= (reading.labels[rows] == "Q") & (alike <= _PACED_REACH)
    marks[no_p, :QRS_ON] = marks[lost[:, T_PEAK:].any(axis=1), T_PEAK:] = marks[lost] = np.nan
    return marks
