"""AliveCor Kardia's ATC files: a signature, then blocks that each end in a checksum."""

import struct
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import numpy as np

from heartread.errors import InputError
from heartread.formats.channels import DAMAGED, Channel, Hints, check_size, select_ecg
from heartread.recording import Recording

_SIGNATURE, _FIRST_BLOCK = b"ALIVE\0\0\0", 12
_BLOCK_HEAD, _CHECKSUM = struct.Struct("<4sI"), struct.Struct("<I")
_LEADS = {
    b"ecg ": "I",
    b"ecg2": "II",
    b"ecg3": "III",
    b"ecg4": "aVR",
    b"ecg5": "aVL",
    b"ecg6": "aVF",
}
_DATE_BYTES = 32


def read_kardia(path: Path, hints: Hints) -> Recording:
    check_size(path)
    blocks, is_intact = _blocks(path.read_bytes())
    if b"fmt " not in blocks:
        raise InputError("the file has no block that gives its rate. Export it again.")
    coding, fs, nanovolts = struct.unpack_from("<BHH", blocks[b"fmt "])
    if coding != 1:
        raise InputError(f"its samples are in format {coding}, and only 1 (16-bit) is known.")
    stored = {lead: blocks[name] for name, lead in _LEADS.items() if name in blocks}
    n_samples = max(map(len, stored.values()), default=0) // 2
    signals = np.full((len(stored), n_samples), np.nan)
    for signal, block in zip(signals, stored.values(), strict=True):
        signal[: len(block) // 2] = np.frombuffer(block, "<i2", len(block) // 2) * float(nanovolts)
    chosen = select_ecg([Channel(lead, "nV") for lead in stored], hints)
    recording = chosen.recording_of(list(signals), hints.rate(fs))
    recording.warnings += () if is_intact else (DAMAGED,)
    with suppress(KeyError, ValueError):
        date = blocks[b"info"][:_DATE_BYTES].split(b"\0")[0].decode()
        recording.start = datetime.fromisoformat(date).replace(tzinfo=None)
    return recording


def _blocks(content: bytes) -> tuple[dict[bytes, bytes], bool]:
    """The blocks that are used, and whether each is whole and passes its checksum."""
    if not content.startswith(_SIGNATURE):
        raise InputError("this is not a Kardia ATC file: it does not begin with ALIVE.")
    blocks, is_intact, at = {}, True, _FIRST_BLOCK
    while at + _BLOCK_HEAD.size <= len(content):
        name, length = _BLOCK_HEAD.unpack_from(content, at)
        if not name.strip(b"\0"):  # padding
            break
        end = at + _BLOCK_HEAD.size + length
        if name in (b"fmt ", b"info", *_LEADS):
            blocks[name] = content[at + _BLOCK_HEAD.size : end]
            total = int(np.frombuffer(content[at:end], np.uint8).sum(dtype=np.uint32))
            is_intact &= content[end : end + _CHECKSUM.size] == _CHECKSUM.pack(total)
        at = end + _CHECKSUM.size
    return blocks, is_intact
