"""What it takes to reject an episode or to move its ends.

Episodes follow from beats and marked stretches, so it is those that are changed. A kind that they
do not settle gets a ruling, and so does any kind that this file has never heard of.
"""

import numpy as np

from heartread.arrays import Array, nearest, without
from heartread.beats.reading import Reading
from heartread.beats.vocabulary import KINDS
from heartread.corrections.beats import SAME_BEAT_S
from heartread.corrections.edits import BeatEdit, GroupEdit, RulingEdit, Step, StretchEdit
from heartread.corrections.stretches import Mark
from heartread.errors import InputError
from heartread.rhythm.episodes import Episode

Span = tuple[float, float]
_SYMBOLS = np.array([kind.symbol for kind in KINDS])
# By category or else by kind: the mark that makes such an episode, and the one that removes it.
_MARKS: dict[str, tuple[Mark, Mark]] = {
    "atrial_flutter": ("flutter", "not_af"),
    "af": ("af", "not_af"),
    "vf": ("vf", "not_vf"),
    "possible_vf": ("possible_vf", "not_vf"),
    "silent": ("silent", "unreadable"),
    "unreadable": ("unreadable", "readable"),
    "pause": ("pause", "unreadable"),  # if the heart did not pause, its beats cannot be seen
}
# By origin or else by kind: the WFDB codes of the beats that such an episode is made of.
_MADE_OF = {
    "ventricular": "VEF",
    "supraventricular": "AS",
    "pacing": "/f",
    "bundle_branch_block": "LR",
    "wide_complex_tachycardia": "".join(_SYMBOLS),
}


def reach(episode: Episode, reading: Reading, span: Span | None = None) -> Span:
    """Its span or this one, widened to hold a beat at either end; a pause is narrowed instead."""
    ends = np.array(span or (episode.start_s, episode.end_s))
    margins = SAME_BEAT_S * np.array([1, -1] if episode.kind == "pause" else [-1, 1])
    ends = (ends + margins * (nearest(ends, reading.times, 1e-3) >= 0)).clip(0, reading.duration_s)
    return float(ends[0]), float(ends[1])


def own_beats(episode: Episode, reading: Reading) -> Array:
    """The rows of the beats that make it what it is; none where it is not made of beats."""
    rows = rows_in(reading, reach(episode, reading))
    codes = "" if _marks(episode) else _MADE_OF.get(episode.category.origin or episode.kind, "")
    return np.asarray(rows[np.isin(_SYMBOLS, list(codes))[reading.beats["kind"][rows]]])


def rows_in(reading: Reading, span: Span) -> Array:
    return np.arange(*np.searchsorted(reading.times, span))


def rejection(episode: Episode, reading: Reading) -> GroupEdit:
    steps = _denial(episode, reading, reach(episode, reading))
    return _group("reject", episode, (episode.start_s, episode.end_s), steps)


def move(episode: Episode, reading: Reading, to: Span) -> GroupEdit:
    old, new = reach(episode, reading), reach(episode, reading, to)
    if not new[0] < new[1]:
        raise InputError("an episode must start before it ends.")
    given_up = without(np.array([old]), np.array([new])).tolist()
    steps = [step for span in given_up for step in _denial(episode, reading, span)]
    steps += _assertion(episode, reading, new)
    if not steps:
        raise InputError("no beat of this episode's kind lies between the old end and the new.")
    return _group("move", episode, to, steps)


def _denial(episode: Episode, reading: Reading, span: Span) -> list[Step]:
    if marks := _marks(episode):
        return [StretchEdit(mark=marks[1], start_s=span[0], end_s=span[1])]
    steps: list[Step] = []
    if episode.kind != "wide_complex_tachycardia":  # whose labels are not in question
        rows = np.intersect1d(own_beats(episode, reading), rows_in(reading, span), True)
        steps += _labelling(reading, rows, "N")
    if _needs_ruling(episode):
        steps.append(RulingEdit(kind=episode.kind, present=False, start_s=span[0], end_s=span[1]))
    return steps


def _assertion(episode: Episode, reading: Reading, span: Span) -> list[Step]:
    if marks := _marks(episode):
        return [StretchEdit(mark=marks[0], start_s=span[0], end_s=span[1])]
    steps: list[Step] = []
    own = own_beats(episode, reading)
    if len(own) and episode.kind != "wide_complex_tachycardia":
        rows = np.setdiff1d(rows_in(reading, span), rows_in(reading, reach(episode, reading)), True)
        if episode.category.form == "cycles":
            rows = rows[(rows - own[0]) % (own[1] - own[0]) == 0]
        elif episode.category.form == "rate":  # ectopic beats amid block or pacing stay ectopic
            rows = rows[reading.labels[rows] == "N"]
        commonest = np.bincount(reading.beats["kind"][own]).argmax()
        steps += _labelling(reading, rows, _SYMBOLS[commonest])
    if _needs_ruling(episode):
        times = {"start_s": span[0], "end_s": span[1]}
        said = {"kind": episode.kind, "present": True, "degree": episode.degree}
        steps.append(RulingEdit.model_validate(said | times))
    return steps


def _marks(episode: Episode) -> tuple[Mark, Mark] | None:
    return _MARKS.get(episode.category.key) or _MARKS.get(episode.kind)


def _needs_ruling(episode: Episode) -> bool:
    return not episode.category.origin and episode.kind != "pacing"


def _labelling(reading: Reading, rows: Array, symbol: str) -> list[Step]:
    times = reading.times[rows].tolist()
    return [BeatEdit.model_validate({"symbol": str(symbol), "times": times})] if times else []


def _group(action: str, episode: Episode, span: Span, steps: list[Step]) -> GroupEdit:
    place = {"category": episode.category.key, "start_s": span[0], "end_s": span[1]}
    return GroupEdit.model_validate({"action": action, "steps": steps} | place)
