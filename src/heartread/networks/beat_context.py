"""A beat set against its own patient. Nothing here is learned, so it holds for any lead."""

import torch
from torch import Tensor, nn

from heartread.beats.detector import N_CUES
from heartread.signal.beat_windows import BEFORE

N_TIMING_FEATURES = 37
N_WAVE_CHANNELS = 4
N_SHAPE_FEATURES = 14
N_CUE_FEATURES = 2 * N_CUES + 10
_BASELINE = slice(BEFORE - 20, BEFORE - 10)
_QRS = slice(BEFORE - 12, BEFORE + 18)
_P_WAVE = slice(BEFORE - 38, BEFORE - 7)


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    """Over the last axis, which is kept."""
    return (values * weights).sum(-1, keepdim=True) / _total(weights)


def timing_features(intervals: Tensor, timing_af: Tensor) -> tuple[Tensor, Tensor]:
    """From `(batch, beats, 5)` log intervals: features, and how early or late each beat is."""
    known = (~intervals.isnan()).float()
    own, own_known = intervals[..., 2].nan_to_num(0.0), known[..., 2]
    usual = weighted_mean(own, own_known)
    relative = (intervals - usual[..., None]).nan_to_num(0.0)
    lateness = relative[..., 2]
    nearby, count = nn.functional.avg_pool1d(
        torch.stack([lateness, own_known], dim=1), 11, stride=1, padding=5
    ).unbind(1)
    slower = weighted_mean(lateness, own_known * torch.exp(4 * lateness.clamp(max=0.7)))
    pair = torch.log(relative[..., 2:4].exp().mean(-1))  # a compensatory pause restores the mean
    spread = weighted_mean(relative.diff(dim=-1).abs().amin(-1), own_known).expand_as(own)
    contrasts = [lateness - nearby / (count + 1e-6), lateness - slower, pair - relative[..., 1]]
    changes = torch.cat([relative, relative.diff(dim=-1), torch.stack(contrasts, dim=-1)], dim=-1)
    levels = [usual.expand_as(own), own, slower.expand_as(own), torch.tanh(20 * spread)]
    steps = torch.tanh(30 * relative.diff(dim=-1)[..., 1:3])
    af = [torch.tanh(timing_af / 4), timing_af.sigmoid()]
    parts = [2 * changes, torch.tanh(8 * changes), steps, 1 - known, torch.stack(levels + af, -1)]
    return torch.cat(parts, dim=-1), lateness


def cue_features(cues: Tensor) -> Tensor:
    """From the `(batch, beats, 2 + N_CUES)` cues: each as it is, and against the other beats."""
    known, has_p = (~cues[..., :2].isnan()).float().unbind(-1)
    log_width = torch.log(10 * cues[..., 0].nan_to_num(0.1))
    pr, probabilities = cues[..., 1].nan_to_num(0.0), cues[..., 2:].nan_to_num(0.0)
    narrowest = weighted_mean(log_width, known * torch.exp(-6 * log_width))
    pr_step = nn.functional.pad(pr.diff(dim=-1) * has_p[:, 1:] * has_p[:, :-1], (1, 0))
    usual_pr = weighted_mean(pr, has_p)
    numbers = [
        known,
        3 * log_width,
        torch.tanh(8 * (log_width - 0.18)),  # at 120 ms
        4 * (log_width - narrowest),
        has_p,
        6 * (pr - 0.17) * has_p,
        torch.tanh(25 * (pr - usual_pr)) * has_p,
        torch.tanh(40 * pr_step),
        torch.tanh(40 * weighted_mean(pr_step.abs(), has_p)).expand_as(pr),
        weighted_mean(has_p, known).expand_as(pr),
    ]
    usual = _blend(known[:, None], probabilities)
    features = [torch.stack(numbers, dim=-1), 2 * probabilities, 2 * (probabilities - usual)]
    return torch.cat(features, dim=-1) * known[..., None]


