"""`read()`: one entry point in front of a small reader for each file format."""

import io
import os
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import IO, Any

from heartread.errors import InputError
from heartread.errors import blamed_on as blamed_on
from heartread.formats.channels import Hints
from heartread.recording import Recording, as_names, check_rate

_TEXT = (".csv", ".tsv", ".txt")
# By name, so that a file costs the import of its own library alone.
READERS = {
    ".hea": "wfdb_record.read_wfdb",
    **dict.fromkeys([".edf", ".bdf"], "edf.read_edf"),
    ".npy": "numeric.read_npy",
    ".mat": "numeric.read_mat",
    **dict.fromkeys([*_TEXT, *(f"{suffix}.gz" for suffix in _TEXT)], "table_file.read_table"),
    ".xlsx": "workbook.read_workbook",
    ".parquet": "frames.read_parquet",
    ".acq": "biopac.read_biopac",
    ".atc": "kardia.read_kardia",
    **dict.fromkeys([".dcm", ".dicom"], "dicom.read_dicom"),
    **dict.fromkeys([".xml", ".scp", ".ecg", ".mwf", ".xle"], "recorders.read_recorder_file"),
}
_FORMAT_NAMES = {
    "wfdb": "hea",
    "numpy": "npy",
    "matlab": "mat",
    "excel": "xlsx",
    "ishne": "ecg",
    "biopac": "acq",
    "kardia": "atc",
}
_BESIDE_HEADERS = (".dat", ".mat", ".ecg")

Content = bytes | bytearray | memoryview | IO[bytes] | IO[str] | io.IOBase


def read(
    path: str | os.PathLike[str] | Content,
    fs: float | None = None,
    units: str | None = None,
    leads: Sequence[str] | None = None,
    format: str | None = None,
) -> Recording:
    """Open an ECG file. A long one is read by range, as its samples are needed.

    Args:
        path: The file's path, an open file, or its content as bytes.
        fs: The sampling rate in Hz, where the file does not give it.
        units: `V`, `mV`, `uV` or `nV`, where the file does not say.
        leads: The channels to use, by name; or names for the channels of a file that has none.
        format: The suffix that such files have, as in `csv`, `edf` or `xml`. An open file and
            bytes need it. For a path it takes the place of the path's own suffix.

    Raises:
        InputError: The file cannot be used. The message names the cause and the remedy.

    Example:
        >>> content = b"II (uV)\\n" + b"-85\\n120\\n" * 1000
        >>> read(content, fs=250, format="csv")
        <Recording recording: 8 s, 250 Hz, ('II',)>
    """
    hints = Hints(fs, units, None if leads is None else as_names(leads))
    if fs is not None:
        check_rate(fs)
    suffix = None if format is None else _suffix_of_format(format)
    if not isinstance(path, str | os.PathLike):
        return _read_content(path, suffix, hints)
    file = file_to_open(Path(path)) if suffix in (None, ".hea") else Path(path)
    suffix = suffix or suffix_of(file)
    with blamed_on(file):
        recording = _open(file.absolute(), suffix, hints)
    recording.name = stem_of(file)
    recording.files = recording.files or (file.absolute(),)
    recording._reopen = partial(_open, file.absolute(), suffix, hints)
    return recording


def _open(file: Path, suffix: str, hints: Hints) -> Recording:
    if not file.is_file():
        if file.is_dir():
            raise InputError("this is a folder. Name one of its files.")
        raise InputError("there is no such file. Check the path.")
    if suffix not in READERS:
        raise InputError(f"this kind of file is not supported. Use one of {', '.join(READERS)}.")
    if not file.stat().st_size:
        raise InputError("the file is empty. Copy or export it again.")
    module, _, reader = READERS[suffix].partition(".")
    recording: Recording = getattr(import_module(f"{__name__}.{module}"), reader)(file, hints)
    return recording


def _read_content(content: Any, suffix: str | None, hints: Hints) -> Recording:
    from heartread.formats.private_copy import PrivateCopy

    if not isinstance(content, bytes | bytearray | memoryview) and not hasattr(content, "read"):
        raise InputError(
            f"read needs a path, an open file or bytes; got {type(content).__name__}. "
            "For samples in memory, use heartread.Recording(samples, fs)."
        )
    if suffix is None:
        raise InputError("an open file or bytes need their format, as in `format='csv'`.")
    if suffix == ".hea":
        raise InputError("a WFDB record is several files. Give the path of its header.")
    with blamed_on(f"the {suffix[1:]} data"):
        copy = PrivateCopy(content, suffix)
        recording = _open(copy.path, suffix, hints)
        if recording.is_short:
            recording.read()  # which keeps the samples, so that the copy can go
        else:
            recording._reopen = partial(_open_copy, copy, suffix, hints)
    return recording


def _open_copy(copy: Any, suffix: str, hints: Hints) -> Recording:
    return _open(copy.path, suffix, hints)


def _suffix_of_format(format: str) -> str:
    name = str(format).lower().lstrip(".")
    suffix = f".{_FORMAT_NAMES.get(name, name)}"
    if suffix not in READERS:
        known = ", ".join(suffix[1:] for suffix in READERS)
        raise InputError(f"`format=` must be one of {known}; got {format!r}.")
    return suffix


def suffix_of(path: Path) -> str:
    """In lower case, and whole where it has two parts, as `.csv.gz` does."""
    suffix = path.suffix.lower()
    both = "".join(path.suffixes[-2:]).lower() if suffix == ".gz" else suffix
    return both if both in READERS else suffix


def stem_of(path: Path) -> str:
    return path.name[: len(path.name) - len(suffix_of(path))]


def is_supported(path: Path) -> bool:
    return suffix_of(path) in READERS


def file_to_open(path: Path) -> Path:
    """A WFDB record may be named by its stem or its signal file."""
    suffix = suffix_of(path)
    if path.name and (suffix in _BESIDE_HEADERS or suffix not in READERS):
        stem = path.stem if suffix in _BESIDE_HEADERS else path.name
        if (header := path.with_name(f"{stem}.hea")).is_file():
            return header
    return path
