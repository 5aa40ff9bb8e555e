"""Where sequences come from: annotated Holters, simulation, strips labelled by rule, and noise."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numpy.random import Generator

from heartread.arrays import Array
from heartread.beats.qrs import detect
from heartread.beats.vocabulary import ANY_BEAT, CONDUCTED, SUPRAVENTRICULAR, kind_set
from heartread.formats import read
from heartread.models import Models
from heartread.signal.beat_windows import cut_beats
from heartread.signal.conditioning import BEAT_FS, condition
from heartread.signal.sequences import N_SLOTS
from heartread.training.beats.sequences import (
    ARTEFACT,
    SHORTEST_CYCLE_S,
    UNKNOWN,
    BeatSequence,
    beats_at,
)
from heartread.training.sampling import chance, drift, log_uniform, pick
from heartread.training.simulation.artefacts import Noise, tall_t_waves
from heartread.training.simulation.render import Simulator, lead_mixture
from heartread.training.simulation.shapes import dominant_kinds, is_wide, likeness_to_dominant
from heartread.training.simulation.strips import RestingEcg

Source = Callable[[Generator, int], BeatSequence]
_TELLING = ("PACE", "CLBBB", "CRBBB", "PAC", "PVC", "AFLT", "AFIB", "SARRH", "STACH")
_UNCLEAR = {"SVARR", "SVTAC", "PSVT", "BIGU", "TRIGU", "PRC(S)", "2AVB", "3AVB"}


def recorded_source(patients: Sequence[Sequence[BeatSequence]]) -> Source:
    with_beats = [sequences for sequences in patients if sequences]
    return lambda rng, _: pick(rng, pick(rng, with_beats))


def pooled(source: Source, size: int, seed: int) -> Source:
    """Draws from `size` sequences for each number of leads, each made when first needed."""

    @cache
    def sequence(number: int, n_leads: int) -> BeatSequence:
        return source(np.random.default_rng([seed, number, n_leads]), n_leads)

    return lambda rng, n_leads: sequence(int(rng.integers(size)), n_leads)


def _background(rng: Generator, noise: Noise, length: int, n_leads: int) -> Array:
    """The noise of an ordinary Holter, in millivolts: mostly slight, and swelling at times."""
    level = log_uniform(rng, 0.003, 0.045) * np.exp(rng.normal(0, 0.4, n_leads))
    swell = np.exp(rng.uniform(0, 0.9) * drift(rng, length, 5 * BEAT_FS))[:, None]
    return np.asarray((level * swell).astype(np.float32) * noise.draw(rng, length, n_leads))


def _as_in_a_child(rng: Generator, signal: Array, positions: Array) -> tuple[Array, Array]:
    """Played faster, so that the beats are narrower too."""
    fastest = np.quantile(np.diff(positions), 0.1) / BEAT_FS / SHORTEST_CYCLE_S
    speed = round(max(min(log_uniform(rng, 1.3, 3.5), fastest), 1), 1)
    played, fs = condition(signal, BEAT_FS * speed)
    return played, np.minimum(positions * fs / (BEAT_FS * speed), len(played) - 1)


def simulated_source(simulator: Simulator, noise: Noise, models: Models) -> Source:
    def draw(rng: Generator, n_leads: int) -> BeatSequence:
        simulated = simulator.draw(rng, N_SLOTS, n_leads)
        length, kinds = len(simulated.signal), simulated.kinds
        signal = simulated.signal + sum(_background(rng, noise, length, n_leads) for _ in range(2))
        by_lead = np.ptp(simulated.signal[: 4 * BEAT_FS], axis=0) * rng.normal(0, 0.7, n_leads)
        if chance(rng, 0.03):
            signal = signal + by_lead * tall_t_waves(rng, simulated.positions, length)
        jitter = rng.normal(0, log_uniform(rng, 0.05, 0.5), len(simulated.positions))
        positions = np.clip(simulated.positions + jitter, 0, length - 1)
        if np.mean(kinds == kind_set("normal")) > 0.7 and chance(rng, 0.07):
            signal, positions = _as_in_a_child(rng, signal, positions)
        beats = beats_at(signal, positions, models["qrs"])
        beats["interval"][rng.random(len(beats)) < 0.003] = np.nan
        return BeatSequence.of(beats, kinds, simulated.af, models["af"], simulated.flutter)

    return draw


def noise_source(noise: Noise, models: Models) -> Source:
    """Peaks of noise that a detector took for beats."""

    def draw(rng: Generator, n_leads: int) -> BeatSequence:
        n_beats = round(log_uniform(rng, 6, N_SLOTS))  # fewer cannot be told from a short strip
        steps = 45 + rng.gamma(2, log_uniform(rng, 0.1, 0.8) * BEAT_FS, n_beats)
        guesses = np.cumsum(steps).astype(int)
        signal = noise.draw(rng, guesses[-1] + BEAT_FS, n_leads, share_recorded=0.6)
        slopes = np.abs(np.gradient(signal[:, 0]))
        positions = guesses + slopes[guesses[:, None] + np.arange(20)].argmax(axis=1)
        beats = beats_at(signal, positions, models["qrs"])
        beats["interval"][rng.random(n_beats) < rng.random()] = np.nan
        return BeatSequence.of(beats, np.full(n_beats, ARTEFACT), 0, models["af"])

    return draw


def strip_kinds(strip: RestingEcg) -> Array:
    """Each beat's kinds, as far as the record's statements, its shape and its timing tell."""
    waves = cut_beats(strip.signal.astype(np.float32), strip.positions)
    likeness = likeness_to_dominant(waves)
    intervals = np.diff(strip.positions, prepend=np.nan)
    timing = intervals / np.nanmedian(intervals)
    usual, stated = likeness > 0.85, strip.statements
    kinds = np.full(len(waves), ANY_BEAT)
    if usual.mean() < 0.6 or ("PACE" in stated and not is_wide(waves[likeness.argmax()])):
        return kinds
    in_af = bool(stated & {"AFIB", "AFLT"})
    on_time = in_af or not stated & {"PAC", "PVC"} or timing > 0.93
    kinds[usual & on_time] = dominant_kinds(strip)
    if "PAC" in stated and not in_af:
        kinds[(timing < 0.85) & (usual | ("PVC" not in stated))] = SUPRAVENTRICULAR
    if "PVC" in stated and "PACE" not in stated:
        kinds[(likeness < 0.7) & (timing < 0.95)] = kind_set("ventricular")
    return kinds


def strip_source(strips: Sequence[RestingEcg], noise: Noise, models: Models) -> Source:
    """Real resting ECGs, the rarer findings as often as the usual, alone or played in a loop."""
    by_finding = defaultdict(list)
    for strip in strips:
        if not strip.statements & _UNCLEAR:
            finding = next((code for code in _TELLING if code in strip.statements), "")
            by_finding[finding].append(strip)
    commoner = [code for code in by_finding if code != "AFLT"] * 2 + ["", "AFIB"] * 2
    groups = [by_finding[code] for code in (*commoner, "AFLT") if by_finding[code]]

    def draw(rng: Generator, n_leads: int) -> BeatSequence:
        strip = pick(rng, pick(rng, groups))
        kinds, stated, positions = strip_kinds(strip), strip.statements, strip.positions
        signal = strip.signal @ lead_mixture(rng, n_leads).T
        signal += _background(rng, noise, len(signal), n_leads)
        if "NORM" in stated and chance(rng, 0.15):
            signal, positions = _as_in_a_child(rng, signal, positions)
        beats = beats_at(signal, positions, models["qrs"])
        in_af, fibrillates = bool(stated & {"AFIB", "AFLT"}), "AFIB" in stated
        if chance(rng, 0.5):
            inner = np.arange(1, len(beats) - 1)
            loop = rng.choice(inner, N_SLOTS) if fibrillates else np.resize(inner, N_SLOTS)
            beats, kinds = beats[loop], kinds[loop]
            beats["interval"] *= np.exp(rng.normal(0, 0.06 if fibrillates else 0.008, N_SLOTS))
            places = BEAT_FS * np.arange(1, N_SLOTS + 1)
            more_noise = _background(rng, noise, places[-1] + BEAT_FS, n_leads)
            beats["wave"] += 0.7 * cut_beats(more_noise, places)
        flutter = UNKNOWN if stated >= {"AFIB", "AFLT"} else not fibrillates
        return BeatSequence.of(beats, kinds, in_af, models["af"], flutter)

    return draw


def handheld_source(labels: Mapping[Path, str], models: Models) -> Source:
    """Strips with one label each. In normal ones and in AF, no conducted beat is premature."""
    allowed = {"N": CONDUCTED, "A": CONDUCTED | kind_set("ventricular"), "O": ANY_BEAT}
    sequences: dict[str, list[BeatSequence]] = {label: [] for label in allowed}
    for header, label in labels.items():
        if label in allowed:
            recording = read(header)
            beats = detect(models["qrs"], recording.read(), recording.fs)[0].beats
            if len(beats):
                kinds = np.full(len(beats), allowed[label] | ARTEFACT)
                sequences[label].append(BeatSequence.of(beats, kinds, label == "A", models["af"]))
    return recorded_source([sequences[label] for label in "NNOAA"])
