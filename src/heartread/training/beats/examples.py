"""Batches and objective for the beat classifier."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from heartread.arrays import Array
from heartread.beats.labels import allowed_kinds
from heartread.beats.vocabulary import ANY_BEAT, CONDUCTED, KIND_NAMES, kind_set
from heartread.networks.registry import Network
from heartread.signal.beat_windows import AFTER, BEFORE, WIDTH
from heartread.signal.sequences import (
    ABSENT,
    N_MEMORY,
    N_NEIGHBOURS,
    N_SLOTS,
    sequence_indices,
    sequence_inputs,
)
from heartread.training.beats.sequences import UNKNOWN, BeatSequence
from heartread.training.beats.sources import Source
from heartread.training.beats.weak_labels import VT_ALARM_BEATS
from heartread.training.loop import Batch, fast_precision
from heartread.training.objectives import any_of_nll, known_bce
from heartread.training.sampling import chance, log_uniform, pick, pick_by_share

_BATCH = 12
_VIEWS = (("file", 0.55), ("live", 0.27), ("strip", 0.11), ("start", 0.07))
_NEWEST, _NEWEST_WEIGHT = 6, 4.0
_KIND_WEIGHT = 0.4  # of telling kinds within a label, beside getting the label right


class BeatSampler:
    def __init__(self, sources: Sequence[tuple[Source, float]]) -> None:
        self._sources = sources

    def __call__(self, rng: Generator) -> dict[str, Array]:
        n_leads = pick(rng, [1, 1, 2, 2, 2, 2])
        sequences = [pick_by_share(rng, self._sources)(rng, n_leads) for _ in range(_BATCH)]
        examples = [_example(rng, sequence, n_leads) for sequence in sequences]
        return {name: np.stack([example[name] for example in examples]) for name in examples[0]}


def _example(rng: Generator, sequence: BeatSequence, n_leads: int) -> dict[str, Array]:
    slots, weights = _slots(rng, sequence), np.ones(N_SLOTS, np.float32)
    may_cut = len(sequence.kinds) > N_NEIGHBOURS and (sequence.vt_alarm == UNKNOWN).all()
    view = pick_by_share(rng, _VIEWS) if may_cut else "file"
    start = N_MEMORY + int(rng.integers(20))
    if view in ("strip", "start"):
        slots[:start] = ABSENT
    if view == "strip":
        slots[start + round(log_uniform(rng, 2, 70)) :] = ABSENT
    if view == "live":  # only the newest beats are asked about, so they count the most
        stop = N_MEMORY + int(rng.integers(50, 70))
        slots[stop:], weights[stop - _NEWEST : stop] = ABSENT, _NEWEST_WEIGHT
    example = sequence_inputs(
        sequence.waves, sequence.intervals, sequence.timing_af, sequence.cues, slots
    )
    present = np.flatnonzero(slots != ABSENT)
    for inward in (0, 1, 2):  # no interval reaches past the beats in view
        if view == "strip":
            example["intervals"][present[inward : inward + 1], : 3 - inward] = np.nan
        if view in ("strip", "live"):
            example["intervals"][present[::-1][inward : inward + 1], 3 + inward :] = np.nan
    if view == "strip":
        example["timing_af"] *= rng.uniform(0, 0.6)
    example["weights"] = weights[N_MEMORY:]
    example["waves"] = _another_patient(rng, _other_leads(rng, example["waves"], n_leads))
    example["cues"][:, :2] *= np.exp(rng.normal(0, [0.04, 0.08]))  # width and PR
    if chance(rng, 0.05):  # as beside a detector that gives none
        example["cues"][:] = np.nan
    labelled = slots[N_MEMORY:]
    kind_sets = np.where(labelled == ABSENT, 0, sequence.kinds[labelled])
    example["kinds"], example["same_label"] = allowed_kinds(kind_sets)
    for name in ("af", "flutter", "vt_alarm"):
        known = getattr(sequence, name)[labelled]
        example[name] = np.where(labelled == ABSENT, np.float32(UNKNOWN), known)
    return example


def _slots(rng: Generator, sequence: BeatSequence) -> Array:
    """The beats to show, often around an abnormal one."""
    n_beats = len(sequence.kinds)
    if n_beats <= N_SLOTS or (sequence.vt_alarm != UNKNOWN).any():
        return sequence_indices(max(n_beats - N_NEIGHBOURS, -16), np.arange(n_beats))
    judged = sequence.judged if chance(rng, 0.6) else np.arange(n_beats)
    odd = np.flatnonzero(sequence.kinds & (CONDUCTED | kind_set("paced")) == 0)
    untyped = np.mean(sequence.kinds & ANY_BEAT == ANY_BEAT) > 0.5
    on_odd = len(odd) and chance(rng, 0.8 if untyped else 0.4)
    centre = rng.choice(odd) if on_odd else rng.integers(n_beats)
    place = min(int(np.searchsorted(judged, centre)), len(judged) - 1)
    return sequence_indices(place - int(rng.integers(N_NEIGHBOURS)), judged)


def _other_leads(rng: Generator, waves: Array, n_leads: int) -> Array:
    """`n_leads` leads in any order, at times mixed as if the electrodes had been moved."""
    available = waves.shape[1]
    mixture = np.eye(available)[rng.permutation(max(available, n_leads))[:n_leads] % available]
    if chance(rng, 0.5):
        mixture = mixture + rng.normal(0, 0.4, mixture.shape)
    mixed: Array = mixture.astype(np.float32) @ waves
    if n_leads > 1 and chance(rng, 0.08):
        mixed[slice(*np.sort(rng.integers(len(mixed), size=2))), 0] = 0
    return mixed


def _another_patient(rng: Generator, waves: Array) -> Array:
    """All beats reshaped alike, so that a few dozen patients cannot be learned by heart."""
    samples = np.arange(WIDTH)
    knots = BEFORE + np.array([-BEFORE, -22, -9, 0, 9, 30, AFTER])
    moved = knots + rng.normal(0, 1) + rng.normal(0, [2, 2, 0.5, 0.3, 0.5, 3, 3])
    source = np.clip(np.interp(samples, knots, moved), 0, WIDTH - 1)
    warp = np.maximum(1 - np.abs(source - samples[:, None]), 0)
    gains = np.exp(rng.normal(0, [0.3, 0.3, 0.25, 0.15, 0.25, 0.3, 0.3], (waves.shape[1], 7)))
    envelopes = np.array([np.interp(samples, knots, gain) for gain in gains], np.float32)
    warped = (waves.reshape(-1, WIDTH) @ warp.astype(np.float32)).reshape(waves.shape)
    sharpness = np.float32(rng.uniform(-0.25, 0.4))
    warped[..., 1:-1] -= sharpness * np.diff(warped, 2)
    return np.asarray(warped * envelopes)


def beat_objective(network: nn.Module, batch: Batch) -> Tensor:
    assert isinstance(network, Network)
    with fast_precision(batch["waves"]):
        results = network(
            batch["waves"], batch["intervals"], batch["timing_af"], cues=batch["cues"]
        )
    outputs = {name: x[:, N_MEMORY:] for name, x in zip(network.outputs, results, strict=True)}
    logits = outputs["kinds"]
    of_label, of_kind = (any_of_nll(logits, batch[name]) for name in ("same_label", "kinds"))
    weights = batch["weights"] * batch["kinds"].any(dim=-1)
    loss = (of_label.lerp(of_kind, _KIND_WEIGHT) * weights).mean()
    loss = loss + 0.08 * _vt_alarm_loss(logits, batch["vt_alarm"])
    for name, weight in (("af", 0.2), ("flutter", 0.1)):
        if name in outputs:
            loss = loss + weight * known_bce(outputs[name], batch[name])
    return loss


def _vt_alarm_loss(logits: Tensor, alarms: Tensor) -> Tensor:
    """On the most ventricular of the runs before an alarm (multiple-instance learning)."""
    ventricular = logits.float().log_softmax(dim=-1)[..., KIND_NAMES.index("ventricular")]
    by_run = ventricular.unfold(1, VT_ALARM_BEATS, 1).mean(dim=-1)
    alarms = alarms[:, VT_ALARM_BEATS - 1 :]
    likeliest = by_run.masked_fill(alarms == UNKNOWN, -100).amax(dim=1).clamp(max=-1e-4)
    return known_bce(likeliest - torch.log(-torch.expm1(likeliest)), alarms.amax(dim=1))
