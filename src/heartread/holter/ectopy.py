"""Ventricular beats by shape, and how the sinus rate answers them (heart rate turbulence)."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from heartread.arrays import Array
from heartread.beats.families import MIXED, Family
from heartread.beats.reading import Reading
from heartread.beats.vocabulary import KIND_NAMES

N_BEFORE, N_AFTER = 5, 15
"""The sinus intervals on each side of a ventricular beat and its pause."""
N_SHAPES_SHOWN, _FEWEST_OF_SHAPE = 3, 10
_FEWEST_FOR_TURBULENCE = 5
_SINUS_MS = (300, 2000)
_MOST_CHANGE_MS, _MOST_DEVIATION = 200, 0.2
_SLOPE_INTERVALS = 5


@dataclass(frozen=True)
class VentricularShape:
    shape: int | None
    """From 1 for the commonest; None for the beats of rare shapes, together."""
    n_beats: int
    first_s: float
    n_coupled: int
    """The premature ones that follow a normal beat. The intervals below are theirs."""
    coupling_ms: float | None
    """The median; the next two are the 5th and 95th centiles."""
    coupling_low_ms: float | None
    coupling_high_ms: float | None


@dataclass(frozen=True)
class Turbulence:
    n_beats: int
    """The ventricular beats that could be used."""
    onset_percent: float
    """Normally below 0: the heart speeds up for two beats."""
    slope_ms_per_beat: float
    """Normally above 2.5: it then slows down."""
    intervals_ms: list[float]
    """The mean of the 5 intervals before, the coupling interval, the pause, and the 15 after."""


def ventricular_shapes(reading: Reading, families: Sequence[Family]) -> list[VentricularShape]:
    coupled = np.append(False, reading.labels[:-1] == "N") & ~np.isnan(reading.intervals)
    coupled &= reading.beats["kind"] == KIND_NAMES.index("ventricular")
    shapes = []
    for number, members in _by_number(families).items():
        intervals = 1000 * reading.intervals[members[coupled[members]]]
        centiles = np.percentile(intervals, [50, 5, 95]).round().tolist() if len(intervals) else []
        shapes.append(
            VentricularShape(
                number,
                len(members),
                float(reading.times[members.min()]),
                len(intervals),
                *(centiles or [None] * 3),
            )
        )
    return shapes


def _by_number(families: Sequence[Family]) -> dict[int | None, Array]:
    """Rare shapes count as mixed: most are noise, and would make one focus look like many."""
    shapes = defaultdict(list)
    for family in sorted((f for f in families if f.label == "V"), key=lambda f: f.shape):
        is_common = family.shape < N_SHAPES_SHOWN or len(family.members) >= _FEWEST_OF_SHAPE
        number = family.shape + 1 if is_common and family.shape != MIXED else None
        shapes[number].append(family.members)
    return {number: np.concatenate(parts) for number, parts in shapes.items()}


def turbulence(reading: Reading, is_nn: Array) -> Turbulence | None:
    """By the 2008 consensus (Bauer et al.); None with fewer than five usable ventricular beats.

    `is_nn` says for each beat whether the interval before it lies between two sinus beats.
    """
    rows = np.flatnonzero(reading.labels == "V")
    rows = rows[(rows >= N_BEFORE) & (rows + 1 + N_AFTER < len(is_nn))]
    around = rows[:, None] + np.arange(-N_BEFORE, 2 + N_AFTER)
    is_sinus_place = ~np.isin(np.arange(around.shape[1]), [N_BEFORE, N_BEFORE + 1])
    tachograms = 1000 * reading.intervals[around[is_nn[around[:, is_sinus_place]].all(axis=1)]]
    tachograms = tachograms[_is_usable(tachograms)]
    if len(tachograms) < _FEWEST_FOR_TURBULENCE:
        return None
    two_before = tachograms[:, N_BEFORE - 2 : N_BEFORE].sum(axis=1)
    two_after = tachograms[:, -N_AFTER : 2 - N_AFTER].sum(axis=1)
    mean = tachograms.mean(axis=0)
    in_a_row = sliding_window_view(mean[-N_AFTER:], _SLOPE_INTERVALS)
    slopes = np.polyfit(np.arange(_SLOPE_INTERVALS), in_a_row.T, 1)[0]
    onset = 100 * np.mean(two_after / two_before - 1)
    return Turbulence(
        len(tachograms),
        round(float(onset), 2),
        round(float(slopes.max()), 2),
        mean.round(1).tolist(),
    )


def _is_usable(tachograms: Array) -> Array:
    """The beat is a fifth early and its pause a fifth late, amid a steady sinus rhythm."""
    before, after = tachograms[:, :N_BEFORE], tachograms[:, -N_AFTER:]
    usual = before.mean(axis=1)
    usable = tachograms[:, N_BEFORE] <= (1 - _MOST_DEVIATION) * usual
    usable &= tachograms[:, N_BEFORE + 1] >= (1 + _MOST_DEVIATION) * usual
    for sinus in (before, after):
        usable &= ((sinus >= _SINUS_MS[0]) & (sinus <= _SINUS_MS[1])).all(axis=1)
        usable &= (np.abs(np.diff(sinus)) <= _MOST_CHANGE_MS).all(axis=1)
        usable &= (np.abs(sinus / usual[:, None] - 1) <= _MOST_DEVIATION).all(axis=1)
    return np.asarray(usable)
