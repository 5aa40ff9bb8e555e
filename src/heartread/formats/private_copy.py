"""Bytes or an open file as a file on disk, since most formats' libraries take only a path."""

import os
import shutil
import weakref
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

_BLOCK = 1 << 20


class PrivateCopy:
    """In a temporary folder that only this user can enter, and that goes with this object."""

    def __init__(self, content: Any, suffix: str) -> None:
        folder = mkdtemp(prefix="heartread-")
        weakref.finalize(self, _remove, folder, os.getpid())
        self.path, self._suffix = Path(folder, f"recording{suffix}"), suffix
        with self.path.open("wb") as file:
            if not hasattr(content, "read"):
                file.write(content)
                return
            while block := content.read(_BLOCK):
                file.write(block.encode() if isinstance(block, str) else block)

    def __reduce__(self) -> tuple[object, ...]:
        return PrivateCopy, (self.path.read_bytes(), self._suffix)


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:  # a forked worker leaves it to its parent
        shutil.rmtree(folder, ignore_errors=True)
