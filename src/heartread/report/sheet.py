"""The standard twelve-lead sheet and what is shaded on it, in millimetres."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from heartread.analysis import Analysis
from heartread.arrays import Array
from heartread.diagnosis.evidence import Region, attention, visible_leads
from heartread.diagnosis.lead_sets import CHEST, DERIVATION, INDEPENDENT, LIMB
from heartread.diagnosis.resting import Resting
from heartread.leads import TWELVE
from heartread.recording import Recording
from heartread.report.traces import MARGIN_MM, MM_PER_S, STANDARD_GAIN, broken_path
from heartread.signal.resting import FINE_FS, RESTING_FS, band_pass

_FEWEST_LEADS = 4
"""Fewer are drawn as strips."""
_TALLEST_WAVE_MM = 22
_ROW_MM, _EDGE_MM = 25, 12
_PANEL_GAP_S = 0.02
_ATTENTION_TITLES = {
    "beat_attention": "Attention within the typical beat",
    "time_attention": "Attention along the strip",
}
_DARKEST = 0.45
_GAIN_NAMES = {5: "half", 2.5: "quarter"}


@dataclass(frozen=True)
class Panel:
    """One lead for a stretch of time, counted from the start of the sheet."""

    lead: str
    row: int
    start_s: float
    end_s: float

    @property
    def x(self) -> float:
        return round(MARGIN_MM + self.start_s * MM_PER_S, 1)

    @property
    def samples(self) -> Array:
        return np.arange(
            round(self.start_s * FINE_FS), round((self.end_s - _PANEL_GAP_S) * FINE_FS)
        )


@dataclass(frozen=True)
class PanelTrace:
    panel: Panel
    gain: float
    path: str
    """In tenths of a millimetre about its baseline."""
    fault: str
    """Why the lead was not used, if it was not."""


@dataclass(frozen=True)
class Shade:
    x: float
    row: int
    width: float
    opacity: float


@dataclass(frozen=True)
class Overlay:
    title: str
    note: str
    shades: list[Shade]


@dataclass(frozen=True)
class Sheet:
    width: float
    height: float
    baselines: list[float]
    traces: list[PanelTrace]
    gains: list[tuple[float, float]]
    """For each row, that of its first and of its last lead: the two steps of its pulse."""
    gain_note: str

    @property
    def panels(self) -> list[Panel]:
        return [trace.panel for trace in self.traces]


def twelve_lead_sheet(analysis: Analysis) -> Sheet | None:
    """Every standard lead that was recorded or can be derived, whether it was used or not."""
    if (resting := analysis.resting) is None:
        return None
    used = list(resting.amplitudes)
    signals = _signals(analysis.recording, resting, used)
    if len(signals) < _FEWEST_LEADS:
        return None
    faults = resting.left_out
    panels = _panels(
        list(signals),
        [lead for lead in used if lead not in faults],
        resting.end_s - resting.start_s,
    )
    pieces = [signals[panel.lead].take(panel.samples, mode="clip") for panel in panels]
    gain_of: dict[str, float] = {}
    for group in (LIMB, CHEST):
        sizes = [
            np.nan_to_num(np.abs(piece)).max()
            for panel, piece in zip(panels, pieces, strict=True)
            if panel.lead in group and panel.lead not in faults
        ]
        fitting = (gain for gain in (10, 5) if gain * max(sizes, default=0) <= _TALLEST_WAVE_MM)
        gain_of |= dict.fromkeys(group, next(fitting, 2.5))
    heights, traces = [], []
    for panel, piece in zip(panels, pieces, strict=True):
        reach = _ROW_MM / 2 if panel.lead in faults else 2 * _TALLEST_WAVE_MM
        heights.append(np.clip(piece * gain_of[panel.lead], -reach, reach))
        path = broken_path(MARGIN_MM + panel.samples / FINE_FS * MM_PER_S, -heights[-1])
        traces.append(PanelTrace(panel, gain_of[panel.lead], path, faults.get(panel.lead, "")))
    *baselines, height = _baselines(panels, heights)
    rows = [[t.gain for t in traces if t.panel.row == row] for row in range(len(baselines))]
    return Sheet(
        round(MARGIN_MM + (resting.end_s - resting.start_s) * MM_PER_S, 1),
        height,
        baselines,
        traces,
        [(gains[0], gains[-1]) if gains else (STANDARD_GAIN,) * 2 for gains in rows],
        _gain_note(gain_of[LIMB[0]], gain_of[CHEST[0]]),
    )


def _signals(recording: Recording, resting: Resting, used: Sequence[str]) -> dict[str, Array]:
    """In the standard order, filtered, about their own baselines, and NaN in their gaps."""
    first, stop = (round(time * recording.fs) for time in (resting.start_s, resting.end_s))
    raw = recording.read(first, stop).T
    filtered = band_pass(raw, recording.fs)
    places = (np.arange(filtered.shape[1]) * recording.fs / FINE_FS).astype(int)
    filtered[~np.isfinite(raw.take(places, axis=1, mode="clip"))] = np.nan
    derived = dict(zip(TWELVE, DERIVATION @ resting.signal, strict=True))
    signals = {lead: derived[lead] for lead in used}
    signals |= dict(zip(recording.leads, filtered, strict=True))
    return {
        lead: signals[lead] - np.median(np.nan_to_num(signals[lead]))
        for lead in TWELVE
        if lead in signals
    }


def _panels(leads: Sequence[str], used: Sequence[str], seconds: float) -> list[Panel]:
    if len(leads) <= len(TWELVE) // 2:
        return [Panel(lead, row, 0, seconds) for row, lead in enumerate(leads)]
    grid = [
        Panel(lead, at % 3, at // 3 * seconds / 4, (at // 3 + 1) * seconds / 4)
        for at, lead in enumerate(TWELVE)
        if lead in leads
    ]
    return [*grid, Panel("II" if "II" in used else used[0], 3, 0, seconds)]


def _baselines(panels: Sequence[Panel], heights: Sequence[Array]) -> list[float]:
    """Of each row and then the sheet's lower edge, so far apart that every wave is on the paper."""
    above, below = np.zeros((2, panels[-1].row + 1))
    for panel, height in zip(panels, map(np.nan_to_num, heights), strict=True):
        above[panel.row] = max(above[panel.row], height.max())
        below[panel.row] = max(below[panel.row], -height.min())
    between = np.maximum(below[:-1] + above[1:], _ROW_MM)
    steps = [max(above[0] + 1, _EDGE_MM + 2), *between, max(below[-1] + 1, _EDGE_MM - 2)]
    return list(np.cumsum([5 * math.ceil(step / 5) for step in steps]).tolist())


