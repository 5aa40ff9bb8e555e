"""Finding the episodes in a reading."""

from collections.abc import Iterator
from functools import cached_property
from typing import cast

import numpy as np

from heartread.arrays import Array, covered_until, runs, within
from heartread.beats.quality import State
from heartread.beats.reading import Reading
from heartread.beats.stretches import spans_of
from heartread.beats.timing import comes_as_escape, usual_intervals
from heartread.beats.vocabulary import KIND_NAMES
from heartread.rhythm.block import av_block
from heartread.rhythm.episodes import (
    FAST_BPM,
    PAUSE_S,
    SHORT_AF_S,
    SLOW_BPM,
    Episode,
    EpisodeKind,
)
from heartread.rhythm.rulings import with_rulings
from heartread.rhythm.wide import bundle_branch_block, wide_and_fast

_LONGEST_GAP_IN_AF_S = 30.0
_SHORTEST_RATE_EPISODE_S, _LONGEST_LAPSE_S = 15.0, 10.0
_RATE_BEATS = 9
_FEWEST_IN_RUN = _FEWEST_CYCLES = 3
_MOST_OWN_BEATS_IN_PACING = 3
_FEWEST_IN_WIDE_RUN, _FEWEST_WITH_BLOCK = 10, 5


def find_episodes(reading: Reading) -> list[Episode]:
    """In order of onset. Those of one kind never overlap."""
    episodes = [
        Episode("vf", s.start_s, s.end_s)
        if s.state == State.VF
        else Episode("unreadable", s.start_s, s.end_s, s.state.name.lower())
        for s in reading.stretches
    ]
    pauses = _pauses(reading)
    block = av_block(reading, pauses)
    beats = _Beats(reading, escaping=within(reading.times, block[3] + [0, 1e-6]))
    episodes += [Episode("pause", start, end) for start, end in pauses.tolist()]
    episodes += [beats.block(degree, *span) for degree in block for span in block[degree].tolist()]
    if len(reading.times) > 1:
        episodes += [episode for find in _FINDERS for episode in find(beats)]
    return sorted(with_rulings(episodes, reading), key=lambda episode: episode.start_s)


def _pauses(reading: Reading) -> Array:
    spans = spans_of(reading.stretches)
    edges = [0, *spans.ravel(), reading.duration_s]
    marks = np.insert(reading.times, np.searchsorted(reading.times, edges), edges)
    long = np.flatnonzero(np.diff(marks) >= PAUSE_S)
    bounds = np.column_stack([marks[long], marks[long + 1]])
    readable = np.searchsorted(spans.ravel(), bounds.mean(axis=1)) % 2 == 0
    return np.asarray(bounds[readable])


