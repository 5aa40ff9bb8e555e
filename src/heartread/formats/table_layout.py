"""Where a text table begins, how it is separated, and what its columns are called."""

import csv
import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import islice, pairwise

from heartread.errors import InputError
from heartread.formats.channels import Channel
from heartread.formats.columns import check_columns
from heartread.formats.patient import patient_in
from heartread.formats.time_column import CLOCK, seconds_per
from heartread.leads import is_known_lead, names_ecg
from heartread.recording import Patient, millivolts_per

WHITESPACE = r"\s+"
TYPESET_MINUS = "\N{MINUS SIGN}"
MISSING = ("", "nan", "NaN", "NAN", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None", "-", "--")
_JUDGED_LINES, _LONGEST_LINE, _LONGEST_HEADING, _LONGEST_TITLE = 1000, 100_000, 120, 300
_NO_NUMBERS = (
    "no columns of numbers were found. Give a row for each sample, with numbers like -0.25."
)
_NUMBER = re.compile(r"[+-]?((\d++[.,]?\d*+|[.,]\d++)([eE][+-]?\d++)?|[iI]nf(inity)?)", re.ASCII)
_UNITS_IN_NAME = re.compile(r"(.*?)\s*[\[(]\s*(?:in )?(.*?)\s*[\])]\s*")
_UNITS_AS_SUFFIX = re.compile(r"(.+?)[\s_/]+(?:in[ _])?([mnuµμ]?v|[mnuµμ]?s|sec|seconds)", re.I)
_RATE_LINE = re.compile(
    r"(?:sampl\w{0,9}[ _]?(?:rate|freq\w{0,9})|\bfs\b|messrate|abtastrate)[^\d\n]{0,16}"
    r"(\d+(?:[.,]\d+)?)\s*(k?)",
    re.I,
)
_UNITS_LINE = re.compile(r"^[^\w\n]*(?:units?|einheit)[^\w\n]+([mnuµμ]?v)\b", re.I | re.M)
_LEAD_LINE = re.compile(
    r"^[^\d\n]{1,20}[,;:\t][^\w\n]*+((?:lead|ableitung) \w+)[^\w\n]*$", re.I | re.M
)
_START = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?")
_OTHER_DATE = re.compile(r"birth|geburt|naissance|生年|\bdob\b|export|\bend|\bstop", re.I)


@dataclass(frozen=True)
class Layout:
    separator: str
    decimal: str
    first_row: int
    """The number of lines above the samples."""
    columns: list[Channel]
    has_numbers: list[bool]
    fs: float | None
    """As stated above the table."""
    start: datetime | None
    patient: Patient


def find_layout(lines: list[str], n_leads: int | None) -> Layout:
    """From a file's first lines. `n_leads`, if the user said it, settles what a comma means."""
    # Far enough to hold numbers even if the recording begins with a gap.
    numbered = (at for at, line in enumerate(lines) if re.search(r"\d", line))
    lines = [
        line[:_LONGEST_LINE] for line in lines[: next(islice(numbered, _JUDGED_LINES, None), None)]
    ]
    _join_broken_cells(lines)
    with_digits = [
        line.strip().replace(TYPESET_MINUS, "-") for line in lines if re.search(r"\d", line)
    ]
    typical = with_digits[len(with_digits) // 2 :]  # past any title
    separator = _separator(typical, n_leads)
    rows = [split_row(line, separator) for line in lines]
    first = _first_samples(rows, [split_row(line, separator) for line in typical])
    if not (body := [row for row in rows[first:] if any(row)]):
        raise InputError(_NO_NUMBERS)
    width = max(len(row) for row in body[:20])
    check_columns(width)
    numbers = [(at, cell) for row in body for at, cell in enumerate(row) if _NUMBER.fullmatch(cell)]
    numeric = {at for at, _ in numbers}
    title = [line[:_LONGEST_TITLE] for line in lines[:first]]
    preamble, start = "\n".join(title), start_in([lines[first], *title])
    rate = _RATE_LINE.search(preamble)
    return Layout(
        separator,
        "," if any("," in cell for _, cell in numbers) else ".",
        first,
        _columns([row for row in rows[:first] if any(row)], width, preamble),
        [at in numeric for at in range(width)],
        float(rate[1].replace(",", ".")) * (1000 if rate[2] else 1) if rate else None,
        start,
        patient_in(title, start),
    )


def _join_broken_cells(lines: list[str]) -> None:
    """A quoted cell with line breaks moves to its first line, and leaves the others blank."""
    odd = [at for at, line in enumerate(lines) if line.count('"') % 2]
    for first, last in pairwise(odd):
        below = lines[first + 1 : min(last, first + 10) + 1]
        is_open = lines[first].count('"') % 2 and len(below) == last - first
        if is_open and not any(re.match(r'"?[-+\d,;\t]', line) for line in below):
            lines[first : last + 1] = [" ".join([lines[first], *below]), *[""] * len(below)]


def start_in(lines: list[str]) -> datetime | None:
    """From the first sample or the title, in ISO 8601 only: other dates can be read two ways."""
    for line in lines:
        if not _OTHER_DATE.search(line) and (found := _START.search(line)):
            with suppress(ValueError):
                return datetime.fromisoformat(found[0])
    return None


def _separator(lines: list[str], n_leads: int | None) -> str:
    def mostly(pattern: str) -> bool:
        return sum(bool(re.search(pattern, line)) for line in lines) > len(lines) / 2

    for separator in "\t;|":
        if mostly(re.escape(separator)):
            return separator
    if mostly(r"^[-+\d.,eE]++(?<!,)(\s++[-+\d.,eE]++)+$") or not mostly(","):
        return WHITESPACE
    if mostly(r"^-?\d+,\d+([eE][+-]?\d+)?$") and not _comma_separates(lines, n_leads):
        return ";"
    return ","


def _comma_separates(lines: list[str], n_leads: int | None) -> bool:
    """For rows like `12,345`, which are two whole numbers or one with a decimal comma."""
    text = "\n".join(lines)
    if re.search(r",0\d|^-0,", text, re.MULTILINE):
        return False
    # A tenth of all fractions with two digits or more would begin with a zero.
    if ",-" in text or len(re.findall(r",\d\d", text)) > 100:
        return True
    if n_leads is None:
        raise InputError(
            f"a row like {lines[0][:40]} could be two columns, or one with a decimal comma. "
            "Say which with `leads=`: two names or one."
        )
    return n_leads > 1


def split_row(line: str, separator: str) -> list[str]:
    line = line[:_LONGEST_LINE].replace(TYPESET_MINUS, "-")
    if line.count('"') % 2:  # one is stray
        line = "".join(line.rsplit('"', 1))
    if separator == WHITESPACE:  # a name may hold a space before its unit
        line = re.sub(r"(?<!\s)\s++(?=[\[(])", "", line.strip().replace("\t", " "))
    delimiter = " " if separator == WHITESPACE else separator
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip(" '\r\n") for cell in cells]


def is_sample(cell: str) -> bool:
    return cell in MISSING or bool(_NUMBER.fullmatch(cell))


def _first_samples(rows: list[list[str]], typical: list[list[str]]) -> int:
    """The first of several rows in a row that have their numbers where the typical rows do."""
    numeric = {at for row in typical for at, cell in enumerate(row) if _NUMBER.fullmatch(cell)}

    def is_samples(row: list[str]) -> bool:
        complete = len(row) >= len(typical[len(typical) // 2]) or not any(row)
        return complete and all(is_sample(cell) for at, cell in enumerate(row) if at in numeric)

    used = [index for index, row in enumerate(rows) if row] if numeric else []
    for place in range(len(used)):
        ahead = [rows[at] for at in used[place : place + 4]]
        # An empty row or two is spacing; more are samples that are missing.
        spacing = not any(ahead[0]) and any(map(any, ahead))
        header = place == 0 and _counts_columns(ahead[0])
        if all(map(is_samples, ahead)) and not spacing and not header:
            return used[place - _n_damaged([rows[at] for at in used[:place]], len(ahead[0]))]
    raise InputError(_NO_NUMBERS)


def _n_damaged(above: list[list[str]], width: int) -> int:
    """How many rows with some numbers follow a full header, and so are not the header itself."""
    if width == 1 and len(above) > 1 and _single_heading(above[-2]):
        return bool(re.fullmatch(r"#[A-Z/0]+[!?]|(\w+ )?\W?[\d.,]+\W?", " ".join(above[-1])))
    for count, row in enumerate(reversed(above)):
        if sum(map(bool, row)) != width or _RATE_LINE.search(" ".join(row)):
            return 0
        if not any(_NUMBER.fullmatch(cell) or CLOCK.search(cell) for cell in row):
            return count
        if count and not all(re.search(r"\d", cell) for cell in row):  # a title, as in `Age,60`
            return 0
    return 0


def _single_heading(row: list[str]) -> str:
    """The words above a single column, if they give its lead or unit and so are no title."""
    heading = " ".join(row).lstrip("#% ")
    channel = channel_of(heading, "")
    return heading if is_known_lead(channel.name) or millivolts_per(channel.units) else ""


def _counts_columns(row: list[str]) -> bool:
    """The header `0,1` or `,0` that pandas writes for columns without names."""
    names = row if row[0] else row[1:]
    return len(row) > 1 and names == [str(number) for number in range(len(names))]


def _columns(above: list[list[str]], width: int, preamble: str) -> list[Channel]:
    def fitted(row: list[str]) -> list[str]:
        return (row + [""] * width)[:width]

    stated = _UNITS_LINE.search(preamble)
    units = [stated[1] if stated else ""] * width
    headers = [row for row in above if not _UNITS_LINE.search(" ".join(row))]
    if headers and _is_units_row(headers[-1], headers[-2:-1]):
        units = [cell.strip("[]()") for cell in fitted(headers.pop())]
    names = [""] * width
    if headers:
        row = [cell.lstrip("#% ") for cell in headers[-1][headers[-1][0] in ("#", "%") :]]
        if len(row) >= width and not any(row[width:]) and not _RATE_LINE.search(" ".join(row)):
            names = [("" if name.isdigit() else name) for name in fitted(row)]
        elif width == 1:
            names = [_single_heading(row)]
    if width == 1 and (lead := _LEAD_LINE.search(preamble)):
        names = [lead[1]]
    return [channel_of(name, unit) for name, unit in zip(names, units, strict=True)]


def _is_units_row(row: list[str], above: list[list[str]]) -> bool:
    """`s,mV` is one, but `seconds,ECG` names its columns."""
    words = [cell.strip("[]()") for cell in row if cell]
    others = [word for word in words if not (millivolts_per(word) or seconds_per(word))]
    has_names = any(sum(map(bool, names)) >= len(words) for names in above)
    return not others or (has_names and others != words and not any(map(names_ecg, others)))


def channel_of(heading: str, units: str) -> Channel:
    """A heading such as `II (uV)` or `time_ms` holds its own unit."""
    heading = unicodedata.normalize("NFKC", heading[:_LONGEST_HEADING]).strip()
    parts = _UNITS_IN_NAME.fullmatch(heading) or _UNITS_AS_SUFFIX.fullmatch(heading)
    if parts and (millivolts_per(parts[2]) or not is_known_lead(parts[2])):
        return Channel(parts[1], parts[2].replace(" ", ""))
    return Channel(heading, units)
