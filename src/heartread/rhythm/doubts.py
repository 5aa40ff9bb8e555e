"""Which beats and episodes are doubtful: the one rule for headline, table and strip."""

from collections.abc import Sequence

import numpy as np

from heartread.arrays import Array
from heartread.beats.reading import Reading
from heartread.rhythm.episodes import Episode

SURE = 0.7
"""The least confidence of a beat whose label is stated without a doubt."""
_LONGEST_DOUBTFUL_RUN_S = 10.0


def doubtful_beats(reading: Reading) -> Array:
    return np.asarray(reading.beats["confidence"] < SURE)


def is_doubtful(episode: Episode, reading: Reading) -> bool:
    """Whether it may well be artefact or something else.

    That holds for short AF amid another rhythm; for a pattern, a short run or brief pacing whose
    labels are unsure on average; and for the categories that are doubtful by their nature.
    """
    category = episode.category
    if category.doubtful:
        return True
    if episode.kind == "af":
        return bool(episode.short) and episode.duration_s < reading.duration_s / 2
    if not (category.origin or episode.kind == "pacing") or not episode.n_beats:
        return False
    if category.form != "cycles" and episode.duration_s > _LONGEST_DOUBTFUL_RUN_S:
        return False
    first, last = np.searchsorted(reading.times, [episode.start_s, episode.end_s])
    return bool(reading.beats["confidence"][first : last + 1].mean() < SURE)


def all_doubtful(episodes: Sequence[Episode], reading: Reading) -> bool:
    """One sure episode makes the finding sure."""
    return all(is_doubtful(episode, reading) for episode in episodes)
