"""Bare arrays: NumPy's `.npy` and MATLAB's `.mat`."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from heartread.arrays import Array
from heartread.errors import InputError
from heartread.formats.channels import MOST_LOADED_BYTES, Channel, Hints, counts, select_ecg
from heartread.formats.patient import patient_of
from heartread.formats.time_column import TimeColumn, names_time, seconds_per
from heartread.leads import is_known_lead, names_ecg, names_other_signal
from heartread.recording import MAX_LEADS, MIN_FS, Recording, millivolts_per

_RATE = r"fs|sfreq|srate|sr|freq(uency)?|sampl\w{0,5}(rate|freq(uency)?)(_?hz)?"
_NAMES = r"(lead|chan(nel)?|sig(nal)?)?_?(names?|labels?)|leads?|channels?|desc(ription)?"
_UNITS = r"units?"
_SAMPLES_PER_BEAT = 20  # at the least, so that a shorter array may hold a number for each beat


def read_npy(path: Path, hints: Hints) -> Recording:
    def mapped() -> Array:  # anew for each read, or the pages read would stay in memory
        return _time_first(np.load(path, mmap_mode="r", allow_pickle=False))

    n_samples, n_columns = mapped().shape
    chosen = select_ecg([Channel("", "")] * n_columns, hints, list(mapped().T))
    return chosen.recording(
        lambda start, stop: mapped()[start:stop, chosen.indices] * chosen.to_millivolts,
        n_samples,
        hints.rate(None),
    )


@dataclass(frozen=True)
class _Variable:
    path: tuple[str, ...]
    """The structs around it, then its own name."""
    values: Array

    @property
    def name(self) -> str:
        return self.path[-1] if is_known_lead(self.path[-1]) else ".".join(self.path)


def read_mat(path: Path, hints: Hints) -> Recording:
    variables = list(_flattened(_load_mat(path)))
    arrays = [v for v in variables if v.values.dtype.kind in "iuf" and v.values.size >= MIN_FS]
    if not arrays:
        held = ", ".join(variable.name for variable in variables[:20]) or "no variables"
        raise InputError(f"no ECG found; the file holds: {held}. Save the samples as an array.")
    arrays = [v for v in arrays if _may_be_leads(v.values)] or arrays
    longest = max(len(_time_first(v.values)) for v in arrays)
    arrays = [v for v in arrays if len(_time_first(v.values)) * _SAMPLES_PER_BEAT > longest]
    channels, signals, homes = [], [], []
    for array in arrays:
        columns = list(_time_first(array.values).T)
        channels += _channels(array, len(columns), variables, arrays)
        signals += columns
        homes += [array] * len(columns)
    chosen = select_ecg(channels, hints, signals)
    ecg, n_samples = homes[chosen.indices[0]], len(signals[chosen.indices[0]])
    clocks = [
        (channel, times)
        for channel, times in zip(channels, signals, strict=True)
        if names_time(Channel(channel.name.split(".")[-1], "")) and len(times) == n_samples
    ]
    recording = chosen.recording_of(signals, hints.rate(_rate(ecg, variables, clocks)))
    said = (
        _nearest(name, ecg, variables) for name in (r"(patient|subject)_?id", "age", "sex|gender")
    )
    recording.patient = patient_of(*(found[0] if found else None for found in said))
    return recording


def _channels(
    array: _Variable, width: int, variables: list[_Variable], arrays: list[_Variable]
) -> list[Channel]:
    """Text describes the array that is alone in its struct, or the file's only array."""
    home = array.path[:-1]
    others = [v for v in arrays if v is not array and not counts(_time_first(v.values)[:, 0])]
    texts = [v for v in variables if v.values.dtype.kind == "U"]
    beside = [v for v in texts if v.path[: len(home)] == home]
    if any(other.path[: len(home)] == home for other in others):
        beside = []
    names = _nearest(_NAMES, array, beside if others else texts)
    if len(names) != width or is_known_lead(array.name) or counts(_time_first(array.values)[:, 0]):
        names = [array.name] if width == 1 else [f"{array.name} {n + 1}" for n in range(width)]
    units = _nearest(_UNITS, array, texts)
    if len(units) != width:
        units = units * width if len(units) == 1 and millivolts_per(units[0]) else [""] * width
    return [Channel(name.strip(), unit.strip()) for name, unit in zip(names, units, strict=True)]


