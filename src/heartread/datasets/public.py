"""The records of a public database, by split, in its publisher's layout or without subfolders."""

from pathlib import Path

from heartread.datasets import challenge2014
from heartread.datasets.annotated import Reference, read_reference
from heartread.datasets.splits import Split, is_record_name, split_of
from heartread.datasets.vitaldb import read_vitaldb

_SUFFIXES = {"pwave": ".pwave", "vitaldb": ".csv"}


def record_files(folder: Path, database: str, *splits: Split) -> list[Path]:
    """One file for each record on these sides, by name: its header, where it has one.

    >>> record_files(Path("data/vfdb"), "vfdb", "validation")  # doctest: +SKIP
    """
    found = folder.rglob(f"*{_SUFFIXES.get(database, '.hea')}")
    # Some publishers keep superseded copies in subfolders, so the shallowest wins.
    deepest_first = sorted(found, key=lambda file: -len(file.parts))
    files = {file.stem: file for file in deepest_first if is_record_name(database, file.stem)}
    return [files[name] for name in sorted(files) if record_split(database, files[name]) in splits]


def record_split(database: str, file: Path) -> Split | None:
    name = challenge2014.patient_of(file) if database == "challenge2014" else file.stem
    return split_of(database, name)


def read_references(folder: Path, database: str, *splits: Split) -> list[Reference]:
    """The annotated beats and rhythms of each record on these sides."""
    reader = read_vitaldb if database == "vitaldb" else read_reference
    return [reader(file) for file in record_files(folder, database, *splits)]
