"""What `evaluate` returns, and whether the models had met the patients that it scored."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd

from heartread.datasets.identity import UNIDENTIFIED, public_patient
from heartread.datasets.labelled import Labelled
from heartread.errors import InputError
from heartread.models import Model
from heartread.scoring.ec57 import Tallies

Exposure = Literal["unseen", "seen", "unknown"]
VERDICTS: dict[Exposure, str] = {
    "unseen": "None of these patients is on the models' cards.",
    "seen": "Includes patients seen in training: these scores say nothing about new patients.",
    "unknown": "Whether these patients were seen in training is unknown.",
}


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """The scores that `evaluate` found.

    Attributes:
        kind: What was scored: `beats`, `diagnoses`, `numbers`, wave `boundaries`, or a public
            `database` by its own measure.
        scores: The content of `evaluation.json`.
        table: The main figures, with a row for each class of beat, label, target or measure.
        records: A row for each record: its predictions, or else its errors.

    Example:
        >>> result = evaluate("ecgs", labels="labels.csv")  # doctest: +SKIP
        >>> result.patients, result.table.loc["statement/AFIB", "cases"]  # doctest: +SKIP
        ('unseen', 152)
    """

    kind: Literal["beats", "diagnoses", "numbers", "boundaries", "database"]
    scores: dict[str, Any]
    table: pd.DataFrame
    records: pd.DataFrame

    @property
    def patients(self) -> Exposure:
        """`seen` if any of them trained a model, `unseen` if none did, or else `unknown`."""
        exposure: Exposure = self.scores["patients"]
        return exposure

    def __repr__(self) -> str:
        return f"{self.table.round(4)}\n{VERDICTS[self.patients]}"


def as_table(rows: Mapping[str, Mapping[str, Any]], index: str) -> pd.DataFrame:
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name=index))


def as_dicts(tallies: Tallies) -> dict[str, dict[str, float | None]]:
    return {name: tally.to_dict() for name, tally in tallies.items()}


def error_counts(tallies: Tallies) -> dict[str, int]:
    sides = ("found", "missed", "false")
    return {f"{name}_{side}": getattr(t, side) for name, t in tallies.items() for side in sides}


def exposures(patients: Iterable[str | None], models: Collection[Model]) -> list[Exposure]:
    """For patients as `database/id`, or None for a private one: whether each trained a model."""
    seen = frozenset[str]().union(*(model.card.patients for model in models))
    private = any(model.card.has_private_data for model in models)
    return [
        "seen" if patient in seen else "unknown" if private or patient == UNIDENTIFIED else "unseen"
        for patient in patients
    ]


def overall_exposure(found: Collection[Exposure]) -> Exposure:
    return "seen" if "seen" in found else "unknown" if "unknown" in found else "unseen"


def refuse_seen(names: Sequence[str], found: Sequence[Exposure], remedy: str) -> None:
    if seen := [name for name, status in zip(names, found, strict=True) if status == "seen"]:
        listed = ", ".join(seen[:30]) + f" and {len(seen) - 30:,} more" * (len(seen) > 30)
        raise InputError(
            f"the models were trained on the patients of {listed}, so scores on them say nothing "
            f"about new patients. Choose others with {remedy}, or pass `allow_seen=True` to score "
            "them marked as seen."
        )


def checked_exposure(labelled: Labelled, models: Collection[Model], allow_seen: bool) -> Exposure:
    """Records that have no file could be anybody's."""
    patients = (
        f"{labelled.database}/{example.patient}"
        if labelled.database
        else (public_patient(example.path) if example.path else UNIDENTIFIED)
        for example in labelled.examples
    )
    found = exposures(patients, models)
    if "seen" in found and not allow_seen:
        raise InputError(
            f"{labelled.examples[found.index('seen')].name}: the models were trained on this "
            "patient, so scores say nothing about new ones. Choose others with `split='test'`, or "
            "pass `allow_seen=True` to score them marked as seen."
        )
    return overall_exposure(found)
