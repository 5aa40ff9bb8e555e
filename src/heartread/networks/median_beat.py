"""The shipped diagnosis network: one reader for the median beat's shape, and one for the rhythm.

They are kept apart because a network that sees a strip's noise learns its patients by heart.
Two more readers may take fixed measurements of the waves, which so few labels cannot teach.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from heartread.diagnosis.lead_sets import DERIVATION
from heartread.diagnosis.vocabulary import DIAGNOSTIC, PARENTS
from heartread.models.model import PARTS_INPUT
from heartread.networks.classifier import (
    BEAT_LENGTH,
    SEEN_IN_RHYTHM,
    SEEN_IN_SHAPE,
    Classifier,
    Head,
    as_image,
    as_tokens,
    channels_last,
)
from heartread.networks.layers import TimeConv
from heartread.networks.registry import register_network
from heartread.networks.wave_features import N_MEASUREMENTS, Measurements

MARGIN = 8
"""Samples at each end of the median beat that only shifting and stretching bring into view."""
_BEAT_TOKENS, _HEADS, _LEAD_FILTERS = 12, 4, 8
_CONVOLUTIONAL_SHARE, _MEASURED_SHARE, _LINEAR_SHARE = 0.5, 0.21, 0.29
LINEAR_SCALE = 0.25
"""Of the linear reader's many inputs, so that a step of fine-tuning moves it like the others."""


@dataclass(frozen=True)
class MedianBeatConfig:
    classes: int
    members: int = 1
    shape_width: int = 96
    rhythm_width: int = 48
    measurement_width: int = 0
    """0 for no readers of measurements."""


class _Block(nn.Module):
    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv2d(width, width, (1, 3), padding=(0, dilation), dilation=(1, dilation))

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = x + self.conv(nn.functional.gelu(x))
        return y


