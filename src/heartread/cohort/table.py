"""cohort.csv: a row for each recording."""

import csv
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from heartread.analysis import Analysis
from heartread.analysis.content import patient_content
from heartread.files import escaped

if TYPE_CHECKING:
    import pandas as pd

Row = dict[str, str | float | None]
FAILED = "failed"
FIRST = ("name", "status", "duration_s", "readable_s")
LAST = ("warnings", "error")
_DECIMALS = 4
_FORMULA_STARTS = ("=", "+", "-", "@", "'")


def row_of(
    name: Path, analysis: Analysis, patient_details: bool = False, amplitudes: bool = False
) -> Row:
    summary, resting = analysis.summary, analysis.resting
    row: Row = {"name": name.as_posix(), "status": analysis.status}
    if patient_details:
        details = patient_content(analysis.recording)
        row |= {"patient_id": details.pop("id"), **details}
    row |= {"fs": analysis.recording.fs, "leads": " ".join(analysis.recording.leads)}
    row |= {key: v for key, v in vars(summary).items() if isinstance(v, float | int | None)}
    row.pop("hrv", None)
    row |= {"n_corrections": analysis.n_corrections, "reviewed": analysis.reviewed}
    row |= {f"n_{label}": count for label, count in summary.beats_by_label.items()}
    row |= {f"n_{kind}": count for kind, count in summary.episodes_by_kind.items()}
    row |= {f"hrv_{key}": v for key, v in (vars(summary.hrv) if summary.hrv else {}).items()}
    if resting:
        present = [diagnosis.label for diagnosis in resting.diagnoses if diagnosis.present]
        row |= {"conclusion": resting.conclusion.headline, "present": " ".join(present)}
        row |= vars(resting.measurements)
        for lead, heights in resting.amplitudes.items() if amplitudes else ():
            row |= {f"{name}_{lead}": height for name, height in vars(heights).items()}
        row |= {d.label: d.probability for d in resting.diagnoses if d.present is not None}
    row["warnings"] = " ".join(analysis.warnings)
    return {key: round(v, _DECIMALS) if isinstance(v, float) else v for key, v in row.items()}


def failed_row(name: Path, error: str) -> Row:
    return {"name": name.as_posix(), "status": FAILED, "error": error}


def as_frame(rows: Sequence[Row]) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(rows, columns=_columns(rows))


def write_table(path: Path, rows: Sequence[Row], worded: Callable[[str], str]) -> None:
    columns = _columns(rows)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(as_text, columns))
        for row in rows:
            row = row | {key: worded(str(row[key])) for key in LAST if key in row}
            writer.writerow(
                [as_text(v) if isinstance(v, str) else v for v in map(row.get, columns)]
            )


def _columns(rows: Sequence[Row]) -> list[str]:
    keys = dict.fromkeys(key for row in rows for key in row)
    return [*FIRST, *(key for key in keys if key not in (*FIRST, *LAST)), *LAST]


def compact(row: Row) -> Row:
    """Rows from other processes each bring their own copy of every key."""
    return {sys.intern(key): value for key, value in row.items()}


def as_text(text: str) -> str:
    """A spreadsheet would run a name that begins like a formula."""
    text = escaped(text)
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text
