"""Signals that pass for an ECG: pulse, pressure, breathing and test-generator waves."""

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d

from heartread.arrays import Array
from heartread.signal.conditioning import BEAT_FS, remove_baseline
from heartread.training.sampling import chance, drift, log_uniform, pick
from heartread.training.simulation.artefacts import spikes

_MARGIN = BEAT_FS  # cut off again, with what the filters make of the ends


def other_signal(rng: Generator, length: int) -> Array:
    """As conditioned `(time, 1)` signal, with a peak of 1."""
    length += 2 * _MARGIN
    kind = pick(rng, [_pulse] * 5 + [_breathing] * 2 + [_tone, _generator])
    wave = kind(rng, length)
    if kind in (_pulse, _breathing):
        wave = _as_digitised(rng, wave)
    signal = remove_baseline(gaussian_filter1d(wave, 0.6)[:, None])[_MARGIN:-_MARGIN]
    unit: Array = (signal / (np.abs(signal).max() + 1e-6)).astype(np.float32)
    return unit


def _cycles(rng: Generator, length: int, hertz: float) -> Array:
    wobble = np.exp(log_uniform(rng, 0.003, 0.15) * drift(rng, length, BEAT_FS))
    return np.asarray(rng.random() + hertz * np.cumsum(wobble) / BEAT_FS)


def _pulse(rng: Generator, length: int) -> Array:
    """An upstroke, a run-off and reflected waves, riding on breathing and movement."""
    hertz = rng.uniform(0.7, 2.3)
    cycles, squeeze = _cycles(rng, length, hertz), hertz**-0.4
    since = (cycles % 1 + np.arange(3)[:, None]) / hertz / squeeze
    rise, order = rng.uniform(0.14, 0.27), rng.uniform(2, 4)  # any sharper is a wide QRS
    wave = (since / rise) ** order * np.exp(order * (1 - since / rise))
    wave += rng.uniform(0, 0.6) * (1 - np.exp(-((since / rise) ** 2))) * np.exp(-since / 0.5)
    for _ in range(rng.integers(1, 4)):
        centre, width = rng.uniform(rise + 0.08, 0.6), rng.uniform(0.05, 0.14)
        wave += rng.uniform(-0.12, 0.45) * np.exp(-(((since - centre) / width) ** 2))
    if chance(rng, 0.25):  # the valve's notch, in a pressure line
        wave -= rng.uniform(0.05, 0.25) * np.exp(-(((since - rng.uniform(0.3, 0.42)) / 0.025) ** 2))
    breath = np.sin(2 * np.pi * _cycles(rng, length, rng.uniform(0.15, 0.6)))
    size = np.exp(
        rng.uniform(0, 0.3) * breath + log_uniform(rng, 0.01, 0.3) * drift(rng, length, 60)
    )
    moved = log_uniform(rng, 0.01, 0.4) * drift(rng, length, log_uniform(rng, 25, 150))
    return np.asarray(wave.sum(axis=0) * size + rng.uniform(0, 0.8) * breath + moved)


def _breathing(rng: Generator, length: int) -> Array:
    phase = 2 * np.pi * _cycles(rng, length, rng.uniform(0.1, 0.7))
    wave = np.tanh(rng.uniform(0.5, 4) * (np.sin(phase + rng.normal(0, 0.5) * np.sin(phase))))
    wave += log_uniform(rng, 0.002, 0.1) * drift(rng, length, log_uniform(rng, 15, 100))
    if chance(rng, 0.6):  # the heart moves the chest too
        beat = 2 * np.pi * _cycles(rng, length, rng.uniform(0.8, 2.2))
        wave += log_uniform(rng, 0.02, 0.3) * np.sin(beat + rng.uniform(0, 0.9) * np.sin(beat))
    return np.asarray(wave)


def _tone(rng: Generator, length: int) -> Array:
    """Between these ranges, a sine is ventricular flutter."""
    hertz = log_uniform(rng, *pick(rng, [(0.5, 2.0), (9.0, 60.0)]))
    return np.asarray(np.sin(2 * np.pi * _cycles(rng, length, hertz)))


def _generator(rng: Generator, length: int) -> Array:
    phase = _cycles(rng, length, log_uniform(rng, 0.2, 6)) % 1
    return np.asarray(phase if chance(rng, 0.5) else 1.0 * (phase < rng.uniform(0.3, 0.7)))


def _as_digitised(rng: Generator, wave: Array) -> Array:
    """At times clipped, wrapped around the converter's range, or with glitches."""
    wave = (wave - wave.min()) / np.ptp(wave)
    if chance(rng, 0.1):
        return np.asarray(np.clip(wave, rng.uniform(0, 0.3), rng.uniform(0.6, 1)))
    if chance(rng, 0.1):
        return np.asarray((wave + rng.uniform(0, 0.5)) % rng.uniform(0.5, 1.1))
    if chance(rng, 0.15):
        for place in rng.uniform(0, len(wave), (rng.integers(1, 12), 1)):
            wave = wave + rng.normal(0, 0.5) * spikes(place, len(wave))[:, 0]
    return np.asarray(wave)
