"""Scoring diagnoses from end to end: files in, through `analyze`, against their labels."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from heartread.analysis import analyze
from heartread.arrays import Array
from heartread.datasets.labelled import Labelled, LabelledEcg
from heartread.datasets.ptbxl import BENCHMARK_TASKS
from heartread.diagnosis.statements import Diagnosis
from heartread.diagnosis.vocabulary import PARENTS
from heartread.errors import InputError
from heartread.models import Model, Models
from heartread.scoring.classification import METRICS, Answers, auc, bootstrap, f1
from heartread.scoring.result import Evaluation, as_table, checked_exposure

_AGES = {"age_under_50": (0, 50), "age_50_to_69": (50, 70), "age_70_and_over": (70, np.inf)}
Figures = dict[str, Any]


def score(
    labelled: Labelled, models: Models, allow_seen: bool, progress: Callable[[int, int], None]
) -> Evaluation:
    model = models["diagnosis"]
    labels = model.card.labels
    if not any(example.labels.intersection(labels) for example in labelled.examples):
        raise InputError("no record in this split has one of the model's labels. Check `split=`.")
    exposure = checked_exposure(labelled, models.values(), allow_seen)
    found, examples = [], []
    for example in labelled.examples:
        recording = example.open()
        resting = analyze(recording, models.values()).resting
        found.append(resting.diagnoses if resting else [])
        age = recording.patient.age if example.age is None else example.age
        examples.append(replace(example, age=age, sex=example.sex or recording.patient.sex))
        progress(len(found), len(labelled.examples))
    labelled = replace(labelled, examples=tuple(examples))
    answers = as_answers(labelled, found, model)
    tasks = task_answers(answers, labels, labelled.database)
    columns = np.arange(len(labels))
    if "labels" in tasks:
        columns = _named_columns(answers.truth, labels)
    shown, names = answers.select(np.arange(len(found)), columns), [labels[at] for at in columns]
    content = {
        "patients": exposure,
        "ecgs": len(found),
        "undiagnosed": sum(not answer for answer in found),
        "tasks": {name: figures(part, intervals=True) for name, part in tasks.items()},
        "subgroups": by_subgroup(answers, labels, labelled),
        "labels": (per_label := by_label(shown, names)),
    }
    diagnosed = np.array(list(map(bool, found)))
    cells = {"diagnosed": diagnosed.astype(int)}
    for at, name in enumerate(names):
        cells[f"{name}_true"] = shown.truth[:, at].astype(int)
        cells[f"{name}_probability"] = np.where(diagnosed, shown.probabilities[:, at], np.nan)
        cells[f"{name}_present"] = shown.present[:, at].astype(int)
    records = pd.DataFrame(cells, pd.Index(labelled.names, name="record"))
    return Evaluation("diagnoses", content, as_table(per_label, "label"), records)


def as_answers(labelled: Labelled, found: Sequence[Sequence[Diagnosis]], model: Model) -> Answers:
    """For the model's labels. An ECG with no diagnoses counts as having none, at probability 0."""
    labels = model.card.labels
    truth = np.array([[label in e.labels for label in labels] for e in labelled.examples])
    probabilities, present = np.zeros(truth.shape), np.zeros(truth.shape, bool)
    for row, diagnoses in enumerate(found):
        if diagnoses:
            probabilities[row] = [diagnosis.probability for diagnosis in diagnoses]
            present[row] = [bool(diagnosis.present) for diagnosis in diagnoses]
    return Answers(truth, probabilities, present, labelled.patients, model.card.exclusive)


def task_answers(
    answers: Answers, labels: Sequence[str], database: str | None
) -> dict[str, Answers]:
    """PTB-XL's benchmark tasks, where the model has all their labels; or else all labels as one."""
    tasks = {}
    for name, classes in BENCHMARK_TASKS.items():
        if database == "ptbxl" and set(classes) <= set(labels):
            columns = np.array([labels.index(label) for label in classes])
            tasks[name] = answers.select(answers.truth[:, columns].max(axis=1), columns)
    every_ecg = np.ones(len(answers.truth), bool)
    return tasks or {"labels": answers.select(every_ecg, _named_columns(answers.truth, labels))}


def _named_columns(truth: Array, labels: Sequence[str]) -> Array:
    """The labels that occur, without those that only ever follow from a finer one."""
    implied = np.zeros_like(truth)
    for at, label in enumerate(labels):
        for parent in set(PARENTS.get(label, ())).intersection(labels):
            implied[:, labels.index(parent)] |= truth[:, at]
    return np.flatnonzero((truth & ~implied).any(axis=0))


def figures(answers: Answers, intervals: bool = False) -> Figures:
    metrics = {**METRICS, "calibration_error": Answers.calibration_error}
    found: Figures = {name: metric(answers) for name, metric in metrics.items()}
    for name in ("macro_f1", "macro_auc") * intervals:
        found[f"{name}_interval"] = bootstrap(answers.patients, partial(_on, answers, name))
    return found


def _on(answers: Answers, metric: str, rows: Array) -> float:
    return METRICS[metric](answers.select(rows))


def by_label(answers: Answers, labels: Sequence[str]) -> dict[str, Figures]:
    truth = answers.truth
    columns = zip(
        labels, truth.sum(axis=0), auc(truth, answers.probabilities), f1(truth, answers.present),
        strict=True,
    )  # fmt: skip
    return {
        label: {"cases": int(cases), "auc": float(area), "f1": float(score)}
        for label, cases, area, score in columns
        if cases
    }


def subgroups(examples: Iterable[LabelledEcg]) -> dict[str, Array]:
    """Which examples are in each group by sex and by age, for the groups that have any."""
    sexes, ages = zip(*((e.sex, np.nan if e.age is None else e.age) for e in examples), strict=True)
    groups = {sex: np.array(sexes) == sex for sex in ("female", "male")}
    for name, (low, high) in _AGES.items():
        groups[name] = (np.array(ages) >= low) & (np.array(ages) < high)
    return {name: members for name, members in groups.items() if members.any()}


def by_subgroup(answers: Answers, labels: Sequence[str], labelled: Labelled) -> dict[str, Figures]:
    """On the superclasses, where there are any."""
    scores = {}
    for name, members in subgroups(labelled.examples).items():
        part = answers.select(members)
        tasks = task_answers(part, labels, labelled.database)
        if "labels" in tasks:  # the same labels in every group
            tasks["labels"] = answers.select(members, _named_columns(answers.truth, labels))
        scores[name] = figures(tasks.get("superclass") or next(iter(tasks.values())))
    return scores


def flat_scores(groups: Mapping[str, Figures]) -> dict[str, float | None]:
    """For a card."""
    return {
        f"{group}_{name}": None if np.isnan(value) else round(value, 4)
        for group, found in groups.items()
        for name, value in found.items()
        if name != "accuracy"
    }