class _Beats:
    def __init__(self, reading: Reading, escaping: Array) -> None:
        self.reading, self.times, self.labels = reading, reading.times, reading.labels
        self.escaping = escaping
        """In complete block, where beats from below are the rhythm and no run of ectopy."""
        self.joined = ~np.isnan(reading.intervals)
        """To the beat before."""
        self._n_joined = np.cumsum(self.joined)
        self._joined_s = np.nancumsum(reading.intervals)

    def groups(self, flags: Array, joined: Array | None = None) -> Array:
        """The first and last beat of each unbroken row of flagged ones."""
        goes_on = flags[:-1] & flags[1:] & (self.joined if joined is None else joined)[1:]
        firsts, lasts = flags & ~np.append(False, goes_on), flags & ~np.append(goes_on, False)
        return np.column_stack([np.flatnonzero(firsts), np.flatnonzero(lasts)])

    def unbroken(self, firsts: Array, lasts: Array) -> Array:
        return np.asarray(self._n_joined[lasts] - self._n_joined[firsts] == lasts - firsts)

    def bridged(self, groups: Array, near: Array) -> Array:
        """Each group joined to the next, where that is `near` and nothing interrupts them."""
        apart = ~(near & self.unbroken(groups[:-1, 1], groups[1:, 0]))
        firsts, lasts = np.append(True, apart)[: len(groups)], np.append(apart, True)[: len(groups)]
        return np.column_stack([groups[firsts, 0], groups[lasts, 1]])

    def rate(self, first: int, last: int) -> float | None:
        seconds = self._joined_s[last] - self._joined_s[first]
        count = self._n_joined[last] - self._n_joined[first]
        return round(float(60 * count / seconds), 1) if seconds else None

    def episode(self, kind: str, first: int, last: int, n_beats: int | None = None) -> Episode:
        return Episode(
            cast(EpisodeKind, kind),
            float(self.times[first]),
            float(self.times[last]),
            n_beats=n_beats or last - first + 1,
            rate_bpm=self.rate(first, last),
        )

    def episodes(self, kind: str, groups: Array, n_beats: Array | None = None) -> Iterator[Episode]:
        """As `episode` for each of many groups of beats that are all joined."""
        firsts, lasts = groups.T
        rates = 60 * (lasts - firsts) / (self._joined_s[lasts] - self._joined_s[firsts])
        counts = lasts - firsts + 1 if n_beats is None else n_beats
        columns = (self.times[firsts], self.times[lasts], counts, rates.round(1))
        for start_s, end_s, count, rate in zip(*(c.tolist() for c in columns), strict=True):
            yield Episode(cast(EpisodeKind, kind), start_s, end_s, None, count, rate)

    @cached_property
    def usual(self) -> Array:
        return usual_intervals(self.reading.intervals, _RATE_BEATS)

    def block(self, degree: int, start_s: float, end_s: float) -> Episode:
        first, stop = np.searchsorted(self.times, [start_s, end_s + 1e-6]).tolist()
        rate = self.rate(first, stop - 1) if stop - first > 2 else None
        return Episode("av_block", start_s, end_s, None, stop - first, rate, degree=degree)

    @cached_property
    def wide_runs(self) -> Array:
        """The first and last beat of each wide-complex tachycardia."""
        doubtful = wide_and_fast(self.reading)
        if not doubtful.any():
            return np.empty((0, 2), int)
        # Among such beats, some that are labelled ventricular settle nothing.
        groups = self.groups(doubtful | ((self.labels == "V") & (self.reading.intervals < 0.6)))
        groups = self.bridged(groups, groups[1:, 0] - groups[:-1, 1] <= 2)
        n_doubtful = np.diff(np.append(0, np.cumsum(doubtful))[groups + np.array([0, 1])]).ravel()
        sizes = groups[:, 1] - groups[:, 0] + 1
        return np.asarray(groups[(sizes >= _FEWEST_IN_WIDE_RUN) & (n_doubtful > sizes / 3)])

    @cached_property
    def in_wide_run(self) -> Array:
        flags = np.zeros(len(self.times), bool)
        for first, last in self.wide_runs.tolist():
            flags[first : last + 1] = True
        return flags


def _af(beats: _Beats) -> Iterator[Episode]:
    reading, times = beats.reading, beats.times
    if not reading.beats["af"].any():
        return
    vf = spans_of([stretch for stretch in reading.stretches if stretch.state == State.VF])
    goes_on = (np.diff(times) <= _LONGEST_GAP_IN_AF_S) & (np.diff(covered_until(times, vf)) == 0)
    readable = np.array([0, *spans_of(reading.stretches).ravel(), reading.duration_s])
    # An episode reaches halfway to the beats on either side, or to where reading ends.
    reach = np.append(np.minimum(reading.intervals, PAUSE_S) / 2, np.nan)
    reach[np.isnan(reach)] = PAUSE_S
    for first, last in beats.groups(reading.beats["af"], np.append(False, goes_on)).tolist():
        after = np.searchsorted(readable[:-1], times[[first, last]], side="right")
        start = float(max(times[first] - reach[first], readable[after[0] - 1]))
        end = float(min(times[last] + reach[last + 1], readable[after[1]]))
        short = round(end - start, 3) < SHORT_AF_S
        flutter = bool(reading.beats["flutter"][first : last + 1].mean() > 0.5)
        rate = beats.rate(first, last)
        yield Episode("af", start, end, None, last - first + 1, rate, short, flutter=flutter)


