"""What is read off a beat once its boundaries are known: corrected QT, and the ST level."""

import numpy as np

from heartread.arrays import Array
from heartread.waves.boundaries import Boundaries

_PR_SEGMENT_S = np.linspace(-0.02, -0.004, 5)


def bazett(qt_ms: Array | float, rr_s: Array | float) -> Array:
    """QT corrected to 60 a minute by the square root of the interval between beats."""
    return np.asarray(qt_ms / np.sqrt(rr_s))


def fridericia(qt_ms: Array | float, rr_s: Array | float) -> Array:
    """Likewise by the cube root, which errs less at fast and slow rates."""
    return np.asarray(qt_ms / np.cbrt(rr_s))


def level_at(beats: Array, fs: float, r_index: int, times: Array) -> Array:
    """`(n, leads)`: each of `(n, leads, time)` beats' mean over its row of `(n, k)` seconds."""
    places = (r_index + times * fs).clip(0, beats.shape[-1] - 1)
    weights = np.maximum(1 - np.abs(np.arange(beats.shape[-1]) - places[..., None]), 0)
    return np.asarray(beats @ weights.mean(axis=1)[..., None])[..., 0]


def isoelectric_level(beats: Array, fs: float, r_index: int, boundaries: Boundaries) -> Array:
    """`(n, leads)`: the end of the PR segment, from which every height is measured."""
    return level_at(beats, fs, r_index, boundaries.qrs_on[:, None] + _PR_SEGMENT_S)


def st_level(
    beats: Array, fs: float, r_index: int, boundaries: Boundaries, after_s: float = 0.06
) -> Array:
    """`(n, leads)` height of the ST segment, `after_s` past the end of the QRS (the J point)."""
    level = level_at(beats, fs, r_index, boundaries.qrs_off[:, None] + after_s)
    return np.asarray(level - isoelectric_level(beats, fs, r_index, boundaries))
