"""The same figures for the day and for the night, by the recorder's clock."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from heartread.arrays import Array
from heartread.beats.reading import Reading
from heartread.rhythm.episodes import Episode
from heartread.rhythm.periods import HOUR_S, by_period, edges_every

NIGHT_FROM_H, NIGHT_UNTIL_H = 22, 6
_SHORTEST_S = HOUR_S
_FEWEST_NN = 300


@dataclass(frozen=True)
class PartOfDay:
    readable_s: float
    n_beats: int
    mean_heart_rate_bpm: float
    min_heart_rate_bpm: float
    max_heart_rate_bpm: float
    ventricular_per_hour: float
    supraventricular_per_hour: float
    af_burden: float
    n_pauses: int
    sdnn_ms: float | None
    rmssd_ms: float | None


def is_night(clock_s: Array) -> Array:
    """For seconds since a midnight."""
    hours = clock_s // HOUR_S % 24
    return np.asarray((hours >= NIGHT_FROM_H) | (hours < NIGHT_UNTIL_H))


def day_and_night(
    reading: Reading, episodes: Sequence[Episode], is_nn: Array, clock_s: int
) -> tuple[PartOfDay | None, PartOfDay | None]:
    """For a recording that starts `clock_s` after midnight. A part needs an hour of beats."""
    edges = edges_every(HOUR_S, reading.duration_s, clock_s)
    hours, night_hours = by_period(reading, episodes, edges), is_night(clock_s + edges[:-1])
    night_beats = is_night(clock_s + reading.times)
    day, night = (
        _part(
            {name: column[night_hours == at_night] for name, column in hours.items()},
            reading.intervals[night_beats == at_night],
            is_nn[night_beats == at_night],
        )
        for at_night in (False, True)
    )
    return day, night


def _part(hours: dict[str, Array], intervals: Array, is_nn: Array) -> PartOfDay | None:
    if np.nansum(intervals) < _SHORTEST_S:
        return None
    readable_s = float(hours["readable_s"].sum())
    changes = np.diff(intervals)[is_nn[:-1] & is_nn[1:]]
    has_hrv = len(changes) >= _FEWEST_NN
    return PartOfDay(
        readable_s=readable_s,
        n_beats=len(intervals),
        mean_heart_rate_bpm=float(60 / np.nanmean(intervals)),
        min_heart_rate_bpm=float(np.nanmin(hours["min_heart_rate_bpm"])),
        max_heart_rate_bpm=float(np.nanmax(hours["max_heart_rate_bpm"])),
        ventricular_per_hour=float(HOUR_S * hours["n_ventricular"].sum() / readable_s),
        supraventricular_per_hour=float(HOUR_S * hours["n_supraventricular"].sum() / readable_s),
        af_burden=min(float(hours["af_s"].sum() / readable_s), 1.0),
        n_pauses=int(hours["n_pauses"].sum()),
        sdnn_ms=float(1000 * intervals[is_nn].std(ddof=1)) if has_hrv else None,
        rmssd_ms=float(1000 * np.sqrt(np.mean(changes**2))) if has_hrv else None,
    )
