"""Charts over the time of the recording: heart rate, burdens, episodes, intervals and ST level.

Paths run from 0 to WIDTH across and down to a chart's height, and the page stretches them across.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from heartread.analysis import Analysis
from heartread.arrays import Array, runs, spans_where
from heartread.holter import SHORTEST_HOLTER_S
from heartread.holter.averaged import AveragedBeat, period_s
from heartread.holter.day_and_night import is_night
from heartread.report.wording import Clock
from heartread.rhythm.episodes import FAST_BPM, SLOW_BPM, by_lane
from heartread.rhythm.periods import HOUR_S, by_period, count_in, edges_every

WIDTH = 1000
_RATE_HEIGHT, _BARS_HEIGHT, _LANE_HEIGHT, _LINE_HEIGHT = 140, 28, 10, 64
_MOST_BINS, _SHORTEST_BIN_S, _SHORTEST_BAR_S = 440, 5.0, 20.0
_TICK_STEPS_S = (10, 30, 60, 300, 600, 1800, 3600, 10800, 21600, 43200, 86400, 432000, 864000)
_FEWEST_POINTS = 3


@dataclass(frozen=True)
class Chart:
    caption: str
    height: int
    style: str = "N"
    ticks: list[tuple[float, str]] = field(default_factory=list)
    line: str = ""
    faint_line: str = ""
    band: str = ""
    bars: str = ""


@dataclass(frozen=True)
class TimeAxis:
    ticks: list[tuple[float, str, str]]
    """Per cent of the width, the time, and the day if there are several."""
    nights: list[tuple[float, float]]
    """Position and width, in per cent."""


def time_axis(analysis: Analysis) -> TimeAxis:
    clock, total = Clock.of(analysis), analysis.summary.duration_s
    step = next(step for step in _TICK_STEPS_S if total / step <= 9)
    to_the_second = step < 60 or (total < HOUR_S and not clock.is_time_of_day)
    ticks = [
        (round(100 * at / total, 2), clock.time(at, to_the_second), clock.day(at))
        for at in range(-clock.start_s % step, int(total) + 1, step)
    ]
    edges = edges_every(HOUR_S, total, clock.start_s)
    dark = is_night(clock.start_s + edges[:-1]) & clock.is_time_of_day
    nights = [] if dark.all() else (100 * spans_where(dark, edges) / total).tolist()
    return TimeAxis(ticks, [(round(start, 2), round(end - start, 2)) for start, end in nights])


def rate_charts(analysis: Analysis) -> list[Chart]:
    """None at all if the recording is too short to have a trend."""
    total = analysis.summary.duration_s
    n_bins = min(int(total / _SHORTEST_BIN_S), _MOST_BINS)
    if n_bins < 8:
        return []
    lanes = [
        Chart(lane, _LANE_HEIGHT, category.key, bars=_marks(spans, total))
        for lane, (category, spans) in by_lane(analysis.episodes).items()
    ]
    if analysis.summary.mean_heart_rate_bpm is None:
        return lanes
    bins = by_period(analysis.reading, analysis.episodes, np.linspace(0, total, n_bins + 1))
    rates = np.array([bins[f"{name}_heart_rate_bpm"] for name in ("mean", "min", "max")])
    # A column is shorter than the beats that a lowest or highest rate needs, and must not outdo it.
    summary = analysis.summary
    rates = rates.clip(summary.min_heart_rate_bpm or 0, summary.max_heart_rate_bpm or np.inf)
    (mean, lowest, highest), ticks = _scaled(rates, _RATE_HEIGHT, 20, 7, (SLOW_BPM, FAST_BPM))
    x = (np.arange(n_bins) + 0.5) * WIDTH / n_bins
    band = "".join(
        f"M{points(x[at], lowest[at])} {points(x[at][::-1], highest[at][::-1])}z"
        for at in _unbroken(mean)
    )
    rate = Chart("Beats a minute", _RATE_HEIGHT, ticks=ticks, line=_line(x, mean), band=band)
    return [rate, *lanes, *(_burdens(analysis) if total >= SHORTEST_HOLTER_S else ())]


def interval_charts(beats: Sequence[AveragedBeat], total_s: float) -> Iterator[Chart]:
    """QT, PR, QRS and the ST level in each lead, of those that could be measured."""
    times = np.array([beat.time_s for beat in beats])
    gaps = 1 + np.flatnonzero(np.diff(times) > 2 * period_s(total_s))  # no line is drawn across
    x = np.insert(times, gaps, np.nan) * WIDTH / total_s
    series: dict[str, tuple[Sequence[object], float]] = {
        "QTc, and QT (faint), ms": ([(b.qtc_fridericia_ms, b.qt_ms) for b in beats], 50),
        "PR, ms": ([(b.pr_ms,) for b in beats], 50),
        "QRS, ms": ([(b.qrs_ms,) for b in beats], 50),
    }
    for lead in beats[0].st_mv if beats else ():
        series[f"ST in {lead}, mV"] = ([(b.st_mv[lead],) for b in beats], 0.1)
    for caption, (rows, step) in series.items():
        values = np.array(rows, dtype=float).T
        if np.isfinite(values[:1]).sum() >= _FEWEST_POINTS:
            about_zero = (-step, step) if step < 1 else ()
            heights, ticks = _scaled(values, _LINE_HEIGHT, step, 4, about_zero)
            line, *faint = (_line(x, np.insert(y, gaps, np.nan)) for y in heights)
            yield Chart(caption, _LINE_HEIGHT, ticks=ticks, line=line, faint_line="".join(faint))


def round_ticks(low: float, high: float, step: float, most: int) -> Array:
    """At most about `most` steps, each a doubling of `step`, that take in `low` and `high`."""
    while (high - low) / step > most:
        step *= 2
    first = math.floor(round(low / step, 6))
    return step * np.arange(first, max(math.ceil(round(high / step, 6)), first + 1) + 1)


def points(x: Array, y: Array) -> str:
    return " ".join(f"{across:.1f} {down:.1f}" for across, down in zip(x, y, strict=True))


def _scaled(
    values: Array, height: int, step: float, most: int, including: Sequence[float] = ()
) -> tuple[Array, list[tuple[float, str]]]:
    """The values as distances from a chart's top, and its ticks."""
    shown = np.append(values, including)
    ticks = round_ticks(np.nanmin(shown), np.nanmax(shown), step, most)

    def down(value: Array) -> Array:
        return np.asarray(height * (ticks[-1] - value) / (ticks[-1] - ticks[0]))

    return down(values), list(zip(down(ticks).round(1), (f"{t:g}" for t in ticks), strict=True))


