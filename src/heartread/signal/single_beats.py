"""Beats as ArrhythTransform sees them: a second of one raw lead, centred on the QRS."""

from collections.abc import Sequence

import numpy as np

from heartread.arrays import Array

LENGTH = 256


def preferred_lead(leads: Sequence[str]) -> int:
    """MLII, which the network learns from; else the nearest to it."""
    return next((leads.index(name) for name in ("MLII", "II") if name in leads), 0)


def single_beats(lead: Array, positions: Array, fs: float) -> Array:
    """`(beats, LENGTH)` millivolts. The signal's ends are repeated, and gaps count as zero."""
    from scipy.signal import resample_poly  # slow to import, and few models need it

    size = round(fs)
    windows = lead.take(positions[:, None] + np.arange(size) - size // 2, mode="clip")
    beats: Array = resample_poly(np.nan_to_num(windows), LENGTH, size, axis=1, padtype="edge")
    return beats.astype(np.float32)
