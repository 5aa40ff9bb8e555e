"""The rules that judge each quarter second as it passes, in the order in which they apply.

They decide which beats are classified. `stretch_rules` then look back over the recording.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from heartread.arrays import Array
from heartread.beats.quality import ALIKE, State, is_readable
from heartread.signal.beat_windows import BEFORE

_N_RECENT = 16
_QUIET = 0.4  # of the size of the last beats
_STANDSTILL_HOPS = 10
_PROBATION = 4
_SAME = 0.97


def qrs_measures(waves: Array) -> Array:
    """The size and the steepest slope of each beat, as `(beats, 2, leads)`."""
    qrs = waves[..., BEFORE - 12 : BEFORE + 12]
    return np.stack([np.abs(qrs).max(-1), np.abs(np.diff(qrs)).max(-1)], axis=1)


@dataclass(frozen=True)
class RecentBeats:
    """What a QRS is like in this patient, which the detector's normalised signal cannot say."""

    measures: Array
    """The `qrs_measures` of the last few typical beats; at first there are fewer."""
    hops_ago: int
    """Since the last beat of any kind."""
    loudest: Array
    """The largest peak or swing of each lead since then."""
    in_row: bool = False
    """Whether the last beat was the very image of one before it."""
    probation: int = 0
    """Since a long wait, if no peak of their size has come: how many must yet look like beats."""

    @classmethod
    def none(cls, n_leads: int) -> Self:
        return cls(np.zeros((0, 2, n_leads), np.float32), 0, np.zeros(n_leads))


@dataclass(frozen=True)
class Hops:
    """Some consecutive hops. Rules change the first four arrays; the rest is their evidence."""

    states: Array
    is_beat: Array
    """For each of the detector's peaks, as are the next six."""
    is_p_wave: Array
    probations: Array
    """`RecentBeats.probation` after each."""
    on_p_wave: Array
    """Whether the detector sees a P wave at the same place."""
    beat_hops: Array
    beat_measures: Array
    likeness: Array
    """Of the best lead."""
    recent: RecentBeats
    """Before the first hop."""
    faults: Array
    """By lead and hop, as are the next two."""
    peaks: Array
    baseline_swing: Array
    noise: Array
    """The detector's probability by hop, as is `vf`."""
    vf: Array
    beat_in_sight: Array
    near_spike: Array
    """Whether the hop holds a part of a pacing spike."""
    recording_s: float
    """Infinite until the recording has ended."""
    thresholds: Mapping[str, float]

    @property
    def counted(self) -> Array:
        """Which peaks are beats in readable signal."""
        return np.asarray(self.is_beat & is_readable(self.states[self.beat_hops]))

    @property
    def typical(self) -> Array:
        """Which beats say what a QRS is like. Artefacts seldom repeat; the first beat cannot."""
        counted = self.counted
        typical = counted & (self.likeness > ALIKE)
        if not len(self.recent.measures):
            typical[np.flatnonzero(counted)[:1]] = True
        return np.asarray(typical)

    def usual_measures(self, hops: Array) -> Array:
        """The usual `qrs_measures` of the typical beats before each of `hops`; NaN if none.

        They are taken a third of the way up, since beside a row of large artefacts all is quiet.
        """
        typical, known = self.typical, self.recent.measures
        unknown = np.full((_N_RECENT, *known.shape[1:]), np.nan, np.float32)
        row = np.concatenate([unknown, known, self.beat_measures[typical]])
        n_before = len(known) + np.searchsorted(self.beat_hops[typical], hops)
        counts, inverse = np.unique(n_before, return_inverse=True)
        ordered = np.sort(row[counts[:, None] + np.arange(_N_RECENT)], axis=1)  # NaN goes last
        rank = (counts.clip(1, _N_RECENT) - 1) // 3
        return np.asarray(ordered[np.arange(len(counts)), rank][inverse])

    def recent_after(self, n_hops: int) -> RecentBeats:
        within = self.beat_hops < n_hops
        measures = np.concatenate([self.recent.measures, self.beat_measures[self.typical & within]])
        last_hop = int(self.beat_hops[self.counted & within].max(initial=-self.recent.hops_ago))
        looked_at = within & (self.counted | (self.probations > 0))
        probation = np.append(self.recent.probation, self.probations[looked_at])[-1]
        loudest = self.loudest(last_hop, n_hops)
        in_row = np.append(self.recent.in_row, self.likeness[self.counted & within] > _SAME)[-1]
        return RecentBeats(
            measures[-_N_RECENT:], n_hops - last_hop, loudest, bool(in_row), int(probation)
        )

    def loudest(self, beat_hop: int, stop: int) -> Array:
        """The largest peak or swing of each lead, from the last beat's T wave up to `stop`."""
        since = slice(max(beat_hop + 2, 0), stop)
        loudest = np.fmax(self.peaks[:, since], self.baseline_swing[:, since]).max(1, initial=0)
        return np.asarray(np.maximum(loudest, self.recent.loudest if beat_hop < 0 else 0))

    def marked(self, where: Array, state: State | Array) -> Self:
        if not where.any():
            return self
        return replace(self, states=np.where(where, state, self.states).astype(np.int8))


