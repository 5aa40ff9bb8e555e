"""The one set-up for learning labels, which commands, experiments and federated sites share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch

from heartread.arrays import Array
from heartread.models import Model
from heartread.models.model import PARTS_INPUT
from heartread.networks.classifier import Classifier
from heartread.networks.registry import network_type
from heartread.training.diagnosis.corpus import Corpus
from heartread.training.diagnosis.examples import (
    ClassificationLoss,
    PartsSampler,
    StripSampler,
    with_mixup,
)
from heartread.training.export import load_weights
from heartread.training.loop import Objective, Sampler
from heartread.training.patients import describe_patients
from heartread.training.run import (
    Settings,
    TrainingSet,
    TrainOptions,
    config_from,
    copy_matching,
    hyperparameters_for,
    train_network,
)

LEAD_DROPOUT = 0.2
_MIXUP_ALPHA, _SMOOTHING = 0.2, 0.1


@dataclass(frozen=True)
class Supervision:
    """How labels are learnt. The defaults are those of `heartread train`."""

    imbalance: Literal["weights", "priors", "ignored"] = "weights"
    """`weights`: a label's positives count for the square root of the odds against it.
    `priors`: its log-odds are added to the logits in training, so the network does not learn them.
    """
    initial_bias: bool = True
    """Whether the heads start at the best constant answer for those weights."""
    lead_dropout: float = LEAD_DROPOUT
    """The share of ECGs that keep only one of the smaller sets of leads."""
    label_smoothing: bool = False
    mixup: bool = False
    batch: int | None = None
    """By default, the sampler's own."""

    @property
    def settings(self) -> Settings:
        """For a card."""
        return {"label_smoothing": self._smoothing, "mixup_alpha": self.mixup_alpha}

    @property
    def _smoothing(self) -> float:
        return _SMOOTHING * self.label_smoothing

    @property
    def mixup_alpha(self) -> float:
        return _MIXUP_ALPHA * self.mixup

    def classifier(
        self,
        architecture: str,
        training: Corpus,
        base: Model | None = None,
        config: Mapping[str, int] | None = None,
    ) -> Classifier:
        """For the labels of `training`. By default, with the settings that those imply."""
        labelled, priors = training.labelled, np.zeros(1)
        if self.initial_bias and not labelled.exclusive:
            priors = -np.log(self.objective(training).positive_weights)
        config = config or config_for(architecture, labelled.classes, base)
        return new_classifier(architecture, config, labelled.classes, base, priors)

    def plain_sampler(self, network: Classifier, training: Corpus) -> StripSampler | PartsSampler:
        """Without mixup."""
        arrays, rows, targets = training.arrays, training.rows, training.labelled.targets
        if network.input_name == PARTS_INPUT:
            return PartsSampler(arrays, rows, targets, self.lead_dropout, self.batch)
        strips = arrays["strip"]
        return StripSampler(strips, rows, targets, network.crop, self.lead_dropout, self.batch)

    def sampler(self, network: Classifier, training: Corpus) -> Sampler:
        return with_mixup(self.plain_sampler(network, training), self.mixup_alpha)

    def objective(self, training: Corpus, recorded: Array | bool = True) -> ClassificationLoss:
        """`recorded` flags the classes that the labels say anything about."""
        exclusive, cases = training.labelled.exclusive, training.labelled.targets.sum(axis=0)
        others = len(training.rows) - cases
        weights, priors = np.ones(len(cases)), np.zeros(len(cases))
        if self.imbalance == "weights":
            weights = np.sqrt((others + 1) / (cases + 1))
        elif self.imbalance == "priors":
            priors = np.log((cases + 0.5) / ((0 if exclusive else others) + 0.5))
        return ClassificationLoss(exclusive, weights, self._smoothing, priors, recorded)

    def training_set(
        self, network: Classifier, training: Corpus, objective: Objective | None = None
    ) -> TrainingSet:
        return TrainingSet(
            self.sampler(network, training),
            objective or self.objective(training),
            describe_patients(training.labelled, "training"),
            f"{network.architecture} {training.labelled.classes} {self._smoothing} "
            f"{self.mixup_alpha} {training.fingerprint}",
        )


def train_classifier(
    options: TrainOptions,
    architecture: str,
    training: Corpus,
    supervision: Supervision,
    steps: int,
    base: Model | None = None,
    title: str = "diagnosis",
) -> tuple[Classifier, Settings]:
    """Returns the network, and the settings for its card."""
    torch.manual_seed(options.seed)
    config = starting_config(options, architecture, training.labelled.classes, base)
    network = supervision.classifier(architecture, training, base, config)
    training_set = supervision.training_set(network, training)
    defaults = hyperparameters_for(network, steps, base)
    settings = train_network(options, title, network, training_set, defaults, base)
    return network, settings | supervision.settings


def config_for(architecture: str, labels: Sequence[str], base: Model | None) -> dict[str, int]:
    """Those of `base`, and then the settings that the labels call for."""
    for_labels = network_type(architecture, Classifier).config_for(labels)
    return {**(base.card.network if base else {}), **for_labels}


def starting_config(
    options: TrainOptions, architecture: str, labels: Sequence[str], base: Model | None
) -> dict[str, int]:
    """The same for a run, which may have begun from an earlier release's model."""
    return {
        **(config_from(base, options) if base else {}),
        **config_for(architecture, labels, None),
    }


def new_classifier(
    architecture: str,
    config: Mapping[str, int],
    labels: Sequence[str],
    base: Model | None = None,
    priors: Array | float = 0.0,
) -> Classifier:
    """With the weights of `base`, or random ones. New labels start at the logits `priors`."""
    kind = network_type(architecture, Classifier)
    network = kind(kind.config_type(**config))
    heads, learnt = network.head_parameters(), load_weights(base) if base else {}
    if base:
        copy_matching({name: t for name, t in learnt.items() if name not in heads}, network)
    network.set_labels(labels, torch.as_tensor(priors).expand(network.config.classes))
    known = base.card.labels if base else ()
    with torch.no_grad():
        for row, label in enumerate(labels):
            for name, parameter in heads.items() if label in known else ():
                if name in learnt:
                    parameter[row] = learnt[name][known.index(label)]
    return network
