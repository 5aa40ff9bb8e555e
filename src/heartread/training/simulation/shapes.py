"""Each strip taken apart into a P wave, a QRS-T complex and, if it has one, a ventricular beat."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from heartread.arrays import Array
from heartread.beats.vocabulary import CONDUCTED, kind_set
from heartread.signal.beat_windows import BEFORE, WIDTH, cut_beats
from heartread.signal.conditioning import BEAT_FS
from heartread.training.simulation.strips import RestingEcg, spatial_speed

NO_SINUS_P = {"AFIB", "AFLT", "PACE", "SVTAC", "PSVT", "3AVB", "2AVB"}
P_REACH = 16
"""Samples either side of its peak that hold a P wave."""
_KIND_OF_STATEMENT = {
    "PACE": kind_set("paced"),
    "CLBBB": kind_set("left_block"),
    "CRBBB": kind_set("right_block"),
    **dict.fromkeys(["IVCD", "ILBBB", "WPW"], CONDUCTED),
}
_QRS = slice(BEFORE - 10, BEFORE + 12)
_SHORTEST_CYCLE_S = 0.62  # any faster, and the P wave cannot be cut from the T wave before it
_ATRIAL_LEADS = np.array([1, 1, 1, 1, 1, 1, 1, 0.3, 0.3, 0.3, 0.5, 0.5])  # where T and U are small
_SMALLEST_P_MV = 0.022


@dataclass(frozen=True)
class DominantBeat:
    """The median of a strip's beats of the commonest shape, measured by rule."""

    wave: Array
    members: Array
    """Flags the strip's beats that have this shape."""
    cycle_s: float
    onset: int
    width_s: float
    p_lead: int | None
    """Samples from the P wave's peak to the QRS; None if no P wave stands out."""


@dataclass(frozen=True)
class Complex:
    wave: Array
    """`(12, WIDTH)`, with the QRS at BEFORE and zero at both ends."""
    width_s: float


@dataclass(frozen=True)
class Heart:
    """One patient's waves."""

    kinds: int
    cycle_s: float
    p_wave: Array | None
    """`(12, 2 * P_REACH + 1)`, about its peak."""
    p_lead: int | None
    complex: Complex
    ectopic: Complex | None


class Hearts:
    """The hearts of many strips, grouped for drawing at random."""

    def __init__(self, strips: Sequence[RestingEcg]) -> None:
        self.strips = [(strip, dominant_beat(strip)) for strip in strips]
        hearts = [
            heart for strip, beat in self.strips if beat and (heart := _take_apart(strip, beat))
        ]
        self.paced = [heart for heart in hearts if heart.kinds == kind_set("paced")]
        self.conducted = [heart for heart in hearts if heart.kinds & CONDUCTED]
        self.left_block = [heart for heart in hearts if heart.kinds == kind_set("left_block")]
        self.right_block = [heart for heart in hearts if heart.kinds == kind_set("right_block")]
        self.with_ectopic = [heart for heart in self.conducted if heart.ectopic is not None]
        self.ectopics = [heart.ectopic for heart in hearts if heart.ectopic is not None]
        self.p_waves = [heart.p_wave for heart in hearts if heart.p_wave is not None]


def likeness_to_dominant(waves: Array) -> Array:
    """The correlation, over all leads, of each QRS with the most typical one."""
    slopes = np.diff(waves[..., _QRS]).reshape(len(waves), -1)
    slopes /= np.linalg.norm(slopes, axis=1, keepdims=True) + 1e-9
    likeness = slopes @ slopes.T
    return np.asarray(likeness[likeness.sum(axis=1).argmax()])


def dominant_kinds(strip: RestingEcg) -> int:
    stated = (kinds for code, kinds in _KIND_OF_STATEMENT.items() if code in strip.statements)
    return next(stated, kind_set("normal"))


def dominant_beat(strip: RestingEcg) -> DominantBeat | None:
    """None if no shape prevails."""
    waves = cut_beats(strip.signal.astype(np.float32), strip.positions)
    members = likeness_to_dominant(waves) > 0.9
    inner = members[1:-1]
    if inner.sum() < max(3, 0.55 * len(inner)):
        return None
    cycle_s = float(np.median(np.diff(strip.positions)[1:][inner])) / BEAT_FS
    wave = np.median(waves[1:-1][inner], axis=0)
    onset, width_s = _qrs_onset(wave), _qrs_width_s(wave)
    if strip.statements & {"CLBBB", "CRBBB"}:
        width_s = max(width_s, 0.125)
    elif "NORM" in strip.statements:
        width_s = min(width_s, 0.11)
    p_lead = None if strip.statements & NO_SINUS_P else _p_lead(wave, onset, cycle_s)
    return DominantBeat(wave, members, cycle_s, onset, width_s, p_lead)


