"""Which recordings are done, so that a killed run continues. Losing this costs only time."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from heartread.cohort.job import Job, Outcome, Settings
from heartread.cohort.table import Row, compact
from heartread.results.places import possible_journals

_NAME = ".heartread-done.jsonl"


def entries(out: Path) -> Iterator[dict[str, Any]]:
    """The oldest first."""
    with suppress(FileNotFoundError), (out / _NAME).open("rb") as file:
        for line in file:
            with suppress(ValueError, KeyError):  # a kill may have cut it short
                entry = json.loads(line)
                yield entry | {"name": entry["row"]["name"], "row": compact(entry["row"])}


class Ledger:
    """Only of files, since nothing tells that a recording in memory is as it was."""

    def __init__(self, out: Path, settings: Settings) -> None:
        self._out, self._settings = out, settings
        self._entries = {entry["name"]: entry for entry in entries(out)}

    def finished(self, job: Job) -> Row | None:
        """Its row, if its files, corrections, results and the settings are all as they were."""
        if isinstance(job.source, Path) and (entry := self._entries.get(job.name.as_posix())):
            inputs = [job.source.with_name(name) for name in entry["inputs"]]
            outputs = [(self._out / job.name).with_name(name) for name in entry["outputs"]]
            if entry["stamp"] == self._stamp(job.source, job.name, [*inputs, *outputs]):
                return cast(Row, entry["row"])
        return None

    def note(self, job: Job, outcome: Outcome) -> None:
        if outcome.error or not isinstance(job.source, Path):
            return
        entry = {
            "stamp": self._stamp(job.source, job.name, [*outcome.inputs, *outcome.outputs]),
            "inputs": [path.name for path in outcome.inputs],
            "outputs": [path.name for path in outcome.outputs],
            "row": outcome.row,
        }
        with (self._out / _NAME).open("a", encoding="ascii") as file:
            file.write("\n" + json.dumps(entry, separators=(",", ":")))

    def _stamp(self, source: Path, name: Path, files: Iterable[Path]) -> str:
        settings = self._settings
        facts: list[object] = [settings.program, settings.hints, settings.outputs]
        facts += [settings.resting_at, settings.amplitudes, os.path.realpath(source)]
        for path in (*files, *possible_journals(self._out, name, source)):
            with suppress(FileNotFoundError):
                status = path.stat()
                facts += [path.name, status.st_size, status.st_mtime_ns]
        return hashlib.sha256(ascii(facts).encode()).hexdigest()[:32]
