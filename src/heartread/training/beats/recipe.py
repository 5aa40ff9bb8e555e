"""How the beat classifier is made, calibrated, cross-validated, fine-tuned and scored."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from heartread.arrays import Array
from heartread.beats.stream import BeatStream
from heartread.datasets.annotated import Reference
from heartread.datasets.challenge2017 import strip_labels
from heartread.datasets.identity import public_patient
from heartread.datasets.typed_beats import read_typed_beats
from heartread.errors import InputError
from heartread.formats import read
from heartread.models import BEAT_TASKS, Model, Models, TrainingData, choose_models
from heartread.models.model import SINGLE_BEAT_INPUT
from heartread.scoring.ec57 import LEARNING_S, Tallies
from heartread.training import validation
from heartread.training.beats import sources
from heartread.training.beats.calibration import UNCALIBRATED, calibrate
from heartread.training.beats.examples import BeatSampler, beat_objective
from heartread.training.beats.sequences import BeatSequence, recorded_sequences, true_kinds
from heartread.training.beats.weak_labels import WeakLabeller
from heartread.training.export import load_weights, save_card, with_scores
from heartread.training.loop import Objective, Sampler, Weights
from heartread.training.patients import describe_patients
from heartread.training.public_data import PublicData, hold_out
from heartread.training.run import TrainingSet, TrainOptions, fingerprint, train_model
from heartread.training.simulation.artefacts import Noise
from heartread.training.single_beats import FAST, EpochSampler, fast_objective

DATABASES = (
    *("mitdb", "svdb", "vfdb", "afpdb", "challenge2014", "challenge2015", "challenge2017"),
    *("nstdb", "ltafdb", "vitaldb", "ptbxl"),
)
N_FOLDS = 3
_POOL = 5000
_PRETRAINING_STEPS, _STEPS = 8000, 3000
_THRESHOLDS = {"af": 0.8, **UNCALIBRATED}


class BeatRecipe:
    """Pretraining on all that has no annotated beat types; then training with those too."""

    def __init__(self, options: TrainOptions, public: PublicData) -> None:
        self._options, self._public = options, public
        self.models = models = choose_models(options.models, BEAT_TASKS)
        self._noise = noise = Noise(public.root)
        self.references = [
            *public.references("mitdb"),
            *public.references("svdb"),
            *public.references("svdb", "validation"),
        ]
        rng = np.random.default_rng(options.seed)
        self._sequences = {
            r.header: recorded_sequences(r, _database(r) == "mitdb", models, noise, rng)
            for r in self.references
        }
        weak, (simulator, simulated_from) = WeakLabeller(models, noise, rng), public.simulation
        vfdb, intensive_care = public.references("vfdb"), public.references("challenge2014")
        alarms = public.alarms()
        vt_alarms = [alarm for alarm in alarms if alarm.kind == "vt"]
        very_sick = [alarm.header for alarm in alarms] + [r.header for r in intensive_care]
        handheld = strip_labels(public.root)
        simulated = sources.simulated_source(simulator, noise, models)
        strips = sources.strip_source(public.strips, noise, models)
        self._untyped_sources = [
            (sources.pooled(simulated, _POOL, options.seed), 0.52),
            (sources.pooled(strips, _POOL, options.seed), 0.25),
            (sources.handheld_source(handheld, models), 0.09),
            (sources.pooled(sources.noise_source(noise, models), 300, options.seed), 0.015),
            _with_share(map(weak.by_rhythm, vfdb), 0.025),
            _with_share(map(weak.by_beat_times, intensive_care), 0.03),
            _with_share(map(weak.by_vt_alarm, vt_alarms), 0.07),
            _with_share(map(weak.by_timing, very_sick), 0.05),
        ]
        alarmed = [public_patient(alarm.header) for alarm in alarms]
        names = " ".join(header.stem for header in handheld)
        self._untyped_patients = (
            *describe_patients([*vfdb, *intensive_care, *alarmed], "training"),
            *simulated_from,
            TrainingData(database="challenge2017", use="strips", patients=names),
        )

    @cached_property
    def pretrained(self) -> Model:
        sampler = BeatSampler(self._untyped_sources)
        identity = fingerprint([], [self.models["qrs"], self.models["af"]])
        return train_model(
            replace(self._options, out=self._options.out / "pretrained"),
            "p-beats",
            TrainingSet(sampler, beat_objective, self._untyped_patients, identity),
            name="pretrained",
            steps=_PRETRAINING_STEPS,
            thresholds=_THRESHOLDS,
        )

    @cached_property
    def _model_labelled(self) -> tuple[sources.Source, float]:
        rng = np.random.default_rng(self._options.seed)
        weak = WeakLabeller(self.models | {"beats": self.pretrained}, self._noise, rng)
        return _with_share(map(weak.by_model, self._public.records("afpdb")), 0.08)

    def fold(self, number: int) -> Model:
        """On all patients but those of one fold."""
        kept, _ = hold_out(self.references, N_FOLDS, number)
        name = f"fold-{number + 1}"
        return self._train(name, self._options.out / name, kept, [self.pretrained])

    def final(self, folds: Sequence[Model]) -> Model:
        """On all patients, from the mean of the folds' weights."""
        return self._train("beats", self._options.out, self.references, folds)

    def _train(
        self, name: str, out: Path, kept: Sequence[Reference], starts: Sequence[Model]
    ) -> Model:
        def mean_weights(names: Weights) -> Weights:
            each = [load_weights(model) for model in starts]
            return {name: torch.stack([w[name].float() for w in each]).mean(0) for name in names}

        annotated = sources.recorded_source([self._sequences[r.header] for r in kept])
        holters = [public_patient(header) for header in self._public.records("afpdb")]
        training_set = TrainingSet(
            BeatSampler([(annotated, 0.8), self._model_labelled, *self._untyped_sources]),
            beat_objective,
            (
                *describe_patients(kept, "training"),
                *describe_patients(holters, "model-labelled beats"),
            ),
            fingerprint(kept, starts),
        )
        return train_model(
            replace(self._options, out=out),
            "p-beats",
            training_set,
            name=name,
            steps=_STEPS,
            learning_rate=2e-3,
            thresholds=_THRESHOLDS,
            base=self.pretrained,
            adapt=mean_weights,
        )


