"""A resting ECG as median beat, remainder and timing, and the arrays that networks take of it."""

from dataclasses import dataclass, replace
from statistics import median
from typing import Self

import numpy as np

from heartread.arrays import Array
from heartread.signal.median_beat import BEFORE, beat_phase, median_beat, timing, typical_beats
from heartread.signal.resting import FINE, FINE_FS, LENGTH, full_length

FEWEST_BEATS = 3
_PLAUSIBLE_MV = (0.1, 20)
_EARLIER = round(0.13 * FINE_FS)
QRS_AT = _EARLIER + BEFORE


def implausible_scale(signal: Array) -> str | None:
    """What is wrong, if `(leads, time)` cannot be in millivolts."""
    length = min(2 * FINE_FS, signal.shape[1])
    pieces = signal[:, : signal.shape[1] // length * length].reshape(len(signal), -1, length)
    size = median(np.ptp(pieces[..., ::FINE], axis=2).max(axis=0).tolist())
    if _PLAUSIBLE_MV[0] <= size <= _PLAUSIBLE_MV[1]:
        return None
    return f"its waves measure {size:.3g} mV, which no ECG does. Give the right unit with --units."


@dataclass(frozen=True)
class Parts:
    positions: Array
    """Of the QRS complexes, at FINE_FS."""
    typical: Array
    """Flags the beats of the prevailing shape."""
    long_beat: Array
    """Their median at FINE_FS, with the QRS at QRS_AT: room for the longest PR interval."""
    owner: Array
    """For each sample of the strip, the index of its beat."""
    phase: Array
    """For each sample of the strip, its place in `fine_beat`."""
    signal: Array
    timing: Array

    @classmethod
    def of(cls, signal: Array, times_s: Array) -> Self:
        """From `(8, time)` band-passed signal at FINE_FS, and at least two beat times in it."""
        signal = signal[:, : LENGTH * FINE]
        positions = np.round(times_s * FINE_FS).astype(int)
        typical = typical_beats(signal, positions)
        beat = median_beat(signal, positions[typical], _EARLIER)
        owner, phase = beat_phase(positions, signal.shape[1])
        return cls(positions, typical, beat, owner, phase, signal, timing(positions, owner, phase))

    @property
    def fine_beat(self) -> Array:
        """The median beat as networks know it, with the QRS at BEFORE."""
        return self.long_beat[:, _EARLIER:]

    def masked(self, mask: Array) -> Self:
        """With zeros in the leads where the `(8, 1)` mask has them."""
        return replace(self, long_beat=self.long_beat * mask, signal=self.signal * mask)

    def inputs(self) -> dict[str, Array]:
        """Everything that a diagnosis graph may ask for, without the batch axis."""
        strip = self.signal[:, ::FINE]
        return {
            "strip": full_length(strip),
            "beat": self.fine_beat[:, ::FINE],
            "remainder": full_length(strip - self.fine_beat[:, self.phase]),
            "timing": full_length(self.timing),
        }
