"""Calibrating without pooling: sites count their validation ECGs by score, and those are summed."""

from collections.abc import Sequence

import numpy as np
from scipy.special import log_softmax

from heartread.arrays import Array
from heartread.diagnosis.lead_sets import LEAD_SETS
from heartread.federation.study import StudyConfig
from heartread.models import Calibration
from heartread.scoring.classification import auc, best_f1, macro
from heartread.training.diagnosis.calibration import calibrate_lead_sets

_CENTRES = np.arange(-8, 8.1, 0.25)


def lead_sets_of(study: StudyConfig) -> Sequence[str]:
    """Each further set would add noise to a private site's counts."""
    return list(LEAD_SETS)[: len(LEAD_SETS) if study.fewer_leads and not study.epsilon else 1]


def shape_for(study: StudyConfig) -> tuple[int, ...]:
    """Sets of leads, classes, absent or present, and bins."""
    return len(lead_sets_of(study)), len(study.classes), 2, len(_CENTRES)


def count(logits: Array, truth: Array, exclusive: bool) -> Array:
    if exclusive:
        logs = log_softmax(logits.astype(float), axis=1).clip(max=-1e-9)
        logits = logs - np.log(-np.expm1(logs))
    bins = np.abs(logits[..., None] - _CENTRES).argmin(axis=-1)
    counts = np.zeros((truth.shape[1], 2, len(_CENTRES)))
    np.add.at(counts, (np.arange(truth.shape[1]), truth.astype(int), bins), 1)
    return counts


def _as_examples(counts: Array) -> tuple[Array, Array]:
    """One class's counts as a column of scores and one of truth."""
    # Rounding the running total lets noise of either sign cancel, as clipping each bin would not.
    totals = np.maximum.accumulate(counts.cumsum(axis=1).clip(min=0), axis=1).round().astype(int)
    repeats = np.diff(totals, prepend=0)
    repeats[totals[:, -1] == 0, len(_CENTRES) // 2] = 1  # an empty side could not be fitted
    repeats = repeats.ravel()
    columns = np.tile(_CENTRES, 2), np.repeat([False, True], len(_CENTRES))
    return columns[0].repeat(repeats)[:, None], columns[1].repeat(repeats)[:, None]


def calibration_from(counts: Array, study: StudyConfig) -> dict[str, Calibration]:
    names = {n: found for n, found in zip(lead_sets_of(study), counts, strict=True) if found.any()}
    if not names:
        return {}
    by_class = []
    for at, label in enumerate(study.classes):
        held_out = {name: _as_examples(found[at]) for name, found in names.items()}
        by_class.append(calibrate_lead_sets(held_out, [label], exclusive=False))
    merged = {
        name: {
            key: sum((getattr(c[name], key) for c in by_class), ())
            for key in Calibration.model_fields
        }
        for name in names
    }
    if study.exclusive:
        for name, fields in merged.items():
            cases = names[name][:, 1].sum(axis=1).clip(min=1)
            fields["slopes"] = (1.0,) * len(cases)
            fields["offsets"] = tuple(np.log(cases / cases.sum()) * study.uses_priors)
            fields["thresholds"] = tuple(t and 0.0 for t in fields["thresholds"])
    return {name: Calibration(**fields) for name, fields in merged.items()}


def scores_from(counts: Array) -> dict[str, float | None]:
    """With the most leads that any site has."""
    largest = next((found for found in counts if found.any()), counts[0])
    examples = [_as_examples(found) for found in largest if found.sum(axis=1).min() >= 1]
    if not examples:
        return {}
    return {
        f"validation_macro_{name}": round(macro(np.concatenate([f(t, s) for s, t in examples])), 4)
        for name, f in (("auc", auc), ("best_f1", best_f1))
    }
