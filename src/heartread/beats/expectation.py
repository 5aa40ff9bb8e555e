"""Whether the rhythm expects a beat where the detector is in doubt.

In noise, a faint peak that halves a double interval is a beat, and one inside a usual interval is
not. The weights are a logistic regression's, on validation patients with recorded noise added.
"""

import numpy as np

from heartread.arrays import Array
from heartread.signal.amplitude import HOP

_REACH = 8 * HOP
HOPS_AHEAD = _REACH // HOP + 2
"""The detector's output that is needed after a peak, with room to pick the next sure one."""
_SHORTEST_PAUSE = 12 * HOP
_SURE = 1.3  # log-odds
_N_INTERVALS = 8
_FARTHEST_OFF, _UNSTEADY = 0.3, 0.2  # of a cycle
_FOR_ROOM, _FOR_TIMING, _BIAS = 3.2, 8.6, -2.0


class Expectation:
    """Takes the peaks of a stream in order. Only those between two near, sure ones are weighed.

    So no beat is made up in a pause, or after the last one before an asystole.
    """

    def __init__(self) -> None:
        self._earlier = np.empty(0)

    def push(self, peaks: Array, log_odds: Array, n_final: int) -> Array:
        """What to add to the `log_odds` of each of `peaks`, which are in samples.

        The peaks after the first `n_final` will come again.
        """
        is_sure, support = log_odds > _SURE, np.zeros(len(peaks))
        sure = np.concatenate([self._earlier, peaks[is_sure]])
        self._earlier = sure[: len(self._earlier) + is_sure[:n_final].sum()][-_N_INTERVALS - 1 :]
        if is_sure.all():
            return support
        following = np.searchsorted(sure, peaks)
        doubtful = np.flatnonzero(~is_sure & (following > _N_INTERVALS) & (following < len(sure)))
        around = sure[following[doubtful, None] + np.arange(-_N_INTERVALS - 1, 1)]
        waits = np.abs(around[:, -2:] - peaks[doubtful, None])
        room, timing = _evidence(np.diff(around[:, :-1]), waits)
        weighed = _FOR_ROOM * room + _FOR_TIMING * timing + _BIAS
        near = (waits.max(axis=1) < _REACH) & (waits.sum(axis=1) < _SHORTEST_PAUSE)
        support[doubtful] = np.where(near, weighed, 0)
        return support


def _evidence(intervals: Array, waits: Array) -> tuple[Array, Array]:
    """From the last intervals, and the waits since one sure beat and until the next.

    The first is 1 where there is room for a beat, and 0 where there is none. The second grows as
    the peak comes nearer to a whole number of cycles from either beat, if the rhythm is steady.
    """
    cycle = np.median(intervals, axis=1, keepdims=True)
    steadiness = 1 - np.median(np.abs(intervals / cycle - 1), axis=1) / _UNSTEADY
    cycles = waits / cycle
    off = np.abs(cycles - np.maximum(cycles.round(), 1)).min(axis=1).clip(max=_FARTHEST_OFF)
    return (cycles.sum(axis=1) - 1).clip(0, 1), (_FARTHEST_OFF / 2 - off) * steadiness.clip(min=0)
