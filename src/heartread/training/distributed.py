"""Training in the processes that `torchrun` starts. Alone, every function here does nothing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch import Tensor, distributed, nn

from heartread.files import replacing


@contextmanager
def joined(out: Path) -> Iterator[Path]:
    """Yields this process's folder: `out` for the first, and a scratch one for each other.

    All run the whole recipe, so they need not share a disk, and none waits on another's files.
    """
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or not distributed.is_torchelastic_launched():
        yield out
        return
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo")
    try:
        if distributed.get_rank() == 0:
            yield out
        else:
            with TemporaryDirectory() as folder, redirect_stdout(StringIO()):
                yield Path(folder)
    finally:
        distributed.destroy_process_group()


def place() -> tuple[int, int]:
    """This process's rank, and the number of processes."""
    if distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return 0, 1


def share_file(path: Path) -> None:
    """Give every process, at its own `path`, the file that the first has at its."""
    rank, n_processes = place()
    if n_processes == 1:
        return
    content = np.fromfile(path, np.uint8) if rank == 0 and path.exists() else np.empty(0, np.uint8)
    size = torch.tensor(len(content))
    distributed.broadcast(size, 0)
    if size:
        shared = torch.from_numpy(np.resize(content, int(size)))
        distributed.broadcast(shared, 0)
        if rank:
            with replacing(path) as scratch:
                shared.numpy().tofile(scratch)


def share_weights(network: nn.Module) -> None:
    if place()[1] > 1:
        for tensor in network.state_dict().values():
            distributed.broadcast(shared := tensor.contiguous(), 0)
            tensor.copy_(shared)


def average(network: nn.Module, loss: Tensor) -> float:
    """Replace each gradient by the mean of all processes, and return the mean loss.

    Not `DistributedDataParallel`, which would hide the methods that objectives call.
    """
    if (n_processes := place()[1]) == 1:
        return loss.item()
    parameters = list(network.parameters())
    gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in parameters]
    used = torch.tensor([float(p.grad is not None) for p in parameters], device=loss.device)
    parts = [loss.detach().float(), used, *gradients]
    flat = torch.cat([part.flatten() for part in parts]) / n_processes
    distributed.all_reduce(flat)
    mean_loss, used, *means = torch.split(flat, [part.numel() for part in parts])
    for parameter, is_used, mean in zip(parameters, used.tolist(), means, strict=True):
        parameter.grad = mean.view(parameter.shape).clone() if is_used else None
    return float(mean_loss)
