"""Examples and objective for the AF detector."""

import numpy as np
from numpy.random import Generator
from torch import Tensor, nn

from heartread.arrays import Array
from heartread.signal.beat_windows import log_intervals
from heartread.training.loop import Batch
from heartread.training.objectives import known_bce
from heartread.training.sampling import chance, pick
from heartread.training.simulation.rhythms import RecordedRhythms, invented_rhythm

_BEATS_PER_BATCH = 8192


class AfSampler:
    def __init__(self, recorded: RecordedRhythms) -> None:
        self._recorded = recorded

    def __call__(self, rng: Generator) -> dict[str, Array]:
        length = pick(rng, [16, 32, 64, 256, 256, 256, 256])  # from a short strip to a Holter
        examples = [self._example(rng, length) for _ in range(min(_BEATS_PER_BATCH // length, 64))]
        intervals, af = zip(*examples, strict=True)
        return {"intervals": log_intervals(np.stack(intervals)), "af": np.array(af, np.float32)}

    def _example(self, rng: Generator, length: int) -> tuple[Array, Array]:
        draw = invented_rhythm if chance(rng, 0.2) else self._recorded.draw
        rhythm = draw(rng, length + length // 4)
        times = np.cumsum(rhythm.intervals, dtype=float)
        times += rng.normal(0, rng.uniform(0, 0.008), len(times))
        found = rhythm.has_qrs
        false = np.empty(0)
        if chance(rng, 0.3):  # a detector's mistakes make a regular rhythm look irregular
            found &= rng.random(len(times)) > rng.uniform(0, 0.04)
            false = rng.uniform(times[0], times[-1], rng.poisson(length * rng.uniform(0, 0.06)))
        detected = np.sort(np.concatenate([times[found], false]))[:length]
        intervals, af = np.full(length, np.nan), np.full(length, -1.0)
        intervals[1 : len(detected)] = np.diff(detected)
        intervals[rng.random(length) < 0.003] = np.nan
        af[: len(detected)] = rhythm.af[np.searchsorted(times, detected).clip(max=len(times) - 1)]
        return intervals, af


def af_objective(network: nn.Module, batch: Batch) -> Tensor:
    return known_bce(network(batch["intervals"])[0], batch["af"])
