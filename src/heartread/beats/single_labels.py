"""The labelling stage for a model that judges each beat alone, from the raw signal."""

from collections.abc import Callable

import numpy as np

from heartread.arrays import Array
from heartread.beats.labels import unscored
from heartread.beats.vocabulary import KINDS, TYPES
from heartread.models import Model
from heartread.signal.single_beats import single_beats

BEATS_PER_RUN = 128  # keeps the network's activations in the processor's cache
_KIND_OF_TYPE = [[kind.type for kind in KINDS].index(name) for name in TYPES]
_IMPOSSIBLE = -1e4
_KEPT_S = 2


def type_logits(model: Model, waves: Array) -> Array:
    pieces = (waves[at : at + BEATS_PER_RUN] for at in range(0, len(waves), BEATS_PER_RUN))
    return np.concatenate([model.run(["types"], beat=piece)[0] for piece in pieces])


class SingleBeatStage:
    """Judges beats as they are detected, and hands the answers out once the AF stage is done."""

    def __init__(self, model: Model, fs: float) -> None:
        self._model, self._fs = model, fs
        self._raw, self._origin = np.empty(0), 0
        self._waiting = np.empty((0, len(TYPES)), np.float32)

    def observe(self, samples: Array, times: Array, detected_until_s: float) -> None:
        """The detector looks seconds ahead, so these beats lie wholly in the samples so far."""
        self._raw = np.concatenate([self._raw, samples])
        if len(times):
            positions = np.round(times * self._fs).astype(int) - self._origin
            waves = single_beats(self._raw, positions, self._fs).clip(-100, 100)
            self._waiting = np.concatenate([self._waiting, type_logits(self._model, waves)])
        spent = max(round((detected_until_s - _KEPT_S) * self._fs) - self._origin, 0)
        self._raw, self._origin = self._raw[spent:], self._origin + spent

    def push(self, beats: Array, provisional: Array, last: bool = False) -> Array:
        scored = unscored(beats)
        scored["af"], scored["kinds"] = beats["timing_af"], _IMPOSSIBLE
        scored["kinds"][:, _KIND_OF_TYPE], self._waiting = np.split(self._waiting, [len(beats)])
        return scored

    def attribute(self, detections: Array, index: int, waves_at: Callable[[Array], Array]) -> None:
        """Its graph gives logits alone."""
