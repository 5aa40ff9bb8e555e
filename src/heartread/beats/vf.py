"""The VF stage: the log-odds of ventricular flutter or fibrillation in each quarter second."""

from collections.abc import Mapping

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from heartread.arrays import Array, joined_runs, runs
from heartread.models import Model
from heartread.signal.amplitude import HOP
from heartread.signal.windows import SlidingWindow

_CONTEXT_HOPS = 16
_MEAN_HOPS = 11
_SUREST, _OUTSIDE = 6.0, -3.0  # log-odds: the most that one hop counts for, and past either end


def hop_dtype(n_leads: int) -> np.dtype[np.void]:
    """A hop of normalised signal, and whether the wave detector leaves room for VF in it."""
    return np.dtype([("signal", "f4", (n_leads, HOP)), ("doubt", "?")], align=True)


class VfStage:
    """The network runs only within seconds of a doubt; elsewhere VF is ruled out.

    A `live` stage sees ahead only as far as the provisional signal goes.
    """

    def __init__(self, model: Model, live: bool = False) -> None:
        self._model = model
        self._windows = SlidingWindow(_CONTEXT_HOPS, 0 if live else _CONTEXT_HOPS)

    def push(self, hops: Array, provisional: Array, last: bool = False) -> Array:
        """From arrays of `hop_dtype`."""
        window = self._windows.push(hops, last, provisional)
        if window is None:
            return np.empty(0, np.float16)
        log_odds = np.full(len(window.data), -_SUREST, np.float16)
        wanted = maximum_filter1d(window.data["doubt"], 2 * _CONTEXT_HOPS + 1)
        wanted[: window.start] = wanted[window.stop :] = False
        for start, stop in joined_runs(wanted, longest_break=2 * _CONTEXT_HOPS):
            first = max(start - _CONTEXT_HOPS, 0)
            seen = window.data["signal"][first : stop + _CONTEXT_HOPS]
            (found,) = self._model.run(
                ["vf"], signal=seen.swapaxes(0, 1).reshape(1, -1, len(seen) * HOP)
            )
            log_odds[start:stop] = found[0, start - first : stop - first]
        return np.where(wanted, log_odds, np.float16(-_SUREST))[window.start : window.stop]


def mean_log_odds(log_odds: Array, ended: bool = True) -> Array:
    """Over about three seconds. Until the signal has `ended`, its latest hop is taken to go on."""
    clipped = log_odds.astype(np.float32).clip(-_SUREST, _SUREST)
    continued = clipped if ended else np.pad(clipped, (0, _MEAN_HOPS), mode="edge")
    mean: Array = uniform_filter1d(continued, _MEAN_HOPS, mode="constant", cval=_OUTSIDE)
    return mean[: len(clipped)]


def in_vf(log_odds: Array, thresholds: Mapping[str, float], ended: bool = True) -> Array:
    """VF needs seconds of certainty, and then lasts until something else is as certain.

    Chest compressions and shocks hide it from the network, but do not end it.
    """
    flags = np.zeros(len(log_odds), bool)
    if not (log_odds > 0).any():
        return flags
    mean = mean_log_odds(log_odds, ended)
    sure = np.flatnonzero(mean > thresholds["onset_log_odds"])
    if len(sure):
        starts, stops = runs(mean > thresholds["end_log_odds"])
        for run in np.unique(np.searchsorted(stops, sure, side="right")):
            start, stop = starts[run], stops[run]
            likely = start + np.flatnonzero(log_odds[start:stop] > 0)
            goes_on = not ended and stop == len(mean)
            flags[likely[0] : stop if goes_on else likely[-1] + 1] = True
    return flags
