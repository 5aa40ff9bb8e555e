"""An analysis as WFDB annotations."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from heartread.analysis import Analysis
from heartread.arrays import Array
from heartread.beats.vocabulary import KINDS

if TYPE_CHECKING:
    import pandas as pd

ANNOTATOR = "hrd"
ALL_LEADS_UNREADABLE = -1  # as a subtype of `~`, it tells bxb that the analysis was shut down
_SYMBOLS = {kind.label + kind.type: kind.symbol for kind in KINDS}
# The MIT format, as annot(5) gives it: words of a 6-bit code and 10 bits of data.
_CODES = {"N": 1, "L": 2, "R": 3, "V": 5, "F": 6, "A": 8, "S": 9, "E": 10, "/": 12, "~": 14}
_CODES |= {'"': 22, "+": 28, "[": 32, "]": 33, "f": 38, "": 0}
_CODE_OF_KIND = np.array([_CODES[kind.symbol] for kind in KINDS])
_SYMBOL_OF_CODE = {code: symbol for symbol, code in _CODES.items()}
_SKIP, _SUBTYPE, _NOTE, _DATA_BITS = 59, 61, 63, 10
_LONGEST_SKIP = 2**31 - 1


class _Marks(NamedTuple):
    samples: Array
    codes: Array
    details: dict[int, tuple[int, str]]
    """By row, the subtype and note of those that are no beats."""


def to_annotations(analysis: Analysis, opening_rhythm: bool = False) -> Any:
    """Beats, with `[` `]` around VF, `~` around unreadable stretches and `+` where AF changes."""
    import wfdb

    samples, codes, details = _marks(analysis, opening_rhythm)
    rows = [details.get(row, (0, "")) for row in range(len(samples))]
    return wfdb.Annotation(
        "record",
        ANNOTATOR,
        samples,
        symbol=[_SYMBOL_OF_CODE[code] for code in codes.tolist()],
        subtype=np.array([subtype for subtype, _ in rows], int),
        aux_note=[note for _, note in rows],
        fs=analysis.recording.fs,
    )


def annotation_bytes(analysis: Analysis, opening_rhythm: bool = False) -> bytes:
    """What wfdb writes for `to_annotations`, which takes it longer than analysing a short ECG."""
    samples, codes, details = _marks(analysis, opening_rhythm)
    steps = np.diff(samples, prepend=0)
    is_long = steps >> _DATA_BITS > 0
    words = (codes << _DATA_BITS | np.where(is_long, 0, steps)).astype("<u2")
    rate = f"## time resolution: {str(analysis.recording.fs).removesuffix('.0')}"
    parts, done = [_word(_CODES['"']), _note(rate), _skip(-1), _word(0, 1)], 0
    for row in sorted({*np.flatnonzero(is_long).tolist(), *details}):
        subtype, note = details.get(row, (0, ""))
        parts += [words[done:row].tobytes(), _skip(int(steps[row])) if is_long[row] else b""]
        parts += [words[row : row + 1].tobytes(), _word(_SUBTYPE, subtype & 0xFF) * bool(subtype)]
        parts.append(_note(note) if note else b"")
        done = row + 1
    return b"".join([*parts, words[done:].tobytes(), _word(0)])


def symbols_of(beats: pd.DataFrame) -> pd.Series:
    return (beats["label"] + beats["type"]).map(_SYMBOLS)


def _marks(analysis: Analysis, opening_rhythm: bool) -> _Marks:
    marks: list[tuple[float, str, int, str]] = []
    if opening_rhythm:  # without it, the rhythm up to the first change is unknown
        marks.append((0, "+", 0, "(N"))
    for episode in analysis.episodes:
        start, end = episode.start_s, episode.end_s
        if episode.kind == "vf":
            marks += [(start, "[", 0, ""), (end, "]", 0, "")]
        elif episode.kind == "af":
            marks += [(start, "+", 0, "(AFIB"), (end, "+", 0, "(N")]
        elif episode.kind == "unreadable":
            marks += [(start, "~", ALL_LEADS_UNREADABLE, ""), (end, "~", 0, "")]
    reading, recording = analysis.reading, analysis.recording
    times = np.append([mark[0] for mark in marks], reading.times)
    codes = np.append([_CODES[mark[1]] for mark in marks], _CODE_OF_KIND[reading.beats["kind"]])
    order = np.argsort(times, kind="stable")
    samples = np.minimum(np.round(times[order] * recording.fs), recording.n_samples - 1)
    details = {row: marks[order[row]][2:] for row in np.flatnonzero(order < len(marks)).tolist()}
    return _Marks(samples.astype(np.int64), codes[order].astype(np.int64), details)


def _word(code: int, data: int = 0) -> bytes:
    return (code << _DATA_BITS | data).to_bytes(2, "little")


def _note(text: str) -> bytes:
    return _word(_NOTE, len(text)) + text.encode("ascii") + b"\0" * (len(text) % 2)


def _skip(n_samples: int) -> bytes:
    """The step is 32 bits, with its high word first."""
    step = min(n_samples, _LONGEST_SKIP).to_bytes(4, "little", signed=True)
    rest = _skip(n_samples - _LONGEST_SKIP) if n_samples > _LONGEST_SKIP else b""
    return _word(_SKIP) + step[2:] + step[:2] + rest
