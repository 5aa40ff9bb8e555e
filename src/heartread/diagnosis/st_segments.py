"""ST elevation and depression in contiguous leads.

The limits are those of the Fourth Universal Definition of Myocardial Infarction (2018).
"""

from collections.abc import Collection, Iterator, Mapping
from itertools import combinations, pairwise

from heartread.diagnosis.finding import Finding, possible
from heartread.diagnosis.lead_sets import CHEST
from heartread.diagnosis.measurements import Amplitudes
from heartread.leads import TWELVE
from heartread.recording import Patient
from heartread.rhythm.episodes import Severity

_CONTIGUOUS = (("I", "aVL"), *combinations(("II", "III", "aVF"), 2), *pairwise(CHEST))
_ELEVATION_MV, _DEPRESSION_MV = 0.1, -0.05
_LEVEL_MV = 0.02  # a segment that rises less in 60 ms counts as horizontal
_RIGHT_CHEST = {"V1", "V2", "V3", "V4"}


def st_findings(
    amplitudes: Mapping[str, Amplitudes], patient: Patient, *, wide: bool, hypertrophy: bool
) -> Iterator[Finding]:
    """A `wide` QRS and left ventricular `hypertrophy` shift the ST segment by themselves."""
    levels = {
        lead: (heights.st_j_mv, heights.st_60_mv)
        for lead, heights in amplitudes.items()
        if heights.st_j_mv is not None and heights.st_60_mv is not None
    }
    # It must hold at both points, or a J point marked a little early would make one.
    raised = _contiguous([n for n, both in levels.items() if min(both) >= _limit(n, patient)])
    lowered = _contiguous(
        [name for name, (at_j, later) in levels.items() if not wide and _is_depressed(at_j, later)]
    )
    if raised:
        secondary = (wide or hypertrophy) and _RIGHT_CHEST.issuperset(raised)
        marked = any(min(levels[lead]) >= 2 * _limit(lead, patient) for lead in raised)
        grave = not secondary and not wide and (marked or lowered)
        yield Finding(
            possible(f"ST elevation in {', '.join(raised)}", secondary),
            severity=Severity.SERIOUS if grave else Severity.ABNORMAL,
            doubtful=secondary,
        )
    if lowered:
        yield Finding(f"ST depression in {', '.join(lowered)}")


def _is_depressed(at_j: float, later: float) -> bool:
    """A segment that slopes upwards must be twice as low."""
    return max(at_j, later) <= _DEPRESSION_MV * (1 if later - at_j <= _LEVEL_MV else 2)


def _limit(lead: str, patient: Patient) -> float:
    if lead not in ("V2", "V3"):
        return _ELEVATION_MV
    if patient.sex == "female":
        return 0.15
    return 0.25 if patient.sex == "male" and patient.age is not None and patient.age < 40 else 0.2


def _contiguous(leads: Collection[str]) -> list[str]:
    paired = {lead for pair in _CONTIGUOUS if set(pair) <= set(leads) for lead in pair}
    return [lead for lead in TWELVE if lead in paired]
