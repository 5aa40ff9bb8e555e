"""The stretches in which beats cannot be counted: VF, and unreadable signal."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from heartread.arrays import Array, runs
from heartread.beats.quality import State, is_readable


@dataclass(frozen=True)
class Stretch:
    state: State
    start_s: float
    end_s: float


def spans_of(stretches: Sequence[Stretch]) -> Array:
    return np.array([(stretch.start_s, stretch.end_s) for stretch in stretches]).reshape(-1, 2)


def stretches_of(states: Array, hop_s: float, start_s: float, end_s: float) -> list[Stretch]:
    """In order, from the state of each hop between `start_s` and `end_s`."""
    if is_readable(states).all():
        return []
    stretches = [
        Stretch(state, start_s + float(first * hop_s), min(start_s + float(stop * hop_s), end_s))
        for state in map(State, np.unique(states[~is_readable(states)]))
        for first, stop in zip(*runs(states == state), strict=True)
    ]
    return sorted(stretches, key=lambda stretch: stretch.start_s)
