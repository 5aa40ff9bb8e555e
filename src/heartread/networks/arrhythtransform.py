"""ArrhythTransform: a small transformer that gives the type of one beat from that beat alone."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from heartread.beats.vocabulary import TYPES
from heartread.models.model import SINGLE_BEAT_INPUT
from heartread.networks.layers import EncoderLayer, sinusoids
from heartread.networks.registry import ExampleInputs, Network, register_network
from heartread.signal.single_beats import LENGTH


@dataclass(frozen=True)
class ArrhythTransformConfig:
    """The defaults are the paper's AT-V."""

    layers: int = 2
    width: int = 64
    heads: int = 4
    feed_forward: int = 32
    patch: int = 32
    mlp_embedding: bool = False


_NARROW: dict[str, Any] = {"width": 32, "feed_forward": 64}
VARIANTS = {
    f"AT-{numeral}": ArrhythTransformConfig(layers, heads=heads, **widths)
    for numeral, layers, heads, widths in [
        ("I", 2, 4, _NARROW),
        ("II", 2, 8, _NARROW),
        ("III", 4, 4, _NARROW),
        ("IV", 4, 8, _NARROW),
        ("V", 2, 4, {}),
        ("VI", 2, 8, {}),
    ]
}


@register_network("arrhythtransform")
class ArrhythTransform(Network):
    """From `(batch, 256)` millivolts to a logit for each of N, L, R, A, V, F and P.

    Also gives the class token's attention in the last layer, as `(batch, heads, 1 + patches)`.
    """

    task = "beats"
    input_name = SINGLE_BEAT_INPUT
    config_type = ArrhythTransformConfig
    labels = TYPES
    outputs = ("types", "attention")
    learning_rate = 1.5e-2
    weight_decay = 0.1
    positions: Tensor

    def __init__(self, config: ArrhythTransformConfig = VARIANTS["AT-V"]) -> None:
        super().__init__()
        self.config, width = config, config.width
        # A convolution whose stride is its kernel is this linear layer. The MLP adds a second.
        self.embedding = nn.Sequential(nn.Linear(config.patch, width))
        if config.mlp_embedding:
            self.embedding.extend([nn.GELU(), nn.Linear(width, width)])
        self.class_token = nn.Parameter(torch.zeros(1, 1, width))
        self.register_buffer("positions", sinusoids(LENGTH // config.patch, width), False)
        self.layers = nn.ModuleList(
            EncoderLayer(width, config.heads, config.feed_forward, nn.GELU)
            for _ in range(config.layers)
        )
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, len(TYPES))

    def tokens(self, beat: Tensor) -> Tensor:
        patches = self.embedding(torch.unflatten(beat, 1, (-1, self.config.patch))) + self.positions
        return torch.cat([self.class_token.expand(beat.shape[0], -1, -1), patches], dim=1)

    def forward(self, beat: Tensor) -> tuple[Tensor, Tensor]:
        *earlier, last = self.layers
        assert isinstance(last, EncoderLayer)
        tokens = self.tokens(beat)
        for layer in earlier:
            tokens = layer(tokens)[0]
        summary, attention = last.first_token(tokens)
        return self.head(self.norm(summary)), attention

    def example_inputs(self) -> ExampleInputs:
        return {"beat": (torch.randn(2, LENGTH), {0: "batch"})}
