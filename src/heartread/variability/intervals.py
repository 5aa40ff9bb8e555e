"""A row of intervals between beats, and which of them are normal to normal (NN)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from heartread.arrays import Array, covered_until, spans_where

SHORTEST_MS, LONGEST_MS = 200, 3000
_FEWEST_PAIRS = 5
_ENOUGH_SHARE, _ENOUGH_S, _LEAST_SHARE = 0.5, 120, 0.05
_BLOCK, _NEIGHBOURS = 96, 5
_JUMP_IN_USUAL_CHANGES, _JUMP_SHARES = 5.2, (0.15, 0.4)
_LEAST_DEVIATION = 0.12


@dataclass(frozen=True, eq=False)
class Intervals:
    """Each begins where the one before it ends, if both are normal."""

    ends_s: Array
    ms: Array
    normal: Array
    start_s: float
    end_s: float
    """With `start_s`, the time that they were taken from."""

    def within(self, start_s: float, end_s: float) -> Intervals:
        """Those that end after `start_s`, up to `end_s`, so that windows in a row share none."""
        rows = slice(*np.searchsorted(self.ends_s, [start_s, end_s], side="right"))
        return Intervals(self.ends_s[rows], self.ms[rows], self.normal[rows], start_s, end_s)

    @cached_property
    def nn_ms(self) -> Array:
        return np.asarray(self.ms[self.normal])

    @cached_property
    def nn_ends_s(self) -> Array:
        return np.asarray(self.ends_s[self.normal])

    @cached_property
    def pairs_ms(self) -> tuple[Array, Array]:
        """The earlier and the later of every two normal intervals that touch."""
        touching = self.normal[:-1] & self.normal[1:]
        return self.ms[:-1][touching], self.ms[1:][touching]

    @cached_property
    def _normal_spans(self) -> Array:
        first_s = self.ends_s[:1] - np.nan_to_num(self.ms[:1]) / 1000
        return spans_where(self.normal, np.concatenate([first_s, self.ends_s]))

    def usable(self, starts_s: Array, ends_s: Array) -> Array:
        """The share of each of these stretches that lies in normal intervals."""
        before, until = covered_until(np.stack([starts_s, ends_s]), self._normal_spans)
        return np.asarray(((until - before) / (ends_s - starts_s)).clip(0, 1))

    @property
    def suffice(self) -> bool:
        """A few scraps amid AF or noise are likelier to be wrongly labelled than to be typical."""
        seconds, length_s = self.nn_ms.sum() / 1000, self.end_s - self.start_s
        needed_s = min(_ENOUGH_SHARE * length_s, max(_ENOUGH_S, _LEAST_SHARE * length_s))
        return bool(seconds >= needed_s and len(self.pairs_ms[0]) >= _FEWEST_PAIRS)


def is_possible(ms: Array | float) -> Array:
    """False for NaN, for a pause, and for less than a heart needs to recover."""
    return np.asarray((ms >= SHORTEST_MS) & (ms < LONGEST_MS))


def out_of_step(ms: Array, candidates: Array) -> Array:
    """Which of the `candidates` betray a premature, false or missed beat by their timing.

    One does if it differs from a neighbour by far more than intervals usually do around there,
    and from the median of its neighbours too: so a quick but lasting change of rate does not. The
    interval after a premature beat goes with it. The first test follows Lipponen and Tarvainen
    2019, but for its bounds, which spare a very steady heart and catch bigeminy.
    """
    flags, rows = np.zeros(len(ms), bool), np.flatnonzero(candidates)
    if len(rows) <= _NEIGHBOURS:
        return flags
    values = ms[rows].astype(np.float32)
    changes = np.abs(np.diff(values))
    size = min(_BLOCK, len(changes))
    blocks = np.pad(changes, (0, -len(changes) % size), "symmetric").reshape(-1, size)
    usual = np.repeat(np.sort(blocks, axis=1)[:, size // 2], size)[: len(changes)]
    least, most = (share * np.maximum(values[:-1], values[1:]) for share in _JUMP_SHARES)
    jumps = changes > np.minimum(np.maximum(_JUMP_IN_USUAL_CHANGES * usual, least), most)
    suspects = np.flatnonzero(np.append(jumps, False) | np.append(False, jumps))
    around = np.pad(values, _NEIGHBOURS, "reflect")[
        suspects[:, None] + np.arange(2 * _NEIGHBOURS + 1)
    ]
    deviations = values[suspects] / np.sort(around, axis=1)[:, _NEIGHBOURS] - 1
    flags[rows[suspects[np.abs(deviations) > _LEAST_DEVIATION]]] = True
    after_premature = rows[suspects[deviations < -_LEAST_DEVIATION]] + 1
    flags[after_premature[after_premature < len(ms)]] = True
    return flags
