"""Running the wave detector, and picking beats, P waves and cues from its outputs."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import correlate1d, maximum_filter1d
from scipy.special import expit, logit

from heartread.arrays import Array
from heartread.beats.graphs import run_graph
from heartread.models import Model
from heartread.signal.amplitude import HOP
from heartread.signal.conditioning import BEAT_FS
from heartread.threads import side_by_side

FRAME, ATRIAL_FRAME = 4, 8
"""Samples to each output of the network: for QRS complexes, and for all else but the state."""
FRAMES_PER_HOP = HOP // FRAME
HOPS_BACK, HOPS_AHEAD = 32, 9
"""The most signal that an output depends on."""
PR_RANGE_S = (0.06, 0.6)
"""From the peak of a P wave to that of the QRS that it may have caused."""

_P_TAPS = np.array([-64, -56, -48, -40, -32, -24, -16, -8, 16, 28])
_SPIKE_TAPS = np.array([[-36, -28, -20], [-12, -6, 0]])  # for the atria, and for the ventricles
N_CUES = len(_P_TAPS) + len(_SPIKE_TAPS) + 3
CERTAINTY = N_CUES - 1
FEATURES = np.dtype([("width", "f4"), ("pr", "f4"), ("cues", "f2", N_CUES)])
"""What the detector says of each beat, whatever the patient's other beats look like.

`width` is the QRS's, and `pr` the time since the last P wave, both in seconds. `cues` are the
probabilities of a P wave at ten places around the beat, of an atrial and a ventricular pacing
spike, of fibrillation and flutter waves, and of the beat itself. All are NaN for a graph that finds
only QRS complexes.
"""
_SAMPLES_PER_OUTPUT = {
    **dict.fromkeys(["presence", "offset"], FRAME),
    **dict.fromkeys(["p_presence", "p_offset", "spike", "log_width"], ATRIAL_FRAME),
    **dict.fromkeys(["state", "atria"], HOP),
}
_HOPS_PER_RUN = 960  # keeps the network's activations in the processor's cache
_P_REFRACTORY_FRAMES = 2
_T_WAVE_S = 0.32
_FRAMES_AFTER_P = np.arange(4, 15)
_LONE_P_LOG_ODDS, _SURE_SPIKE = 5.0, 1.0
_RINGING_FRAMES = 2


@dataclass(frozen=True)
class DetectorOutputs:
    """For a window of signal, and zero outside the hops that were asked for."""

    frames: dict[str, Array]
    """Each of the graph's outputs, with time last."""

    @property
    def state(self) -> Array:
        """`(2, hops)` logits of noise and of VF."""
        return self.frames["state"]


