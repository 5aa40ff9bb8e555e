"""Random draws that the samplers share."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from heartread.arrays import Array


def chance(rng: Generator, probability: float) -> bool:
    return rng.random() < probability


def pick[T](rng: Generator, items: Sequence[T]) -> T:
    return items[int(rng.integers(len(items)))]


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return low * math.pow(high / low, rng.random())


def drift(rng: Generator, length: int, spacing: float) -> Array:
    """A slow random curve of about unit size that turns every `spacing` items."""
    knots = rng.standard_normal(int(length / spacing) + 3)
    curve: Array = np.interp(np.arange(length) / spacing + rng.random(), range(len(knots)), knots)
    return curve


def pick_by_share[T](rng: Generator, items: Sequence[tuple[T, float]]) -> T:
    bounds = np.cumsum([share for _, share in items])
    return items[int(np.searchsorted(bounds, rng.random() * bounds[-1]))][0]
