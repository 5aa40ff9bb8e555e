"""A site's work: the one training loop, on its own ECGs, from the shared weights."""

import math
import zlib
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from heartread.arrays import Array
from heartread.errors import InputError
from heartread.federation import histograms
from heartread.federation.frozen import (
    FeatureSampler,
    LinearProbe,
    features_of,
    freeze_all_but_heads,
)
from heartread.federation.scaffold import drift_corrected, forget_controls
from heartread.federation.study import Arrays, Reply, Request, StudyConfig, trained_parameters
from heartread.networks.classifier import Classifier
from heartread.networks.strips import StripNetwork
from heartread.training.diagnosis.corpus import Corpus
from heartread.training.diagnosis.examples import (
    ClassificationLoss,
    PartsSampler,
    StripSampler,
    with_mixup,
)
from heartread.training.diagnosis.publishing import held_out_logits
from heartread.training.diagnosis.self_supervised import Pretrainer, SelfSupervisedLoss, ViewSampler
from heartread.training.loop import (
    Batch,
    Hyperparameters,
    Objective,
    Sampler,
    best_device,
    fit,
    warm_then_linear,
)

if TYPE_CHECKING:
    from heartread.federation.privacy import Budget

PERSONAL_EPOCHS = 3
_PERSONAL_BATCH, _LARGEST_BATCH = 64, 1024
_CLIP = 1.0
RECORDED = "recorded"
_PlainSampler = StripSampler | PartsSampler | FeatureSampler
_SetUp = tuple[Classifier, Classifier, _PlainSampler]


def as_arrays(module: nn.Module) -> Arrays:
    """With its buffers, such as the means that standardise a trained model's inputs."""
    return {name: t.cpu().numpy().copy() for name, t in module.state_dict().items()}


def _trained_arrays(module: nn.Module) -> Arrays:
    return {name: p.detach().cpu().numpy().copy() for name, p in trained_parameters(module).items()}


def as_pretrainer(network: Classifier) -> Pretrainer:
    assert isinstance(network, StripNetwork)
    return Pretrainer(network)


