"""The wave detector: each lead is read alone, and the leads are then weighed frame by frame."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn

from heartread.beats.detector import ATRIAL_FRAME, FRAME, FRAMES_PER_HOP
from heartread.networks.layers import Residual, TimeConv, residuals
from heartread.networks.registry import ExampleInputs, Network, register_network
from heartread.signal.amplitude import HOP


@dataclass(frozen=True)
class QrsConfig:
    width: int = 32


@register_network("qrs")
class QrsNetwork(Network):
    """From `(batch, leads, time)` normalised signal, with time in whole hops, to

    - `presence`: `(batch, frames)` logits that a QRS is near the frame;
    - `offset`: `(batch, frames)` distance in frames from the frame's centre to that QRS;
    - `state`: `(batch, 2, hops)` logits of noise and of ventricular fibrillation.

    An output depends on at most 8 s before it and 1.25 s after it.
    """

    task = "qrs"
    input_name = "normalised-signal-128hz/1"
    config_type = QrsConfig
    labels: ClassVar[tuple[str, ...]] = ("qrs", "noise", "vf")
    outputs: ClassVar[tuple[str, ...]] = ("presence", "offset", "state")

    def __init__(self, config: QrsConfig) -> None:
        super().__init__()
        self.config = config
        width = config.width
        self.stem = nn.Conv2d(1, width, (1, 20), (1, FRAME), (0, 8), bias=False)
        self.shape = residuals(width, 1, 2)
        self.background = nn.Sequential(
            nn.MaxPool2d((1, FRAMES_PER_HOP)), residuals(width, 1, 2, 4, causal=True)
        )
        self.background_out = TimeConv(width, width)
        self.shape_in_context = residuals(width, 4, 1)
        self.gate = TimeConv(width, 1)
        self.rhythm = nn.Sequential(residuals(width, 3, 9), Residual(width, 20, causal=True))
        self.beat_head = nn.Sequential(Residual(width, 1), TimeConv(width, 2))
        self.state_head = nn.Sequential(
            residuals(width, 1, 2, causal=True), Residual(width, 1), TimeConv(width, 2)
        )

    def forward(self, signal: Tensor) -> tuple[Tensor, ...]:
        state, _, joined = self.read_ventricles(torch.log(1 + _rectified(self.stem, 8 * signal)))
        return *self.beat_head(joined)[:, :, 0].unbind(1), state

    def read_ventricles(self, rectified: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The state, and the features behind it: of each lead, and of all together."""
        x = self.shape(rectified)
        background = self.background(x)
        x = x + _repeated(self.background_out(background), FRAMES_PER_HOP)
        by_lead = self.shape_in_context(x)
        weights = self.gate(by_lead).softmax(dim=2)
        joined = self.rhythm((by_lead * weights).sum(dim=2, keepdim=True))
        hop_weights = nn.functional.avg_pool2d(weights, (1, FRAMES_PER_HOP))
        state = self.state_head(
            (background * hop_weights).sum(dim=2, keepdim=True)
            + nn.functional.avg_pool2d(joined, (1, FRAMES_PER_HOP))
        )
        return state[:, :, 0], by_lead, joined

    def example_inputs(self) -> ExampleInputs:
        return {"signal": (torch.randn(2, 3, 40 * HOP), {0: "batch", 1: "leads", 2: "time"})}


@register_network("p-qrs")
class PQrsNetwork(QrsNetwork):
    """The same, and for frames twice as long:

    - `p_presence` and `p_offset`: for P waves, conducted or not;
    - `spike`: logits that a pacing spike is near;
    - `log_width`: the log of a QRS's width, in tenths of a second;

    and `atria`: `(batch, 2, hops)` logits of atrial fibrillation and of flutter.

    The beats are read last, so that the rhythm and the P waves help to tell them from noise. An
    output depends on at most 2.25 s after it.
    """

    labels = (*QrsNetwork.labels, "p", "spike", "fibrillation", "flutter")
    outputs = (*QrsNetwork.outputs, "p_presence", "p_offset", "spike", "log_width", "atria")

    def __init__(self, config: QrsConfig) -> None:
        super().__init__(config)
        width, wider, step = config.width, 3 * config.width // 2, ATRIAL_FRAME // FRAME
        self.p_stem = nn.Conv2d(1, width, (1, 32), (1, ATRIAL_FRAME), (0, 12), bias=False)
        self.p_from_lead = TimeConv(width, width, step, step)
        self.p_shape = residuals(width, 1)
        self.p_gate = TimeConv(width, 1)  # the best lead for the P wave is seldom that for the QRS
        self.p_widen = TimeConv(width, wider)
        self.p_from_qrs = TimeConv(width, wider, step, step)
        self.p_near = residuals(wider, 2, 5)
        self.p_context = nn.Sequential(
            nn.MaxPool2d((1, HOP // ATRIAL_FRAME)),
            Residual(wider, 1),
            residuals(wider, 2, 5, causal=True),
        )
        self.p_context_out = TimeConv(wider, wider)
        self.p_head = nn.Sequential(Residual(wider, 1), TimeConv(wider, 4))
        self.atria_head = TimeConv(wider, 2)
        self.qrs_from_p = TimeConv(wider, width)
        for parameter in self.qrs_from_p.parameters():  # so that a start from `qrs` loses nothing
            nn.init.zeros_(parameter)

    def forward(self, signal: Tensor) -> tuple[Tensor, ...]:
        state, by_lead, joined = self.read_ventricles(_squashed(self.stem, 8 * signal))
        x = self.p_shape(_squashed(self.p_stem, 24 * signal) + self.p_from_lead(by_lead))
        x = (x * self.p_gate(x).softmax(dim=2)).sum(dim=2, keepdim=True)
        x = self.p_near(torch.relu(self.p_widen(x) + self.p_from_qrs(joined)))
        context = self.p_context(x)
        x = x + _repeated(self.p_context_out(context), HOP // ATRIAL_FRAME)
        beats = self.beat_head(joined + _repeated(self.qrs_from_p(x), ATRIAL_FRAME // FRAME))
        waves, atria = self.p_head(x)[:, :, 0], self.atria_head(context)[:, :, 0]
        return *beats[:, :, 0].unbind(1), state, *waves.unbind(1), atria


def _rectified(stem: nn.Conv2d, signal: Tensor) -> Tensor:
    """Without a bias and under abs(), an inverted lead gives the very same features."""
    rectified: Tensor = stem(signal[:, None]).abs()
    return rectified


def _squashed(stem: nn.Conv2d, signal: Tensor) -> Tensor:
    """Near the log of 1 + `_rectified`, which ONNX Runtime is slow to take."""
    return 4.2 - 25.2 / (6 + _rectified(stem, signal))


def _repeated(x: Tensor, times: int) -> Tensor:
    repeated: Tensor = nn.functional.interpolate(x, scale_factor=(1.0, float(times)))
    return repeated
