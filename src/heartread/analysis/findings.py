"""All that follows from the models' reading and a reviewer's edits."""

from collections.abc import Sequence
from typing import TypedDict

from heartread.beats.reading import Inference, Reading
from heartread.corrections.edits import Edit, corrected
from heartread.diagnosis.resting import NotDiagnosable, Resting, RestingReader
from heartread.files import escaped
from heartread.recording import Recording
from heartread.rhythm.episodes import Episode
from heartread.rhythm.finding import find_episodes
from heartread.rhythm.summary import Summary, summarise

_MUCH_UNREADABLE = 0.1


class Findings(TypedDict):
    """The fields of an `Analysis` that a correction changes."""

    edits: tuple[Edit, ...]
    reading: Reading
    episodes: list[Episode]
    summary: Summary
    warnings: list[str]
    resting: Resting | None


def findings_of(
    recording: Recording,
    found: Inference,
    at_rest: RestingReader,
    edits: Sequence[Edit],
    hrv: bool = True,
) -> Findings:
    reading = at_rest.with_second_opinion(found.reading)
    reading = corrected(reading, edits) if edits else reading
    episodes = find_episodes(reading)
    summary = summarise(reading, episodes, hrv)
    warnings = [*recording.warnings, *found.warnings, *_quality_warnings(summary, episodes)]
    resting = None
    if at_rest.applies and summary.n_beats:
        try:
            resting = at_rest.read(reading, episodes)
        except NotDiagnosable as reason:
            warnings.append(f"No diagnoses: {reason}")
        else:
            warnings += resting.warnings
    return Findings(
        edits=tuple(edits),
        reading=reading,
        episodes=episodes,
        summary=summary,
        warnings=list(map(escaped, warnings)),
        resting=resting,
    )


def _quality_warnings(summary: Summary, episodes: list[Episode]) -> list[str]:
    lost = 1 - summary.readable_s / summary.duration_s
    if lost < _MUCH_UNREADABLE:
        return []
    causes = ", ".join(sorted({episode.cause for episode in episodes if episode.cause}))
    if summary.readable_s > 0:
        return [f"{lost:.0%} of the recording is unreadable ({causes})."]
    return [
        f"No readable ECG was found ({causes}). "
        "Check that the channel is an ECG and that the sampling rate is right."
    ]
