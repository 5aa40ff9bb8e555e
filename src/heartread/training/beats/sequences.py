"""Runs of beats as the classifier meets them, with their true kinds."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator
from scipy.ndimage import uniform_filter1d

from heartread.arrays import Array, within
from heartread.beats import detector
from heartread.beats.af import af_log_odds
from heartread.beats.qrs import QrsStage, beat_dtype
from heartread.beats.repeats import to_judge
from heartread.beats.vocabulary import (
    ANY_BEAT,
    CONDUCTED,
    KINDS_OF_SYMBOL,
    SUPRAVENTRICULAR,
    kind_set,
)
from heartread.datasets.annotated import Reference
from heartread.formats import read
from heartread.models import Model, Models
from heartread.scoring.ec57 import nearest_within_window
from heartread.signal.amplitude import HOP, by_hop, normalise
from heartread.signal.beat_windows import cut_beats, surrounding_intervals
from heartread.signal.conditioning import BEAT_FS, Conditioner
from heartread.training.sampling import chance, drift, log_uniform
from heartread.training.simulation.artefacts import Noise

UNKNOWN = -1
ARTEFACT = kind_set("artefact")
SHORTEST_CYCLE_S = 0.2
_MOST_WITH_P, _P_BEATS = 0.25, 41


@dataclass(frozen=True)
class BeatSequence:
    """Beats as the classifier would meet them, with their true kinds."""

    times: Array
    waves: Array
    intervals: Array
    timing_af: Array
    cues: Array
    kinds: Array
    af: Array
    """1 in AF, 0 outside it, or UNKNOWN. Likewise the next, among the beats in AF."""
    flutter: Array
    vt_alarm: Array
    """Where a beat ends a fast run before an alarm: 1 if one such run is VT, and 0 if none is."""
    judged: Array
    """The indices of the beats that the classifier would judge in a file."""

    @property
    def share_unmatched(self) -> float:
        return float(np.mean(self.kinds == ARTEFACT))

    @classmethod
    def of(
        cls, beats: Array, kinds: Array, af: Array | int, af_model: Model, flutter: int = UNKNOWN
    ) -> Self:
        """From detected beats, as `qrs.beat_dtype`."""
        in_af = np.broadcast_to(af, len(beats)).astype(np.float32)
        size = np.abs(beats["wave"]).max(axis=-1).mean() + 1e-20
        return cls(
            beats["time"].copy(),
            (beats["wave"] / size).astype(np.float16),
            surrounding_intervals(beats["interval"]),
            af_log_odds(af_model, beats["interval"]),
            detector.classifier_cues(beats),
            kinds,
            in_af,
            np.where(in_af == 1, np.float32(flutter), np.float32(UNKNOWN)),
            np.full(len(beats), UNKNOWN, np.float32),
            to_judge(beats),
        )


def beats_at(signal: Array, positions: Array, model: Model) -> Array:
    """What the detector would make of beats at these positions of a conditioned signal."""
    hops = by_hop(signal.astype(np.float32))
    normalised, _ = normalise(hops, dead=np.zeros(hops.shape[:2], bool))
    outputs = detector.run_detector(model, normalised, range(normalised.shape[1] // HOP))
    p_waves = detector.pick_p_waves(outputs, model.card.thresholds)
    beats = np.zeros(len(positions), beat_dtype(signal.shape[1]))
    beats[list(detector.FEATURES.names or ())] = detector.beat_features(outputs, positions, p_waves)
    beats["time"], beats["wave"] = positions / BEAT_FS, cut_beats(signal, positions)
    beats["interval"], beats["change"] = np.diff(beats["time"], prepend=np.nan), np.nan
    return beats


def lacks_p_waves(beats: Array) -> Array:
    """Flags the detections among which next to none follows a P wave. None, if none can tell."""
    with_p = np.isfinite(beats["pr"]) | np.isnan(beats["width"])
    return np.asarray(uniform_filter1d(with_p.astype(float), _P_BEATS) < _MOST_WITH_P)


def true_kinds(times: Array, reference: Reference, marks_blocks: bool) -> Array:
    """The kinds that each detection may be; `marks_blocks` if its database tells N from L and R."""
    of_symbol = KINDS_OF_SYMBOL if marks_blocks else KINDS_OF_SYMBOL | {"N": CONDUCTED}
    annotated = np.array([*(of_symbol[symbol] for symbol in reference.symbols), ARTEFACT])
    kinds: Array = annotated[nearest_within_window(times, reference.times)]
    kinds[within(times, reference.vf)] = ANY_BEAT | ARTEFACT
    return kinds


def recorded_sequences(
    reference: Reference,
    marks_blocks: bool,
    models: Models,
    noise: Noise,
    rng: Generator,
    n_versions: int = 6,
) -> list[BeatSequence]:
    """The record through the real detector: as it is, then at other speeds and in noise."""
    recording = read(reference.header)
    start_s = max(reference.times[0] - 5, 0)
    samples = recording.crop(start_s, min(reference.times[-1] + 5, recording.duration_s)).read()
    sequences = []
    for number in range(n_versions):
        speed = log_uniform(rng, 0.88, 1.14) if number else 1.0
        if number == 2 and np.mean(reference.symbols == "N") > 0.9 and chance(rng, 0.5):
            fastest = np.quantile(np.diff(reference.times), 0.02) / SHORTEST_CYCLE_S
            speed = round(max(min(log_uniform(rng, 1.4, 2.6), fastest), 1), 1)  # as in a child
        conditioner = Conditioner(recording.fs * speed, samples.shape[1])
        planes = conditioner.push(samples, last=True)
        if number >= n_versions / 2:
            planes = planes[..., rng.permutation(samples.shape[1])[: 1 + number % 2]]
            positions = (reference.times[:300] - start_s) / speed * conditioner.fs
            waves = cut_beats(planes[:, 0], positions.clip(max=len(planes) - 1))
            size = np.median(np.ptp(waves, axis=-1), axis=0)
            level = np.clip(0.06 * drift(rng, len(planes), 10 * BEAT_FS), 0, 0.2)[:, None]
            planes[:, 0] += level * size * _varied_noise(rng, noise, *planes[:, 0].shape)
        stage = QrsStage(models["qrs"], conditioner.fs, [""] * planes.shape[2])
        beats = stage.push(planes, last=True).beats
        if not len(beats):
            continue
        beats["time"] = start_s + beats["time"] * speed
        kinds = true_kinds(beats["time"], reference, marks_blocks)
        rhythms = reference.rhythms[np.searchsorted(reference.times[1:], beats["time"])]
        af = np.select([rhythms == "(AFIB", np.isin(rhythms, ["", "(AFL"])], [1, UNKNOWN], 0)
        # A premature beat is not in AF, but where rhythms go unmarked, some in AF are typed so.
        af[(kinds & ~SUPRAVENTRICULAR == 0) & ~lacks_p_waves(beats)] = 0
        sequences.append(BeatSequence.of(beats, kinds, af, models["af"], flutter=0))
    return sequences


def _varied_noise(rng: Generator, noise: Noise, length: int, n_leads: int) -> Array:
    piece = 30 * BEAT_FS
    pieces = [noise.draw(rng, piece, n_leads) for _ in range(0, length, piece)]
    return np.concatenate(pieces)[:length]
