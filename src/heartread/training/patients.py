"""Who a model was trained on: as `database/id` if they are public, and else unnamed."""

from collections import defaultdict
from collections.abc import Iterable

from heartread.datasets.annotated import Reference
from heartread.datasets.identity import UNIDENTIFIED, public_patient
from heartread.datasets.labelled import Labelled
from heartread.models import TrainingData

Records = Labelled | Iterable[Reference | str | None]
"""Labelled ECGs, annotated records, or patients already written as `patient_ids` writes them."""


def patient_ids(records: Records) -> list[str | None]:
    """For each record, `database/id`; or None if it is not known to be public."""
    if not isinstance(records, Labelled):
        return [public_patient(r.header) if isinstance(r, Reference) else r for r in records]
    if records.database:
        return [f"{records.database}/{example.patient}" for example in records.examples]
    # A user's table may list public records, under patient ids of its own.
    return [public_patient(example.path) for example in records.examples]


def describe_patients(records: Records, use: str) -> tuple[TrainingData, ...]:
    """For a card: public patients by database and id, and of the others only that there are."""
    patients = set(patient_ids(records))
    by_database = defaultdict(list)
    for patient in sorted(filter(None, patients - {UNIDENTIFIED})):
        database, _, name = patient.partition("/")
        by_database[database].append(name)
    data = [
        TrainingData(database=database, use=use, patients=" ".join(names))
        for database, names in by_database.items()
    ]
    if patients & {None, UNIDENTIFIED}:
        data.append(TrainingData(database="private", use=use, patients=None))
    return tuple(data)
