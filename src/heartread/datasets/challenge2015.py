"""The PhysioNet Challenge 2015: intensive-care alarms, and the pulse waves recorded with them."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import wfdb

from heartread.errors import InputError
from heartread.formats import blamed_on
from heartread.recording import Recording

AlarmKind = Literal["asystole", "bradycardia", "tachycardia", "vt", "vf"]
ALARM_S = 300.0
"""When the alarm sounds. What set it off began at most ten seconds before."""
_KINDS: dict[str, AlarmKind] = {
    "asystole": "asystole",
    "bradycardia": "bradycardia",
    "tachycardia": "tachycardia",
    "ventricular_tachycardia": "vt",
    "ventricular_flutter_fib": "vf",
}
_NOT_ECG = ("PLETH", "ABP", "RESP")
_PIECE_S = (240, 260)


@dataclass(frozen=True)
class Alarm:
    header: Path
    kind: AlarmKind
    is_true: bool
    """As the Challenge's experts judged it."""


def read_alarm(header: Path) -> Alarm:
    with blamed_on(header):
        comments = [line.strip("# ").lower() for line in wfdb.read_header(header).comments]
        kind = next((_KINDS[line] for line in comments if line in _KINDS), None)
        if kind is None or not {"true alarm", "false alarm"} & set(comments):
            raise InputError("the header names no alarm and its truth. Download it again.")
    return Alarm(header, kind, "true alarm" in comments)


def read_not_ecg(header: Path) -> Recording:
    """A pulse, pressure or breathing wave posing as one lead, 1 mV from lowest to highest."""
    with blamed_on(header):
        record = wfdb.read_record(header, layout="expanded")
    wave = record.signals.values[0]
    size = np.nanmax(wave) - np.nanmin(wave)
    return Recording((wave - np.nanmedian(wave)) / (size or 1), record.metadata.fs)


def cut_not_ecg(headers: Iterable[Path], out: Path) -> None:
    """Write 20 s of each whole, moving pulse, pressure and breathing wave as a record."""
    out.mkdir(parents=True, exist_ok=True)
    for header in headers:
        with blamed_on(header):
            fields = wfdb.read_header(header)
            start, stop = (round(second * fields.fs) for second in _PIECE_S)
            record = wfdb.read_record(header, layout="expanded", start=start, stop=stop)
        for signal, wave in zip(fields.signals, record.signals.values, strict=True):
            name = f"{header.stem}_{signal.name}"
            if signal.name in _NOT_ECG and np.ptp(wave) > 0 and not (out / f"{name}.hea").exists():
                wfdb.wrsamp(
                    name, fields.fs, [signal.units], [signal.name], wave[:, None], write_dir=out
                )
