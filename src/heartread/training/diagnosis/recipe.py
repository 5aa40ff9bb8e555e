"""How the shipped diagnosis model is made from PTB-XL."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from heartread.arrays import Array
from heartread.datasets.ptbxl import ptbxl_records, read_ptbxl
from heartread.datasets.splits import PTBXL_TRAIN_FOLDS, database_folder
from heartread.diagnosis.lead_sets import LEAD_SETS
from heartread.models import Calibration, Model, choose_models
from heartread.networks.classifier import Classifier
from heartread.networks.median_beat import MedianBeatNetwork
from heartread.training.diagnosis import measurement_readers
from heartread.training.diagnosis.calibration import calibrate_lead_sets
from heartread.training.diagnosis.corpus import Corpus
from heartread.training.diagnosis.flutter import with_flutter_threshold
from heartread.training.diagnosis.measurement_readers import MeasurementStage
from heartread.training.diagnosis.publishing import held_out_logits, publish
from heartread.training.diagnosis.supervised import Supervision, train_classifier
from heartread.training.patients import describe_patients
from heartread.training.public_data import PublicData
from heartread.training.run import Settings, TrainOptions

DATABASES = ("ptbxl",)
STEPS, MEMBERS_KEPT = 4000, 4


class DiagnosisRecipe:
    """Each member leaves one training fold out, so that rare labels have enough held-out cases.

    All eight give the calibration, but only the first few are kept: more add nothing on fold 9.
    """

    def __init__(self, options: TrainOptions, root: Path) -> None:
        folder, self._options = database_folder(root, "ptbxl"), options
        labelled = read_ptbxl(folder).part("train", "validation")
        qrs = choose_models(options.models, ["qrs"])["qrs"]
        whole = Corpus.read(
            labelled, MedianBeatNetwork.input_name, partial(options.show, "reading"), qrs
        )
        self._training, self._validation = whole.part("train"), whole.part("validation")
        folds = {str(r.header): r.fold for r in ptbxl_records(folder, PTBXL_TRAIN_FOLDS)}
        self._folds = np.array([folds[str(e.path)] for e in self._training.labelled.examples])
        self._second_stage = MeasurementStage(self._training, options.seed)

    def member(self, fold: int) -> tuple[Classifier, Settings]:
        name, kept = f"without-fold-{fold}", self._folds != fold
        options = replace(
            self._options, out=self._options.out / name, seed=self._options.seed * 8 + fold
        )
        architecture, training = MedianBeatNetwork.architecture, self._training.where(kept)
        network, settings = train_classifier(
            options, architecture, training, Supervision(), STEPS, title=name
        )
        steps = min(options.steps or STEPS, measurement_readers.STEPS)
        extended = self._second_stage.extended(network, kept, steps, options.seed)
        return extended, settings | {"measurement_steps": steps}

    def model(self) -> Model:
        trained = [self.member(fold) for fold in PTBXL_TRAIN_FOLDS]
        members, settings = [network for network, _ in trained], trained[0][1]
        ensemble = _ensemble(members[:MEMBERS_KEPT])
        held_out = [held_out_logits(ensemble, self._validation)]
        for fold, member in zip(PTBXL_TRAIN_FOLDS, members, strict=True):
            held_out.append(held_out_logits(member, self._training.where(self._folds == fold)))
            self._options.show("calibrating", fold, len(members))
        return publish(
            ensemble,
            settings | {"seed": self._options.seed},
            describe_patients(self._training.labelled, "folds 1-8"),
            _calibration(held_out, self._training.labelled.classes),
            self._validation,
            self._options.out,
        )


def rebuild(options: TrainOptions, public: PublicData) -> Model:
    return DiagnosisRecipe(options, public.root).model()


def _calibration(
    held_out: Sequence[Mapping[str, tuple[Array, Array]]], classes: Sequence[str]
) -> dict[str, Calibration]:
    """From the ensemble's logits on the validation fold, and then each member's on its own."""
    pooled, repeats, n_members = {}, {}, len(held_out) - 1
    for lead_set in LEAD_SETS:
        logits, truth = zip(*(part[lead_set] for part in held_out), strict=True)
        pooled[lead_set] = np.concatenate(logits), np.concatenate(truth)
        # Only the validation fold is read by the whole ensemble, so it counts for half.
        repeats[lead_set] = np.repeat([n_members, *[1] * n_members], list(map(len, truth)))
    return {
        lead_set: with_flutter_threshold(calibration, *pooled[lead_set], classes)
        for lead_set, calibration in calibrate_lead_sets(pooled, classes, False, repeats).items()
    }


def _ensemble(members: list[Classifier]) -> Classifier:
    """With weights rounded to half precision, which halves their file."""
    network = MedianBeatNetwork(replace(members[0].config, members=len(members)))
    network.load_state_dict(
        {
            name.replace("members.0.", f"members.{at}."): tensor.half()
            for at, member in enumerate(members)
            for name, tensor in member.state_dict().items()
        }
    )
    return network
