"""The AF stage: gives each beat the log-odds that the rhythm around it is AF, by timing alone."""

import numpy as np

from heartread.arrays import Array
from heartread.models import Model
from heartread.signal.beat_windows import log_intervals
from heartread.signal.windows import SlidingWindow

BEATS_BACK, BEATS_AHEAD = 96, 32
_SUREST = 4.0  # the log-odds that one beat counts for at most
_SWITCH_COST = 12.0


def af_log_odds(model: Model, intervals_s: Array) -> Array:
    """For a whole sequence of intervals, with NaN where one is unknown."""
    (log_odds,) = model.run(["af"], intervals=log_intervals(intervals_s)[None])
    return np.asarray(log_odds[0])


class AfStage:
    """Fills in `timing_af`. A `live` stage waits for no later beat."""

    def __init__(self, model: Model, live: bool = False) -> None:
        self._model = model
        self._windows = SlidingWindow(BEATS_BACK, 0 if live else BEATS_AHEAD)

    def push(self, beats: Array, provisional: Array, last: bool = False) -> tuple[Array, Array]:
        """The beats that have become final, and the provisional ones."""
        window = self._windows.push(beats, last, provisional)
        if window is None:
            return beats[:0], provisional
        seen = window.data
        seen["timing_af"] = af_log_odds(self._model, seen["interval"])
        return seen[window.start : window.stop], seen[len(seen) - len(provisional) :]


def in_af(log_odds: Array) -> Array:
    """The likeliest path through AF and other rhythm, where each change has a cost (Viterbi)."""
    evidence = np.clip(log_odds, -_SUREST, _SUREST).astype(float)
    # By how much the best path that ends in AF beats the other. That is at most the cost of a
    # change, and while the evidence keeps its sign the limit can wait until the end.
    starts = np.flatnonzero(np.diff(evidence > 0, prepend=~(evidence[:1] > 0)))
    totals, entering = np.append(0, np.cumsum(evidence)), [0.0]
    for total in np.diff(totals[starts]).tolist():
        entering.append(min(max(entering[-1] + total, -_SWITCH_COST), _SWITCH_COST))
    margins = totals[1:] + np.repeat(
        entering - totals[starts], np.diff(starts, append=len(evidence))
    )
    # Both paths pass through a beat whose margin exceeds the cost; the beats before it follow it.
    decisive = np.abs(margins) > _SWITCH_COST
    decisive[-1:] = True
    deciders = np.flatnonzero(decisive)
    next_decider = deciders[np.searchsorted(deciders, np.arange(len(margins)))]
    return np.asarray(margins[next_decider] > 0)
