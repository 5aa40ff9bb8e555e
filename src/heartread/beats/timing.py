"""Whether a beat is early or late for its place."""

import numpy as np
from scipy.ndimage import median_filter

from heartread.arrays import Array

_USUAL_BEATS = 31
_ESCAPE_S, _ESCAPE_SHARE = 1.0, 0.9


def usual_intervals(intervals: Array, n_beats: int = _USUAL_BEATS) -> Array:
    """The running median of pairs of intervals, which neither bigeminy nor a pause moves."""
    usual, gaps = np.full(len(intervals), np.nan), np.isnan(intervals)
    if gaps.all():
        return usual
    values = intervals[~gaps]
    pairs = (values + np.append(values[1:], values[-2:][0])) / 2
    usual[~gaps] = medians = median_filter(pairs, min(n_beats, len(pairs)), mode="reflect")
    usual[gaps] = np.interp(np.flatnonzero(gaps), np.flatnonzero(~gaps), medians)
    return usual


def comes_as_escape(intervals: Array, usual: Array | None = None) -> Array:
    """An ectopic beat that waits this long fills a gap; it is not premature.

    `usual` is `usual_intervals(intervals, 9)`, for a caller that has it already.
    """
    late: Array = intervals >= _ESCAPE_S
    if late.any():
        usual = usual_intervals(intervals, 9) if usual is None else usual
        late &= intervals >= _ESCAPE_SHARE * usual
    return late
