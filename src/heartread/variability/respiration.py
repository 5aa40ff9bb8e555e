"""Breathing, derived from the ECG: each breath turns the heart, which changes the QRS's size."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import gaussian_filter1d

from heartread.arrays import Array, nearest
from heartread.variability.spectrum import GRID_HZ, on_grid

if TYPE_CHECKING:
    import pandas as pd

_SLOWEST_HZ, _FASTEST_HZ = 4 / 60, 42 / 60
_DRIFT_S = 4.0
_FARTHEST_BEAT_S = 2.0
_FEWEST_BEATS = 8
_SEGMENT, _PADDED = 30 * GRID_HZ, 240 * GRID_HZ
_MOST_SEGMENTS = 300
_PEAK_REACH_HZ = 0.05
_LEAST_IN_PEAK = 0.5


def breathing_waves(times: Array, sizes: Array, duration_s: float) -> tuple[Array, Array]:
    """A grid of times and a wave for each lead on it, from the `(beats, leads)` QRS sizes.

    A wave is the size's change in per cent, and NaN where its lead has no beat nearby.
    """
    grid = np.arange(0, duration_s, 1 / GRID_HZ)
    waves = np.full((len(grid), sizes.shape[1]), np.nan, np.float32)
    for wave, lead in zip(waves.T, sizes.T, strict=True):
        if (known := lead > 0).sum() >= _FEWEST_BEATS:
            level = on_grid(times[known], 100 * np.log(lead[known]), grid)
            level -= gaussian_filter1d(level, _DRIFT_S * GRID_HZ)
            wave[:] = np.where(nearest(grid, times[known], _FARTHEST_BEAT_S) >= 0, level, np.nan)
    return grid, waves


def breathing_rates(grid: Array, waves: Array, table: pd.DataFrame) -> list[float]:
    """Breaths a minute, for each row of a table of heart rate variability."""
    bounds = np.searchsorted(grid, table[["start_s", "end_s"]].to_numpy()).tolist()
    return [
        _breaths_per_minute(waves[start:stop], rate)
        for (start, stop), rate in zip(bounds, table["mean_heart_rate_bpm"], strict=True)
    ]


def _breaths_per_minute(waves: Array, heart_rate_bpm: float) -> float:
    """The peak of the lead in which it stands out most; NaN if it stands out in none."""
    if len(waves) < _SEGMENT or not heart_rate_bpm > 0:
        return np.nan
    hertz = np.fft.rfftfreq(_PADDED, 1 / GRID_HZ)
    # Beats sample the breathing, so it cannot be seen above half their rate.
    band = (hertz >= _SLOWEST_HZ) & (hertz <= min(_FASTEST_HZ, heart_rate_bpm / 120))
    hertz, step = hertz[band], max(_SEGMENT // 2, len(waves) // _MOST_SEGMENTS)
    best_share, rate = _LEAST_IN_PEAK, np.nan
    for wave in waves.T:
        segments = sliding_window_view(wave, _SEGMENT)[::step]
        whole = segments[np.isfinite(segments).all(axis=1) & (np.ptp(segments, axis=1) > 0)]
        if 2 * len(whole) < len(segments):
            continue
        centred = (whole - whole.mean(axis=1, keepdims=True)) * np.hanning(_SEGMENT)
        powers = np.abs(np.fft.rfft(centred, _PADDED)[:, band]) ** 2
        # Each segment has one vote, or a moment of movement would outweigh all the rest.
        shares = (powers / powers.sum(axis=1, keepdims=True)).mean(axis=0)
        peak = shares.argmax()
        share = shares[np.abs(hertz - hertz[peak]) <= _PEAK_REACH_HZ].sum()
        if share > best_share and 0 < peak < len(hertz) - 1:
            best_share, rate = share, float(60 * hertz[peak])
    return rate
