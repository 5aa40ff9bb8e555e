"""When simulated beats come and where each arises: copied from long Holters, or made up."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.random import Generator

from heartread.arrays import Array
from heartread.datasets.annotated import Reference
from heartread.training.sampling import chance, drift, log_uniform, pick


class Origin(IntEnum):
    SINUS = 0
    ATRIAL = 1
    JUNCTIONAL = 2
    VENTRICULAR = 3
    VENTRICULAR_ESCAPE = 4
    FUSION = 5
    BLOCKED_P = 6
    DOUBTFUL = 7
    BLOCKED_ATRIAL = 8
    PACED = 9
    UNCAPTURED = 10


@dataclass(frozen=True)
class Rhythm:
    intervals: Array
    """Seconds since the beat before."""
    origins: Array
    af: Array
    flutter_cycle: float | None = None
    """Set if the beats marked `af` are atrial flutter, with waves this many seconds apart."""
    delays: Array | None = None
    """Seconds that each PR interval lasts beyond the heart's own."""
    free_p_cycle: float | None = None
    """Set if P waves march on this many seconds apart, where no sinus beat is conducted."""

    @property
    def has_qrs(self) -> Array:
        return ~np.isin(self.origins, [Origin.BLOCKED_P, Origin.BLOCKED_ATRIAL, Origin.UNCAPTURED])

    def __getitem__(self, beats: slice) -> Rhythm:
        return Rhythm(self.intervals[beats], self.origins[beats], self.af[beats])


def rhythm_of(reference: Reference) -> Rhythm:
    intervals = np.clip(np.diff(reference.times), 0.2, 4.0).astype(np.float32)
    symbols, af = reference.symbols[1:], np.isin(reference.rhythms[1:], ["(AFIB", "(AFL"])
    origins = np.full(len(symbols), Origin.SINUS, np.int8)
    origins[np.isin(symbols, list("AaSJ")) & ~af] = Origin.ATRIAL
    origins[symbols == "V"] = Origin.VENTRICULAR
    origins[symbols == "Q"] = Origin.DOUBTFUL
    # Day-long annotations miss some premature beats; those must not be taught as normal.
    early = intervals < 0.85 * np.minimum(np.roll(intervals, 1), np.roll(intervals, -1))
    sudden = (intervals < 0.75 * np.roll(intervals, 1)) & (np.roll(origins, 2) == Origin.SINUS)
    origins[(origins == Origin.SINUS) & ~af & (early | sudden)] = Origin.DOUBTFUL
    origins[(reference.rhythms[1:] == "(MAT") & (origins == Origin.SINUS)] = Origin.DOUBTFUL
    # In AV block, an interval nearly twice that before it holds a P wave that was not conducted.
    dropped = (reference.rhythms[1:] == "(AVB") & (intervals > 1.5 * np.roll(intervals, 1))
    origins[(reference.rhythms[1:] == "(AVB") & (origins == Origin.DOUBTFUL)] = Origin.SINUS
    intervals[dropped] /= 2
    gaps = np.flatnonzero(dropped)
    return Rhythm(
        np.insert(intervals, gaps, intervals[gaps]),
        np.insert(origins, gaps, Origin.BLOCKED_P),
        np.insert(af, gaps, False),
    )


