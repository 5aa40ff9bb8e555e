"""The report's strips: a short recording whole, or else one for each moment, with its evidence."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from heartread.analysis import Analysis
from heartread.arrays import nearest
from heartread.beats.evidence import BeatEvidence
from heartread.beats.vocabulary import LABEL_MEANINGS
from heartread.report import reasons
from heartread.report.examples import Moment, background_moments, every_moment, finding_moments
from heartread.report.paper import (
    STRIP_S,
    PaperStrip,
    Span,
    beat_letter,
    drawn_leads,
    labelled_strips,
)
from heartread.report.templates import Sketch, sketches
from heartread.report.traces import BEFORE_S, MM_PER_S
from heartread.rhythm.episodes import CATEGORY_BY_KEY

_LONGEST_WHOLE_S = 125
_N_ATTENDED = 4
_SAME_BEAT_S = 0.12  # evidence has the detector's times, which are refined later
_KEY = (
    ("N", "N", "normal"),
    ("N", "L", "left bundle branch block"),
    ("N", "R", "right bundle branch block"),
    *((label, label, meaning) for label, meaning in LABEL_MEANINGS.items() if label != "N"),
    ("N", "?", "doubtful"),
    ("Q", "p", "conducted P wave"),
    ("av_block", "P", "P wave that is not conducted"),
)


@dataclass(frozen=True)
class Reasons:
    label: str
    sentences: list[str]
    own: Sketch
    relied: list[tuple[Span, float]]
    attended: list[tuple[Sketch, str, float, float]]
    """Each other beat's drawing, label, seconds from this one, and share of the attention."""


@dataclass
class CaptionedStrip:
    paper: PaperStrip
    moments: list[Moment] = field(default_factory=list)
    reasons: Reasons | None = None


def is_drawn_whole(analysis: Analysis) -> bool:
    return analysis.recording.duration_s <= _LONGEST_WHOLE_S


def report_strips(analysis: Analysis) -> list[CaptionedStrip]:
    leads, total = drawn_leads(analysis), analysis.recording.duration_s
    if is_drawn_whole(analysis):
        strips = [CaptionedStrip(paper) for paper in labelled_strips(analysis, 0, total, leads)]
        for moment in every_moment(analysis):
            time = moment.start_s if moment.beat is None else analysis.reading.times[moment.beat]
            _show(analysis, strips[int(np.clip(time // STRIP_S, 0, len(strips) - 1))], moment)
        return strips
    strips = []
    for moment in (*finding_moments(analysis), *background_moments(analysis)):
        needed = max(moment.start_s, 0), min(moment.end_s, total)
        strip = next((strip for strip in strips if strip.paper.holds(*needed)), None)
        if strip is None or (moment.bracket and strip.paper.brackets):
            start = float(np.clip((sum(needed) - STRIP_S) / 2, 0, total - STRIP_S))
            (paper,) = labelled_strips(analysis, start, start + STRIP_S, leads)
            strips.append(strip := CaptionedStrip(paper))
        _show(analysis, strip, moment)
    return strips


def key(strips: Sequence[CaptionedStrip]) -> list[tuple[str, str, str]]:
    """The style, mark and meaning of each mark that is on these strips."""
    papers = [strip.paper for strip in strips]
    shown = {beat.letter for paper in papers for beat in paper.beats}
    shown |= {"?" for paper in papers if any(beat.doubtful for beat in paper.beats)}
    shown |= {"p" if conducted else "P" for paper in papers for _, conducted in paper.p_waves}
    return [(style, mark, meaning) for style, mark, meaning in _KEY if mark in shown]


def _show(analysis: Analysis, strip: CaptionedStrip, moment: Moment) -> None:
    """Add a moment to a strip. The first that has evidence shows it."""
    paper = strip.paper
    strip.moments.append(moment)
    if moment.bracket:
        paper.brackets.append((paper.span(moment.start_s, moment.end_s), moment.bracket))
    if strip.reasons or moment.beat is None:
        return
    evidence = analysis.beat_evidence(moment.beat)
    if evidence is None or not paper.holds(evidence.time_s, evidence.time_s):
        return
    # AF is told from the timing of many beats, and not from the waveform of one.
    by_shape = moment.style not in CATEGORY_BY_KEY or CATEGORY_BY_KEY[moment.style].kind != "af"
    for part in evidence.parts if by_shape else ():
        for trace in paper.traces:
            if trace.lead == analysis.recording.leads[part.lead]:
                trace.relied.append((paper.span(part.start_s, part.end_s), part.weight))
    paper.circled = paper.x(analysis.reading.times[moment.beat])
    strip.reasons = _reasons(analysis, moment.beat, evidence, by_shape)


def _reasons(analysis: Analysis, row: int, evidence: BeatEvidence, by_shape: bool) -> Reasons:
    reading, lead = analysis.reading, int(np.argmax(evidence.lead_weights))
    rows = nearest(np.array([time for time, _ in evidence.attended]), reading.times, _SAME_BEAT_S)
    attended = list(compress(evidence.attended, rows >= 0))[:_N_ATTENDED]  # some were no beats
    times = np.array([evidence.time_s, *(time for time, _ in attended)])
    own, *others = sketches(analysis.recording, times[:, None], lead)
    letter, *letters = map(
        beat_letter, reading.beats["kind"][[row, *rows[rows >= 0][:_N_ATTENDED]]]
    )
    origin_s = evidence.time_s - BEFORE_S
    relied = [
        (Span((p.start_s - origin_s) * MM_PER_S, (p.end_s - p.start_s) * MM_PER_S), p.weight)
        for p in evidence.parts
        if p.lead == lead and by_shape
    ]
    return Reasons(
        letter,
        reasons.sentences(analysis, row, evidence),
        own,
        relied,
        [
            (sketch, label, time - evidence.time_s, weight)
            for sketch, label, (time, weight) in zip(others, letters, attended, strict=True)
        ],
    )