def _nearest(pattern: str, to: _Variable, variables: list[_Variable]) -> list[Any]:
    """The values of the variable of such a name that shares the most structs with `to`."""

    def closeness(variable: _Variable) -> tuple[int, int]:
        pairs = zip(variable.path[:-1], to.path[:-1], strict=False)
        return sum(a == b for a, b in pairs), -len(variable.path)

    named = [
        variable
        for variable in variables
        if re.fullmatch(pattern, variable.path[-1], re.I) and variable.values.size <= MAX_LEADS
    ]
    return list(max(named, key=closeness).values.ravel().tolist()) if named else []


def _rate(
    ecg: _Variable, variables: list[_Variable], clocks: list[tuple[Channel, Array]]
) -> float | None:
    numbers = [v for v in variables if v.values.dtype.kind in "iuf" and v.values.size == 1]
    if rate := _nearest(_RATE, ecg, numbers):
        return float(rate[0])
    # BIOPAC's export gives the interval between samples.
    interval, units = _nearest("isi", ecg, numbers), _nearest("isi_units", ecg, variables)
    if interval and units and (unit := seconds_per(str(units[0]))):
        return float(1 / (interval[0] * unit))
    for channel, times in clocks:
        if counts(times):
            clock = TimeColumn(Channel(channel.name, ""), is_clock=False)
            clock.add(times.astype(float))
            if clock.pieces():
                raise InputError(
                    f"{channel.name} jumps in time. Fill the gaps with NaN, or save it as CSV."
                )
            return clock.rate()
    return None


def _load_mat(path: Path) -> dict[str, Any]:
    from scipy.io import loadmat, matlab, whosmat

    if matlab.matfile_version(path)[0] == 2:
        raise InputError("this is a version 7.3 file. Save it again with MATLAB's option -v7.")
    if 8 * sum(math.prod(shape) for _, shape, _ in whosmat(path)) > 2 * MOST_LOADED_BYTES:
        raise InputError("its arrays are past the limit of 250 million numbers. Save them as .npy.")
    loaded = loadmat(path, simplify_cells=True)
    return {name: value for name, value in loaded.items() if not name.startswith("__")}


def _flattened(fields: dict[str, Any], around: tuple[str, ...] = ()) -> Iterator[_Variable]:
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from _flattened(value, (*around, name))
        elif isinstance(value, list):
            # Without names, the elements of a struct array could as well be patients as leads.
            for number, element in enumerate(value, 1):
                if isinstance(element, dict) and _names_a_channel(element):
                    yield from _flattened(element, (*around, f"{name}({number})"))
        else:
            values = np.asarray(value)
            if values.dtype == object and all(isinstance(cell, str) for cell in values.flat):
                values = values.astype(str)
            yield _Variable((*around, name), values)


def _names_a_channel(fields: dict[str, Any]) -> bool:
    texts = (text for name, text in fields.items() if re.fullmatch(_NAMES, name, re.IGNORECASE))
    return any(isinstance(t, str) and (names_ecg(t) or names_other_signal(t)) for t in texts)


def _may_be_leads(values: Array) -> bool:
    shape = values.squeeze().shape
    return len(shape) == 1 or (len(shape) == 2 and min(shape) <= MAX_LEADS)


def _time_first(values: Array) -> Array:
    """No ECG has more leads than samples, so either way round will do."""
    values = values.squeeze()
    if values.dtype.kind not in "iuf" or values.ndim not in (1, 2):
        raise InputError(
            f"it holds a {values.dtype} array of shape {values.shape}. "
            "Save one recording to a file, as numbers in the shape (time,) or (time, leads)."
        )
    if not _may_be_leads(values):
        raise InputError(
            f"an array of shape {values.shape} is past the limit of {MAX_LEADS} leads. "
            "Save one recording to a file."
        )
    if values.ndim == 1:
        return values[:, None]
    return values.T if values.shape[0] < values.shape[1] else values
