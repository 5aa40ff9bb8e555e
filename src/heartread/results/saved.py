"""`load()`: an analysis from its files, without the models."""

import json
import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from pydantic import ValidationError

from heartread.analysis import Analysis
from heartread.analysis.content import FORMAT_VERSION
from heartread.arrays import Array, within
from heartread.beats.quality import State
from heartread.beats.reading import Reading, new_beats
from heartread.beats.stretches import Stretch
from heartread.beats.vocabulary import KINDS
from heartread.diagnosis.conclusion import Conclusion, Finding
from heartread.diagnosis.measurements import Amplitudes, Measurements
from heartread.diagnosis.statements import Diagnosis
from heartread.errors import InputError
from heartread.formats import blamed_on
from heartread.models import Model, shipped
from heartread.recording import Recording
from heartread.results.document import Results
from heartread.results.names import BEATS_SUFFIX
from heartread.results.receipts import Signal
from heartread.rhythm.episodes import Episode, Severity, spans_of_kind
from heartread.rhythm.variability import intervals_of
from heartread.variability.intervals import Intervals

_KIND_OF_NAMES = {kind.label + kind.type: at for at, kind in enumerate(KINDS) if kind.label}


@dataclass(frozen=True)
class SavedResting:
    """What the files keep of `Analysis.resting`."""

    start_s: float
    end_s: float
    lead_set: str
    diagnoses: list[Diagnosis]
    measurements: Measurements
    amplitudes: dict[str, Amplitudes]
    left_out: dict[str, str]
    conclusion: Conclusion


class SavedAnalysis(Analysis):
    """Its figures are those that were stored, whichever version of heartread found them."""

    stored: Results
    _text: bytes
    _table: pd.DataFrame

    def __init__(self, path: Path, recording: Recording | None = None) -> None:
        text, stored = _read_json(path)
        beats_path = path.with_suffix(BEATS_SUFFIX)
        with blamed_on(beats_path):
            table = _read_beats(beats_path)
            reading = _reading(table, stored)
        vars(self).update(
            stored=stored,
            _text=text,
            _table=table,
            name=path.stem,
            has_signal=recording is not None,
            recording=_WithoutSignal(stored) if recording is None else recording,
            reading=reading,
            episodes=stored.episodes,
            summary=stored.summary,
            warnings=stored.warnings,
            reviewed=stored.reviewed,
            n_corrections=stored.n_corrections,
            resting=_resting(stored),
            lead_quality=stored.lead_quality,
            holter=stored.holter,
        )

    @property
    def beat_columns(self) -> dict[str, Array]:
        """The stored ones, with those that earlier versions lacked."""
        return super().beat_columns | {name: self._table[name].to_numpy() for name in self._table}

    @property
    def stored_columns(self) -> list[str]:
        return list(self._table)

    @cached_property
    def _intervals(self) -> Intervals:
        if "nn" not in self._table:
            return super()._intervals
        return intervals_of(self.reading, self._table["nn"].to_numpy(bool))

    @property
    def _delineator(self) -> Model:
        return shipped("waves")

    @property
    def signal(self) -> Signal | None:
        """None for results of 0.3.0, which did not name theirs."""
        return Signal(**self.stored.signal.model_dump()) if self.stored.signal else None

    def to_dict(self, patient_details: bool = False) -> dict[str, Any]:
        """As it was stored, and so with the patient's details if those were."""
        return dict(json.loads(self._text))

    def save(
        self, folder: str | os.PathLike[str], name: str | None = None, **options: Any
    ) -> list[Path]:
        """Without the report, which needs the models."""
        options.setdefault("html", False)
        return super().save(folder, name, **options)

    def _needs_models(self) -> NoReturn:
        raise InputError(
            "saved results do not hold what the models saw. "
            "Run heartread.analyze on the recording, with its corrections."
        )

    inference = at_rest = available_models = edits = evidence = property(_needs_models)


