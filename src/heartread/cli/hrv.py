"""`heartread hrv`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import heartread
from heartread.cli.terminal import FsOption, LeadsOption, UnitsOption, comma_list, labelled
from heartread.errors import InputError


def hrv(
    path: Annotated[
        Path, typer.Argument(help="An ECG, the NAME.json of its results, or with --rr intervals.")
    ],
    rr: Annotated[bool, typer.Option("--rr", help="The file holds RR intervals.")] = False,
    window_s: Annotated[
        float | None, typer.Option(help="Seconds in each window. Default: all in one.")
    ] = None,
    step_s: Annotated[float | None, typer.Option(help="Seconds between their starts.")] = None,
    windows: Annotated[
        list[str] | None, typer.Option(help="A named window, such as rest=0:300. Repeatable.")
    ] = None,
    by_hour: Annotated[bool, typer.Option("--by-hour", help="A row for each hour.")] = False,
    respiration: Annotated[
        bool, typer.Option("--respiration", help="Add the breathing rate, from the ECG.")
    ] = False,
    fs: FsOption = None,
    units: UnitsOption = None,
    leads: LeadsOption = None,
) -> None:
    """Print heart rate variability as CSV, with a row for each window."""
    from heartread.cohort.table import as_text

    spans = labelled(windows, "--windows")
    named = {as_text(name): _span(span) for name, span in spans.items()} if spans else None
    if (rr or path.suffix == ".json") and (respiration or fs or units or leads):
        raise InputError("--respiration, --fs, --units and --leads need an ECG file.")
    if rr:
        table = heartread.hrv(path, window_s, step_s=step_s, windows=named, by_hour=by_hour)
    else:
        if path.suffix == ".json":
            analysis = heartread.load(path)
        else:
            analysis = heartread.analyze(heartread.read(path, fs, units, comma_list(leads)))
        table = analysis.hrv(
            window_s, step_s=step_s, windows=named, by_hour=by_hour, respiration=respiration
        )
    table.round(4).to_csv(sys.stdout, lineterminator="\n")


def _span(text: str) -> tuple[float, float]:
    try:
        start, end = map(float, text.split(":"))
    except ValueError:
        raise InputError(f"a window is NAME=START:END in seconds; got {text!r}.") from None
    return start, end
