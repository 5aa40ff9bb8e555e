"""What the atria add to a simulated ECG: P waves wherever they fall, or f or flutter waves."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from heartread.arrays import Array, runs
from heartread.signal.conditioning import BEAT_FS
from heartread.training.sampling import chance, drift, log_uniform, pick
from heartread.training.simulation.rhythms import Origin, Rhythm
from heartread.training.simulation.shapes import P_REACH, Heart, Hearts

_OFFSETS = np.arange(-P_REACH, P_REACH + 1)
_AFTER_SINUS_P = [Origin.SINUS, Origin.BLOCKED_P, Origin.DOUBTFUL, Origin.FUSION]
_AFTER_ECTOPIC_P = [Origin.ATRIAL, Origin.BLOCKED_ATRIAL]


@dataclass(frozen=True)
class AtrialActivity:
    signal: Array
    """`(time, leads)`."""
    p_positions: Array
    p_sizes: Array
    """`(P waves, leads)` peaks in millivolts."""


def atrial_activity(
    rng: Generator, hearts: Hearts, heart: Heart, rhythm: Rhythm, positions: Array, leads: Array
) -> AtrialActivity:
    """For beats at `positions`, seen through the `(leads, 12)` mixture."""
    own = pick(rng, hearts.p_waves) if heart.p_wave is None else heart.p_wave
    sinus = _stretched(leads @ own, log_uniform(rng, 0.85, 1.25))
    p_lead = (heart.p_lead or 20) + rng.normal(0, 1) + rng.uniform(5, 25) * chance(rng, 0.07)
    delays = 0 if rhythm.delays is None else rhythm.delays * BEAT_FS
    due = positions - p_lead - delays + 0.4 * drift(rng, len(positions), 3)
    origins = np.where(rhythm.af, -1, rhythm.origins)
    due[origins == Origin.FUSION] += rng.uniform(0, 5)

    waves = [(place, sinus) for place in due[np.isin(origins, _AFTER_SINUS_P)]]
    if (ectopic := np.isin(origins, _AFTER_ECTOPIC_P)).any():
        foci = [_ectopic_focus(rng, hearts, sinus, leads) for _ in range(pick(rng, [1, 1, 2, 4]))]
        for place in due[ectopic]:
            shift, wave = pick(rng, foci)
            waves.append((place + shift, wave))
    waves += _without_conduction(rng, rhythm, origins, positions, due, sinus)
    waves.sort(key=lambda placed: placed[0])

    length = positions[-1] + BEAT_FS
    places = np.array([round(place) for place, _ in waves], int)
    size = rng.uniform(0.1, 0.5) if chance(rng, 0.12) else log_uniform(rng, 0.7, 1.9)
    gains = size * (1 + log_uniform(rng, 0.04, 0.2) * drift(rng, len(waves), 3))
    shapes = np.reshape([wave for _, wave in waves], (-1, *sinus.shape)) * gains[:, None, None]
    inside = (places >= P_REACH) & (places < length - P_REACH)
    places, shapes = places[inside], shapes[inside]
    signal = np.zeros((length, len(leads)), np.float32)
    for place, shape in zip(places.tolist(), shapes, strict=True):
        signal[place - P_REACH : place + P_REACH + 1] += shape.T
    if rhythm.af.any():
        in_af = np.repeat(rhythm.af, np.diff(positions, prepend=0))
        signal[: len(in_af)] += in_af[:, None] * _f_waves(rng, rhythm, len(in_af), len(leads))
    return AtrialActivity(signal, places, np.abs(shapes).max(axis=-1))


def _stretched(wave: Array, factor: float) -> Array:
    return np.array([np.interp(_OFFSETS / factor, _OFFSETS, lead) for lead in wave])


def _ectopic_focus(
    rng: Generator, hearts: Hearts, sinus: Array, leads: Array
) -> tuple[float, Array]:
    """How much shorter its PR interval is, in samples, and its P wave."""
    other = leads @ pick(rng, hearts.p_waves) * rng.uniform(-1, 1.2, (len(leads), 1))
    share = pick(rng, [0.15, 0.4, 0.7, 1.0, 1.0])
    return share * rng.normal(0, 3), (1 - share) * sinus + share * other


def _without_conduction(
    rng: Generator, rhythm: Rhythm, origins: Array, positions: Array, due: Array, sinus: Array
) -> list[tuple[float, Array]]:
    """The P waves among beats that arise below the atria: marching on, or driven from below."""
    below = (origins >= 0) & ~np.isin(origins, _AFTER_SINUS_P + _AFTER_ECTOPIC_P)
    conducted = rhythm.intervals[1:][(origins[1:] == Origin.SINUS) & (origins[:-1] == Origin.SINUS)]
    usual_s = float(np.median(conducted)) if len(conducted) else rng.uniform(0.55, 1)
    cycle = (rhythm.free_p_cycle or usual_s) * BEAT_FS
    marches, lag, size = rng.random(), rng.uniform(-12, 12), rng.uniform(-1, 0)
    waves: list[tuple[float, Array]] = []
    for first, stop in zip(*runs(below), strict=True):
        junctional = origins[first] == Origin.JUNCTIONAL
        if rhythm.free_p_cycle or marches < (0.15 if junctional else 0.75):
            start = due[first - 1] if first else -rng.uniform(0, cycle)
            end = due[stop] - 0.6 * cycle if stop < len(due) else positions[-1] + cycle
            steps = cycle * np.exp(0.025 * drift(rng, max(int((end - start) / cycle), 0) + 2, 2))
            places = start + np.cumsum(steps)
            waves += [(place, sinus) for place in places[places < end]]
        elif marches < 0.6 or not junctional:
            retrograde = positions[first:stop] + (lag if junctional else 22 + lag / 2)
            waves += [(place, size * sinus) for place in retrograde]
    return waves


def _f_waves(rng: Generator, rhythm: Rhythm, length: int, n_leads: int) -> Array:
    """Fibrillation wanders in rate and size. Flutter keeps one sawtooth for each lead."""
    envelope = rng.uniform(0.3, 1.3, n_leads)
    if rhythm.flutter_cycle:
        hertz = np.full(length, 1 / rhythm.flutter_cycle)
        size, wander = log_uniform(rng, 0.02, 0.14), 0.05
        harmonics = rng.uniform(0.1, 0.8) ** np.arange(3)
    else:
        unsteadiness = log_uniform(rng, 0.06, 0.3) * drift(rng, length, rng.uniform(10, 30))
        hertz = rng.uniform(4.5, 8) * (1 + unsteadiness)
        size, wander = log_uniform(rng, 0.006, 0.07), 0.4
        harmonics = np.array([1, 0.3])
    phase = (2 * np.pi * np.cumsum(hertz) / BEAT_FS).astype(np.float32)[:, None]
    waves = sum(
        weight * np.sin(order * phase + rng.uniform(0, 6.3, n_leads).astype(np.float32))
        for order, weight in enumerate(harmonics.tolist(), 1)
    )
    return np.asarray(size * envelope * (1 + wander * drift(rng, length, 40)[:, None]) * waves)
