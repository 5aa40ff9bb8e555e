"""Scores for numbers, such as age, that a model estimates from a whole ECG."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from heartread.arrays import Array
from heartread.datasets.labelled import Labelled
from heartread.embedding import predict
from heartread.formats.record_sets import Record
from heartread.models import Model
from heartread.recording import Recording
from heartread.scoring.diagnoses import subgroups
from heartread.scoring.result import Evaluation, as_table, checked_exposure


def errors(truth: Array, predicted: Array, names: Sequence[str]) -> dict[str, dict[str, float]]:
    """For each column of two `(ECGs, targets)` arrays, over the ECGs that have both values.

    >>> errors(np.array([[50.0], [70.0]]), np.array([[54.0], [68.0]]), ["age"])["age"]["mae"]
    3.0
    """
    figures = {}
    for name, true, given in zip(names, truth.T, predicted.T, strict=True):
        both = np.isfinite(true) & np.isfinite(given)
        misses = (given - true)[both].astype(float)
        figures[name] = dict.fromkeys(("mae", "rmse", "r2"), np.nan) | {"n": len(misses)}
        if len(misses):
            squared, spread = float(np.mean(misses**2)), float(np.var(true[both]))
            figures[name] |= {"mae": float(np.abs(misses).mean()), "rmse": squared**0.5}
            figures[name]["r2"] = 1 - squared / spread if spread else np.nan
    return figures


def score(
    labelled: Labelled, model: Model, allow_seen: bool, progress: Callable[[int, int], None]
) -> Evaluation:
    exposure, examples = checked_exposure(labelled, [model], allow_seen), labelled.examples

    def opened(at: int) -> Recording:
        progress(at + 1, len(examples))
        return examples[at].open()

    records = [Record(e.name, e.path, partial(opened, at)) for at, e in enumerate(examples)]
    predicted = predict(records, model, on_unusable=lambda _: None).to_numpy(float)
    truth, names = labelled.targets, labelled.classes
    content = {
        "patients": exposure,
        "ecgs": len(examples),
        "unusable": int(np.isnan(predicted).all(axis=1).sum()),
        "targets": (overall := errors(truth, predicted, names)),
        "subgroups": {
            group: errors(truth[members], predicted[members], names)
            for group, members in subgroups(examples).items()
        },
    }
    cells = {
        f"{name}_{side}": values[:, at]
        for at, name in enumerate(names)
        for side, values in (("true", truth), ("predicted", predicted))
    }
    table = pd.DataFrame(cells, pd.Index(labelled.names, name="record"))
    return Evaluation("numbers", content, as_table(overall, "target"), table)
