"""The QRS stage: conditioned signal in; beats, P waves and the state of each quarter second out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import correlate1d, maximum_filter1d
from scipy.special import expit

from heartread.arrays import Array, nearest
from heartread.beats import detector, expectation
from heartread.beats.detector import FEATURES, FRAME, FRAMES_PER_HOP, DetectorOutputs
from heartread.beats.graphs import thresholds_of
from heartread.beats.hop_rules import HOP_RULES, Hops, RecentBeats, qrs_measures
from heartread.beats.quality import Likeness, baseline_swing, is_readable, lead_faults
from heartread.beats.repeats import shape_changes
from heartread.beats.rules import RulesOff, apply_rules
from heartread.beats.vf import hop_dtype
from heartread.leads import distinct_leads
from heartread.models import Model
from heartread.signal.amplitude import HOP, SCALE_HOPS_AHEAD, SCALE_HOPS_BACK, by_hop, normalise
from heartread.signal.beat_windows import WIDTH, cut_beats
from heartread.signal.conditioning import BEAT_FS, Conditioner
from heartread.signal.windows import SlidingWindow, Window

_STATE_HOPS_BACK, _STATE_HOPS_AHEAD = 5, 2  # the detector's noise and VF are averaged over these
_HOPS_AFTER = max(_STATE_HOPS_AHEAD, expectation.HOPS_AHEAD)
_STATE_SPAN = _STATE_HOPS_BACK + 1 + _STATE_HOPS_AHEAD
_STATE_ORIGIN = _STATE_HOPS_BACK - _STATE_SPAN // 2
_VF_DOUBT, _NOISE_DOUBT = 0.02, 0.2  # past either probability, the VF network is asked
_FAINTEST = 0.03  # the probability of a peak that the rules may yet take for a beat
_FLUTTER_CYCLE = 0.24 * BEAT_FS  # so it is where peaks come this fast

DETECTION = np.dtype(
    [
        ("time", "f8"),
        ("interval", "f4"),  # since the beat before; NaN if that would span a gap
        ("timing_af", "f4"),  # log-odds, from the AF stage
        ("quality", "f4"),  # the detector's belief that the signal is an ECG
        ("likeness", "f4"),  # of its best lead; see `quality.Likeness`
        ("change", "f4"),  # of shape since the beat before; see `repeats.shape_changes`
        *FEATURES.descr,
    ]
)


def beat_dtype(n_leads: int) -> np.dtype[np.void]:
    """A DETECTION with its waveform."""
    return np.dtype([*DETECTION.descr, ("wave", "f4", (n_leads, WIDTH))])


def beat_waves(signal: Array, positions: Array, faults: Array) -> Array:
    """The classifier's waveforms: zero in a lead that has one of the `(leads, beats)` faults."""
    waves = cut_beats(signal, positions)
    waves[faults.T != 0] = 0
    return waves


@dataclass(frozen=True)
class Detections:
    """What has become final since the last push."""

    beats: Array
    likeness: Array
    """Of each beat and lead."""
    p_waves: Array
    """The times of their peaks."""
    states: Array
    """The `State` of each hop."""
    signal: Array
    """Normalised, as `vf.hop_dtype`."""
    provisional_beats: Array
    """With a limited look-ahead, those that seem to follow. The next push decides on them."""
    provisional_signal: Array


