"""A stretch of signal on ECG paper, with what was found in it: geometry in millimetres."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from heartread.analysis import Analysis
from heartread.arrays import Array
from heartread.beats.quality import USABLE
from heartread.beats.reading import Reading
from heartread.beats.vocabulary import KINDS
from heartread.leads import telling_leads
from heartread.recording import Recording
from heartread.report.traces import (
    MARGIN_MM,
    MM_PER_S,
    SMALL_MV,
    broken_path,
    envelope,
    extent,
    gain_for,
)
from heartread.report.wording import category_name
from heartread.rhythm.doubts import SURE, is_doubtful
from heartread.rhythm.episodes import Category, Episode, conducted_p_waves, spans_of_kind

STRIP_S = 10.0
WIDTH_MM = MARGIN_MM + STRIP_S * MM_PER_S
LABELS_MM = 10
"""Above the traces, for labels and intervals."""
_POINTS = 2500
_LOWEST_MM, _TALLEST_WAVE_MM, _TALLEST_MM = 20, 42, 45
_ROW_ON_PHONE_MM, _CUT_REACH_MM = 87, 7


class Span(NamedTuple):
    x: float
    width: float


class BeatMark(NamedTuple):
    x: float
    label: str
    letter: str
    """The label, or L or R for bundle branch block."""
    confidence: float
    doubtful: bool


class EpisodeMark(NamedTuple):
    span: Span
    name: str
    category: Category
    shaded: bool
    """As a stretch without beats is."""


@dataclass(frozen=True)
class Trace:
    lead: str
    gain: float | None
    """In mm/mV; None if the recording has no voltage scale."""
    top: float
    height: float
    path: str
    """SVG path data, in tenths of a millimetre about the middle of its height."""
    relied: list[tuple[Span, float]] = field(default_factory=list)
    """What a model relied on, and how much, from 0 to 1."""


@dataclass
class PaperStrip:
    start_s: float
    end_s: float
    traces: list[Trace]
    beats: list[BeatMark] = field(default_factory=list)
    intervals: list[tuple[float, int]] = field(default_factory=list)
    episodes: list[EpisodeMark] = field(default_factory=list)
    p_waves: list[tuple[float, bool]] = field(default_factory=list)
    """Each with whether it was conducted."""
    waves: list[tuple[Span, str]] = field(default_factory=list)
    """Each with its name: P, QRS or T."""
    brackets: list[tuple[Span, str]] = field(default_factory=list)
    circled: float | None = None

    @property
    def width(self) -> float:
        return round(self.x(self.end_s), 1)

    @property
    def height(self) -> float:
        return self.traces[-1].top + self.traces[-1].height + 5 * bool(self.brackets)

    def x(self, time_s: float) -> float:
        return round(MARGIN_MM + (time_s - self.start_s) * MM_PER_S, 2)

    def holds(self, start_s: float, end_s: float) -> bool:
        return self.start_s <= start_s and end_s <= self.end_s

    def span(self, start_s: float, end_s: float) -> Span:
        """Cut to the strip."""
        left, right = (self.x(min(max(t, self.start_s), self.end_s)) for t in (start_s, end_s))
        return Span(left, round(right - left, 2))

    def phone_rows(self) -> list[Span]:
        """The parts that stand under each other on a narrow screen, cut between T and P waves."""
        gaps = [a.x + 0.65 * (b.x - a.x) for a, b in pairwise(self.beats)]
        cuts = [0.0]
        for aim in range(_ROW_ON_PHONE_MM, int(self.width) - _CUT_REACH_MM, _ROW_ON_PHONE_MM):
            near = [gap for gap in gaps if abs(gap - aim) <= _CUT_REACH_MM]
            cuts.append(round(min(near, key=lambda gap: abs(gap - aim), default=aim), 1))
        return [Span(left, round(right - left, 1)) for left, right in pairwise([*cuts, self.width])]


def signal_strips(
    recording: Recording, start_s: float, end_s: float, leads: Sequence[int], has_beats: bool = True
) -> list[PaperStrip]:
    """Ten seconds to a strip, and one gain for each lead in all of them.

    A small signal is enlarged only if it `has_beats`: enlarged, asystole would look like VF.
    """
    n_strips = max(math.ceil((end_s - start_s) / STRIP_S - 0.005), 1)
    bounds = [(at, min(at + STRIP_S, end_s)) for at in start_s + STRIP_S * np.arange(n_strips)]
    pieces = [_thinned(recording, start, end, leads) for start, end in bounds]
    sizes = [[np.ptp(extent(lead)) for lead in samples.T] for _, samples in pieces]
    usual_sizes = np.quantile(sizes, 0.8, axis=0)  # one artefact does not shrink every strip
    may_enlarge = has_beats and usual_sizes.max() < SMALL_MV
    gains = [gain_for(size, _TALLEST_WAVE_MM, may_enlarge) for size in usual_sizes.tolist()]
    strips = []
    for (start, end), (x, samples) in zip(bounds, pieces, strict=True):
        traces: list[Trace] = []
        for lead, gain, signal in zip(leads, gains, samples.T, strict=True):
            top = traces[-1].top + traces[-1].height if traces else LABELS_MM
            height, path = _fitted(x, gain * signal)
            scale = gain if recording.calibrated else None
            traces.append(Trace(recording.leads[lead], scale, top, height, path))
        strips.append(PaperStrip(float(start), float(end), traces))
    return strips


def _thinned(
    recording: Recording, start_s: float, end_s: float, leads: Sequence[int]
) -> tuple[Array, Array]:
    first = round(start_s * recording.fs)
    places, samples = envelope(
        recording.read(first, round(end_s * recording.fs))[:, leads], _POINTS
    )
    return MARGIN_MM + ((first + places) / recording.fs - start_s) * MM_PER_S, samples


def _fitted(x: Array, signal_mm: Array) -> tuple[float, str]:
    """The height of paper that a signal needs, and its path."""
    low, high = extent(signal_mm, 0)
    if high - low > _TALLEST_MM:
        low, high = extent(signal_mm)
    height = min(max(5 * math.ceil((high - low + 1) / 5), _LOWEST_MM), _TALLEST_MM)
    y = np.clip((low + high) / 2 - signal_mm, -height / 2, height / 2)
    return height, broken_path(x, np.where(np.isfinite(signal_mm), y, np.nan))


def drawn_leads(analysis: Analysis, most: int = 3) -> list[int]:
    """The leads that tell most. Where there is a choice, a bad one makes way for a good one."""
    names = analysis.recording.leads
    good = [at for at, quality in enumerate(analysis.lead_quality or ()) if quality >= USABLE]
    among = good if good and len(names) > most else range(len(names))
    return [among[at] for at in telling_leads([names[at] for at in among], most)]


def labelled_strips(
    analysis: Analysis, start_s: float, end_s: float, leads: Sequence[int]
) -> list[PaperStrip]:
    """With beats, intervals and episodes, and with P waves where there is block or a pause."""
    reading = analysis.reading
    first, stop = np.searchsorted(reading.times, [start_s, end_s]).tolist()
    strips = signal_strips(analysis.recording, start_s, end_s, leads, has_beats=stop > first)
    episodes = [e for e in analysis.episodes if e.start_s < end_s and e.end_s > start_s]
    undecided = spans_of_kind(episodes, "wide_complex_tachycardia").tolist()
    for strip in strips:
        rows = slice(*np.searchsorted(reading.times, [strip.start_s, strip.end_s]))
        beats = reading.beats[rows][["time", "kind", "confidence"]].tolist()
        for time, kind, confidence in beats:
            names = KINDS[kind].label, beat_letter(kind)
            doubtful = confidence < SURE or any(a <= time <= b for a, b in undecided)
            strip.beats.append(BeatMark(strip.x(time), *names, confidence, doubtful))
        strip.intervals = [
            (strip.x(time - interval / 2), round(1000 * interval))
            for time, interval in zip(reading.times[rows], reading.intervals[rows], strict=True)
            if time - interval >= strip.start_s
        ]
        in_view = [e for e in episodes if e.start_s < strip.end_s and e.end_s > strip.start_s]
        strip.episodes = [
            EpisodeMark(
                strip.span(e.start_s, e.end_s),
                category_name(e.category, is_doubtful(e, reading)),
                e.category,
                e.interrupts_beats or e.kind == "pause",
            )
            for e in in_view
            if e.category.lane
        ]
        if any(episode.kind in ("av_block", "pause") for episode in in_view):
            mark_p_waves(strip, reading, in_view)
    return strips


def beat_letter(kind: int) -> str:
    return KINDS[kind].type if KINDS[kind].label == "N" else KINDS[kind].label


def mark_p_waves(strip: PaperStrip, reading: Reading, episodes: Sequence[Episode]) -> None:
    rows = slice(*np.searchsorted(reading.p_waves, [strip.start_s, strip.end_s]))
    places = map(strip.x, reading.p_waves[rows].tolist())
    conducted = conducted_p_waves(reading, episodes)[rows].tolist()
    strip.p_waves = list(zip(places, conducted, strict=True))
