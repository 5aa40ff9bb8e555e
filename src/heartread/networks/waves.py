"""The delineator: a small U-Net that says where each boundary of one beat lies in one lead."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from heartread.models.model import WAVES_INPUT
from heartread.networks.layers import TimeConv, residuals
from heartread.networks.registry import ExampleInputs, Network, register_network
from heartread.waves.windows import BEFORE, MARKS, WIDTH

_FRAME = 4
_COARSE_FRAMES = WIDTH // (4 * _FRAME)


@dataclass(frozen=True)
class WavesConfig:
    width: int = 32


@register_network("waves")
class WavesNetwork(Network):
    """From `(beats, 2, WIDTH)`, as `waves.windows.normalised` gives it, to

    - `place`: `(beats, marks)`, the median of where each mark may lie, in samples from the QRS;
    - `spread`: `(beats, marks)`, the error to expect of that, in samples;
    - `presence`: `(beats, 2)` logits that the beat has a P wave, and a T wave.
    """

    task, input_name, config_type = "waves", WAVES_INPUT, WavesConfig
    outputs, labels = ("place", "spread", "presence"), MARKS
    learning_rate, weight_decay = 6e-3, 0.1

    def __init__(self, config: WavesConfig) -> None:
        super().__init__()
        self.config = config
        fine, middle, coarse = config.width, config.width * 3 // 2, config.width * 2
        self.stem = TimeConv(2, fine, 3 * _FRAME, _FRAME, _FRAME)
        self.fine = residuals(fine, 1, 1)
        self.middle = nn.Sequential(TimeConv(fine, middle, 2, 2), nn.ReLU(), residuals(middle, 1))
        self.coarse = nn.Sequential(TimeConv(middle, coarse, 2, 2), nn.ReLU(), residuals(coarse, 1))
        # Sees the whole window at once, and so tells each frame where it is in the beat.
        self.gist = nn.Sequential(TimeConv(coarse, coarse, _COARSE_FRAMES), nn.ReLU())
        self.from_gist = TimeConv(coarse, coarse)
        self.position = nn.Parameter(torch.zeros(1, coarse, 1, _COARSE_FRAMES))
        self.coarse_up = nn.Sequential(residuals(coarse, 2), TimeConv(coarse, middle))
        self.middle_up = nn.Sequential(residuals(middle, 1), TimeConv(middle, fine))
        self.fine_up = residuals(fine, 1, 1)
        self.place_head = TimeConv(fine, len(MARKS) * _FRAME)
        self.presence_head = TimeConv(coarse, 2)

    def logits(self, beats: Tensor) -> tuple[Tensor, Tensor]:
        """`(beats, marks, WIDTH)` for each mark's place, and `(beats, 2)` for presence."""
        # Beats are the rows of one image, which the fast CPU kernels take in one call.
        x = self.stem(24 * beats.transpose(0, 1)[None])
        fine = self.fine(x / (1 + x.abs()).sqrt())  # brings a P wave nearer in size to the QRS
        middle = self.middle(fine)
        coarse = self.coarse(middle)
        gist = self.gist(coarse)
        x = self.coarse_up(coarse + self.position + self.from_gist(gist))
        x = self.fine_up(fine + _doubled(self.middle_up(middle + _doubled(x))))
        # ONNX Runtime is quick only where a transposition moves one axis.
        by_phase = self.place_head(x).reshape(len(MARKS), _FRAME, -1)
        places = by_phase.transpose(1, 2).reshape(len(MARKS), -1, WIDTH).transpose(0, 1)
        return places, self.presence_head(gist)[0, :, :, 0].T

    def forward(self, beats: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        places, presence = self.logits(beats)
        shares = places.softmax(dim=-1)
        below = shares.cumsum(dim=-1)
        # Each sample counts for the part of its share that lies under the half-way point.
        median = (1 + (0.5 - below) / (shares + 1e-9)).clamp(0, 1).sum(dim=-1) - 0.5
        return median - BEFORE, (0.5 - (below - 0.5).abs()).sum(dim=-1), presence

    def example_inputs(self) -> ExampleInputs:
        return {"beats": (torch.randn(3, 2, WIDTH), {0: "beats"})}


def _doubled(x: Tensor) -> Tensor:
    return nn.functional.interpolate(x, scale_factor=(1.0, 2.0))
