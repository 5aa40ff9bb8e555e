"""What every label stage gives, and how its logits become kinds of beat."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from heartread.arrays import Array
from heartread.beats.qrs import DETECTION
from heartread.beats.vocabulary import KINDS, LABELS

GROUPS = (*LABELS, "")
"""The EC57 labels, and the empty one of an artefact."""
GROUP_OF_KIND = np.array([GROUPS.index(kind.label) for kind in KINDS])
_IN_GROUP = np.eye(len(GROUPS))[GROUP_OF_KIND]

LOGITS = np.dtype([("kinds", "f4", len(KINDS)), ("af", "f4"), ("flutter", "f4")])
"""The classifier's outputs for each beat, by their names in its graph; zero if it lacks one."""
SCORED = np.dtype(DETECTION.descr + LOGITS.descr)


@dataclass(frozen=True)
class Attribution:
    """The classifier's run for one beat."""

    outputs: dict[str, Array]
    """For that beat alone."""
    others: Array
    """The indices of the beats that it was judged among."""
    attention: Array
    """The weight of each of those."""


class LabelStage(Protocol):
    """Gives each beat its classifier's raw logits, as SCORED."""

    def observe(self, samples: Array, times: Array, detected_until_s: float) -> None:
        """Take the latest raw samples, and the times of the beats that `push` will bring."""

    def push(self, beats: Array, provisional: Array, last: bool = False) -> Array:
        """The beats that have become final. After `last`, the next beat starts afresh."""

    def attribute(
        self, detections: Array, index: int, waves_at: Callable[[Array], Array]
    ) -> Attribution | None:
        """Judge one of an unbroken row of detections again; None if the model gives no reasons."""


def unscored(beats: Array) -> Array:
    """Detected beats as SCORED, with logits of zero."""
    scored = np.zeros(len(beats), SCORED)
    for name in DETECTION.names or ():
        scored[name] = beats[name]
    return scored


def allowed_kinds(kind_sets: Array) -> tuple[Array, Array]:
    """From bit sets: a flag for each kind in them, and for each kind with the same EC57 label."""
    allowed = (kind_sets[..., None] >> np.arange(len(KINDS))) & 1 == 1
    return allowed, allowed @ (GROUP_OF_KIND[:, None] == GROUP_OF_KIND)


def kind_probabilities(logits: Array, calibration: Mapping[str, float]) -> Array:
    offsets = [calibration[f"offset_{kind.label or kind.name}"] for kind in KINDS]
    scaled = logits / calibration["temperature"] + offsets
    odds: Array = np.exp(scaled - scaled.max(axis=-1, keepdims=True))
    odds /= odds.sum(axis=-1, keepdims=True)
    return odds


def label_probabilities(logits: Array, calibration: Mapping[str, float]) -> Array:
    """In the order of GROUPS."""
    return np.asarray(kind_probabilities(logits, calibration) @ _IN_GROUP)


def decide(logits: Array, calibration: Mapping[str, float]) -> tuple[Array, Array]:
    """Each beat's index into KINDS, and the probability that its EC57 label is right."""
    return likeliest(kind_probabilities(logits, calibration))


def likeliest(probabilities: Array) -> tuple[Array, Array]:
    """The same from the probabilities of the kinds: the likeliest one of the likeliest label."""
    by_group = probabilities @ _IN_GROUP
    in_best_group = by_group.argmax(axis=1)[:, None] == GROUP_OF_KIND
    return (probabilities * in_best_group).argmax(axis=1), by_group.max(axis=1)
