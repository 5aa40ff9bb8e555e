"""What the model relied on: how far each label's log-odds fall when a part of the ECG is hidden.

A part is one wave in one lead, in every beat; or one whole beat. A hidden wave becomes a flat
line, and a hidden beat becomes a typical one that comes on time.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from heartread.arrays import Array, runs
from heartread.diagnosis.lead_sets import DERIVATION, lead_mask
from heartread.diagnosis.measurements import Waves, isoelectric
from heartread.diagnosis.resting import Resting
from heartread.diagnosis.statements import run_graph
from heartread.leads import TWELVE
from heartread.signal.median_beat import AFTER, BEFORE
from heartread.signal.resting import FINE, FINE_FS, RESTING_FS, full_length

WAVES = ("before the QRS", "early QRS", "late QRS", "ST segment", "T wave")
_MOST_REGIONS, _LEAST_SHARE = 6, 0.3
_LEADS_AT_SIXTY_DEGREES = np.eye(8)
_LEADS_AT_SIXTY_DEGREES[0, 1] = _LEADS_AT_SIXTY_DEGREES[1, 0] = 0.5


@dataclass(frozen=True)
class Region:
    part: str
    """One of WAVES, or `beat`."""
    leads: tuple[str, ...]
    spans_s: list[tuple[float, float]]
    """From the start of the recording."""
    log_odds_lost: float


@dataclass(frozen=True, eq=False)
class _Mask:
    part: str
    leads: tuple[str, ...]
    samples: Array


def visible_leads(lead_set: str) -> tuple[str, ...]:
    absent = np.abs(DERIVATION) @ (1 - lead_mask(lead_set)[:, 0])
    return tuple(lead for lead, missing in zip(TWELVE, absent, strict=True) if not missing)


def wave_edges(waves: Waves) -> list[int]:
    """The places in the median beat between which each of WAVES lies."""
    onset, end = waves.qrs_onset, waves.qrs_end
    t_end = waves.t_end or min(end + round(0.3 * FINE_FS), BEFORE + AFTER - 1)
    return [0, onset, (onset + end) // 2, end, end + round(0.4 * (t_end - end)), t_end]


def flattened(signal: Array, lead: str, samples: Array, level: Array | float = 0.0) -> Array:
    """`(8, time)` with `lead` held at `level` in `samples`. Other limb leads follow, as in life."""
    direction = DERIVATION[TWELVE.index(lead)]
    spread = _LEADS_AT_SIXTY_DEGREES @ direction
    change = np.outer(spread / (spread @ direction), direction @ (signal - level) * samples)
    hidden: Array = signal - change.astype(np.float32)
    return hidden


def find_evidence(resting: Resting) -> dict[str, list[Region]]:
    """For every label, the few regions that count most for it, the strongest first."""
    masks, variants = zip(*_hide_waves(resting), *_hide_beats(resting), strict=True)
    whole = resting.parts.inputs()
    batch = {name: np.stack([v[name] for v in (whole, *variants)]) for name in whole}
    logits = run_graph(resting.model, batch)
    losses = (logits[0] - logits[1:]) * resting.model.card.calibration[resting.lead_set].slopes
    spans = [_spans(mask.samples, resting.start_s) for mask in masks]
    return {
        label: [
            Region(masks[at].part, masks[at].leads, spans[at], float(lost[at]))
            for at in np.argsort(-lost)[:_MOST_REGIONS]
            if lost[at] > _LEAST_SHARE * max(lost.max(), 0)
        ]
        for label, lost in zip(resting.model.card.labels, losses.T, strict=True)
    }


def attention(resting: Resting) -> dict[str, Array]:
    """The model's attention maps: along the strip, at RESTING_FS, and over the 12 or 8 leads."""
    model, parts = resting.model, resting.parts
    inputs = {name: values[None] for name, values in parts.inputs().items()}
    maps = {
        name: run_graph(model, inputs, name)[0]
        for name in model.output_names
        if name.endswith("_attention")
    }
    places = {
        "beat_attention": parts.phase / (BEFORE + AFTER),
        "time_attention": np.arange(len(parts.phase)) / inputs["strip"].shape[-1],
    }
    return {
        name: shares[(places[name] * len(shares)).astype(int)] if name in places else shares
        for name, shares in maps.items()
    }


def _hide_waves(resting: Resting) -> list[tuple[_Mask, dict[str, Array]]]:
    parts, whole = resting.parts, resting.parts.inputs()
    level, kept = isoelectric(parts.fine_beat, resting.waves.qrs_onset), lead_mask(resting.lead_set)
    hidden = []
    for name, (start, stop) in zip(WAVES, pairwise(wave_edges(resting.waves)), strict=True):
        in_wave = np.isin(np.arange(BEFORE + AFTER), range(start, stop))
        in_strip = full_length(in_wave[parts.phase][None])[0]
        for lead in visible_leads(resting.lead_set):
            changed = {
                "beat": flattened(whole["beat"], lead, in_wave[::FINE], level) * kept,
                "strip": flattened(whole["strip"], lead, in_strip, level) * kept,
                "remainder": flattened(whole["remainder"], lead, in_strip) * kept,
            }
            hidden.append((_Mask(name, (lead,), in_strip > 0), whole | changed))
    return hidden


def _hide_beats(resting: Resting) -> list[tuple[_Mask, dict[str, Array]]]:
    parts, whole = resting.parts, resting.parts.inputs()
    hidden = []
    for beat in np.unique(parts.owner):
        own, with_next = full_length(np.stack([parts.owner == beat, parts.owner == beat + 1])) > 0
        with_next |= own  # an early beat also lengthens the interval after it
        timing = whole["timing"].copy()
        timing[1, with_next], timing[2, with_next] = np.median(parts.timing[1]), 0
        changed = {
            "strip": whole["strip"] - whole["remainder"] * own,
            "remainder": whole["remainder"] * ~own,
            "timing": timing,
        }
        hidden.append((_Mask("beat", visible_leads(resting.lead_set), own), whole | changed))
    return hidden


def _spans(samples: Array, start_s: float) -> list[tuple[float, float]]:
    starts, stops = (start_s + edges / RESTING_FS for edges in runs(samples))
    return list(zip(starts.round(3).tolist(), stops.round(3).tolist(), strict=True))
