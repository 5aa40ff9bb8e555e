"""Recognising a record of a public database, wherever its files have been put."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import wfdb

from heartread.datasets import challenge2011, challenge2014
from heartread.datasets.ptbxl import TABLE, PtbxlRecord, ptbxl_records
from heartread.datasets.splits import (
    PTBXL_TRAIN_FOLDS,
    SPLIT_BY_NAME,
    chapman_patient,
    chapman_split,
    excerpt_of,
    is_record_name,
    split_of,
)
from heartread.formats import blamed_on
from heartread.formats.wfdb_text import is_challenge_2020

UNIDENTIFIED = "ptbxl/?"
"""A PTB-XL record apart from the table that gives its patient."""
_VITALDB_PREFIX = "Annotation_file_"


@dataclass(frozen=True)
class _Look:
    """What a database's headers look like."""

    database: str
    name: str
    """A pattern whose first group is the record."""
    fs: int
    lengths: range


_LOOKS = (
    _Look("mitdb", r"([12]\d\d)(?:e_?\d+)?", 360, range(650000, 650001)),  # nstdb's 118e06 is 118
    _Look("svdb", r"(8\d\d)", 128, range(230400, 230401)),
    _Look("cudb", r"(cu\d\d)", 250, range(127232, 127233)),
    _Look("vfdb", r"([46]\d\d)", 250, range(525000, 525001)),
    _Look("ltafdb", r"(\d{2,3})", 128, range(2_700_000, 13_000_000)),
    _Look("afpdb", r"([np]\d\d)c?", 128, range(38400, 230401, 192000)),
    _Look("ludb", r"(\d{1,3})", 500, range(5000, 5001)),
    _Look("qtdb", r"(sele?\d+)", 250, range(224000, 225001)),
    _Look("challenge2011", r"(\d{7})", 500, range(5000, 5001)),
    _Look("challenge2014", r"(\d{4,5})", 360, range(7200, 216001)),
    _Look("challenge2015", r"([abftv]\d{3}[ls])(?:_\w+)?", 250, range(5000, 82501)),
    _Look("challenge2017", r"(A0\d{4})", 300, range(2700, 18600)),
)


def public_patient(file: Path | None) -> str | None:
    """`database/id`, or None for a record that is not known to be public."""
    if file is None:
        return None
    if file.suffix == ".csv" and is_record_name("vitaldb", file.stem):
        return f"vitaldb/{file.stem.removeprefix(_VITALDB_PREFIX)}"
    if file.suffix != ".hea":
        return None
    if re.fullmatch(r"\d{5}_[lh]r", file.stem):
        record = _ptbxl_record(file)
        return f"ptbxl/{record.patient}" if record else UNIDENTIFIED
    if re.fullmatch(r"HR\d{5}", file.stem):  # as the PhysioNet Challenges renamed them
        return UNIDENTIFIED
    if number := chapman_patient(file.stem):
        return f"chapman/{number}"
    found = public_record(file)
    return _patient(*found, file) if found else None


def public_record(header: Path) -> tuple[str, str] | None:
    """The database of a WFDB record that is split by name, and the record's name there."""
    with blamed_on(header):
        if is_challenge_2020(header):
            return None
        fields = wfdb.read_header(header)
    for look in _LOOKS:
        named = re.fullmatch(look.name, header.stem) or re.fullmatch(look.name, fields.record_name)
        if named and (
            header.absolute().parent.name == look.database or _is_alike(look, header, fields)
        ):
            return look.database, named[1]
    return None


def _is_alike(look: _Look, header: Path, fields: Any) -> bool:
    if fields.fs != look.fs or (fields.n_frames or 0) not in look.lengths:
        return False
    # A user's own records may well be numbered, and as long as these.
    if look.database == "ludb":
        return any("<diagnoses>" in comment for comment in fields.comments)
    if look.database == "challenge2011":
        return header.with_name(challenge2011.ACCEPTABLE).is_file()
    if look.database == "challenge2014":
        return header.stem in challenge2014.KNOWN_PATIENTS and header.with_suffix(".atr").is_file()
    return True


def _patient(database: str, name: str, header: Path) -> str:
    if database == "qtdb" and (source := excerpt_of(name)):
        return source
    if database == "challenge2014":
        name = challenge2014.patient_of(header)
    elif database == "afpdb":  # two records for each patient
        name = f"{name[0]}{(int(name[1:]) - 1) | 1:02}"
    elif (database, name) == ("mitdb", "202"):
        name = "201"
    return f"{database}/{name}"


def is_held_out(file: Path | None, patient: str | None) -> bool:
    """Whether `patient`, whose record this is, validates or tests models in the fixed splits."""
    database, _, name = (patient or "").partition("/")
    if database == "ptbxl":
        record = _ptbxl_record(file) if file else None
        return record is not None and record.fold not in PTBXL_TRAIN_FOLDS
    if database == "chapman":
        return chapman_split(int(name)) != "train"
    if database == "vitaldb":
        name = _VITALDB_PREFIX + name
    return database in SPLIT_BY_NAME and split_of(database, name) != "train"


def _ptbxl_record(header: Path) -> PtbxlRecord | None:
    return _ptbxl_by_number(header.absolute().parent.parent.parent).get(header.stem[:5])


@cache
def _ptbxl_by_number(folder: Path) -> dict[str, PtbxlRecord]:
    records = ptbxl_records(folder, range(1, 11)) if (folder / TABLE).is_file() else []
    return {record.header.stem[:5]: record for record in records}
