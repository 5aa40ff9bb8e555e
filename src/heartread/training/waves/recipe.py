"""How the delineator is made: first from marked beats, then also from those it labels itself."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from heartread.datasets.ptbxl import PtbxlRecord, ptbxl_records
from heartread.datasets.splits import PTBXL_TRAIN_FOLDS, database_folder
from heartread.datasets.wave_marks import read_marked
from heartread.models import Model, Models, TrainingData, choose_models
from heartread.scoring.boundaries import boundary_errors, with_models
from heartread.training.export import with_scores
from heartread.training.patients import describe_patients
from heartread.training.public_data import PublicData
from heartread.training.run import TrainingSet, TrainOptions, train_model
from heartread.training.simulation.artefacts import Noise
from heartread.training.waves.examples import Beats, marked_beats, model_labelled_beat
from heartread.training.waves.sampler import WavesSampler, waves_objective
from heartread.waves.windows import MARKS

DATABASES = ("ludb", "qtdb", "nstdb", "ptbxl")
THRESHOLDS = {
    "p_log_odds": -0.5,
    "p_doubt_ms": 60.0,
    "averaged_p_log_odds": 1.0,
    "averaged_p_doubt_ms": 20.0,
    "qrs_doubt_ms": 30.0,
    "t_log_odds": -1.0,
    "t_doubt_ms": 70.0,
}
_SHARES = {"ludb": 0.76, "qtdb": 0.24}
_SHARE_MODEL_LABELLED = 0.4
_N_MODEL_LABELLED = 2500
_HARD = {"AFIB", "AFLT", "STACH", "1AVB", "CLBBB", "CRBBB", "PACE", "WPW", "LNGQT", "LOWT", "ANEUR"}


class WavesRecipe:
    def __init__(self, options: TrainOptions, public: PublicData) -> None:
        self._options, self._root, self._noise = options, public.root, Noise(public.root)
        headers = {database: public.records(database) for database in _SHARES}
        self._marked = [
            (Beats.joined([marked_beats(read_marked(h, name)) for h in headers[name]]), share)
            for name, share in _SHARES.items()
        ]
        patients = [f"{name}/{header.stem}" for name in headers for header in headers[name]]
        self._data = (
            *describe_patients(patients, "training"),
            TrainingData(database="nstdb", use="first 15 minutes of noise", patients=""),
        )

    def teacher(self) -> Model:
        options = replace(self._options, out=self._options.out / "teacher")
        sampler = WavesSampler(self._marked, self._noise)
        examples = TrainingSet(sampler, waves_objective, self._data, str(self._data))
        return train_model(options, "waves", examples, steps=4000, thresholds=THRESHOLDS)

    def student(self, teacher: Model) -> Model:
        records = _mostly_hard(
            ptbxl_records(database_folder(self._root, "ptbxl"), PTBXL_TRAIN_FOLDS)
        )
        labelled = [model_labelled_beat(record, teacher) for record in records]
        sources = [(beats, share * (1 - _SHARE_MODEL_LABELLED)) for beats, share in self._marked]
        sources.append((Beats.joined([b for b in labelled if b]), _SHARE_MODEL_LABELLED))
        patients = [f"ptbxl/{record.patient}" for record in records]
        examples = TrainingSet(
            WavesSampler(sources, self._noise),
            waves_objective,
            describe_patients(patients, "folds 1-8, model-labelled boundaries"),
            teacher.sha256,
        )
        return train_model(
            self._options,
            "waves",
            examples,
            steps=4500,
            thresholds=THRESHOLDS,
            learning_rate=4e-3,
            base=teacher,
        )


def _mostly_hard(records: Sequence[PtbxlRecord]) -> list[PtbxlRecord]:
    weights = np.array([5.0 if record.statements & _HARD else 1.0 for record in records])
    size = min(_N_MODEL_LABELLED, len(records))
    chosen = np.random.default_rng(0).choice(len(records), size, False, weights / weights.sum())
    return [records[index] for index in chosen.tolist()]


def rebuild(options: TrainOptions, public: PublicData) -> Model:
    recipe = WavesRecipe(options, public)
    model = recipe.student(recipe.teacher())
    return with_scores(
        model, validation_scores(choose_models(options.models) | {"waves": model}, public)
    )


def validation_scores(models: Models, public: PublicData) -> dict[str, float | None]:
    """Mean absolute errors from one lead."""
    scores: dict[str, float | None] = {}
    for name in _SHARES:
        ecgs = (read_marked(header, name) for header in public.records(name, "validation"))
        errors = boundary_errors(ecgs, with_models(models))
        scores |= {f"{name}_validation_{mark}_ms": errors[mark].mean().round(2) for mark in MARKS}
    return scores
