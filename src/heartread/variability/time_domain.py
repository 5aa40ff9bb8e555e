"""Measures of the spread of intervals and of their changes (Task Force 1996)."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from heartread.variability.intervals import Intervals

_SEGMENT_S, _FEWEST_SEGMENTS = 300, 3
_BIN_MS = 1000 / 128
_LARGEST_ANCHOR_CHANGE = 0.05


def spread(intervals: Intervals) -> dict[str, float]:
    earlier, later = intervals.pairs_ms
    changes = later - earlier
    return {
        "mean_nn_ms": float(intervals.nn_ms.mean()),
        "sdnn_ms": float(intervals.nn_ms.std(ddof=1)),
        "rmssd_ms": float(np.sqrt(changes @ changes / len(changes))),
        # A change of exactly 50 ms must not count because of rounding.
        "pnn50": np.count_nonzero(np.abs(changes) > 50.0005) / len(changes),
    }


def across_segments(intervals: Intervals) -> dict[str, float]:
    """SDANN and the SDNN index, over the five-minute segments that are at least half normal."""
    edges = np.arange(intervals.start_s, intervals.end_s, _SEGMENT_S)
    firsts = np.unique(np.searchsorted(intervals.nn_ends_s, edges))
    firsts, nn = firsts[firsts < len(intervals.nn_ms)], intervals.nn_ms
    counts = np.diff(firsts, append=len(nn))
    sums, squares = np.add.reduceat(nn, firsts), np.add.reduceat(nn * nn, firsts)
    full = sums >= 1000 * _SEGMENT_S / 2
    if full.sum() < _FEWEST_SEGMENTS:
        return {}
    counts, means = counts[full], sums[full] / counts[full]
    variances = np.maximum(squares[full] - counts * means**2, 0) / (counts - 1)
    return {"sdann_ms": float(means.std(ddof=1)), "sdnn_index_ms": float(np.sqrt(variances).mean())}


def triangular_index(intervals: Intervals) -> float:
    """The number of intervals, over the number in the fullest bin of their histogram."""
    counts = np.bincount((intervals.nn_ms / _BIN_MS).astype(int))
    return float(counts.sum() / counts.max())


def capacities(intervals: Intervals) -> dict[str, float]:
    """Deceleration and acceleration capacity, by phase-rectified averaging (Bauer et al. 2006)."""
    unbroken = sliding_window_view(intervals.normal, 4).all(axis=1)
    second_before, before, anchor, after = sliding_window_view(intervals.ms, 4)[unbroken].T
    steps = (anchor + after - before - second_before) / 4
    is_gradual = np.abs(anchor - before) <= _LARGEST_ANCHOR_CHANGE * before
    change = np.round(anchor - before, 6)
    anchors = {"deceleration_capacity_ms": change > 0, "acceleration_capacity_ms": change < 0}
    return {
        name: float(steps[chosen & is_gradual].mean())
        for name, chosen in anchors.items()
        if (chosen & is_gradual).any()
    }
