"""Muon for weight matrices and convolution kernels, Adam for the rest, as one optimiser.

PyTorch's own Muon takes only two-dimensional parameters.
"""

from typing import Any

import torch
from torch import Tensor, nn

_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)  # the quintic of Jordan et al. (2024)
_NARROWEST_MATRIX = 16  # output heads learn better with Adam


class MuonAdam(torch.optim.Optimizer):
    def __init__(self, network: nn.Module, lr: float, weight_decay: float = 0.05) -> None:
        super().__init__(network.parameters(), {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is None:
                    continue
                if parameter.ndim > 1 and min(parameter.flatten(1).shape) >= _NARROWEST_MATRIX:
                    parameter.mul_(1 - group["lr"] * group["weight_decay"])
                    update = _muon(parameter.grad, self.state[parameter])
                else:
                    update = _adam(parameter.grad, self.state[parameter])
                parameter.sub_(update, alpha=group["lr"])


def _muon(gradient: Tensor, state: dict[str, Tensor]) -> Tensor:
    momentum = state.setdefault("momentum", torch.zeros_like(gradient)).lerp_(gradient, 0.07)
    matrix = gradient.lerp(momentum, 0.93).flatten(1)
    tall = matrix.shape[0] > matrix.shape[1]
    x = matrix.T if tall else matrix
    x = x / (x.norm() + 1e-12)
    a, b, c = _NEWTON_SCHULZ
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    # Sized like a typical Adam update, so that one learning rate serves both.
    update: Tensor = (x.T if tall else x).reshape(gradient.shape) * (0.2 * x.shape[1] ** 0.5)
    return update


def _adam(gradient: Tensor, state: dict[str, Tensor]) -> Tensor:
    step = state.setdefault("step", torch.zeros(())).add_(1).item()
    mean = state.setdefault("mean", torch.zeros_like(gradient)).lerp_(gradient, 0.1)
    square = state.setdefault("square", torch.zeros_like(gradient)).lerp_(gradient.square(), 0.01)
    update: Tensor = (mean / (1 - 0.9**step)) / ((square / (1 - 0.99**step)).sqrt() + 1e-8)
    return update
