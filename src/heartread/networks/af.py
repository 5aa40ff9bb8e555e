"""Atrial fibrillation from beat timing alone."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from heartread.networks.layers import TimeConv, residuals
from heartread.networks.registry import ExampleInputs, Network, register_network

_LAGS = (1, 2, 3, 4)


@dataclass(frozen=True)
class AfConfig:
    width: int = 32


@register_network("af")
class AfNetwork(Network):
    """From `(batch, beats)` log intervals, NaN where unknown, to a logit of AF at each beat.

    An output depends on at most 96 beats before it and 32 after it.
    """

    task = "af"
    input_name = "log-intervals/1"
    config_type = AfConfig
    labels = outputs = ("af",)
    learning_rate = 4e-3

    def __init__(self, config: AfConfig) -> None:
        super().__init__()
        self.config = config
        self.layers = nn.Sequential(
            TimeConv(2 + 3 * len(_LAGS), config.width),
            nn.ReLU(),
            residuals(config.width, 1, 1, 2, 4, 8),
            residuals(config.width, 3, 9, 18, causal=True),
            residuals(config.width, 13, 1),
            TimeConv(config.width, 1),
        )

    def forward(self, intervals: Tensor) -> tuple[Tensor]:
        features = [(~intervals.isnan()).float(), intervals.nan_to_num(0.0)]
        for lag in _LAGS:
            earlier = nn.functional.pad(intervals, (lag, 0), value=torch.nan)[:, :-lag]
            change = (intervals - earlier).nan_to_num(0.0)
            features += [2 * change, torch.tanh(8 * change), torch.tanh(12 * change.abs())]
        return (self.layers(torch.stack(features, dim=1)[:, :, None])[:, 0, 0],)

    def example_inputs(self) -> ExampleInputs:
        return {"intervals": (torch.randn(2, 50), {0: "batch", 1: "beats"})}
