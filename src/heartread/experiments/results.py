"""An experiment's rows, and their files: results.json, results.md and a plot."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
from matplotlib.figure import Figure

from heartread.arrays import Array
from heartread.errors import InputError
from heartread.files import replacing, write_json, write_text
from heartread.scoring.classification import METRICS, Answers, bootstrap

Row = dict[str, Any]
Table = list[list[str]]
_INTERVALS = "Low and high are the ends of a 95 % interval, from resampling the test patients."


@dataclass(frozen=True)
class Results:
    title: str
    claim: str
    """What `source` says."""
    method: str
    rows: list[Row]
    columns: Mapping[str, str]
    """The keys to show in the table, with their headings."""
    plots: Mapping[str, Callable[[Figure], None]]
    """By the stem of each one's file."""
    more_tables: Mapping[str, Table] = field(default_factory=dict)
    models: Mapping[str, Callable[[Path], object]] = field(default_factory=dict)
    """For each row that has a model, what writes it to a folder."""
    decimals: int = 3
    source: Literal["The paper", "The aim"] = "The paper"

    @property
    def table(self) -> Table:
        """A figure that has an interval is followed by a column for each of its ends."""
        columns = [["Row", *(row["name"] for row in self.rows)]]
        for key, heading in self.columns.items():
            columns.append([heading, *(self._cell(row.get(key)) for row in self.rows)])
            bounds = [row.get(f"{key}_interval", (None, None)) for row in self.rows]
            for end, values in zip(("low", "high"), zip(*bounds, strict=True), strict=True):
                columns.append([f"{heading}, {end}", *map(self._cell, values)])
        return [list(cells) for cells in zip(*(c for c in columns if any(c[1:])), strict=True)]

    def _cell(self, value: object) -> str:
        if isinstance(value, float):
            return f"{value:.{self.decimals}f}"
        return "" if value is None else str(value)


def summary(name: str, seeds: Sequence[Answers], against: Sequence[Answers] = ()) -> Row:
    """Means over seeds, their spread, and intervals that resample the test patients.

    `against` gives the gain in macro F1 over another row on the same patients.
    """

    def means(rows: Array) -> list[float]:
        values = _values(seeds, rows).mean(axis=0).tolist()
        others = [answers.select(rows).macro_f1() for answers in against]
        return [*values, values[1] - float(np.mean(others))] if against else list(values)

    patients = seeds[0].patients
    everyone, names = np.arange(len(patients)), [*METRICS, *["f1_gain"] * bool(against)]
    row: Row = {"name": name, **dict(zip(names, means(everyone), strict=True))}
    intervals = np.transpose(bootstrap(patients, means)).tolist()
    row |= {f"{key}_interval": bounds for key, bounds in zip(names, intervals, strict=True)}
    by_seed = _values(seeds, everyone).T.tolist()
    row |= {f"{key}_by_seed": values for key, values in zip(METRICS, by_seed, strict=True)}
    spread = float(np.std(by_seed[1], ddof=1)) if len(seeds) > 1 else None
    return row | {"macro_f1_sd": spread, "test_examples": len(patients)}


def _values(seeds: Sequence[Answers], rows: Array) -> Array:
    chosen = [answers.select(rows) for answers in seeds]
    return np.array([[metric(answers) for metric in METRICS.values()] for answers in chosen])


SCORE_COLUMNS = {
    "accuracy": "Accuracy",
    "macro_f1": "Macro F1",
    "macro_f1_sd": "SD over seeds",
    "macro_auc": "Macro AUC",
}


def _markdown(table: Table) -> str:
    heading, *body = table
    return "\n".join(f"| {' | '.join(row)} |" for row in (heading, ["---"] * len(heading), *body))


def check_replaceable(out: Path) -> None:
    ours = {"results.json": '"claim":', "results.md": r"\*\*The (paper|aim):\*\*"}
    for name, mark in ours.items():
        file = out / name
        if file.exists() and not re.search(mark, file.read_text("utf-8", "replace")):
            raise InputError(
                f"{file}: heartread did not write this file, and will not replace it. "
                "Choose another --out."
            )


def write_results(results: Results, out: Path) -> None:
    about = {"title": results.title, "claim": results.claim, "method": results.method}
    write_json(out / "results.json", {**about, "rows": results.rows})
    parts = [f"# {results.title}", f"**{results.source}:** {results.claim}", results.method]
    parts.append(_markdown(results.table))
    if any(heading.endswith(", low") for heading in results.table[0]):
        parts.append(_INTERVALS)
    parts += [f"## {title}\n\n{_markdown(table)}" for title, table in results.more_tables.items()]
    parts += [f"![{name}]({name}.png)" for name in results.plots]
    write_text(out / "results.md", "\n\n".join(parts) + "\n")
    for name, save in results.models.items():
        save(out / "models" / name.replace("/", "-"))
    for name, draw in results.plots.items():
        figure = Figure((10, 3.8), dpi=100, layout="constrained")
        draw(figure)
        with replacing(out / f"{name}.png") as scratch:
            figure.savefig(scratch, metadata={"Software": None})
