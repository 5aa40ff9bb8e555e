"""Errors of wave boundaries, against those that cardiologists marked."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from heartread.arrays import Array, nearest
from heartread.beats.reading import run_models
from heartread.datasets.wave_marks import MarkedEcg, MarkedLead
from heartread.models import Models
from heartread.recording import Recording
from heartread.waves.table import wave_table
from heartread.waves.windows import MARKS, P_ON

MISS_MS = 150
"""What a missing mark counts, and the most that any counts."""
Delineator = Callable[[Recording], tuple[Array, Array]]
"""From one lead to its beats' times, and their `(beats, MARKS)` marks in seconds."""


def with_models(models: Models) -> Delineator:
    """The whole way that `analysis.waves` goes, from finding the beats."""

    def delineate(lead: Recording) -> tuple[Array, Array]:
        reading = run_models(lead, models).reading
        return reading.times, wave_table(lead, reading, models["waves"]).to_numpy()[:, : len(MARKS)]

    return delineate


def lead_errors(marked: MarkedLead, times: Array, marks: Array) -> pd.DataFrame:
    """A row for each marked beat: absolute errors in ms, and whether a P wave was invented."""
    found = np.vstack([marks, np.full(len(MARKS), np.nan)])[
        nearest(marked.peaks, times, MISS_MS / 1000)
    ]
    errors = np.fmin(1000 * np.abs(found - marked.marks), MISS_MS)
    table = pd.DataFrame(np.where(np.isnan(marked.marks), np.nan, errors), columns=list(MARKS))
    table["invented_p"] = np.where(marked.waves[:, 0] == 0, np.isfinite(found[:, P_ON]), np.nan)
    return table


def boundary_errors(ecgs: Iterable[MarkedEcg], delineate: Delineator) -> pd.DataFrame:
    """As `lead_errors`, for every lead of every ECG, each read on its own."""
    tables = []
    for ecg in ecgs:
        samples, fs = ecg.recording.read(), ecg.recording.fs
        for column, marked in enumerate(ecg.leads):
            table = lead_errors(marked, *delineate(Recording(samples[:, column], fs)))
            tables.append(table.assign(record=ecg.header.stem, lead=ecg.recording.leads[column]))
    return pd.concat(tables, ignore_index=True)
