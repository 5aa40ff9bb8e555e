"""Ventricular flutter and fibrillation, from the waveform."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from heartread.networks.layers import TimeConv, residuals
from heartread.networks.registry import ExampleInputs, Network, register_network
from heartread.signal.amplitude import HOP

_FRAME = 8


@dataclass(frozen=True)
class VfConfig:
    width: int = 24


@register_network("vf")
class VfNetwork(Network):
    """From `(batch, leads, time)` normalised signal, in whole hops, to a logit for each hop.

    An output depends on at most 4 s either side of it.
    """

    task = "vf"
    input_name = "normalised-signal-128hz/1"
    config_type = VfConfig
    labels = outputs = ("vf",)

    def __init__(self, config: VfConfig) -> None:
        super().__init__()
        self.config = config
        width = config.width
        self.stem = nn.Conv2d(1, width, (1, 5 * _FRAME), (1, _FRAME), (0, 2 * _FRAME), bias=False)
        self.shape = residuals(width, 1, 2)
        self.pooled = nn.Sequential(TimeConv(2 * width, width), residuals(width, 1, 2))
        self.gate = TimeConv(width, 1)
        self.head = nn.Sequential(residuals(width, 3, 6, 1), TimeConv(width, 1))

    def forward(self, signal: Tensor) -> tuple[Tensor]:
        # Without a bias and under abs(), an inverted lead gives the very same features.
        x = self.shape(torch.log(1 + self.stem(8 * signal[:, None]).abs()))
        hop = (1, HOP // _FRAME)
        pools = [nn.functional.avg_pool2d(x, hop), nn.functional.max_pool2d(x, hop)]
        x = self.pooled(torch.cat(pools, dim=1))
        x = (x * self.gate(x).softmax(dim=2)).sum(dim=2, keepdim=True)
        return (self.head(x)[:, 0, 0],)

    def example_inputs(self) -> ExampleInputs:
        return {"signal": (torch.randn(2, 3, 40 * HOP), {0: "batch", 1: "leads", 2: "time"})}
