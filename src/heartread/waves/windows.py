"""What the delineator sees of one beat in one lead: the beat, and the mean of its neighbours."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from heartread.arrays import Array

BEFORE, AFTER = 72, 88
"""Conditioned samples either side of the QRS: room for a PR of 500 ms and a QT of 700."""
WIDTH = BEFORE + AFTER
MARKS = ("p_on", "p_peak", "p_off", "qrs_on", "qrs_off", "t_peak", "t_off")
P_ON, P_PEAK, P_OFF, QRS_ON, QRS_OFF, T_PEAK, T_OFF = range(len(MARKS))
NEIGHBOURS = 3
"""On each side."""
_QRS_REACH = 10
_ALIKE = 0.75


def cut(signal: Array, centres: Array, before: int = BEFORE, after: int = AFTER) -> Array:
    """`(beats, leads, time)` windows of a `(time, leads)` signal, around whole samples."""
    padded = np.pad(signal.T, [(0, 0), (before, after)], mode="edge")
    windows: Array = sliding_window_view(padded, before + after, axis=1).swapaxes(0, 1)[centres]
    return windows


def neighbours_mean(windows: Array, before: int = BEFORE) -> Array:
    """For each window, the mean of it and of the nearby ones with a QRS like its own."""
    qrs = windows[..., before - _QRS_REACH : before + _QRS_REACH + 1]
    qrs = qrs - qrs.mean(axis=-1, keepdims=True)
    energy = np.einsum("blt,blt->bl", qrs, qrs)
    total, count = windows.copy(), np.ones(energy.shape, np.float32)
    for step in range(1, NEIGHBOURS + 1):
        product = np.einsum("blt,blt->bl", qrs[step:], qrs[:-step])
        alike = 2 * product > _ALIKE * (energy[step:] + energy[:-step])
        for own, other in ((np.s_[step:], np.s_[:-step]), (np.s_[:-step], np.s_[step:])):
            total[own] += windows[other] * alike[..., None]
            count[own] += alike
    mean: Array = total / count[..., None]
    return mean


def normalised(pairs: Array) -> Array:
    """`(n, 2, WIDTH)` beats and neighbours' means, whatever their unit, level and polarity."""
    centred = pairs - pairs.mean(axis=-1, keepdims=True)
    middle = centred[:, 1, BEFORE - 2 * _QRS_REACH : BEFORE + 4 * _QRS_REACH]
    top, bottom = middle.max(axis=-1), middle.min(axis=-1)
    scale = np.where(top + bottom < 0, -1, 1) / np.maximum(top - bottom, 1e-20)
    scaled: Array = np.clip(centred * scale.astype(np.float32)[:, None, None], -8, 8)
    return scaled.astype(np.float32, copy=False)
