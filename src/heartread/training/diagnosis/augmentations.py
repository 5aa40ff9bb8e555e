"""Random views of strips and median beats: shifted, warped in time, scaled and noisy."""

from functools import cache

import numpy as np
from numpy.random import Generator

from heartread.arrays import Array
from heartread.diagnosis.lead_sets import LEAD_SETS, lead_mask
from heartread.signal.median_beat import BEFORE
from heartread.signal.resting import FINE

_MASKS = np.stack([lead_mask(name) for name in LEAD_SETS])
# Losing a chest lead changes little, so the small sets get more of the practice.
_MASK_SHARES = np.array([0, *[1] * 6, 4, 4, 4]) / 18
_NOISE = np.random.default_rng(0).standard_normal(2**16).astype(np.float32)


def crops(strips: Array, rows: Array, length: int, rng: Generator) -> Array:
    """`length` samples of each strip from a random start. A whole strip is rolled a little."""
    spare = strips.shape[-1] - length
    if not spare:
        return np.roll(strips[rows], rng.integers(-25, 26), axis=-1).astype(np.float32)
    windows = np.lib.stride_tricks.sliding_window_view(strips, length, axis=-1)
    cut: Array = windows[rows, :, rng.integers(spare + 1, size=len(rows))].astype(np.float32)
    return cut


def warped(signals: Array, length: int, rng: Generator) -> Array:
    """The first `length` samples of `signals`, when played at speeds that drift."""
    most = signals.shape[-1] / length - 1
    warps = []
    for group in np.array_split(signals, 8):
        at_start, at_end = rng.uniform(-most, most, 2)
        speeds = 1 + np.linspace(at_start, at_end, length - 1)
        places = np.append(0, np.cumsum(speeds)).astype(np.float32)
        before = np.minimum(places.astype(int), signals.shape[-1] - 2)
        first, second = group.take(before, axis=-1), group.take(before + 1, axis=-1)
        warps.append(first + (second - first) * (places - before).astype(np.float32))
    return np.concatenate(warps)


def stretched(beats: Array, rng: Generator) -> Array:
    """Median beats, each a little shifted and stretched about its QRS."""
    matrices = _resamplings(beats.shape[-1])
    resampled: Array = beats @ matrices[rng.integers(len(matrices), size=len(beats))]
    return resampled


@cache
def _resamplings(length: int) -> Array:
    """Lanczos kernels, since linear interpolation would blunt the QRS."""
    rng, centre = np.random.default_rng(0), BEFORE // FINE
    speeds = np.exp(rng.normal(0, 0.04, (128, 1, 1))).clip(0.93, 1.07)
    places = centre + rng.uniform(-2, 2, (128, 1, 1)) + (np.arange(length) - centre) * speeds
    distances = places.clip(0, length - 1) - np.arange(length)[:, None]
    kernels = np.sinc(distances) * np.sinc(distances / 5) * (np.abs(distances) < 5)
    matrices: Array = (kernels / kernels.sum(axis=1, keepdims=True)).astype(np.float32)
    return matrices


def remixed(remainders: Array, rng: Generator) -> Array:
    """With other signs, sizes and blends of leads, which say nothing about the rhythm."""
    count = len(remainders)
    sizes = rng.choice([-1, 1], (count, 1, 1)) * np.exp(rng.normal(0, 0.3, (count, 1, 1)))
    blends = ((np.eye(8) + rng.normal(0, 0.15, (count, 8, 8))) * sizes).astype(np.float32)
    mixed: Array = blends @ remainders.astype(np.float32)
    return mixed


def gains(rng: Generator, count: int, spread: float) -> Array:
    """`(count, 8, 1)`: a factor for each ECG, times one for each of its leads."""
    logs = rng.normal(0, spread, (count, 1, 1)) + rng.normal(0, spread, (count, 8, 1))
    factors: Array = np.exp(logs).astype(np.float32)
    return factors


def noisy(signals: Array, rng: Generator, millivolts: float) -> Array:
    """White noise, of up to `millivolts` RMS."""
    windows = np.lib.stride_tricks.sliding_window_view(_NOISE, signals.shape[-1])
    noise = windows[rng.integers(len(windows), size=signals.shape[:2])]
    levels = rng.uniform(0, millivolts, (len(signals), 1, 1)).astype(np.float32)
    spoilt: Array = signals + noise * levels
    return spoilt


def lead_dropout(rng: Generator, count: int, share: float) -> Array:
    """`(count, 8, 1)` masks, of which `share` keep only one of the smaller lead sets."""
    chosen = rng.choice(len(_MASKS), count, p=_MASK_SHARES)
    masks: Array = _MASKS[chosen * (rng.random(count) < share)]
    return masks
