"""The coordinator's work: rounds of asking, checking and averaging, over any exchange."""

import json
import math
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from heartread.errors import InputError
from heartread.federation import histograms
from heartread.federation.frozen import freeze_all_but_heads
from heartread.federation.scaffold import CONTROL
from heartread.federation.site import RECORDED, as_arrays, as_pretrainer
from heartread.federation.study import (
    Arrays,
    Kind,
    Reply,
    Request,
    StudyConfig,
    size_of,
    trained_parameters,
)
from heartread.files import write_json
from heartread.models import Card, Model, TrainingData
from heartread.networks.classifier import Classifier
from heartread.training.checkpoint import Checkpoint
from heartread.training.run import card_for

Exchange = Callable[[Request], Mapping[str, Reply | str]]
"""Asks the sites. For one that gave no reply, it says why."""
Shapes = Mapping[str, tuple[int, ...]]
State = Mapping[str, dict[str, Tensor]]
"""What the coordinator keeps for each trained parameter, by its name."""
_ATTEMPTS = 3
_LARGEST_VALUE = 1e7
_LOSS_RANGE = (0.001, 10)


def rejection_reason(reply: Reply, shapes: Shapes, needs_examples: bool) -> str | None:
    """Why the reply must not be used, if it must not."""
    if reply.arrays.keys() != shapes.keys():
        return "it holds other arrays than the study's network"
    for name, values in reply.arrays.items():
        if values.shape != shapes[name] or values.dtype != np.float32:
            return f"{name} is {values.shape} {values.dtype}, not {shapes[name]} float32"
        if not (np.abs(values) < _LARGEST_VALUE).all():
            return f"{name} holds NaN, infinite or absurd values"
    if needs_examples and not 1 <= reply.numbers.get("examples", 0) < _LARGEST_VALUE:
        return "its number of examples is missing or absurd"
    if not all(map(math.isfinite, reply.numbers.values())):
        return "its numbers hold NaN or infinity"
    return None


def average(
    start: Arrays, replies: Mapping[str, Reply], heads: Container[str] = (), by_loss: bool = False
) -> Arrays:
    """FedAvg. In `heads`, a class's row comes only from the sites that record that class."""
    ordered = [replies[name] for name in sorted(replies)]
    weights = np.array([reply.numbers["examples"] for reply in ordered], float)
    if by_loss:
        weights *= np.clip([reply.numbers.get("loss", 1) for reply in ordered], *_LOSS_RANGE)
    averaged = {}
    for name, before in start.items():
        shares = weights[:, None]
        if name in heads:
            shares = shares * np.array([reply.arrays[RECORDED] > 0 for reply in ordered])
        shares = shares / shares.sum(axis=0).clip(min=_LOSS_RANGE[0])
        steps = (
            (r.arrays[name] - before).T * share for r, share in zip(ordered, shares, strict=True)
        )
        averaged[name] = (before + np.transpose(sum(steps))).astype(np.float32, order="C")
    return averaged


@torch.no_grad()
def _add_to_mean(
    parameters: Mapping[str, nn.Parameter], state: State, share: float, is_last: bool
) -> None:
    for name, parameter in parameters.items():
        mean = state[name].setdefault("mean", torch.zeros_like(parameter))
        mean.add_(parameter, alpha=share)
        if is_last:
            parameter.copy_(mean)


