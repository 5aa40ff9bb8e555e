"""Chapman-Shaoxing: one ten-second ECG for each patient, in PhysioNet's layout or figshare's."""

import re
import warnings
from dataclasses import replace
from pathlib import Path

import pandas as pd

from heartread.datasets.labelled import Labelled, LabelledEcg
from heartread.datasets.snomed import label_of, read_header
from heartread.datasets.splits import CHAPMAN_COPIES, chapman_patient, chapman_split
from heartread.diagnosis.vocabulary import as_statements, with_parents
from heartread.errors import InputError
from heartread.formats import blamed_on
from heartread.formats.channels import Hints
from heartread.leads import TWELVE

TABLE = "Diagnostics.xlsx"
# Chapman's name, SNOMED CT code, and our code. Its AF is flutter, and its ST is a rhythm.
_RHYTHMS = (
    ("SB", "426177001", "SBRAD"),
    ("SR", "426783006", "SR"),
    ("SA", "427393009", "SARRH"),
    ("AFIB", "164889003", "AFIB"),
    ("AF", "164890007", "AFLT"),
    ("ST", "427084000", "STACH"),
    ("SVT", "426761007", "SVTAC"),
    ("AT", "713422000", "AT"),
    ("AVNRT", "233896004", "AVNRT"),
    ("AVRT", "233897008", "AVRT"),
    ("SAAWR", "195101003", "SAAWR"),
)
_BY_NAME = {name: f"statement/{ours}" for name, _, ours in _RHYTHMS}
_BY_CODE = {code: f"statement/{ours}" for _, code, ours in _RHYTHMS}
# The headers use these, though the publisher's table of conditions gives the codes above.
_BY_CODE |= {"251166008": "statement/AVNRT", "17366009": "statement/SAAWR"}
TEN_RHYTHMS = tuple(label for name, label in _BY_NAME.items() if name != "SA")
"""PhysioNet's 10,247 records omit the 399 of sinus arrhythmia, and leave their numbers unused."""
FOUR_RHYTHMS = {
    "statement/SBRAD": as_statements(["SBRAD"]),
    "statement/SR": as_statements(["SR", "SARRH"]),
    "statement/AFIB": as_statements(["AFIB", "AFLT"]),
    "statement/GSVT": as_statements(["STACH", "SVTAC", "PSVT", "AT", "AVNRT", "AVRT", "SAAWR"]),
}
"""The merging that its authors recommend, which also covers PTB-XL's rhythms."""
_CSV = Hints(fs=500, units="uV", leads=TWELVE)


def is_chapman(folder: Path) -> bool:
    """Ningbo's records may lie beside Chapman's, as they do on PhysioNet."""
    if (folder / TABLE).is_file():
        return True
    names = [header.stem for header in folder.rglob("*.hea")]
    return any(map(chapman_patient, names)) and all(re.fullmatch(r"JS\d{5}", n) for n in names)


def read_chapman(folder: Path) -> Labelled:
    """With the 11 rhythms as classes. Record JSn and row n of the table are patient n."""
    headers = sorted(folder.rglob("JS*.hea"))
    own = [header for header in headers if chapman_patient(header.stem)]
    if n_others := len(headers) - len(own):
        _warn(f"{folder}: {n_others:,} records after JS10646 are Ningbo's, and are left out.")
    originals = (header for header in own if int(header.stem[2:]) not in CHAPMAN_COPIES)
    examples = list(filter(None, map(_from_header, originals))) if own else _from_table(folder)
    if not examples:
        raise InputError(
            f"{folder}: holds neither JS00001.hea and the like, nor {TABLE} with its CSV files. "
            "Download it with: heartread data chapman"
        )
    return Labelled("chapman", tuple(_BY_NAME.values()), True, tuple(examples))


def read_table(folder: Path) -> pd.DataFrame:
    """The device's measurements and the rhythm, indexed by patient."""
    with blamed_on(folder / TABLE):
        table = pd.read_excel(folder / TABLE, engine="calamine")
    return table.set_index((table.index + 1).astype(str))


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=3)


def _from_header(header: Path) -> LabelledEcg | None:
    example, codes = read_header(header)
    rhythm = next((_BY_CODE[code] for code in codes if code in _BY_CODE), None)
    lines = header.read_text("latin-1").splitlines()
    # The publisher's JS01052 has its first two lines run together.
    if rhythm is None or sum(line[:1] not in "#" for line in lines) != 1 + len(TWELVE):
        fault = "is damaged" if rhythm else "names none of Chapman's rhythms"
        _warn(f"{header}: {fault}, and is left out.")
        return None
    labels = with_parents([rhythm, *(label_of(code) for code in codes if code not in _BY_CODE)])
    number = int(header.stem[2:])
    return replace(example, patient=str(number), labels=labels, split=chapman_split(number))


def _from_table(folder: Path) -> list[LabelledEcg]:
    if not (folder / TABLE).is_file():
        return []
    # Where both are unpacked, ECGData/ sorts last here and wins over ECGDataDenoised/.
    files = {path.stem: path for path in sorted(folder.rglob("MUSE_*.csv"), reverse=True)}
    return [
        LabelledEcg(
            files[row.FileName],
            row.Index,
            frozenset([_BY_NAME[row.Rhythm]]),
            chapman_split(int(row.Index)),
            _CSV,
        )
        for row in read_table(folder).itertuples()
        if row.FileName in files and int(row.Index) not in CHAPMAN_COPIES
    ]
