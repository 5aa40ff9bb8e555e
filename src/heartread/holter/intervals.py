"""How the intervals between beats are distributed, singly and in pairs."""

from dataclasses import dataclass

import numpy as np

from heartread.arrays import Array
from heartread.beats.reading import Reading

BIN_MS = 20
LONGEST_MS = 3000
"""Longer intervals are pauses, and count in the last bin."""
_N_BINS = LONGEST_MS // BIN_MS + 1


@dataclass(frozen=True)
class Histogram:
    bin_ms: int
    """Bin k holds the intervals from k times this up to the next."""
    n_rr: list[int]
    """Of all intervals."""
    n_nn: list[int]
    """Of those between two normal beats outside AF."""


@dataclass(frozen=True)
class Poincare:
    """The cells of a Poincaré plot that are not empty, as three columns of one length."""

    bin_ms: int
    rr_ms: list[int]
    """A cell's lower edge; likewise the next."""
    next_rr_ms: list[int]
    n_pairs: list[int]


def histogram(reading: Reading, is_nn: Array) -> Histogram:
    bins = _bins(reading)
    n_rr = np.bincount(bins[bins >= 0])
    return Histogram(BIN_MS, n_rr.tolist(), np.bincount(bins[is_nn], minlength=len(n_rr)).tolist())


def poincare(reading: Reading) -> Poincare:
    bins = _bins(reading)
    are_known = (bins[:-1] >= 0) & (bins[1:] >= 0)
    counts = np.bincount((bins[:-1] * _N_BINS + bins[1:])[are_known])
    cells = np.flatnonzero(counts)
    this, following = (BIN_MS * bins for bins in np.divmod(cells, _N_BINS))
    return Poincare(BIN_MS, this.tolist(), following.tolist(), counts[cells].tolist())


def _bins(reading: Reading) -> Array:
    """For each beat, the bin of the interval before it; -1 if that is unknown."""
    bins = np.minimum((1000 * reading.intervals).round(3) // BIN_MS, _N_BINS - 1)
    return np.asarray(np.nan_to_num(bins, nan=-1), int)
