"""`hrv()`: the table from intervals alone, as a chest strap or another program gives them."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from heartread.arrays import Array
from heartread.errors import InputError, blamed_on
from heartread.variability.intervals import (
    LONGEST_MS,
    SHORTEST_MS,
    Intervals,
    is_possible,
    out_of_step,
)
from heartread.variability.table import measure_table, spectrum_table
from heartread.variability.windows import Named

IntervalSource = ArrayLike | str | os.PathLike[str]
_LONGEST_RISE, _MOST_RISING = 50, 0.95


def hrv(
    intervals_ms: IntervalSource,
    window_s: float | None = None,
    *,
    step_s: float | None = None,
    windows: Named | None = None,
    by_hour: bool = False,
    clean: bool = True,
) -> pd.DataFrame:
    """Heart rate variability from RR intervals: the table of `Analysis.hrv`.

    Args:
        intervals_ms: The intervals in order, in milliseconds, with NaN for one that is unknown.
            Or a text file with one on each line, or with a column named RR, NN or IBI; a file may
            hold seconds.
        window_s, step_s, windows, by_hour: As for `Analysis.hrv`. Time counts from the first beat.
        clean: Whether to leave out the intervals whose timing betrays a premature, false or
            missed beat. Those under 200 ms or from 3 s are always left out.

    Example:
        >>> intervals = 800 + 40 * np.sin(np.arange(800) * 1.2)
        >>> heartread.hrv(intervals, window_s=300)[["usable", "rmssd_ms", "hf_peak_hz"]]
    """
    return measure_table(_intervals(intervals_ms, clean), window_s, step_s, windows, by_hour)


def hrv_spectrum(
    intervals_ms: IntervalSource,
    window_s: float | None = None,
    *,
    step_s: float | None = None,
    windows: Named | None = None,
    by_hour: bool = False,
    clean: bool = True,
) -> pd.DataFrame:
    """The table of `Analysis.hrv_spectrum`, from RR intervals.

    Args:
        intervals_ms, window_s, step_s, windows, by_hour, clean: As for `hrv`.

    Example:
        >>> heartread.hrv_spectrum(800 + 40 * np.sin(np.arange(400) * 1.2))[0].idxmax()
    """
    return spectrum_table(_intervals(intervals_ms, clean), window_s, step_s, windows, by_hour)


def _intervals(source: IntervalSource, clean: bool) -> Intervals:
    if isinstance(source, str | os.PathLike):
        from heartread.variability.rr_file import read_intervals

        with blamed_on(source):
            ms = _checked(read_intervals(Path(source)))
    else:
        ms = _checked(source)
    normal = is_possible(ms)
    if clean:
        normal &= ~out_of_step(ms, normal)
    ends_s = np.nancumsum(ms) / 1000
    return Intervals(ends_s, ms, normal, 0.0, float(ends_s[-1]))


def _checked(values: ArrayLike) -> Array:
    try:
        ms: Array = np.atleast_1d(np.squeeze(np.ma.filled(np.ma.asarray(values, float), np.nan)))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"the intervals must be numbers ({error}). For an ECG, use analyze(recording).hrv()."
        ) from error
    if ms.ndim != 1 or not len(known := ms[~np.isnan(ms)]):
        raise InputError(f"give one row of intervals, with some known; got shape {ms.shape}.")
    if known.min() < 0 or not np.isfinite(known).all():
        raise InputError("an interval is negative or infinite. Use NaN for one that is unknown.")
    if not is_possible(usual := np.median(known)):
        raise InputError(
            f"the usual interval is {usual:g}, and a heart's are from {SHORTEST_MS} to "
            f"{LONGEST_MS} ms. Give milliseconds between beats, not seconds or the beats' times."
        )
    if len(known) > _LONGEST_RISE and np.mean(np.diff(known) > 0) > _MOST_RISING:
        raise InputError("these values only rise, as times do. Give the intervals between them.")
    return ms
