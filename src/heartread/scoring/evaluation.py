"""Scoring models or annotation files on annotated records, knowing which patients were seen."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import wfdb

from heartread.analysis import analyze
from heartread.datasets.annotated import as_reference, read_annotations, read_reference
from heartread.datasets.identity import public_patient
from heartread.errors import InputError
from heartread.formats import blamed_on, read
from heartread.models import Models
from heartread.results.annotations import to_annotations
from heartread.rhythm.episodes import Episode
from heartread.scoring.ec57 import LEARNING_S, Tallies, compare, gross, type_macro_f1
from heartread.scoring.episodes import annotated_episodes, compare_episodes, ventricular_burden
from heartread.scoring.findings import (
    compare_findings,
    marked_findings,
    stated_findings,
    true_findings,
)
from heartread.scoring.result import (
    Evaluation,
    as_dicts,
    as_table,
    error_counts,
    exposures,
    refuse_seen,
)
from heartread.scoring.result import Exposure as Exposure
from heartread.scoring.result import overall_exposure as overall_exposure

_UNTYPED = ("cudb/", "challenge2014/")
"""Databases that label every beat N, and skip some."""


@dataclass(frozen=True)
class RecordScore:
    name: str
    exposure: Exposure
    tallies: Tallies
    episodes: Tallies
    findings: Tallies
    burden_error: float
    """The ventricular burden given, less the true one."""


def exposure(header: Path, models: Models) -> Exposure:
    """Whether any of the models was trained on this record's patient."""
    return exposures([public_patient(header)], models.values())[0]


def score_models(
    headers: Sequence[Path],
    models: Models,
    *,
    reference: str = "atr",
    leads: Sequence[str] | None = None,
    start_s: float = LEARNING_S,
    allow_seen: bool = False,
) -> Iterator[RecordScore]:
    """End to end, from the models' own detections."""
    found = exposures(map(public_patient, headers), models.values())
    if not allow_seen:
        with blamed_on(headers[0].parent):
            refuse_seen(
                [h.stem for h in headers], found, "`records=` (for MIT-BIH: `records='ds2'`)"
            )
    for header, status in zip(headers, found, strict=True):
        analysis = analyze(read(header, leads=leads), models.values())
        yield score_answer(
            header, to_annotations(analysis), analysis.episodes, reference, start_s, status
        )


def score_files(
    headers: Sequence[Path],
    folder: Path,
    annotator: str,
    *,
    reference: str = "atr",
    start_s: float = LEARNING_S,
) -> Iterator[RecordScore]:
    """The annotation files `folder/NAME.annotator`, from any program."""
    for header in headers:
        answer = read_annotations(folder / f"{header.stem}.{annotator}")
        yield score_answer(header, answer, None, reference, start_s)


def score_answer(
    header: Path,
    answer: Any,
    episodes: Sequence[Episode] | None,
    reference: str = "atr",
    start_s: float = LEARNING_S,
    seen: Exposure = "unknown",
) -> RecordScore:
    """Without `episodes`, they are derived from the annotations in `answer`."""
    tallies = score_record(header, answer, reference, start_s)
    truth, given = read_reference(header, reference), as_reference(header, answer)
    fields = wfdb.read_header(header)
    end_s = (fields.n_frames or 0) / fields.fs or float(truth.times.max(initial=start_s))
    error = ventricular_burden(given, start_s) - ventricular_burden(truth, start_s)
    stated = stated_findings(episodes) if episodes is not None else marked_findings(given, end_s)
    true = true_findings(truth, end_s)
    if (public_patient(header) or "").startswith(_UNTYPED):
        true = {"vf": true["vf"]}
    findings = compare_findings(true, stated)
    if episodes is None:
        episodes = annotated_episodes(given, end_s)
    by_kind = compare_episodes(truth, episodes, start_s, end_s)
    return RecordScore(header.stem, seen, tallies, by_kind, findings, error)


def score_record(
    header: Path, answer: Any, reference: str = "atr", start_s: float = LEARNING_S
) -> Tallies:
    truth = read_annotations(header.with_suffix(f".{reference}"))
    with blamed_on(header):
        fields = wfdb.read_header(header)
        if fields.n_frames and fields.n_frames / fields.fs <= start_s:
            raise InputError(
                f"the record is no longer than the {start_s:g} s that scoring skips. Pass `skip=0`."
            )
        return compare(truth, answer, fields.fs, fields.n_frames, start_s)


def results(work: Iterable[RecordScore], on_record: Callable[[int], None]) -> Evaluation:
    scores = []
    for score in work:
        scores.append(score)
        on_record(len(scores))

    def figures(part: Sequence[RecordScore]) -> dict[str, Any]:
        beats = gross(score.tallies for score in part)
        return as_dicts(beats) | {
            "type_macro_f1": type_macro_f1(beats),
            "episodes": as_dicts(gross(score.episodes for score in part)),
            "findings": as_dicts(gross(score.findings for score in part)),
            "ventricular_burden_error": fmean(abs(score.burden_error) for score in part),
        }

    content = {
        "patients": overall_exposure([score.exposure for score in scores]),
        "gross": figures(scores),
        "records": [{"name": s.name, "patient": s.exposure, **figures([s])} for s in scores],
    }
    table = as_table(as_dicts(gross(score.tallies for score in scores)), "beats")
    rows = {score.name: error_counts(score.tallies | score.findings) for score in scores}
    return Evaluation("beats", content, table, as_table(rows, "record"))
