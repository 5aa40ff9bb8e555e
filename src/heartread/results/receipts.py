"""heartread replaces only files that it wrote, for the same signal, and that nobody has changed.

Files that are written together get one hidden receipt, with the digest of each and what tells
their recording from others. Losing a receipt loses no work: files without one are kept, unless
their content vouches for them.
"""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

from heartread.corrections.journal import Identity
from heartread.errors import InputError
from heartread.files import replacing_together
from heartread.recording import Recording

SUFFIX = ".receipt"
REMEDY = "Move or delete it, or choose another folder for the results."
_PROBE_BYTES = 1 << 16

Scratch = dict[str, Path]
Vouch = Callable[[Path], bool]
"""Whether a file without a receipt is heartread's own, of this recording and unchanged."""


class Signal(BaseModel):
    """Tells a recording from others, whichever leads, units and rate it is read with."""

    n_samples: int
    lead_digests: list[str]
    source_digest: str | None = None
    """Of the files that it was read from, which also knows other leads of them."""

    _recording: Recording | None = None

    @classmethod
    def of(cls, recording: Recording, identity: Identity | None = None) -> Self:
        signal = cls(
            n_samples=recording.n_samples,
            lead_digests=(identity or Identity.of(recording)).lead_digests,
            source_digest=_source_digest(recording),
        )
        signal._recording = recording
        return signal

    def continues(self, earlier: Signal) -> bool:
        """As a file does that was still being recorded or copied when it was first analysed."""
        if self._recording is None or earlier.n_samples >= self.n_samples:
            return False
        opening = self._recording.crop(0, earlier.n_samples / self._recording.fs)
        return Signal.of(opening).matches(earlier)

    def matches(self, other: Signal) -> bool:
        if self.source_digest and self.source_digest == other.source_digest:
            return True
        shares_a_lead = not set(self.lead_digests).isdisjoint(other.lead_digests)
        return shares_a_lead and self.n_samples == other.n_samples


class Receipt(BaseModel):
    format_version: Literal[1] = 1
    signal: Signal | None
    digests: dict[str, list[str]]
    """By suffix. The one before stays valid, since a kill may come between two of the files."""


class FileSet:
    """The files `folder/name + suffix`, which belong together. The first suffix names the set."""

    def __init__(
        self,
        folder: Path,
        name: str,
        suffixes: Sequence[str],
        signal: Signal | None = None,
        inputs: Sequence[Path] = (),
        vouch: Vouch | None = None,
    ) -> None:
        self.paths = {suffix: folder / f"{name}{suffix}" for suffix in suffixes}
        self._receipt_path = folder / f".{name}{suffixes[0]}{SUFFIX}"
        self._signal, self._inputs, self._vouch = signal, inputs, vouch

    def receipt(self) -> Receipt | None:
        try:
            return Receipt.model_validate_json(self._receipt_path.read_bytes())
        except FileNotFoundError, NotADirectoryError, ValidationError:
            return None

    def check(self, suffixes: Sequence[str]) -> dict[str, str]:
        """Raises unless these files may be replaced. Gives the digests of all that may be."""
        receipt, own = self.receipt(), {}
        for suffix, path in self.paths.items():
            # An empty file is what a power cut may leave.
            if not path.exists() or (path.is_file() and not path.stat().st_size):
                continue
            if any(other.exists() and path.samefile(other) for other in self._inputs):
                objection: str | None = "is an input, and is never replaced."
            else:
                digest = digest_of(path) if path.is_file() else ""
                if not (objection := self._objection(suffix, digest, receipt)):
                    own[suffix] = digest
            if objection and suffix in suffixes:
                raise InputError(f"{path}: {objection}")
        return own

    def _objection(self, suffix: str, digest: str, receipt: Receipt | None) -> str | None:
        if receipt is None and digest and self._vouch and self._vouch(self.paths[suffix]):
            return None
        if receipt is None or suffix not in receipt.digests:
            return f"heartread did not write this file, or it has been changed since. {REMEDY}"
        now, earlier = self._signal, receipt.signal
        if now and earlier and not (now.matches(earlier) or now.continues(earlier)):
            raise another_recording(self.paths[suffix])
        if digest not in receipt.digests[suffix]:
            return f"has been changed since heartread wrote it, and may hold corrections. {REMEDY}"
        return None

    @contextmanager
    def writing(self, essential: Sequence[str], views: Sequence[str] = ()) -> Iterator[Scratch]:
        """Yields a scratch path for each of these suffixes. If the block fails, no file changes.

        `views`, such as a report, show what the `essential` files hold. An earlier one that is
        not written again stays while it is current, and is removed once it would contradict them.
        """
        suffixes = [*essential, *views]
        # Views go first, so that none can be older than the files that it shows.
        paths = [self._receipt_path, *(self.paths[suffix] for suffix in reversed(suffixes))]
        with replacing_together(paths) as (receipt, *scratches):
            scratch = dict(zip(suffixes, reversed(scratches), strict=True))
            yield scratch
            before = self.check(suffixes)  # only now: making the files may have taken minutes
            digests = {suffix: [digest_of(path)] for suffix, path in scratch.items()}
            is_same = all(digests[suffix] == [before.get(suffix)] for suffix in essential)
            for suffix, digest in before.items():
                if suffix in digests or is_same:
                    digests[suffix] = list(dict.fromkeys([*digests.get(suffix, ()), digest]))
                else:
                    self.paths[suffix].unlink()
            receipt.write_text(Receipt(signal=self._signal, digests=digests).model_dump_json())

    def adopt(self) -> None:
        """Checks all the files and gives them a receipt, while what vouches for them holds."""
        digests = {suffix: [digest] for suffix, digest in self.check(list(self.paths)).items()}
        if digests and self.receipt() is None:
            with replacing_together([self._receipt_path]) as (receipt,):
                receipt.write_text(Receipt(signal=self._signal, digests=digests).model_dump_json())


@contextmanager
def writing(
    folder: Path,
    name: str,
    suffixes: Sequence[str],
    recording: Recording,
    vouch: Vouch | None = None,
) -> Iterator[Scratch]:
    """Yields a scratch path by suffix for a recording's files, which then appear together."""
    files = FileSet(folder, name, suffixes, Signal.of(recording), recording.files, vouch)
    with files.writing(suffixes) as scratch:
        yield scratch


def another_recording(path: Path) -> InputError:
    return InputError(
        f"{path}: belongs to another recording of the same name, and is kept. "
        "Choose another folder for the results, or move the earlier ones away."
    )


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def _source_digest(recording: Recording) -> str | None:
    """From the size, start, middle and end of each file, so that a week costs no more."""
    if not recording.files or recording.is_part:
        return None
    digest = hashlib.sha256()
    try:
        for path in recording.files:
            with path.open("rb") as file:
                size = file.seek(0, os.SEEK_END)
                digest.update(str(size).encode())
                for start in sorted({max(size - _PROBE_BYTES, 0) * half // 2 for half in range(3)}):
                    file.seek(start)
                    digest.update(file.read(_PROBE_BYTES))
    except OSError:  # a recording in memory may outlive its files
        return None
    return digest.hexdigest()[:32]
