"""Examples and objective for the electrode network: real median beats, remixed by each swap."""

import numpy as np
from numpy.random import Generator
from torch import Tensor, nn

from heartread.arrays import Array
from heartread.diagnosis.electrodes import LEAD_GROUPS, PLACEMENTS
from heartread.diagnosis.lead_sets import INDEPENDENT
from heartread.training.diagnosis.augmentations import noisy, stretched
from heartread.training.loop import Batch

MIXINGS = np.stack([placement.mixing for placement in PLACEMENTS])
GROUP_FLAGS = {name: np.isin(INDEPENDENT, leads) for name, leads in LEAD_GROUPS.items()}
_BATCH = 192
# The swaps that flatten a lead are easy, and need little practice.
_PLACEMENT_SHARES = np.array([12, 3, 3, 5, 2, 2, *[0.5] * 6]) / 30
_GROUP_SHARES = np.array([12, 3, 1, 2, 1, 1]) / 20
_BETWEEN_LEGS = 0.02  # of the limb leads' voltage
_LOST_CHEST_LEADS = 0.08


class SwapSampler:
    def __init__(self, beats: Array) -> None:
        self._beats = beats

    def __call__(self, rng: Generator) -> dict[str, Array]:
        beats = stretched(self._beats[rng.integers(len(self._beats), size=_BATCH)], rng)
        placements = rng.choice(len(PLACEMENTS), _BATCH, p=_PLACEMENT_SHARES)
        mixings = MIXINGS[placements]
        mixings[:, :2, :2] += rng.normal(0, _BETWEEN_LEGS, (_BATCH, 2, 2))
        sizes = np.exp(rng.normal(0, 0.15, (_BATCH, 1, 1)) + rng.normal(0, 0.05, (_BATCH, 8, 1)))
        recorded = noisy((mixings * sizes).astype(np.float32) @ beats, rng, millivolts=0.01)
        known = rng.choice(np.array([*GROUP_FLAGS.values()]), _BATCH, p=_GROUP_SHARES)
        known[:, 2:] &= rng.random((_BATCH, 6)) > _LOST_CHEST_LEADS
        return {"beat": recorded, "known": known.astype(np.float32), "placement": placements}


def swap_objective(network: nn.Module, batch: Batch) -> Tensor:
    (logits,) = network(batch["beat"], batch["known"])
    return nn.functional.cross_entropy(logits, batch["placement"])
