"""Judging the Challenge 2015's alarms by what an analysis shows just before each."""

import numpy as np

from heartread.analysis import Analysis
from heartread.datasets.challenge2015 import ALARM_S, AlarmKind
from heartread.scoring.ec57 import Verdicts

BEFORE_S = 16.0
# The Challenge's limits are 5 beats under 40 a minute, 17 over 140, and 5 ventricular over 100.
# Its experts allowed some slack, and so do these.
_SLOW_INTERVALS, _SLOW_BPM = 3, 45
_FAST_INTERVALS, _FAST_BPM = 12, 130
_FEWEST_VT_BEATS = 4
_VF = {"vf", "possible_vf"}
_VT = {"vt", "sustained_vt", "wide_complex_tachycardia"}
_STILL = {"pause", "silent"}
_COST_OF_A_MISS = 5


def bears_out(analysis: Analysis, kind: AlarmKind) -> bool:
    """Whether the analysis shows the alarm's rhythm, or doubts it, in the 16 s before it."""
    start = ALARM_S - BEFORE_S
    recent = [e for e in analysis.episodes if e.end_s > start and e.start_s < ALARM_S]
    keys = {episode.category.key for episode in recent}
    runs = [e for e in recent if e.category.key in _VT and (e.n_beats or 0) >= _FEWEST_VT_BEATS]
    reading = analysis.reading
    intervals = reading.intervals[(reading.times > start) & (reading.times <= ALARM_S)]

    def rates(count: int) -> list[float]:
        sums = (intervals[at : at + count].sum() for at in range(len(intervals) - count + 1))
        return [60 * count / seconds for seconds in sums if np.isfinite(seconds)]

    match kind:
        case "asystole":
            return bool(keys & _STILL)
        case "bradycardia":
            return bool(keys & _STILL) or any(rate < _SLOW_BPM for rate in rates(_SLOW_INTERVALS))
        case "tachycardia":
            return bool(keys & _VF) or any(rate > _FAST_BPM for rate in rates(_FAST_INTERVALS))
        case "vt":
            return bool(runs or keys & _VF)
        case "vf":
            return bool(keys & _VF)


def challenge_score(alarms: Verdicts) -> float:
    """The share judged right, with a true alarm that was missed counted five times."""
    right = alarms.found + alarms.rejected
    return right / (right + alarms.false + _COST_OF_A_MISS * alarms.missed)
