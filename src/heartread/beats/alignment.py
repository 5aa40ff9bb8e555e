"""Exact beat times: each beat is slid along the mean of the beats that are like it.

The detector places a beat to about 2 ms, which alone would add a quarter to a low RMSSD. The
conditioned signal holds no frequency near half its rate, so it says where a beat lies between two
of its samples as exactly as the original samples do.
"""

from functools import cache

import numpy as np

from heartread.arrays import Array
from heartread.beats.families import by_outline
from heartread.threads import side_by_side

_BEATS_AT_ONCE = 2000  # about half an hour, over which posture leaves a shape alone
_FEWEST_MEMBERS = 3
_JOINING = 0.95  # of the correlation that members have
_STEP = 0.2
_SHIFTS = np.arange(-3, 3 + _STEP, _STEP)  # in conditioned samples
_QUIETEST = 1e-4  # of a lead's power: less noise than this earns it no more weight


def shifts_of(shapes: Array) -> Array:
    """How many conditioned samples after its detected place each beat lies.

    `shapes` are those of `families.shapes_of`. A beat with no family stays where it is.
    """
    parts = np.array_split(shapes[..., :-1], len(shapes) // _BEATS_AT_ONCE + 1)
    return np.concatenate(list(side_by_side(_aligned, (p.astype(np.float32) for p in parts))))


def _aligned(outlines: Array) -> Array:
    """From `(beats, leads, samples)`."""
    tapering, sliding = _operators(outlines.shape[-1])
    beats = _unit(outlines.swapaxes(0, 1) @ tapering.T)
    shifts, left = np.zeros(len(outlines)), np.ones(len(outlines), bool)
    for members in by_outline(outlines):
        is_member = np.isin(np.flatnonzero(left), members)
        if is_member.sum() < _FEWEST_MEMBERS:
            continue
        templates = _unit((sliding @ outlines[members].mean(axis=0).T).transpose(2, 0, 1))
        by_lead = beats[:, left] @ templates.swapaxes(1, 2)
        # Each lead counts by its power over its noise, so that a poor one does no harm.
        fit = np.median(by_lead[:, is_member].max(axis=-1), axis=-1).clip(0, 1)
        weights = fit / (1 - fit + _QUIETEST)
        match = np.einsum("l,lbk->bk", weights / (weights @ fit + 1e-12), by_lead)
        # A beat that the detector placed far off has a family of its own, until it is slid.
        joins = is_member | (match.max(axis=1) > _JOINING)
        joined = np.flatnonzero(left)[joins]
        shifts[joined], left[joined] = _peaks(match[joins]), False
    return shifts


def _peaks(match: Array) -> Array:
    """For each row, the shift at which it is highest; zero if that is out of reach."""
    best = match.argmax(axis=1)
    inner = best.clip(1, len(_SHIFTS) - 2)
    before, peak, after = np.take_along_axis(match, inner[:, None] + [-1, 0, 1], axis=1).T
    vertex = (after - before) / (2 * (2 * peak - before - after) + 1e-12)
    return np.asarray(np.where(best == inner, _SHIFTS[inner] + _STEP * vertex, 0))


def _unit(rows: Array) -> Array:
    return np.asarray(rows / (np.linalg.norm(rows, axis=-1, keepdims=True) + 1e-12))


@cache
def _operators(n_samples: int) -> tuple[Array, Array]:
    """Matrices that level and taper an outline; and that first delay it by each of `_SHIFTS`."""
    places = np.arange(n_samples)
    # Nothing counts at the ends, where a delayed template is not known.
    taper = np.sin(np.pi / 2 * ((np.minimum(places, places[::-1]) - 1) / 6).clip(0, 1)) ** 2
    line = np.vander(places, 2) * taper[:, None]
    tapering = (np.eye(n_samples) - line @ np.linalg.pinv(line)) * taper
    distances = places[:, None] - _SHIFTS[:, None, None] - places
    delays = np.sinc(distances) * np.sinc(distances / 5) * (np.abs(distances) < 5)
    delays /= delays.sum(axis=-1, keepdims=True)
    return tapering.astype(np.float32), (tapering @ delays).astype(np.float32)
