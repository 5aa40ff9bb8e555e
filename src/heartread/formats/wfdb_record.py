"""WFDB records: a `.hea` header and the signal files that it names."""

import math
from collections import defaultdict
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from heartread.arrays import Array
from heartread.errors import InputError
from heartread.formats.channels import Channel, Hints, Selection, cut_short, select_ecg
from heartread.formats.gaps import Part, of_parts
from heartread.formats.patient import patient_in
from heartread.formats.wfdb_text import PlainHeader, plain_header, record_line
from heartread.recording import RangeReader, Recording, check_length, millivolts_per

_GAP = "~"
_DEFAULT_GAIN, _MISSING = 200, -32768
_SAMPLE_BYTES: dict[str, int | Fraction] = {
    "8": 1,
    "80": 1,
    "16": 2,
    "61": 2,
    "160": 2,
    "24": 3,
    "32": 4,
    "212": Fraction(3, 2),
    "310": Fraction(4, 3),
    "311": Fraction(4, 3),
}


def read_wfdb(path: Path, hints: Hints) -> Recording:
    header = _header(path)
    segments = _segments(path, header)
    signals = segments[0].header.signals if segments else ()
    chosen = select_ecg([Channel(s.name or "", s.units or "") for s in signals], hints)
    fastest = max(signals[index].samples_per_frame or 1 for index in chosen.indices)
    # Where the record line omits the rate, wfdb would assume 250 Hz.
    has_rate = isinstance(header, PlainHeader) or len(record_line(path)) > 2
    fs = hints.rate(header.fs * fastest if has_rate else None)
    check_length((header.n_frames or 0) * fastest, fs)

    parts, n_missing, has_gains = [], 0, True
    layout = signals if segments[0].n_frames == 0 else None
    for segment in segments:
        leads = segment.leads_of(chosen, layout)
        if not leads or segment.n_frames == 0 or not segment.files:
            continue
        n_whole = segment.n_whole_frames(leads)
        n_missing += max((segment.n_frames or 0) - n_whole, 0) * fastest
        has_gains &= all(lead.signal.adc_gain for lead in leads)
        read = segment.reader(leads, fastest)
        columns = [lead.column for lead in leads]
        parts.append(Part(segment.onset * fastest, n_whole * fastest, columns, read))
    if not any(part.n_samples for part in parts):
        raise InputError("the record is truncated: it holds no ECG samples. Copy it again.")
    chosen = chosen if has_gains else chosen.uncalibrated()
    if hasattr(header, "segments"):
        n_frames = sum(segment.n_frames for segment in header.segments)
        recording = of_parts(chosen, parts, n_frames * fastest, fs)
    else:
        recording = chosen.recording(parts[0].read, parts[0].n_samples, fs)
    files = [path, *(s.path for s in segments), *(f for s in segments for f in s.files.values())]
    recording.files = tuple(dict.fromkeys(files))
    recording.warnings += (cut_short(n_missing / fs),) if n_missing else ()
    recording.start = header.base_datetime or header.base_time
    recording.patient = patient_in(header.comments, recording.start)
    return recording


@dataclass(frozen=True)
class _Lead:
    column: int
    """In the recording."""
    index: int
    """Among the segment's signals."""
    signal: Any
    to_millivolts: float


