"""The recordings among files and folders, each with a name of its own for its results."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from heartread.errors import InputError, printable
from heartread.formats import READERS, file_to_open, is_supported, stem_of
from heartread.formats.wfdb_text import part_names

Ignore = Callable[[Path], bool]


@dataclass
class Scan:
    recordings: list[tuple[Path, Path]] = field(default_factory=list)
    """Files, and relative names that mirror their folders."""
    passed_over: list[tuple[Path, str]] = field(default_factory=list)
    """What else the folders hold, and why it is not read. A record's own parts are not listed."""


def scan(paths: Sequence[Path], ignore: Ignore) -> Scan:
    """`ignore` skips, without a word, what is found within folders."""
    found: dict[Path, tuple[Path, Path]] = {}
    passed_over: list[tuple[Path, str]] = []
    for path in paths:
        if path.is_dir():
            named = [(f, f.relative_to(path).parent) for f in _walk(path, ignore, passed_over)]
        else:
            named = [(file_to_open(path), Path())]
        for file, folder in named:
            found.setdefault(file.resolve(), (file, folder / stem_of(file)))
    namesakes = defaultdict(list)
    for file, name in found.values():
        namesakes[printable(name).casefold()].append((file, name))
    return Scan(
        [
            (f, Path(printable(name)))
            for same in namesakes.values()
            for f, name in _told_apart(same)
        ],
        [entry for entry in dict.fromkeys(passed_over) if entry[0].absolute() not in found],
    )


def find_recordings(paths: Sequence[Path], ignore: Ignore) -> list[tuple[Path, Path]]:
    return scan(paths, ignore).recordings


def _walk(folder: Path, ignore: Ignore, passed_over: list[tuple[Path, str]]) -> list[Path]:
    def note_unlisted(error: OSError) -> None:
        passed_over.append((Path(error.filename), f"cannot be opened ({error.strerror})"))

    files, n_before = [], len(passed_over)
    for parent, folders, names in os.walk(folder, onerror=note_unlisted):
        entries = [Path(parent, name) for name in sorted(folders)]
        entries += _without_parts([Path(parent, name) for name in sorted(names)])
        folders.clear()
        for entry in entries:
            if _is_clutter(entry) or ignore(entry):
                continue
            if reason := _reason_to_pass_over(entry):
                passed_over.append((entry, reason))
            elif entry.is_dir():
                folders.append(entry.name)
            else:
                files.append(entry)
    if not files:
        first = passed_over[n_before : n_before + 5]
        held = "; ".join(f"{printable(path.name)}: {reason}" for path, reason in first)
        raise InputError(
            f"{printable(folder)}: holds no {', '.join(READERS)} file. Check the path."
            + (f" Passed over: {held}." if held else "")
        )
    return files


def _without_parts(files: list[Path]) -> list[Path]:
    """A WFDB record's segments, signal files and annotations are read through its header."""
    headers = [file for file in files if file.suffix == ".hea"]
    stems, parts = {header.stem for header in headers}, set()
    for header in filter(Path.is_file, headers):
        with suppress(OSError):  # reading the record will say what is wrong
            parts |= part_names(header) - {header.name}

    def is_part(file: Path) -> bool:
        if file.name in parts:
            return True
        return file.stem in stems and (not is_supported(file) or file_to_open(file) != file)

    return [file for file in files if not is_part(file)]


def _is_clutter(entry: Path) -> bool:
    """What heartread, an operating system or Excel leaves in folders."""
    name = entry.name
    if name.startswith((".heartread", "._", "~$")) or name.lower() in ("thumbs.db", "desktop.ini"):
        return True
    return name.startswith(".") and not is_supported(entry) and not entry.is_dir()


def _reason_to_pass_over(entry: Path) -> str | None:
    if entry.name.startswith("."):
        return "hidden; name it to have it read"
    if entry.is_file():
        if is_supported(entry):
            return None
        if entry.suffix.lower() == ".dat":
            return "no WFDB header names it"
        return "not a kind of file that heartread reads"
    if entry.is_dir():
        return "a link to a folder; name it to have it read" if entry.is_symlink() else None
    return "a broken link" if entry.is_symlink() else "not an ordinary file"


def _told_apart(group: list[tuple[Path, Path]]) -> list[tuple[Path, Path]]:
    """Files that would share a name each get a folder named by their path and suffix."""
    if len(group) == 1:
        return group
    full = [Path(os.path.abspath(file)) for file, _ in group]  # noqa: PTH100 - keeps links
    common = os.path.commonpath(full)
    return [
        (file, name.parent / path.relative_to(common) / stem_of(file))
        for (file, name), path in zip(group, full, strict=True)
    ]
