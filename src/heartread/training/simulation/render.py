"""Playing a rhythm with a heart's waves, to get labelled signal."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from heartread.arrays import Array
from heartread.beats.vocabulary import ANY_BEAT, CONDUCTED, SUPRAVENTRICULAR, kind_set
from heartread.signal.beat_windows import BEFORE, WIDTH
from heartread.signal.conditioning import BEAT_FS, remove_baseline
from heartread.training.sampling import chance, drift, log_uniform, pick, pick_by_share
from heartread.training.simulation import sustained_rhythms
from heartread.training.simulation.artefacts import pacing_spikes
from heartread.training.simulation.atria import AtrialActivity, atrial_activity
from heartread.training.simulation.rhythms import (
    Origin,
    RecordedRhythms,
    Rhythm,
    invented_rhythm,
    with_flutter,
    with_ventricular_beats,
)
from heartread.training.simulation.shapes import Complex, Heart, Hearts

_SPAN = WIDTH + 24  # room for a T wave that a slow rate has lengthened, and a U wave
_J_POINT = 12
_LEAD_II, _LEAD_V1 = 1, 6
_PACED, _NORMAL = kind_set("paced"), kind_set("normal")
_KINDS_OF_ORIGIN = {
    Origin.ATRIAL: kind_set("atrial"),
    Origin.JUNCTIONAL: kind_set("junctional"),
    Origin.VENTRICULAR: kind_set("ventricular"),
    Origin.VENTRICULAR_ESCAPE: kind_set("ventricular_escape"),
    Origin.FUSION: kind_set("fusion"),
    Origin.DOUBTFUL: ANY_BEAT,
    Origin.PACED: _PACED,
    Origin.UNCAPTURED: _PACED,
}


@dataclass(frozen=True)
class Simulated:
    signal: Array
    """Conditioned and free of noise, `(time, leads)`."""
    positions: Array
    kinds: Array
    widths_s: Array
    af: Array
    flutter: bool
    """Whether the beats marked `af` are in flutter."""
    atria: AtrialActivity
    spikes: Array
    """The positions of the pacing spikes that were added. A real paced beat may hold its own."""


class Simulator:
    def __init__(self, hearts: Hearts, recorded: RecordedRhythms) -> None:
        self.hearts, self._recorded = hearts, recorded
        self._rhythms: list[tuple[Callable[[Generator, int], Rhythm], float]] = [
            (invented_rhythm, 0.37),
            (self._recorded_rhythm, 0.31),
            (lambda rng, n_beats: with_flutter(rng, invented_rhythm(rng, n_beats)), 0.05),
            (sustained_rhythms.ventricular_tachycardia, 0.08),
            (sustained_rhythms.supraventricular_tachycardia, 0.04),
            (sustained_rhythms.junctional_rhythm, 0.02),
            (sustained_rhythms.sick_sinus, 0.03),
            (sustained_rhythms.demand_pacing, 0.03),
            (sustained_rhythms.failed_capture, 0.03),
            (sustained_rhythms.ventricular_bursts, 0.03),
            (sustained_rhythms.second_degree_block, 0.06),
            (sustained_rhythms.third_degree_block, 0.04),
        ]

    def draw(
        self, rng: Generator, n_beats: int, n_leads: int, rhythm: Rhythm | None = None
    ) -> Simulated:
        """A random patient, with `rhythm` or a random one of about `n_beats`."""
        hearts = self.hearts
        if rhythm is None and hearts.paced and chance(rng, 0.06):
            heart, rhythm = pick(rng, hearts.paced), invented_rhythm(rng, n_beats, paced=True)
        else:
            groups = [hearts.left_block, hearts.right_block, hearts.with_ectopic] * 2
            heart = pick(rng, pick(rng, groups + [hearts.conducted] * 7) or hearts.conducted)
            rhythm = rhythm or pick_by_share(rng, self._rhythms)(rng, n_beats)
        return _Patient(rng, hearts, heart, rhythm, n_leads).render()

    def _recorded_rhythm(self, rng: Generator, n_beats: int) -> Rhythm:
        rhythm = self._recorded.draw(rng, n_beats)
        with_ectopy = rhythm.af.any() and chance(rng, 0.5)
        return with_ventricular_beats(rng, rhythm) if with_ectopy else rhythm


def lead_mixture(rng: Generator, n_leads: int) -> Array:
    """`(n_leads, 12)` weights that make Holter-like leads, mostly near one standard lead."""
    main = rng.permutation(12)[:n_leads]
    if chance(rng, 0.4):
        main[:2] = [_LEAD_II, _LEAD_V1][:n_leads]
    spread = pick(rng, [0.0, 0.04, 0.12])
    mixture: Array = np.eye(12)[main] + spread * rng.standard_normal((n_leads, 12))
    return mixture.astype(np.float32)


class _Patient:
    """A heart, a rhythm and a placement of electrodes."""

    def __init__(
        self, rng: Generator, hearts: Hearts, heart: Heart, rhythm: Rhythm, n_leads: int
    ) -> None:
        self.rng, self.hearts, self.heart, self.rhythm = rng, hearts, heart, rhythm
        self.leads = lead_mixture(rng, n_leads)
        self.sway = log_uniform(rng, 0.01, 0.06) * rng.standard_normal(self.leads.shape)
        self.kinds = self._kinds()
        self.widths_s = np.full(len(rhythm.origins), heart.complex.width_s)
        self.cycle_s = float(np.median(rhythm.intervals))
        offsets = np.arange(_SPAN) - BEFORE
        repolarisation = np.clip((self.cycle_s / heart.cycle_s) ** 0.45, 0.55, 1.25)
        repolarisation *= rng.uniform(1.1, 1.4) if self.cycle_s > 0.8 and chance(rng, 0.08) else 1
        after_qrs = np.maximum(offsets - _J_POINT, 0)
        pace = rng.uniform(0.94, 1.06)
        self.source = BEFORE + (offsets + after_qrs * (1 / repolarisation - 1)) * pace
        """For each sample of a complex, where in the heart's own it comes from."""
        t_gain = rng.uniform(1, 2.5) if chance(rng, 0.15) else rng.uniform(0.7, 1.2)
        self.emphasis = 1 + (t_gain - 1) * np.minimum(after_qrs / 8, 1)

    def _kinds(self) -> Array:
        origins = self.rhythm.origins
        kinds = np.full(len(origins), self.heart.kinds)
        for origin, of_origin in _KINDS_OF_ORIGIN.items():
            kinds[origins == origin] = of_origin
        above_ventricles = (origins == Origin.ATRIAL) | (origins == Origin.JUNCTIONAL)
        if chance(self.rng, 0.1):  # an atrial beat whose P wave is hidden looks just the same
            kinds[above_ventricles] = SUPRAVENTRICULAR
        if above_ventricles.all() and not self.rhythm.free_p_cycle:  # and so may a sinus beat
            kinds[:] = SUPRAVENTRICULAR | self.heart.kinds
        return kinds

    def render(self) -> Simulated:
        rng, rhythm, beat = self.rng, self.rhythm, self.rhythm.has_qrs
        positions = np.round(np.cumsum(rhythm.intervals) * BEAT_FS).astype(int)
        atria = atrial_activity(rng, self.hearts, self.heart, rhythm, positions, self.leads)
        if self.heart.kinds == _PACED:  # its complex holds whatever the atria did
            atria = AtrialActivity(0 * atria.signal, atria.p_positions[:0], atria.p_sizes[:0])
        complexes = self._complexes()
        signal = atria.signal + _place(complexes[beat], positions[beat], len(atria.signal))
        spikes = np.empty(0)
        uncaptured = (rhythm.origins == Origin.UNCAPTURED).any()
        if uncaptured or chance(rng, 0.5 if (self.kinds == _PACED).any() else 0.05):
            size = np.median(np.ptp(complexes[beat][:12], axis=-1), axis=0)
            atrial = positions[(self.kinds & (CONDUCTED | _PACED) > 0) & ~rhythm.af & beat]
            spiking, spikes = pacing_spikes(
                rng, atrial, positions[self.kinds == _PACED], len(signal)
            )
            signal += (
                spiking * size * rng.uniform(0.3, 1, len(size)) * rng.choice([-1, 1], len(size))
            )
        return Simulated(
            remove_baseline(signal),
            positions[beat],
            self.kinds[beat],
            self.widths_s[beat],
            rhythm.af[beat],
            rhythm.flutter_cycle is not None,
            atria,
            spikes,
        )

    def _view(self, wave: Array, shift: float = 0, narrowing: float = 1) -> Array:
        """`(2, leads, _SPAN)`: the wave in these leads, and how breathing changes it."""
        rows = np.vstack([self.leads, self.sway]) @ wave
        source = self.source - shift
        source = source + (narrowing - 1) * np.clip(source - BEFORE, -_J_POINT, _J_POINT)
        warped = [np.interp(source, np.arange(WIDTH), row) for row in rows]
        view: Array = (np.array(warped) * self.emphasis).astype(np.float32)
        return view.reshape(2, len(self.leads), _SPAN)

    def _complexes(self) -> Array:
        rng, origins = self.rng, self.rhythm.origins
        usual = self._view(self.heart.complex.wave)
        if chance(rng, 0.4 if self.cycle_s < 0.5 else 0.12):
            usual[0] += self._st_shift(np.ptp(usual[0], axis=-1, keepdims=True))
        if self.cycle_s > 0.7 and chance(rng, 0.35):
            usual[0] += self._u_wave(usual[0])
        views = np.repeat(usual[None], len(origins), axis=0)
        self._change_conduction(views)
        from_focus = np.isin(origins, [Origin.VENTRICULAR, Origin.VENTRICULAR_ESCAPE])
        if (fused := origins == Origin.FUSION).any() or from_focus.any():
            foci = [self._focus(number) for number in range(pick(rng, [1, 1, 2, 4]))]
            shapes, widths_s = map(np.array, zip(*foci, strict=True))
            monomorphic = from_focus.mean() > 0.4 and chance(rng, 0.85)
            chosen = rng.geometric(1 if monomorphic else 0.6, from_focus.sum()) % len(foci)
            views[from_focus], self.widths_s[from_focus] = shapes[chosen], widths_s[chosen]
            share = rng.uniform(0.2, 0.65, (fused.sum(), 1, 1, 1))
            views[fused] += share * (np.roll(shapes[0], rng.integers(-1, 3), axis=-1) - usual)
            self.widths_s[fused] = np.nan
        # Early beats fill less and conduct a little differently, wherever they arise.
        haste = np.clip(np.log(self.rhythm.intervals / self.cycle_s), -0.7, 0.2)
        sway = drift(rng, len(origins), 2) + rng.normal(0, 2) * haste
        gain = 1 + log_uniform(rng, 0.02, 0.12) * drift(rng, len(origins), rng.uniform(1.5, 9))
        gain *= np.exp(from_focus * rng.normal(0, 0.12, len(origins)) + rng.normal(0, 0.15) * haste)
        complexes: Array = (views[:, 0] + sway[:, None, None] * views[:, 1]) * gain[:, None, None]
        return complexes

    def _st_shift(self, qrs_size: Array) -> Array:
        """Injury or strain, up to as high as the R wave."""
        rng = self.rng
        corners = BEFORE + np.cumsum([rng.uniform(0, 5), 4, rng.uniform(4, 22), rng.uniform(4, 16)])
        plateau = np.interp(self.source, corners, [0, 1, rng.uniform(0.6, 1.3), 0])
        heights = rng.normal(0, pick(rng, [0.3, 0.3, 0.8]), qrs_size.shape)
        if np.abs(heights).max() > 0.4:
            self.widths_s[:] = np.nan  # the QRS no longer has an end
        return np.asarray(plateau * qrs_size * heights.clip(-1.1, 1.1))

    def _u_wave(self, usual: Array) -> Array:
        """It follows the T wave, and is what a blocked P wave must be told from."""
        rng, first = self.rng, BEFORE + 2 * _J_POINT
        t_peak = first + np.abs(usual[:, first:]).sum(axis=0).argmax()
        centre = min(t_peak + rng.uniform(17, 30), _SPAN - 14)
        bump = np.exp(-0.5 * ((np.arange(_SPAN) - centre) / rng.uniform(4.5, 7.5)) ** 2)
        return np.asarray(rng.uniform(0.05, 0.3) * usual[:, t_peak, None] * bump)

    def _focus(self, number: int) -> tuple[Array, float]:
        """A ventricular beat's view and width."""
        rng = self.rng
        own = self.heart.ectopic if number == 0 else None
        ectopic = own or pick(rng, self.hearts.ectopics)
        wave, width_s = ectopic.wave, ectopic.width_s
        if chance(rng, 0.4):  # a few hundred real ones cannot show every site of origin
            wave = (wave + rng.normal(0, 0.7) * pick(rng, self.hearts.ectopics).wave) * 0.8
        # Only beside conducted beats can one that is much like them be known as ventricular.
        beside_conducted = np.mean(self.rhythm.origins == Origin.SINUS) > 0.3
        if beside_conducted and chance(rng, 0.08 if self.heart.kinds == _NORMAL else 0.3):
            wave = self.heart.complex.wave * rng.uniform(0.5, 1.2) + wave * rng.uniform(0.35, 0.7)
            width_s = np.nan
        narrower = rng.uniform(1, 1.35) if beside_conducted else rng.uniform(0.65, 0.9)
        narrowing = pick(rng, [narrower] * 2 + [rng.uniform(0.7, 1)] + [1.0] * 6)
        view = self._view(wave, rng.normal(0, 1), narrowing) * log_uniform(rng, 0.55, 1.4)
        return view, width_s / narrowing

    def _change_conduction(self, views: Array) -> None:
        """Wide beats that are not ventricular, and own beats among paced ones."""
        rng, hearts, origins = self.rng, self.hearts, self.rhythm.origins
        sinus, blocks = origins == Origin.SINUS, hearts.left_block + hearts.right_block

        def conduct_as(other: Heart, beats: Array) -> None:
            views[beats] = self._view(other.complex.wave)
            self.kinds[beats], self.widths_s[beats] = other.kinds, other.complex.width_s

        def blend_with(other: Complex, beats: Array, share: Array | float) -> None:
            views[beats] += share * (self._view(other.wave) - views[beats])
            self.widths_s[beats] = np.nan

        turns = drift(rng, len(origins), log_uniform(rng, 3, 40)) > rng.uniform(-0.3, 1)
        if (paced := origins == Origin.PACED).any():
            conduct_as(pick(rng, hearts.paced or blocks or hearts.conducted), paced)
        elif self.heart.kinds == _PACED and chance(rng, 0.5):
            own = pick(rng, hearts.conducted)
            fused = sinus & ~turns & (np.roll(turns, 1) | np.roll(turns, -1))
            conduct_as(own, sinus & turns)
            blend_with(own.complex, fused, 0.5)
            self.kinds[fused] = kind_set("paced_fusion")
        elif self.heart.kinds == _NORMAL and not self.rhythm.af.any() and chance(rng, 0.14):
            conduct_as(pick(rng, blocks or hearts.conducted), sinus & turns)
        elif self.heart.kinds == _NORMAL and chance(rng, 0.14):
            aberrant = (origins == Origin.ATRIAL) & (rng.random(len(origins)) < rng.random())
            share = rng.uniform(0.1, pick(rng, [0.45, 0.45, 0.9]), (aberrant.sum(), 1, 1, 1))
            blend_with(pick(rng, hearts.right_block or hearts.conducted).complex, aberrant, share)


def _place(waves: Array, positions: Array, length: int) -> Array:
    signal = np.zeros((waves.shape[1], BEFORE + length + _SPAN), np.float32)
    for wave, position in zip(waves.astype(np.float32), positions.tolist(), strict=True):
        signal[:, position : position + _SPAN] += wave
    return signal.T[BEFORE : BEFORE + length]
