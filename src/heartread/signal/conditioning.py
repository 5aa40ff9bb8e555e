"""From samples at any rate to the signal that the networks see: 128 Hz, about 0.7 to 40 Hz."""

import math
from fractions import Fraction
from functools import cache, lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import uniform_filter1d

from heartread.arrays import Array
from heartread.signal.windows import SlidingWindow

BEAT_FS = 128
_CUTOFF_HZ = 42
_LOWPASS_REACH_S = 0.09
_BASELINE_SPAN = 81  # two moving averages of this length estimate the baseline
_FEWEST_FOR_BLAS = 8  # outputs to a block: with fewer, copying it costs more than BLAS saves
_MOST_FOR_ONE_THREAD = 2**18  # multiplications: past this, OpenBLAS wakes threads that then spin
_LARGEST_SAMPLE = 1e12  # beyond any unit or converter, and safe to square in float32


@cache
def resampling_ratio(fs: float) -> tuple[int, int]:
    """So many conditioned samples come of so many at `fs`.

    An odd rate lands within 1 % of BEAT_FS, not on it, to keep the filter short.
    """
    return Fraction(BEAT_FS / fs).limit_denominator(min(int(fs / 2), 1000)).as_integer_ratio()


class Conditioner:
    """Turns `(time, leads)` samples into `(time, 2, leads)` at `self.fs`, with no delay.

    Plane 0 is the filtered signal. Plane 1 is the nearest raw sample, in which gaps, flat
    lines and clipping can still be seen.
    """

    def __init__(self, fs: float, n_leads: int) -> None:
        self._up, self._down = resampling_ratio(fs)
        self.fs = fs * self._up / self._down
        self._reach = self._down * math.ceil(_LOWPASS_REACH_S * fs / self._down)
        self._ahead = ahead = math.ceil(_LOWPASS_REACH_S * fs)
        self._weights = _lowpass(fs, self._up, self._down, ahead)
        self._resampling = SlidingWindow(self._reach, ahead, self._down)
        self._levelling = SlidingWindow(_BASELINE_SPAN, _BASELINE_SPAN)
        self.longest_delay_s = (ahead + self._down) / fs + _BASELINE_SPAN / self.fs
        """How long a sample may be held back."""
        self._offset = np.full(n_leads, np.nan)
        self._latest = np.zeros(n_leads, np.float32)

    def push(self, samples: Array, last: bool = False) -> Array:
        resampled = self._resample(self._centre(samples), last)
        window = self._levelling.push(resampled, last)
        if window is None:
            return resampled[:0]
        planes = window.data[window.start : window.stop].copy(order="F")
        levelled = remove_baseline(self._levelling.reflected(window)[:, 0])
        planes[:, 0] = levelled[_BASELINE_SPAN:-_BASELINE_SPAN]
        return planes

    def _centre(self, samples: Array) -> Array:
        """Subtract each lead's first value, so that a large offset costs no precision."""
        lowest, highest = samples.min(initial=0), samples.max(initial=0)
        if not (lowest > -_LARGEST_SAMPLE and highest < _LARGEST_SAMPLE):  # or NaN
            samples = np.where(np.abs(samples) < _LARGEST_SAMPLE, samples, np.nan)
        if len(samples) and (unset := np.isnan(self._offset)).any():
            firsts = samples[np.isnan(samples).argmin(axis=0), np.arange(len(unset))]
            self._offset[unset] = firsts[unset]
        # Each lead lies in one piece, as NumPy is slow along an axis of one or two.
        centred = np.empty(samples.shape, np.float32, order="F")
        np.subtract(samples, self._offset, out=centred, order="F", casting="same_kind")
        return centred

    def _resample(self, raw: Array, last: bool) -> Array:
        window = self._resampling.push(raw, last)
        if window is None:
            return np.empty((0, 2, raw.shape[1]), np.float32)
        padded = self._resampling.reflected(window)
        n_new = window.stop - window.start
        count = math.ceil(n_new * self._up / self._down)
        filled = self._hold_over_gaps(padded)
        self._latest = filled[n_new - 1].copy()
        planes = np.empty((count, 2, raw.shape[1]), np.float32, order="F")
        rows = np.zeros((raw.shape[1], n_new + 2 * self._ahead + -n_new % self._down), np.float32)
        rows[:, : n_new + 2 * self._ahead] = filled[self._reach - self._ahead :].T
        blocks = sliding_window_view(rows, self._weights.shape[1], axis=1)[:, :: self._down]
        filtered = _weighted(blocks, self._weights)
        planes[:, 0] = filtered.reshape(len(rows), -1)[:, :count].T
        planes[:, 1] = padded.T.take(_nearest_raw(count, self._up, self._down) + self._reach, 1).T
        return planes

    def _hold_over_gaps(self, raw: Array) -> Array:
        missing = np.isnan(raw)
        if not missing.any():
            return raw
        source = np.maximum.accumulate(np.where(missing, 0, np.arange(1, len(raw) + 1)[:, None]))
        return np.take_along_axis(np.vstack([self._latest, raw]), source, axis=0)


@lru_cache(maxsize=4)
def _nearest_raw(count: int, up: int, down: int) -> Array:
    return np.arange(count) * down // up


def _weighted(blocks: Array, weights: Array) -> Array:
    """`blocks @ weights.T`, for overlapping `(leads, blocks, samples)`."""
    if len(weights) < _FEWEST_FOR_BLAS:
        return np.asarray(np.einsum("lbk,pk->lbp", blocks, weights))
    products = np.empty((*blocks.shape[:2], len(weights)), np.float32)
    size = max(_MOST_FOR_ONE_THREAD // weights.size, 1)
    for at in range(0, blocks.shape[1], size):
        products[:, at : at + size] = np.ascontiguousarray(blocks[:, at : at + size]) @ weights.T
    return products


@cache
def _lowpass(fs: float, up: int, down: int, reach: int) -> Array:
    """Weights from a block of `down` samples, with `reach` either side, to its `up` outputs.

    A Kaiser-windowed sinc, written out because importing `scipy.signal` takes half a second.
    """
    half = int(_LOWPASS_REACH_S * fs * up / down) * down
    offsets = np.arange(up)[:, None] * down - np.arange(-reach, down + reach) * up
    window = np.pad(np.kaiser(2 * half + 1, 3.5), 1).take(offsets + half + 1, mode="clip")
    weights = window * np.sinc(2 * _CUTOFF_HZ / (fs * up) * offsets)
    # Unit gain in each phase, or an offset would come out as ripple.
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


def remove_baseline(signal: Array) -> Array:
    """Zero-phase high-pass of a `(time, leads)` signal at BEAT_FS."""
    baseline = uniform_filter1d(uniform_filter1d(signal.T, _BASELINE_SPAN), _BASELINE_SPAN)
    levelled: Array = signal - baseline.T
    return levelled


def condition(samples: Array, fs: float) -> tuple[Array, float]:
    """A whole `(time, leads)` signal filtered at once, and its new rate."""
    conditioner = Conditioner(fs, samples.shape[1])
    return conditioner.push(samples, last=True)[:, 0].copy(), conditioner.fs
