"""Results as the plain values of JSON."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic_core import to_json

from heartread.diagnosis.resting import Resting
from heartread.files import escaped
from heartread.recording import Recording
from heartread.rhythm.episodes import conducted_p_waves
from heartread.version import __version__

if TYPE_CHECKING:
    from heartread.analysis import Analysis

FORMAT_VERSION = 1
_DECIMALS = 6
_AS_THEY_ARE = {str, int, bool, type(None)}


def content_of(analysis: Analysis, patient_details: bool) -> dict[str, Any]:
    recording, reading = analysis.recording, analysis.reading
    p_waves, conducted = reading.p_waves, conducted_p_waves(reading, analysis.episodes)
    content = {
        "format_version": FORMAT_VERSION,
        "heartread_version": __version__,
        "status": analysis.status,
        "recording": {"fs": recording.fs, "leads": list(map(escaped, recording.leads))},
        "lead_quality": analysis.lead_quality,
        "signal": analysis.identity.model_dump(include={"n_samples", "lead_digests"}),
        **({"patient": patient_content(recording)} if patient_details else {}),
        "summary": analysis.summary,
        "n_corrections": analysis.n_corrections,
        "reviewed": analysis.reviewed,
        "warnings": analysis.warnings,
        "models": [
            {"task": task, "name": model.card.name, "sha256": model.sha256}
            for task, model in analysis.models.items()
        ],
        "episodes": [
            {name: value for name, value in vars(episode).items() if value is not None}
            for episode in analysis.episodes
        ],
        **resting_content(analysis.resting),
        "holter": analysis.holter,
    }
    return dict(plain(content)) | {  # these times are rounded already, and are many
        "p_waves": {
            "conducted_s": p_waves[conducted].tolist(),
            "not_conducted_s": p_waves[~conducted].tolist(),
        }
    }


def plain(value: Any) -> Any:
    """Dataclasses become dictionaries, and tuples lists. Numbers are rounded, and NaN is None."""
    if isinstance(value, float):
        return round(float(value), _DECIMALS) if math.isfinite(value) else None
    if type(value) in _AS_THEY_ARE:
        return value
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, np.generic | np.ndarray):
        return plain(value.tolist())
    items = (value if isinstance(value, dict) else vars(value)).items()
    return {key: item if type(item) in _AS_THEY_ARE else plain(item) for key, item in items}


def json_bytes(content: dict[str, Any]) -> bytes:
    return to_json(content, indent=1, ensure_ascii=True) + b"\n"


def patient_content(recording: Recording) -> dict[str, Any]:
    patient = recording.patient
    return {
        "id": patient.id and escaped(patient.id),
        "recorded": None if recording.start is None else recording.start.isoformat(),
        "age": patient.age,
        "sex": patient.sex,
    }


def resting_content(resting: Resting | None) -> dict[str, Any]:
    if resting is None:
        return {"conclusion": None, "measurements": None, "amplitudes": None, "diagnoses": []}
    findings = resting.conclusion.findings
    return {
        "conclusion": {
            "headline": resting.conclusion.headline,
            "findings": [vars(f) | {"severity": f.severity.name.lower()} for f in findings],
            "caveat": resting.conclusion.caveat,
            "lead_set": resting.lead_set,
            "left_out": resting.left_out,
            "start_s": resting.start_s,
            "end_s": resting.end_s,
        },
        "measurements": resting.measurements,
        "amplitudes": resting.amplitudes,
        "diagnoses": resting.diagnoses,
    }
