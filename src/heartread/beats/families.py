"""Beats sorted by shape, and then by what else bears on their label."""

from dataclasses import dataclass

import numpy as np

from heartread.arrays import Array, spread
from heartread.beats.timing import usual_intervals
from heartread.signal.beat_windows import BEFORE

_BASELINE, _QRS = slice(BEFORE - 20, BEFORE - 10), slice(BEFORE - 12, BEFORE + 20)
_N_EXAMPLES = 600
_ALIKE = 0.1  # 0 is the same shape and size, and 1 is unrelated
_MOST_SHAPES = 12
MIXED = _MOST_SHAPES
"""The shape of beats that are like none of their label's templates."""
_BEATS_AT_ONCE = 50_000
_DOUBTFUL = 0.9
_TIMING_BOUNDS = (0.8, 0.93, 1.2)
TIMINGS = ("early", "slightly early", "on time", "late", "in AF")


@dataclass(frozen=True)
class Family:
    label: str
    shape: int
    """Counted within the label, from its commonest."""
    members: Array
    """Indices of beats, in order of time."""
    timing: str = ""
    doubtful: bool = False


def shapes_of(waves: Array) -> Array:
    """What is kept of `(beats, leads, WIDTH)` waves: a fifth of a kilobyte at most."""
    qrs = waves[..., _QRS] - waves[..., _BASELINE].mean(axis=-1, keepdims=True)
    size = np.abs(qrs).max(axis=-1, initial=1e-30)
    # Half precision holds any unit once the size is kept apart, as a logarithm.
    return np.concatenate([qrs / size[..., None], np.log(size)[..., None]], -1, dtype=np.float16)


def by_shape(shapes: Array, labels: Array) -> list[Family]:
    """The largest first."""
    if not len(labels):
        return []
    typical = np.quantile(spread(shapes, 10 * _N_EXAMPLES)[..., -1].astype(float), 0.75, axis=0)

    def vectors(beats: Array) -> Array:
        chosen = shapes[beats].astype(np.float32)
        sizes = np.exp(np.minimum(chosen[..., -1] - typical, 10), dtype=np.float32)
        return np.asarray(chosen[..., :-1] * sizes[..., None]).reshape(len(beats), -1)

    families = []
    for label in np.unique(labels).tolist():
        beats = np.flatnonzero(labels == label)
        templates = _templates(vectors(spread(beats, _N_EXAMPLES)))
        parts = np.array_split(beats, len(beats) // _BEATS_AT_ONCE + 1)
        nearest = np.concatenate([_nearest(vectors(part), templates) for part in parts])
        found, counts = np.unique(nearest[nearest != MIXED], return_counts=True)
        for rank, shape in enumerate(found[np.argsort(-counts, kind="stable")]):
            families.append(Family(label, rank, beats[nearest == shape]))
        if (nearest == MIXED).any():
            families.append(Family(label, MIXED, beats[nearest == MIXED]))
    return sorted(families, key=lambda family: -len(family.members))


def by_outline(outlines: Array) -> list[Array]:
    """The members of each group of `(beats, leads, samples)` that are alike at any size.

    A beat joins the largest group that it fits, so that breathing does not split one in two.
    """
    if not len(outlines):
        return []
    vectors = outlines.reshape(len(outlines), -1)
    templates = _templates(spread(vectors, _N_EXAMPLES // 6))
    fits = _distances(vectors, templates) < 2 * _ALIKE
    group = np.where(fits.any(axis=1), fits.argmax(axis=1), MIXED)
    return [np.flatnonzero(group == number) for number in range(len(templates))]


def subdivide(families: list[Family], beats: Array, intervals: Array) -> list[Family]:
    """By timing and confidence, with the most errors to expect first.

    Shape alone cannot part an atrial premature beat from a normal one.
    """
    share = np.nan_to_num(intervals / usual_intervals(intervals), nan=1)
    timings = np.where(beats["af"], TIMINGS.index("in AF"), np.digitize(share, _TIMING_BOUNDS))
    keys = 2 * timings + (beats["confidence"] < _DOUBTFUL)
    parts = [
        Family(f.label, f.shape, f.members[keys[f.members] == key], TIMINGS[key // 2], key % 2 == 1)
        for f in families
        for key in np.unique(keys[f.members]).tolist()
    ]

    def promise(part: Family) -> float:
        """The errors to expect, discounted where they are too few for one relabelling to mend."""
        doubt = 1 - beats["confidence"][part.members]
        return float(doubt.sum() * np.sqrt(doubt.mean()))

    return sorted(parts, key=promise, reverse=True)


def _templates(examples: Array) -> Array:
    """The mean of the densest cluster, then of the densest among the rest, and so on."""
    alike = (_distances(examples, examples) < _ALIKE) | np.eye(len(examples), dtype=bool)
    left = np.ones(len(examples), bool)
    templates: list[Array] = []
    while left.any() and len(templates) < _MOST_SHAPES:
        cluster = alike[(alike[:, left].sum(axis=1) * left).argmax()] & left
        templates.append(examples[cluster].mean(axis=0))
        left &= ~cluster
    return np.array(templates)


def _nearest(vectors: Array, templates: Array) -> Array:
    distances = _distances(vectors, templates)
    return np.where(distances.min(axis=1) < 1.5 * _ALIKE, distances.argmin(axis=1), MIXED)


def _distances(a: Array, b: Array) -> Array:
    energy = np.square(a).sum(axis=1)[:, None] + np.square(b).sum(axis=1) + 1e-9
    return np.asarray(1 - 2 * (a @ b.T) / energy)
