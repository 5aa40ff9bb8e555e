"""What the classifier relied on for one beat, from the very sequence that it judged."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import expit

from heartread.arrays import Array
from heartread.beats.labels import GROUPS, label_probabilities
from heartread.beats.qrs import beat_waves
from heartread.beats.quality import lead_faults
from heartread.beats.stream import LONGEST_WAIT_S, label_stage
from heartread.models import Models
from heartread.recording import Recording
from heartread.signal.amplitude import HOP, by_hop
from heartread.signal.beat_windows import BEFORE
from heartread.signal.conditioning import BEAT_FS, Conditioner

_PATCH = 8  # samples to each value of the graph's `activation`
_CONTEXT_S = 2.0
_MOST_ATTENDED, _MOST_PARTS = 8, 4
_LEAST_WEIGHT = 0.25


@dataclass(frozen=True)
class Part:
    lead: int
    """Its place in the recording's leads."""
    start_s: float
    end_s: float
    weight: float
    """From 0 to 1 for the part that counted most."""


@dataclass(frozen=True)
class BeatEvidence:
    time_s: float
    probabilities: dict[str, float]
    """By label, before the rules on rhythm; "artefact" is no beat at all."""
    af_probability: float
    lead_weights: list[float]
    parts: list[Part]
    """Of the waveform, that spoke for the label."""
    attended: list[tuple[float, float]]
    """The times of the other beats that weighed most, and their shares of the attention."""


def explain(
    recording: Recording, models: Models, detections: Array, index: int
) -> BeatEvidence | None:
    """The evidence for `detections[index]`; None if the model gives none."""
    model, times = models["beats"], detections["time"]
    restarts = np.flatnonzero(np.diff(times) > LONGEST_WAIT_S) + 1
    bounds = np.array([0, *restarts, len(detections)])
    first, end = bounds[np.searchsorted(bounds, index, side="right") - 1 :][:2]
    stage = label_stage(model, recording.fs, recording.leads)
    found = stage.attribute(detections[first:end], index - first, partial(_waves, recording))
    if found is None:
        return None
    time = float(times[index])
    probabilities = label_probabilities(found.outputs["kinds"], model.card.thresholds).tolist()
    heaviest = np.argsort(-found.attention)[:_MOST_ATTENDED]
    return BeatEvidence(
        time,
        {label or "artefact": p for label, p in zip(GROUPS, probabilities, strict=True)},
        float(expit(found.outputs["af"])),
        found.outputs["lead_weight"].tolist(),
        _parts(found.outputs["activation"], time),
        [(float(times[first + found.others[at]]), float(found.attention[at])) for at in heaviest],
    )


def _waves(recording: Recording, times: Array) -> Array:
    """The pipeline keeps no waveforms, so they are cut again."""
    start = max(round((times.min() - _CONTEXT_S) * recording.fs), 0)
    samples = recording.read(start, round((times.max() + _CONTEXT_S) * recording.fs))
    conditioner = Conditioner(recording.fs, samples.shape[1])
    planes = conditioner.push(samples, last=True)
    positions = np.clip((times - start / recording.fs) * conditioner.fs, 0, len(planes) - 1)
    faults, _ = lead_faults(by_hop(planes[:, 1]))
    return beat_waves(planes[:, 0], positions, faults[:, positions.astype(int) // HOP])


def _parts(activation: Array, time_s: float) -> list[Part]:
    weights = activation / max(activation.max(), 1e-9)
    starts = [time_s + (_PATCH * (at + 0.5) - BEFORE) / BEAT_FS for at in range(weights.shape[1])]
    least = max(np.sort(weights, axis=None)[-_MOST_PARTS], _LEAST_WEIGHT)
    return [
        Part(lead, starts[at], starts[at] + _PATCH / BEAT_FS, float(weights[lead, at]))
        for lead, at in np.argwhere(weights >= least).tolist()
    ]
