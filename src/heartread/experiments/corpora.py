"""The labelled tasks of the CNN-Transformer paper's experiments."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from heartread.datasets.chapman import FOUR_RHYTHMS, read_chapman
from heartread.datasets.labelled import Labelled
from heartread.datasets.ptbxl import read_ptbxl
from heartread.datasets.rhythm_windows import read_rhythm_windows
from heartread.datasets.splits import database_folder
from heartread.diagnosis.lead_sets import INDEPENDENT
from heartread.diagnosis.vocabulary import SUPERCLASSES, as_statements
from heartread.experiments.runner import ExperimentOptions
from heartread.files import replacing
from heartread.models.model import PARTS_INPUT
from heartread.training.diagnosis.corpus import Corpus, load

_READERS: dict[str, Callable[..., Labelled]] = {
    "ptbxl": read_ptbxl,
    "chapman": read_chapman,
    "mitdb": read_rhythm_windows,
}
_IN_BOTH = as_statements(["SR", "SBRAD", "STACH", "AFIB", "AFLT"])
_AF_OR_SINUS = {
    "statement/SR": as_statements(["SR", "SBRAD", "STACH", "SARRH"]),
    "statement/AFIB": as_statements(["AFIB", "AFLT"]),
}


@dataclass(frozen=True)
class Task:
    database: str
    relabel: Callable[[Labelled], Labelled]
    leads: tuple[str, ...] = INDEPENDENT


def _with_v1(labelled: Labelled) -> Labelled:
    kept = tuple(e for e in labelled.examples if e.stand_ins == ("II", "V1"))
    return replace(labelled, examples=kept)


TASKS = {
    "ptbxl": Task("ptbxl", lambda all_labels: all_labels.only(SUPERCLASSES)),
    "chapman": Task("chapman", lambda rhythms: rhythms.merged(FOUR_RHYTHMS)),
    "mitdb": Task("mitdb", lambda windows: windows),
    "ptbxl-rhythms": Task("ptbxl", lambda all_labels: all_labels.merged(FOUR_RHYTHMS)),
    "ptbxl-with-rhythms": Task("ptbxl", lambda whole: whole.only(SUPERCLASSES + _IN_BOTH)),
    "chapman-rhythms": Task(
        "chapman", lambda whole: replace(whole.only(_IN_BOTH), exclusive=False)
    ),
    "chapman-af": Task("chapman", lambda r: r.merged(_AF_OR_SINUS), leads=("II", "V1")),
    "mitdb-af": Task("mitdb", lambda w: _with_v1(w).merged(_AF_OR_SINUS), leads=("II", "V1")),
}


@cache
def database(options: ExperimentOptions, name: str) -> Corpus:
    """All of it as strips, which are prepared once and then shared between processes."""
    labelled = _READERS[name](database_folder(options.root, name))
    files = [
        f"{e.path.name} {e.path.stat().st_size} {e.start_s}" for e in labelled.examples if e.path
    ]
    path = options.work / f"{name}-{hashlib.sha256(str(files).encode()).hexdigest()[:8]}.npy"
    if not path.exists():
        strips = load(labelled.examples, None, lambda *_: None)["strip"]
        with replacing(path) as scratch, scratch.open("wb") as file:
            np.save(file, strips)
    known = np.ones((len(files), len(INDEPENDENT)), bool)  # an absent lead is just zeros here
    arrays = {"strip": np.asarray(np.load(path, mmap_mode="r")), "known": known}
    return Corpus(labelled, arrays, np.arange(len(labelled.examples)))


@cache
def corpus(options: ExperimentOptions, name: str) -> Corpus:
    task = TASKS[name]
    whole = database(options, task.database)
    labelled = task.relabel(whole.labelled)
    rows = {(e.path, e.start_s): row for row, e in enumerate(whole.labelled.examples)}
    strips = whole.arrays["strip"]
    if task.leads != INDEPENDENT:
        strips = strips * np.isin(INDEPENDENT, task.leads)[:, None]
    return Corpus(
        labelled,
        {**whole.arrays, "strip": strips},
        np.array([rows[e.path, e.start_s] for e in labelled.examples]),
    )


@cache
def corpus_as_parts(options: ExperimentOptions, name: str) -> Corpus:
    """As the shipped diagnosis model reads them: median beat, remainder and timing."""
    task = TASKS[name]
    labelled = _READERS[task.database](database_folder(options.root, task.database))
    return Corpus.read(task.relabel(labelled), PARTS_INPUT, lambda *_: None)
