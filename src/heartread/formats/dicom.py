"""DICOM waveforms, whose leads may be stored in several groups, each with its own start."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.valuerep import DT
from pydicom.waveforms.numpy_handler import multiplex_array

from heartread.arrays import Array
from heartread.errors import InputError
from heartread.formats.channels import Channel, Hints, Selection, check_size, select_ecg
from heartread.formats.gaps import Part, of_parts
from heartread.formats.patient import patient_of
from heartread.leads import polarity
from heartread.recording import Recording, millivolts_per

# The MDC and SCP-ECG schemes number the leads alike (DICOM part 16, CID 3001).
_LEAD_CODE = re.compile(r"(?:MDC 2:|SCPECG 5\.6\.3-9-)(\d+)")
_LEADS = {
    **dict(enumerate(["I", "II", "V1", "V2", "V3", "V4", "V5", "V6", "V7"], 1)),
    **dict(enumerate(["V3R", "V4R", "V5R", "V6R"], 11)),
    **dict(enumerate(["Vx", "Vy", "Vz", "CC5", "CM5"], 16)),
    **dict(enumerate(["III", "aVR", "aVL", "aVF", "-aVR", "V8", "V9"], 61)),
}
_SINGLE_BEAT = re.compile(r"median|averag|repres", re.IGNORECASE)
_START_FIELDS = (
    ("AcquisitionDateTime",),
    ("ContentDate", "ContentTime"),
    ("StudyDate", "StudyTime"),
)

_Key = tuple[str, int]
"""A channel's name, and how many namesakes come before it in its group."""


@dataclass(frozen=True)
class _Group:
    index: int
    fs: float
    onset_s: float
    n_samples: int
    channels: dict[_Key, Channel]


def read_dicom(path: Path, hints: Hints) -> Recording:
    check_size(path)
    dataset = pydicom.dcmread(path, defer_size="1 MB")
    groups = _rhythm_groups(dataset)
    # A lead that is stored twice, as in a rhythm strip, belongs to the group where it is longest.
    homes = {key: group for group in groups for key in group.channels}
    keys = list(dict.fromkeys(k for g in sorted(groups, key=lambda g: g.index) for k in g.channels))
    chosen = select_ecg([homes[key].channels[key] for key in keys], hints)
    chosen, fs = chosen.fastest([homes[key].fs for key in keys])
    wanted = [keys[index] for index in chosen.indices]
    used = [group for group in groups if group.fs == fs and group.channels.keys() & set(wanted)]
    first_s = min(group.onset_s for group in used)
    parts = [_part(dataset, group, first_s, wanted, chosen) for group in used]
    recording = of_parts(chosen, parts, max(p.onset + p.n_samples for p in parts), hints.rate(fs))
    if start := _start(dataset):
        recording.start = start + timedelta(seconds=first_s)
    said = (dataset.get(f"Patient{name}") for name in ("ID", "Age", "Sex", "BirthDate"))
    code, age, sex, born = (str(value or "") for value in said)
    recording.patient = patient_of(code, age, sex, born, start)
    return recording


def _rhythm_groups(dataset: Any) -> list[_Group]:
    """The recording itself and not the median beat that is derived from it, shortest first."""
    stored = dataset.get("WaveformSequence")
    if not stored:
        held = getattr(dataset.get("SOPClassUID"), "name", "unknown content")
        raise InputError(
            f"no waveform found; the file holds: {held}. Export the ECG as a waveform."
        )
    ranks = [
        (
            bool(_SINGLE_BEAT.search(group.get("MultiplexGroupLabel") or "")),
            group.get("WaveformOriginality") == "DERIVED",
        )
        for group in stored
    ]
    best = min(ranks)
    groups = [_group(at, group) for at, group in enumerate(stored) if ranks[at] == best]
    return sorted(groups, key=lambda group: group.n_samples / group.fs)


def _group(index: int, stored: Any) -> _Group:
    channels, seen = {}, Counter[str]()
    for channel in map(_channel, stored.ChannelDefinitionSequence):
        channels[channel.name, seen[channel.name]] = channel
        seen[channel.name] += 1
    onset_s = float(stored.get("MultiplexGroupTimeOffset") or 0) / 1000
    fs = float(stored.SamplingFrequency)
    return _Group(index, fs, onset_s, stored.NumberOfWaveformSamples, channels)


def _channel(definition: Any) -> Channel:
    source: Any
    units: Any
    source, units = (
        next(iter(definition.get(name) or ()), {})
        for name in ("ChannelSourceSequence", "ChannelSensitivityUnitsSequence")
    )
    code = _LEAD_CODE.fullmatch(f"{source.get('CodingSchemeDesignator')} {source.get('CodeValue')}")
    words = [source.get("CodeMeaning"), definition.get("ChannelLabel")]
    if code and code[1] == "0":  # "Unspecified lead"
        words.reverse()
    # Such as "Lead I (Einthoven)" and "aVR, augmented voltage, right".
    described = re.split(r" ?[(,]", words[0] or words[1] or "")[0]
    name = _LEADS.get(int(code[1]), described) if code else described
    # Without a sensitivity, the samples are the converter's counts.
    return Channel(
        name, units.get("CodeValue") or ("" if "ChannelSensitivity" in definition else "adu")
    )


def _part(
    dataset: Any, group: _Group, first_s: float, wanted: list[_Key], chosen: Selection
) -> Part:
    samples = multiplex_array(dataset, group.index, as_raw=False)
    if padding := dataset.WaveformSequence[group.index].get("WaveformPaddingValue"):
        stored = multiplex_array(dataset, group.index)
        samples[stored == np.frombuffer(padding, stored.dtype, 1)[0]] = np.nan
    columns = [at for at, key in enumerate(wanted) if key in group.channels]
    scales = [
        (millivolts_per(group.channels[wanted[at]].units) or abs(chosen.to_millivolts[at]))
        * polarity(chosen.leads[at])
        for at in columns
    ]
    leads = samples[:, [list(group.channels).index(wanted[at]) for at in columns]] * scales

    def read_range(start: int, stop: int) -> Array:
        return np.asarray(leads[start:stop])

    return Part(round((group.onset_s - first_s) * group.fs), len(leads), columns, read_range)


def _start(dataset: Any) -> datetime | None:
    for names in _START_FIELDS:
        with suppress(ValueError):
            if dataset.get(names[0]):
                start = DT("".join(str(dataset.get(name) or "") for name in names))
                return datetime.combine(start.date(), start.time())
    return None
