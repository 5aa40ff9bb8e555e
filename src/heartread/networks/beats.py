"""The beat classifier: a convolutional embedding of each beat, then attention across beats."""

from dataclasses import dataclass
from typing import ClassVar, cast

import torch
from torch import Tensor, nn

from heartread.beats.detector import N_CUES
from heartread.beats.vocabulary import KIND_NAMES, KINDS
from heartread.models.model import CUED_SEQUENCE_INPUT, SEQUENCE_INPUT
from heartread.networks import beat_context
from heartread.networks.layers import EncoderLayer, TimeConv
from heartread.networks.registry import ExampleInputs, Network, register_network
from heartread.signal.beat_windows import N_INTERVALS, WIDTH
from heartread.signal.sequences import N_MEMORY, N_SLOTS

_N_PATCHES = 13
_FARTHEST = 20


@dataclass(frozen=True)
class BeatConfig:
    filters: int = 32
    width: int = 64
    heads: int = 4
    layers: int = 3


@register_network("beats")
class BeatNetwork(Network):
    """From `heartread.signal.sequences.sequence_inputs` to, for each slot,

    - `kinds`: logits of the kinds of beat;
    - `af`: a logit of AF, from timing and atrial activity;
    - `attention`: the weight that the last layer gave to each slot;
    - `lead_weight`: the share of each lead;
    - `activation`: by lead and sixteenth of a second, what the waveform alone adds to the
      winning logit, beyond what it adds to all.

    `places` numbers the slots, where empty ones at either end have been left out.
    """

    task = "beats"
    input_name = SEQUENCE_INPUT
    config_type = BeatConfig
    labels = KIND_NAMES
    outputs: ClassVar[tuple[str, ...]] = ("kinds", "af", "attention", "lead_weight", "activation")
    learning_rate = 4e-3
    offsets: Tensor

    def __init__(self, config: BeatConfig) -> None:
        super().__init__()
        self.config = config
        filters, width = config.filters, config.width
        self.embed = nn.Sequential(
            TimeConv(beat_context.N_WAVE_CHANNELS, filters, 8, stride=4),
            nn.ReLU(),
            TimeConv(filters, filters, 3, stride=2),
            nn.ReLU(),
        )
        self.wave_in = nn.Linear(filters * _N_PATCHES, width)
        self.shape_in = nn.Linear(beat_context.N_SHAPE_FEATURES, width)
        self.lead_out = nn.Linear(width, width)
        self.lead_gate = nn.Linear(width, 1)
        self.wave_head = nn.Linear(filters, len(KINDS), bias=False)
        self.timing_in = nn.Sequential(
            nn.Linear(beat_context.N_TIMING_FEATURES, width), nn.ReLU(), nn.Linear(width, width)
        )
        self.adjacent = nn.Linear(3 * width, width)
        self.dropout = nn.Dropout(0.1)
        self.layers = nn.ModuleList(EncoderLayer(width, config.heads) for _ in range(config.layers))
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, len(KINDS) + 1)

        # Heads begin by preferring near beats, or beats of the same shape, to differing degrees.
        reach = torch.linspace(0.3, 0, config.heads)[:, None]
        distance = torch.arange(-_FARTHEST, _FARTHEST + 2).abs()
        self.by_offset = nn.Parameter(-reach * distance)
        self.by_likeness = nn.Parameter(torch.linspace(-1, 3, config.heads)[:, None, None])
        slots = torch.arange(N_SLOTS)
        offsets = (slots - slots[:, None]).clamp(-_FARTHEST, _FARTHEST) + _FARTHEST
        remembered = (slots < N_MEMORY) | (slots[:, None] < N_MEMORY)
        offsets[remembered & (slots != slots[:, None])] = len(distance) - 1
        self.register_buffer("offsets", offsets, persistent=False)

    def forward(
        self,
        waves: Tensor,
        intervals: Tensor,
        timing_af: Tensor,
        places: Tensor | None = None,
        cues: Tensor | None = None,
    ) -> tuple[Tensor, ...]:
        with torch.autocast(waves.device.type, enabled=False):
            waves = waves.transpose(1, 2)
            live = (waves.abs().amax(-1) > 0).float()
            timing, lateness = beat_context.timing_features(intervals, timing_af)
            channels, shape, likeness = beat_context.compare_with_patient(waves, live, lateness)
        patches = self.embed(channels.flatten(0, 1)).permute(0, 2, 3, 1)
        patches = patches.unflatten(0, (-1, waves.shape[1]))
        leads = torch.relu(self.wave_in(patches.flatten(-2)) + self.shape_in(shape))
        weights = (self.lead_gate(leads) + 1e4 * (live[..., None] - 1)).softmax(dim=1)
        x = self.lead_out(self.dropout((leads * weights).sum(dim=1))) + self.timing_in(timing)
        x = self.with_cues(x, cues)
        padded = nn.functional.pad(x, (0, 0, 1, 1))
        x = x + torch.relu(self.adjacent(torch.cat([padded[:, :-2], x, padded[:, 2:]], dim=-1)))

        absent = 1e4 * (live.amax(dim=1) - 1)[:, None, None]
        likeness = (likeness * weights).sum(dim=1, keepdim=True)
        bias = self._position_bias(places) + self.by_likeness * likeness + absent
        for layer in self.layers:
            x, attention = layer(x, bias)

        features = self.norm(x)
        logits, share = self.head(features), weights / _N_PATCHES
        kinds = logits[..., :-1] + self.wave_head((patches.sum(dim=3) * share).sum(dim=1))
        winner = (kinds == kinds.amax(-1, keepdim=True)).to(kinds.dtype) - 1 / len(KINDS)
        toward_winner = (winner @ self.wave_head.weight)[:, None] * share
        return (
            kinds,
            logits[..., -1],
            attention.mean(dim=1),
            weights.squeeze(-1).transpose(1, 2),
            (patches @ toward_winner[..., None]).squeeze(-1).transpose(1, 2),
            *self.further_outputs(features),
        )

    def with_cues(self, x: Tensor, cues: Tensor | None) -> Tensor:
        return x

    def further_outputs(self, features: Tensor) -> tuple[Tensor, ...]:
        return ()

    def _position_bias(self, places: Tensor | None) -> Tensor:
        if places is None:
            return self.by_offset[:, self.offsets]
        # Whole rows, twice: ONNX Runtime is slow to pick along the last axis.
        by_key = self.by_offset[:, self.offsets.T].index_select(1, places)
        return by_key.transpose(1, 2).index_select(1, places)

    def example_inputs(self) -> ExampleInputs:
        waves, intervals = torch.randn(2, N_SLOTS, 3, WIDTH), torch.randn(2, N_SLOTS, N_INTERVALS)
        waves[0, :, 0], waves[1, :40], intervals[1, :40] = 0, 0, torch.nan  # a lead off; no memory
        return {
            "waves": (waves, {0: "batch", 1: "slots", 2: "leads"}),
            "intervals": (intervals, {0: "batch", 1: "slots"}),
            "timing_af": (torch.randn(2, N_SLOTS), {0: "batch", 1: "slots"}),
            "places": (torch.arange(N_SLOTS), {0: "slots"}),
        }


