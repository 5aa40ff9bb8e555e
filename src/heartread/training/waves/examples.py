"""Beats with known boundaries: marked by cardiologists, or model-labelled in PTB-XL."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from scipy.signal import resample_poly

from heartread.arrays import Array
from heartread.datasets.ptbxl import PtbxlRecord
from heartread.datasets.wave_marks import MarkedEcg
from heartread.formats import read
from heartread.models import Model
from heartread.signal.conditioning import BEAT_FS, condition
from heartread.training.simulation.strips import locate_beats
from heartread.waves.boundaries import in_each_lead, weighted_quantile
from heartread.waves.windows import (
    AFTER,
    BEFORE,
    P_OFF,
    P_ON,
    P_PEAK,
    QRS_OFF,
    QRS_ON,
    T_PEAK,
    cut,
    neighbours_mean,
)

_REACH = BEAT_FS
TIMES = np.arange(-2 * _REACH, 2 * _REACH) / (2 * BEAT_FS)
"""Of a kept beat's samples: longer and finer than the network's, so that it can be stretched."""
_SINUS, _NO_P = {"SR", "SBRAD", "STACH", "SARRH"}, {"AFIB", "AFLT"}
_DOUBTFUL_P = {"2AVB", "3AVB", "SVTAC", "PSVT", "PACE"}
_BETWEEN_LEADS_S = np.array([12, 20, 12, 10, 12, 30, 16]) / 1000
"""How far each mark truly differs from lead to lead."""


@dataclass(frozen=True)
class Beats:
    """Beats in single leads."""

    pairs: Array
    """`(n, 2, TIMES)`: each beat, and the mean of its neighbours."""
    marks: Array
    """`(n, MARKS)`, on the scale of TIMES; NaN where there is none."""
    waves: Array
    """`(n, 2)`: whether each has a P wave and a T wave; -1 if unknown."""
    weights: Array
    """How often each is drawn. One patient's add up to 1."""

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))


def marked_beats(ecg: MarkedEcg) -> Beats:
    signal, fs = condition(ecg.recording.read(), ecg.recording.fs)
    parts, n_beats = [], sum(len(lead.peaks) for lead in ecg.leads)
    for column, lead in enumerate(ecg.leads):
        centres = np.round(lead.peaks * fs).astype(int)
        pairs, marks = _pairs(signal[:, [column]], centres)[:, 0], lead.marks
        whole = np.isfinite(marks[:, [QRS_ON, QRS_OFF]]).all(axis=1)
        parts.append(
            Beats(
                _finer(pairs[whole]),
                (marks - centres[:, None] / fs)[whole],
                lead.waves[whole],
                np.full(whole.sum(), 1 / n_beats),
            )
        )
    return Beats.joined(parts)


def model_labelled_beat(record: PtbxlRecord, teacher: Model) -> Beats | None:
    """One beat in twelve leads. Where a lead leaves the teacher in doubt, the others decide."""
    recording = read(record.header)
    signal, fs = condition(recording.read(), recording.fs)
    positions = locate_beats(signal)
    if positions is None:
        return None
    pairs = _pairs(signal, np.round(positions).astype(int))[len(positions) // 2]
    found = in_each_lead(pairs[None, ..., _REACH - BEFORE : _REACH + AFTER], fs, teacher)
    place, spread = found.place[0], found.spread[0]
    agreed = weighted_quantile(place.T, spread.T**-2.0, 0.5)
    trust = _BETWEEN_LEADS_S**4 / (_BETWEEN_LEADS_S**4 + spread**4)
    reach = 2 * _BETWEEN_LEADS_S
    marks = agreed + trust * np.clip(place - agreed, -reach, reach)
    marks[:, [P_PEAK, T_PEAK]] = place[:, [P_PEAK, T_PEAK]]
    unsure = np.median(np.abs(place - agreed), axis=0) > _BETWEEN_LEADS_S
    if unsure[[QRS_ON, QRS_OFF]].any():
        return None
    marks[:, unsure] = np.nan
    waves = np.full((len(marks), 2), -1)
    waves[:, 1] = np.where(unsure[-1], -1, 1)
    if record.statements & _NO_P:
        waves[:, 0] = 0
    elif record.statements & _SINUS and not record.statements & _DOUBTFUL_P:
        waves[:, 0] = 1 if np.median(found.presence[0, :, 0]) > 0 and not unsure[P_ON] else -1
    marks[waves[:, 0] < 1, P_ON : P_OFF + 1] = np.nan
    return Beats(_finer(pairs), marks, waves, np.full(len(marks), 1 / len(marks)))


def _pairs(signal: Array, centres: Array) -> Array:
    windows = cut(signal, centres, _REACH, _REACH)
    return np.stack([windows, neighbours_mean(windows, _REACH)], axis=2)


def _finer(pairs: Array) -> Array:
    finer: Array = resample_poly(pairs, 2, 1, axis=-1, padtype="edge").astype(np.float16)
    return finer
