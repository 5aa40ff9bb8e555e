"""Real crops made into rhythms that few records hold: dropped beats, and a child's fast heart."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

from heartread.arrays import Array, within
from heartread.signal.conditioning import BEAT_FS
from heartread.training.qrs.crops import FIBRILLATION, LENGTH, SAMPLES, Crop, Source
from heartread.training.sampling import chance, drift, log_uniform, pick

_SHORTEST_CYCLE = 0.6 * BEAT_FS  # any faster, and the T wave cannot be cut from the next P wave
_QRS_ONSET = 9


def altered(source: Source, share_blocked: float, share_fast: float = 0.0) -> Source:
    def draw(rng: Generator, n_leads: int) -> Crop:
        crop = source(rng, n_leads)
        cycles = np.diff(crop.positions)
        steady = len(cycles) > 4 and cycles.max() < 1.3 * cycles.min()
        if not steady or crop.may_hold_other_spikes or (crop.atrial_rhythm >= FIBRILLATION).any():
            return crop
        if chance(rng, share_fast):
            return _faster(crop, log_uniform(rng, 1.3, max(cycles.min() / 26, 1.3)))
        if cycles.min() > _SHORTEST_CYCLE and chance(rng, share_blocked):
            return _with_dropped_beats(rng, crop)
        return crop

    return draw


def _with_dropped_beats(rng: Generator, crop: Crop) -> Crop:
    """QRS and T are cut from some beats, which leaves their real P waves in real noise."""
    beats, cycle = crop.positions, np.diff(crop.positions).min()
    numbers = np.arange(len(beats)) + rng.integers(4)
    standstill = drift(rng, len(beats), 8) > -0.2
    dropped = pick(rng, [numbers % 2 == 0, numbers % 3 == 0, numbers % 3 > 0, *[standstill] * 2])
    dropped &= beats > 0.1 * LENGTH  # the first beats show how large a QRS is
    t_wave_end = min(cycle - 0.28 * BEAT_FS, 0.55 * BEAT_FS)
    qrs_t = beats[:, None] + [-_QRS_ONSET, t_wave_end]
    cut, between = within(SAMPLES, qrs_t[dropped]), ~within(SAMPLES, qrs_t)
    smooth = uniform_filter1d(crop.signal, 3, axis=0)
    baseline = np.column_stack([np.interp(SAMPLES, SAMPLES[between], x[between]) for x in smooth.T])
    atrial_gain = pick(rng, [1, log_uniform(rng, 1, 3)])  # as in a lead with a small QRS
    qrs_t_signal = np.where((between | cut)[:, None], 0, crop.signal - baseline)
    atrial_signal = np.where(between[:, None], crop.signal, baseline)
    left = np.ptp(atrial_signal, axis=0) / (np.ptp(crop.signal, axis=0) + 1e-9)
    if atrial_gain * left.min() > 0.5:  # noise, or a part of a wide QRS
        return crop
    return replace(
        crop,
        signal=(atrial_gain * atrial_signal + qrs_t_signal).astype(np.float32),
        positions=beats[~dropped],
    )


def _faster(crop: Crop, speed: float) -> Crop:
    """In a loop from the first beat to the last."""
    first, last = crop.positions[[1, -2]]
    places = first + (SAMPLES * speed) % (last - first)
    smooth, source = gaussian_filter1d(crop.signal, 0.4 * speed, axis=0), places.astype(int)

    def looped(positions: Array) -> Array:
        once = positions[(positions >= first) & (positions < last)] - first
        return np.ravel(np.arange(0, LENGTH * speed + last, last - first)[:, None] + once) / speed

    return replace(
        crop,
        signal=np.column_stack([np.interp(places, SAMPLES, x) for x in smooth.T]).astype("f4"),
        positions=looped(crop.positions),
        doubtful=crop.doubtful[source],
        width_s=crop.width_s[source] / speed,
        p_positions=looped(crop.p_positions),
        p_doubtful=crop.p_doubtful[source],
    )
