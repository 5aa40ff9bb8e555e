"""A diagnosis model's answer for every label on its card."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from heartread.arrays import Array
from heartread.diagnosis.probabilities import calibrated, is_present
from heartread.diagnosis.vocabulary import code_of, name_of
from heartread.models import Model


@dataclass(frozen=True)
class Diagnosis:
    code: str
    level: str
    name: str
    probability: float
    present: bool | None
    """None where the label is not validated for these leads, or is too rare to validate."""

    @property
    def label(self) -> str:
        return f"{self.level}/{self.code}"


def run_graph(model: Model, inputs: dict[str, Array], output: str = "logits") -> Array:
    """`inputs` are batches of `Parts.inputs`, of which the graph takes what it needs."""
    return model.run([output], **{name: inputs[name] for name in model.input_names})[0]


def diagnoses(model: Model, logits: Array, lead_set: str) -> list[Diagnosis]:
    card, calibration = model.card, model.card.calibration[lead_set]
    probabilities = calibrated(logits, calibration, card.exclusive)
    flags = is_present(probabilities, calibration, card.exclusive).tolist()
    named = _named(card.labels)
    answers = zip(named, probabilities.tolist(), flags, calibration.thresholds, strict=True)
    return [
        Diagnosis(code, level, name, probability, None if threshold is None else present)
        for (code, level, name), probability, present, threshold in answers
    ]


@cache
def _named(labels: tuple[str, ...]) -> list[tuple[str, str, str]]:
    return [(code_of(label), label.partition("/")[0], name_of(label)) for label in labels]


def present_statements(answers: Iterable[Diagnosis]) -> dict[str, Diagnosis]:
    """By code."""
    return {d.code: d for d in answers if d.present and d.level == "statement"}
