"""Fixed measurements of a resting ECG's parts, as tensors, so that they live inside the graph.

They are rough beside those of `heartread.waves`, but always defined, the same with any set of
leads, and they follow the signal when evidence hides a part of it. Nothing here is learnt.
Samples are 10 ms apart, and the median beat's QRS is at `_QRS`.
"""

import torch
from torch import Tensor, nn

from heartread.diagnosis.lead_sets import DERIVATION
from heartread.signal.median_beat import BEFORE
from heartread.signal.resting import FINE, LENGTH, RESTING_FS

_QRS = BEFORE // FINE
_ATRIAL_STEP = 4  # atrial waves are below 12 Hz
_ATRIAL_HZ = torch.arange(2.5, 10.45, 0.1)
_FLUTTER_BINS = slice(6, 40)  # 190 to 390 waves a minute
N_MEASUREMENTS = 364


class Measurements(nn.Module):
    """`(batch, N_MEASUREMENTS)`, in standard deviations from the training ECGs' mean."""

    derivation: Tensor
    means: Tensor
    spreads: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.atrial = _AtrialSpectrum()
        self.register_buffer("derivation", torch.tensor(DERIVATION), persistent=False)
        self.register_buffer("means", torch.zeros(N_MEASUREMENTS))
        self.register_buffer("spreads", torch.ones(N_MEASUREMENTS))

    def forward(self, beat: Tensor, remainder: Tensor, timing: Tensor) -> Tensor:
        return ((self._raw(beat, remainder, timing) - self.means) / self.spreads).clamp(-5, 5)

    def standardise_on(self, *inputs: Tensor) -> None:
        batches = zip(*(torch.split(values, 128) for values in inputs), strict=True)
        raw = torch.cat([self._raw(*batch) for batch in batches])
        self.means, self.spreads = raw.mean(dim=0), raw.std(dim=0) + 1e-3

    def _raw(self, beat: Tensor, remainder: Tensor, timing: Tensor) -> Tensor:
        marks, intervals, changes = timing.unbind(dim=1)
        mean = intervals.mean(dim=1, keepdim=True)  # of the intervals' logarithms
        deviations = intervals - mean
        rate = [
            mean,
            (deviations.abs().mean(1, True) + 0.01).log(),
            (changes.abs().mean(1, True) + 0.02).log(),
            deviations.amax(1, True),
            deviations.amin(1, True),
        ]
        noise = ((remainder[..., 1:] - remainder[..., :-1]).abs().mean(dim=-1) + 1e-3).log()
        waves = _waves(self.derivation @ beat, mean[:, 0].exp())
        return torch.cat([waves, *rate, self.atrial(remainder, marks), noise], dim=1)


def _waves(twelve: Tensor, interval_s: Tensor) -> Tensor:
    """Intervals, and each wave's amplitude in each lead, of `(batch, 12, time)` median beats."""
    time = torch.arange(twelve.shape[-1], device=twelve.device)[None, None].float()
    slopes = twelve - twelve.roll(1, -1)
    speed = _smooth(slopes.square().mean(dim=1, keepdim=True).sqrt())
    speed = speed * _between(time, _QRS - 12, _QRS + 14)
    fast = (speed - 0.1 * speed.amax(dim=-1, keepdim=True)).relu()
    onset, end = _quantile(fast, 0.01), _quantile(fast, 0.99)
    waves = twelve - _at(twelve, time, onset - 1.5)

    last_t = _QRS + (52 * interval_s.sqrt()).minimum(85 * interval_s)[:, None, None]
    first_p = _QRS - (36 * interval_s).clamp(18, 34)[:, None, None]
    p = waves * _between(time, first_p, onset - 2)
    qrs = waves * _between(time, onset - 1, end)
    t = waves * _between(time, end + 7, last_t)
    p_power, t_power = (wave.square().mean(dim=1, keepdim=True) for wave in (p, t))

    r_wave, s_wave = qrs.amax(dim=-1), qrs.amin(dim=-1)
    before_r = (qrs.relu().cumsum(dim=-1) < 0.05).float()
    q = (qrs * before_r).clamp(max=0)
    peak_to_peak, t_up, t_down = r_wave - s_wave, t.amax(dim=-1), t.amin(dim=-1)
    j_point, st_60 = (_at(waves, time, end + delay)[..., 0] for delay in (1.5, 7))
    early = [_at(waves, time, onset + delay)[..., 0] for delay in (1, 2.5)]
    small = [p.amax(dim=-1), p.amin(dim=-1), q.amin(dim=-1), q.sum(dim=-1) / 3, *early]
    small += [_at(waves, time, end - 1.5)[..., 0], j_point, st_60, t_up, t_down, t.sum(dim=-1) / 10]
    large = [r_wave, s_wave, peak_to_peak, qrs.sum(dim=-1) / 4]
    amplitudes = torch.cat([(12 * torch.stack(small, 1)), 2 * torch.stack(large, 1)], dim=1)
    t_to_r = 5 * (t_up + t_down) / (peak_to_peak + 0.1)
    by_lead = torch.cat([_squashed(amplitudes), t_to_r[:, None]], dim=1)
    # The criteria for voltage, ST and T ask for the most extreme limb lead or chest lead.
    groups = torch.unflatten(by_lead, 2, (2, 6))
    extremes = [groups.amax(dim=-1), groups.amin(dim=-1), groups.abs().mean(dim=-1)]

    places = [_quantile(power, share) for power in (p_power, t_power) for share in (0.1, 0.5, 0.9)]
    since_onset = torch.cat([end, *places], dim=-1)[:, 0] - onset[:, 0]
    corrected = since_onset[:, -2:] / interval_s.sqrt()[:, None]
    intervals = torch.cat([since_onset, corrected], dim=1) / 10
    return torch.cat([by_lead.flatten(1), *(e.flatten(1) for e in extremes), intervals], dim=1)


