"""PTB-XL: ten-second twelve-lead ECGs with statements for each record."""

import ast
from collections.abc import Container, Iterable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from heartread.datasets.labelled import Labelled, LabelledEcg, Split
from heartread.datasets.splits import PTBXL_TRAIN_FOLDS, PTBXL_VALIDATION_FOLD
from heartread.diagnosis import vocabulary
from heartread.errors import InputError
from heartread.formats import blamed_on

TABLE = "ptbxl_database.csv"
BENCHMARK_TASKS = {
    "all": vocabulary.STATEMENTS,
    "diagnostic": vocabulary.DIAGNOSTIC,
    "subclass": vocabulary.SUBCLASSES,
    "superclass": vocabulary.SUPERCLASSES,
    "form": vocabulary.FORM,
    "rhythm": vocabulary.RHYTHM,
}
"""Those of Strodthoff et al. (2021). Each leaves out the records with none of its labels."""
_OVER_89 = 300


@dataclass(frozen=True)
class PtbxlRecord:
    header: Path
    patient: int
    statements: frozenset[str]
    fold: int
    age: float
    female: bool
    site: str
    device: str


def ptbxl_records(folder: Path, folds: Container[int], fs: int = 100) -> list[PtbxlRecord]:
    """The records of the given folds, at 100 or 500 Hz."""
    table = folder / TABLE
    with blamed_on(table):
        return [
            PtbxlRecord(
                table.parent / f"{row.filename_hr if fs == 500 else row.filename_lr}.hea",
                int(row.patient_id),
                frozenset(ast.literal_eval(row.scp_codes)),
                row.strat_fold,
                90 if row.age == _OVER_89 else row.age,
                row.sex == 1,
                f"site-{row.site:.0f}",
                "-".join(row.device.replace("/", " ").split()),
            )
            for row in pd.read_csv(table).itertuples()
            if row.strat_fold in folds
        ]


def read_ptbxl(folder: Path, fs: int = 100) -> Labelled:
    """Every record with all its labels. A statement counts whatever its likelihood."""
    examples = tuple(
        LabelledEcg(
            record.header,
            str(record.patient),
            vocabulary.with_parents(vocabulary.as_statements(record.statements)),
            _split(record.fold),
            age=record.age,
            sex="female" if record.female else "male",
        )
        for record in ptbxl_records(folder, range(1, 11), fs)
    )
    return Labelled("ptbxl", vocabulary.LABELS, False, examples, fixed_split=True)


def origins(folder: Path, examples: Iterable[LabelledEcg], kind: str) -> list[str]:
    """The recording `site` or the `device` of each example."""
    if not (folder / TABLE).is_file():
        raise InputError(
            f"{folder}: only PTB-XL names each ECG's {kind}. Give a folder for each site."
        )
    known = {r.header.stem[:5]: getattr(r, kind) for r in ptbxl_records(folder, range(1, 11))}
    return [known[Path(example.name).stem[:5]] for example in examples]


def _split(fold: int) -> Split:
    if fold in PTBXL_TRAIN_FOLDS:
        return "train"
    return "validation" if fold == PTBXL_VALIDATION_FOLD else "test"
