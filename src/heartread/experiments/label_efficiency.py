"""Figure 2 of the CNN-Transformer paper: what pretraining is worth when labels are few."""

from collections.abc import Sequence
from functools import partial

from matplotlib.figure import Figure

from heartread.experiments.hybrid import STEPS
from heartread.experiments.plots import PAPER_COLOUR, curves, grouped
from heartread.experiments.results import SCORE_COLUMNS, Results, Row, summary
from heartread.experiments.runner import ExperimentOptions, Show
from heartread.experiments.runs import PretrainingRun, SupervisedRun, answers_on_test, train_all

_PERCENTAGES = (1, 5, 10, 20, 30, 100)
_STARTS = {"scratch": None, "pretrained": PretrainingRun()}
_ALONE_AT = 10
_ALONE = {name: PretrainingRun(objective=name) for name in ("contrastive", "masked")}


def label_efficiency(options: ExperimentOptions, show: Show) -> Results:
    planned = {
        f"{percent}%/{start}": tuple(
            SupervisedRun(
                "ptbxl", "cnn-transformer", _steps(percent), seed, pretraining, percent / 100
            )
            for seed in options.seeds
        )
        for percent in _PERCENTAGES
        for start, pretraining in (_STARTS | (_ALONE if percent == _ALONE_AT else {})).items()
    }
    chosen = options.chosen(planned)
    train_all((run for runs in chosen.values() for run in runs), options, show)
    rows = []
    for name, runs in chosen.items():
        percent, start = name.split("%/")
        baseline = chosen.get(f"{percent}%/scratch", ()) if start != "scratch" else ()
        row = summary(name, answers_on_test(runs, options), answers_on_test(baseline, options))
        steps = options.steps(runs[0].steps)
        rows.append(row | {"percent": int(percent), "start": start, "steps": steps})
        show("scoring", len(rows), len(chosen))
    return Results(
        "Label efficiency",
        "pretraining adds 4 to 6 points of macro F1 with under 20 % of the labels, and with 30 % "
        "of them matches training on all from scratch.",
        f"The CNN-Transformer on PTB-XL's superclasses, fold 10; means of {options.n_seeds} seeds, "
        "each with its own draw of labelled patients, with 95 % intervals. All rows take their "
        "thresholds from the whole of fold 9.",
        rows,
        {**SCORE_COLUMNS, "f1_gain": "F1 gained"},
        {"label-efficiency": partial(_plot, rows=rows)},
    )


def _steps(percent: int) -> int:
    """Fewer labels get more passes over them, but fewer steps."""
    return round(STEPS["ptbxl"] * float((percent / 100) ** 0.7))


def _plot(figure: Figure, rows: Sequence[Row]) -> None:
    scores, gains = figure.subplots(1, 2, sharex=True)
    curves(scores, grouped(rows, "start"), "percent", "macro_f1")
    gains.plot([], [])  # scratch has no gain, but keeps its colour
    curves(gains, grouped([r for r in rows if "f1_gain" in r], "start"), "percent", "f1_gain")
    gains.fill_between([1, 20], 0.04, 0.06, color=PAPER_COLOUR, alpha=0.15, label="the paper")
    gains.axhline(0, color="black", linewidth=0.8)
    for axes, heading in ((scores, "Macro F1"), (gains, "Macro F1 gained by pretraining")):
        axes.set(xscale="log", xlabel="Labelled patients, %", ylabel=heading)
        axes.set_xticks(_PERCENTAGES, map(str, _PERCENTAGES))
        axes.legend(frameon=False)
