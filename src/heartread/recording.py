"""`Recording`: ECG leads in millivolts at a known rate, read by range."""

# Without this, inspect.signature raises NameError on the types imported under TYPE_CHECKING.
from __future__ import annotations

import copy
import math
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import cache, cached_property, lru_cache, partial
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from heartread.arrays import Array
from heartread.errors import InputError, blamed_on, printable
from heartread.leads import polarity, usual_spelling

if TYPE_CHECKING:
    from heartread.report.plot import Plot

MIN_FS, MAX_FS = 100, 20_000
MAX_LEADS = 64
MAX_DAYS = 60
_MOST_KEPT = 2_000_000
_MOST_PICKLED = 250_000  # of samples that could be read again instead
_MILLIVOLTS = {"v": 1e3, "mv": 1.0, "uv": 1e-3, "μv": 1e-3, "nv": 1e-6}
_SPELLED_OUT = {"volt": "v", "millivolt": "mv", "microvolt": "uv", "nanovolt": "nv"}

RangeReader = Callable[[int, int], Array]


@lru_cache(maxsize=256)
def millivolts_per(units: str) -> float | None:
    """How many millivolts one unit is; None if it is no unit of voltage."""
    word = units.strip().casefold()
    return _MILLIVOLTS.get(_SPELLED_OUT.get(word.removesuffix("s"), word))


def checked_scale(units: str) -> float:
    scale = millivolts_per(units) if isinstance(units, str) else None
    if scale is None:
        raise InputError(f"`units=` must be V, mV, uV or nV; got {units!r}.")
    return scale


def check_rate(fs: object) -> float:
    if not isinstance(fs, Real) or not MIN_FS <= float(fs) <= MAX_FS:
        raise InputError(
            f"the sampling rate (`fs=`) must be from {MIN_FS} to {MAX_FS} Hz; got {fs!r}."
        )
    return float(fs)


def check_width(n_leads: int) -> None:
    if not 1 <= n_leads <= MAX_LEADS:
        raise InputError(
            f"{n_leads} leads is past the limit of 1 to {MAX_LEADS}. "
            "Samples must run down the rows, with one column for each lead."
        )


def check_length(n_samples: float, fs: float) -> None:
    if n_samples > MAX_DAYS * 86400 * fs:
        raise InputError(f"the recording is past the limit of {MAX_DAYS} days. Split it.")


@dataclass(frozen=True)
class Patient:
    """What a file says of its patient; None where it does not. Names are never read."""

    id: str | None = None
    age: float | None = None
    """In years, when the ECG was recorded."""
    sex: Literal["male", "female"] | None = None


