"""Choosing the ECG among a file's channels, by the file's words, its values and the user's."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from heartread.arrays import Array
from heartread.errors import InputError
from heartread.leads import (
    is_known_lead,
    names_bookkeeping,
    names_ecg,
    names_other_signal,
    polarity,
    usual_spelling,
)
from heartread.recording import RangeReader, Recording, checked_scale, millivolts_per

MOST_LOADED_BYTES = 1_000_000_000
"""For formats that can only be read whole."""
JUDGED_ROWS = 20_000
"""How many of a column's first values tell what it holds."""
DAMAGED = "The file fails its own checks, so it may be damaged or cut short."
_RATE_TOLERANCE = 0.01
_NO_VOLTAGE = {"adu", "adc", "au", "a.u.", "counts", "nu", "raw", "lsb"}
_OTHER_UNITS = re.compile(r"hg|h2o|%|°|deg|bpm|/|ohm|siemens|^(m?g|[uµμ]s|k?pa|hz|digital)$", re.I)
_SCALP_OR_SPARE = re.compile(r"fp[12z]|[cfp]z|exg\d", re.IGNORECASE)


@dataclass(frozen=True)
class Hints:
    """What the user says about a file, for where the file does not say."""

    fs: float | None = None
    units: str | None = None
    leads: Sequence[str] | None = None

    def rate(self, stated: float | None) -> float:
        if self.fs is None:
            if stated is None:
                raise InputError("the file does not give its sampling rate. Pass it with `fs=`.")
            return stated
        if stated is not None and abs(self.fs / stated - 1) > _RATE_TOLERANCE:
            raise InputError(
                f"the file gives a sampling rate of {stated:g} Hz, but `fs=` says {self.fs:g}. "
                "Leave `fs=` out, or correct the file."
            )
        return self.fs if stated is None else stated


@dataclass(frozen=True)
class Channel:
    name: str
    units: str
    gain: float = 1.0
    offset: float = 0.0
    """A table's number times `gain`, plus `offset`, is in `units`."""


@dataclass(frozen=True)
class Selection:
    """The channels that are ECG leads."""

    indices: list[int]
    leads: list[str]
    to_millivolts: Array
    warnings: tuple[str, ...]
    calibrated: bool

    def fastest(self, rates: Sequence[float]) -> tuple[Selection, float]:
        """The leads at the highest rate, and that rate. `rates` has one for each channel."""
        fs = max(rates[index] for index in self.indices)
        kept = [at for at, index in enumerate(self.indices) if rates[index] == fs]
        left_out = tuple(
            f"Lead {lead} is left out, as its rate is lower than the others'."
            for at, lead in enumerate(self.leads)
            if at not in kept
        )
        indices, leads = [self.indices[at] for at in kept], [self.leads[at] for at in kept]
        scales, warnings = self.to_millivolts[kept], self.warnings + left_out
        return Selection(indices, leads, scales, warnings, self.calibrated), fs

    def uncalibrated(self) -> Selection:
        warning = (
            "The file's samples have no voltage scale, so sizes in millivolts mean nothing. "
            "Beats and rhythm do not depend on it."
        )
        return replace(self, warnings=(*self.warnings, warning), calibrated=False)

    def recording(self, reader: RangeReader, n_samples: int, fs: float) -> Recording:
        recording = Recording.lazy(reader, n_samples, fs, self.leads)
        recording.warnings, recording.calibrated = self.warnings, self.calibrated
        return recording

    def recording_of(self, signals: Sequence[Array], fs: float) -> Recording:
        """From each channel's samples, which are already in memory."""
        leads = [signals[index] for index in self.indices]
        if len({len(lead) for lead in leads}) > 1:
            raise InputError(
                f"{', '.join(self.leads[:20])} differ in length. Choose among them with `leads=`."
            )

        def read_range(start: int, stop: int) -> Array:
            return np.asarray(np.column_stack([x[start:stop] for x in leads]) * self.to_millivolts)

        return self.recording(read_range, len(leads[0]), fs)


def select_ecg(
    channels: Sequence[Channel], hints: Hints, values: Sequence[Array] | None = None
) -> Selection:
    """`values`, one array for each channel, is for tables, whose columns may hold anything."""
    names = [channel.name for channel in channels]
    counters = [] if values is None else _counters(channels, values)
    likely = _likely_ecg(channels, counters, is_table=values is not None)
    marks = [] if values is None else _marks(channels, values, likely)
    if hints.leads is not None and len(hints.leads) == len(likely):
        marks = []
    indices = [index for index in likely if index not in marks]
    for number, index in enumerate((at for at in range(len(names)) if at not in counters), 1):
        names[index] = names[index] or f"ECG{number}"
    leads = [names[index] for index in indices]
    if hints.leads is not None:
        indices, leads = _as_asked(list(hints.leads), names, indices)
    if not indices:
        raise InputError(
            f"no ECG channel found; the file holds: {_listed(names) or 'no signals'}. "
            "If one is an ECG, name it with `leads=`."
        )
    units = [channels[index].units for index in indices]
    unstated = 1.0 if hints.units is None else checked_scale(hints.units)
    scales = [millivolts_per(unit) for unit in units]
    signed = [(s or unstated) * polarity(lead) for s, lead in zip(scales, leads, strict=True)]
    warnings: tuple[str, ...] = ()
    if marks and hints.leads is None:
        warnings += (
            f"Left out, as their values look like no ECG: {_listed([names[at] for at in marks])}. "
            "To use them, pass `leads=`.",
        )
    chosen = Selection(indices, leads, np.array(signed), warnings, True)
    if None not in scales or hints.units is not None:
        return chosen
    if any(unit.casefold() in _NO_VOLTAGE for unit in units):
        return chosen.uncalibrated()
    assumed = (
        "The file gives no voltage unit, so millivolts are assumed. Beats and rhythm do not "
        "depend on it, but strips and diagnoses do. Pass `units=`."
    )
    return replace(chosen, warnings=(*warnings, assumed))


