"""`heartread review`."""

import sys
from pathlib import Path
from typing import Annotated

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
    labelled,
    printable,
)


def review(
    path: Annotated[Path, typer.Argument(help="One recording.")],
    out: Annotated[
        Path, typer.Option(help="The folder for the corrections; give `analyze` the same.")
    ] = Path("out"),
    fs: FsOption = None,
    units: UnitsOption = None,
    leads: LeadsOption = None,
    model: ModelOption = None,
    resting_at: RestingAtOption = None,
    pdf: PdfOption = False,
    patient: PatientOption = None,
    patient_details: PatientDetailsOption = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="Default: any free one.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page at once.")] = True,
    export: Annotated[
        bool, typer.Option("--export", help="Only write the corrected WFDB record, for `train`.")
    ] = False,
) -> None:
    """Look through a recording in the browser, and correct its labels."""
    from heartread.analysis import analyze
    from heartread.corrections.journal import Journal
    from heartread.formats import read
    from heartread.results.outputs import Outputs
    from heartread.results.places import corrections_path, results_folder
    from heartread.review.session import ReviewSession

    outputs = Outputs(pdf=pdf, patient_details=patient_details, patient=labelled(patient))
    recording = read(path, fs, units, comma_list(leads))
    name = Path(recording.name)
    journal = Journal(corrections_path(out, name, recording), recording)
    print(f"Analysing {printable(recording.name)}.", file=sys.stderr)
    folder = results_folder(out, name, recording)
    analysis = analyze(recording, model or (), resting_at=resting_at)
    session = ReviewSession(analysis, journal, name.name, folder, outputs)
    if export:
        print(printable(session.export()))
        return
    from heartread.review.server import serve

    note = f"Corrections are saved in {printable(journal.path)}. Stop with Ctrl+C."
    serve(session, port, browser, lambda address: print(f"{address}\n{note}", flush=True))
