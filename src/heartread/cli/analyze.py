"""`heartread analyze` and `heartread demo`."""

import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from heartread.cli.terminal import (
    FsOption,
    LeadsOption,
    ModelOption,
    PatientDetailsOption,
    PatientOption,
    PdfOption,
    RestingAtOption,
    UnitsOption,
    comma_list,
    complain,
    labelled,
    print_table,
    printable,
    progress,
    use_one_thread,
)
from heartread.errors import InputError, for_command

if TYPE_CHECKING:
    from heartread.cohort.run import Cohort

OutOption = Annotated[Path, typer.Option(help="The folder for the results.")]


def analyze(
    paths: Annotated[list[Path], typer.Argument(help="ECG files, or folders of them.")],
    out: OutOption = Path("out"),
    fs: FsOption = None,
    units: UnitsOption = None,
    leads: LeadsOption = None,
    model: ModelOption = None,
    html: Annotated[bool, typer.Option(help="Write a report for each recording.")] = True,
    pdf: PdfOption = False,
    patient_details: PatientDetailsOption = False,
    patient: PatientOption = None,
    amplitudes: Annotated[
        bool, typer.Option("--amplitudes", help="Put each lead's wave heights in the cohort table.")
    ] = False,
    resting_at: RestingAtOption = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="Processes. Default: all cores.")] = None,
    scheduler: Annotated[
        str | None, typer.Option(help="Run on the Dask cluster at this address.")
    ] = None,
    resume: Annotated[
        bool, typer.Option(help="Of many recordings, skip those whose results are up to date.")
    ] = True,
) -> None:
    """Find beats, rhythm and diagnoses; write JSON, CSV, WFDB annotations and a report."""
    use_one_thread()
    from heartread.cohort.job import Settings
    from heartread.cohort.run import Cohort
    from heartread.formats.channels import Hints
    from heartread.results.outputs import Outputs

    if (are_many := len(paths) > 1 or paths[0].is_dir()) and patient:
        raise InputError("--patient describes one recording. For many, use --patient-details.")
    hints = Hints(fs, units, comma_list(leads))
    outputs = Outputs(html, pdf, patient_details, labelled(patient))
    settings = Settings(out, hints, outputs, resting_at, amplitudes)
    _run(Cohort(paths, settings, model or (), are_many), jobs, scheduler, resume)


def demo(out: OutOption = Path("out")) -> None:
    """Analyse two real ECGs that come with the installation."""
    from heartread.cohort.job import Settings
    from heartread.cohort.run import Cohort
    from heartread.datasets.demo import demo_recordings

    _run(Cohort(demo_recordings(), Settings(out), with_table=False))


def _run(
    cohort: Cohort, jobs: int | None = 1, scheduler: str | None = None, resume: bool = True
) -> None:
    from heartread.cohort.table import FAILED

    total, n_analysed = len(cohort.jobs), 0
    with progress(cohort.table is not None) as show:
        for outcome in cohort.run(
            jobs, scheduler, resume, lambda n: show("analysing", n, total), for_command
        ):
            n_analysed += 1
            if outcome.error:
                complain(outcome.error)
            elif outcome.lines:
                print(printable(outcome.name))
                print_table([map(for_command, line) for line in outcome.lines], indent="  ")
    for sentence in cohort.passed_over_sentences():
        print(sentence, file=sys.stderr)
    statuses = Counter(row["status"] for row in cohort.rows)
    if cohort.table:
        counts = ", ".join(f"{count:,} {status}" for status, count in statuses.most_common())
        counts += f", {len(cohort.passed_over):,} passed over" * bool(cohort.passed_over)
        skipped = f" {total - n_analysed:,} were up to date." * (n_analysed < total)
        print(f"{counts}.{skipped} The table is {printable(cohort.table)}")
    raise typer.Exit(int(FAILED in statuses))
