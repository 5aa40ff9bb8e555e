"""Wide beats in a row: bundle branch block, and tachycardia that may or may not be ventricular."""

import numpy as np
from scipy.ndimage import median_filter

from heartread.arrays import Array
from heartread.beats.label_rules import VERY_WIDE_S, WIDE_S, widest_conducted
from heartread.beats.reading import Reading
from heartread.beats.vocabulary import KIND_NAMES

_FAST_S = 0.55
_BLOCKS = [KIND_NAMES.index("left_block"), KIND_NAMES.index("right_block")]
_SMOOTHING_BEATS = 5


def bundle_branch_block(reading: Reading) -> Array:
    """For each beat labelled N, in order: whether it and its neighbours show a block."""
    conducted = reading.labels == "N"
    beats = {name: reading.beats[name][conducted] for name in ("kind", "width", "corrected")}
    blocked = np.isin(beats["kind"], _BLOCKS)
    if not blocked.any():
        return blocked
    # The shape of an incomplete block is no finding.
    blocked &= beats["corrected"] | ~(beats["width"] < WIDE_S - 0.01)
    usual = median_filter(blocked, _SMOOTHING_BEATS, mode="mirror")
    return np.where(beats["corrected"], blocked, usual)


def wide_and_fast(reading: Reading) -> Array:
    """Flags the fast, wide beats that may be ventricular and may be conducted.

    A sinus P wave before each shows conduction; so do slower conducted beats that are just as wide.
    """
    beats, labels = reading.beats, reading.labels
    widths = beats["width"]
    flags = (reading.intervals < _FAST_S) & (widths >= WIDE_S) & ~beats["corrected"]
    if not flags.any():
        return np.asarray(flags)
    after_p = np.zeros(len(beats) + 1, bool)
    after_p[reading.beat_after_p[reading.conducted]] = True
    widest = widest_conducted(widths, (labels == "N") & ~np.isnan(widths), reading.intervals)
    conducted = ((labels == "N") & after_p[:-1]) | (widths <= widest) | beats["af"]
    # With no conducted beat to set beside them, only their width can vouch for the label V.
    ventricular = (labels == "V") & ((widest > 0) | (widths > VERY_WIDE_S))
    return np.asarray(flags & ~conducted & ~ventricular & (labels != "Q"))
