"""What a table's time column tells: the sampling rate, and where samples were dropped."""

import re
from typing import Any

import numpy as np

from heartread.arrays import Array
from heartread.errors import InputError
from heartread.formats.channels import JUDGED_ROWS, Channel, Hints, counts
from heartread.recording import MIN_FS

CLOCK = re.compile(r"(?<!\d)(?:(\d++):)?(\d++):(\d\d(?:[.,]\d+)?)")
_ISO_8601 = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d([.,]\d+)? ?(Z|[+-][\d:]{2,5})?")
_NAME = re.compile(
    r"time|zeit|temps|tiempo|elapsed|^(t|s|ms|secs?|seconds|msec|milli ?sec\w*|min)$", re.I
)
_SECONDS = {
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1.0),
    **dict.fromkeys(["ms", "msec", "millisec", "milliseconds"], 1e-3),
    **dict.fromkeys(["us", "μs", "microseconds"], 1e-6),
    "ns": 1e-9,
    "min": 60.0,
    "minutes": 60.0,
}
_DAY_S = 86400
_FASTEST_GUESS = 5500  # Hz. Minutes, taken for seconds, would give 6,000 or more.
_COARSEST_TICK_S, _LONGEST_BURST = 0.025, 1000
_ROUGH_TOLERANCE = 0.2
_EPOCH = 1e9


def seconds_per(units: str) -> float | None:
    return _SECONDS.get(units.strip().casefold())


def names_time(column: Channel) -> bool:
    return bool(_NAME.search(column.name) or seconds_per(column.units))


def looks_like_time(values: Array) -> bool:
    """Whatever its name: it rises, by fractions or from a date. Whole numbers may count rows."""
    head = values[:JUDGED_ROWS][np.isfinite(values[:JUDGED_ROWS])]
    if not counts(head) or (np.diff(head) < 0).any():
        return False
    return bool((head % 1).any() or (head[0] > _EPOCH and np.median(np.diff(head)) != 1))


def clock_seconds(cells: Any) -> Array:
    """From a Series of text. A date counts only in ISO 8601: others can be read two ways."""
    import pandas as pd

    cells = cells.str.strip(" '[]").str.replace(",", ".")
    if _ISO_8601.fullmatch(next(iter(cells.dropna()), "")):
        return epoch_seconds(pd.to_datetime(cells, format="ISO8601", utc=True, errors="coerce"))
    parts = cells.astype(object).str.extract(CLOCK).astype(float).fillna({0: 0})
    return np.asarray(parts.to_numpy() @ [3600, 60, 1])


