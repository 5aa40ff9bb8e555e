"""Whose are results without a receipt, as 0.3.0 wrote them or a copy leaves them, and unchanged?

The files say much the same thing, so a change to one shows against the others.
"""

import json
from collections import Counter
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import wfdb
from pydantic import ValidationError

from heartread.analysis import BEAT_COLUMNS
from heartread.analysis.content import json_bytes
from heartread.arrays import Array, nearest
from heartread.errors import InputError
from heartread.formats import blamed_on
from heartread.results import names
from heartread.results.annotations import to_annotations
from heartread.results.document import Results
from heartread.results.receipts import Signal, another_recording
from heartread.results.saved import SavedAnalysis, n_samples

_FIRST_COLUMNS = BEAT_COLUMNS[:4]
_GENERATOR = b'<meta name="generator" content="heartread">'
_SAME_BEAT_S, _SAME_OFFSET_S = 0.08, 0.012
_LEAST_SHARED, _NEARLY_ALL, _MANY_BEATS = 0.6, 0.9, 150


class Unreceipted:
    """`beat_times` gives the recording's, in seconds, and is called only for 0.3.0's results."""

    def __init__(
        self, json_path: Path, signal: Signal | None, beat_times: Callable[[], Array]
    ) -> None:
        self._path, self._signal, self._beat_times = json_path, signal, beat_times

    @cached_property
    def _saved(self) -> SavedAnalysis | None:
        try:
            return SavedAnalysis(self._path)
        except InputError:
            return None

    @cached_property
    def are_of_recording(self) -> bool:
        if (saved := self._saved) is None:
            return False
        if self._signal is None:  # results of 0.3.0 are being saved again, without their signal
            return np.array_equal(saved.reading.times, self._beat_times())
        if saved.signal:
            return saved.signal.matches(self._signal)
        if n_samples(saved.stored) != self._signal.n_samples:
            return False
        # Where nothing was read, nothing can be lost.
        is_empty = saved.stored.status == "unreadable"
        return is_empty or _same_heartbeats(saved.reading.times, self._beat_times())

    def vouch(self, path: Path) -> bool:
        if (saved := self._saved) is None:
            return False
        if not self.are_of_recording:
            raise another_recording(self._path)
        match path.name.removeprefix(self._path.stem):
            case names.JSON_SUFFIX:
                return _is_as_written(path.read_bytes())
            case names.BEATS_SUFFIX:
                counts = Counter(saved.reading.labels.tolist())
                has_own_columns = tuple(saved.stored_columns) in (_FIRST_COLUMNS, BEAT_COLUMNS)
                return has_own_columns and counts == Counter(saved.summary.beats_by_label)
            case names.ANNOTATIONS_SUFFIX:
                return _holds(path, to_annotations(saved))
            case names.HTML_SUFFIX:
                is_whole = path.read_bytes().rstrip().endswith(b"</html>")
                return is_whole and names.begins_with(path, _GENERATOR)
        return False


def _same_heartbeats(stored: Array, found: Array) -> bool:
    """Other models find other beats, but most of them at one distance from where they were.

    Two hearts that happen to beat at the same rate drift apart by more within a few beats.
    """
    matches = nearest(stored, found, _SAME_BEAT_S)
    offsets = found[matches[matches >= 0]] - stored[matches >= 0]
    if not len(offsets):
        return len(stored) == len(found) == 0
    n_beats = min(len(stored), len(found))
    n_steady = np.count_nonzero(np.abs(offsets - np.median(offsets)) <= _SAME_OFFSET_S)
    if n_beats >= _MANY_BEATS and len(offsets) >= _NEARLY_ALL * n_beats:
        # In step for so long, it is enough that some agree: a model may waver between two peaks.
        n_steady = max(n_steady, 2 * np.count_nonzero(np.abs(offsets) <= _SAME_OFFSET_S))
    return bool(n_steady >= _LEAST_SHARED * n_beats)


def _is_as_written(text: bytes) -> bool:
    try:
        Results.model_validate_json(text, extra="forbid")
    except ValidationError:
        return False
    return json_bytes(json.loads(text)) == text


def _holds(path: Path, expected: Any) -> bool:
    try:
        with blamed_on(path):
            stored = wfdb.read_annotations(path.absolute())
    except InputError:
        return False
    marks, expected_marks = _marks(stored), _marks(expected)
    return [mark[:-1] for mark in marks] == [mark[:-1] for mark in expected_marks] and all(
        abs(a[-1] - b[-1]) <= 1 for a, b in zip(marks, expected_marks, strict=True)
    )


def _marks(annotations: Any) -> list[tuple[Any, ...]]:
    """Sorted by what they say and then by sample, since rounding may swap two neighbours."""
    notes = (note.rstrip("\0") for note in annotations.aux_note)
    columns = (annotations.symbol, annotations.subtype.tolist(), notes, annotations.sample.tolist())
    return sorted(zip(*columns, strict=True))
