"""Ten-second crops with known waves: from annotated records, resting ECGs and simulation."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from heartread.arrays import Array, spans_where, within
from heartread.beats.vocabulary import kind_set
from heartread.datasets.annotated import Reference
from heartread.signal.amplitude import HOP
from heartread.signal.conditioning import BEAT_FS, remove_baseline
from heartread.training.qrs.records import Annotated, with_beats
from heartread.training.sampling import chance, drift, log_uniform, pick
from heartread.training.simulation.render import Simulated, Simulator, lead_mixture
from heartread.training.simulation.shapes import Hearts

LENGTH = 10 * BEAT_FS
UNKNOWN = -1.0
SAMPLES = np.arange(LENGTH)
SINUS, FIBRILLATION, FLUTTER = range(3)
"""What the atria do. SINUS stands for all that is neither of the others."""
_WHOLE = np.array([[0, LENGTH]])
_FAINTEST_P = 0.012  # of the QRS
_IRREGULAR_ATRIA = {"PAC", "SVARR", "BIGU", "TRIGU", "PRC(S)"}
_TELLING = ("AFLT", "AFIB", "1AVB", "STACH", "SBRAD", "LNGQT", "CLBBB", "CRBBB", "PACE")


def _throughout(value: float) -> Callable[[], Array]:
    return lambda: np.full(LENGTH, value)


def _none() -> Array:
    return np.empty(0)


@dataclass(frozen=True)
class Crop:
    """Signal and what is known of it. Positions are in samples; the rest is for each sample."""

    signal: Array
    positions: Array = field(default_factory=_none)
    noise: Array = field(default_factory=_throughout(0.0))
    """0, 1 or UNKNOWN; likewise the next."""
    vf: Array = field(default_factory=_throughout(0.0))
    doubtful: Array = field(default_factory=_throughout(False))
    """Where no claim is made about beats."""
    exact: bool = True
    """Whether the positions are good to a sample or so."""
    width_s: Array = field(default_factory=_throughout(np.nan))
    """Of the nearest QRS."""
    p_positions: Array = field(default_factory=_none)
    p_doubtful: Array = field(default_factory=_throughout(True))
    spikes: Array = field(default_factory=_none)
    may_hold_other_spikes: bool = True
    atrial_rhythm: Array = field(default_factory=_throughout(UNKNOWN))

    @classmethod
    def of(cls, signal: Array, positions: Array | None = None) -> Self:
        """A readable ECG or, without `positions`, noise."""
        padded = np.pad(signal[:LENGTH], [(0, max(LENGTH - len(signal), 0)), (0, 0)])
        past_end = len(signal) <= SAMPLES
        return cls(
            padded.astype(np.float32),
            _none() if positions is None else positions,
            np.where(past_end, UNKNOWN, float(positions is None)),
            doubtful=past_end,
            p_doubtful=past_end | (positions is not None),
        )


Source = Callable[[Generator, int], Crop]


def annotated_source(
    records: Sequence[Annotated], share_of_vf: float = 0.0, share_of_interest: float = 0.3
) -> Source:
    """Played a little faster or slower."""

    def draw(rng: Generator, n_leads: int) -> Crop:
        record = pick(rng, records)
        signal, step = record.signal, log_uniform(rng, 0.8, 1.25)
        centre, span = rng.uniform(0, len(signal)), step * LENGTH
        if len(record.vf) and chance(rng, share_of_vf):
            centre = rng.uniform(*np.minimum(record.vf[rng.integers(len(record.vf))], len(signal)))
        elif len(record.of_interest) and chance(rng, share_of_interest):
            centre = rng.choice(record.of_interest)
        start = np.clip(centre - span * rng.random(), 0, max(len(signal) - span - 2, 0))
        places = start + step * SAMPLES
        inside = places[places < len(signal) - 1]
        whole, part = inside.astype(int), (inside % 1)[:, None]
        leads = rng.permutation(max(signal.shape[1], n_leads))[:n_leads] % signal.shape[1]
        played = (signal[whole] * (1 - part) + signal[whole + 1] * part)[:, leads]
        if chance(rng, 0.3):
            played = played + played[:, ::-1] * rng.normal(0, 0.4, n_leads)

        def near(times: Array) -> Array:
            bounds = np.searchsorted(times, [start - BEAT_FS, start + span + BEAT_FS])
            return np.asarray((times[slice(*bounds)] - start) / step)

        crop = Crop.of(played, near(record.beats))
        in_vf, known = within(places, record.vf), within(places, record.beats_known)
        edge = maximum_filter1d(np.diff(in_vf, prepend=in_vf[0]), BEAT_FS)
        legible = known | in_vf | within(places, record.readable)
        in_af = within(places, record.fibrillation)
        p_known = within(places, record.p_known) & ~in_vf & ~crop.doubtful
        return replace(
            crop,
            noise=np.where(legible, crop.noise, UNKNOWN),
            vf=np.where(edge, UNKNOWN, in_vf),
            doubtful=crop.doubtful | edge | ~(known | in_vf),
            exact=record.exact,
            p_positions=near(record.p_waves),
            p_doubtful=~p_known,
            may_hold_other_spikes=record.may_be_paced,
            atrial_rhythm=np.where(in_af, FIBRILLATION, UNKNOWN),
        )

    return draw


def recorded_source(references: Sequence[Reference], share_of_vf: float = 0.0) -> Source:
    return annotated_source([with_beats(reference) for reference in references], share_of_vf)


def strip_source(hearts: Hearts) -> Source:
    """Real resting ECGs. Where the beats are alike, each has its median beat's P wave and width."""
    by_finding = defaultdict(list)
    for strip, beat in hearts.strips:
        finding = next((code for code in _TELLING if code in strip.statements), "")
        by_finding[finding].append((strip, beat))
    groups = [
        by_finding[code] for code in (*_TELLING, "AFIB", "AFIB", *[""] * 7) if by_finding[code]
    ]

    def draw(rng: Generator, n_leads: int) -> Crop:
        strip, beat = pick(rng, pick(rng, groups))
        stated, positions = strip.statements, strip.positions
        crop = Crop.of(strip.signal @ lead_mixture(rng, n_leads).T, positions)
        crop.doubtful[:10] = crop.doubtful[-10:] = True
        crop = replace(crop, may_hold_other_spikes="PACE" in stated)
        if stated & {"AFIB", "AFLT"}:
            crop.p_doubtful[:] = False
            if not stated >= {"AFIB", "AFLT"}:
                crop.atrial_rhythm[:] = FLUTTER if "AFLT" in stated else FIBRILLATION
        if beat is None:
            return crop
        nearest = _nearest_beat(positions)
        crop.width_s[beat.members[nearest]] = beat.width_s
        if beat.p_lead is None:
            return crop
        intervals = np.diff(positions) / BEAT_FS / beat.cycle_s
        steady = abs(np.log(intervals)) < (0.06 if stated & _IRREGULAR_ATRIA else 0.2)
        usual_cycles = steady & beat.members[:-1] & beat.members[1:]
        crop.p_doubtful[:] = ~within(SAMPLES, spans_where(usual_cycles, positions))
        crop.atrial_rhythm[:] = SINUS
        return replace(crop, p_positions=positions - beat.p_lead)

    return draw


