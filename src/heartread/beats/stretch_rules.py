"""The rules that look back over the states of a recording, in the order in which they apply."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from heartread.arrays import Array, joined_runs, spans_where, within
from heartread.beats.quality import ALIKE, USABLE, State, is_readable
from heartread.beats.vf import in_vf, mean_log_odds

_FEWEST_BEATS = 2
_SHORTEST_ISLAND_S = 4.0
_PAUSE_HOPS = 11  # between the two beats of a three-second pause
_T_WAVE_HOPS = 3
_VF_RULED_OUT = -2.5  # the VF network's log-odds that overrule the wave detector
_BELIEVED = 0.85  # of a beat's `quality`
_P_INTERVAL_S, _P_STEADINESS = (0.2, 2.5), 0.25


@dataclass(frozen=True)
class Timeline:
    """Every hop of a recording, or the last minutes of live signal. Rules change `states`."""

    states: Array
    hop_states: Array
    """As the hop rules left them."""
    n_beats: Array
    beat_hops: Array
    beats: Array
    """The `likeness`, `quality` and `width` of each, as in `qrs.DETECTION`."""
    certainty: Array
    """The detector's, that each is a beat; NaN if it does not say."""
    vf_log_odds: Array
    p_waves: Array
    """In seconds from the first hop."""
    hop_s: float
    duration_s: float
    ended: bool
    """False while more signal may come."""
    thresholds: Mapping[str, float]
    """Of the VF model."""

    def is_quiet(self, start: int, stop: int) -> Array:
        return np.asarray(self.hop_states[start:stop] == State.QUIET)

    def atria_beat(self, start: int, stop: int) -> Array:
        """Which of these hops lie among steady P waves. Noise gives stray ones."""
        bounds = np.array([start, stop]) * self.hop_s + np.array([-2, 2]) * _P_INTERVAL_S[1]
        times = self.p_waves[slice(*np.searchsorted(self.p_waves, bounds))]
        if len(times) < 3:
            return np.zeros(stop - start, bool)
        intervals = np.diff(times).clip(min=1e-3)
        plausible = (intervals > _P_INTERVAL_S[0]) & (intervals < _P_INTERVAL_S[1])
        pairs = plausible[1:] & (np.abs(np.diff(np.log(intervals))) < _P_STEADINESS)
        steady = np.append(pairs, False) | np.append(False, pairs)
        return within((np.arange(start, stop) + 0.5) * self.hop_s, spans_where(steady, times))

    def marked(self, where: Array, state: State) -> Self:
        if not where.any():
            return self
        return replace(self, states=np.where(where, np.int8(state), self.states))

    def marked_runs(self, spans: list[tuple[int, int]], state: State) -> Self:
        if not spans:
            return self
        states = self.states.copy()
        for start, stop in spans:
            states[start:stop] = state
        return replace(self, states=states)


def confirm_vf(line: Timeline) -> Timeline:
    """The VF network decides. What only the wave detector takes for VF is noise."""
    has_signal = (line.states != State.MISSING) & (line.states != State.FLAT)
    vf = in_vf(line.vf_log_odds, line.thresholds, line.ended) & has_signal
    return line.marked(line.states == State.VF, State.NOISE).marked(vf, State.VF)


def bridge_vf(line: Timeline, longest_break_s: float = 3) -> Timeline:
    """A short break in VF is VF."""
    spans = joined_runs(line.states == State.VF, longest_break=longest_break_s / line.hop_s)
    return line.marked_runs(spans, State.VF)


def doubt_guesswork(line: Timeline, n_beats: int = 11, unsure: float = 0.7) -> Timeline:
    """Many peaks in a row that the detector is unsure of, and that are not alike, are noise."""
    if not (line.certainty < unsure).any():
        return line
    certainty, likeness = (
        uniform_filter1d(values.astype(np.float32), n_beats)
        for values in (line.certainty, line.beats["likeness"])
    )
    guessed = np.zeros(len(line.states), bool)
    for first, stop in joined_runs((certainty < unsure) & (likeness < USABLE), n_beats / 2):
        guessed[line.beat_hops[first] : line.beat_hops[stop - 1] + 1] = True
    return line.marked(guessed & is_readable(line.states), State.NOISE)


