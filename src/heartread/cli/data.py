"""`heartread data`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from heartread.cli.terminal import complain, print_table, progress
from heartread.datasets.catalog import DATABASES, PHYSIONET
from heartread.errors import InputError


def data(
    names: Annotated[list[str] | None, typer.Argument(help="The databases to download.")] = None,
    out: Annotated[Path, typer.Option(help="The folder that holds the databases.")] = Path("data"),
    mirror: Annotated[str, typer.Option(help="Where to download from.")] = PHYSIONET,
) -> None:
    """List the public databases with their licences, or download some."""
    if unknown := sorted(set(names or ()) - set(DATABASES)):
        raise InputError(f"no database is called {unknown[0]}. Choose from {', '.join(DATABASES)}.")
    rows = [(name, DATABASES[name]) for name in names or DATABASES]
    print_table(
        [("Name", "Database", "Licence", "Cite")]
        + [(name, entry.title, entry.licence, entry.credit) for name, entry in rows]
    )
    print("PhysioNet also asks that Goldberger et al. 2000 be cited.")
    failed_names = []
    for name in names or ():
        from heartread.datasets.download import download_database

        try:
            with progress() as show:
                directory = download_database(name, out, mirror, partial(show, name))
        except InputError as error:
            complain(f"{name}: {error}")
            failed_names.append(name)
        else:
            print(f"{name} is in {directory}")
    if failed_names:
        raise InputError(f"incomplete downloads: {', '.join(failed_names)}.")
