"""What the networks see of each beat: its waveform and the intervals around it."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from heartread.arrays import Array

BEFORE, AFTER = 48, 64
"""Conditioned samples either side of the QRS: room for a long PR interval and a T wave."""
WIDTH = BEFORE + AFTER
N_INTERVALS = 5
_LONGEST_INTERVAL_S = 4.0

# The cubic through four neighbouring samples, by powers of the fractional position. Unlike a
# spline, it adds next to no delay that depends on that position.
_CUBIC = np.linalg.inv(np.vander([-1, 0, 1, 2], increasing=True))


def cut_beats(signal: Array, positions: Array) -> Array:
    """`(beats, leads, WIDTH)` waveforms of a `(time, leads)` signal, at fractional positions."""
    whole = np.floor(positions).astype(int)
    weights = (np.vander(positions - whole, 4, increasing=True) @ _CUBIC).astype(np.float32)
    padded = np.pad(signal.T, [(0, 0), (BEFORE + 1, AFTER + 2)], mode="edge")
    wide = sliding_window_view(padded, WIDTH + 3, axis=1).swapaxes(0, 1)[whole]
    taps = np.ascontiguousarray(sliding_window_view(wide, WIDTH, axis=2))
    waves: Array = (weights[:, None, None] @ taps)[:, :, 0]
    return waves


def log_intervals(intervals_s: Array) -> Array:
    """Log seconds, as float32; NaN stays NaN."""
    logs: Array = np.log(np.clip(intervals_s, 0.1, _LONGEST_INTERVAL_S)).astype(np.float32)
    return logs


def surrounding_intervals(intervals_s: Array) -> Array:
    """`(beats, N_INTERVALS)` log intervals, the middle one ending at the beat; NaN if unknown."""
    unknown = np.full(N_INTERVALS // 2, np.nan, np.float32)
    padded = np.concatenate([unknown, log_intervals(intervals_s), unknown])
    return sliding_window_view(padded, N_INTERVALS)
