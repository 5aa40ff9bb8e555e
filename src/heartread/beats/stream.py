"""The one pipeline, for files and live signal: samples in; scored beats and signal state out."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from heartread.arrays import Array
from heartread.beats.af import AfStage
from heartread.beats.classifier import SequenceStage
from heartread.beats.families import shapes_of
from heartread.beats.labels import SCORED, LabelStage
from heartread.beats.qrs import Detections, QrsStage
from heartread.beats.rules import RulesOff
from heartread.beats.single_labels import SingleBeatStage
from heartread.beats.vf import VfStage
from heartread.leads import distinct_leads, telling_leads
from heartread.models import Model, Models
from heartread.models.model import SINGLE_BEAT_INPUT
from heartread.recording import Recording
from heartread.signal.amplitude import HOP
from heartread.signal.conditioning import Conditioner
from heartread.signal.single_beats import preferred_lead
from heartread.threads import ahead

LONGEST_WAIT_S = 30.0
"""For the next beat; after that, the beats so far are labelled without it."""
_QRS_DELAY_MARGIN_S = 0.5
_BATCHES_AHEAD = 4  # the classifier works in bursts, which must not hold up the detector
_SHORTEST_BATCH_S = 60.0  # each is read with some seconds of the one before


@dataclass(frozen=True)
class Output:
    """Each array goes on from where it ended in the output before."""

    beats: Array
    """As `labels.SCORED`."""
    shapes: Array
    """Of each beat, for `families`."""
    likeness: Array
    """Of each beat and lead, as `quality.Likeness` gives it."""
    p_waves: Array
    states: Array
    """The `quality.State` of each `hop_s`."""
    vf: Array
    """The log-odds of VF in each `hop_s`."""

    @classmethod
    def joined(cls, outputs: Iterable[Self]) -> Self:
        """Each field's parts are let go as it is joined, or a week would be held twice."""
        parts = list(zip(*(vars(output).values() for output in outputs), strict=True))
        return cls(*(np.concatenate(parts.pop(0)) for _ in fields(cls)))


class _Batch(NamedTuple):
    planes: Array
    """From the conditioner."""
    raw_lead: Array
    """For a classifier of single beats. Empty for any other."""
    last: bool


def label_stage(model: Model, fs: float, leads: Sequence[str], live: bool = False) -> LabelStage:
    if model.card.input == SINGLE_BEAT_INPUT:
        return SingleBeatStage(model, fs)
    return SequenceStage(model, distinct_leads(leads), live)


class BeatStream:
    """Conditioning, then the QRS, VF, AF and label stages. Memory does not grow with length.

    By default each stage waits for all the later signal that it can use, and the output is the
    same wherever the input is cut, unless one of twelve leads is lost: each push then decides
    which leads to read. With `look_ahead_s`, a push answers for all but that many of the latest
    seconds.
    """

    def __init__(
        self,
        fs: float,
        leads: Sequence[str],
        models: Models,
        look_ahead_s: float | None = None,
        rules_off: RulesOff = (),
    ) -> None:
        self._models, self._telling = models, telling_leads(leads)
        self._live = look_ahead_s is not None
        self._conditioner = conditioner = Conditioner(fs, len(leads))
        self.hop_s = HOP / conditioner.fs
        hops_ahead = None
        if look_ahead_s is not None:
            hops_ahead = int((look_ahead_s - conditioner.longest_delay_s) / self.hop_s) - 1
        self._qrs = QrsStage(models["qrs"], conditioner.fs, leads, hops_ahead, rules_off)
        self._vf = VfStage(models["vf"], self._live)
        self._af = AfStage(models["af"], self._live)
        self._labels = label_stage(models["beats"], fs, leads, self._live)
        self._raw_lead = preferred_lead(leads)
        self._n_hops = 0
        self._latest_beat = np.nan

    def push(self, samples: Array, last: bool = False) -> Output:
        """Take `(time, leads)` samples, and return what has become final; with `last`, all."""
        return self._labelled(*self._detected(self._conditioned(samples, last)))

    def read(self, recording: Recording) -> Output:
        """The output for a whole recording.

        Past one piece, the stages work side by side, each in a thread. Each still sees the same
        batches in the same order, so the output is the same.
        """
        batches = self._batches(recording)
        if recording.is_short:
            detected: Iterable[tuple[_Batch, Detections]] = map(self._detected, batches)
        else:
            detected = ahead(map(self._detected, ahead(batches)), _BATCHES_AHEAD)
        return Output.joined(self._labelled(batch, found) for batch, found in detected)

    def _batches(self, recording: Recording) -> Iterator[_Batch]:
        """At a high rate or with many leads, a piece of the file lasts only moments."""
        held, n_read, n_given = [], 0, 0
        for piece in recording.pieces():
            n_read += len(piece)
            last = n_read == recording.n_samples
            held.append(self._conditioned(piece, last))
            if last or n_read - n_given >= _SHORTEST_BATCH_S * recording.fs:
                planes, raw_lead, _ = zip(*held, strict=True)
                yield _Batch(np.concatenate(planes), np.concatenate(raw_lead), last)
                held, n_given = [], n_read

    def _conditioned(self, samples: Array, last: bool) -> _Batch:
        needed = len(samples) if isinstance(self._labels, SingleBeatStage) else 0
        raw_lead = samples[:needed, self._raw_lead].copy()
        return _Batch(self._conditioner.push(samples, last), raw_lead, last)

    def _detected(self, batch: _Batch) -> tuple[_Batch, Detections]:
        return batch, self._qrs.push(batch.planes, batch.last)

    def _labelled(self, batch: _Batch, found: Detections) -> Output:
        self._n_hops += len(found.states)
        detected_until_s = self._n_hops * self.hop_s
        self._labels.observe(batch.raw_lead, found.beats["time"], detected_until_s)
        return Output(
            self._scored(found, np.inf if batch.last else detected_until_s - _QRS_DELAY_MARGIN_S),
            shapes_of(found.beats["wave"][:, self._telling]),
            found.likeness,
            found.p_waves,
            found.states,
            self._vf.push(found.signal, found.provisional_signal, batch.last),
        )

    def _scored(self, found: Detections, now_s: float) -> Array:
        """Beats on the two sides of a long wait are labelled apart."""
        waits = np.diff(found.beats["time"], prepend=self._latest_beat, append=now_s)
        bounds = [0, *np.flatnonzero(waits > LONGEST_WAIT_S)]
        scored = [np.empty(0, SCORED)]
        for start, stop in pairwise(bounds):
            scored.append(self._label(found.beats[start:stop], found.beats[:0], last=True))
            self._af, self._latest_beat = AfStage(self._models["af"], self._live), np.nan
        if len(rest := found.beats[bounds[-1] :]):
            scored.append(self._label(rest, found.provisional_beats, last=False))
            self._latest_beat = rest["time"][-1]
        return np.concatenate(scored)

    def _label(self, beats: Array, provisional: Array, last: bool) -> Array:
        return self._labels.push(*self._af.push(beats, provisional, last), last)
