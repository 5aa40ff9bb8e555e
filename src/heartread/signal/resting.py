"""A resting ECG as the diagnosis networks see it: ten seconds of 0.5 to 40 Hz."""

import math
from fractions import Fraction
from functools import lru_cache

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from heartread.arrays import Array

STRIP_S, SHORTEST_S = 10, 5
RESTING_FS = 100
LENGTH = STRIP_S * RESTING_FS
FINE = 5
"""Beats are aligned and measured on a grid this many times finer than the networks' own."""
FINE_FS = FINE * RESTING_FS
_LOW_HZ, _HIGH_HZ, _MIRRORED_S = 0.5, 40, 2


def band_pass(samples: Array, fs: float, to_fs: float = FINE_FS) -> Array:
    """`(leads, time)` at any rate, filtered without delay, at `to_fs`. Gaps are bridged.

    One transform filters and resamples, since importing `scipy.signal` takes half a second.
    """
    up, down = Fraction(to_fs / fs).limit_denominator(500).as_integer_ratio()
    bridged = samples if np.isfinite(samples).all() else np.stack(list(map(_bridged, samples)))
    centred = (bridged - bridged.mean(axis=1, keepdims=True)).astype(np.float32)
    length, margin = centred.shape[1], math.ceil(_MIRRORED_S * fs / down)
    n_blocks = next_fast_len(math.ceil(length / down) + 2 * margin, real=True)
    # Mirrored, because other padding would turn a QRS at the edge into a step.
    after = (n_blocks - margin) * down - length
    padded = np.pad(centred, ((0, 0), (margin * down, after)), "reflect")
    spectrum = rfft(padded) * _gains(n_blocks * down, fs) * (up / down)
    filtered: Array = irfft(spectrum, n_blocks * up)
    return filtered[:, margin * up :][:, : math.ceil(length * up / down)]


@lru_cache(maxsize=8)
def _gains(length: int, fs: float) -> Array:
    """Of Butterworth filters of order 2 and 6 at FINE_FS, run forwards and backwards."""
    hertz = np.minimum(np.fft.rfftfreq(length, 1 / fs), 0.49 * FINE_FS)
    warped, low, high = (np.tan(np.pi * f / FINE_FS) for f in (hertz, _LOW_HZ, _HIGH_HZ))
    return np.asarray(warped**4 / (warped**4 + low**4) / (1 + (warped / high) ** 12), np.float32)


def _bridged(lead: Array) -> Array:
    valid = np.isfinite(lead)
    if valid.all():
        return lead
    if not valid.any():
        return np.zeros(len(lead))
    bridged: Array = np.interp(np.arange(len(lead)), np.flatnonzero(valid), lead[valid])
    return bridged


def full_length(signal: Array) -> Array:
    """`(rows, time)` at RESTING_FS, cut or filled with zeros to LENGTH."""
    strip = np.zeros((len(signal), LENGTH), np.float32)
    strip[:, : signal.shape[1]] = signal[:, :LENGTH]
    return strip
