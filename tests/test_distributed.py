"""Training under `torchrun`, in two real processes."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file
from synthetic import make_af, write_annotations, write_wfdb

from heartread import Model
from heartread.training import distributed
from heartread.training.checkpoint import Checkpoint
from heartread.training.loop import Hyperparameters, fit

STEPS = 20


def torchrun(*arguments):
    options = ["--nproc-per-node=2", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    command = [sys.executable, "-m", "torch.distributed.run", *options, "--local-addr=127.0.0.1"]
    return subprocess.run([*command, *map(str, arguments)], capture_output=True, text=True)


def draw(number):
    return torch.randn(8, 16, generator=torch.Generator().manual_seed(number))


def train_toy(sampler, **options):
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Linear(16, 16), torch.nn.Linear(16, 1))
    fit(
        network,
        lambda rng: {"x": sampler(rng.number)},
        lambda net, batch: (net(batch["x"])[:, 0] - batch["x"].sum(1)).square().mean(),
        Hyperparameters(STEPS, 0.02),
        optimiser=torch.optim.SGD(network.parameters(), 0.02, momentum=0.5),
        **options,
    )
    return network.state_dict()


@pytest.mark.slow
def test_two_processes_learn_as_one_does_from_both_batches_even_when_resumed(tmp_path):
    assert "stopped at 8" in torchrun(__file__, tmp_path, 8).stderr
    resumed = torchrun(__file__, tmp_path, 0)
    assert (resumed.returncode, resumed.stdout.split()[:1]) == (0, ["8"]), resumed.stderr
    alone = train_toy(lambda number: torch.cat([draw(2 * number - 1), draw(2 * number)]))
    for rank in (0, 1):
        torch.testing.assert_close(load_file(tmp_path / f"{rank}"), alone, atol=1e-5, rtol=0)


@pytest.mark.slow
def test_the_command_writes_one_model(tmp_path):
    ecg = make_af()
    header = write_wfdb(tmp_path / "in", "a", ecg)
    notes = ["(AFIB"] + [""] * len(ecg.times)
    write_annotations(header.with_suffix(".atr"), [0, *ecg.times], ["+", *ecg.symbols], 250, notes)
    options = ["--records", tmp_path / "in", "--steps", 4, "--out", tmp_path / "model"]
    done = torchrun("-m", "heartread", "train", "af", *options)
    assert (done.returncode, done.stdout.count("The model is in")) == (0, 1), done.stderr
    assert Model(tmp_path / "model").card.training["processes"] == 2


if __name__ == "__main__":
    out, stop = Path(sys.argv[1]), int(sys.argv[2])

    def on_step(step, _):
        print(step)
        if step == stop:
            torch.distributed.barrier()
            sys.exit(f"stopped at {step}")

    with distributed.joined(out) as folder:
        weights = train_toy(
            draw, checkpoint=Checkpoint(folder / "state", "toy", 0), on_step=on_step
        )
        save_file(weights, out / str(distributed.place()[0]))
