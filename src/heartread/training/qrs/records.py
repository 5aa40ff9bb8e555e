"""Real records as the wave detector learns from them: conditioned, with what is known of each."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from heartread.arrays import Array, spans_where, within
from heartread.datasets.annotated import Reference, read_annotations
from heartread.datasets.challenge2015 import ALARM_S, Alarm
from heartread.formats import read
from heartread.signal.amplitude import HOP
from heartread.signal.beat_windows import BEFORE, cut_beats
from heartread.signal.conditioning import BEAT_FS, condition

_ALWAYS, _NEVER = np.array([[-np.inf, np.inf]]), np.empty((0, 2))
_NO_TIMES = np.empty(0)


@dataclass(frozen=True)
class Annotated:
    """A conditioned `(time, leads)` signal. Times are in samples, and spans are `[start, end)`."""

    signal: Array
    beats: Array = field(default_factory=_NO_TIMES.copy)
    beats_known: Array = field(default_factory=_NEVER.copy)
    """Spans in which every beat is marked."""
    readable: Array = field(default_factory=_NEVER.copy)
    """Further spans, that hold a legible ECG."""
    vf: Array = field(default_factory=_NEVER.copy)
    of_interest: Array = field(default_factory=_NO_TIMES.copy)
    """Times to draw more often."""
    exact: bool = True
    p_waves: Array = field(default_factory=_NO_TIMES.copy)
    p_known: Array = field(default_factory=_NEVER.copy)
    fibrillation: Array = field(default_factory=_NEVER.copy)
    may_be_paced: bool = True


def _conditioned(header: Path, speed: float = 1.0) -> tuple[Array, float]:
    """The signal, and its samples to each second of the record."""
    recording = read(header)
    signal, fs = condition(recording.read(), recording.fs * speed)
    return signal, fs / speed


def with_beats(reference: Reference, speed: float = 1.0) -> Annotated:
    """At a `speed` above 1, its beats are as fast and narrow as an infant's, or more so."""
    signal, fs = _conditioned(reference.header, speed)
    beats, vf = reference.times * fs, reference.vf * fs
    # Where annotators left a long stretch without beats, they could not read it.
    marks = np.concatenate([[-BEAT_FS], beats, [len(signal) + BEAT_FS]])
    known = spans_where(np.diff(marks) <= 3 * BEAT_FS, marks) + np.array([-HOP, HOP])
    fibrillation = reference.rhythm_spans("(AFIB") * fs if speed == 1 else _NEVER
    return Annotated(
        signal,
        beats[~within(beats, vf)],
        known,
        vf=vf,
        of_interest=beats[~np.isin(reference.symbols, list("NLR/"))],
        p_known=fibrillation,
        fibrillation=fibrillation,
        may_be_paced="/" in reference.symbols or len(set(reference.symbols)) < 2,
    )


def with_p_waves(reference: Reference, times_s: Array) -> Annotated:
    record = with_beats(reference)
    return replace(record, p_waves=times_s * BEAT_FS, p_known=_ALWAYS)


def with_visible_beats(reference: Reference) -> Annotated:
    """For marks that also came from a pressure wave: only beats that look like a neighbour."""
    record = with_beats(reference)
    beats = record.beats[record.beats < len(record.signal) - 1]
    shapes = np.diff(cut_beats(record.signal, beats)[:, 0, BEFORE - 24 : BEFORE + 32])
    shapes /= np.linalg.norm(shapes, axis=1, keepdims=True) + 1e-9
    likeness = [
        (shapes * np.roll(shapes, (neighbour, shift), (0, 1))).sum(axis=1)
        for neighbour in (-3, -2, -1, 1, 2, 3)
        for shift in range(-3, 4)
    ]
    visible = np.max(likeness, axis=0) > 0.75
    joined = visible[:-1] & visible[1:] & (np.diff(beats) < 2 * BEAT_FS)
    known = spans_where(joined, beats)
    return replace(record, beats_known=known, of_interest=beats[visible], exact=False)


def with_rhythms(reference: Reference) -> Annotated:
    """For a record that marks rhythms and no beats."""
    signal, fs = _conditioned(reference.header)
    tachycardia = reference.rhythm_spans("(VT", end_s=len(signal) / fs) * fs
    middles = [np.linspace(a, b, 2 + int((b - a) / (20 * fs))) for a, b in tachycardia]
    return Annotated(
        signal,
        readable=tachycardia,
        vf=reference.vf * fs,
        of_interest=np.concatenate([_NO_TIMES, *middles]),
    )


def before_true_alarm(alarm: Alarm, seconds: float = 14) -> Annotated:
    """What experts could read as a fast or slow rhythm is no noise."""
    signal, fs = _conditioned(alarm.header)
    return Annotated(
        signal[round((ALARM_S - seconds) * fs) : round(ALARM_S * fs)], readable=_ALWAYS
    )


def with_delineated_beats(header: Path, annotator: str) -> Annotated:
    """For a record in which the waves of only some beats are marked."""
    marks = read_annotations(header.with_suffix(f".{annotator}"))
    signal, fs = _conditioned(header)
    places, symbols = marks.sample * fs / read(header).fs, np.array(marks.symbol)
    beats, p_waves = places[~np.isin(symbols, list("()ptu"))], places[symbols == "p"]
    intervals = np.diff(beats)
    known = spans_where(intervals < 1.4 * np.quantile(intervals, 0.3), beats)
    # Beats without a marked P wave may only have had one that was hard to bound.
    p_known = known if len(p_waves) > 0.8 * len(beats) else _NEVER
    return Annotated(
        signal, beats, known, of_interest=beats, exact=False, p_waves=p_waves, p_known=p_known
    )
