"""Running the delineator on each lead of some beats, and joining what the leads say."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from heartread.arrays import Array
from heartread.models import Model
from heartread.signal.conditioning import BEAT_FS
from heartread.waves.windows import (
    AFTER,
    BEFORE,
    MARKS,
    P_OFF,
    P_ON,
    QRS_OFF,
    QRS_ON,
    T_OFF,
    T_PEAK,
    WIDTH,
    normalised,
)

_AT_ONCE = 64  # small enough to stay in the processor's cache
# A wave begins when it does in the earliest leads, and ends when it does in the latest.
_QUANTILES = np.array([0.35, 0.5, 0.65, 0.35, 0.55, 0.5, 0.83])
_LEAST_SPREAD_S = 0.002


class LeadMarks(NamedTuple):
    place: Array
    """`(beats, leads, MARKS)` seconds from the middle of the QRS."""
    spread: Array
    """The error to expect of each, in seconds. Infinite in a flat lead."""
    presence: Array
    """`(beats, leads, 2)` log-odds of a P wave and of a T wave."""


@dataclass(frozen=True, eq=False)
class Boundaries:
    """For each of some beats, in seconds. NaN where a wave is absent or cannot be seen."""

    p_on: Array
    p_peak: Array
    p_off: Array
    qrs_on: Array
    qrs_off: Array
    t_peak: Array
    t_off: Array

    @property
    def p_ms(self) -> Array:
        return _ms(self.p_on, self.p_off)

    @property
    def pr_ms(self) -> Array:
        return _ms(self.p_on, self.qrs_on)

    @property
    def qrs_ms(self) -> Array:
        return _ms(self.qrs_on, self.qrs_off)

    @property
    def qt_ms(self) -> Array:
        return _ms(self.qrs_on, self.t_off)


def _ms(start: Array, end: Array) -> Array:
    return np.asarray(1000 * (end - start))


def in_each_lead(pairs: Array, fs: float, model: Model) -> LeadMarks:
    """From `(beats, leads, 2, WIDTH)` beats and neighbours' means, at about BEAT_FS."""
    rows = pairs.reshape(-1, 2, WIDTH)
    batches = [
        model.run(LeadMarks._fields, beats=normalised(rows[at : at + _AT_ONCE]))
        for at in range(0, len(rows), _AT_ONCE)
    ]
    place, spread, presence = (
        np.concatenate(output, dtype=float).reshape(*pairs.shape[:2], -1)
        for output in zip(*batches, strict=True)
    )
    spread = np.maximum(spread / fs, _LEAST_SPREAD_S)
    spread[np.ptp(pairs[:, :, 0, BEFORE - 8 : BEFORE + 8], axis=-1) == 0] = np.inf
    return LeadMarks(place / fs, spread, presence)


def weighted_quantile(values: Array, weights: Array, share: Array | float) -> Array:
    """Along the last axis: the mean of the values that hold the weight around that share."""
    order = values.argsort(axis=-1)
    values, weights = (np.take_along_axis(a, order, axis=-1) for a in (values, weights + 1e-12))
    weights = weights / weights.sum(axis=-1, keepdims=True)
    below, middle = weights.cumsum(axis=-1), np.asarray(share)[..., None]
    held = (np.minimum(below, middle + 0.1) - np.maximum(below - weights, middle - 0.1)).clip(0)
    return np.asarray((held * values).sum(axis=-1) / held.sum(axis=-1))


def across_leads(found: LeadMarks, model: Model, *, averaged: bool = False) -> Array:
    """`(beats, MARKS)` seconds from the middle of the QRS; NaN where a wave is not seen.

    An `averaged` beat speaks for a whole ECG, so its P wave must be surer.
    """
    limits = model.card.thresholds
    weights = found.spread.swapaxes(1, 2) ** -2.0 + 1e-9
    place = found.place.swapaxes(1, 2)
    marks = weighted_quantile(place, weights, _QUANTILES)
    disagreement = np.average(np.abs(place - marks[..., None]), axis=-1, weights=weights)
    doubt_ms = 1000 * np.maximum(found.spread.min(axis=1), disagreement / 2)
    p_odds, t_odds = np.average(
        found.presence.swapaxes(1, 2), axis=-1, weights=weights[:, [QRS_ON, T_OFF]]
    ).T
    kind = "averaged_" if averaged else ""
    has_qrs = doubt_ms[:, [QRS_ON, QRS_OFF]].max(axis=1) < limits["qrs_doubt_ms"]
    has_qrs &= marks[:, QRS_ON] < marks[:, QRS_OFF]
    has_p = (p_odds > limits[f"{kind}p_log_odds"]) & (
        doubt_ms[:, P_ON] < limits[f"{kind}p_doubt_ms"]
    )
    has_t = (t_odds > limits["t_log_odds"]) & (doubt_ms[:, T_OFF] < limits["t_doubt_ms"])
    # The marks are found one by one, so a peak may stray outside its wave.
    marks[:, P_OFF] = np.minimum(marks[:, P_OFF], marks[:, QRS_ON])
    has_p &= marks[:, P_ON] < marks[:, P_OFF]
    has_t &= marks[:, QRS_OFF] < marks[:, T_OFF]
    for peak in (P_ON + 1, T_PEAK):
        marks[:, peak] = marks[:, peak].clip(marks[:, peak - 1], marks[:, peak + 1])
    marks[~has_p, :QRS_ON] = marks[~has_t, T_PEAK:] = marks[~has_qrs] = np.nan
    return marks


def delineate_averages(beats: Array, fs: float, r_index: int, model: Model) -> Boundaries:
    """The boundaries of averaged beats, from all their leads together.

    Args:
        beats: `(n, leads, time)`, low-passed at about 40 Hz, best with 0.56 s before the QRS and
            0.69 s after it. A flat lead is ignored.
        fs: Their sampling rate in Hz.
        r_index: The sample in the middle of each QRS, from which the results count.
        model: A model of the task `waves`.

    Example:
        >>> delineate_averages(beats, 500, 280, shipped("waves")).qt_ms  # doctest: +SKIP
        array([396.2, 401.5])
    """
    if not beats.size:
        return Boundaries(*np.full((len(MARKS), len(beats)), np.nan))
    places = (r_index + np.arange(-BEFORE, AFTER) * fs / BEAT_FS).clip(0, beats.shape[-1] - 1)
    left = np.minimum(places.astype(int), beats.shape[-1] - 2)
    windows = beats[..., left] + (beats[..., left + 1] - beats[..., left]) * (places - left)
    found = in_each_lead(np.stack([np.nan_to_num(windows)] * 2, axis=2), BEAT_FS, model)
    return Boundaries(*across_leads(found, model, averaged=True).T)