def mark_noise(hops: Hops) -> Hops:
    return hops.marked(hops.noise > hops.thresholds["noise"], State.NOISE)


def carry_on_tachycardia(hops: Hops, longest_wait: int = 3, tolerance: float = 0.25) -> Hops:
    """Once no other beat is in view, the detector may take a smooth VT for a pulse wave.

    So each faint peak that soon follows a beat, and is its very image, is a beat too.
    """
    if hops.counted.all() and not hops.states.any():
        return hops
    states, is_beat = hops.states.copy(), hops.is_beat.copy()
    last_hop, in_row = -hops.recent.hops_ago, hops.recent.in_row
    last = hops.recent.measures[-1] if in_row else None
    states[: max(last_hop + longest_wait, 0) * in_row] = State.READABLE
    for peak, hop in enumerate(hops.beat_hops.tolist()):
        is_same, measures = hops.likeness[peak] > _SAME, hops.beat_measures[peak]
        if not is_beat[peak] or hops.states[hop]:
            as_large = last is not None and (abs(measures - last) <= tolerance * last).all()
            is_beat[peak] = as_large and is_same and hop - last_hop <= longest_wait
        if is_beat[peak]:
            last_hop, last = hop, measures if is_same else None
            states[hop : hop + longest_wait * is_same] = State.READABLE
    return replace(hops, states=states, is_beat=is_beat)


def doubt_brief_strip(hops: Hops, brief_s: float = 5, share: float = 0.05) -> Hops:
    """Seconds of noise can mimic a beat or two, so a strip that short has to be plainly ECG."""
    if hops.recording_s >= brief_s:
        return hops
    return hops.marked(hops.noise > share * hops.thresholds["noise"], State.NOISE)


def suspect_vf(hops: Hops) -> Hops:
    """Fibrillation waves are no beats. Whether it is VF is the VF network's to say.

    Where no beat is in sight, suspecting VF costs none, and so needs less certainty.
    """
    needed = np.where(
        hops.beat_in_sight, hops.thresholds["vf"], hops.thresholds["vf_without_beats"]
    )
    return hops.marked(hops.vf > needed, State.VF)


def mark_faults(hops: Hops) -> Hops:
    """Missing, flat or clipped in every lead."""
    return hops.marked(np.asarray(hops.faults.all(axis=0)), hops.faults.max(axis=0))