def check_size(path: Path) -> None:
    if path.stat().st_size > MOST_LOADED_BYTES:
        raise InputError("the file is past this format's limit of 1 GB. Convert it to EDF or WFDB.")


def cut_short(missing_s: float) -> str:
    """The warning for a file that ends before its header says."""
    return f"The file is shorter than its header says: the last {missing_s:.6g} s are missing."


def counts(column: Array) -> bool:
    """Whether it moves one way, as a time or a counter does, even one that wraps or stalls.

    An ECG falls about as often as it rises.
    """
    steps = _steps(column)
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    if rises + falls < 5:
        return False
    if len(steps) < 1000:  # for so short a time an ECG may drift too, but not evenly
        usual = np.median(steps)
        return bool(np.mean(np.abs(steps - usual) < abs(usual) / 2) > 0.7)
    if min(rises, falls) <= 0.02 * (rises + falls):
        return True
    # A counter that wraps soon, or a phase, rises by one amount and falls back at a stroke.
    falls_twice = ((steps[1:] < 0) & (steps[:-1] < 0)).any()
    return bool(rises >= 3 * falls and not falls_twice)


def _steps(column: Array) -> Array:
    head = np.asarray(column[:JUDGED_ROWS], float)
    return np.asarray(np.diff(head[np.isfinite(head)]))


def _counters(channels: Sequence[Channel], values: Sequence[Array]) -> list[int]:
    unsure = (at for at, channel in enumerate(channels) if not is_known_lead(channel.name))
    return [at for at in unsure if counts(values[at])]


def _marks(channels: Sequence[Channel], values: Sequence[Array], likely: list[int]) -> list[int]:
    """Flags, event codes and readings that are held, beside a column that moves as a signal."""

    def is_stepwise(at: int) -> bool:
        moves = _steps(values[at]) != 0
        head = values[at][:JUDGED_ROWS]
        n_levels = len(np.unique(head[np.isfinite(head)]))
        is_held = not (moves[1:] & moves[:-1]).any()
        return bool(is_held or n_levels <= 2 or (n_levels <= 20 and moves.mean() < 0.05))

    def may_be_a_flat_lead(at: int) -> bool:
        name = channels[at].name
        is_like_others = not name or _stem(name) in {_stem(channels[at].name) for at in signals}
        return is_like_others and not _steps(values[at]).any()

    stepwise = [at for at in likely if not is_known_lead(channels[at].name) and is_stepwise(at)]
    signals = [at for at in likely if at not in stepwise]
    return [at for at in stepwise if not may_be_a_flat_lead(at)] if signals else []


def _stem(name: str) -> str:
    return name.rstrip("0123456789")


def _likely_ecg(channels: Sequence[Channel], counters: list[int], is_table: bool) -> list[int]:
    """Channels named as ECG; failing that, all that nothing marks as something else."""
    left = {at: channel for at, channel in enumerate(channels) if at not in counters}
    if named := [at for at, channel in left.items() if names_ecg(channel.name)]:
        return named
    if any(_SCALP_OR_SPARE.fullmatch(channel.name) for channel in channels):
        return []  # an EEG amplifier: only the user knows which input had the ECG
    left = {at: channel for at, channel in left.items() if not names_other_signal(channel.name)}
    plain = [
        at
        for at, channel in left.items()
        if not names_bookkeeping(channel.name)
        and (millivolts_per(channel.units) or channel.units.casefold() in {"", "?", *_NO_VOLTAGE})
    ]
    if plain or not is_table:
        return plain
    last = [at for at, channel in left.items() if not _OTHER_UNITS.search(channel.units)]
    return last if len({_stem(channels[at].name) for at in last}) == 1 else []


def _as_asked(asked: list[str], names: list[str], likely: list[int]) -> tuple[list[int], list[str]]:
    """Pick channels by name or, if the file names no lead, give its channels these names."""
    known = [usual_spelling(name).casefold() for name in names]
    wanted = [usual_spelling(name).casefold() for name in asked]
    if all(name in known for name in wanted):
        indices = list(dict.fromkeys(known.index(name) for name in wanted))
        return indices, [names[index] for index in indices]
    if len(asked) == len(likely) and not any(is_known_lead(names[index]) for index in likely):
        return likely, asked
    raise InputError(
        f"`leads=` asks for {', '.join(asked)}, but the file holds {_listed(names)}. "
        "Choose among those or, if the file names no leads, give one name for each ECG channel."
    )


def _listed(names: Sequence[str]) -> str:
    named = [name for name in names if name]
    return ", ".join(named if len(named) <= 24 else [*named[:12], "...", *named[-12:]])
