"""Beats that only repeat the one before, in shape and timing, and so share its label."""

import numpy as np
from scipy.ndimage import minimum_filter1d

from heartread.arrays import Array
from heartread.signal.beat_windows import BEFORE

ONE_IN = 8
"""Even among repeats, one beat in so many is judged, so that no slow change goes unseen."""
_QRS = slice(BEFORE - 14, BEFORE + 20)
_MOST_SHIFT = 0.8  # in samples
_SAME_SHAPE, _SAME_INTERVAL = 0.05, 0.06


def shape_changes(waves: Array) -> Array:
    """For all but the first of `(beats, leads, WIDTH)`: how its QRS differs from the one before.

    0 is equal and 1 is unrelated, as a mean over leads. The detector's jitter does not count.
    """
    qrs = waves[..., _QRS] - waves[..., _QRS].mean(axis=-1, keepdims=True)
    energy = np.einsum("bls,bls->bl", qrs, qrs)
    scale = 1 / np.sqrt(energy[1:] + energy[:-1] + 1e-30)[..., None]
    change, total = (qrs[1:] - qrs[:-1])[..., 1:-1] * scale, qrs[1:] + qrs[:-1]
    slope = (total[..., 2:] - total[..., :-2]) * (scale / 4)
    shift = np.einsum("bls,bls->b", change, slope) / (np.einsum("bls,bls->b", slope, slope) + 1e-9)
    change -= shift.clip(-_MOST_SHIFT, _MOST_SHIFT)[:, None, None] * slope
    return np.asarray(np.einsum("bls,bls->b", change, change) / waves.shape[1])


def to_judge(beats: Array) -> Array:
    """The indices of those `qrs.DETECTION`s that are not amid repeats, and one in ONE_IN."""
    steps = np.abs(np.diff(np.log(beats["interval"]), prepend=np.nan))
    repeats = (beats["change"] < _SAME_SHAPE) & (steps < _SAME_INTERVAL)
    judged = ~minimum_filter1d(repeats, 3, mode="constant")
    judged[::ONE_IN] = True
    return np.flatnonzero(judged)