class _Segment:
    """A header that lists signals: a whole record, or a stretch of one with its own units."""

    def __init__(self, path: Path, header: Any, onset: int, n_frames: int | None) -> None:
        self.path, self.header, self.onset, self.n_frames = path, header, onset, n_frames
        if len(header.signals) != header.n_signals:
            raise InputError(
                f"{path.name} promises {header.n_signals} signals and lists {len(header.signals)}. "
                "Copy it again."
            )
        self.sharing = defaultdict(list)
        """The indices of the signals in each signal file."""
        for index, signal in enumerate(header.signals):
            self.sharing[signal.file_name].append(index)
        self.files = {name: _beside(path, name) for name in sorted(self.sharing) if name != _GAP}

    def leads_of(self, chosen: Selection, layout: tuple[Any, ...] | None) -> list[_Lead]:
        """The chosen signals that are here. Under a layout header they are found by name."""
        leads = []
        for column, wanted in enumerate(chosen.indices):
            index = wanted if layout is None else self._index_of(wanted, layout)
            if index is None:
                continue
            signal, scale = self.header.signals[index], float(chosen.to_millivolts[column])
            own = millivolts_per(signal.units or "") or scale
            leads.append(_Lead(column, index, signal, math.copysign(own, scale)))
        return leads

    def _index_of(self, wanted: int, layout: tuple[Any, ...]) -> int | None:
        name = layout[wanted].name
        namesakes = [at for at, signal in enumerate(self.header.signals) if signal.name == name]
        n_before = sum(signal.name == name for signal in layout[:wanted])
        return namesakes[n_before] if n_before < len(namesakes) else None

    def n_whole_frames(self, leads: list[_Lead]) -> int:
        """No more than the header promises, and fewer if the recorder died."""
        counts = [self.n_frames] if self.n_frames else []
        for name in {lead.signal.file_name for lead in leads}:
            signals = [self.header.signals[index] for index in self.sharing[name]]
            if size := _SAMPLE_BYTES.get(signals[0].format):
                n_bytes = self.files[name].stat().st_size - (signals[0].byte_offset or 0)
                per_frame = sum(signal.samples_per_frame or 1 for signal in signals)
                n_frames = max(n_bytes // (size * per_frame), 0)
                if n_frames < (self.n_frames or 0):  # whole groups of packed samples, and skew
                    n_frames -= n_frames % size.denominator + max(s.skew or 0 for s in signals)
                counts.append(max(n_frames, 0))
        return min(counts) if counts else len(self._decoded(leads, 1, 0, None))

    def reader(self, leads: list[_Lead], fastest: int) -> RangeReader:
        if fastest == 1 and (read_plain := self._plain_reader(leads)):
            return read_plain
        if not self.header.n_frames:  # wfdb reads a range only where the header gives the length
            whole = self._decoded(leads, fastest, 0, None)
            return lambda start, stop: whole[start:stop].copy()

        def read_range(start: int, stop: int) -> Array:
            first, skipped = divmod(start, fastest)
            frames = self._decoded(leads, fastest, first, math.ceil(stop / fastest))
            return frames[skipped : skipped + stop - start]

        return read_range

    def _decoded(self, leads: list[_Lead], fastest: int, start: int, stop: int | None) -> Array:
        import wfdb

        indices = [lead.index for lead in leads]
        record = wfdb.read_record(
            self.path, layout="expanded", start=start, stop=stop, channels=indices
        )
        stretched = [
            _stretch(values, lead.signal.samples_per_frame or 1, fastest) * lead.to_millivolts
            for values, lead in zip(record.signals.values, leads, strict=True)
        ]
        return np.stack(stretched).T

    def _plain_reader(self, leads: list[_Lead]) -> RangeReader | None:
        """Most records are one file of 16-bit rows. wfdb would parse the header for each read."""
        name = leads[0].signal.file_name
        indices = self.sharing[name]
        signals = [self.header.signals[index] for index in indices]
        if any(lead.index not in indices for lead in leads) or any(
            s.format != "16" or s.skew or (s.samples_per_frame or 1) > 1 for s in signals
        ):
            return None
        file, offset, width = self.files[name], signals[0].byte_offset or 0, len(signals)
        columns = [indices.index(lead.index) for lead in leads]
        baselines = np.array([[lead.signal.baseline or 0] for lead in leads], float)
        gains = np.array([[(x.signal.adc_gain or _DEFAULT_GAIN) / x.to_millivolts] for x in leads])

        def read_range(start: int, stop: int) -> Array:
            rows = np.fromfile(
                file, "<i2", (stop - start) * width, offset=offset + 2 * width * start
            )
            stored = rows.reshape(stop - start, width).T[columns]
            samples = stored - baselines
            samples /= gains
            if stored.min() == _MISSING:
                samples[stored == _MISSING] = np.nan
            return np.asarray(samples.T)

        return read_range


def _header(path: Path) -> Any:
    if plain := plain_header(path.read_bytes().decode("latin-1")):
        return plain
    import wfdb

    return wfdb.read_header(path)


def _segments(path: Path, header: Any) -> list[_Segment]:
    """The first lists every channel."""
    if not hasattr(header, "segments"):
        return [_Segment(path, header, 0, header.n_frames or None)]
    segments, onset = [], 0
    for listed in header.segments:
        if listed.name != _GAP:
            part = _beside(path, f"{listed.name}.hea")
            segments.append(_Segment(part, _header(part), onset, listed.n_frames))
        onset += listed.n_frames
    return segments


def _beside(header: Path, name: str) -> Path:
    if Path(name).name != name:
        raise InputError(
            f"the header points outside its folder, at {name}. Put the file beside it."
        )
    path = header.with_name(name)
    if not path.is_file():
        raise InputError(f"the header needs {name}, which is missing. Put it in the same folder.")
    return path


def _stretch(lead: Array, per_frame: int, fastest: int) -> Array:
    if per_frame == fastest:
        return lead
    positions = np.arange(len(lead) // per_frame * fastest) * per_frame / fastest
    stretched: Array = np.interp(positions, np.arange(len(lead)), lead)
    return stretched
