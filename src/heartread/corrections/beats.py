"""The beats of a reading while edits are applied to them."""

from collections.abc import Sequence

import numpy as np

from heartread.arrays import Array
from heartread.beats.reading import LABEL_OF_KIND, new_beats
from heartread.beats.vocabulary import KIND_NAMES, KINDS
from heartread.corrections.stretches import Mark

SAME_BEAT_S = 0.12
_KIND_OF_SYMBOL = {kind.symbol: index for index, kind in enumerate(KINDS)}
_NORMAL, _ATRIAL = KIND_NAMES.index("normal"), KIND_NAMES.index("atrial")
_IS_SUPRAVENTRICULAR = LABEL_OF_KIND == "S"


class EditedBeats:
    """Has a row for every time that any edit names, so that no edit has to move a week's beats."""

    def __init__(self, beats: Array, named_times: Sequence[Array]) -> None:
        named, times = np.concatenate([[], *named_times]), np.ascontiguousarray(beats["time"])
        is_new = np.append(times, np.inf)[np.searchsorted(times, named)] != named
        spare = new_beats(np.unique(named[is_new]))
        places = np.searchsorted(times, spare["time"])
        if len(beats):
            for flag in ("af", "flutter"):
                spare[flag] = beats[flag][(places - 1).clip(min=0)]
        self._beats = np.insert(_opaque(beats), places, _opaque(spare)).view(beats.dtype)
        self._times = np.insert(times, places, spare["time"])
        self._exists = np.insert(np.ones(len(beats), bool), places, False)
        self._overruled = np.zeros(len(self._times), bool)
        """Supraventricular beats under a reviewer's AF, which count as normal while it lasts."""

    def label(self, times: Array, symbol: str) -> None:
        """The beat near each time, or a new one. The empty symbol deletes."""
        own_rows = np.searchsorted(self._times, times)
        rows = self._existing_near(own_rows)
        if not symbol:
            self._exists[rows[rows >= 0]] = False
            return
        rows = np.where(rows >= 0, rows, own_rows)
        self._exists[rows], self._overruled[rows] = True, False
        self._beats["kind"][rows] = _KIND_OF_SYMBOL[symbol]
        self._beats["confidence"][rows], self._beats["corrected"][rows] = 1, True

    def mark(self, mark: Mark, start_s: float, end_s: float) -> None:
        rows = slice(*np.searchsorted(self._times, [start_s, end_s]))
        inside = self._beats[rows]
        if mark in ("af", "flutter"):  # in which no conducted beat is premature
            inside["af"], inside["flutter"] = True, mark == "flutter"
            self._overruled[rows] = _IS_SUPRAVENTRICULAR[inside["kind"]]
        elif mark in ("not_af", "clear"):
            inside["af"] = inside["flutter"] = self._overruled[rows] = False
            if mark == "not_af":
                freed = inside["supraventricular_outside_af"] & ~inside["corrected"]
                inside["kind"][freed & (LABEL_OF_KIND[inside["kind"]] == "N")] = _ATRIAL
        elif mark == "pause":
            self._exists[rows] = False

    def outside(self, spans: Array) -> Array:
        """The result, less the beats in these sorted spans."""
        self._beats["kind"][self._overruled] = _NORMAL
        for first, stop in np.searchsorted(self._times, spans).tolist():
            self._exists[first:stop] = False
        if self._exists.all():
            return self._beats
        return np.compress(self._exists, _opaque(self._beats)).view(self._beats.dtype)

    def _existing_near(self, rows: Array) -> Array:
        """For each row, that of the nearest beat in reach, or -1."""
        rows, gone = rows.copy(), np.flatnonzero(~self._exists[rows])
        if not len(gone):
            return rows
        times = self._times[rows[gone]]
        firsts = np.searchsorted(self._times, times - SAME_BEAT_S)
        stops = np.searchsorted(self._times, times + SAME_BEAT_S, side="right")
        near = firsts[:, None] + np.arange((stops - firsts).max())
        near = np.minimum(near, stops[:, None] - 1)
        distances = np.abs(self._times[near] - times[:, None])
        best = near[np.arange(len(gone)), np.where(self._exists[near], distances, np.inf).argmin(1)]
        rows[gone] = np.where(self._exists[best], best, -1)
        return rows


def _opaque(beats: Array) -> Array:
    """NumPy copies records field by field, and plain bytes ten times as fast."""
    return beats.view(f"V{beats.itemsize}")