class QrsStage:
    """With `look_ahead_hops` it waits no longer than that, and so depends a little on the cuts."""

    def __init__(
        self,
        model: Model,
        fs: float,
        leads: Sequence[str],
        look_ahead_hops: int | None = None,
        rules_off: RulesOff = (),
    ) -> None:
        self._model, self._thresholds, self._rules_off = model, thresholds_of(model), rules_off
        self._fs, self._live = fs, look_ahead_hops is not None
        n_leads, self._distinct = len(leads), distinct_leads(leads)
        self._dtype = beat_dtype(n_leads)
        back = SCALE_HOPS_BACK + detector.HOPS_BACK + _STATE_HOPS_BACK
        ahead = look_ahead_hops or SCALE_HOPS_AHEAD + detector.HOPS_AHEAD + _HOPS_AFTER
        self._windows = SlidingWindow(back * HOP, ahead * HOP, HOP)
        self._recent = RecentBeats.none(n_leads)
        self._likeness = Likeness(n_leads)
        self._expectation = expectation.Expectation()
        self._previous_time, self._latest_peak = np.nan, -np.inf
        self._previous_wave = np.zeros((1, n_leads, WIDTH), np.float32)

    def push(self, planes: Array, last: bool = False) -> Detections:
        """Take the output of a `Conditioner`."""
        window = self._windows.push(planes, last)
        if window is None:
            none, no_signal = np.empty(0, self._dtype), np.empty(0, hop_dtype(planes.shape[2]))
            no_likeness, no_states = np.empty((0, planes.shape[2]), "f2"), np.empty(0, np.int8)
            return Detections(none, no_likeness, np.empty(0), no_states, no_signal, none, no_signal)
        filtered, raw = window.data[:, 0], by_hop(window.data[:, 1])
        faults, dead = lead_faults(raw)
        signal, peaks = normalise(by_hop(filtered), dead)
        n_hops, first, stop = raw.shape[1], window.start // HOP, -(-window.stop // HOP)
        judged = slice(first, n_hops if self._live else stop)  # the new hops, and provisional ones
        needed = range(max(first - _STATE_HOPS_BACK, 0), min(judged.stop + _HOPS_AFTER, n_hops))
        # The other leads may be all that there is while one of these is lost.
        heard = signal if faults[self._distinct].any() else signal[self._distinct]
        outputs = detector.run_detector(self._model, heard, needed)

        noise, vf, beat_in_sight = _state_evidence(outputs)
        is_beat, positions, beat_hops = self._peaks(outputs, window, range(first, needed.stop))
        wanted = beat_hops < judged.stop
        wanted &= is_beat | (expit(outputs.state[0, beat_hops]) > _NOISE_DOUBT / 2)
        is_beat, positions, beat_hops = is_beat[wanted], positions[wanted], beat_hops[wanted]
        beats = np.zeros(len(positions), self._dtype)
        beats["time"] = (window.origin + positions) / self._fs
        beats["wave"] = beat_waves(filtered, positions, faults[:, beat_hops])
        beats["quality"] = 1 - noise[beat_hops]
        p_waves = detector.pick_p_waves(outputs, self._thresholds)
        beats[list(FEATURES.names or ())] = detector.beat_features(outputs, positions, p_waves)
        likeness = self._likeness.push(beats["wave"], int((beat_hops < stop).sum()))
        beats["likeness"] = likeness.max(axis=1)

        hops = Hops(
            states=np.zeros(judged.stop - first, np.int8),
            is_beat=is_beat,
            is_p_wave=np.zeros(len(beats), bool),
            probations=np.zeros(len(beats), int),
            on_p_wave=nearest(positions, p_waves, detector.ATRIAL_FRAME) >= 0,
            beat_hops=beat_hops - first,
            beat_measures=qrs_measures(beats["wave"]),
            likeness=beats["likeness"],
            recent=self._recent,
            faults=faults[:, judged],
            peaks=peaks[:, judged],
            baseline_swing=baseline_swing(raw)[:, judged],
            noise=noise[judged],
            vf=vf[judged],
            beat_in_sight=beat_in_sight[judged],
            near_spike=detector.near_lone_spikes(outputs)[judged],
            recording_s=(window.origin + len(filtered)) / self._fs if last else np.inf,
            thresholds=self._thresholds,
        )
        hops = apply_rules(HOP_RULES, hops, self._rules_off)
        n_new = stop - first
        counted, is_new = hops.counted, hops.beat_hops < n_new
        final, provisional = beats[counted & is_new], beats[counted & ~is_new]
        states, final_hops = hops.states[:n_new], hops.beat_hops[counted & is_new]
        self._recent = hops.recent_after(n_new)
        final["interval"] = self._intervals(final["time"], final_hops, states)
        waves = np.concatenate([self._previous_wave, final["wave"]])
        final["change"], self._previous_wave = shape_changes(waves), waves[-1:].copy()
        provisional["interval"] = np.diff(np.append(self._previous_time, provisional["time"]))

        if len(more := positions[hops.is_p_wave]):
            p_waves = np.union1d(p_waves, more[nearest(more, p_waves, HOP) < 0])
        p_waves = p_waves[(p_waves >= window.start) & (p_waves < window.stop)]
        p_times = (window.origin + p_waves) / self._fs
        for_vf = np.empty(len(hops.states), hop_dtype(len(signal)))
        for_vf["signal"] = signal.reshape(len(signal), -1, HOP)[:, judged].swapaxes(0, 1)
        for_vf["doubt"] = self._doubts(hops, window.origin + positions, is_new, first)
        likeness = likeness[counted & is_new]
        return Detections(
            final, likeness, p_times, states, for_vf[:n_new], provisional, for_vf[n_new:]
        )

    def _peaks(
        self, outputs: DetectorOutputs, window: Window, hops: range
    ) -> tuple[Array, Array, Array]:
        """For even the faintest in `hops`: whether it is a beat, its position, and its hop."""
        frames, positions = detector.pick_beats(outputs, self._thresholds | {"qrs": _FAINTEST})
        # Mirroring at the signal's ends turns any slope or hum there into a peak.
        wanted = (window.origin + positions > FRAME) & (positions < len(window.data) - 1 - FRAME)
        wanted &= (frames >= hops.start * FRAMES_PER_HOP) & (frames < hops.stop * FRAMES_PER_HOP)
        frames, positions = frames[wanted], positions[wanted]
        log_odds, n_final = outputs.frames["presence"][frames], np.sum(frames * FRAME < window.stop)
        support = self._expectation.push(window.origin + positions, log_odds, int(n_final))
        is_beat = expit(log_odds + support) > self._thresholds["qrs"]
        return is_beat, positions, frames // FRAMES_PER_HOP

    def _doubts(self, hops: Hops, peaks: Array, is_new: Array, n_hops_before: int) -> Array:
        """The hops that leave room for VF. `peaks` are in samples from the stream's start."""
        doubts: Array = (hops.vf > _VF_DOUBT) | (hops.noise > _NOISE_DOUBT)
        n_too_early = max(_STATE_HOPS_BACK - n_hops_before, 0)  # for a beat to have come
        doubts[n_too_early:] |= ~hops.beat_in_sight[n_too_early:]
        doubts[hops.beat_hops[np.diff(np.append(self._latest_peak, peaks)) < _FLUTTER_CYCLE]] = True
        self._latest_peak = peaks[is_new].max(initial=self._latest_peak)
        return doubts

    def _intervals(self, times: Array, hops: Array, states: Array) -> Array:
        n_unreadable: Array = np.cumsum(~is_readable(states))
        intervals: Array = np.diff(times, prepend=self._previous_time)
        intervals[np.diff(n_unreadable[hops], prepend=0) > 0] = np.nan
        if n_unreadable[-1] > (n_unreadable[hops[-1]] if len(hops) else 0):
            self._previous_time = np.nan
        elif len(times):
            self._previous_time = times[-1]
        return intervals


def _state_evidence(outputs: DetectorOutputs) -> tuple[Array, Array, Array]:
    """Around each hop: the probabilities of noise and of VF, and whether a beat is likely."""
    mean = np.full(_STATE_SPAN, 1 / _STATE_SPAN)
    noise, vf = correlate1d(expit(outputs.state), mean, origin=_STATE_ORIGIN, mode="nearest")
    likeliest = outputs.frames["presence"].reshape(-1, FRAMES_PER_HOP).max(axis=1)
    return noise, vf, maximum_filter1d(likeliest, _STATE_SPAN, origin=_STATE_ORIGIN) >= 0


def detect(model: Model, samples: Array, fs: float) -> tuple[Detections, float]:
    """The whole of a `(time, leads)` signal at once, and the seconds in a hop."""
    conditioner = Conditioner(fs, samples.shape[1])
    stage = QrsStage(model, conditioner.fs, [""] * samples.shape[1])
    return stage.push(conditioner.push(samples, last=True), last=True), HOP / conditioner.fs
