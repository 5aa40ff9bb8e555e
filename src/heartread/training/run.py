"""One training run: from the user's options and a training set to a model folder."""

import hashlib
import math
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from statistics import fmean

import torch
from torch import nn

from heartread.datasets.annotated import Reference
from heartread.errors import InputError
from heartread.models import Card, Model, Task, TrainingData
from heartread.models.model import CARD
from heartread.networks.registry import Network, architecture_of, build_network
from heartread.training import distributed
from heartread.training.checkpoint import CHECKPOINT_EVERY_S, Checkpoint, earlier_shipped_config
from heartread.training.export import load_weights, save_model
from heartread.training.loop import Hyperparameters, Objective, Sampler, Weights, fit

CHECKPOINT = "checkpoint.safetensors"
Settings = dict[str, float | int | str]


@dataclass(frozen=True)
class TrainOptions:
    """What the user chose. Where that is None, the recipe or the network decides."""

    task: Task
    out: Path
    models: tuple[Path, ...] = ()
    steps: int | None = None
    learning_rate: float | None = None
    seed: int = 0
    show: Callable[..., None] = field(default=lambda *_: None, compare=False)
    """Takes a title, the work done, the total and, perhaps, a note."""

    def __post_init__(self) -> None:
        if (self.out / CARD).exists() and not (self.out / CHECKPOINT).exists():
            raise InputError(f"{self.out}: holds a model, which is kept. Choose another `out=`.")
        if self.out.exists() and not self.out.is_dir():
            raise InputError(f"{self.out}: is a file. Give `out=` a folder for the model.")
        if self.steps is not None and self.steps < 1:
            raise InputError(f"`steps=` must be 1 or more; got {self.steps}.")
        if self.learning_rate is not None and not 0 < self.learning_rate < math.inf:
            raise InputError(f"`learning_rate=` must be above 0; got {self.learning_rate}.")
        if self.seed < 0:
            raise InputError(f"`seed=` must be 0 or more; got {self.seed}.")


@dataclass(frozen=True)
class TrainingSet:
    """Where the batches come from, and what is to be learnt from them."""

    sampler: Sampler
    objective: Objective
    patients: tuple[TrainingData, ...]
    fingerprint: str
    """Changes with the examples, so that a checkpoint is resumed only on the same ones."""


def train_model(
    options: TrainOptions,
    architecture: str,
    training_set: TrainingSet,
    *,
    steps: int,
    thresholds: Mapping[str, float],
    name: str | None = None,
    config: Mapping[str, int] | None = None,
    learning_rate: float | None = None,
    weight_decay: float | None = None,
    base: Model | None = None,
    adapt: Callable[[Weights], Weights] = dict,
) -> Model:
    """Train a network whose labels are fixed, and write it to `options.out`.

    Args:
        options: The user's choices, which overrule `steps` and `learning_rate`.
        architecture: The network's registered name.
        training_set: What it learns from.
        steps: How many batches.
        thresholds: For the card.
        name: For the card. By default, the task's.
        config: The network's settings. By default its own, or those of a `base` of its kind.
        learning_rate: By default, the one that the network declares.
        weight_decay: Likewise.
        base: A model to start from. Each weight with the same name and shape is copied.
        adapt: Renames or reshapes the weights of `base` before they are copied.
    """
    if config is None and base and architecture_of(base.card) == architecture:
        config = config_from(base, options)
    torch.manual_seed(options.seed)
    network = build_network(architecture, config)
    if base:
        copy_matching(adapt(load_weights(base)), network)
    name = name or network.task
    hyperparameters = hyperparameters_for(network, steps, base, learning_rate, weight_decay)
    settings = train_network(options, name, network, training_set, hyperparameters, base)
    patients = (*(base.card.data if base else ()), *training_set.patients)
    card = card_for(network, name, settings, patients, thresholds=dict(thresholds))
    return save_model(network, card, options.out)


def config_from(base: Model, options: TrainOptions) -> dict[str, int]:
    """The settings of `base`; or of the model that it has replaced, if the run began from that."""
    return earlier_shipped_config(options.out / CHECKPOINT) or base.card.network


def hyperparameters_for(
    network: Network,
    steps: int,
    base: Model | None = None,
    learning_rate: float | None = None,
    weight_decay: float | None = None,
) -> Hyperparameters:
    """Those that the network declares, except for any that are given."""
    return Hyperparameters(
        steps,
        learning_rate or network.rate_from(base.card if base else None),
        network.weight_decay if weight_decay is None else weight_decay,
    )


def train_network(
    options: TrainOptions,
    title: str,
    network: nn.Module,
    training_set: TrainingSet,
    defaults: Hyperparameters,
    base: Model | None = None,
) -> Settings:
    """Train in place, with a checkpoint in `options.out`. Returns the settings, for the card."""
    steps, rate = options.steps or defaults.steps, options.learning_rate or defaults.learning_rate
    settings: Settings = {"steps": steps, "learning_rate": rate, "seed": options.seed}
    if base:
        settings["base"] = base.sha256
    if (n_processes := distributed.place()[1]) > 1:
        settings["processes"] = n_processes
    identity = f"{options.task} {settings} {training_set.fingerprint}"
    losses: deque[float] = deque(maxlen=100)

    def on_step(step: int, loss: float) -> None:
        losses.append(loss)
        options.show(title, step, steps, f"loss {fmean(losses):.4f}")

    fit(
        network,
        training_set.sampler,
        training_set.objective,
        replace(defaults, steps=steps, learning_rate=rate, seed=options.seed),
        checkpoint=Checkpoint(options.out / CHECKPOINT, identity, CHECKPOINT_EVERY_S),
        on_step=on_step,
    )
    return settings


def copy_matching(weights: Weights, network: nn.Module) -> None:
    """Give the network each of `weights` that it has under the same name and shape."""
    own = network.state_dict()
    matching = {n: t for n, t in weights.items() if n in own and own[n].shape == t.shape}
    if not matching:
        raise InputError("the model to start from has none of this network's weights.")
    network.load_state_dict(matching, strict=False)


def card_for(
    network: Network,
    name: str,
    settings: Settings,
    patients: Iterable[TrainingData],
    **fields: object,
) -> Card:
    """From what the network declares. `fields` add to that, or take its place."""
    declared = {
        "name": name,
        "task": network.task,
        "input": network.input_name,
        "labels": network.labels,
        "thresholds": {},
        "architecture": network.architecture,
        "network": asdict(network.config),
        "training": settings,
        "data": tuple(dict.fromkeys(patients)),
    }
    return Card.model_validate(declared | fields)


def fingerprint(references: Iterable[Reference], models: Iterable[Model] = ()) -> str:
    digest = hashlib.sha256("".join(model.sha256 for model in models).encode())
    for reference in references:
        for values in (reference.times, reference.symbols, reference.rhythms, reference.vf):
            digest.update(values.tobytes())
    return digest.hexdigest()
