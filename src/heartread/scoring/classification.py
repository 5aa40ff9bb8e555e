"""Scores for whole-ECG labels. Arrays are `(ECGs, classes)`, and intervals resample patients."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import rankdata

from heartread.arrays import Array

_BINS = 10
_RESAMPLES = 500


def auc(truth: Array, scores: Array) -> Array:
    """For each class, by the Mann-Whitney statistic. NaN where all ECGs are on one side."""
    positives = truth.sum(axis=0)
    wins = (rankdata(scores, axis=0) * truth).sum(axis=0) - positives * (positives + 1) / 2
    return _ratio(wins, positives * (len(truth) - positives))


def f1(truth: Array, present: Array) -> Array:
    """For each class. NaN where no ECG has it."""
    positives = truth.sum(axis=0)
    return _ratio(
        2 * (truth & present).sum(axis=0), (positives + present.sum(axis=0)) * (positives > 0)
    )


def best_f1(truth: Array, scores: Array) -> Array:
    """For each class, over all thresholds."""
    order = np.argsort(-scores, axis=0)
    found = np.take_along_axis(truth, order, axis=0).cumsum(axis=0)
    is_cut = np.diff(np.take_along_axis(scores, order, axis=0), axis=0, append=-np.inf) < 0
    values = 2 * found / (np.arange(1, len(truth) + 1)[:, None] + found[-1])
    best: Array = (values * is_cut).max(axis=0)
    return best


def calibration_error(truth: Array, probabilities: Array) -> Array:
    """For each class, the expected calibration error over ten bins of equal width."""
    bins = np.minimum(probabilities * _BINS, _BINS - 1).astype(int)
    gaps = [((probabilities - truth) * (bins == at)).sum(axis=0) for at in range(_BINS)]
    errors: Array = np.abs(gaps).sum(axis=0) / len(truth)
    return errors


def _ratio(part: Array, whole: Array) -> Array:
    ratio: Array = part / np.where(whole > 0, whole, np.nan)
    return ratio


def macro(by_class: Array) -> float:
    known = by_class[~np.isnan(by_class)]
    return float(known.mean()) if len(known) else np.nan


@dataclass(frozen=True)
class Answers:
    truth: Array
    probabilities: Array
    present: Array
    patients: Array
    exclusive: bool = False

    def select(self, rows: Array, columns: Array | slice = slice(None)) -> Self:
        tables = (self.truth, self.probabilities, self.present)
        truth, probabilities, present = (table[rows][:, columns] for table in tables)
        return type(self)(truth, probabilities, present, self.patients[rows], self.exclusive)

    def accuracy(self) -> float:
        """The share of ECGs with the right class or, with several labels, of right decisions."""
        right = self.truth == self.present
        return float(np.mean(right.all(axis=1) if self.exclusive else right))

    def macro_f1(self) -> float:
        return macro(f1(self.truth, self.present))

    def macro_auc(self) -> float:
        return macro(auc(self.truth, self.probabilities))

    def calibration_error(self) -> float:
        return macro(calibration_error(self.truth, self.probabilities))


METRICS: dict[str, Callable[[Answers], float]] = {
    "accuracy": Answers.accuracy,
    "macro_f1": Answers.macro_f1,
    "macro_auc": Answers.macro_auc,
}


def bootstrap(patients: Array, statistic: Callable[[Array], ArrayLike]) -> list[Any]:
    """The 95 % interval of `statistic(rows)`. The same patients are always drawn alike."""
    _, patient_of_row = np.unique(patients, return_inverse=True)
    count, rng = patient_of_row.max() + 1, np.random.default_rng(0)
    draws = rng.multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    values = [statistic(np.arange(len(patients)).repeat(draw[patient_of_row])) for draw in draws]
    if np.isnan(np.array(values, float)).all():
        return list(np.array(values[:2]).tolist())
    return list(np.nanquantile(np.array(values), [0.025, 0.975], axis=0).tolist())