def drop_lesser_waves(hops: Hops, tiny: float = 0.3, jolt: float = 2) -> Hops:
    """Seconds without a QRS, and the normalised signal grows until lesser waves pass for one.

    P waves are smaller than the last beats, and blunter; ripples are like no other beat. Noise can
    sharpen either, but only a fall in gain gives several tiny peaks in a row that are sharp and
    alike. After a jolt, gain and shape may both have changed, so any peak that repeats is a beat.
    """
    beats, probation = np.flatnonzero(hops.counted), hops.recent.probation
    waits = np.diff(np.append(-hops.recent.hops_ago, hops.beat_hops[beats]))
    if not (probation or (waits >= _STANDSTILL_HOPS).any() or hops.on_p_wave[beats].any()):
        return hops
    is_beat, is_p_wave = hops.is_beat.copy(), hops.is_p_wave.copy()
    probations = hops.probations.copy()
    earlier, last_hop = list(hops.recent.measures), -hops.recent.hops_ago
    for beat, hop in zip(beats.tolist(), hops.beat_hops[beats].tolist(), strict=True):
        measures, repeats = hops.beat_measures[beat], hops.likeness[beat] > ALIKE
        if earlier and not probation and hop - last_hop >= _STANDSTILL_HOPS:
            probation = _PROBATION
        if probation or (earlier and hops.on_p_wave[beat]):
            latest = np.sort(earlier[-_N_RECENT:], axis=0)
            usual = latest[(len(latest) - 1) // 3]
            share, is_blunt = _against(measures, usual)
            if not probation:
                is_beat[beat] = share > tiny
            elif share > _QUIET or (
                repeats and (hops.loudest(last_hop, hop) > jolt * usual[0]).all()
            ):
                probation = 0
            else:
                is_shrunken = repeats and not is_blunt and _in_proportion(measures[0], usual[0])
                probation = probation - 1 if is_shrunken else _PROBATION
                is_beat[beat] = not (probation and (share <= tiny or is_blunt))
            is_p_wave[beat] = repeats and not is_beat[beat]
        probations[beat] = probation
        if is_beat[beat]:
            last_hop = hop
            earlier += [measures] * bool(repeats or not earlier)
    return replace(hops, is_beat=is_beat, is_p_wave=is_p_wave, probations=probations)


def _against(measures: Array, usual: Array, blunt: float = 0.8) -> tuple[float, bool]:
    """A peak's size as a share of the usual, and whether it is as blunt as a P wave.

    It must be small or blunt in each lead too, or else the loss of one large lead would end beats.
    """
    working = measures[0] > 0
    size, slope = measures[:, working]
    usual_size, usual_slope = usual[:, working]
    is_blunt = slope.sum() * usual_size.sum() < blunt * size.sum() * usual_slope.sum()
    by_lead = (size <= _QUIET * usual_size) | (slope * usual_size < blunt * size * usual_slope)
    return float(size.sum() / (usual_size.sum() + 1e-30)), bool(is_blunt and by_lead.all())


def _in_proportion(sizes: Array, usual: Array, most: float = 2.5) -> bool:
    """Whether the working leads have all changed alike, as with a fall in gain."""
    shares = (sizes / (usual + 1e-30))[(sizes > 0) & (usual > 0)]
    return bool(shares.max(initial=0) < most * shares.min(initial=np.inf))


def mark_quiet(hops: Hops, steady: float = 1.75) -> Hops:
    """Signal far smaller than the last beats is a heart at rest, even if it looks like noise.

    The raw baseline has to be `steady` too, since it sweeps while an amplifier is blocked. Pacing
    spikes do not count: they go on when they no longer capture.
    """
    usual_sizes = hops.usual_measures(np.arange(len(hops.states)))[:, 0].T
    activity = np.maximum(hops.peaks * ~hops.near_spike / _QUIET, hops.baseline_swing / steady)
    working = hops.faults == 0
    quiet = working & (activity < usual_sizes)
    # Against the detector's word that this is noise, every working lead has to be quiet.
    quiet_noise = (hops.states == State.NOISE) & (quiet | ~working).all(axis=0)
    quiet_signal = (hops.states == State.READABLE) & quiet.any(axis=0)
    return replace(hops.marked(quiet_noise | quiet_signal, State.QUIET), is_beat=hops.counted)


HOP_RULES = (
    mark_noise,
    carry_on_tachycardia,
    doubt_brief_strip,
    suspect_vf,
    mark_faults,
    drop_lesser_waves,
    mark_quiet,
)
