"""Batches and objectives for the wave detector."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy.ndimage import maximum_filter1d
from torch import Tensor, nn

from heartread.arrays import Array
from heartread.beats.detector import ATRIAL_FRAME, FRAME
from heartread.signal.amplitude import HOP, by_hop, normalise
from heartread.signal.conditioning import BEAT_FS, remove_baseline
from heartread.training.loop import Batch, fast_precision
from heartread.training.objectives import known_bce
from heartread.training.qrs.crops import (
    FIBRILLATION,
    FLUTTER,
    LENGTH,
    SAMPLES,
    UNKNOWN,
    Crop,
    Source,
)
from heartread.training.sampling import chance, log_uniform, pick, pick_by_share
from heartread.training.simulation.artefacts import (
    Noise,
    burst,
    electrode_pops,
    mains_hum,
    pacing_spikes,
    tall_t_waves,
    twitches,
)
from heartread.training.simulation.non_ecg import other_signal

_BATCH = 32


class QrsSampler:
    """Crops from `sources`, spoilt in the ways that recordings are, and signal that is no ECG."""

    def __init__(
        self, sources: Sequence[tuple[Source, float]], noise: Noise, not_ecg: Sequence[Array] = ()
    ) -> None:
        self._sources, self._noise, self._not_ecg = sources, noise, not_ecg

    def __call__(self, rng: Generator) -> dict[str, Array]:
        n_leads = pick(rng, [1, 1, 1, 1, 2, 2, 2, 3])
        crops = [self._crop(rng, n_leads) for _ in range(_BATCH)]
        hops = by_hop(np.hstack([crop.signal for crop in crops]))
        signal = normalise(hops, dead=np.ptp(hops, axis=-1) < 1e-5)[0].reshape(_BATCH, n_leads, -1)
        lagging = rng.random((_BATCH, 1, 1)) < 0.3  # as the scale does in a long recording
        signal *= np.exp(lagging * rng.normal(0, 0.4, (_BATCH, n_leads, 1))).astype(np.float32)
        targets = [_targets(crop) for crop in crops]
        return {"signal": signal} | {
            name: np.array([of_crop[name] for of_crop in targets], np.float32)
            for name in targets[0]
        }

    def _crop(self, rng: Generator, n_leads: int) -> Crop:
        if chance(rng, 0.14):
            return Crop.of(self._no_ecg(rng, n_leads))
        crop = pick_by_share(rng, self._sources)(rng, n_leads)
        by_lead = np.ascontiguousarray(crop.signal.T).reshape(n_leads, 5, -1)
        size = np.sort(np.ptp(by_lead, axis=-1))[:, 2] + 1e-3
        crop = _with_lookalikes(rng, crop, size)
        crop = self._add_noise(rng, crop, size)
        if chance(rng, 0.08):
            low, high = size * rng.uniform(0.2, 0.6, (2, 1))
            np.clip(crop.signal, -low, high, crop.signal)
        if chance(rng, 0.1):
            crop.signal[rng.integers(LENGTH) :] *= log_uniform(rng, 0.2, 5)
        if chance(rng, 0.15):
            crop.signal[:] += electrode_pops(rng, LENGTH) * size * rng.normal(0, 1.5, n_leads)
            crop = replace(crop, may_hold_other_spikes=True)
        if chance(rng, 0.1):
            crop = self._interrupt(rng, crop, size)
        if n_leads > 1 and chance(rng, 0.25):  # one lead fails, the others stay good
            failed = burst(rng, LENGTH) if chance(rng, 0.5) else 1
            instead = self._no_ecg(rng, 1) * size[-1] * pick(rng, [0, 0.02, 0.3, 1])
            crop.signal[:, -1:] += failed * (instead - crop.signal[:, -1:])
        return crop

    def _no_ecg(self, rng: Generator, n_leads: int) -> Array:
        noise = self._noise.draw(rng, LENGTH, n_leads, share_recorded=0.5)
        if chance(rng, 0.07):  # as an open lead picks up
            return np.asarray(mains_hum(rng, LENGTH) + noise * log_uniform(rng, 0.003, 0.5))
        if chance(rng, 0.38):
            return noise
        if self._not_ecg and chance(rng, 0.62):
            real = pick(rng, self._not_ecg)[:, 0]
            places = rng.uniform(0, max(len(real) - LENGTH, 0)) + SAMPLES * rng.uniform(0.7, 1.1)
            wave = np.interp(places, np.arange(len(real)), real)[:, None].astype(np.float32)
            return np.asarray(wave + noise * np.abs(wave).max() * log_uniform(rng, 0.0002, 0.02))
        return np.asarray(other_signal(rng, LENGTH) + noise * log_uniform(rng, 0.0005, 0.08))

    def _add_noise(self, rng: Generator, crop: Crop, size: Array) -> Crop:
        if chance(rng, 0.25):
            return crop
        # RMS as a share of the QRS: 0.18 is about 6 dB. VF under heavy noise is past telling.
        heavy = crop.vf.max() <= 0 and len(crop.positions) > 3 and chance(rng, 0.7)
        level = rng.uniform(0.03, 0.3) if heavy else log_uniform(rng, 0.004, 0.05)
        noise = self._noise.draw(rng, LENGTH, len(size)) * level * rng.uniform(0.5, 1.3, len(size))
        if chance(rng, 0.3):
            noise *= burst(rng, LENGTH) * rng.uniform(1, 1.6)
        if chance(rng, 0.3):  # sharper or blunter: there are only three recordings of noise
            noise[1:-1] -= rng.uniform(-0.25, 0.5) * np.diff(noise, 2, axis=0)
        return replace(crop, signal=(crop.signal + noise * size).astype(np.float32))

    def _interrupt(self, rng: Generator, crop: Crop, size: Array) -> Crop:
        """Every lead is lost for a stretch: to noise, or to a flat line with steps at its ends."""
        lost = burst(rng, LENGTH)
        if flat := chance(rng, 0.5):
            lost = np.round(lost)
            instead = remove_baseline(lost * size * rng.normal(0, pick(rng, [0.3, 3]), len(size)))
        else:
            instead = lost * self._noise.draw(rng, LENGTH, len(size)) * size
            instead *= log_uniform(rng, 0.1, 3)
        inside = lost[:, 0] > 0.5
        edge = maximum_filter1d(np.diff(inside, prepend=inside[0]), 13)
        noise = UNKNOWN if flat or inside.sum() < 2 * BEAT_FS else 1.0

        def outside(positions: Array) -> Array:
            return np.asarray(positions[~inside.take(positions.astype(int), mode="clip")])

        return replace(
            crop,
            signal=(crop.signal * (1 - lost) + instead).astype(np.float32),
            positions=outside(crop.positions),
            noise=np.where(inside, noise, crop.noise),
            vf=np.where(inside, 0, crop.vf),
            doubtful=crop.doubtful | (edge & (abs(_distances(crop.positions, SAMPLES)) < 12)),
            p_positions=outside(crop.p_positions),
            p_doubtful=(crop.p_doubtful & ~inside) | edge,
            spikes=outside(crop.spikes),
            atrial_rhythm=np.where(inside, UNKNOWN, crop.atrial_rhythm),
        )


def _with_lookalikes(rng: Generator, crop: Crop, size: Array) -> Crop:
    """At times with what is taken for a QRS: tall T waves, pacing spikes, twitches or hum."""
    by_lead = size * rng.uniform(0.5, 1.1, len(size)) * rng.choice([-1, 1], len(size))
    if chance(rng, 0.04):
        crop.signal[:] += by_lead * mains_hum(rng, LENGTH) * log_uniform(rng, 0.02, 0.3)
    if chance(rng, 0.12):
        crop.signal[:] += by_lead * twitches(rng, LENGTH, len(size)) * log_uniform(rng, 0.02, 0.12)
    if chance(rng, 0.06):
        crop.signal[:] += by_lead * tall_t_waves(rng, crop.positions, LENGTH)
    elif chance(rng, 0.08) and not len(crop.spikes) and not crop.doubtful[HOP:-HOP].any():
        ventricular = crop.positions if chance(rng, 0.5) else crop.positions[:0]
        spiking, places = pacing_spikes(rng, crop.positions, ventricular, LENGTH)
        crop.signal[:] += by_lead * spiking
        return replace(crop, spikes=places)
    return crop


def _distances(positions: Array, places: Array) -> Array:
    """Signed samples from each place to the nearest of `positions`."""
    marks = np.concatenate([[-1e6], positions, [1e6]])
    distances: Array = marks[np.searchsorted((marks[:-1] + marks[1:]) / 2, places)] - places
    return distances


def _presence(positions: Array, frame: int, near: float, far: float) -> tuple[Array, Array]:
    """For each frame, whether a wave is there, and how many frames away the nearest is.

    Between `near` and `far` frames from it, either answer does.
    """
    offset = _distances(positions, SAMPLES[::frame] + (frame - 1) / 2) / frame
    presence = np.where(abs(offset) <= near, 1, np.where(abs(offset) <= far, UNKNOWN, 0))
    return presence, offset.clip(-3, 3)


def _targets(crop: Crop) -> dict[str, Array]:
    presence, offset = _presence(crop.positions, FRAME, 1.3, 2.6)
    presence[crop.doubtful[::FRAME]] = UNKNOWN
    p_presence, p_offset = _presence(crop.p_positions, ATRIAL_FRAME, 0.7, 1.45)
    p_presence[crop.p_doubtful[ATRIAL_FRAME // 2 :: ATRIAL_FRAME]] = UNKNOWN
    spike, _ = _presence(crop.spikes, ATRIAL_FRAME, 0.6, 1.3)
    spike[(spike == 0) & crop.may_hold_other_spikes] = UNKNOWN
    on_qrs = presence.reshape(len(spike), -1).max(axis=1) == 1
    atria = crop.atrial_rhythm[HOP // 2 :: HOP]
    return {
        "presence": presence,
        "offset": np.where((presence == 1) & crop.exact, offset, np.nan),
        "state": np.stack([crop.noise, crop.vf])[:, HOP // 2 :: HOP],
        "p_presence": p_presence,
        "p_offset": np.where(p_presence == 1, p_offset, np.nan),
        "spike": spike,
        "log_width": np.where(on_qrs, np.log(10 * crop.width_s[::ATRIAL_FRAME]), np.nan),
        "atria": np.where(atria == UNKNOWN, UNKNOWN, [atria == FIBRILLATION, atria == FLUTTER]),
    }


def _known_l1(values: Tensor, targets: Tensor) -> Tensor:
    """Smooth L1 loss in which NaN means unknown."""
    losses = nn.functional.smooth_l1_loss(
        values.float(), targets.nan_to_num(), reduction="none", beta=0.1
    )
    return (losses * ~targets.isnan()).mean()


def qrs_objective(network: nn.Module, batch: Batch) -> Tensor:
    """For records that mark only beats, which would teach a detector that P waves are rare."""
    with fast_precision(batch["signal"]):
        presence, offset, state, *_ = network(batch["signal"])
    return _ventricular_loss(presence, offset, state, batch)


def p_qrs_objective(network: nn.Module, batch: Batch) -> Tensor:
    with fast_precision(batch["signal"]):
        presence, offset, state, p_presence, p_offset, spike, log_width, atria = network(
            batch["signal"]
        )
    return (
        _ventricular_loss(presence, offset, state, batch)
        + 0.6 * known_bce(p_presence, batch["p_presence"])
        + 0.2 * _known_l1(p_offset, batch["p_offset"])
        + 0.3 * known_bce(spike, batch["spike"])
        + 0.3 * _known_l1(log_width, batch["log_width"])
        + 0.1 * known_bce(atria, batch["atria"])
    )


def _ventricular_loss(presence: Tensor, offset: Tensor, state: Tensor, batch: Batch) -> Tensor:
    return (
        2 * known_bce(presence, batch["presence"])
        + 0.25 * _known_l1(offset, batch["offset"])
        + 0.3 * known_bce(state, batch["state"])
    )