def epoch_seconds(moments: Any) -> Array:
    """From a Series of datetimes."""
    return np.asarray(
        (moments.to_numpy("datetime64[ns]") - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    )


class TimeColumn:
    """Takes a time column piece by piece.

    Its stamps are coarse where many samples share one, as with whole seconds, or where they tell
    when each packet arrived. Those give no rate, and show only long gaps.
    """

    def __init__(self, column: Channel, is_clock: bool) -> None:
        self._unit = 1 if is_clock else seconds_per(column.units) or seconds_per(column.name)
        self._is_clock = is_clock
        self._last = np.empty(0)
        self._tick = 0.0
        """The usual step from one stamp, or one packet, to the next."""
        self._longest_step = 0.0
        self._n_rows = self._n_gaps = 0
        self._unbroken = 0.0
        self._gap_rows: list[int] = []
        self._gap_lengths: list[float] = []

    def add(self, times: Array) -> None:
        steps = np.diff(np.concatenate([self._last, times]))
        if self._is_clock:
            steps[(steps < -_DAY_S / 2) & (steps > -_DAY_S)] += _DAY_S
        rows = self._n_rows + len(times) - len(steps) + np.arange(len(steps))
        if (steps < 0).any():
            raise InputError(
                f"time goes backwards at sample {rows[steps < 0][0] + 1}. "
                "Sort the rows, or remove the time column and pass `fs=`."
            )
        if not self._tick and steps.any():
            self._tick, self._longest_step = _usual_steps(steps)
        gap = steps > self._longest_step
        if gap.any():
            pace = (self._unbroken + steps[~gap].sum()) / max(self._n_steps + (~gap).sum(), 1)
            gap[gap] = ~_is_made_up_for(steps, np.flatnonzero(gap), pace)
        self._gap_rows += rows[gap].tolist()
        self._gap_lengths += steps[gap].tolist()
        self._n_gaps += int(gap.sum())
        self._unbroken += steps[~gap].sum()
        self._n_rows += len(times)
        self._last = times[-1:] if len(times) else self._last

    def take_gaps(self, times: Array) -> list[tuple[int, int]]:
        """For an endless column: the rows of `times` that follow a gap, and its samples."""
        before = self._n_rows
        self.add(times)
        gaps = zip(self._gap_rows, self._dropped().round().tolist(), strict=True)
        self._gap_rows, self._gap_lengths = [], []
        return [(row - before, int(n_dropped)) for row, n_dropped in gaps]

    def pieces(self) -> tuple[Array, Array] | None:
        """The rows that bound each unbroken piece and its onset in samples; None without gaps."""
        if not self._gap_rows:
            return None
        bounds = np.array([0, *self._gap_rows, self._n_rows])
        return bounds, bounds[:-1] + np.cumsum([0, *self._dropped()])

    def rate(self) -> float | None:
        """None unless the stamps are fine enough to give it."""
        fs = self._mean_rate()
        if fs is None or self._is_coarse(fs):
            return None
        rounding = 1.7 * self._tick / self._unbroken * (1 + self._n_gaps) ** 0.5
        return float(round(fs) if abs(round(fs) / fs - 1) < min(rounding, 0.005) else fs)

    def agreed_rate(self, hints: Hints, stated: float | None) -> float:
        """The rate of the stamps, the title or the user, who must not contradict each other."""
        rough = self._mean_rate()
        if rough is None or not self._is_coarse(rough):
            return hints.rate(self.rate() or stated)
        if hints.fs is None and stated is None:
            raise InputError(
                "the time stamps are too coarse to give the sampling rate. Pass it with `fs=`."
            )
        fs = hints.rate(stated)
        if abs(np.log(rough / fs)) > _ROUGH_TOLERANCE + 2 * self._tick / self._unbroken:
            raise InputError(
                f"the time stamps give roughly {rough:.0f} samples a second, not {fs:g}. "
                "Correct `fs=`, or remove the time column."
            )
        return fs

    @property
    def _n_steps(self) -> int:
        return max(self._n_rows - 1 - self._n_gaps, 0)

    def _dropped(self) -> Array:
        """How many samples each gap would have held."""
        if not self._gap_rows:
            return np.empty(0)
        step, fs = self._unbroken / self._n_steps, self._mean_rate()
        usual = self._tick if fs and self._is_coarse(fs) else step
        return np.asarray(np.maximum(np.array(self._gap_lengths) - usual, 0) / step)

    def _mean_rate(self) -> float | None:
        if not self._unbroken:
            return None
        step = float(self._unbroken / self._n_steps)
        if self._unit:
            return 1 / (step * self._unit)
        if step == 1:  # which may count milliseconds, or just rows
            return None
        # These rates span less than the step between units, so at most one fits.
        rates = (1 / (step * unit) for unit in (1, 1e-3, 1e-6, 1e-9))
        return next((fs for fs in rates if 0.9 * MIN_FS < fs < _FASTEST_GUESS), None)

    def _is_coarse(self, fs: float) -> bool:
        rows_per_tick = self._tick * self._n_steps / self._unbroken
        return bool(rows_per_tick > 2 and rows_per_tick / fs > _COARSEST_TICK_S)


def _usual_steps(steps: Array) -> tuple[float, float]:
    """The stamps' tick, and the longest step that is no gap."""
    tick = float(np.quantile(steps[steps > 0], 0.9))  # rounding makes steps uneven, or zero
    jumps = np.flatnonzero(steps > 1.7 * tick)
    if len(jumps) >= 3:
        # Rows that come in bursts, with most of the time between the bursts, are packets.
        between = np.diff(np.cumsum(steps)[jumps]) - steps[jumps[1:]]
        wait = float(np.quantile(steps[jumps], 0.75))
        if len(steps) / len(jumps) < _LONGEST_BURST and wait > np.median(between):
            return wait, 2.5 * wait
    return tick, 1.7 * tick


def _is_made_up_for(steps: Array, jumps: Array, pace: float) -> Array:
    """After a mere delay the stamps catch up, as the samples that waited arrive together."""
    if not pace:
        return np.ones(len(jumps), bool)
    elapsed = np.cumsum(steps)
    ends = np.minimum(jumps + np.ceil(2 * steps[jumps] / pace), len(steps) - 1).astype(int)
    gained = (ends - jumps) * pace - (elapsed[ends] - elapsed[jumps])
    return np.asarray(gained > 0.6 * steps[jumps])
