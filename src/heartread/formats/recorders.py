"""Recorders' own formats, through ecgdatakit: MUSE, Sierra, aECG, SCP-ECG, ISHNE and others."""

import re
import struct
import warnings
from binascii import crc_hqx
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from heartread.arrays import Array
from heartread.errors import InputError, check_extra
from heartread.formats.channels import DAMAGED, Channel, Hints, check_size, cut_short, select_ecg
from heartread.formats.patient import patient_of
from heartread.recording import Recording

_ISHNE, _ISHNE_FIXED_BYTES, _ISHNE_LARGEST_NOTE = b"ISHNE1.0", 522, 10_000_000
_SIERRA_STORED_S, _SIERRA_ECG_S = 11, 10
_LEAD_FAULT = -32768
_SCP_POINTERS, _SCP_SECTION_HEAD, _SCP_LEADS_SECTION = 22, 16, 3


def read_recorder_file(path: Path, hints: Hints) -> Recording:
    with path.open("rb") as file:
        head = file.read(4096)
    if not head.startswith(_ISHNE):
        check_size(path)
    if _xml_root(head) == "CardiologyXML":
        from heartread.formats.cardiosoft import read_cardiosoft

        return read_cardiosoft(path, hints)
    check_extra("formats", "ecgdatakit")
    if head.startswith(_ISHNE):
        return _read_ishne(path, head, hints)
    if head[16:22] == b"SCPECG" and (mended := _scp_numbered_from_one(path.read_bytes())):
        record, complaints = _parse_content(mended, ".scp")
    else:
        record, complaints = _parse(path, head)
    chosen = select_ecg(list(map(_channel, record.leads)), hints)
    chosen, fs = chosen.fastest([lead.sampling_rate for lead in record.leads])
    signals = [_physical(lead, lead.samples) for lead in record.leads]
    if record.source_format == "sierra_xml" and len(signals[0]) == _SIERRA_STORED_S * fs:
        signals = [signal[: int(_SIERRA_ECG_S * fs)] for signal in signals]  # then a test pulse
    return _described(chosen.recording_of(signals, hints.rate(fs)), record, complaints)


def _described(recording: Recording, record: Any, complaints: tuple[str, ...]) -> Recording:
    recording.start = record.recording.date and record.recording.date.replace(tzinfo=None)
    said = record.patient
    recording.patient = patient_of(
        said.patient_id, said.age, said.sex, said.birth_date, recording.start
    )
    recording.warnings += complaints
    return recording


def _xml_root(head: bytes) -> str | None:
    text = head.decode("latin-1").replace("\0", "")
    root = re.search(r"<([A-Za-z][\w:.-]{0,60})", text) if "<" in text[:8] else None
    return root[1] if root else None


def _scp_numbered_from_one(original: bytes) -> bytes | None:
    """Some recorders number their samples from 0, which ecgdatakit refuses. None for others."""
    pointer = _SCP_POINTERS + 10 * _SCP_LEADS_SECTION
    _, length, position = struct.unpack_from("<HII", original, pointer)
    content, section = bytearray(original), slice(position - 1, position - 1 + length)
    body = section.start + _SCP_SECTION_HEAD
    for at in range(body + 2, body + 2 + 9 * content[body], 9) if length else ():
        first, last = struct.unpack_from("<II", content, at)
        if first == 0:  # 10,000 samples are written as 0 to 9,999, or as 0 to 10,000
            struct.pack_into("<II", content, at, 1, last + last % 2)
    if content == original:
        return None
    for span in (section, slice(0, int.from_bytes(original[2:6], "little"))):
        # Each checksum changes as its bytes did, so that one that was wrong stays wrong.
        change = crc_hqx(original[span][2:], 0xFFFF) ^ crc_hqx(content[span][2:], 0xFFFF)
        (stored,) = struct.unpack_from("<H", content, span.start)
        struct.pack_into("<H", content, span.start, stored ^ change)
    return bytes(content)


def _parse_content(content: bytes, suffix: str) -> tuple[Any, tuple[str, ...]]:
    with TemporaryDirectory() as folder:
        (copy := Path(folder, f"copy{suffix}")).write_bytes(content)
        return _parse(copy, content[:4096])


def _parse(path: Path, head: bytes) -> tuple[Any, tuple[str, ...]]:
    import ecgdatakit

    if ecgdatakit.FileParser.detect_format(path) is None:
        root = _xml_root(head)
        held = f"XML with the root element {root}" if root else "data in an unknown format"
        raise InputError(
            f"no ECG found; the file holds {held}. Export it as aECG, SCP-ECG, DICOM, EDF or CSV."
        )
    with warnings.catch_warnings(record=True, action="always") as caught:
        record = ecgdatakit.FileParser.parse(path, auto_scale=False)
    # Their words may quote the patient's details, so only the fact is passed on.
    damaged = any(re.search("checksum|crc|truncat", str(w.message), re.I) for w in caught)
    return record, (DAMAGED,) * damaged


def _channel(lead: Any) -> Channel:
    return Channel(lead.label, lead.resolution_unit if lead.is_raw else lead.units)


def _physical(lead: Any, stored: Array) -> Array:
    if not lead.is_raw:
        return stored
    scaled = stored * float(lead.resolution) + lead.offset
    return np.asarray(np.where(stored == _LEAD_FAULT, np.nan, scaled))


def _read_ishne(path: Path, head: bytes, hints: Hints) -> Recording:
    """ecgdatakit would load a whole Holter, so it gets the header and a few samples."""
    note_bytes, promised = np.frombuffer(head, "<u4", 2, offset=10).tolist()
    offset = _ISHNE_FIXED_BYTES + note_bytes
    if note_bytes > _ISHNE_LARGEST_NOTE or offset > path.stat().st_size:
        raise InputError(f"the header promises {note_bytes:,} bytes of notes. Copy the file again.")
    n_leads = int.from_bytes(head[156:158], "little")
    with path.open("rb") as file:
        record, complaints = _parse_content(file.read(offset + 2 * n_leads), ".ecg")
    chosen = select_ecg(list(map(_channel, record.leads)), hints)
    n_samples = (path.stat().st_size - offset) // (2 * n_leads)

    def read_range(start: int, stop: int) -> Array:
        count, first = (stop - start) * n_leads, offset + 2 * n_leads * start
        stored = np.fromfile(path, "<i2", count, offset=first).reshape(-1, n_leads)
        leads = [_physical(record.leads[at], stored[:, at]) for at in chosen.indices]
        return np.asarray(np.column_stack(leads) * chosen.to_millivolts)

    fs = hints.rate(record.leads[0].sampling_rate)
    recording = _described(chosen.recording(read_range, n_samples, fs), record, complaints)
    # Writers count per lead or in all, and some state the most that the recorder can hold.
    if promised > n_samples and promised != n_samples * n_leads:
        per_lead = promised // n_leads if promised >= n_samples * n_leads else promised
        recording.warnings += (cut_short((per_lead - n_samples) / fs),)
    return recording