def _ectopy(beats: _Beats) -> Iterator[Episode]:
    ventricular, fusion = beats.labels == "V", beats.labels == "F"
    ventricular[1:-1] |= fusion[1:-1] & ventricular[:-2] & ventricular[2:]
    named_otherwise = beats.in_wide_run | (beats.escaping & ~(beats.reading.intervals < 1))
    origins = {
        "ventricular": ventricular & ~named_otherwise,
        "supraventricular": (beats.labels == "S") & ~named_otherwise,
    }
    if (ectopic := origins["ventricular"] | origins["supraventricular"]).sum() < 2:
        return
    escapes = comes_as_escape(beats.reading.intervals, beats.usual)
    escapes |= beats.reading.beats["kind"] == KIND_NAMES.index("ventricular_escape")
    n_ectopic = np.cumsum(ectopic)
    for origin, flags in origins.items():
        groups = beats.groups(flags)
        sizes, premature = groups[:, 1] - groups[:, 0] + 1, ~escapes[groups].any(axis=1)
        yield from beats.episodes(f"{origin}_run", groups[sizes >= _FEWEST_IN_RUN])
        yield from beats.episodes(f"{origin}_couplet", groups[(sizes == 2) & premature])
        singles = groups[(sizes == 1) & premature, 0]
        clear = (np.diff(n_ectopic[singles]) == 1) & beats.unbroken(singles[:-1], singles[1:])
        for pattern, cycle in (("bigeminy", 2), ("trigeminy", 3)):
            series = np.column_stack(runs(clear & (np.diff(singles) == cycle)))
            counts = series[:, 1] - series[:, 0] + 1
            ends = singles[series[counts >= _FEWEST_CYCLES]]
            ends[:, 0] -= beats.joined[ends[:, 0]]
            yield from beats.episodes(f"{origin}_{pattern}", ends, counts[counts >= _FEWEST_CYCLES])


def _rates(beats: _Beats) -> Iterator[Episode]:
    times = beats.times
    if times[-1] - times[0] < _SHORTEST_RATE_EPISODE_S:
        return
    rate = 60 / beats.usual
    for kind, sign, bound in (("bradycardia", -1, SLOW_BPM), ("tachycardia", 1, FAST_BPM)):
        groups = beats.groups(sign * (rate - bound) > 0)
        lapses = times[groups[1:, 0]] - times[groups[:-1, 1]]
        groups = beats.bridged(groups, lapses <= _LONGEST_LAPSE_S)
        lasting = np.diff(times[groups]).ravel() >= _SHORTEST_RATE_EPISODE_S
        for first, last in groups[lasting].tolist():
            if sign * ((beats.rate(first, last) or bound) - bound) > 0:
                yield beats.episode(kind, first, last)


def _pacing(beats: _Beats) -> Iterator[Episode]:
    if (paced := beats.labels == "Q").any():
        groups, n_paced = beats.groups(paced), np.cumsum(paced)
        own_beats = groups[1:, 0] - groups[:-1, 1] - 1
        for first, last in beats.bridged(groups, own_beats <= _MOST_OWN_BEATS_IN_PACING).tolist():
            if n_paced[last] - n_paced[first] + 1 >= _FEWEST_IN_RUN:
                yield beats.episode("pacing", first, last)


def _wide_tachycardias(beats: _Beats) -> Iterator[Episode]:
    for first, last in beats.wide_runs.tolist():
        yield beats.episode("wide_complex_tachycardia", first, last)


def _bundle_branch_blocks(beats: _Beats) -> Iterator[Episode]:
    """Ectopic beats and short unreadable stretches do not end one."""
    conducted = np.flatnonzero(beats.labels == "N")
    blocked = bundle_branch_block(beats.reading) & ~beats.in_wide_run[conducted]
    for start, stop in zip(*runs(blocked), strict=True):
        members = conducted[start:stop]
        for part in np.split(members, np.flatnonzero(np.diff(beats.times[members]) > 30) + 1):
            if len(part) >= _FEWEST_WITH_BLOCK:
                yield beats.episode("bundle_branch_block", part[0], part[-1], len(part))


_FINDERS = (_af, _ectopy, _wide_tachycardias, _bundle_branch_blocks, _rates, _pacing)
