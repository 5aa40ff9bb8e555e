"""Small drawings of single beats, and of each family's template."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from heartread.analysis import Analysis
from heartread.arrays import Array, spread
from heartread.beats.families import Family
from heartread.beats.vocabulary import LABELS
from heartread.holter.ectopy import N_SHAPES_SHOWN
from heartread.recording import Recording
from heartread.report.paper import drawn_leads
from heartread.report.traces import (
    AFTER_S,
    BEFORE_S,
    MM_PER_S,
    beat_waves,
    broken_path,
    extent,
    gain_for,
    known_median,
)
from heartread.report.wording import family_name

WIDTH_MM, HEIGHT_MM = round((BEFORE_S + AFTER_S) * MM_PER_S, 2), 20
N_OVERLAID = 9
_MOST_OF_LABEL = {"N": 3, "S": 2, "V": N_SHAPES_SHOWN, "F": 1, "Q": 2}
_FEWEST_BEATS, _RAREST_NORMAL = 60, 0.01


@dataclass(frozen=True)
class Sketch:
    lead: str
    gain: float
    template: str
    examples: str
    """SVG paths, in tenths of a millimetre about the middle line."""


@dataclass(frozen=True)
class FamilyCard:
    name: str
    family: Family
    sketches: list[Sketch]


def sketches(recording: Recording, groups: Sequence[Array] | Array, lead: int) -> list[Sketch]:
    """For each group of beat times, in one lead and at one gain."""
    return [row[0] for row in sketches_by_lead(recording, groups, [lead])]


def sketches_by_lead(
    recording: Recording, groups: Sequence[Array] | Array, leads: list[int]
) -> list[list[Sketch]]:
    if not len(groups):
        return []
    ends = np.cumsum([len(times) for times in groups])
    waves = np.split(beat_waves(recording, np.concatenate(groups), leads), ends[:-1])
    medians = [known_median(group, axis=0) for group in waves]
    rows: list[list[Sketch]] = [[] for _ in waves]
    for at, lead in enumerate(leads):
        low, high = extent(np.concatenate(medians)[:, at])
        middle, gain = (low + high) / 2, gain_for(high - low, HEIGHT_MM, may_enlarge=True)
        x = np.linspace(0, WIDTH_MM, len(medians[0]))
        for row, group, median in zip(rows, waves, medians, strict=True):
            drawn = [median[:, at], *(group[..., at] if len(group) > 1 else ())]
            heights = np.clip((middle - np.array(drawn)) * gain, -HEIGHT_MM, HEIGHT_MM)
            template, *others = (broken_path(x, y) for y in heights)
            row.append(Sketch(recording.leads[lead], gain, template, "".join(others)))
    return rows


def family_cards(analysis: Analysis) -> list[FamilyCard]:
    """The commonest shapes of each label; none for a strip, whose beats are all in view."""
    if analysis.summary.n_beats < _FEWEST_BEATS:
        return []
    fewest = {"N": _RAREST_NORMAL * analysis.summary.n_beats}
    shaped = [f for f in analysis.families if len(f.members) > fewest.get(f.label, 0)]
    shown = [
        f
        for label in LABELS
        for f in shaped
        if f.label == label and f.shape < _MOST_OF_LABEL[label]
    ]
    times = [analysis.reading.times[spread(family.members, N_OVERLAID)] for family in shown]
    rows = sketches_by_lead(analysis.recording, times, drawn_leads(analysis, 2))
    return [
        FamilyCard(family_name(f, analysis.reading, analysis.episodes), f, row)
        for f, row in zip(shown, rows, strict=True)
    ]
