"""Training or fine-tuning a model of resting ECGs on a user's labels or numbers."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from heartread.datasets.identity import UNIDENTIFIED
from heartread.datasets.labelled import Labelled
from heartread.diagnosis.vocabulary import code_of
from heartread.errors import InputError
from heartread.models import Model, shipped
from heartread.networks.classifier import Classifier
from heartread.networks.registry import network_type
from heartread.training.diagnosis.calibration import calibrate_lead_sets
from heartread.training.diagnosis.corpus import Corpus
from heartread.training.diagnosis.publishing import held_out_logits, publish
from heartread.training.diagnosis.regression import train_regression
from heartread.training.diagnosis.supervised import Supervision, train_classifier
from heartread.training.patients import describe_patients, patient_ids
from heartread.training.run import Settings, TrainOptions

_FEWEST_STEPS, _MOST_STEPS, _ECGS_PER_STEP = 200, 2000, 10


def starting_point(folders: Sequence[Path], architecture: str | None) -> tuple[str, Model | None]:
    """The architecture, and the model given; or else ours, unless a network is named."""
    if len(folders) > 1:
        raise InputError("give one `model=`: the encoder or diagnosis model to start from.")
    if architecture and not folders:
        return architecture, None
    base = Model(folders[0]) if folders else shipped("diagnosis")
    if base.card.task not in ("diagnosis", "encoder", "regression"):
        raise InputError(
            f"{base.folder}: is for {base.card.task}. Give an encoder or diagnosis model."
        )
    if architecture not in (None, base.card.architecture):
        raise InputError(f"{base.folder}: is a {base.card.architecture}. Leave `network=` out.")
    return base.card.architecture, base


def train_on(
    options: TrainOptions,
    labelled: Labelled,
    architecture: str | None,
    supervision: Supervision,
    abnormal: Sequence[str] = (),
) -> Model:
    """Test patients are not read; `heartread evaluate` scores those."""
    architecture, base = starting_point(options.models, architecture)
    input_name = network_type(architecture, Classifier).input_name
    abnormal = _abnormal_labels(abnormal, labelled.classes, base)
    _check_splits(labelled)
    if base:
        check_unseen(labelled, base)
    reading = partial(options.show, "reading")
    whole = Corpus.read(labelled.part("train", "validation"), input_name, reading)
    _check_splits(whole.labelled)
    training, validation = whole.part("train"), whole.part("validation")
    validation.check_has_lead_set()
    steps = min(max(len(training.rows) // _ECGS_PER_STEP, _FEWEST_STEPS), _MOST_STEPS)
    counts: Settings = {
        "ecgs": len(training.rows),
        "unusable": len(whole.arrays["known"]) - len(whole.rows),
    }
    if labelled.numeric:
        return train_regression(
            options, architecture, training, validation, supervision, steps, base, counts
        )
    network, settings = train_classifier(options, architecture, training, supervision, steps, base)
    patients = (
        *(base.card.data if base else ()),
        *describe_patients(training.labelled, "training"),
    )
    held_out = held_out_logits(network, validation)
    calibration = calibrate_lead_sets(held_out, labelled.classes, labelled.exclusive)
    return publish(
        network, settings | counts, patients, calibration, validation, options.out, abnormal
    )


def _abnormal_labels(
    names: Sequence[str], classes: Sequence[str], base: Model | None
) -> tuple[str, ...]:
    """Those that are named, and those that `base` already calls abnormal."""
    labels = {name.casefold(): label for label in classes for name in (code_of(label), label)}
    if unknown := [name for name in names if name.casefold() not in labels]:
        raise InputError(
            f"`abnormal=` names {unknown[0]!r}, which is none of the classes "
            f"({', '.join(map(code_of, classes))}). Correct it."
        )
    chosen = {*(labels[name.casefold()] for name in names), *(base.card.abnormal if base else ())}
    return tuple(label for label in classes if label in chosen)


def _check_splits(labelled: Labelled) -> None:
    for split in ("train", "validation"):
        targets = labelled.part(split).targets
        if not (np.isfinite(targets).any(axis=0).all() if labelled.numeric else targets.any()):
            raise InputError(
                f"no usable, labelled ECG is in the split {split}. "
                "Add patients, or mark some so in the column `split`."
            )


def check_unseen(labelled: Labelled, base: Model) -> None:
    """Scores on patients that `base` has learnt would say nothing about new ones."""
    held_out, seen = labelled.part("validation", "test"), base.card.patients
    knows_ptbxl = any(data.database == "ptbxl" for data in base.card.data)
    for example, patient in zip(held_out.examples, patient_ids(held_out), strict=True):
        if patient in seen:
            raise InputError(
                f"{example.name}: this {example.split} patient trained {base.folder}. "
                "Put the patient in the split train, or start from another model."
            )
        if patient == UNIDENTIFIED and knows_ptbxl:
            raise InputError(
                f"{example.name}: this {example.split} record is from PTB-XL, and may have trained "
                f"{base.folder}. Keep it in PTB-XL's own folder, whose table names its patient; "
                "or start from random weights with `network=`."
            )
