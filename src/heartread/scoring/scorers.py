"""Scoring one record of each public database that has its own kind of reference."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from heartread.analysis import Analysis
from heartread.arrays import Array, without
from heartread.datasets.annotated import VF_RHYTHMS, read_reference
from heartread.datasets.challenge2011 import is_acceptable
from heartread.datasets.challenge2015 import ALARM_S, read_alarm, read_not_ecg
from heartread.datasets.challenge2017 import label_of
from heartread.datasets.pwave import read_p_waves
from heartread.formats import read
from heartread.recording import Recording
from heartread.rhythm.episodes import PAUSE_S, spans_of_kind
from heartread.scoring.alarms import bears_out
from heartread.scoring.ec57 import Tallies, Tally, Verdicts, match_times
from heartread.scoring.episodes import by_duration
from heartread.scoring.findings import (
    FINDINGS,
    compare_findings,
    spans_of_categories,
    stated_findings,
    true_findings,
)

Analyser = Callable[[Recording], Analysis]
Scorer = Callable[[Path, Analyser], Tallies]
P_WINDOW_S = 0.075
_NEARLY_A_PAUSE_S = PAUSE_S - 0.5


def _cudb(header: Path, analyse: Analyser) -> Tallies:
    analysis = analyse(read(header))
    true = read_reference(header).vf.clip(max=analysis.recording.duration_s)
    stated, doubted = (
        spans_of_categories(analysis.episodes, *keys) for keys in (["vf"], ["vf", "possible_vf"])
    )
    return {
        "vf_s": by_duration(true, stated),
        "vf_or_possible_vf_s": by_duration(true, doubted),
        "vf": Verdicts.of(len(true) > 0, len(stated) > 0),
    }


def _vfdb(header: Path, analyse: Analyser) -> Tallies:
    """What is marked as noise is not scored by duration, as the rhythm under it is unknown."""
    analysis, reference = analyse(read(header)), read_reference(header)
    end_s = analysis.recording.duration_s

    def seconds(true: Array, *keys: str) -> Tally:
        given = without(spans_of_categories(analysis.episodes, *keys), reference.unreadable)
        return by_duration(true, given)

    fast = reference.rhythm_spans("(VT", *VF_RHYTHMS, end_s=end_s)
    return {
        "vt_or_vf_s": seconds(fast, "vf", *FINDINGS["vt"]),
        "vf_s": seconds(reference.vf.clip(max=end_s), "vf"),
        **compare_findings(true_findings(reference, end_s), stated_findings(analysis.episodes)),
    }


def _challenge2011(header: Path, analyse: Analyser) -> Tallies:
    """An ECG is rejected if it gets no diagnoses, or a lead is left out of them."""
    if (acceptable := is_acceptable(header)) is None:
        return {}
    resting = analyse(read(header)).resting
    return {"unacceptable": Verdicts.of(not acceptable, not resting or bool(resting.left_out))}


def _challenge2014(header: Path, analyse: Analyser) -> Tallies:
    """No record holds VF. A pause is false where the reference has beats all through it."""
    analysis, times = analyse(read(header)), read_reference(header).times
    marks = np.array([0, *times, analysis.recording.duration_s])

    def is_false(start_s: float, end_s: float) -> bool:
        return bool(np.diff(marks.clip(start_s, end_s)).max() < _NEARLY_A_PAUSE_S)

    keys = {episode.category.key for episode in analysis.episodes}
    pause = any(is_false(*span) for span in spans_of_kind(analysis.episodes, "pause"))
    return {
        "qrs": match_times(times, analysis.reading.times),
        "vf_or_pause": Verdicts.of(False, pause or "vf" in keys),
        "vf": Verdicts.of(False, "vf" in keys),
        "pause": Verdicts.of(False, pause),
        "possible_vf": Verdicts.of(False, "possible_vf" in keys),
    }


def _challenge2015(header: Path, analyse: Analyser) -> Tallies:
    """Signal after the alarm is left out."""
    alarm = read_alarm(header)
    analysis = analyse(read(header).crop(0, ALARM_S))
    verdict = Verdicts.of(alarm.is_true, bears_out(analysis, alarm.kind))
    return {"alarms": verdict, f"{alarm.kind}_alarms": verdict}


def _challenge2017(header: Path, analyse: Analyser) -> Tallies:
    label, analysis = label_of(header), analyse(read(header))
    true = {"af": label == "A", "vf": False}
    if label == "N":
        true = dict.fromkeys(FINDINGS, False)
    return {
        "mostly_af": Verdicts.of(label == "A", (analysis.summary.af_burden or 0) > 0.5),
        **compare_findings(true, stated_findings(analysis.episodes)),
    }


def _not_ecg(header: Path, analyse: Analyser) -> Tallies:
    analysis = analyse(read_not_ecg(header))
    return {
        "beats": Verdicts.of(False, analysis.summary.n_beats > 0),
        "any_finding": Verdicts.of(False, bool(stated_findings(analysis.episodes))),
    }


def _pwave(file: Path, analyse: Analyser) -> Tallies:
    true = read_p_waves(file)
    given = analyse(read(true.header)).reading.p_waves
    return {"p_waves": match_times(true.times, given, P_WINDOW_S)}


SCORERS: dict[str, Scorer] = {
    "cudb": _cudb,
    "vfdb": _vfdb,
    "challenge2011": _challenge2011,
    "challenge2014": _challenge2014,
    "challenge2015": _challenge2015,
    "challenge2017": _challenge2017,
    "not-ecg": _not_ecg,
    "pwave": _pwave,
}
"""A name that ends in `_s` counts seconds."""
