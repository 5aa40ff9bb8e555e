"""The CNN-Transformer and its three baselines, which read the band-passed strip itself.

Each turns `(batch, 8 leads, time)` into one token for every tenth of a second, and they differ
in nothing else. All four have about the same number of weights. Each learning rate is the
best of the same four on PTB-XL's validation fold.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn

from heartread.networks.classifier import (
    N_LEADS,
    SEEN_IN_SHAPE,
    Classifier,
    Head,
    as_image,
    as_tokens,
    pooled,
)
from heartread.networks.layers import Encoder, TimeConv, residuals, sinusoids
from heartread.networks.registry import register_network
from heartread.signal.resting import LENGTH

PATCH = 10
"""Samples to a token."""
_HEADS = 4
_LEAD_FILTERS = 16


@dataclass(frozen=True)
class StripConfig:
    classes: int
    crop: int = 250
    """Samples seen at once. A strip's logits are the mean over its crops."""
    width: int = 64


class StripNetwork(Classifier):
    """A classifier that encodes a strip as tokens, so that it can be pretrained without labels."""

    config_type = StripConfig
    outputs: ClassVar[tuple[str, ...]] = ("logits", "embedding")

    def __init__(self, config: StripConfig) -> None:
        super().__init__(config)
        self.norm = nn.LayerNorm(config.width)
        self.dropout = nn.Dropout(0.1)
        self.head = Head(2 * config.width, config.classes)

    @classmethod
    def config_for(cls, labels: Sequence[str]) -> dict[str, int]:
        # A rhythm does not show in two seconds.
        whole_strip = {} if SEEN_IN_SHAPE.issuperset(labels) else {"crop": LENGTH}
        return super().config_for(labels) | whole_strip

    @property
    def crop(self) -> int:
        return int(self.config.crop)

    def encode(self, signal: Tensor) -> tuple[Tensor, ...]:
        """`(batch, time / PATCH, width)` tokens, then any attention that is in `outputs`."""
        raise NotImplementedError

    def tokens(self, strip: Tensor) -> tuple[Tensor, ...]:
        # The small waves matter as much as a QRS twenty times their size.
        tokens, *attention = self.encode(0.7 * torch.asinh(4 * strip))
        return self.norm(tokens), *attention

    def member_logits(self, batch: Mapping[str, Tensor]) -> Tensor:
        logits: Tensor = self.head(self.dropout(pooled(self.tokens(batch["strip"])[0])))
        return logits[None]

    def forward(self, strip: Tensor) -> tuple[Tensor, ...]:
        crops = torch.unflatten(strip, 2, (-1, self.config.crop)).transpose(1, 2)
        tokens, *attention = self.tokens(crops.flatten(0, 1))
        n_crops = crops.shape[1]
        features, *maps = (
            torch.unflatten(p, 0, (-1, n_crops)) for p in (pooled(tokens), *attention)
        )
        embedding = features.mean(dim=1)
        along_time = [shares.flatten(1) / n_crops for shares in maps[:1]]
        over_leads = [shares.mean(dim=1) for shares in maps[1:]]
        return self.head(embedding), embedding, *along_time, *over_leads


def _convolutional_embedding(width: int) -> nn.Sequential:
    return nn.Sequential(
        TimeConv(N_LEADS, width, 15, 5, 5),
        nn.ReLU(),
        residuals(width, 1),
        TimeConv(width, width, 4, 2, 1),
        residuals(width, 1),
    )


@register_network("cnn-transformer")
class CnnTransformer(StripNetwork):
    """Attention runs over a token for each moment and a token for each lead, all together."""

    outputs = (*StripNetwork.outputs, "time_attention", "lead_attention")
    learning_rate = 6e-3

    def __init__(self, config: StripConfig) -> None:
        super().__init__(config)
        self.embedding = _convolutional_embedding(config.width)
        self.lead_filters = nn.Linear(PATCH, _LEAD_FILTERS)
        self.lead_embedding = nn.Linear(2 * _LEAD_FILTERS, config.width)
        self.lead_identity = nn.Parameter(0.3 * torch.randn(N_LEADS, config.width))
        self.encoder = Encoder(config.width, _HEADS, layers=2)

    def encode(self, signal: Tensor) -> tuple[Tensor, ...]:
        moments = as_tokens(self.embedding(as_image(signal)))
        moments = moments + 0.2 * sinusoids(*moments.shape[1:]).to(moments)
        filtered = self.lead_filters(torch.unflatten(signal.flatten(0, 1), 1, (-1, PATCH))).relu()
        leads = self.lead_embedding(pooled(filtered)).unflatten(0, (-1, N_LEADS))
        tokens, attention = self.encoder(torch.cat([moments, leads + self.lead_identity], dim=1))
        return tokens[:, :-N_LEADS], attention[:, :-N_LEADS], attention[:, -N_LEADS:]


@register_network("cnn")
class Cnn(StripNetwork):
    learning_rate = 2.4e-2

    def __init__(self, config: StripConfig) -> None:
        super().__init__(config)
        self.embedding = _convolutional_embedding(config.width)
        self.encoder = residuals(config.width, 1, 2, 4, 8, 2, 1)

    def encode(self, signal: Tensor) -> tuple[Tensor, ...]:
        return (as_tokens(self.encoder(self.embedding(as_image(signal)))),)


@register_network("bilstm")
class BiLstm(StripNetwork):
    learning_rate = 1.2e-2
    has_per_example_gradients = False

    def __init__(self, config: StripConfig) -> None:
        super().__init__(config)
        width = config.width
        self.embedding = TimeConv(N_LEADS, width, PATCH, PATCH)
        self.encoder = nn.LSTM(width, 7 * width // 8, 2, batch_first=True, bidirectional=True)
        self.out = nn.Linear(2 * self.encoder.hidden_size, width)

    def encode(self, signal: Tensor) -> tuple[Tensor, ...]:
        return (self.out(self.encoder(as_tokens(self.embedding(as_image(signal))))[0]),)


@register_network("transformer")
class Transformer(StripNetwork):
    outputs = (*StripNetwork.outputs, "time_attention")
    learning_rate = 1.2e-2

    def __init__(self, config: StripConfig) -> None:
        super().__init__(config)
        self.embedding = TimeConv(N_LEADS, config.width, PATCH, PATCH)
        self.encoder = Encoder(config.width, _HEADS, layers=4)

    def encode(self, signal: Tensor) -> tuple[Tensor, ...]:
        patches = as_tokens(self.embedding(as_image(signal)))
        return tuple(self.encoder(patches + 0.2 * sinusoids(*patches.shape[1:]).to(patches)))
