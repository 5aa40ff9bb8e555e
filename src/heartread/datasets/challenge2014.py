"""The PhysioNet Challenge 2014: hard records from intensive care and theatre, with beat times.

It names no patients. Records whose channels all have the same gains are taken as one patient's.
"""

from functools import cache
from pathlib import Path

import wfdb

from heartread.formats import blamed_on

_PATIENTS = (
    *("1009", "1019", "1022", "1028 1683 2203 2279", "1033", "1043", "1071", "1169", "1284"),
    *("1354 2277", "1376", "1447", "1485", "1522 1565 1954", "1686 2907", "1715 2664", "1742"),
    *("1804 2602 2733 41566", "1821", "1900", "1993 2132 2798", "2041", "2174 2556", "2327 2850"),
    *("2370", "2397", "2527", "2728", "2812 41173", "2879", "2970", "41081", "41778"),
)
KNOWN_PATIENTS = {name: names.split()[0] for names in _PATIENTS for name in names.split()}
"""For the records that the fixed split was made on: the first record of the same patient."""


def patient_of(header: Path) -> str:
    """The name of this patient's first record, which decides the side of all the others."""
    if header.stem in KNOWN_PATIENTS:
        return KNOWN_PATIENTS[header.stem]
    return _patients_by_gains(header.absolute().parent).get(_gains(header), header.stem)


@cache
def _patients_by_gains(folder: Path) -> dict[tuple[float, ...], str]:
    patients: dict[tuple[float, ...], str] = {}
    headers = folder.glob("[0-9][0-9][0-9][0-9]*.hea")
    for header in sorted(headers, key=lambda h: (h.stem not in KNOWN_PATIENTS, h.stem)):
        if len(gains := _gains(header)) > 1:  # one gain alone is no fingerprint
            patients.setdefault(gains, KNOWN_PATIENTS.get(header.stem, header.stem))
    return patients


def _gains(header: Path) -> tuple[float, ...]:
    with blamed_on(header):
        return tuple(signal.adc_gain for signal in wfdb.read_header(header).signals)
