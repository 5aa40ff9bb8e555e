"""A beat's evidence in sentences."""

import numpy as np

from heartread.analysis import Analysis
from heartread.beats.evidence import BeatEvidence
from heartread.report.wording import BEAT_NAMES, percent

_NEARBY = 8
_CLASSES = BEAT_NAMES | {"N": "normal or bundle branch block"}


def sentences(analysis: Analysis, row: int, evidence: BeatEvidence) -> list[str]:
    likely = sorted(evidence.probabilities.items(), key=lambda item: -item[1])[:2]
    odds = ", ".join(f"{_CLASSES.get(name, name).lower()} {percent(p)}" for name, p in likely)
    said = [f"The classifier gives {odds}."]
    reading = analysis.reading
    if reading.beats["corrected"][row]:
        said.append("A reviewer set its label.")
    elif likely[0][0] != reading.labels[row]:
        said.append("The rhythm around it decided its label.")
    first = max(row - _NEARBY, 0)
    interval, before = 1000 * reading.intervals[row], 1000 * reading.intervals[first:row]
    if not np.isnan(interval) and not np.isnan(before).all():
        usual = np.nanmean(before)
        said.append(f"It comes after {interval:.0f} ms, against {usual:.0f} ms for those before.")
    if reading.beats["af"][row] or evidence.af_probability > 0.2:
        said.append(
            f"AF here: {percent(evidence.af_probability)}, from timing and atrial activity."
        )
    if len(evidence.lead_weights) > 1:
        weight, lead = max(zip(evidence.lead_weights, analysis.recording.leads, strict=True))
        said.append(f"Lead {lead} carries {percent(weight)} of the weight.")
    return said
