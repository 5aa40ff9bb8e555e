"""Where a recording's results and corrections are, whichever folder an earlier run gave them."""

import os
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from heartread.corrections.journal import SUFFIX, Identity
from heartread.errors import InputError
from heartread.recording import Recording
from heartread.results.names import JSON_SUFFIX
from heartread.results.receipts import FileSet, Signal


def corrections_path(out: Path, name: Path, recording: Recording) -> Path:
    """The recording's journal below `out` or, if it has none yet, the one beside its results."""
    own = out / f"{name}{SUFFIX}"
    others = possible_journals(out, name, recording.files[0] if recording.files else None)
    if not others or own in others:
        return own
    identity = Identity.of(recording)
    found = [path for path in others if _is_for(path, identity)]
    if len({path.read_bytes() for path in found}) > 1:
        raise InputError(
            f"{found[0]} and {found[1]} both hold corrections of this recording. "
            f"Move the one that counts to {own}."
        )
    return found[0] if found else own


def results_folder(out: Path, name: Path, recording: Recording) -> Path:
    """Where the recording has results below `out` or, if it has none yet, where its journal is."""
    signal, file = Signal.of(recording), recording.files[0] if recording.files else None
    receipts = {
        path.parent: receipt.signal
        for path in _possible(out, name, file, JSON_SUFFIX)
        if (receipt := FileSet(path.parent, name.name, [JSON_SUFFIX]).receipt()) and receipt.signal
    }
    found = [folder for folder, other in receipts.items() if other.matches(signal)]
    # The same signal may have been saved in two formats.
    found.sort(key=lambda folder: receipts[folder].source_digest != signal.source_digest)
    return found[0] if found else corrections_path(out, name, recording).parent


def possible_journals(out: Path, name: Path, file: Path | None) -> list[Path]:
    return _possible(out, name, file, SUFFIX)


def _possible(out: Path, name: Path, file: Path | None, suffix: str) -> list[Path]:
    """Those of its name, in any folder that a run could have given it.

    That depends on the folder that was analysed and on namesakes, but is always made of the
    parts of the file's own path.
    """
    steps = sorted({*name.parent.parts, *(Path(os.path.abspath(file)).parts[1:] if file else ())})  # noqa: PTH100 - keeps links
    found, level = [], [out]
    for _ in range(2 * len(steps) + 1):
        found += [path for at in level if (path := at / f"{name.name}{suffix}").exists()]
        level = [path for at in level for step in steps if (path := at / step).is_dir()]
    return found


def _is_for(journal: Path, identity: Identity) -> bool:
    with suppress(ValidationError), journal.open("rb") as file:
        return Identity.model_validate_json(file.readline()).matches(identity)
    return False
