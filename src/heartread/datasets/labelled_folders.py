"""Any set of labelled resting ECGs, whichever way it keeps its labels."""

import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from heartread.datasets import chapman, ptbxl
from heartread.datasets.label_table import (
    LabelSource,
    label_for,
    read_label_table,
    read_target_table,
)
from heartread.datasets.labelled import Labelled
from heartread.datasets.snomed import header_codes, label_of, read_snomed_folder
from heartread.diagnosis.vocabulary import code_of
from heartread.errors import InputError
from heartread.formats.channels import Hints
from heartread.formats.record_sets import Records

FOUR_RHYTHMS_NAME = "4-rhythms"
_CHAPMAN_SETS = (FOUR_RHYTHMS_NAME, "10-rhythms", "11-rhythms")


def holds_labels(folder: Path) -> bool:
    """Whether the folder is PTB-XL, Chapman or in a Challenge's style."""
    if any((folder / table).is_file() for table in (ptbxl.TABLE, chapman.TABLE)):
        return True
    return any(header_codes(header) for header in islice(folder.rglob("*.hea"), 5))


def read_labelled(
    records: Records,
    labels: LabelSource | None = None,
    classes: Sequence[str] | None = None,
    hints: Hints = Hints(),  # noqa: B008 - frozen
    for_model: Sequence[str] = (),
    targets: Sequence[str] | None = None,
) -> Labelled:
    """Records with their patients, splits and labels. No signal is read.

    Args:
        records: A folder; or, with `labels`, also recordings or one array of records.
        labels: A table. A public database's folder needs none.
        classes: Class names, or just the name of one of PTB-XL's or Chapman's sets.
        hints: The rate, unit and leads, where the records do not give them.
        for_model: The labels of a model that is to be scored, which may be a user's own.
        targets: In place of classes: the table's columns of numbers, or `age` in PTB-XL.
    """
    folder = Path(records) if isinstance(records, str | os.PathLike) else None
    if folder and not folder.exists():
        raise InputError(f"{folder}: no such folder or file. Check the path.")
    if classes and targets:
        raise InputError("give either `classes=` or `targets=`, not both.")
    if labels is not None and targets:
        return read_target_table(labels, records, targets, hints)
    if labels is not None:
        return read_label_table(labels, records, labels_named(classes or ()), hints, for_model)
    if not (folder and folder.is_dir()):
        raise InputError("these records hold no labels. Give a table of them with `labels=`.")
    if (folder / ptbxl.TABLE).is_file():
        whole = ptbxl.read_ptbxl(folder, 500 if hints.fs == 500 else 100)
    elif chapman.is_chapman(folder):
        whole = chapman.read_chapman(folder)
    else:
        whole = read_snomed_folder(folder)
    return _ages(whole, targets, folder) if targets else _chosen(whole, classes, for_model, folder)


def _ages(whole: Labelled, targets: Sequence[str], folder: Path) -> Labelled:
    aged = tuple(replace(e, values=(e.age,)) for e in whole.examples if e.age is not None)
    if [name.lower() for name in targets] != ["age"] or not aged:
        raise InputError(
            f"{folder}: gives no values of {', '.join(targets)}. Put them in a table for `labels=`."
        )
    return replace(whole, classes=tuple(targets), exclusive=False, examples=aged, numeric=True)


def _chosen(
    whole: Labelled, classes: Sequence[str] | None, for_model: Sequence[str], folder: Path
) -> Labelled:
    named = classes[0].lower() if classes and len(classes) == 1 else ""
    labels = labels_named(classes or ())
    if named == FOUR_RHYTHMS_NAME or set(for_model) == set(chapman.FOUR_RHYTHMS):
        return whole.merged(chapman.FOUR_RHYTHMS)
    if named == "10-rhythms" and whole.database == "chapman":
        return whole.only(chapman.TEN_RHYTHMS)
    if not labels or (named == "11-rhythms" and whole.database == "chapman"):
        return whole
    if named in ptbxl.BENCHMARK_TASKS:
        return replace(whole.only(labels), exclusive=False)
    occurring = {label for example in whole.examples for label in example.labels}
    if unknown := [label for label in labels if label not in occurring]:
        raise InputError(
            f"{folder}: no record has the class {code_of(unknown[0])!r}. Correct `classes=`, or "
            f"give it one of {', '.join([*ptbxl.BENCHMARK_TASKS, *_CHAPMAN_SETS])}."
        )
    return replace(whole, classes=labels, exclusive=False)


def labels_named(classes: Sequence[str]) -> tuple[str, ...]:
    if len(classes) == 1 and classes[0].lower() in ptbxl.BENCHMARK_TASKS:
        return ptbxl.BENCHMARK_TASKS[classes[0].lower()]
    return tuple(dict.fromkeys(label_of(n) if n.isdecimal() else label_for(n) for n in classes))
