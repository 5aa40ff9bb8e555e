"""The result for someone who recorded their own ECG with a watch or a chest strap."""

from dataclasses import dataclass

from heartread.analysis import Analysis
from heartread.diagnosis.lead_sets import LIMB
from heartread.report.wording import category_name, in_sentence
from heartread.rhythm.doubts import all_doubtful, doubtful_beats
from heartread.rhythm.episodes import CATEGORY_BY_KEY, SUSTAINED_S, Severity, by_category

_ADVICE = {
    Severity.CRITICAL: "This may be dangerous. If it is happening now, or with fainting, chest "
    "pain or breathlessness, call the emergency number. Otherwise, have a doctor see it today.",
    Severity.SERIOUS: "Have a doctor see this recording today.",
    Severity.ABNORMAL: "Show this recording to a doctor in the next few days, unless your doctor "
    "already knows of this finding.",
    Severity.MINOR: "These findings are common, and mostly harmless. Mention them to a doctor if "
    "you feel them often or have heart disease.",
    Severity.NONE: "Nothing was found in this recording that needs a doctor.",
}
_ONLY_DOUBTS = (
    "Part of this recording may show something serious, or only a poor signal. If you felt faint "
    "or unwell at that time, have a doctor see it today. Otherwise, sit still and record again."
)
_UNREADABLE = (
    "Too little of this recording could be read to say anything about your heart. Moisten the "
    "skin, rest your arms, sit still and record again."
)
_PARTLY_UNREADABLE = " But a part could not be read, and may hide something."
_BEATS = {
    "V": ("Ventricular beats", "Extra beats from the lower chambers. Most people have a few."),
    "S": ("Supraventricular beats", "Extra beats from the upper chambers. Most people have a few."),
}
_FROM_SHAPE = "The shape of the beats suggests this. A full ECG at a doctor's can tell for sure."
_MANY_EXTRA_BEATS = 0.1
_MOSTLY_READABLE, _NEARLY_ALL = 0.5, 0.9


@dataclass(frozen=True)
class PlainWords:
    advice: str
    severity: Severity
    meanings: list[tuple[str, str]]
    """Each finding's name, and what it is."""


def plain_words(analysis: Analysis) -> PlainWords | None:
    """For what such devices record: one lead, or the limb leads alone."""
    leads, summary = analysis.recording.leads, analysis.summary
    if len(leads) > 1 and set(leads) != set(LIMB):
        return None
    meanings, sure, doubted = [], Severity.NONE, Severity.NONE
    for category, episodes in by_category(analysis.episodes).items():
        if category.is_finding:
            doubtful = all_doubtful(episodes, analysis.reading)
            meanings.append((category_name(category, doubtful), category.plain))
            if category.doubtful:
                doubted = max(doubted, category.severity)
            else:
                sure = max(sure, category.severity)
            if (
                category.kind == "wide_complex_tachycardia"
                and episodes[0].duration_s >= SUSTAINED_S
            ):
                sure = Severity.CRITICAL  # it is VT until a doctor shows otherwise
    # Beside a grave finding, that most people have extra beats would be false comfort.
    for label, (name, meaning) in _BEATS.items() if sure < Severity.SERIOUS else ():
        if count := summary.beats_by_label[label]:
            many = count > _MANY_EXTRA_BEATS * summary.n_beats
            unsure = doubtful_beats(analysis.reading)[analysis.reading.labels == label].all()
            name = f"Possible {in_sentence(name)}" if unsure else name
            meanings.append((name, meaning + " This recording has many." * many))
            sure = max(sure, Severity.ABNORMAL if many else Severity.MINOR)
    named = {category.kind for category in by_category(analysis.episodes)}
    for finding in analysis.resting.conclusion.findings if analysis.resting else ():
        row = CATEGORY_BY_KEY.get(finding.category or "")
        if not finding.minor and not (row and row.kind in named):
            meanings.append((finding.text, row.plain if row else _FROM_SHAPE))
            sure = max(sure, finding.severity)
    advice, readable = (
        _ADVICE[sure],
        summary.readable_s / summary.duration_s * bool(summary.n_beats),
    )
    if doubted > sure:
        advice = _ONLY_DOUBTS + f" {advice}" * (sure >= Severity.ABNORMAL)
    elif sure <= Severity.MINOR and readable < _MOSTLY_READABLE:
        advice = _UNREADABLE
    elif sure <= Severity.MINOR and readable < _NEARLY_ALL:
        advice += _PARTLY_UNREADABLE
    return PlainWords(advice, max(sure, doubted), meanings)
