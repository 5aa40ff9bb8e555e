"""What each quarter of a second holds, how clean each lead is, and if the rate fits."""

from enum import IntEnum

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter, minimum_filter1d, uniform_filter1d

from heartread.arrays import Array
from heartread.signal.beat_windows import BEFORE

USABLE, CLEAN = 0.5, 0.9
"""The quality below which a lead holds more noise than ECG, and above which next to none."""
ALIKE = 0.75
"""The `Likeness` above which a beat repeats an earlier one, as artefacts seldom do."""
_COMPARED = slice(BEFORE - 26, BEFORE + 38)  # from the P wave to the T wave
_N_COMPARED, _N_SMOOTHED = 4, 5
_FEWEST_FOR_DOUBT = 3
_SLOW_BPM, _WIDE_MS, _FAST_BPM, _NARROW_MS = 40, 150, 185, 55
_FLAT_HOPS = 9  # the baseline of a noise-free ECG at 25 a minute stays constant for less
_MISSING_SAMPLES = 8  # of a hop: 60 ms can hide a QRS
_CLIP_HOPS = 7
_SWING_HOPS = 13


class State(IntEnum):
    READABLE = 0
    VF = 1
    MISSING = 2
    FLAT = 3
    CLIPPED = 4
    NOISE = 5
    QUIET = 6
    """Readable, and holding nothing the size of a QRS."""
    MARKED = 7
    """Unreadable by a reviewer's word."""
    POSSIBLE_VF = 8
    """Unreadable, and too like VF to be passed over as noise."""
    SILENT = 9
    """Neither beats nor P waves for long: electrodes off, or asystole."""


_IS_READABLE = np.isin(np.arange(len(State)), [State.READABLE, State.QUIET])


def is_readable(states: Array) -> Array:
    readable: Array = _IS_READABLE[states]
    return readable


class Likeness:
    """How well each lead repeats: its correlation with the most alike of the last few beats.

    The heart's part of a signal repeats and noise does not, so this is the heart's share of the
    power. One beat is chosen for all leads, since noise would find a lucky match of its own.
    """

    def __init__(self, n_leads: int) -> None:
        n_samples = _COMPARED.stop - _COMPARED.start
        self._earlier = np.zeros((_N_COMPARED, n_leads, n_samples), np.float32)

    def push(self, waves: Array, n_final: int) -> Array:
        """`(beats, leads)` from `(beats, leads, WIDTH)`. Zero for the very first beat.

        The beats after the first `n_final` will come again.
        """
        beats = waves[..., _COMPARED] - waves[..., _COMPARED].mean(axis=-1, keepdims=True)
        beats /= np.sqrt(np.einsum("bls,bls->bl", beats, beats))[..., None] + 1e-30
        row = np.concatenate([self._earlier, beats])
        self._earlier = row[n_final : n_final + _N_COMPARED].copy()
        by_lag = np.stack(
            [
                np.einsum("bls,bls->bl", beats, row[at : at + len(beats)])
                for at in range(_N_COMPARED)
            ]
        ).clip(0, 1)
        closest = by_lag.sum(axis=-1).argmax(axis=0)
        return np.asarray(by_lag[closest, np.arange(len(beats))], np.float16)


def lead_quality(likeness: Array) -> Array:
    """From each beat's `Likeness`. A median, so that a lone ectopic beat is not called noisy."""
    if len(likeness) < 2:
        return np.ones_like(likeness)  # nothing speaks against the detector's word
    known = np.concatenate([likeness[1:2], likeness[1:]], dtype=np.float32)
    return np.asarray(median_filter(known, (_N_SMOOTHED, 1), mode="mirror"), np.float16)


def doubt_sampling_rate(intervals_s: Array, widths_s: Array) -> list[str]:
    """A wrong rate stretches or squeezes the beats and the intervals between them alike."""
    known = ~np.isnan(intervals_s + widths_s)
    if np.count_nonzero(known) < _FEWEST_FOR_DOUBT:
        return []
    bpm, width_ms = 60 / np.median(intervals_s[known]), 1000 * np.median(widths_s[known])
    if bpm < _SLOW_BPM and width_ms > _WIDE_MS:
        looks, given, otherwise = "slow and wide", "low", "a dangerously slow ventricular rhythm"
    elif bpm > _FAST_BPM and width_ms < _NARROW_MS:
        looks, given, otherwise = "fast and narrow", "high", "an infant's or an animal's heart"
    else:
        return []
    return [
        f"Check the sampling rate: the beats are both very {looks} ({bpm:.0f} a minute, "
        f"{width_ms:.0f} ms), as when it is given too {given}. If it is right, this may be "
        f"{otherwise}."
    ]


def lead_faults(raw: Array) -> tuple[Array, Array]:
    """The `(leads, hops)` state of each lead, from raw samples by hop, and which hops are dead."""
    high, low = np.fmax.reduce(raw, axis=-1), np.fmin.reduce(raw, axis=-1)
    dead = ~(high > low)
    faults = np.zeros(dead.shape, np.int8)
    faults[_clipped(raw, high, low)] = State.CLIPPED
    if dead.any():
        constant = minimum_filter1d(dead, _FLAT_HOPS, mode="constant", cval=False)
        faults[maximum_filter1d(constant, _FLAT_HOPS)] = State.FLAT
    missing = np.isnan(raw)
    if missing.any():
        faults[missing.sum(axis=-1) >= _MISSING_SAMPLES] = State.MISSING
    return faults, dead


def baseline_swing(raw: Array) -> Array:
    """The `(leads, hops)` range of the raw baseline over the last three seconds."""
    levels, trailing = raw.mean(axis=-1), _SWING_HOPS // 2
    high = maximum_filter1d(np.nan_to_num(levels, nan=-np.inf), _SWING_HOPS, origin=trailing)
    low = minimum_filter1d(np.nan_to_num(levels, nan=np.inf), _SWING_HOPS, origin=trailing)
    return np.asarray(high - low)


def _clipped(raw: Array, high: Array, low: Array) -> Array:
    """Hops amid signal that spends most of its time pinned at both of its extremes."""
    high, low = np.nan_to_num(high, nan=-np.inf), np.nan_to_num(low, nan=np.inf)
    at_own_extremes = np.count_nonzero((raw == high[..., None]) | (raw == low[..., None]), axis=-1)
    if at_own_extremes.max() <= raw.shape[-1] // 2:
        return np.zeros(high.shape, bool)
    top, bottom = maximum_filter1d(high, _CLIP_HOPS), minimum_filter1d(low, _CLIP_HOPS)
    at_top, at_bottom = (
        _share_nearby((raw == rail[..., None]).sum(axis=-1)) / raw.shape[-1]
        for rail in (top, bottom)
    )
    pinned: Array = (at_top + at_bottom > 0.5) & (np.minimum(at_top, at_bottom) > 0.1)
    if pinned.any():  # a quiet baseline that flickers between two or three levels is not clipped
        steps = np.abs(np.diff(raw))
        finest = minimum_filter1d(np.where(steps > 0, steps, np.inf).min(axis=-1), _CLIP_HOPS)
        pinned &= top - bottom > 8 * finest
    return pinned


def _share_nearby(counts: Array) -> Array:
    mean: Array = uniform_filter1d(counts.astype(float), _CLIP_HOPS)
    return mean
