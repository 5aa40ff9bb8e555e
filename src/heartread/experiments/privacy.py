"""What differential privacy costs when the sites train only the heads of a pretrained network."""

from dataclasses import replace
from functools import partial

from heartread.experiments.federated.rows import RowRuns, scored_rows
from heartread.experiments.federated.runs import SMALL, Federation, SiteEvaluation
from heartread.experiments.plots import bars
from heartread.experiments.results import SCORE_COLUMNS, Results
from heartread.experiments.runner import ExperimentOptions, Show
from heartread.experiments.runs import SupervisedRun
from heartread.federation import frozen
from heartread.federation.simulation import Partition

_ENCODER = SupervisedRun("ptbxl", "cnn", steps=300, seed=0, share=0.2, width=SMALL.width)
_STARTS = {
    "chapman": Federation(("chapman",), Partition(n_sites=5), start="shipped", curve=False),
    "ptbxl": replace(SMALL, start=_ENCODER),
}


def privacy(options: ExperimentOptions, show: Show) -> Results:
    plan = {}
    for task, start in _STARTS.items():
        heads = start.with_(rounds=40, freeze=True, learning_rate=frozen.LEARNING_RATE)
        for name, federation in {"frozen": heads, "private": heads.with_(epsilon=8.0)}.items():
            plan[f"{task}/{name}"] = RowRuns(SiteEvaluation(federation), every_seed=True)
    rows = [
        row | dict(zip(("task", "study"), name.split("/"), strict=True))
        for name, row in scored_rows(plan, options, show).items()
    ]
    return Results(
        "Privacy with a frozen encoder",
        "epsilon 8 costs under 6 points of macro F1, from an encoder of other patients.",
        "Chapman: four rhythms at five sites, from the shipped model, which learnt from PTB-XL "
        "alone. PTB-XL: superclasses at ten sites, with new heads on a `cnn` of width 32 that "
        "learnt them from a fifth of the training patients; those join no site. `frozen` is the "
        "default study with `--freeze`, and `private` adds `--epsilon 8`. Its noise is secret, so "
        f"it differs by run. Test patients of all sites together. Seeds: {options.n_seeds}.",
        rows,
        {**SCORE_COLUMNS, "epsilon": "Epsilon"},
        {
            "privacy": partial(
                bars, rows=rows, panel="task", label="study", value="macro_f1", heading="Macro F1"
            )
        },
        source="The aim",
    )