class RecordedRhythms:
    """Excerpts of annotated rhythms, with ectopy and AF drawn more often than they occur."""

    def __init__(self, references: Sequence[Reference]) -> None:
        rhythms = [rhythm_of(reference) for reference in references]

        def places(flags: list[Array]) -> list[tuple[Rhythm, Array]]:
            pairs = zip(rhythms, flags, strict=True)
            return [(rhythm, np.flatnonzero(flag)) for rhythm, flag in pairs if flag.any()]

        groups = [
            places([rhythm.origins == Origin.ATRIAL for rhythm in rhythms]),
            places([rhythm.origins == Origin.VENTRICULAR for rhythm in rhythms]),
            places([rhythm.af for rhythm in rhythms]),
            places([rhythm.af != np.roll(rhythm.af, 1) for rhythm in rhythms]),
            places([~rhythm.af for rhythm in rhythms]),
        ]
        self._groups = [group for group in groups if group]

    def draw(self, rng: Generator, n_beats: int) -> Rhythm:
        rhythm, places = pick(rng, pick(rng, self._groups))
        latest = max(len(rhythm.af) - n_beats, 0)
        start = int(np.clip(rng.choice(places) - rng.integers(n_beats), 0, latest))
        part = rhythm[start : start + n_beats]
        return Rhythm(
            np.maximum(part.intervals * rng.uniform(0.85, 1.2), 0.24), part.origins, part.af
        )


@dataclass(frozen=True)
class _Disturbance:
    origin: Origin
    odds: float
    """Its chance after each sinus beat."""
    coupling: float
    """Its interval, as a share of the sinus cycle."""
    mean_length: float
    jitter: float
    pause: float
    """The interval after it, as a share of the sinus cycle."""


def invented_rhythm(rng: Generator, n_beats: int, paced: bool = False) -> Rhythm:
    """Sinus rhythm with a random choice of ectopy, runs, escapes and block."""
    cycle = log_uniform(rng, *pick(rng, [(0.5, 1.2)] * 4 + [(0.28, 0.55), (1.1, 2.0)]))
    breathing = np.sin(np.cumsum(rng.normal(rng.uniform(0.7, 1.8), 0.3, n_beats)))
    variation = log_uniform(rng, 0.01, 0.13) * min(cycle, 1) ** 1.5
    sinus = cycle * np.exp(variation * (rng.random() * breathing + drift(rng, n_beats, 7)))
    if chance(rng, 0.3):  # exercise and rest
        sinus *= np.exp(rng.uniform(0, 0.18) * drift(rng, n_beats, log_uniform(rng, 12, 60)))
    disturbances = _disturbances(rng, cycle)
    if paced:
        sinus = sinus if chance(rng, 0.3) else np.full(n_beats, log_uniform(rng, 0.65, 1.1))
        disturbances = [d for d in disturbances if d.origin == Origin.VENTRICULAR]
    beats: list[tuple[float, Origin]] = []
    outruns_sinus = rng.uniform(0, 0.6)  # the focus that fuses may also capture the whole beat
    pause = 1.0
    while len(beats) < n_beats:
        current = sinus[len(beats)]
        beats.append((current * pause, Origin.SINUS))
        pause = 1.0
        for event in disturbances:
            if chance(rng, event.odds):
                length = min(rng.geometric(1 / event.mean_length), n_beats)
                pace = event.coupling * (cycle + current) / 2
                intervals = pace * np.exp(event.jitter * rng.standard_normal(length))
                beats += [(interval, event.origin) for interval in intervals]
                pause = event.pause * rng.uniform(0.95, 1.05)
                if event.origin == Origin.FUSION and chance(rng, outruns_sinus):
                    early = rng.uniform(0.75, 0.92)
                    beats[-1:] = [
                        *beats[-1:] * chance(rng, 0.4),
                        (current * early, Origin.VENTRICULAR),
                    ]
                    pause = 2 - early
                break
    intervals = np.array([interval for interval, _ in beats[:n_beats]])
    origins = np.array([origin for _, origin in beats[:n_beats]], np.int8)
    return Rhythm(np.clip(intervals, 0.25, 4.2), origins, np.zeros(n_beats, bool))