@register_network("p-beats")
class CuedBeatNetwork(BeatNetwork):
    """The same, with the wave detector's `cues`, and a logit that AF is `flutter`.

    The cues hold in every heart, so a beat can be abnormal even when all beats are alike.
    """

    input_name = CUED_SEQUENCE_INPUT
    outputs = (*BeatNetwork.outputs, "flutter")

    def __init__(self, config: BeatConfig) -> None:
        super().__init__(config)
        width = config.width
        self.cues_in = nn.Sequential(
            nn.Linear(beat_context.N_CUE_FEATURES, width), nn.ReLU(), nn.Linear(width, width)
        )
        self.flutter_head = nn.Linear(width, 1)

    def with_cues(self, x: Tensor, cues: Tensor | None) -> Tensor:
        assert cues is not None
        with torch.autocast(cues.device.type, enabled=False):
            features = beat_context.cue_features(cues)
        return x + cast(Tensor, self.cues_in(features))

    def further_outputs(self, features: Tensor) -> tuple[Tensor, ...]:
        return (self.flutter_head(features).squeeze(-1),)

    def example_inputs(self) -> ExampleInputs:
        cues = torch.rand(2, N_SLOTS, 2 + N_CUES)
        cues[1, :40], cues[0, ::2, 1] = torch.nan, torch.nan
        return super().example_inputs() | {"cues": (cues, {0: "batch", 1: "slots"})}
