"""The running size of a conditioned signal, which makes detection blind to units and gain."""

import numpy as np
from scipy.ndimage import maximum_filter1d

from heartread.arrays import Array

HOP = 32
"""Samples in a quarter of a second: the grid of amplitude and of signal quality."""
_PEAK_HOPS = 8  # two seconds hold a beat at nearly any heart rate
_N_PEAKS = 8
SCALE_HOPS_AHEAD = 2
SCALE_HOPS_BACK = _PEAK_HOPS * _N_PEAKS


def by_hop(signal: Array) -> Array:
    """`(time, leads)` as `(leads, hops, HOP)`; a last partial hop repeats its end."""
    if spare := -len(signal) % HOP:
        signal = np.pad(signal, [(0, spare), (0, 0)], mode="edge")
    return np.ascontiguousarray(signal.T).reshape(signal.shape[1], -1, HOP)


def running_scale(peaks: Array) -> Array:
    """The median of the last few two-second peaks, from `(leads, hops)` peaks of each hop.

    Hops whose peak is zero are dead and do not count. Where all are, the scale is infinite.
    """
    n_hops = peaks.shape[1]
    padded = np.pad(peaks, [(0, 0), (SCALE_HOPS_BACK, SCALE_HOPS_AHEAD)])
    trailing = maximum_filter1d(padded, _PEAK_HOPS, axis=1, origin=(_PEAK_HOPS - 1) // 2)
    trailing[trailing == 0] = np.inf
    starts = SCALE_HOPS_BACK + SCALE_HOPS_AHEAD - _PEAK_HOPS * np.arange(_N_PEAKS)
    recent = np.sort(np.stack([trailing[:, at : at + n_hops] for at in starts], axis=-1))
    middle = np.isfinite(recent).sum(axis=-1, keepdims=True) // 2
    return np.take_along_axis(recent, middle, axis=-1)[..., 0]


def normalise(hops: Array, dead: Array) -> tuple[Array, Array]:
    """`(leads, time)` in units of the running scale, and the `(leads, hops)` peaks it came from."""
    peaks = np.where(dead, np.float32(0), np.abs(hops).max(axis=-1))
    scaled = np.clip(hops / running_scale(peaks)[..., None], -50, 50)
    return scaled.reshape(len(hops), -1), peaks
