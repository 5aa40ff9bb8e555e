"""All the measures, with a row for each window."""

import numpy as np
import pandas as pd

from heartread.variability.intervals import Intervals
from heartread.variability.measures import MEASURES, all_measures
from heartread.variability.spectrum import spectrum
from heartread.variability.windows import Named, choose_windows

_SPECTRUM_HZ = np.arange(151) / 300


def measure_table(
    intervals: Intervals,
    window_s: float | None,
    step_s: float | None,
    named: Named | None,
    by_hour: bool,
) -> pd.DataFrame:
    windows = choose_windows(intervals.end_s, window_s, step_s, named, by_hour)
    counts, rows = [], []
    for start_s, end_s in zip(windows.starts_s, windows.ends_s, strict=True):
        part = intervals.within(start_s, end_s)
        counts.append(len(part.nn_ms))
        rows.append(all_measures(part) if part.suffice else {})
    about = {
        "start_s": windows.starts_s.astype(float),
        "end_s": windows.ends_s.astype(float),
        "usable": intervals.usable(windows.starts_s, windows.ends_s),
        "n_intervals": counts,
    }
    measures = {name: [row.get(name, np.nan) for row in rows] for name in MEASURES}
    return pd.DataFrame(about | measures, windows.labels)


def spectrum_table(
    intervals: Intervals,
    window_s: float | None,
    step_s: float | None,
    named: Named | None,
    by_hour: bool,
) -> pd.DataFrame:
    """A column for each window, all at the frequencies that five minutes can tell apart."""
    windows = choose_windows(intervals.end_s, window_s, step_s, named, by_hour)
    densities = np.full((len(_SPECTRUM_HZ), len(windows.labels)), np.nan)
    for density, start_s, end_s in zip(densities.T, windows.starts_s, windows.ends_s, strict=True):
        part = intervals.within(start_s, end_s)
        if part.suffice and (found := spectrum(part)):
            density[:] = np.interp(_SPECTRUM_HZ, *found)
    return pd.DataFrame(densities, pd.Index(_SPECTRUM_HZ, name="frequency_hz"), windows.labels)
