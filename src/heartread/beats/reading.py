"""A whole recording through the stream: its beats and marked stretches."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.lib.recfunctions import repack_fields

from heartread.arrays import Array, nearest, runs, within
from heartread.beats.alignment import shifts_of
from heartread.beats.detector import CERTAINTY, PR_RANGE_S
from heartread.beats.families import Family, by_shape
from heartread.beats.gaps import Shortened
from heartread.beats.label_rules import label_beats
from heartread.beats.labels import decide
from heartread.beats.qrs import DETECTION
from heartread.beats.quality import ALIKE, State, doubt_sampling_rate, lead_quality
from heartread.beats.rules import RulesOff, apply_rules
from heartread.beats.stream import BeatStream, Output
from heartread.beats.stretch_rules import STRETCH_RULES, Timeline
from heartread.beats.stretches import Stretch, spans_of, stretches_of
from heartread.beats.vocabulary import KINDS
from heartread.formats.calibration import without_pulses
from heartread.models import Models
from heartread.recording import Recording
from heartread.signal.amplitude import HOP

DECIMALS = 4
BEAT = np.dtype(
    [
        ("time", "f8"),
        ("confidence", "f4"),
        ("quality", "f4"),  # 0 to 1; NaN for a beat that a person added
        ("width", "f4"),  # of the QRS, in seconds; NaN if unknown
        ("kind", "i1"),  # into KINDS
        ("af", "?"),
        ("flutter", "?"),
        ("supraventricular_outside_af", "?"),  # the classifier said S, and only AF overruled it
        ("corrected", "?"),
        ("detection", "i4"),  # into `Inference.detections`; -1 for a beat that a person added
    ],
    align=True,
)
LABEL_OF_KIND = np.array([kind.label for kind in KINDS])
_TYPE_OF_KIND = np.array([kind.type for kind in KINDS])
_FEWEST_AF_BEATS = 8
_HIDDEN_PR_S = 0.2
_LEAST_BELIEF = 0.3  # of the detector, both that a peak is a beat and that the signal is an ECG


def new_beats(times: Array) -> Array:
    """Normal beats of which only the times are known, as BEAT."""
    beats = np.zeros(len(times), BEAT)
    beats["time"], beats["detection"] = times, -1
    beats["quality"] = beats["width"] = np.nan
    return beats


class Ruling(NamedTuple):
    """A reviewer says that a kind of episode is, or is not, in a stretch."""

    kind: str
    present: bool
    start_s: float
    end_s: float
    degree: int | None = None


@dataclass(frozen=True, eq=False)
class Reading:
    """All that episodes and summary depend on."""

    beats: Array
    """As BEAT, in order, and none within a stretch."""
    stretches: list[Stretch]
    duration_s: float
    p_waves: Array = field(default_factory=lambda: np.empty(0))
    """The times of their peaks, in order, and none within a stretch."""
    rulings: tuple[Ruling, ...] = ()
    """In the order given. Only for the kinds that labels and stretches do not settle."""

    @cached_property
    def times(self) -> Array:
        return np.ascontiguousarray(self.beats["time"])

    @cached_property
    def labels(self) -> Array:
        return np.asarray(LABEL_OF_KIND[self.beats["kind"]])

    @cached_property
    def intervals(self) -> Array:
        """Seconds from the beat before each; NaN where a stretch lies between."""
        intervals = np.diff(self.times, prepend=np.nan)
        following = np.searchsorted(self.times, [stretch.start_s for stretch in self.stretches])
        intervals[following[following < len(intervals)]] = np.nan
        return intervals

    @cached_property
    def beat_after_p(self) -> Array:
        """For each P wave, the row of the first beat that is late enough to have come of it."""
        return np.searchsorted(self.times, self.p_waves + PR_RANGE_S[0])

    @cached_property
    def conducted(self) -> Array:
        """For each P wave: whether it is the last before a conducted beat, and near enough."""
        following = self.beat_after_p
        delays = np.append(self.times, np.inf)[following] - self.p_waves
        is_last = np.diff(following, append=-1) != 0
        from_above = np.append(np.isin(self.labels, ["N", "S", "F"]), False)[following]
        return np.asarray(is_last & from_above & (delays <= PR_RANGE_S[1]))


@dataclass(frozen=True, eq=False)
class Inference:
    """The models' own reading, and what explains it."""

    reading: Reading
    detections: Array
    """As `qrs.DETECTION`, with those that were then dropped."""
    shapes: Array
    vf: Array
    """Log-odds, for each `hop_s`."""
    hop_s: float
    quality_by_lead: Array
    """`(detections, leads)`, from 0 to 1: the share of each lead's power that is the heart's."""

    @cached_property
    def lead_quality(self) -> Array:
        """The mean for each lead over the beats that were read; zero if there are none."""
        read = self.quality_by_lead[self.reading.beats["detection"]]
        return np.asarray(read.sum(axis=0, dtype=float) / max(len(read), 1))

    @cached_property
    def warnings(self) -> list[str]:
        """Doubts about the recording as a whole."""
        return doubt_sampling_rate(self.reading.intervals, self.reading.beats["width"])

    def families(self, reading: Reading) -> list[Family]:
        """Of the detected beats in `reading`, which may be this one corrected."""
        detected = np.flatnonzero(reading.beats["detection"] >= 0)
        shapes = self.shapes[reading.beats["detection"][detected]]
        found = by_shape(shapes, reading.labels[detected])
        return [Family(family.label, family.shape, detected[family.members]) for family in found]