def doubt_restless_gaps(line: Timeline, long_s: float = 10, share: float = 0.85) -> Timeline:
    """Seconds without a beat are a pause if the signal simply falls quiet, but for P waves.

    An electrode that comes off or an amplifier that saturates announces itself by artefact. After
    that, only a long row of P waves shows that the heart is still being heard.
    """
    readable, doubted = is_readable(line.states), []
    for start, stop in joined_runs(readable & (line.n_beats == 0), _PAUSE_HOPS):
        atria_beat, quiet = line.atria_beat(start, stop), line.is_quiet(start, stop)
        # A tall P wave fills two hops at most, and the last hop may hold a beat's beginning.
        still = (quiet | (atria_beat & maximum_filter1d(quiet, 3)))[_T_WAVE_HOPS:-1]
        if (stop - start) * line.hop_s >= long_s and min(atria_beat.mean(), still.mean()) > 0.5:
            continue
        n_still = _T_WAVE_HOPS + int(np.logical_and.accumulate(still).sum())
        if n_still < _PAUSE_HOPS - 1 or not _follows_real_beats(line, readable, start):
            doubted.append((start, stop))
        elif still.mean() < share:
            doubted.append((start + n_still, stop))
        readable[start:stop] = still.mean() > 0.7  # for the gaps that follow
    return line.marked_runs(doubted, State.NOISE)


def _follows_real_beats(line: Timeline, readable: Array, hop: int, lead_in_s: float = 4) -> bool:
    """The seconds before are readable, and their beats are alike and of the usual size."""
    next_beat = int(np.searchsorted(line.beat_hops, hop))
    if not next_beat or not readable[max(hop - round(lead_in_s / line.hop_s), 0) : hop].all():
        return False
    last = line.beats[next_beat - 1]
    if last["likeness"] < ALIKE and last["quality"] < _BELIEVED:  # the onset of an artefact
        return False
    repeats = line.beats["likeness"][max(next_beat - 3, 1) : next_beat + 1] > ALIKE
    return bool(2 * repeats.sum() >= len(repeats) and line.hop_states[hop - 1] != State.QUIET)


def mark_silence(
    line: Timeline, longest_pause_s: float = 30, shortest_s: float = 10, longest_break_s: float = 4
) -> Timeline:
    """A long quiet with neither beats nor P waves: electrodes off, or asystole.

    So is a shorter one that artefact ushered in, as a shock does.
    """
    silent, shortest, longest_break = [], shortest_s / line.hop_s, longest_break_s / line.hop_s
    blank = (line.n_beats == 0) & (is_readable(line.states) | (line.states == State.NOISE))
    for start, stop in joined_runs(blank, shortest):
        still = line.is_quiet(start, stop) & ~line.atria_beat(start, stop)
        for first, end in joined_runs(still, shortest, longest_break):
            is_pause = is_readable(line.states[start + first : start + end]).all()
            is_long = (end - first) * line.hop_s >= longest_pause_s
            if still[first:end].mean() > 0.75 and (is_long or not is_pause):
                silent.append((start + first, start + end))
    return line.marked_runs(silent, State.SILENT)


def drop_islands(line: Timeline) -> Timeline:
    """A moment of apparent ECG with noise on each side is more noise."""
    states, islands = line.states, []
    for start, stop in joined_runs(is_readable(states)):
        sides = {*states[max(start - 1, 0) : start], *states[stop : stop + 1]}
        may_grow = stop == len(states) and not line.ended
        if sides != {State.NOISE} or may_grow:
            continue
        few_beats = line.n_beats[start:stop].sum() < _FEWEST_BEATS
        if (stop - start) * line.hop_s < _SHORTEST_ISLAND_S or (
            few_beats and line.atria_beat(start, stop).mean() < 0.5
        ):
            islands.append((start, stop))
    return line.marked_runs(islands, State.NOISE)


