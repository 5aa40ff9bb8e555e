"""Fitting the classifier's temperature on patients that it did not see.

The class offsets stay at zero: fitted to some dozens of patients, they do harm in the next.
"""

import numpy as np
from scipy.optimize import minimize_scalar

from heartread.arrays import Array
from heartread.beats.labels import GROUPS, allowed_kinds, kind_probabilities

UNCALIBRATED = {"temperature": 1.0, **{f"offset_{label or 'artefact'}": 0.0 for label in GROUPS}}


def calibrate(logits: Array, kinds: Array) -> dict[str, float]:
    """The calibration under which the true EC57 labels are most likely."""
    _, same_label = allowed_kinds(kinds)

    def loss(temperature: float) -> float:
        probabilities = kind_probabilities(logits, UNCALIBRATED | {"temperature": temperature})
        return float(-np.log((probabilities * same_label).sum(axis=1) + 1e-12).mean())

    best = minimize_scalar(loss, bounds=(0.25, 4), method="bounded").x
    return UNCALIBRATED | {"temperature": round(float(best), 3)}
