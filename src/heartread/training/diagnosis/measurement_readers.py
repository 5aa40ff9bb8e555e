"""The recipe's second stage: a trained member learns to read the waves' measurements too.

Its convolutional readers stay as they are. A small network and a ridge regression are added,
which err in other ways: ridge above all is steadier on labels with few cases.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from heartread.arrays import Array
from heartread.networks.classifier import INPUT_SHAPES, Classifier
from heartread.networks.median_beat import LINEAR_SCALE, MedianBeatNetwork
from heartread.networks.wave_features import N_MEASUREMENTS
from heartread.training.diagnosis import flutter
from heartread.training.diagnosis.augmentations import lead_dropout
from heartread.training.diagnosis.corpus import Corpus
from heartread.training.diagnosis.publishing import predict
from heartread.training.loop import Batch, Hyperparameters, Step, fit

STEPS, _BATCH, _WIDTH = 1000, 256, 192
_SIMULATED_SHARE, _FEWER_LEADS_SHARE = 0.04, 0.15
_RIDGE, _RIDGE_SPREAD = 0.3, 2.0  # the penalty for each example; the logits' standard deviation
_ECGS_FOR_SCALE = 3000


class MeasurementStage:
    def __init__(self, training: Corpus, seed: int) -> None:
        self._training, count = training, round(_SIMULATED_SHARE * len(training.rows))
        self._simulated = flutter.simulate(training, count, np.random.default_rng(seed))

    def extended(self, member: Classifier, kept: Array, steps: int, seed: int) -> MedianBeatNetwork:
        """`kept` flags the training ECGs that `member` has learnt; it meets no others here."""
        torch.manual_seed(seed)
        network = MedianBeatNetwork(replace(member.config, measurement_width=_WIDTH))
        network.load_state_dict(member.state_dict(), strict=False)
        # The same for every member, since an ensemble measures once.
        rows = self._training.rows[:: max(len(kept) // _ECGS_FOR_SCALE, 1)]
        inputs = (self._training.arrays[name][rows] for name in INPUT_SHAPES[network.input_name])
        network.measurements.standardise_on(*(torch.as_tensor(a).float() for a in inputs))
        features, targets = self._examples(network, kept, np.random.default_rng(seed))
        measured, linear = network.members[0].measured, network.members[0].linear_head
        assert isinstance(measured, nn.Module)
        assert isinstance(linear, nn.Linear)
        _fit_small_network(measured, features, targets, network.priors, steps, seed)
        with torch.no_grad():
            usual = measured(torch.as_tensor(features[:, :N_MEASUREMENTS])).mean(dim=0)
            weights, offsets = _ridge(torch.as_tensor(features), torch.as_tensor(targets))
            linear.weight.copy_(weights.T / LINEAR_SCALE)
            linear.bias.copy_(offsets + usual)
        return network

    def _examples(
        self, network: Classifier, kept: Array, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Each ECG's embedding and targets; some again with fewer leads; and simulated ones."""
        training, (simulated, labels, donors) = self._training.where(kept), self._simulated
        sources = [
            (training.arrays, training.rows, training.labelled.targets),
            (simulated, np.flatnonzero(kept[donors]), labels[kept[donors]]),
        ]
        features, targets = [], []
        for arrays, rows, truth in (source for source in sources if len(source[1])):
            again = np.sort(rng.choice(len(rows), 1 + round(_FEWER_LEADS_SHARE * len(rows))))
            masks = lead_dropout(rng, len(again), 1.0)
            fewer = {
                name: arrays[name][rows[again]] * (1 if name == "timing" else masks)
                for name in INPUT_SHAPES[network.input_name]
            }
            features.append(predict(network, arrays, rows, output="embedding"))
            features.append(predict(network, fewer, np.arange(len(again)), output="embedding"))
            targets += [truth, truth[again]]
        return np.concatenate(features), np.concatenate(targets).astype(np.float32)


def _fit_small_network(
    reader: nn.Module, features: Array, targets: Array, priors: Tensor, steps: int, seed: int
) -> None:
    def sampler(rng: Step) -> dict[str, Array]:
        rows = rng.integers(len(targets), size=_BATCH)
        return {"measurements": features[rows, :N_MEASUREMENTS], "target": targets[rows]}

    def objective(network: nn.Module, batch: Batch) -> Tensor:
        logits = network(batch["measurements"])
        return nn.functional.binary_cross_entropy_with_logits(
            logits, batch["target"], pos_weight=(-priors).exp().to(logits)
        )

    *_, head = reader.children()
    head.load_state_dict({"weight": torch.zeros(len(priors), _WIDTH), "bias": priors})
    hyperparameters = Hyperparameters(steps, 2e-3, 1.5, seed, max_gradient_norm=None)
    optimiser = torch.optim.AdamW(reader.parameters(), 2e-3, weight_decay=1.5)
    fit(reader, sampler, objective, hyperparameters, optimiser=optimiser)


def _ridge(features: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Weights `(features, classes)` and offsets, for scores of mean 0 and a fixed spread."""
    means, spreads = features.mean(dim=0), features.std(dim=0) + 1e-2
    standardised = (features - means) / spreads
    penalty = _RIDGE * len(features) * torch.eye(features.shape[1])
    weights = torch.linalg.solve(standardised.T @ standardised + penalty, standardised.T @ targets)
    weights *= _RIDGE_SPREAD / ((standardised @ weights).std(dim=0) + 1e-6)
    weights /= spreads[:, None]
    return weights, -means @ weights
