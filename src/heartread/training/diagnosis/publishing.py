"""From a trained diagnosis network to a model folder: calibrated, scored and described."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np
import torch

from heartread.arrays import Array
from heartread.diagnosis.lead_sets import LEAD_SETS, lead_mask
from heartread.diagnosis.probabilities import calibrated, is_present
from heartread.models import Calibration, Model, TrainingData
from heartread.networks.classifier import INPUT_SHAPES, Classifier
from heartread.scoring.classification import Answers
from heartread.scoring.diagnoses import by_subgroup, figures, flat_scores, task_answers
from heartread.training.diagnosis.corpus import Corpus
from heartread.training.export import save_model
from heartread.training.loop import best_device
from heartread.training.run import Settings, card_for

_INFERENCE_BATCH = 64


def predict(
    network: Classifier,
    arrays: Mapping[str, Array],
    rows: Array,
    lead_mask: Array | float = 1.0,
    output: str = "logits",
) -> Array:
    """One of the network's outputs for these rows, with only the leads of `lead_mask`."""
    device, names = best_device(), INPUT_SHAPES[network.input_name]

    def batches() -> Iterator[Array]:
        for start in range(0, len(rows), _INFERENCE_BATCH):
            chosen = rows[start : start + _INFERENCE_BATCH]
            inputs = (arrays[n][chosen] * (1 if n == "timing" else lead_mask) for n in names)
            outputs = network(*(torch.as_tensor(a, device=device).float() for a in inputs))
            yield outputs[network.outputs.index(output)].cpu().numpy()

    network.to(device).eval()
    with torch.no_grad():
        predictions = np.concatenate(list(batches()))
    network.cpu()
    return predictions


def held_out_logits(
    network: Classifier, held_out: Corpus, lead_sets: Iterable[str] = LEAD_SETS
) -> dict[str, tuple[Array, Array]]:
    """Logits and truth for each set of leads that some of these ECGs have."""
    parts = {lead_set: held_out.with_leads(lead_set) for lead_set in lead_sets}
    return {
        lead_set: (
            predict(network, part.arrays, part.rows, lead_mask(lead_set)),
            part.labelled.targets,
        )
        for lead_set, part in parts.items()
        if len(part.rows)
    }


def answers_of(
    network: Classifier, calibration: Calibration, corpus: Corpus, mask: Array | float = 1.0
) -> Answers:
    labelled = corpus.labelled
    logits = predict(network, corpus.arrays, corpus.rows, mask)
    probabilities = calibrated(logits, calibration, labelled.exclusive)
    present = is_present(probabilities, calibration, labelled.exclusive)
    return Answers(labelled.targets, probabilities, present, labelled.patients, labelled.exclusive)


def publish(
    network: Classifier,
    settings: Settings,
    data: tuple[TrainingData, ...],
    calibration: Mapping[str, Calibration],
    validation: Corpus,
    out: Path,
    abnormal: tuple[str, ...] = (),
) -> Model:
    """The scores are those of the validation patients, with the most leads that they have."""
    lead_set = next(iter(calibration))
    validation = validation.with_leads(lead_set)
    labelled = validation.labelled
    answers = answers_of(network, calibration[lead_set], validation, lead_mask(lead_set))
    tasks = task_answers(answers, labelled.classes, labelled.database)
    scores = {f"validation_{name}": figures(part) for name, part in tasks.items()}
    groups = by_subgroup(answers, labelled.classes, labelled)
    card = card_for(
        network,
        f"diagnosis-{network.architecture}",
        settings,
        data,
        labels=labelled.classes,
        calibration=dict(calibration),
        exclusive=labelled.exclusive,
        abnormal=abnormal,
        scores=flat_scores(scores | {f"validation_{name}": f for name, f in groups.items()}),
    )
    return save_model(network, card, out)