@dataclass
class Coordinator:
    study: StudyConfig
    exchange: Exchange
    folder: Path
    """For checkpoints and rounds.json."""
    identity: str = ""
    """Tells this federation's checkpoints from those of another with the same study."""
    base: Model | None = None
    fewest_sites: int = 1
    say: Callable[[str], object] = lambda _: None
    observe: Callable[[int, Classifier], Mapping[str, float]] = lambda *_: {}
    """Adds to each supervised round's entry in the history."""
    history: dict[str, dict[str, Any]] = field(default_factory=dict)

    def train(self) -> Classifier:
        """Continues from the last finished round, if there is one."""
        if (log := self.folder / "rounds.json").exists():
            self.history = json.loads(log.read_text())
        if self.study.freeze and not self.base:
            raise InputError("this study freezes a model, which its kit lacks. Make new kits.")
        torch.manual_seed(self.study.seed)
        network = self.study.new_classifier(self.base)
        if self.study.freeze:
            freeze_all_but_heads(network)
        if self.study.pretraining_rounds:
            self._rounds("pretrain", as_pretrainer(network), self.study.pretraining_rounds)
        self._rounds("train", network, self.study.rounds)
        return network.eval()

    def card(self, network: Classifier, data: tuple[TrainingData, ...]) -> Card:
        study, counts = self.study, np.zeros(histograms.shape_for(self.study))
        if study.rounds:
            request = Request("calibrate", 0, as_arrays(network))
            replies = self._ask(request, {"counts": counts.shape})
            counts += sum(reply.arrays["counts"] for reply in replies.values())
            write_json(self.folder / "rounds.json", self.history)
        settings = study.model_dump(
            exclude={"classes", "network", "format_version"}, exclude_none=True
        )
        return card_for(
            network,
            f"federated-{study.architecture}",
            settings | ({"epsilon_spent": spent} if (spent := self.epsilon_spent) else {}),
            (*(self.base.card.data if self.base else ()), *data),
            task="diagnosis" if study.rounds else "encoder",
            labels=study.classes,
            calibration=histograms.calibration_from(counts, study),
            exclusive=study.exclusive,
            scores=histograms.scores_from(counts),
        )

    @property
    def epsilon_spent(self) -> float | None:
        """By the site that has spent most."""
        entries = [site for entry in self.history.values() for site in entry["sites"].values()]
        spent = [site["epsilon"] for site in entries if "epsilon" in site]
        return round(max(spent), 3) if spent else None

    def _rounds(self, kind: Kind, module: nn.Module, rounds: int) -> None:
        study, parameters = self.study, trained_parameters(module)
        momentum = study.server_momentum
        # The sites' mean step is the gradient of an outer optimiser. Without momentum, FedAvg.
        optimiser = torch.optim.SGD(parameters.values(), 1.0, momentum, nesterov=momentum > 0)
        run = f"{study.identity} {self.identity} {self.base and self.base.sha256}"
        checkpoint = Checkpoint(self.folder / f"{kind}.safetensors", run)
        for number in range(checkpoint.restore(module, optimiser) + 1, rounds + 1):
            # Whatever else lasts from round to round is kept here, so that checkpoints hold it.
            state = {name: optimiser.state[parameter] for name, parameter in parameters.items()}
            averaged = self._round(Request(kind, number, as_arrays(module)), module, state)
            for name, parameter in parameters.items():
                parameter.grad = parameter.detach() - torch.tensor(averaged[name])
            optimiser.step()
            if isinstance(module, Classifier):
                if study.averaged_rounds > 1 and number > rounds - study.averaged_rounds:
                    _add_to_mean(parameters, state, 1 / study.averaged_rounds, number == rounds)
                self.history[f"{kind} {number}"] |= self.observe(number, module)
            write_json(self.folder / "rounds.json", self.history)
            checkpoint.save(module, optimiser, number)

    def _round(self, request: Request, module: nn.Module, state: State) -> Arrays:
        """The sites' mean weights. It also renews the control variate in `state`."""
        study, start = self.study, {name: request.arrays[name] for name in state}
        shapes = {name: values.shape for name, values in start.items()}
        if not isinstance(module, Classifier):
            return average(start, self._ask(request, shapes))
        controls = {
            CONTROL + name: kept.setdefault("control", torch.zeros(shapes[name])).numpy()
            for name, kept in state.items()
            if study.scaffold
        }
        shapes |= {name: values.shape for name, values in controls.items()}
        request = replace(request, arrays=request.arrays | controls)
        replies = self._ask(request, shapes | {RECORDED: (len(study.classes),)})
        heads = module.head_parameters()
        for name, values in average(controls, replies, {CONTROL + n for n in heads}).items():
            state[name.removeprefix(CONTROL)]["control"] = torch.tensor(values)
        return average(start, replies, heads, study.weigh_by_loss and not study.freeze)

    def _ask(self, request: Request, shapes: Shapes) -> dict[str, Reply]:
        title = f"{request.kind} {request.round}" if request.round else request.kind
        for _ in range(_ATTEMPTS):
            accepted, problems, answers = {}, {}, self.exchange(request)
            for name, answer in answers.items():
                if isinstance(answer, str):
                    problems[name] = answer
                elif reason := rejection_reason(answer, shapes, needs_examples=request.round > 0):
                    problems[name] = f"update rejected: {reason}"
                else:
                    accepted[name] = answer
            for name, problem in problems.items():
                self.say(f"{title}: {name}: {problem}")
            if len(accepted) >= self.fewest_sites:
                self.say(f"{title}: {len(accepted)} of {len(answers)} sites")
                self.history[title] = {
                    "sites": {name: reply.numbers for name, reply in accepted.items()},
                    "problems": problems,
                    "bytes_to_sites": size_of(request.arrays) * len(accepted),
                    "bytes_from_sites": sum(size_of(reply.arrays) for reply in accepted.values()),
                }
                return accepted
        raise InputError(
            f"{title}: under {self.fewest_sites} sites gave a usable reply, {_ATTEMPTS} times. "
            "Mend them, and run the same command to continue."
        )
