"""A reviewer's word on the episodes that neither labels nor marked stretches settle."""

from dataclasses import replace
from typing import cast

import numpy as np

from heartread.arrays import Array, without
from heartread.beats.reading import Reading
from heartread.beats.stretches import spans_of
from heartread.rhythm.episodes import Episode, EpisodeKind, spans_of_episodes

_SHORTEST_REST_S = 1.0


def with_rulings(episodes: list[Episode], reading: Reading) -> list[Episode]:
    """Each ruling replaces what was found of its kind within its span. In no particular order."""
    ruled: dict[str, list[Episode]] = {ruling.kind: [] for ruling in reading.rulings}
    if not ruled:
        return episodes
    others: list[Episode] = []
    for episode in episodes:
        ruled.get(episode.kind, others).append(episode)
    for kind, present, start_s, end_s, degree in reading.rulings:
        span, kept = np.array([[start_s, end_s]]), []
        for episode in ruled[kind]:
            if episode.end_s <= start_s or episode.start_s >= end_s:
                kept.append(episode)
            else:
                kept += _pieces(episode, without(spans_of_episodes([episode]), span), reading)
        if present:
            stated = Episode(cast(EpisodeKind, kind), start_s, end_s, degree=degree)
            kept += _pieces(stated, without(span, spans_of(reading.stretches)), reading, 0)
        ruled[kind] = kept
    return [*others, *(episode for kept in ruled.values() for episode in kept)]


def _pieces(
    episode: Episode, spans: Array, reading: Reading, shortest_s: float = _SHORTEST_REST_S
) -> list[Episode]:
    """The episode over each of these spans, with its beats counted anew."""
    pieces = []
    for start_s, end_s in spans.tolist():
        first = int(np.searchsorted(reading.times, start_s))
        stop = int(np.searchsorted(reading.times, end_s, side="right"))
        intervals = reading.intervals[first + 1 : stop]
        known = intervals[~np.isnan(intervals)]
        rate = round(float(60 / known.mean()), 1) if len(known) else None
        if end_s - start_s > shortest_s:
            pieces.append(
                replace(episode, start_s=start_s, end_s=end_s, n_beats=stop - first, rate_bpm=rate)
            )
    return pieces