def mark_possible_vf(line: Timeline, shortest_s: float = 5, longest_break_s: float = 3) -> Timeline:
    """Noise or silence in which either network sees VF for some seconds is not passed over.

    Large waves that the wave detector takes for neither beats nor noise need the least evidence:
    slow flutter looks like that.
    """
    noise = (line.states == State.NOISE) | (line.states == State.SILENT)
    if not noise.any():
        return line
    needed = np.where(line.hop_states == State.READABLE, np.float32(0), np.float32(1.5))
    needed[line.hop_states == State.VF] = _VF_RULED_OUT
    likely = mean_log_odds(line.vf_log_odds, line.ended) > needed
    spans = joined_runs(noise & likely, shortest_s / line.hop_s, longest_break_s / line.hop_s)
    return line.marked_runs(spans, State.POSSIBLE_VF).marked(line.states == State.VF, State.VF)


def refuse_without_beats(line: Timeline, shortest_strip_s: float = 1.9) -> Timeline:
    """With no beats to compare it with, a quiet line says nothing about the heart."""
    readable = is_readable(line.states)
    # A clean strip may be too short to hold a second beat.
    one_will_do = shortest_strip_s <= line.duration_s < _SHORTEST_ISLAND_S and readable.all()
    too_few = line.n_beats[readable].sum() < (1 if one_will_do else _FEWEST_BEATS)
    return _refused(line) if too_few else line


def refuse_scraps(line: Timeline, noise_ratio: float = 4, fewest_in_a_row: int = 20) -> Timeline:
    """Hours of another signal hold some moments that look like ECG, but never many beats."""
    readable = is_readable(line.states)
    n_lost = np.count_nonzero(line.states == State.NOISE)
    if 2 * np.count_nonzero(line.beats["likeness"] > ALIKE) < len(line.beats):
        n_lost += np.count_nonzero(line.states == State.SILENT)  # quiet only beside artefacts
    if n_lost < noise_ratio * readable.sum():
        return line
    in_a_row = [line.n_beats[start:stop].sum() for start, stop in joined_runs(readable)]
    return _refused(line) if 0 < max(in_a_row, default=0) < fewest_in_a_row else line


def refuse_pulse_wave(line: Timeline, wide_s: float = 0.17, narrow_s: float = 0.15) -> Timeline:
    """A steep pressure wave passes for wide beats, but the detector doubts most of them."""
    beats = line.beats
    like_a_pulse = (beats["width"] > wide_s) & (beats["quality"] < _BELIEVED)
    narrow = (beats["width"] < narrow_s) & (beats["quality"] >= _BELIEVED)
    is_pulse = 2 * like_a_pulse.sum() > len(beats) and narrow.sum() < _FEWEST_BEATS
    return _refused(line) if is_pulse else line


def _refused(line: Timeline) -> Timeline:
    """A whole recording without VF as unreadable, for its commonest cause."""
    if not line.ended or State.VF in line.states:
        return line
    readable = is_readable(line.states)
    if line.n_beats.sum() == 1 and line.duration_s >= _SHORTEST_ISLAND_S:  # and then no more
        causes = np.where(readable & (line.hop_states == State.QUIET), State.SILENT, line.states)
    else:
        causes = line.states
    causes = causes[~is_readable(causes) & (causes != State.POSSIBLE_VF)]
    cause = State(int(np.bincount(causes).argmax())) if len(causes) else State.NOISE
    return line.marked(line.states != State.POSSIBLE_VF, cause)


STRETCH_RULES = (
    confirm_vf,
    bridge_vf,
    doubt_guesswork,
    doubt_restless_gaps,
    mark_silence,
    drop_islands,
    mark_possible_vf,
    refuse_without_beats,
    refuse_scraps,
    refuse_pulse_wave,
)
