"""Places to go to: the beats or episodes of one kind in some order, and where an action was."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from heartread.analysis import Analysis
from heartread.arrays import Array
from heartread.beats.vocabulary import KINDS, LABELS
from heartread.corrections.edits import BeatEdit, Edit, GroupEdit
from heartread.report.wording import category_name, episode_size
from heartread.review.episode_edits import own_beats, reach
from heartread.rhythm.doubts import is_doubtful
from heartread.rhythm.episodes import CATEGORIES, Episode
from heartread.rhythm.summary import extreme_rates

Order = Literal["time", "longest", "fastest", "slowest"]
Place = dict[str, Any]
"""Its `type` (point, stretch or episode), `start` and `end`, and what the page says of it."""

_RANK_OF_CATEGORY = {row.key: rank for rank, row in enumerate(CATEGORIES)}
_KINDS_OF_TARGET = {label: [kind.label == label for kind in KINDS] for label in LABELS}
_KINDS_OF_TARGET["bundle_branch_block"] = [kind.symbol in ("L", "R") for kind in KINDS]
_KINDS_OF_TARGET["beat"] = [True] * len(KINDS)


def following(
    analysis: Analysis, target: str, order: Order, after: Sequence[float], forward: bool = True
) -> Place | None:
    """The next or the last of `target`: a category, a label, `episode` or `beat`.

    `after` is the `cursor` of an earlier answer, or empty. Unlike a position in a list, a cursor
    still holds once its episode has been rejected.
    """
    reading = analysis.reading
    episodes = [e for e in analysis.episodes if target == "episode" or e.category.key == target]
    if episodes:
        keys = _episode_keys(episodes, order)
    elif target in _KINDS_OF_TARGET:
        rows = np.flatnonzero(np.array(_KINDS_OF_TARGET[target])[reading.beats["kind"]])
        times, intervals = reading.times[rows], reading.intervals[rows]
        values = {"time": times, "fastest": intervals}.get(order, -intervals)
        keys = [values, times, np.zeros(len(rows))]
    else:
        return None
    keys[0] = np.nan_to_num(keys[0], nan=1e9)
    beyond = _beyond(keys, after, forward)
    if not len(best := beyond):
        return None
    for key in keys:
        best = best[key[best] == (np.min if forward else np.max)(key[best])]
    at, count = int(best[0]), len(keys[0])
    if episodes:
        place = of_episode(analysis, episodes[at])
    else:
        place = _point(times[at])
        if order != "time" and intervals[at] > 0:
            place["show"] = [times[at] - intervals[at], times[at]]
    number = count - len(beyond) + 1 if forward else len(beyond)
    return place | {"cursor": [key[at].item() for key in keys], "number": number, "count": count}


def _episode_keys(episodes: list[Episode], order: Order) -> list[Array]:
    starts = np.array([episode.start_s for episode in episodes])
    ranks = np.array([_RANK_OF_CATEGORY[episode.category.key] for episode in episodes], float)
    if order == "time":
        return [starts, starts, ranks]
    if order == "longest":  # as in the findings, where runs count in beats
        in_beats = episodes[0].category.form == "run" and np.ptp(ranks) == 0
        sizes = [episode.n_beats if in_beats else episode.duration_s for episode in episodes]
        return [-np.array(sizes, float), starts, ranks]
    rates = np.array([episode.rate_bpm for episode in episodes], float)
    return [-rates if order == "fastest" else rates, starts, ranks]


def _beyond(keys: list[Array], cursor: Sequence[float], forward: bool) -> Array:
    """The indices of the keys that sort after the cursor, or before it."""
    passed, tied = np.full(len(keys[0]), not cursor), np.ones(len(keys[0]), bool)
    for key, bound in zip(keys, cursor, strict=False):
        passed |= tied & (key > bound if forward else key < bound)
        tied &= key == bound
    return np.flatnonzero(passed)


def extreme_rate(analysis: Analysis, highest: bool) -> Place | None:
    """The beats that the summary's highest or lowest rate was taken from."""
    if (window := extreme_rates(analysis.reading, analysis.episodes)[highest]) is None:
        return None
    span = reach(Episode("tachycardia", window.start_s, window.end_s), analysis.reading)
    name = f"{'Highest' if highest else 'Lowest'} rate, {window.bpm:.0f} a minute"
    return _stretch(*span) | {"caption": name}


def of_episode(analysis: Analysis, episode: Episode) -> Place:
    category, reading = episode.category, analysis.reading
    name = category_name(category, is_doubtful(episode, reading))
    return {
        "type": "episode",
        "start": episode.start_s,
        "end": episode.end_s,
        "reach": reach(episode, reading),
        "kind": episode.kind,
        "category": category.key,
        "caption": f"{name}, {episode_size(episode)}",
        "has_beats": bool(len(own_beats(episode, reading))),
    }


def of_edit(analysis: Analysis, edit: Edit) -> Place:
    """Its beat or stretch, or the episode that it was done to if that is there."""
    if isinstance(edit, BeatEdit):
        return _point(min(edit.times, default=0))
    start_s, end_s = edit.start_s, min(edit.end_s, analysis.reading.duration_s)
    if isinstance(edit, GroupEdit) and edit.category in _RANK_OF_CATEGORY:
        category = CATEGORIES[_RANK_OF_CATEGORY[edit.category]]

        def overlap(episode: Episode) -> float:
            return min(episode.end_s, end_s) - max(episode.start_s, start_s)

        # A couplet that is made longer is a run.
        alike = [
            episode
            for episode in analysis.episodes
            if episode.start_s < end_s and episode.end_s > start_s
            if episode.kind == category.kind
            or (category.origin and episode.category.origin == category.origin)
        ]
        if alike:
            best = max(alike, key=lambda e: (e.kind == category.kind, overlap(e)))
            return of_episode(analysis, best)
    return _stretch(start_s, end_s)


def _point(time_s: float) -> Place:
    return {"type": "point", "start": float(time_s), "end": float(time_s)}


def _stretch(start_s: float, end_s: float) -> Place:
    return {"type": "stretch", "start": start_s, "end": end_s}
