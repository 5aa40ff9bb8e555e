"""From a recording's named leads to the eight independent ones, and the sets that are validated."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, compress

import numpy as np

from heartread.arrays import Array
from heartread.diagnosis.lead_noise import is_noisy
from heartread.leads import TWELVE

LIMB, CHEST = TWELVE[:6], TWELVE[6:]
INDEPENDENT = ("I", "II", *CHEST)
DERIVATION = np.zeros((12, 8), np.float32)
"""All twelve leads from the independent ones, by Einthoven's and Goldberger's equations."""
DERIVATION[:6, :2] = np.array([[2, 0], [0, 2], [-2, 2], [-1, -1], [2, -1], [-1, 2]]) / 2
DERIVATION[6:, 2:] = np.eye(6)

ALL_LEADS = "12 leads"
LEAD_SETS: dict[str, tuple[str, ...]] = {
    ALL_LEADS: INDEPENDENT,
    **{f"without {lead}": tuple(name for name in INDEPENDENT if name != lead) for lead in CHEST},
    "limb leads": ("I", "II"),
    "lead II": ("II",),
    "lead I": ("I",),
}
"""In order of preference."""
_FLAT_MV = 0.03
_PIECE_S = 0.5
_MOST_DEAD = 0.3


@dataclass(frozen=True)
class StandardLeads:
    samples: Array
    """`(8, time)` in the order of INDEPENDENT; zero in a lead that is not there."""
    known: frozenset[str]
    dead: tuple[str, ...]
    """Leads that the recording names, but that are flat or mostly gaps."""
    noisy: tuple[str, ...]
    """Leads in which noise hides the beats, or whose baseline leaps."""
    usable: tuple[str, ...]
    """The recording's other standard leads."""

    @property
    def should_repeat(self) -> bool:
        """Whether so much is lost that the ECG is technically unacceptable."""
        return bool(self.dead or self.noisy)

    @property
    def warnings(self) -> list[str]:
        faults = {"Flat or missing": self.dead, "Too noisy": self.noisy}
        return [
            f"{fault}, and not used for diagnoses: {', '.join(names)}."
            for fault, names in faults.items()
            if names
        ]


def lead_mask(lead_set: str) -> Array:
    """`(8, 1)`: one for each independent lead of the set."""
    return np.isin(INDEPENDENT, LEAD_SETS[lead_set]).astype(np.float32)[:, None]


def lead_sets_within(known: frozenset[str]) -> list[str]:
    return [name for name, leads in LEAD_SETS.items() if known.issuperset(leads)]


def standard_leads(
    samples: Array, leads: Sequence[str], fs: float, times: Array | None = None
) -> StandardLeads:
    """`samples` is `(time, leads)` in millivolts. Any two limb leads give the other four.

    Given the `times` of the beats, it leaves out noisy leads as well as dead ones.
    """
    rows = np.ascontiguousarray(samples.T)
    # If all leads are tiny, the unit is wrong, and that is what the user must hear.
    spans = np.fmax.reduce(rows, axis=1) - np.fmin.reduce(rows, axis=1)
    least = min(_FLAT_MV, np.fmax.reduce(spans, initial=0) / 10)

    def sift(names: Sequence[str], rows: Array) -> tuple[dict[str, Array], set[str]]:
        """The good leads by name, and the names of the noisy ones."""
        alive = _is_alive(rows, fs, least) & np.array([name in TWELVE for name in names])
        noisy = np.zeros(len(rows), bool)
        if times is not None and alive.any():
            noisy[alive] = is_noisy(rows if alive.all() else rows[alive], fs, times)
        good = {names[at]: rows[at] for at in np.flatnonzero(alive & ~noisy).tolist()}
        return good, set(compress(names, noisy))

    good, too_noisy = sift(leads, rows)
    usable = tuple(name for name in TWELVE if name in good)
    noisy = tuple(name for name in TWELVE if name in too_noisy and name not in good)
    dead = tuple(name for name in TWELVE if name in leads and name not in usable + noisy)
    pair = next(combinations([name for name in LIMB if name in good], 2), None)
    if pair and pair != ("I", "II"):
        equations = DERIVATION[[TWELVE.index(name) for name in pair], :2]
        derived = np.linalg.inv(equations) @ np.stack([good[name] for name in pair])
        good = sift(("I", "II"), derived)[0] | good
    absent = np.zeros(len(samples))
    independent = np.stack([good.get(name, absent) for name in INDEPENDENT])
    return StandardLeads(
        independent, frozenset(INDEPENDENT).intersection(good), dead, noisy, usable
    )


def _is_alive(rows: Array, fs: float, least_span: float) -> Array:
    size = min(round(_PIECE_S * fs), rows.shape[1])
    pieces = rows[:, : rows.shape[1] // size * size].reshape(len(rows), -1, size)
    spans = np.nan_to_num(np.fmax.reduce(pieces, axis=-1) - np.fmin.reduce(pieces, axis=-1))
    missing = np.isnan(pieces)
    gaps = missing.mean(axis=-1) if missing.any() else np.zeros(spans.shape)
    dead = (spans == 0) | (gaps > 0.5)
    # A clean baseline can be constant between slow beats, but not for three pieces in a row.
    stuck = dead[:, 1:-1] & dead[:, 2:] & dead[:, :-2]
    lost = np.maximum(gaps.mean(axis=1), stuck.sum(axis=1) / dead.shape[1])
    alive: Array = (lost < _MOST_DEAD) & (spans.max(axis=1) > least_span)
    return alive
