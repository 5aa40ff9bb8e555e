"""From bytes to text, for signal tables and label tables alike."""

import io
from pathlib import Path
from typing import IO

from heartread.errors import InputError

# Tables hold too few letters to tell more code pages apart. Latin-1 takes any byte.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "cp1252", "latin_1"]
_HEAD_BYTES = 1 << 14
_BYTE_ORDER_MARK = "\ufeff"


def read_text(path: Path) -> str:
    """A whole file in UTF-8, UTF-16 or Windows-1252, with its line ends as they are."""
    content = path.read_bytes()
    return content.decode(_encoding(content), "replace").removeprefix(_BYTE_ORDER_MARK)


def as_text(file: IO[bytes]) -> io.TextIOWrapper:
    """The same for a file that is too long to load: its beginning decides."""
    head = file.read(_HEAD_BYTES)
    while head[-1:] >= b"\x80" and len(head) < 2 * _HEAD_BYTES and (more := file.read(2)):
        head += more  # to the end of the character
    file.seek(0)
    return io.TextIOWrapper(file, _encoding(head), "replace")


def _encoding(content: bytes) -> str:
    from charset_normalizer import from_bytes

    match = from_bytes(content, cp_isolation=_ENCODINGS, threshold=10).best()
    if match is None:
        raise InputError("this is not text. Save it as CSV UTF-8.")
    return "utf_8_sig" if match.encoding in ("ascii", "utf_8") else match.encoding
