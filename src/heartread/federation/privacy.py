"""Differential privacy for each patient. Opacus clips and keeps the account."""

import json
import math
import secrets
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import torch
from opacus.accountants import RDPAccountant
from opacus.accountants.analysis.rdp import compute_rdp, get_privacy_spent
from opacus.accountants.utils import get_noise_multiplier
from opacus.optimizers import DPOptimizer
from scipy.special import ndtri
from torch import Tensor, nn

from heartread.arrays import Array
from heartread.errors import InputError
from heartread.files import write_json
from heartread.training.loop import Batch, Objective, Sampler

EXPECTED_PATIENTS = 256
"""In a step. Noise is added once a step, so larger steps drown in it less."""
_ORDERS = RDPAccountant.DEFAULT_ALPHAS
_SMALLEST_EPSILON, _LARGEST_EPSILON = 0.11, 1000
"""At a delta of 1e-5, no amount of noise takes Opacus's Rényi account below 0.103."""


def _secret_uniform(count: int) -> Array:
    """From the system's cryptographic source, since noise that can be replayed hides nothing."""
    bits = np.frombuffer(secrets.token_bytes(8 * count), np.uint64) >> np.uint64(12)
    return (bits + 0.5) / 2**52


def secret_normal(shape: tuple[int, ...]) -> Array:
    return np.asarray(ndtri(_secret_uniform(math.prod(shape)))).reshape(shape)


class _SecretNoiseOptimiser(DPOptimizer):  # type: ignore[misc]
    """Opacus draws from PyTorch's generator, which keeps 32 bits of its seed on a CPU."""

    def add_noise(self) -> None:
        for parameter in self.params:
            noise = self.noise_multiplier * self.max_grad_norm * secret_normal(parameter.shape)
            # Rounded only once summed, so that the last bits do not give the gradient away.
            noisy = parameter.summed_grad.detach().cpu().double() + torch.as_tensor(noise)
            parameter.grad = noisy.to(parameter)


def check_reachable(epsilon: float) -> None:
    if epsilon < _SMALLEST_EPSILON:
        raise InputError(
            f"no amount of noise can be shown to keep a budget as small as --epsilon {epsilon:g}. "
            f"Give at least {_SMALLEST_EPSILON}; usual budgets are 1 to 10."
        )
    if epsilon > _LARGEST_EPSILON:
        raise InputError(
            f"--epsilon {epsilon:g} protects nobody. Give at most {_LARGEST_EPSILON}, or leave it "
            "out; usual budgets are 1 to 10."
        )


@cache
def _noise_for(epsilon: float, delta: float, sample_rate: float, steps: int) -> float:
    try:
        with warnings.catch_warnings(action="ignore"):  # about the search, not its result
            noise = get_noise_multiplier(
                target_epsilon=epsilon, target_delta=delta, sample_rate=sample_rate, steps=steps
            )
    except ValueError as error:
        raise InputError(
            f"no amount of noise can be shown to keep epsilon {epsilon:g} at delta {delta:g}. "
            "Make a study with a larger --epsilon."
        ) from error
    return float(noise)


@cache
def _step_cost(noise: float, sample_rate: float) -> Array:
    """The Rényi divergence at each order. Steps add up, and computing one is slow."""
    return np.asarray(compute_rdp(q=sample_rate, noise_multiplier=noise, steps=1, orders=_ORDERS))


@dataclass(frozen=True, eq=False)
class Budget:
    """One site's. The ledger outlives the process, so that a repeated round is paid for."""

    epsilon: float
    delta: float
    patients: Array
    """For each training ECG."""
    planned_steps: int
    ledger: Path

    @cached_property
    def _ecgs_by_patient(self) -> list[Array]:
        order = np.argsort(self.patients, kind="stable")
        return np.split(order, np.unique(self.patients[order], return_index=True)[1][1:])

    @property
    def sample_rate(self) -> float:
        return min(EXPECTED_PATIENTS / len(self._ecgs_by_patient), 1.0)

    @cached_property
    def noise(self) -> float:
        return _noise_for(self.epsilon, self.delta, self.sample_rate, self.planned_steps)

    def _entries(self) -> dict[str, list[list[float]]]:
        return dict(json.loads(self.ledger.read_text())) if self.ledger.exists() else {}

    def spend(self, steps: int) -> float:
        """Book the steps before they are taken. Returns the epsilon spent in all."""
        entries = self._entries()
        entries.setdefault("training", []).append([self.noise, self.sample_rate, steps])
        total = sum(taken * _step_cost(noise, rate) for noise, rate, taken in entries["training"])
        with warnings.catch_warnings(action="ignore"):
            spent = float(get_privacy_spent(orders=_ORDERS, rdp=total, delta=self.delta)[0])
        if spent > self.epsilon * (1 + 1e-6):
            raise InputError(f"the privacy budget of epsilon {self.epsilon:g} is spent.")
        write_json(self.ledger, entries)
        return spent

    def sampler(self, draw: Callable[[Array, np.random.Generator], dict[str, Array]]) -> Sampler:
        """Each patient takes part by chance, with one ECG, however many they have."""
        rng = np.random.default_rng(secrets.randbits(128))  # the account does not rely on this one

        def sample(_: object) -> dict[str, Array]:
            chances = _secret_uniform(len(self._ecgs_by_patient))
            taking_part = np.flatnonzero(chances < self.sample_rate)
            return draw(np.array([rng.choice(self._ecgs_by_patient[p]) for p in taking_part]), rng)

        return sample

    def optimiser(self, inner: torch.optim.Optimizer, clip: float) -> torch.optim.Optimizer:
        """`clip` is the largest norm that one patient's gradient may have."""
        return _SecretNoiseOptimiser(
            inner,
            noise_multiplier=self.noise,
            max_grad_norm=clip,
            expected_batch_size=round(self.sample_rate * len(self._ecgs_by_patient)),
        )

    def noisy_counts(self, counts: Array, per_patient: int) -> Array:
        """Counts of validation patients, who have a budget of their own, spent here at once."""
        entries = self._entries()
        if "validation" not in entries:  # a second, fresh draw would cost as much again
            spread = _noise_for(self.epsilon, self.delta, 1.0, 1) * per_patient**0.5
            noisy = counts + spread * secret_normal(counts.shape)
            entries["validation"] = noisy.round().tolist()
            write_json(self.ledger, entries)
        return np.array(entries["validation"])


class _Loss(nn.Module):
    def __init__(self, network: nn.Module, objective: Objective) -> None:
        super().__init__()
        self.network, self.objective = network, objective

    def forward(self, example: Batch) -> Tensor:
        return self.objective(self.network, {name: t[None] for name, t in example.items()})


def by_example(objective: Objective) -> Objective:
    """Leaves each example's own gradient where Opacus's optimiser looks for it.

    Opacus's hooks would not do: they take every layer's first axis for the batch.
    """

    def private(network: nn.Module, batch: Batch) -> Tensor:
        loss = _Loss(network, objective)
        weights = {name: parameter.detach() for name, parameter in loss.named_parameters()}
        gradient = torch.func.grad(lambda w, one: torch.func.functional_call(loss, w, (one,)))
        gradients = torch.vmap(gradient, (None, 0), randomness="different")(weights, batch)
        for name, parameter in loss.named_parameters():
            parameter.grad_sample = gradients[name]  # type: ignore[attr-defined]
        return torch.zeros((), requires_grad=True)  # the true loss is private too

    return private
