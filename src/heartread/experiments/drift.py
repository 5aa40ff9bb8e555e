"""Whether SCAFFOLD, or averaging the last rounds, wins back what ten uneven sites lose."""

from functools import partial

from heartread.experiments.federated.rows import RowRuns, scored_rows
from heartread.experiments.federated.runs import SMALL, SiteEvaluation
from heartread.experiments.plots import bars
from heartread.experiments.results import SCORE_COLUMNS, Results
from heartread.experiments.runner import ExperimentOptions, Show

_FEDERATIONS = {
    "federated": SMALL,
    "averaged": SMALL.with_(averaged_rounds=10),
    "scaffold": SMALL.with_(scaffold=True),
}


def drift(options: ExperimentOptions, show: Show) -> Results:
    plan = {"centralized": RowRuns(SiteEvaluation(SMALL), centralised=True, every_seed=True)}
    plan |= {name: RowRuns(SiteEvaluation(f), every_seed=True) for name, f in _FEDERATIONS.items()}
    rows = [row | {"task": "PTB-XL"} for row in scored_rows(plan, options, show).values()]
    return Results(
        "Correcting drift",
        "ten sites lose at most 1 point of macro F1 and 0.01 of AUC to training in one place.",
        "PTB-XL's superclasses at ten sites, with a `cnn` of width 32 and ten passes over the "
        "data. `federated` is the default study; `averaged` ends with the mean of the last 10 of "
        f"its 40 rounds. Test patients of all sites together. Seeds: {options.n_seeds}.",
        rows,
        {**SCORE_COLUMNS, "megabytes": "MB sent"},
        {
            "drift": partial(
                bars, rows=rows, panel="task", label="name", value="macro_f1", heading="Macro F1"
            )
        },
        source="The aim",
    )
