"""A baseline for rhythms that needs no network: a cut on irregularity, and two on rate."""

from itertools import product

import numpy as np

from heartread.arrays import Array
from heartread.beats.qrs import detect
from heartread.datasets.chapman import FOUR_RHYTHMS
from heartread.models import shipped
from heartread.scoring.classification import Answers
from heartread.signal.resting import RESTING_FS
from heartread.training.diagnosis.corpus import Corpus

_SLOW, _SINUS, _AF, _FAST = range(len(FOUR_RHYTHMS))
_SLOW_BPM, _FAST_BPM = 60, 100
_CUTS = np.arange(0.01, 0.2, 0.005)


def rule_answers(test: Corpus, fitted_on: Corpus) -> Answers:
    """The cuts on rate are the textbook's, give or take a beat; all three are fitted."""
    features, truth = _features(fitted_on), fitted_on.labelled.targets.argmax(axis=1)
    candidates = product(_CUTS, _SLOW_BPM + np.arange(-1, 1, 0.5), _FAST_BPM + np.arange(-1, 2))
    cuts = max(candidates, key=lambda cuts: np.mean(_classify(features, *cuts) == truth))
    chosen = np.eye(len(FOUR_RHYTHMS), dtype=bool)[_classify(_features(test), *cuts)]
    return Answers(test.labelled.targets, chosen * 1.0, chosen, test.labelled.patients, True)


def _classify(features: Array, irregular: float, slow: float, fast: float) -> Array:
    rate, irregularity = features
    return np.select(
        [irregularity > irregular, rate < slow, rate > fast], [_AF, _SLOW, _FAST], _SINUS
    )


def _features(corpus: Corpus) -> Array:
    """Beats a minute, and the median change from one interval to the next as a share of it."""
    features = np.zeros((2, len(corpus.rows)))
    for at, row in enumerate(corpus.rows):
        strip = corpus.arrays["strip"][row].T.astype(float)
        intervals = np.diff(detect(shipped("qrs"), strip, RESTING_FS)[0].beats["time"])
        if len(intervals) > 1:
            features[:, at] = 60 / intervals.mean(), np.median(np.abs(np.diff(np.log(intervals))))
    return features