def run_detector(model: Model, signal: Array, hops: range) -> DetectorOutputs:
    """The outputs for `hops` of a `(leads, time)` normalised signal."""

    def run(start: int) -> dict[str, Array]:
        stop, first = min(start + _HOPS_PER_RUN, hops.stop), max(start - HOPS_BACK, 0)
        piece = signal[None, :, first * HOP : (stop + HOPS_AHEAD) * HOP]
        wanted = np.array([start - first, stop - first]) * HOP
        return {
            name: values[0, ..., slice(*wanted // _SAMPLES_PER_OUTPUT[name])]
            for name, values in run_graph(model, _SAMPLES_PER_OUTPUT, {"signal": piece}).items()
        }

    frames: dict[str, Array] = {}
    n_hops, starts = signal.shape[1] // HOP, hops[::_HOPS_PER_RUN]
    for start, found in zip(starts, side_by_side(run, starts), strict=True):
        for name, values in found.items():
            per_hop = HOP // _SAMPLES_PER_OUTPUT[name]
            if name not in frames:
                frames[name] = np.zeros((*values.shape[:-1], n_hops * per_hop), np.float32)
            frames[name][..., start * per_hop : start * per_hop + values.shape[-1]] = values
    return DetectorOutputs(frames)


def pick_beats(outputs: DetectorOutputs, thresholds: Mapping[str, float]) -> tuple[Array, Array]:
    """The frames at which presence peaks, and the QRS positions in samples that they point to."""
    presence, offset = outputs.frames["presence"], outputs.frames["offset"]
    smooth = correlate1d(presence, [0.25, 0.5, 0.25], mode="nearest")
    likely = presence > logit(thresholds["qrs"])
    frames = _peak_frames(smooth, likely, int(thresholds["refractory_frames"]))
    # Where a slow beat has its T wave, a peak has to be surer.
    waits = np.diff(frames, prepend=-np.inf) * FRAME / BEAT_FS
    on_t_wave = (waits < _T_WAVE_S) & (np.append(0, waits[:-1]) > 2 * _T_WAVE_S)
    frames = frames[~(on_t_wave & (smooth[frames] < 0))]
    return frames, _positions(frames, presence, offset, FRAME)


def pick_p_waves(outputs: DetectorOutputs, thresholds: Mapping[str, float]) -> Array:
    """The positions of P-wave peaks in samples, conducted or not.

    One that no beat follows means block, so it must be plain that no QRS lies hidden in noise.
    """
    if "p_presence" not in outputs.frames:
        return np.empty(0)
    presence, offset = outputs.frames["p_presence"], outputs.frames["p_offset"]
    frames = _peak_frames(presence, presence > logit(thresholds["p"]), _P_REFRACTORY_FRAMES)
    following = frames[:, None] * (ATRIAL_FRAME // FRAME) + _FRAMES_AFTER_P
    qrs = outputs.frames["presence"].take(following, mode="clip").max(axis=1)
    plain = (qrs > logit(thresholds["qrs"])) | (presence[frames] - qrs > _LONE_P_LOG_ODDS)
    return _positions(frames[plain], presence, offset, ATRIAL_FRAME)


def near_lone_spikes(outputs: DetectorOutputs) -> Array:
    """Flags the hops that a pacing spike rings in, if no QRS comes of it."""
    qrs = outputs.frames["presence"].reshape(-1, FRAMES_PER_HOP)
    if "spike" not in outputs.frames or not (sure := outputs.frames["spike"] > _SURE_SPIKE).any():
        return np.zeros(len(qrs), bool)
    ringing = maximum_filter1d(sure, 2 * _RINGING_FRAMES + 1).reshape(len(qrs), -1).any(axis=1)
    return np.asarray(ringing & ~maximum_filter1d((qrs > 0).any(axis=1), 3))


def beat_features(outputs: DetectorOutputs, positions: Array, p_waves: Array) -> Array:
    """The FEATURES of the beats at `positions`. Those and `p_waves` are in samples."""
    features = np.full(len(positions), np.nan, FEATURES)
    if "p_presence" not in outputs.frames:
        return features

    def at(name: str, places: Array, row: int | None = None) -> Array:
        values, size = outputs.frames[name], _SAMPLES_PER_OUTPUT[name]
        values = values if row is None else values[row]
        indices = (places - (size - 1) / 2) / size
        return np.asarray(np.interp(indices, np.arange(len(values)), values))

    shortest, longest = np.multiply(PR_RANGE_S, BEAT_FS)
    n_before = np.searchsorted(p_waves, positions - shortest)
    since_p = positions - np.append(-np.inf, p_waves)[n_before]
    logits = [
        at("p_presence", positions[:, None] + _P_TAPS),
        at("spike", positions[:, None, None] + _SPIKE_TAPS).max(axis=-1),
        *(at("atria", positions[:, None], row) for row in range(2)),
        at("presence", positions[:, None]) / 2,  # halved, or nearly all would be 1
    ]
    features["width"] = np.exp(at("log_width", positions)) / 10
    features["pr"] = np.where(since_p <= longest, since_p / BEAT_FS, np.nan)
    features["cues"] = expit(np.hstack(logits))
    return features


def classifier_cues(features: Array) -> Array:
    """FEATURES as `(beats, 2 + N_CUES)` numbers."""
    return np.column_stack([features["width"], features["pr"], features["cues"]])


def _peak_frames(heights: Array, likely: Array, refractory_frames: int) -> Array:
    highest_nearby = maximum_filter1d(heights, 2 * refractory_frames + 1)
    frames: Array = np.flatnonzero((heights == highest_nearby) & likely)
    is_tie = np.diff(frames, prepend=-len(heights)) <= refractory_frames
    return np.asarray(frames[~is_tie])


def _positions(frames: Array, presence: Array, offset: Array, frame: int) -> Array:
    """Where each of `frames` and its two neighbours point, weighed by how sure each is."""
    near: Array = np.clip(frames[:, None] + [-1, 0, 1], 0, len(presence) - 1)
    weights = expit(presence[near].astype(float))
    centres = ((near + offset[near]) * weights).sum(axis=1) / weights.sum(axis=1)
    return np.asarray(centres * frame + (frame - 1) / 2)
