"""How the wave detector is made, fine-tuned and scored."""

from collections.abc import Sequence

import numpy as np

from heartread.datasets.annotated import Reference
from heartread.datasets.challenge2015 import read_not_ecg
from heartread.datasets.identity import public_patient
from heartread.models import BEAT_TASKS, Model, Models, choose_models
from heartread.signal.conditioning import condition
from heartread.training import validation
from heartread.training.export import with_scores
from heartread.training.loop import Objective, Sampler
from heartread.training.patients import describe_patients
from heartread.training.public_data import PublicData
from heartread.training.qrs import crops, records
from heartread.training.qrs.alterations import altered
from heartread.training.qrs.crops import annotated_source, recorded_source
from heartread.training.qrs.examples import QrsSampler, p_qrs_objective, qrs_objective
from heartread.training.run import TrainingSet, TrainOptions, fingerprint, train_model
from heartread.training.simulation.artefacts import Noise

DATABASES = (
    *("mitdb", "svdb", "cudb", "vfdb", "nstdb", "ltafdb", "vitaldb", "ptbxl", "pwave", "ludb"),
    *("qtdb", "challenge2014", "challenge2015", "not-ecg"),
)
THRESHOLDS = {
    "qrs": 0.45,
    "p": 0.5,
    "noise": 0.8,
    "vf": 0.9,
    "vf_without_beats": 0.6,
    "refractory_frames": 4,
}
_FAST_BPM = (170, 220, 300)


def rebuild(options: TrainOptions, public: PublicData) -> Model:
    """From random weights or, far sooner, from those of a `qrs` model in `options.models`."""
    base = choose_models(options.models, BEAT_TASKS)["qrs"] if options.models else None
    model = train_model(
        options,
        "p-qrs",
        training_set(public),
        steps=32000 if base else 64000,
        thresholds=THRESHOLDS,
        learning_rate=2.5e-3,
        base=base,
    )
    svdb = public.references("svdb") + public.references("svdb", "validation")
    return with_scores(model, validation.prefixed("svdb", validation.qrs_scores(model, svdb)))


def training_set(public: PublicData) -> TrainingSet:
    # svdb stays out, so that the classifier's cross-validation on it is unseen from end to end.
    mitdb, cudb, vfdb, intensive_care = map(
        public.references, ("mitdb", "cudb", "vfdb", "challenge2014")
    )
    by_name = {reference.name: reference for reference in mitdb}
    marked_p = [records.with_p_waves(by_name[p.header.stem], p.times) for p in public.p_waves()]
    ludb, qtdb, not_ecg = map(public.records, ("ludb", "qtdb", "not-ecg"))
    delineated = [
        [records.with_delineated_beats(header, annotator) for header in headers]
        for headers, annotator in ((ludb, "ii"), (qtdb, "q1c"))
    ]
    hurried = [
        records.with_beats(
            reference, round(np.quantile(np.diff(reference.times), 0.3) * bpm / 60, 1)
        )
        for reference in mitdb
        for bpm in _FAST_BPM
        if np.isin(reference.symbols, list("NLR")).mean() > 0.93
    ]
    alarms = [a for a in public.alarms() if a.is_true and a.kind not in ("asystole", "vf")]
    simulator, simulated_from = public.simulation
    sources = [
        (altered(recorded_source(mitdb), share_blocked=0.5), 0.18),
        (altered(annotated_source(marked_p), share_blocked=0.5), 0.05),
        (annotated_source(hurried), 0.03),
        (recorded_source(cudb, share_of_vf=0.5), 0.06),
        (annotated_source([*map(records.with_rhythms, vfdb)], 0.4, 1), 0.03),
        (annotated_source([*map(records.with_visible_beats, intensive_care)], 0, 1), 0.08),
        (annotated_source([*map(records.before_true_alarm, alarms)]), 0.02 if alarms else 0),
        *((annotated_source(part, 0, 1), 0.025) for part in delineated),
        (crops.sine_wave_source, 0.015),
        (altered(crops.strip_source(simulator.hearts), share_blocked=0.35, share_fast=0.15), 0.23),
        (crops.simulated_source(simulator), 0.33),
    ]
    pulses = [condition(other.read(), other.fs)[0] for other in map(read_not_ecg, not_ecg)]
    references = [*mitdb, *cudb, *vfdb, *intensive_care]
    headers = [*ludb, *qtdb, *not_ecg, *(alarm.header for alarm in alarms)]
    return TrainingSet(
        QrsSampler(sources, Noise(public.root), pulses),
        p_qrs_objective,
        (
            *describe_patients([*references, *map(public_patient, headers)], "training"),
            *simulated_from,
        ),
        fingerprint(references),
    )


def fine_tuning(
    references: Sequence[Reference], models: Models, seed: int
) -> tuple[Sampler, Objective]:
    sources = [(recorded_source(references, share_of_vf=0.3), 1.0)]
    return QrsSampler(sources, Noise(None)), qrs_objective


def scores(models: Models, references: Sequence[Reference], annotator: str) -> validation.Scores:
    return validation.qrs_scores(models["qrs"], references, annotator)
