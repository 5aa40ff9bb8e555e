"""Which of a reading's intervals are normal to normal, and their variability in the summary."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from heartread.arrays import Array, within
from heartread.beats.reading import LABEL_OF_KIND, Reading
from heartread.rhythm.episodes import Episode, EpisodeKind, spans_of_kind
from heartread.variability.intervals import Intervals, is_possible, out_of_step
from heartread.variability.measures import standard_measures

# Their beats may be labelled N, yet the sinus node does not time them.
_NOT_SINUS: tuple[EpisodeKind, ...] = ("av_block", "wide_complex_tachycardia")
_CLEAR_QUALITY = 0.7


@dataclass(frozen=True)
class Variability:
    n_intervals: int
    mean_nn_ms: float
    sdnn_ms: float
    rmssd_ms: float
    pnn50: float
    sdann_ms: float | None
    sdnn_index_ms: float | None
    vlf_ms2: float | None
    lf_ms2: float | None
    hf_ms2: float | None
    lf_hf: float | None
    usable: float | None = None
    """The share of the recording that lies in normal intervals."""


def normal_to_normal(reading: Reading, episodes: Sequence[Episode] = ()) -> Array:
    """For each beat, whether the interval that it ends lies between two sinus beats."""
    is_sinus = (LABEL_OF_KIND == "N")[reading.beats["kind"]] & ~reading.beats["af"]
    ms = 1000 * reading.intervals
    normal = is_sinus & np.roll(is_sinus, 1) & is_possible(ms)
    for kind in _NOT_SINUS:
        if len(spans := spans_of_kind(episodes, kind)):
            overlap = within(reading.times, spans)
            normal &= ~(overlap | np.roll(overlap, 1))
    # In clear signal the labels are the better judge: a sinus rhythm may jump too.
    if (is_poor := reading.beats["quality"] < _CLEAR_QUALITY).any():
        normal &= ~(out_of_step(ms, normal) & (is_poor | np.roll(is_poor, 1)))
    return np.asarray(normal)


def intervals_of(reading: Reading, normal: Array) -> Intervals:
    return Intervals(reading.times, 1000 * reading.intervals, normal, 0.0, reading.duration_s)


def variability(reading: Reading, episodes: Sequence[Episode] = ()) -> Variability | None:
    """Of the whole recording; None if too little of it is sinus rhythm."""
    intervals = intervals_of(reading, normal_to_normal(reading, episodes))
    if not intervals.suffice:
        return None
    usable = intervals.usable(np.zeros(1), np.array([reading.duration_s])).item()
    figures = standard_measures(intervals) | {"n_intervals": len(intervals.nn_ms), "usable": usable}
    return Variability(**{field.name: figures.get(field.name) for field in fields(Variability)})  # type: ignore[arg-type]