def simulated_source(simulator: Simulator) -> Source:
    def draw(rng: Generator, n_leads: int) -> Crop:
        simulated = simulator.draw(rng, 36, n_leads)
        start = int(rng.integers(max(len(simulated.signal) - LENGTH - BEAT_FS, 1)))
        crop = _simulated_crop(simulated, start)
        n_wide = np.count_nonzero(within(crop.positions, _WHOLE) & (simulated.widths_s > 0.12))
        if n_wide > 18 and chance(rng, 0.6):
            # Or else a wide, smooth tachycardia would pass for a pulse wave.
            smooth = gaussian_filter1d(crop.signal, rng.uniform(0.1, 3), axis=0)
            crop = replace(crop, signal=smooth, p_doubtful=np.ones(LENGTH, bool))
        elif chance(rng, 0.15):
            atria = remove_baseline(simulated.atria.signal[start : start + LENGTH + BEAT_FS])
            crop = _with_standstill(rng, crop, Crop.of(atria).signal)
        return crop

    return draw


def _simulated_crop(simulated: Simulated, start: int) -> Crop:
    beats, p_waves = simulated.positions - start, simulated.atria.p_positions - start
    crop = Crop.of(simulated.signal[start : simulated.positions[-1] + HOP], beats)
    nearest = _nearest_beat(beats)
    # No claim is made about a P wave that is too faint, or buried in a QRS or a wide beat's T.
    faint = (simulated.atria.p_sizes < _FAINTEST_P * np.ptp(crop.signal, axis=0)).all(axis=1)
    wide = ~(simulated.widths_s < 0.125)
    before = np.searchsorted(beats, p_waves + 8) - 1
    buried = (before >= 0) & (p_waves - beats[before] < np.where(wide[before], 45, 12))
    unseen = np.isin(SAMPLES, p_waves[faint | buried])
    paced = bool((simulated.kinds & kind_set("paced", "paced_fusion") == simulated.kinds).any())
    in_af = simulated.af[np.searchsorted(beats, SAMPLES).clip(max=len(beats) - 1)]
    rhythm = in_af * (FLUTTER if simulated.flutter else FIBRILLATION)
    atria_unknown = crop.doubtful | (paced and not len(p_waves))
    return replace(
        crop,
        width_s=simulated.widths_s[nearest],
        p_positions=p_waves,
        p_doubtful=atria_unknown | maximum_filter1d(unseen, 29),
        spikes=simulated.spikes - start,
        may_hold_other_spikes=paced,
        atrial_rhythm=np.where(atria_unknown, UNKNOWN, rhythm),
    )