def with_flutter(rng: Generator, rhythm: Rhythm) -> Rhythm:
    """Part or all of `rhythm` becomes atrial flutter, with fixed or changing block."""
    n_beats = len(rhythm.af)
    cycle = rng.uniform(0.18, 0.29)
    block = rng.uniform(1.5, 4) + rng.uniform(0, 1) * drift(rng, n_beats, log_uniform(rng, 1, 30))
    node_delays = rng.normal(0, rng.uniform(0, 0.02), n_beats)
    conducted = np.clip(np.round(block), 2, 5) * cycle + np.diff(node_delays, prepend=0)
    flutter = drift(rng, n_beats, 70) > rng.uniform(-2, 0.3)
    keeps_origin = ~flutter | (rhythm.origins == Origin.VENTRICULAR)
    return Rhythm(
        np.where(keeps_origin, rhythm.intervals, conducted),
        np.where(keeps_origin, rhythm.origins, Origin.SINUS),
        flutter,
        cycle,
    )


def with_ventricular_beats(rng: Generator, rhythm: Rhythm) -> Rhythm:
    """Single ventricular beats and short runs among those of AF, where only shape tells them."""
    n_beats = len(rhythm.af)
    single = rhythm.af & (rng.random(n_beats) < log_uniform(rng, 0.01, 0.2))
    chosen = single | (np.roll(single, 1) & (rng.random(n_beats) < rng.uniform(0, 0.5)))
    coupling = rng.uniform(0.3, 0.6) * np.exp(rng.normal(0, 0.08, n_beats))
    return Rhythm(
        np.where(chosen, np.minimum(coupling, rhythm.intervals), rhythm.intervals),
        np.where(chosen, Origin.VENTRICULAR, rhythm.origins),
        rhythm.af,
    )


def _disturbances(rng: Generator, cycle: float) -> list[_Disturbance]:
    def early(low: float, high: float) -> float:
        return rng.uniform(low, high) * min(1.0, cycle**-0.6)  # coupling grows less than the cycle

    coupling = early(0.48, 0.88)
    interpolated = cycle > 0.85 and coupling < 0.6 and chance(rng, 0.4)
    # Origin, share of rhythms that have it, its greatest odds, coupling, mean length, pause.
    menu = [
        (Origin.ATRIAL, 0.35, 1.5, early(0.5, 0.93), 1, rng.uniform(0.98, 1.35)),
        (Origin.ATRIAL, 0.3, 3, early(0.48, 0.82), log_uniform(rng, 2, 60), rng.uniform(1, 1.5)),
        (Origin.JUNCTIONAL, 0.04, 0.3, early(0.6, 0.85), log_uniform(rng, 1, 40), 1.15),
        (Origin.JUNCTIONAL, 0.07, 0.3, rng.uniform(1.2, 1.9), log_uniform(rng, 1, 8), 1),
        (Origin.VENTRICULAR, 0.45, 1.5, coupling, 1.1, (1 if interpolated else 2) - coupling),
        (Origin.FUSION, 0.2, 1.2, rng.uniform(0.9, 1), 1.15, 1.05),
        (Origin.VENTRICULAR, 0.07, 0.2, rng.uniform(0.27, 0.42) / cycle, 2.5, 1.3),
        (Origin.VENTRICULAR, 0.12, 0.2, early(0.42, 0.95), log_uniform(rng, 2, 25), 1.3),
        (Origin.VENTRICULAR_ESCAPE, 0.03, 0.2, rng.uniform(1.2, 2), log_uniform(rng, 1, 8), 1),
        (Origin.BLOCKED_P, 0.07, 2, 1, 1, 1),
        (Origin.BLOCKED_ATRIAL, 0.05, 0.6, early(0.4, 0.6), 1, 1.1),
        (Origin.SINUS, 0.05, 0.1, rng.uniform(1.4, 2.5), 1, 1),
        (Origin.SINUS, 0.08, 0.03, rng.uniform(2.5, 6) / cycle, 1, 1),
    ]
    return [
        _Disturbance(
            origin,
            min(log_uniform(rng, 0.02, odds), 0.97),
            share,
            length,
            0.01 if origin in (Origin.FUSION, Origin.BLOCKED_P) else log_uniform(rng, 0.01, 0.09),
            pause,
        )
        for origin, how_common, odds, share, length, pause in menu
        if chance(rng, how_common)
    ]