class Recording:
    """One ECG, from samples in memory. `heartread.read` makes one from a file.

    Args:
        samples: An array of shape `(time,)` or `(time, leads)`, with NaN where signal is missing;
            or a pandas DataFrame or Series, whose columns name the leads. Columns that hold
            times, counters or other signals are left out, as they are from a file.
        fs: The sampling rate in Hz. A DataFrame with a time column or index may leave it out.
        leads: A name for each column of an array. For a DataFrame, the columns to use, or new
            names for them.
        units: `V`, `mV`, `uV` or `nV`. A column named like `II (uV)` keeps its own.
        start: When the first sample was taken, as a `datetime`, a `time` or ISO 8601 text.

    Attributes:
        fs: The sampling rate in Hz.
        leads: The leads' names, in the order of the columns that `read` gives.
        n_samples: The length in samples.
        duration_s: The length in seconds.
        start: When the first sample was taken; a `time` if the date is unknown, or None.
        patient: The `id`, `age` and `sex` that the file gives, each None if it does not.
        calibrated: False if the file has no voltage scale.
        warnings: What was assumed, left out or missing when the file was read.

    Example:
        >>> import numpy as np
        >>> recording = Recording(np.zeros((5000, 2)), fs=500, leads=["II", "V1"])
        >>> recording.crop(2, 6).read().shape
        (2000, 2)
    """

    fs: float
    leads: tuple[str, ...]
    n_samples: int
    start: datetime | time | None = None
    patient: Patient = Patient()
    calibrated: bool = True
    """False where the file says that it has no voltage scale, so that sizes mean nothing."""
    gaps: Array = np.empty((0, 2), int)
    """Sorted `[start, stop)` samples that are known, without reading, to be NaN in every lead."""
    files: tuple[Path, ...] = ()
    """The files it is read from, first the one that was named."""
    is_part: bool = False  # whether `crop` has left some of it out
    warnings: tuple[str, ...] = ()
    _name: str | None = None
    _reader: RangeReader
    _reopen: Callable[[], Recording] | None = None

    def __init__(
        self,
        samples: ArrayLike,
        fs: float | None = None,
        leads: Sequence[str] | None = None,
        units: str = "mV",
        start: datetime | time | str | None = None,
    ) -> None:
        scale = checked_scale(units)
        names = None if leads is None else as_names(leads)
        pandas = sys.modules.get("pandas")  # no DataFrame can exist unless it is imported
        if pandas and isinstance(samples, pandas.DataFrame | pandas.Series):
            from heartread.formats.frames import read_frame

            vars(self).update(vars(read_frame(samples, fs, names, units)))
        else:
            values = as_columns(samples)
            if names is None:
                names = [f"ECG{number + 1}" for number in range(values.shape[1])]
            if len(names) != values.shape[1]:
                raise InputError(
                    f"`leads=` has {len(names)} names for {values.shape[1]} columns of samples. "
                    "Give one name for each column."
                )
            self._describe(len(values), fs, names)
            signs = np.array([polarity(name) for name in names])
            self._reader = _InMemory(values, scale if signs.min() > 0 else scale * signs)
        if start is not None:
            self.start = _checked_start(start)

    @classmethod
    def lazy(cls, reader: RangeReader, n_samples: int, fs: float, leads: Sequence[str]) -> Self:
        """A recording whose samples are fetched on demand, as for a format of your own.

        Args:
            reader: Takes `start` and `stop`, and gives those samples as `(time, leads)` millivolts.
            n_samples: The length in samples.
            fs: The sampling rate in Hz.
            leads: A name for each column.

        Example:
            >>> import numpy as np
            >>> Recording.lazy(lambda start, stop: np.zeros((stop - start, 1)), 2500, 250, ["II"])
            <Recording recording: 10 s, 250 Hz, ('II',)>
        """
        recording = cls.__new__(cls)
        recording._describe(n_samples, fs, leads)
        recording._reader = _Kept(reader, n_samples) if recording.is_short else reader
        return recording

    def _describe(self, n_samples: int, fs: float | None, leads: Sequence[str]) -> None:
        self.fs = check_rate(fs)
        if not n_samples or not leads:
            raise InputError("the recording holds no samples. Check how it was exported.")
        check_width(len(leads))
        check_length(n_samples, self.fs)
        self.n_samples = int(n_samples)
        self.leads = tuple(usual_spelling(printable(str(name).strip())) for name in leads)

    @property
    def duration_s(self) -> float:
        return self.n_samples / self.fs

    @property
    def is_short(self) -> bool:
        # Whether its samples are few enough to stay in memory once they are read.
        return self.n_samples * len(self.leads) <= _MOST_KEPT

    @property
    def name(self) -> str:
        # What its results are called: the file's name without its suffix, unless it is set.
        return printable(self._name or (self.files[0].stem if self.files else "recording"))

    @name.setter
    def name(self, name: str) -> None:
        self._name = name

    def read(self, start: int = 0, stop: int | None = None) -> Array:
        """A range of samples as `(time, leads)` millivolts, cut to the recording.

        Args:
            start: The first sample's number, from 0.
            stop: The number after the last. By default, the recording's end.

        Example:
            >>> Recording([100, -50, 25], fs=250, units="uV").read(1).tolist()
            [[-0.05], [0.025]]
        """
        start = max(start, 0)
        stop = self.n_samples if stop is None else min(stop, self.n_samples)
        if stop <= start:
            return np.empty((0, len(self.leads)))
        if not self.files or isinstance(self._reader, View):  # its source names the file
            return self._reader(start, stop)
        with blamed_on(self.files[0]):
            return self._reader(start, stop)

    def pieces(self, n_values: int = 500_000) -> Iterator[Array]:
        # The whole recording in order, about `n_values` numbers at a time.
        size = math.ceil(n_values / len(self.leads))
        for start in range(0, self.n_samples, size):
            yield self.read(start, start + size)

    def crop(self, start_s: float = 0, end_s: float | None = None) -> Self:
        """A part of the recording, whose times count from its own beginning. Nothing is read.

        Args:
            start_s: Where the part begins, in seconds.
            end_s: Where it ends. Left out, or past the end, it is the recording's end.

        Example:
            >>> Recording([0.0] * 2500, fs=250, start="2024-03-05 10:00").crop(4, 9).start
            datetime.datetime(2024, 3, 5, 10, 0, 4)
        """
        end = self.duration_s if end_s is None else end_s
        first = stop = 0
        if isinstance(start_s, Real) and isinstance(end, Real) and 0 <= start_s < end:
            first, stop = (round(min(at, self.duration_s) * self.fs) for at in (start_s, end))
        if stop <= first:
            raise InputError(
                f"`start_s=` and `end_s=` must be seconds, in that order, within the recording's "
                f"{self.duration_s:g} s; got {start_s!r} and {end_s!r}."
            )
        if isinstance(self._reader, _InMemory):
            part = self.viewed(_InMemory(self._reader.values[first:stop], self._reader.scale))
        else:
            part = self.viewed(_From(self, first))
        part.n_samples = stop - first
        part.is_part = self.is_part or part.n_samples < self.n_samples
        gaps = self.gaps.clip(first, stop) - first
        part.gaps = gaps[gaps[:, 0] < gaps[:, 1]]
        part.start = _later(self.start, first / self.fs)
        return part

    def plot(
        self,
        start_s: float = 0,
        end_s: float | None = None,
        leads: str | Sequence[str] | None = None,
    ) -> Plot:
        """The signal on ECG paper, which shows itself in a notebook.

        Args:
            start_s: Where to begin, in seconds from the start.
            end_s: Where to end, at most ten minutes later. By default, after ten seconds.
            leads: Their names. By default, the three that tell most.

        Example:
            >>> plot = Recording([0.0] * 2500, fs=250).plot(2, 6)
        """
        from heartread.report.plot import plot_recording

        return plot_recording(self, start_s, end_s, leads)

    def _repr_html_(self) -> str:
        from heartread.report.plot import recording_html

        return recording_html(self)

    def viewed(self, reader: RangeReader) -> Self:
        # The same recording, with its samples from `reader`.
        view = copy.copy(self)
        view._reader, view._reopen = reader, None
        return view

    def __copy__(self) -> Self:
        twin = type(self).__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        """A short recording travels with its samples, and a long one with the way to its file."""
        reader, n_values = self._reader, self.n_samples * len(self.leads)
        if isinstance(reader, _InMemory):
            pass
        elif n_values <= _MOST_PICKLED or (self.is_short and not self.files):
            reader = _InMemory(self.read(), 1.0)
        elif self._reopen:
            reader = _Reopened(self._reopen, _fingerprint(self))
        elif isinstance(reader, _Kept):
            reader = _InMemory(self.read(), 1.0)
        return vars(self) | {"_reader": reader, "_reopen": None}

    def __repr__(self) -> str:
        return f"<Recording {self.name}: {self.duration_s:g} s, {self.fs:g} Hz, {self.leads}>"