class _AtrialSpectrum(nn.Module):
    """How much of the remainder is one steady wave, as in flutter, and at what frequency."""

    basis: Tensor

    def __init__(self) -> None:
        super().__init__()
        times = torch.arange(LENGTH // _ATRIAL_STEP) * _ATRIAL_STEP / RESTING_FS
        angles = 2 * torch.pi * times[:, None] * _ATRIAL_HZ
        basis = torch.cat([angles.cos(), angles.sin()], dim=1)
        # Rounded, so that the graph stores it in half the space.
        self.register_buffer("basis", basis.half().float(), persistent=False)

    def forward(self, remainder: Tensor, qrs_marks: Tensor) -> Tensor:
        between_beats = remainder.clamp(-0.15, 0.15) * (1 - 2 * qrs_marks[:, None]).relu()
        slow = torch.unflatten(between_beats, 2, (-1, _ATRIAL_STEP)).mean(dim=-1)
        power = torch.unflatten((slow @ self.basis).square(), 2, (2, -1)).sum(dim=2) + 1e-6
        # Each lead counts by how peaked its spectrum is, so that one noisy lead does not decide.
        total = power.sum(dim=-1, keepdim=True)
        shares = _smooth(power) / (total + 0.01)
        peaks = shares[..., _FLUTTER_BINS].amax(dim=-1)
        joint = (shares * peaks[..., None]).sum(dim=1) / (peaks.sum(dim=1, keepdim=True) + 1e-6)
        hertz = _ATRIAL_HZ.to(joint)
        dominant = ((100 * joint).softmax(dim=-1) * hertz).sum(dim=-1, keepdim=True)
        overall = [peaks.amax(1, True), peaks.mean(1, True), joint[:, _FLUTTER_BINS].amax(1, True)]
        bands = torch.unflatten(joint, 1, (-1, 5)).sum(dim=-1)
        peaked = (torch.cat([peaks, *overall, bands], dim=1) + 0.01).log()
        return torch.cat([peaked, (total[..., 0] + 0.1).log() / 2, dominant], dim=1)


def _between(time: Tensor, start: Tensor | float, stop: Tensor | float) -> Tensor:
    return (time - start + 0.5).clamp(0, 1) * (stop - time + 0.5).clamp(0, 1)


def _at(signal: Tensor, time: Tensor, place: Tensor) -> Tensor:
    """The value at a place between samples."""
    return signal @ (1 - (time - place).abs()).relu().transpose(1, 2)


def _quantile(weights: Tensor, share: float) -> Tensor:
    """The place by which that share of the weights has passed."""
    weights = weights.clamp(min=1e-9)  # the ONNX exporter drops the addition of so small a number
    before = weights.cumsum(dim=-1) - weights
    wanted = share * weights.sum(dim=-1, keepdim=True)
    return ((wanted - before) / weights).clamp(0, 1).sum(dim=-1, keepdim=True) - 1


def _smooth(values: Tensor) -> Tensor:
    return (values.roll(1, -1) + 2 * values + values.roll(-1, -1)) / 4


def _squashed(values: Tensor) -> Tensor:
    return values.sign() * (1 + values.abs()).log()
