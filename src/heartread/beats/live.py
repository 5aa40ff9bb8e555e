"""The pipeline with a short look-ahead, and the rules on its last few minutes of output."""

from collections.abc import Sequence

import numpy as np

from heartread.arrays import Array
from heartread.beats.label_rules import still_needed
from heartread.beats.reading import Reading, interpret, new_beats
from heartread.beats.stream import BeatStream, Output
from heartread.models import Models


class LiveReader:
    def __init__(
        self, fs: float, leads: Sequence[str], models: Models, look_ahead_s: float
    ) -> None:
        self._models, self._fs = models, fs
        self._pipeline = BeatStream(fs, leads, models, look_ahead_s)
        self._held = self._pipeline.push(np.empty((0, len(leads))))
        self._n_samples = self._n_forgotten_hops = 0
        self._ended = False

    @property
    def start_s(self) -> float:
        """Of the output that is still held."""
        return self._n_forgotten_hops * self._pipeline.hop_s

    @property
    def end_s(self) -> float:
        """Of the signal that has been judged."""
        if self._ended:
            return self._n_samples / self._fs
        return self.start_s + len(self._held.states) * self._pipeline.hop_s

    def push(self, samples: Array, last: bool = False) -> Array:
        """The beats that have become final, as `reading.BEAT`."""
        output, n_earlier = self._pipeline.push(samples, last), len(self._held.beats)
        self._held = Output.joined([self._held, output])
        self._n_samples, self._ended = self._n_samples + len(samples), last
        beats = self.reading().beats
        beats = beats[beats["detection"] >= n_earlier]
        # VF is dated back once it is certain, and a beat that was given cannot be taken back.
        hops = ((beats["time"] - self.start_s) / self._pipeline.hop_s).astype(int)
        return np.asarray(beats[self._held.vf.take(hops, mode="clip") <= 0])

    def reading(self) -> Reading:
        """Of what is held, with hindsight: it may differ from the beats that `push` gave."""
        if not len(self._held.states):
            return Reading(new_beats(np.empty(0)), [], self.end_s)
        hop_s, ended = self._pipeline.hop_s, self._ended
        return interpret(
            self._held, self._models, hop_s, self.end_s, start_s=self.start_s, ended=ended
        )

    def forget(self, seconds: float) -> None:
        """Drop the oldest output."""
        held, n_hops = self._held, int(seconds / self._pipeline.hop_s)
        self._n_forgotten_hops += n_hops
        first_beat = int(np.searchsorted(held.beats["time"], self.start_s))
        self._held = Output(
            still_needed(held.beats, first_beat),
            held.shapes[:0],
            held.likeness[:0],
            held.p_waves[held.p_waves >= self.start_s],
            held.states[n_hops:],
            held.vf[n_hops:],
        )
