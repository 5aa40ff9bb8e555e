"""The figures that sum up a recording, over its readable time."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from heartread.beats.reading import Reading
from heartread.beats.vocabulary import LABELS
from heartread.rhythm.episodes import EPISODE_KINDS, Episode, EpisodeKind
from heartread.rhythm.periods import HOUR_S, as_rows, by_period, edges_every, running_rate
from heartread.rhythm.variability import Variability, variability


@dataclass(frozen=True)
class Summary:
    """The figures of a whole recording. docs/episodes.md defines each attribute."""

    duration_s: float
    readable_s: float
    n_beats: int
    beats_by_label: dict[str, int]
    n_corrected_beats: int
    mean_heart_rate_bpm: float | None
    min_heart_rate_bpm: float | None
    max_heart_rate_bpm: float | None
    ventricular_burden: float | None
    """As a share of the beats; likewise the next."""
    supraventricular_burden: float | None
    af_burden: float | None
    """As a share of the readable time."""
    vf_s: float
    longest_pause_s: float | None
    longest_ventricular_run: int | None
    """In beats; likewise the next."""
    longest_supraventricular_run: int | None
    episodes_by_kind: dict[EpisodeKind, int]
    hrv: Variability | None
    by_hour: list[dict[str, float | None]]
    min_heart_rate_at_s: float | None = None
    """The first of the beats that the rate was taken from; likewise the next."""
    max_heart_rate_at_s: float | None = None


def summarise(reading: Reading, episodes: Sequence[Episode], hrv: bool = True) -> Summary:
    """Without `hrv`, its costliest part, that is left None."""
    of_kind = defaultdict(list)
    for episode in episodes:
        of_kind[episode.kind].append(episode)

    def ratio(part: float, whole: float) -> float | None:
        return float(part / whole) if whole > 0 else None

    def longest_run(kind: EpisodeKind) -> int | None:
        return max((episode.n_beats or 0 for episode in of_kind[kind]), default=None)

    hours = as_rows(by_period(reading, episodes, edges_every(HOUR_S, reading.duration_s)))

    counts = {label: int(np.count_nonzero(reading.labels == label)) for label in LABELS}
    known, n_beats = reading.intervals[~np.isnan(reading.intervals)], len(reading.beats)
    readable_s = round(reading.duration_s - sum(e.duration_s for e in of_kind["unreadable"]), 6)
    af_burden = ratio(sum(hour["af_s"] or 0 for hour in hours), readable_s)
    mean_rate = ratio(60 * len(known), known.sum())
    lowest, highest = extreme_rates(reading, episodes)
    return Summary(
        duration_s=reading.duration_s,
        readable_s=readable_s,
        n_beats=n_beats,
        beats_by_label=counts,
        n_corrected_beats=int(reading.beats["corrected"].sum()),
        mean_heart_rate_bpm=mean_rate,
        min_heart_rate_bpm=mean_rate and min(lowest.bpm if lowest else mean_rate, mean_rate),
        max_heart_rate_bpm=mean_rate and max(highest.bpm if highest else mean_rate, mean_rate),
        ventricular_burden=ratio(counts["V"], n_beats),
        supraventricular_burden=ratio(counts["S"], n_beats),
        af_burden=af_burden and min(af_burden, 1.0),
        vf_s=float(sum(episode.duration_s for episode in of_kind["vf"])),
        longest_pause_s=max((episode.duration_s for episode in of_kind["pause"]), default=None),
        longest_ventricular_run=longest_run("ventricular_run"),
        longest_supraventricular_run=longest_run("supraventricular_run"),
        episodes_by_kind={kind: len(of_kind[kind]) for kind in EPISODE_KINDS},
        hrv=variability(reading, episodes) if hrv else None,
        by_hour=hours,
        min_heart_rate_at_s=lowest.start_s if lowest else None,
        max_heart_rate_at_s=highest.start_s if highest else None,
    )


class RateWindow(NamedTuple):
    bpm: float
    start_s: float
    end_s: float


def extreme_rates(
    reading: Reading, episodes: Sequence[Episode]
) -> tuple[RateWindow, RateWindow] | tuple[None, None]:
    """The lowest and the highest rate, from the first beat counted to the last."""
    rates, firsts = running_rate(reading, episodes)
    if np.isnan(rates).all():
        return None, None
    lowest, highest = (
        RateWindow(float(rates[last]), *reading.times[[firsts[last], last]].tolist())
        for last in (np.nanargmin(rates), np.nanargmax(rates))
    )
    return lowest, highest
