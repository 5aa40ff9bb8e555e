"""What the beat analysis knows, as the conclusion needs it; and the diagnosis model's say in it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from heartread.arrays import Array, within
from heartread.beats.label_rules import regular_and_wide
from heartread.beats.reading import LABEL_OF_KIND, Reading
from heartread.beats.vocabulary import KIND_NAMES
from heartread.diagnosis.finding import LIKELY
from heartread.diagnosis.statements import Diagnosis
from heartread.rhythm.block import av_block
from heartread.rhythm.doubts import all_doubtful, doubtful_beats
from heartread.rhythm.episodes import Episode, by_category, spans_of_episodes

_NORMAL, _PACED = KIND_NAMES.index("normal"), KIND_NAMES.index("paced")
_ESCAPES = np.array(KIND_NAMES) == "ventricular_escape"
_ODD_KINDS = {"escape": _ESCAPES} | {label: (label == LABEL_OF_KIND) & ~_ESCAPES for label in "VSQ"}
_RULED_OUT = 0.05
_SURELY_PACED, _PACED_QRS_MS = 0.8, 120


@dataclass(frozen=True)
class Seen:
    """One category of episode, over the whole recording."""

    doubtful: bool
    share: float
    """Of the beats in the strip that is diagnosed."""


@dataclass(frozen=True)
class BeatFacts:
    episodes: Mapping[str, Seen] = field(default_factory=dict)
    """By the category's key, the gravest first."""
    odd_beats: Mapping[str, bool] = field(default_factory=dict)
    """Of `V`, `escape`, `S` and `Q`, those outside runs, and whether all are doubtful."""
    typical_label: str = "N"
    """Of most of the beats that make the median beat."""

    @classmethod
    def of(cls, reading: Reading, episodes: Sequence[Episode], rows: Array, typical: Array) -> Self:
        """`rows` are the strip's beats, and `typical` flags those of its median beat."""
        seen, times = {}, reading.times
        in_runs = np.zeros(len(times), bool)
        for category, members in by_category(episodes).items():
            if category.is_finding:
                spans = spans_of_episodes(members) + np.array([0, 1e-6])  # with each last beat
                share = float(within(times[rows], spans).mean())
                seen[category.key] = Seen(all_doubtful(members, reading), share)
                if category.form == "run":
                    for first, stop in np.searchsorted(times, spans).tolist():
                        in_runs[first:stop] = True
        kinds = reading.beats["kind"]
        alone, sure = (
            np.bincount(kinds[flags], minlength=len(KIND_NAMES)) > 0
            for flags in (~in_runs, ~in_runs & ~doubtful_beats(reading))
        )
        odd = {name: not sure[own].any() for name, own in _ODD_KINDS.items() if alone[own].any()}
        labels, counts = np.unique(LABEL_OF_KIND[kinds[rows[typical]]], return_counts=True)
        return cls(seen, odd, str(labels[counts.argmax()]))

    def touches(self, *keys: str) -> bool:
        """Whether an episode of one of these categories lies in the strip."""
        return any(self.episodes[key].share > 0 for key in keys if key in self.episodes)

    def prevails(self, *keys: str) -> bool:
        return sum(self.episodes[key].share for key in keys if key in self.episodes) >= 0.5


def second_opinion(
    reading: Reading, diagnoses: Sequence[Diagnosis], typical_rows: Array, qrs_ms: float
) -> Reading:
    """A strip's beats, with AF and pacing as the diagnosis model has them wherever it is sure.

    On ten seconds that model is the better judge of both. Settling this in the beats themselves
    leaves one answer for every table, and one that a reviewer can correct.
    """
    known = {d.code: d for d in diagnoses if d.level == "statement" and d.present is not None}
    beats, p_waves = reading.beats.copy(), reading.p_waves
    if fibrillation := known.get("AFIB"):
        flutter = known.get("AFLT")
        kinds = [kind for kind in (fibrillation, flutter) if kind]
        belief = sum(kind.probability for kind in kinds)
        if any(kind.present for kind in kinds) and (
            beats["af"].any() or (belief >= LIKELY and not _is_graver(reading))
        ):
            beats["af"], p_waves = True, p_waves[:0]
            beats["kind"][reading.labels == "S"] = _NORMAL  # none is premature in AF
            if flutter:
                beats["flutter"] = flutter.present
        elif belief < _RULED_OUT:
            beats["af"] = beats["flutter"] = False
    pacing = known.get("PACE")
    if pacing and pacing.probability >= _SURELY_PACED and qrs_ms >= _PACED_QRS_MS:
        own = np.where(reading.labels == "Q", beats["confidence"], 0)[typical_rows]
        beats["confidence"][typical_rows] = np.maximum(own, pacing.probability)
        beats["kind"][typical_rows] = _PACED
    return replace(reading, beats=beats, p_waves=p_waves)


def _is_graver(reading: Reading) -> bool:
    """Whether the beats may be VT, which passes for flutter, or show block, as uneven as AF."""
    wide = regular_and_wide(reading.beats["width"], reading.labels == "N", reading.intervals)
    if wide.mean() > 0.5:
        return True
    return any(len(spans) for spans in av_block(reading, np.empty((0, 2))).values())
