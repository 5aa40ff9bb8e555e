"""The CNN-Transformer paper's transfer between databases, with no training on the second."""

from functools import partial

from heartread.datasets.labelled import SPLITS
from heartread.experiments.corpora import corpus
from heartread.experiments.plots import bars
from heartread.experiments.rate_rule import rule_answers
from heartread.experiments.results import SCORE_COLUMNS, Results, summary
from heartread.experiments.runner import ExperimentOptions, Show
from heartread.experiments.runs import (
    RULE,
    PretrainingRun,
    answers_on_test,
    compared_networks,
    train_all,
    trained,
)

# The task to train on, its steps, the task to test on, and which of its patients.
ROUTES = {
    "ptbxl-to-chapman": ("ptbxl-rhythms", 400, "chapman", SPLITS),
    "chapman-to-mitdb": ("chapman-af", 200, "mitdb-af", SPLITS[2:]),
}
_PTBXL_ONLY = PretrainingRun(pool=("ptbxl",))


def transfer(options: ExperimentOptions, show: Show) -> Results:
    planned = {
        f"{route}/{network}": runs
        for route, (source, steps, target, _) in ROUTES.items()
        for network, runs in compared_networks(
            options, source, steps, _PTBXL_ONLY, target == "chapman"
        ).items()
    }
    chosen = options.chosen(planned)
    train_all((run for runs in chosen.values() for run in runs), options, show)
    rows = []
    for name, runs in chosen.items():
        route, network = name.split("/")
        source, steps, target, splits = ROUTES[route]
        test = corpus(options, target).part(*splits)
        if network == RULE:
            row = summary(name, [rule_answers(test, corpus(options, source).part("validation"))])
        else:
            row = summary(name, [trained(run, options).answers(test) for run in runs])
            at_home = [answers.macro_f1() for answers in answers_on_test(runs, options)]
            row |= {"source_macro_f1": sum(at_home) / len(at_home), "steps": options.steps(steps)}
        rows.append(row | {"route": route, "network": network})
        show("scoring", len(rows), len(chosen))
    return Results(
        "Transfer between databases",
        "the CNN-Transformer generalises best. It gives no figures.",
        f"Means of {options.n_seeds} seeds, with 95 % intervals. To Chapman: 4 rhythms, all "
        "patients. To MIT-BIH: sinus rhythm against AF or flutter, in the test patients who have "
        "MLII and V1, after training on II and V1. Pretraining uses PTB-XL alone.",
        rows,
        {**SCORE_COLUMNS, "source_macro_f1": "F1 on the source"},
        {
            "transfer": partial(
                bars,
                rows=rows,
                panel="route",
                label="network",
                value="macro_f1",
                heading="Macro F1",
            )
        },
    )
