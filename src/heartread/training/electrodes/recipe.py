"""How the electrode model is made: PTB-XL's folds 1 to 8 train it, and fold 9 sets thresholds."""

from functools import partial

import numpy as np

from heartread.arrays import Array
from heartread.datasets.ptbxl import read_ptbxl
from heartread.datasets.splits import database_folder
from heartread.diagnosis.electrodes import PLACEMENTS, swap_log_odds
from heartread.models import BEAT_TASKS, Model, choose_models
from heartread.models.model import PARTS_INPUT
from heartread.training.diagnosis.corpus import Corpus
from heartread.training.electrodes.examples import GROUP_FLAGS, SwapSampler, swap_objective
from heartread.training.export import save_card
from heartread.training.patients import describe_patients
from heartread.training.public_data import PublicData
from heartread.training.run import TrainingSet, TrainOptions, train_model

DATABASES = ("ptbxl",)
FALSE_ALARMS = 0.003
"""The share of the validation ECGs, as they were recorded, that each threshold flags."""
LEAST_LOG_ODDS = 1.0
"""However few it would flag, a swap is stated only where the network believes in it."""


def rebuild(options: TrainOptions, public: PublicData) -> Model:
    labelled = read_ptbxl(database_folder(public.root, "ptbxl")).part("train", "validation")
    qrs = choose_models(options.models, BEAT_TASKS)["qrs"]
    corpus = Corpus.read(labelled, PARTS_INPUT, partial(options.show, "reading"), qrs)
    return train_on(options, corpus)


def train_on(options: TrainOptions, corpus: Corpus) -> Model:
    whole = corpus.where(corpus.arrays["known"][corpus.rows].all(axis=1))
    training, validation = whole.part("train"), whole.part("validation")
    training_set = TrainingSet(
        SwapSampler(_beats(training)),
        swap_objective,
        describe_patients(training.labelled, "folds 1-8"),
        training.fingerprint,
    )
    model = train_model(options, "electrodes", training_set, steps=6000, thresholds={})
    return calibrated(model, _beats(validation))


def _beats(corpus: Corpus) -> Array:
    beats: Array = corpus.arrays["beat"][corpus.rows].astype(np.float32)
    return beats


def calibrated(model: Model, beats: Array) -> Model:
    """With a threshold for each group of leads, and the share of each swap that twelve find."""
    thresholds = {}
    for group, known in GROUP_FLAGS.items():
        odds, _ = swap_log_odds(model, beats, known)
        thresholds[group] = max(float(np.quantile(odds, 1 - FALSE_ALARMS)), LEAST_LOG_ODDS)
    twelve, known = next(iter(GROUP_FLAGS.items()))
    scores = {}
    for swap in PLACEMENTS[1:]:
        odds, _ = swap_log_odds(model, swap.mixing @ beats, known)
        scores[f"{swap.limbs}_sensitivity"] = round(float(np.mean(odds > thresholds[twelve])), 4)
    card = model.card.model_copy(update={"thresholds": thresholds, "scores": scores})
    return save_card(card, model.folder)
