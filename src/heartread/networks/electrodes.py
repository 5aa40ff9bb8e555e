"""Where the limb electrodes lay, from the median beat."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from heartread.diagnosis.electrodes import PLACEMENTS
from heartread.networks.layers import Residual, TimeConv
from heartread.networks.registry import ExampleInputs, Network, register_network
from heartread.signal.median_beat import AFTER, BEFORE
from heartread.signal.resting import FINE

_LENGTH = (BEFORE + AFTER) // FINE
_SMALL_WAVE_MV = 0.1


@dataclass(frozen=True)
class ElectrodeConfig:
    width: int = 40
    hidden: int = 64


@register_network("electrodes")
class ElectrodeNetwork(Network):
    """From `(batch, 8, time)` beats and `(batch, 8)` flags of their leads to placement logits."""

    task = "electrodes"
    input_name = "median-beat-100hz/1"
    config_type = ElectrodeConfig
    labels = tuple(placement.limbs for placement in PLACEMENTS)
    outputs = ("placement",)
    weight_decay = 0.2

    def __init__(self, config: ElectrodeConfig) -> None:
        super().__init__()
        self.config, width = config, config.width
        self.waves = nn.Sequential(
            *(TimeConv(12, width, 5, stride=2, padding=2), nn.ReLU(), Residual(width, 1)),
            *(TimeConv(width, width, 3, stride=2, padding=1), nn.ReLU(), Residual(width, 2)),
            *(TimeConv(width, width, 3, stride=2, padding=1), nn.ReLU(), nn.Flatten()),
        )
        self.head = nn.Sequential(
            nn.Dropout(0.1),
            nn.Linear(width * _LENGTH // 8 + 8, config.hidden),
            nn.ReLU(),
            nn.Linear(config.hidden, len(PLACEMENTS)),
        )

    def forward(self, beat: Tensor, known: Tensor) -> tuple[Tensor]:
        beat = beat * known[:, :, None]
        one, two = beat[:, :1], beat[:, 1:2]
        other_limb_leads = [two - one, -(one + two) / 2, one - two / 2, two - one / 2]
        # Compressed, so that the P wave, which tells most, is not lost beside the QRS.
        twelve = torch.asinh(torch.cat([beat, *other_limb_leads], dim=1) / _SMALL_WAVE_MV)
        return (self.head(torch.cat([self.waves(twelve[:, :, None]), known], dim=1)),)

    def example_inputs(self) -> ExampleInputs:
        return {
            "beat": (torch.randn(2, 8, _LENGTH), {0: "batch"}),
            "known": (torch.ones(2, 8), {0: "batch"}),
        }
