"""Interrupted recordings: stored pieces put back at their true times, with NaN between."""

from dataclasses import dataclass

import numpy as np

from heartread.arrays import Array
from heartread.errors import InputError
from heartread.formats.channels import Selection
from heartread.recording import RangeReader, Recording, check_length


def with_gaps(
    chosen: Selection, read_stored: RangeReader, bounds: Array, onsets: Array, fs: float
) -> Recording:
    """Piece `i` is the stored samples `bounds[i]:bounds[i + 1]`, due at sample `onsets[i]`."""
    check_length(onsets[-1], fs)
    onsets, lengths = np.round(onsets).astype(int), np.diff(bounds)
    ends = onsets + lengths
    if (onsets[1:] < ends[:-1] - 1).any():
        raise InputError("parts of the recording overlap in time. Export the file again.")
    reader = _Spaced(read_stored, bounds, onsets, len(chosen.leads))
    recording = chosen.recording(reader, int(ends[-1]), fs)
    recording.gaps = np.column_stack([ends[:-1], onsets[1:]])[ends[:-1] < onsets[1:]]
    return recording


@dataclass(frozen=True, eq=False)
class _Spaced:
    read_stored: RangeReader
    bounds: Array
    onsets: Array
    n_leads: int

    def __call__(self, start: int, stop: int) -> Array:
        first, last = np.searchsorted(self.onsets, [start, stop - 1], side="right") - 1
        onsets, bounds = self.onsets[first : last + 1], self.bounds[first : last + 2]
        samples = np.full((stop - start, self.n_leads), np.nan)
        low = min(bounds[0] + start - onsets[0], bounds[1])
        high = min(bounds[-2] + stop - onsets[-1], bounds[-1])
        if low < high:
            shifts = np.repeat(onsets - bounds[:-1], np.diff(bounds.clip(low, high)))
            rows = np.arange(low, high) + shifts - start
            inside = rows < len(samples)  # rounding may make two pieces share a sample
            samples[rows[inside]] = self.read_stored(int(low), int(high))[inside]
        return samples


@dataclass(frozen=True, eq=False)
class Part:
    """Some leads of a recording over some of its time."""

    onset: int
    n_samples: int
    columns: list[int]
    read: RangeReader


def of_parts(chosen: Selection, parts: list[Part], n_samples: int, fs: float) -> Recording:
    """Where parts overlap, the later in the list is used."""
    check_length(n_samples, fs)
    onsets = np.array([part.onset for part in parts], int)
    ends = onsets + np.array([part.n_samples for part in parts], int)

    def read_range(start: int, stop: int) -> Array:
        samples = np.full((stop - start, len(chosen.leads)), np.nan)
        for at in np.flatnonzero((onsets < stop) & (ends > start)):
            part, first, last = parts[at], max(start, int(onsets[at])), min(stop, int(ends[at]))
            piece = part.read(first - part.onset, last - part.onset)
            samples[first - start : last - start, part.columns] = piece
        return samples

    recording = chosen.recording(read_range, n_samples, fs)
    order = np.argsort(onsets)
    reached = np.maximum.accumulate([0, *ends[order]])
    gaps = np.column_stack([reached, [*onsets[order], n_samples]])
    recording.gaps = gaps[gaps[:, 0] < gaps[:, 1]]
    return recording
