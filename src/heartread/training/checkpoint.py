"""A training run's state on disk, so that a killed run continues."""

import hashlib
import re
import warnings
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor, nn

from heartread.errors import InputError, blamed_on
from heartread.files import replacing

FORMAT_VERSION = 2
"""Version 1 is laid out alike, but its digests are those of 0.3.0's models and preprocessing."""
CHECKPOINT_EVERY_S = 15.0
_DIGEST = re.compile(r"\b[0-9a-f]{64}\b")
_SHIPPED_WITH_VERSION_1 = {  # by the start of the graph's digest
    "16fa7fcf43dd5fcb": {"width": 32},
    "c646e0b80df66032": {"width": 24},
    "5f8082508d731857": {"width": 32},
    "2953d019edacba1e": {"filters": 32, "width": 64, "heads": 4, "layers": 3},
    "479763c7cc3376cb": {"members": 8, "shape_width": 96, "rhythm_width": 48},
}


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    run: str
    """Identifies the settings and data, so that another run's state is never taken up."""
    every_s: float = CHECKPOINT_EVERY_S

    @classmethod
    def within(cls, folder: Path, run: str) -> Self:
        """Named after `run`, for a folder that many runs share."""
        return cls(folder / f"{hashlib.sha256(run.encode()).hexdigest()[:16]}.safetensors", run)

    def save(self, network: nn.Module, optimiser: torch.optim.Optimizer, step: int) -> None:
        tensors = {f"network/{name}": value for name, value in network.state_dict().items()}
        for index, state in optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser/{index}/{name}": value for name, value in state.items()}
        metadata = {"format_version": str(FORMAT_VERSION), "run": self.run, "step": str(step)}
        with replacing(self.path) as scratch:
            scratch.write_bytes(save({n: t.contiguous() for n, t in tensors.items()}, metadata))

    def restore(self, network: nn.Module, optimiser: torch.optim.Optimizer) -> int:
        """Load the saved state, if any, and return the number of steps done."""
        if not self.path.exists():
            return 0
        weights: dict[str, Tensor] = {}
        state: dict[int, dict[str, Tensor]] = defaultdict(dict)
        with blamed_on(self.path), safe_open(self.path, "pt") as file:
            metadata = file.metadata()
            self._check_same_run(metadata)
            for key in file.keys():  # noqa: SIM118 - not a dict
                part, *place = key.split("/")
                # A copy: the original keeps the file mapped, and Windows then cannot replace it.
                tensor = file.get_tensor(key).clone()
                if part == "network":
                    weights[place[0]] = tensor
                else:
                    state[int(place[0])][place[1]] = tensor
            shapes = (
                {n: t.shape for n, t in own.items()} for own in (weights, network.state_dict())
            )
            if next(shapes) != next(shapes):
                raise InputError(
                    "this checkpoint is of another network. Finish the run with the release or "
                    "the plugin that began it, or choose another `out=`."
                )
        network.load_state_dict(weights)
        optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
        return int(metadata["step"])

    def _check_same_run(self, metadata: dict[str, str]) -> None:
        version, run = int(metadata["format_version"]), metadata["run"]
        if version > FORMAT_VERSION:
            raise InputError("this checkpoint is from a later release. Upgrade heartread.")
        if run == self.run:
            return
        is_finished = f"'steps': {metadata['step']}," in run
        if version > 1 or is_finished or _DIGEST.sub("", run) != _DIGEST.sub("", self.run):
            raise InputError(
                "this checkpoint is from a run with other settings or data. "
                "Repeat that command to resume it, or choose another `out=`."
            )
        warnings.warn(
            f"{self.path}: resuming a run of an earlier release. Its settings are the same, but "
            "that its data is cannot be checked.",
            stacklevel=1,
        )


def earlier_shipped_config(path: Path) -> dict[str, int] | None:
    """The network's settings, if this run began from a model that an earlier release shipped."""
    if not path.exists():
        return None
    with blamed_on(path), safe_open(path, "pt") as file:
        base = re.search(r"'base': '(\w{16})", file.metadata()["run"])
    return _SHIPPED_WITH_VERSION_1.get(base[1]) if base else None
