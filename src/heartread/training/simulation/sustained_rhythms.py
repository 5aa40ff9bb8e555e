"""Rhythms that may fill a whole recording: tachycardia, block and pacing."""

import numpy as np
from numpy.random import Generator

from heartread.arrays import Array
from heartread.training.sampling import chance, drift, log_uniform, pick
from heartread.training.simulation.rhythms import Origin, Rhythm, invented_rhythm


def ventricular_tachycardia(rng: Generator, n_beats: int) -> Rhythm:
    return _takes_over(rng, n_beats, Origin.VENTRICULAR, rng.uniform(0.25, 0.56), 0.05)


def supraventricular_tachycardia(rng: Generator, n_beats: int) -> Rhythm:
    origin = pick(rng, [Origin.ATRIAL, Origin.JUNCTIONAL])
    return _takes_over(rng, n_beats, origin, rng.uniform(0.25, 0.5), 0.02)


def junctional_rhythm(rng: Generator, n_beats: int) -> Rhythm:
    return _takes_over(rng, n_beats, Origin.JUNCTIONAL, rng.uniform(0.8, 1.6), 0.02)


def sick_sinus(rng: Generator, n_beats: int) -> Rhythm:
    """A slow, unsteady sinus node, outrun for most of the time by runs of atrial beats."""
    sinus_s, mean_run = rng.uniform(1.1, 2.3), log_uniform(rng, 1.5, 12)
    atrial = rng.random(n_beats) > 1 / (1 + mean_run)
    atrial_s = rng.uniform(0.35, min(0.65 * sinus_s, 0.9))
    jitter = np.where(atrial, log_uniform(rng, 0.015, 0.08), log_uniform(rng, 0.04, 0.2))
    intervals = np.where(atrial, atrial_s, sinus_s) * np.exp(jitter * rng.standard_normal(n_beats))
    return Rhythm(intervals, np.where(atrial, Origin.ATRIAL, Origin.SINUS), np.zeros(n_beats, bool))


def demand_pacing(rng: Generator, n_beats: int) -> Rhythm:
    """A pacemaker steps in whenever the sinus node falls under its rate."""
    lower_rate_s = 60 / pick(rng, [50, 60, 60, 70, 70, 80, 90, 100])
    sinus = lower_rate_s * np.exp(0.1 * drift(rng, n_beats, log_uniform(rng, 4, 50)))
    paced = sinus > lower_rate_s
    origins = np.where(paced, Origin.PACED, Origin.SINUS)
    intervals = np.minimum(sinus * np.exp(rng.normal(0, 0.02, n_beats)), lower_rate_s)
    return Rhythm(np.where(paced, lower_rate_s, intervals), origins, np.zeros(n_beats, bool))


def failed_capture(rng: Generator, n_beats: int) -> Rhythm:
    """The pacemaker fires on, but some spikes, or many in a row, bring no beat."""
    n_spikes = 3 * n_beats // 2
    failing = drift(rng, n_spikes, log_uniform(rng, 0.7, 8)) > rng.uniform(0.3, 1.2)
    origins = np.where(failing, Origin.UNCAPTURED, Origin.PACED)
    origins[[0, 1, -1]] = Origin.PACED
    intervals, p_cycle = np.full(n_spikes, rng.uniform(0.6, 1.1)), log_uniform(rng, 0.5, 1.2)
    return Rhythm(intervals, origins, np.full(n_spikes, chance(rng, 0.3)), free_p_cycle=p_cycle)


def ventricular_bursts(rng: Generator, n_beats: int) -> Rhythm:
    """A second or two as fast as flutter, which is too brief for the VF network to call."""
    usual = invented_rhythm(rng, n_beats)
    intervals, origins = usual.intervals.copy(), usual.origins.copy()
    for start in range(rng.integers(1, 12), n_beats - 4, rng.integers(16, 40)):
        stop = min(start + int(rng.integers(4, 13)), n_beats - 1)
        intervals[start:stop] = rng.uniform(0.17, 0.28) * np.exp(rng.normal(0, 0.05, stop - start))
        intervals[start], intervals[stop] = rng.uniform(0.26, 0.45), rng.uniform(0.6, 1.3)
        origins[start:stop] = Origin.VENTRICULAR
    return Rhythm(intervals, origins, usual.af)


def second_degree_block(rng: Generator, n_beats: int) -> Rhythm:
    """Wenckebach, Mobitz II, a fixed ratio, or a standstill of the ventricles."""
    n_p_waves = 2 * n_beats
    p_intervals = log_uniform(rng, 0.5, 1.15) * np.exp(0.02 * drift(rng, n_p_waves, 3))
    cycle_length = pick(rng, [2, 2, 2, 3, 3, 4, 5, 7])
    place = np.arange(n_p_waves) % cycle_length
    blocked, delays = place == cycle_length - 1, np.zeros(n_p_waves)
    if chance(rng, 0.12):  # high-grade
        blocked = place != 0
    elif chance(rng, 0.12):
        blocked = drift(rng, n_p_waves, 12) > 0.7
    elif chance(rng, 0.65):
        delays = rng.uniform(0.04, 0.22) * (1 - 0.5**place)
    affected = _stretch(rng, n_p_waves)
    delays = delays * affected + rng.uniform(0, 0.1) * chance(rng, 0.4)
    origins = np.where(blocked & affected, Origin.BLOCKED_P, Origin.SINUS)
    origins[[0, -1]] = Origin.SINUS
    intervals = p_intervals + np.diff(delays, prepend=delays[0])
    return Rhythm(intervals, origins, np.zeros(n_p_waves, bool), delays=delays)


def third_degree_block(rng: Generator, n_beats: int) -> Rhythm:
    origin = pick(rng, [Origin.JUNCTIONAL, Origin.VENTRICULAR_ESCAPE])
    escape = rng.uniform(1.1, 2.2) * np.exp(0.015 * drift(rng, n_beats, 2))
    p_cycle, blocked = log_uniform(rng, 0.48, 1.0), _stretch(rng, n_beats)
    origins = np.where(blocked, origin, Origin.SINUS)
    intervals = np.where(blocked, escape, p_cycle)
    return Rhythm(intervals, origins, np.zeros(n_beats, bool), free_p_cycle=p_cycle)


def _takes_over(
    rng: Generator, n_beats: int, origin: Origin, cycle_s: float, most_jitter: float
) -> Rhythm:
    usual, taken = invented_rhythm(rng, n_beats), _stretch(rng, n_beats)
    jitter = rng.normal(0, log_uniform(rng, 0.002, most_jitter), n_beats)
    cycles = cycle_s * np.exp(jitter + rng.uniform(0, 0.04) * drift(rng, n_beats, 20))
    # It must outrun the sinus node, or wait for it, as its rate says.
    sinus_s = np.median(usual.intervals)
    fitting_s = max(sinus_s, 1.35 * cycle_s) if cycle_s < 0.6 else min(sinus_s, 0.9 * cycle_s)
    intervals = np.where(taken, cycles, usual.intervals * fitting_s / sinus_s)
    return Rhythm(intervals, np.where(taken, origin, usual.origins), usual.af)


def _stretch(rng: Generator, length: int) -> Array:
    """Flags all of the beats, the first or last ones, or some in between."""
    start, stop = np.sort(rng.integers(length, size=2))
    from_start, to_end = pick(rng, [(1, 1), (1, 1), (1, 0), (0, 1), (0, 0)])
    beats = np.arange(length)
    return np.asarray((from_start | (beats >= start)) & (to_end | (beats <= stop)), bool)
