"""The two kinds of plot that compare rows: bars in panels, and curves."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from heartread.arrays import Array
from heartread.experiments.results import Row

PAPER_COLOUR = "#c8102e"


def grouped(rows: Sequence[Row], key: str) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(row[key], []).append(row)
    return groups


def bars(
    figure: Figure, rows: Sequence[Row], panel: str, label: str, value: str, heading: str
) -> None:
    """A panel for each value of the key `panel`, with the paper's figure marked on each bar."""
    groups = grouped(rows, panel)
    labels = list(grouped(rows, label))
    panels = figure.subplots(1, len(groups), sharex=True, sharey=True, squeeze=False)[0]
    for axes, (title, group) in zip(panels, groups.items(), strict=True):
        places = [labels.index(row[label]) for row in group]
        values = [row[value] for row in group]
        axes.barh(places, values, 0.6, xerr=_errors(group, value), color="#9dbbdd", capsize=2)
        for place, row in zip(places, group, strict=True):
            axes.annotate(f" {row[value]:.3f}", (0, place), va="center")
        claims = [row.get(f"paper_{value}") for row in group]
        if any(claims):
            axes.plot(np.array(claims, float), places, "D", color=PAPER_COLOUR, label="the paper")
        axes.set(title=title, xlabel=heading)
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_yticks(range(len(labels)), labels)
    panels[0].invert_yaxis()
    if (legend := panels[0].get_legend_handles_labels())[0]:
        figure.legend(*legend, loc="outside upper right", frameon=False)


def curves(axes: Axes, lines: Mapping[str, Sequence[Row]], x: str, value: str) -> None:
    for name, rows in lines.items():
        points = [row[x] for row in rows], [row[value] for row in rows]
        axes.errorbar(*points, _errors(rows, value), marker="o", ms=4, capsize=2, label=name)
    axes.grid(color="#e1e5ea")
    axes.spines[["top", "right"]].set_visible(False)


def _errors(rows: Sequence[Row], value: str) -> Array:
    distances: Array = np.abs([np.subtract(r[f"{value}_interval"], r[value]) for r in rows]).T
    return distances
