"""NAME.corrections.jsonl: a line that identifies the recording, then a line for each action."""

import hashlib
import os
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, ValidationError

from heartread.corrections.edits import EDIT, Edit
from heartread.errors import InputError
from heartread.files import write_text
from heartread.formats import blamed_on
from heartread.recording import Recording

SUFFIX = ".corrections.jsonl"
_UNDO, _REDO, _FINISHED = b'{"undo":true}', b'{"redo":true}', b'{"finished":true}'
_N_PROBES, _PROBE_SAMPLES = 5, 1000


class Identity(BaseModel):
    """Tells recordings apart by their signal, whichever leads and units they are read in."""

    format_version: Literal[1] = 1
    n_samples: int
    fs: float
    lead_digests: list[str]

    @classmethod
    def of(cls, recording: Recording) -> Identity:
        starts = np.linspace(0, recording.n_samples - _PROBE_SAMPLES, _N_PROBES).astype(int)
        probes = np.concatenate([recording.read(at, at + _PROBE_SAMPLES) for at in starts.tolist()])
        rises = (probes[1:] > probes[:-1]).T
        alive = rises[rises.any(axis=1)] if rises.any() else rises
        digests = [hashlib.sha256(lead.tobytes()).hexdigest()[:16] for lead in alive]
        return cls(n_samples=recording.n_samples, fs=recording.fs, lead_digests=digests)

    def matches(self, other: Identity) -> bool:
        shares_a_lead = not set(self.lead_digests).isdisjoint(other.lead_digests)
        return shares_a_lead and (self.n_samples, self.fs) == (other.n_samples, other.fs)


class Journal:
    """Only ever appended to, so a kill can cost no more than the action being written."""

    def __init__(self, path: Path, recording: Recording) -> None:
        self.path, self._identity = path, Identity.of(recording)
        self.edits: list[Edit] = []
        self.undone: list[Edit] = []
        """What `redo` would bring back, the next one last."""
        self.reviewed = False
        """Whether the review was finished, and nothing has been changed since."""
        content = self._content = self._read()
        if content:
            with blamed_on(path):
                self._replay(content)

    def add(self, edit: Edit) -> None:
        self._append(edit.model_dump_json(exclude_none=True).encode())
        self._take(edit)

    def undo(self) -> None:
        if not self.edits:
            raise InputError("there is nothing to undo.")
        self._append(_UNDO)
        self._take(_UNDO)

    def redo(self) -> None:
        if not self.undone:
            raise InputError("there is nothing to redo.")
        self._append(_REDO)
        self._take(_REDO)

    def finish(self) -> None:
        self._append(_FINISHED)
        self._take(_FINISHED)

    def check_unchanged(self) -> None:
        if self._read() != self._content:
            raise InputError(
                f"{self.path}: was changed by another program, so this action was not saved. "
                "Close the other review, and start this one again."
            )

    def _take(self, action: Edit | bytes) -> None:
        self.reviewed = action == _FINISHED
        if not isinstance(action, bytes):
            self.edits.append(action)
            self.undone.clear()
        elif action == _UNDO and self.edits:
            self.undone.append(self.edits.pop())
        elif action == _REDO and self.undone:
            self.edits.append(self.undone.pop())

    def _read(self) -> bytes:
        """Without a last line that a kill cut short."""
        content = self.path.read_bytes() if self.path.exists() else b""
        start = content.rfind(b"\n") + 1
        last = content[start:]
        if start and not 0 < last.count(b"}") == last.count(b"{"):
            return content[:start]
        return content

    def _replay(self, content: bytes) -> None:
        for number, line in enumerate(content.splitlines(), 1):
            try:
                if number == 1 and not Identity.model_validate_json(line).matches(self._identity):
                    raise InputError(
                        "these corrections are for another recording, or for other leads of it. "
                        "Move them, or choose another --out."
                    )
                if (word := b"".join(line.split())) in (_UNDO, _REDO, _FINISHED):
                    self._take(word)
                elif number > 1 and word:
                    self._take(EDIT.validate_json(line))
            except ValidationError as error:
                raise InputError(
                    f"line {number} is no correction that this version knows. "
                    "Mend or remove it, or upgrade heartread."
                ) from error

    def _append(self, line: bytes) -> None:
        self.check_unchanged()
        if not self._content:
            write_text(self.path, self._identity.model_dump_json() + "\n")
            self._content = self._read()
        line = (b"" if self._content.endswith(b"\n") else b"\n") + line + b"\n"
        with self.path.open("r+b") as file:
            file.truncate(file.seek(len(self._content)))
            file.write(line)
            file.flush()
            os.fsync(file.fileno())
        self._content += line
