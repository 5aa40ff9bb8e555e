"""Sequences from records whose beats nobody typed: known by a rhythm, an alarm or a model."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.random import Generator

from heartread.arrays import Array, within
from heartread.beats.af import in_af
from heartread.beats.reading import run_models
from heartread.beats.vocabulary import ANY_BEAT, KINDS, SUPRAVENTRICULAR, kind_set
from heartread.datasets.annotated import Reference
from heartread.datasets.challenge2015 import ALARM_S, Alarm
from heartread.formats import read
from heartread.models import Models
from heartread.training.beats.sequences import (
    ARTEFACT,
    UNKNOWN,
    BeatSequence,
    lacks_p_waves,
    recorded_sequences,
)
from heartread.training.simulation.artefacts import Noise

VT_ALARM_BEATS = 5
"""The Challenge's VT: this many ventricular beats in a row, at over 100 a minute."""
_BEFORE_ALARM_S, _CONTEXT_S = 16.0, 90.0
_SYMBOLS = np.array([kind.symbol for kind in KINDS])
_SURE = 0.9
_PLAINLY_IRREGULAR, _FEWEST_IN_AF = 2.0, 40


class WeakLabeller:
    def __init__(self, models: Models, noise: Noise, rng: Generator) -> None:
        self._models, self._noise, self._rng = models, noise, rng

    def by_beat_times(self, reference: Reference) -> list[BeatSequence]:
        """For marks that tell only a beat from an artefact."""
        return self._sequences(_untyped(reference, reference.times), n_versions=3)

    def by_rhythm(self, reference: Reference) -> list[BeatSequence]:
        """The beats in a marked VT are ventricular, and those in an SVT are not."""
        times = run_models(read(reference.header), self._models).reading.times
        sequences = self._sequences(_untyped(reference, times), n_versions=4)
        inward = np.array([0.5, -0.5])  # the marks are not set to the beat
        for sequence in sequences:
            sequence.kinds[:] |= ANY_BEAT | ARTEFACT
            for rhythm, kinds in (("(VT", kind_set("ventricular")), ("(SVTA", SUPRAVENTRICULAR)):
                spans = reference.rhythm_spans(rhythm) + inward
                sequence.kinds[within(sequence.times, spans[spans[:, 0] < spans[:, 1]])] = kinds
        return sequences

    def by_vt_alarm(self, alarm: Alarm) -> list[BeatSequence]:
        """The experts said only whether some run before the alarm was VT."""
        times = np.array([ALARM_S - _CONTEXT_S, ALARM_S])
        sequences = self._sequences(_untyped(Reference.blank(alarm.header), times), n_versions=3)
        for sequence in sequences:
            sequence.kinds[:] = ANY_BEAT | ARTEFACT
            starts = np.append(np.full(VT_ALARM_BEATS - 1, -np.inf), sequence.times)
            starts = starts[: len(sequence.times)]
            fast = sequence.times - starts < 0.63 * (VT_ALARM_BEATS - 1)
            timely = (starts > ALARM_S - _BEFORE_ALARM_S) & (sequence.times < ALARM_S + 1)
            sequence.vt_alarm[:] = np.where(fast & timely, alarm.is_true, UNKNOWN)
        return [sequence for sequence in sequences if (sequence.vt_alarm != UNKNOWN).any()]

    def by_timing(self, header: Path) -> list[BeatSequence]:
        """The record, if it has AF: timing that is plainly irregular, and next to no P waves.

        Annotated AF is mostly clean and calm. In the very sick it comes with noise and ectopy.
        """
        found = run_models(read(header), self._models).detections
        af = in_af(found["timing_af"] - _PLAINLY_IRREGULAR) & lacks_p_waves(found)
        if af.sum() < _FEWEST_IN_AF:
            return []
        untyped = _untyped(Reference.blank(header), found["time"])
        sequences = self._sequences(replace(untyped, rhythms=np.where(af, "(AFIB", "")), 4)
        for sequence in sequences:
            sequence.kinds[:] = ANY_BEAT | ARTEFACT
            sequence.flutter[:] = UNKNOWN
        return sequences

    def by_model(self, header: Path) -> list[BeatSequence]:
        """What the models are sure of in the whole record, to be learnt from less of it."""
        beats = run_models(read(header), self._models).reading.beats
        labelled = replace(
            Reference.blank(header),
            times=beats["time"],
            symbols=np.where(beats["confidence"] > _SURE, _SYMBOLS[beats["kind"]], "?"),
            rhythms=np.where(beats["af"], "(AFIB", "(N"),
        )
        return self._sequences(labelled, n_versions=4)[1:]

    def _sequences(self, reference: Reference, n_versions: int) -> list[BeatSequence]:
        if not len(reference.times):
            return []
        return recorded_sequences(
            reference, False, self._models, self._noise, self._rng, n_versions
        )


def _untyped(reference: Reference, times: Array) -> Reference:
    symbols, rhythms = np.full(len(times), "?"), np.full(len(times), "")
    return replace(reference, times=times, symbols=symbols, rhythms=rhythms)