def load(path: str | os.PathLike[str], recording: Recording | None = None) -> Analysis:
    """Open saved results, of this or any earlier version, without running the models.

    Beats, episodes, summary, diagnoses and `hrv` are as they were saved. What looks at the signal
    (`plot`, `waves`, `cleaned`, `beat_array`, `respiration`) needs `recording`. What looks into
    the models (`families`, `evidence`, the report) needs a new `analyze`.

    Args:
        path: NAME.json. The files that were written with it must lie beside it.
        recording: The recording that was analysed. Another one is refused.

    Example:
        >>> analysis = heartread.load("out/holter.json")
        >>> analysis.summary.mean_heart_rate_bpm
        >>> heartread.load("out/holter.json", heartread.read("holter.hea")).plot(60, 70)
    """
    saved = SavedAnalysis(Path(path), recording)
    if recording is not None:
        stored, signal = saved.stored, saved.signal
        is_same = (recording.fs, recording.n_samples) == (stored.recording.fs, n_samples(stored))
        if not is_same or (signal and not signal.matches(Signal.of(recording))):
            raise InputError(
                f"{path}: these are the results of another recording, or of other leads of it. "
                "Read `recording` as it was read for the analysis."
            )
    return saved


def n_samples(stored: Results) -> int:
    if stored.signal:
        return stored.signal.n_samples
    return round(stored.summary.duration_s * stored.recording.fs)


def _read_json(path: Path) -> tuple[bytes, Results]:
    with blamed_on(path):
        if not path.is_file():
            raise InputError("there is no such file. Give the NAME.json of an analysis.")
        content = json.loads(text := path.read_bytes())
        if not isinstance(content, dict) or "heartread_version" not in content:
            raise InputError("holds no results of heartread. Give the NAME.json of an analysis.")
        if content.get("format_version") != FORMAT_VERSION:
            raise InputError("is in a format that this version does not know. Upgrade heartread.")
        try:
            return text, Results.model_validate(content)
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(
                f"{'.'.join(map(str, first['loc']))} is not as heartread writes it "
                f"({first['msg']}). Restore the file, or upgrade heartread."
            ) from error


def _read_beats(path: Path) -> pd.DataFrame:
    if not path.is_file():
        raise InputError("there is no such file. Keep it beside the JSON.")
    types = {"time_s": float, "label": str, "type": str, "confidence": float, "nn": bool}
    types |= {"sample": int, "rr_ms": float, "quality": float}
    table = pd.read_csv(path, dtype=types)
    return table.fillna({"label": "", "type": ""})


def _reading(table: pd.DataFrame, stored: Results) -> Reading:
    kinds = (table["label"] + table["type"]).map(_KIND_OF_NAMES)
    if (bad := kinds.isna() | ~(table["time_s"].diff().fillna(table["time_s"]) >= 0)).any():
        raise InputError(
            f"line {bad.argmax() + 2} is out of order, or its label and type are no beat's. "
            "Mend it, and correct beats with `heartread review`."
        )
    beats = new_beats(table["time_s"].to_numpy())
    beats["kind"], beats["confidence"] = kinds, table["confidence"]
    beats["quality"] = table.get("quality", np.nan)
    flutter = [episode for episode in stored.episodes if episode.flutter]
    beats["flutter"] = within(beats["time"], spans_of_kind(flutter, "af"))
    beats["af"] = within(beats["time"], spans_of_kind(stored.episodes, "af"))
    stretches = [
        Stretch(_state(episode), episode.start_s, episode.end_s)
        for episode in stored.episodes
        if episode.interrupts_beats
    ]
    found = stored.p_waves
    p_waves = np.sort([*found.conducted_s, *found.not_conducted_s] if found else [])
    return Reading(beats, stretches, stored.summary.duration_s, p_waves)


def _state(episode: Episode) -> State:
    return State.__members__.get((episode.cause or episode.kind).upper(), State.NOISE)


def _resting(stored: Results) -> SavedResting | None:
    if (found := stored.conclusion) is None or stored.measurements is None:
        return None
    findings = tuple(
        replace(Finding(**vars(f)), severity=Severity[f.severity.upper()]) for f in found.findings
    )
    conclusion = Conclusion(found.headline, findings, found.caveat)
    return SavedResting(
        found.start_s,
        found.end_s,
        found.lead_set,
        stored.diagnoses,
        stored.measurements,
        stored.amplitudes or {},
        found.left_out,
        conclusion,
    )


class _WithoutSignal(Recording):
    def __init__(self, stored: Results) -> None:
        self._describe(n_samples(stored), stored.recording.fs, stored.recording.leads)

    def read(self, start: int = 0, stop: int | None = None) -> Array:
        raise InputError(
            "saved results hold no signal. Give it too: heartread.load(path, heartread.read(file))."
        )

    _reader = read

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)
