"""Scores of each kind of model on held-out records, for its card."""

from collections.abc import Sequence

from heartread.analysis import analyze
from heartread.beats.qrs import detect
from heartread.datasets.annotated import Reference
from heartread.formats import read
from heartread.models import Model, Models
from heartread.rhythm.episodes import spans_of_kind
from heartread.scoring.ec57 import Tallies, Tally, gross, unlabelled_beats
from heartread.scoring.episodes import by_duration, timing_af_tally
from heartread.scoring.evaluation import score_models, score_record

Scores = dict[str, float | None]


def rates(name: str, tally: Tally) -> Scores:
    return {f"{name}_sensitivity": tally.sensitivity, f"{name}_predictivity": tally.predictivity}


def qrs_scores(model: Model, references: Sequence[Reference], annotator: str = "atr") -> Scores:
    total = Tally()
    for reference in references:
        recording = read(reference.header)
        answer = unlabelled_beats(detect(model, recording.read(), recording.fs)[0].beats["time"])
        total += score_record(reference.header, answer, annotator, start_s=0)["qrs"]
    return rates("qrs", total)


def vf_tally(models: Models, references: Sequence[Reference]) -> Tally:
    """Seconds of the whole analysis's episodes."""
    total = Tally()
    for reference in references:
        analysis = analyze(read(reference.header), models.values())
        true = reference.vf.clip(max=analysis.summary.duration_s)
        total += by_duration(true, spans_of_kind(analysis.episodes, "vf"))
    return total


def af_scores(model: Model, references: Sequence[Reference]) -> Scores:
    tallies = (timing_af_tally(model, reference.times, reference) for reference in references)
    return rates("af", sum(tallies, Tally()))


def beat_tallies(
    models: Models, references: Sequence[Reference], annotator: str, start_s: float
) -> list[Tallies]:
    headers = [reference.header for reference in references]
    scores = score_models(headers, models, reference=annotator, start_s=start_s)
    return [score.tallies for score in scores]


def beat_scores(tallies: Sequence[Tallies]) -> Scores:
    total = gross(tallies)
    scores: Scores = {}
    for name in ("v", "s"):
        scores |= rates(name, total[name]) | {f"{name}_f1": total[name].f1}
    return scores


def prefixed(prefix: str, scores: Scores) -> Scores:
    return {f"{prefix}_{name}": value for name, value in scores.items()}
