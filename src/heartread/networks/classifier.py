"""What every network for resting ECGs offers to training, and how they all pool their tokens."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from heartread.diagnosis.vocabulary import LABELS, RHYTHM, as_statements
from heartread.models import Card
from heartread.models.model import PARTS_INPUT, STRIP_INPUT
from heartread.networks.registry import ExampleInputs, Network
from heartread.signal.median_beat import AFTER, BEFORE
from heartread.signal.resting import FINE, LENGTH

N_LEADS = 8
BEAT_LENGTH = (BEFORE + AFTER) // FINE
INPUT_SHAPES = {
    STRIP_INPUT: {"strip": (N_LEADS, LENGTH)},
    PARTS_INPUT: {
        "beat": (N_LEADS, BEAT_LENGTH),
        "remainder": (N_LEADS, LENGTH),
        "timing": (3, LENGTH),
    },
}
SEEN_IN_RHYTHM = frozenset((*RHYTHM, *as_statements(["PVC", "PAC", "PRC(S)", "2AVB", "3AVB"])))
SEEN_IN_SHAPE = frozenset(LABELS) - SEEN_IN_RHYTHM


@dataclass(frozen=True)
class ClassifierConfig:
    classes: int


class Head(nn.Linear):
    """A linear layer with one output for each class. Each row follows its label to a new model."""


class Classifier(Network):
    """`config.classes` logits for each ECG, out of one or more `Head` layers.

    By default, `forward` takes `strip`: `(batch, 8, 1000)` millivolts of leads I, II and V1 to V6,
    at 100 Hz. It returns a tuple, whose first tensor is the logits.
    """

    task = "diagnosis"
    input_name: ClassVar[str] = STRIP_INPUT
    config_type: ClassVar[type[Any]] = ClassifierConfig
    outputs: ClassVar[tuple[str, ...]] = ("logits",)
    fine_tuning_rate = 1e-3
    pretrained_rate: ClassVar[float] = 2e-3
    """From an encoder, which has yet to learn any label."""
    weight_decay = 0.2
    has_per_example_gradients: ClassVar[bool] = True
    """Whether `torch.vmap` can run it, which differential privacy needs."""

    def __init__(self, config: Any) -> None:
        super().__init__()
        self.config = config

    @classmethod
    def config_for(cls, labels: Sequence[str]) -> dict[str, int]:
        """The settings that depend on what is to be learnt."""
        return {"classes": len(labels)}

    @property
    def crop(self) -> int:
        """How many samples of a strip it is trained on at once."""
        return LENGTH

    def rate_from(self, base: Card | None) -> float:
        return self.pretrained_rate if base and base.task == "encoder" else super().rate_from(base)

    def head_parameters(self) -> dict[str, nn.Parameter]:
        """Those with a row for each class, by name."""
        return {
            name: parameter
            for prefix, module in self.named_modules()
            if isinstance(module, Head)
            for name, parameter in module.named_parameters(prefix)
        }

    @torch.no_grad()
    def set_labels(self, labels: Sequence[str], priors: Tensor) -> None:
        """Prepare for these labels, with `priors` as the logits to start from."""
        for module in self.modules():
            if isinstance(module, Head) and module.bias is not None:
                module.bias.copy_(priors)

    def member_logits(self, batch: Mapping[str, Tensor]) -> Tensor:
        """`(members, batch, classes)`. Each member is trained to be right by itself."""
        logits: Tensor = self(*(batch[name] for name in INPUT_SHAPES[self.input_name]))[0]
        return logits[None]

    def member_weights(self) -> Tensor | float:
        """`(members, 1, classes)`: what each class counts for in each member's loss."""
        return 1.0

    def example_inputs(self) -> ExampleInputs:
        shapes = INPUT_SHAPES[self.input_name].items()
        return {name: (0.2 * torch.randn(2, *shape), {0: "batch"}) for name, shape in shapes}


def pooled(tokens: Tensor) -> Tensor:
    """The mean and half the maximum over `(batch, tokens, width)`, side by side."""
    return torch.cat([tokens.mean(dim=1), tokens.max(dim=1).values / 2], dim=1)


def as_image(signal: Tensor) -> Tensor:
    """`(batch, channels, time)` in the layout that convolves fastest."""
    return channels_last(signal[:, :, None])


def channels_last(image: Tensor) -> Tensor:
    """Spelled out, because `vmap` has no memory formats."""
    return image.permute(0, 2, 3, 1).contiguous().permute(0, 3, 1, 2)


def as_tokens(image: Tensor) -> Tensor:
    return image[:, :, 0].transpose(1, 2)