@dataclass(frozen=True, eq=False)
class Site:
    name: str
    study: StudyConfig
    corpus: Corpus
    recorded: Array
    """Which of the study's classes this site labels. It learns and is scored on no others."""
    folder: Path
    """For what the site keeps."""
    ledger: Path | None = None
    """Of the privacy spent. By default, in `folder`."""
    _frozen: list[_SetUp] = field(default_factory=list, init=False)
    """Made in the first round of a study that freezes, since the features never change."""

    @cached_property
    def training(self) -> Corpus:
        return self.corpus.part("train")

    def answer(self, request: Request) -> Reply:
        study = self.study
        if request.kind == "pretrain" and 0 < request.round <= study.pretraining_rounds:
            return self._pretrain(as_pretrainer(self.network_with({})), request)
        if request.kind == "train" and 0 < request.round <= study.rounds:
            return self._train(request)
        if request.kind == "calibrate":
            forget_controls(self.folder)
            counts = self._counts(self.network_with(request.arrays))
            return Reply({"counts": counts.astype(np.float32)})
        raise InputError(f"the study has no {request.kind} round {request.round}.")

    def network_with(self, arrays: Arrays) -> Classifier:
        network = self.study.new_classifier()
        if arrays:
            _load(network, arrays)
        return network

    def personalised(
        self, arrays: Arrays, epochs: float = PERSONAL_EPOCHS, rate: float | None = None
    ) -> Classifier:
        """Tuned on this site alone. It never leaves, so it needs no privacy budget."""
        torch.manual_seed(self._seed(0))
        network = self.network_with(arrays)
        steps = max(round(epochs * len(self.training.rows) / _PERSONAL_BATCH), 1)
        hyperparameters = Hyperparameters(
            steps, rate or network.fine_tuning_rate, network.weight_decay, self._seed(0)
        )
        supervision = replace(self.study.supervision, batch=_PERSONAL_BATCH)
        fit(network, supervision.sampler(network, self.training), self._objective, hyperparameters)
        return network

    def _seed(self, number: int) -> int:
        return zlib.crc32(f"{self.study.seed} {self.name} {number}".encode())

    @property
    def _batch(self) -> int:
        examples = self.study.local_epochs * len(self.training.rows)
        return min(max(round(examples / self.study.local_steps), 2), _LARGEST_BATCH)

    def _for_round(self, whole: Hyperparameters, number: int, rounds: int) -> Hyperparameters:
        """The learning rate follows one schedule through all the rounds."""
        return replace(
            whole,
            seed=self._seed(number),
            schedule=lambda progress: warm_then_linear((number - 1 + progress) / rounds),
        )

    @cached_property
    def _objective(self) -> ClassificationLoss:
        study = self.study
        objective = study.supervision.objective(self.training, self.recorded)
        # `vmap` and autocast clash, and a probe is too small to gain from it.
        return replace(objective, full_precision=bool(study.epsilon or study.freeze))

    def _pretrain(self, model: Pretrainer, request: Request) -> Reply:
        _load(model, request.arrays)
        study, rows = self.study, self.training.rows
        sampler = ViewSampler(self.training.arrays["strip"], rows, batch=self._batch)
        hyperparameters = self._for_round(
            model.hyperparameters(study.local_steps), request.round, study.pretraining_rounds
        )
        loss = _mean_loss(model, sampler, SelfSupervisedLoss(), hyperparameters)
        return Reply(_trained_arrays(model), {"examples": len(rows), "loss": loss})

    def _train(self, request: Request) -> Reply:
        study, control = self.study, Arrays()
        network, trained, sampler = self._set_up(request.arrays)
        steps = self._budget.planned_steps // study.rounds if study.epsilon else study.local_steps
        local = Hyperparameters(steps, study.learning_rate, network.weight_decay)
        local = self._for_round(local, request.round, study.rounds)
        optimiser, clip = local.optimiser(trained.to(best_device())), _CLIP
        if isinstance(trained, LinearProbe):
            optimiser, clip = trained.optimiser(local), trained.clip
        if study.epsilon or study.freeze:
            local = replace(local, max_gradient_norm=None)
        if study.epsilon:
            numbers = self._train_privately(trained, sampler, local, optimiser, clip)
        else:
            objective = _with_proximal(self._objective, trained, study.proximal)
            mixed = with_mixup(sampler, study.supervision.mixup_alpha)
            correction = drift_corrected(network, request, steps, self.folder)
            with correction if study.scaffold else nullcontext(control) as control:
                loss = _mean_loss(trained, mixed, objective, local, optimiser)
            numbers = {"examples": len(self.training.rows), "loss": loss}
        recorded = {RECORDED: self.recorded.astype(np.float32)}
        return Reply(_trained_arrays(network) | control | recorded, numbers)

    def _set_up(self, arrays: Arrays) -> _SetUp:
        """The shared network, the part of it that is trained, and what that is trained on."""
        if not self.study.freeze:
            network = self.network_with(arrays)
            supervision = replace(self.study.supervision, batch=self._batch)
            return network, network, supervision.plain_sampler(network, self.training)
        if not self._frozen:
            network = self.network_with(arrays)
            freeze_all_but_heads(network)
            features, targets = features_of(network, self.training), self.training.labelled.targets
            sampler = FeatureSampler(features, targets, self._batch)
            self._frozen.append((network, LinearProbe(network), sampler))
        _load(self._frozen[0][0], arrays)
        return self._frozen[0]

    @cached_property
    def _budget(self) -> Budget:
        from heartread.federation.privacy import EXPECTED_PATIENTS, Budget

        study, patients = self.study, self.training.labelled.patients
        assert study.epsilon
        steps = math.ceil(study.local_epochs * max(len(set(patients)) / EXPECTED_PATIENTS, 1))
        ledger = self.ledger or self.folder / "privacy.json"
        return Budget(study.epsilon, study.delta, patients, steps * study.rounds, ledger)

    def _train_privately(
        self,
        network: Classifier,
        sampler: _PlainSampler,
        hyperparameters: Hyperparameters,
        optimiser: torch.optim.Optimizer,
        clip: float,
    ) -> dict[str, float]:
        from heartread.federation.privacy import by_example

        budget = self._budget
        spent = budget.spend(hyperparameters.steps)
        by_patient, noisy = budget.sampler(sampler.draw), budget.optimiser(optimiser, clip)
        fit(network, by_patient, by_example(self._objective), hyperparameters, optimiser=noisy)
        return {"examples": len(set(budget.patients)), "epsilon": spent}

    def _counts(self, network: Classifier) -> Array:
        study, validation = self.study, self.corpus.part("validation")
        if study.epsilon:
            firsts = np.unique(validation.labelled.patients, return_index=True)[1]
            validation = validation.where(np.isin(np.arange(len(validation.rows)), firsts))
        lead_sets, counts = histograms.lead_sets_of(study), np.zeros(histograms.shape_for(study))
        for name, (logits, truth) in held_out_logits(network, validation, lead_sets).items():
            counts[lead_sets.index(name)] = histograms.count(logits, truth, study.exclusive)
        if study.epsilon:
            counts = self._budget.noisy_counts(counts, per_patient=len(study.classes))
        return np.asarray(counts * self.recorded[:, None, None])


def _load(module: nn.Module, arrays: Arrays) -> None:
    for name, tensor in module.state_dict().items():
        tensor.copy_(torch.tensor(arrays[name]))


def _with_proximal(objective: Objective, start: nn.Module, strength: float) -> Objective:
    anchors = [parameter.detach().clone().to(best_device()) for parameter in start.parameters()]

    def pulled(network: nn.Module, batch: Batch) -> Tensor:
        pairs = zip(network.parameters(), anchors, strict=True)
        return objective(network, batch) + strength / 2 * sum(
            (p - a).square().sum() for p, a in pairs
        )

    return pulled if strength else objective


def _mean_loss(
    module: nn.Module,
    sampler: Sampler,
    objective: Objective,
    hyperparameters: Hyperparameters,
    optimiser: torch.optim.Optimizer | None = None,
) -> float:
    """Trains `module`."""
    losses: list[float] = []

    def note(_: int, loss: float) -> None:
        losses.append(loss)

    fit(module, sampler, objective, hyperparameters, optimiser=optimiser, on_step=note)
    return fmean(losses)
