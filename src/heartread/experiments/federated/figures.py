"""The federated experiment's curves and its scores by site."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from heartread.experiments.results import Row


def curves(figure: Figure, rows: Sequence[Row]) -> None:
    by_round, by_bytes = figure.subplots(1, 2, sharey=True)
    for row in rows:
        rounds, sent, areas = np.transpose([list(point.values()) for point in row["curve"]])
        by_round.plot(rounds, areas, label=row["name"])
        by_bytes.plot(sent / 1e6, areas)
    by_round.set(xlabel="Round", ylabel="Macro AUC, validation")
    by_round.locator_params("x", integer=True)
    by_bytes.set(xlabel="Megabytes sent, both ways")
    for axes in (by_round, by_bytes):
        axes.grid(color="#e1e5ea")
    by_round.legend(frameon=False)


def by_site(figure: Figure, rows: Sequence[Row]) -> None:
    panels = figure.subplots(1, 2, sharey=True)
    for axes, key, heading in zip(
        panels, ("macro_f1", "macro_auc"), ("Macro F1", "Macro AUC"), strict=True
    ):
        for row, marker in zip(rows, "osD^v", strict=False):
            names = [f"{name} ({site['test_examples']})" for name, site in row["sites"].items()]
            values = [site[key] for site in row["sites"].values()]
            axes.plot(values, names, marker, fillstyle="none", label=row["name"])
        axes.set(xlabel=heading)
        axes.grid(color="#e1e5ea")
    panels[0].set(ylabel="Site (test ECGs)")
    panels[0].invert_yaxis()
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=5, frameon=False
    )
