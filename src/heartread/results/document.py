"""NAME.json as types, from which it is loaded and its schema is published."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from heartread.diagnosis.measurements import Amplitudes, Measurements
from heartread.diagnosis.statements import Diagnosis
from heartread.holter import Holter
from heartread.rhythm.episodes import Episode
from heartread.rhythm.summary import Summary


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True, defer_build=True)


class Channels(_Part):
    fs: float
    """The sampling rate in Hz."""
    leads: list[str]


class SignalDigests(_Part):
    """Tells the recording from others. Neither signal nor patient can be had from it."""

    n_samples: int
    lead_digests: list[str]


class PatientDetails(_Part):
    """What the input file says, or null."""

    id: str | None
    recorded: str | None
    """The start, by ISO 8601: a date and time, or a time alone."""
    age: float | None
    """In years."""
    sex: str | None


class ModelUsed(_Part):
    task: str
    name: str
    sha256: str
    """Of its graph."""


class Statement(_Part):
    text: str
    label: str | None
    """The model's label behind it, if any."""
    probability: float | None
    severity: Literal["none", "minor", "abnormal", "serious", "critical"] = "none"
    doubtful: bool = False
    category: str | None = None
    """The kind of episode that it names, if any."""


class StoredConclusion(_Part):
    headline: str
    findings: list[Statement]
    caveat: str
    lead_set: str
    left_out: dict[str, str] = {}
    """The leads that are `flat` or `noisy`."""
    start_s: float
    """With `end_s`, the stretch that was read."""
    end_s: float


class PWaves(_Part):
    """The times of their peaks, in seconds."""

    conducted_s: list[float]
    not_conducted_s: list[float]


class Results(_Part):
    """The analysis of one recording by heartread. Later versions may add keys."""

    format_version: Literal[1]
    heartread_version: str
    status: Literal["ok", "unreadable"]
    recording: Channels
    lead_quality: list[float] | None = None
    """For each lead, from 0 to 1."""
    signal: SignalDigests | None = None
    patient: PatientDetails | None = None
    """Only on request."""
    summary: Summary
    n_corrections: int
    reviewed: bool = False
    """Whether a reviewer has finished with it, with or without corrections."""
    warnings: list[str]
    models: list[ModelUsed]
    episodes: list[Episode]
    conclusion: StoredConclusion | None
    measurements: Measurements | None
    amplitudes: dict[str, Amplitudes] | None = None
    """By lead."""
    diagnoses: list[Diagnosis]
    holter: Holter | None = None
    p_waves: PWaves | None = None


def json_schema() -> dict[str, Any]:
    """The JSON Schema of NAME.json, which docs/results.schema.json holds too.

    Example:
        >>> jsonschema.validate(analysis.to_dict(), heartread.json_schema())
    """
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return dialect | Results.model_json_schema()
