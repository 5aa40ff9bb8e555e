"""Which leads of a resting ECG are too noisy: the heart repeats with each beat, noise does not."""

import numpy as np

from heartread.arrays import Array, spread

_OFFSETS_S = np.arange(-0.2, 0.3, 0.01)
_TAPS_S = np.arange(4) * 0.005  # their mean hides mains hum, which the diagnoses never see either
_FEWEST_BEATS, _MOST_BEATS = 4, 16
_TREND = np.linalg.qr(np.vander(_OFFSETS_S, 2))[0]
_DETREND = np.eye(len(_OFFSETS_S)) - _TREND @ _TREND.T
_LEVEL_S = 0.25
# Chosen on the Challenge 2011's training records and PTB-XL's fold 9.
_NOISE_MV, _NOISE_SHARE = 0.06, 0.45
_FAINT_NOISE_MV, _LEAST_LOCKED = 0.015, 0.15
_JUMP_MV, _JUMP_IN_BEATS = 4.0, 8


def is_noisy(rows: Array, fs: float, times: Array) -> Array:
    """For `(leads, time)` millivolts: whether noise hides the beats, or the baseline leaps."""
    noise, size, locked = _compare_beats(rows, fs, times)
    width = round(_LEVEL_S * fs)
    pieces = rows[:, : rows.shape[1] // width * width].reshape(len(rows), -1, width)
    levels = pieces[..., :: max(width // 12, 1)].mean(axis=2)
    jump = np.fmax.reduce(np.abs(np.diff(levels)), axis=1, initial=0)
    # Also measured against the beats, or a wrong unit would be blamed on the electrodes.
    leaps = jump > max(_JUMP_MV, _JUMP_IN_BEATS * np.sort(size)[(len(size) - 1) // 2])
    has_no_beats = (locked < _LEAST_LOCKED) & (noise > _FAINT_NOISE_MV)
    noisy: Array = leaps | ((noise > _NOISE_SHARE * size) & ((noise > _NOISE_MV) | has_no_beats))
    return noisy


def _compare_beats(rows: Array, fs: float, times: Array) -> tuple[Array, Array, Array]:
    """The RMS of a typical beat's noise and of the whole beat, and the share that all beats have.

    A beat's noise is how it differs from the one most like it, so ectopic beats are no noise.
    """
    starts = np.round((times[:, None] + _OFFSETS_S) * fs).astype(int)
    taps = np.unique((_TAPS_S * fs + 1e-6).astype(int))
    starts = starts[(starts[:, 0] >= 0) & (starts[:, -1] + taps[-1] < rows.shape[1])]
    if (count := min(len(starts), _MOST_BEATS)) < _FEWEST_BEATS:
        return np.zeros(len(rows)), np.nanstd(rows, axis=1), np.ones(len(rows))
    beats = rows.take(spread(starts, count) + taps[:, None, None], axis=1).mean(axis=1) @ _DETREND
    beats[np.isnan(beats)] = 0
    products = beats @ beats.swapaxes(1, 2) / len(_OFFSETS_S)
    power = np.diagonal(products, axis1=1, axis2=2)
    apart = power[:, :, None] + power[:, None] - 2 * products + np.diag([np.inf] * count)
    noise, size = np.sort([apart.min(axis=2) / 2, power])[..., count // 2]
    locked = (products.sum(axis=(1, 2)) / (power.sum(axis=1) + 1e-12) - 1) / (count - 1)
    return np.sqrt(noise.clip(min=0)), np.sqrt(size), locked