@dataclass(frozen=True, eq=False)
class _InMemory:
    values: Array
    scale: float | Array

    def __call__(self, start: int, stop: int) -> Array:
        return self.values[start:stop] * self.scale


class _Kept:
    """Reads a short recording once, as a report asks for it many times."""

    def __init__(self, reader: RangeReader, n_samples: int) -> None:
        self._whole = cache(partial(reader, 0, n_samples))

    def __call__(self, start: int, stop: int) -> Array:
        return self._whole()[start:stop].copy()


@dataclass(frozen=True, eq=False)
class View:
    """The base of readers that draw on another recording."""

    source: Recording


@dataclass(frozen=True, eq=False)
class _From(View):
    first: int

    def __call__(self, start: int, stop: int) -> Array:
        return self.source.read(self.first + start, self.first + stop)


@dataclass(frozen=True, eq=False)
class _Reopened:
    """Opens the file of an unpickled recording when its samples are first needed."""

    reopen: Callable[[], Recording]
    fingerprint: tuple[object, ...]

    @cached_property
    def _recording(self) -> Recording:
        recording = self.reopen()
        if _fingerprint(recording) != self.fingerprint:
            raise InputError("the file has changed since this recording was pickled. Read it anew.")
        return recording

    def __call__(self, start: int, stop: int) -> Array:
        return self._recording._reader(start, stop)

    def __reduce__(self) -> tuple[object, ...]:
        return _Reopened, (self.reopen, self.fingerprint)


def _fingerprint(recording: Recording) -> tuple[object, ...]:
    starts = np.linspace(0, recording.n_samples - 1000, 5).astype(int).tolist()
    probes = np.concatenate([recording.read(at, at + 1000) for at in starts])
    checksum = zlib.crc32(np.nan_to_num(probes).tobytes())
    return recording.n_samples, recording.fs, recording.leads, checksum


def _checked_start(start: object) -> datetime | time:
    if isinstance(start, np.datetime64):
        start = start.astype("datetime64[us]").item()
    if isinstance(start, str):
        for kind in (datetime, time):
            with suppress(ValueError):
                return kind.fromisoformat(start)
    if isinstance(start, datetime) and start == start:  # pandas' NaT is a datetime too
        return datetime.combine(start.date(), start.timetz())
    if isinstance(start, time):
        return start
    raise InputError(
        f"`start=` must be a datetime, a time or text like '2024-03-05 10:00'; got {start!r}."
    )


def _later(start: datetime | time | None, seconds: float) -> datetime | time | None:
    if isinstance(start, time):
        return (datetime.combine(date(2000, 1, 1), start) + timedelta(seconds=seconds)).timetz()
    return start and start + timedelta(seconds=seconds)


def as_names(leads: Sequence[str]) -> list[str]:
    return [leads] if isinstance(leads, str) else [str(name) for name in leads]


def as_columns(samples: ArrayLike) -> Array:
    try:
        values = np.asarray(samples)
        if np.ma.isMaskedArray(samples):
            values = np.ma.filled(np.ma.asarray(samples, dtype=float), np.nan)
        if values.dtype.kind not in "iuf":
            values = values.astype(float, casting="unsafe" if values.dtype == object else "safe")
    except (TypeError, ValueError) as error:
        raise InputError(f"samples must be an array of real numbers: {error}") from error
    if values.ndim not in (1, 2):
        raise InputError(f"samples must be (time,) or (time, leads); got shape {values.shape}.")
    return values[:, None] if values.ndim == 1 else values
