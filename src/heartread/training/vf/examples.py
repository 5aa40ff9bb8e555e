"""Batches for the VF detector. There are few VF patients, so each crop is changed in many ways."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d, maximum_filter1d
from torch import Tensor, nn

from heartread.arrays import Array
from heartread.signal.amplitude import HOP, by_hop, normalise
from heartread.signal.conditioning import BEAT_FS, remove_baseline
from heartread.training.loop import Batch, fast_precision
from heartread.training.objectives import known_bce
from heartread.training.sampling import chance, drift, log_uniform, pick, pick_by_share
from heartread.training.simulation.artefacts import Noise, burst, electrode_pops, spikes
from heartread.training.simulation.non_ecg import other_signal
from heartread.training.vf.records import UNKNOWN, VfRecord

_LENGTH = 10 * BEAT_FS
_BATCH = 32
Crop = tuple[Array, Array]
"""`(time, leads)` signal with a typical range of 1 in each lead, and the truth of each sample."""


class VfSampler:
    """`groups` are the records of each database, with their share of the crops without VF."""

    def __init__(
        self,
        groups: Sequence[tuple[Sequence[VfRecord], float]],
        not_ecg: Sequence[VfRecord],
        noise: Noise,
    ) -> None:
        self._groups, self._not_ecg, self._noise = groups, not_ecg, noise
        records = [record for group, _ in groups for record in group]
        self._with_vf = [(r, np.flatnonzero(r.truth == 1)) for r in records if r.truth.max() == 1]

    def __call__(self, rng: Generator) -> dict[str, Array]:
        n_leads = pick(rng, [1, 1, 1, 1, 1, 2, 2, 3])
        signals, truths = zip(*(self._example(rng, n_leads) for _ in range(_BATCH)), strict=True)
        hops = by_hop(np.concatenate(signals, axis=1).astype(np.float32))
        signal, _ = normalise(hops, dead=np.ptp(hops, axis=-1) < 1e-5)
        # In a long recording, the scale lags behind the signal.
        lag = rng.normal(0, 0.5, (len(signal), 1)) * (rng.random((len(signal), 1)) < 0.3)
        return {
            "signal": (signal * np.exp(lag)).reshape(_BATCH, n_leads, -1).astype(np.float32),
            "vf": np.stack(truths)[:, HOP // 2 :: HOP].astype(np.float32),
        }

    def _example(self, rng: Generator, n_leads: int) -> Crop:
        kinds = [(self._vf, 0.3), (self._ecg, 0.47), (self._mimic, 0.09), (self._no_ecg, 0.14)]
        signal, truth = pick_by_share(rng, kinds)(rng, n_leads)
        if chance(rng, 0.15):  # one rhythm gives way to another
            other, its_truth = pick_by_share(rng, kinds)(rng, n_leads)
            later = np.arange(_LENGTH) >= rng.integers(_LENGTH)
            signal = np.where(later[:, None], other * log_uniform(rng, 0.3, 3), signal)
            truth = np.where(later, its_truth, truth)
        if chance(rng, 0.08):
            signal = signal.clip(-rng.uniform(0.2, 0.6), rng.uniform(0.2, 0.6))
        if chance(rng, 0.12):
            signal = signal + electrode_pops(rng, _LENGTH) * rng.normal(0, 1.5, n_leads)
        if n_leads > 1 and chance(rng, 0.25):  # one lead fails, the others stay good
            signal[:, -1:] = self._no_ecg(rng, 1)[0] * pick(rng, [0, 1])
        near_a_change = maximum_filter1d(np.diff(truth, prepend=truth[0]) != 0, BEAT_FS // 2)
        return signal, np.where(near_a_change, UNKNOWN, truth)

    def _vf(self, rng: Generator, n_leads: int) -> Crop:
        signal, truth = self._bare_vf(rng, n_leads)
        if chance(rng, 0.12):
            signal = signal + _compressions(rng) * rng.normal(0, 0.7, n_leads)
        if chance(rng, 0.06):  # a pacemaker goes on firing
            paced = np.arange(rng.uniform(0, 100), _LENGTH, rng.uniform(0.6, 1.1) * BEAT_FS)
            signal = signal + spikes(paced, _LENGTH) * rng.normal(0, 1, n_leads)
        return self._with_noise(rng, signal, 0.12), truth

    def _bare_vf(self, rng: Generator, n_leads: int) -> Crop:
        if not self._with_vf or chance(rng, 0.12):
            return _unit(_made_vf(rng, n_leads)), np.ones(_LENGTH, np.int8)
        # By patient, but a few seconds of VF count for less than minutes of it.
        shares = [(item, min(len(item[1]) / (40 * BEAT_FS), 1.0)) for item in self._with_vf]
        record, positions = pick_by_share(rng, shares)
        centre = positions[rng.integers(len(positions))]
        signal, truth = _played(rng, record, centre, log_uniform(rng, 0.8, 1.35), n_leads)
        return _unit(_filtered(rng, signal, 2.5)), truth

    def _ecg(self, rng: Generator, n_leads: int) -> Crop:
        record = pick(rng, pick_by_share(rng, self._groups))
        centre = rng.integers(len(record.signal))
        if len(record.confusing) and chance(rng, 0.5):
            centre = record.confusing[rng.integers(len(record.confusing))]
        signal, truth = _played(rng, record, centre, log_uniform(rng, 0.8, 1.35), n_leads)
        signal = _unit(_filtered(rng, signal, 4))
        return self._with_noise(rng, signal, 0.06 if truth.max() == 1 else 0.3), truth

    def _mimic(self, rng: Generator, n_leads: int) -> Crop:
        """Tremor or brushing teeth look like VF, but beats march through, or show in a lead."""
        record = pick(rng, pick_by_share(rng, self._groups))
        signal, truth = _played(rng, record, rng.integers(len(record.signal)), 1, n_leads)
        tremor = self._bare_vf(rng, n_leads)[0] * rng.uniform(0.25, 0.9, n_leads)
        if n_leads > 1:
            tremor[:, 1:] *= log_uniform(rng, 1, 10)
        return _unit(_unit(signal) + tremor), truth

    def _no_ecg(self, rng: Generator, n_leads: int) -> Crop:
        signal = _unit(self._noise.draw(rng, _LENGTH, n_leads, share_recorded=0.6))
        if self._not_ecg and chance(rng, 0.25):
            record = pick(rng, self._not_ecg)
            wave, _ = _played(rng, record, rng.integers(len(record.signal)), 1, n_leads)
            signal = _unit(wave) + 0.02 * signal
        elif chance(rng, 0.2):
            signal = other_signal(rng, _LENGTH) + signal * log_uniform(rng, 0.001, 0.1)
        elif chance(rng, 0.15):
            signal = _unit(_compressions(rng)) + signal * log_uniform(rng, 0.005, 0.05)
        return signal, np.zeros(_LENGTH, np.int8)

    def _with_noise(self, rng: Generator, signal: Array, most: float) -> Array:
        if chance(rng, 0.45):
            return signal
        noise = self._noise.draw(rng, _LENGTH, signal.shape[1]) * rng.uniform(0.01, most)
        return np.asarray(signal + noise * (2 * burst(rng, _LENGTH) if chance(rng, 0.3) else 1))


def _played(
    rng: Generator, record: VfRecord, centre: int | np.integer, speed: float, n_leads: int
) -> Crop:
    """Some leads of the record around `centre`; silent and unknown past the end of a short one."""
    span, last = speed * _LENGTH, len(record.signal) - 2
    start = np.clip(centre - span * rng.random(), 0, max(last - span, 0))
    places = start + speed * np.arange(_LENGTH)
    inside = places < last
    whole, part = np.minimum(places, last).astype(int), (places % 1)[:, None]
    width = record.signal.shape[1]
    leads = rng.permutation(max(width, n_leads)) % width
    played = record.signal[whole] * (1 - part) + record.signal[whole + 1] * part
    signal = played[:, leads[:n_leads]]
    if chance(rng, 0.3):
        signal = signal + played[:, leads[-1:]] * rng.normal(0, 0.4, n_leads)
    return signal * inside[:, None], np.where(inside, record.truth[whole], UNKNOWN)


def _unit(signal: Array) -> Array:
    ranges = np.ptp(np.ascontiguousarray(signal.T).reshape(signal.shape[1], 5, -1), axis=2)
    return np.asarray(signal / (np.sort(ranges)[:, 2] + 1e-3))


def _filtered(rng: Generator, signal: Array, widest: float) -> Array:
    """As another recorder might give it: smoother or sharper, and with an echo."""
    if chance(rng, 0.5):
        return signal
    smooth = gaussian_filter1d(signal, rng.uniform(1, widest), axis=0)
    signal = smooth + (signal - smooth) * rng.uniform(0, 1.6) * chance(rng, 0.6)
    return np.asarray(signal + np.roll(signal, rng.integers(2, 10), axis=0) * rng.normal(0, 0.4))


def _oscillation(rng: Generator, hertz: float, irregularity: float, harmonics: float) -> Array:
    spacing = BEAT_FS / hertz * rng.uniform(1, 4)
    rate = hertz * np.exp(0.25 * irregularity * drift(rng, _LENGTH, spacing))
    phase = 2 * np.pi * (rng.random() + np.cumsum(rate) / BEAT_FS)
    wave = np.sin(phase)
    for overtone in (2, 3):
        wave += rng.normal(0, harmonics / overtone) * np.sin(overtone * phase + rng.uniform(0, 7))
    return np.asarray(wave * np.exp(0.5 * irregularity * drift(rng, _LENGTH, 2 * spacing)))


def _made_vf(rng: Generator, n_leads: int) -> Array:
    """From the steady sine of flutter to the waxing and waning of fibrillation."""
    hertz, irregularity = rng.uniform(3.6, 6.5), pick(rng, [0, 0.05, 1, 1]) * rng.random()
    harmonics = pick(rng, [0, 0.2, 0.4])
    leads = [_oscillation(rng, hertz, irregularity, harmonics) for _ in range(n_leads)]
    return np.column_stack(leads)


def _compressions(rng: Generator) -> Array:
    """Chest compressions, as `(time, 1)`."""
    return remove_baseline(0.5 * _oscillation(rng, rng.uniform(1.3, 2.2), 0.2, 0.8)[:, None])


def vf_objective(network: nn.Module, batch: Batch) -> Tensor:
    with fast_precision(batch["signal"]):
        (log_odds,) = network(batch["signal"])
    return known_bce(log_odds, batch["vf"])
