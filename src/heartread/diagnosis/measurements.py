"""Rate, intervals, axes and amplitudes, from the delineator's boundaries of the median beat."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from heartread.arrays import Array
from heartread.diagnosis.lead_sets import DERIVATION
from heartread.diagnosis.parts import QRS_AT, Parts
from heartread.leads import TWELVE
from heartread.signal.median_beat import BEFORE
from heartread.signal.resting import FINE_FS
from heartread.waves.boundaries import Boundaries
from heartread.waves.intervals import bazett, fridericia, isoelectric_level, level_at

_SMALLEST_WAVE_MV = 0.02
_USUAL_HALF_QRS_S = 0.05
_ST_S = 0.06


@dataclass(frozen=True)
class Measurements:
    """None for what cannot be seen, or means nothing in this rhythm."""

    rate_bpm: int
    pr_ms: int | None
    qrs_ms: int | None
    qt_ms: int | None
    qtc_ms: int | None
    """By Bazett's formula."""
    qtc_fridericia_ms: int | None
    axis_deg: int | None
    """Of the QRS in the frontal plane."""
    p_ms: int | None = None
    p_axis_deg: int | None = None
    t_axis_deg: int | None = None


@dataclass(frozen=True)
class Amplitudes:
    """Signed heights in one lead. A Q, R or S wave that is not there is 0."""

    p_mv: float | None
    q_mv: float | None
    r_mv: float | None
    s_mv: float | None
    t_mv: float | None
    st_j_mv: float | None
    st_60_mv: float | None


@dataclass(frozen=True)
class Waves:
    """Places in `Parts.fine_beat`, by which evidence is parted."""

    p_onset: int | None
    qrs_onset: int
    qrs_end: int
    t_end: int | None

    @classmethod
    def of(cls, found: Boundaries) -> Waves:
        p_on, onset, end, t_end = (
            _whole(np.maximum(BEFORE + mark * FINE_FS, 0))
            for mark in (found.p_on, found.qrs_on, found.qrs_off, found.t_off)
        )
        half = round(_USUAL_HALF_QRS_S * FINE_FS)
        return cls(p_on, onset or BEFORE - half, end or BEFORE + half, t_end)


def isoelectric(beat: Array, qrs_onset: int) -> Array:
    """`(leads, 1)`, for a place in the beat."""
    level: Array = beat[:, qrs_onset - round(0.016 * FINE_FS) : qrs_onset].mean(1, keepdims=True)
    return level


def measure(
    long_beat: Array, found: Boundaries, interval_s: float, leads: Sequence[str]
) -> tuple[Measurements, dict[str, Amplitudes]]:
    """From `Parts.long_beat` and its boundaries. Amplitudes are given for `leads`."""
    beat = (DERIVATION @ long_beat)[None]
    levelled = beat[0] - isoelectric_level(beat, FINE_FS, QRS_AT, found).T
    p_wave = _between(beat[0], found.p_on, found.p_off)
    p_wave = None if p_wave is None else _off_chord(p_wave)
    qrs = _between(levelled, found.qrs_on, found.qrs_off)
    t_wave = _between(levelled, found.qrs_off + _ST_S, found.t_off)
    frontal = "I" in leads and "II" in leads
    qrs_axis, p_axis, t_axis = (_axis(wave) if frontal else None for wave in (qrs, p_wave, t_wave))
    qt = found.qt_ms.round()
    measured = Measurements(
        rate_bpm=round(60 / interval_s),
        pr_ms=_whole(found.pr_ms),
        qrs_ms=_whole(found.qrs_ms),
        qt_ms=_whole(qt),
        qtc_ms=_whole(bazett(qt, interval_s)),
        qtc_fridericia_ms=_whole(fridericia(qt, interval_s)),
        axis_deg=qrs_axis,
        p_ms=_whole(found.p_ms),
        p_axis_deg=p_axis,
        t_axis_deg=t_axis,
    )
    st_times = (found.qrs_off[:, None] + after_s for after_s in (0, _ST_S))
    st = (level_at(levelled[None], FINE_FS, QRS_AT, time)[0] for time in st_times)
    heights = np.column_stack([_extreme(p_wave), *_q_r_s(qrs), _extreme(t_wave), *st])
    rows = (heights.astype(float).round(3) + 0).astype(object)  # adding 0 clears a negative zero
    rows[np.isnan(heights)] = None
    return measured, {lead: Amplitudes(*rows[TWELVE.index(lead)]) for lead in leads}


def _whole(value: Array) -> int | None:
    return None if math.isnan(number := value.item()) else round(number)


def _between(beat: Array, start_s: Array, end_s: Array) -> Array | None:
    start, end = (_whole(QRS_AT + time * FINE_FS) for time in (start_s, end_s))
    return None if start is None or end is None or end <= start else beat[:, start : end + 1]


def _axis(wave: Array | None) -> int | None:
    """From the wave's areas in I and II."""
    if wave is None or np.abs(wave[:2]).max() < _SMALLEST_WAVE_MV:
        return None
    one, two = wave[:2].sum(axis=1)
    return round(math.degrees(math.atan2((2 * two - one) / 3**0.5, one)))


def _extreme(wave: Array | None) -> Array:
    if wave is None:
        return np.full(len(TWELVE), np.nan)
    top, bottom = wave.max(axis=1), wave.min(axis=1)
    return np.asarray(np.where(top >= -bottom, top, bottom))


def _q_r_s(qrs: Array | None) -> Array:
    """Q is what dips before the first R, and S after it. A QS complex is all Q."""
    if qrs is None:
        return np.full((3, len(TWELVE)), np.nan)
    # Measured from each end as well, so that a raised ST segment or PR segment is no R wave.
    falls_to = np.minimum.accumulate(qrs[:, ::-1], axis=1)[:, ::-1]
    in_r = (qrs > _SMALLEST_WAVE_MV) & (qrs - falls_to > _SMALLEST_WAVE_MV)
    in_r |= (qrs > _SMALLEST_WAVE_MV) & (qrs.min(axis=1, keepdims=True) > -qrs[:, -1:])
    after_r = np.logical_or.accumulate(in_r, axis=1)
    heights = np.stack([(qrs * ~after_r).min(1), (qrs * in_r).max(1), (qrs * after_r).min(1)])
    heights[::2] = np.minimum(heights[::2], 0)
    return np.where(np.abs(heights) < _SMALLEST_WAVE_MV, 0, heights)


def p_wave_steadiness(parts: Parts, found: Boundaries) -> float:
    """How many times larger the beats' mean P wave is, in power, than chance would leave it.

    Near 1 where the atria do not keep step with the ventricles, and NaN without a P wave.
    """
    start, end = (_whole(mark * FINE_FS) for mark in (found.p_on, found.p_off))
    if start is None or end is None:
        return math.nan
    positions = parts.positions[parts.typical]
    places = positions[positions + start >= 0, None] + np.linspace(start, end, 16).astype(int)
    if len(places) < 2:
        return math.nan
    waves = _off_chord(parts.signal[:, places])
    by_chance = waves.var(axis=1, ddof=1).sum(axis=-1) / len(places)
    power, alive = np.square(waves.mean(axis=1)).sum(axis=-1), by_chance > 0
    return float(np.mean(power[alive] / by_chance[alive])) if alive.any() else math.inf


def _off_chord(waves: Array) -> Array:
    """Less the line that joins each one's ends, since a P wave may ride on a T wave."""
    ramp = np.linspace(0, 1, waves.shape[-1])
    return np.asarray(waves - waves[..., :1] - (waves[..., -1:] - waves[..., :1]) * ramp)
