"""`heartread pretrain`: from unlabelled ECGs to an encoder."""

import os
from collections.abc import Callable, Collection, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import torch

from heartread.arrays import Array
from heartread.datasets import chapman
from heartread.datasets.identity import is_held_out, public_patient
from heartread.diagnosis.lead_sets import LIMB
from heartread.embedding import NoUsableSignal, network_inputs
from heartread.errors import InputError
from heartread.formats.channels import Hints
from heartread.formats.record_sets import Record, Records, open_records
from heartread.models import Model
from heartread.networks.registry import network_type
from heartread.networks.strips import StripNetwork
from heartread.results.names import is_result
from heartread.signal.resting import STRIP_S
from heartread.training.diagnosis.corpus import fingerprint
from heartread.training.diagnosis.self_supervised import (
    PRETRAINING_STEPS,
    Pretrainer,
    SelfSupervisedLoss,
    ViewSampler,
)
from heartread.training.export import save_model
from heartread.training.patients import describe_patients
from heartread.training.run import TrainingSet, TrainOptions, card_for, train_network

_MOST_STRIPS, _MOST_PER_RECORDING = 500_000, 200


@dataclass
class UnlabelledStrips:
    strips: list[Array] = field(default_factory=list)
    sources: list[tuple[Path, str | None]] = field(default_factory=list)
    """For each strip, its file and, if it is public, its patient."""
    held_out: int = 0
    """Recordings left out, because their patients validate or test."""
    unusable: int = 0


def read_strips(
    records: Records,
    hints: Hints,
    held_out: Collection[Path | str],
    show: Callable[..., None],
    complain: Callable[[InputError], object],
) -> UnlabelledStrips:
    """Ten-second strips of every record but the public test sets and the keys in `held_out`."""
    pool, sources = UnlabelledStrips(), _with_patients(records, hints)
    for done, (record, patient) in enumerate(sources, 1):
        try:
            patient = patient or public_patient(record.path)
            if record.key in held_out or is_held_out(record.path, patient):
                pool.held_out += 1
            else:
                strips = list(_strips(record))
                pool.strips += strips
                pool.sources += [(record.path or Path(record.name), patient)] * len(strips)
        except InputError as error:
            complain(error)
            pool.unusable += 1
        if len(pool.strips) > _MOST_STRIPS:
            raise InputError(f"the pool is past the limit of {_MOST_STRIPS:,} strips. Give fewer.")
        show("reading", done, len(sources))
    if len(pool.strips) < 2:
        raise InputError("pretraining needs at least two usable ECGs of training patients.")
    return pool


def new_encoder(architecture: str, seed: int, latent: bool = False) -> Pretrainer:
    kind = network_type(architecture, StripNetwork)
    torch.manual_seed(seed)
    return Pretrainer(kind(kind.config_type(classes=1)), latent)


def pretrain_encoder(
    options: TrainOptions, model: Pretrainer, pool: UnlabelledStrips, objective: SelfSupervisedLoss
) -> Model:
    architecture = model.network.architecture
    strips, rows = np.stack(pool.strips), np.arange(len(pool.strips))
    training_set = TrainingSet(
        ViewSampler(strips, rows),
        objective,
        describe_patients([patient for _, patient in pool.sources], "pretraining"),
        f"{architecture} {objective.key} {fingerprint({'strip': strips}, rows)}",
    )
    defaults = model.hyperparameters(PRETRAINING_STEPS)
    settings = train_network(options, "pretraining", model, training_set, defaults)
    settings |= asdict(objective)
    settings |= {"strips": len(strips), "held_out": pool.held_out, "unusable": pool.unusable}
    name = f"encoder-{architecture}"
    card = card_for(model.network, name, settings, training_set.patients, task="encoder")
    return save_model(model.network, card, options.out)


def _with_patients(records: Records, hints: Hints) -> list[tuple[Record, str | None]]:
    """Chapman's CSV files need its table to say their rate, leads and patients."""
    given = records if isinstance(records, list | tuple) else [records]
    tabled = {
        example.path: (Record(example.name, example.path, example.open), example.patient)
        for folder in given
        if isinstance(folder, str | os.PathLike)
        for table in Path(folder).rglob(chapman.TABLE)
        for example in chapman.read_chapman(table.parent).examples
    }
    found: dict[Path | str, tuple[Record, str | None]] = {}
    for at, record in enumerate(open_records(records, hints, is_result)):
        record, number = tabled.get(record.path, (record, None))
        found[record.key if record.path else str(at)] = record, number and f"chapman/{number}"
    return list(found.values())


def _strips(record: Record) -> Iterator[Array]:
    recording, stand_ins = record.open(), None
    if len(recording.leads) <= 3 and not set(recording.leads) & set(LIMB):
        # With no labels to get wrong, a Holter's leads can stand in for the nearest standard ones.
        stand_ins = ("II", "V1", "V5")[: len(recording.leads)]
    count = min(max(int(recording.duration_s // STRIP_S), 1), _MOST_PER_RECORDING)
    for start_s in np.linspace(0, max(recording.duration_s - STRIP_S, 0), count):
        try:
            yield network_inputs(recording, None, start_s, stand_ins)[0]["strip"].astype(np.float16)
        except NoUsableSignal:
            continue
        except InputError as error:
            raise InputError(f"{record.name}: {error}") from error
