"""What an analysis found, in sentences, the gravest first."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from heartread.analysis import Analysis
from heartread.report.wording import (
    BEAT_NAMES,
    Clock,
    category_name,
    conclusion,
    counted,
    duration,
    episode_size,
    share,
)
from heartread.rhythm.doubts import all_doubtful, doubtful_beats
from heartread.rhythm.episodes import (
    CATEGORY_BY_KEY,
    PAUSE_S,
    Category,
    Episode,
    Severity,
    by_category,
)

_ORIGINS = {"V": "ventricular", "S": "supraventricular"}
_AT_THE_END_S = 2.0
Groups = dict[Category, list[Episode]]


class FindingRow(NamedTuple):
    topic: str
    text: str
    style: str = ""
    """A label or a category's key, whose colour it takes; empty if it is no abnormality."""
    doubtful: bool = False
    severity: Severity = Severity.NONE


def findings(analysis: Analysis) -> list[FindingRow]:
    groups = by_category(analysis.episodes)
    found = list(_rhythms(analysis, groups))
    if analysis.status == "unreadable":
        return [*found, FindingRow("Unreadable", "no beats are reported", "unreadable")]
    summary = analysis.summary
    found += _ectopy(analysis, groups)
    if summary.n_beats and not (summary.af_burden or _concludes_af(analysis)):
        found.append(FindingRow(CATEGORY_BY_KEY["af"].name, "none found"))
    beats = f"{summary.n_beats:,}" + " outside VF" * bool(summary.vf_s)
    if rate := summary.mean_heart_rate_bpm:
        low, high = summary.min_heart_rate_bpm, summary.max_heart_rate_bpm
        beats += f", mean rate {rate:.0f} a minute"
        beats += f", from {low:.0f} to {high:.0f}" * (f"{low:.0f}" != f"{high:.0f}")
    readable = f"{share(summary.readable_s / summary.duration_s)} of {duration(summary.duration_s)}"
    if summary.vf_s:
        readable += f", of which {share(summary.vf_s / summary.readable_s)} is VF"
    found += [FindingRow("Beats", beats), FindingRow("Readable", readable)]
    if analysis.reviewed or analysis.n_corrections:
        topic = "Reviewed" if analysis.reviewed else "Review not finished"
        found.append(FindingRow(topic, f"{counted(analysis.n_corrections, 'correction')} included"))
    return sorted(found, key=lambda finding: not finding.style)


def _concludes_af(analysis: Analysis) -> bool:
    concluded = analysis.resting.conclusion.findings if analysis.resting else ()
    return any(CATEGORY_BY_KEY[f.category].kind == "af" for f in concluded if f.category)


def lasts_to_the_end(episode: Episode, analysis: Analysis) -> bool:
    """Whether neither a beat nor more than a moment of signal follows it."""
    last_beat = analysis.reading.times[-1:].max(initial=0)
    return bool(episode.end_s >= max(last_beat, analysis.summary.duration_s - _AT_THE_END_S))


def _when(episode: Episode, analysis: Analysis) -> str:
    if not lasts_to_the_end(episode, analysis):
        return f"from {Clock.of(analysis)(episode.start_s)}"
    if episode.start_s <= _AT_THE_END_S:
        return "throughout the recording"
    return f"from {Clock.of(analysis)(episode.start_s)} to the end of the recording"


def _rhythms(analysis: Analysis, groups: Groups) -> Iterator[FindingRow]:
    summary = analysis.summary
    af_s = sum(episode.duration_s for episode in analysis.episodes if episode.kind == "af")
    for category, episodes in groups.items():
        if not category.is_finding or category.form in ("couplet", "cycles"):
            continue
        longest, is_pause = episodes[0], category.kind == "pause"
        total_s = sum(episode.duration_s for episode in episodes)
        text = f"{episode_size(longest)}, {_when(longest, analysis)}"
        if len(episodes) > 1:
            count = f"{len(episodes):,}" if is_pause else counted(len(episodes), "episode")
            if n_short := sum(bool(episode.short) for episode in episodes):
                count += f" ({n_short:,} short)"
            elif not is_pause and category.form != "run":
                count += f", {duration(total_s)} in all"
            text = f"{count}; the longest {text}"
            fastest = max(episodes, key=lambda e: e.rate_bpm or 0)
            if category.form == "run" and fastest.is_fast and fastest is not longest:
                text += f"; the fastest {episode_size(fastest)}"
        if category.kind == "af" and not text.endswith("throughout the recording"):
            # fibrillation and flutter each get their part of the burden
            text = f"{share((summary.af_burden or 0) * total_s / af_s)} of the time: {text}"
        doubtful = all_doubtful(episodes, analysis.reading)
        name = category_name(category, doubtful)
        if is_pause and len(episodes) > 1:
            name = f"Pauses of {PAUSE_S:g} s or more"
        yield FindingRow(name, text, category.key, doubtful, category.severity)


def _ectopy(analysis: Analysis, groups: Groups) -> Iterator[FindingRow]:
    summary, reading = analysis.summary, analysis.reading
    unsure = reading.labels[doubtful_beats(reading)]
    for label in "VSFQ":
        count, name = summary.beats_by_label[label], f"{BEAT_NAMES[label]} beats"
        if not count:
            # The beats of a wide-complex tachycardia may well be ventricular.
            undecided = label == "V" and CATEGORY_BY_KEY["wide_complex_tachycardia"] in groups
            if label in "VS" and summary.n_beats and not undecided:
                yield FindingRow(name, "none found" + " outside VF" * bool(summary.vf_s))
            continue
        patterns = [
            counted(len(episodes), "couplet")
            if category.form == "couplet"
            else f"{counted(len(episodes), 'episode')} of {category.name.lower()}"
            for category, episodes in groups.items()
            if category.form in ("couplet", "cycles") and category.origin == _ORIGINS.get(label)
        ]
        text = f"{count:,} ({share(count / summary.n_beats)})"
        if n_unsure := np.count_nonzero(unsure == label):
            text += ", doubtful" if n_unsure == count else f", {n_unsure:,} of them doubtful"
        text = "; ".join([text, *patterns])
        yield FindingRow(name, text, label, bool(n_unsure == count), Severity.MINOR)


def terminal_lines(analysis: Analysis) -> list[tuple[str, str]]:
    notes = [("Note", warning) for warning in analysis.warnings]
    return [*conclusion(analysis), *(finding[:2] for finding in findings(analysis)), *notes]
