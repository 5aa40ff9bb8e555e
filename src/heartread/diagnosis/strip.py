"""Which ten seconds of a recording are diagnosed."""

import numpy as np

from heartread.arrays import Array, covered_until, spread
from heartread.beats.reading import Reading
from heartread.beats.stretches import spans_of
from heartread.diagnosis.parts import FEWEST_BEATS
from heartread.signal.resting import STRIP_S

RESTING_S = 120
"""Anything longer is monitoring, whose beginning is seldom its cleanest or most typical part."""
_N_CANDIDATES = 5
_HEAD_START = 0.2  # of a resting ECG's first ten seconds: about one odd beat

Span = tuple[float, float]


def candidate_strips(reading: Reading, start_s: float | None = None) -> list[Span]:
    """The best first. With `start_s`, only the readable part of the ten seconds from there."""
    if start_s is not None:
        start_s = max(min(start_s, reading.duration_s - STRIP_S), 0)
        return [_first_readable(reading, start_s, min(start_s + STRIP_S, reading.duration_s))]
    first = _first_readable(reading, 0, reading.duration_s)
    return (_typical(reading, first[0]) if reading.duration_s >= 2 * STRIP_S else []) or [first]


def _first_readable(reading: Reading, start_s: float, end_s: float) -> Span:
    """The first ten seconds that nothing interrupts or, failing that, the longest stretch."""
    edges = np.array([start_s, *spans_of(reading.stretches).ravel(), end_s]).clip(start_s, end_s)
    readable = edges.reshape(-1, 2)
    start, end = readable[np.minimum(np.diff(readable), STRIP_S).argmax()].tolist()
    return start, min(end, start + STRIP_S)


def _typical(reading: Reading, start_s: float) -> list[Span]:
    """Clean, at the usual rate, and in the usual rhythm; each from its own part of the whole."""
    edges = np.arange(start_s, reading.duration_s + 1e-6, STRIP_S)
    bounds = np.searchsorted(reading.times, edges)
    counts = np.diff(bounds)
    unbroken = np.diff(covered_until(edges, spans_of(reading.stretches))) == 0
    usable = np.flatnonzero(unbroken & (counts >= FEWEST_BEATS))
    if not len(usable):
        return []

    def mean(values: Array) -> Array:
        totals = np.cumulative_sum(values, dtype=float, include_initial=True)
        return np.asarray(np.diff(totals[bounds])[usable] / counts[usable])

    kinds, af = reading.beats["kind"], reading.beats["af"]
    odd = (kinds != np.bincount(kinds).argmax()) | (af != (af.mean() > 0.5))
    logs = np.log(np.nan_to_num(reading.intervals, nan=1).clip(min=0.1))
    faults = (
        2 * mean(odd)
        + mean(np.abs(logs - np.median(spread(logs, 10_000))))
        + 3 * mean(1 - np.nan_to_num(reading.beats["quality"], nan=1))
    )
    faults[0] -= _HEAD_START * (reading.duration_s <= RESTING_S)
    parts = np.array_split(np.arange(len(usable)), min(_N_CANDIDATES, len(usable)))
    best = sorted((part[faults[part].argmin()] for part in parts), key=lambda at: faults[at])
    return [(start, start + STRIP_S) for start in edges[usable[best]].tolist()]