def _take_apart(strip: RestingEcg, beat: DominantBeat) -> Heart | None:
    kinds = dominant_kinds(strip)
    if beat.cycle_s < _SHORTEST_CYCLE_S:
        return None
    if kinds == kind_set("paced") and not is_wide(beat.wave):
        return None  # paced in the atrium or on standby: the QRS is the patient's own
    p_wave = None
    if beat.p_lead:
        peak = BEFORE - beat.p_lead
        alone = _excerpt(beat.wave, max(peak - 12, 0), min(peak + 14, beat.onset + 1))
        p_wave = np.pad(alone, [(0, 0), (P_REACH, 0)])[:, peak : peak + 2 * P_REACH + 1]
    end = min(BEFORE + round((beat.cycle_s - 0.22) * BEAT_FS), WIDTH)
    usual = Complex(_excerpt(beat.wave, beat.onset, end), beat.width_s)
    return Heart(kinds, beat.cycle_s, p_wave, beat.p_lead, usual, _ectopic(strip, beat.cycle_s))


def _ectopic(strip: RestingEcg, cycle_s: float) -> Complex | None:
    if "PVC" not in strip.statements:
        return None
    intervals = np.diff(strip.positions) / BEAT_FS
    waves = cut_beats(strip.signal.astype(np.float32), strip.positions[1:-1])
    premature = (intervals[:-1] < 0.92 * cycle_s) & (intervals[1:] > 0.7)
    if not (odd := premature & (likeness_to_dominant(waves) < 0.6)).any():
        return None
    wave = waves[np.where(odd, intervals[:-1], 0).argmax()]  # the latest overlaps least
    width_s = float(np.clip(_qrs_width_s(wave), 0.125, 0.19))
    return Complex(_excerpt(wave, BEFORE - 16, WIDTH), width_s)


def _qrs_onset(wave: Array) -> int:
    return BEFORE - 5 - _samples_until_still(wave, np.arange(BEFORE - 5, BEFORE - 19, -1), 0.07)


def _qrs_width_s(wave: Array) -> float:
    end = BEFORE + 3 + _samples_until_still(wave, np.arange(BEFORE + 3, BEFORE + 20), 0.12)
    return (end - _qrs_onset(wave) - 1) / BEAT_FS  # filtering smears the ends


def _samples_until_still(wave: Array, path: Array, share: float) -> int:
    """Along `path`, until the heart vector slows to `share` of its top speed, or most."""
    speed = spatial_speed(wave.T)
    over_two_samples = np.maximum(speed[path], speed[path + 1])
    still = over_two_samples <= max(share * speed.max(), 1.2 * over_two_samples.min())
    return int(still.argmax())


def _p_lead(wave: Array, onset: int, cycle_s: float) -> int | None:
    """From the one bump of a P wave's width between the T wave and the QRS."""
    before_qrs = wave[:, np.minimum(np.arange(BEFORE + 8), onset)] * _ATRIAL_LEADS[:, None]
    bumps = gaussian_filter1d(before_qrs, 2.4) - gaussian_filter1d(before_qrs, 7)
    size = np.linalg.norm(bumps, axis=0)
    t_wave_end = BEFORE - round((cycle_s - 0.39 * cycle_s**0.4 - 0.01) * BEAT_FS)
    first, last = max(t_wave_end, 7), onset - 3
    if last - first < 5:
        return None
    peak = first + int(size[first:last].argmax())
    stands_out = first < peak < last - 1 and size[peak] > _SMALLEST_P_MV
    return BEFORE - peak if stands_out else None


def is_wide(wave: Array) -> bool:
    speed = spatial_speed(wave.T)[BEFORE - 16 : BEFORE + 18]
    return bool(np.ptp(np.flatnonzero(speed > 0.15 * speed.max())) >= 0.125 * BEAT_FS)


def _excerpt(wave: Array, start: int, stop: int) -> Array:
    """`wave` between two points with the line that joins them taken off, and zero elsewhere."""
    part = wave[:, start:stop]
    excerpt = np.zeros_like(wave)
    excerpt[:, start:stop] = part - np.linspace(part[:, 0], part[:, -1], stop - start, axis=1)
    return excerpt
