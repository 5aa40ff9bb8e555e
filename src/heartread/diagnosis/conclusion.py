"""From probabilities, measurements and the beat analysis to a few lines that agree."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from heartread.diagnosis.beat_facts import BeatFacts
from heartread.diagnosis.finding import LIKELY, Finding, likeliest, stated
from heartread.diagnosis.measurements import Amplitudes, Measurements
from heartread.diagnosis.rhythm_findings import (
    BLOCKS,
    has_pr_interval,
    is_ventricular,
    rhythm_findings,
)
from heartread.diagnosis.shape_findings import (
    NEED_P_WAVES,
    SHAPES,
    WIDE_MS,
    WIDE_QRS,
    credible,
    measured_findings,
    rules_out_low_voltage,
    unexplained_classes,
    worth_naming,
)
from heartread.diagnosis.st_segments import st_findings
from heartread.diagnosis.statements import Diagnosis, present_statements
from heartread.diagnosis.vocabulary import NAMES, as_statements
from heartread.recording import Patient
from heartread.rhythm.episodes import Severity

__all__ = ["CAVEAT", "Conclusion", "Finding", "Observations", "conclude"]

CAVEAT = "The model is for adults, and it cannot exclude an acute infarct."
_BLOCK, _SIDES = "bundle_branch_block", as_statements(("CLBBB", "CRBBB"))
_HIDE_THE_ST_SEGMENT = {"CLBBB", "WPW"}


@dataclass(frozen=True)
class Conclusion:
    headline: str
    findings: tuple[Finding, ...] = ()
    """The worst first."""
    caveat: str = CAVEAT

    @property
    def severity(self) -> Severity:
        return max((finding.severity for finding in self.findings), default=Severity.NONE)

    def names(self, *codes: str) -> bool:
        return any(finding.label in as_statements(codes) for finding in self.findings)


@dataclass(frozen=True)
class Observations:
    """All that a conclusion rests on."""

    diagnoses: Sequence[Diagnosis]
    measured: Measurements
    facts: BeatFacts = field(default_factory=BeatFacts)
    amplitudes: Mapping[str, Amplitudes] = field(default_factory=dict)
    patient: Patient = field(default_factory=Patient)
    abnormal: Collection[str] = ()
    """The user's own labels that the model's card calls abnormal."""
    limit: str | None = None
    """Why these leads cannot show that the ECG is normal, if they cannot."""
    swap: str | None = None
    """The electrodes that look swapped, if any."""


def conclude(seen: Observations) -> Conclusion:
    present = present_statements(seen.diagnoses)
    findings = list(rhythm_findings(present, seen.measured, seen.facts))
    if seen.swap:
        findings.append(Finding(f"Electrodes look swapped: {seen.swap}", doubtful=True))
    elif not is_ventricular(seen.facts):
        findings = _with_shape(findings, present, seen)
    findings += _own_classes(seen)
    normal = [d.present for d in seen.diagnoses if d.code == "NORM" and d.present is not None]
    limit = seen.limit or (None if normal else "This model does not judge whether an ECG is normal")
    if limit and not seen.swap:
        findings.append(Finding(limit, severity=Severity.NONE))
    elif not any(normal) and all(finding.minor for finding in findings):
        findings.append(Finding("Not clearly normal, with no specific finding", doubtful=True))
    findings.sort(key=lambda finding: (-finding.severity, finding.doubtful))
    return Conclusion(_headline(findings, bool(limit), bool(seen.swap)), tuple(findings))


def _with_shape(
    rhythm: list[Finding], present: Mapping[str, Diagnosis], seen: Observations
) -> list[Finding]:
    measured, facts = seen.measured, seen.facts
    has_pr = has_pr_interval(present, facts, measured.rate_bpm)
    hidden = () if has_pr else NEED_P_WAVES
    candidates = [d for d in present.values() if d.code not in hidden]
    if "LVOLT" in present and rules_out_low_voltage(seen.amplitudes):
        candidates.remove(present["LVOLT"])
    if facts.prevails(_BLOCK) and "WPW" not in present:
        # The beats show a block, so the diagnosis model is asked only for its side.
        sides = [d for d in seen.diagnoses if d.label in _SIDES and d.present is not None]
        candidates = [d for d in candidates if d.code not in WIDE_QRS] + sides
    allowed = credible(candidates, measured)
    named = worth_naming(allowed)
    sure = [code for code, d in named.items() if d.label in _SIDES and facts.touches(_BLOCK)]
    rhythm = [finding for finding in rhythm if not (sure and finding.category == _BLOCK)]
    st = [] if named.keys() & _HIDE_THE_ST_SEGMENT else list(_st_segments(seen, named))
    # The measured shift names its leads, and so says more than the model's statement.
    repeats = {"STE_" if "elevation" in finding.text else "STD_" for finding in st}
    statements = [
        replace(stated(d, doubtful=False), probability=None) if code in sure else stated(d)
        for code, d in named.items()
        if code not in repeats
    ]
    # A class is not named for the sake of what the rhythm hides, or another line says better.
    accounted_for = {*named, *(present.keys() & {*hidden, "2AVB", "3AVB"})}
    if (measured.qrs_ms or 0) >= WIDE_MS or facts.touches(_BLOCK, *BLOCKS):
        accounted_for.add("IVCD")
    if st:
        accounted_for.add("NST_")
    answers = {d.label: d for d in seen.diagnoses if d.level != "statement"}
    findings = [
        *rhythm,
        *st,
        *statements,
        *unexplained_classes(answers, as_statements(accounted_for)),
        *measured_findings(measured, [*named, *["IVCD"] * facts.prevails(_BLOCK)], has_pr),
    ]
    if all(finding.minor for finding in findings):
        rare = (d for d in seen.diagnoses if d.present is None and d.probability >= LIKELY)
        unvalidated = [d for d in rare if d.level == "statement" and d.code in SHAPES]
        doubts = allowed + ([] if seen.limit else credible(unvalidated, measured))
        if doubt := likeliest(doubts):
            findings.append(stated(doubt, doubtful=True))
    return findings


def _st_segments(seen: Observations, named: Collection[str]) -> Iterator[Finding]:
    if seen.facts.touches("atrial_flutter"):  # flutter waves run through the ST segment
        return iter(())
    wide = (seen.measured.qrs_ms or 0) >= 120
    hypertrophy = any(code in named for code in ("LVH", "VCLVH"))
    return st_findings(seen.amplitudes, seen.patient, wide=wide, hypertrophy=hypertrophy)


def _own_classes(seen: Observations) -> Iterator[Finding]:
    """The others of a user's classes are scores, which say nothing of health."""
    for diagnosis in seen.diagnoses:
        if diagnosis.present and diagnosis.label not in NAMES and diagnosis.label in seen.abnormal:
            yield stated(diagnosis)


def _headline(findings: Sequence[Finding], limited: bool, swapped: bool) -> str:
    if any(not finding.minor and not finding.doubtful for finding in findings):
        return "Abnormal ECG"
    worst = findings[0]
    if worst.severity >= Severity.SERIOUS:
        return "Possibly abnormal ECG"
    if swapped:
        return "Check the electrodes"
    if worst.severity == Severity.ABNORMAL:
        return "Uncertain findings" if limited else "Borderline ECG"
    if limited:
        return "Limited check, with no major finding"
    return "Normal ECG" if worst.severity == Severity.NONE else "Otherwise normal ECG"
