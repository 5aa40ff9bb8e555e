"""The Poincaré plot's axes, detrended fluctuation analysis and sample entropy."""

import math
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from heartread.arrays import Array, spread
from heartread.variability.intervals import Intervals

_SHORT_SCALES, _LONG_SCALES = range(4, 12), range(12, 65)
_FEWEST_SCALES, _BOXES_IN_SERIES = 5, 10
_FEWEST_INTERVALS = 50
_TOLERANCE = 0.2  # of the standard deviation
_MOST_TEMPLATES, _TEMPLATES_AT_ONCE = 5000, 128
_STEADY_MS = 1e-6


def poincare(intervals: Intervals) -> dict[str, float]:
    earlier, later = intervals.pairs_ms
    return {
        "sd1_ms": float((later - earlier).std(ddof=1) / math.sqrt(2)),
        "sd2_ms": float((later + earlier).std(ddof=1) / math.sqrt(2)),
    }


def fluctuation_exponents(intervals: Intervals) -> dict[str, float]:
    """DFA (Peng et al. 1995) in half-overlapping boxes, on the normal intervals joined up."""
    nn = intervals.nn_ms
    if len(nn) < _FEWEST_INTERVALS or nn.std() < _STEADY_MS:
        return {}
    profile = np.cumsum(nn - nn.mean())
    long = [size for size in _LONG_SCALES if size * _BOXES_IN_SERIES <= len(nn) + 1]
    exponents = {}
    for name, sizes in (("dfa_alpha1", list(_SHORT_SCALES)), ("dfa_alpha2", long)):
        fluctuations = np.array([_fluctuation(profile, size) for size in sizes])
        if len(sizes) >= _FEWEST_SCALES and fluctuations.min() > 0:
            scales = np.log(sizes) - np.log(sizes).mean()
            exponents[name] = float(scales @ np.log(fluctuations) / (scales @ scales))
    return exponents


def _fluctuation(profile: Array, size: int) -> float:
    boxes = profile[np.arange(0, len(profile) - size, size // 2)[:, None] + np.arange(size)]
    lines = _lines(size)
    residuals = (boxes - boxes @ lines @ lines.T).ravel()
    return math.sqrt(residuals @ residuals / len(residuals))


@cache
def _lines(size: int) -> Array:
    """An orthonormal basis of the straight lines through a box."""
    return np.linalg.qr(np.vander(np.arange(size, dtype=float), 2))[0]


def sample_entropy(intervals: Intervals) -> float:
    """By Richman and Moorman 2000, with m = 2, on templates of normal intervals that touch.

    It is the log of a ratio of shares, so in a long window evenly spread templates stand for all.
    """
    tolerance = _TOLERANCE * intervals.nn_ms.std(ddof=1)
    unbroken = sliding_window_view(intervals.normal, 3).all(axis=1)
    if unbroken.sum() < _FEWEST_INTERVALS or tolerance < _STEADY_MS:
        return math.nan
    templates = spread(sliding_window_view(intervals.ms, 3)[unbroken], _MOST_TEMPLATES)
    # Sorted by their first interval, only templates that are near each other can match.
    first, second, third = templates[np.argsort(templates[:, 0])].T.astype(np.float32, order="C")
    reach = np.searchsorted(first, first + tolerance, side="right")
    n_short = n_long = 0
    for start in range(0, len(first), _TEMPLATES_AT_ONCE):
        rows = np.arange(start, min(start + _TEMPLATES_AT_ONCE, len(first)))[:, None]
        others = np.arange(start, reach[rows[-1, 0]])
        alike = (others > rows) & (others < reach[rows])
        alike &= np.abs(second[others] - second[rows]) <= np.float32(tolerance)
        n_short += int(np.count_nonzero(alike))
        alike &= np.abs(third[others] - third[rows]) <= np.float32(tolerance)
        n_long += int(np.count_nonzero(alike))
    return math.log(n_short / n_long) if n_long else math.nan
