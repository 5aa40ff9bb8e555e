"""Training ArrhythTransform, by its paper's recipe or by a faster one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from heartread.arrays import Array
from heartread.datasets.typed_beats import TypedBeats
from heartread.models import Model, TrainingData
from heartread.networks.arrhythtransform import ArrhythTransform
from heartread.signal.single_beats import LENGTH
from heartread.training.beats.calibration import UNCALIBRATED
from heartread.training.checkpoint import Checkpoint
from heartread.training.export import save_model
from heartread.training.loop import (
    Batch,
    Hyperparameters,
    OnStep,
    Step,
    best_device,
    fast_precision,
    fit,
)
from heartread.training.run import Settings, card_for


@dataclass(frozen=True)
class EpochSettings:
    epochs: float
    batch: int
    learning_rate: float
    as_published: bool = False
    """Adam in float32, with no clipping, smoothing or augmentation."""

    def steps(self, n_beats: int) -> int:
        return math.ceil(self.epochs * math.ceil(n_beats / self.batch))


PAPER = EpochSettings(epochs=100, batch=32, learning_rate=1e-4, as_published=True)
FAST = EpochSettings(epochs=28, batch=256, learning_rate=ArrhythTransform.learning_rate)


@dataclass(frozen=True)
class EpochSampler:
    """Every beat once in each epoch, in a new order."""

    beats: TypedBeats
    batch: int
    augmented: bool

    def __call__(self, step: Step) -> dict[str, Array]:
        epoch, at = divmod(step.number - 1, math.ceil(len(self.beats) / self.batch))
        rows = _order(len(self.beats), step.seed, epoch)[at * self.batch : (at + 1) * self.batch]
        waves = self.beats.waves[rows]
        return {
            "beat": _varied(waves, step) if self.augmented else waves,
            "type": self.beats.types[rows],
        }


@lru_cache(1)
def _order(count: int, seed: int, epoch: int) -> Array:
    return np.random.default_rng([seed, epoch, count]).permutation(count)


def _varied(waves: Array, rng: np.random.Generator) -> Array:
    """Shifted by a part of a sample, and with another gain, level and slope."""
    shift, gain, level, slope = rng.standard_normal((4, len(waves), 1), np.float32)
    shifted = waves + 0.5 * shift * np.gradient(waves, axis=1)
    ramp = np.linspace(-1, 1, LENGTH, dtype=np.float32)
    varied: Array = shifted * np.exp(0.05 * gain) + 0.05 * (level + slope * ramp)
    return varied


def plain_objective(network: nn.Module, batch: Batch) -> Tensor:
    return nn.functional.cross_entropy(network(batch["beat"])[0], batch["type"])


def fast_objective(network: nn.Module, batch: Batch) -> Tensor:
    with fast_precision(batch["beat"]):
        logits = network(batch["beat"])[0].float()
    return nn.functional.cross_entropy(logits, batch["type"], label_smoothing=0.05)


def late_decay(progress: float) -> float:
    """The paper names a decay but not its form. This one spends most steps at the full rate."""
    return min(1.0, (1.003 - progress) / 0.3)


def train_on_beats(
    network: ArrhythTransform,
    beats: TypedBeats,
    settings: EpochSettings = FAST,
    seed: int = 0,
    checkpoint: Checkpoint | None = None,
    on_step: OnStep | None = None,
) -> None:
    """Train `network` in place."""
    hyperparameters = Hyperparameters(
        settings.steps(len(beats)), settings.learning_rate, network.weight_decay, seed
    )
    optimiser, objective = None, fast_objective
    if settings.as_published:
        network.to(best_device())  # fused Adam keeps its state where the weights are now
        optimiser = torch.optim.Adam(network.parameters(), settings.learning_rate, fused=True)
        hyperparameters = replace(hyperparameters, schedule=late_decay, max_gradient_norm=None)
        objective = plain_objective
    fit(
        network,
        EpochSampler(beats, settings.batch, augmented=not settings.as_published),
        objective,
        hyperparameters,
        optimiser=optimiser,
        checkpoint=checkpoint,
        on_step=on_step,
    )


@torch.no_grad()
def outputs_for(network: ArrhythTransform, waves: Array) -> tuple[Array, Array]:
    """Logits and attention."""
    pieces = torch.split(torch.as_tensor(waves, device=network.positions.device), 512)
    logits, attention = (
        torch.cat(parts).cpu().numpy() for parts in zip(*map(network, pieces), strict=True)
    )
    return logits, attention


def save_arrhythtransform(
    network: ArrhythTransform,
    folder: str | Path,
    data: Sequence[TrainingData] = (
        TrainingData(database="private", use="training", patients=None),
    ),
    settings: Settings | None = None,
) -> Model:
    """As a `beats` model for `analyze` and `evaluate`. `data` names its public patients."""
    thresholds = {"af": 0.5, **UNCALIBRATED}
    card = card_for(network, network.architecture, settings or {}, data, thresholds=thresholds)
    return save_model(network, card, Path(folder))
