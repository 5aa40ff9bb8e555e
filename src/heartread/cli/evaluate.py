"""`heartread evaluate`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from heartread.cli.terminal import (
    FsOption,
    LabelsOption,
    LeadsOption,
    ModelOption,
    UnitsOption,
    comma_list,
    progress,
)


class SplitName(StrEnum):
    TRAIN = "train"
    VALIDATION = "validation"
    TEST = "test"
    ALL = "all"


def evaluate(
    folder: Annotated[
        Path, typer.Argument(help="Annotated or labelled records, or one array of them.")
    ],
    records: Annotated[
        str | None, typer.Option(help="Names such as 100,103, or ds2, or ds2-paced. Default: all.")
    ] = None,
    model: ModelOption = None,
    leads: LeadsOption = None,
    annotator: Annotated[
        str | None, typer.Option(help="Score the annotation files with this suffix, not a model.")
    ] = None,
    annotations: Annotated[
        Path | None, typer.Option(help="The folder of those files, if not beside the records.")
    ] = None,
    reference: Annotated[str, typer.Option(help="The suffix of the reference files.")] = "atr",
    skip: Annotated[float, typer.Option(min=0, help="Seconds left out at each start.")] = 300,
    allow_seen: Annotated[
        bool, typer.Option("--allow-seen", help="Score training patients too, marked as seen.")
    ] = False,
    out: Annotated[
        Path | None, typer.Option(help="A folder for evaluation.json and predictions.csv.")
    ] = None,
    labels: LabelsOption = None,
    split: Annotated[
        SplitName | None,
        typer.Option(help="Which patients. Default: test if the data has a split, or all."),
    ] = None,
    fs: FsOption = None,
    units: UnitsOption = None,
) -> None:
    """Score beats by ANSI/AAMI EC57, diagnoses against labels, or a public database."""
    from heartread.cli.scores import print_evaluation
    from heartread.scoring import api

    with progress() as show:
        result = api.evaluate(
            folder,
            labels=labels,
            model=model or (),
            records=comma_list(records),
            split=split,
            leads=comma_list(leads),
            fs=fs,
            units=units,
            annotator=annotator,
            annotations=annotations,
            reference=reference,
            skip=skip,
            allow_seen=allow_seen,
            out=out,
            progress=show,
        )
    print_evaluation(result)
