"""Simulated atrial flutter, and the threshold that tells flutter from fibrillation.

PTB-XL has 59 training ECGs of flutter, nearly all fast and regular. From those alone a model
calls flutter with a slow or changing ventricular rate fibrillation.
"""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from scipy.signal import resample

from heartread.arrays import Array
from heartread.diagnosis.parts import Parts
from heartread.diagnosis.probabilities import calibrated
from heartread.models import Calibration
from heartread.signal.median_beat import AFTER, BEFORE
from heartread.signal.resting import FINE, FINE_FS, LENGTH, STRIP_S
from heartread.training.diagnosis.corpus import Corpus
from heartread.training.sampling import chance, drift, log_uniform

FLUTTER, FIBRILLATION, _SINUS = "statement/AFLT", "statement/AFIB", "statement/SR"
FIBRILLATION_CALLED_FLUTTER = 0.02
_WAVE_SIZES = np.array([0.35, 1, 0.9, 0.7, 0.6, 0.5, 0.45, 0.4])  # in I, II and V1 to V6
_LEAST_INTERVAL_S = 0.55  # in a faster donor, the next beat shows in the median one
_TIMES = np.arange(LENGTH * FINE) / FINE_FS


def simulate(corpus: Corpus, count: int, rng: Generator) -> tuple[dict[str, Array], Array, Array]:
    """Inputs, targets and donors (as places in `corpus`) for up to `count` ECGs.

    Each has the QRS and T of a patient in fibrillation, who has no P wave to remove. A third stay
    in fibrillation, so that being simulated says nothing.
    """
    classes, targets = corpus.labelled.classes, corpus.labelled.targets
    flutter, fibrillation, sinus = map(classes.index, (FLUTTER, FIBRILLATION, _SINUS))
    intervals_s = np.exp(corpus.arrays["timing"][:, 1][corpus.rows].astype(float).mean(axis=1))
    is_slow = intervals_s > _LEAST_INTERVAL_S
    suitable = np.flatnonzero(targets[:, fibrillation] & ~targets[:, flutter] & is_slow)
    donors = rng.choice(suitable, count if len(suitable) else 0)
    made, labels = [], targets[donors]
    for at, donor in enumerate(donors):
        row, noise_row = corpus.rows[[donor, rng.choice(np.flatnonzero(targets[:, sinus]))]]
        beat, own, noise = (
            resample(values.astype(np.float32), FINE * values.shape[1], axis=1)
            for values in (
                corpus.arrays["beat"][row],
                *corpus.arrays["remainder"][[row, noise_row]],
            )
        )
        own, noise = own.clip(-0.15, 0.15), noise.clip(-0.1, 0.1)
        if chance(rng, 1 / 3):
            atrial = own + 0.5 * noise
            times = np.cumsum(0.35 + rng.gamma(3, rng.uniform(0.05, 0.2), 30))
        else:
            waves, times = _flutter(rng)
            atrial = waves + rng.uniform(0, 0.6) * own + noise
            labels[at, [flutter, fibrillation]] = True, False
        times = times[(times > 0.05) & (times < STRIP_S - 0.05)]
        made.append(Parts.of(atrial + _ventricular(beat, times, rng), times).inputs())
    names = ("beat", "remainder", "timing") if made else ()
    return {n: np.stack([m[n] for m in made]).astype(np.float16) for n in names}, labels, donors


def _flutter(rng: Generator) -> tuple[Array, Array]:
    """The atrial waves in each lead, and the times of the beats that they conduct."""
    pace = 1 + rng.uniform(0, 0.04) * drift(rng, len(_TIMES), FINE_FS / 2)
    cycles = np.cumsum(pace) / FINE_FS / rng.uniform(0.17, 0.29)
    harmonics = np.arange(1, 4)[:, None]
    phases = rng.uniform(0, 1, (1, 3, 1)) + rng.normal(0, 0.2, (8, 3, 1))
    sizes = np.exp(rng.normal(0, 0.35, (8, 3, 1))) / harmonics ** rng.uniform(1, 2.2)
    waves = (sizes * np.cos(2 * np.pi * (harmonics * cycles + phases))).sum(axis=1)
    waves *= _WAVE_SIZES[:, None] * log_uniform(rng, 0.025, 0.12)
    if chance(rng, 0.25):
        conducted: Array = np.arange(30) * rng.integers(2, 5)
    else:  # a changing block, in which the delay through the node changes too
        ratios = rng.choice([2, 3, 4, 5], 30, p=rng.dirichlet([2, 1.5, 2, 0.4]))
        conducted = np.cumsum(ratios) + rng.normal(0, rng.uniform(0.05, 0.3), 30)
    return waves, np.interp(np.sort(conducted) - rng.uniform(0, 2), cycles, _TIMES)


def _ventricular(beat: Array, times: Array, rng: Generator) -> Array:
    offsets = np.arange(-BEFORE, AFTER) / FINE_FS
    level = beat[:, (offsets > -0.16) & (offsets < -0.1)].mean(axis=1, keepdims=True)
    qrs_and_t = (beat - level) * np.interp(offsets, [-0.14, -0.1, 0.38, 0.46], [0, 1, 1, 0])
    signal = np.zeros((len(beat), BEFORE + len(_TIMES) + AFTER), np.float32)
    for start in np.round(times * FINE_FS).astype(int):
        breathing = rng.normal(1, 0.04, (len(beat), 1))
        signal[:, start : start + len(offsets)] += qrs_and_t * breathing
    signal = signal[:, BEFORE:-AFTER]
    centred: Array = signal - signal.mean(axis=1, keepdims=True)
    return centred


def with_flutter_threshold(
    calibration: Calibration, logits: Array, truth: Array, classes: Sequence[str]
) -> Calibration:
    """Flutter is rare, so its best F1 misses much of it. Fibrillation is what it is taken for."""
    flutter, fibrillation = classes.index(FLUTTER), classes.index(FIBRILLATION)
    thresholds, only_fibrillation = (
        [*calibration.thresholds],
        truth[:, fibrillation] & ~truth[:, flutter],
    )
    if (by_f1 := thresholds[flutter]) is not None and only_fibrillation.any():
        probabilities = calibrated(logits[only_fibrillation], calibration, False)[:, flutter]
        by_share = float(np.quantile(probabilities, 1 - FIBRILLATION_CALLED_FLUTTER))
        thresholds[flutter] = min(by_f1, round(by_share, 4))
    return calibration.model_copy(update={"thresholds": tuple(thresholds)})
