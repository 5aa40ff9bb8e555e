"""One training of ArrhythTransform on MIT-BIH, split at random or by patient."""

import hashlib
import json
import math
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

import numpy as np
import torch
from scipy.special import log_softmax

from heartread.datasets.annotated import Reference, annotated_headers, read_reference
from heartread.datasets.splits import MITDB_TEST, MITDB_TRAIN, database_folder
from heartread.datasets.typed_beats import TypedBeats, paper_split, read_typed_beats
from heartread.experiments.runner import ExperimentOptions
from heartread.files import write_json
from heartread.networks.arrhythtransform import ArrhythTransform, ArrhythTransformConfig
from heartread.training.checkpoint import Checkpoint
from heartread.training.single_beats import EpochSettings, outputs_for, train_on_beats

Split = Literal["at-random", "first-normals", "by-patient"]
Curves = dict[str, list[float]]
"""For each epoch: loss and accuracy on training beats, then the same on validation beats."""
_CURVE_BEATS = 2000
_STORED_SPELLING = {"EpochSettings": "Recipe", "settings=": "recipe=", "split=": "division="}
"""In the keys of checkpoints."""


@cache
def references(options: ExperimentOptions) -> list[Reference]:
    return [read_reference(h) for h in annotated_headers(database_folder(options.root, "mitdb"))]


@cache
def _all_beats(options: ExperimentOptions) -> TypedBeats:
    return read_typed_beats(references(options))


def divided(options: ExperimentOptions, split: Split, seed: int) -> list[TypedBeats]:
    """Training, validation and test beats. By patient, validation is on training patients."""
    parts = paper_split(_all_beats(options), seed, first_normals=split == "first-normals")
    if split != "by-patient":
        return parts
    training, validation, test = parts
    return [
        _of_patients(TypedBeats.joined([training, test]), MITDB_TRAIN),
        _of_patients(validation, MITDB_TRAIN),
        _of_patients(TypedBeats.joined(parts), MITDB_TEST),
    ]


def _of_patients(beats: TypedBeats, names: tuple[str, ...]) -> TypedBeats:
    return beats[np.isin(beats.records, names)]


@dataclass(frozen=True)
class BeatRun:
    config: ArrhythTransformConfig
    settings: EpochSettings
    split: Split
    seed: int

    def result(self, options: ExperimentOptions) -> tuple[ArrhythTransform, Curves]:
        training, validation, _ = divided(options, self.split, self.seed)
        settings = replace(self.settings, epochs=self.settings.epochs * options.effort)
        digest = hashlib.sha256(training.waves.tobytes()).hexdigest()
        key = f"{self} {settings} {digest}"
        for name, stored in _STORED_SPELLING.items():
            key = key.replace(name, stored)
        checkpoint = Checkpoint.within(options.work, key)
        log = checkpoint.path.with_suffix(".json")
        curves: Curves = json.loads(log.read_text()) if log.exists() else {}
        torch.manual_seed(self.seed)
        network = ArrhythTransform(self.config)
        per_epoch, steps = math.ceil(len(training) / settings.batch), settings.steps(len(training))
        sample = training[np.arange(0, len(training), max(len(training) // _CURVE_BEATS, 1))]

        def after_epoch(step: int, _: float) -> None:
            if step % per_epoch == 0 or step == steps:
                points = [
                    *_loss_and_accuracy(network, sample),
                    *_loss_and_accuracy(network, validation),
                ]
                curves[f"{step / per_epoch:g}"] = points
                write_json(log, curves)

        train_on_beats(network, training, settings, self.seed, checkpoint, after_epoch)
        return network, curves


def _loss_and_accuracy(network: ArrhythTransform, beats: TypedBeats) -> tuple[float, float]:
    logits = outputs_for(network, beats.waves)[0]
    loss = -log_softmax(logits, axis=1)[np.arange(len(beats)), beats.types].mean()
    return float(loss), float(np.mean(logits.argmax(axis=1) == beats.types))