def _gain_note(limb: float, chest: float) -> str:
    """Empty at the standard gain."""
    groups = {"all leads": limb} if limb == chest else {"limb leads": limb, "chest leads": chest}
    return "; ".join(
        f"{leads} at {_GAIN_NAMES[gain]} gain, {gain:g} mm/mV"
        for leads, gain in groups.items()
        if gain != STANDARD_GAIN
    )


def _shade(panel: Panel, start_s: float, end_s: float, strength: float) -> Iterator[Shade]:
    start_s, end_s = max(start_s, panel.start_s), min(end_s, panel.end_s)
    if start_s < end_s:
        x, width = MARGIN_MM + start_s * MM_PER_S, (end_s - start_s) * MM_PER_S
        yield Shade(x, panel.row, width, _DARKEST * strength)


def evidence_overlays(analysis: Analysis, panels: Sequence[Panel]) -> list[Overlay]:
    """One for each finding that the diagnosis model stands behind."""
    if (resting := analysis.resting) is None:
        return []
    return [
        _evidence(finding.text, analysis.evidence[finding.label], panels, resting.start_s)
        for finding in resting.conclusion.findings
        if finding.label
    ]


def _evidence(
    title: str, regions: Sequence[Region], panels: Sequence[Panel], origin_s: float
) -> Overlay:
    shades = [
        shade
        for region in regions
        for panel in panels
        if panel.lead in region.leads
        for start, end in region.spans_s
        for strength in [region.log_odds_lost / regions[0].log_odds_lost]
        for shade in _shade(panel, start - origin_s, end - origin_s, strength)
    ]
    places: dict[str, list[str]] = {}
    for region in sorted(regions, key=lambda r: r.spans_s[0][0] if r.part == "beat" else -1):
        if region.part == "beat":
            middle = sum(region.spans_s[0]) / 2
            places.setdefault("beats near", []).append(f"{middle:.1f} s")
        else:
            places.setdefault(f"{region.part} in", []).append(region.leads[0])
    note = "; ".join(f"{part} {', '.join(where)}" for part, where in places.items())
    return Overlay(title, note or "no single part stands out", shades)


def attention_overlays(resting: Resting, panels: Sequence[Panel]) -> Iterator[Overlay]:
    maps, note = attention(resting), ""
    if "lead_attention" in maps:
        on_leads, shown = maps["lead_attention"], visible_leads(resting.lead_set)
        shares = zip(TWELVE if len(on_leads) == len(TWELVE) else INDEPENDENT, on_leads, strict=True)
        most = sorted((-share, lead) for lead, share in shares if lead in shown)[:4]
        note = "among the leads, most on " + ", ".join(
            f"{lead} {-share:.0%}" for share, lead in most
        )
    for name, title in _ATTENTION_TITLES.items():
        if name in maps:
            weights = maps[name] / maps[name].max()
            edges = np.flatnonzero(np.diff(weights, prepend=-1, append=-1))
            shades = [
                shade
                for panel in panels
                for start, stop in pairwise(edges)
                for shade in _shade(panel, start / RESTING_FS, stop / RESTING_FS, weights[start])
            ]
            yield Overlay(title, note, shades)
            note = ""
