"""The stretches of time that a table has a row for."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd

from heartread.arrays import Array
from heartread.errors import InputError

MOST_WINDOWS = 1_000_000
_HOUR_S = 3600
Named = Mapping[str, tuple[float, float]]


class Windows(NamedTuple):
    labels: pd.Index
    starts_s: Array
    ends_s: Array


def choose_windows(
    duration_s: float,
    window_s: float | None,
    step_s: float | None,
    windows: Named | None,
    by_hour: bool,
) -> Windows:
    if by_hour:
        if (window_s, step_s, windows) != (None, None, None):
            raise InputError("`by_hour=True` sets the windows. Give no others with it.")
        return _between(np.append(np.arange(0, duration_s, _HOUR_S), duration_s))
    if windows is not None:
        if window_s is not None or step_s is not None:
            raise InputError("give `windows=` or `window_s=`, not both.")
        return _named(windows, duration_s)
    if window_s is None:
        if step_s is not None:
            raise InputError("`step_s=` moves a window along. Give `window_s=` too.")
        return _between(np.array([0, duration_s]))
    return _sliding(duration_s, window_s, window_s if step_s is None else step_s)


def _between(edges_s: Array) -> Windows:
    return Windows(pd.RangeIndex(len(edges_s) - 1, name="window"), edges_s[:-1], edges_s[1:])


def _sliding(duration_s: float, window_s: float, step_s: float) -> Windows:
    """Up to the first that reaches the end. It is cut there, and dropped if under half is left."""
    for name, seconds in (("window_s", window_s), ("step_s", step_s)):
        if not _is_seconds(seconds) or seconds <= 0:
            raise InputError(f"`{name}=` must be a number of seconds above 0; got {seconds!r}.")
    if (n_steps := max(duration_s - window_s, 0) / step_s) >= MOST_WINDOWS:
        raise InputError(f"that is past the limit of {MOST_WINDOWS:,} windows. Take longer steps.")
    starts = float(step_s) * np.arange(math.ceil(n_steps) + 1)
    starts = starts[(starts == 0) | (starts + window_s / 2 <= duration_s)]
    ends = np.minimum(starts + window_s, duration_s)
    return Windows(pd.RangeIndex(len(starts), name="window"), starts, ends)


def _named(windows: Named, duration_s: float) -> Windows:
    if not isinstance(windows, Mapping) or not windows:
        raise InputError(
            'windows must map names to a start and end in seconds, as {"rest": (0, 300)} does; '
            f"got {windows!r}."
        )
    for name, span in windows.items():
        bounds = tuple(span) if np.iterable(span) else ()
        if len(bounds) != 2 or not all(map(_is_seconds, bounds)) or not 0 <= bounds[0] < bounds[1]:
            raise InputError(
                f"the window {name!r} needs a start and a later end, in seconds from the "
                f"beginning; got {span!r}."
            )
        if bounds[0] >= duration_s:
            raise InputError(
                f"the window {name!r} starts at {bounds[0]:g} s, after the end at "
                f"{duration_s:g} s. Give times in seconds from the beginning."
            )
    starts, ends = np.array([tuple(span) for span in windows.values()], float).T
    return Windows(pd.Index(list(windows), name="window", tupleize_cols=False), starts, ends)


def _is_seconds(value: object) -> bool:
    return isinstance(value, Real) and math.isfinite(value)
