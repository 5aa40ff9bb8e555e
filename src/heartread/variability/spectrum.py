"""The spectrum of the intervals, and its power in the usual bands."""

import math
from typing import NamedTuple

import numpy as np
from scipy.ndimage import map_coordinates

from heartread.arrays import Array
from heartread.variability.intervals import Intervals

GRID_HZ = 4
_SEGMENT_S = 300
_LEAST_USABLE = 0.8
_MOST_SEGMENTS = 300  # enough to cover a day; a week's review recomputes this at each correction


class Band(NamedTuple):
    low_hz: float
    high_hz: float
    shortest_s: float
    """Five, two and one minutes are asked for, less a margin for the beats at the ends."""


BANDS = {"vlf": Band(0.0033, 0.04, 270), "lf": Band(0.04, 0.15, 110), "hf": Band(0.15, 0.4, 55)}


class Spectrum(NamedTuple):
    hertz: Array
    density: Array
    """In ms² for each hertz."""


def spectrum(intervals: Intervals) -> Spectrum | None:
    """Welch's mean over the half-overlapping Hann segments that are nearly all normal."""
    times = intervals.nn_ends_s
    length_s = min(times[-1] - times[0], _SEGMENT_S)
    if length_s < BANDS["hf"].shortest_s:
        return None
    slack_s = times[-1] - times[0] - length_s
    starts = times[0] + np.linspace(0, slack_s, math.ceil(2 * slack_s / length_s) + 1)
    starts = starts[intervals.usable(starts, starts + length_s) >= _LEAST_USABLE]
    if not len(starts):
        return None
    starts = starts[np.linspace(0, len(starts) - 1, min(len(starts), _MOST_SEGMENTS)).astype(int)]
    size = int(length_s * GRID_HZ)
    segments = on_grid(times, intervals.nn_ms, starts[:, None] + np.arange(size) / GRID_HZ)
    window = np.hanning(size)
    waves = np.fft.rfft((segments - segments.mean(axis=1, keepdims=True)) * window)
    density = 2 * (waves.real**2 + waves.imag**2).mean(axis=0) / (GRID_HZ * window @ window)
    return Spectrum(np.fft.rfftfreq(size, 1 / GRID_HZ), density)


def on_grid(times: Array, values: Array, grid: Array) -> Array:
    """A line would damp the fast rhythms. A spline by beat, not by time, cannot swing in a gap."""
    places = np.interp(grid, times, np.arange(len(times)))
    return np.asarray(map_coordinates(values, places[None], order=3, mode="nearest"))


def band_powers(intervals: Intervals) -> dict[str, float]:
    """Without the figures that the intervals are too short or too broken for."""
    if (found := spectrum(intervals)) is None:
        return {}
    hertz, density = found
    figures = {}
    for name, band in BANDS.items():
        if 1 / hertz[1] >= band.shortest_s:
            inside = (hertz >= band.low_hz) & (hertz < band.high_hz)
            figures[f"{name}_ms2"] = float(density[inside].sum() * hertz[1])
            if name != "vlf" and _has_power(figures[f"{name}_ms2"]):
                figures[f"{name}_peak_hz"] = float(hertz[inside][density[inside].argmax()])
    if "lf_ms2" in figures and _has_power(hf := figures["hf_ms2"]):
        lf = figures["lf_ms2"]
        figures |= {"lf_hf": lf / hf, "lf_nu": 100 * lf / (lf + hf), "hf_nu": 100 * hf / (lf + hf)}
    if "vlf_ms2" in figures:
        figures["total_ms2"] = sum(figures[f"{name}_ms2"] for name in BANDS)
    return figures


def _has_power(ms2: float) -> bool:
    """A perfectly steady rhythm leaves only rounding errors, whose ratios mean nothing."""
    return ms2 > 1e-9
