"""`heartread embed` and `heartread predict`."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from heartread.cli.terminal import (
    FsOption,
    LeadsOption,
    UnitsOption,
    comma_list,
    complain,
    printable,
    use_one_thread,
)
from heartread.errors import InputError

if TYPE_CHECKING:
    from heartread.arrays import Array
    from heartread.formats.record_sets import Record

PathsArgument = Annotated[
    list[Path], typer.Argument(help="ECG files or folders; or one .npy, .npz or HDF5 array.")
]
TableOption = Annotated[
    Path, typer.Option(help="A new .csv or .npz file, with a row for each ECG.")
]


def embed(
    paths: PathsArgument,
    out: TableOption = Path("embeddings.csv"),
    model: Annotated[
        Path | None, typer.Option(help="An encoder or model to use in place of the shipped one.")
    ] = None,
    fs: FsOption = None,
    units: UnitsOption = None,
    leads: LeadsOption = None,
) -> None:
    """Describe each resting ECG by a row of features, for your own models."""
    records = _records(paths, out, fs, units, leads)
    from heartread.embedding import embed_records

    features = embed_records(records, model, complain)
    _write(out, records, [f"feature_{at}" for at in range(features.shape[1])], features)


def predict(
    paths: PathsArgument,
    model: Annotated[Path, typer.Option(help="A model that was trained with --targets.")],
    out: TableOption = Path("predictions.csv"),
    fs: FsOption = None,
    units: UnitsOption = None,
    leads: LeadsOption = None,
) -> None:
    """Estimate numbers, such as age, from each resting ECG with a model that you trained."""
    records = _records(paths, out, fs, units, leads)
    from heartread.embedding import predict_records

    table = predict_records(records, model, complain)
    _write(out, records, list(table.columns), table.to_numpy())


def _records(
    paths: list[Path], out: Path, fs: float | None, units: str | None, leads: str | None
) -> list[Record]:
    if out.suffix.lower() not in (".csv", ".npz"):
        raise InputError(f"{out}: give --out a name that ends in .csv or .npz.")
    _check_new(out)
    use_one_thread()
    from heartread.formats.channels import Hints
    from heartread.formats.record_sets import open_records
    from heartread.results.names import is_result

    source = paths[0] if len(paths) == 1 else paths
    return open_records(source, Hints(fs, units, comma_list(leads)), is_result)


def _check_new(out: Path) -> None:
    if out.exists():
        raise InputError(f"{out}: exists, and is kept. Delete it, or choose another --out.")


def _write(out: Path, records: Sequence[Record], columns: list[str], values: Array) -> None:
    import numpy as np

    from heartread.cohort.table import as_text
    from heartread.files import replacing

    names = [record.name for record in records]
    with replacing(out) as scratch:
        if out.suffix.lower() == ".npz":
            with scratch.open("wb") as archive:
                np.savez(archive, records=names, columns=columns, values=values)
        else:
            with scratch.open("w", encoding="utf-8", newline="") as file:
                writer = csv.writer(file, lineterminator="\n")
                writer.writerow(["record", *map(as_text, columns)])
                for name, row in zip(names, values, strict=True):
                    cells = (f"{value:.6g}" if value == value else "" for value in row.tolist())
                    writer.writerow([as_text(name), *cells])
        _check_new(out)  # again, as the work may have taken hours
    n_unusable = int(np.isnan(values[:, 0]).sum())
    print(f"{len(names)} rows, of which {n_unusable} are empty, are in {printable(out)}.")
    if n_unusable:
        raise typer.Exit(1)
