"""One network of the CNN-Transformer paper, pretrained or trained once, and its answers."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import torch
from torch import nn

from heartread.errors import InputError
from heartread.experiments.corpora import TASKS, corpus, database
from heartread.experiments.runner import ExperimentOptions, Show, run_all
from heartread.models import Calibration, Model
from heartread.models.model import CARD, STRIP_INPUT
from heartread.networks.classifier import Classifier
from heartread.networks.registry import network_type
from heartread.networks.strips import StripNetwork
from heartread.scoring.classification import Answers
from heartread.training.checkpoint import Checkpoint
from heartread.training.diagnosis.calibration import fit_calibration, uncalibrated
from heartread.training.diagnosis.corpus import Corpus, fingerprint
from heartread.training.diagnosis.pretraining import new_encoder
from heartread.training.diagnosis.publishing import answers_of, predict
from heartread.training.diagnosis.self_supervised import (
    PRETRAINING_STEPS,
    SelfSupervisedLoss,
    ViewSampler,
)
from heartread.training.diagnosis.supervised import Supervision
from heartread.training.export import save_model
from heartread.training.loop import Hyperparameters, Objective, Sampler, fit
from heartread.training.patients import describe_patients
from heartread.training.run import card_for, copy_matching, hyperparameters_for

PAPER_NETWORKS = ("cnn", "bilstm", "transformer", "cnn-transformer")
AS_IN_THE_PAPER = Supervision(initial_bias=False, lead_dropout=0.0)
RULE = "rate-rule"
OBJECTIVES = {
    "both": SelfSupervisedLoss(),
    "contrastive": SelfSupervisedLoss(masked=0),
    "masked": SelfSupervisedLoss(contrastive=0),
}


@dataclass(frozen=True)
class PretrainingRun:
    pool: tuple[str, ...] = ("ptbxl", "chapman")
    """The databases whose training patients are used."""
    objective: str = "both"

    @property
    def key(self) -> str:
        """As stored checkpoints spell it."""
        return f"Pretraining(pool={self.pool}, objective={self.objective!r})"

    def result(self, options: ExperimentOptions) -> StripNetwork:
        parts = [database(options, name).part("train") for name in self.pool]
        strips = np.concatenate([part.arrays["strip"][part.rows] for part in parts])
        rows = np.arange(len(strips))
        model = new_encoder("cnn-transformer", seed=0)
        hyperparameters = model.hyperparameters(options.steps(PRETRAINING_STEPS))
        key = f"{self.key} {fingerprint({'strip': strips}, rows)}"
        sampler, objective = ViewSampler(strips, rows), OBJECTIVES[self.objective]
        _resumable_fit(options, key, model, sampler, objective, hyperparameters)
        return model.network


@dataclass(frozen=True)
class SupervisedRun:
    task: str
    architecture: str
    steps: int
    seed: int
    pretraining: PretrainingRun | None = None
    share: float = 1.0
    """Of the training patients, whose labels are used."""
    width: int | None = None
    """Of the network, if not its usual one."""

    @property
    def key(self) -> str:
        """As stored checkpoints spell it."""
        return (
            f"Trial(task={self.task!r}, architecture={self.architecture!r}, steps={self.steps}, "
            f"seed={self.seed}, pretraining={self.pretraining and self.pretraining.key}, "
            f"share={self.share})"
        ) + (f" width={self.width}" if self.width else "")

    def result(self, options: ExperimentOptions) -> Classifier:
        training = self.training(options)
        encoder = self.pretraining.result(options) if self.pretraining else None
        torch.manual_seed(self.seed)
        kind = network_type(self.architecture, Classifier)
        config = network_config(kind, training.labelled.classes, self.width)
        network = AS_IN_THE_PAPER.classifier(self.architecture, training, config=config)
        if encoder:
            heads = encoder.head_parameters()
            copy_matching(
                {n: t for n, t in encoder.state_dict().items() if n not in heads}, network
            )
        rate = network.pretrained_rate if encoder else None
        hyperparameters = hyperparameters_for(
            network, options.steps(self.steps), learning_rate=rate
        )
        _resumable_fit(
            options,
            f"{self.key} {training.fingerprint}",
            network,
            AS_IN_THE_PAPER.sampler(network, training),
            AS_IN_THE_PAPER.objective(training),
            replace(hyperparameters, seed=self.seed),
        )
        return network

    def encoder(self, options: ExperimentOptions) -> Model:
        """The trained network as a model to start from, whose labels are forgotten."""
        key = f"{self.key} {self.training(options).fingerprint} {options.effort}"
        folder = options.work / f"encoder-{hashlib.sha256(key.encode()).hexdigest()[:16]}"
        if (folder / CARD).exists():
            return Model(folder)
        network = self.result(options)
        data = describe_patients(self.training(options).labelled, "pretraining")
        card = card_for(network, f"encoder-{self.architecture}", {}, data, task="encoder")
        return save_model(network, card, folder)

    def training(self, options: ExperimentOptions) -> Corpus:
        training = corpus(options, self.task).part("train")
        patients = training.labelled.patients
        order = np.random.default_rng(self.seed).permutation(np.unique(patients))
        return training.where(np.isin(patients, order[: max(round(self.share * len(order)), 1)]))


@dataclass(frozen=True)
class CalibratedNetwork:
    network: Classifier
    calibration: Calibration

    def answers(self, test: Corpus) -> Answers:
        return answers_of(self.network, self.calibration, test)


@cache
def trained(run: SupervisedRun, options: ExperimentOptions) -> CalibratedNetwork:
    """With thresholds from the validation patients. One class of several needs none."""
    network, whole = run.result(options), corpus(options, run.task)
    if whole.labelled.exclusive:
        return CalibratedNetwork(network, uncalibrated(len(whole.labelled.classes)))
    held_out = whole.part("validation")
    logits = predict(network, held_out.arrays, held_out.rows)
    return CalibratedNetwork(
        network, fit_calibration(logits, held_out.labelled.targets, exclusive=False)
    )


@cache
def answers_on_test(runs: tuple[SupervisedRun, ...], options: ExperimentOptions) -> list[Answers]:
    return [trained(t, options).answers(corpus(options, t.task).part("test")) for t in runs]


def network_config(
    kind: type[Classifier], labels: Sequence[str], width: int | None
) -> dict[str, int]:
    return kind.config_for(labels) | ({"width": width} if width else {})


def further_networks(options: ExperimentOptions) -> tuple[str, ...]:
    for name in options.more_networks:
        if network_type(name, Classifier).input_name != STRIP_INPUT:
            raise InputError(f"the experiments compare networks that read strips; {name} does not.")
    return options.more_networks


def compared_networks(
    options: ExperimentOptions,
    task: str,
    steps: int,
    pretraining: PretrainingRun,
    with_rule: bool = False,
) -> dict[str, tuple[SupervisedRun, ...]]:
    """For each network, and the pretrained one, a run for each seed. The rule has none."""
    starts = {name: (name, None) for name in (*PAPER_NETWORKS, *further_networks(options))} | {
        "cnn-transformer+ssl": ("cnn-transformer", pretraining)
    }
    runs = {
        name: tuple(SupervisedRun(task, architecture, steps, seed, start) for seed in options.seeds)
        for name, (architecture, start) in starts.items()
    }
    return runs | ({RULE: ()} if with_rule else {})


def train_all(runs: Iterable[SupervisedRun], options: ExperimentOptions, show: Show) -> None:
    runs = list(runs)
    pretrainings = [run.pretraining for run in runs if run.pretraining]
    needed = {TASKS[t.task].database for t in runs} | {n for p in pretrainings for n in p.pool}
    for done, name in enumerate(sorted(needed), 1):
        database(options, name)
        show("reading", done, len(needed))
    run_all("pretraining", pretrainings, options, show)
    run_all("training", runs, options, show)


def _resumable_fit(
    options: ExperimentOptions,
    key: str,
    network: nn.Module,
    sampler: Sampler,
    objective: Objective,
    hyperparameters: Hyperparameters,
) -> None:
    key += f" {hyperparameters.steps} {hyperparameters.learning_rate} {options.effort}"
    checkpoint = Checkpoint.within(options.work, key)
    fit(network, sampler, objective, hyperparameters, checkpoint=checkpoint)
