"""A conclusion's lines on rhythm. The beats and episodes are their source wherever they can be."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from heartread.diagnosis.beat_facts import BeatFacts
from heartread.diagnosis.finding import LIKELY, Finding, likeliest, possible, stated
from heartread.diagnosis.measurements import Measurements
from heartread.diagnosis.statements import Diagnosis
from heartread.rhythm.episodes import CATEGORY_BY_KEY, FAST_BPM, VERY_SLOW_BPM, Severity

Statements = Mapping[str, Diagnosis]
"""The statements that are present, by code."""

SINUS = ("SR", "SBRAD", "STACH", "SARRH")
AF = ("atrial_flutter", "atrial_fibrillation", "af")
VENTRICULAR = ("sustained_vt", "vt", "wide_complex_tachycardia", "ventricular_run")
BLOCKS = {"third_degree_block": "3AVB", "av_block": "2AVB"}
_OTHER_RHYTHMS = (*VENTRICULAR, "third_degree_block", "svt", "supraventricular_run", "pacing")
_RATES = ("bradycardia", "tachycardia", "marked_bradycardia", "marked_tachycardia")
# The statements that say the same as a category or a kind of beat, and so can show evidence for it.
_SAYS_THE_SAME = {
    "atrial_flutter": ("AFLT", "AFIB"),
    "atrial_fibrillation": ("AFIB", "AFLT"),
    "af": ("AFIB", "AFLT"),
    "svt": ("SVTAC", "PSVT"),
    "pacing": ("PACE",),
    **{key: (code,) for key, code in BLOCKS.items()},
    **{f"{origin}ventricular_bigeminy": ("BIGU",) for origin in ("", "supra")},
    **{f"{origin}ventricular_trigeminy": ("TRIGU",) for origin in ("", "supra")},
    "V": ("PVC",),
    "S": ("PAC",),
    "Q": ("PACE",),
}
_ODD_BEATS = {
    "Q": ("Paced beats", Severity.ABNORMAL),
    "escape": ("Ventricular escape beats", Severity.ABNORMAL),
    "V": ("Premature ventricular beats", Severity.MINOR),
    "S": ("Premature supraventricular beats", Severity.MINOR),
}
_SLOW_BPM, _FASTEST_MINOR_BPM = 60, 130
_SINUS_P_AXIS = range(-15, 106)


def is_ventricular(facts: BeatFacts) -> bool:
    """Whether the median beat began in the ventricles, so that its shape tells nothing more."""
    return facts.typical_label in ("V", "Q") or facts.prevails(*VENTRICULAR)


def has_pr_interval(present: Statements, facts: BeatFacts, rate_bpm: float) -> bool:
    block = _block(present, facts)
    return not (
        is_ventricular(facts)
        or facts.touches(*AF, *BLOCKS)
        or facts.prevails("svt", "pacing")
        or (block and block.probability >= LIKELY)
        or _tachycardia(present, facts, rate_bpm)
    )


def rhythm_findings(
    present: Statements, measured: Measurements, facts: BeatFacts
) -> Iterator[Finding]:
    """The strip's rhythm, and every finding of the beat analysis in the whole recording."""
    block = _block(present, facts)
    tachycardia = _tachycardia(present, facts, measured.rate_bpm)
    named = facts.touches(*AF) or facts.prevails(*_OTHER_RHYTHMS)
    if block:
        yield stated(block)
        named |= block.code == "3AVB" and block.probability >= LIKELY
    if tachycardia and "svt" not in facts.episodes:
        yield stated(tachycardia)
    own = None
    if not named and not tachycardia:
        blocked = bool(block) or facts.touches(*BLOCKS)
        yield (own := _underlying_rhythm(present, measured, facts, blocked))
    for key, seen in facts.episodes.items():
        category = CATEGORY_BY_KEY[key]
        if key in _RATES and own and key in own.text:  # as in "Sinus bradycardia"
            continue
        text = possible(category.name, seen.doubtful and not category.doubtful)
        if seen.share == 0 and category.severity > Severity.MINOR and not category.doubtful:
            text += ", in another part of the recording"
        label = _evidence_for(key, present) if seen.share else None
        yield Finding(text, label, None, category.severity, seen.doubtful, key)
    for name, doubtful in facts.odd_beats.items():
        text, severity = _ODD_BEATS[name]
        if name != "Q" or "pacing" not in facts.episodes:
            label = _evidence_for(name, present)
            yield Finding(possible(text, doubtful), label, None, severity, doubtful)
    pacing = present.get("PACE")
    if pacing and pacing.probability >= LIKELY and not _has_paced_beats(facts):
        text = "Possible pacemaker, with no paced ventricular beat"
        yield replace(stated(pacing), text=text, doubtful=True)


def _has_paced_beats(facts: BeatFacts) -> bool:
    return "pacing" in facts.episodes or "Q" in facts.odd_beats


def _evidence_for(key: str, present: Statements) -> str | None:
    return next((present[c].label for c in _SAYS_THE_SAME.get(key, ()) if c in present), None)


def _block(present: Statements, facts: BeatFacts) -> Diagnosis | None:
    """The model's AV block, where the beat analysis has none and leaves room for one."""
    if facts.episodes.keys() & BLOCKS.keys() or facts.touches(*AF) or facts.typical_label == "Q":
        return None
    return likeliest(present[code] for code in BLOCKS.values() if code in present)


def _tachycardia(present: Statements, facts: BeatFacts, rate_bpm: float) -> Diagnosis | None:
    """The model's SVT, which the beats cannot show when it lasts throughout."""
    if rate_bpm <= FAST_BPM or is_ventricular(facts) or facts.touches(*AF):
        return None
    best = likeliest(present[code] for code in ("SVTAC", "PSVT", *SINUS) if code in present)
    return None if best is None or best.code in SINUS else best


def _underlying_rhythm(
    present: Statements, measured: Measurements, facts: BeatFacts, blocked: bool
) -> Finding:
    """The model or the P waves say whether it is sinus rhythm; the rate says how it is named."""
    rate, sinus = measured.rate_bpm, likeliest(present[code] for code in SINUS if code in present)
    has_p_waves = measured.pr_ms or facts.touches("av_block")
    undisputed = sinus and not present.keys() & {"AFIB", "AFLT"}
    if is_ventricular(facts) or not (has_p_waves or undisputed):
        return Finding(f"Undetermined rhythm, {rate} a minute", doubtful=True)
    if not sinus and measured.p_axis_deg not in (None, *_SINUS_P_AXIS):
        return Finding("Possible ectopic atrial rhythm", doubtful=True)
    name, severity = "rhythm", Severity.NONE
    if not blocked and not _SLOW_BPM <= rate <= FAST_BPM:  # in block, the atria beat faster
        name = "bradycardia" if rate < _SLOW_BPM else "tachycardia"
        usual = VERY_SLOW_BPM <= rate <= _FASTEST_MINOR_BPM
        severity = Severity.MINOR if usual else Severity.ABNORMAL
    varying = ", with sinus arrhythmia" * ("SARRH" in present and not blocked)
    return Finding(f"Sinus {name}{varying}", sinus.label if sinus else None, severity=severity)
