"""Beat-by-beat scores by ANSI/AAMI EC57. The matching and the matrix are wfdb's `bxb`."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass
from operator import add
from statistics import harmonic_mean
from typing import Any, Self

import numpy as np
import wfdb
from wfdb.processing import bxb

from heartread.arrays import Array, nearest
from heartread.beats.vocabulary import KINDS_OF_SYMBOL, TYPE_OF_SYMBOL, TYPES

WINDOW_S = 0.15
LEARNING_S = 300.0
_BXB_STATISTICS = {"qrs": "QRS", "v": "VEB", "s": "SVEB"}


@dataclass(frozen=True)
class Tally:
    found: int = 0
    missed: int = 0
    false: int = 0

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(add, astuple(self), astuple(other), strict=True))

    @property
    def errors(self) -> int:
        return self.missed + self.false

    @property
    def sensitivity(self) -> float | None:
        return _ratio(self.found, self.missed)

    @property
    def predictivity(self) -> float | None:
        return _ratio(self.found, self.false)

    @property
    def f1(self) -> float | None:
        return _ratio(2 * self.found, self.errors)

    def to_dict(self) -> dict[str, float | None]:
        rates = {"sensitivity": self.sensitivity, "predictivity": self.predictivity, "f1": self.f1}
        return vars(self) | rates


@dataclass(frozen=True)
class EpisodeTally(Tally):
    """One true episode may be given as several, so each side is counted apart, as by `epicmp`."""

    confirmed: int = 0
    """The episodes given that overlap a true one."""

    @property
    def predictivity(self) -> float | None:
        return _ratio(self.confirmed, self.false)

    @property
    def f1(self) -> float | None:
        if self.sensitivity and self.predictivity:
            return harmonic_mean([self.sensitivity, self.predictivity])
        return 0.0 if self.errors else None


@dataclass(frozen=True)
class Verdicts(Tally):
    """Counts whole recordings."""

    rejected: int = 0
    """Those in which it is absent, and not stated."""

    @classmethod
    def of(cls, present: bool, stated: bool) -> Self:
        cells = ((True, True), (True, False), (False, True), (False, False))
        return cls(*(int(cell == (present, stated)) for cell in cells))

    @property
    def total(self) -> int:
        return self.found + self.rejected + self.errors

    @property
    def accuracy(self) -> float | None:
        return _ratio(self.found + self.rejected, self.errors)

    def to_dict(self) -> dict[str, float | None]:
        return super().to_dict() | {"accuracy": self.accuracy}


def _ratio(right: int, wrong: int) -> float | None:
    return right / (right + wrong) if right + wrong else None


Tallies = dict[str, Tally]


def gross(records: Iterable[Tallies]) -> Tallies:
    """The sum for each name, over the records that have it."""
    total: Tallies = {}
    for record in records:
        for name, tally in record.items():
            total[name] = total[name] + tally if name in total else tally
    return total


def type_macro_f1(tallies: Tallies) -> float | None:
    """Over the types that the reference holds."""
    of_types = [tallies[f"type_{name}"] for name in TYPES]
    scores = [tally.f1 or 0.0 for tally in of_types if tally.found + tally.missed]
    return float(np.mean(scores)) if scores else None


def compare(
    reference: Any, test: Any, fs: float, n_frames: int | None, start_s: float = LEARNING_S
) -> Tallies:
    """Tallies for `qrs`, `v`, `s`, `s_escapes_as_n` and each `type_X`, from two annotation sets."""

    def tallies(truth: Any, answer: Any) -> Tallies:
        start = round(start_s * fs)
        statistics = bxb(truth, answer, fs, n_frames, start=start, window=WINDOW_S).statistics()
        result = {}
        for name, prefix in _BXB_STATISTICS.items():
            found, true = statistics[f"{prefix} sensitivity"]
            _, claimed = statistics[f"{prefix} positive predictivity"]
            result[name] = Tally(found, true - found, claimed - found)
        return result

    by_ec57 = tallies(reference, test)
    # Much of the literature counts atrial and junctional escape beats as normal, on both sides.
    lenient = by_ec57
    if {"e", "j"} & {*reference.symbol, *test.symbol}:
        lenient = tallies(_escapes_as_normal(reference), _escapes_as_normal(test))
    return by_ec57 | {"s_escapes_as_n": lenient["s"]} | _type_tallies(reference, test, fs, start_s)


def unlabelled_beats(times: Array) -> Any:
    """A detector's beat times as annotations, to the millisecond."""
    samples = np.round(times * 1000).astype(int)
    return wfdb.Annotation("record", "qrs", samples, ["N"] * len(times), fs=1000)


def _escapes_as_normal(annotations: Any) -> Any:
    symbols = ["N" if symbol in ("e", "j") else symbol for symbol in annotations.symbol]
    return wfdb.Annotation(
        "record", "ann", annotations.sample, symbols, annotations.subtype, fs=annotations.fs
    )


def _type_tallies(reference: Any, test: Any, fs: float, start_s: float) -> Tallies:
    """On the reference beats of the seven types; one that was not detected counts as missed."""
    true_times, true_symbols = _beats(reference, fs)
    test_times, test_symbols = _beats(test, fs)
    scored = (true_times >= start_s) & np.isin(true_symbols, list(TYPE_OF_SYMBOL))
    truth = true_symbols[scored]
    given = np.append(test_symbols, "")[nearest_within_window(true_times[scored], test_times)]
    return {
        f"type_{name}": Tally(
            int(((truth == symbol) & (given == symbol)).sum()),
            int(((truth == symbol) & (given != symbol)).sum()),
            int(((truth != symbol) & (given == symbol)).sum()),
        )
        for symbol, name in TYPE_OF_SYMBOL.items()
    }


def _beats(annotations: Any, fs: float) -> tuple[Array, Array]:
    symbols = np.array(annotations.symbol, dtype=str)
    is_beat = np.isin(symbols, list(KINDS_OF_SYMBOL))
    return annotations.sample[is_beat] / (annotations.fs or fs), symbols[is_beat]


def nearest_within_window(times: Array, others: Array) -> Array:
    """For each time, the index of the nearest of `others`, or -1 if none is within WINDOW_S."""
    return nearest(times, others, WINDOW_S)


def match_times(true: Array, given: Array, reach_s: float = WINDOW_S) -> Tally:
    """Two sorted rows of times, each of which can match one of the other's."""
    partners = nearest(true, given, reach_s)
    found = len(np.unique(partners[partners >= 0]))
    return Tally(found, len(true) - found, len(given) - found)
