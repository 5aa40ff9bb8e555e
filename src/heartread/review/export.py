"""A corrected recording as a WFDB record with annotations, which `train` takes as it is."""

import filecmp
import re
import shutil
from datetime import datetime, time
from pathlib import Path

import numpy as np

from heartread.analysis import Analysis
from heartread.arrays import Array
from heartread.files import escaped
from heartread.recording import Recording
from heartread.results.annotations import annotation_bytes
from heartread.results.receipts import FileSet, Signal, digest_of

_REMARK = "# Model-labelled by heartread, with a reviewer's corrections. Source:"
_SUFFIXES = (".hea", ".dat", ".atr")
_WRITING_S, _WRITING_S_PER_BEAT = 0.25, 2e-5
_LARGEST, _MISSING = 32767, -32768


def export_record(analysis: Analysis, folder: Path, name: str, with_date: bool = False) -> Path:
    """Writes the header, signal and `.atr` file, and returns the header.

    The start's time of day is kept. Its date can identify a patient, and is kept on request.
    """
    recording, stem = analysis.recording, re.sub(r"[^A-Za-z0-9_-]", "_", name)
    remark = f"{_REMARK} {' '.join(analysis.identity.lead_digests)}\n"
    header, labels = folder / f"{stem}.hea", folder / f"{stem}.atr"

    def vouch(path: Path) -> bool:
        return _looks_unchanged(path, header, remark, analysis.summary.n_beats)

    signal = Signal.of(recording, analysis.identity)
    files = FileSet(folder, stem, _SUFFIXES, signal, recording.files, vouch)
    is_unproven = ".atr" in files.check(_SUFFIXES) and files.receipt() is None
    with files.writing(_SUFFIXES) as scratch:
        first = [stem, len(recording.leads), f"{recording.fs:.10g}", recording.n_samples]
        lines = [" ".join(map(str, [*first, *_start_fields(recording.start, with_date)]))]
        lines += [f"{stem}.dat {line}" for line in _write_signal(recording, scratch[".dat"])]
        scratch[".hea"].write_text("\n".join([*lines, remark]), "ascii", errors="replace")
        scratch[".atr"].write_bytes(annotation_bytes(analysis, opening_rhythm=True))
        if is_unproven and not filecmp.cmp(labels, scratch[".atr"], shallow=False):
            shutil.copy2(labels, folder / f"{stem}.atr.{digest_of(labels)[:8]}.earlier")
    return header


def _start_fields(start: datetime | time | None, with_date: bool) -> list[str]:
    if start is None:
        return []
    fields = [f"{start:%H:%M:%S}" + f".{start.microsecond:06}" * bool(start.microsecond)]
    return [*fields, f"{start:%d/%m/%Y}"] if with_date and isinstance(start, datetime) else fields


def _looks_unchanged(path: Path, header: Path, remark: str, n_beats: int) -> bool:
    """For an export without a receipt, as 0.3.0 left it.

    Other models made its labels, so there is nothing to compare them with, but an edit leaves a
    file newer than its header. Copying a folder can hide that, so the caller keeps the labels too.
    """
    if not (header.is_file() and header.read_text("latin-1").endswith(remark)):
        return False
    delay_s = path.stat().st_mtime - header.stat().st_mtime
    return delay_s <= _WRITING_S + _WRITING_S_PER_BEAT * n_beats


def _write_signal(recording: Recording, path: Path) -> list[str]:
    """In format 16, piece by piece. Returns the header's fields for each lead."""
    low, high = np.full((2, len(recording.leads)), np.nan)
    for piece in map(_finite, recording.pieces()):
        low, high = np.fmin(low, np.fmin.reduce(piece)), np.fmax(high, np.fmax.reduce(piece))
    ranges = np.where(high > low, high - low, 1)
    gains = np.array([float(f"{gain:.3g}") for gain in 1.98 * _LARGEST / ranges])
    baselines = np.round(np.nan_to_num(-gains * (low + high) / 2))
    checksums, first = np.zeros(len(gains), np.int64), None
    with path.open("wb") as file:
        for piece in map(_finite, recording.pieces()):
            counts = np.nan_to_num(np.round(piece * gains + baselines), nan=_MISSING).astype("<i2")
            checksums += counts.sum(axis=0, dtype=np.int64)
            first = counts[0] if first is None else first
            file.write(counts.tobytes())
    assert first is not None
    columns = zip(gains, baselines, first, checksums.astype(np.int16), recording.leads, strict=True)
    return [
        f"16 {np.format_float_positional(gain, trim='-')}({baseline:.0f})/mV 16 0 {initial} "
        f"{checksum} 0 {escaped(' '.join(lead.split()))}"
        for gain, baseline, initial, checksum, lead in columns
    ]


def _finite(piece: Array) -> Array:
    return np.where(np.isfinite(piece), piece, np.nan)