class _AttentionPool(nn.Module):
    """From tokens to their attended mean beside their maximum, and the attention on each."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.scores = nn.LayerNorm(width), nn.Linear(width, _HEADS)

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        tokens = self.norm(tokens)
        attention = self.scores(tokens).softmax(dim=1)
        attended = (tokens.unflatten(2, (_HEADS, -1)) * attention[..., None]).sum(dim=1).flatten(1)
        return torch.cat([attended, tokens.max(dim=1).values / 2], dim=1), attention.mean(dim=2)


class _BeatReader(nn.Module):
    def __init__(self, width: int, deep: bool) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            TimeConv(24, width, 6, 2, 2),
            *[_Block(width)] * deep,
            nn.GELU(),
            TimeConv(width, width, 4, 2, 1),
            *[_Block(width, 1), _Block(width, 2)] * deep,
            nn.GELU(),
            TimeConv(width, width, 2, 2),
        )
        self.positions = nn.Parameter(0.1 * torch.randn(1, _BEAT_TOKENS, width))
        self.rate = nn.Linear(3, width)
        self.pool = _AttentionPool(width)

    def forward(self, beat: Tensor, rate: Tensor) -> tuple[Tensor, Tensor]:
        tokens = as_tokens(self.layers(beat)) + self.positions + self.rate(rate)[:, None]
        features, attention = self.pool(tokens)
        return features, attention


class _LeadReader(nn.Module):
    """The same filters on each lead alone: a Q wave is a Q wave in any of them."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.filters = nn.Sequential(TimeConv(2, _LEAD_FILTERS, 12, 4, 4), nn.GELU())
        self.embedding = nn.Linear(_LEAD_FILTERS * (BEAT_LENGTH - 2 * MARGIN) // 4, width)
        self.identity = nn.Parameter(0.3 * torch.randn(1, 12, width))
        self.pool = _AttentionPool(width)

    def forward(self, beat: Tensor) -> tuple[Tensor, Tensor]:
        by_lead = torch.unflatten(beat[:, :, 0], 1, (2, 12))
        filtered = self.filters(channels_last(by_lead))
        features, attention = self.pool(
            self.embedding(filtered.permute(0, 2, 3, 1).flatten(2)) + self.identity
        )
        return features, attention


class _Member(nn.Module):
    def __init__(self, config: MedianBeatConfig) -> None:
        super().__init__()
        wide, narrow = config.shape_width, config.rhythm_width
        self.shape = _BeatReader(wide, deep=True)
        self.leads = _LeadReader(wide)
        self.shape_hidden = nn.Sequential(
            nn.Dropout(0.05), nn.Linear(4 * wide, 2 * wide), nn.GELU()
        )
        self.shape_head = Head(2 * wide, config.classes)
        self.rhythm_beat = _BeatReader(narrow, deep=False)
        self.rhythm = nn.Sequential(
            TimeConv(11, 32, 10, 5, 3),
            nn.GELU(),
            TimeConv(32, 32, 4, 2, 1),
            _Block(32),
            nn.GELU(),
            TimeConv(32, narrow, 5, 5),
            _Block(narrow),
        )
        self.rhythm_pool = _AttentionPool(narrow)
        self.rhythm_hidden = nn.Sequential(nn.Linear(4 * narrow, 2 * narrow), nn.GELU())
        self.rhythm_head = Head(2 * narrow, config.classes)
        if width := config.measurement_width:
            self.measured = nn.Sequential(
                nn.Dropout(0.15),
                nn.Linear(N_MEASUREMENTS, width),
                nn.GELU(),
                Head(width, config.classes),
            )
            self.linear_head = Head(N_MEASUREMENTS + 4 * (wide + narrow), config.classes)

    def forward(
        self, beat: Tensor, rate: Tensor, strip: Tensor, measurements: Tensor | None
    ) -> tuple[Tensor, ...]:
        """Each reader's logits, the features that they come from, and three maps of attention."""
        shape, beat_attention = self.shape(beat, rate)
        leads, lead_attention = self.leads(beat)
        rhythm, time_attention = self.rhythm_pool(as_tokens(self.rhythm(strip)))
        rhythm = torch.cat([rhythm, self.rhythm_beat(beat, rate)[0]], dim=1)
        by_shape = self.shape_head(self.shape_hidden(torch.cat([shape, leads], dim=1)))
        by_rhythm = self.rhythm_head(self.rhythm_hidden(rhythm))
        logits, features = [by_shape, by_rhythm], torch.cat([shape, leads, rhythm], dim=1)
        if measurements is not None:
            features = torch.cat([measurements, features], dim=1)
            logits += [self.measured(measurements), self.linear_head(LINEAR_SCALE * features)]
        return torch.stack(logits), features, beat_attention, time_attention, lead_attention


@register_network("median-beat")
class MedianBeatNetwork(Classifier):
    input_name = PARTS_INPUT
    config_type = MedianBeatConfig
    learning_rate = 5e-3
    weight_decay = 0.3
    outputs = ("logits", "embedding", "beat_attention", "time_attention", "lead_attention")
    derivation: Tensor
    reader_shares: Tensor
    """`(2, 1, classes)`: how far each class is left to shape, and how far to rhythm."""
    priors: Tensor
    """What to add to the logits, to undo the weighting of rare classes in training."""
    unions: Tensor
    """`(classes, classes)`: each column flags the finest classes that make up that class."""

    def __init__(self, config: MedianBeatConfig) -> None:
        super().__init__(config)
        self.members = nn.ModuleList(_Member(config) for _ in range(config.members))
        if config.measurement_width:
            self.measurements = Measurements()
        self.register_buffer("derivation", torch.tensor(DERIVATION), persistent=False)
        self.register_buffer("reader_shares", torch.full((2, 1, config.classes), 0.5))
        self.register_buffer("priors", torch.zeros(config.classes))
        self.register_buffer("unions", torch.eye(config.classes))

    def set_labels(self, labels: Sequence[str], priors: Tensor) -> None:
        super().set_labels(labels, priors)
        if labels:
            by_shape = torch.tensor(
                [0.0 if x in SEEN_IN_RHYTHM else 1.0 if x in SEEN_IN_SHAPE else 0.5 for x in labels]
            )
            self.reader_shares.copy_(torch.stack([by_shape, 1 - by_shape])[:, None])
            self.priors.copy_(priors)
            self.unions.copy_(_unions(labels))

    def _read(self, beat: Tensor, remainder: Tensor, timing: Tensor) -> list[Tensor]:
        twelve = self.derivation @ beat[..., MARGIN:-MARGIN]
        # Once in proportion, for voltages, and once magnified, for the small waves.
        image = as_image(torch.cat([twelve, torch.tanh(8 * twelve) / 2], dim=1))
        intervals, changes = timing[:, 1], timing[:, 2].abs()
        mean = intervals.mean(dim=1, keepdim=True)
        summary = [3 * mean + 0.5, 6 * (intervals - mean).abs(), 2 * changes]
        rate = torch.stack([values.mean(dim=1) for values in summary], dim=1)
        squashed = 10 * remainder * (1 + 10 * remainder.abs()).rsqrt()
        strip = as_image(torch.cat([squashed, timing], dim=1))
        has_measurements = self.config.measurement_width > 0
        measurements = self.measurements(beat, remainder, timing) if has_measurements else None
        answers = [member(image, rate, strip, measurements) for member in self.members]
        return [torch.stack(parts) for parts in zip(*answers, strict=True)]

    def member_logits(self, batch: Mapping[str, Tensor]) -> Tensor:
        return self._read(batch["beat"], batch["remainder"], batch["timing"])[0].flatten(0, 1)

    def member_weights(self) -> Tensor:
        # Some of the other reader's work teaches each what it must see past.
        least = self.reader_shares.new_tensor([0.4, 0.03])[:, None, None]
        weights = self.reader_shares.maximum(least)
        if self.config.measurement_width:
            weights = torch.cat([weights, torch.full_like(weights, 0.5)])
        return weights.repeat(self.config.members, 1, 1)

    def forward(self, beat: Tensor, remainder: Tensor, timing: Tensor) -> tuple[Tensor, ...]:
        by_member, features, *attention = self._read(beat, remainder, timing)
        logits, on_beat, *others = (values.mean(dim=0) for values in (by_member, *attention))
        stretch = (BEAT_LENGTH - 2 * MARGIN) // _BEAT_TOKENS
        on_beat = nn.functional.pad(on_beat, (MARGIN // stretch, MARGIN // stretch))
        blended = (logits[:2] * self.reader_shares).sum(dim=0)
        if self.config.measurement_width:
            blended = _CONVOLUTIONAL_SHARE * blended
            blended = blended + _MEASURED_SHARE * logits[2] + _LINEAR_SHARE * logits[3]
        # Members' features do not line up, so they cannot be averaged; and one member's suffice.
        return self._with_unions(blended), features[0], on_beat, *others

    def _with_unions(self, logits: Tensor) -> Tensor:
        """A class is half its own logit, and half the chance that any of its parts is present."""
        logits = (logits + self.priors).clamp(-14, 14)
        hazard = nn.functional.softplus(logits) @ self.unions  # minus the log chance of none
        # The log of exp(x) - 1, in a form that keeps its digits when x is tiny.
        union = (hazard / 2).clamp(min=1e-7).tanh().log() + nn.functional.softplus(hazard)
        return torch.where(self.unions.sum(dim=0) > 1, (logits + union) / 2, logits @ self.unions)


def _unions(labels: Sequence[str]) -> Tensor:
    """A class is made of its statements if all of them are among the labels; else of itself."""
    columns = []
    for label in labels:
        parts = {statement for statement in DIAGNOSTIC if label in PARENTS[statement]}
        members = parts if parts and parts <= {*labels} else {label}
        columns.append([other in members for other in labels])
    return torch.tensor(columns).T
