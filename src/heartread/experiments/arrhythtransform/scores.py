"""From predicted beat types to a row of results."""

from collections.abc import Sequence

import numpy as np

from heartread.analysis import analyze
from heartread.arrays import Array
from heartread.beats.vocabulary import TYPES
from heartread.datasets.annotated import Reference
from heartread.datasets.typed_beats import TypedBeats
from heartread.experiments.arrhythtransform import published
from heartread.experiments.results import Row
from heartread.formats import read

_MATCH_S = 0.15
_NO_TYPE = len(TYPES)


def confusion(beats: TypedBeats, predicted: Array) -> Array:
    """A row for each true type. The last column counts beats that got none of the types."""
    matrix = np.zeros((len(TYPES), len(TYPES) + 1), int)
    np.add.at(matrix, (beats.types, predicted), 1)
    return matrix


def shipped_types(beats: TypedBeats, references: Sequence[Reference]) -> Array:
    """From whole records and its own detections, as `analyze` gives them."""
    predicted = np.full(len(beats), _NO_TYPE)
    for reference in references:
        rows = np.flatnonzero(beats.records == reference.name)
        if len(rows) and len(found := analyze(read(reference.header)).beats):
            times = found["time_s"].to_numpy()
            nearest = np.searchsorted((times[1:] + times[:-1]) / 2, beats.times[rows])
            types = np.array([(*TYPES, "").index(name) for name in found["type"]])[nearest]
            matched = np.abs(times[nearest] - beats.times[rows]) <= _MATCH_S
            predicted[rows[matched]] = types[matched]
    return predicted


def scored_row(name: str, matrices: Sequence[Array], claimed: str | None) -> Row:
    """Means over seeds, beside the paper's figures for the network `claimed`."""
    counts = np.array(matrices)
    right, support = np.diagonal(counts, axis1=1, axis2=2), counts.sum(axis=2)
    given = counts.sum(axis=1)[:, :_NO_TYPE]
    by_type = {
        "precision": right / np.maximum(given, 1),
        "recall": right / np.maximum(support, 1),
        "f1": 2 * right / np.maximum(support + given, 1),
    }
    by_seed = {"accuracy": right.sum(axis=1) / support.sum(axis=1)}
    for key, values in by_type.items():
        by_seed[f"macro_{key}"] = np.average(values, axis=1, weights=support > 0)
        by_seed[f"weighted_{key}"] = np.average(values, axis=1, weights=support)
    row: Row = {"name": name, **{key: float(values.mean()) for key, values in by_seed.items()}}
    for key in ("accuracy", "macro_f1"):
        row[f"{key}_by_seed"] = by_seed[key].tolist()
        row[f"{key}_sd"] = float(by_seed[key].std(ddof=1)) if len(counts) > 1 else None
    for key, values in by_type.items():
        row[key] = dict(zip(TYPES, values.mean(axis=0).tolist(), strict=True))
        if figures := published.BY_TYPE[key].get(claimed or ""):
            row[f"paper_{key}"] = dict(zip(published.TYPE_ORDER, _fractions(figures), strict=True))
    if claimed:
        overall = zip(published.OVERALL_KEYS, _fractions(published.OVERALL[claimed]), strict=True)
        row |= {f"paper_{key}": value for key, value in overall}
    return row | {"test_beats": int(support[0].sum()), "confusion": counts[0].tolist()}


def _fractions(percentages: Sequence[float]) -> list[float]:
    return [round(value / 100, 4) for value in percentages]
