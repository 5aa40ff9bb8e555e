"""From a network's logits to calibrated probabilities, and to which labels are present."""

import numpy as np
from scipy.special import expit, softmax

from heartread.arrays import Array
from heartread.models import Calibration


def calibrated(logits: Array, calibration: Calibration, exclusive: bool) -> Array:
    scaled = logits * np.array(calibration.slopes) + calibration.offsets
    probabilities: Array = softmax(scaled, axis=-1) if exclusive else expit(scaled)
    return probabilities


def is_present(probabilities: Array, calibration: Calibration, exclusive: bool) -> Array:
    """False also for a label that is not validated."""
    present: Array = probabilities >= np.array(calibration.thresholds, float)
    if exclusive:
        present &= probabilities == probabilities.max(axis=-1, keepdims=True)
    return present
