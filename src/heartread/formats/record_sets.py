"""Many records from one argument: files, folders, recordings, or one array of them all."""

import os
import re
import zipfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from heartread.arrays import Array
from heartread.errors import InputError, blamed_on, check_extra
from heartread.formats import file_to_open, read
from heartread.formats.channels import Channel, Hints, select_ecg
from heartread.formats.folders import find_recordings
from heartread.leads import TWELVE
from heartread.recording import MAX_LEADS, Recording, as_names, check_rate, checked_scale

_HDF5 = (".h5", ".hdf5", ".hdf")
_RATE_NAME = re.compile(r"fs|sfreq|sampl\w*(rate|freq\w*)", re.IGNORECASE)
_MOST_UNPACKED_BYTES = 8_000_000_000
_SHAPE = "(records, time, leads), or (records, time) for one lead"


@dataclass(frozen=True, eq=False)
class Record:
    name: str
    path: Path | None
    """None unless it has a file of its own."""
    open: Callable[[], Recording]

    @property
    def key(self) -> Path | str:
        """The same however its path is spelled."""
        return self.path.resolve() if self.path else self.name


One = Recording | Array | str | os.PathLike[str]
Records = One | Iterable[One | Record]


def open_records(
    source: Records, hints: Hints, ignore: Callable[[Path], bool] = lambda _: False
) -> list[Record]:
    """The records in `source`, in order. No signal is read until one is opened.

    Args:
        source: A folder, a file, a `Recording`, or several of these. Or one array
            `(records, time, leads)`, or its `.npy`, `.npz` or HDF5 file.
        hints: The rate, unit and leads, where the records do not give them.
        ignore: Says which files within a folder to pass over.

    Example:
        >>> records = open_records(np.zeros((3, 1000)), Hints(fs=100, leads=["I"]))
        >>> [record.name for record in records], records[0].open().duration_s
        (['record 0', 'record 1', 'record 2'], 10.0)
    """
    if isinstance(source, np.ndarray):
        return _array_records(source, "record {}", hints)
    if isinstance(source, str | os.PathLike) and is_array_file(Path(source), alone=True):
        return _file_records(Path(source), hints)
    items = [source] if isinstance(source, Recording | str | os.PathLike) else source
    if not isinstance(items, Iterable) or hasattr(items, "columns"):
        raise InputError(
            f"records must be a folder, files, Recordings or an array; got {type(source).__name__}."
        )
    return [record for at, item in enumerate(items) for record in _of(item, at, hints, ignore)]


def is_array_file(path: Path, alone: bool = False) -> bool:
    """Whether it holds many records. Among other files, a table of two axes is one recording."""
    if path.suffix.lower() != ".npy" or not path.is_file():
        return path.suffix.lower() in (".npz", *_HDF5)
    with blamed_on(path):
        shape = np.load(path, mmap_mode="r", allow_pickle=False).shape
    return len(shape) > 2 or (alone and len(shape) == 2)


def _of(item: Any, at: int, hints: Hints, ignore: Callable[[Path], bool]) -> list[Record]:
    if isinstance(item, Record):
        return [item]
    if isinstance(item, Recording):
        whole_file = item.files[0] if item.files else None
        name = item.name if item.name != "recording" else f"record {at}"
        return [Record(name, whole_file, partial(in_leads, item, hints.leads))]
    if not isinstance(item, str | os.PathLike):
        return _array_records(np.asarray(item)[None], f"record {at}", hints)
    path = Path(item)
    if is_array_file(path):
        return _file_records(path, hints)
    files = (
        [f for f, _ in find_recordings([path], ignore)] if path.is_dir() else [file_to_open(path)]
    )
    return [Record(str(f), f, partial(read, f, hints.fs, hints.units, hints.leads)) for f in files]


def in_leads(recording: Recording, leads: Sequence[str] | None) -> Recording:
    if leads is None:
        return recording
    chosen = select_ecg([Channel(name, "mV") for name in recording.leads], Hints(leads=leads))
    view = recording.viewed(lambda start, stop: recording.read(start, stop)[:, chosen.indices])
    view.leads = Recording(np.zeros((1, len(chosen.leads))), view.fs, chosen.leads).leads
    return view


