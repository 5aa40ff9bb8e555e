"""GE CardioSoft's XML, as in UK Biobank."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
from defusedxml import ElementTree

from heartread.errors import InputError
from heartread.formats.channels import Channel, Hints, select_ecg
from heartread.formats.patient import patient_of
from heartread.recording import Recording

_DATE, _TIME = ("Year", "Month", "Day"), ("Hour", "Minute", "Second")
_MISSING = -32768


def read_cardiosoft(path: Path, hints: Hints) -> Recording:
    root = ElementTree.parse(path).getroot()
    strip = root.find(".//StripData")  # not MedianSamples, which holds one beat
    holders = (
        [] if strip is None else [e for e in strip.iter() if e.find("WaveformData") is not None]
    )
    if not holders:
        raise InputError("no ECG found; the file holds no StripData. Export it with waveforms.")
    waveforms = holders[0].findall("WaveformData")
    resolution, rate = strip.find(".//Resolution"), strip.findtext(".//SampleRate")
    step, units = 1.0, "adu"
    if resolution is not None:
        step, units = float(resolution.text), resolution.get("units", "uV").removesuffix("perLsb")
    stored = [np.array((w.text or "").replace(",", " ").split(), float) for w in waveforms]
    signals = [np.where(counts == _MISSING, np.nan, counts * step) for counts in stored]
    chosen = select_ecg([Channel(w.get("lead", ""), units) for w in waveforms], hints)
    recording = chosen.recording_of(signals, hints.rate(float(rate) if rate else None))
    if len(holders) > 1:
        recording.warnings += (f"The file holds {len(holders)} strips. Only the first is read.",)
    recording.start = _moment(root, "ObservationDateTime", _DATE + _TIME)
    code, age, sex = (root.findtext(f"PatientInfo/{name}") for name in ("PID", "Age", "Gender"))
    if (stated := root.find("PatientInfo/Age")) is not None:
        age = f"{age} {stated.get('units', '')}"
    born = _moment(root, "PatientInfo/BirthDateTime", _DATE)
    recording.patient = patient_of(code, age, sex, born, recording.start)
    return recording


def _moment(root: Element, place: str, fields: tuple[str, ...]) -> datetime | None:
    with suppress(ValueError):
        text = " ".join(root.findtext(f"{place}/{field}", "") for field in fields)
        return datetime.strptime(text, "%Y %m %d %H %M %S"[: 3 * len(fields) - 1])
    return None
