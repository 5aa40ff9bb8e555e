"""Second- and third-degree AV block, from where the P waves fall among the beats."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import correlate1d

from heartread.arrays import Array, runs, spans_where, within, without
from heartread.beats.detector import PR_RANGE_S
from heartread.beats.quality import CLEAN
from heartread.beats.reading import Reading

_SHORTEST_SINUS_CYCLE_S = 0.4  # a healthy node also drops P waves that come faster
_ON_TIME = np.log(1.22)  # allows for the shorter cycle around a QRS, and not for a premature P
_SLOW_S = 1.05
_WINDOW = np.ones(9)
_MOST_BEATS_BETWEEN_DROPS = 8
_FEWEST_DISSOCIATED, _FEWEST_IN_STANDSTILL = 4, 3


@dataclass(frozen=True)
class _Conduction:
    """Each array has a row for each beat, and describes the interval that it ends."""

    rr: Array
    """NaN across a stretch, in AF, and beside a paced beat."""
    n_p_waves: Array
    n_regular: Array
    """P waves that keep to the sinus cycle, were one of their neighbours hidden."""
    since_p: Array
    pr: Array
    """NaN unless the beat is conducted."""
    dropped_cycle: Array
    """The sinus cycle at a P wave that came on time and was not conducted; NaN without one."""
    is_normal: Array
    is_noisy: Array
    """Enough so, at either end, for a QRS to have gone unseen."""

    @classmethod
    def of(cls, reading: Reading) -> Self:
        times, p_waves, labels = reading.times, reading.p_waves, reading.labels
        unjudged = reading.beats["af"] | (labels == "Q")
        rr = np.where(unjudged | _previous(unjudged), np.nan, reading.intervals)
        next_beat = reading.beat_after_p
        n_p_waves = np.bincount(next_beat, minlength=len(times) + 1)[:-1]
        last_p = np.cumsum(n_p_waves) - 1
        since_p = np.where(n_p_waves > 0, times - p_waves[last_p], np.nan)

        cycles = np.diff(p_waves, prepend=np.nan, append=np.nan)
        before, after = cycles[:-1], cycles[1:]
        change = np.log(before / after)
        plausible = np.fmin(before, after) > _SHORTEST_SINUS_CYCLE_S
        beside_hidden = abs(abs(change) - np.log(2)) < _ON_TIME / 2
        regular = plausible & ((abs(change) < _ON_TIME / 2) | beside_hidden)
        # A short cycle and then a double one would fit a premature P wave as well.
        on_time = plausible & ((abs(change) < _ON_TIME) | (beside_hidden & (change > 0)))
        dropped = np.flatnonzero(on_time & ~reading.conducted)
        dropped_cycle = np.full(len(times) + 1, np.nan)
        dropped_cycle[next_beat[dropped]] = after[dropped]
        # A premature ventricular beat leaves the node unable to conduct the next P wave.
        refractory = _previous(np.isin(labels, ["V", "F"]) & ~(rr > _SLOW_S))
        misses_a_beat = (rr > 1.3 * dropped_cycle[:-1]) & ~refractory
        noisy = reading.beats["quality"] < CLEAN
        return cls(
            rr,
            n_p_waves,
            np.bincount(next_beat[regular], minlength=len(times) + 1)[:-1],
            since_p,
            np.where(reading.conducted[last_p], since_p, np.nan),
            np.where(misses_a_beat, dropped_cycle[:-1], np.nan),
            labels == "N",
            noisy | _previous(noisy),
        )

    def share_nearby(self, flags: Array) -> tuple[Array, Array]:
        """How many of the intervals around each are flagged, and their share of those known."""
        known = ~np.isnan(self.rr)
        count = _sum_nearby(flags & known)
        return count, count / np.maximum(_sum_nearby(known), 1)


def av_block(reading: Reading, pauses: Array) -> dict[int, Array]:
    """For degrees 2 and 3, `[start, end)` rows in seconds. None of them overlap.

    `pauses` are such rows too. One in which the P waves go on is a ventricular standstill.
    """
    third = _standstills(reading.p_waves, pauses)
    if not _may_drop_beats(reading):
        return {2: np.empty((0, 2)), 3: third}
    conduction, edges = _Conduction.of(reading), np.append(0, reading.times)
    third = _union(third, spans_where(_dissociated(conduction), edges))
    second = without(spans_where(_dropping_beats(conduction), edges), third)
    # What is left of a cycle or two beside complete block is part of it.
    touching = np.isin(second, third).any(axis=1) & (second[:, 1] - second[:, 0] < 10)
    return {2: second[~touching], 3: _union(third, second[touching])}


def _may_drop_beats(reading: Reading) -> bool:
    """There are P waves to go by, and one is not conducted or may be hidden in a long interval."""
    if len(reading.times) < 2 or len(reading.p_waves) <= len(reading.times) / 10:
        return False
    intervals = np.diff(reading.times)
    return bool(intervals.max() > 1.2 * intervals.min() or not reading.conducted[1:-1].all())


def _standstills(p_waves: Array, pauses: Array) -> Array:
    def p_waves_go_on(start: float, end: float) -> bool:
        inside = p_waves[slice(*np.searchsorted(p_waves, [start, end - PR_RANGE_S[1] / 2]))]
        if len(inside) < _FEWEST_IN_STANDSTILL:
            return False
        cycles = np.diff(inside)
        usual = np.median(cycles)
        steady = cycles[np.abs(np.log(cycles / usual)) < _ON_TIME]
        return bool(usual > _SHORTEST_SINUS_CYCLE_S and steady.sum() + usual > 0.6 * (end - start))

    return pauses.compress([p_waves_go_on(*pause) for pause in pauses.tolist()], axis=0)


def _dissociated(beats: _Conduction) -> Array:
    """Slow and even beats, under P waves that are faster and at no steady distance from them."""
    slow = beats.rr > _SLOW_S
    if slow.sum() < _FEWEST_DISSOCIATED:
        return np.zeros(len(slow), bool)
    steps = np.abs(np.diff(np.log(beats.rr), prepend=np.nan, append=np.nan))
    even = slow & (np.fmin(steps[:-1], steps[1:]) < 0.06)
    pr_steps = np.abs(np.diff(beats.since_p, prepend=np.nan, append=np.nan))
    unrelated = even & (np.fmin(pr_steps[:-1], pr_steps[1:]) > 0.035)
    n_unrelated, n_even = _sum_nearby(unrelated), _sum_nearby(even)
    n_p_waves, n_regular = (_sum_nearby(n * even) for n in (beats.n_p_waves, beats.n_regular))
    certain = (n_unrelated >= np.maximum(_FEWEST_DISSOCIATED, 0.6 * n_even)) & even
    certain &= (n_p_waves >= 1.2 * n_even) & (n_regular >= 0.6 * n_p_waves)
    # An escape rhythm that goes on unchanged is still one where its P waves are lost from view.
    return _runs_with(_bridged(even, 2, beats.rr), certain)


def _dropping_beats(beats: _Conduction) -> Array:
    """From the first dropped beat of a series to the last, if any of them is beyond doubt."""
    dropped = ~np.isnan(beats.dropped_cycle)
    pp = beats.rr - np.diff(beats.pr, prepend=np.nan)
    sinus_cycle = np.where((beats.n_p_waves == 1) & beats.is_normal, pp, np.nan)
    before, after = _previous(sinus_cycle), _next(sinus_cycle)

    def fits(cycle: Array, other: Array, tolerance: float = _ON_TIME / 1.5) -> Array:
        return np.asarray(np.abs(np.log(np.abs(cycle / other) + 1e-9)) < tolerance)

    among_conducted = fits(beats.dropped_cycle, before) | fits(beats.dropped_cycle, after)
    # A T or U wave halfway between two P waves passes for one at times, but not time after time.
    count, share = beats.share_nearby(dropped & (beats.rr > _SLOW_S))
    fixed_ratio = dropped & (count >= 3) & (share >= 0.7)
    # The dropped P wave may be hidden in a T wave, and then the PR interval tells.
    wenckebach = fits(pp / 2, before) & fits(pp / 2, after) & beats.is_normal
    wenckebach &= (_previous(beats.pr) - beats.pr > 0.05) & fits(pp / 2, _previous(before))
    wenckebach &= (pp / 2 > _SHORTEST_SINUS_CYCLE_S) & (beats.rr > 1.3 * pp / 2)
    recurs = _sum_nearby(dropped | wenckebach) > 1
    certain = fixed_ratio | ((among_conducted | wenckebach) & (recurs | ~beats.is_noisy))
    return _runs_with(_bridged(dropped | wenckebach, _MOST_BEATS_BETWEEN_DROPS, beats.rr), certain)


def _bridged(flags: Array, most_between: int, rr: Array) -> Array:
    """With the short gaps between flags filled, unless they hold an interval that is not known."""
    starts, stops = runs(flags)
    n_unknown = np.append(0, np.cumsum(np.isnan(rr)))
    fill = (starts[1:] - stops[:-1] <= most_between) & (
        n_unknown[starts[1:]] == n_unknown[stops[:-1]]
    )
    gaps = np.column_stack([stops[:-1], starts[1:]])[fill]
    return np.asarray(flags | within(np.arange(len(flags)), gaps))


def _runs_with(flags: Array, marks: Array) -> Array:
    """The runs of `flags` that hold one of `marks`."""
    spans, n_marks = np.column_stack(runs(flags)), np.append(0, np.cumsum(marks))
    return within(np.arange(len(flags)), spans[n_marks[spans[:, 1]] > n_marks[spans[:, 0]]])


def _union(spans: Array, others: Array) -> Array:
    edges = np.unique(np.concatenate([spans.ravel(), others.ravel()]))
    return spans_where(within(edges[:-1], spans) | within(edges[:-1], others), edges)


def _sum_nearby(values: Array) -> Array:
    return np.asarray(correlate1d(values.astype(np.float32), _WINDOW, mode="constant"))


def _previous(values: Array) -> Array:
    return np.append(np.nan if values.dtype.kind == "f" else False, values[:-1])


def _next(values: Array) -> Array:
    return np.append(values[1:], np.nan)
