"""What a file says of its patient, from each format's own spelling."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, time
from typing import Literal

from heartread.errors import printable
from heartread.recording import Patient

_SEXES: dict[str, Literal["male", "female"]] = {
    **dict.fromkeys(["m", "male", "man"], "male"),
    **dict.fromkeys(["f", "female", "woman"], "female"),
}
_UNKNOWN = ("", "x", "?", "nan", "unknown", "none")
_AGE = re.compile(r"(\d{1,3}(?:\.\d+)?) ?([ymwd]?)[a-z]*", re.IGNORECASE)
_PER_YEAR = {"": 1, "y": 1, "m": 12, "w": 365.25 / 7, "d": 365.25}
_OLDEST = 125
# Only spellings that cannot be read two ways.
_DATES = ("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d.%m.%Y", "%b %d, %Y", "%d %b %Y", "%d-%b-%Y")
_NOTE = r"""(?:^|[\s<#"])(?:%s)>?"? ?[:=,;\t] ?\s?"?(%s)"""
_NOTES = {
    name: re.compile(_NOTE % parts, re.IGNORECASE | re.MULTILINE)
    for name, parts in {
        "id": (r"(?:patient|subject)[ _]?id|pid|mrn", r"[\w./-]+"),
        "age": ("age", r"[\d.]+(?: ?(?:month|week|day))?"),
        "sex": ("sex|gender", r"\w+"),
        "born": (r"date of birth|birth ?date|dob|geburts\w+|生年月日", r'[^"\n;\t]*\d'),
    }.items()
}
_AGE_THEN_SEX = re.compile(r"\s*(\d+|\?|-1) ([MF])\b")  # as the MIT-BIH databases have it


def patient_of(
    id: object = None,
    age: object = None,
    sex: object = None,
    born: date | str | None = None,
    start: datetime | time | None = None,
) -> Patient:
    """Anything that is blank or impossible is left out. A birth date only gives the age."""
    code = printable(str(id)).strip() if id is not None else ""
    years = _years(str(age).strip())
    if years is None and (birth := _date(born)) and isinstance(start, datetime):
        years = start.year - birth.year - ((start.month, start.day) < (birth.month, birth.day))
    return Patient(
        None if code.casefold() in _UNKNOWN else code,
        float(years) if years is not None and 0 <= years <= _OLDEST else None,
        _SEXES.get(str(sex).strip().casefold()),
    )


def patient_in(notes: Iterable[str], start: datetime | time | None) -> Patient:
    """From lines such as `Age: 60`, in a header's comments or above a table."""
    text = "\n".join(notes)
    said = {name: found[1] for name, note in _NOTES.items() if (found := note.search(text))}
    if brief := _AGE_THEN_SEX.match(text):
        said = {"age": brief[1], "sex": brief[2]} | said
    return patient_of(**said, start=start)


def _years(age: str) -> float | None:
    parts = _AGE.fullmatch(age)
    return round(float(parts[1]) / _PER_YEAR[parts[2].lower()], 2) if parts else None


def _date(born: date | str | None) -> date | None:
    if not isinstance(born, str):
        return born
    for spelling in _DATES:
        with suppress(ValueError):
            return datetime.strptime(born, spelling)
    return None
