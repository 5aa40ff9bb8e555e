"""Annotated beats of the seven types, and the ArrhythTransform paper's choice of them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from heartread.arrays import Array
from heartread.beats.vocabulary import TYPE_OF_SYMBOL, TYPES
from heartread.datasets.annotated import Reference
from heartread.formats import read
from heartread.signal.single_beats import preferred_lead, single_beats

TABLE_I = {
    "N": (6952, 1005, 2043),
    "L": (5624, 816, 1635),
    "R": (5075, 736, 1448),
    "A": (1797, 247, 502),
    "V": (5037, 690, 1403),
    "F": (558, 89, 156),
    "P": (4946, 701, 1381),
}
"""Beats for training, validation and test. They are all of MIT-BIH's, but for the normal ones."""


@dataclass(frozen=True, eq=False)
class TypedBeats:
    waves: Array
    types: Array
    """Indices into TYPES."""
    records: Array
    times: Array

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def __len__(self) -> int:
        return len(self.types)

    def __getitem__(self, rows: Array) -> Self:
        return type(self)(self.waves[rows], self.types[rows], self.records[rows], self.times[rows])


def read_typed_beats(references: Iterable[Reference]) -> TypedBeats:
    parts = []
    for reference in references:
        recording, typed = read(reference.header), np.isin(reference.symbols, list(TYPE_OF_SYMBOL))
        at = preferred_lead(recording.leads)
        lead = np.concatenate([piece[:, at] for piece in recording.pieces()])
        times = reference.times[typed]
        waves = single_beats(lead, np.round(times * recording.fs).astype(int), recording.fs)
        types = np.array([TYPES.index(TYPE_OF_SYMBOL[s]) for s in reference.symbols[typed]], int)
        parts.append(TypedBeats(waves, types, np.full(len(times), reference.name), times))
    return TypedBeats.joined(parts)


def paper_split(beats: TypedBeats, seed: int, first_normals: bool = False) -> list[TypedBeats]:
    """Training, validation and test beats as in Table I: at random, so each patient is in all."""
    rng, by_type = np.random.default_rng(seed), []
    for index, name in enumerate(TYPES):
        rows, wanted = np.flatnonzero(beats.types == index), sum(TABLE_I[name])
        drawn = rng.permutation(rows[:wanted] if first_normals else rows)[:wanted]
        edges = np.cumsum(TABLE_I[name][:2]) * len(drawn) // wanted
        by_type.append(np.split(drawn, edges))
    return [beats[np.sort(np.concatenate(rows))] for rows in zip(*by_type, strict=True)]
