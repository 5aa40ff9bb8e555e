"""Recordings for the VF detector, each with what is known of VF at every sample."""

from dataclasses import dataclass

import numpy as np

from heartread.arrays import Array, within
from heartread.beats.qrs import detect
from heartread.beats.quality import State
from heartread.datasets.annotated import Reference
from heartread.datasets.challenge2015 import ALARM_S, Alarm
from heartread.formats import read
from heartread.models import Model
from heartread.recording import Recording
from heartread.signal.amplitude import HOP
from heartread.signal.conditioning import BEAT_FS, condition

UNKNOWN = -1
_WINDOW = 4 * BEAT_FS
_FLUTTER_HZ = 3.5  # 210 a minute
_SLOW_CYCLE_S = 0.36  # 167 a minute
_SURELY_VF_S, _PERHAPS_VT_S = 4.0, 12.0  # before a true alarm


@dataclass(frozen=True)
class VfRecord:
    signal: Array
    """Conditioned `(time, leads)`."""
    truth: Array
    """1 in VF, 0 outside it, or UNKNOWN."""
    confusing: Array
    """Positions outside VF that resemble it most: artefact, and ventricular beats."""


def without_vf(recording: Recording) -> VfRecord:
    signal, _ = condition(recording.read(), recording.fs)
    return VfRecord(signal.astype(np.float16), np.zeros(len(signal), np.int8), np.empty(0))


def annotated(reference: Reference, qrs: Model, marks_vf: bool = True) -> VfRecord:
    """In a database that never `marks_vf`, only beats at an ordinary rate rule it out."""
    recording = read(reference.header)
    signal, fs = condition(recording.read(), recording.fs)
    seconds = np.arange(len(signal)) / fs
    truth = np.zeros(len(signal), np.int8)
    tachycardia = reference.rhythm_spans("(VT")
    # Annotators also write VT for what is flutter or fibrillation by its rate.
    in_vt = within(seconds, tachycardia)
    if in_vt.any():
        truth[in_vt] = _by_rate(signal)[in_vt]
    # Noise that follows either is often resuscitation, which may hide more of it.
    ends = np.concatenate([reference.vf[:, 1], tachycardia[:, 1]])
    follows = (np.abs(reference.unreadable[:, :1] - ends) < 1).any(axis=1)
    truth[within(seconds, reference.unreadable[follows])] = UNKNOWN
    if not marks_vf:
        cycles = np.diff(reference.times, prepend=-np.inf, append=np.inf)
        cycle = cycles[np.searchsorted(reference.times, seconds)]
        truth[(cycle < _SLOW_CYCLE_S) | (cycle > 3)] = UNKNOWN
    truth[within(seconds, reference.vf)] = 1
    ventricular = reference.times[reference.symbols == "V"] * fs
    return _record(signal, truth, _artefact(recording, qrs), ventricular)


def before_alarm(alarm: Alarm, qrs: Model) -> VfRecord | None:
    """None for a false alarm of asystole, which fine VF may have set off."""
    if alarm.kind == "asystole" and not alarm.is_true:
        return None
    whole = read(alarm.header)
    start_s = ALARM_S - 90
    recording = Recording(whole.read(round(start_s * whole.fs)), whole.fs)
    signal, fs = condition(recording.read(), recording.fs)
    before_s = ALARM_S - start_s - np.arange(len(signal)) / fs
    truth = np.zeros(len(signal), np.int8)
    if alarm.is_true and alarm.kind == "vf":
        truth[:] = np.where((before_s > 0) & (before_s < _SURELY_VF_S), 1, UNKNOWN)
    elif alarm.is_true and alarm.kind == "vt":
        truth[(before_s < _PERHAPS_VT_S) & (_by_rate(signal) != 0)] = UNKNOWN
    at_alarm = np.flatnonzero((before_s > 0) & (before_s < 10))[::HOP]
    return _record(signal, truth, _artefact(recording, qrs), at_alarm)


def _record(signal: Array, truth: Array, *confusing: Array) -> VfRecord:
    positions = np.concatenate(confusing).astype(int).clip(0, len(signal) - 1)
    return VfRecord(signal.astype(np.float16), truth, positions[truth[positions] == 0])


def _artefact(recording: Recording, qrs: Model) -> Array:
    states = detect(qrs, recording.read(), recording.fs)[0].states
    return np.asarray(np.flatnonzero(np.isin(states, [State.NOISE, State.VF])) * HOP)


def _by_rate(signal: Array) -> Array:
    """The truth for each sample of a ventricular rhythm: 1 if very fast, 0 if slow and regular."""
    padded = np.pad(signal, [(0, -len(signal) % _WINDOW), (0, 0)])
    windows = padded.reshape(-1, _WINDOW, signal.shape[1])
    power = np.square(np.abs(np.fft.rfft(windows, axis=1))).sum(axis=2)
    dominant_hz = power.argmax(axis=1) * BEAT_FS / _WINDOW
    correlation = np.fft.irfft(power, axis=1)
    correlation /= correlation[:, :1] + 1e-20
    slow_lag = round(_SLOW_CYCLE_S * BEAT_FS)
    repeats_slowly = correlation[:, slow_lag:BEAT_FS].max(axis=1) > 0.6
    repeats_fast = correlation[:, slow_lag // 3 : slow_lag].max(axis=1) > 0.4
    verdicts = np.select(
        [repeats_slowly & ~repeats_fast, dominant_hz >= _FLUTTER_HZ], [0, 1], UNKNOWN
    )
    return np.asarray(np.repeat(verdicts, _WINDOW)[: len(signal)])
