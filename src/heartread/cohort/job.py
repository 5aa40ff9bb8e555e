"""The work on one recording, as any process can do it."""

import hashlib
import os
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from heartread.analysis import analyze
from heartread.cohort.table import Row, failed_row, row_of
from heartread.errors import InputError
from heartread.formats import read
from heartread.formats.channels import Hints
from heartread.models import Models, choose_models
from heartread.recording import Recording
from heartread.results.names import HTML_SUFFIX, JSON_SUFFIX
from heartread.results.outputs import Outputs, check_free, save
from heartread.results.places import corrections_path
from heartread.version import __version__


@dataclass(frozen=True)
class Settings:
    out: Path | None
    """None where only the table's rows are wanted."""
    hints: Hints = field(default_factory=Hints)
    outputs: Outputs = field(default_factory=Outputs)
    resting_at: float | None = None
    amplitudes: bool = False
    """Whether a row has each lead's."""
    describe: bool = False
    """Whether an outcome has `lines`."""
    model_folders: tuple[Path, ...] = ()
    program: str = ""
    """As `program_of`, where the run was started."""


@dataclass(frozen=True)
class Job:
    source: Path | Recording
    name: Path
    """Of its results, below `out` and without a suffix."""

    def recording(self, hints: Hints) -> Recording:
        if isinstance(self.source, Recording):
            return self.source
        return read(self.source, hints.fs, hints.units, hints.leads)

    def __str__(self) -> str:
        return str(self.source if isinstance(self.source, Path) else self.name)


@dataclass(frozen=True)
class Outcome:
    name: Path
    row: Row
    error: str | None = None
    inputs: tuple[Path, ...] = ()
    outputs: tuple[Path, ...] = ()
    lines: list[tuple[str, str]] = field(default_factory=list)
    """The summary for a terminal."""


def program_of(models: Models) -> str:
    """Changes with anything in heartread or its models that could change a result."""
    cards = (f"{m.sha256} {m.card.thresholds} {m.card.calibration}" for m in models.values())
    return hashlib.sha256(" ".join([__version__, *cards]).encode()).hexdigest()


def do(job: Job, settings: Settings) -> Outcome:
    try:
        return _analysed(job, settings)
    except (InputError, OSError) as error:
        return failure(job, str(error))
    except Exception as error:  # whatever one file sets off, the others go on
        return failure(job, f"{job}: the analysis failed ({error!r:.300}). Please report this.")


def _analysed(job: Job, settings: Settings) -> Outcome:
    models = _models(settings.model_folders, settings.program).values()
    recording, out = job.recording(settings.hints), settings.out
    wanted = settings.outputs.patient_details, settings.amplitudes
    if out is None:
        analysis = analyze(recording, models, resting_at=settings.resting_at)
        return Outcome(job.name, row_of(job.name, analysis, *wanted))
    folder, corrections = out / job.name.parent, corrections_path(out, job.name, recording)
    if not recording.is_short:
        check_free(recording, folder, job.name.name)
    analysis = analyze(
        recording, models, corrections if corrections.exists() else None, settings.resting_at
    )
    row = row_of(job.name, analysis, *wanted)
    paths, lines = save(analysis, folder, job.name.name, settings.outputs), []
    if settings.describe:
        from heartread.report.findings import terminal_lines

        title, suffix = (
            ("Report", HTML_SUFFIX) if HTML_SUFFIX in paths else ("Results", JSON_SUFFIX)
        )
        lines = [*terminal_lines(analysis), (title, str(paths[suffix]))]
    return Outcome(job.name, row, None, recording.files, tuple(paths.values()), lines)


def failure(job: Job, message: str) -> Outcome:
    bare = message
    if isinstance(path := job.source, Path):  # the folders above it may be named after its patient
        bare = bare.replace(f"{path.absolute().parent}{os.sep}", "").replace(str(path), path.name)
    return Outcome(job.name, failed_row(job.name, bare), message)


@lru_cache(maxsize=2)
def _models(folders: tuple[Path, ...], program: str) -> Models:
    models = choose_models(folders)
    if program_of(models) != program:
        raise InputError(
            "a worker has another version of heartread or its models. Install the same."
        )
    return models
