"""The ArrhythTransform paper's figures, redrawn from our runs."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from heartread.arrays import Array
from heartread.beats.vocabulary import TYPES
from heartread.datasets.typed_beats import TypedBeats
from heartread.experiments.arrhythtransform.runs import Curves
from heartread.experiments.plots import PAPER_COLOUR
from heartread.experiments.results import Row
from heartread.networks.arrhythtransform import ArrhythTransform
from heartread.signal.single_beats import LENGTH
from heartread.training.single_beats import outputs_for

_SECONDS = np.arange(LENGTH) / LENGTH - 0.5


def class_distribution(figure: Figure, parts: Sequence[TypedBeats]) -> None:
    axes, below = figure.subplots(), np.zeros(len(TYPES), int)
    for name, beats in zip(("train", "validation", "test"), parts, strict=True):
        counts = np.bincount(beats.types, minlength=len(TYPES))
        drawn, below = axes.bar(TYPES, counts, bottom=below, label=name), below + counts
    axes.bar_label(drawn, [f"{total:,}" for total in below])
    axes.set(xlabel="Type", ylabel="Beats", ylim=(0, 1.08 * below.max()))
    axes.legend(frameon=False)


def _typical(beats: TypedBeats, name: str) -> Array:
    """The beat nearest to its type's median."""
    waves = beats.waves[beats.types == TYPES.index(name)]
    return np.asarray(waves[np.abs(waves - np.median(waves, axis=0)).sum(axis=1).argmin()])


def _present(beats: TypedBeats, names: Sequence[str]) -> list[str]:
    return [name for name in names if TYPES.index(name) in beats.types]


def example_beats(figure: Figure, beats: TypedBeats) -> None:
    figure.set_figheight(2.4)
    names = _present(beats, TYPES)
    panels = figure.subplots(1, len(names), sharey=True, squeeze=False)[0]
    for axes, name in zip(panels, names, strict=True):
        axes.plot(_SECONDS, _typical(beats, name), color="black", linewidth=1)
        axes.set(title=name, xlabel="s", xticks=[-0.4, 0, 0.4])
    panels[0].set_ylabel("mV")


def learning_curves(figure: Figure, curves: Mapping[str, Curves]) -> None:
    figure.set_figheight(5)
    grid = figure.subplots(2, len(curves), sharex="col", sharey="row", squeeze=False)
    for (accuracy, loss), (name, by_epoch) in zip(grid.T, curves.items(), strict=True):
        epochs, values = np.array(list(by_epoch), float), np.array(list(by_epoch.values()))
        accuracy.plot(epochs, 100 * values[:, [1, 3]], label=["training", "validation"])
        loss.plot(epochs, values[:, [0, 2]])
        accuracy.set(title=name)
        loss.set(xlabel="Epoch")
    grid[0, 0].set(ylabel="Accuracy, %")
    grid[1, 0].set(ylabel="Cross-entropy")
    grid[0, 0].legend(frameon=False)


def confusion_matrices(figure: Figure, rows: Sequence[Row]) -> None:
    columns = min(len(rows), 3)
    figure.set_size_inches(3.7 * columns, 3.6 * -(-len(rows) // columns))
    for at, row in enumerate(rows, 1):
        axes, counts = (
            figure.add_subplot(-(-len(rows) // columns), columns, at),
            np.array(row["confusion"]),
        )
        counts = counts if counts[:, -1].any() else counts[:, :-1]
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for (y, x), count in np.ndenumerate(counts):
            colour = "white" if shares[y, x] > 0.6 else "black"
            axes.text(x, y, str(count or ""), ha="center", va="center", color=colour, size=8)
        axes.set_xticks(range(counts.shape[1]), (*TYPES, "none")[: counts.shape[1]])
        axes.set_yticks(range(len(TYPES)), TYPES)
        axes.set(title=row["name"], xlabel="Predicted", ylabel="True")


def attention_by_head(figure: Figure, network: ArrhythTransform, beats: TypedBeats) -> None:
    """The class token's attention in the last layer, on each patch of the beat."""
    names = _present(beats, "AFL")
    waves = np.stack([_typical(beats, name) for name in names])
    attention = outputs_for(network, waves)[1][:, :, 1:]
    figure.set_figheight(2 * len(names))
    grid = figure.subplots(len(names), attention.shape[1], sharex=True, sharey="row", squeeze=False)
    edges = np.linspace(-0.5, 0.5, attention.shape[2] + 1)
    for (row, head), axes in np.ndenumerate(grid):
        span = [waves[row].min() - 0.2, waves[row].max() + 0.2]
        shades = axes.pcolormesh(
            edges, span, attention[row, head][None], cmap="Oranges", vmin=0, vmax=attention.max()
        )
        axes.plot(_SECONDS, waves[row], color="black", linewidth=1)
        axes.set(title=f"{names[row]}, head {head + 1}", ylabel="" if head else "mV")
    figure.supxlabel("Seconds from the R peak")
    figure.colorbar(shades, ax=grid, label="Attention")


def accuracy_by_split(figure: Figure, rows: Mapping[str, Row]) -> None:
    names = list(dict.fromkeys(name.removesuffix("/by-patient") for name in rows))
    figure.set_figheight(1.4 + 0.24 * len(names))
    axes = figure.subplots()
    for suffix, key, style, colour, label in (
        ("", "paper_accuracy", "D", PAPER_COLOUR, "the paper"),
        ("", "accuracy", "o", "#0b62c4", "beats split at random"),
        ("/by-patient", "accuracy", "s", "#1b2430", "new patients"),
    ):
        values = np.array([rows.get(name + suffix, {}).get(key) for name in names], float)
        axes.plot(100 * values, names, style, color=colour, label=label, markersize=5)
    axes.set(xlabel="Accuracy, %", xlim=(0, 102), ylim=(len(names) - 0.5, -0.5))
    axes.grid(color="#e1e5ea")
    figure.legend(loc="outside upper right", ncols=3, frameon=False)