def _unbroken(values: Array) -> list[slice]:
    return [slice(*bounds) for bounds in zip(*runs(~np.isnan(values)), strict=True)]


def _line(x: Array, y: Array) -> str:
    """The first point is repeated, so that one alone is drawn as a dot."""
    return "".join(f"M{points(x[at][:1], y[at][:1])} {points(x[at], y[at])}" for at in _unbroken(y))


def _burdens(analysis: Analysis) -> Iterator[Chart]:
    total = analysis.summary.duration_s
    n_bars = min(math.ceil(total / _SHORTEST_BAR_S), _MOST_BINS // 3)
    bars = by_period(analysis.reading, analysis.episodes, np.linspace(0, total, n_bars + 1))
    for style, caption, part, whole in (
        ("V", "V beats", "n_ventricular", "n_beats"),
        ("S", "S beats", "n_supraventricular", "n_beats"),
        ("af", "AF time", "af_s", "readable_s"),
    ):
        shares = 100 * bars[part] / np.maximum(bars[whole], 1)
        if shares.any():
            top = next((top for top in (1, 2, 5, 10, 20, 50) if shares.max() <= top), 100)
            width, heights = WIDTH / n_bars, np.maximum(_BARS_HEIGHT * shares / top, 1)
            path = "".join(
                f"M{(at + 0.1) * width:.1f} {_BARS_HEIGHT}v-{heights[at]:.1f}"
                f"h{0.8 * width:.1f}V{_BARS_HEIGHT}z"
                for at in np.flatnonzero(shares)
            )
            yield Chart(
                caption, _BARS_HEIGHT, style, [(0, f"{top}%"), (_BARS_HEIGHT, "")], bars=path
            )


def _marks(spans: Array, total: float) -> str:
    covered = count_in(np.linspace(0, total, WIDTH + 1), spans) > 0
    return "".join(
        f"M{start} 0h{max(stop - start, 3)}v{_LANE_HEIGHT}H{start}z"
        for start, stop in zip(*runs(covered), strict=True)
    )
