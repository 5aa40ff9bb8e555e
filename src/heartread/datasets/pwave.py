"""The peaks of the P waves, conducted or not, in twelve MIT-BIH records."""

from dataclasses import dataclass
from pathlib import Path

from heartread.arrays import Array
from heartread.datasets.annotated import read_annotations
from heartread.datasets.splits import database_folder

_FS = 360


@dataclass(frozen=True)
class PWaves:
    header: Path
    times: Array
    """In seconds."""


def read_p_waves(file: Path) -> PWaves:
    """The signal is the record beside `file`, or else the one in the neighbouring `mitdb`."""
    header = file.with_suffix(".hea")
    if not header.is_file():
        header = database_folder(file.absolute().parent.parent, "mitdb") / header.name
    return PWaves(header, read_annotations(file).sample / _FS)
