"""Long gaps cut short, so that a clock that jumps by days costs no more than a minute does."""

import numpy as np

from heartread.arrays import Array
from heartread.recording import Recording
from heartread.signal.amplitude import HOP
from heartread.signal.conditioning import resampling_ratio

_KEPT_S = 60.0  # at each end of a gap: longer than any stage remembers signal


class Shortened:
    """`recording` has the middle of each long gap left out, in whole hops."""

    def __init__(self, whole: Recording) -> None:
        self._whole = self.recording = whole
        up, down = resampling_ratio(whole.fs)
        unit, kept = down * HOP, round(_KEPT_S * whole.fs)
        starts = -(-(whole.gaps[:, 0] + kept) // unit)
        lengths = (whole.gaps[:, 1] - kept) // unit - starts
        starts, lengths = starts[lengths > 0], lengths[lengths > 0]
        units_before = np.cumsum([0, *lengths])
        cuts = starts - units_before[:-1]
        self._cuts, self._left_out = cuts * unit, units_before * unit
        self._cut_hops, self._hops_left_out = cuts * up, lengths * up
        if len(cuts):
            n_samples = whole.n_samples - int(self._left_out[-1])
            self.recording = Recording.lazy(self._read, n_samples, whole.fs, whole.leads)

    def true_times(self, times: Array) -> Array:
        """Seconds in the whole recording, from seconds in the shortened one."""
        n_cuts_before = np.searchsorted(self._cuts / self._whole.fs, times)
        return np.asarray(times + self._left_out[n_cuts_before] / self._whole.fs)

    def for_every_hop(self, values: Array) -> Array:
        """With the value at each cut repeated for the hops that were left out."""
        if not len(self._cuts):
            return values
        parts = np.split(values, self._cut_hops)
        for at, n_hops in reversed(list(enumerate(self._hops_left_out))):
            parts.insert(at + 1, np.full(n_hops, parts[at][-1]))
        return np.concatenate(parts)

    def _read(self, start: int, stop: int) -> Array:
        edges = np.array([start, *self._cuts[(self._cuts > start) & (self._cuts < stop)], stop])
        offsets = self._left_out[np.searchsorted(self._cuts, edges[:-1], side="right")]
        ranges = np.column_stack([edges[:-1], edges[1:]]) + offsets[:, None]
        return np.concatenate([self._whole.read(first, end) for first, end in ranges.tolist()])
