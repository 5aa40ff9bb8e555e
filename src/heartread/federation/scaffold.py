"""SCAFFOLD (Karimireddy et al., 2020): correcting each site's drift towards its own patients.

A control variate is a mean gradient over the last round. A site adds the federation's to each of
its gradients, and takes away its own. The paper infers them from the weights' movement, which holds
only for plain SGD, so here they are measured.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load, save
from torch import Tensor, nn

from heartread.federation.study import Arrays, Request, trained_parameters
from heartread.files import replacing

CONTROL = "control/"
"""Before a parameter's name, in a request or a reply."""


@contextmanager
def drift_corrected(
    network: nn.Module, request: Request, steps: int, folder: Path
) -> Iterator[Arrays]:
    """Corrects the gradients within it. By its end, what it yields is the new control variate.

    The site's own is kept in `folder`, for a restart. After a missed round it corrects nothing.
    """
    earlier = _path(folder, request.round - 1)
    own = load(earlier.read_bytes()) if earlier.exists() else {}
    parameters = {CONTROL + name: p for name, p in trained_parameters(network).items()}
    control = {name: np.zeros(p.shape, np.float32) for name, p in parameters.items()}
    corrections = {name: torch.tensor(request.arrays[name] - own[name]) for name in own}

    def correct(name: str, gradient: Tensor) -> Tensor:
        control[name] += gradient.cpu().numpy() / steps
        return gradient + corrections[name].to(gradient) if own else gradient

    with ExitStack() as hooks:
        for name, parameter in parameters.items():
            hooks.enter_context(parameter.register_hook(partial(correct, name)))  # type: ignore[no-untyped-call]
        yield control
    forget_controls(folder, but=earlier)  # the coordinator may ask for this round again
    with replacing(_path(folder, request.round)) as scratch:
        scratch.write_bytes(save(control))


def forget_controls(folder: Path, but: Path | None = None) -> None:
    for path in {*folder.glob(_path(folder, "*").name)} - {but}:
        path.unlink()


def _path(folder: Path, number: int | str) -> Path:
    return folder / f"control-variate-{number}.safetensors"