def _file_records(path: Path, hints: Hints) -> list[Record]:
    with blamed_on(path):
        if not path.is_file():
            raise InputError("there is no such file. Check the path.")
        if path.suffix.lower() == ".npy":
            values, fs = np.load(path, mmap_mode="r", allow_pickle=False), None
        else:
            values, fs = _from_hdf5(path) if path.suffix.lower() in _HDF5 else _from_npz(path)
        name = path.name.replace("{", "{{").replace("}", "}}") + "[{}]"
        return _array_records(values, name, hints, fs)


def _from_npz(path: Path) -> tuple[Array, float | None]:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > _MOST_UNPACKED_BYTES:
            raise InputError("it unpacks to more than the limit of 8 GB. Save it as .npy or HDF5.")
    with np.load(path, allow_pickle=False) as archive:
        arrays = {name: archive[name] for name in archive.files}
    return _signals(arrays), _stated_rate(arrays)


def _from_hdf5(path: Path) -> tuple[Any, float | None]:
    check_extra("formats", "h5py")
    import h5py

    file, arrays = h5py.File(path), {}

    def note(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset):
            arrays[name] = item

    file.visititems(note)
    signals = _signals(arrays)
    return signals, _stated_rate({**arrays, **file.attrs, **signals.attrs})


def _signals(arrays: Mapping[str, Any]) -> Any:
    """The one array of three axes or, failing that, of two with the second long enough."""
    numbers = {name: a for name, a in arrays.items() if a.dtype.kind in "iuf"}
    found = [name for name, a in numbers.items() if a.ndim == 3]
    found = found or [name for name, a in numbers.items() if a.ndim == 2 and a.shape[1] >= 500]
    if len(found) != 1:
        held = ", ".join(f"{name} {a.shape}" for name, a in list(arrays.items())[:20]) or "nothing"
        raise InputError(f"it must hold one array {_SHAPE}; it holds {held}.")
    return arrays[found[0]]


def _stated_rate(values: Mapping[str, Any]) -> float | None:
    named = (np.asarray(v) for name, v in values.items() if _RATE_NAME.fullmatch(name))
    return next((float(v.item()) for v in named if v.size == 1 and v.dtype.kind in "iuf"), None)


def _array_records(values: Any, name: str, hints: Hints, fs: float | None = None) -> list[Record]:
    """`name` has a place for the record's index. No ECG has more leads than samples."""
    shape, asked = values.shape, None if hints.leads is None else as_names(hints.leads)
    n_leads = min(shape[1:]) if len(shape) == 3 else 1
    is_shaped = len(shape) in (2, 3) and 0 < n_leads <= MAX_LEADS < max(shape[1:]) and shape[0]
    if values.dtype.kind not in "iuf" or not is_shaped:
        raise InputError(f"the array must be numbers, {_SHAPE}; got {values.dtype} {shape}.")
    if fs is None and hints.fs is None:
        raise InputError("an array does not give its sampling rate. Pass it with `fs=`.")
    rate, units = check_rate(hints.rate(fs)), hints.units or "mV"
    checked_scale(units)

    def samples(index: int) -> Array:
        one = np.asarray(values[index])
        return one[:, None] if one.ndim == 1 else one if one.shape[1] == n_leads else one.T

    if asked and len(asked) == n_leads:
        names, asked = asked, None
    elif n_leads == len(TWELVE) and _is_standard_order(map(samples, range(min(shape[0], 9)))):
        names = list(TWELVE)
    else:
        raise InputError(
            f"an array {_SHAPE}, does not name its leads. This one, {shape}, has {n_leads}: "
            "give `leads=` a name for each, in order."
        )

    def open_one(index: int) -> Recording:
        recording = Recording(samples(index), rate, names, units)
        recording.name = name.format(index)
        return in_leads(recording, asked)

    return [Record(name.format(at), None, partial(open_one, at)) for at in range(shape[0])]


def _is_standard_order(records: Iterable[Array]) -> bool:
    """Whether the third and fourth columns follow from the first two as III and aVR do."""
    verdicts = []
    for record in records:
        one, two, three, avr = np.nan_to_num(record[:, :4].astype(float)).T
        misfit = np.std(two - one - three) + np.std(one + two + 2 * avr)
        verdicts.append(misfit < 0.25 * (np.std(one) + np.std(two)))
    return bool(np.mean(verdicts) > 0.5)
