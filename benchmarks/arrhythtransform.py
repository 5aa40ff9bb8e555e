"""ArrhythTransform's fast recipe and exported graph, beside plain PyTorch, on one core.

Usage: python benchmarks/arrhythtransform.py ROOT
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from torch import nn

from heartread.beats.single_labels import type_logits
from heartread.cli.terminal import print_table
from heartread.datasets.annotated import annotated_headers, read_reference
from heartread.datasets.typed_beats import paper_split, read_typed_beats
from heartread.networks.arrhythtransform import ArrhythTransform
from heartread.training.single_beats import PAPER, save_arrhythtransform, train_on_beats

TIMED_EPOCHS = 3


def in_full(network, beats):
    """Every token through every layer, as the paper has it."""
    tokens = network.tokens(beats)
    for layer in network.layers:
        tokens = layer(tokens)[0]
    return network.head(network.norm(tokens[:, 0]))


def plain_epochs(beats):
    network, waves, types = ArrhythTransform(), torch.tensor(beats.waves), torch.tensor(beats.types)
    optimiser = torch.optim.Adam(network.parameters(), PAPER.learning_rate)
    for _ in range(TIMED_EPOCHS):
        for rows in torch.randperm(len(waves)).split(PAPER.batch):
            optimiser.zero_grad()
            nn.functional.cross_entropy(in_full(network, waves[rows]), types[rows]).backward()
            optimiser.step()


def seconds(work, *arguments):
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


@torch.no_grad()
def eager(network, waves, batch):
    return torch.cat(
        [in_full(network, piece) for piece in torch.tensor(waves).split(batch)]
    ).numpy()


if __name__ == "__main__":
    torch.set_num_threads(1)
    references = map(read_reference, annotated_headers(Path(sys.argv[1], "mitdb")))
    training, _, test = paper_split(read_typed_beats(references), seed=0)
    network = ArrhythTransform()
    fast = seconds(train_on_beats, network, training)
    plain = seconds(plain_epochs, training) * PAPER.epochs / TIMED_EPOCHS
    with tempfile.TemporaryDirectory() as folder:
        model = save_arrhythtransform(network, folder)
    difference = np.abs(type_logits(model, test.waves) - eager(network, test.waves, 512)).max()
    in_eager = min(seconds(eager, network, test.waves, b) for b in (32, 128, 512, 2048) * 3)
    exported = min(seconds(type_logits, model, test.waves) for _ in range(12))
    print_table(
        [
            (f"The paper's recipe in plain PyTorch, from {TIMED_EPOCHS} epochs, s", f"{plain:.0f}"),
            ("The fast recipe, s", f"{fast:.0f}"),
            (
                "Eager PyTorch at its best batch size, beats a second",
                f"{len(test) / in_eager:,.0f}",
            ),
            ("The exported graph, beats a second", f"{len(test) / exported:,.0f}"),
            ("Largest difference in a logit", f"{difference:.0e}"),
        ],
        numeric=True,
    )
