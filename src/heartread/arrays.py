"""Array type names, runs of true values, and spans of time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def runs(flags: Array) -> tuple[Array, Array]:
    """The start and the exclusive end of each run of true values."""
    padded = np.zeros(len(flags) + 2, bool)
    padded[1:-1] = flags
    (edges,) = (padded[1:] != padded[:-1]).nonzero()
    return edges[::2], edges[1::2]


def joined_runs(flags: Array, fewest: float = 1, longest_break: float = 0) -> list[tuple[int, int]]:
    """The `runs` of at least `fewest` items, once those that are nearly one have been joined."""
    starts, stops = runs(flags)
    if not len(starts):
        return []
    apart = starts[1:] - stops[:-1] > longest_break
    starts, stops = starts[np.append(True, apart)], stops[np.append(apart, True)]
    long = stops - starts >= fewest
    return list(zip(starts[long].tolist(), stops[long].tolist(), strict=True))


def within(times: Array, spans: Array) -> Array:
    """Which times fall in one of the sorted, disjoint `[start, end)` rows of `spans`."""
    inside: Array = np.searchsorted(spans.ravel(), times, side="right") % 2 == 1
    return inside


def spans_where(flags: Array, edges: Array) -> Array:
    """`[start, end)` rows for the runs of `flags`, each of which lies between two `edges`."""
    return np.column_stack([edges[at] for at in runs(flags)])


def without(spans: Array, holes: Array) -> Array:
    edges = np.unique(np.concatenate([spans.ravel(), holes.ravel()]))
    return spans_where(within(edges[:-1], spans) & ~within(edges[:-1], holes), edges)


def covered_until(times: Array, spans: Array) -> Array:
    """How much of sorted, disjoint `spans` lies before each of `times`."""
    if not len(spans):
        return np.zeros(np.shape(times))
    totals = np.repeat(np.cumsum([0, *(spans[:, 1] - spans[:, 0])]), 2)[1:-1]
    return np.asarray(np.interp(times, spans.ravel(), totals))


def nearest(times: Array, others: Array, reach: float) -> Array:
    """For each time, the index of the nearest of sorted `others`, or -1 if none is in reach."""
    if not len(others):
        return np.full(len(times), -1)
    after = np.searchsorted(others, times).clip(max=len(others) - 1)
    before = (after - 1).clip(min=0)
    index = np.where(times - others[before] <= others[after] - times, before, after)
    return np.where(np.abs(others[index] - times) <= reach, index, -1)


def spread(items: Array, most: int) -> Array:
    """All the items, or `most` of them from first to last."""
    return items.take(np.linspace(0, len(items) - 1, min(len(items), most)).astype(int), axis=0)
