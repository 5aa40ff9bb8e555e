"""What a caller gives as a cohort, as jobs that each have a name of their own."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from heartread.analysis import analyze
from heartread.arrays import Array
from heartread.cohort.job import Job
from heartread.corrections.journal import SUFFIX as JOURNAL_SUFFIX
from heartread.errors import InputError, printable
from heartread.formats.channels import Hints
from heartread.formats.folders import scan
from heartread.recording import Recording
from heartread.results.names import JSON_SUFFIX, REVIEWED, SUFFIXES, check_name, is_result
from heartread.results.outputs import holds_results_of
from heartread.results.receipts import SUFFIX as RECEIPT_SUFFIX

Source = str | os.PathLike[str] | Recording | Array
Sources = Source | Iterable[Source] | Mapping[str, Source]
PassedOver = list[tuple[Path, str]]


def jobs_of(sources: Sources, hints: Hints, out: Path | None) -> tuple[list[Job], PassedOver]:
    """Files first, and then the recordings in memory; and what else the folders hold."""
    passed_over: PassedOver = []
    if isinstance(sources, Mapping):
        jobs = [
            Job(_source(source, hints), Path(check_name(str(name))))
            for name, source in sources.items()
        ]
    else:
        given = [_source(source, hints) for source in _listed(sources)]
        jobs, passed_over = _of_files(
            [path for path in given if isinstance(path, Path)], hints, out
        )
        jobs += _in_memory(given, jobs)
    if not jobs:
        raise InputError("there is nothing to analyse. Give files, folders or recordings.")
    name, count = Counter(str(job.name).casefold() for job in jobs).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} recordings are named {name}. Give each a name of its own.")
    return jobs, passed_over


def _listed(sources: Any) -> Iterable[Any]:
    if isinstance(sources, str | os.PathLike | Recording) or hasattr(sources, "columns"):
        return [sources]
    if isinstance(sources, np.ndarray) and sources.dtype.kind in "iuf" and sources.ndim != 3:
        raise InputError(
            f"one array of recordings must be (recordings, time, leads); got shape {sources.shape}."
        )
    if not isinstance(sources, Iterable):
        raise InputError(f"give files, folders or recordings; got {type(sources).__name__}.")
    return sources


def _source(source: Any, hints: Hints) -> Path | Recording:
    if isinstance(source, str | os.PathLike):
        return Path(source)
    if isinstance(source, Recording):
        return source
    return Recording(source, hints.fs, hints.leads, hints.units or "mV")


def _in_memory(given: list[Path | Recording], files: list[Job]) -> list[Job]:
    """Namesakes are told apart by their place in the list."""
    recordings = {at: item for at, item in enumerate(given) if isinstance(item, Recording)}
    names = [*(str(job.name) for job in files), *(item.name for item in recordings.values())]
    counts = Counter(map(str.casefold, names))
    return [
        Job(item, Path(check_name(item.name + f"-{at}" * (counts[item.name.casefold()] > 1))))
        for at, item in recordings.items()
    ]


def _of_files(paths: list[Path], hints: Hints, out: Path | None) -> tuple[list[Job], PassedOver]:
    results = out and out.resolve()

    def ignore(path: Path) -> bool:
        if path.name == REVIEWED:  # its records are exports of others
            return path.parent.resolve() == results or any(path.glob(f".*.hea{RECEIPT_SUFFIX}"))
        if results and path.name.endswith((*SUFFIXES, JOURNAL_SUFFIX)):
            return is_result(path) or path.parent.resolve().is_relative_to(results)
        return is_result(path)

    found = scan(paths, ignore)
    jobs = [Job(path, name) for path, name in found.recordings]
    taken = {str(job.name).casefold() for job in jobs}
    for at, job in enumerate(jobs):
        if out and (name := _name_before_namesakes(job, hints, out, taken)):
            jobs[at] = replace(job, name=name)
            taken.add(str(name).casefold())
    return jobs, found.passed_over


def _name_before_namesakes(job: Job, hints: Hints, out: Path, taken: set[str]) -> Path | None:
    """Results stay where they are when a file of the same name joins the cohort."""
    is_told_apart = job.name.parent.name == printable(Path(str(job)).name)
    if not is_told_apart or (out / f"{job.name}{JSON_SUFFIX}").exists():
        return None
    for folder in job.name.parents[1:]:
        name = folder / job.name.name
        if str(name).casefold() not in taken and (out / f"{name}{JSON_SUFFIX}").exists():
            with suppress(InputError):  # the job itself will report it
                if _has_results(job.recording(hints), out / name):
                    return name
    return None


def _has_results(recording: Recording, stem: Path) -> bool:
    return holds_results_of(
        recording, stem.parent, stem.name, lambda: analyze(recording).reading.times
    )
