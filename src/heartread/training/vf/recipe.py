"""How the VF detector is made, cross-validated, fine-tuned and scored."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from heartread.datasets.annotated import Reference
from heartread.datasets.challenge2015 import read_not_ecg
from heartread.datasets.challenge2017 import strip_labels
from heartread.datasets.identity import public_patient
from heartread.datasets.ptbxl import ptbxl_records
from heartread.datasets.splits import PTBXL_TRAIN_FOLDS, database_folder
from heartread.formats import read
from heartread.models import BEAT_TASKS, Model, Models, TrainingData, choose_models
from heartread.scoring.ec57 import Tally
from heartread.training import validation
from heartread.training.export import with_scores
from heartread.training.loop import Objective, Sampler
from heartread.training.patients import describe_patients
from heartread.training.public_data import PublicData, hold_out
from heartread.training.run import TrainingSet, TrainOptions, fingerprint, train_model
from heartread.training.simulation.artefacts import Noise
from heartread.training.vf.examples import VfSampler, vf_objective
from heartread.training.vf.records import VfRecord, annotated, before_alarm, without_vf

# Each database's share of the crops that are not drawn for their VF.
_SHARES = {
    "cudb": 0.17,
    "vfdb": 0.13,
    "challenge2014": 0.14,
    "challenge2015": 0.26,
    "mitdb": 0.1,
    "challenge2017": 0.08,
    "ptbxl": 0.12,
}
DATABASES = (*_SHARES, "not-ecg", "nstdb")
N_FOLDS = 2
_FAST_OR_WIDE = {"AFLT", "SVTAC", "PSVT", "PACE", "CLBBB"}  # the strips most like VF
_EVERY_NTH_STRIP = 12


class VfRecipe:
    def __init__(self, public: PublicData, qrs: Model) -> None:
        self._qrs, self._noise = qrs, Noise(public.root)
        self.with_vf = {name: public.references(name) for name in ("cudb", "vfdb")}
        self._records: dict[str, dict[Path, VfRecord]] = {
            name: {
                reference.header: annotated(reference, qrs, marks_vf=name != "challenge2014")
                for reference in public.references(name)
            }
            for name in ("cudb", "vfdb", "mitdb", "challenge2014")
        }
        alarms = {alarm.header: before_alarm(alarm, qrs) for alarm in public.alarms()}
        self._records["challenge2015"] = {header: r for header, r in alarms.items() if r}
        resting = ptbxl_records(database_folder(public.root, "ptbxl"), PTBXL_TRAIN_FOLDS)
        strips = [
            strip
            for at, strip in enumerate(resting)
            if at % _EVERY_NTH_STRIP == 0 or strip.statements & _FAST_OR_WIDE
        ]
        self._records["ptbxl"] = {strip.header: without_vf(read(strip.header)) for strip in strips}
        self._records["challenge2017"] = {
            header: without_vf(read(header)) for header in strip_labels(public.root)
        }
        self._not_ecg = [without_vf(read_not_ecg(header)) for header in public.records("not-ecg")]
        self._patients = {
            header: public_patient(header)
            for name, records in self._records.items()
            if name != "ptbxl"
            for header in records
        } | {strip.header: f"ptbxl/{strip.patient}" for strip in strips}
        self._patients |= {header: public_patient(header) for header in public.records("not-ecg")}

    def train(self, options: TrainOptions, name: str, left_out: Sequence[Path] = ()) -> Model:
        groups = [
            ([r for header, r in self._records[database].items() if header not in left_out], share)
            for database, share in _SHARES.items()
        ]
        patients = [patient for header, patient in self._patients.items() if header not in left_out]
        references = [r for part in self.with_vf.values() for r in part if r.header not in left_out]
        training_set = TrainingSet(
            VfSampler(groups, self._not_ecg, self._noise),
            vf_objective,
            (
                *describe_patients(patients, "training"),
                TrainingData(database="nstdb", use="first 15 minutes of noise", patients=""),
            ),
            fingerprint(references, [self._qrs]),
        )
        thresholds = {"onset_log_odds": 3.0, "end_log_odds": -5.0}
        return train_model(
            options, "vf", training_set, name=name, thresholds=thresholds, steps=3000
        )


def rebuild(options: TrainOptions, public: PublicData) -> Model:
    """Few patients have VF, so the card's score pools the validation patients and two folds."""
    models = choose_models(options.models, BEAT_TASKS)
    recipe, total = VfRecipe(public, models["qrs"]), Tally()
    for fold in range(N_FOLDS):
        held_out = {db: hold_out(part, N_FOLDS, fold)[1] for db, part in recipe.with_vf.items()}
        headers = [reference.header for part in held_out.values() for reference in part]
        name = f"fold-{fold + 1}"
        models["vf"] = recipe.train(replace(options, out=options.out / name), name, headers)
        total += validation.vf_tally(models, held_out["cudb"])
    models["vf"] = recipe.train(options, "vf")
    total += validation.vf_tally(models, public.references("cudb", "validation"))
    return with_scores(models["vf"], validation.rates("cudb_cv_vf", total))


def fine_tuning(
    references: Sequence[Reference], models: Models, seed: int
) -> tuple[Sampler, Objective]:
    records = [annotated(reference, models["qrs"]) for reference in references]
    return VfSampler([(records, 1.0)], [], Noise(None)), vf_objective


def scores(models: Models, references: Sequence[Reference], annotator: str) -> validation.Scores:
    return validation.rates("vf", validation.vf_tally(models, references))
