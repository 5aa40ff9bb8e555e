"""The names of results, and how heartread's tables are told from recordings."""

from pathlib import Path

from heartread.errors import InputError

JSON_SUFFIX, BEATS_SUFFIX = ".json", ".beats.csv"
ANNOTATIONS_SUFFIX, HTML_SUFFIX, PDF_SUFFIX = ".hrd", ".html", ".pdf"
ESSENTIAL = (JSON_SUFFIX, BEATS_SUFFIX, ANNOTATIONS_SUFFIX)
SUFFIXES = (*ESSENTIAL, HTML_SUFFIX, PDF_SUFFIX)
REVIEWED = "reviewed"
"""The folder of the records that `review` exports."""
COHORT_TABLE = "cohort.csv"
_TABLES = {COHORT_TABLE: b"name,status,duration_s,readable_s,", "predictions.csv": b"record,"}


def check_name(name: str) -> str:
    if name in ("", "..") or "\0" in name or Path(name).name != name:
        raise InputError(f"the name of results must be a file name without a folder; got {name!r}.")
    return name


def is_result(path: Path) -> bool:
    """A table that heartread wrote, and that is therefore no ECG."""
    is_table = path.name in _TABLES and begins_with(path, _TABLES[path.name])
    return is_table or path.name.endswith(BEATS_SUFFIX)


def begins_with(path: Path, signature: bytes) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return signature in file.read(300)
