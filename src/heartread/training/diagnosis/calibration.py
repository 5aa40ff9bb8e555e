"""Fitting probabilities and thresholds on held-out patients, and deciding what is validated."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, log_softmax

from heartread.arrays import Array
from heartread.diagnosis.lead_sets import ALL_LEADS
from heartread.diagnosis.probabilities import calibrated
from heartread.diagnosis.vocabulary import NORMAL
from heartread.models import Calibration, Card
from heartread.scoring.classification import auc, best_f1, f1

FEWEST_CASES = 10
# What a smaller set of leads must reach, against the largest, for a label to be reported.
_LEAST_AUC, _MOST_AUC_LOST, _LEAST_F1_KEPT = 0.9, 0.01, 0.8
_CLEAR_F1 = 0.8
_SLOPE_PRIOR, _OFFSET_PRIOR = 10.0, 0.02


def fit_calibration(
    logits: Array, truth: Array, exclusive: bool, validated: Array | bool = True
) -> Calibration:
    slopes, offsets = _temperature(logits, truth) if exclusive else _platt(logits, truth)
    fitted = Calibration(
        slopes=tuple(slopes.round(4)), offsets=tuple(offsets.round(4)), thresholds=()
    )
    # For calibrated probabilities, F1 peaks at half its own best value (Lipton et al. 2014).
    # That is far steadier than the best threshold of a few cases.
    probabilities = calibrated(logits, fitted, exclusive)
    best = best_f1(truth, probabilities) * (not exclusive)
    cuts = best / 2
    # A timid network and few cases stay uncalibrated, and that rule then misses a clear divide.
    missed = (best >= _CLEAR_F1) & (f1(truth, probabilities >= cuts) < _LEAST_F1_KEPT * best)
    for label in np.flatnonzero(missed):
        cuts[label] = _best_cut(truth[:, label], probabilities[:, label])
    pairs = zip(cuts.round(4).tolist(), np.broadcast_to(validated, cuts.shape), strict=True)
    return fitted.model_copy(update={"thresholds": tuple(t if ok else None for t, ok in pairs)})


def uncalibrated(n_classes: int, threshold: float = 0.0) -> Calibration:
    ones, zeros, thresholds = ((value,) * n_classes for value in (1.0, 0.0, threshold))
    return Calibration(slopes=ones, offsets=zeros, thresholds=thresholds)


def calibrate_lead_sets(
    held_out: Mapping[str, tuple[Array, Array]],
    labels: Sequence[str],
    exclusive: bool,
    repeats: Mapping[str, Array] | None = None,
) -> dict[str, Calibration]:
    """From logits and truth for each set of leads, the largest set first.

    `repeats` gives some ECGs more weight in the fit, but not in deciding what is validated.
    """
    calibrations = {}
    best: tuple[Array, Array] | None = None
    for lead_set, (logits, truth) in held_out.items():
        scores = log_softmax(logits, axis=1) if exclusive else logits
        areas, f1s = auc(truth, scores), best_f1(truth, scores)
        best = best or (areas, f1s)
        validated = (
            (np.minimum(truth.sum(axis=0), (~truth).sum(axis=0)) >= FEWEST_CASES)
            & (areas >= np.minimum(_LEAST_AUC, best[0] - _MOST_AUC_LOST))
            & (f1s >= _LEAST_F1_KEPT * best[1])
            & (~np.isin(labels, NORMAL) | (lead_set == ALL_LEADS))
        )
        rows = np.arange(len(truth)).repeat(repeats[lead_set] if repeats else 1)
        calibrations[lead_set] = fit_calibration(logits[rows], truth[rows], exclusive, validated)
    return calibrations


def unvalidated(card: Card) -> list[str]:
    """The labels that the model never marks present."""
    by_label = zip(
        *(calibration.thresholds for calibration in card.calibration.values()), strict=True
    )
    return [
        label for label, found in zip(card.labels, by_label, strict=False) if {*found} == {None}
    ]


def _best_cut(cases: Array, probabilities: Array) -> float:
    """Midway between the two probabilities at which F1 is highest."""
    values, places = np.unique(probabilities, return_inverse=True)
    called, found = (np.bincount(places, weights)[::-1].cumsum()[::-1] for weights in (None, cases))
    at = int(np.argmax(found / (called + found[0])))
    return float(values[at] + (values[at - 1] if at else 0)) / 2


def _platt(logits: Array, truth: Array) -> tuple[Array, Array]:
    """A slope and an offset for each class. With few cases, the slope stays near one."""

    def fit_one(scores: Array, cases: Array) -> Array:
        def cost(parameters: Array) -> tuple[float, Array]:
            scaled = parameters[0] * scores + parameters[1]
            pull = (parameters - [1, 0]) * [_SLOPE_PRIOR, _OFFSET_PRIOR]
            errors = expit(scaled) - cases
            loss = np.logaddexp(0, scaled).sum() - scaled @ cases + pull @ (parameters - [1, 0]) / 2
            return loss, pull + np.array([errors @ scores, errors.sum()])

        return np.asarray(minimize(cost, [1, 0], jac=True, bounds=[(0.05, 5), (None, None)]).x)

    slopes, offsets = np.transpose(list(map(fit_one, logits.T.astype(float), truth.T, strict=True)))
    return slopes, offsets


def _temperature(logits: Array, truth: Array) -> tuple[Array, Array]:
    slope = minimize_scalar(
        lambda s: -log_softmax(s * logits, axis=1)[truth].sum(), bounds=(0.2, 2)
    ).x
    return np.full(truth.shape[1], slope), np.zeros(truth.shape[1])
