"""The training loop."""

import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from heartread.arrays import Array
from heartread.errors import InputError
from heartread.training import distributed
from heartread.training.checkpoint import Checkpoint
from heartread.training.optimiser import MuonAdam


class Step(Generator):
    """One step's randomness, which comes from the seed and the step's number alone."""

    def __init__(self, seed: int, number: int) -> None:
        super().__init__(np.random.PCG64([seed, number]))
        self.seed, self.number = seed, number


Weights = dict[str, Tensor]
Batch = dict[str, Tensor]
Sampler = Callable[[Step], dict[str, Array]]
Objective = Callable[[nn.Module, Batch], Tensor]
OnStep = Callable[[int, float], None]


def warm_then_linear(progress: float) -> float:
    return min(progress / 0.03, 1.0, (1.01 - progress) / 0.7)


@dataclass(frozen=True)
class Hyperparameters:
    steps: int
    learning_rate: float
    weight_decay: float = 0.05
    seed: int = 0
    schedule: Callable[[float], float] = warm_then_linear
    """The share of the learning rate in use, by the share of the steps done."""
    max_gradient_norm: float | None = 1.0

    def optimiser(self, network: nn.Module) -> torch.optim.Optimizer:
        return MuonAdam(network, self.learning_rate, self.weight_decay)


def best_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


@contextmanager
def _repeatable(device: torch.device) -> Iterator[None]:
    """A GPU's fastest kernels add in any order. PyTorch warns of one that has no alternative."""
    if device.type == "cpu" or torch.are_deterministic_algorithms_enabled():
        yield
        return
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.use_deterministic_algorithms(True, warn_only=True)
    benchmarking, torch.backends.cudnn.benchmark = torch.backends.cudnn.benchmark, False
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)
        torch.backends.cudnn.benchmark = benchmarking


def fit(
    network: nn.Module,
    sampler: Sampler,
    objective: Objective,
    hyperparameters: Hyperparameters,
    *,
    optimiser: torch.optim.Optimizer | None = None,
    checkpoint: Checkpoint | None = None,
    on_step: OnStep | None = None,
) -> None:
    """Train `network` in place. By default, the optimiser is that of `hyperparameters`.

    A run that is resumed from `checkpoint` ends with the same weights as one never stopped.
    Under `torchrun`, each process draws a batch of its own at every step.
    """
    device, steps = best_device(), hyperparameters.steps
    network.to(device).train()
    optimiser = optimiser or hyperparameters.optimiser(network)
    rank, n_processes = distributed.place()
    if checkpoint:
        distributed.share_file(checkpoint.path)
    done = checkpoint.restore(network, optimiser) if checkpoint else 0
    distributed.share_weights(network)
    rates = [group.setdefault("initial_lr", group["lr"]) for group in optimiser.param_groups]
    saved_at = time.monotonic()
    with _repeatable(device):
        for step in range(done + 1, steps + 1):
            rng = Step(hyperparameters.seed, (step - 1) * n_processes + rank + 1)
            torch.manual_seed(rng.integers(2**62))
            batch = {name: torch.as_tensor(a, device=device) for name, a in sampler(rng).items()}
            for group, rate in zip(optimiser.param_groups, rates, strict=True):
                group["lr"] = rate * hyperparameters.schedule(step / steps)
            optimiser.zero_grad()
            loss = objective(network, batch)
            torch.autograd.backward(loss)
            if not math.isfinite(value := distributed.average(network, loss)):
                raise InputError(f"training diverged at step {step}. Lower `learning_rate=`.")
            if hyperparameters.max_gradient_norm:
                nn.utils.clip_grad_norm_(network.parameters(), hyperparameters.max_gradient_norm)
            optimiser.step()
            if on_step:
                on_step(step, value)
            if checkpoint and (step == steps or time.monotonic() - saved_at > checkpoint.every_s):
                checkpoint.save(network, optimiser, step)
                saved_at = time.monotonic()
    network.cpu().eval()


def fast_precision(like: Tensor) -> torch.autocast:
    """bfloat16 where the hardware has it, for objectives to run their networks under."""
    kind = like.device.type
    return torch.autocast(kind, torch.bfloat16, enabled=_has_bfloat16(kind))


def _has_bfloat16(device_type: str) -> bool:
    if device_type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    # Older releases of PyTorch have no public way to ask, and train in float32.
    capabilities: dict[str, object] = getattr(torch.cpu, "get_capabilities", dict)()
    return device_type == "cpu" and bool(capabilities.get("avx512_bf16"))