def rebuild(options: TrainOptions, public: PublicData) -> Model:
    """One model for each fold gives the calibration and the scores of a last one on everybody."""
    recipe = BeatRecipe(options, public)
    folds: list[Models] = [{**recipe.models, "beats": recipe.fold(fold)} for fold in range(N_FOLDS)]
    final = recipe.final([models["beats"] for models in folds])
    held_out = [hold_out(recipe.references, N_FOLDS, fold)[1] for fold in range(N_FOLDS)]
    answers = [
        [_answers(models, r) for r in part] for models, part in zip(folds, held_out, strict=True)
    ]
    tallies: list[Tallies] = []
    for fold, (models, part) in enumerate(zip(folds, held_out, strict=True)):
        others = [answer for at, found in enumerate(answers) if at != fold for answer in found]
        models["beats"] = _calibrated(models["beats"], others)
        # The detector was trained on the mitdb patients, so only svdb is unseen from end to end.
        unseen = [reference for reference in part if _database(reference) == "svdb"]
        tallies += validation.beat_tallies(models, unseen, "atr", LEARNING_S)
    calibrated = _calibrated(final, [answer for found in answers for answer in found])
    return with_scores(calibrated, validation.prefixed("svdb_cv", validation.beat_scores(tallies)))


def fine_tuning(
    references: Sequence[Reference], models: Models, seed: int
) -> tuple[Sampler, Objective]:
    if models["beats"].card.input == SINGLE_BEAT_INPUT:
        return EpochSampler(
            read_typed_beats(references), FAST.batch, augmented=True
        ), fast_objective
    marks_blocks = any(np.isin(reference.symbols, ["L", "R"]).any() for reference in references)
    rng, noise = np.random.default_rng(seed), Noise(None)
    patients = [recorded_sequences(r, marks_blocks, models, noise, rng) for r in references]
    for reference, sequences in zip(references, patients, strict=True):
        if not sequences or sequences[0].share_unmatched > 0.5:
            raise InputError(
                f"{reference.header}: most beats in the signal have no annotation. "
                "Check that the annotations belong to this record and cover it."
            )
    return BeatSampler([(sources.recorded_source(patients), 1.0)]), beat_objective


def scores(models: Models, references: Sequence[Reference], annotator: str) -> validation.Scores:
    return validation.beat_scores(validation.beat_tallies(models, references, annotator, start_s=0))


def _with_share(
    patients: Iterable[Sequence[BeatSequence]], share: float
) -> tuple[sources.Source, float]:
    """A source and its share of the batches, which is none if no record gave a sequence."""
    found = list(patients)
    return sources.recorded_source(found), share * any(found)


def _database(reference: Reference) -> str:
    return reference.header.parent.name


def _answers(models: Models, reference: Reference) -> tuple[Array, Array]:
    """The logits of each detected beat, and its true kinds."""
    recording = read(reference.header)
    stream = BeatStream(recording.fs, recording.leads, models)
    beats = stream.push(recording.read(), last=True).beats
    return beats["kinds"], true_kinds(beats["time"], reference, marks_blocks=False)


def _calibrated(model: Model, answers: Sequence[tuple[Array, Array]]) -> Model:
    logits, kinds = map(np.concatenate, zip(*answers, strict=True))
    thresholds = model.card.thresholds | calibrate(logits, kinds)
    return save_card(model.card.model_copy(update={"thresholds": thresholds}), model.folder)
