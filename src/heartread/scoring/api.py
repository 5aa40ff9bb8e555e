"""`heartread.evaluate`, which the command of that name calls."""

import json
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import cast

from heartread.cohort.table import as_text
from heartread.datasets.annotated import annotated_headers
from heartread.datasets.label_table import LabelSource
from heartread.datasets.labelled import Labelled
from heartread.datasets.labelled_folders import holds_labels, read_labelled
from heartread.datasets.splits import RECORD_SETS, SPLITS, Split
from heartread.errors import InputError
from heartread.files import write_json
from heartread.formats.channels import Hints
from heartread.formats.record_sets import Records
from heartread.models import BEAT_TASKS, Model, ModelLike, choose_models
from heartread.recording import as_names
from heartread.results.annotations import ANNOTATOR
from heartread.results.receipts import FileSet
from heartread.scoring import databases, diagnoses, evaluation, regression
from heartread.scoring.ec57 import LEARNING_S
from heartread.scoring.result import Evaluation

PathLike = str | os.PathLike[str]
SCORES, PREDICTIONS = "evaluation.json", "predictions.csv"


def evaluate(
    ecgs: Records,
    *,
    labels: LabelSource | None = None,
    model: ModelLike | Iterable[ModelLike] = (),
    records: Sequence[str] | None = None,
    split: str | None = None,
    leads: Sequence[str] | None = None,
    fs: float | None = None,
    units: str | None = None,
    annotator: str | None = None,
    annotations: PathLike | None = None,
    reference: str = "atr",
    skip: float = LEARNING_S,
    allow_seen: bool = False,
    out: PathLike | None = None,
    progress: Callable[..., None] = lambda *_: None,
) -> Evaluation:
    """Score models against references: beats by ANSI/AAMI EC57, diagnoses against labels.

    What is scored follows from what `ecgs` holds. Patients who trained a model are refused.

    Args:
        ecgs: A folder of annotated WFDB records, or of a public database. With `labels`: also
            any folder, recordings, or one array `(records, time, leads)` or its file.
        labels: A table, as a file or a DataFrame, with each record's patient and labels.
        model: Models to use in place of the shipped ones; or one that estimates numbers.
        records: Which annotated records, by name; or `ds2` or `ds2-paced`. By default, all.
        split: `train`, `validation`, `test` or `all`, for labelled ECGs and public databases.
            By default `test` where the data comes with a split, and otherwise all.
        leads: The leads to use, or names for leads that have none.
        fs: The sampling rate in Hz, for an array or for labelled files that do not give it.
        units: `V`, `mV`, `uV` or `nV`, likewise.
        annotator: Score the annotation files with this suffix, from any program, not a model.
        annotations: The folder of those files, if they are not beside the records.
        reference: The suffix of the reference annotations.
        skip: The seconds at the start of each annotated record that EC57 leaves out.
        allow_seen: Score training patients too, marked as seen.
        out: A folder for `evaluation.json` and, for labelled ECGs, `predictions.csv`.
        progress: Called with a title, the work done and the total.

    Returns:
        The scores, with a row for each record.

    Raises:
        InputError: The records, the labels or the options cannot be used.

    Example:
        >>> result = evaluate("data/mitdb", records="ds2")  # doctest: +SKIP
        >>> result.table.loc["v", "f1"] > 0.9  # doctest: +SKIP
        True
    """
    if split not in (None, "all", *SPLITS):
        raise InputError(f"`split=` must be train, validation, test or all; got {split!r}.")
    if not skip >= 0:
        raise InputError(f"`skip=` must be 0 or more seconds; got {skip!r}.")
    one = isinstance(model, Model | str | os.PathLike)
    listed = cast(Iterable[ModelLike], [model] if one else model)
    given = [item if isinstance(item, Model) else Model(item) for item in listed]
    names, leads = (None if items is None else as_names(items) for items in (records, leads))
    folder = Path(ecgs) if isinstance(ecgs, str | os.PathLike) else None
    of_files = bool(annotator or annotations)
    files = out and FileSet(Path(out), "", [SCORES, PREDICTIONS], vouch=_is_earlier_result)
    if files:
        files.check([SCORES, PREDICTIONS])

    def show(done: int, total: int) -> None:
        progress("scoring", done, total)

    if labels is not None or folder is None or _is_labelled(folder, reference):
        if names or of_files:
            raise InputError("`records=` and the annotation options apply only to beats.")
        result = _of_labelled(ecgs, labels, given, split, Hints(fs, units, leads), allow_seen, show)
    elif fs or units:
        raise InputError("`fs=` and `units=` apply only to labelled ECGs. Give `labels=`.")
    elif not of_files and (database := databases.recognised(folder)):
        chosen = databases.chosen_files(folder, database, names, split)
        result = databases.score(database, chosen, choose_models(given), leads, allow_seen, show)
    else:
        if split and not names:
            names = databases.names_in_split(folder, split)
        names = list(RECORD_SETS.get(",".join(names or ()).lower(), ())) or names
        headers = annotated_headers(folder, names, reference)
        if not of_files:
            models = choose_models(given, BEAT_TASKS)
            scores = evaluation.score_models(
                headers,
                models,
                reference=reference,
                leads=leads,
                start_s=skip,
                allow_seen=allow_seen,
            )
        elif given or leads:
            raise InputError("`model=` and `leads=` do not apply to annotation files.")
        else:
            source, suffix = Path(annotations or folder), (annotator or ANNOTATOR).lstrip(".")
            scores = evaluation.score_files(
                headers, source, suffix, reference=reference, start_s=skip
            )
        result = evaluation.results(scores, lambda done: show(done, len(headers)))
    if files:
        _write(result, files)
    return result


def _is_labelled(path: Path, reference: str) -> bool:
    return path.is_file() or (not any(path.glob(f"*.{reference}")) and holds_labels(path))


def _of_labelled(
    ecgs: Records,
    labels: LabelSource | None,
    given: Sequence[Model],
    split: str | None,
    hints: Hints,
    allow_seen: bool,
    show: Callable[[int, int], None],
) -> Evaluation:
    def part(labelled: Labelled) -> Labelled:
        if split != "all" and (split or labelled.fixed_split):
            labelled = labelled.part(cast(Split, split or "test"))
        if not labelled.examples:
            raise InputError(f"no record is in the split {split or 'test'}. Choose with `split=`.")
        return labelled.in_leads(hints.leads)

    if len(given) == 1 and given[0].card.task == "regression":
        labelled = read_labelled(ecgs, labels, None, hints, targets=given[0].card.labels)
        return regression.score(part(labelled), given[0], allow_seen, show)
    models = choose_models(given)
    labelled = read_labelled(ecgs, labels, None, hints, models["diagnosis"].card.labels)
    return diagnoses.score(part(labelled), models, allow_seen, show)


def _is_earlier_result(path: Path) -> bool:
    """One written before there were receipts, and still laid out as it was."""
    text = path.read_text("utf-8", "replace")
    try:
        return text.startswith('{\n "patients": ') and bool(json.loads(text))
    except ValueError:
        return False


def _write(result: Evaluation, files: FileSet) -> None:
    has_predictions = result.kind in ("diagnoses", "numbers")
    with files.writing([SCORES, *[PREDICTIONS] * has_predictions]) as scratch:
        write_json(scratch[SCORES], result.scores)
        if has_predictions:
            table = result.records.rename(index=as_text, columns=as_text)
            table.to_csv(scratch[PREDICTIONS], float_format="%.6g", lineterminator="\n")
