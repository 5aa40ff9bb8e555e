"""What spoils an ECG, and what passes for one, as conditioned `(time, leads)` signal."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy.ndimage import convolve1d, gaussian_filter1d
from scipy.signal import lfilter

from heartread.arrays import Array
from heartread.datasets.noise import NOISE_FS, NOISE_RECORDS, read_noise
from heartread.signal.conditioning import BEAT_FS, condition, remove_baseline
from heartread.training.sampling import chance, drift, log_uniform, pick

_PLAYBACK_SPEEDS = (0.7, 0.85, 1.0, 1.0, 1.2, 1.45)  # more kinds of noise from three recordings


class Noise:
    """Noise of about unit RMS: the recorded kind if there is any, and coloured random noise."""

    def __init__(self, root: Path | None) -> None:
        rng = np.random.default_rng(0)
        white = rng.standard_normal((600 * NOISE_FS, 2))
        self._random = [_unit(lfilter([1], [1, -pole], white, axis=0)) for pole in (0, 0, 0.9, 1)]
        self._recorded: Sequence[Array] = self._random
        if root is not None:
            halves = {name: read_noise(root, name, test=False) for name in NOISE_RECORDS}
            self._recorded = [
                _unit(halves[name], speed)
                for name in ("bw", "em", "em", "em", "ma", "ma")
                for speed in _PLAYBACK_SPEEDS
            ]

    def draw(
        self, rng: Generator, length: int, n_leads: int, share_recorded: float = 0.85
    ) -> Array:
        source = pick(rng, self._recorded if chance(rng, share_recorded) else self._random)
        start = rng.integers(len(source))
        if start + length <= len(source):
            piece = source[start : start + length]
        else:
            piece = source.take(np.arange(start, start + length), axis=0, mode="wrap")
        angles = rng.uniform(0, 2 * np.pi, n_leads)
        if chance(rng, 0.6):
            angles = np.pi / 2 * (np.arange(n_leads) + rng.integers(4))
        mixed: Array = piece @ np.stack([np.cos(angles), np.sin(angles)]).astype(np.float32)
        return mixed[::-1] if chance(rng, 0.25) else mixed


def _unit(samples: Array, speed: float = 1.0) -> Array:
    signal, _ = condition(samples, NOISE_FS * speed)
    unit: Array = signal / signal.std(axis=0)
    return unit


def burst(rng: Generator, length: int) -> Array:
    """`(time, 1)` weights that rise from 0 to 1 for a stretch."""
    half = log_uniform(rng, 0.15 * BEAT_FS, length / 2)
    distance = np.abs(np.arange(length) - rng.uniform(0, length))
    weights: Array = np.clip((half - distance) / 8, 0, 1)[:, None].astype(np.float32)
    return weights


def twitches(rng: Generator, length: int, n_leads: int) -> Array:
    """Muscle noise in bursts about as brief as a QRS, of unit size at their height."""
    centres = rng.uniform(0, length, rng.integers(1, 9))
    distances = (np.arange(length)[:, None] - centres) / rng.uniform(3, 12, len(centres))
    envelope = np.exp(-0.5 * distances**2).sum(axis=1, keepdims=True)
    noise = np.diff(rng.standard_normal((length + 2, n_leads)), axis=0)
    return np.asarray(envelope * (noise[1:] + noise[:-1]) * 0.7)


def electrode_pops(rng: Generator, length: int) -> Array:
    """A few unit steps and spikes, as `(time, 1)`."""
    signal = np.zeros((length, 1), np.float32)
    for at in rng.integers(length, size=rng.integers(1, 4)):
        decay = pick(rng, [0.5, 15.0, 100.0, 1e4])
        signal[at:, 0] += rng.normal() * np.exp(-np.arange(length - at) / decay)
    return remove_baseline(gaussian_filter1d(signal, 0.6, axis=0))


def spikes(positions: Array, length: int) -> Array:
    """Unit impulses as conditioning leaves them, as `(time, 1)`."""
    signal = np.zeros(length)
    places = np.round(positions).astype(int)[:, None] + np.arange(-6, 7)
    offsets, inside = places - positions[:, None], (places >= 0) & (places < length)
    np.add.at(
        signal, places[inside], (np.sinc(0.66 * offsets) * np.exp(-(offsets**2) / 24))[inside]
    )
    return signal[:, None].astype(np.float32)


def pacing_spikes(
    rng: Generator, atrial: Array, ventricular: Array, length: int
) -> tuple[Array, Array]:
    """Spikes before the beats at these positions, as `(time, 1)`, and their own positions."""
    if len(ventricular) and chance(rng, 0.6):
        atrial = atrial[:0]
    shortest_cycle_s = np.diff(atrial, prepend=-BEAT_FS).min(initial=BEAT_FS) / BEAT_FS
    atrial = atrial[rng.random(len(atrial)) < pick(rng, [1, 1, 0.6])]
    atrial_lead_s = rng.uniform(0.14, np.clip(0.48 * shortest_cycle_s, 0.16, 0.38))
    chambers = [atrial - atrial_lead_s * BEAT_FS, ventricular - rng.uniform(0.03, 0.09) * BEAT_FS]
    signal = np.zeros((length, 1), np.float32)
    for places in chambers:
        # A spike is so brief that sampling catches more or less of each.
        caught = np.exp(rng.uniform(0, 0.5) * drift(rng, length, 2 * BEAT_FS))[:, None]
        shaped = _as_amplified(rng, spikes(places, length)) * caught
        signal += log_uniform(rng, 0.2, 4) * pick(rng, [-1, 1]) * shaped
    return signal, np.sort(np.concatenate(chambers))


def _as_amplified(rng: Generator, impulses: Array) -> Array:
    """A monitor's filters widen a spike and make it ring, and the electrode recovers slowly."""
    if chance(rng, 0.5):
        impulses = gaussian_filter1d(impulses, rng.uniform(0.5, 1.6), axis=0)
        impulses -= rng.uniform(0, 1) * chance(rng, 0.6) * np.roll(impulses, rng.integers(2, 5), 0)
    elif chance(rng, 0.4):
        lags = np.arange(-16, 17)
        ringing = np.cos(lags * rng.uniform(1.3, 2.4)) * np.exp(-abs(lags) / rng.uniform(1.5, 4))
        impulses = convolve1d(impulses, ringing, axis=0)
    impulses = impulses / (np.abs(impulses).max() + 1e-6)
    recovery = lfilter([1], [1, -rng.uniform(0.8, 0.95)], impulses, axis=0)
    return np.asarray(impulses - rng.uniform(0, 0.15) * chance(rng, 0.5) * recovery)


def tall_t_waves(rng: Generator, beats: Array, length: int) -> Array:
    """Peaked T waves of about the QRS's size or more, as `(time, 1)`; none in a fast rhythm."""
    cycle_s = np.median(np.diff(beats)) / BEAT_FS if len(beats) > 2 else 0
    if cycle_s < 0.5:
        return np.zeros((length, 1), np.float32)
    places = np.round(beats + rng.uniform(0.21, 0.32) * min(cycle_s, 1.3) ** 0.4 * BEAT_FS).astype(
        int
    )
    impulses = np.bincount(places[(places >= 0) & (places < length)], minlength=length)
    width = rng.uniform(0.026, 0.06) * BEAT_FS
    waves = gaussian_filter1d(impulses.astype(np.float32), width) * width * 2.5
    return remove_baseline(rng.uniform(0.4, 1.8) * waves[:, None]).astype(np.float32)


def mains_hum(rng: Generator, length: int) -> Array:
    """What conditioning leaves of a strong one, as `(time, 1)`."""
    hertz = pick(rng, [50, 60]) + rng.normal(0, 0.1)
    hum: Array = np.sin(2 * np.pi * hertz * np.arange(length) / BEAT_FS)[:, None]
    return hum.astype(np.float32)
