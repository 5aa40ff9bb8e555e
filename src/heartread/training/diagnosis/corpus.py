"""Labelled ECGs in memory, prepared by the code that prepares them for analysis."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from heartread.arrays import Array
from heartread.datasets.labelled import Labelled, LabelledEcg, Split
from heartread.diagnosis.lead_sets import INDEPENDENT, LEAD_SETS, lead_mask
from heartread.embedding import NoUsableSignal, network_inputs
from heartread.errors import InputError
from heartread.models import Model, shipped
from heartread.models.model import PARTS_INPUT
from heartread.recording import Recording

Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class Corpus:
    labelled: Labelled
    arrays: Mapping[str, Array]
    """As from `load`. Corpora share them, so they may hold other ECGs too."""
    rows: Array
    """Where each of the examples is in the arrays."""

    @classmethod
    def read(
        cls, labelled: Labelled, input_name: str, progress: Progress, qrs: Model | None = None
    ) -> Self:
        """As the input that a network declares; without ECGs of no usable lead or too few beats."""
        detector = (qrs or shipped("qrs")) if input_name == PARTS_INPUT else None
        arrays = load(labelled.examples, detector, progress)
        whole = cls(labelled, arrays, np.arange(len(labelled.examples)))
        return whole.where(arrays["known"].any(axis=1))

    def where(self, keep: ArrayLike) -> Self:
        keep = np.asarray(keep, bool)
        kept = tuple(e for e, wanted in zip(self.labelled.examples, keep, strict=True) if wanted)
        labelled = replace(self.labelled, examples=kept)
        return replace(self, labelled=labelled, rows=self.rows[keep])

    def part(self, *splits: Split) -> Self:
        return self.where([example.split in splits for example in self.labelled.examples])

    def with_leads(self, lead_set: str) -> Self:
        needed = lead_mask(lead_set)[:, 0] > 0
        return self.where(self.arrays["known"][self.rows][:, needed].all(axis=1))

    def check_has_lead_set(self) -> None:
        if not any(len(self.with_leads(lead_set).rows) for lead_set in LEAD_SETS):
            raise InputError(
                "no validation ECG has lead I or II, one of which every model needs. "
                "Check the leads' names, or give them with `leads=`."
            )

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.arrays, self.rows, self.labelled.targets)


def fingerprint(arrays: Mapping[str, Array], rows: Array, *others: Array) -> str:
    signal = arrays["beat"] if "beat" in arrays else arrays["strip"]
    digest = hashlib.sha256(signal[:, :, 40:60][rows].tobytes())
    for values in others:
        digest.update(values.tobytes())
    return digest.hexdigest()


def load(
    examples: Sequence[LabelledEcg], qrs: Model | None, progress: Progress
) -> dict[str, Array]:
    """The first ten seconds of each: as a strip or, given a detector, taken apart.

    `known` flags the independent leads that are there. An ECG with none cannot be used.
    """
    arrays: dict[str, Array] = {"known": np.zeros((len(examples), len(INDEPENDENT)), bool)}
    for row, (example, recording) in enumerate(_open_recordings(examples)):
        inputs, known = _prepare(example, recording, qrs)
        arrays["known"][row] = [lead in known for lead in INDEPENDENT]
        for name, values in inputs.items():
            if name not in arrays:
                arrays[name] = np.zeros((len(examples), *values.shape), np.float16)
            arrays[name][row] = values
        progress(row + 1, len(examples))
    return arrays


def _open_recordings(examples: Sequence[LabelledEcg]) -> Iterator[tuple[LabelledEcg, Recording]]:
    """Yield each example with its recording. Consecutive windows of one file decode it once."""
    for _, group in groupby(examples, lambda e: (e.path, e.hints, id(e.record))):
        windows = list(group)
        recording = windows[0].open()
        yield from ((window, recording) for window in windows)


def _prepare(
    example: LabelledEcg, recording: Recording, qrs: Model | None
) -> tuple[dict[str, Array], frozenset[str]]:
    try:
        inputs, known = network_inputs(recording, qrs, example.start_s, example.stand_ins)
    except NoUsableSignal:
        return {}, frozenset()
    except InputError as error:
        raise InputError(f"{example.name}: {error}") from error
    if qrs:
        del inputs["strip"]
    return inputs, known
