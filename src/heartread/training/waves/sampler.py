"""Batches of varied, noisy beats, and what the delineator is to learn from them."""

from collections.abc import Sequence
from typing import cast

import numpy as np
import torch
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d
from torch import Tensor, nn

from heartread.arrays import Array
from heartread.networks.waves import WavesNetwork
from heartread.signal.conditioning import BEAT_FS, remove_baseline
from heartread.training.loop import Batch
from heartread.training.objectives import known_bce
from heartread.training.sampling import chance
from heartread.training.simulation.artefacts import Noise
from heartread.training.waves.examples import Beats
from heartread.training.waves.variations import WINDOW, Example, recomposed, stretched
from heartread.waves.windows import BEFORE, P_OFF, P_ON, QRS_OFF, T_OFF, WIDTH, normalised

_BATCH = 96
_SHARE_RECOMPOSED = 0.3
_MARK_WEIGHTS = (1, 0.4, 0.6, 1.5, 1.5, 0.4, 1)


class WavesSampler:
    def __init__(self, sources: Sequence[tuple[Beats, float]], noise: Noise) -> None:
        """Each source comes with its share of the batches."""
        self._beats = beats = Beats.joined([source for source, _ in sources])
        weights = np.concatenate([s.weights * share / s.weights.sum() for s, share in sources])
        has_t = beats.marks[:, T_OFF] - beats.marks[:, QRS_OFF] > 0.1
        has_p = beats.marks[:, P_OFF] - beats.marks[:, P_ON] > 0.05
        alive = np.ptp(beats.pairs[:, 1], axis=-1) > 0
        self._bounds = [np.cumsum(weights * alive * fit) for fit in (1, has_t, has_p)]
        rng = np.random.default_rng(0)
        self._noise = np.concatenate([noise.draw(rng, 4 * WIDTH, 1, 0.7) for _ in range(2000)])[
            :, 0
        ]

    def __call__(self, rng: Generator) -> dict[str, Array]:
        draws = (np.searchsorted(b, rng.random(_BATCH) * b[-1]) for b in self._bounds)
        examples = [
            recomposed(rng, self._example(with_t), self._example(with_p))
            if chance(rng, _SHARE_RECOMPOSED)
            else stretched(rng, self._example(any_beat))
            for any_beat, with_t, with_p in zip(*draws, strict=True)
        ]
        pairs, marks, waves = map(np.stack, zip(*examples, strict=True))
        pairs = self._spoilt(rng, normalised(pairs))
        # A recording may begin or end within the window.
        for row in np.flatnonzero(rng.random(_BATCH) < 0.03):
            first, last = np.sort([rng.choice([0, WIDTH - 1]), rng.integers(WIDTH)])
            if first < BEFORE - 12 and last > BEFORE + 16:
                pairs[row, 0] = pairs[row, 0, np.arange(WIDTH).clip(first, last)]
        places = marks * BEAT_FS + BEFORE
        places[(places < 0) | (places > WIDTH - 1)] = np.nan
        return {
            "beats": normalised(pairs),
            "places": places.astype(np.float32),
            "waves": waves.astype(np.float32),
        }

    def _example(self, row: int) -> Example:
        return Example(self._beats.pairs[row], self._beats.marks[row], self._beats.waves[row])

    def _spoilt(self, rng: Generator, pairs: Array) -> Array:
        """With another recorder's filters, with noise and, for some, as an averaged beat."""

        def some(share: float) -> Array:
            return rng.random(_BATCH) < share

        blurred, levelled, averaged = some(0.15), some(0.15), some(0.2)
        pairs[blurred] = gaussian_filter1d(pairs[blurred], rng.uniform(0.4, 1.1))
        pairs[levelled] = remove_baseline(pairs[levelled].T).T
        starts = rng.integers(len(self._noise) - WIDTH, size=(_BATCH, 2, 1))
        noise = self._noise[starts + np.arange(WIDTH)]
        noise[:, 1] = (noise[:, 0] + 2 * noise[:, 1]) / 5  # as in a mean of five beats
        sizes = np.exp(rng.uniform(np.log(0.004), np.log(0.15), _BATCH)) * some(0.55)
        pairs += noise * sizes[:, None, None]
        pairs += rng.normal(0, 0.08, (_BATCH, 1, 1)) * some(0.4)[:, None, None] * WINDOW
        pairs[averaged, 0] = pairs[averaged, 1]
        return pairs


def waves_objective(network: nn.Module, batch: Batch) -> Tensor:
    """For each known mark, the likelihood of its place and the distance to it; and presence."""
    logits, presence = cast(WavesNetwork, network).logits(batch["beats"])
    known = batch["places"].isfinite() * logits.new_tensor(_MARK_WEIGHTS)
    beyond = torch.arange(WIDTH, device=logits.device) - batch["places"].nan_to_num()[..., None]
    logs = logits.log_softmax(dim=-1)
    surprise = -((1 - beyond.abs()).clamp(min=0) * logs).sum(dim=-1)
    # The continuous ranked probability score, which rewards being near.
    distance = (logs.exp().cumsum(dim=-1) - (beyond + 0.5).clamp(0, 1)).square().sum(dim=-1)
    return ((surprise + 0.5 * distance) * known).mean() + known_bce(presence, batch["waves"])
