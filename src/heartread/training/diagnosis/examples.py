"""Samplers and objectives for labelled resting ECGs."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from heartread.arrays import Array
from heartread.networks.classifier import Classifier
from heartread.training.diagnosis import augmentations as augment
from heartread.training.loop import Batch, Sampler, Step, fast_precision

SAMPLES_PER_BATCH = 32_000
_PARTS_BATCH = 128


@dataclass(frozen=True)
class StripSampler:
    strips: Array
    rows: Array
    targets: Array
    crop: int
    lead_dropout: float = 0.0
    batch: int | None = None
    """By default, the same length of signal whatever the crop."""

    def __call__(self, rng: Generator) -> dict[str, Array]:
        size = self.batch or SAMPLES_PER_BATCH // self.crop
        return self.draw(rng.integers(len(self.rows), size=size), rng)

    def draw(self, chosen: Array, rng: Generator) -> dict[str, Array]:
        """A view of each chosen ECG that depends on no other."""
        strips = augment.crops(self.strips, self.rows[chosen], self.crop, rng)
        strips *= augment.gains(rng, len(chosen), 0.05)
        strips *= augment.lead_dropout(rng, len(chosen), self.lead_dropout)
        return {"strip": strips, "target": self.targets[chosen].astype(np.float32)}


@dataclass(frozen=True)
class PartsSampler:
    arrays: Mapping[str, Array]
    rows: Array
    targets: Array
    lead_dropout: float = 0.0
    batch: int | None = None

    def __call__(self, rng: Generator) -> dict[str, Array]:
        return self.draw(
            rng.integers(len(self.rows), size=self.batch or _PARTS_BATCH), rng, borrow=True
        )

    def draw(self, chosen: Array, rng: Generator, borrow: bool = False) -> dict[str, Array]:
        """A view of each chosen ECG. Only with `borrow` does it depend on another."""
        rows, remainders, count = self.rows[chosen], self.arrays["remainder"], len(chosen)
        kept = (
            augment.lead_dropout(rng, count, self.lead_dropout)
            * self.arrays["known"][rows, :, None]
        )
        beats = self.arrays["beat"][rows].astype(np.float32)
        # Remainders are just the noise that survives in a median beat.
        lenders = rng.choice(self.rows, count) if borrow else rows
        noise = augment.crops(remainders, lenders, beats.shape[-1], rng)
        beats += noise.clip(-0.15, 0.15) * rng.normal(0, 0.7, (count, 1, 1))
        shift = rng.integers(-25, 26)
        return {
            "beat": augment.stretched(beats * augment.gains(rng, count, 0.05) * kept, rng),
            "remainder": np.roll(augment.remixed(remainders[rows], rng) * kept, shift, axis=-1),
            "timing": np.roll(self.arrays["timing"][rows].astype(np.float32), shift, axis=-1),
            "target": self.targets[chosen].astype(np.float32),
        }


def with_mixup(sampler: Sampler, alpha: float) -> Sampler:
    """Blend each example and its target with the next, by a weight from Beta(alpha, alpha)."""

    def mixed(rng: Step) -> dict[str, Array]:
        batch = sampler(rng)
        weights = rng.beta(alpha, alpha, len(batch["target"])).astype(np.float32)
        return {
            name: (values.T * weights + np.roll(values, 1, axis=0).T * (1 - weights)).T
            for name, values in batch.items()
        }

    return mixed if alpha else sampler


@dataclass(frozen=True)
class ClassificationLoss:
    exclusive: bool
    positive_weights: Array
    smoothing: float = 0.0
    priors: Array | float = 0.0
    """Added to the logits, so that the network need not learn how common each label is here."""
    recorded: Array | bool = True
    """The classes that the labels say anything about."""
    full_precision: bool = False

    def __call__(self, network: nn.Module, batch: Batch) -> Tensor:
        assert isinstance(network, Classifier)
        with nullcontext() if self.full_precision else fast_precision(batch["target"]):
            logits = network.member_logits(batch).float()
        logits = logits + torch.as_tensor(self.priors).to(logits)
        target = batch["target"].expand_as(logits)
        if self.exclusive:
            return nn.functional.cross_entropy(
                logits.flatten(0, 1), target.flatten(0, 1), label_smoothing=self.smoothing
            )
        return nn.functional.binary_cross_entropy_with_logits(
            logits,
            target * (1 - self.smoothing) + self.smoothing / 2,
            weight=network.member_weights() * torch.as_tensor(self.recorded).to(logits),
            pos_weight=torch.as_tensor(self.positive_weights).to(logits),
        )