def compare_with_patient(
    waves: Tensor, live: Tensor, lateness: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Each of `(batch, leads, beats, time)` waves beside the dominant beat of its lead.

    Returns wave channels, numbers about each wave, and the likeness of each pair of beats. None
    changes with a lead's gain or polarity.
    """
    waves = waves - waves[..., _BASELINE].mean(-1, keepdim=True)
    log_size = torch.log(_slopes(waves, _QRS).square().sum(-1).clamp(min=1e-20)) / 2
    typical_size = weighted_mean(log_size, live)
    waves = waves * (torch.exp(-typical_size) * live)[..., None]
    qrs = _slopes(waves, _QRS)
    likeness = torch.exp(-_distances(qrs, qrs) / 0.12) * live[:, :, None]

    # The dominant beat is common and on time, so the ectopic half of a bigeminy does not win.
    lateness = lateness[:, None]
    on_time = live * torch.sigmoid(12 * lateness + 1)
    support = (likeness @ on_time[..., None])[..., 0]
    dominance = on_time * (support / (support.amax(-1, keepdim=True) + 1e-6)) ** 4
    dominant = _blend(dominance[:, :, None], waves)
    # Beats of one shape and prematurity, averaged, show a P wave that noise hides in each alone.
    same_timing = torch.exp(-(lateness[..., None] - lateness[:, :, None]).square() / 0.015)
    family = _blend(likeness * same_timing, waves)

    polarity = torch.where(dominant[..., _QRS].pow(3).sum(-1, keepdim=True) < 0, -1.0, 1.0)
    own, usual, shared = (wave * (4 / 3 * polarity) for wave in (waves, dominant, family))
    channels = torch.stack([own, own - usual, shared, shared - usual], dim=2)

    from_dominant = _distances(qrs, _slopes(dominant, _QRS))[..., 0]
    p_wave, usual_p = _slopes(waves, _P_WAVE, 4), _slopes(dominant, _P_WAVE, 4)
    p_change = _distances(p_wave, usual_p)[..., 0]
    p_scatter = weighted_mean(p_change, dominance)
    share = likeness.sum(-1) / _total(live)
    features = [
        2 * from_dominant,
        torch.log(from_dominant + 0.003) / 2 + 2,
        torch.log(weighted_mean(from_dominant, dominance) + 0.003) / 2 + 2,
        2 * p_change,
        2 * p_scatter,
        torch.log((p_change + 0.01) / (p_scatter + 0.01)),
        2 * _distances(_slopes(family, _P_WAVE, 4), usual_p)[..., 0],
        torch.log(usual_p.square().sum(-1) + 1e-4) / 2 + 1,
        2 * share,
        torch.log(share + 0.004) / 2 + 1,
        4 * _blend(likeness, lateness[..., None])[..., 0],
        4 * (lateness - weighted_mean(lateness, dominance)),
        2 * (log_size - typical_size).clamp(-3, 3),
        2 * (log_size - weighted_mean(log_size, dominance)).clamp(-3, 3),
    ]
    # So that a P wave counts beside a QRS ten times its size.
    squashed = 3 * nn.functional.softsign(channels)
    return squashed, torch.stack([f.expand_as(share) for f in features], dim=-1), likeness


def _slopes(waves: Tensor, part: slice, lag: int = 2) -> Tensor:
    piece = waves[..., part]
    return piece[..., lag:] - piece[..., :-lag]


def _distances(a: Tensor, b: Tensor) -> Tensor:
    """Between each row of `a` and each of `b`: 0 if equal, 1 if unrelated, 2 if opposite."""
    energy = a.square().sum(-1)[..., None] + b.square().sum(-1)[..., None, :] + 1e-6
    return (1 - (2 * a) @ b.transpose(-1, -2) / energy).clamp(min=0)


def _blend(weights: Tensor, rows: Tensor) -> Tensor:
    return (weights @ rows) / _total(weights)


def _total(weights: Tensor) -> Tensor:
    # Not `+ 1e-12`: the ONNX exporter drops the addition of so small a number.
    return weights.sum(-1, keepdim=True).clamp(min=1e-12)
