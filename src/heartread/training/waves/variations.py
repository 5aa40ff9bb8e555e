"""Many hearts from few: a beat's waves stretched and resized, or set into another rhythm.

Each function gives a `(2, WIDTH)` beat and neighbours' mean, its marks in seconds from the
window's centre, and whether it has a P wave and a T wave.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from heartread.arrays import Array
from heartread.signal.conditioning import BEAT_FS
from heartread.training.sampling import chance, log_uniform, pick, pick_by_share
from heartread.training.waves.examples import TIMES
from heartread.waves.windows import AFTER, BEFORE, P_OFF, P_ON, QRS_OFF, QRS_ON, T_OFF

WINDOW = np.arange(-BEFORE, AFTER) / BEAT_FS
_ATRIA = (("sinus", 0.56), ("varying", 0.08), ("still", 0.12), ("af", 0.14), ("flutter", 0.1))
_N_AVERAGED, _N_BEATS = 4, 5


class Example(NamedTuple):
    pair: Array
    marks: Array
    waves: Array


def stretched(rng: Generator, beat: Example) -> Example:
    """The beat among its true neighbours, with each wave and segment at a size of its own."""
    pair, marks = beat.pair.astype(np.float32), beat.marks
    for first, last in ((marks[P_ON], marks[P_OFF]), (marks[QRS_OFF] + 0.03, marks[T_OFF])):
        if last - first > 0.03 and chance(rng, 0.4):
            span = slice(*np.searchsorted(TIMES, [first, last]))
            pair[:, span] += (log_uniform(rng, 0.45, 1.8) - 1) * _off_chord(pair[:, span])
    edges = marks[[P_ON, P_OFF, QRS_ON, QRS_OFF, T_OFF]]
    knots = np.array([-2, *np.sort(edges[np.isfinite(edges)]), 2])
    scales = np.exp(rng.normal(0, 0.09) + rng.normal(0, 0.09, len(knots) - 1))
    moved = np.append(0, np.cumsum(np.diff(knots) * scales))
    moved -= np.interp(_centre(rng, marks), knots, moved)
    source = np.interp(WINDOW, moved, knots)
    pair = np.stack([np.interp(source, TIMES, row) for row in pair])
    return Example(pair, np.interp(marks, knots, moved), beat.waves)


def recomposed(rng: Generator, beat: Example, donor: Example) -> Example:
    """The QRS and T of `beat` and the P wave of `donor`, at any rate, width and PR interval."""
    cycle = log_uniform(rng, 0.33, 1.3)
    atria = pick_by_share(rng, _ATRIA)
    times, shape, marks = _ventricles(rng, beat, cycle)
    width = marks[QRS_OFF] - marks[QRS_ON]
    cycle = max(cycle, marks[T_OFF] - marks[QRS_ON] + 0.02)
    unsteady = 0.2 if atria == "af" else pick(rng, [0.01, 0.02, 0.04, 0.12])
    intervals = cycle * np.exp(rng.normal(0, unsteady, (_N_AVERAGED, _N_BEATS)))
    beats = np.cumsum(np.maximum(intervals, 0.9 * marks[T_OFF]), axis=1)
    beats -= beats[:, [_N_BEATS // 2]]
    rows = _repeated(beats, times, shape)
    size = np.ptp(shape)
    p_times, p_shape, p_marks = _p_wave(rng, donor)
    p_shape *= size * log_uniform(rng, 0.035, 0.3) * pick(rng, [-1, 1, 1]) / np.ptp(p_shape)
    has_p = atria in ("sinus", "varying")
    if has_p:
        segment = rng.uniform(0.01, 0.08) if chance(rng, 0.6) else rng.uniform(0, 0.3)
        segment = min(segment, 0.45 * cycle - 0.12 if cycle > 0.35 else 0.03)
        lags = marks[QRS_ON] - segment * np.ones(beats.shape)
        if atria == "varying":
            lags = marks[QRS_ON] - rng.uniform(0.02, max(0.25 * cycle, 0.04), beats.shape)
        rows += _repeated(beats + lags, p_times, p_shape)
        marks[P_ON : P_OFF + 1] = p_marks + lags[0, _N_BEATS // 2]
    elif atria != "still":
        rows += size * _atrial_activity(rng, atria, cycle)
    if chance(rng, 0.4 if width > 0.13 else 0.03):
        rows += size * _spikes(rng, beats, marks[QRS_ON] - rng.uniform(0, 0.012))
    if has_p and chance(rng, 0.04):
        rows += size * _spikes(rng, beats, marks[P_ON] - rng.uniform(0, 0.02))
    return Example(np.stack([rows[0], rows.mean(axis=0)]), marks, np.array([has_p, 1]))


def _centre(rng: Generator, marks: Array) -> float:
    """A detector may put a beat anywhere in its QRS."""
    if chance(rng, 0.5):
        return rng.normal(0, 0.006)
    return float(marks[QRS_ON] + rng.uniform(0.15, 0.75) * (marks[QRS_OFF] - marks[QRS_ON]))


def _off_chord(rows: Array) -> Array:
    ramp = np.arange(rows.shape[-1]) / (rows.shape[-1] - 1)
    bulge: Array = rows - rows[..., :1] - (rows[..., -1:] - rows[..., :1]) * ramp
    return bulge


def _excerpt(beat: Example, first: float, last: float) -> tuple[Array, Array]:
    span = slice(*np.searchsorted(TIMES, [first, last]))
    return TIMES[span], _off_chord(beat.pair[1, span].astype(float))


def _ventricles(rng: Generator, beat: Example, cycle: float) -> tuple[Array, Array, Array]:
    """Times, samples and marks of a QRS and T that suit the cycle."""
    onset, end, t_end = beat.marks[[QRS_ON, QRS_OFF, T_OFF]]
    times, shape = _excerpt(beat, onset - 0.016, t_end + 0.06)
    if chance(rng, 0.3):  # an ST segment raised or lowered
        plateau = np.interp(times, [end - 0.03, end, (end + t_end) / 2, t_end], [0, 1, 1, 0])
        shape += rng.normal(0, 0.13) * np.ptp(shape) * plateau
    width = (end - onset) * log_uniform(rng, *pick(rng, [(0.75, 1.2), (0.85, 1.2), (1.2, 1.9)]))
    width = min(width, 0.22)
    rest = 0.31 * cycle**0.45 * np.exp(rng.normal(0.02, 0.15))
    knots, moved = [-2, onset, end, t_end, 2], np.cumsum([0, 2 + onset, width, rest, 2 - t_end])
    moved -= np.interp(_centre(rng, beat.marks), knots, moved)
    marks = np.interp(beat.marks, knots, moved)
    marks[P_ON : P_OFF + 1] = np.nan
    return np.interp(times, knots, moved), shape, marks


def _p_wave(rng: Generator, donor: Example) -> tuple[Array, Array, Array]:
    """Times, samples and marks, with its end at zero."""
    marks = donor.marks[P_ON : P_OFF + 1]
    last = min(marks[-1] + 0.05, max(donor.marks[QRS_ON] - 0.012, marks[-1]))
    times, shape = _excerpt(donor, marks[0] - 0.04, last)
    scale = log_uniform(rng, 0.75, 1.25)
    return (times - marks[-1]) * scale, shape, (marks - marks[-1]) * scale


def _repeated(places: Array, times: Array, shape: Array) -> Array:
    """`(rows, WIDTH)`, with the shape at each of the `(rows, beats)` places."""
    rows: Array = np.interp(WINDOW - places[..., None], times, shape, 0, 0).sum(axis=1)
    return rows


def _spikes(rng: Generator, beats: Array, lag: float) -> Array:
    times = np.arange(-24, 25) / (4 * BEAT_FS)
    shape = np.sinc(0.66 * BEAT_FS * times) * np.exp(-((BEAT_FS * times) ** 2) / 24)
    return _repeated(beats + lag, times, shape * log_uniform(rng, 0.1, 2) * pick(rng, [-1, 1]))


def _atrial_activity(rng: Generator, kind: str, cycle: float) -> Array:
    """`(_N_AVERAGED, WIDTH)` waves of fibrillation, or of flutter, which may keep step."""
    if kind == "af":
        hertz, wobble, size = rng.uniform(4.5, 9), 0.2, log_uniform(rng, 0.008, 0.09)
    else:
        hertz, wobble, size = max(round(4.8 * cycle), 2) / cycle, 0.01, log_uniform(rng, 0.02, 0.2)
    in_step = kind == "flutter" and chance(rng, 0.7)
    phase = 2 * np.pi * (hertz * WINDOW + rng.random((1 if in_step else _N_AVERAGED, 1)))
    phase = phase + np.cumsum(rng.normal(0, wobble, (_N_AVERAGED, len(WINDOW))), axis=1)
    waves = np.sin(phase) + rng.uniform(0, 0.5) * np.sin(2 * phase + rng.uniform(0, 2 * np.pi))
    return np.asarray(size * waves)
