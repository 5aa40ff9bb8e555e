"""Noticing swapped limb electrodes, which can mimic an infarct or hide one.

A swap only remixes the leads, so each can be simulated, and a small network learns them all.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from heartread.arrays import Array
from heartread.diagnosis.lead_sets import CHEST, LIMB, StandardLeads
from heartread.models import Model, shipped
from heartread.signal.resting import FINE

_FEWEST_CHEST_LEADS = 3


@dataclass(frozen=True)
class Swap:
    limbs: str
    """Where the electrodes for the right arm, left arm and left leg lie: R, L, or F for a leg."""
    name: str
    other_cause: str = ""

    @property
    def message(self) -> str:
        return (
            f"The limb electrodes look swapped, most likely {self.name}{self.other_cause}. "
            "Diagnoses that rest on the waves' shapes are withheld. Check them and record again."
        )

    @property
    def mixing(self) -> Array:
        """`(8, 8)`: the independent leads as recorded with this swap, from the true ones.

        The two legs count as one point, since next to no voltage lies between them.
        """
        true = {"R": np.zeros(8), "L": np.eye(8)[0], "F": np.eye(8)[1]}  # against the right arm
        right_arm, left_arm, left_leg = (true[limb] for limb in self.limbs)
        # The chest leads are measured against the mean of the three, Wilson's central terminal.
        shift = (sum(true.values()) - right_arm - left_arm - left_leg) / 3
        rows = [left_arm - right_arm, left_leg - right_arm, *(np.eye(8)[2:] + shift)]
        return np.array(rows, np.float32)


PLACEMENTS = (
    Swap("RLF", "none"),
    Swap("LRF", "right arm and left arm", ", or else the heart lies on the right"),
    Swap("FLR", "right arm and left leg"),
    Swap("RFL", "left arm and left leg"),
    Swap("LFR", "both arms and the left leg, clockwise"),
    Swap("FRL", "both arms and the left leg, anticlockwise"),
    # With the neutral electrode on an arm, two others lie on legs, and their lead is flat.
    Swap("FLF", "right arm and right leg"),
    Swap("RFF", "left arm and right leg"),
    Swap("FFL", "the arms and the legs, with the left leg's on the left arm"),
    Swap("FFR", "the arms and the legs, with the left leg's on the right arm"),
    Swap("FRF", "both arms and the right leg, with the left arm's on the right arm"),
    Swap("LFF", "both arms and the right leg, with the right arm's on the left arm"),
)
"""Every way to put four electrodes on four limbs. The first is the right one."""


def _group_name(limb: Sequence[str], has_chest: bool) -> str:
    return " and ".join(limb) + ", chest" * has_chest


LEAD_GROUPS = {
    _group_name(limb, bool(chest)): (*limb, *chest)
    for limb in (("I", "II"), ("I",), ("II",))
    for chest in (CHEST, ())
}
"""The model has a threshold for each."""
_TURNS_OVER = {(True, False): 1, (False, True): 2}
"""One limb lead alone shows only the swap that turns it upside down."""


def find_swap(leads: StandardLeads, beat: Array, model: Model | None = None) -> Swap | None:
    """The likeliest swap, or None if the electrodes look right or there is no lead to tell by.

    Args:
        leads: Which leads can be used.
        beat: The `(8, time)` median beat at FINE_FS, with zeros in the leads that are not used.
        model: In place of the shipped one.
    """
    known = np.ptp(beat, axis=1) > 0
    if len(set(leads.usable) & set(LIMB)) > 1:
        known[:2] = True  # even if one is flat, for that is a sign of a swap
    has_chest = bool(known[2:].sum() >= _FEWEST_CHEST_LEADS)
    known[2:] &= has_chest
    if not (limb := [name for name, flag in zip(("I", "II"), known, strict=False) if flag]):
        return None
    model = model or shipped("electrodes")
    odds, likeliest = swap_log_odds(model, beat[None, :, ::FINE], known)
    threshold = model.card.thresholds[_group_name(limb, has_chest)]
    return PLACEMENTS[likeliest[0]] if odds[0] > threshold else None


def swap_log_odds(model: Model, beats: Array, known: Array) -> tuple[Array, Array]:
    """For `(n, 8, time)` beats in the `known` leads: the log-odds of a swap, and the likeliest."""
    flags = np.tile(known.astype(np.float32), (len(beats), 1))
    (logits,) = model.run(["placement"], beat=beats.astype(np.float32), known=flags)
    only = _TURNS_OVER.get((bool(known[0]), bool(known[1])))
    swaps = np.array([only] if only else range(1, len(PLACEMENTS)))
    odds = np.logaddexp.reduce(logits[:, swaps], axis=1) - logits[:, 0]
    return odds, swaps[logits[:, swaps].argmax(axis=1)]
