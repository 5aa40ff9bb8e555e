"""Writing files whole or not at all, and names that are safe to write in them."""

import json
import os
import re
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

# Control codes, line and direction marks, and the bytes of a file name that are not UTF-8.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_UNDECODED_BYTES = range(0xDC80, 0xDD00)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` if the block succeeds."""
    with replacing_together([path]) as (scratch,):
        yield scratch
        with scratch.open("r+b") as written:
            os.fsync(written.fileno())


@contextmanager
def replacing_together(paths: Sequence[Path]) -> Iterator[list[Path]]:
    """The same for files in one folder that can be made again, so the disk is not waited for."""
    # Not from `tempfile`, whose folders are private: on Windows, files moved out of one stay so.
    folder = paths[0].parent / f".heartread-{secrets.token_hex(6)}"
    folder.mkdir(parents=True)
    try:
        # Plain names, since wfdb refuses to write to many that users choose.
        scratches = [folder / f"scratch{at}{path.suffix}" for at, path in enumerate(paths)]
        yield scratches
        for scratch, path in zip(scratches, paths, strict=True):
            with suppress(OSError):  # a file that its owner made private stays private
                shutil.copymode(path, scratch)
            scratch.replace(path)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, content: object) -> None:
    """NaN, which JSON lacks, becomes null."""
    plain = json.loads(json.dumps(content), parse_constant=lambda _: None)
    write_text(path, json.dumps(plain, indent=1) + "\n")


def escaped(text: str) -> str:
    """`text` with each character that could act on a terminal or break a line as an escape."""

    def escape(match: re.Match[str]) -> str:
        code = ord(match[0])
        return ascii(chr(code & 0xFF if code in _UNDECODED_BYTES else code))[1:-1]

    return _UNSAFE.sub(escape, text)
