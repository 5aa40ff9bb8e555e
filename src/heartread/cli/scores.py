"""The tables that `heartread evaluate` prints."""

import math
from collections.abc import Mapping
from typing import Any

from heartread.cli.terminal import percent, print_table
from heartread.scoring.result import VERDICTS, Evaluation

Scores = Mapping[str, Any]
_RATES = ("sensitivity", "predictivity", "f1")


def print_evaluation(result: Evaluation) -> None:
    printers = {
        "beats": _print_beats,
        "diagnoses": _print_diagnoses,
        "numbers": _print_numbers,
        "boundaries": _print_boundaries,
        "database": print_database,
    }
    printers[result.kind](result.scores)
    print(VERDICTS[result.patients])


def _print_figures(title: str, rows: Scores, columns: Mapping[str, str], digits: int) -> None:
    def cell(value: float) -> str:
        return (
            str(value)
            if isinstance(value, int)
            else "-"
            if math.isnan(value)
            else f"{value:.{digits}f}"
        )

    body = [[name, *(cell(row[key]) for key in columns)] for name, row in rows.items()]
    print_table([[title, *columns.values()], *body], numeric=True)


def _print_diagnoses(scores: Scores) -> None:
    _print_figures("Label", scores["labels"], {"cases": "Cases", "auc": "AUC", "f1": "F1"}, 3)
    columns = {
        "macro_auc": "Macro AUC",
        "macro_f1": "Macro F1",
        "accuracy": "Accuracy",
        "calibration_error": "Calibration error",
    }
    _print_figures("Task or group", scores["tasks"] | scores["subgroups"], columns, 4)
    print(
        f"{scores['ecgs']:,} ECGs. "
        f"{scores['undiagnosed']:,} got no diagnoses, which counts as having none."
    )


def _print_numbers(scores: Scores) -> None:
    rows = scores["targets"] | {
        f"{name}, {group}": figures
        for group, targets in scores["subgroups"].items()
        for name, figures in targets.items()
    }
    columns = {"n": "ECGs", "mae": "Mean absolute error", "rmse": "RMS error", "r2": "R squared"}
    _print_figures("Target", rows, columns, 3)
    print(f"{scores['ecgs']:,} ECGs. {scores['unusable']:,} could not be used, and are left out.")


def _print_boundaries(scores: Scores) -> None:
    rows = {mark: {"error": error} for mark, error in scores["mean_error_ms"].items()}
    _print_figures("Mark", rows, {"error": "Mean absolute error, ms"}, 1)


def print_database(scores: Scores) -> None:
    print_tallies(scores["gross"], "Score (_s: seconds)")
    if "challenge_score" in scores:
        print(f"Challenge score: {percent(scores['challenge_score'])}")


def _print_beats(scores: Scores) -> None:
    total = scores["gross"]
    heading = ["Record", "Beats", "Missed", "False"]
    heading += [f"{name} {figure}" for name in ("QRS", "V", "S") for figure in ("Se", "+P", "F1")]
    rows = [_row(r["name"] + " (seen)" * (r["patient"] == "seen"), r) for r in scores["records"]]
    print_table([heading, *rows, _row("Gross", total)], numeric=True)
    print(f"S F1 with escape beats (e, j) as N: {percent(total['s_escapes_as_n']['f1'])}")
    print(f"Macro F1 of the beat types: {percent(total['type_macro_f1'])}")
    error = percent(total["ventricular_burden_error"])
    print(f"Mean absolute error of the ventricular burden: {error} points")
    episodes = total["episodes"].items()
    occurring = {name: t for name, t in episodes if t["f1"] is not None or name in ("af", "vf")}
    print_tallies(occurring, "Episodes (_s: seconds)")
    print_tallies(total["findings"], "Recordings with")


def print_tallies(tallies: Scores, title: str) -> None:
    """Where whole recordings are counted, also how many were judged and the share judged right."""
    judged = any("rejected" in tally for tally in tallies.values())
    rows = [[title, "True", "Missed", "False", "Se", "+P", "F1", *["Judged", "Right"] * judged]]
    for name, t in tallies.items():
        row = [name, *_counts(t), *(percent(t[rate]) for rate in _RATES)]
        if judged:
            count = t["found"] + t["missed"] + t["false"] + t.get("rejected", 0)
            row += [count if "rejected" in t else "-", percent(t.get("accuracy"))]
        rows.append(row)
    print_table(rows, numeric=True)


def _counts(tally: Scores) -> list[Any]:
    return [tally["found"] + tally["missed"], tally["missed"], tally["false"]]


def _row(name: str, tallies: Scores) -> list[object]:
    rates = (percent(tallies[kind][rate]) for kind in ("qrs", "v", "s") for rate in _RATES)
    return [name, *_counts(tallies["qrs"]), *rates]
