"""How the AF detector is made, fine-tuned and scored."""

from collections.abc import Sequence

from heartread.datasets.annotated import Reference
from heartread.errors import InputError
from heartread.models import Model, Models
from heartread.training import validation
from heartread.training.af.examples import AfSampler, af_objective
from heartread.training.export import with_scores
from heartread.training.loop import Objective, Sampler
from heartread.training.patients import describe_patients
from heartread.training.public_data import PublicData, hold_out
from heartread.training.run import TrainingSet, TrainOptions, fingerprint, train_model
from heartread.training.simulation.rhythms import RecordedRhythms

DATABASES = ("ltafdb",)


def rebuild(options: TrainOptions, public: PublicData) -> Model:
    kept, held_out = hold_out(public.references("ltafdb"), 6)
    training_set = TrainingSet(
        AfSampler(RecordedRhythms(kept)),
        af_objective,
        describe_patients(kept, "training"),
        fingerprint(kept),
    )
    model = train_model(options, "af", training_set, steps=5000, thresholds={})
    return with_scores(model, validation.prefixed("ltafdb", validation.af_scores(model, held_out)))


def fine_tuning(
    references: Sequence[Reference], models: Models, seed: int
) -> tuple[Sampler, Objective]:
    with_rhythms = [reference for reference in references if (reference.rhythms != "").any()]
    if not with_rhythms:
        raise InputError(
            f"{references[0].header.parent}: no record has rhythm annotations. "
            "Mark each change of rhythm with `+` and a note such as (AFIB or (N."
        )
    return AfSampler(RecordedRhythms(with_rhythms)), af_objective


def scores(models: Models, references: Sequence[Reference], annotator: str) -> validation.Scores:
    return validation.af_scores(models["af"], references)
