"""The ArrhythTransform paper: its tables on its own split of beats, and again on new patients."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure

from heartread.experiments.arrhythtransform import figures
from heartread.experiments.arrhythtransform.published import NETWORKS
from heartread.experiments.arrhythtransform.runs import BeatRun, divided, references
from heartread.experiments.arrhythtransform.scores import confusion, scored_row, shipped_types
from heartread.experiments.arrhythtransform.tables import paper_tables
from heartread.experiments.results import Results, Row
from heartread.experiments.runner import ExperimentOptions, Show, run_all
from heartread.training.patients import describe_patients
from heartread.training.single_beats import FAST, PAPER, outputs_for, save_arrhythtransform

_SHIPPED = "shipped/by-patient"
_PICTURED = ("AT-V/paper-recipe", "AT-V", "MLP")


def _plan(options: ExperimentOptions) -> dict[str, tuple[BeatRun, ...]]:
    """AT-V gets every seed, and the other networks only the first."""
    best = NETWORKS["AT-V"]
    plan = {
        "AT-V/paper-recipe": tuple(BeatRun(best, PAPER, "at-random", s) for s in options.seeds),
        "AT-V/first-normals": tuple(BeatRun(best, FAST, "first-normals", s) for s in options.seeds),
    }
    for suffix, split in (("", "at-random"), ("/by-patient", "by-patient")):
        for name, config in NETWORKS.items():
            seeds = options.seeds if config == best else [0]
            plan[name + suffix] = tuple(BeatRun(config, FAST, split, s) for s in seeds)  # type: ignore[arg-type]
    return plan | {_SHIPPED: ()}


def arrhythtransform(options: ExperimentOptions, show: Show) -> Results:
    chosen = options.chosen(_plan(options))
    references(options)
    run_all("training", (run for runs in chosen.values() for run in runs), options, show)
    rows = {}
    for name, runs in chosen.items():
        rows[name] = _row(name, runs, options) if runs else _shipped_row(options)
        show("scoring", len(rows), len(chosen))
    return Results(
        "ArrhythTransform",
        "AT-V tells seven types of beat apart with 99.31 % accuracy and a macro F1 of 98.28 %.",
        "Rows without a suffix use the fast recipe on the paper's split, where test beats come "
        "from the training patients. `first-normals` takes the first 10,000 normal beats, not a "
        "random draw. `by-patient` trains on DS1 and tests on DS2, each with two paced patients. "
        f"AT-V is the mean of {options.n_seeds} seeds, which also draw the beats; the rest use "
        "seed 0. SD is the standard deviation over seeds.",
        list(rows.values()),
        {
            "accuracy": "Accuracy",
            "accuracy_sd": "Accuracy, SD",
            "paper_accuracy": "Paper's accuracy",
            "macro_f1": "Macro F1",
            "macro_f1_sd": "Macro F1, SD",
            "paper_macro_f1": "Paper's F1",
        },
        _plots(chosen, rows, options),
        more_tables=paper_tables(rows),
        models={name: partial(_save, runs[0], options) for name, runs in chosen.items() if runs},
        decimals=4,
    )


def _row(name: str, runs: tuple[BeatRun, ...], options: ExperimentOptions) -> Row:
    matrices = []
    for run in runs:
        network, test = run.result(options)[0], divided(options, run.split, run.seed)[2]
        matrices.append(confusion(test, outputs_for(network, test.waves)[0].argmax(axis=1)))
    claimed = None if runs[0].split == "by-patient" else name.partition("/")[0]
    size = sum(weights.numel() for weights in network.parameters())
    return scored_row(name, matrices, claimed) | {"parameters": size}


def _shipped_row(options: ExperimentOptions) -> Row:
    tests = [divided(options, "by-patient", seed)[2] for seed in options.seeds]
    matrices = [confusion(test, shipped_types(test, references(options))) for test in tests]
    return scored_row(_SHIPPED, matrices, None)


def _save(run: BeatRun, options: ExperimentOptions, folder: Path) -> None:
    records = set(divided(options, run.split, run.seed)[0].records)
    data = describe_patients([r for r in references(options) if r.name in records], run.split)
    settings = asdict(run.settings) | {
        "epochs": run.settings.epochs * options.effort,
        "seed": run.seed,
    }
    save_arrhythtransform(run.result(options)[0], folder, data, settings)


def _plots(
    chosen: Mapping[str, tuple[BeatRun, ...]], rows: Mapping[str, Row], options: ExperimentOptions
) -> dict[str, Callable[[Figure], None]]:
    parts = divided(options, "at-random", 0)
    pictured = [name for name in _PICTURED if name in chosen] or [n for n in chosen if chosen[n]][
        :3
    ]
    compared = [*pictured, *(name for name in ("AT-V/by-patient", _SHIPPED) if name in chosen)]
    plots: dict[str, Callable[[Figure], None]] = {
        "accuracy": partial(figures.accuracy_by_split, rows=rows),
        "class-distribution": partial(figures.class_distribution, parts=parts),
        "example-beats": partial(figures.example_beats, beats=parts[0]),
        "confusion": partial(
            figures.confusion_matrices, rows=[rows[n] for n in dict.fromkeys(compared)]
        ),
    }
    if trained := {name: chosen[name][0].result(options) for name in pictured}:
        curves = {name: curves for name, (_, curves) in trained.items()}
        plots["learning-curves"] = partial(figures.learning_curves, curves=curves)
        network = trained[pictured[0]][0]
        plots["attention"] = partial(figures.attention_by_head, network=network, beats=parts[2])
    return plots
