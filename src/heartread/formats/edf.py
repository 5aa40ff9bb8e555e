"""EDF and BDF files, and their `+` forms.

edfio reads the header. The samples are taken from the data records here, since edfio would load
a whole BDF file and keeps the times of an interrupted recording to itself.
"""

import warnings
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, time
from pathlib import Path
from typing import Any

import edfio
import numpy as np

from heartread.arrays import Array
from heartread.errors import InputError
from heartread.formats.channels import Channel, Hints, cut_short, select_ecg
from heartread.formats.gaps import with_gaps
from heartread.formats.patient import patient_of
from heartread.recording import Patient, Recording

_BLOCK = 256  # bytes of header for the file, and again for each signal
_N_RECORDS, _N_SIGNALS = slice(236, 244), slice(252, 256)
_BEFORE_COUNTS = 216  # bytes for each signal, before the fields of samples per record
_ANNOTATIONS = (b"EDF Annotations", b"BDF Annotations")
_MOST_MAPPED_BYTES = 32_000_000


def read_edf(path: Path, hints: Hints) -> Recording:
    records = _Records.of(path)
    with warnings.catch_warnings(action="ignore"):  # it is given only the first record
        parse = edfio.read_bdf if records.sample_bytes == 3 else edfio.read_edf
        edf = parse(records.beginning(), header_encoding="latin-1")
        start = _start(edf)
    chosen = select_ecg([Channel(s.label, s.physical_dimension) for s in edf.signals], hints)
    chosen, stated = chosen.fastest([signal.sampling_frequency for signal in edf.signals])
    signals = [edf.signals[index] for index in chosen.indices]
    scales = [_scale(signal) for signal in signals]
    if None in scales:
        chosen = chosen.uncalibrated()
    gains, offsets = np.transpose([scale or (1, 0) for scale in scales]) * chosen.to_millivolts
    per_record = signals[0].samples_per_data_record

    def read_range(start: int, stop: int) -> Array:
        first, skipped = divmod(start, per_record)
        leads = [records.samples(index, first, -(-stop // per_record)) for index in chosen.indices]
        stored = np.stack(leads)[:, skipped : skipped + stop - start]
        return np.asarray((stored * gains[:, None] + offsets[:, None]).T)

    fs = hints.rate(stated)
    if edf.reserved[3:5] == "+D" and records.annotations:
        bounds = np.arange(records.n_whole + 1) * per_record
        recording = with_gaps(chosen, read_range, bounds, records.onsets() * fs, fs)
    else:
        recording = chosen.recording(read_range, records.n_whole * per_record, fs)
    recording.start, recording.patient = start, _patient(edf, start)
    # A count of -1 or 0 promises nothing: the recorder had not closed the file.
    if records.n_promised > records.n_whole:
        recording.warnings += (cut_short((records.n_promised - records.n_whole) * per_record / fs),)
    elif 0 < records.n_promised < records.n_whole:
        recording.warnings += ("The file is longer than its header says. All of it is read.",)
    return recording


@dataclass(frozen=True)
class _Records:
    """Where each signal lies in a data record."""

    path: Path
    header_bytes: int
    record_bytes: int
    sample_bytes: int
    signals: list[slice]
    annotations: list[slice]
    n_promised: int
    n_whole: int

    @classmethod
    def of(cls, path: Path) -> _Records:
        with path.open("rb") as file:
            fixed = file.read(_BLOCK)
            n = int(fixed[_N_SIGNALS])
            fields = file.read(_BLOCK * max(n, 0))
        width = 3 if fixed[0] == 0xFF else 2
        sizes = np.frombuffer(fields, "S8", n, _BEFORE_COUNTS * n).astype(int) * width
        ends = np.cumsum(sizes).tolist()
        places = [slice(*edges) for edges in zip([0, *ends], ends, strict=False)]
        is_note = [label.strip() in _ANNOTATIONS for label in np.frombuffer(fields, "S16", n)]
        signals = [place for place, note in zip(places, is_note, strict=True) if not note]
        notes = [place for place, note in zip(places, is_note, strict=True) if note]
        header_bytes = _BLOCK * (n + 1)
        n_whole = (path.stat().st_size - header_bytes) // ends[-1]
        if n_whole < 1:
            raise InputError("the file is truncated: it holds no whole data record. Copy it again.")
        promised = int(fixed[_N_RECORDS])
        return cls(path, header_bytes, ends[-1], width, signals, notes, promised, n_whole)

    def beginning(self) -> bytes:
        with self.path.open("rb") as file:
            return file.read(self.header_bytes + self.record_bytes)

    def samples(self, signal: int, first: int, stop: int) -> Array:
        stored = self._bytes(self.signals[signal], first, stop).reshape(-1, self.sample_bytes)
        if self.sample_bytes == 2:
            return stored.view("<i2").ravel()
        padded = np.pad(stored, ((0, 0), (1, 0)))  # below the lowest byte, to keep the sign
        return np.asarray(padded.view("<i4").ravel() >> 8)

    def onsets(self) -> Array:
        """Seconds from the first data record to each, which its first annotation gives."""
        notes = self._bytes(self.annotations[0], 0, self.n_whole)
        onsets = np.array([float(note.tobytes().split(b"\x14")[0]) for note in notes])
        return np.asarray(onsets - onsets[0])

    def _bytes(self, place: slice, first: int, stop: int) -> Array:
        found = np.empty((stop - first, place.stop - place.start), np.uint8)
        # Mapped a part at a time, as every page read stays resident until its map is dropped.
        most = max(_MOST_MAPPED_BYTES // self.record_bytes, 1)
        for at in range(0, len(found), most):
            rows, offset = found[at : at + most], (first + at) * self.record_bytes
            shape = (len(rows), self.record_bytes)
            mapped = np.memmap(self.path, np.uint8, "r", self.header_bytes + offset, shape)
            rows[:] = mapped[:, place]
        return found


def _scale(signal: Any) -> tuple[float, float] | None:
    """Gain and offset; None where the header's ranges are blank or empty."""
    with suppress(ValueError, ZeroDivisionError):
        span = signal.physical_max - signal.physical_min
        if gain := span / (signal.digital_max - signal.digital_min):
            return gain, signal.physical_min - gain * signal.digital_min
    return None


def _start(edf: edfio.Edf | edfio.Bdf) -> datetime | time:
    try:
        return edf.startdatetime
    except ValueError:  # the date is anonymised
        return edf.starttime


def _patient(edf: Any, start: datetime | time) -> Patient:
    """Only from a field in EDF+'s form: any other is free text, which may be a name."""
    fields = edf.local_patient_identification.split()
    if len(fields) < 4 or fields[1] not in ("F", "M", "X"):
        return Patient()
    return patient_of(fields[0], sex=fields[1], born=fields[2], start=start)
