"""The VF and unreadable stretches of a reading while edits are applied to them."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable
from operator import attrgetter
from typing import Literal

import numpy as np

from heartread.arrays import Array, without
from heartread.beats.quality import State
from heartread.beats.stretches import Stretch, spans_of
from heartread.rhythm.episodes import PAUSE_S

Mark = Literal[
    "af",
    "flutter",
    "not_af",
    "vf",
    "possible_vf",
    "not_vf",
    "unreadable",
    "silent",
    "readable",
    "pause",
    "clear",
]
_STATE_OF_MARK = {
    "unreadable": State.MARKED,
    "vf": State.VF,
    "possible_vf": State.POSSIBLE_VF,
    "silent": State.SILENT,
}
_LIKE_VF = {State.VF, State.POSSIBLE_VF}
_AFTER_BEAT_S = 0.001
_START, _END = attrgetter("start_s"), attrgetter("end_s")


class EditedStretches:
    def __init__(self, found: list[Stretch]) -> None:
        self._found = found
        self.marked = list(found)
        """In order, as the marks so far have left them."""
        self._pauses: list[tuple[float, float]] = []
        self._has_lifted = False

    def mark(self, mark: Mark, start_s: float, end_s: float) -> None:
        if mark in _STATE_OF_MARK:
            self._lift(set(State), start_s, end_s)
            self._add([Stretch(_STATE_OF_MARK[mark], start_s, end_s)])
        elif mark == "not_vf":
            for piece in self._lift(_LIKE_VF, start_s, end_s):
                self._add(self._without_beats(piece.start_s, piece.end_s))
        elif mark in ("readable", "clear", "pause"):
            states = set(State) - _LIKE_VF if mark == "readable" else set(State)
            self._has_lifted |= bool(self._lift(states, start_s, end_s))
            self._pauses += [(start_s, end_s)] * (mark == "pause")

    def without_false_pauses(self, times: Array, duration_s: float) -> list[Stretch]:
        """The result, given the times of the beats that are left.

        The models looked for no beats in their own stretches. Once such a stretch is lifted, a long
        gap in it is no pause unless a reviewer said so, and missing signal never is one.
        """
        if not self._has_lifted:
            return self.marked
        edges = [0, *spans_of(self.marked).ravel(), duration_s]
        bounds = np.insert(times, np.searchsorted(times, edges), edges)
        for at in np.flatnonzero(np.diff(bounds) >= PAUSE_S).tolist():
            start_s, end_s = bounds[at : at + 2].tolist()
            if _cut(self.marked, start_s, end_s):
                continue
            start_s += _AFTER_BEAT_S * (start_s in times[np.searchsorted(times, start_s) :][:1])
            for stretch in self._without_beats(start_s, end_s):
                spans = spans_of([stretch])
                for pause in self._pauses if stretch.state != State.MISSING else ():
                    spans = without(spans, np.array([pause]))
                self._add(Stretch(stretch.state, *span) for span in spans.tolist())
        return self.marked

    def _without_beats(self, start_s: float, end_s: float) -> list[Stretch]:
        """The models' stretches here. Their VF, once it is denied, is merely unreadable."""
        return [
            Stretch(State.MARKED if s.state in _LIKE_VF else s.state, s.start_s, s.end_s)
            for s in _cut(self._found, start_s, end_s)
        ]

    def _lift(self, states: Collection[State], start_s: float, end_s: float) -> list[Stretch]:
        """Takes out what these states hold of the span, and returns it."""
        rows, kept = _overlapping(self.marked, start_s, end_s), []
        touched = self.marked[rows]
        for stretch in touched:
            if stretch.state in states:
                kept += _cut([stretch], 0, start_s) + _cut([stretch], end_s, np.inf)
            else:
                kept.append(stretch)
        self.marked[rows] = kept
        return [stretch for stretch in _cut(touched, start_s, end_s) if stretch.state in states]

    def _add(self, stretches: Iterable[Stretch]) -> None:
        """Into free time, joined to any neighbour in the same state."""
        for new in stretches:
            first = stop = bisect_left(self.marked, new.start_s, key=_START)
            start_s, end_s = new.start_s, new.end_s
            for other in self.marked[max(first - 1, 0) : first + 1]:
                if other.state == new.state and other.end_s == start_s:
                    start_s, first = other.start_s, first - 1
                elif other.state == new.state and other.start_s == end_s:
                    end_s, stop = other.end_s, stop + 1
            self.marked[first:stop] = [Stretch(new.state, start_s, end_s)]


def _overlapping(stretches: list[Stretch], start_s: float, end_s: float) -> slice:
    return slice(
        bisect_right(stretches, start_s, key=_END), bisect_left(stretches, end_s, key=_START)
    )


def _cut(stretches: list[Stretch], start_s: float, end_s: float) -> list[Stretch]:
    return [
        Stretch(stretch.state, max(stretch.start_s, start_s), min(stretch.end_s, end_s))
        for stretch in stretches[_overlapping(stretches, start_s, end_s)]
    ]
