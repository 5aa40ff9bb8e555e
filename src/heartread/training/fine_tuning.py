"""Fine-tuning a model on a user's annotated records."""

from collections.abc import Sequence
from pathlib import Path

from heartread.datasets.annotated import Reference, annotated_headers, read_reference
from heartread.datasets.identity import public_patient
from heartread.errors import InputError
from heartread.models import BEAT_TASKS, Model, Models, choose_models
from heartread.networks.registry import architecture_of
from heartread.scoring.evaluation import exposure
from heartread.training import validation
from heartread.training.export import with_scores
from heartread.training.patients import describe_patients
from heartread.training.recipes import FineTunable, recipe_for
from heartread.training.run import TrainingSet, TrainOptions, fingerprint, train_model

_STEPS = 300
_FEWEST_BEATS = 5


def fine_tune(
    options: TrainOptions, records: Path, held_out: Path | None = None, annotator: str = "atr"
) -> Model:
    """Train on the folder `records`; score on `held_out`, which must hold other patients."""
    task, recipe = options.task, recipe_for(options.task)
    if not isinstance(recipe, FineTunable):
        raise InputError(f"the {task} model is not fine-tuned. Rebuild it with `data=`.")
    models = choose_models(options.models, list(dict.fromkeys([*BEAT_TASKS, task])))
    base = models[task]
    references = _read_folder(records, annotator)
    others = _read_folder(held_out, annotator) if held_out else []
    _check_apart(references, others, models)
    sampler, objective = recipe.fine_tuning(references, models, options.seed)
    patients = describe_patients(references, "fine-tuning")
    tuned = train_model(
        options,
        architecture_of(base.card),
        TrainingSet(sampler, objective, patients, fingerprint(references, models.values())),
        steps=_STEPS,
        thresholds=base.card.thresholds,
        name=f"{task}-fine-tuned",
        base=base,
    )
    scores: validation.Scores = {}
    if others:
        for name, model in (("before", base), ("after", tuned)):
            found = recipe.scores(models | {task: model}, others, annotator)
            scores |= validation.prefixed(name, found)
    return with_scores(tuned, scores)


def _read_folder(folder: Path, annotator: str) -> list[Reference]:
    references = [read_reference(h, annotator) for h in annotated_headers(folder, None, annotator)]
    for reference in references:
        if len(reference.times) < _FEWEST_BEATS:
            raise InputError(
                f"{reference.header}: its annotations hold under {_FEWEST_BEATS} beats. "
                "Annotate every beat, or take the record out of the folder."
            )
    return references


def _check_apart(
    training: Sequence[Reference], others: Sequence[Reference], models: Models
) -> None:
    def marks(reference: Reference) -> set[str | bytes]:
        return {public_patient(reference.header) or reference.name, reference.times.tobytes()}

    trained_on = set().union(*map(marks, training))
    for reference in others:
        if marks(reference) & trained_on or exposure(reference.header, models) == "seen":
            raise InputError(
                f"{reference.header}: this patient is also in the training data. "
                "Keep only other patients in `validation=`."
            )
