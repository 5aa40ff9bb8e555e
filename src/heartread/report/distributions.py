"""Three small plots of the intervals: histogram, Poincaré plot and heart rate turbulence."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from heartread.arrays import Array
from heartread.holter import Holter
from heartread.holter.ectopy import N_AFTER, N_BEFORE, Turbulence
from heartread.holter.intervals import Histogram, Poincare
from heartread.report.trend import points, round_ticks

SIZE = 190
_N_SHADES = 4


@dataclass(frozen=True)
class SquarePlot:
    title: str
    note: str
    x_caption: str
    y_caption: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    areas: list[tuple[str, float]]
    """Paths, each with its opacity."""
    line: str = ""


@dataclass(frozen=True)
class _Axis:
    values: Array
    is_upright: bool = False

    def __call__(self, value: ArrayLike) -> Array:
        share = (np.asarray(value) - self.values[0]) / (self.values[-1] - self.values[0])
        return np.asarray(SIZE * (1 - share if self.is_upright else share))

    @property
    def ticks(self) -> list[tuple[float, str]]:
        return list(zip(self(self.values).round(1), (f"{v:g}" for v in self.values), strict=True))


def interval_plots(holter: Holter) -> Iterator[SquarePlot]:
    if holter.poincare.n_pairs:
        histogram = holter.rr_histogram
        shortest = np.flatnonzero(histogram.n_rr)[0] * histogram.bin_ms
        ticks = round_ticks(shortest, len(histogram.n_rr) * histogram.bin_ms, 200, 4)
        yield _histogram(histogram, _Axis(ticks))
        yield _poincare(holter.poincare, _Axis(ticks), _Axis(ticks, is_upright=True))
    if holter.turbulence:
        yield _turbulence(holter.turbulence)


def _histogram(histogram: Histogram, across: _Axis) -> SquarePlot:
    """Logarithmic, since the few very short and long intervals matter most."""
    n_decades = len(str(max(histogram.n_rr)))
    up = _Axis(np.array([-0.3, n_decades]), is_upright=True)

    def bars(counts: list[int]) -> str:
        filled = np.flatnonzero(counts)
        lefts, rights = (across((filled + side) * histogram.bin_ms) for side in (0, 1))
        tops = up(np.log10(np.take(counts, filled)))
        return "".join(
            f"M{left:.1f} {SIZE}V{top:.1f}H{right:.1f}V{SIZE}z"
            for left, right, top in zip(lefts, rights, tops, strict=True)
        )

    return SquarePlot(
        "RR histogram",
        "Dark: between two normal beats. Light: all others.",
        "RR, ms",
        "Intervals",
        across.ticks,
        [(round(float(up(power)), 1), f"{10**power:,}") for power in np.arange(n_decades + 1)],
        [(bars(histogram.n_rr), 0.3), (bars(histogram.n_nn), 0.9)],
    )


def _poincare(cells: Poincare, across: _Axis, up: _Axis) -> SquarePlot:
    x, y = across(np.array(cells.rr_ms)), up(np.array(cells.next_rr_ms))
    side = f"{SIZE * cells.bin_ms / np.ptp(across.values):.1f}"
    logs = np.log(cells.n_pairs)
    shades = (_N_SHADES * logs / (logs.max() + 1e-9)).astype(int)
    areas = [
        (
            "".join(
                f"M{x[at]:.1f} {y[at]:.1f}h{side}v-{side}h-{side}z"
                for at in np.flatnonzero(shades == shade)
            ),
            0.3 + 0.7 * shade / (_N_SHADES - 1),
        )
        for shade in range(_N_SHADES)
    ]
    note = "Each interval against the next. Darker is more often."
    return SquarePlot("Poincaré plot", note, "RR, ms", "Next RR, ms", across.ticks, up.ticks, areas)


def _turbulence(turbulence: Turbulence) -> SquarePlot:
    intervals = np.array(turbulence.intervals_ms)
    across = _Axis(np.arange(-N_BEFORE, N_AFTER + 6, 5))
    up = _Axis(round_ticks(intervals.min(), intervals.max(), 100, 5), is_upright=True)
    line = points(across(np.arange(len(intervals)) - N_BEFORE), up(intervals))
    note = (
        f"Onset {turbulence.onset_percent:.1f}% (normal below 0), slope "
        f"{turbulence.slope_ms_per_beat:.1f} ms a beat (normal above 2.5), "
        f"from {turbulence.n_beats:,} ventricular beats."
    )
    captions = "Beats from the ventricular one", "Mean RR, ms"
    return SquarePlot(
        "Heart rate turbulence", note, *captions, across.ticks, up.ticks, [], f"M{line}"
    )
