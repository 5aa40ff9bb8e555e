"""The federated half of the CNN-Transformer paper: its Table 2, and more."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from matplotlib.figure import Figure

from heartread.experiments.federated import figures
from heartread.experiments.federated.rows import RowRuns, scored_rows
from heartread.experiments.federated.runs import TWO_HOSPITALS, Federation, SiteEvaluation
from heartread.experiments.plots import bars
from heartread.experiments.results import SCORE_COLUMNS, Results, Row, Table
from heartread.experiments.runner import ExperimentOptions, Show
from heartread.experiments.runs import further_networks
from heartread.federation.simulation import Partition
from heartread.networks.classifier import Classifier
from heartread.networks.registry import network_type
from heartread.scoring.classification import METRICS

_PTBXL = Federation().with_(rounds=40)
_PAPER = {"centralized": (0.88, 0.93), "ssl-federated": (0.85, 0.91)}


def _family(prefix: str, federation: Federation, *names: str) -> dict[str, RowRuns]:
    rows = {
        "centralized": RowRuns(SiteEvaluation(federation), centralised=True, every_seed=not prefix),
        "federated": RowRuns(SiteEvaluation(federation), every_seed=not prefix),
        "personalized": RowRuns(SiteEvaluation(federation, "personalised")),
        "local": RowRuns(SiteEvaluation(federation, "local")),
    }
    return {prefix + name: rows[name] for name in names or rows}


def _plan(options: ExperimentOptions) -> dict[str, RowRuns]:
    plain = _PTBXL.with_(server_momentum=0.0, local_priors=False, weigh_by_loss=False)
    variants = {
        "fedavg": plain,
        "fedprox": plain.with_(proximal=0.01),
        "private": _PTBXL.with_(epsilon=8.0),
    }
    plan = _family("", _PTBXL)
    plan["ssl-federated"] = RowRuns(
        SiteEvaluation(_PTBXL.with_(pretraining_rounds=20), "personalised")
    )
    plan |= {name: RowRuns(SiteEvaluation(federation)) for name, federation in variants.items()}
    for name in ("cnn", "bilstm", "transformer", *further_networks(options)):
        rate = network_type(name, Classifier).learning_rate / 2
        federation = _PTBXL.with_(architecture=name, learning_rate=rate)
        plan |= _family(f"{name}/", federation, "centralized", "federated")
    for task, passes in (("chapman", 20), ("mitdb", 3)):
        federation = Federation((task,), Partition(n_sites=5))
        plan |= _family(f"{task}/", federation.with_(rounds=20, local_epochs=passes / 20))
    for kind in ("site", "device"):
        plan |= _family(
            f"by-{kind}/", replace(_PTBXL, partition=Partition(kind, 5)), "centralized", "federated"
        )
    hospitals = Federation(TWO_HOSPITALS).with_(rounds=24, local_epochs=0.125)
    return plan | _family("two-hospitals/", hospitals, "federated", "local")


def federated(options: ExperimentOptions, show: Show) -> Results:
    rows = scored_rows(_plan(options), options, show)
    for name in rows.keys() & _PAPER.keys():
        rows[name]["paper_macro_f1"], rows[name]["paper_macro_auc"] = _PAPER[name]
    return Results(
        "Federated training",
        "at Dirichlet alpha 0.3, federation takes macro F1 from 0.88 to 0.85 and AUC from 0.93 to "
        "0.91; three local epochs win most of that back.",
        "Test patients of all sites together, with 95 % intervals. Rows without a prefix: PTB-XL's "
        f"superclasses at ten sites. `centralized` and `federated` are means of {options.n_seeds} "
        "seeds, which also draw the sites; the rest use seed 0. Thresholds come from the sites' "
        "summed counts or, for a site's own model, from its own validation patients. A site's own "
        "model also knows how common each label is there, which raises the overall scores.",
        list(rows.values()),
        {
            **SCORE_COLUMNS,
            "passes": "Passes",
            "megabytes": "MB sent",
            "epsilon": "Epsilon",
            "paper_macro_f1": "Paper's F1",
        },
        _plots(rows),
        more_tables={"By site": _site_table(rows)},
    )


def _site_table(rows: Mapping[str, Row]) -> Table:
    return [["Row", "Site", "Test ECGs", "Accuracy", "Macro F1", "Macro AUC"]] + [
        [name, site, str(scores["test_examples"]), *(f"{scores[key]:.3f}" for key in METRICS)]
        for name, row in rows.items()
        for site, scores in row["sites"].items()
    ]


def _plots(rows: Mapping[str, Row]) -> dict[str, Callable[[Figure], None]]:
    plots: dict[str, Callable[[Figure], None]] = {}
    if main := [
        row | {"all": "PTB-XL, ten sites"} for name, row in rows.items() if "/" not in name
    ]:
        plots["federated"] = partial(
            bars, rows=main, panel="all", label="name", value="macro_f1", heading="Macro F1"
        )
        plots["sites"] = partial(figures.by_site, rows=main[:5])
    if drawn := [
        row for row in main or rows.values() if row.get("curve") and row["name"] != "personalized"
    ]:
        plots["curves"] = partial(figures.curves, rows=drawn)
    return plots
