"""A run over files, folders and recordings, from finding them to the table."""

# Without this, inspect.signature raises NameError on the types imported under TYPE_CHECKING.
from __future__ import annotations

import os
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from heartread.cohort.job import Job, Outcome, Settings, program_of
from heartread.cohort.ledger import Ledger
from heartread.cohort.sources import Sources, jobs_of
from heartread.cohort.table import Row, as_frame, compact, write_table
from heartread.cohort.unreceipted import is_as_written
from heartread.cohort.workers import on_cluster, on_cores
from heartread.errors import InputError
from heartread.files import escaped
from heartread.formats.channels import Hints
from heartread.models import ModelLike, choose_models, shipped
from heartread.results.names import COHORT_TABLE
from heartread.results.outputs import Outputs
from heartread.results.receipts import FileSet
from heartread.threads import n_cores

if TYPE_CHECKING:
    import pandas as pd

_MOST_DESCRIBED, _MOST_NAMED = 10, 20


def analyze_many(
    sources: Sources,
    out: str | os.PathLike[str] | None = None,
    *,
    fs: float | None = None,
    units: str | None = None,
    leads: Sequence[str] | None = None,
    models: ModelLike | Iterable[ModelLike] = (),
    html: bool = True,
    pdf: bool = False,
    patient_details: bool = False,
    amplitudes: bool = False,
    resting_at: float | None = None,
    jobs: int | None = 1,
    scheduler: str | None = None,
    resume: bool = True,
) -> pd.DataFrame:
    """Analyse a cohort, as `heartread analyze` does a folder.

    A recording that cannot be analysed gets a row with the status `failed` and its `error`.

    Args:
        sources: Files, folders, recordings or arrays; one array of shape
            `(recordings, time, leads)`; or a dictionary of files, recordings or arrays by name.
        out: The folder for each recording's files and `cohort.csv`. Corrections in it are
            applied. Without it, nothing is written.
        fs, units, leads: As for `read`, for all the files and arrays.
        models, resting_at: As for `analyze`.
        html, pdf: Whether `out` gets each recording's report in that form.
        patient_details: Whether the table and the files get the id, date, age and sex that each
            input file gives.
        amplitudes: Whether the table gets each lead's wave heights and ST levels.
        jobs: How many processes; None for one on each core. With more than one, a script must
            make this call under `if __name__ == "__main__":`.
        scheduler: The address of a Dask cluster to run on.
        resume: Whether to skip the files whose results in `out` are up to date.

    Returns:
        The cohort table, with a row for each recording. What else the folders hold gives a
        warning, and is listed with the reasons in `attrs["passed_over"]`.

    Example:
        >>> table = heartread.analyze_many("records", out="out", html=False)
        >>> table[["name", "status", "mean_heart_rate_bpm"]]
    """
    settings = Settings(
        None if out is None else Path(out),
        Hints(fs, units, leads),
        Outputs(html, pdf, patient_details),
        resting_at,
        amplitudes,
    )
    cohort = Cohort(sources, settings, models)
    for _ in cohort.run(jobs, scheduler, resume):
        pass
    table = as_frame(cohort.rows)
    table.attrs["passed_over"] = {str(path): reason for path, reason in cohort.passed_over}
    for sentence in cohort.passed_over_sentences():
        warnings.warn(sentence, stacklevel=2)
    return table


class Cohort:
    def __init__(
        self,
        sources: Sources,
        settings: Settings,
        models: ModelLike | Iterable[ModelLike] = (),
        with_table: bool = True,
    ) -> None:
        """Without the table, no recording is skipped either."""
        chosen = choose_models(models)
        folders = tuple(
            model.folder for task, model in chosen.items() if model is not shipped(task)
        )
        self.settings = replace(settings, model_folders=folders, program=program_of(chosen))
        self.jobs, self.passed_over = jobs_of(sources, settings.hints, out := settings.out)
        self.table = out / COHORT_TABLE if out and with_table else None
        self._rows: dict[Path, Row] = {}

    @property
    def rows(self) -> list[Row]:
        return [self._rows[job.name] for job in self.jobs]

    def passed_over_sentences(self) -> Iterator[str]:
        by_reason = defaultdict(list)
        for path, reason in self.passed_over:
            by_reason[reason].append(escaped(str(path)))
        for reason, names in by_reason.items():
            more = f" and {len(names) - _MOST_NAMED:,} more" * (len(names) > _MOST_NAMED)
            yield f"Passed over ({reason}): {', '.join(names[:_MOST_NAMED])}{more}"

    def run(
        self,
        n_processes: int | None = 1,
        scheduler: str | None = None,
        resume: bool = True,
        show: Callable[[int], None] = lambda n_done: None,
        worded: Callable[[str], str] | None = None,
    ) -> Iterator[Outcome]:
        """Yields the recordings that it analyses, as they finish.

        `show` takes the number that are done. `worded` is for a terminal: it rewrites the table's
        messages, and a few recordings then come with their summaries.
        """
        if n_processes is not None and (not isinstance(n_processes, int) or n_processes < 1):
            raise InputError(f"`jobs=` must be 1 or more, or None; got {n_processes!r}.")
        if scheduler and n_processes not in (1, None):
            raise InputError("`jobs=` does not apply to a cluster, which has its own workers.")
        settings = replace(
            self.settings, describe=bool(worded) and len(self.jobs) <= _MOST_DESCRIBED
        )
        ledger = files = None
        if table := self.table:
            files = FileSet(table.parent, table.stem, [table.suffix], vouch=is_as_written)
            files.adopt()  # before the run changes the files that vouch for it
            ledger = Ledger(table.parent, settings)
        if ledger and resume:
            self._rows = {job.name: row for job in self.jobs if (row := ledger.finished(job))}
        show(len(self._rows))
        waiting = {job.name: job for job in self.jobs if job.name not in self._rows}
        for outcome in _outcomes(list(waiting.values()), settings, n_processes, scheduler):
            self._rows[outcome.name] = compact(outcome.row)
            if ledger:
                ledger.note(waiting[outcome.name], outcome)
            show(len(self._rows))
            yield outcome
        if files:
            with files.writing(list(files.paths)) as scratch:
                write_table(scratch[".csv"], self.rows, worded or str)


def _outcomes(
    jobs: list[Job], settings: Settings, n_processes: int | None, scheduler: str | None
) -> Iterator[Outcome]:
    if scheduler is None:
        return on_cores(jobs, settings, n_processes or n_cores())
    jobs = [
        replace(job, source=job.source.absolute()) if isinstance(job.source, Path) else job
        for job in jobs
    ]
    return on_cluster(
        jobs, replace(settings, out=settings.out and settings.out.absolute()), scheduler
    )
