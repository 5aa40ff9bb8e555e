"""ECGs with labels for the whole strip, split by patient: what every such database becomes."""

import hashlib
import os
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Self

import numpy as np

from heartread.arrays import Array
from heartread.datasets.splits import SPLITS, Split
from heartread.formats import read
from heartread.formats.channels import Hints
from heartread.formats.record_sets import Record, in_leads
from heartread.recording import Recording

__all__ = ["SPLITS", "Labelled", "LabelledEcg", "Sex", "Split", "split_by_patient"]
Sex = Literal["female", "male"]


@dataclass(frozen=True)
class LabelledEcg:
    path: Path | None
    """None unless it has a file of its own."""
    patient: str
    labels: frozenset[str]
    split: Split
    hints: Hints = field(default=Hints())
    start_s: float = 0
    stand_ins: tuple[str, ...] | None = None
    """The standard leads that other leads are to count as."""
    age: float | None = None
    sex: Sex | None = None
    values: tuple[float, ...] = ()
    """For each numeric target; NaN where it is unknown."""
    record: Record | None = None
    """Where its signal comes from, if that is not simply the file."""

    @property
    def name(self) -> str:
        """For messages and tables."""
        return self.record.name if self.record else str(self.path)

    def open(self) -> Recording:
        if self.record:
            return self.record.open()
        return read(self.name, self.hints.fs, self.hints.units, self.hints.leads)


@dataclass(frozen=True)
class Labelled:
    database: str | None
    """None for a user's own records, whose patients are never named."""
    classes: tuple[str, ...]
    exclusive: bool
    examples: tuple[LabelledEcg, ...]
    fixed_split: bool = False
    """Whether the split came with the data."""
    numeric: bool = False
    """Whether the `classes` are the names of numbers to estimate."""

    def part(self, *splits: Split) -> Self:
        return replace(self, examples=tuple(e for e in self.examples if e.split in splits))

    @property
    def targets(self) -> Array:
        """`(examples, classes)`: flags, or else numbers with NaN for unknown ones."""
        if self.numeric:
            return np.array([e.values for e in self.examples], float).reshape(-1, len(self.classes))
        rows = [[label in e.labels for label in self.classes] for e in self.examples]
        return np.array(rows, bool).reshape(len(rows), len(self.classes))

    @property
    def patients(self) -> Array:
        return np.array([example.patient for example in self.examples])

    @property
    def names(self) -> list[str]:
        """For tables: files by their paths from the folder that holds them all."""
        paths = [example.path.absolute() for example in self.examples if example.path]
        common = os.path.commonpath([path.parent for path in paths]) if paths else ""
        return [
            e.path.absolute().relative_to(common).as_posix() if e.path else e.name
            for e in self.examples
        ]

    def in_leads(self, leads: Sequence[str] | None) -> Self:
        """With only these leads of each ECG, unless it was given them as a hint."""

        def fewer(example: LabelledEcg) -> LabelledEcg:
            if example.record or example.hints.leads == leads:
                return example
            record = Record(example.name, example.path, lambda: in_leads(example.open(), leads))
            return replace(example, record=record)

        return replace(self, examples=tuple(map(fewer, self.examples))) if leads else self

    def only(self, classes: Sequence[str]) -> Self:
        """These classes, and the ECGs that have any of them."""
        kept = tuple(e for e in self.examples if not e.labels.isdisjoint(classes))
        return replace(self, classes=tuple(classes), examples=kept)

    def merged(self, groups: Mapping[str, Collection[str]]) -> Self:
        """One class for each group of labels, and the ECGs that fall in exactly one."""
        regrouped = (
            replace(e, labels=frozenset(g for g in groups if not e.labels.isdisjoint(groups[g])))
            for e in self.examples
        )
        kept = tuple(example for example in regrouped if len(example.labels) == 1)
        return replace(self, classes=tuple(groups), exclusive=True, examples=kept)


def split_by_patient(
    examples: Iterable[LabelledEcg], pattern: Sequence[Split]
) -> tuple[LabelledEcg, ...]:
    """Deal patients to the splits in `pattern`, so that each class is shared out evenly."""
    examples = tuple(examples)
    counts = Counter(label for example in examples for label in example.labels)
    rarest: dict[str, tuple[int, str]] = {}
    for example in examples:
        keys = [(counts[label], label) for label in example.labels]
        rarest[example.patient] = min([*keys, rarest.get(example.patient, (len(examples) + 1, ""))])
    order = sorted(rarest, key=lambda p: (rarest[p], hashlib.sha256(p.encode()).digest()))
    dealt = {patient: pattern[at % len(pattern)] for at, patient in enumerate(order)}
    return tuple(replace(example, split=dealt[example.patient]) for example in examples)
