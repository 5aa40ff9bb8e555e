"""What a federation agrees on before it starts, and what its members say to each other."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from torch import nn

from heartread.arrays import Array
from heartread.datasets.chapman import FOUR_RHYTHMS
from heartread.datasets.labelled_folders import FOUR_RHYTHMS_NAME, labels_named
from heartread.errors import InputError
from heartread.federation import frozen
from heartread.models import Model
from heartread.networks.classifier import Classifier
from heartread.networks.strips import StripNetwork
from heartread.training.diagnosis.own_data import starting_point
from heartread.training.diagnosis.supervised import (
    LEAD_DROPOUT,
    Supervision,
    config_for,
    new_classifier,
)

Arrays = dict[str, Array]
Kind = Literal["pretrain", "train", "calibrate", "finish"]
_OPTIONAL = ("freeze", "scaffold", "averaged_rounds")


class StudyConfig(BaseModel):
    """Each site has its own copy, so a coordinator cannot ask for anything else later."""

    model_config = ConfigDict(frozen=True)

    format_version: Literal[1] = 1
    classes: tuple[str, ...]
    exclusive: bool = False
    architecture: str = "cnn-transformer"
    network: dict[str, int]
    rounds: int = Field(40, ge=0)
    pretraining_rounds: int = Field(0, ge=0)
    local_epochs: float = Field(0.25, gt=0)
    local_steps: int = Field(8, ge=1)
    """In a round, at every site: with more steps, a large site would count twice for its size."""
    learning_rate: float = Field(6e-3, gt=0)
    server_momentum: float = Field(0.8, ge=0, lt=1)
    proximal: float = Field(0.0, ge=0)
    """FedProx's pull towards the round's starting weights."""
    local_priors: bool = True
    """Each site adds its own log-odds of a label while it trains, so the shared model need not."""
    weigh_by_loss: bool = True
    """Muon's steps have one size however little is left to learn, so easy sites must count less."""
    fewer_leads: float = 0.0
    label_smoothing: bool = False
    mixup: bool = False
    epsilon: float | None = Field(None, gt=0)
    delta: float = Field(1e-5, gt=0, lt=1)
    seed: int = 0
    freeze: bool = False
    """Only the heads are trained, on what the starting model's other layers give them."""
    scaffold: bool = False
    averaged_rounds: int = Field(1, ge=1)
    """The model is the mean of the shared weights after each of this many last rounds."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.epsilon and (self.mixup or self.pretraining_rounds):
            raise ValueError(
                "mixup and pretraining's NT-Xent let one patient change another's gradient, "
                "which voids differential privacy. Leave them out, or --epsilon."
            )
        if self.epsilon and self.proximal:
            raise ValueError("--proximal does not go with --epsilon. Leave one out.")
        if self.epsilon and self.scaffold:
            raise ValueError(
                "--scaffold sends each site's exact mean gradient, which voids differential "
                "privacy. Leave it out, or --epsilon."
            )
        if self.freeze and self.pretraining_rounds:
            raise ValueError("--freeze leaves nothing for --pretraining-rounds. Leave one out.")
        if self.averaged_rounds > max(self.rounds, 1):
            raise ValueError(f"--averaged-rounds can be at most --rounds, {self.rounds}.")
        if not (self.classes if self.rounds else self.pretraining_rounds):
            raise ValueError("give --classes and --rounds, or --pretraining-rounds alone.")
        return self

    @property
    def identity(self) -> str:
        """For checkpoints. Unused options are left out, as in those from before they existed."""
        defaults = type(self).model_fields
        unused = {name for name in _OPTIONAL if getattr(self, name) == defaults[name].default}
        return self.model_dump_json(exclude=unused)

    @property
    def uses_priors(self) -> bool:
        """They are exact counts, which a private site must keep out of its gradients."""
        return self.local_priors and not self.epsilon

    @property
    def supervision(self) -> Supervision:
        """Class weights would differ from site to site, and so pull the model apart."""
        return Supervision(
            imbalance="priors" if self.uses_priors else "ignored",
            lead_dropout=self.fewer_leads,
            label_smoothing=self.label_smoothing,
            mixup=self.mixup,
        )

    def new_classifier(self, base: Model | None = None) -> Classifier:
        """The same at every site, but for its random weights."""
        network = new_classifier(self.architecture, self.network, self.classes, base)
        if self.pretraining_rounds and not isinstance(network, StripNetwork):
            raise InputError("only the networks that read strips can be pretrained. Choose one.")
        if self.freeze:
            return network
        if self.epsilon and not network.has_per_example_gradients:
            raise InputError(
                f"{self.architecture} has no gradients by patient. Choose another --network."
            )
        if any(getattr(module, "track_running_stats", False) for module in network.modules()):
            raise InputError(
                f"{self.architecture} keeps running statistics, as BatchNorm does, and sites do "
                "not share those. Use LayerNorm or GroupNorm."
            )
        return network


def study_from_options(
    classes: Sequence[str], architecture: str | None, base: Path | None, options: Mapping[str, Any]
) -> tuple[StudyConfig, Model | None]:
    """`options` may hold any of a study's fields, and `one_class`."""
    freeze = options["freeze"]
    if freeze is None:  # privacy's noise would wear away what the other layers know
        freeze = bool(base and options["epsilon"])
    usual = None if base or freeze else "cnn-transformer"
    architecture, start = starting_point([base] if base else [], architecture or usual)
    if freeze and not start:
        raise InputError(
            "--freeze needs trained layers to keep. Give --model, or leave --network out to start "
            "from heartread's own."
        )
    four = list(classes) == [FOUR_RHYTHMS_NAME]
    labels = tuple(FOUR_RHYTHMS) if four else labels_named(classes)
    stand_in = labels or ["superclass/NORM"]  # an encoder's head is never used
    network = new_classifier(architecture, config_for(architecture, stand_in, start), stand_in)
    rate = frozen.LEARNING_RATE if freeze else network.fine_tuning_rate
    fields = {"learning_rate": rate} if start else {}
    fields |= {n: v for n, v in options.items() if n in StudyConfig.model_fields and v is not None}
    fixed = {
        "classes": () if options["rounds"] == 0 else labels,
        "exclusive": four or options["one_class"],
        "architecture": architecture,
        "network": asdict(network.config),
        "fewer_leads": 0.0 if options["epsilon"] or freeze else LEAD_DROPOUT,
        "freeze": freeze,
    }
    try:
        study = StudyConfig.model_validate(fields | fixed)
    except ValidationError as error:
        problem = error.errors()[0]
        option = "".join(f"--{name}: ".replace("_", "-") for name in problem["loc"])
        raise InputError(option + problem["msg"].removeprefix("Value error, ")) from error
    if study.epsilon:
        from heartread.federation.privacy import check_reachable

        check_reachable(study.epsilon)
    network = study.new_classifier(start)  # these refuse a network that does not suit the study
    if freeze:
        frozen.LinearProbe(network)
    return study, start


@dataclass(frozen=True)
class Request:
    kind: Kind
    round: int
    arrays: Arrays
    """The shared weights and, for SCAFFOLD, the federation's control variate."""
    card: str = ""
    """With `finish`: the finished model's card."""


@dataclass(frozen=True)
class Reply:
    """All that ever leaves a site."""

    arrays: Arrays = field(default_factory=dict)
    numbers: dict[str, float] = field(default_factory=dict)


def trained_parameters(module: nn.Module) -> dict[str, nn.Parameter]:
    return {name: p for name, p in module.named_parameters() if p.requires_grad}


def size_of(arrays: Arrays) -> int:
    return sum(values.nbytes for values in arrays.values())
