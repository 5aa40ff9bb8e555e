"""Learning numbers, such as age, with the networks and samplers that learn labels."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from heartread.arrays import Array
from heartread.errors import InputError
from heartread.models import Calibration, Model, TrainingData
from heartread.networks.classifier import Classifier
from heartread.scoring.diagnoses import flat_scores
from heartread.scoring.regression import errors
from heartread.training.diagnosis.corpus import Corpus
from heartread.training.diagnosis.examples import with_mixup
from heartread.training.diagnosis.publishing import held_out_logits
from heartread.training.diagnosis.supervised import Supervision, new_classifier, starting_config
from heartread.training.export import save_model
from heartread.training.loop import Batch, fast_precision
from heartread.training.patients import describe_patients
from heartread.training.run import (
    Settings,
    TrainingSet,
    TrainOptions,
    card_for,
    hyperparameters_for,
    train_network,
)

# With fewer leads, a model must keep this share of the variance that it explains with the most.
_LEAST_R2_KEPT = 0.8


def huber_loss(network: nn.Module, batch: Batch) -> Tensor:
    """On standardised targets. One that is NaN is unknown, and does not count."""
    assert isinstance(network, Classifier)
    with fast_precision(batch["target"]):
        estimates = network.member_logits(batch).float()
    known = batch["target"].isfinite().expand_as(estimates)
    target = batch["target"].nan_to_num().expand_as(estimates)
    losses = nn.functional.huber_loss(estimates, target, reduction="none")
    return (losses * known).sum() / known.sum().clamp(min=1)


def train_regression(
    options: TrainOptions,
    architecture: str,
    training: Corpus,
    validation: Corpus,
    supervision: Supervision,
    steps: int,
    base: Model | None,
    counts: Settings,
) -> Model:
    """The graph gives standardised values, and the card's calibration turns them into units."""
    names, targets = training.labelled.classes, training.labelled.targets
    means, spreads = np.nanmean(targets, axis=0), np.nanstd(targets, axis=0)
    if not spreads.all():
        raise InputError(
            f"every training ECG has the same {names[spreads.argmin()]}, so there is nothing to "
            "learn. Check that column."
        )
    torch.manual_seed(options.seed)
    config = starting_config(options, architecture, names, base)
    network = new_classifier(architecture, config, names, base)
    sampler = replace(
        supervision.plain_sampler(network, training), targets=(targets - means) / spreads
    )
    training_set = TrainingSet(
        with_mixup(sampler, supervision.mixup_alpha),
        huber_loss,
        describe_patients(training.labelled, "training"),
        f"{architecture} {names} {supervision.mixup_alpha} {training.fingerprint}",
    )
    defaults = hyperparameters_for(network, steps, base)
    settings = train_network(options, "regression", network, training_set, defaults, base)
    patients = (*(base.card.data if base else ()), *training_set.patients)
    return _publish(network, settings | counts, patients, means, spreads, validation, options.out)


def _publish(
    network: Classifier,
    settings: Settings,
    patients: tuple[TrainingData, ...],
    means: Array,
    spreads: Array,
    validation: Corpus,
    out: Path,
) -> Model:
    names = validation.labelled.classes
    by_lead_set = {
        lead_set: errors(truth, standardised * spreads + means, names)
        for lead_set, (standardised, truth) in held_out_logits(network, validation).items()
    }
    best = next(iter(by_lead_set.values()))
    scale = Calibration(slopes=tuple(spreads), offsets=tuple(means), thresholds=())
    validated = [
        lead_set
        for lead_set, found in by_lead_set.items()
        if found is best or all(found[n]["r2"] >= _LEAST_R2_KEPT * best[n]["r2"] for n in names)
    ]
    card = card_for(
        network,
        f"regression-{network.architecture}",
        settings,
        patients,
        task="regression",
        labels=names,
        calibration=dict.fromkeys(validated, scale),
        scores=flat_scores({f"validation_{name}": found for name, found in best.items()}),
    )
    return save_model(network, card, out)