def run_models(recording: Recording, models: Models, rules_off: RulesOff = ()) -> Inference:
    """The pipeline and its rules, and then what takes hindsight: exact times and quality."""
    shortened = Shortened(without_pulses(recording))
    stream = BeatStream(recording.fs, recording.leads, models, rules_off=rules_off)
    output, hop_s = stream.read(shortened.recording), stream.hop_s
    reading = interpret(output, models, hop_s, shortened.recording.duration_s, rules_off=rules_off)

    beats, rows = reading.beats, reading.beats["detection"]
    quality = lead_quality(output.likeness)
    beats["quality"] *= quality[rows].max(axis=1)
    exact = output.beats["time"][rows] + shifts_of(output.shapes[rows]) * hop_s / HOP
    strayed = within(exact.round(DECIMALS), spans_of(reading.stretches))
    beats["time"] = shortened.true_times(np.where(strayed, beats["time"], exact)).round(DECIMALS)

    spans = shortened.true_times(spans_of(reading.stretches)).clip(max=recording.duration_s)
    stretches = [
        replace(stretch, start_s=start_s, end_s=end_s)
        for stretch, (start_s, end_s) in zip(reading.stretches, spans.tolist(), strict=True)
    ]
    p_waves = shortened.true_times(reading.p_waves)
    detections = repack_fields(output.beats[list(DETECTION.names or ())])
    detections["time"] = shortened.true_times(detections["time"])
    return Inference(
        Reading(beats, stretches, recording.duration_s, p_waves),
        detections,
        output.shapes,
        shortened.for_every_hop(output.vf),
        hop_s,
        quality,
    )


def interpret(
    output: Output,
    models: Models,
    hop_s: float,
    end_s: float,
    *,
    start_s: float = 0.0,
    ended: bool = True,
    rules_off: RulesOff = (),
) -> Reading:
    """Apply the label rules and the stretch rules to the pipeline's output up to `end_s`.

    For live signal the output's hops begin at `start_s`, and all before that counts as missing.
    """
    scored = output.beats
    labels = label_beats(scored, output.p_waves, models["beats"].card.thresholds, rules_off)
    beats = new_beats(scored["time"].round(DECIMALS))
    beats["detection"] = np.arange(len(scored))
    beats["quality"], beats["width"] = scored["quality"], scored["width"]
    beats["kind"], beats["confidence"] = labels.kinds, labels.confidence
    beats["af"], beats["flutter"] = labels.af, labels.flutter
    own_kinds, _ = decide(scored["kinds"][labels.af], models["beats"].card.thresholds)
    beats["supraventricular_outside_af"][labels.af] = LABEL_OF_KIND[own_kinds] == "S"
    is_guess = scored["cues"][:, CERTAINTY] * scored["quality"] < _LEAST_BELIEF
    is_guess &= scored["likeness"] < ALIKE  # the detector doubts a smooth VT too
    is_artefact = (LABEL_OF_KIND[beats["kind"]] == "") | is_guess
    # An artefact may hide the beat after a P wave, which must not then pass for a blocked one.
    artefacts = beats["time"][is_artefact] - _HIDDEN_PR_S
    p_waves = output.p_waves[nearest(output.p_waves, artefacts, _HIDDEN_PR_S) < 0].round(DECIMALS)
    beats = beats[~is_artefact & (beats["time"] >= start_s)]

    n_hops = len(output.states)
    beat_hops = ((beats["time"] - start_s) / hop_s).astype(int)
    timeline = Timeline(
        states=output.states,
        hop_states=output.states,
        n_beats=np.bincount(beat_hops, minlength=n_hops)[:n_hops],
        beat_hops=beat_hops,
        beats=repack_fields(scored[["likeness", "quality", "width"]])[beats["detection"]],
        certainty=scored["cues"][beats["detection"], CERTAINTY],
        vf_log_odds=output.vf,
        p_waves=output.p_waves - start_s,
        hop_s=hop_s,
        duration_s=end_s,
        ended=ended,
        thresholds=models["vf"].card.thresholds,
    )
    states = apply_rules(STRETCH_RULES, timeline, rules_off).states
    forgotten = [Stretch(State.MISSING, 0.0, start_s)] if start_s else []
    stretches = forgotten + stretches_of(states, hop_s, start_s, end_s)

    spans = spans_of(stretches)
    beats = beats[~within(beats["time"], spans)]
    beats["af"] = lasting_af(beats["af"])
    beats["flutter"] &= beats["af"]
    return Reading(beats, stretches, end_s, p_waves[~within(p_waves, spans)])


def lasting_af(flags: Array) -> Array:
    """Without the runs that are too short to be called AF."""
    flags = flags.copy()
    for start, stop in zip(*runs(flags), strict=True):
        flags[start:stop] = stop - start >= _FEWEST_AF_BEATS
    return flags


def beat_columns(times: Array, kinds: Array, confidence: Array) -> dict[str, Array]:
    return {
        "time_s": times.round(DECIMALS),
        "label": LABEL_OF_KIND[kinds],
        "type": _TYPE_OF_KIND[kinds],
        "confidence": confidence.astype(float).round(DECIMALS),
    }