def _nearest_beat(positions: Array) -> Array:
    return np.searchsorted((positions[:-1] + positions[1:]) / 2, SAMPLES)


def _with_standstill(rng: Generator, crop: Crop, atria: Array) -> Crop:
    """The ventricles stop, for some seconds or for good, and the atria may go on."""
    beats = crop.positions
    last = pick(rng, [-LENGTH, *beats[(beats > -BEAT_FS) & (beats < 0.6 * LENGTH)]])
    first_after = pick(rng, [2 * LENGTH, *beats[beats > last + 2.5 * BEAT_FS][:2]])
    stops, resumes = last + 0.45 * BEAT_FS, first_after - 0.12 * BEAT_FS
    going = np.clip(np.maximum(stops - SAMPLES, SAMPLES - resumes + 12) / 12, 0, 1)[:, None]
    baseline = rng.standard_normal(crop.signal.shape) * log_uniform(rng, 0.002, 0.015)
    atria_go_on = chance(rng, 0.7)
    signal = going * crop.signal + (1 - going) * atria * atria_go_on + baseline
    stopped, fading = going[:, 0] == 0, maximum_filter1d((going % 1 > 0)[:, 0], 25)
    # Once no beat is in view, only its size tells a bare baseline from noise.
    out_of_view = stopped & (last + 5 * BEAT_FS < SAMPLES)
    lone = within(crop.p_positions, np.array([[stops, resumes]]))
    return replace(
        crop,
        signal=signal.astype(np.float32),
        positions=beats[(beats <= last) | (beats >= first_after)],
        noise=np.where(out_of_view & ~(atria_go_on & lone.any()), UNKNOWN, crop.noise),
        doubtful=crop.doubtful | fading,
        p_positions=crop.p_positions[~lone | atria_go_on],
        p_doubtful=crop.p_doubtful | fading,
        spikes=crop.spikes[~within(crop.spikes, np.array([[stops, resumes]]))],
        atrial_rhythm=np.where(stopped, UNKNOWN, crop.atrial_rhythm),
    )


def sine_wave_source(rng: Generator, n_leads: int) -> Crop:
    """No baseline, and no telling QRS from T: ventricular flutter or, if slower, tachycardia.

    The slower one needs several leads, since in one it is just like a pulse wave.
    """
    is_flutter = n_leads == 1 or chance(rng, 0.4)
    hertz = rng.uniform(3.6, 6) if is_flutter else rng.uniform(1.7, 3.2)
    unsteady = np.exp(log_uniform(rng, 0.003, 0.1 if is_flutter else 0.04) * drift(rng, LENGTH, 60))
    cycles = rng.random() + np.cumsum(hertz * unsteady) / BEAT_FS
    phase = 2 * np.pi * cycles[:, None] + rng.normal(0, 3 if is_flutter else 0.4, n_leads)
    wave = np.cos(phase) + rng.uniform(0, 0.15) * np.sin(2 * phase + rng.uniform(0, 6.3))
    envelope = np.exp(log_uniform(rng, 0.01, 0.4) * drift(rng, LENGTH, 100))[:, None]
    if is_flutter:
        return replace(Crop.of(wave * envelope, _none()), vf=np.ones(LENGTH))
    # The QRS is the sharper half of each cycle.
    wave += rng.uniform(0.1, 0.7, n_leads) * np.exp(rng.uniform(2, 8) * (np.cos(phase) - 1))
    beats = np.interp(np.arange(1, cycles[-1]), cycles, SAMPLES)
    signal = (wave - wave.mean(axis=0)) * envelope * rng.choice([-1, 1], n_leads)
    return replace(Crop.of(signal, beats), exact=False)
