"""Rate and burdens in each of a row of periods: the hours, or the columns of a chart."""

from collections.abc import Sequence
from datetime import datetime, time

import numpy as np

from heartread.arrays import Array, covered_until, without
from heartread.beats.reading import Reading
from heartread.rhythm.episodes import CATEGORIES, Episode, spans_of_episodes, spans_of_kind

HOUR_S, DAY_S = 3600, 86400
RATE_INTERVALS = 8
LONGEST_RATE_WINDOW_S = 9.0
"""So that one ten-second strip shows all the beats that a rate was taken from."""
_RUN_KINDS = {category.kind for category in CATEGORIES if category.form == "run"}


def running_rate(reading: Reading, episodes: Sequence[Episode]) -> tuple[Array, Array]:
    """At each beat, the rate up to it (NaN if unknown) and the row of the first beat counted.

    It is taken over 8 intervals, or as many as fit in 9 s. At the end of a shorter run it is the
    run's own rate, so that no run is faster than the highest rate or slower than the lowest.
    """
    times, rows = reading.times, np.arange(len(reading.times))
    n_intervals = min(RATE_INTERVALS, len(times) - 1)
    firsts = (rows - n_intervals).clip(min=0)
    slow = np.flatnonzero(times - times[firsts] > LONGEST_RATE_WINDOW_S)
    firsts[slow] = np.searchsorted(times, times[slow] - LONGEST_RATE_WINDOW_S)
    is_full = rows >= max(n_intervals, 1)
    is_full[slow] = times[slow] - times[firsts[slow]] >= LONGEST_RATE_WINDOW_S / 2
    gaps = np.flatnonzero(np.isnan(reading.intervals))
    following = np.minimum(gaps[:, None] + np.arange(RATE_INTERVALS), len(times) - 1)
    is_full[following[firsts[following] < gaps[:, None]]] = False

    short_runs = spans_of_episodes(
        e for e in episodes if e.kind in _RUN_KINDS and e.duration_s <= LONGEST_RATE_WINDOW_S
    )
    run_firsts, run_lasts = np.searchsorted(times, short_runs).clip(max=len(times) - 1).T
    firsts[run_lasts], is_full[run_lasts] = run_firsts, run_lasts > run_firsts
    return 60 * (rows - firsts) / np.where(is_full, times - times[firsts], np.nan), firsts


def by_period(reading: Reading, episodes: Sequence[Episode], edges: Array) -> dict[str, Array]:
    """A column for each figure, with a row for each period between `edges`. NaN if unknown."""
    bounds = np.searchsorted(reading.times, edges)
    unreadable = spans_of_kind(episodes, "unreadable")

    def total(values: Array) -> Array:
        sums = np.add.reduceat(np.append(values, False), bounds)[:-1]
        return np.where(np.diff(bounds) > 0, sums, 0)

    def extreme(function: np.ufunc, values: Array) -> Array:
        found = function.reduceat(np.append(values, np.nan), bounds)[:-1]
        return np.where(np.diff(bounds) > 0, found, np.nan)

    known, (rate, _) = ~np.isnan(reading.intervals), running_rate(reading, episodes)
    known_s = total(np.where(known, reading.intervals, 0))
    mean = 60 * total(known) / np.where(known_s > 0, known_s, np.nan)
    vt = (e for e in episodes if e.kind == "ventricular_run" and e.is_fast)
    return {
        "start_s": edges[:-1],
        "readable_s": np.diff(edges - covered_until(edges, unreadable)).round(6).clip(min=0),
        "n_beats": np.diff(bounds),
        "mean_heart_rate_bpm": mean,
        "min_heart_rate_bpm": np.fmin(extreme(np.fmin, rate), mean),
        "max_heart_rate_bpm": np.fmax(extreme(np.fmax, rate), mean),
        "n_ventricular": total(reading.labels == "V"),
        "n_supraventricular": total(reading.labels == "S"),
        "af_s": seconds_in(edges, without(spans_of_kind(episodes, "af"), unreadable)),
        "n_pauses": np.diff(np.searchsorted(spans_of_kind(episodes, "pause")[:, 0], edges)),
        "n_vt": count_in(edges, spans_of_episodes(vt)),
        "vf_s": seconds_in(edges, spans_of_kind(episodes, "vf")),
    }


def seconds_in(edges: Array, spans: Array) -> Array:
    """How much of sorted, disjoint `spans` lies in each period."""
    return np.diff(covered_until(edges, spans))


def count_in(edges: Array, spans: Array) -> Array:
    """How many of sorted, disjoint `spans` reach into each period."""
    begun = np.searchsorted(spans[:, 0], edges[1:])
    return np.asarray(begun - np.searchsorted(spans[:, 1], edges[:-1], side="right"))


def as_rows(columns: dict[str, Array]) -> list[dict[str, float | None]]:
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [{n: v if v == v else None for n, v in zip(columns, row, strict=True)} for row in rows]


def edges_every(step_s: float, duration_s: float, clock_s: float = 0) -> Array:
    """From 0 to `duration_s`, at each whole step of a clock that reads `clock_s` at the start."""
    first = -clock_s % step_s or step_s
    return np.concatenate([[0], np.arange(first, duration_s, step_s), [duration_s]])


def seconds_after_midnight(start: datetime | time) -> int:
    return HOUR_S * start.hour + 60 * start.minute + start.second
